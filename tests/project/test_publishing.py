import base64
import json
import re
import shutil
import subprocess
import sys
from unittest import mock

import pytest
import yaml
from bs4 import BeautifulSoup
from folders import ROOT
from IPython.core.inputtransformer2 import TransformerManager
from nbformat import read, reads, v4, write
from sphinx.errors import ConfigError

from book._ext.binder import find_repository, web_address
from book._ext.downloads import find_package, install_cell, with_install_cell

NOTEBOOKS = [
    path
    for folder in ("book", "assignments/source")
    for path in sorted((ROOT / folder).rglob("*.ipynb"))
    if ".ipynb_checkpoints" not in path.parts
]


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in ("SLB_STRICT_CLAIMS", "SLB_REPOSITORY_URL", "SLB_SITE_URL", "GITHUB_REPOSITORY"):
        monkeypatch.delenv(name, raising=False)


def run(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8")


def write_book(folder):
    return run("-m", "slb", "book", folder)


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


def clone_of(remote, folder):
    subprocess.run(["git", "init", "-q", "-b", "course/spring", folder], check=True)
    subprocess.run(["git", "-C", folder, "remote", "add", "origin", remote], check=True)
    (folder / "requirements.txt").touch()
    return folder


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: str(path.relative_to(ROOT)))
def test_notebooks_are_committed_without_outputs(path):
    notebook = json.loads(path.read_bytes())
    assert "widgets" not in notebook["metadata"]
    for cell in notebook["cells"]:
        assert not cell.get("outputs")
        assert cell.get("execution_count") is None


def test_every_page_is_in_the_table_of_contents():
    def files(node):
        if isinstance(node, dict):
            yield from (node[key] for key in ("root", "file") if key in node)
            node = list(node.values())
        for child in node if isinstance(node, list) else []:
            yield from files(child)

    listed = {ROOT / name for name in files(yaml.safe_load((ROOT / "_toc.yml").read_bytes()))}
    pages = [*ROOT.glob("book/*.md"), *ROOT.glob("book/*.ipynb")]
    assert {page.with_suffix("") for page in pages} <= {path.with_suffix("") for path in listed}


@pytest.mark.parametrize(
    ("remote", "address"),
    [
        ("https://github.com/owner/name", "https://github.com/owner/name"),
        ("https://github.com/owner/name.v2.git/", "https://github.com/owner/name.v2"),
        ("https://login:token@github.com/owner/name.git", "https://github.com/owner/name"),
        ("git@github.com:owner/name.git", "https://github.com/owner/name"),
        ("git@github.com:2024/name.git", "https://github.com/2024/name"),
        ("ssh://git@gitlab.com:22/owner/name.git", "https://gitlab.com/owner/name"),
        ("https://github.com.example.org/owner/name", None),
        ("/home/owner/name", None),
        ("", None),
    ],
)
def test_remotes_become_web_addresses(remote, address):
    assert web_address(remote) == address


def test_binder_prefers_the_setting_then_the_workflow_then_the_remote(tmp_path, monkeypatch):
    clone = clone_of("git@github.com:owner/clone.git", tmp_path)
    assert find_repository(clone) == ("https://github.com/owner/clone", "course%2Fspring")
    monkeypatch.setenv("GITHUB_SERVER_URL", "https://github.com")
    monkeypatch.setenv("GITHUB_REPOSITORY", "owner/fork")
    monkeypatch.setenv("GITHUB_SHA", "abc123")
    assert find_repository(clone) == ("https://github.com/owner/fork", "abc123")
    monkeypatch.setenv("SLB_REPOSITORY_URL", "https://gitlab.com/owner/mirror")
    assert find_repository(clone)[0] == "https://gitlab.com/owner/mirror"
    monkeypatch.setenv("SLB_REPOSITORY_URL", "")
    assert find_repository(clone) is None
    monkeypatch.setenv("SLB_REPOSITORY_URL", "owner/name")
    with pytest.raises(ConfigError, match="SLB_REPOSITORY_URL"):
        find_repository(clone)


def test_a_book_inside_someone_elses_repository_has_no_binder(tmp_path):
    inner = clone_of("git@github.com:owner/thesis.git", tmp_path) / "reading"
    inner.mkdir()
    (inner / "requirements.txt").touch()
    assert find_repository(inner) is None


def test_a_download_installs_from_the_site_then_the_repository_and_never_by_name(
    tmp_path, monkeypatch
):
    assert find_package(tmp_path, tmp_path) == ""
    clone = clone_of("git@github.com:owner/name.git", tmp_path)
    repository = "git+https://github.com/owner/name.git@course/spring"
    assert find_package(clone, tmp_path) == repository
    monkeypatch.setenv("SLB_SITE_URL", "https://example.org/book/")
    assert find_package(clone, tmp_path) == repository  # it has no package to make a wheel from
    (clone / "slb").mkdir()
    with mock.patch("book._ext.downloads.build_wheel", return_value="it.whl"):
        assert find_package(clone, tmp_path) == "https://example.org/book/package/it.whl"
    monkeypatch.setenv("SLB_SITE_URL", "example.org")
    with pytest.raises(ConfigError, match="SLB_SITE_URL"):
        find_package(clone, tmp_path)


def pip_calls(address):
    shell = mock.Mock()
    code = TransformerManager().transform_cell(install_cell(address).source)
    exec(code, {"get_ipython": lambda: shell})
    return shell.run_line_magic.call_count


def test_the_first_cell_runs_pip_only_if_slb_is_missing_and_has_an_address(monkeypatch):
    assert pip_calls("") == pip_calls("it.whl") == 0
    monkeypatch.setitem(sys.modules, "slb", None)
    assert pip_calls("it.whl") == 1
    with pytest.raises(ModuleNotFoundError, match=r"not on PyPI.* Set SLB_SOURCE"):
        pip_calls("")


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: str(path.relative_to(ROOT)))
def test_a_download_has_one_install_cell_before_all_other_code(path):
    def code(notebook):
        return [cell.source for cell in notebook.cells if cell.cell_type == "code"]

    committed = code(read(path, 4))
    if "assignments" in path.relative_to(ROOT).parts:
        assert committed.pop(0) == install_cell("").source, "copy it from book/_ext/downloads.py"
    offered = with_install_cell(read(path, 4), "it.whl")
    assert code(offered) == [install_cell("it.whl").source, *committed]


@pytest.mark.slow
def test_the_copy_has_the_book_and_leaves_other_files_alone(tmp_path):
    folder = tmp_path / "my böok"
    folder.mkdir()
    (folder / "notes.txt").write_bytes(b"mine")
    assert write_book(folder).returncode == 0
    copied = contents(folder)
    assert copied.pop("notes.txt") == b"mine"
    assert {"_config.yml", "_toc.yml", "book/_ext/binder.py"} <= copied.keys()
    assert all(data == (ROOT / name).read_bytes() for name, data in copied.items())
    assert not (folder / "assignments").exists()


@pytest.mark.parametrize("mine", ["_toc.yml", "book", "book/_static", "book/_static/book.css"])
@pytest.mark.slow
def test_the_copy_never_overwrites(tmp_path, mine):
    (tmp_path / mine).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / mine).write_bytes(b"mine")
    result = write_book(tmp_path)
    assert result.returncode == 1
    assert f"already has {mine.partition('/')[0]}. Nothing was written" in result.stderr
    assert contents(tmp_path) == {mine: b"mine"}


def build_one_cell(folder, source, *options):
    assert write_book(folder).returncode == 0
    cells = [v4.new_markdown_cell("# Page"), v4.new_code_cell(source)]
    write(v4.new_notebook(cells=cells), folder / "book/page.ipynb")
    (folder / "_toc.yml").write_text("format: jb-book\nroot: book/page\n")
    main = "from jupyter_book.cli.main import main; main()"
    return run("-c", main, "build", *options, folder)


@pytest.mark.slow
def test_a_plain_build_fails_on_a_broken_claim(tmp_path):
    source = "from slb.widgets import claims\nwith claims():\n    assert 2 < 1, 'the' + ' slope'"
    result = build_one_cell(tmp_path, source)
    assert result.returncode != 0
    assert "the slope" in result.stderr


@pytest.mark.slow
def test_a_strict_build_fails_on_stderr_and_its_page_launches_binder(tmp_path):
    clone = clone_of("git@github.com:owner/name.git", tmp_path)
    result = build_one_cell(clone, "import warnings; warnings.warn('oops')", "-W", "--keep-going")
    assert result.returncode != 0
    assert "stderr was found" in result.stderr
    page = BeautifulSoup((clone / "_build/html/book/page.html").read_bytes(), "html.parser")
    assert [link["href"] for link in page.select("a[href*=mybinder]")] == [
        "https://mybinder.org/v2/gh/owner/name/course%2Fspring?urlpath=lab/tree/book/page.ipynb"
    ]
    data = page.select_one(".btn-download-source-button")["href"].partition(",")[2]
    first = reads(base64.b64decode(data).decode(), 4).cells[0]
    assert '"git+https://github.com/owner/name.git@course/spring"' in first.source


@pytest.mark.slow
def test_the_contributors_policy_works_inside_the_package(tmp_path):
    page = (ROOT / "book/contributing.md").read_text(encoding="utf-8")
    shutil.copytree(ROOT / "slb", tmp_path / "slb")
    source = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    (tmp_path / "slb/policies/stay.py").write_text(source, encoding="utf-8")
    (tmp_path / "use.py").write_text(
        "import numpy, slb, slb.policies.stay as stay\n"
        "run = slb.simulate(slb.listener_bandit(), stay.WinStay(1), 500, seed=0)\n"
        "print(*numpy.unique(run.rewards[:-1][numpy.diff(run.arms) != 0]))\n"
    )
    result = run(tmp_path / "use.py")
    assert result.stdout == "0.0 0.5\n", result.stderr  # the rewards that make it switch
