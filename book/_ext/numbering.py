"""Captions, results and equation numbers, and a link from every mention of one.

The numbers are written in the notebooks, so that JupyterLab shows them too.
"""

import re

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.osutil import relative_uri

from .links import insert_links
from .search import add_entry

LETTERS = {"P": "primer", "G": "guarantees", "D": "detours", "T": "your_log"}
NUMBER = rf"(?:\d+|[{''.join(LETTERS)}])\.\d+"
CAPTION = re.compile(rf"Figure ({NUMBER})\. ")
RESULT = re.compile(rf"Result ({NUMBER}): ")
TAG = re.compile(rf"\\tag\{{({NUMBER})\}}")
JOIN = r"(?:,?\s+and|,|\s+to)\s+"
NUMBERS = rf"(?:\s+{NUMBER}|s\s+{NUMBER}(?:{JOIN}{NUMBER})*)"
MENTION = re.compile(rf"\b([Ff]igure|[Ee]quation|Result){NUMBERS}")


def page_prefix(number: str) -> str:
    """The start of the file name of the page that holds this number."""
    chapter = number.partition(".")[0]
    return LETTERS.get(chapter) or f"{chapter:0>2}_"


def anchor(kind: str, number: str) -> str:
    return f"{kind}-{number}".lower().replace(".", "-")


def mark_targets(app: Sphinx, doctree: nodes.document) -> None:
    def mark(node: nodes.Element, kind: str, number: str) -> None:
        node["ids"].append(anchor(kind, number))
        add_entry(doctree, f"{kind} {number}", anchor(kind, number))

    for quote in list(doctree.findall(nodes.block_quote)):
        if found := CAPTION.match(quote.astext()):
            caption = nodes.paragraph("", "", *quote[0].children)
            quote.replace_self(caption)
            caption["classes"].append("slb-caption")
            mark(caption, "Figure", found[1])
        elif found := RESULT.match(quote.astext()):
            quote["classes"].append("slb-result")
            mark(quote, "Result", found[1])
    for formula in list(doctree.findall(nodes.math_block)):
        if found := TAG.search(formula.astext()):
            mark(formula, "Equation", found[1])


def link_mentions(app: Sphinx, doctree: nodes.document, page: str) -> None:
    for text in list(doctree.findall(nodes.Text)):
        if not isinstance(text.parent, nodes.paragraph):
            continue
        urls = {}
        for mention in MENTION.finditer(text):
            for number in re.compile(NUMBER).finditer(text, *mention.span()):
                start = f"book/{page_prefix(number[0])}"
                for home in (d for d in app.env.found_docs if d.startswith(start)):
                    address = relative_uri(f"{page}.html", f"{home}.html")
                    urls[number] = f"{address}#{anchor(mention[1], number[0])}"
        insert_links(text, urls)


def setup(app: Sphinx) -> None:
    app.connect("doctree-read", mark_targets, priority=400)  # before the index
    app.connect("doctree-resolved", link_mentions)
