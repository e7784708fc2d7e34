"""Choosing arms without looking at rewards."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from slb._checks import IntArray
from slb.estimation.algorithm_1 import sweep_arm
from slb.model import RewardLaw, labels
from slb.model.columns import column
from slb.policies._base import Policy, random_arm
from slb.running.rules import FOREVER, Episodes, Generator, History, best_arm, compiled


@compiled
class Sweep(NamedTuple):
    """Pull every ordered pair of some arms, again and again."""

    arms: IntArray

    def act(self, t: int, rng: Generator) -> int:
        return sweep_arm(self.arms, t)

    def update(self, t: int, arm: int, outcome: int, reward: float, rng: Generator) -> None:
        pass


@compiled
class AtRandom(NamedTuple):
    """Pull any arm, with equal probabilities."""

    n_arms: int

    def act(self, t: int, rng: Generator) -> int:
        return random_arm(self.n_arms, rng)

    def update(self, t: int, arm: int, outcome: int, reward: float, rng: Generator) -> None:
        pass


@compiled
class Ranked(NamedTuple):
    """Pull the first arm of a list that is on offer."""

    ranks: IntArray  # (I,): 0 for the first

    def act(self, t: int, rng: Generator) -> int:
        return best_arm(self, len(self.ranks), None, rng)

    def value(self, arm: int, rng: Generator) -> float:
        return -self.ranks[arm]

    def update(self, t: int, arm: int, outcome: int, reward: float, rng: Generator) -> None:
        pass


@dataclass
class RoundRobin(Policy):
    """Algorithm 1's schedule: pull every ordered *pair* of arms in turn, again and again.

    Parameters
    ----------
    arms : sequence of int or str, optional
        The arms to use; by default all. With one arm, this is the policy that never changes.

    Examples
    --------
    >>> import slb
    >>> slb.simulate(slb.listener_bandit(), slb.policies.RoundRobin([0, 2]), 8, seed=0).arms
    array([0, 0, 0, 2, 2, 0, 2, 2])
    """

    arms: Sequence[int | str] | IntArray | None = None

    def __post_init__(self) -> None:
        self.arms = arm_list(self.arms)

    def _episodes(
        self, observations: RewardLaw, horizon: int, log: History, rng: Generator
    ) -> Episodes:
        yield Sweep(labels.arm_subset(self.arms, observations.arm_names)), FOREVER


@dataclass
class FixedRanking(Policy):
    """Always pull the first of these arms that is on offer. Any other arm comes after them.

    Examples
    --------
    >>> import slb
    >>> policy = slb.policies.FixedRanking(["piano", "folk"])
    >>> slb.simulate(slb.listener_bandit(), policy, 3, seed=0).arms
    array([1, 1, 1])
    """

    arms: Sequence[int | str] | IntArray | None
    respects_available = True

    def __post_init__(self) -> None:
        self.arms = arm_list(self.arms)

    def _episodes(
        self, observations: RewardLaw, horizon: int, log: History, rng: Generator
    ) -> Episodes:
        listed = labels.arm_subset(self.arms, observations.arm_names)
        ranks = np.full(observations.n_arms, len(listed))
        ranks[listed] = range(len(listed))
        yield Ranked(ranks), FOREVER


def arm_list(arms: Sequence[int | str] | IntArray | None) -> list[int | str] | None:
    """Return a policy's own copy of its arms, as a list that prints plainly."""
    return None if arms is None else [np.asarray(arm).item() for arm in column("arms", arms)]
