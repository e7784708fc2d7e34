"""The figure of a fitted model: P, the mean rewards, and a stretch of the log."""

import math
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from slb._support.words import decimal_places
from slb.model import SwitchingBandit
from slb.plots.pictures import heatmap
from slb.plots.style import literal

LABELLED_ARMS = 40


def model_above_axes(bandit: SwitchingBandit, other_verdict: str) -> Axes:
    """Draw P and the mean rewards side by side, and return empty axes below them."""
    law, shown = bandit.observations, min(bandit.observations.n_arms, LABELLED_ARMS)
    heights = [1.7 + 0.17 * shown, 2.4]
    figure, axes = plt.subplot_mosaic(
        "PM;TT", figsize=(7.4, sum(heights) + 0.8), height_ratios=heights, layout="constrained"
    )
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
