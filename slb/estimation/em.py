"""EM for the transition matrix P, when the emission (reward) distributions are known.

The E-step runs forward-backward on the recorded arms and rewards under the current P, and finds the
expected number of each transition. The M-step normalises those counts. `TransitionEM.run` is that
loop, and `optimise` converges to one of its fixed points faster.

The parameters are one array, called the *chain*. It is P, of shape (S, S). If the distribution ν of
a sequence's first state is estimated too, ν is an extra last row, and the shape is (S + 1, S).
"""

from dataclasses import dataclass

import numpy as np

from slb._checks import BoolArray, FloatArray
from slb._support.progress import Report, no_report, one_blas_thread
from slb.estimation.acceleration import FLOOR, ArrayCoordinates, Iterate, SquareRoots, accelerate
from slb.inference.smoother import Smoothed, forward_backward
from slb.model import Likelihoods, normalise_rows

MAX_GROWTH = 0.05  # a tolerance: the largest relative increase of an entry in one more EM step


@dataclass
class TransitionEM:
    """EM on one log. The statistics of its iterates are expected counts, in the chain's shape."""

    likelihoods: Likelihoods  # of each step in each state. They do not depend on P
    starts: BoolArray  # true at the first step of each sequence
    pseudo_count: float | FloatArray = 0  # added to the counts, which is a Dirichlet prior
    report: Report = no_report  # a progress callback, which may raise to cancel the fit

    def run(self, chain: FloatArray, iterations: int) -> Iterate:
        """Plain EM. No iteration lowers the log posterior."""
        current = self.e_step(chain)
        for _ in range(iterations):
            current = self.e_step(self.m_step(current))
        return current

    def e_step(self, chain: FloatArray) -> Iterate:
        """Count the transitions that are expected under `chain`, given the log."""
        self.report(1)
        smoothed = forward_backward(*split_chain(chain), self.likelihoods, self.starts)
        counts = expected_counts(chain, smoothed, self.starts) + self.pseudo_count
        log_likelihood = smoothed.log_normaliser  # up to a constant that does not depend on P
        log_prior = dirichlet_log_prior(chain, self.pseudo_count)
        return Iterate(chain, counts, log_likelihood, log_likelihood + log_prior)

    def m_step(self, current: Iterate) -> FloatArray:
        """Estimate the chain as if the expected counts had been observed."""
        return normalise_rows(current.statistics) + FLOOR

    @one_blas_thread()
    def optimise(self, chain: FloatArray, tolerance: float, max_iterations: int = 1_000) -> Iterate:
        """Accelerated EM. It restarts L-BFGS until one more EM step would change little.

        That is, it would move no count by `tolerance` standard errors, and raise no probability by
        the share `MAX_GROWTH` of its value.
        """

        def residuals_are_small(current: Iterate) -> bool:
            residuals, fitted = _residual_counts(current)
            return bool((abs(residuals) / np.sqrt(fitted)).max() < tolerance)

        def has_converged(current: Iterate) -> bool:
            return residuals_are_small(current) and not _should_grow(current).any()

        current, iterations = self.e_step(chain), 0
        while not has_converged(current) and iterations < max_iterations:
            # L-BFGS works on square roots, where the gradient vanishes at a probability of zero
            # even if that is no maximum. So entries that should grow start with an extra ½ count.
            counts = current.statistics + 0.5 * _should_grow(current) + FLOOR
            start = self.e_step(normalise_rows(counts))
            current, taken = accelerate(
                self.e_step,
                start,
                ArrayCoordinates(SquareRoots(), start.parameters, counts),
                should_stop=residuals_are_small,
                max_iterations=max_iterations - iterations,
                memory=40,
            )
            if taken == 0:  # the line search failed through rounding, and an EM step needs none
                current = self.run(current.parameters, 1)
            iterations += max(taken, 1)
        return current._replace(converged=has_converged(current))


def expected_counts(chain: FloatArray, smoothed: Smoothed, starts: BoolArray) -> FloatArray:
    """Return the expected transitions and, if the chain has ν, the expected first states."""
    transitions, _ = split_chain(chain)
    counts = transitions * smoothed.gradient
    if len(chain) == len(transitions):
        return counts
    firsts = np.flatnonzero(starts)  # positions index a long table faster than a mask does
    return np.vstack([counts, smoothed.beliefs[firsts].sum(axis=0)])


def dirichlet_log_prior(rows: FloatArray, pseudo_count: float | FloatArray) -> float:
    """Return, up to a constant, the log density of the prior that adds these pseudo-counts."""
    return float((pseudo_count * np.log(rows)).sum())


def split_chain(chain: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return P and ν. If the chain has no row for ν, it is uniform."""
    n_states = chain.shape[1]
    initial = chain[n_states] if len(chain) > n_states else np.full(n_states, 1 / n_states)
    return chain[:n_states], initial


def starting_transitions(n_states: int) -> FloatArray:
    """Return the P that half of the time keeps its state, and otherwise draws one uniformly."""
    return (np.eye(n_states) + 1 / n_states) / 2


def _residual_counts(current: Iterate) -> tuple[FloatArray, FloatArray]:
    """Return (expected − fitted, fitted), where a fitted count is a state's visits × P.

    The residuals are zero at a fixed point of EM. The second value is a divisor, so it uses
    visits + 1, which keeps it above zero.
    """
    chain, counts = current.parameters, current.statistics
    visits = counts.sum(axis=1, keepdims=True)
    return counts - visits * chain, (visits + 1) * chain


def _should_grow(current: Iterate) -> BoolArray:
    """Mark the entries that an EM step would multiply by more than 1 + `MAX_GROWTH`."""
    residuals, fitted = _residual_counts(current)
    return residuals / fitted > MAX_GROWTH
