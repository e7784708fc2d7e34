"""Estimating P from a user's log, by any method."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from slb import _checks
from slb._checks import BoolArray, FloatArray, IntArray, read_only
from slb._support.progress import Progress
from slb.estimation.algorithm_1 import estimate_pair_law
from slb.estimation.em import TransitionEM, split_chain, starting_transitions
from slb.estimation.information import observed_information, variances
from slb.estimation.unmixing import unmix_steps
from slb.inference.filter import possible_likelihoods
from slb.model import RewardLaw, checked_steps, normalise_rows, require_identified, require_outcomes
from slb.model.log import Log

MANY_SEQUENCES = 10  # with fewer, their first steps say too little about ν to be worth a fit


@dataclass(frozen=True, eq=False)
class TransitionEstimate:
    """What `estimate_transitions` returns.

    Attributes
    ----------
    transitions : array of shape (S, S)
        The estimate P̂. Every row is a distribution.
    converged : bool
        Whether the search ended at a maximum, which may be a local one in a short log. Always
        true for the methods that do not search.
    initial : array of shape (S,)
        ν, the distribution of a sequence's first state. Maximum likelihood estimates it from ten
        sequences or more. Otherwise it is uniform.
    """

    transitions: FloatArray
    converged: bool
    initial: FloatArray
    _errors: Callable[[], FloatArray] | None = field(default=None, repr=False)

    @cached_property
    def standard_errors(self) -> FloatArray | None:
        """The standard error of each entry, of shape (S, S); None unless by likelihood.

        They come from the observed information, on first use, and take E as exact. P̂ ± 1.96
        standard errors is a 95% interval for entries well away from 0 and 1. NaN marks an entry
        for which the log gives none. The limits are 50 states, and 10¹² for states⁴ × steps.
        """
        return None if self._errors is None else read_only(self._errors())


def estimate_transitions(
    observations: RewardLaw,
    arms: ArrayLike,
    rewards: ArrayLike | None = None,
    *,
    method: str = "likelihood",
    lengths: ArrayLike | None = None,
    sequences: ArrayLike | None = None,
    max_iterations: int = 1_000,
) -> TransitionEstimate:
    """Estimate the transition matrix P from a log, given the observation model.

    Parameters
    ----------
    observations : ObservationModel or ContinuousModel
        The arms in the log must identify its states.
    arms, rewards : array of shape (T,)
        The log, as for `filter_beliefs`.
    method : {"likelihood", "pairs", "steps"}
        Maximum likelihood works on any policy's log. ``"pairs"`` is the paper's Algorithm 1. It
        pairs steps (0, 1), (2, 3), … of each sequence, needs finitely many outcomes, and is
        consistent only if the arms were chosen without looking at rewards. ``"steps"`` unmixes
        each step. It works on any policy's log, if each arm in it identifies the states alone.
    lengths, sequences : array, optional
        The independent sequences that make up the log, as for `filter_beliefs`.
    max_iterations : int
        Where the likelihood's search stops, with a warning.

    Returns
    -------
    TransitionEstimate
        A state of which the log shows nothing gets a warning. Its row is uniform, unless noise
        has filled it.

    Examples
    --------
    >>> import slb
    >>> bandit = slb.listener_bandit()
    >>> run = slb.simulate(bandit, slb.policies.RoundRobin(), 50_000, seed=0)
    >>> fit = slb.estimate_transitions(bandit.observations, run.arms, run.rewards)
    >>> fit.converged, bool(abs(fit.transitions - bandit.transitions).max() < 0.02)
    (True, True)
    """
    if method not in ("likelihood", "pairs", "steps"):
        raise ValueError(f'method must be "likelihood" or "pairs" or "steps", not {method!r}')
    max_iterations = _checks.whole_number("max_iterations", max_iterations)
    steps = checked_steps(observations, arms, rewards, lengths, sequences)
    if method == "likelihood":
        return fit_likelihood(observations, steps, max_iterations)
    return _unmix(observations, steps, method)


def _unmix(observations: RewardLaw, steps: Log, method: str) -> TransitionEstimate:
    model = require_outcomes(observations, f'method="{method}"')
    likelihoods, arms = possible_likelihoods(model, steps), _arms_of(steps)
    if method == "pairs":
        pair_law, noise = estimate_pair_law(model, steps, arms)
    else:
        pair_law, noise = unmix_steps(model, steps)
    empty, shares = pair_law.max(axis=1) < 1e-12, pair_law.sum(axis=1)
    # A state may be absent if its share is within three standard errors of zero, and is more than
    # three below half of an equal share. Or it is only rare. The likelihood can tell which, to
    # within about √T visits.
    doubtful = ~empty & (shares < 3 * noise) & (shares + 3 * noise < 0.5 / len(shares))
    if doubtful.any():
        em = TransitionEM(likelihoods, steps.starts)
        counts = em.optimise(starting_transitions(len(shares)), tolerance=0.1).statistics
        doubtful &= counts.sum(axis=1) < np.sqrt(len(steps.arms))
    _warn_unvisited(model, doubtful, "its row is only noise")
    _warn_unvisited(model, empty, "its row is set to uniform")
    transitions, initial = split_chain(normalise_rows(np.where(empty[:, None], 0, pair_law)))
    return TransitionEstimate(read_only(transitions), True, read_only(initial))


def fit_likelihood(law: RewardLaw, steps: Log, max_iterations: int = 1_000) -> TransitionEstimate:
    """Maximise the likelihood of a checked log."""
    likelihoods = possible_likelihoods(law, steps)
    require_identified(law, _arms_of(steps))
    chain, size = starting_transitions(law.n_states), law.n_states
    if steps.starts.sum() >= MANY_SEQUENCES:
        chain = np.vstack(split_chain(chain))
    prior = 0.5 * (np.arange(len(chain)) == size)[:, None]  # so that no first state is ruled out
    with Progress(None, "rounds") as progress:
        em = TransitionEM(likelihoods, steps.starts, pseudo_count=prior, report=progress)
        fit = em.optimise(chain, tolerance=1e-3, max_iterations=max_iterations)
    counts, converged = fit.statistics, fit.converged
    if not converged:
        warnings.warn(
            f"the likelihood did not converge within max_iterations={max_iterations}", stacklevel=3
        )
    empty = counts.sum(axis=1) < 0.5  # less than half a visit is expected
    _warn_unvisited(law, empty, "its row is set to uniform")
    chain = normalise_rows(np.where(empty[:, None], 0, counts))
    transitions, initial = map(read_only, split_chain(chain))
    errors = partial(_standard_errors, law, steps, chain, empty)
    return TransitionEstimate(transitions, converged, initial, errors)


def _arms_of(steps: Log) -> IntArray:
    recorded = steps.recorded()
    if not recorded.any():
        raise ValueError("every reward of the log is missing")
    return np.flatnonzero(np.bincount(steps.arms[recorded]))


def _warn_unvisited(law: RewardLaw, unvisited: BoolArray, consequence: str) -> None:
    if unvisited.any():
        names = " or ".join(repr(law.state_names[s]) for s in np.flatnonzero(unvisited))
        warnings.warn(f"the log shows no step out of {names}: {consequence}", stacklevel=4)


def _standard_errors(law: RewardLaw, steps: Log, chain: FloatArray, empty: BoolArray) -> FloatArray:
    likelihoods, size = law.likelihoods(steps.arms, steps.outcomes), law.n_states
    information, gradient = observed_information(chain, likelihoods, steps.starts)
    # An entry at zero is held there by the gradient g, not by curvature: its error is about 1 / g.
    counts = chain[:size] * gradient
    outward = np.minimum(gradient - counts.sum(axis=1, keepdims=True), 0) * (counts < 0.5)
    information += np.diag(np.append(outward**2, 0.5 / chain[size:] ** 2))  # and ν has its prior
    visited = np.broadcast_to(~empty[:, None], chain.shape)
    # A maximum on the boundary need not be curved across it. If it is not, hold the zeros fixed.
    for free in (visited, visited & (chain * len(steps.arms) > 1e-3)):
        variance = variances(information, free)
        if variance is not None:
            known = free & ((variance > 0) | (size == 1))
            return np.where(known, np.sqrt(variance), np.nan)[:size]
    warnings.warn("the likelihood is flat at this estimate: no standard errors", stacklevel=4)
    return np.full((size, size), np.nan)
