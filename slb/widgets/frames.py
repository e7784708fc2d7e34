"""Turn figures into small pictures that line up, like the frames of a film."""

import base64
import io
from collections.abc import Iterator, Sequence
from functools import lru_cache
from html import escape

import numpy as np
from matplotlib import rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox
from PIL import Image

PAGE_WIDTH = 750  # CSS pixels
PIXELS_PER_INCH = 100  # as shown, for a figure that is narrower than the page
SHARPNESS = 2  # picture pixels to a CSS pixel


def film(figures: Sequence[Figure], alts: Sequence[str]) -> list[str]:
    """Return each figure as HTML that has one ``<img>``. All are of one size."""
    crop = line_up(figures)
    scale = min(PIXELS_PER_INCH, PAGE_WIDTH / crop.width)
    size = f'width="{round(crop.width * scale)}" height="{round(crop.height * scale)}"'
    return [
        f'<img alt="{escape(alt)}" {size} style="max-width: 100%; height: auto" decoding="sync" '
        f'src="{_encode(figure, crop, scale * SHARPNESS)}">'
        for figure, alt in zip(_in_turn(figures), alts, strict=True)
    ]


def line_up(figures: Sequence[Figure]) -> Bbox:
    """Fix the layouts so that they agree, and return a box, in inches, that holds every figure."""
    _hold_axes_still(figures)
    return Bbox.union([figure.get_tightbbox() for figure in _in_turn(figures)]).padded(0.08)


def _in_turn(figures: Sequence[Figure]) -> Iterator[Figure]:
    """Lend each figure in turn a shared canvas, whose renderer caches the sizes of texts."""
    for figure in figures:
        canvas = _shared_canvas(figure.bbox.bounds)
        own, canvas.figure = figure.canvas, figure
        figure.set_canvas(canvas)
        yield figure
        figure.set_canvas(own)


@lru_cache(maxsize=8)
def _shared_canvas(bounds: tuple[float, ...]) -> FigureCanvasAgg:
    """Return one canvas for each size of figure, since a new size starts a new renderer."""
    return FigureCanvasAgg(Figure())


def _hold_axes_still(figures: Sequence[Figure]) -> None:
    """Give each panel the room that it has in every frame, however wide its tick labels get."""
    alike: dict[tuple[object, ...], list[Figure]] = {}
    for figure in _in_turn(figures):
        if engine := figure.get_layout_engine():
            engine.execute(figure)
            # "none" would leave a stand-in for the engine, and savefig would draw twice for it.
            with rc_context({"figure.constrained_layout.use": False, "figure.autolayout": False}):
                figure.set_layout_engine(None)
            specs = [ax.get_subplotspec() for ax in figure.axes]
            grid = tuple(spec and spec.get_geometry() for spec in specs)
            alike.setdefault(grid, []).append(figure)
    for group in alike.values():
        for panel in zip(*(figure.axes for figure in group), strict=True):
            corners = np.array([ax.get_position(original=True).get_points() for ax in panel])
            low, high = corners[:, 0].max(axis=0), corners[:, 1].min(axis=0)
            if (low < high).all():
                for ax in panel:
                    ax.set_position(Bbox([low, high]))


def _encode(figure: Figure, crop: Bbox, dpi: float) -> str:
    drawn, packed = io.BytesIO(), io.BytesIO()
    figure.savefig(drawn, format="tiff", dpi=dpi, bbox_inches=crop, facecolor="white")
    picture = Image.open(drawn).convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE)
    picture.save(packed, format="webp", lossless=True, method=2, quality=50)
    return "data:image/webp;base64," + base64.b64encode(packed.getvalue()).decode()
