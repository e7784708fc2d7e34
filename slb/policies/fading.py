"""The belief policy, corrected by a fading average of its own errors."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np

from slb import _checks
from slb._checks import FloatArray
from slb.inference.filter import Tracker, advance, track
from slb.model import RewardLaw
from slb.policies._base import InformedPolicy
from slb.policies.greedy import expected_reward
from slb.running.rules import FOREVER, Episodes, Generator, History, best_arm, compiled


@compiled
class CorrectedGreedy(NamedTuple):
    tracker: Tracker
    likelihoods: FloatArray
    means: FloatArray
    discount: float
    weight: float
    optimism: float
    errors: FloatArray  # (I,): the discounted sum of each arm's rewards, less their predictions
    counts: FloatArray  # (I,): the discounted number of those rewards

    def act(self, t: int, rng: Generator) -> int:
        return best_arm(self, len(self.counts), None, rng)

    def value(self, arm: int, rng: Generator) -> float:
        total_error = self.errors[arm] + self.optimism * self.weight
        correction = total_error / (self.counts[arm] + self.weight)
        return expected_reward(self.tracker.belief, self.means, arm) + correction

    def update(self, t: int, arm: int, outcome: int, reward: float, rng: Generator) -> None:
        if not math.isnan(reward):
            for other in range(len(self.counts)):  # the tiny terms prevent underflow, which is slow
                self.errors[other] = self.discount * self.errors[other] + 1e-300
                self.counts[other] = self.discount * self.counts[other] + 1e-300
            self.errors[arm] += reward - expected_reward(self.tracker.belief, self.means, arm)
            self.counts[arm] += 1
        advance(self.tracker, self.likelihoods[arm, outcome])


@dataclass
class FadingBelief(InformedPolicy):
    """Track the belief, and correct each arm's prediction by a fading average of its errors.

    It is for a model that is only roughly right, such as one fitted to other people. It pulls the
    arm with the largest ``b · μ[:, a] + (s[a] + optimism × weight) / (n[a] + weight)``. Here
    ``s[a]`` sums the arm's rewards less their predictions, and ``n[a]`` counts them. The belief b
    is the ordinary filter's. Choose the settings with `slb.tune`.

    With one state this is `DiscountedGreedy`. With a very large weight and no optimism it is
    `BeliefOracle`.

    Parameters
    ----------
    bandit : SwitchingBandit
        The model, such as a fit's.
    discount : float
        From 0 to 1. Each reward multiplies the weight of every earlier error by this.
    weight : float
        How many rewards the model's prediction is worth.
    optimism : float
        The error to expect of an arm that has not been pulled for long, in the rewards' units.

    Examples
    --------
    >>> import slb
    >>> bandit = slb.listener_bandit()
    >>> policy = slb.policies.FadingBelief(bandit, 0.9, weight=20)
    >>> float(slb.simulate(bandit, policy, 100_000, seed=0).rewards.mean().round(1))
    0.7
    """

    discount: float
    _: KW_ONLY
    weight: float = 5.0
    optimism: float = 0.0
    respects_available = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.discount = _checks.number("discount", self.discount, high=1)
        self.weight = _checks.number("weight", self.weight, low=1e-6)
        self.optimism = _checks.number("optimism", self.optimism)

    def _episodes(
        self, observations: RewardLaw, horizon: int, log: History, rng: Generator
    ) -> Episodes:
        rule = CorrectedGreedy(
            track(self.bandit.transitions, initial=self.bandit.initial),
            observations.likelihoods_by_outcome(),
            observations.means.copy(),
            self.discount,
            self.weight,
            self.optimism,
            errors=np.zeros(observations.n_arms),
            counts=np.zeros(observations.n_arms),
        )
        yield rule, FOREVER
