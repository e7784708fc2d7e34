"""The figure of a fitted model: P, the mean rewards, and a stretch of the log."""

import math
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from slb._support.words import decimal_places
from slb.model import SwitchingBandit
from slb.plots.pictures import heatmap
from slb.plots.style import ARM_COLOURS, colours_of, literal

LABELLED_ARMS = 40


def model_above_axes(bandit: SwitchingBandit, other_verdict: str, effects: pd.DataFrame) -> Axes:
    """Draw P, the mean rewards and the `effects` of context, and return empty axes below them."""
    law, shown = bandit.observations, min(bandit.observations.n_arms, LABELLED_ARMS)
    columns = list(effects.index.unique("column"))
    heights = [1.7 + 0.17 * shown, *[1.8] * len(columns), 2.4]
    layout: Any = [["P", "M"], *([k, k] for k in range(len(columns))), ["T", "T"]]
    figure, axes = plt.subplot_mosaic(
        layout, figsize=(7.4, sum(heights) + 0.8), height_ratios=heights, layout="constrained"
    )
    for k, column in enumerate(columns):
        _draw_effect(effects.loc[column], column, axes[k])
    if other_verdict and law.n_states > 1:
        figure.suptitle(f'The verdict is "{other_verdict}": the log does not support this chain')
    states = [name.removeprefix("state ") for name in law.state_names]
    few_states = law.n_states <= 7
    labels: Any = {"title": "transitions", "ylabel": "from state", "xlabel": "to state"}
    heatmap(bandit.transitions, states, ax=axes["P"], decimals=2 if few_states else None, **labels)
    axes["P"].set_box_aspect(1 if shown > 10 else None)

    limits = law.means.min(), law.means.max()
    decimals = decimal_places(np.ptp(limits) or abs(limits[0]) or 1)
    has_numbers = few_states and shown <= 12 and decimals <= 4
    labels = {"title": "mean rewards", "xlabel": "state", "ylabel": "arm", "limits": limits}
    ax = axes["M"]
    heatmap(law.means.T, (), states, ax=ax, decimals=decimals if has_numbers else None, **labels)
    ax.images[0].set_interpolation("nearest")  # with many arms, the default blends the states
    arms = range(0, law.n_arms, math.ceil(law.n_arms / LABELLED_ARMS))
    ax.set_yticks(arms, [literal(law.arm_names[arm]) for arm in arms], size=10)
    if not has_numbers:
        figure.colorbar(ax.images[0], ax=ax)
    return axes["T"]


def _draw_effect(means: pd.DataFrame, column: str, ax: Axes) -> None:
    """Draw the first arms' mean rewards against a number, or against categories by their mean."""
    places: Any = pd.to_numeric(means.index.to_series(), errors="coerce")
    style = "-"
    if column == "sequence" or places.isna().any():
        means, style = means.iloc[means.mean(axis=1).argsort()], "."
        places = np.arange(len(means))
        named = places if len(means) <= 12 else places[:0]
        ax.set_xticks(named, map(literal, means.index[named]))
    arms = means.columns.tolist()[: len(ARM_COLOURS)]
    for arm, colour in zip(arms, colours_of(arms, ARM_COLOURS), strict=True):
        ax.plot(places, means[arm], style, color=colour)
    ax.legend(ax.lines, map(literal, arms), loc="center left", bbox_to_anchor=(1, 0.5))
    ax.set(xlabel=literal(column), ylabel="mean reward")
