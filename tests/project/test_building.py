"""The build's own extensions, on small books, and how the tests share the cores."""

import os
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
from bs4 import BeautifulSoup
from folders import ROOT
from nbformat import v4, write

from book._ext import workers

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
    result = build(folder, PYTHONSAFEPATH="1")  # or that slb/ would be imported
    assert result.returncode == 0, result.stderr
    return folder


def parse(path):
    return BeautifulSoup(path.read_bytes(), "html.parser")


@pytest.mark.slow
def test_each_notebook_is_executed_once(linked):
    assert sorted((linked / "ran.txt").read_text().split()) == ["one", "two"]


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


@pytest.mark.parametrize(("cores", "free", "count"), [(1, 64, 1), (8, 64, 8), (8, 7, 3), (8, 1, 1)])
def test_workers_fit_the_cores_and_the_memory(monkeypatch, cores, free, count):
    memory = SimpleNamespace(available=free * 2**30)
    monkeypatch.setattr(workers.joblib, "cpu_count", lambda: cores)
    monkeypatch.setattr(workers.psutil, "virtual_memory", lambda: memory)
    assert workers.count_workers() == count
