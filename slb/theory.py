"""The guarantees as numbers: how wrong P̂ and the belief can be, and how much SL-EC can lose.

Each bound is the one that the book's appendix proves. With ``published=True`` it is the one that
Russo et al. (2024) print. All need every entry of P to be at least some ε > 0, and `delta` is
always the probability that a bound fails. The rates are informative; the constants are very loose.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from slb import _checks
from slb._checks import FloatArray
from slb.model import (
    ObservationModel,
    SwitchingBandit,
    chain,
    labels,
    require_bandit,
    require_identified,
    require_outcomes,
)

__all__ = [
    "belief_constants",
    "dobrushin_coefficient",
    "estimation_bound",
    "estimator_constants",
    "exploration_length",
    "exploration_length_from_epsilon",
    "regret_bound",
]

MIN_EPSILON = 1e-30  # the bounds hold high powers of 1 / ε, which must not overflow
SHRUNK_LIPSCHITZ = 0.1  # in place of L, this divides T₀ by (10 L)^(2/3)


class BeliefConstants(NamedTuple):
    """How far the belief can move for each unit of error in P, and in E."""

    transitions: float
    observations: float


class EstimatorConstants(NamedTuple):
    """The constants in the error bounds of Algorithm 1 and of the spectral method."""

    pairs: float
    spectral: float


def exploration_length(
    bandit: SwitchingBandit,
    horizon: int,
    *,
    delta: float = 0.05,
    arms: ArrayLike | None = None,
    shrunk: bool = False,
) -> float:
    """Return the paper's T₀, exactly as published: how many steps SL-EC should explore.

    It uses the true P, which a learner does not have, and it often exceeds the horizon.

    Parameters
    ----------
    bandit : SwitchingBandit
    horizon : int
        The number of steps, T.
    delta : float
        δ, the probability that the guarantee fails. The paper's experiments match δ = 0.99.
    arms : sequence of int or str, optional
        The J arms to explore with; by default all.
    shrunk : bool
        Divide by (10 L)^(2/3), as the paper's experiments do. No guarantee covers the result.

    Examples
    --------
    >>> import slb
    >>> round(slb.theory.exploration_length(slb.listener_bandit(), 100_000, shrunk=True))
    56945
    """
    lipschitz = belief_constants(bandit, published=True).transitions
    error = _error_constant(bandit, delta, arms, published=True)
    return _best_exploration(SHRUNK_LIPSCHITZ if shrunk else lipschitz, error, horizon)


def exploration_length_from_epsilon(
    observations: ObservationModel,
    epsilon: float,
    horizon: int,
    *,
    delta: float = 0.05,
    arms: ArrayLike | None = None,
    shrunk: bool = False,
) -> float:
    """Return the paper's T₀ for a learner who knows only that no entry of P is below `epsilon`.

    This is appendix B.3, which takes the worst cases π_min = ε and λ = 1 − Sε. Its C depends on
    P too, so here that also takes its worst case, 1 / ε. The other arguments are those of
    `exploration_length`.

    Examples
    --------
    >>> import slb
    >>> observations = slb.listener_bandit().observations
    >>> f"{slb.theory.exploration_length_from_epsilon(observations, 0.01, 100_000):.2g}"
    '3.2e+11'
    """
    require_outcomes(observations, "each bound")
    n_states = observations.n_states
    epsilon = _checks.number("epsilon", epsilon, low=MIN_EPSILON, high=1 / n_states)
    error = _published_error(observations, delta, arms, epsilon, n_states * epsilon, 1 / epsilon)
    lipschitz = _published_lipschitz(n_states, epsilon)
    return _best_exploration(SHRUNK_LIPSCHITZ if shrunk else lipschitz, error, horizon)


def estimation_bound(
    bandit: SwitchingBandit,
    steps: int,
    *,
    delta: float = 0.05,
    arms: ArrayLike | None = None,
    published: bool = False,
) -> float:
    """Bound Algorithm 1's error ‖P̂ − P‖_F, with probability 1 − δ: the paper's Lemma 6.1.

    The bound is K / √steps, where `steps` must be a whole number of sweeps over `arms`.

    Examples
    --------
    >>> import slb
    >>> round(slb.theory.estimation_bound(slb.listener_bandit(), 32 * 10**8), 2)
    0.07
    """
    error = _error_constant(bandit, delta, arms, published)
    sweep = _sweep_length(bandit.observations, arms)
    if _checks.whole_number("steps", steps) % sweep:
        raise ValueError(f"steps must be whole sweeps, so a multiple of {sweep}, not {steps:,}")
    return error / math.sqrt(steps)


def belief_constants(bandit: SwitchingBandit, *, published: bool = False) -> BeliefConstants:
    """Return L and L_E, which bound the error of a belief that is filtered under P̂ and Ê.

    From one start and on any history, ‖b̂ − b‖₁ ≤ L ‖P̂ − P‖_F + L_E ‖Ê − E‖_max. The published
    pair is L₂ and L₁ of the paper's Proposition E.5, which states L₁ for Bernoulli rewards only.

    Returns
    -------
    transitions, observations : float
        L and L_E, as a named tuple. L_E is infinite if E has a zero.

    Examples
    --------
    >>> import slb
    >>> round(slb.theory.belief_constants(slb.listener_bandit()).transitions)
    20000
    """
    epsilon, n_states = _epsilon(bandit), len(bandit.transitions)
    rarest = float(bandit.observations.probabilities.min())
    inverse_rarest = 1 / rarest if rarest else math.inf
    if published:
        return BeliefConstants(
            _published_lipschitz(n_states, epsilon),
            4 * n_states * (1 / epsilon - 1) ** 2 * inverse_rarest,
        )
    return BeliefConstants(2 / epsilon**2, 2 / epsilon * inverse_rarest)


def regret_bound(
    bandit: SwitchingBandit,
    horizon: int,
    *,
    exploration: float | None = None,
    delta: float = 0.05,
    arms: ArrayLike | None = None,
    published: bool = False,
) -> float:
    """Bound SL-EC's ``"history"`` regret, with probability 1 − δ: the paper's Theorem 6.1.

    `exploration` is T₀, by default the one that makes the bound smallest. The bound is
    proportional to Δ, the largest mean reward less the smallest. The published form assumes
    rewards in [0, 1], so it is multiplied by Δ only if that exceeds 1. With no `exploration`, it
    is the printed 2 T₀, although the published terms add up to 3 T₀.

    Examples
    --------
    >>> import slb
    >>> f"{slb.theory.regret_bound(slb.listener_bandit(), 10**18):.2g}"
    '2.4e+17'
    """
    lipschitz = belief_constants(bandit, published=published).transitions
    error = _error_constant(bandit, delta, arms, published)
    best = _best_exploration(lipschitz, error, horizon)
    length = best if exploration is None else _checks.number("exploration", exploration, low=1)
    total = length + lipschitz * error * horizon / math.sqrt(length)
    spread = float(np.ptp(bandit.observations.means))
    if published:
        return max(spread, 1) * (2 * best if exploration is None else total)
    return spread * (total + _sweep_length(bandit.observations, arms) + 2 / _epsilon(bandit))


def dobrushin_coefficient(transitions: ArrayLike) -> float:
    """Return ρ, half the largest ℓ₁ distance between two rows of P.

    One step of the chain multiplies the ℓ₁ distance between two distributions by at most ρ.

    Examples
    --------
    >>> import slb
    >>> round(slb.theory.dobrushin_coefficient([[0.9, 0.1], [0.3, 0.7]]), 3)
    0.6
    """
    return 1 - _overlap(chain.transition_matrix(transitions))


def estimator_constants(bandit: SwitchingBandit) -> EstimatorConstants:
    """Return the two constants that the paper's appendix D compares, as published.

    Each bounds √steps · ‖P̂ − P‖_F, up to a logarithm, when all arms are pulled equally often.

    Returns
    -------
    pairs, spectral : float
        C_our for Algorithm 1 and C₂′ for the spectral method, as a named tuple. The second is
        infinite if P is singular, since the spectral method then fails.

    Examples
    --------
    >>> import slb
    >>> pairs, spectral = slb.theory.estimator_constants(slb.listener_bandit())
    >>> f"{pairs:.2g}, {spectral:.2g}"
    '2e+03, 5.8e+12'
    """
    gap, observations, transitions = _spectral_gap(bandit), bandit.observations, bandit.transitions
    n_states, stationary = len(transitions), chain.stationary_distribution(transitions)
    rarest = float(stationary.min())
    sigma = _sigma_min(observations, None) / observations.n_arms  # of the paper's B₂ = O / I
    mixing = _mixing(gap, _sweep_length(observations, None))
    pairs = 4 / (sigma**2 * rarest**1.5) * math.sqrt(n_states / mixing)
    if np.linalg.matrix_rank(transitions) < n_states:
        return EstimatorConstants(pairs, math.inf)

    # The law of two symbols two steps apart is B₂ diag(π) P² B₂ᵀ. With B₂ = QR, the S × S matrix
    # below has the same nonzero singular values.
    _, factor = np.linalg.qr(observations.matrix / observations.n_arms)
    law = factor @ (stationary[:, None] * transitions @ transitions) @ factor.T
    spectral = 16 * (2 * math.sqrt(2) + 1) / (sigma * math.sqrt(rarest))
    spectral *= n_states + 21 * n_states**1.5 / float(np.linalg.norm(law, -2))
    spectral *= 1 + 8 * math.sqrt(2) / (rarest**2 * sigma**3) + 256 / (rarest**3 * sigma**2)
    return EstimatorConstants(pairs, spectral)


def _best_exploration(lipschitz: float, error: float, horizon: int) -> float:
    """Return the T₀ that minimises T₀ + L K T / √T₀."""
    return (lipschitz * error * _checks.whole_number("horizon", horizon) / 2) ** (2 / 3)


def _error_constant(
    bandit: SwitchingBandit, delta: float, arms: ArrayLike | None, published: bool
) -> float:
    """Return K, such that ‖P̂ − P‖_F ≤ K / √steps with probability 1 − δ."""
    _epsilon(bandit)
    observations = bandit.observations
    stationary = chain.stationary_distribution(bandit.transitions)
    rarest = float(stationary.min())
    if published:
        start = float((bandit.initial / stationary).max())
        return _published_error(observations, delta, arms, rarest, _spectral_gap(bandit), start)
    sweep = _sweep_length(observations, arms)
    noise = sweep * (1 + math.sqrt(2 * _confidence(sweep, delta)))
    noise /= _mixing(_overlap(bandit.transitions), sweep - 1)
    return (1 + math.sqrt(len(stationary))) * noise / (_sigma_min(observations, arms) ** 2 * rarest)


def _published_error(
    observations: ObservationModel,
    delta: float,
    arms: ArrayLike | None,
    rarest: float,
    gap: float,
    start: float,
) -> float:
    """Return the paper's K, from π_min, 1 − λ and C = max ν / π."""
    sweep = _sweep_length(observations, arms)
    variance = (start + _confidence(start * sweep / 2, delta)) / _mixing(gap, sweep)
    noise = 2 * sweep * math.sqrt(observations.n_states * variance)
    return noise / (_sigma_min(observations, arms) ** 2 * rarest)


def _published_lipschitz(n_states: int, epsilon: float) -> float:
    return 4 * n_states * (1 - epsilon) ** 2 / epsilon**3 + math.sqrt(n_states)


def _epsilon(bandit: SwitchingBandit) -> float:
    """Return ε, the smallest entry of P, if the bounds can use it."""
    require_bandit(bandit)
    require_outcomes(bandit.observations, "each bound")
    name = "the bounds need every entry of P to be at least some ε > 0, so the smallest"
    return _checks.number(name, bandit.transitions.min(), low=MIN_EPSILON)


def _spectral_gap(bandit: SwitchingBandit) -> float:
    """Return 1 − λ. It is at least Sε, which takes over where λ rounds to 1."""
    floor = _epsilon(bandit) * len(bandit.transitions)
    return max(1 - chain.second_eigenvalue(bandit.transitions), floor)


def _overlap(transitions: FloatArray) -> float:
    """Return 1 − ρ, the least mass that two rows share."""
    return min(1.0, *(float(np.minimum(row, transitions).sum(axis=1).min()) for row in transitions))


def _mixing(gap: float, steps: int) -> float:
    """Return 1 − (1 − gap)^steps, accurately even for a tiny gap."""
    return -math.expm1(steps * math.log1p(-gap)) if gap < 1 else 1.0


def _confidence(events: float, delta: float) -> float:
    """Return log(events / δ), the factor that a union bound adds."""
    if not 0 < _checks.number("delta", delta, low=-math.inf) < 1:
        raise ValueError(
            f"delta, the probability of failure, must be above 0 and below 1, not {delta}"
        )
    return math.log(events) - math.log(delta)


def _sweep_length(observations: ObservationModel, arms: ArrayLike | None) -> int:
    return 2 * len(labels.arm_subset(arms, observations.arm_names)) ** 2


def _sigma_min(observations: ObservationModel, arms: ArrayLike | None) -> float:
    chosen = labels.arm_subset(arms, observations.arm_names)
    return require_identified(observations, chosen).sigma_min
