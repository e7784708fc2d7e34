"""Detecting a change, and starting again: GLR-klUCB."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np

from slb import _checks
from slb._checks import FloatArray, IntArray
from slb._support.compiled import inlined
from slb.model import RewardLaw
from slb.policies._base import Policy, random_arm, rescaled
from slb.running.rules import FOREVER, Episodes, Generator, History, compiled

MEMORY = 1_024  # pulls of an arm, among which a change is looked for


@inlined
def divergence(p: float, q: float) -> float:
    """Return the Kullback–Leibler divergence between coins of bias p and q."""
    p, q = min(max(p, 1e-12), 1 - 1e-12), min(max(q, 1e-12), 1 - 1e-12)
    return p * math.log(p / q) + (1 - p) * math.log((1 - p) / (1 - q))


@inlined
def upper_bound(mean: float, radius: float) -> float:
    """Return the greatest q with ``divergence(mean, q) ≤ radius``, by Newton's method."""
    q = min(mean + radius + math.sqrt(radius * (radius + 2 * mean)), 1 - (1 - mean) * 1e-9)
    for _ in range(30):
        excess = divergence(mean, q) - radius
        if excess <= 1e-4 * radius + 1e-15:
            break
        q -= excess * q * (1 - q) / (q - mean)
    return q


@inlined
def has_changed(sums: FloatArray, pulls: int, threshold: float) -> bool:
    """Test whether two means, an earlier and a later, fit an arm's rewards far better than one."""
    total = sums[pulls % MEMORY]
    mean, later = total / pulls, 1
    while later < min(pulls, MEMORY):
        earlier = pulls - later
        part = sums[earlier % MEMORY]
        # The χ² statistic is never less than the likelihood ratio, and needs no logarithms.
        if (part - earlier * mean) ** 2 * pulls > threshold * mean * (1 - mean) * earlier * later:
            gain = earlier * divergence(part / earlier, mean)
            if gain + later * divergence((total - part) / later, mean) > threshold:
                return True
        later += 1 + later // 4
    return False


@compiled
class SinceChange(NamedTuple):
    epsilon: float
    delta: float
    bonus: float
    reward_range: tuple[float, float]
    pulls: IntArray  # (I,), since the last alarm
    sums: FloatArray  # (I, MEMORY): each arm's total after each of its last pulls, as a ring

    def act(self, t: int, rng: Generator) -> int:
        if rng.random() < self.epsilon:
            return random_arm(len(self.pulls), rng)
        steps, best = 0, 0
        for arm in range(len(self.pulls)):
            if self.pulls[arm] == 0:
                return arm
            steps += self.pulls[arm]
            best = arm if self.pulls[arm] > self.pulls[best] else best
        width, most_pulled, bound = self.bonus * math.log(steps), best, -1.0
        # With the most pulled arm first, the others' bounds seldom need solving.
        for turn in range(len(self.pulls)):
            arm = (most_pulled + turn) % len(self.pulls)
            mean = self.sums[arm, self.pulls[arm] % MEMORY] / self.pulls[arm]
            radius = width / self.pulls[arm]
            if mean > bound or (bound < 1 and divergence(mean, bound) < radius):
                best, bound = arm, upper_bound(mean, radius)
        return best

    def update(self, t: int, arm: int, outcome: int, reward: float, rng: Generator) -> None:
        sums, pulls = self.sums[arm], self.pulls[arm] + 1
        before = sums[(pulls - 1) % MEMORY] if pulls > 1 else 0.0
        sums[pulls % MEMORY], self.pulls[arm] = before + rescaled(reward, self.reward_range), pulls
        if has_changed(sums, pulls, math.log(pulls * math.sqrt(pulls) / self.delta)):
            self.pulls[:] = 0


@dataclass
class GLRklUCB(Policy):
    """GLR-klUCB of Besson et al.: play kl-UCB, and forget every arm when one seems to change.

    After an arm's nth pull, an alarm sounds if splitting its rewards into an earlier and a later
    part raises their log-likelihood by over log(n^(3/2) / `delta`). Rewards are rescaled to [0, 1].
    The original tries every split, and forces pulls on a schedule. This one tries splits a quarter
    further back each time, up to 1,024 pulls ago, and forces pulls at random.

    Parameters
    ----------
    epsilon : float
        The probability of a random pull, without which a change in a neglected arm is seldom seen.
    delta : float
        A larger value detects changes sooner, and more false ones. The theory wants it far below 1.
    bonus : float
        An arm scores the greatest q with n · kl(mean, q) ≤ `bonus` · log(steps since the alarm).

    Examples
    --------
    >>> import slb
    >>> slb.policies.GLRklUCB(0.05)
    GLRklUCB(epsilon=0.05, delta=0.01, bonus=1.0)
    """

    epsilon: float = 0.01
    _: KW_ONLY
    delta: float = 0.01
    bonus: float = 1.0

    def __post_init__(self) -> None:
        self.epsilon = _checks.number("epsilon", self.epsilon, high=1)
        self.delta = _checks.number("delta", self.delta, low=1e-300)
        self.bonus = _checks.number("bonus", self.bonus)

    def _episodes(
        self, observations: RewardLaw, horizon: int, log: History, rng: Generator
    ) -> Episodes:
        settings = self.epsilon, self.delta, self.bonus, observations.reward_range
        pulls = np.zeros(observations.n_arms, dtype=np.int64)
        yield SinceChange(*settings, pulls, np.zeros((len(pulls), MEMORY))), FOREVER
