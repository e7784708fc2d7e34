"""Rewards that take a few values."""

from typing import Any, Self

import numpy as np

from slb._checks import FloatArray, IntArray, require_memory
from slb._support.compiled import kernel, unsigned
from slb.estimation.acceleration import SquareRoots
from slb.estimation.em import dirichlet_log_prior
from slb.fitting.families import PSEUDO_COUNT
from slb.model import Likelihoods, ObservationModel, normalise_rows
from slb.model.chain import cumulative
from slb.model.coding import MISSING, by_value, distinct_rewards
from slb.model.discrete import look_up, with_bins
from slb.model.log import Log
from slb.model.tilting import expected_outcomes


class Categorical(SquareRoots):
    """A `Family` whose parameters are the table E, of shape (S, I, V). Statistics are counts."""

    detail_name = "chance"
    mean_variances: FloatArray | float = 0.0
    small_offset, largest_offset_step = 0.01, 2.0

    def __init__(self, log: Log, values: FloatArray) -> None:
        """`log` has outcomes that are positions in `values`."""
        n_arms = len(log.arm_names)
        self.values, self.n_parameters = values, n_arms * (len(values) - 1)
        self.mean_bounds = float(values.min()), float(values.max())
        self.reward_width: FloatArray | float = float(np.ptp(values))
        self.detail_labels = [f" pays {value:.12g}" for value in values]
        require_memory("this model", n_arms * len(values))
        one_state, certain = np.empty((1, n_arms, len(values))), np.ones((len(log.arms), 1))
        self.pooled = normalise_rows(self.statistics(one_state, log, certain, PSEUDO_COUNT))
        # An outcome's score is its mean rank, so a rare and huge reward does not dominate.
        shares = np.bincount(log.outcomes[log.recorded()], minlength=len(values))
        ranks = shares.cumsum() - shares / 2
        self.scores = (ranks - ranks[0]) / max(np.ptp(ranks), 1)

    @classmethod
    def for_rewards(cls, log: Log) -> Self:
        """Return the family for a log whose outcomes are the rewards themselves."""
        values, count = distinct_rewards(log.rewards), log.recorded().sum()
        if len(values) > max(30, count**0.5):
            raise ValueError(
                f"the rewards look continuous: {count:,} of them take {len(values):,} "
                'distinct values. Leave family out, or pass "binned" or "gaussian"'
            )
        outcomes = by_value(values).read(log.rewards)
        return cls(log.replace(outcomes=outcomes), values)

    def outcomes(self, rewards: FloatArray) -> IntArray:
        return by_value(self.values).read(rewards)

    def random_parameters(self, n_states: int, rng: np.random.Generator) -> FloatArray:
        """Perturb each arm's overall frequencies, differently for each state."""
        return normalise_rows(self.pooled * rng.gamma(2, size=(n_states, *self.pooled.shape[1:])))

    def likelihoods(self, table: FloatArray, steps: Log) -> Likelihoods:
        return look_up(table, steps.arms, steps.outcomes, steps.offsets)

    def statistics(
        self, table: FloatArray, steps: Log, beliefs: FloatArray, pseudo_counts: Any
    ) -> FloatArray:
        counts = np.zeros(table.shape)
        _count_outcomes(steps.arms, steps.outcomes, beliefs, counts)
        if steps.offsets is not None:
            # The gradient depends on the counts less those expected. So keep that difference, and
            # add it to the counts that would be expected with no offsets.
            weights = np.exp(steps.offsets)
            excess = counts - expected_outcomes(table, steps.arms, steps.outcomes, weights, beliefs)
            counts = table * counts.sum(axis=2, keepdims=True) + excess
        return counts + pseudo_counts

    def m_step(self, table: FloatArray, counts: FloatArray) -> FloatArray:
        return normalise_rows(np.maximum(counts, 1e-3 * table))  # offsets can make a count negative

    def log_prior(self, table: FloatArray, pseudo_counts: Any) -> float:
        return dirichlet_log_prior(table, pseudo_counts)

    def given_states(self, log: Log, beliefs: FloatArray) -> Self:
        return self

    def law(self, table: FloatArray, arm_names: tuple[str, ...]) -> ObservationModel:
        return ObservationModel(table, self.values, arm_names=arm_names)

    def means_and_details(self, table: FloatArray) -> tuple[FloatArray, FloatArray]:
        return table @ self.values, table

    def expected_pulls(self, counts: FloatArray) -> FloatArray:
        return (counts - PSEUDO_COUNT).sum(axis=2)

    def sample(
        self, table: FloatArray, states: IntArray, steps: Log, rng: np.random.Generator
    ) -> FloatArray:
        n_outcomes, rows = len(self.values), states * table.shape[1] + steps.arms
        table = table.reshape(-1, n_outcomes)
        if steps.offsets is not None:
            table, rows = normalise_rows(table[rows] * np.exp(steps.offsets)), np.arange(len(rows))
        # One search of all the rows at once: row k's cumulative probabilities have k added.
        totals = cumulative(table) + np.arange(len(table))[:, None]
        places = np.searchsorted(totals.ravel(), rows + rng.random(len(rows)), side="right")
        return self.values[np.minimum(places - rows * n_outcomes, n_outcomes - 1)]


class NearestValue(Categorical):
    """The same, but its model reads a reward that the log never had as the nearest that it had."""

    def law(self, table: FloatArray, arm_names: tuple[str, ...]) -> ObservationModel:
        splits, paid = by_value(self.values).edges, np.broadcast_to(self.values, table.shape)
        return with_bins(super().law(table, arm_names), splits, paid, self.mean_bounds)


@kernel
def _count_outcomes(
    arms: IntArray, outcomes: IntArray, beliefs: FloatArray, counts: FloatArray
) -> None:
    for t in range(len(arms)):
        if outcomes[t] != MISSING:
            arm, outcome = unsigned(arms[t]), unsigned(outcomes[t])
            for s in range(len(counts)):
                counts[s, arm, outcome] += beliefs[t, s]
