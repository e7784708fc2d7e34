"""A checked log. It is made once, and every estimator, filter and test works on it."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from slb._checks import BoolArray, FloatArray, IntArray
from slb.model import labels
from slb.model.columns import column, number_column


@dataclasses.dataclass(frozen=True)
class Log:
    """The steps of a log, one whole sequence after another. Every array has a row for each step."""

    arm_names: tuple[str, ...]
    arms: IntArray  # positions in `arm_names`
    rewards: FloatArray  # NaN where none was recorded
    outcomes: np.ndarray  # the rewards as a model reads them: indices, or the rewards themselves
    starts: BoolArray  # true where a sequence begins
    rows: IntArray  # each step's row in the user's table
    propensities: FloatArray | None = None  # NaN for a missed trial
    available: BoolArray | None = None  # (T, I): the arms on offer, unless all always are
    times: np.ndarray | None = None  # numbers that put the steps in order, if the table has them
    has_dates: bool = False  # if so, those are seconds
    table: pd.DataFrame | None = None  # the user's, whole: its rows are not the steps
    offsets: FloatArray | None = None  # (T, V): η z of `context.py`, for the arm that was pulled

    def __len__(self) -> int:
        return len(self.arms)

    def __getitem__(self, kept: slice | np.ndarray) -> Self:
        """Return some of the steps. The first that is kept of a sequence starts it."""
        fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        arrays = {name: v[kept] for name, v in fields.items() if isinstance(v, np.ndarray)}
        arrays["starts"] = np.diff(self.starts.cumsum()[kept], prepend=0) != 0
        return self.replace(**arrays)

    def replace(self, **changes: Any) -> Self:
        """Return the same log, with some fields changed."""
        return dataclasses.replace(self, **changes)

    def recorded(self) -> BoolArray:
        """Mark the steps that have a reward."""
        return ~np.isnan(self.rewards)

    def with_rewards(self, limit: int | None = None) -> Self:
        """Return the steps that have a reward, or the first so many of them."""
        return self[np.flatnonzero(self.recorded())[:limit]]

    def bounds(self) -> IntArray:
        """Return the step at which each sequence begins, and then the number of steps."""
        return np.flatnonzero(np.append(self.starts, True))

    def offered(self) -> BoolArray:
        """Mark the arms on offer at each step."""
        shape = len(self), len(self.arm_names)
        return np.ones(shape, dtype=bool) if self.available is None else self.available

    def places(self) -> IntArray:
        """Return each step's place in its sequence, counted from 0."""
        steps = np.arange(len(self))
        return steps - np.maximum.accumulate(steps * self.starts)

    @functools.cached_property
    def arm_groups(self) -> IntArray:
        """Each step's group, counted from 0. A group is the pulls of one arm in one sequence."""
        return pd.factorize(self.starts.cumsum() * len(self.arm_names) + self.arms)[0]

    def commonest_arms(self, count: int) -> IntArray:
        """Return the most pulled arms, from the commonest."""
        return pd.Series(self.arms).value_counts().index[:count].to_numpy()

    def in_row_order(self, values: np.ndarray) -> np.ndarray:
        """Put one value for each step in the order of the user's rows."""
        is_in_order = (np.diff(self.rows) > 0).all()
        return values if is_in_order else values[np.argsort(self.rows)]


def checked_log(
    arms: Any,
    rewards: ArrayLike | None = None,
    lengths: ArrayLike | None = None,
    sequences: ArrayLike | None = None,
    propensities: ArrayLike | None = None,
    *,
    arm_names: Sequence[str] | None = None,
) -> Log:
    """Check a log that is given as a table, in `arms`, or else as its columns.

    Without `arm_names`, its arms are the labels that occur in it. Its outcomes are its rewards.
    """
    if isinstance(arms, Log):
        return arms
    table = arms if isinstance(arms, pd.DataFrame) else None
    if table is not None:
        if rewards is not None or not {"arm", "reward"} <= set(table):
            raise ValueError(
                "a table takes the place of both arms and rewards, and needs the columns 'arm' and "
                "'reward': slb.read_log(table, arm=…, reward=…) makes such a table"
            )
        arms, rewards = table["arm"], table["reward"]
        if lengths is None and sequences is None:
            sequences = table.get("sequence")

    rewards = number_column("rewards", rewards)
    steps = len(rewards)
    given = column("arms", np.zeros(steps, dtype=int) if arms is None else arms, steps)
    names = tuple(arm_names or labels.sorted_labels(given))
    positions = labels.positions(given, names)
    if (absent := positions < 0).any():
        if (rewarded := absent & ~np.isnan(rewards)).any():
            raise ValueError(f"step {rewarded.argmax()} has a reward, but its arm is missing")
        positions[absent] = positions[absent.argmin()]  # any arm will do, since nothing is learned
    if arm_names is None and np.isnan(rewards).all():
        raise ValueError("every reward of the log is missing")
    if propensities is not None:
        each = np.full(steps, propensities) if np.ndim(propensities) == 0 else propensities
        propensities = np.where(absent, np.nan, number_column("propensities", each, steps))

    rows, starts = find_sequences(steps, lengths, sequences)
    log = Log(names, positions, rewards, rewards, starts, np.arange(steps), propensities)
    log = log.replace(table=table)
    return log if sequences is None else log[rows].replace(starts=starts)


def find_sequences(
    steps: int, lengths: ArrayLike | None, sequences: Any
) -> tuple[IntArray, BoolArray]:
    """Return the order of rows that gathers each sequence, and where in it the sequences start."""
    if sequences is None:
        sizes = number_column("lengths", [steps] if lengths is None else lengths)
        if not ((sizes >= 1) & (sizes % 1 == 0)).all() or sizes.sum() != steps:
            raise ValueError(
                f"lengths must be whole numbers of at least 1 that sum to the log's {steps:,} "
                f"steps, but they are {sizes}, which sum to {sizes.sum():,.12g}"
            )
        starts = np.zeros(steps, dtype=bool)
        starts[(sizes.cumsum() - sizes).astype(int)] = True
        return np.arange(steps), starts
    if lengths is not None:
        raise ValueError("give lengths or sequences, not both")
    if np.ndim(sequences) == 0 or len(sequences) != steps:
        raise ValueError(
            f"sequences must have one label for each of the {steps:,} rows, not "
            f"{np.size(sequences):,}; the sizes of sequences go in lengths"
        )
    codes = np.zeros(steps, dtype=int)
    for _, part in pd.DataFrame(sequences).items():  # a label may have parts: subject and block
        if part.isna().any():
            raise ValueError(f"step {part.isna().argmax()} of sequences is missing")
        codes = pd.factorize(codes * steps + pd.factorize(part)[0])[0]  # in order of appearance
    rows = np.argsort(codes, kind="stable")
    return rows, np.diff(codes[rows], prepend=-1) > 0
