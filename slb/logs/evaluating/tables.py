"""Filling in what the other arms would have paid, so that a policy can pull for itself.

A hidden Markov model is fitted to the log, and a path of states is drawn from its posterior. An arm
that was not pulled then gets a reward that it really paid, at another step in the same state.
If an arm's neighbouring rewards are more alike than the states explain, as in a smooth drift, then
that step is often the arm's nearest pull. With a context, it is a step at which the model expects
about as much of that arm.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from slb import _checks
from slb._checks import FloatArray, IntArray
from slb.inference.filter import log_and_likelihoods
from slb.inference.smoother import sample_states
from slb.logs.evaluating.in_context import means_by_step
from slb.logs.fit import rough_models
from slb.model import SwitchingBandit
from slb.model.context import context_of
from slb.model.log import Log

MAX_STEPS = 100_000  # of a longer log, only so many are filled in
MAX_ENTRIES = 4 * 10**6
LEVELS = 8  # of the expected reward, in each standard deviation of the rewards


def excerpt(log: Log) -> Log:
    """Return the steps to fill in, which are the first ones with a reward, and any between."""
    steps = min(MAX_STEPS, MAX_ENTRIES // len(log.arm_names))
    return log[: np.flatnonzero(log.recorded())[:steps][-1] + 1]


def filled_tables(
    log: Log, seed: int, bandit: SwitchingBandit | None = None, context: Sequence[str] = ()
) -> Iterator[FloatArray]:
    """Yield one table after another, of shape (T, I). Each has the log's own rewards in place.

    Without a `bandit`, one is fitted when the first table is asked for.
    """
    bandit = bandit or rough_models(log, context, seed)[0]
    _, likelihoods = log_and_likelihoods(bandit, log)
    rng, law = _checks.generator((seed, 1)), bandit.observations
    levels = np.zeros((len(log), law.n_arms), dtype=int)
    if bandit.context:
        offsets = bandit.context.offsets(context_of(log, bandit.context.names))
        means = means_by_step(law, offsets, bandit.context.scores).mean(axis=1)
        levels = (LEVELS * (means - means.mean(axis=0)) / (np.nanstd(log.rewards) or 1)).astype(int)
    while True:
        states = sample_states(bandit.transitions, bandit.initial, likelihoods, log.starts, rng)
        yield _fill(log, states[:, None] + law.n_states * levels, rng)


def _fill(log: Log, kinds: IntArray, rng: np.random.Generator) -> FloatArray:
    """Fill each arm's column from its pulls at steps of the same kind. `kinds` is (T, I)."""
    recorded, table = log.recorded(), np.empty((len(log), len(log.arm_names)))
    rewards, steps = pd.Series(log.rewards), np.arange(len(log))
    residuals = rewards - rewards.groupby([kinds[steps, log.arms], log.arms]).transform("mean")
    previous = residuals.groupby(log.arm_groups).shift()
    persistence = (residuals * previous).mean() / (residuals.var() + 1e-300)
    for arm in range(table.shape[1]):
        pulled = recorded & (log.arms == arm)
        for kind in np.unique(kinds[:, arm]):
            alike = kinds[:, arm] == kind
            # If the arm was never pulled at such a step, any of its rewards will do, or else any.
            donors = next(each for each in (pulled & alike, pulled, recorded) if each.any())
            table[alike, arm] = rng.choice(log.rewards[donors], alike.sum())
        if pulled.any():
            pulls = steps[pulled]
            nearest = pulls[np.searchsorted((pulls[1:] + pulls[:-1]) / 2, steps)]
            is_copied = pulled | (rng.random(len(log)) < persistence)
            table[is_copied, arm] = log.rewards[nearest[is_copied]]
    return table
