"""A rival to switching, in which nothing changes within a sequence.

Each sequence has its own mixture of the states, and each of its steps draws a state from that
mixture independently. The book calls a mixture's weights a *blend*. Sequences differ, so a step
does predict the next step, but no better than it predicts any other. The blends lie on a grid,
whose corners are the sequences that stay in one state.
"""

from typing import Any

import numpy as np
import scipy

from slb import _checks
from slb._checks import BoolArray, FloatArray
from slb.estimation.acceleration import Iterate
from slb.estimation.em import split_chain
from slb.fitting.baum_welch import BaumWelch
from slb.inference.smoother import forward_backward
from slb.model import Likelihoods, normalise_rows

GRID_SIZE = 100

Sparse = Any  # a scipy.sparse.csr_array; naming it here would import that module


def blend_grid(n_states: int, likelihoods: Likelihoods, starts: BoolArray) -> FloatArray:
    """Return the corners and other blends, of shape (K, S). A very long log gets fewer."""
    count = np.clip(10**7 // max(len(likelihoods.table), int(starts.sum())), 5, GRID_SIZE)
    return np.vstack([np.eye(n_states), _checks.generator(0).dirichlet([0.7] * n_states, count)])


def count_rows(likelihoods: Likelihoods, starts: BoolArray) -> Sparse:
    """Count how often each sequence has each row of the table, since order does not matter here."""
    sequence = starts.cumsum() - 1
    places = sequence, likelihoods.rows[: len(starts)]
    shape = sequence[-1] + 1, len(likelihoods.table)
    return scipy.sparse.csr_array((np.ones(len(starts)), places), shape=shape)


def e_step(
    counts: Sparse, likelihoods: Likelihoods, blends: FloatArray, shares: FloatArray
) -> tuple[float, FloatArray]:
    """Return the log-likelihood if blends have these `shares`, and each sequence's posterior."""
    with np.errstate(divide="ignore", invalid="ignore"):
        joint = counts @ np.log(likelihoods.table @ blends.T) + np.log(shares)
        totals = scipy.special.logsumexp(joint, axis=1, keepdims=True)
        log_scales = counts.data @ likelihoods.log_scales[counts.indices]
        return float(totals.sum() + log_scales), np.exp(joint - totals)


def fit_shares(counts: Sparse, likelihoods: Likelihoods, blends: FloatArray) -> FloatArray:
    """Find by EM how common each blend is. The prior spreads one sequence evenly over them."""
    shares = np.full(len(blends), 1 / len(blends))
    # Under equal shares, a sequence's posterior is proportional to its likelihood for each blend.
    by_blend = np.nan_to_num(e_step(counts, likelihoods, blends, shares)[1])
    for _ in range(100):
        normalisers = np.maximum(by_blend @ shares, 1e-300)
        expected = shares * (by_blend.T @ (1 / normalisers)) + 1 / len(blends)
        shares = expected / expected.sum()
    return shares


def maximum_log_likelihood(baum_welch: BaumWelch, start: Iterate) -> float:
    """Fit the blends, their shares and the rewards by EM, starting from a switching model."""
    family, steps, rewards = baum_welch.family, baum_welch.steps, start.parameters.emissions
    likelihoods, n_states = family.likelihoods(rewards, steps), len(rewards)
    chain = split_chain(start.parameters.chain)
    overall_blend = forward_backward(*chain, likelihoods, steps.starts).beliefs.mean(axis=0)
    grid = blend_grid(n_states, likelihoods, steps.starts)
    blends = np.vstack([overall_blend, grid[: n_states + min(30, steps.starts.sum())]])
    counts = count_rows(likelihoods, steps.starts)
    shares, best = fit_shares(counts, likelihoods, blends), -np.inf
    for _ in range(100):
        baum_welch.report(1)
        log_likelihood, posterior = e_step(counts, likelihoods, blends, shares)
        if log_likelihood < best + 0.02:
            return max(log_likelihood, best)
        best, shares = log_likelihood, posterior.mean(axis=0)
        # Steps with the same row of the table get one belief, which is the average of theirs.
        weights = counts.T @ posterior
        weights /= np.maximum(likelihoods.table @ blends.T, 1e-300)
        beliefs = normalise_rows(likelihoods.table * (weights @ blends))[likelihoods.rows]
        blends = normalise_rows(blends * (weights.T @ likelihoods.table))
        rewards = family.m_step(rewards, family.statistics(rewards, steps, beliefs, 1e-3))
        likelihoods = family.likelihoods(rewards, steps)
    return best
