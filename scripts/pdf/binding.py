"""Bind the built pages into one HTML document, so that Chromium keeps the links between them."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from pathlib import Path
from urllib.parse import unquote, urljoin, urlsplit

from bs4 import Tag
from sphinx_external_toc.parsing import parse_toc_yaml

from scripts.pdf.pages import read_pages

LEFT_OUT = ("book/api", "book/performance", "book/contributing", "book/grading")
MOST_SECTIONS = 20  # a page with more is a list, as the bibliography is, and gets one entry

# Paper needs no copy of a formula for screen readers. An undefined macro is to be an error.
TYPESETTING = """<script>
  MathJax.options.menuOptions.settings.assistiveMml = false;
  MathJax.tex = { ...MathJax.tex, packages: { "[-]": ["noundefined"] } };
</script>"""


@dataclass
class Entry:
    """A line of the contents, and a bookmark."""

    level: int  # 0 for a part, 1 for a chapter and 2 for a section
    title: str
    anchor: str


def list_pages(toc: Path) -> dict[str, str | None]:
    """Map each page's file, in order, to the caption of the part that it opens, if any."""
    site_map = parse_toc_yaml(toc)

    def walk(name: str, caption: str | None) -> Iterator[tuple[str, str | None]]:
        if name not in LEFT_OUT:
            yield f"{name}.html", caption
        for tree in site_map[name].subtrees:
            for place, child in enumerate(tree.files()):
                yield from walk(child, None if place else tree.caption)

    return dict(walk(site_map.root.docname, None))


def join_links(articles: dict[str, Tag]) -> None:
    """Make ids unique, and links lead to them. A link to what is not printed becomes plain text."""
    anchors, taken = {}, set()
    for number, (name, article) in enumerate(articles.items()):
        for tag in article.find_all(id=True):
            old = tag["id"]
            tag["id"] = anchors[name, old] = f"{old}-in-{number}" if old in taken else old
            taken.add(old)
        article["id"] = anchors[name, ""] = f"chapter-{number}"
    for name, article in articles.items():
        for link in article.find_all("a", href=True):
            url = urlsplit(urljoin(name, link["href"]))
            if url.scheme:
                continue
            if url.path not in articles:
                link["data-online"] = link.attrs.pop("href")  # print.css says where it is
            elif anchor := anchors.get((url.path, unquote(url.fragment))):
                link["href"] = f"#{anchor}"
            else:
                raise ValueError(f"{name} links to {link['href']}, which has no place on paper")


def bind(site: Path, pages: dict[str, str | None]) -> tuple[str, list[Entry]]:
    """Return the whole book as one HTML document, and its contents."""
    head, articles = read_pages(site, list(pages))
    join_links(articles)
    title = escape(next(iter(articles.values())).h1.text)
    style = Path(__file__).with_name("print.css").read_text("utf-8")
    entries: list[Entry] = []
    for name, article in articles.items():
        anchor, chapter = article["id"], article.h1.text if entries else "Introduction"
        if part := pages[name]:
            entries.append(Entry(0, part, anchor))
            article["data-part"] = part
        entries.append(Entry(1, chapter, anchor))
        if len(sections := article.find_all("h2")) <= MOST_SECTIONS:
            entries += [Entry(2, h2.text, h2.parent["id"]) for h2 in sections]
        article["style"] = f"page: {anchor}"  # starts a new sheet, with a footer of its own
        footer = json.dumps(chapter, ensure_ascii=False)
        style += f"@page {anchor} {{ @bottom-left {{ content: {footer} }} }}"
    contents = "".join(
        f'<a class="level-{entry.level}" href="#{entry.anchor}">'
        f"<span>{escape(entry.title)}</span><i></i></a>"
        for entry in entries
    )
    document = f"""<!DOCTYPE html><html lang="en" data-theme="light"><meta charset="utf-8">
        <title>{title}</title>{head}<style>{style}</style>{TYPESETTING}
        <header id="title-page"><h1>{title}</h1></header>
        <nav id="book-contents"><h1>Contents</h1>{contents}
        <p>The web site also has the reference, the measurements of speed and accuracy, the grader's
        manual and the guide for contributors.</p></nav>
        <main class="bd-content" hidden>{"".join(map(str, articles.values()))}</main>
        <script>document.querySelector("main").hidden = false // laid out once, whole</script>"""
    return document, entries
