"""The filter and the smoother again, in logarithms, for chains with zeros.

They are slower, but there a state can become less likely than any float and still turn out to be
the true one. In any other chain, the prediction keeps every belief far from underflow.
"""

import numpy as np

from slb._checks import BoolArray, FloatArray
from slb._support.compiled import inlined, kernel
from slb._support.progress import spans
from slb.model import Likelihoods, SwitchingBandit

MIN_PROBABILITY = 1e-100


def may_underflow(bandit: SwitchingBandit, likelihoods: Likelihoods, starts: BoolArray) -> bool:
    """Whether some transition, or the first step of some sequence, is nearly impossible."""
    first_steps = likelihoods.table[likelihoods.rows[starts]] @ bandit.initial
    return bool(min(bandit.transitions.min(), first_steps.min()) <= MIN_PROBABILITY)


def beliefs(
    bandit: SwitchingBandit, likelihoods: Likelihoods, starts: BoolArray, smooth: bool
) -> tuple[FloatArray, FloatArray]:
    """Return the beliefs, and the log probability of each step given its past."""
    with np.errstate(all="ignore"):
        log_transitions, logs = np.log(bandit.transitions), likelihoods.log_table[likelihoods.rows]
        joint = logs + _messages(log_transitions, np.log(bandit.initial), logs, starts)
        log_predictive = np.logaddexp.reduce(joint, axis=1)
        if smooth:  # the backward pass is the forward pass with time reversed
            ends, flat = np.roll(starts, -1)[::-1].copy(), np.zeros(len(log_transitions))
            joint += _messages(log_transitions.T.copy(), flat, logs[::-1].copy(), ends)[::-1]
        return np.exp(joint - np.logaddexp.reduce(joint, axis=1, keepdims=True)), log_predictive


def _messages(
    log_transitions: FloatArray, initial: FloatArray, logs: FloatArray, starts: BoolArray
) -> FloatArray:
    """Return the logarithm of the belief *before* each step."""
    before = np.tile(initial, (len(starts), 1))
    for span in spans(len(starts), cost=30 * log_transitions.size):
        _forward(log_transitions, logs, starts, before, *span)
    return before


@kernel
def _forward(
    log_transitions: FloatArray,
    logs: FloatArray,
    starts: BoolArray,
    out: FloatArray,
    first: int,
    stop: int,
) -> None:
    for t in range(first, stop):
        if not starts[t]:
            filtered = out[t - 1] + logs[t - 1]  # the correction
            filtered -= _log_sum_exp(filtered)
            for j in range(len(filtered)):  # the prediction
                out[t, j] = _log_sum_exp(filtered + log_transitions[:, j])


@inlined
def _log_sum_exp(logs: FloatArray) -> float:
    """Return the logarithm of a sum, given the logarithms of its terms."""
    total = -np.inf
    for term in logs:
        total = np.logaddexp(total, term)
    return total
