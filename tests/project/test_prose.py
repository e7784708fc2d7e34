"""What the prose must allow for: phones, predictions, and routes that skip chapters."""

import ast
import re

import pytest
from test_notebooks import BOOK, CHAPTERS, cells, prose

from book._ext import numbering

NUMBERED = [BOOK / "primer.ipynb", *sorted(BOOK.glob("[0-9]*.ipynb"))]
each_chapter = pytest.mark.parametrize("path", NUMBERED, ids=lambda path: path.name)
each_notebook = pytest.mark.parametrize("path", CHAPTERS, ids=lambda path: path.name)


def text_of(start):
    (path,) = BOOK.glob(f"{start}*.ipynb")
    return prose(path)


@each_notebook
def test_no_panel_is_called_left_or_right_since_a_phone_stacks_them(path):
    sides = r"\b(?:Left|Right):|\((?:left|right)\)|(?:left|right)-hand (?:plot|panel)"
    beside = r"\b[Oo]n the (?:left|right)\b(?! unmixes)"
    assert re.findall(f"{sides}|{beside}", prose(path)) == []


@each_chapter
def test_a_chapter_opens_with_objectives_states_a_result_and_gives_the_literatures_names(path):
    opening, text = cells(path, "markdown")[0].source, prose(path)
    assert len(re.findall(r"^- ", opening.partition(" you can:\n")[2], re.M)) in (2, 3)
    before_summary = text.partition("\n## Summary\n")[0]
    assert re.search(r"^> \*\*Result \w+\.1: ", before_summary, re.M)
    assert "\n### Your turn\n" in before_summary
    section = text.partition("\n## In the literature\n")[2].partition("\n## ")[0]
    assert re.findall(r"^- \*(\w+)\.\* \S", section, re.M)[:2] == ["Names", "Notation"]


@each_notebook
def test_no_other_papers_theorem_is_named_so_that_it_would_link_to_ours(path):
    assert re.findall(r"[Tt]heir (?:Lemma|Theorem) \d+\b(?!\.\d)", prose(path)) == []


@each_notebook
def test_every_prediction_has_a_right_answer(path):
    for cell in cells(path, "code"):
        for call in ast.walk(ast.parse(cell.source)):
            if isinstance(call, ast.Call) and getattr(call.func, "id", "") == "ask":
                assert "answer" in [keyword.arg for keyword in call.keywords]


def test_no_route_needs_an_equation_or_a_term_from_a_chapter_that_it_skips():
    routes = re.findall(r"(?:^\| \d+ \| \[\w+\]\(lectures.*\n)+", prose(BOOK / "teaching.md"), re.M)
    own_terms = {"4": r"misspecification \$m\$", "5": r"\bvotes?\b|\\kappa"}
    for route in routes:
        taught = set(re.findall(r"(?:chapter |#Lecture-)(\d+)", route))
        for chapter in taught:
            text = text_of(f"{chapter:0>2}")
            mentions = " ".join(mention[0] for mention in numbering.MENTION.finditer(text))
            needed = set(re.findall(r"(\d+)\.\d+", mentions))
            needed |= {home for home, term in own_terms.items() if re.search(term, text)}
            assert needed <= taught, f"chapter {chapter}"
