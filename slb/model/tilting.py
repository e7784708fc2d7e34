"""A table of probabilities under offsets, which `context.py` defines.

Here `offsets` is η z, of shape (T, V), and its exponential is called the `weights`.
"""

import numpy as np

from slb._checks import FloatArray, IntArray
from slb._support.compiled import inlined, kernel, unsigned
from slb.model.coding import MISSING
from slb.model.law import Likelihoods


def tilted_likelihoods(
    table: FloatArray, arms: IntArray, outcomes: IntArray, offsets: FloatArray
) -> Likelihoods:
    """Return the probability of each step's outcome in each state."""
    found = _probabilities(table.copy(), arms, outcomes, np.exp(offsets))
    return Likelihoods(found, np.arange(len(arms)), np.zeros(len(arms)), np.log(found))


@kernel
def _probabilities(
    table: FloatArray, arms: IntArray, outcomes: IntArray, weights: FloatArray
) -> FloatArray:
    found = np.ones((len(arms), len(table)))
    for t in range(len(arms)):
        if outcomes[t] != MISSING:
            arm, outcome = unsigned(arms[t]), unsigned(outcomes[t])
            for s in range(len(table)):
                total = _normaliser(table[s, arm], weights[t])
                found[t, s] = table[s, arm, outcome] * weights[t, outcome] / total
    return found


@kernel
def expected_outcomes(
    table: FloatArray, arms: IntArray, outcomes: IntArray, weights: FloatArray, beliefs: FloatArray
) -> FloatArray:
    """Return how often the tilted table expects each outcome, for each state and arm."""
    counts = np.zeros(table.shape)
    for t in range(len(arms)):
        if outcomes[t] != MISSING:
            arm = unsigned(arms[t])
            for s in range(len(table)):
                share = beliefs[t, s] / _normaliser(table[s, arm], weights[t])
                for v in range(table.shape[2]):
                    counts[s, arm, v] += share * weights[t, v]
    return counts * table


@inlined
def _normaliser(probabilities: FloatArray, weights: FloatArray) -> float:
    total = 0.0
    for v in range(len(weights)):
        total += probabilities[v] * weights[v]
    return total
