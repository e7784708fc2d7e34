"""Links to sections, and to lemmas and theorems."""

import re
from urllib.parse import unquote

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.osutil import relative_uri

from .search import add_entry

SECTION_LINK = re.compile(r"(\]\((?:[\w./-]+\.(?:ipynb|md))?#)([^)\s]+)")
SECTION_NAME = re.compile(r"(?<=the section “)[^”]+")
RESULT = re.compile(r"\b((?:Lemma|Theorem) \d+)\b(?!\.\d)")  # the paper's are "6.1"
PROOFS = "book/guarantees"


def use_sphinx_anchors(app: Sphinx, page: str, source: list[str]) -> None:
    """Sources name a section as JupyterLab does: its title, with hyphens."""

    def slug(link: re.Match[str]) -> str:
        return link[1] + re.sub(r"[^\w-]", "", unquote(link[2]).lower())

    source[0] = SECTION_LINK.sub(slug, source[0])


def mark_results(app: Sphinx, doctree: nodes.document) -> None:
    """The statement of a lemma or a theorem opens with its name in bold."""
    if app.env.docname != PROOFS:
        return
    for bold in list(doctree.findall(nodes.strong)):
        if result := RESULT.match(bold.astext()):
            bold["ids"].append(anchor := nodes.make_id(result[1]))
            add_entry(doctree, result[1], anchor)


def insert_links(text: nodes.Text, urls: dict[re.Match[str], str]) -> None:
    """Turn some matches in a text, given from left to right, into links."""
    if not urls:
        return
    pieces, done = [], 0
    for match, url in urls.items():
        link = nodes.reference("", match[0], refuri=url, internal=True)
        pieces += [nodes.Text(text[done : match.start()]), link]
        done = match.end()
    place = next(i for i, n in enumerate(text.parent) if n is text)
    text.parent[place : place + 1] = [*pieces, nodes.Text(text[done:])]


def link_results(app: Sphinx, doctree: nodes.document, page: str) -> None:
    """Make every mention of a lemma or a theorem lead to its statement."""
    if not page.startswith("book/") or PROOFS not in app.env.found_docs:
        return
    address = relative_uri(f"{page}.html", f"{PROOFS}.html")
    for text in list(doctree.findall(nodes.Text)):
        parent = text.parent
        if isinstance(parent, nodes.inline):  # as the text of a link is
            parent = parent.parent
        if isinstance(parent, nodes.reference) and RESULT.fullmatch(text):
            if "://" not in parent.get("refuri", ""):
                parent.attributes.pop("refid", None)
                parent["refuri"] = f"{address}#{nodes.make_id(text)}"
        elif isinstance(parent, nodes.paragraph):
            found = RESULT.finditer(text)
            insert_links(
                text, {m: f"{address}#{nodes.make_id(m[0])}" for m in found}
            )


def link_sections(app: Sphinx, doctree: nodes.document, page: str) -> None:
    """A notebook only names its own sections: JupyterLab can miss the heading."""
    for text in list(doctree.findall(nodes.Text)):
        names = SECTION_NAME.finditer(text)
        insert_links(text, {m: f"#{nodes.make_id(m[0])}" for m in names})


def setup(app: Sphinx) -> None:
    app.connect("source-read", use_sphinx_anchors)
    app.connect("doctree-read", mark_results, priority=400)  # before the index
    app.connect("doctree-resolved", link_results)
    app.connect("doctree-resolved", link_sections)
