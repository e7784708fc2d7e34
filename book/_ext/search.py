"""Index the places where a term is defined. `search.js` puts them first."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.search.en import SearchEnglish

GLOSSARY = "book/glossary"
TEACHING = re.compile(r"book/(\d\d_\w+|primer|guarantees|detours)")
TERM = re.compile(r"[\w'’–-]+( [\w'’–-]+){0,3}")

# Accents, and the points within an abbreviation such as "i.i.d."
IGNORED = re.compile(r"[\u0300-\u036f]|(?<=\b[a-z])\.(?=[a-z]\b)")


class EnglishWithoutAccents(SearchEnglish):
    def split(self, input: str) -> list[str]:
        letters = unicodedata.normalize("NFD", input)
        return super().split(IGNORED.sub("", letters))


def add_entry(
    doctree: nodes.document, name: str, anchor: str, *, main: bool = True
) -> None:
    """Of the entries with one name, a search lists the main one first."""
    entry = ("single", name, anchor, "main" if main else "", None)
    doctree.append(addnodes.index(entries=[entry]))


def is_headword(node: nodes.Element, page: str) -> bool:
    """A glossary entry opens with a link in bold."""
    linked = isinstance(node.parent, nodes.inline)
    return page == GLOSSARY and linked and isinstance(node, nodes.strong)


def find_terms(doctree: nodes.document, page: str) -> Iterator[nodes.Element]:
    """Bold text within a sentence defines a term. So do italics, in two places."""
    if page != GLOSSARY and not TEACHING.fullmatch(page):
        return
    for bold in doctree.findall(nodes.strong):
        text, parent = bold.astext(), bold.parent
        within_sentence = isinstance(parent, nodes.paragraph) and (
            text.isupper() or parent.astext().find(text) > 0
        )
        if is_headword(bold, page) or (within_sentence and is_short(bold)):
            yield bold
    for section in doctree.findall(nodes.section):
        if section[0].astext() in ("Glossary", "In the literature"):
            yield from filter(is_short, section.findall(nodes.emphasis))


def is_short(node: nodes.Element) -> bool:
    return bool(TERM.fullmatch(" ".join(node.astext().split())))


def index_terms(app: Sphinx, doctree: nodes.document) -> None:
    page = app.env.docname
    for node in list(find_terms(doctree, page)):
        term = " ".join(node.astext().split())
        anchor = nodes.make_id(f"term {term}")
        if anchor in doctree.ids:  # make_id drops the ε of ε-greedy, for one
            anchor += f"-{app.env.new_serialno('term') + 2}"
        node["ids"].append(anchor)
        doctree.ids[anchor] = node
        add_entry(doctree, term, anchor, main=is_headword(node, page))
        if term[0].isupper() and " " in term:  # a person's name, as a rule
            add_entry(doctree, term.split()[0], anchor, main=False)


def typeset_results(
    app: Sphinx, page: str, template: str, context: dict[str, Any], _: Any
) -> None:
    """Load MathJax on the page of results, for the formulas in their summaries."""
    if page == "search":
        app.env.get_domain("math").data["has_equations"][page] = True


def setup(app: Sphinx) -> None:
    app.add_search_language(EnglishWithoutAccents)
    app.connect("doctree-read", index_terms, priority=400)  # before the index
    app.connect("html-page-context", typeset_results, priority=400)
