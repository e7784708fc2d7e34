"""What built-in policies share. `slb.running.rules` says what a rule and an episode are."""

from dataclasses import dataclass

import numpy as np

from slb import _checks
from slb._checks import FloatArray
from slb._support.compiled import inlined
from slb.model import Arms, RewardLaw, SwitchingBandit, require_bandit, require_outcomes
from slb.running.driver import Policy
from slb.running.rules import FOREVER, Generator, History

__all__ = ["FOREVER", "Policy"]  # passed on, beside what is defined here


@dataclass
class InformedPolicy(Policy):
    """A policy that is handed a whole model, P included. It is a benchmark, not a learner."""

    bandit: SwitchingBandit

    def __post_init__(self) -> None:
        _checks.instance("bandit", self.bandit, SwitchingBandit)
        if not self.respects_available:  # only those that value each arm can be told a context
            require_bandit(self.bandit)

    def _model(self, offered: Arms) -> RewardLaw:
        require_bandit(self.bandit)
        return self.bandit.observations


def outcome_values(log: History) -> FloatArray:
    """Return what each arm's outcomes are worth, of shape (I, V), without looking at E.

    An outcome of a binned model stands for many rewards, so it is worth the mean of those paid.
    """
    law, steps = require_outcomes(log.law, "this policy"), log.steps()
    recorded, size = np.flatnonzero(steps.recorded()), law.n_arms * law.n_outcomes
    symbols = steps.arms[recorded] * law.n_outcomes + steps.outcomes[recorded]
    totals = np.bincount(symbols, log.rewards[recorded], size).reshape(law.n_arms, -1)
    counts = np.bincount(symbols, minlength=size).reshape(law.n_arms, -1)
    return (law.reward_values + totals) / (1 + counts)


@inlined
def random_arm(n_arms: int, rng: Generator) -> int:
    """Pick an arm uniformly."""
    return int(rng.random() * n_arms)


@inlined
def pick(weights: FloatArray, total: float, uniform: float) -> int:
    """Turn a uniform number into an index, with probabilities ``weights / total``."""
    index, running = 0, 0.0
    for k in range(len(weights) - 1):
        running += weights[k]
        index += running <= uniform * total
    return index


@inlined
def rescaled(reward: float, reward_range: tuple[float, float]) -> float:
    """Map a reward to [0, 1]. Only an unbounded reward can fall outside its range."""
    low, high = reward_range
    return min(max((reward - low) / (high - low), 0.0), 1.0) if high > low else 0.0
