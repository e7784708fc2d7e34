"""Algorithm 1: pull every pair of arms in turn, count what the pairs paid, and unmix the counts."""

import numpy as np
import scipy

from slb._checks import FloatArray, IntArray, require_memory
from slb._support.compiled import inlined, unsigned
from slb.model import ObservationModel, require_identified
from slb.model.discrete import matrix_of
from slb.model.log import Log


@inlined
def sweep_arm(arms: IntArray, t: int) -> int:
    """Return the pull of step t. A *sweep* of 2J² steps has every ordered pair of J arms once."""
    pair = unsigned(t) // 2
    return arms[(pair if t % 2 else pair // len(arms)) % len(arms)]


def estimate_pair_law(
    observations: ObservationModel, steps: Log, arms: IntArray
) -> tuple[FloatArray, FloatArray]:
    """Estimate W, the law of two consecutive states, from the pairs of some sorted `arms`.

    Normalising W's rows gives P̂. Also return the standard error of each row's sum.
    """
    # 1. Pair steps (0, 1), (2, 3), … of each sequence, if both pulled one of the J arms.
    begins = np.flatnonzero(steps.starts)
    counts = np.diff(begins, append=len(steps.starts)) // 2  # the pairs in each sequence
    first = np.repeat(begins - 2 * (counts.cumsum() - counts), counts)
    first += np.arange(0, 2 * len(first), 2)
    places = np.full(observations.n_arms, -1)
    places[arms] = np.arange(len(arms))
    position = places[steps.arms]
    usable = (position >= 0) & steps.recorded()
    first = first[(usable[:-1] & usable[1:])[first]]
    second = first + 1

    # 2. Count the pulls of each ordered pair of arms.
    require_memory(f"counting the pairs of {len(arms):,} arms", len(arms) ** 2)
    pair = position[first] * len(arms) + position[second]
    pulls = np.bincount(pair, minlength=len(arms) ** 2)
    if pulls.min() == 0:
        a, b = arms[list(divmod(pulls.argmin(), len(arms)))]
        raise ValueError(
            f"Algorithm 1 needs every ordered pair of the log's arms, but the pair ({a}, {b}), "
            f"{observations.arm_names[a]!r} then {observations.arm_names[b]!r}, never occurs at "
            'steps (0, 1), (2, 3), …; method="likelihood" works on any log'
        )
    require_identified(observations, arms)

    # 3. D[(a, v), (a', v')] is the share of the pulls of (a, a') that gave (v, v').
    symbol = position * observations.n_outcomes + steps.outcomes
    cells, weights = (symbol[first], symbol[second]), (1 / pulls)[pair]

    # 4. Solve D = O W Oᵀ. Since (O ⊗ O)⁺ = O⁺ ⊗ O⁺, the Kronecker product is never formed.
    return unmix_pairs(np.linalg.pinv(matrix_of(observations, arms)), cells, weights)


def unmix_pairs(
    inverse: np.ndarray, cells: tuple[IntArray, IntArray], weights: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return W = O⁺ D O⁺ᵀ, given the `inverse` O⁺, and the standard error of each row's sum.

    Each pair of steps adds its weight to one of the `cells` of D: the row of its first symbol, and
    the column of its second.
    """
    n_symbols = inverse.shape[1]
    frequencies = scipy.sparse.coo_array((weights, cells), shape=(n_symbols, n_symbols))
    pair_law = inverse @ (frequencies @ inverse.T)

    # A row's sum has one term for each pair of steps, and its variance is about their squares'.
    frequencies.data **= 2
    squares = frequencies @ inverse.sum(axis=0) ** 2  # a scalar, if there is only one symbol
    return pair_law, np.sqrt(inverse**2 @ np.atleast_1d(squares))
