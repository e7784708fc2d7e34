"""The file that ``make pdf`` wrote, against the pages that it was printed from."""

import re
from bisect import bisect
from pathlib import Path
from urllib.parse import urljoin, urlsplit

import pypdf
import pypdfium2
import pytest
from bs4 import BeautifulSoup

from scripts.pdf.binding import LEFT_OUT
from scripts.pdf.stills import POSITIONS

ROOT = Path(__file__).parents[2]
SITE = ROOT / "_build/html"
PDF = SITE / "switching-latent-bandits.pdf"
TOC = (ROOT / "_toc.yml").read_text("utf-8")
PAGES = [
    f"{name}.html" for name in re.findall(r"(?:root|file): (\S+)", TOC) if name not in LEFT_OUT
]
MARGIN = 56  # points


def letters(text):
    """The text, however its lines were broken."""
    return re.sub(r"[^a-zA-Z0-9]", "", text)


@pytest.fixture(scope="module")
def articles():
    pages = [(SITE / name).read_text("utf-8") for name in PAGES]
    return [BeautifulSoup(p[p.index("<article") :], "html.parser").article for p in pages]


@pytest.fixture(scope="module")
def document():
    return pypdfium2.PdfDocument(PDF)


@pytest.fixture(scope="module")
def sheets(document):
    return [sheet.get_textpage() for sheet in document]


@pytest.fixture(scope="module")
def texts(sheets):
    return [sheet.get_text_range() for sheet in sheets]


@pytest.fixture(scope="module")
def bookmarks(document):
    """The level, title and sheet of each. A part's is left out, and the introduction is in none."""
    marks = [(m.level, m.get_title(), m.get_dest().get_index()) for m in document.get_toc()]
    assert [title for level, title, _ in marks[1:] if not level] == re.findall("caption: (.*)", TOC)
    first_part = [level for level, *_ in marks].index(0, 1)
    return [(level + 1, *rest) for level, *rest in marks[:first_part]] + [
        mark for mark in marks[first_part:] if mark[0]
    ]


@pytest.fixture(scope="module")
def starts(bookmarks):
    return [sheet for level, _, sheet in bookmarks if level == 1]


@pytest.fixture(scope="module")
def chapters(articles, sheets, starts):
    """Each page of the site, and the letters printed for it above the footers."""
    bodies = [letters(sheet.get_text_bounded(bottom=MARGIN)) for sheet in sheets]
    spans = zip(articles, starts, [*starts[1:], None], strict=True)
    return [(article, "".join(bodies[start:end])) for article, start, end in spans]


def test_every_page_is_there_in_order(chapters):
    for article, printed in chapters:
        assert printed.index(letters(article.h1.text)) < 30  # after the name of a part


def test_no_prose_is_lost_whether_folded_or_behind_a_prediction(chapters):
    for article, printed in chapters:
        prose = article.select("section > p, details > p, .tag_hide-cell .cell_input pre")
        plain = [letters(part.text)[:25] for part in prose if not part.find(class_="math")]
        changed = re.compile("YOURANSWERHERE|Beforeyoumove")
        printed = printed.replace("onthewebsite", "")
        assert [text for text in plain if text not in printed and not changed.search(text)] == []
        assert "Beforeyoumove" not in printed  # paper has no slider


def test_the_book_is_under_400_sheets_and_none_is_spent_on_an_empty_answer(texts):
    assert len(texts) < 400
    assert not any(re.search(r"(?m)^YOUR ANSWER HERE", text) for text in texts)


def test_printed_output_is_labelled(chapters):
    for article, printed in chapters:
        assert printed.count("OUTPUT") == len(article.select(".output:is(.stream, .text_plain)"))


def test_a_link_to_a_page_that_is_left_out_says_where_that_is(chapters):
    left_out = re.compile("|".join(rf"\b{Path(name).name}\.html" for name in LEFT_OUT))
    for article, printed in chapters:
        links = article.select("a[href]:not(.toctree-wrapper a)")
        names = [letters(link.text) for link in links if left_out.search(link["href"])]
        assert all(f"{name}onthewebsite" in printed for name in names)
        assert printed.count("onthewebsite") == len(names)


def test_contents_bookmarks_and_page_numbers_agree(bookmarks, texts, starts):
    assert texts[0].strip() == "Switching Latent Bandits"
    contents = letters("".join(texts[1 : starts[0]]))
    for _, title, sheet in bookmarks:
        assert f"{letters(title)}{sheet + 1}" in contents
        assert letters(title) in letters(texts[sheet])
        assert str(sheet + 1) in texts[sheet].split()


def test_the_mathematics_is_typeset(texts):
    assert re.findall(r"\\[(\[].{0,40}", "".join(texts)) == []
    assert "".join(texts).count("∑") > 20


def test_every_control_has_a_still(chapters, texts):
    for article, printed in chapters:
        controls = article.select(".slb-explore, [data-setup]")
        assert printed.count(letters("this picture is live")) == len(controls)
    assert "This needs JavaScript" not in "".join(texts)


def test_the_stills_are_those_that_the_text_discusses(chapters, texts):
    by_page = {Path(name).stem: chapter for name, chapter in zip(PAGES, chapters, strict=True)}
    for (page, joined), positions in POSITIONS.items():
        article, printed = by_page[page]
        labels = joined.split(" / ")
        assert set(labels) <= {c["aria-label"] for c in article.select(".slb-explore input")}
        for position in positions:
            setting = "".join(map(str.__add__, labels, position.split(" / ")))
            assert letters(setting) in printed, page
    posed = ["Before round 40", "over 1,000 tracks", "After 100 pairs", "× 51", "2.70, 4.30"]
    posed += ["The belief is 0.93 calm", "on hits. The belief", "Round 12:"]
    assert [words for words in posed if words not in "".join(texts)] == []


def test_nothing_runs_into_the_margins(document, sheets):
    right = document[0].get_width() - MARGIN + 3
    outside = [s.get_text_bounded(right=MARGIN - 6) + s.get_text_bounded(right) for s in sheets]
    assert {number: text for number, text in enumerate(outside, 1) if text.strip()} == {}


def test_no_sheet_ends_with_a_heading_or_starts_with_a_caption(articles, sheets, starts):
    headings = {letters(h.text) for a in articles for h in a.select("h2, h3, summary, .rubric")}
    captions = tuple(letters(p.text)[:12] for a in articles for p in a.select(".slb-caption"))
    for number, sheet in enumerate(sheets[starts[0] :], starts[0] + 1):
        lines = sheet.get_text_bounded(bottom=MARGIN).splitlines() or [""]
        assert letters(lines[-1]) not in headings, number
        top = sheet.get_text_bounded(bottom=842 - MARGIN - 30)
        assert not letters(top).startswith(captions), number


def test_links_between_chapters_stay_in_the_file(articles, starts):
    reader = pypdf.PdfReader(PDF)
    places = {
        k: reader.get_destination_page_number(v) for k, v in reader.named_destinations.items()
    }
    printed = set()
    for number, sheet in enumerate(reader.pages):
        for link in (link.get_object() for link in sheet.get("/Annots", [])):
            if "/A" in link:
                assert urlsplit(link["/A"]["/URI"]).hostname not in (None, "127.0.0.1")
            else:
                printed.add((bisect(starts, number), bisect(starts, places[link["/Dest"]])))
    published = {(0, chapter + 1) for chapter in range(len(PAGES))}  # the contents
    for chapter, (name, article) in enumerate(zip(PAGES, articles, strict=True), 1):
        for link in article.select("a[href]:not(.toctree-wrapper a)"):
            if (target := urlsplit(urljoin(name, link["href"])).path) in PAGES:
                published.add((chapter, PAGES.index(target) + 1))
    assert {(a, b) for a, b in printed if a != b} == {(a, b) for a, b in published if a != b}


def test_every_page_offers_the_file_once():
    for name in [*PAGES, "search.html", "genindex.html", "_modules/slb/theory.html"]:
        links = re.findall(rf'href="([./]*{PDF.name})"', (SITE / name).read_text("utf-8"))
        assert [urljoin(name, link) for link in links] == [PDF.name], name
