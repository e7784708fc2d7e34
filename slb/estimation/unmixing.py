"""Unmixing each step: an estimate of P that needs no search, and no schedule of pulls."""

import numpy as np
import scipy

from slb._checks import FloatArray, IntArray
from slb.model import ObservationModel
from slb.model.log import Log


def identifying_arms(model: ObservationModel) -> IntArray:
    """Return the arms that identify the states alone: those whose block of O has rank S."""
    return np.flatnonzero([model.diagnose([arm]).identifies for arm in model.arm_names])


def unmix_steps(model: ObservationModel, steps: Log) -> tuple[FloatArray, FloatArray]:
    """Estimate W as the mean of uₜ uₜ₊₁ᵀ, where uₜ is the column of Oₐ⁺ for step t's outcome.

    Whichever arm was chosen, the mean of uₜ is 1 at the true state and 0 elsewhere. So the policy
    cannot bias it. Also return the standard error of each row's sum.
    """
    recorded = steps.recorded()
    if len(unusable := np.setdiff1d(steps.arms[recorded], identifying_arms(model))):
        raise ValueError(
            f"unmixing each step needs every arm of the log to identify the states alone, and "
            f'{model.arm_names[unusable[0]]!r} does not; method="likelihood" works on any log'
        )
    blocks = model.probabilities.transpose(1, 2, 0)  # Oₐ, of shape (V, S), for each arm
    indicators = np.linalg.pinv(blocks).mT.reshape(
        -1, model.n_states
    )  # u, for each arm and outcome

    first = np.flatnonzero(recorded[:-1] & recorded[1:] & ~steps.starts[1:])
    if len(first) == 0:
        raise ValueError("no two steps in a row have rewards")
    symbols = steps.arms * model.n_outcomes + steps.outcomes
    weights, cells = np.ones(len(first)) / len(first), (symbols[first], symbols[first + 1])
    frequencies = scipy.sparse.coo_array((weights, cells), shape=(len(indicators), len(indicators)))
    squares = (
        np.bincount(cells[0], weights**2, len(indicators)) @ indicators**2
    )  # each u sums to about 1
    return indicators.T @ (frequencies @ indicators), np.sqrt(squares)
