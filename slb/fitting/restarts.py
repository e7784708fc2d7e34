"""Random restarts. Baum–Welch finds a local maximum, so it is run from several starting points."""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

import joblib
import numpy as np

from slb import _checks
from slb._support.progress import worker_count
from slb.estimation.acceleration import Iterate
from slb.fitting.baum_welch import BaumWelch
from slb.model.log import Log

KEPT = 2  # the restarts that are continued after a short run
SHORT_RUN_STEPS = 200_000  # of a longer log, the short runs use only this many steps


def best_restart(
    baum_welch: BaumWelch, n_states: int, seed: np.random.SeedSequence, count: int
) -> Iterate:
    """Return the best fit from `count` random starts, nearly converged."""
    on_excerpt = dataclasses.replace(baum_welch, steps=_excerpt(baum_welch.steps))
    workers = worker_count() if len(baum_welch.steps) >= 5_000 else 1  # else threads do not help

    def short_run(restart: int) -> Iterate:
        rng = _checks.generator(np.random.SeedSequence(seed.entropy, spawn_key=(n_states, restart)))
        # Every third start is not sticky, or chains that go round in a cycle would be missed.
        parameters = on_excerpt.random_parameters(n_states, sticky=restart % 3 < 2, rng=rng)
        return on_excerpt.optimise(on_excerpt.run(parameters, 5), max_iterations=15)

    def long_run(start: Iterate) -> Iterate:
        return baum_welch.optimise(baum_welch.run(start.parameters, 1), min_gain=0.5)

    def best_first(run: Callable[[Any], Iterate], starts: Iterable[Any]) -> list[Iterate]:
        found = joblib.Parallel(workers, backend="threading")(map(joblib.delayed(run), starts))
        return sorted(found, key=lambda iterate: -iterate.log_posterior)

    return best_first(long_run, best_first(short_run, range(count))[:KEPT])[0]


def _excerpt(steps: Log) -> Log:
    """Return a log as it is or, if it is long, twenty evenly spaced stretches of it."""
    total, length = len(steps.arms), SHORT_RUN_STEPS // 20
    if total <= SHORT_RUN_STEPS:
        return steps
    rows = (np.arange(20)[:, None] * (total // 20) + np.arange(length)).ravel()
    cuts = np.arange(SHORT_RUN_STEPS) % length == 0
    return steps[rows].replace(starts=steps.starts[rows] | cuts)
