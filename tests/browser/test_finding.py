"""Getting about the published book: search, links, the drawer, downloads and source pages."""

import re
from pathlib import Path
from urllib.parse import urldefrag

import nbformat
import pytest
from playwright.sync_api import expect

ROOT = Path(__file__).parents[2]
FIRST_RESULTS = """(queries) => queries.map((query) => {
    const [page, , anchor] = Search._performSearch(...Search._parseQuery(query)).at(-1) ?? [];
    return `${page}.html${anchor}`;
})"""


def first_results(visit, site, queries):
    with visit(f"{site}search.html") as (page, _):
        return page.evaluate(FIRST_RESULTS, queries)


def test_every_glossary_term_opens_at_its_entry(visit, site):
    source = (ROOT / "book/glossary.md").read_text("utf-8")
    terms = re.findall(r"^- \[\*\*(.*?)\*\*", source, re.MULTILINE)
    addresses = first_results(visit, site, terms)
    assert {urldefrag(address).url for address in addresses} == {"book/glossary.html"}
    with visit(f"{site}book/glossary.html") as (page, _):
        seen = page.evaluate(
            """async (anchors) => {
                await document.querySelector('article').fitted;
                document.documentElement.style.scrollBehavior = 'auto';
                return anchors.map((anchor) => {
                    location.hash = anchor;
                    const { x, y } = document.querySelector(':target').getClientRects()[0];
                    return document.elementFromPoint(x + 2, y + 8)?.closest('strong')?.textContent;
                });
            }""",
            [urldefrag(address).fragment for address in addresses],
        )
    assert len(terms) > 70 and seen == [term.replace("'", "’") for term in terms]


def test_results_figures_and_other_spellings_come_first(visit, site):
    source = (ROOT / "book/guarantees.ipynb").read_text("utf-8")
    results = re.findall(r"\*\*(Lemma|Theorem) (\d+) \(", source)
    wanted = {f"{kind} {n}": f"guarantees.html#{kind.lower()}-{n}" for kind, n in results}
    assert "Theorem 5" in wanted
    wanted |= {
        "figure 3.1": "03_pairs.html#figure-3-1",
        "equation 2.5": "02_observations.html#equation-2-5",
        "Cramer-Rao": "#term-cramerrao-bound",
        "baum welch": "glossary.html#term-baumwelch",
        "beliefs": "glossary.html#term-belief",
        "iid": "glossary.html#term-i-i-d",
        "Result 7.1": "07_beliefs.html#result-7-1",
        "result P.1": "primer.html#result-p-1",
        "myopic": "#term-myopic",
    }
    found = dict(zip(wanted, first_results(visit, site, [*wanted]), strict=True))
    assert {query: url for query, url in found.items() if not url.endswith(wanted[query])} == {}


@pytest.mark.parametrize(
    "query, marked",
    [("Theorem 5", "Theorem"), ("Dobrushin", "Dobrushin"), ("Szepesvari", "Szepesvári")],
)
def test_search_leads_to_the_word_itself_and_shows_no_tex(query, marked, visit, site):
    with visit(f"{site}search.html?q={query}") as (page, errors):
        first = page.locator("#search-results li").first
        expect(first.locator(".context")).to_contain_text(marked)
        expect(first).not_to_contain_text("\\")
        first.locator("a").click()
        word = page.locator("article :is(:target, .found) .highlighted").first
        expect(word).to_have_text(marked)
        page.evaluate("document.querySelector('article').fitted")
        expect(word).to_be_in_viewport()
        assert errors == []


@pytest.mark.parametrize(
    "start, link, target",
    [
        ("guarantees", "Lemma 1", "Lemma 1 (contraction)"),
        ("19_square_root", "Theorem 5", "Theorem 5 (upper bound)"),
        ("detours", "Zhou et al. (2021)", "Regime switching bandits"),
    ],
)
def test_a_citation_or_a_lemma_leads_to_that_entry(start, link, target, visit, site):
    with visit(f"{site}book/{start}.html") as (page, _):
        page.evaluate("document.querySelector('article').fitted")
        page.get_by_role("link", name=link, exact=True).last.click()
        expect(page.locator(":target")).to_contain_text(target)
        expect(page.locator(":target")).to_be_in_viewport()


def test_search_lists_a_passage_once_and_opens_it_unblurred(visit, site):
    with visit(f"{site}search.html?q=overfitting") as (page, errors):
        expect(page.locator(".search-summary")).to_have_text("Search finished.")
        expect(page.locator("#search-results li:not(:has(.context, span))")).to_have_count(0)
        passages = page.locator("#search-results .context").all_text_contents()
        assert len(set(passages)) == len(passages) > 1
        page.locator("#search-results a[href*='14_fitting']").first.click()
        passage = page.locator("article p:is(.found, :has(:target))")
        expect(passage).to_have_css("filter", "none")
        expect(page.locator("[data-visited]")).to_have_count(1)
        assert errors == []


def test_the_drawer_closes_when_a_section_is_chosen(visit, site):
    with visit(f"{site}book/08_exploration.html", width=390) as (page, _):
        page.locator("button.secondary-toggle:visible").click()
        page.locator("dialog[open]").get_by_role("link", name="Exercises").click()
        expect(page.locator("dialog[open]")).to_have_count(0)
        expect(page.locator("#exercises h2")).to_be_in_viewport()


def test_a_notebook_downloads_from_a_book_on_disk_and_says_how_to_get_slb(visit):
    with visit((ROOT / "_build/html/book/02_observations.html").as_uri()) as (page, _):
        page.get_by_label("Download this page").click()
        with page.expect_download() as download:
            page.locator(".btn-download-source-button").click()
        assert download.value.suggested_filename == "02_observations.ipynb"
        note, *cells = nbformat.read(download.value.path(), 4).cells
        assert "pip install" in note.source
        assert cells == nbformat.read(ROOT / "book/02_observations.ipynb", 4).cells


def test_a_saved_figure_is_named_by_its_number_and_its_sliders(visit, site):
    with visit(f"{site}book/05_bins.html") as (page, _), page.expect_download() as download:
        page.locator(".slb-explore a[download]:visible").click()
    name = download.value.suggested_filename
    assert re.fullmatch(r"figure-5-\d+-first-split-[\d.]+-second-split-[\d.]+\.svg", name)


@pytest.mark.parametrize("width", [390, 1280])
def test_source_is_unpainted_and_whole(width, visit, site):
    with visit(f"{site}_modules/slb/policies/slec.html#SLEC", width=width) as (page, _):
        expect(page.locator(":target")).to_have_css("background-color", "rgba(0, 0, 0, 0)")
        assert page.locator("article pre").evaluate("e => e.scrollWidth - e.clientWidth") <= 1
