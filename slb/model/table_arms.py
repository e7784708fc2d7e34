"""What a policy is told of a table of rewards that comes with no model."""

from typing import Any

import numpy as np
import pandas as pd

from slb._checks import FloatArray
from slb._support.words import counted
from slb.model.coding import MAX_VALUES, by_bin, by_value
from slb.model.law import Arms


class NoModelError(AttributeError, ValueError):
    """A policy asked a table for something that only a model has."""


class TableArms(Arms):
    """The arms of a table, and the rewards in it. There are no states and no probabilities."""

    def __init__(self, rewards: FloatArray, arm_names: tuple[str, ...]) -> None:
        values = np.array([rewards.min(), rewards.max()])
        for block in np.array_split(rewards, 20):  # in blocks, to bound the memory
            if len(values) <= 4 * MAX_VALUES:
                values = np.union1d(values, pd.unique(block.ravel()))
        if values[0] >= 0 and values[-1] <= 1:  # so that the range reveals nothing about the table
            values = np.union1d(values, [0, 1])
        self._set(n_arms=len(arm_names), arm_names=arm_names)
        self._set(reward_range=(float(values[0]), float(values[-1])))
        # Values that differ only by rounding, such as 0.1 in single and double precision, are one.
        values = values[np.diff(values, prepend=-np.inf) > 1e-7 * abs(values)]
        if len(values) <= MAX_VALUES:
            self._set(reward_values=values, n_outcomes=len(values), coding=by_value(values))
        else:  # every reward is outcome 0, which suits the policies that use only the reward
            self._set(coding=by_bin(edges=np.empty(0)))

    def __getattr__(self, name: str) -> Any:
        if name in ("reward_values", "n_outcomes"):
            raise NoModelError(
                f"the policy needs finitely many outcomes, but the table has over {MAX_VALUES:,} "
                "distinct rewards: round them, or pass a binned model as observations="
            )
        raise NoModelError(
            f"the policy needs a model's {name}, which a table does not have: "
            "pass observations=, such as fit.bandit.observations"
        )

    def __repr__(self) -> str:
        return f"TableArms({counted(self.n_arms, 'arm')})"
