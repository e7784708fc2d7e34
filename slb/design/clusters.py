"""Which outcomes to count as one: those whose merging leaves κ smallest."""

import numpy as np
import pandas as pd

from slb import _checks
from slb._checks import FloatArray, IntArray
from slb._support.words import counted
from slb.design._search import LEAST_GAIN, kappa_cost, moments, require_found
from slb.diagnosis import require_enough_outcomes
from slb.model import ObservationModel, require_identified, require_outcomes

MAX_WORK = 10**9  # V² × S × (S + I), the cost of trying every pair of outcomes
ONE_AT_A_TIME = 100  # with more groups than this, each round of merging joins several pairs


def choose_clusters(observations: ObservationModel, count: int) -> IntArray:
    """Return a group number for each outcome, for `ObservationModel.cluster`, to make κ small.

    The pair of groups that leaves κ lowest is merged, again and again. Then single outcomes move
    to other groups while that helps. The same moves are tried from equal runs of neighbouring
    rewards, so the result never has a larger κ than those. It is a local optimum, and a group
    need not be a run of neighbours. V² × S × (S + I) may be at most 10⁹.

    Parameters
    ----------
    observations : ObservationModel
    count : int
        C, the number of groups. They are numbered in the order of their first outcomes.

    Examples
    --------
    >>> import slb
    >>> parity = slb.ObservationModel([[[0.4, 0.1, 0.4, 0.1]], [[0.1, 0.4, 0.1, 0.4]]], range(4))
    >>> slb.choose_clusters(parity, 2)
    array([0, 1, 0, 1])
    """
    require_outcomes(observations, "choose_clusters")
    n_states, n_arms, n_outcomes = observations.probabilities.shape
    count = _checks.whole_number(
        f"with {counted(n_outcomes, 'outcome')}, count", count, high=n_outcomes
    )
    require_enough_outcomes(count, "groups", n_states, n_arms)
    work = n_outcomes**2 * n_states * (n_states + n_arms)
    _checks.whole_number("outcomes² × states × (states + arms)", work, high=MAX_WORK)
    require_identified(observations, np.arange(n_arms))

    masses = np.moveaxis(observations.probabilities, 2, 0).copy()
    runs = observations.reward_values.argsort().argsort() * count // n_outcomes
    results = [_move(masses, start) for start in (_merge(masses, count), runs)]
    groups, _ = min(results, key=lambda result: result[1])
    groups, _ = pd.factorize(groups)  # numbers them in the order of their first outcomes
    require_found(observations.cluster(groups).diagnose(), f"{count} groups")
    return groups


def _merge(masses: FloatArray, count: int) -> IntArray:
    """Merge greedily until `count` groups remain. `masses` has shape (V, S, I)."""
    groups = np.arange(len(masses))
    while (size := groups.max() + 1) > count:
        pooled = pool(masses, groups)
        parts = moments(pooled)
        rest = parts.sum(axis=0) - parts
        costs = np.full((size, size), np.inf)
        for i in range(size - 1):
            merged = moments(pooled[i] + pooled[i + 1 :])
            costs[i, i + 1 :] = kappa_cost(rest[i] - parts[i + 1 :] + merged)
        for _ in range(np.clip(size - max(count, ONE_AT_A_TIME), 1, max(size // 4, 1))):
            pair = list(divmod(int(costs.argmin()), size))
            groups[groups == pair[1]] = pair[0]
            costs[pair] = costs[:, pair] = np.inf
        groups = np.unique(groups, return_inverse=True)[1]
    return groups


def _move(masses: FloatArray, groups: IntArray) -> tuple[IntArray, float]:
    """Move each outcome in turn to its best group, until none moves. Return log κ too."""
    pooled = pool(masses, groups)
    parts = moments(pooled)
    lowest, before = float(kappa_cost(parts.sum(axis=0))), np.inf
    while lowest < before:
        before = lowest
        for outcome, mass in enumerate(masses):
            home = groups[outcome]
            left, joined = moments(pooled[home] - mass), moments(pooled + mass)
            costs = kappa_cost(parts.sum(axis=0) - parts[home] + left - parts + joined)
            costs[home] = np.inf
            best = costs.argmin()
            if costs[best] < lowest - LEAST_GAIN and (groups == home).sum() > 1:
                groups[outcome], lowest = best, costs[best]
                pooled[home] -= mass
                pooled[best] += mass
                parts[home], parts[best] = left, joined[best]
    return groups, lowest


def pool(rows: FloatArray, groups: IntArray) -> FloatArray:
    """Add up the rows of each group."""
    pooled = np.zeros((groups.max() + 1, *rows.shape[1:]))
    np.add.at(pooled, groups, rows)
    return pooled
