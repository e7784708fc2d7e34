"""Intervals for a mean of scores, which allow for slow states and for what the log never saw."""

from typing import NamedTuple, Self

import numpy as np
import scipy

from slb._checks import FloatArray
from slb._support.intervals import running_margin
from slb.model.log import Log

ENOUGH_SEQUENCES = 5  # with fewer, only blocks of steps are compared


class Estimate(NamedTuple):
    """A reward per step, and each thing that makes it uncertain."""

    scores: FloatArray  # (T,): their mean is the estimate
    model_error: FloatArray | float = 0  # a 95% margin for the correction
    rare: FloatArray = np.zeros(2)  # how far one rare reward could move the mean, down and up
    unseen: FloatArray = np.zeros(2)  # how far pulls that the log never tries could, down and up

    def less(self, other: Self) -> "Estimate":
        """Return the estimate of a difference. It is paired, so noise that both have cancels."""
        return Estimate(
            self.scores - other.scores,
            np.hypot(self.model_error, other.model_error),
            np.maximum(self.rare, other.rare[::-1]),
            self.unseen + other.unseen[::-1],
        )

    def interval(self, log: Log) -> FloatArray:
        """Return the estimate and the two ends of its 95% interval.

        Sequences differ, and so do stretches of the calendar, which they may share. The margin is
        the larger of those from the two kinds of difference.
        """
        bounds, in_turn = log.bounds(), self.scores
        if log.times is not None and np.ptp(log.times[log.starts]) > 0:  # not a count of steps
            in_turn = in_turn[np.argsort(log.times, kind="stable")]
        margin = _margin_from_blocks(in_turn, 48)
        if len(bounds) > ENOUGH_SEQUENCES:  # then only slow changes are left for the blocks
            totals = np.add.reduceat(self.scores, bounds[:-1])
            by_sequence = running_margin(totals, np.diff(bounds))[-1] / len(log)
            margin = max(by_sequence, _margin_from_blocks(in_turn, 12))
        # As in Wilson's interval, an event that has not happened yet may be due about four times.
        shift = 1.96**2 / 2 * self.rare
        down, up = shift + np.sqrt(shift**2 + margin**2 + self.model_error**2) + self.unseen
        return self.scores.mean() + np.array([0, -down, up])


def _margin_from_blocks(scores: FloatArray, count: int) -> FloatArray:
    """Return Student's margin for the means of blocks, which count less if neighbours are alike."""
    blocks = np.array_split(scores - scores.mean(), min(count, len(scores)))
    means = np.array([block.mean() for block in blocks])
    # So few blocks underestimate their own autocorrelation, so 0.1 is added to it.
    correlation = np.clip(means[1:] @ means[:-1] / (means @ means + 1e-300) + 0.1, 0, 1)
    freedom = max(len(means) * (1 - correlation) / (1 + correlation) - 1, 1)  # as for an AR(1)
    return scipy.special.stdtrit(freedom, 0.975) * means.std() / np.sqrt(freedom)
