"""A checked table of what every arm would have paid at each step."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from slb import _checks
from slb._checks import FloatArray, IntArray
from slb.model.columns import number_column
from slb.model.log import find_sequences

NOT_AN_ARM = re.compile(
    r"(user|subj(ect)?|participant|person|customer|sequence|trial|step)[ _.]?(id)?"
    r"|(session|item|row)[ _.]?id|id|index|time[ _]?stamp|unnamed: \d+"
)


class RewardTable(NamedTuple):
    """The rows of a table, one whole sequence after another."""

    rewards: FloatArray  # (T, I)
    arm_names: tuple[str, ...]
    bounds: IntArray  # where each sequence begins, and then T
    rows: IntArray  # each step's row in the user's table


def checked_table(table: Any, sequences: ArrayLike | None) -> RewardTable:
    """Check a user's array or DataFrame, and gather its sequences."""
    if np.ndim(table) != 2 or 0 in np.shape(table):
        raise ValueError(
            "table must be an array or a DataFrame with a row for each step and a column for each "
            f"arm, not a {type(table).__name__} of shape {np.shape(table)}"
        )
    table = pd.DataFrame(table, copy=False)
    _checks.whole_number("the number of steps", len(table), high=_checks.MAX_STEPS)
    _checks.require_memory("this table", table.size)
    unnamed = list(table.columns) == list(range(table.shape[1]))
    names = _checks.labels(
        "table.columns", None if unnamed else table.columns, table.shape[1], "arm"
    )

    _refuse_other_columns(names)
    rows, starts = find_sequences(len(table), None, sequences)
    rewards = np.empty(table.shape)
    for arm, name in enumerate(names):
        values = number_column(f"column {name!r}", table.iloc[:, arm])
        if (blank := np.isnan(values)).any():
            raise ValueError(
                f"step {blank.argmax()} of column {name!r} is blank: replay needs what every arm "
                "would have paid at every step"
            )
        rewards[:, arm] = values[rows]
    return RewardTable(rewards, names, np.flatnonzero(np.append(starts, True)), rows)


def _refuse_other_columns(names: tuple[str, ...]) -> None:
    plain = [name.strip().lower() for name in names]
    if {"arm", "reward"} <= set(plain):
        raise ValueError(
            "the table has the columns 'arm' and 'reward', so it is a log with one arm a step, "
            "but replay needs a column for what each arm would have paid: for a log, use evaluate"
        )
    for name, lower in zip(names, plain, strict=True):
        if NOT_AN_ARM.fullmatch(lower):
            raise ValueError(
                f"the column {name!r} does not look like an arm: drop it, or pass it as "
                "sequences=. If it is an arm, rename it"
            )
