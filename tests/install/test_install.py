"""Each way to install, in a clean environment outside the checkout.

Run with ``make test-install test-binder``. The git URL, the site and Binder see only what is
committed.
"""

import base64
import functools
import os
import re
import shutil
import subprocess
import sys
import threading
import zipfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import urlopen

import nbformat
import pytest
import yaml
from bs4 import BeautifulSoup

ROOT = Path(__file__).parents[2]
NAME = "switching-latent-bandits"
PINNED = ["-c", ROOT / "constraints.txt"]
CHAPTER, ASSIGNMENT = "book/02_observations", "book/assignments/pairs"


def run(*command, cwd):
    environment = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "VIRTUAL_ENV")}
    result = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, errors="replace"
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def python(tmp_path):
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    yield tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin") / "python"
    shutil.rmtree(tmp_path / "env")  # a gigabyte, which pytest would keep


@pytest.fixture
def site(tmp_path):
    """The address of a site on this machine, with one chapter and one assignment."""
    clone = tmp_path / "clone"
    run("git", "clone", ROOT, clone, cwd=tmp_path)
    contents = {"format": "jb-book", "root": CHAPTER, "chapters": [{"file": ASSIGNMENT}]}
    (clone / "_toc.yml").write_text(yaml.safe_dump(contents), "utf-8")
    config = yaml.safe_load((clone / "_config.yml").read_bytes())
    config["execute"]["execute_notebooks"] = "off"
    (clone / "_config.yml").write_text(yaml.safe_dump(config), "utf-8")

    handler = functools.partial(SimpleHTTPRequestHandler, directory=clone / "_build/html")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        build = [Path(sys.executable).with_name("jupyter-book"), "build", clone]
        run("env", f"SLB_SITE_URL={address}", *build, cwd=tmp_path)
        threading.Thread(target=server.serve_forever).start()
        yield address
        server.shutdown()


def download(site, page):
    with urlopen(f"{site}/{page}.html") as response:
        button = BeautifulSoup(response, "html.parser").select_one(".btn-download-source-button")
    return nbformat.reads(base64.b64decode(button["href"].partition(",")[2]).decode(), 4)


def execute(notebook, python, folder):
    """Run a notebook in an environment. Return the text that each code cell printed."""
    path = folder / "download.ipynb"
    nbformat.write(notebook, path)
    settings = [f"PATH={python.parent}:{os.environ['PATH']}", "PIP_COMPILE=0"]
    settings.append(f"PIP_CONSTRAINT={ROOT / 'constraints.txt'}")
    run("env", *settings, "jupyter-execute", "--inplace", path, cwd=folder)
    cells = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    return ["".join(output.get("text", "") for output in cell.outputs) for cell in cells]


def test_a_downloaded_chapter_and_assignment_run_with_only_jupyter(site, python, tmp_path):
    jupyter = ["ipykernel", "nbclient"]
    run(python, "-m", "pip", "install", "--no-compile", *PINNED, *jupyter, cwd=tmp_path)
    chapter, assignment = download(site, CHAPTER), download(site, ASSIGNMENT)
    install = chapter.cells[0].source
    assert f'"{site}/package/' in install and install in [c.source for c in assignment.cells]
    execute(chapter, python, tmp_path)

    # The student answers every part. The first cell now finds slb, and does not run pip.
    source = nbformat.read(ROOT / "assignments/source/pairs/pairs.ipynb", 4)
    for cell, original in zip(assignment.cells, source.cells, strict=True):
        if cell.metadata.get("nbgrader", {}).get("solution"):
            cell.source = original.source
    printed = execute(assignment, python, tmp_path)
    assert printed[0] == "" and "Part 4 passes.\n" in printed

    (wheel,) = tmp_path.glob("clone/_build/html/package/*")
    check_the_wheel_has_the_book_without_the_solutions(wheel, tmp_path / "clone")
    check_the_package_is_whole(python, tmp_path)


def check_the_wheel_has_the_book_without_the_solutions(wheel, clone):
    with zipfile.ZipFile(wheel) as archive:
        packed = {name: archive.read(name) for name in archive.namelist()}
    for name in run("git", "ls-files", "book", ":!book/ruff.toml", cwd=clone).splitlines():
        assert packed[f"slb_book/{name}"] == (clone / name).read_bytes()
    assignments = {name for name in packed if "assignments/" in name}
    assert assignments
    for name in assignments:
        assert name.startswith("slb_book/book/assignments/")
        if name.endswith(".ipynb"):
            assert not re.search(rb"BEGIN (SOLUTION|HIDDEN TESTS)", packed[name])


def test_a_package_from_a_git_url_runs_and_writes_a_book(python, tmp_path):
    repository = ROOT.as_uri().replace("file://", "git+file://localhost")  # pip 23 needs a host
    install = [python, "-m", "pip", "install", "--no-compile", *PINNED]

    # Without the extra first: the package must need nothing that only the book's tools bring.
    run(*install, f"{NAME} @ {repository}", cwd=tmp_path)
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    (tmp_path / "example.py").write_text(example[1], "utf-8")
    run(python, "example.py", cwd=tmp_path)
    check_the_package_is_whole(python, tmp_path)


def check_the_package_is_whole(python, tmp_path):
    location = run(python, "-c", "import slb.widgets; print(slb.__file__)", cwd=tmp_path)
    assert Path(location.strip()).is_relative_to(tmp_path / "env")
    table = "import slb; print(slb.movielens.superuser_bandit().observations.probabilities.shape)"
    assert run(python, "-c", table, cwd=tmp_path).startswith("(5, 18,")

    run(python, "-m", "slb", "book", "my book", cwd=tmp_path)
    committed = run("git", "ls-tree", "-r", "--name-only", "HEAD", "book", cwd=ROOT).split()
    missing = {name for name in committed if not (tmp_path / "my book" / name).is_file()}
    assert missing == {"book/ruff.toml"}


def test_binders_steps_give_a_chapter_that_runs_and_a_book_that_builds(python, tmp_path):
    """Replay repo2docker's commands for a repository with these files. No image is built."""
    clone = tmp_path / "clone"
    run("git", "clone", ROOT, clone, cwd=tmp_path)
    run(python, "-m", "pip", "install", "--no-compile", "-r", "requirements.txt", cwd=clone)
    run(python, "-m", "pip", "install", ".", cwd=clone)
    run(python, "-m", "slb", "book", "my book", cwd=tmp_path)  # from the wheel, for use below

    # The kernels that postBuild saves must serve a session: it compiles nothing more.
    cache = tmp_path / "kernels"
    binder = ["env", f"PATH={python.parent}:{os.environ['PATH']}", f"NUMBA_CACHE_DIR={cache}"]
    run(*binder, "bash", "postBuild", cwd=clone)
    run(python, "-m", "pip", "check", cwd=clone)
    saved = set(cache.rglob("*.nbc"))
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    run(*binder, "bash", clone / "start", python, "-c", example[1], cwd=tmp_path)
    assert len(saved) > 20 and set(cache.rglob("*.nbc")) == saved

    run(python, "-m", "jupyterlab", "--version", cwd=clone)
    assert " passed" in run(python, "-m", "pytest", "book/intro.ipynb", cwd=clone)

    # A notebook runs in book/, and must import the slb/ that the reader can edit.
    with (clone / "slb/__init__.py").open("a", encoding="utf-8") as module:
        module.write("EDITED = True\n")
    run(python, "-c", "from slb import EDITED", cwd=clone / "book")

    # The book's tools are installed, so the wheel's copy of the book must build too.
    # Every page is built, so that links resolve, but only one is executed.
    book = tmp_path / "my book"
    others = [path.name for path in book.rglob("*.ipynb") if path.name != "01_model.ipynb"]
    config = yaml.safe_load((book / "_config.yml").read_bytes())
    config["execute"]["exclude_patterns"] = others
    (book / "_config.yml").write_text(yaml.safe_dump(config), "utf-8")
    run(python.with_name("jupyter-book"), "build", "--warningiserror", ".", cwd=book)
    assert "slb-explore" in (book / "_build/html/book/01_model.html").read_text("utf-8")
