"""Runs in each kernel of the build. It saves every figure as two vector files.

One is as drawn, and one is for phones. `figures.py` puts them in the pages.
"""

import hashlib
import io
import os
import re
from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

from IPython import get_ipython
from matplotlib import rc_context
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from slb.widgets import frames, sliders

from .phone import crowded_axes, lay_out_again, restack


def save(figures: Sequence[Figure], crop: Bbox) -> tuple[list[str], str]:
    """Write frames that line up. Return their addresses, and their size as HTML."""
    addresses = []
    for figure in figures:
        drawing = svg(figure, crop)
        name = f"{hashlib.sha256(drawing).hexdigest()[:16]}.svg"
        Path(os.environ["SLB_FIGURES"], name).write_bytes(drawing)
        addresses.append(f"slb-figure:{name}")
    width, height = (round(side * frames.PIXELS_PER_INCH) for side in crop.size)
    return addresses, f'width="{width}" height="{height}"'


def svg(figure: Figure, crop: Bbox) -> bytes:
    for mesh in figure.findobj(QuadMesh):  # as vectors, its cells would show seams
        mesh.set_rasterized(True)
    text = io.StringIO()
    with rc_context({"svg.hashsalt": "slb"}):  # the same figure, the same file
        options: Any = {
            "metadata": {"Date": None},
            "facecolor": "white",
            "dpi": 200,
        }
        figure.savefig(text, format="svg", bbox_inches=crop, **options)

    def shorten(path: re.Match[str]) -> str:  # to a hundredth of a point
        return re.sub(r"(\.\d\d)\d+", r"\1", path[0]).replace(" \n", "")

    return re.sub(r' d="[^"]*"', shorten, text.getvalue()).encode()


def line_up_for_phones(figures: Sequence[Figure]) -> Bbox:
    """Layout is slow, so it is repeated only if some labels must stand on end."""
    for figure in figures:
        restack(figure)
    crop = frames.line_up(figures)
    crowded = [ax for figure in figures for ax in crowded_axes(figure)]
    if not crowded:
        return crop
    for ax in crowded:
        ax.tick_params(axis="x", labelrotation=90)
    for figure in figures:
        lay_out_again(figure)
    return frames.line_up(figures)


def film(figures: Sequence[Figure], alts: Sequence[str]) -> list[str]:
    """Stands in for `slb.widgets.frames.film`."""
    wide, wide_size = save(figures, frames.line_up(figures))
    narrow, narrow_size = save(figures, line_up_for_phones(figures))
    return [
        f'<span class="slb-figure"><a href="{big}" tabindex="-1"><picture>'
        f'<source media="(max-width: 600px)" srcset="{small}" {narrow_size}>'
        f'<img alt="{escape(alt)}" src="{big}" {wide_size} decoding="sync">'
        f'</picture></a><a href="{big}" download>Save as SVG</a></span>'
        for big, small, alt in zip(wide, narrow, alts, strict=True)
    ]


def bundle(figure: Figure, **_: Any) -> dict[str, str]:
    if "published" not in vars(figure):  # a second showing must not be the phone's
        vars(figure)["published"] = film([figure], ["slb-alt"])[0]
    return {"text/html": vars(figure)["published"]}


get_ipython().config.InlineBackend.figure_formats = set()
# Pyplot would draw each figure once more, on a canvas that is never shown.
FigureCanvasBase.draw_idle = lambda canvas: None
Figure._repr_mimebundle_ = bundle
sliders.film = film
