"""Intervals for a mean of scores, which allow for slow states and for what the log never saw."""

from typing import NamedTuple, Self

import numpy as np
import scipy

from slb._checks import FloatArray, IntArray
from slb._support.intervals import running_margin

ENOUGH_SEQUENCES = 5  # with fewer, the samples are blocks of steps
BLOCKS = 48


class Estimate(NamedTuple):
    """A reward per step, and each thing that makes it uncertain."""

    scores: FloatArray  # (T,): their mean is the estimate
    model_error: float = 0  # a 95% margin for the correction
    rare: FloatArray = np.zeros(2)  # how far one rare reward could move the mean, down and up
    unseen: FloatArray = np.zeros(2)  # how far pulls that the log never tries could, down and up

    def less(self, other: Self) -> "Estimate":
        """Return the estimate of a difference. It is paired, so noise that both have cancels."""
        return Estimate(
            self.scores - other.scores,
            float(np.hypot(self.model_error, other.model_error)),
            np.maximum(self.rare, other.rare[::-1]),
            self.unseen + other.unseen[::-1],
        )

    def interval(self, bounds: IntArray) -> FloatArray:
        """Return the estimate and the two ends of its 95% interval, given the sequences' bounds."""
        if len(bounds) > ENOUGH_SEQUENCES:
            totals = np.add.reduceat(self.scores, bounds[:-1])
            margin = running_margin(totals, np.diff(bounds))[-1] / bounds[-1]
        else:
            margin = _margin_from_blocks(self.scores)
        # As in Wilson's interval, an event that has not happened yet may be due about four times.
        shift = 1.96**2 / 2 * self.rare
        down, up = shift + np.sqrt(shift**2 + margin**2 + self.model_error**2) + self.unseen
        return self.scores.mean() + np.array([0, -down, up])


def _margin_from_blocks(scores: FloatArray) -> FloatArray:
    """Return Student's margin for the means of blocks, which count less if neighbours are alike."""
    blocks = np.array_split(scores - scores.mean(), min(BLOCKS, len(scores)))
    means = np.array([block.mean() for block in blocks])
    # So few blocks underestimate their own autocorrelation, so 0.1 is added to it.
    correlation = np.clip(means[1:] @ means[:-1] / (means @ means + 1e-300) + 0.1, 0, 1)
    freedom = max(len(means) * (1 - correlation) / (1 + correlation) - 1, 1)  # as for an AR(1)
    return scipy.special.stdtrit(freedom, 0.975) * means.std() / np.sqrt(freedom)
