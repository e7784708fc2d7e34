"""The Viterbi algorithm: the most likely path of states."""

import numpy as np
from numpy.typing import ArrayLike

from slb._checks import BoolArray, FloatArray, IntArray
from slb._support.compiled import kernel
from slb._support.progress import spans
from slb.inference.filter import log_and_likelihoods, refuse_impossible
from slb.model import SwitchingBandit
from slb.model.log import Log


def decode_states(
    bandit: SwitchingBandit,
    arms: ArrayLike | Log,
    rewards: ArrayLike | None = None,
    *,
    lengths: ArrayLike | None = None,
    sequences: ArrayLike | None = None,
) -> IntArray:
    """Return the most likely path of states through each sequence, of shape (T,).

    The arguments are those of `filter_beliefs`. This is the likeliest path as a whole, so it makes
    no impossible transition. `smooth_beliefs` says how sure each single step is.

    Examples
    --------
    >>> import slb
    >>> slb.decode_states(slb.listener_bandit(), ["folk"] * 3 + ["dance"] * 3, [1] * 6)
    array([0, 0, 0, 2, 2, 2])
    """
    steps, likelihoods = log_and_likelihoods(bandit, arms, rewards, lengths, sequences)
    with np.errstate(divide="ignore"):
        log_transitions, log_initial = np.log(bandit.transitions), np.log(bandit.initial)
    best = likelihoods.log_table[likelihoods.rows]
    best[steps.starts] += log_initial
    for first, stop in spans(len(steps), cost=log_transitions.size):
        _extend_paths(log_transitions, steps.starts, best, first, stop)
    refuse_impossible(bandit.observations, steps, best.max(axis=1))
    return steps.in_row_order(_trace_back(log_transitions, steps.starts, best))


@kernel
def _extend_paths(
    log_transitions: FloatArray, starts: BoolArray, best: FloatArray, first: int, stop: int
) -> None:
    """Add to each log-likelihood the log probability of the best path that leads to its state."""
    for t in range(first, stop):
        if not starts[t]:
            for j in range(len(log_transitions)):
                best[t, j] += (best[t - 1] + log_transitions[:, j]).max()


@kernel
def _trace_back(log_transitions: FloatArray, starts: BoolArray, best: FloatArray) -> IntArray:
    path = np.zeros(len(starts), dtype=np.int64)
    for t in range(len(starts) - 1, -1, -1):
        scores = best[t]
        if t + 1 < len(starts) and not starts[t + 1]:  # the sequence goes on, to a known state
            scores = scores + log_transitions[:, path[t + 1]]
        path[t] = scores.argmax()
    return path
