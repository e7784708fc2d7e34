"""Classical bandit policies, which know nothing of states."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np

from slb import _checks
from slb._checks import FloatArray, IntArray
from slb._support.compiled import inlined
from slb.model import RewardLaw
from slb.policies._base import Policy, pick, random_arm, rescaled
from slb.running.rules import FOREVER, Episodes, Generator, History, compiled


@inlined
def _best_index(totals: FloatArray, pulls: FloatArray, width: float) -> int:
    """Return the first arm with no pulls, or else the one with the largest mean + √(width / n)."""
    best, best_value = 0, -np.inf
    for arm in range(len(pulls)):
        if pulls[arm] == 0:
            return arm
        value = totals[arm] / pulls[arm] + math.sqrt(width / pulls[arm])
        if value > best_value:
            best, best_value = arm, value
    return best


@compiled
class RunningMeans(NamedTuple):
    epsilon: float
    totals: FloatArray
    pulls: FloatArray

    def act(self, t: int, rng: Generator) -> int:
        if rng.random() < self.epsilon:
            return random_arm(len(self.pulls), rng)
        return _best_index(self.totals, self.pulls, 0.0)

    def update(self, t: int, arm: int, outcome: int, reward: float, rng: Generator) -> None:
        self.totals[arm] += reward
        self.pulls[arm] += 1


@dataclass
class EpsilonGreedy(Policy):
    """With probability `epsilon` pull a random arm; otherwise the one with the best mean so far.

    An arm that was never pulled goes first, and ties go to the lowest index.

    Examples
    --------
    >>> import slb
    >>> slb.simulate(slb.listener_bandit(), slb.policies.EpsilonGreedy(0), 4, seed=0).arms
    array([0, 1, 2, 3])
    """

    epsilon: float

    def __post_init__(self) -> None:
        self.epsilon = _checks.number("epsilon", self.epsilon, high=1)

    def _episodes(
        self, observations: RewardLaw, horizon: int, log: History, rng: Generator
    ) -> Episodes:
        yield RunningMeans(self.epsilon, *np.zeros((2, observations.n_arms))), FOREVER


@compiled
class WindowMeans(NamedTuple):
    bonus: float
    reward_range: tuple[float, float]
    recent_arms: IntArray  # the window, as a ring
    recent_rewards: FloatArray
    totals: FloatArray
    pulls: FloatArray

    def act(self, t: int, rng: Generator) -> int:
        span = max(min(t, len(self.recent_arms)), 1)
        return _best_index(self.totals, self.pulls, self.bonus * math.log(span))

    def update(self, t: int, arm: int, outcome: int, reward: float, rng: Generator) -> None:
        slot = t % len(self.recent_arms)
        if t >= len(self.recent_arms):
            self.totals[self.recent_arms[slot]] -= self.recent_rewards[slot]
            self.pulls[self.recent_arms[slot]] -= 1
        # On a grid of 2⁻²⁴ these sums are exact, so rounding errors do not accumulate and ties are
        # exact.
        gain = math.floor(rescaled(reward, self.reward_range) * 2**24 + 0.5) / 2**24
        self.recent_arms[slot], self.recent_rewards[slot] = arm, gain
        self.totals[arm] += gain
        self.pulls[arm] += 1


@dataclass
class SlidingWindowUCB(Policy):
    """Pull the arm whose recent rewards, plus a bonus for uncertainty, are best.

    An arm with n pulls among the last `window` steps scores its mean over them, plus
    √(`bonus` · log min(t, `window`) / n). Rewards are first rescaled to [0, 1]. An arm absent
    from the window goes first, and ties go to the lowest index.

    Examples
    --------
    >>> import slb
    >>> slb.policies.SlidingWindowUCB(1_000)
    SlidingWindowUCB(window=1000, bonus=2.0)
    """

    window: int
    _: KW_ONLY
    bonus: float = 2.0

    def __post_init__(self) -> None:
        self.window = _checks.whole_number("window", self.window, high=_checks.MAX_STEPS)
        self.bonus = _checks.number("bonus", self.bonus)

    def _episodes(
        self, observations: RewardLaw, horizon: int, log: History, rng: Generator
    ) -> Episodes:
        ring = np.zeros(self.window, dtype=np.int64), np.zeros(self.window)
        totals, pulls = np.zeros((2, observations.n_arms))
        yield WindowMeans(self.bonus, observations.reward_range, *ring, totals, pulls), FOREVER


@compiled
class SharedWeights(NamedTuple):
    gamma: float
    alpha: float
    reward_range: tuple[float, float]
    weights: FloatArray  # they sum to 1

    def act(self, t: int, rng: Generator) -> int:
        if rng.random() < self.gamma:
            return random_arm(len(self.weights), rng)
        return pick(self.weights, 1.0, rng.random())

    def update(self, t: int, arm: int, outcome: int, reward: float, rng: Generator) -> None:
        weights, n_arms = self.weights, len(self.weights)
        probability = (1 - self.gamma) * weights[arm] + self.gamma / n_arms
        estimate = rescaled(reward, self.reward_range) / probability
        weights[arm] *= math.exp(self.gamma * estimate / n_arms)
        total = 0.0
        for other in range(n_arms):
            weights[other] += math.e * self.alpha / n_arms
            total += weights[other]
        for other in range(n_arms):
            weights[other] = max(weights[other] / total, 1e-300)  # at zero it could never return


@dataclass
class Exp3S(Policy):
    """Exponential weights that share a little at each step, so that a weak arm can recover.

    Parameters
    ----------
    gamma : float
        The share of pulls that are uniform; also the learning rate. Rewards are rescaled to [0, 1].
    alpha : float, optional
        How much weight is shared, from 0 to 1. By default 1 / horizon.

    Examples
    --------
    >>> import slb
    >>> slb.policies.Exp3S(0.01)
    Exp3S(gamma=0.01, alpha=None)
    """

    gamma: float
    alpha: float | None = None

    def __post_init__(self) -> None:
        self.gamma = _checks.number("gamma", self.gamma, high=1)
        if self.alpha is not None:
            self.alpha = _checks.number("alpha", self.alpha, high=1)

    def _episodes(
        self, observations: RewardLaw, horizon: int, log: History, rng: Generator
    ) -> Episodes:
        alpha = 1 / horizon if self.alpha is None else self.alpha
        weights = np.full(observations.n_arms, 1 / observations.n_arms)
        yield SharedWeights(self.gamma, alpha, observations.reward_range, weights), FOREVER
