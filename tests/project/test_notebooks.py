"""The notebooks' sources, as JupyterLab will treat them."""

import ast
import re
from itertools import pairwise

import nbformat
import pytest
from folders import ROOT

from book._ext import numbering

BOOK = ROOT / "book"
PAGES = sorted(path for kind in ("ipynb", "md") for path in BOOK.glob(f"**/*.{kind}"))
PAGES = [path for path in PAGES if ".ipynb_checkpoints" not in path.parts]
CHAPTERS = [path for path in PAGES if path.suffix == ".ipynb" and path.parent == BOOK]


def cells(path, kind):
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == kind]


def prose(path):
    if path.suffix == ".md":
        return re.sub(r"```.*?```", "", path.read_text("utf-8"), flags=re.DOTALL)
    return "\n".join(cell.source for cell in cells(path, "markdown"))


def is_figure(cell):
    drawn = "image" in cell.metadata.get("mystnb", {}) or "explore(" in cell.source
    return cell.cell_type == "code" and drawn


def names(node):
    """Return the global names that some code reads before it binds them, and those it binds."""
    read, bound = set(), set()

    def visit(node, local):
        if isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Load):
                (bound if local is None else local).add(node.id)
            elif node.id not in bound | (local or set()):
                read.add(node.id)
            return
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and local is None:
            bound.add(node.name)
        if isinstance(node, ast.FunctionDef | ast.Lambda | ast.ClassDef):
            local = {*(local or ()), *(n.arg for n in ast.walk(node) if isinstance(n, ast.arg))}
        elif hasattr(node, "generators"):
            local, children = set(local or ()), children[::-1]
            children[: len(node.generators)] = node.generators
        elif isinstance(node, ast.Assign):
            children = children[::-1]
        for child in children:
            visit(child, local)

    visit(node, None)
    return read, bound


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_name_sections_as_jupyterlab_does_and_no_directive_shows(path):
    text = prose(path)
    for file, anchor in re.findall(r"\]\(([\w./-]+\.(?:ipynb|md))?#([^)\s]+)", text):
        titles = re.findall(r"^#+ (.*)", prose(path.parent / file if file else path), re.MULTILINE)
        assert anchor in [title.replace(" ", "-") for title in titles]
    assert not re.findall(r"```\{|\{\w+(:\w+)?\}`|^:::", path.read_text("utf-8"), re.MULTILINE)


@pytest.mark.parametrize("path", CHAPTERS, ids=lambda path: path.name)
def test_no_link_leads_within_its_own_notebook(path):
    """JupyterLab scrolls by estimated heights, so it lands past a heading below folded code."""
    assert re.findall(rf"\]\((?:{path.name})?#[^)]*\)", prose(path)) == []


def test_every_citation_leads_to_its_entry_and_every_entry_is_cited():
    text = "\n".join(map(prose, PAGES)).replace("](#", "](bibliography.md#")
    entries = re.findall(r"^## (\w+) (\d{4}\w?)$", prose(BOOK / "bibliography.md"), re.MULTILINE)
    assert [entry for entry in entries if "bibliography.md#{}-{})".format(*entry) not in text] == []
    assert not re.findall(r"\d{4}\w?\)?\]\([./]*bibliography.md\)", text)


@pytest.mark.parametrize("path", CHAPTERS, ids=lambda path: path.name)
def test_a_figure_is_the_same_when_its_cell_is_run_again(path):
    code = cells(path, "code")
    used = [names(ast.parse(cell.source)) for cell in code]
    stale = {
        cell.source.partition("\n")[0]: rebound
        for k, cell in enumerate(code)
        if is_figure(cell)
        if (rebound := used[k][0] & set().union(*(bound for _, bound in used[k + 1 :])))
    }
    assert stale == {}


@pytest.mark.parametrize("path", CHAPTERS, ids=lambda path: path.name)
def test_solutions_stay_folded_and_can_be_skipped(path):
    from_solutions = set()
    for cell in cells(path, "code"):
        read, bound = names(ast.parse(cell.source))
        if "hide-cell" in cell.metadata.get("tags", []):
            assert cell.source.startswith("solution()\n") and cell.metadata.jupyter.source_hidden
            from_solutions |= bound - {"check"}  # "Your turn" needs its check
        elif "claims(optional=True)" not in cell.source:
            assert not read & from_solutions, cell.source
            from_solutions -= bound


@pytest.mark.parametrize("path", CHAPTERS, ids=lambda path: path.name)
def test_a_question_before_a_slider_takes_a_prediction(path):
    asked = len(re.findall(r"Before you move", prose(path)))
    assert asked == sum(len(re.findall(r"^ask\(", c.source, re.M)) for c in cells(path, "code"))


def numbers(path):
    text = prose(path)
    return {
        "figure": re.findall(rf"^> \*\*Figure ({numbering.NUMBER})\.\*\* \S", text, re.M),
        "equation": re.findall(r"\\tag\{(.*?)\}", text),
        "result": re.findall(rf"\*\*Result ({numbering.NUMBER})", text),
    }


@pytest.mark.parametrize("path", CHAPTERS, ids=lambda path: path.name)
def test_every_figure_has_a_caption_and_numbers_run_in_order(path):
    captioned = [
        (is_figure(cell) and "hide-cell" not in cell.metadata.get("tags", []), after.source[:11])
        for cell, after in pairwise(nbformat.read(path, 4).cells)
    ]
    assert all(figure == (start == "> **Figure ") for figure, start in captioned)
    for found in numbers(path).values():
        assert all(path.name.startswith(numbering.page_prefix(number)) for number in found)
        assert [int(number.split(".")[1]) for number in found] == [*range(1, len(found) + 1)]


def test_every_figure_equation_and_result_that_the_text_mentions_exists():
    known = {(k, n) for path in CHAPTERS for k, found in numbers(path).items() for n in found}
    mentioned = {
        (mention[1].lower(), number)
        for path in PAGES
        for mention in numbering.MENTION.finditer(prose(path))
        for number in re.findall(numbering.NUMBER, mention[0])
    }
    assert ("equation", "2.5") in mentioned and mentioned - known == set()


@pytest.mark.parametrize("path", sorted(BOOK.glob("[0-9]*.ipynb")), ids=lambda path: path.name)
def test_a_chapter_ends_with_readings_its_code_and_its_assignment(path):
    ending = prose(path).partition("\n## Going further\n")[2]
    assert len(re.findall(r"^- \[.*\]\(bibliography.md#.*\)\. \w", ending, re.M)) >= 2
    assert "](../slb/" in ending and re.search(r"\]\(assignments/|has no assignment", ending)


def test_every_lecture_fills_its_time_and_every_route_keeps_its_prerequisites():
    needs = {}
    for plan in prose(BOOK / "lectures.md").split("## Lecture ")[1:]:
        name = plan.split()[0]
        times = [int(t) for row in re.findall(r"\| (\d+)–(\d+) \|", plan) for t in row]
        assert times[0] == 0 and times[-1] == 75 and times[1:-1:2] == times[2::2]
        needs[name] = set(re.findall(r"\d+[ab]?", "".join(re.findall(r"It follows\s.*", plan))))
    assert len(needs) == 22
    routes = re.findall(r"(?:^\| \d+ \| \[\w+\]\(lectures.*\n)+", prose(BOOK / "teaching.md"), re.M)
    assert len(routes) == 4
    for route in routes:
        taught = set(re.findall(r"chapter (\d+)", route))  # as reading
        for name in re.findall(r"#Lecture-(\w+)", route):
            assert needs[name] <= taught, name
            taught.add(name)
    assert taught == set(needs)


@pytest.mark.parametrize(
    "text, mention",
    [
        ("In Figure 3.1, 0.5 of the runs", "Figure 3.1"),
        ("equations 3.1, P.2, and 3.3, say", "equations 3.1, P.2, and 3.3"),
        ("Figures 3.1 to 3.4.", "Figures 3.1 to 3.4"),
    ],
)
def test_only_a_plural_mentions_several_numbers(text, mention):
    assert numbering.MENTION.search(text)[0] == mention
