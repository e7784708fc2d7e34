"""Which arms to explore: those whose rewards tell the states apart best."""

import itertools
import math

import numpy as np

from slb import _checks
from slb._checks import FloatArray, IntArray
from slb._support.words import counted
from slb.design._search import MISSING_RANK, improve, require_found, sigma_cost
from slb.model import ObservationModel, require_identified, require_outcomes

MAX_EXHAUSTIVE = 2_500_000  # subsets × S² that are searched exhaustively, in under a second
MAX_WORK = 10**8  # count × I × S², the cost of one round of swaps


def select_arms(observations: ObservationModel, count: int | None = None) -> IntArray:
    """Return the `count` arms whose observation matrix O_J has the largest σ_min, sorted.

    Every subset is tried while there are at most 2,500,000 / max(S², count) of them: 100,000 for
    five states. Beyond that, arms are added greedily and then swapped, from several first arms,
    which may miss the best subset. count × I × S² may be at most 10⁸; with no count,
    ((S − 1) / (V − 1))² stands in for it, and a search near the limit takes minutes.

    Parameters
    ----------
    observations : ObservationModel
    count : int, optional
        J. By default the size that minimises J² √log(2J²V²) / σ_min(O_J)², the paper's rule:
        more arms raise σ_min, but spread the steps over J² pairs.

    Examples
    --------
    >>> import slb
    >>> slb.select_arms(slb.listener_bandit().observations, 2)
    array([0, 1])
    """
    require_outcomes(observations, "select_arms")
    n_states, n_arms, n_outcomes = observations.probabilities.shape
    fewest = max(math.ceil((n_states - 1) / max(n_outcomes - 1, 1)), 1)  # an arm adds V − 1 ranks
    if count is not None:
        count = _checks.whole_number(f"with {counted(n_arms, 'arm')}, count", count, high=n_arms)
        if count < fewest:
            raise ValueError(
                f"too few arms: with {n_outcomes} outcomes each, it takes at least {fewest} to "
                f"identify {n_states} states, but count is {count}"
            )
    work = (count or fewest**2) * n_arms * n_states**2
    _checks.whole_number("count × arms × states²", work, high=MAX_WORK)
    require_identified(observations, np.arange(n_arms))

    by_arm = observations.probabilities.swapaxes(0, 1)
    grams = by_arm @ by_arm.mT  # O_JᵀO_J is the sum of its arms' matrices, each S × S
    arms = _best_of_size(grams, count) if count else _best_of_any_size(grams, fewest, n_outcomes)
    advice = f". It is {arms.tolist()}; raise count, or leave it out"
    require_found(
        observations.diagnose(np.take(observations.arm_names, arms)),
        counted(len(arms), "arm"),
        advice,
    )
    return arms


def _best_of_size(grams: FloatArray, count: int) -> IntArray:
    n_arms, n_states, _ = grams.shape
    if math.comb(n_arms, count) * max(n_states**2, count) <= MAX_EXHAUSTIVE:
        subsets = np.array(list(itertools.combinations(range(n_arms), count)))
    else:
        starts = np.clip(MAX_EXHAUSTIVE // (4 * count * grams.size), 1, 16)
        firsts = np.argsort(sigma_cost(grams), kind="stable")[:starts]
        subsets = np.array([_grow_and_swap(grams, first, count) for first in firsts])
    totals = np.zeros((len(subsets), n_states, n_states))
    for arms in subsets.T:
        totals += grams[arms]
    return np.sort(subsets[sigma_cost(totals).argmin()])


def _grow_and_swap(grams: FloatArray, first: int, count: int) -> list[int]:
    def add_best(arms: list[int]) -> tuple[list[int], float]:
        costs = sigma_cost(grams[arms].sum(axis=0) + grams)
        costs[arms] = np.inf
        return [*arms, int(costs.argmin())], costs.min()

    return improve(add_best, [first], count)[0]


def _best_of_any_size(grams: FloatArray, fewest: int, n_outcomes: int) -> IntArray:
    # σ_min² ≤ vᵀO_JᵀO_Jv for any unit v, so the J largest terms vᵀGv rule out most sizes unseen.
    _, directions = np.linalg.eigh(grams.sum(axis=0))
    terms = (directions * (grams @ directions)).sum(axis=1)
    averages = terms.cumsum(axis=1) / np.arange(1, len(directions) + 1)  # over several v
    terms = np.hstack([terms, averages])
    upper_bounds = np.sort(abs(terms), axis=0)[::-1].cumsum(axis=0).min(axis=1)
    best, lowest = np.arange(len(grams)), np.inf
    for count, upper_bound in enumerate(upper_bounds, start=1):
        size_factor = count**2 * math.sqrt(math.log(2 * count**2 * n_outcomes**2))
        if count >= fewest and size_factor < upper_bound * math.exp(lowest):
            arms = _best_of_size(grams, count)
            cost = math.log(size_factor) + float(sigma_cost(grams[arms].sum(axis=0)))
            if cost < min(lowest, MISSING_RANK / 2):
                best, lowest = arms, cost
    return best
