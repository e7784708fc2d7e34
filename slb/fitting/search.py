"""Fitting states and offsets together, and choosing among the fits by BIC."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd
import scipy

from slb import _checks
from slb._checks import FloatArray
from slb.estimation.acceleration import Iterate
from slb.estimation.em import split_chain
from slb.fitting.baum_welch import BaumWelch, Parts
from slb.fitting.families import PSEUDO_COUNT, Family
from slb.fitting.offsets import Regression
from slb.fitting.restarts import best_restart
from slb.inference.smoother import forward_backward
from slb.model import normalise_rows
from slb.model.context import Context
from slb.model.log import Log

MAX_ROUNDS = 40
RESTARTS = 10
# A search with offsets is always quick: a pass is slower, but they remove many local maxima.
QUICK_RESTARTS = 5
PATIENCE = 2  # a quick search ends once so many more states have not helped


@dataclass(frozen=True)
class Fit:
    """A model of a log. The steps of `baum_welch` carry the offsets of `regression`."""

    baum_welch: BaumWelch
    iterate: Iterate
    regression: Regression | None = None
    handicap: float = 0  # added to its BIC, to compare it with a fit of another family

    @property
    def n_states(self) -> int:
        return len(self.iterate.parameters.emissions)

    @property
    def values(self) -> list[pd.Series]:
        """The columns that it allows for."""
        return self.regression.values if self.regression else []

    @property
    def context(self) -> Context:
        """The effects of those columns, if there are any."""
        assert self.regression is not None
        regression, scores = self.regression, self.baum_welch.family.scores
        # The first feature is the constant.
        return Context(
            regression.columns, regression.coefficients[1:], regression.centre[1:], scores
        )

    @property
    def n_parameters(self) -> int:
        """A column counts as one, since its coefficients are paid for by the `penalty`."""
        return count_parameters(self.baum_welch.family, self.n_states) + len(self.values)

    @cached_property
    def bic(self) -> float:
        penalty = self.n_parameters * np.log(self.baum_welch.steps.recorded().sum())
        penalty += self.regression.penalty if self.regression else 0
        return self.handicap + penalty - 2 * self.iterate.log_likelihood

    @property
    def is_connected(self) -> bool:
        return not self._classes("weak").any()

    @property
    def comes_back(self) -> bool:
        return len(set(self._classes("strong"))) < self.n_states

    @property
    def is_irreducible(self) -> bool:
        """Whether states that all reach each other hold nearly every step."""
        visits = (self.iterate.statistics.chain - PSEUDO_COUNT).sum(axis=0)
        return np.bincount(self._classes("strong"), visits).max() > 0.99 * visits.sum()

    def _classes(self, connection: Literal["weak", "strong"]) -> np.ndarray:
        """Return each state's class, from 0. A class's states reach each other within sequences.

        The connection is "weak" if a move in either direction will do, and "strong" if not.
        """
        moves = self.iterate.statistics.chain[:-1] - PSEUDO_COUNT
        is_seen = moves > 0.8 + 0.02 * self.baum_welch.steps.starts.sum()
        return scipy.sparse.csgraph.connected_components(is_seen, connection=connection)[1]

    @cached_property
    def has_twins(self) -> bool:
        """Whether two states pay so alike that a whole visit cannot tell them apart.

        Such a pair only describes how long one state lasts, which is then not geometric.
        """
        chain, emissions = self.iterate.parameters
        found = self.baum_welch.family.likelihoods(emissions, self.baum_welch.steps)
        logs = found.log_table[found.rows[:100_000]]
        gaps = scipy.spatial.distance.pdist(logs.T, "sqeuclidean") / len(logs)
        leave = 1 - chain.diagonal()
        return bool((gaps < np.minimum(0.1 * gaps.max(initial=0), 2 * leave.mean())).any())

    def needs(self, state: int) -> bool:
        """Whether BIC rises if each move into a state goes straight to the state after it."""
        chain, emissions = self.iterate.parameters
        without = chain * np.where(np.arange(self.n_states) == state, 1e-50, 1)
        without += np.outer(chain[:, state], normalise_rows(without[state]))
        fall = self.iterate.log_likelihood
        fall -= self.baum_welch.e_step(Parts(without, emissions)).log_likelihood
        return bool(fall > (self.n_states - 1) * np.log(len(self.baum_welch.steps)))

    def with_columns(self, values: list[pd.Series]) -> Self:
        """Allow for more columns, starting from this fit."""
        every = [*self.values, *values]
        regression = Regression.of(self.baum_welch.steps, every, self.regression)
        return replace(self, regression=regression).improved()

    def improved(self, tolerance: float = 1) -> Self:
        """Take turns at a Newton step for the offsets, and a few iterations for the rest."""
        fit, family = self, self.baum_welch.family
        for _ in range(MAX_ROUNDS):
            if fit.regression is None:
                break
            found = derivatives(family, fit.iterate.parameters, fit.baum_welch.steps)
            regression = fit.regression.newton_step(*found, family.largest_offset_step)
            steps = fit.baum_welch.steps.replace(
                offsets=np.outer(regression.offsets, family.scores)
            )
            baum_welch = replace(fit.baum_welch, steps=steps)
            iterate = baum_welch.optimise(baum_welch.run(fit.iterate.parameters, 1), 5)
            previous, fit = fit, type(self)(baum_welch, iterate, regression)
            if previous is not self and abs(previous.bic - fit.bic) < tolerance:
                break
        return fit


def derivatives(family: Family, parameters: Parts, steps: Log) -> tuple[FloatArray, FloatArray]:
    """Return the slope and the curvature of each step's expected log-likelihood in its offset."""
    likelihoods = family.likelihoods(parameters.emissions, steps)
    beliefs = forward_backward(*split_chain(parameters.chain), likelihoods, steps.starts).beliefs
    offsets = np.zeros((len(steps), 1)) if steps.offsets is None else steps.offsets

    def expected(change: float) -> FloatArray:
        moved = steps.replace(offsets=offsets + change * family.scores)
        logs = family.likelihoods(parameters.emissions, moved).log_table
        return np.einsum("ts,ts->t", beliefs, logs)

    step = family.small_offset
    down, here, up = map(expected, (-step, 0, step))
    return (up - down) / (2 * step), (2 * here - up - down).clip(min=0) / step**2


def count_parameters(family: Family, n_states: int) -> int:
    """Count the free parameters of the rewards, of P and of ν."""
    return n_states * family.n_parameters + n_states**2 - 1


def least_bic(fits: list[Fit]) -> Fit:
    return min(fits, key=lambda fit: fit.bic)


def chosen(fits: list[Fit]) -> Fit:
    """Return the fit of least BIC among those whose states can be told apart.

    Twins lose only to a fit that has several states too, since they still show that states differ.
    """
    distinct = [fit for fit in fits if not fit.has_twins]
    return least_bic(distinct if any(fit.n_states > 1 for fit in distinct) else fits)


@dataclass
class Search:
    """Fits one log with each number of states, and with or without offsets for its sequences."""

    baum_welch: BaumWelch
    state_counts: list[int]
    seed: np.random.SeedSequence
    people: list[pd.Series]  # each step's sequence; empty if sequences may not have offsets
    is_quick: bool = False

    def run(self, values: list[pd.Series]) -> list[Fit]:
        """Return the best fit of one state, and of each number of states that is worth trying."""
        start = self.baum_welch.random_parameters(1, True, _checks.generator(0))
        one = Fit(self.baum_welch, self.baum_welch.run(start, 2))
        alike = self._from(one.with_columns(values) if values else one, {})
        different = alike[1].with_columns(self.people) if self.people else alike[1]
        if different.bic >= alike[1].bic:
            return list(alike.values())
        fits = self._from(different, alike)
        for count, fit in alike.items():
            fits[count] = self._least_bic([fits.get(count, fit), fit])
        # States that are never left say only how sequences differ, which is the offsets' job.
        kept = (k for k in sorted(fits) if fits[k].is_connected or self.state_counts == [k])
        return [fits[count] for count in kept]

    def _least_bic(self, fits: list[Fit]) -> Fit:
        return least_bic([fit for fit in fits if fit.is_connected or not self.people] or fits)

    def _from(self, one: Fit, alike: dict[int, Fit]) -> dict[int, Fit]:
        """Add states to a fit of one. The fits in which sequences are `alike` are starts too."""
        fits, is_quick = {1: one}, self.is_quick or one.regression is not None
        restarts = QUICK_RESTARTS if is_quick else RESTARTS
        for count in sorted(set(self.state_counts) - {1}):
            restarted = best_restart(one.baum_welch, count, self.seed, restarts)
            tried = [replace(one, iterate=restarted).improved()]
            if count in alike:
                tried += [alike[count].with_columns(self.people)]
            fits[count] = self._least_bic(tried)
            if is_quick and count >= least_bic([*fits.values()]).n_states + PATIENCE:
                break
            if count in alike and alike[count].bic < fits[count].bic and alike[count].is_connected:
                break  # these states leave nothing for the sequences' offsets to explain
        return fits
