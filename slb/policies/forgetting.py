"""What practitioners run when rewards drift: averages in which old rewards fade."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from slb import _checks
from slb._checks import FloatArray
from slb._support.words import counted
from slb.model import RewardLaw, labels
from slb.policies._base import Policy, rescaled
from slb.running.rules import FOREVER, Episodes, Generator, History, best_arm, compiled


@compiled
class FadingCounts(NamedTuple):
    discount: float
    sample: bool
    reward_range: tuple[float, float]
    prior: FloatArray  # (I, 2): wins and losses that never fade
    counts: FloatArray  # (I, 2)

    def act(self, t: int, rng: Generator) -> int:
        return best_arm(self, len(self.counts), None, rng)

    def value(self, arm: int, rng: Generator) -> float:
        wins = self.prior[arm, 0] + self.counts[arm, 0]
        losses = self.prior[arm, 1] + self.counts[arm, 1]
        return rng.beta(wins, losses) if self.sample else wins / (wins + losses)

    def update(self, t: int, arm: int, outcome: int, reward: float, rng: Generator) -> None:
        for other in range(len(self.counts)):
            for k in range(2):  # the tiny term keeps a count from underflowing, which is slow
                self.counts[other, k] = self.discount * self.counts[other, k] + 1e-300
        gain = rescaled(reward, self.reward_range)
        self.counts[arm, 0] += gain
        self.counts[arm, 1] += 1 - gain


@dataclass
class _Discounted(Policy):
    discount: float
    _: KW_ONLY
    prior: ArrayLike | Mapping[str, float] | None = None
    weight: float = 2.0
    respects_available = True

    def __post_init__(self) -> None:
        self.discount = _checks.number("discount", self.discount, high=1)
        self.weight = _checks.number("weight", self.weight, low=1e-6)
        prior: Any = self.prior
        if isinstance(prior, pd.Series):
            prior = prior.tolist() if isinstance(prior.index, pd.RangeIndex) else prior.to_dict()
        if isinstance(prior, Mapping):
            means = _checks.finite_array("prior", list(prior.values()), ["arms"])
            self.prior = dict(zip(map(labels.label, prior), means.tolist(), strict=True))
        elif prior is not None:
            self.prior = _checks.finite_array("prior", prior, ["arms"][: np.ndim(prior)]).tolist()

    def _counts(self, law: RewardLaw, default: float, sample: bool) -> FadingCounts:
        """Return the rule. `default` is the default prior, as a share of the rewards' range."""
        prior: Any = self.prior
        if isinstance(prior, list | dict) and len(prior) != law.n_arms:
            raise ValueError(f"prior has {counted(len(prior), 'mean')} for {law.n_arms} arms")
        if isinstance(prior, dict):
            order = labels.arm_subset([*prior], law.arm_names).argsort()
            prior = np.take([*prior.values()], order)
        shares = np.full(law.n_arms, default)
        if prior is not None:
            low, high = law.reward_range
            if np.min(prior) < low or np.max(prior) > high:
                raise ValueError(f"prior is {prior}, but rewards run from {low:g} to {high:g}")
            shares[:] = [rescaled(mean, law.reward_range) for mean in np.atleast_1d(prior)]
        pseudo_counts = self.weight * np.c_[shares, 1 - shares].clip(min=1e-9)
        return FadingCounts(
            self.discount, sample, law.reward_range, pseudo_counts, 0 * pseudo_counts
        )


@dataclass
class DiscountedGreedy(_Discounted):
    """Pull the arm with the best fading average. A neglected arm drifts back to its prior.

    Parameters
    ----------
    discount : float
        From 0 to 1. Each step multiplies the weight of every earlier reward by this.
    prior : float, array of shape (I,), or dict or Series by arm name, optional
        The mean reward to expect of each arm, such as its average over other users. By default the
        greatest reward, so that every arm is tried again in time.
    weight : float
        How many rewards the prior is worth.

    Examples
    --------
    >>> import slb
    >>> slb.policies.DiscountedGreedy(0.9, prior=[0.5, 0.4], weight=5)
    DiscountedGreedy(discount=0.9, prior=[0.5, 0.4], weight=5.0)
    """

    def _episodes(
        self, observations: RewardLaw, horizon: int, log: History, rng: Generator
    ) -> Episodes:
        yield self._counts(observations, default=1.0, sample=False), FOREVER


@dataclass
class DiscountedThompson(_Discounted):
    """Discounted Thompson sampling, of Raj and Kalyani: pull the best of one Beta draw an arm.

    The settings are those of `DiscountedGreedy`, but the default prior is flat. A reward is
    rescaled to [0, 1] and counted as that fraction of a win, where the original tosses a coin.

    Examples
    --------
    >>> import slb
    >>> policy = slb.policies.DiscountedThompson(0.9)
    >>> run = slb.simulate(slb.listener_bandit(), policy, 50_000, seed=0)
    >>> bool(run.rewards.mean() > 0.53)  # which the best fixed arm earns
    True
    """

    def _episodes(
        self, observations: RewardLaw, horizon: int, log: History, rng: Generator
    ) -> Episodes:
        yield self._counts(observations, default=0.5, sample=True), FOREVER
