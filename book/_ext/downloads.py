"""Offer each notebook for download, with a first code cell that installs slb."""

import base64
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import nbformat
from nbformat import NotebookNode
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.errors import ConfigError, SphinxError

from .binder import find_repository

WHEEL_FOLDER = "package"

# Each assignment holds this cell with no address, since nbgrader hands it out too.
INSTALL = """\
# This cell installs the book's package, slb, if it is missing.
import importlib.util

SLB_SOURCE = {address}

if importlib.util.find_spec("slb") is None:
    if not SLB_SOURCE:
        raise ModuleNotFoundError(
            "slb is missing, and it is not on PyPI. Get the book's repository or "
            "its .whl file, for example from your lecturer. Set SLB_SOURCE in this "
            "cell to the full path of that folder or file, and run the cell again."
        )
    %pip install --quiet "{{SLB_SOURCE}}"
    importlib.invalidate_caches()"""


def install_cell(address: str) -> NotebookNode:
    source = INSTALL.format(address=json.dumps(address))
    return nbformat.v4.new_code_cell(source, id="install-slb")


def with_install_cell(notebook: NotebookNode, address: str) -> NotebookNode:
    """Put the cell at the top. If the notebook has it already, set its address."""
    install = install_cell(address)
    for cell in notebook.cells:
        if cell.get("id") == install.id:
            cell.source = install.source
            return notebook
    notebook.cells.insert(0, install)
    return notebook


def build_wheel(root: Path, folder: Path) -> str:
    """Make the wheel the only file in `folder`, and return its name."""
    shutil.rmtree(folder, ignore_errors=True)
    options = ["--no-deps", "--wheel-dir", folder]
    command = [sys.executable, "-m", "pip", "wheel", *options, root]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SphinxError(f"the site's wheel could not be built:\n{done.stderr}")
    return next(folder.glob("*.whl")).name


def find_package(root: Path, output: Path) -> str:
    """What pip should install: the site's wheel, the repository, or nothing."""
    site = os.environ.get("SLB_SITE_URL", "").rstrip("/")
    if site and not site.startswith(("https://", "http://")):
        raise ConfigError("SLB_SITE_URL must be empty, or start with https://")
    if site and (root / "slb").is_dir():  # a copy of the book has no package
        return f"{site}/{WHEEL_FOLDER}/{build_wheel(root, output / WHEEL_FOLDER)}"
    if found := find_repository(root):
        repository, ref = found
        return f"git+{repository}.git@{unquote(ref)}"
    return ""


def set_address(app: Sphinx, config: Config) -> None:
    config.slb_address = find_package(Path(app.srcdir), Path(app.outdir))


def offer_notebook(
    app: Sphinx, page: str, template: str, context: dict[str, Any], _: Any
) -> None:
    """Put the notebook in the link: from a disk, browsers show a file instead."""
    if context.get("page_source_suffix") != ".ipynb":
        return
    notebook = nbformat.read(app.env.doc2path(page), as_version=4)
    text = nbformat.writes(with_install_cell(notebook, app.config.slb_address))
    data = base64.b64encode(text.encode()).decode()
    for group in context["header_buttons"]:
        for button in group.get("buttons", []):
            if button.get("label") == "download-source-button":
                button["url"] = f"data:application/x-ipynb+json;base64,{data}"


def setup(app: Sphinx) -> None:
    app.add_config_value("slb_address", "", "html")  # a change rewrites every page
    app.connect("config-inited", set_address)
    app.connect("html-page-context", offer_notebook, priority=950)
