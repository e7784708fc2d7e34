"""The policy of the √T theorem: predict by the posterior over chains, and weigh arms by gaps."""

import math
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np

from slb import _checks
from slb._checks import FloatArray
from slb.model import RewardLaw
from slb.policies._base import Policy
from slb.policies.greedy import expected_reward, greedy_arm
from slb.running.rules import FOREVER, Episodes, Generator, History, compiled

MAX_HORIZON = 250_000
TINY = 1e-200  # added to every weight, against slow underflow; the theorem's B allows for it


@compiled
class InverseGaps(NamedTuple):
    """``weights[s, i, j]`` is the posterior probability of state s next, and of chain (i, j).

    That chain leaves state 0 with probability ``leave[i]``, and state 1 with probability
    ``leave[j]``.
    """

    weights: FloatArray  # (2, m, m)
    leave: FloatArray  # (m,)
    belief: FloatArray  # (2,), the weights summed over the chains
    sums: FloatArray  # (2, m), working space
    likelihoods: FloatArray
    means: FloatArray
    gamma: float

    def act(self, t: int, rng: Generator) -> int:
        n_arms, best = self.means.shape[1], greedy_arm(self.belief, self.means)
        top, uniform = expected_reward(self.belief, self.means, best), rng.random()
        for arm in range(n_arms):
            if arm != best:
                gap = top - expected_reward(self.belief, self.means, arm)
                uniform -= 1 / (n_arms + self.gamma * gap)
                if uniform < 0:
                    return arm
        return best

    def update(self, t: int, arm: int, outcome: int, reward: float, rng: Generator) -> None:
        likelihood, leave, size = self.likelihoods[arm, outcome], self.leave, len(self.leave)
        normaliser = self.belief[0] * likelihood[0] + self.belief[1] * likelihood[1]
        factor_0, factor_1 = likelihood[0] / normaliser, likelihood[1] / normaliser
        sums_0, sums_1 = self.sums[0], self.sums[1]
        for i in range(size):  # the filter's correction and prediction, for every chain at once
            row_0, row_1, leave_0 = self.weights[0, i], self.weights[1, i], leave[i]
            for j in range(size):
                in_0, in_1 = row_0[j] * factor_0, row_1[j] * factor_1
                next_0 = in_0 * (1 - leave_0) + in_1 * leave[j] + TINY
                next_1 = in_0 * leave_0 + in_1 * (1 - leave[j]) + TINY
                row_0[j], row_1[j] = next_0, next_1
                sums_0[j], sums_1[j] = sums_0[j] + next_0, sums_1[j] + next_1
        for s in range(2):
            self.belief[s] = 0
            for j in range(size):
                self.belief[s] += self.sums[s, j]
                self.sums[s, j] = 0


@dataclass
class SquareCB(Policy):
    """SquareCB of Foster and Rakhlin, on the exact posterior of a chain with two states.

    Each arm but the greediest is pulled with probability 1 / (I + γ × its predicted gap). The prior
    is uniform on the first state and on m × m chains, where m = ⌈√T⌉, and it filters under each. So
    by Theorem 5 of the guarantees its expected ``"history"`` regret is at most √(I T B) times the
    range of the rewards, whatever the chain. Here B = log(2 m²) + π² T / m².

    The theorem needs the default γ, the true E, finitely many rewards (not bins), each reward
    before the next pull, and a run that ends by the horizon. A step takes time in proportion to
    the horizon, which may be at most 250,000.

    Parameters
    ----------
    gamma : float, optional
        γ, for rewards scaled to [0, 1]. By default the theorem's, 4 √(I T / B).

    Examples
    --------
    >>> import slb
    >>> coins = slb.ObservationModel([[[0.1, 0.9], [0.9, 0.1]], [[0.9, 0.1], [0.1, 0.9]]], [0, 1])
    >>> bandit = slb.SwitchingBandit([[0.99, 0.01], [0.01, 0.99]], coins)
    >>> run = slb.simulate(bandit, slb.policies.SquareCB(), 3_000, seed=0)
    >>> bool(run.rewards.mean() > 0.8)
    True
    """

    _: KW_ONLY
    gamma: float | None = None

    def __post_init__(self) -> None:
        if self.gamma is not None:
            self.gamma = _checks.number("gamma", self.gamma)

    def _episodes(
        self, observations: RewardLaw, horizon: int, log: History, rng: Generator
    ) -> Episodes:
        if observations.n_states != 2:
            raise ValueError(
                "SquareCB's exact posterior is for two states, but the model has "
                f"{observations.n_states}: PlanningLearner takes any number"
            )
        _checks.whole_number("SquareCB's horizon", horizon, high=MAX_HORIZON)
        size = math.ceil(math.sqrt(horizon))
        log_loss_bound = math.log(2 * size**2) + math.pi**2 * horizon / size**2  # B
        gamma = self.gamma
        if gamma is None:
            gamma = 4 * math.sqrt(observations.n_arms * horizon / log_loss_bound)
        low, high = observations.reward_range
        rule = InverseGaps(
            weights=np.full((2, size, size), 0.5 / size**2),
            leave=np.sin((np.arange(size) + 0.5) * np.pi / (2 * size)) ** 2,
            belief=np.full(2, 0.5),
            sums=np.zeros((2, size)),
            likelihoods=observations.likelihoods_by_outcome(),
            means=observations.means.copy(),
            gamma=gamma / ((high - low) or 1),
        )
        yield rule, FOREVER
