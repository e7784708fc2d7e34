"""The filter, or forward algorithm: correct the belief by each reward, then predict the next state.

Those two updates come first. `forward` repeats them over a log, and a `Tracker` one step at a time.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from slb import _checks
from slb._checks import BoolArray, FloatArray, IntArray
from slb._support.compiled import inlined, kernel, unsigned
from slb._support.progress import spans
from slb.inference import logarithms
from slb.model import Likelihoods, RewardLaw, SwitchingBandit, checked_steps
from slb.model.log import Log


@inlined
def correct(belief: FloatArray, likelihood: FloatArray, out: FloatArray) -> float:
    """Bayes' rule: set ``out ∝ belief ∘ likelihood``, and return the normaliser."""
    normaliser = 0.0
    for s in range(len(belief)):
        normaliser += belief[s] * likelihood[s]
    if normaliser > 0:
        for s in range(len(belief)):
            out[s] = belief[s] * likelihood[s] / normaliser
    return normaliser


@inlined
def predict(belief: FloatArray, transitions: FloatArray, out: FloatArray) -> None:
    """Let the chain move: set ``out = belief @ transitions``, without the cost of calling BLAS."""
    if len(out) < 12:
        for j in range(len(out)):
            total = 0.0
            for i in range(len(belief)):
                total += belief[i] * transitions[i, j]
            out[j] = total
    else:  # the same sums; for long rows, this order lets the processor vectorise them
        for j in range(len(out)):
            out[j] = 0
        for i in range(len(belief)):
            weight = belief[i]
            for j in range(len(out)):
                out[j] += weight * transitions[i, j]


class Filtered(NamedTuple):
    """The result of the forward pass."""

    beliefs: FloatArray  # (T, S): fₜ, the distribution of the state given steps 0 to t
    normalisers: FloatArray  # (T,): cₜ, the step's probability given its past, over its row's scale


def forward(
    transitions: FloatArray, initial: FloatArray, likelihoods: Likelihoods, starts: BoolArray
) -> Filtered:
    """Filter a log. `starts` is true at the first step of each sequence."""
    steps, n_states = len(starts), len(initial)
    _require_memory(steps, n_states)
    filtered = Filtered(np.empty((steps, n_states)), np.empty(steps))
    for span in spans(steps, cost=n_states**2):
        # Numba would compile a second version for read-only arrays, so it is given copies.
        _forward(transitions.copy(), initial.copy(), likelihoods, starts, span, filtered)
    return filtered


def _require_memory(steps: int, n_states: int) -> None:
    _checks.require_memory(f"a log of {steps:,} steps with {n_states} states", steps * n_states)


@kernel
def _forward(
    transitions: FloatArray,
    initial: FloatArray,
    likelihoods: Likelihoods,
    starts: BoolArray,
    span: tuple[int, int],
    out: Filtered,
) -> None:
    predicted = np.empty(len(initial))
    for t in range(span[0], span[1]):
        t = unsigned(t)
        if starts[t]:
            for s in range(len(predicted)):
                predicted[s] = initial[s]
        else:
            predict(out.beliefs[t - 1], transitions, predicted)
        likelihood = likelihoods.table[unsigned(likelihoods.rows[t])]
        out.normalisers[t] = correct(predicted, likelihood, out.beliefs[t])


def filter_beliefs(
    bandit: SwitchingBandit,
    arms: ArrayLike | Log,
    rewards: ArrayLike | None = None,
    *,
    lengths: ArrayLike | None = None,
    sequences: ArrayLike | None = None,
) -> FloatArray:
    """Return the probability of each state at step t, given steps 0 to t.

    Parameters
    ----------
    bandit : SwitchingBandit
        The model. Each sequence starts from ``bandit.initial``.
    arms : array of shape (T,), or DataFrame
        The arms pulled, by label. Integers are positions, unless the model's arms are labelled
        with numbers. A table from `read_log` takes the place of `arms`, `rewards` and `sequences`.
    rewards : array of shape (T,)
        The reward values received. NaN is a reward that was not recorded: time passes, and
        nothing is learned. The arm of such a step may be missing too.
    lengths : array of int, optional
        The lengths of the independent sequences that make up the log, in order. By default the
        log is one sequence.
    sequences : array of shape (T,), optional
        In place of `lengths`, a label on each row, such as a user or a day. Sequences may be
        interleaved, and the result keeps the order of the rows.

    Returns
    -------
    array of shape (T, S)
        Row t is the filtered belief fₜ. The belief before the next pull is fₜ P.

    Examples
    --------
    >>> import slb
    >>> slb.filter_beliefs(slb.listener_bandit(), ["dance", "dance"], [1, 1]).round(2)
    array([[0.1 , 0.1 , 0.8 ],
           [0.02, 0.02, 0.96]])
    """
    steps, likelihoods = log_and_likelihoods(bandit, arms, rewards, lengths, sequences)
    beliefs, log_predictive = filter_exactly(bandit, likelihoods, steps.starts)
    refuse_impossible(bandit.observations, steps, log_predictive)
    return steps.in_row_order(beliefs)


def log_likelihood(
    bandit: SwitchingBandit,
    arms: ArrayLike | Log,
    rewards: ArrayLike | None = None,
    *,
    lengths: ArrayLike | None = None,
    sequences: ArrayLike | None = None,
) -> float:
    """Return the natural logarithm of the probability, or density, of the rewards given the arms.

    The arguments are those of `filter_beliefs`.

    Examples
    --------
    >>> import slb
    >>> round(slb.log_likelihood(slb.listener_bandit(), ["hits"], [0.5]), 3)  # log ½
    -0.693
    """
    steps, likelihoods = log_and_likelihoods(bandit, arms, rewards, lengths, sequences)
    _, log_predictive = filter_exactly(bandit, likelihoods, steps.starts)
    refuse_impossible(bandit.observations, steps, log_predictive)
    return float(log_predictive.sum())


def filter_exactly(
    bandit: SwitchingBandit, likelihoods: Likelihoods, starts: BoolArray
) -> tuple[FloatArray, FloatArray]:
    """Return the filtered beliefs, and the log probability of each step given its past.

    The first impossible step has −∞, and what follows it means nothing.
    """
    if logarithms.may_underflow(bandit, likelihoods, starts):
        return logarithms.beliefs(bandit, likelihoods, starts, smooth=False)
    filtered, normalisers = forward(bandit.transitions, bandit.initial, likelihoods, starts)
    return filtered, np.log(normalisers) + likelihoods.log_scales[likelihoods.rows]


def predicted_beliefs(
    bandit: SwitchingBandit, filtered: FloatArray, starts: BoolArray
) -> FloatArray:
    """Return the belief *before* each step's reward."""
    beliefs = np.roll(filtered, 1, axis=0) @ bandit.transitions
    beliefs[starts] = bandit.initial
    return beliefs


def log_and_likelihoods(
    bandit: SwitchingBandit, *log: ArrayLike | Log | None
) -> tuple[Log, Likelihoods]:
    """Check a user's bandit and log: the arms, rewards, lengths and sequences."""
    _checks.instance("bandit", bandit, SwitchingBandit)
    steps = checked_steps(bandit.observations, *log)
    _require_memory(len(steps), bandit.observations.n_states)
    if bandit.context and steps.offsets is None:
        steps = bandit.context.applied(steps)
    return steps, possible_likelihoods(bandit.observations, steps)


def possible_likelihoods(law: RewardLaw, steps: Log) -> Likelihoods:
    """Return the likelihoods of a user's log, which must have no reward that no state gives."""
    likelihoods = law.likelihoods(steps.arms, steps.outcomes, steps.offsets)
    if likelihoods.log_scales.min() == -np.inf:
        refuse_impossible(law, steps, likelihoods.log_scales[likelihoods.rows])
    return likelihoods


def refuse_impossible(law: RewardLaw, steps: Log, log_predictive: FloatArray) -> None:
    """Name the first step that the model rules out, if there is one."""
    if (impossible := ~np.isfinite(log_predictive)).any():
        step = impossible.argmax()
        raise ValueError(
            f"step {steps.rows[step]} has probability zero under the model: "
            f"{law.arm_names[steps.arms[step]]!r} cannot give {steps.rewards[step]:g} "
            "in any state that is possible then"
        )


class Tracker(NamedTuple):
    """The belief b before the next pull, for a policy, which must carry on after any outcome."""

    belief: FloatArray  # (S,)
    filtered: FloatArray  # (S,), working space
    transitions: FloatArray  # (S, S)


@inlined
def advance(tracker: Tracker, likelihood: FloatArray) -> None:
    """Correct the belief by one outcome, then predict the next state."""
    belief = tracker.belief
    if correct(belief, likelihood, tracker.filtered) == 0:
        # The policy's model thought this impossible, so drop the past and trust the outcome alone.
        for s in range(len(belief)):
            belief[s] = 1 / len(belief)
        correct(belief, likelihood, tracker.filtered)
    predict(tracker.filtered, tracker.transitions, belief)


def track(
    transitions: FloatArray, *, initial: FloatArray | None = None, past: Likelihoods | None = None
) -> Tracker:
    """Start a belief at `initial`, by default uniform, and filter the `past`."""
    size = len(transitions)
    belief = np.full(size, 1 / size) if initial is None else initial.copy()
    tracker = Tracker(belief, np.zeros(size), transitions.copy())
    if past is not None:
        for first, stop in spans(len(past.rows), cost=size**2):
            _advance_over(tracker, past.table, past.rows[first:stop])
    return tracker


@kernel
def _advance_over(tracker: Tracker, table: FloatArray, rows: IntArray) -> None:
    for row in rows:
        advance(tracker, table[row])
