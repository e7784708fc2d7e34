"""Filling in what the other arms would have paid, so that a policy can pull for itself.

A hidden Markov model is fitted to the log, and a path of states is drawn from its posterior. An arm
that was not pulled then gets a reward that it really paid, at another step in the same state.
If an arm's neighbouring rewards are more alike than the states explain, as in a smooth drift, then
that step is often the arm's nearest pull.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from slb import _checks
from slb._checks import FloatArray, IntArray
from slb.inference.filter import log_and_likelihoods
from slb.inference.smoother import sample_states
from slb.logs.fit import fit_model
from slb.model import SwitchingBandit
from slb.model.log import Log

MAX_STEPS = 100_000  # of a longer log, only so many are filled in
MAX_ENTRIES = 4 * 10**6


def excerpt(log: Log) -> Log:
    """Return the steps to fill in, which are the first ones with a reward, and any between."""
    steps = min(MAX_STEPS, MAX_ENTRIES // len(log.arm_names))
    return log[: np.flatnonzero(log.recorded())[:steps][-1] + 1]


def filled_tables(
    log: Log, seed: int, bandit: SwitchingBandit | None = None
) -> Iterator[FloatArray]:
    """Yield one table after another, of shape (T, I). Each has the log's own rewards in place.

    Without a `bandit`, one is fitted when the first table is asked for.
    """
    bandit = bandit or fit_model(log, seed=seed).bandit
    _, likelihoods = log_and_likelihoods(bandit, log)
    rng = _checks.generator((seed, 1))
    while True:
        states = sample_states(bandit.transitions, bandit.initial, likelihoods, log.starts, rng)
        yield _fill(log, states, rng)


def _fill(log: Log, states: IntArray, rng: np.random.Generator) -> FloatArray:
    recorded, table = log.recorded(), np.empty((len(log), len(log.arm_names)))
    rewards, steps = pd.Series(log.rewards), np.arange(len(log))
    residuals = rewards - rewards.groupby([states, log.arms]).transform("mean")
    previous = residuals.groupby([log.starts.cumsum(), log.arms]).shift()
    persistence = (residuals * previous).mean() / (residuals.var() + 1e-300)
    for arm in range(table.shape[1]):
        pulled = recorded & (log.arms == arm)
        for state in np.unique(states):
            in_state = states == state
            # If the arm was never pulled in this state, any of its rewards will do, or else any.
            donors = next(each for each in (pulled & in_state, pulled, recorded) if each.any())
            table[in_state, arm] = rng.choice(log.rewards[donors], in_state.sum())
        if pulled.any():
            pulls = steps[pulled]
            nearest = pulls[np.searchsorted((pulls[1:] + pulls[:-1]) / 2, steps)]
            is_copied = pulled | (rng.random(len(log)) < persistence)
            table[is_copied, arm] = log.rewards[nearest[is_copied]]
    return table
