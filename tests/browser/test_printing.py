"""``make pdf`` on books of two pages, with awkward or broken content."""

import re
import subprocess
import sys
from pathlib import Path

import pypdf
import pypdfium2
import pytest
from bs4 import BeautifulSoup

from scripts.pdf import stills
from scripts.pdf.__main__ import offer

ROOT = Path(__file__).parents[2]
SITE = ROOT / "_build/html"
PDF = "_build/html/switching-latent-bandits.pdf"


@pytest.fixture
def make_pdf(tmp_path, monkeypatch):
    """Print two articles, each in the frame of a built page."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    site = tmp_path / "_build/html"
    (site / "book").mkdir(parents=True)
    (site / "_static").symlink_to(SITE / "_static")
    (tmp_path / "_toc.yml").write_text("format: jb-book\nroot: book/a\nchapters: [file: book/b]")
    frame = (SITE / "book/notation.html").read_text("utf-8")
    before, after = re.split(r"(?s)<article.*</article>", frame)

    def make_pdf(first, second=""):
        for name, body in ("a", first), ("b", second):
            article = f'<article class="bd-article"><h1>{name}</h1>{body}</article>'
            (site / f"book/{name}.html").write_text(before + article + after, "utf-8")
        command = [sys.executable, "-m", "scripts.pdf"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr

    return make_pdf


def test_captions_wide_tables_and_shared_ids(make_pdf, tmp_path):
    # Each figure fits at the foot of its sheet, and leaves no room for its caption.
    figures = "".join(
        '<div style="break-before: page; height: 500px">Text</div><div class="cell">'
        f'<span class="slb-figure" style="height: {height}px">Drawing</span></div>'
        '<p class="slb-caption">Caption</p>'
        for height in (430, 445, 460)
    )
    table = f'<div class="text_html"><table><tr><td>{"wide" * 40}End</td></tr></table></div>'
    first = rf'<p id="same"><a href="b.html#same">There</a></p>{table}'
    equation = r'<div class="math" id="same">\[x = y \tag{3.1}\]</div>'
    assert make_pdf(first, figures + equation) == ""
    sheets = [sheet.get_textpage() for sheet in pypdfium2.PdfDocument(tmp_path / PDF)]
    texts = [sheet.get_text_bounded(right=542) for sheet in sheets]
    assert ["Drawing" in text for text in texts if "Caption" in text] == [True] * 3
    assert "wideEnd" in texts[2]
    reader = pypdf.PdfReader(tmp_path / PDF)
    (link,) = reader.pages[2]["/Annots"]
    place = reader.named_destinations[link.get_object()["/Dest"]]
    assert "(3.1)" in texts[reader.get_destination_page_number(place)]


def test_a_broken_formula_picture_or_explorable_stops_the_printing(make_pdf, tmp_path):
    errors = make_pdf(
        r'<span class="math">\(\nosuchmacro\)</span><img src="lost.svg"><script>fail()</script>',
        "<slb-em data-setup></slb-em><script>customElements.define('slb-em', class extends "
        "HTMLElement { root = this.attachShadow({ mode: 'open' }) })</script>",
    )
    for fault in "nosuchmacro", "lost.svg", "fail is not defined", 'slb-em has no button "Step"':
        assert fault in errors
    assert "cannot move knob 1 of slb-em to 6" in errors
    assert not (tmp_path / PDF).exists()


def test_a_link_to_nowhere_stops_the_printing(make_pdf):
    errors = make_pdf('<a href="b.html#lost">There</a>')
    assert errors.startswith("make pdf: book/a.html links to b.html#lost")


def test_printing_again_adds_no_second_link(tmp_path):
    page = tmp_path / "a.html"
    page.write_text('<nav class="bd-links bd-docs-nav">')
    offer(tmp_path)
    offer(tmp_path)
    assert page.read_text().count('href="switching-latent-bandits.pdf"') == 1


def printed_settings(count, opening):
    frames = "".join(
        f'<span class="slb-figure"><img data-position="n: {k}" {"hidden" * (k != opening)}></span>'
        for k in range(count)
    )
    slider = BeautifulSoup(f'<div><input aria-label="n">{frames}</div>', "html.parser").div
    stills.freeze(slider, "page")
    return [frame["data-setting"] for frame in slider.children]


@pytest.mark.parametrize(
    ("count", "opening", "kept"), [(2, 0, "01"), (2, 1, "01"), (5, 1, "14"), (5, 3, "03")]
)
def test_an_unlisted_slider_is_printed_as_it_opens_and_at_a_far_end(count, opening, kept):
    assert printed_settings(count, opening) == [f"n: {k}" for k in kept]


def test_a_listed_slider_is_printed_at_its_positions_which_must_exist(monkeypatch):
    monkeypatch.setitem(stills.POSITIONS, ("page", "n"), ["3", "2"])
    assert printed_settings(5, 0) == ["n: 3", "n: 2"]
    with pytest.raises(ValueError, match='asks for "n: 3", but page has only'):
        printed_settings(3, 0)
