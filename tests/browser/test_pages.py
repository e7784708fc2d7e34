"""The pages that ``make book`` built, as a reader with no kernel meets them."""

import json
import re
from functools import cache
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

ROOT = Path(__file__).parents[2]
SITE = ROOT / "_build/html"
BUILT = sorted(path.relative_to(SITE).as_posix() for path in SITE.glob("book/**/*.html"))
PAGES = BUILT or ["book/intro.html"]  # with no build, fail instead of skipping
LISTINGS = sorted(path.relative_to(SITE).as_posix() for path in SITE.glob("_modules/**/*.html"))
WIDTH = re.compile(r'viewBox="0 0 ([\d.]+)')
TEXT = re.compile(r'<g [^>]*transform="translate[^"]* scale\(([\d.]+) -')  # glyphs are 100 high


@cache
def parse(path):
    return BeautifulSoup(path.read_bytes(), "html.parser")


@cache
def anchors(path):
    return {element["id"] for element in parse(path).select("[id]")}


@pytest.fixture(scope="module", params=PAGES)
def tab(request, visit, site):
    """A page with its mathematics set and its solutions unfolded, its errors, and its name."""
    with visit(site + request.param) as (page, errors):
        page.evaluate("document.querySelectorAll('article details').forEach((d) => d.open = true)")
        settle(page)
        yield page, errors, request.param


@pytest.fixture
def phone(tab):
    page, *_ = tab
    if page.viewport_size["width"] != 390:
        page.set_viewport_size({"width": 390, "height": 740})
        settle(page)
    return tab


def settle(page):
    page.wait_for_timeout(300)  # past the pause that book.js leaves after a change of width
    page.evaluate("document.querySelector('article').fitted")


def test_formulas_are_set(tab):
    page, *_ = tab
    assert page.locator("article .math:not(:has(mjx-container))").all_text_contents() == []
    # An undefined macro is not an mjx-merror: it is set as red text.
    broken = page.locator("mjx-merror, mjx-assistive-mml mtext[mathcolor=red]")
    assert broken.all_text_contents() == []
    prose = page.evaluate(
        """() => {
            const article = document.querySelector('article').cloneNode(true);
            article.querySelectorAll('.math, .cell, pre, code').forEach((e) => e.remove());
            return article.textContent;
        }"""
    )
    assert re.findall(r"\$\$.{0,40}|\$[^$\n]*[\\^_][^$\n]*\$", prose) == []


def test_every_slider_changes_its_picture(tab):
    page, _, name = tab
    source = (ROOT / name).with_suffix(".ipynb")
    widgets = page.locator(".slb-explore").all()
    if source.exists() and source.parent.name == "book":
        cells = json.loads(source.read_bytes())["cells"]
        code = "\n".join("".join(c["source"]) for c in cells if c["cell_type"] == "code")
        assert len(widgets) == len(re.findall(r"\bexplore\(", code))
    for widget in widgets:
        picture = widget.locator("img:visible")
        for slider in widget.get_by_role("slider").all():
            label = slider.get_attribute("aria-label")
            slider.press("Home")
            box, sources = picture.bounding_box(), set()
            for _ in range(int(slider.get_attribute("max")) + 1):
                value = slider.get_attribute("aria-valuetext")
                assert f"{label}: {value}" in picture.get_attribute("alt")
                assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)")
                assert picture.bounding_box() == box
                sources.add(picture.get_attribute("src"))
                slider.press("ArrowRight")
            assert len(sources) > 1, f"{label} does not change the picture"
    assert page.url.endswith(name), "the arrow keys turned the page"


def test_nothing_is_cut_off_or_too_small_on_a_phone(phone):
    page, _, name = phone
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    hidden = page.evaluate(
        """() => {
            const { left, right } = document.querySelector('article').getBoundingClientRect();
            const parts = 'mjx-container mjx-c, td, th, pre, img';
            const outside = [...document.querySelectorAll(`article :is(${parts})`)].filter((e) => {
                if (e.closest('.slb-steps')) return false; // the reader swipes through these
                const box = e.getBoundingClientRect();
                return box.width && (box.left < left - 1 || box.right > right + 1);
            });
            const boxes = 'div.math, mjx-container[display], pre, table, .text_html';
            const scrolling = [...document.querySelectorAll(`article :is(${boxes})`)]
                .filter((e) => e.scrollWidth > e.clientWidth + 1);
            return [...outside, ...scrolling].map((e) => (e.closest('.math') ?? e).textContent);
        }"""
    )
    assert [text[:60] for text in hidden] == []
    for figure in page.locator(".slb-figure:visible").all():
        drawing = (SITE / name).parent / figure.locator("source").get_attribute("srcset")
        svg = drawing.read_text("utf-8")
        scale = figure.locator("img").bounding_box()["width"] / float(WIDTH.search(svg)[1])
        assert min(100 * float(size) for size in TEXT.findall(svg)) * scale >= 10, drawing


def brackets_close(text):
    return sum(map(text.count, "([{")) == sum(map(text.count, ")]}"))


def test_a_phone_breaks_formulas_only_between_terms_and_outside_brackets(phone):
    page, *_ = phone
    formulas = page.evaluate(
        """() => [...document.querySelectorAll('article div.math mjx-linestack')].map((stack) =>
            [...stack.children].map((line) => line.textContent.normalize('NFKC').trim()))"""
    )
    assert page.locator("div.math :is(mjx-frac, mjx-sqrt) mjx-linestack").count() == 0
    for lines in formulas:
        for above, below in pairwise(lines):
            assert above.endswith(",") or below[0] in "=≈∝<>≤≥≲←+−", lines
            assert brackets_close(above), lines


def test_a_formula_in_a_sentence_cannot_break_inside_brackets(phone):
    page, *_ = phone
    starts = page.evaluate(
        """() => [...document.querySelectorAll('article span.math mjx-break')].map((place) => {
            const range = new Range();
            range.setStart(place.closest('mjx-container'), 0);
            range.setEndBefore(place);
            return range.toString();
        })"""
    )
    assert [start for start in starts if not brackets_close(start)] == []


def test_a_product_in_a_sentence_stays_on_one_line(phone):
    page, *_ = phone
    after = page.locator("article span.math mjx-break + *")
    assert after.and_(page.locator(":not(mjx-mo)")).all_text_contents() == []
    assert set(after.all_text_contents()).isdisjoint("×⋅∘⊙⊗/")


def test_an_explorables_steps_stay_in_view_and_nothing_floats_over_it(phone):
    page, *_ = phone
    for picture in page.locator("[data-setup]:not(slb-game)").all():
        picture.evaluate("(picture) => picture.scrollIntoView({behavior: 'instant'})")
        steps = picture.locator("xpath=ancestor::*[contains(@class, 'cell ')]/ol")
        expect(steps.locator("li").first).to_be_in_viewport(ratio=0.99)
        assert steps.bounding_box()["height"] < 740 / 4
        expect(page.locator("#pst-back-to-top")).to_have_css("display", "none")


def test_cards_keep_every_heading_of_their_table(phone):
    page, *_ = phone
    for table in page.locator("table.stacked").all():
        names = " ".join(table.locator(".column-name:visible").all_text_contents())
        headings = [text.strip() for text in table.locator("thead th").all_text_contents()]
        assert [heading for heading in headings if heading not in names] == []


def test_the_cards_of_a_transition_matrix_say_from_and_to(visit, site):
    with visit(f"{site}book/your_log.html", width=390) as (page, _):
        card = page.locator("p:has-text('Transitions from') + table.stacked tbody tr").first
        expect(card).to_contain_text(re.compile(r"from\s+state 0\s+to state 0 .*to state 1", re.S))


@pytest.mark.parametrize("name", ["10_movielens", "guarantees"])  # with a number, and without
def test_a_formula_that_cannot_break_shrinks_to_fit_320_pixels(name, visit, site):
    with visit(f"{site}book/{name}.html", width=320) as (page, _):
        settle(page)
        edges = "(parts) => parts.map((part) => part.getBoundingClientRect().right)"
        (edge,) = page.locator("article").evaluate_all(edges)
        assert max(page.locator("div.math mjx-c").evaluate_all(edges)) <= edge + 1


def test_the_console_has_no_errors(tab):
    _, errors, _ = tab
    assert errors == []


@pytest.mark.parametrize("name", [*PAGES, *LISTINGS, "genindex.html"])
def test_internal_links_lead_somewhere(name):
    path = SITE / name
    dead = []
    for element in parse(path).select("[href], [src]"):
        link = element.get("href", element.get("src"))
        url = urlsplit(link)
        if url.scheme or url.netloc:
            continue
        target = (path.parent / unquote(url.path)).resolve() if url.path else path
        if not target.is_file() or (url.fragment and unquote(url.fragment) not in anchors(target)):
            dead.append(link)
    assert dead == []


@pytest.mark.parametrize("name", PAGES)
def test_results_are_boxed_and_mentions_of_them_and_of_sections_are_links(name):
    article = parse(SITE / name).article
    for quote in article.select("blockquote"):
        if found := re.match(r"\s*Result (\w+)\.(\d+):", quote.text):
            assert quote["id"] == f"result-{found[1].lower()}-{found[2]}"
            assert quote["class"] == ["slb-result"]
    unlinked = article.find_all(string=re.compile(r"Results? \w+\.\d|the section “\w"))
    assert [text for text in unlinked if text.parent.name in ("p", "em")] == []


@pytest.mark.parametrize("name", PAGES)
def test_images_have_alt_text(name):
    # Sphinx fills in a missing alt text with the file's name.
    images = parse(SITE / name).select("article img")
    unnamed = re.compile(r"\s*|\S+\.(png|svg|jpe?g|gif|webp)")
    assert [i["src"][:90] for i in images if unnamed.fullmatch(i.get("alt", ""))] == []


@pytest.mark.parametrize("name", PAGES)
def test_a_page_and_its_images_are_under_3_mb(name):
    path = SITE / name
    for tag, address in ("img", "src"), ("source", "srcset"):  # a wide screen, and a phone
        images = {image[address] for image in parse(path).select(tag)}
        files = [path, *(path.parent / image for image in images if not urlsplit(image).scheme)]
        assert sum(file.stat().st_size for file in files) < 3_000_000


@pytest.mark.parametrize("name", PAGES)
def test_figures_are_vectors_that_can_be_saved_under_their_numbers(name):
    numbered = []
    for image in parse(SITE / name).select(".cell_output img"):
        link = image.find_parent(class_="slb-figure").select_one("a[download]")
        assert link["href"] == image["src"] and link["href"].endswith(".svg")
        file, after = Path(link["href"]), image.find_parent(class_="cell").find_next_sibling()
        if after and "slb-caption" in after.get("class", []):
            assert f"{file.stem}-".startswith(f"{after['id']}-")
            numbered.append(file.name)
        else:
            assert file.stem.startswith(f"{Path(name).stem}-solution")
    assert len(set(numbered)) == len(numbered)


@pytest.mark.parametrize("name", PAGES)
def test_tables_have_no_negative_zero_and_no_needless_decimal(name):
    for table in parse(SITE / name).select("table.dataframe"):
        rows = [[cell.text for cell in row.select("td")] for row in table.select("tbody tr")]
        for column in zip(*rows, strict=False):
            assert not any(re.fullmatch(r"-0(\.0*)?", text) for text in column), column
            whole = all(re.fullmatch(r"-?\d+\.0|NaN", text) for text in column)
            assert not whole or set(column) <= {"0.0", "1.0"}, column  # those may be rewards


@pytest.mark.parametrize("name", PAGES)
def test_outputs_hold_no_warning_progress_bar_or_stray_repr(name):
    page = parse(SITE / name)
    assert page.select(".stderr, .traceback, script[type*='jupyter.widget']") == []
    printed = "\n".join(output.text for output in page.select(".cell_output"))
    litter = r"\w*Warning:.*|\d+%\|.*|\bit/s\b|no longer apply|<Axes.*|<Figure.*|.* at 0x\w+>"
    assert re.findall(litter, printed) == []


def test_the_root_leads_to_the_introduction(visit, site):
    with visit(site) as (page, _):
        page.wait_for_url("**/book/intro.html")
        expect(page.locator("article h1")).to_be_visible()


def test_an_inherited_method_keeps_its_entry_in_the_reference():
    assert "slb.ObservationModel.outcomes" in anchors(SITE / "book/api.html")
