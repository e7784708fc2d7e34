"""From a reward to its outcome: its place among a model's values, its bin, or its group."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from slb._checks import FloatArray, IntArray

MISSING = -1  # the outcome of a step whose reward was not recorded
MAX_VALUES = 1_000


class Coding(NamedTuple):
    """`edges` cut the real line into intervals (lower, upper], and each has an outcome."""

    edges: FloatArray
    outcomes: IntArray
    values: FloatArray | None  # the one reward that each interval allows; None allows any

    def read(self, rewards: FloatArray, locate: Callable[[int], str] | None = None) -> IntArray:
        """Return each reward's outcome.

        With `locate`, a reward that is not among the `values` is refused, and the message opens
        with ``locate(step)``. Without it, such a reward counts as the nearest value.
        """
        codes: Any = slice(None)
        if self.values is not None and len(rewards) > MAX_VALUES:  # read each repeated one once
            codes, rewards = pd.factorize(rewards, use_na_sentinel=False, size_hint=MAX_VALUES)
        intervals = np.searchsorted(self.edges, rewards)
        if locate is not None and self.values is not None:
            least_gap = np.diff(self.values).min(initial=np.inf)
            slack = 1e-6 * np.minimum(abs(self.values), 1e3 * least_gap)
            slack += 1e-9 * (np.ptp(self.values) or 1)
            if (unknown := abs(rewards - self.values[intervals]) > slack[intervals]).any():
                raise ValueError(
                    f"{locate(unknown[codes].argmax())} {rewards[unknown][0]:.12g}, but the "
                    "model's rewards are "
                    f"{np.array2string(self.values, separator=', ', threshold=20)}. A model fitted "
                    "with the default family takes any reward"
                )
        return np.where(np.isnan(rewards), MISSING, self.outcomes[intervals])[codes]


def by_value(values: FloatArray) -> Coding:
    """Return the coding in which reward ``values[v]`` is outcome v."""
    order = np.argsort(values)
    ascending = values[order]
    if (repeats := np.diff(ascending) <= 1e-14 * abs(ascending[1:])).any():
        raise ValueError(f"reward_values repeats {ascending[repeats.argmax()]:g}")
    return Coding((ascending[:-1] + ascending[1:]) / 2, order, ascending)


def by_bin(edges: FloatArray) -> Coding:
    """Return the coding in which any reward in the kth interval is outcome k."""
    return Coding(edges, np.arange(len(edges) + 1), values=None)


def distinct_rewards(rewards: FloatArray) -> FloatArray:
    """Return the rewards that occur, in order. Those that differ only by rounding count as one."""
    values = pd.unique(rewards[~np.isnan(rewards)])
    if not len(values):
        raise ValueError("every reward of the log is missing")
    decimals = 12 - int(np.log10(abs(values).max() or 1))  # so that 0.1 + 0.2 counts as 0.3
    single = values.astype(np.float32)
    is_single = (single == values) & (values % 1 != 0)
    # If 0.1 occurs in double precision, then 0.1 in single precision is a duplicate of it.
    duplicates = is_single & np.isin(single, single[single != values])
    values = np.unique(values[~duplicates].round(decimals))
    if len(values) > MAX_VALUES:
        raise ValueError(
            f"the table has {len(values):,} distinct rewards, above the limit of {MAX_VALUES:,}: "
            "round them, or use fit_model with its default family, which takes any rewards"
        )
    return values


def quantile_coding(rewards: FloatArray, bins: int) -> Coding:
    """Cut the rewards into at most so many bins, with shares as equal as their ties allow.

    A very common value, such as zero in money, takes one bin, and the rest share the others.
    """
    values, counts = np.unique(rewards, return_counts=True)
    below = counts.cumsum()[:-1]  # the rewards below each gap between two values
    edges, first, done = [], 0, 0  # the first gap that is left, and the rewards that have a bin
    for remaining in range(bins, 1, -1):
        if first < len(below):
            target = done + (len(rewards) - done) / remaining
            gap = first + int(abs(below[first:] - target).argmin())
            lower, upper = values[gap : gap + 2]
            if (middle := (lower + upper) / 2) < upper:  # neighbouring floats have no middle
                edges.append(middle)
            first, done = gap + 1, below[gap]
    return by_bin(np.array(edges))
