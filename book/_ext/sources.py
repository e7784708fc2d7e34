"""Lead links to slb's files to the source pages."""

from pathlib import Path

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util import logging
from sphinx.util.osutil import relative_uri

import slb

logger = logging.getLogger(__name__)


def page_of(module: str) -> str:
    return f"_modules/{module.replace('.', '/')}.html"


def installed(file: str) -> Path:
    """Look in the imported package: a copy of the book has none beside it."""
    return Path(slb.__file__).parents[1] / file


def link_to_sources(app: Sphinx, doctree: nodes.document) -> None:
    """MyST makes a download of a file that it finds, and otherwise a reference."""
    page, kinds = (
        app.env.docname,
        (addnodes.download_reference, addnodes.pending_xref),
    )
    for link in list(doctree.findall(lambda node: isinstance(node, kinds))):
        target = link["reftarget"].partition("#")[0]
        if link.get("reftype") != "myst" or not target.endswith(".py"):
            continue
        file = app.env.relfn2path(target, page)[0]
        if not file.startswith("slb/"):
            continue
        if not installed(file).is_file():
            logger.warning(
                f"the link to {target} names no module of slb", location=link
            )
            link.replace_self(link.children)
            continue
        module = (
            file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        )
        app.env.metadata[page].setdefault("linked_modules", []).append(module)
        url = relative_uri(f"{page}.html", page_of(module))
        text = link.children if link.astext() else [nodes.literal(text=file)]
        link.replace_self(nodes.reference("", "", *text, refuri=url, internal=True))


def list_sources(app: Sphinx, env: BuildEnvironment) -> None:
    """Add to viewcode's list, which has only the modules that autodoc documents."""
    wanted = set()
    for metadata in env.metadata.values():
        wanted.update(metadata.get("linked_modules", []))
    listed = vars(env).setdefault("_viewcode_modules", {})
    for module in sorted(wanted):
        if listed.get(module) and listed[module][2]:  # autodoc has listed it
            continue
        stem = module.replace(".", "/")
        files = [installed(f"{stem}.py"), installed(f"{stem}/__init__.py")]
        file = next(filter(Path.is_file, files))
        listed[module] = file.read_text(encoding="utf-8"), {}, {}, module


def setup(app: Sphinx) -> None:
    app.connect(
        "doctree-read", link_to_sources, priority=400
    )  # before downloads are copied
    app.connect("env-updated", list_sources)
