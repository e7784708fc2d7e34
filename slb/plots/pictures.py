"""Pictures of models, runs and beliefs."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgb
from matplotlib.patches import Patch
from numpy.typing import ArrayLike

from slb import _checks
from slb.model import ObservationModel, RewardLaw, require_law, require_outcomes
from slb.model.columns import column, number_column
from slb.model.labels import arm_subset, positions
from slb.plots.style import ARM_COLOURS, STATE_COLOURS, axes_or_new, colours_of, literal

CORNERS = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])


def heatmap(
    matrix: ArrayLike,
    rows: Sequence[str] = (),
    columns: Sequence[str] | None = None,
    *,
    ax: Axes | None = None,
    decimals: int | None = 2,
    limits: tuple[float, float] = (0, 1),
    **labels: Any,
) -> Axes:
    """Draw a matrix, with its numbers unless `decimals` is None. `labels` go to ``ax.set``.

    The columns of a square matrix are named like its rows, unless `columns` is given. Limits
    below zero select a two-sided scale.
    """
    values = np.asarray(matrix, dtype=float)
    if values.ndim != 2:
        raise ValueError(f"matrix must have shape (rows, columns), not {values.shape}")
    if columns is None:
        columns = rows if values.shape[0] == values.shape[1] else ()
    if len(rows) not in (0, values.shape[0]) or len(columns) not in (0, values.shape[1]):
        raise ValueError(
            f"matrix has shape {values.shape}, but the names are for {(len(rows), len(columns))}"
        )
    ax = axes_or_new(ax)
    colours = "RdBu" if limits[0] < 0 else "Blues"
    image = ax.imshow(values, cmap=colours, vmin=limits[0], vmax=limits[1], aspect="auto")
    ax.set_yticks(range(len(rows)), [literal(name) for name in rows])
    ax.set_xticks(range(len(columns)), [literal(name) for name in columns])
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    if decimals is not None:
        shades = np.asarray(image.to_rgba(values))[..., :3].mean(axis=2)
        for (i, j), value in np.ndenumerate(values):
            text = f"{value:z.{decimals}f}".replace("-", "−")
            ink = "white" if shades[i, j] < 0.5 else "black"
            ax.text(j, i, text, ha="center", va="center", color=ink, size=10, in_layout=False)
    ax.set(**labels)
    return ax


def reward_bars(
    observations: ObservationModel, arm: int | str, *, ax: Axes | None = None, **labels: Any
) -> Axes:
    """Draw the distribution of one arm, given by index or name, with a bar for each state."""
    require_outcomes(observations, "reward_bars")
    (index,) = arm_subset([arm], observations.arm_names)
    ax, count = axes_or_new(ax), observations.n_states
    places = np.arange(observations.n_outcomes)
    for s, colour in enumerate(colours_of(observations.state_names, STATE_COLOURS)):
        shift, name = 0.8 * ((s + 0.5) / count - 0.5), literal(observations.state_names[s])
        heights = observations.probabilities[s, index]
        ax.bar(places + shift, heights, 0.8 / count, color=colour, label=name)
    ax.set_xticks(places, [f"{value:.3g}" for value in observations.reward_values])
    ax.set(**{"title": literal(observations.arm_names[index]), "xlabel": "reward"} | labels)
    return ax


def timeline(
    observations: RewardLaw,
    *,
    states: ArrayLike | None = None,
    beliefs: Mapping[str, ArrayLike] | ArrayLike | None = None,
    arms: Mapping[str, ArrayLike] | ArrayLike | None = None,
    rewards: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a run as strips, one above another: states, beliefs, arms, rewards.

    `beliefs` and `arms` are each one array, or a dict from a strip's label to its array. States
    and arms may be indices or names.
    """
    require_law("observations", observations)
    strips = _strips(observations, state=states, belief=beliefs, arm=arms, reward=rewards)
    if not strips:
        raise ValueError("a timeline needs at least one of states, beliefs, arms and rewards")
    state_colours = colours_of(observations.state_names, STATE_COLOURS)
    arm_colours = colours_of(observations.arm_names, ARM_COLOURS)
    kinds, labels, columns = zip(*strips, strict=True)
    if len(set(map(len, columns))) > 1:
        sizes = ", ".join(f"{label} has {len(values):,}" for _, label, values in strips)
        raise ValueError(f"the strips must have the same number of steps, but {sizes}")
    heights = np.array([2.0 if kind == "belief" else 1.0 for kind in kinds])
    bottoms = -np.cumsum(heights + 0.25)
    ax = axes_or_new(ax, height=1.1 + 0.36 * heights.sum())

    for kind, values, bottom, height in zip(kinds, columns, bottoms, heights, strict=True):
        edges = np.arange(len(values) + 1)
        if kind == "belief":
            tops = bottom + height * values.cumsum(axis=1)
            for s in reversed(range(observations.n_states)):
                ax.stairs(tops[:, s], edges, baseline=bottom, fill=True, color=state_colours[s])
        elif kind == "reward":
            low, high = observations.reward_range
            levels = bottom + np.clip((values - low) / (high - low or 1), 0, 1)
            ax.stairs(levels, edges, baseline=bottom, fill=True, color="0.25")
        else:
            colours = ListedColormap(state_colours if kind == "state" else arm_colours)
            scale: Any = {"cmap": colours, "vmin": -0.5, "vmax": colours.N - 0.5}
            ax.pcolormesh(edges, [bottom, bottom + 1], values[None], **scale)
    ax.set_yticks(bottoms + heights / 2, [literal(label) for label in labels])
    ax.set(xlabel="step", xlim=(0, len(columns[0])), ylim=(bottoms[-1] - 0.1, -0.15))
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)

    show_states, show_arms = "state" in kinds or "belief" in kinds, "arm" in kinds
    names = observations.state_names * show_states + observations.arm_names * show_arms
    ax.legend(
        [Patch(color=colour) for colour in state_colours * show_states + arm_colours * show_arms],
        [literal(name) for name in names],
        ncols=7,
        loc="lower right",
        bbox_to_anchor=(1, 1),
        handlelength=0.9,
        columnspacing=1,
        handletextpad=0.4,
        borderaxespad=0,
    )
    return ax


def _strips(observations: RewardLaw, **given: Any) -> list[tuple[str, str, np.ndarray]]:
    """Return the kind, the label and the checked values of each strip."""
    strips = []
    for kind, data in given.items():
        usual = "true state" if kind == "state" else kind
        for label, values in (data if isinstance(data, Mapping) else {usual: data}).items():
            if values is not None:
                strips.append((kind, label, _checked_strip(observations, kind, values)))
    return strips


def _checked_strip(observations: RewardLaw, kind: str, values: ArrayLike) -> np.ndarray:
    if kind == "reward":
        return number_column("rewards", values)
    if kind != "belief":
        names = observations.state_names if kind == "state" else observations.arm_names
        found = positions(column(f"{kind}s", values), names, kind)
        return np.where(found < 0, np.nan, found)  # a missed trial is left blank
    beliefs = _checks.finite_array("beliefs", values, ["steps", "states"])
    if beliefs.shape[1] != observations.n_states:
        raise ValueError(
            f"beliefs must have shape (steps, {observations.n_states}), not {beliefs.shape}"
        )
    return beliefs


def simplex(
    observations: RewardLaw, beliefs: ArrayLike = (), *, ax: Axes | None = None, **style: Any
) -> Axes:
    """Draw the triangle of three-state beliefs, shaded by greedy arm, with `beliefs` as points."""
    require_law("observations", observations)
    if observations.n_states != 3:
        raise ValueError(f"a simplex shows 3 states, not {observations.n_states}")
    ax = axes_or_new(ax)
    x, y = np.meshgrid(np.linspace(0, 1, 400), np.linspace(0, CORNERS[2, 1], 400))
    grid = np.stack([x, y, np.ones_like(x)], axis=-1) @ np.linalg.inv(np.c_[CORNERS, np.ones(3)])
    inside, greedy = grid.min(axis=-1) >= 0, (grid @ observations.means).argmax(axis=-1)
    colours = colours_of(observations.arm_names, ARM_COLOURS)
    picture = np.dstack([np.array([to_rgb(colour) for colour in colours])[greedy], 0.25 * inside])
    ax.imshow(picture, origin="lower", extent=(0, 1, 0, CORNERS[2, 1]))
    for arm in np.unique(greedy[inside]):
        region, name = inside & (greedy == arm), literal(observations.arm_names[arm])
        ax.text(x[region].mean(), y[region].mean(), name, ha="center", va="center", style="italic")
    ax.fill(*CORNERS.T, fill=False, edgecolor="0.4", linewidth=1)
    for (left, up), name in zip(CORNERS, observations.state_names, strict=True):
        ax.text(left, up + (0.06 if up else -0.07), literal(name), ha="center", va="center")
    style = {"color": "black", "marker": "o"} | style
    ax.plot(*(np.reshape(beliefs, (-1, 3)) @ CORNERS).T, **style)
    ax.set(xlim=(-0.12, 1.12), ylim=(-0.12, 0.98))
    ax.set_axis_off()
    return ax
