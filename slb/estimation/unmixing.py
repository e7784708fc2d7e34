"""Unmixing each step: an estimate of P that needs no search, and no schedule of pulls."""

import numpy as np

from slb._checks import FloatArray, IntArray
from slb.estimation.algorithm_1 import unmix_pairs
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
    indicators = np.hstack(list(np.linalg.pinv(blocks)))  # a column u for each arm and outcome

    first = np.flatnonzero(recorded[:-1] & recorded[1:] & ~steps.starts[1:])
    if len(first) == 0:
        raise ValueError("no two steps in a row have rewards")
    symbols = steps.arms * model.n_outcomes + steps.outcomes
    cells, weights = (symbols[first], symbols[first + 1]), np.ones(len(first)) / len(first)
    return unmix_pairs(indicators, cells, weights)
