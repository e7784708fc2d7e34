"""The smoother, or forward–backward algorithm: the distribution of each state, given all rewards.

The forward pass is the filter. It gives the filtered beliefs fₜ and the normalisers cₜ. With ℓₜ
for the likelihoods of step t and ∘ for the product entry by entry, the backward pass is

    βₜ = P (ℓₜ₊₁ ∘ βₜ₊₁) / cₜ₊₁,  from β = 1 at the last step of a sequence.

The smoothed belief is then γₜ = fₜ ∘ βₜ. This is Rabiner's (1989) scaled recursion.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from slb._checks import BoolArray, FloatArray, IntArray
from slb._support.compiled import kernel, unsigned
from slb._support.progress import spans
from slb.inference import logarithms
from slb.inference.filter import forward, log_and_likelihoods, predict, refuse_impossible
from slb.model import Likelihoods, SwitchingBandit
from slb.model.chain import draw
from slb.model.log import Log


class Smoothed(NamedTuple):
    """The result of the forward and backward passes."""

    beliefs: FloatArray  # (T, S): γₜ
    log_normaliser: float  # Σₜ log cₜ: the log-likelihood, less the likelihoods' `log_scales`
    gradient: FloatArray  # (S, S): ∂ log-likelihood / ∂P. P ∘ gradient = Σₜ ξₜ, the expected counts


def forward_backward(
    transitions: FloatArray, initial: FloatArray, likelihoods: Likelihoods, starts: BoolArray
) -> Smoothed:
    """Smooth a log. `starts` is true at the first step of each sequence."""
    filtered, normalisers = forward(transitions, initial, likelihoods, starts)
    # The beliefs start as fₜ. The backward pass multiplies them by βₜ in place, to give γₜ.
    smoothed = Smoothed(filtered, log_of_product(normalisers), np.zeros(transitions.shape))
    beta, transposed = np.ones(len(initial)), transitions.T.copy()
    # Compiled code cannot be interrupted, so a long log is done in spans of steps.
    for span in reversed(spans(len(starts), cost=2 * transitions.size)):
        _backward(transposed, likelihoods, starts, normalisers, span, beta, smoothed)
    return smoothed


@kernel
def log_of_product(probabilities: FloatArray) -> float:
    """Multiply, which is faster than taking each logarithm. Scaling by 2⁹⁰⁰ prevents underflow."""
    product, scalings = 1.0, 0
    for probability in probabilities:
        product *= probability
        while 0 < product < 1:
            product, scalings = product * 2.0**900, scalings + 1
    return np.log(product) - scalings * np.log(2.0**900)


@kernel
def _backward(
    transposed: FloatArray,
    likelihoods: Likelihoods,
    starts: BoolArray,
    normalisers: FloatArray,
    span: tuple[int, int],
    beta: FloatArray,
    out: Smoothed,
) -> None:
    """Update `out` for a span of steps. `beta` carries β from each span to the one before it."""
    n_states = len(beta)
    weighted = np.empty(n_states)  # ℓₜ₊₁ ∘ βₜ₊₁ / cₜ₊₁
    for t in range(span[1] - 1, span[0] - 1, -1):
        t = unsigned(t)  # the same number, for faster indexing
        if t + 1 == len(starts) or starts[t + 1]:  # the last step of a sequence
            for i in range(n_states):
                beta[i] = 1
            continue
        row, reciprocal = unsigned(likelihoods.rows[t + 1]), 1 / normalisers[t + 1]
        for j in range(n_states):
            weighted[j] = likelihoods.table[row, j] * reciprocal * beta[j]
        predict(weighted, transposed, beta)  # β = weighted @ Pᵀ, which is P @ weighted
        for i in range(n_states):
            filtered = out.beliefs[t, i]
            for j in range(n_states):
                out.gradient[i, j] += filtered * weighted[j]
            out.beliefs[t, i] = filtered * beta[i]


def sample_states(
    transitions: FloatArray,
    initial: FloatArray,
    likelihoods: Likelihoods,
    starts: BoolArray,
    rng: np.random.Generator,
) -> IntArray:
    """Draw a path of states from its posterior: filter forwards, and then sample backwards."""
    filtered = forward(transitions, initial, likelihoods, starts).beliefs
    return _sample_backwards(filtered, transitions.copy(), starts, rng)


@kernel
def _sample_backwards(
    filtered: FloatArray, transitions: FloatArray, starts: BoolArray, rng: np.random.Generator
) -> IntArray:
    """Draw sₜ ∝ fₜ ∘ P[:, sₜ₊₁], or from fₜ alone at the last step of a sequence."""
    path, totals = np.zeros(len(starts), dtype=np.int64), np.empty(len(transitions))
    for t in range(len(starts) - 1, -1, -1):
        is_last, total = t + 1 == len(starts) or starts[t + 1], 0.0
        for s in range(len(totals)):
            total += filtered[t, s] * (1.0 if is_last else transitions[s, path[t + 1]])
            totals[s] = total
        path[t] = draw(totals, rng.random() * total)
    return path


def smooth_beliefs(
    bandit: SwitchingBandit,
    arms: ArrayLike | Log,
    rewards: ArrayLike | None = None,
    *,
    lengths: ArrayLike | None = None,
    sequences: ArrayLike | None = None,
) -> FloatArray:
    """Return the probability of each state at step t, given the whole of its sequence.

    The arguments and the shape of the result are those of `filter_beliefs`.

    Examples
    --------
    >>> import slb
    >>> slb.smooth_beliefs(slb.listener_bandit(), ["dance", "dance"], [1, 1]).round(2)[0]
    array([0.02, 0.02, 0.96])
    """
    steps, likelihoods = log_and_likelihoods(bandit, arms, rewards, lengths, sequences)
    if logarithms.may_underflow(bandit, likelihoods, steps.starts):
        beliefs, log_predictive = logarithms.beliefs(bandit, likelihoods, steps.starts, smooth=True)
        refuse_impossible(bandit.observations, steps, log_predictive)
    else:
        smoothed = forward_backward(bandit.transitions, bandit.initial, likelihoods, steps.starts)
        beliefs = smoothed.beliefs
    return steps.in_row_order(beliefs)
