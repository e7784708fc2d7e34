"""The build's own extensions, on small books, and how the tests share the cores."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from bs4 import BeautifulSoup
from nbformat import read, v4, write

from book._ext import fingerprints, workers

ROOT = Path(__file__).parents[1]
MAIN = "from jupyter_book.cli.main import main; main()"


def small_book(folder, **pages):
    """A copy of the book's settings, with no slb beside it. A page is its text and its code."""
    for name in ("_ext", "_static"):
        shutil.copytree(ROOT / "book" / name, folder / "book" / name)
    shutil.copy(ROOT / "_config.yml", folder)
    for name, (text, code) in pages.items():
        cells = [v4.new_markdown_cell(f"# {name}\n\n{text}"), v4.new_code_cell(code)]
        write(v4.new_notebook(cells=cells), folder / f"book/{name}.ipynb")
    root, *others = pages
    chapters = ", ".join(f"{{file: book/{name}}}" for name in others)
    (folder / "_toc.yml").write_text(f"format: jb-book\nroot: book/{root}\nchapters: [{chapters}]")


def python(folder, *arguments, **variables):
    options = {"env": os.environ | variables, "capture_output": True, "encoding": "utf-8"}
    return subprocess.run([sys.executable, *arguments], cwd=folder, **options)


def build(folder, **variables):
    return python(folder, "-c", MAIN, "build", "-W", "--keep-going", ".", **variables)


def note(name):
    return f"print({name!r}, file=open('../ran.txt', 'a'), flush=True)"


NUMBERED = r"""
> **Figure 3.1.** A caption.

> A plain quotation.

A **new term**, a **new term** again, and *stress*.

## In the literature

They say *restless bandit*.

$$a = b \tag{3.1}$$

$$b = c \tag{3.2}$$
"""
MENTIONS = "Figure 3.1, equations 3.1 and 3.2, Lemma 2, and the paper's Figure 1a and Lemma 6.1."


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    """A book with links to a file that is beside it, to one that is not, and to a package.

    Its chapter 3 has a numbered figure and equations, which its other page mentions.
    """
    folder = tmp_path_factory.mktemp("linked")
    text = "[`near`](../slb/diagnosis.py), [far](../slb/__main__.py), [](../slb/plots/__init__.py)"
    pages = {"03_one": (f"{text}\n{NUMBERED}", note("one")), "guarantees": (MENTIONS, note("two"))}
    small_book(folder, **pages)
    (folder / "slb").mkdir()
    (folder / "slb/diagnosis.py").touch()
    with (folder / "book/_ext/sources.py").open("a") as file:
        file.write("MOVED = {'slb.old.name': 'slb.widgets', 'slb.diagnosis': 'slb.plots'}\n")
    result = build(folder, PYTHONSAFEPATH="1")  # or that slb/ would be imported
    assert result.returncode == 0, result.stderr
    return folder


def parse(path):
    return BeautifulSoup(path.read_bytes(), "html.parser")


@pytest.mark.slow
def test_each_notebook_is_executed_once(linked):
    assert sorted((linked / "ran.txt").read_text().split()) == ["one", "two"]


@pytest.mark.slow
def test_an_edit_to_a_comment_in_a_cell_reaches_the_page_without_a_run(linked):
    notebook = read(linked / "book/guarantees.ipynb", as_version=4)
    notebook.cells[1].source += "  # a later thought"
    write(notebook, linked / "book/guarantees.ipynb")
    assert build(linked, PYTHONSAFEPATH="1").returncode == 0
    assert sorted((linked / "ran.txt").read_text().split()) == ["one", "two"]
    assert "a later thought" in parse(linked / "_build/html/book/guarantees.html").text


@pytest.mark.parametrize(
    ("edited", "same_file", "same_cell"),
    [
        ("# why\ndef f():\n    'Better words.'\n    return (1)  # one; two\nf()", True, True),
        ("def f():\n    return 1\nf()", True, True),
        ("'A module.'\ndef f():\n    return 1\nf()", True, False),
        ("def f():\n    return 1\nf();  # hidden", True, False),
        ("def f():\n    return 2\nf()", False, False),
    ],
)
def test_only_an_edit_to_code_changes_a_fingerprint(tmp_path, edited, same_file, same_cell):
    def both(source):
        (tmp_path / "module.py").write_text(source)
        notebook = v4.new_notebook(cells=[v4.new_code_cell(source)])
        return fingerprints.of_files([tmp_path / "module.py"]), fingerprints.of_notebook(notebook)

    before, after = both("def f():\n    'Words.'\n    return 1\nf()"), both(edited)
    assert (before[0] == after[0], before[1] == after[1]) == (same_file, same_cell)


@pytest.mark.parametrize(
    ("name", "before", "after", "same"),
    [
        ("a.js", "f(); // one\ng();\n", "// Why.\nf();\n  // two\ng(); // three\n", True),
        ("a.js", "f(); // one\ng();\n", "f(); // one\nh();\n", False),
        ("a.js", 'f("http://a");', 'f("http://b");', False),
        ("a.css", "p { top: 0; } /* one */\n", "/* two\nlines */\np { top: 0; }\n", True),
        ("a.css", "/* a */ p { top: 0; } /* b */", "/* a */ p { top: 1em; } /* b */", False),
    ],
)
def test_a_comment_in_a_script_or_a_style_is_not_code(tmp_path, name, before, after, same):
    def fingerprint(source):
        (tmp_path / name).write_text(source)
        return fingerprints.of_files([tmp_path / name])

    assert (fingerprint(before) == fingerprint(after)) == same


@pytest.mark.slow
def test_links_to_files_lead_to_their_source_pages(linked):
    pages = linked / "_build/html/book"
    links = parse(pages / "03_one.html").select("article p a")
    assert [link.text for link in links] == ["near", "far", "slb/plots/__init__.py"]
    for link, module in zip(links, ["slb.diagnosis", "slb.__main__", "slb.plots"], strict=True):
        source = parse(pages / link["href"]).article
        assert f"Source code for {module}" in source.text
        assert source.select(".highlight span")


@pytest.mark.slow
def test_mentions_lead_to_numbered_figures_and_equations_but_not_the_papers(linked):
    pages = linked / "_build/html/book"
    chapter, other = (parse(pages / f"{name}.html").article for name in ("03_one", "guarantees"))
    assert chapter.select_one("p.slb-caption#figure-3-1").text == "Figure 3.1. A caption."
    assert [quote.text.strip() for quote in chapter("blockquote")] == ["A plain quotation."]
    for number, formula in {1: "a = b", 2: "b = c"}.items():
        assert formula in chapter.select_one(f".math#equation-3-{number}").text
    assert other.p.text.replace("’", "'") == MENTIONS
    assert [(link.text, link["href"]) for link in other.p("a")] == [
        ("3.1", "03_one.html#figure-3-1"),
        ("3.1", "03_one.html#equation-3-1"),
        ("3.2", "03_one.html#equation-3-2"),
        ("Lemma 2", "#lemma-2"),
    ]


@pytest.mark.slow
def test_bold_terms_and_the_literatures_italics_are_indexed(linked):
    chapter = parse(linked / "_build/html/book/03_one.html").article
    marked = [term["id"] for term in chapter.select("strong[id], em[id]")]
    assert marked == ["term-new-term", "term-new-term-2", "term-restless-bandit"]
    index = (linked / "_build/html/searchindex.js").read_text("utf-8")
    assert all(f'"{anchor}"' in index for anchor in marked)


@pytest.mark.slow
def test_a_moved_module_redirects_unless_its_page_is_built(linked):
    pages = linked / "_build/html/_modules/slb"
    assert parse(pages / "old/name.html").select("[http-equiv=refresh][content$='../widgets.html']")
    assert "Source code for slb.widgets" in parse(pages / "widgets.html").text
    assert "Source code for slb.diagnosis" in parse(pages / "diagnosis.html").text


@pytest.mark.slow
def test_one_page_executes_alone_and_fails_on_a_link_to_no_module(tmp_path):
    small_book(tmp_path, one=("", note("one")), two=("[it](../slb/absent.py)", note("two")))
    result = build(tmp_path, SLB_PAGE="two")
    assert (tmp_path / "ran.txt").read_text() == "two\n"
    assert result.returncode != 0
    assert "../slb/absent.py names no module" in result.stderr


@pytest.mark.slow
def test_a_failure_among_several_notebooks_shows_its_traceback(tmp_path):
    small_book(tmp_path, one=("", "1"), two=("", "def slope():\n    return 1 / 0\nslope()"))
    result = build(tmp_path)
    assert result.returncode != 0
    assert re.search(r"two\.ipynb failed.*Traceback.*ZeroDivisionError", result.stderr, re.DOTALL)


@pytest.mark.parametrize(
    ("cores", "free", "limit", "count"),
    [(1, 64, "max", 1), (8, 64, "max", 8), (8, 7, "max", 3), (8, 64, 2**32, 2), (8, 1, "max", 1)],
)
def test_workers_fit_the_cores_and_the_memory(tmp_path, monkeypatch, cores, free, limit, count):
    (tmp_path / "limit").write_text(f"{limit}\n")
    memory = SimpleNamespace(available=free * 2**30)
    monkeypatch.setattr(workers, "CONTAINER_LIMITS", [tmp_path / "limit", tmp_path / "absent"])
    monkeypatch.setattr(workers.joblib, "cpu_count", lambda: cores)
    monkeypatch.setattr(workers.psutil, "virtual_memory", lambda: memory)
    assert workers.count_workers() == count
