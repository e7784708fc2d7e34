"""Baum–Welch with arms: EM for P, the first state's distribution ν, and the rewards together.

It differs from Baum–Welch for an ordinary hidden Markov model in one way: each state has a reward
distribution for each arm, and a step counts only towards the arm that was pulled. A `Family` has
all that depends on the kind of distribution. `BaumWelch.run` is the plain algorithm, and
`optimise` converges to one of its fixed points faster.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from slb._checks import FloatArray
from slb._support.progress import Report, no_report
from slb.estimation.acceleration import ArrayCoordinates, Iterate, SquareRoots, accelerate
from slb.estimation.em import dirichlet_log_prior, expected_counts, split_chain
from slb.fitting.families import PSEUDO_COUNT, Family
from slb.inference.smoother import forward_backward
from slb.model import normalise_rows
from slb.model.log import Log

MAX_STATES = 30
TOLERANCE = 0.01  # on the gradient, in units in which a standard error is at least ½


class Parts(NamedTuple):
    """One value for each part of a model: its parameters, its statistics or its pseudo-counts."""

    chain: Any  # (S + 1, S): the rows of P, and then ν
    emissions: Any  # (S, I, …): the reward distribution of each of S states and I arms


@dataclass
class BaumWelch:
    """Baum–Welch on one log. The parameters and the statistics of its iterates are `Parts`."""

    family: Family
    steps: Log
    pseudo_counts: Parts = Parts(PSEUDO_COUNT, PSEUDO_COUNT)  # noqa: RUF009
    report: Report = no_report  # a progress callback, which may raise to cancel the fit

    def run(self, parameters: Parts, iterations: int) -> Iterate:
        """Plain Baum–Welch. No iteration lowers the log posterior."""
        current = self.e_step(parameters)
        for _ in range(iterations):
            current = self.e_step(self.m_step(current))
        return current

    def e_step(self, parameters: Parts) -> Iterate:
        """Smooth the log, and sum its statistics with the smoothed beliefs as weights."""
        self.report(1)
        family, steps, pseudo_counts = self.family, self.steps, self.pseudo_counts
        likelihoods = family.likelihoods(parameters.emissions, steps)
        smoothed = forward_backward(*split_chain(parameters.chain), likelihoods, steps.starts)
        statistics = Parts(
            expected_counts(parameters.chain, smoothed, steps.starts) + pseudo_counts.chain,
            family.statistics(
                parameters.emissions, steps, smoothed.beliefs, pseudo_counts.emissions
            ),
        )
        log_scale = float(likelihoods.log_scales[likelihoods.rows].sum())
        log_likelihood = smoothed.log_normaliser + log_scale
        log_prior = dirichlet_log_prior(parameters.chain, pseudo_counts.chain)
        log_prior += family.log_prior(parameters.emissions, pseudo_counts.emissions)
        return Iterate(parameters, statistics, log_likelihood, log_likelihood + log_prior)

    def m_step(self, current: Iterate) -> Parts:
        """Estimate each part as if the expected statistics had been observed."""
        chain = normalise_rows(current.statistics.chain)
        emissions = self.family.m_step(current.parameters.emissions, current.statistics.emissions)
        return Parts(chain, emissions)

    def optimise(self, start: Iterate, max_iterations: int = 1_000, min_gain: float = 0) -> Iterate:
        """Accelerated Baum–Welch, from an iterate to the nearby maximum.

        It stops early once ten iterations have together gained less than `min_gain`.
        """
        log_posteriors: list[float] = []

        def gains_too_little(best: Iterate) -> bool:
            log_posteriors.append(best.log_posterior)
            return len(log_posteriors) > 10 and best.log_posterior - log_posteriors[-11] < min_gain

        best, _ = accelerate(
            self.e_step,
            start,
            ModelCoordinates(self.family, start),
            should_stop=gains_too_little,
            max_iterations=max_iterations,
            memory=30,
            tolerance=TOLERANCE,
        )
        return best

    def random_parameters(self, n_states: int, sticky: bool, rng: np.random.Generator) -> Parts:
        """Draw a starting point. A `sticky` one keeps its state with probability 0.9 or more."""
        transitions = rng.dirichlet(np.ones(n_states), n_states)
        if sticky:
            transitions = 0.9 * np.eye(n_states) + 0.1 * transitions
        chain = np.vstack([transitions, np.full(n_states, 1 / n_states)])
        return Parts(chain, self.family.random_parameters(n_states, rng))


class ModelCoordinates:
    """Maps L-BFGS's flat vector to `Parts`. The chain comes first in it, and then the emissions."""

    def __init__(self, family: Family, start: Iterate) -> None:
        parameters, statistics = start.parameters, start.statistics
        self.chain = ArrayCoordinates(SquareRoots(), parameters.chain, statistics.chain)
        self.emissions = ArrayCoordinates(family, parameters.emissions, statistics.emissions)
        self.origin = np.concatenate([self.chain.origin, self.emissions.origin])
        self.chain_size = len(self.chain.origin)

    def parameters(self, point: FloatArray) -> Parts:
        chain = self.chain.parameters(point[: self.chain_size])
        return Parts(chain, self.emissions.parameters(point[self.chain_size :]))

    def gradient(self, point: FloatArray, statistics: Parts) -> FloatArray:
        chain = self.chain.gradient(point[: self.chain_size], statistics.chain)
        emissions = self.emissions.gradient(point[self.chain_size :], statistics.emissions)
        return np.concatenate([chain, emissions])
