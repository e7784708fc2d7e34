"""A *rule* is what a policy does at each step, and an *episode* is a rule with a length.

A rule is a ``NamedTuple`` of arrays with `act` and `update` methods, written once, in the part of
Python that Numba compiles. If it needs the likelihoods of outcomes, it keeps them in a
field named ``likelihoods``, of shape (I, V, S). For a continuous law that table is filled in as
the rewards come, and an outcome is a place in it.
"""

import math
from collections.abc import Iterator
from typing import Any, Protocol, TypeVar

import numpy as np

from slb._checks import BoolArray, FloatArray, IntArray
from slb._support.compiled import inlined, inlined_method
from slb._support.progress import Report, no_report
from slb.model import Likelihoods, RewardLaw
from slb.model.log import Log

Generator = np.random.Generator
FOREVER = math.inf

Kind = TypeVar("Kind", bound=type)
COMPILED: set[type] = set()


class Rule(Protocol):
    """One step's work."""

    def act(self, t: int, rng: Generator) -> int:
        """Choose an arm, after t pulls."""

    def update(self, t: int, arm: int, outcome: int, reward: float, rng: Generator) -> None:
        """Learn from what the arm paid, after t rewards."""


Episodes = Iterator[tuple[Rule, float]]


def compiled(rule: Kind) -> Kind:
    """Mark a class of rules that Numba can compile. Any other is played as plain Python."""
    COMPILED.add(rule)
    return rule


@inlined_method
def value(rule: Any, arm: int, rng: Generator) -> float:
    """Return what an arm is worth to a rule that pulls the best one. Not every rule has this."""
    return rule.value(arm, rng)


@inlined
def best_arm(rule: Any, n_arms: int, available: BoolArray | None, rng: Generator) -> int:
    """Return the available arm of the highest `value`. Ties go to the lowest index."""
    best, best_value = 0, -np.inf
    for arm in range(n_arms):
        if available is None or available[arm]:
            worth = value(rule, arm, rng)
            if worth > best_value:
                best, best_value = arm, worth
    return best


def uses_likelihoods(rule: Any) -> bool:
    """Whether a rule looks outcomes up in a table of likelihoods."""
    return hasattr(rule, "likelihoods")


def with_likelihoods(rule: Any, table: FloatArray) -> Any:
    """Return the same rule, with the same memory, looking outcomes up in another table."""
    return rule._replace(likelihoods=np.ascontiguousarray(table))


class History:
    """What a learner has seen: the first `time` entries of three arrays. It holds no states."""

    def __init__(self, law: RewardLaw, capacity: int, report: Report = no_report) -> None:
        self.law, self.time = law, 0
        self.report = report  # is told of the steps that are played
        self.available: BoolArray | None = None  # the arms on offer at each step, if not all
        self.arms: IntArray = np.empty(capacity, dtype=np.int64)
        self.outcomes: IntArray = np.empty(capacity, dtype=np.int64)
        self.rewards: FloatArray = np.empty(capacity)

    def check_cancelled(self, amount: int = 0) -> None:
        """Raise if the run was cancelled. It is the `Report` for a fit between episodes."""
        self.report(0)

    def steps(self) -> Log:
        """Return the steps so far, as one sequence."""
        arms, rewards, rows = (
            self.arms[: self.time],
            self.rewards[: self.time],
            np.arange(self.time),
        )
        outcomes = rewards if self.law.coding is None else self.outcomes[: self.time]
        return Log(self.law.arm_names, arms, rewards, outcomes, rows == 0, rows)

    def likelihoods(self) -> Likelihoods:
        """Return the likelihoods of the steps so far, under the policy's law."""
        steps = self.steps()
        return self.law.likelihoods(steps.arms, steps.outcomes)

    def append(self, arm: int, outcome: int, reward: float) -> None:
        """Record one step, making room if need be."""
        if self.time == len(self.arms):
            self.resize(2 * self.time + 64)
        self.arms[self.time], self.outcomes[self.time] = arm, outcome
        self.rewards[self.time] = reward
        self.time += 1

    def resize(self, capacity: int) -> None:
        """Make room for so many steps."""
        self.arms, self.outcomes = (np.resize(a, capacity) for a in (self.arms, self.outcomes))
        self.rewards = np.resize(self.rewards, capacity)
