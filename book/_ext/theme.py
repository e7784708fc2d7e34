"""Keep each page to the scripts that it needs, and adapt its cells to the page."""

from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.config import Config


def load_no_widget_scripts(app: Sphinx, config: Config) -> None:
    config.nb_ipywidgets_js = {}


def prune_scripts(
    app: Sphinx, page: str, template: str, context: dict[str, Any], _: Any
) -> None:
    """Drop live widgets' saved state, and Thebe: unused, and declared twice."""

    def needed(script: Any) -> bool:
        name = f"{script.filename} {script.attributes.get('type', '')}"
        declares_thebe = "THEBE_JS_URL" in script.attributes.get("body", "")
        return not ("widget-state" in name or "thebe" in name or declares_thebe)

    context["script_files"][:] = filter(needed, context["script_files"])


def drop_solution_markers(app: Sphinx, doctree: nodes.document) -> None:
    """`solution()` is for JupyterLab. On the page, the whole cell folds."""
    for block in list(doctree.findall(nodes.literal_block)):
        if (code := block.astext()).startswith("solution()\n"):
            block.rawsource = code.removeprefix("solution()\n")
            block[:] = [nodes.Text(block.rawsource)]


def leave_formulas_bare(app: Sphinx, doctree: nodes.document) -> None:
    """Keep Sphinx's `split` out of the way of MathJax's line breaks."""
    for block in doctree.findall(nodes.math_block):
        if not block["nowrap"]:
            block["nowrap"] = True
            block[:] = [nodes.Text(rf"\[{block.astext()}\]")]


def setup(app: Sphinx) -> None:
    app.connect("config-inited", load_no_widget_scripts)
    app.connect("html-page-context", prune_scripts, priority=900)
    app.connect("doctree-read", drop_solution_markers)
    app.connect("doctree-read", leave_formulas_bare)
