"""What the test of order regresses on: summaries of each step's past, within its sequence.

A *score* is a number for each reward, such as its rank. Every summary here is of the scores
strictly before its step. Arrays have a row for each feature and a column for each step.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from slb import _checks
from slb._checks import BoolArray, FloatArray, IntArray
from slb._support.compiled import kernel
from slb.inference.filter import forward
from slb.model import normalise_rows
from slb.model.coding import quantile_coding
from slb.model.discrete import look_up
from slb.model.log import Log

DISCOUNTS = (0.0, 0.7, 0.93, 0.99)  # of the fading sums: memories of 1, 3, 14 and 100 steps
DECAYS = np.power.outer(DISCOUNTS, np.arange(4_000))  # by the steps passed; later ones count as 0
CLASSES = 8  # of the latent class model
FITTED_GROUPS = 10_000  # the most that it is fitted to


class Past(NamedTuple):
    """Summaries for the arm that is pulled (*own*), and for all the other arms together."""

    own_sum: FloatArray  # (T,)
    own_pulls: FloatArray
    other_sum: FloatArray
    other_pulls: FloatArray
    own_recent: FloatArray  # (discounts, T): fading sums of the scores, each less its arm's mean
    other_recent: FloatArray
    recent_pulls: FloatArray  # fading counts of the arm's pulls

    def own_mean(self, prior_pulls: float) -> FloatArray:
        """Return the arm's mean so far, shrunk towards zero."""
        return self.own_sum / (self.own_pulls + prior_pulls)

    def other_mean(self, prior_pulls: float) -> FloatArray:
        return self.other_sum / (self.other_pulls + prior_pulls)


def summarise(log: Log, scores: FloatArray) -> Past:
    """Summarise the past of every step. The time and the memory do not grow with the arms."""
    sums, recent = np.zeros((4, len(scores))), np.zeros((3, len(DISCOUNTS), len(scores)))
    by_arm = pd.Series(scores).groupby(log.arm_groups, sort=False)
    by_sequence = pd.Series(scores).groupby(log.starts.cumsum(), sort=False)
    sums[0], sums[1] = by_arm.cumsum() - scores, by_arm.cumcount()
    sums[2], sums[3] = by_sequence.cumsum() - scores - sums[0], log.places() - sums[1]
    past = Past(*sums, *recent)
    for row, decays in enumerate(DECAYS):
        _fade(log.arms, log.starts, scores, past, row, decays)
    return past


@kernel
def _fade(
    arms: IntArray, starts: BoolArray, scores: FloatArray, past: Past, row: int, decays: FloatArray
) -> None:
    """Fill one row of the recent features. An arm's sums are faded only when it is pulled."""
    faded = np.zeros((arms.max() + 1, 3))  # each arm's sum, its weight, and its last pull
    discount, every_arm = decays[1], 0.0
    for t in range(len(arms)):
        arm, pulls = arms[t], past.own_pulls[t]
        if starts[t]:
            every_arm = 0.0
        gap = int(t - faded[arm, 2] - 1)
        decay = decays[gap] if pulls > 0 and gap < len(decays) else 0.0
        total, weight = decay * faded[arm, 0], decay * faded[arm, 1]
        own = total - weight * past.own_sum[t] / max(pulls, 1)
        past.own_recent[row, t], past.other_recent[row, t] = own, every_arm - own
        past.recent_pulls[row, t] = weight

        total, weight = discount * total + scores[t], discount * weight + 1
        mean = (past.own_sum[t] + scores[t]) / (pulls + 1)
        every_arm = discount * (every_arm - own) + total - weight * mean
        faded[arm, 0], faded[arm, 1], faded[arm, 2] = total, weight, t


def centred(log: Log, values: FloatArray) -> FloatArray:
    """Subtract each arm's mean in the *other* sequences, so that no step sees its own future."""
    values, groups = values - values.mean(), log.arm_groups
    total = np.bincount(log.arms, values)[log.arms] - np.bincount(groups, values)[groups]
    pulls = np.bincount(log.arms)[log.arms] - np.bincount(groups)[groups]
    return values - total / (pulls + 10)


def class_predictions(log: Log, scores: list[FloatArray], by_arm: bool) -> FloatArray:
    """Predict each score by a latent class model, in which a sequence keeps one class throughout.

    With `by_arm`, a sequence has a class for each arm. If there are a few types of people, or of
    tastes, the best prediction is far from linear in the past rewards, and this comes close to it.
    The model for each half of the sequences is fitted to the other half.
    """
    outcomes = quantile_coding(log.rewards, bins=4).read(log.rewards)
    shape = len(log.arm_names), int(outcomes.max()) + 1
    sequence, symbols = log.starts.cumsum(), log.arms * shape[1] + outcomes
    size = shape[0] * shape[1]
    occurrences = np.bincount(symbols, minlength=size).clip(min=1)
    mean_scores = [(np.bincount(symbols, y, size) / occurrences).reshape(shape) for y in scores]

    group = sequence * shape[0] + log.arms if by_arm else sequence  # which keeps one class
    in_groups = np.argsort(group, kind="stable")
    halves = [in_groups[sequence[in_groups] % 2 == parity] for parity in (0, 1)]
    predictions = np.empty((len(scores), len(symbols)))
    for steps, others in (halves, halves[::-1]):
        places = pd.factorize(group[others])[0], symbols[others]
        counts = scipy.sparse.csr_array((np.ones(len(others)), places), (places[0][-1] + 1, size))
        shares, table = _fit_classes(counts[:FITTED_GROUPS], shape)

        arms, starts = log.arms[steps], np.diff(group[steps], prepend=-1) > 0
        likelihoods = look_up(table, arms, outcomes[steps])
        beliefs = np.roll(forward(np.eye(CLASSES), shares, likelihoods, starts).beliefs, 1, axis=0)
        beliefs[starts] = shares
        for row, by_outcome in enumerate(mean_scores):
            class_means = (table * by_outcome).sum(axis=2)
            predictions[row, steps] = (beliefs * class_means.T[arms]).sum(axis=1)
    return predictions


def _fit_classes(counts: Any, shape: tuple[int, int]) -> tuple[FloatArray, FloatArray]:
    """Fit by EM, to a sparse row of counts for each group. Return the shares, and a table E."""
    pooled = normalise_rows(counts.sum(axis=0).reshape(shape) + 0.5)
    posterior = _checks.generator(0).dirichlet(np.ones(CLASSES), counts.shape[0])
    for _ in range(50):
        shares = normalise_rows(posterior.sum(axis=0) + 1)
        table = normalise_rows((counts.T @ posterior).T.reshape(CLASSES, *shape) + 2 * pooled)
        log_joint = counts @ np.log(table).reshape(CLASSES, -1).T + np.log(shares)
        posterior = scipy.special.softmax(log_joint, axis=1)
    return shares, table
