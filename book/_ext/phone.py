"""Lay a finished figure out again for a phone: narrow, with its panels stacked."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import ScaledTranslation

WIDTH = 4.2  # inches, shown in about 350 pixels
SMALLEST = 9.5  # points, which are then 11 pixels
PANEL_HEIGHTS = 2.0, 2.7  # the least and the most, in inches, once stacked


def restack(figure: Figure) -> None:
    """Change the figure in place."""
    panels: dict[Any, list[Axes]] = {}  # twin axes share a place
    for ax in figure.axes:
        ax.set_in_layout(True)
        if ax.get_subplotspec() and ax.get_label() != "<colorbar>":
            panels.setdefault(ax.get_subplotspec(), []).append(ax)
    height = figure.get_figheight()
    if not figure.subfigs and any(place.colspan.start for place in panels):
        height = _stack(figure, panels)
    figure.set_size_inches(WIDTH, height)
    lay_out_again(figure)

    for text in figure.findobj(Text):
        text.set_fontsize(max(text.get_fontsize(), SMALLEST))
    for ax in figure.axes:
        ax.title.set_wrap(True)
        ax.xaxis.label.set_wrap(True)
        if ax.images and ax.axison:  # a square heat map has no room for its labels
            ax.set_aspect("auto")
    for text in figure.texts:
        text.set_wrap(True)
    for owner in [figure, *figure.axes]:
        figure.set_figheight(figure.get_figheight() + _refit_legend(owner, figure))


def lay_out_again(figure: Figure) -> None:
    """Let the next drawing place the panels."""
    figure.set_layout_engine("constrained", hspace=0.06)


def _stack(figure: Figure, panels: dict[Any, list[Axes]]) -> float:
    """Put the panels in one column, and return its height."""
    places = sorted(panels, key=lambda at: (at.rowspan.start, at.colspan.start))
    low, high = PANEL_HEIGHTS
    shares = [place.get_position(figure).height / 0.77 for place in places]
    heights = [min(max(s * figure.get_figheight(), low), high) for s in shares]
    grid = figure.add_gridspec(len(places), height_ratios=heights)
    for row, place in enumerate(places):
        ax = panels[place][0]
        if place.colspan.start == 0 or row == 0:
            first = ax
        elif ax.get_ylim() == first.get_ylim() or ax.get_yscale() != "linear":
            _borrow_y_axis(ax, first)
        ax.xaxis.set_tick_params(labelbottom=True)
        for twin in panels[place]:
            twin.set_subplotspec(grid[row])
    return sum(heights)


def _borrow_y_axis(ax: Axes, first: Axes) -> None:
    """A panel that leant on its left neighbour's labels now needs its own."""
    ax.yaxis.set_tick_params(labelleft=True)
    if len(ax.get_yticks()) == 0:
        names = [label.get_text() for label in first.get_yticklabels()]
        ax.set_yticks(first.get_yticks(), names)
    ax.set_ylabel(ax.get_ylabel() or first.get_ylabel())


def _refit_legend(owner: Any, figure: Figure) -> float:
    """Move a large or outlying legend below its panel. Return the height added."""
    is_figure = owner is figure
    old = next(iter(figure.legends), None) if is_figure else owner.get_legend()
    if old is None:
        return 0
    box, inch = old.get_window_extent(), figure.dpi
    if not is_figure:
        panel = owner.get_window_extent().padded(2)
        inside = all(panel.contains(*corner) for corner in box.get_points())
        if inside and box.width < 0.4 * WIDTH * inch and len(old.get_texts()) < 6:
            return 0

    entries = old.legend_handles, [text.get_text() for text in old.get_texts()]
    options = {"title": old.get_title().get_text(), "loc": "outside upper center"}
    if not is_figure:
        ticks = owner.xaxis.get_tightbbox() if owner.axison else None
        drop = ticks.height / inch + 0.1 if ticks else 0
        below = owner.transAxes + ScaledTranslation(
            0, -drop, figure.dpi_scale_trans
        )
        options |= {"loc": "upper center", "bbox_to_anchor": (0.5, 0)}
        options |= {"bbox_transform": below, "borderaxespad": 0}
    room = (WIDTH - 0.1 if is_figure else WIDTH - 1.1) * inch
    for columns in range(min(len(entries[1]), 4), 0, -1):
        old.remove()
        old = owner.legend(
            *entries, ncols=columns, columnspacing=1, handlelength=1.3, **options
        )
        if old.get_window_extent().width <= room:
            break
    return old.get_window_extent().height / inch


def crowded_axes(figure: Figure) -> Iterator[Axes]:
    """Yield the panels whose labels on the x axis run into one another."""
    for ax in figure.axes:
        low, high = sorted(ax.get_xlim())
        shown = [
            t for t in ax.get_xticklabels() if low <= t.get_position()[0] <= high
        ]
        boxes = [t.get_window_extent().padded(1) for t in shown if t.get_text()]
        if any(a.overlaps(b) for a, b in pairwise(boxes)):
            yield ax
