"""Monte Carlo curves, each with its 95% band."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, StrMethodFormatter
from numpy.typing import ArrayLike

from slb._checks import FloatArray
from slb._support.intervals import mean_and_margin
from slb._support.words import benchmark_name
from slb.plots.style import COLOURS, axes_or_new, literal, policy_styles


def band(x: ArrayLike, samples: ArrayLike, *, ax: Axes | None = None, **style: Any) -> Axes:
    """Draw the mean of `samples`, of shape (runs, len(x)), with the mean's 95% interval."""
    return _draw(axes_or_new(ax), x, *mean_and_margin(samples), **style)


def _draw(ax: Axes, x: ArrayLike, mean: FloatArray, margin: FloatArray, **style: Any) -> Axes:
    (line,) = ax.plot(x, mean, **style)
    ax.fill_between(x, mean - margin, mean + margin, color=line.get_color(), alpha=0.2, linewidth=0)
    return ax


def regret(results: Any, *, ax: Axes | None = None, legend: bool = True) -> Axes:
    """Draw each policy's cumulative regret, from `slb.Results`."""
    ax, table = axes_or_new(ax), results.curves
    steps = np.append(0, table["step"].unique())
    lines: list[Any] = []
    curves = table.groupby("policy", sort=False)
    for (name, curve), style in zip(curves, policy_styles(results.policies), strict=True):
        same_colour = sum(line.get_color() == style["color"] for line in lines)
        if same_colour:  # two settings of one policy share its colour, and must still be told apart
            others = [dashes for dashes in ("-", "--", ":", "-.") if dashes != style["linestyle"]]
            style["linestyle"] = others[(same_colour - 1) % len(others)]
        regrets = curve["regret"].to_numpy().reshape(-1, len(steps) - 1)  # a row for each run
        mean, margin = mean_and_margin(np.pad(regrets, ((0, 0), (1, 0))))
        if "margin" in curve:  # a replay's comes from its sequences
            margin[1:] = curve["margin"].head(len(steps) - 1)
        _draw(ax, steps, mean, margin, label=literal(name), **style)
        lines.append(ax.lines[-1])
    ax.set(xlabel="step", ylabel=f"regret against\n{literal(benchmark_name(results.benchmark))}")
    ax.set_xlim(0, steps[-1])
    ax.xaxis.set_major_locator(_WidthAwareLocator(integer=True, steps=[1, 2, 5, 10]))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    if legend:
        ax.legend(handles=lines)
    return ax


def gains(table: Any, chosen: str | None, ax: Axes | None) -> Axes:
    """Draw the gains in a table of `slb.evaluate`, with the `chosen` policy's in colour."""
    ax = axes_or_new(ax, height=1.1 + 0.4 * len(table))
    colours = [COLOURS[0] if name == chosen else "0.4" for name in table.index]
    ax.hlines(table.index, table["gain_low"], table["gain_high"], colours)
    ax.scatter(table["gain"], table.index, s=16, c=colours)
    ax.axvline(0, color="0.6", linewidth=1)
    ax.set(xlabel="gain per step over the log", ylim=(len(table) - 0.5, -0.5))
    return ax


class _WidthAwareLocator(MaxNLocator):
    """As many ticks as fit. Matplotlib's own count allows each label three ems, however long."""

    def tick_values(self, vmin: float, vmax: float) -> Sequence[float]:
        assert self.axis is not None
        room = 3 * self.axis.get_tick_space()
        label = 0.65 * len(f"{max(vmin, vmax):,.0f}") + 0.5  # in ems, with a gap
        self.set_params(nbins=np.clip(room // max(label, 3), 1, 9))
        return super().tick_values(vmin, vmax)
