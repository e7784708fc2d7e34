"""Acting greedily on a belief, and the policy that does so under the true model."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from slb._checks import FloatArray
from slb._support.compiled import inlined
from slb.inference.filter import Tracker, advance, track
from slb.model import RewardLaw
from slb.policies._base import InformedPolicy, random_arm
from slb.running.rules import FOREVER, Episodes, Generator, History, compiled


@inlined
def expected_reward(belief: FloatArray, means: FloatArray, arm: int) -> float:
    """Return b · μ[:, arm]."""
    value = 0.0
    for s in range(len(belief)):
        value += belief[s] * means[s, arm]
    return value


@inlined
def greedy_arm(belief: FloatArray, means: FloatArray) -> int:
    """Return the arm with the largest b · μ[:, a]. Ties go to the lowest index."""
    best, best_value = 0, -np.inf
    for arm in range(means.shape[1]):
        value = expected_reward(belief, means, arm)
        if value > best_value:
            best, best_value = arm, value
    return best


@compiled
class Greedy(NamedTuple):
    """Pull the best arm under the belief, or a random one with probability `random_pulls` / √t."""

    tracker: Tracker
    likelihoods: FloatArray
    means: FloatArray
    random_pulls: float

    def act(self, t: int, rng: Generator) -> int:
        if self.random_pulls > 0 and rng.random() * math.sqrt(t + 1) < self.random_pulls:
            return random_arm(self.means.shape[1], rng)
        return greedy_arm(self.tracker.belief, self.means)

    def value(self, arm: int, rng: Generator) -> float:
        return expected_reward(self.tracker.belief, self.means, arm)

    def update(self, t: int, arm: int, outcome: int, reward: float, rng: Generator) -> None:
        advance(self.tracker, self.likelihoods[arm, outcome])


def greedy(tracker: Tracker, law: RewardLaw, random_pulls: float = 0.0) -> Greedy:
    """Return the greedy rule for a belief and a reward law."""
    return Greedy(tracker, law.likelihoods_by_outcome(), law.means.copy(), random_pulls)


@dataclass
class BeliefOracle(InformedPolicy):
    """Know P, track the belief, and pull the arm with the best expected reward now.

    This is the paper's benchmark. It does not see the state, and it does not plan, so it can
    be beaten. Ties go to the lowest index, as in every policy here.

    Examples
    --------
    >>> import slb
    >>> bandit = slb.listener_bandit()
    >>> run = slb.simulate(bandit, slb.policies.BeliefOracle(bandit), 100_000, seed=0)
    >>> float(run.rewards.mean().round(1))
    0.7
    """

    respects_available = True

    def _episodes(
        self, observations: RewardLaw, horizon: int, log: History, rng: Generator
    ) -> Episodes:
        tracker = track(self.bandit.transitions, initial=self.bandit.initial)
        yield greedy(tracker, observations), FOREVER
