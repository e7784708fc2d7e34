"""Put the vector figures that `kernel.py` saved into the pages."""

import os
import re
import shutil
from html import escape, unescape
from pathlib import Path
from unicodedata import normalize

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.util.osutil import relative_uri

# Matplotlib and Numba keep millions of objects, which Python's garbage collector
# visits. Collecting less often takes about a tenth off a chapter's time. The
# collections at exit are skipped altogether.
STARTUP = """import atexit, gc, sys
gc.set_threshold(100_000)
atexit.register(gc.freeze)
sys.path.insert(0, {folder!r})
__import__("_ext.kernel")
del sys.path[0], atexit, gc, sys
"""


def folder(config: Config) -> Path:
    """Beside the cached notebooks that name the files."""
    return Path(f"{config.nb_execution_cache_path}-figures")


def prepare_kernels(app: Sphinx, config: Config) -> None:
    folder(config).mkdir(parents=True, exist_ok=True)
    startup = folder(config) / "startup.py"
    source = STARTUP.format(folder=str(Path(__file__).parents[1]))
    startup.write_text(source, encoding="utf-8")
    os.environ["SLB_FIGURES"] = str(folder(config))
    os.environ["PYTHONSTARTUP"] = str(startup)
    # Reusing freed memory nearly halves the time of work on a log of 10⁶ steps.
    os.environ["MALLOC_MMAP_THRESHOLD_"] = str(32 * 2**20)
    os.environ["MALLOC_TRIM_THRESHOLD_"] = str(256 * 2**20)


def name_figure(cell: nodes.Element, page: str) -> str:
    """A figure is named by its caption's number. One in a solution has none."""
    after = cell.next_node(nodes.Element, descend=False, siblings=True)
    if after is not None and "slb-caption" in after["classes"]:
        return after["ids"][0]
    return f"{Path(page).name}-solution"


def name_position(position: str) -> str:
    """Turn sliders' positions, "label: value, ...", into part of a file name."""
    position = unescape(position).lower()
    position = re.sub(r"(?<=\d),(?=\d)", "", position.replace(": -", ": minus "))
    return "-".join(re.findall(r"[\w.]+", normalize("NFKC", position)))


def copy_files(app: Sphinx, page: str, html: str, name: str) -> str:
    """Copy the files that an output shows, and return it with their addresses.

    A browser saves a file under the name in its address, so the hash is a folder.
    """
    for frame in re.findall(
        r'<span class="slb-figure">.*?</span>', html, re.DOTALL
    ):
        position = re.search(r'data-position="([^"]*)"', frame)
        stem = f"{name}-{name_position(position[1])}" if position else name
        placed = frame
        for digest in set(re.findall(r"slb-figure:(\w+)\.svg", frame)):
            address = f"_images/{digest}/{stem}.svg"
            copy = Path(app.outdir, address)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder(app.config) / f"{digest}.svg", copy)
            link = relative_uri(f"{page}.html", address)
            placed = placed.replace(f"slb-figure:{digest}.svg", link)
        html = html.replace(frame, placed)
    return html


def place_figures(app: Sphinx, doctree: nodes.document, page: str) -> None:
    for cell in doctree.findall(
        lambda n: "cell_metadata" in getattr(n, "attributes", ())
    ):
        alt = (
            cell["cell_metadata"].get("mystnb", {}).get("image", {}).get("alt", "")
        )
        for raw in cell.findall(nodes.raw):
            html = copy_files(app, page, raw.astext(), name_figure(cell, page))
            raw[:] = [nodes.Text(html.replace('"slb-alt"', f'"{escape(alt)}"'))]


def setup(app: Sphinx) -> None:
    app.connect("config-inited", prepare_kernels, priority=600)  # after the cache's
    app.connect("doctree-resolved", place_figures)
