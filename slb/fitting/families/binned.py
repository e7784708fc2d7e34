"""Rewards of any shape, counted in a few quantile bins. The idea is the paper's appendix F."""

import copy
import itertools
from typing import Self

import numpy as np

from slb._checks import FloatArray, IntArray
from slb.fitting.families.categorical import Categorical
from slb.model import ObservationModel
from slb.model.coding import Coding, by_bin, quantile_coding
from slb.model.discrete import with_bins
from slb.model.log import Log

BINS = 4
MAX_BINS = 12


class Binned(Categorical):
    """The `Categorical` family on bins. Means are reported in the rewards' own units."""

    bin_means: FloatArray  # (S, I, V), once `given_states` has found them

    def __init__(self, log: Log) -> None:
        recorded = log.with_rewards()
        self.coding, rewards = _choose_bins(recorded), recorded.rewards
        bins = self.coding.read(rewards)
        bin_means = np.bincount(bins, rewards) / np.bincount(bins)
        coded = log.replace(outcomes=self.outcomes(log.rewards))
        super().__init__(coded, bin_means)
        self.mean_bounds = float(rewards.min()), float(rewards.max())
        self.reward_width = 4 * float(rewards.std())
        ends = [f"{end:.6g}" for end in (rewards.min(), *self.coding.edges, rewards.max())]
        self.detail_labels = [f" pays {low} to {high}" for low, high in itertools.pairwise(ends)]

    def outcomes(self, rewards: FloatArray) -> IntArray:
        return self.coding.read(rewards)

    def given_states(self, log: Log, beliefs: FloatArray) -> Self:
        """Find each bin's mean reward for each state and arm, and the variance that this adds."""
        gaps = np.nan_to_num(log.rewards - self.values[log.outcomes])[:, None]
        log = log.replace(offsets=None)
        table = np.empty((beliefs.shape[1], *self.pooled.shape[1:]))
        counts = self.statistics(table, log, beliefs, 1e-9)
        sums = self.statistics(table, log, beliefs * gaps, 0)
        squares = self.statistics(table, log, beliefs * gaps**2, 0) - sums**2 / counts
        family = copy.copy(self)
        family.bin_means = self.values + sums / counts
        family.mean_variances = squares.sum(axis=2).clip(min=0) / counts.sum(axis=2) ** 2
        return family

    def law(self, table: FloatArray, arm_names: tuple[str, ...]) -> ObservationModel:
        model = super().law(table, arm_names)
        return with_bins(model, self.coding.edges, self.bin_means, self.mean_bounds)

    def means_and_details(self, table: FloatArray) -> tuple[FloatArray, FloatArray]:
        return (table * self.bin_means).sum(axis=2), table


def _choose_bins(log: Log) -> Coding:
    """Cut at the quartiles, and at the median of any arm that those would leave in a single bin."""
    rewards = log.rewards
    coding = quantile_coding(rewards, BINS)
    for arm in log.commonest_arms(MAX_BINS - BINS):
        own = rewards[log.arms == arm]
        if np.bincount(coding.read(own)).max() > 0.9 * len(own):
            edges = np.union1d(coding.edges, quantile_coding(own, 2).edges)
            # Drop any edge that would leave a bin empty, as two between the same rewards would.
            below = np.bincount(np.searchsorted(edges, rewards), minlength=len(edges))
            coding = by_bin(edges[below[: len(edges)] > 0])
    return coding
