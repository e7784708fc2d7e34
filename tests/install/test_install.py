"""Each way to install, in a clean environment outside the checkout. Run with ``make test-install``.

The git URL and Binder see only what is committed.
"""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
NAME = "switching-latent-bandits"
PINNED = ["-c", ROOT / "constraints.txt"]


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


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT, cwd=folder)
    (path,) = folder.glob("*.whl")
    return path


def test_the_wheel_has_the_book_without_the_solutions(wheel):
    with zipfile.ZipFile(wheel) as archive:
        packed = {name: archive.read(name) for name in archive.namelist()}
    for name in run("git", "ls-files", "book", ":!book/ruff.toml", cwd=ROOT).splitlines():
        assert packed[f"slb_book/{name}"] == (ROOT / name).read_bytes()
    assignments = {name for name in packed if "assignments/" in name}
    assert assignments
    for name in assignments:
        assert name.startswith("slb_book/book/assignments/")
        if name.endswith(".ipynb"):
            assert not re.search(rb"BEGIN (SOLUTION|HIDDEN TESTS)", packed[name])


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_runs_and_writes_a_book(source, wheel, python, tmp_path):
    repository = ROOT.as_uri().replace("file://", "git+file://localhost")  # pip 23 needs a host
    url = wheel.as_uri() if source == "wheel" else repository
    install = [python, "-m", "pip", "install", "--no-compile", *PINNED]

    # Without the extra first: the package must need nothing that only the book's tools bring.
    run(*install, f"{NAME} @ {url}", cwd=tmp_path)
    location = run(python, "-c", "import slb.widgets; print(slb.__file__)", cwd=tmp_path)
    assert Path(location.strip()).is_relative_to(tmp_path / "env")
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    (tmp_path / "example.py").write_text(example[1], "utf-8")
    run(python, "example.py", cwd=tmp_path)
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
    run(python, "-m", "pip", "check", cwd=clone)

    # The kernels that postBuild saves must serve a session: it compiles nothing more.
    cache = tmp_path / "kernels"
    binder = ["env", f"PATH={python.parent}:{os.environ['PATH']}", f"NUMBA_CACHE_DIR={cache}"]
    run(*binder, "bash", "postBuild", cwd=clone)
    saved = set(cache.rglob("*.nbc"))
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    run(*binder, "bash", clone / "start", python, "-c", example[1], cwd=tmp_path)
    assert len(saved) > 20 and set(cache.rglob("*.nbc")) == saved

    run(python, "-m", "jupyterlab", "--version", cwd=clone)
    assert " passed" in run(python, "-m", "pytest", "book/intro.ipynb", cwd=clone)

    # That installed a wheel and the book's tools, so its copy of the book must build too.
    # Every page is built, so that links resolve, but only one is executed.
    run(python, "-m", "slb", "book", "my book", cwd=tmp_path)
    book = tmp_path / "my book"
    others = [path.name for path in book.rglob("*.ipynb") if path.name != "01_model.ipynb"]
    config = yaml.safe_load((book / "_config.yml").read_bytes())
    config["execute"]["exclude_patterns"] = others
    (book / "_config.yml").write_text(yaml.safe_dump(config), "utf-8")
    run(python.with_name("jupyter-book"), "build", "--warningiserror", ".", cwd=book)
    assert "slb-explore" in (book / "_build/html/book/01_model.html").read_text("utf-8")
