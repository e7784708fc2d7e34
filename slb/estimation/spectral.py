"""The spectral estimator: learn both E and P from the outcomes of three consecutive pulls.

A step's *symbol* is a·V + v. Under random pulls, the symbols before, at and after a step are
independent given that step's state. They are its three *views*, numbered 1, 2 and 3.
"""

import itertools
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike

from slb import _checks
from slb._checks import BoolArray, FloatArray, IntArray, Seed
from slb._support.words import counted
from slb.diagnosis import greatest_rank
from slb.model import ObservationModel, SwitchingBandit, normalise_rows
from slb.model.coding import by_value, distinct_rewards
from slb.model.log import Log, checked_log

MAX_SYMBOLS = 2_000
MAX_STATES = 30
NOISE_DRAWS = 39  # so that noise passes the largest of them one time in 40
TINY = 1e-14  # what is left of a probability or an eigenvalue that noise has made negative


class Moments(NamedTuple):
    """The law of three consecutive symbols, as a list, so that no (I·V)³ array is formed."""

    triples: IntArray  # (3, n)
    shares: FloatArray  # (n,), summing to 1
    n_arms: int
    n_outcomes: int

    def pairs(self, first: int, second: int, factors: FloatArray | float = 1.0) -> FloatArray:
        """Return K, the joint law of two of the views, with each triple's share times a factor."""
        size = self.n_arms * self.n_outcomes
        pair = self.triples[first - 1] * size + self.triples[second - 1]
        return np.bincount(pair, self.shares * factors, size**2).reshape(size, size).astype(float)


def estimate_model(
    arms: ArrayLike,
    rewards: ArrayLike,
    n_states: int,
    *,
    seed: Seed,
    lengths: ArrayLike | None = None,
    sequences: ArrayLike | None = None,
) -> SwitchingBandit:
    """Estimate both E and P from a log of random pulls, by the method of moments.

    This is the tensor method of Anandkumar et al. (2014). It needs an invertible P, an
    observation matrix of rank S, and far more steps than `estimate_transitions`, which is told E.

    Parameters
    ----------
    arms, rewards : array of shape (T,)
        A log in which every arm was drawn uniformly at random, as by ``EpsilonGreedy(1)``. The
        log of a learner or of a round robin will not do. Arms are labels.
        The number of arms times the number of distinct rewards may be at most 2,000.
    n_states : int
        S, at most 30.
    seed : int
        For the starting points of the tensor's decomposition.
    lengths, sequences : array, optional
        The log's independent sequences, as for `filter_beliefs`. No triple of steps spans two,
        or includes a reward that was not recorded.

    Returns
    -------
    SwitchingBandit
        Its states are in no particular order: see `match_states`. Arms and reward values are
        sorted. ν is uniform.

    Raises
    ------
    ValueError
        If the arms plainly depend on earlier steps, or if the S-th singular value of the pair
        moments is no larger than sampling noise, as it is when P is singular. The second is a
        statistical test: it passes a few in a hundred logs of a singular P, and passing it does
        not make an estimate accurate.

    Examples
    --------
    >>> import slb
    >>> bandit = slb.listener_bandit()
    >>> run = slb.simulate(bandit, slb.policies.EpsilonGreedy(1), 200_000, seed=0)
    >>> estimate = slb.estimate_model(run.arms, run.rewards, n_states=3, seed=0)
    >>> error = slb.match_states(estimate, bandit).transitions - bandit.transitions
    >>> bool(abs(error).max() < 0.05)
    True
    """
    n_states = _checks.whole_number("n_states", n_states, high=MAX_STATES)
    rng = _checks.generator(seed)
    log = checked_log(arms, rewards, lengths, sequences)
    values = distinct_rewards(log.rewards)
    sizes = len(log.arm_names), len(values)
    require_size(n_states, *sizes)
    steps = log.replace(outcomes=by_value(values).read(log.rewards))
    whole = ~steps.starts[1:-1] & ~steps.starts[2:] & recorded_triples(steps)
    if not whole.any():
        raise ValueError("the spectral method needs a sequence of at least 3 steps")

    moments, samples = count_triples(steps.arms, steps.outcomes, whole, *sizes), whole.sum()
    _require_random_pulls(moments, samples)
    transitions, probabilities = decompose(moments, n_states, rng, samples)
    observations = ObservationModel(probabilities, values, arm_names=log.arm_names)
    return SwitchingBandit(transitions, observations)


def recorded_triples(steps: Log) -> BoolArray:
    """Mark each step t for which steps t to t + 2 all have a reward."""
    recorded = steps.recorded()
    return recorded[:-2] & recorded[1:-1] & recorded[2:]


def require_size(n_states: int, n_arms: int, n_outcomes: int) -> None:
    """Refuse sizes that are too large to decompose, or that can never show S states."""
    _checks.whole_number("the spectral method's number of states", n_states, high=MAX_STATES)
    _checks.whole_number("arms × distinct rewards", n_arms * n_outcomes, high=MAX_SYMBOLS)
    if (rank := greatest_rank(n_arms, n_outcomes)) < n_states:
        raise ValueError(
            f"with {counted(n_arms, 'arm')} and {counted(n_outcomes, 'distinct reward')}, the "
            f"observation matrix has rank at most {rank}, so the spectral method cannot find "
            f"{n_states} states"
        )


def count_triples(
    arms: IntArray,
    outcomes: IntArray,
    weights: FloatArray | BoolArray,
    n_arms: int,
    n_outcomes: int,
) -> Moments:
    """Return the moments of a log, in which steps t to t + 2 count with ``weights[t]``."""
    symbols, counted = arms * n_outcomes + outcomes, np.flatnonzero(weights)
    triples = np.array([symbols[counted + lag] for lag in range(3)])
    return Moments(triples, weights[counted] / weights.sum(), n_arms, n_outcomes)


def decompose(
    moments: Moments, n_states: int, rng: np.random.Generator, samples: float = np.inf
) -> tuple[FloatArray, FloatArray]:
    """Return P and E. Moments are taken as exact unless the number of `samples` is given."""
    k12, k13, k23 = moments.pairs(1, 2), moments.pairs(1, 3), moments.pairs(2, 3)
    if n_states > 1:
        _require_rank(k12, moments.n_arms, n_states, samples)

    # Map views 1 and 3 so that, like view 2, they have mean B[:, s] in state s. B is O / I.
    inverse = _truncated_inverse(k13, n_states)
    from_first, from_third = k23 @ inverse, k12.T @ inverse.T

    # Whiten: in these S coordinates, the columns of B are orthogonal.
    second_moment = from_first @ k12
    eigenvalues, basis = np.linalg.eigh((second_moment + second_moment.T) / 2)
    scales, basis = np.sqrt(np.maximum(eigenvalues[-n_states:], TINY)), basis[:, -n_states:]
    whiten = basis / scales
    tensor = _third_moment(moments, from_first.T @ whiten, whiten, from_third.T @ whiten)

    columns = (basis * scales) @ _components(tensor, rng)
    unmix = np.linalg.pinv(columns)
    transitions = unmix @ k23 @ unmix.T
    probabilities = columns.T.reshape(n_states, moments.n_arms, moments.n_outcomes)
    return (
        normalise_rows(np.maximum(transitions, TINY)),
        normalise_rows(np.maximum(probabilities, TINY)),
    )


def _truncated_inverse(matrix: FloatArray, rank: int) -> FloatArray:
    """Return the pseudo-inverse of the best approximation of this rank; the rest is noise."""
    left, values, right = np.linalg.svd(matrix)
    return (right[:rank].T / np.maximum(values[:rank], TINY)) @ left[:, :rank].T


def _third_moment(
    moments: Moments, first: FloatArray, second: FloatArray, third: FloatArray
) -> FloatArray:
    """Return the mean outer product of the three views' coordinates, made symmetric.

    Each view has a row of S coordinates for each symbol.
    """
    # Slice i is the mean outer product of views 2 and 3, weighted by coordinate i of view 1.
    weighted_pairs = (moments.pairs(2, 3, column[moments.triples[0]]) for column in first.T)
    tensor = np.array([second.T @ pairs @ third for pairs in weighted_pairs])
    return np.mean([tensor.transpose(axes) for axes in itertools.permutations(range(3))], axis=0)


def _components(tensor: FloatArray, rng: np.random.Generator) -> FloatArray:
    """Write a tensor as Σ λ u ⊗ u ⊗ u by the power method, and return the λu as columns."""
    size, columns = len(tensor), []
    for _ in range(size):
        starts = rng.standard_normal((size, 20))
        for _ in range(100):
            previous, starts = starts, (tensor @ starts * starts).sum(axis=1)  # G(·, u, u)
            starts /= np.maximum(np.linalg.norm(starts, axis=0), TINY)
            if abs(starts - previous).max() < TINY:
                break
        values = np.einsum("ijk,in,jn,kn->n", tensor, starts, starts, starts)
        value, vector = values.max(), starts[:, values.argmax()]
        tensor = tensor - value * np.einsum("i,j,k->ijk", vector, vector, vector)
        columns.append(value * vector)
    return np.column_stack(columns)


def _scaled_excess(pairs: FloatArray, n_arms: int) -> FloatArray:
    """Return how far pair moments are from independence, with equal noise in every entry."""
    # What the arms alone predict has rank 1 and adds only noise, so subtract it on both sides.
    size, excess = len(pairs), pairs
    margins = [np.maximum(pairs.sum(axis=axis), TINY) for axis in (1, 0)]
    for margin in margins:
        blocks = excess.reshape(n_arms, -1, size)
        conditional = normalise_rows(margin.reshape(n_arms, -1))[:, :, None]
        excess = (blocks - conditional * blocks.sum(axis=1, keepdims=True)).reshape(size, size).T
    return excess / np.sqrt(np.outer(*margins))


def _norm(matrix: FloatArray) -> float:
    """Return the largest singular value, by the power method."""
    vector = abs(matrix).max(axis=0) + 1e-3
    for _ in range(50):
        vector = matrix.T @ (matrix @ vector)
        vector /= max(np.linalg.norm(vector), TINY)
    return float(np.linalg.norm(matrix @ vector))


def _require_rank(pairs: FloatArray, n_arms: int, n_states: int, samples: float) -> None:
    """Refuse pair moments, B diag(π) P Bᵀ, that do not show rank S."""
    # Each entry has noise 1 / √n. If the rank is too low, singular value S is the
    # norm of an m × m block of such noise, which is close to 2√(m / n).
    # The excess lacks the first singular value, which belongs to independence.
    value = np.linalg.svdvals(_scaled_excess(pairs, n_arms))[n_states - 2]
    noise = max((2 * np.sqrt(len(pairs) - n_arms - n_states + 2) + 0.5) / np.sqrt(samples), 1e-10)
    # That fails if some pairs are so rare that one coincidence stands out. So draw such noise.
    independent = np.outer(pairs.sum(axis=1), pairs.sum(axis=0))
    if samples * independent[independent > 0].min() < 1:
        rng = _checks.generator(0)
        draws = (rng.poisson(samples * independent) for _ in range(NOISE_DRAWS))
        noise = max(noise, *(_norm(_scaled_excess(draw / samples, n_arms)) for draw in draws))
    if value <= noise:
        raise ValueError(
            f"the pair moments do not show rank {n_states}: singular value {n_states} is "
            f"{value:.2g}, and noise alone can reach {noise:.2g}. The spectral "
            "method needs an invertible P. Either P is singular, or two states pay alike, or "
            "the log is too short. There is no evidence of so many states: try fewer, or more steps"
        )


def _require_random_pulls(moments: Moments, samples: int) -> None:
    """Refuse a log whose arms fail a χ² test of independence from the two steps before."""
    for view in (2, 1):
        joint = moments.pairs(view, 3).reshape(-1, moments.n_arms, moments.n_outcomes).sum(axis=2)
        expected = np.maximum(np.outer(joint.sum(axis=1), joint.sum(axis=0)), TINY)
        statistic = samples * ((joint - expected) ** 2 / expected).sum()
        freedom = (len(joint) - 1) * (moments.n_arms - 1)
        if freedom and scipy.special.chdtrc(freedom, statistic) < 1e-12:
            raise ValueError(
                "the spectral method needs arms pulled uniformly at random, as by "
                "EpsilonGreedy(1), but in this log each arm depends on the steps before it"
            )
