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

RESTARTS = 10
KEPT = 2  # the restarts that are continued after a short run
SHORT_RUN_STEPS = 200_000  # of a longer log, the short runs use only this many steps


def best_restarts(
    baum_welch: BaumWelch, state_counts: list[int], seed: np.random.SeedSequence
) -> dict[int, list[Iterate]]:
    """For each number of states, return the best restarts, best first and nearly converged."""
    on_excerpt = dataclasses.replace(baum_welch, steps=_excerpt(baum_welch.steps))

    def short_run(task: tuple[int, int]) -> Iterate:
        n_states, restart = task
        rng = _checks.generator(np.random.SeedSequence(seed.entropy, spawn_key=task))
        # Every third start is not sticky, or chains that go round in a cycle would be missed.
        parameters = on_excerpt.random_parameters(n_states, sticky=restart % 3 < 2, rng=rng)
        return on_excerpt.optimise(on_excerpt.run(parameters, 5), max_iterations=15)

    def long_run(start: Iterate) -> Iterate:
        return baum_welch.optimise(baum_welch.run(start.parameters, 1), min_gain=0.5)

    def grouped(iterates: list[Iterate]) -> dict[int, list[Iterate]]:
        ranked = best_first(iterates)
        return {n: [it for it in ranked if len(it.parameters.emissions) == n] for n in state_counts}

    largest_first = state_counts[::-1]  # so that the threads finish together
    tasks = [(n, restart) for n in largest_first for restart in range(RESTARTS if n > 1 else 1)]
    after_short_runs = grouped(in_threads(short_run, tasks, baum_welch.steps))
    kept = [start for n in largest_first for start in after_short_runs[n][:KEPT]]
    return grouped(in_threads(long_run, kept, baum_welch.steps))


def best_first(iterates: Iterable[Iterate]) -> list[Iterate]:
    """Sort by log posterior."""
    return sorted(iterates, key=lambda iterate: -iterate.log_posterior)


def in_threads(work: Callable[[Any], Iterate], tasks: Iterable[Any], steps: Log) -> list[Iterate]:
    """Do some fits to a log side by side, unless the log is too short for threads to help."""
    workers = worker_count() if len(steps.arms) >= 5_000 else 1
    return joblib.Parallel(workers, backend="threading")(map(joblib.delayed(work), tasks))


def _excerpt(steps: Log) -> Log:
    """Return a log as it is or, if it is long, twenty evenly spaced stretches of it."""
    total, length = len(steps.arms), SHORT_RUN_STEPS // 20
    if total <= SHORT_RUN_STEPS:
        return steps
    rows = (np.arange(20)[:, None] * (total // 20) + np.arange(length)).ravel()
    cuts = np.arange(SHORT_RUN_STEPS) % length == 0
    return steps[rows].replace(starts=steps.starts[rows] | cuts)
