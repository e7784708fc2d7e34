"""Comparing policies over many paired runs."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd

from slb import _checks
from slb._checks import FloatArray, IntArray
from slb._support.documents import VERSION
from slb._support.progress import Progress, Report, no_report, one_blas_thread, worker_count
from slb.experiments.regret import history_regret, total_means
from slb.experiments.results import Results
from slb.model import SwitchingBandit, require_bandit
from slb.policies import BeliefOracle
from slb.policies.assuming import runs_built_in
from slb.running.custom import AnyPolicy, describe, require_named_policies, require_policy
from slb.simulation import Environment

MAX_POINTS = 2 * 10**7  # runs × policies × checkpoints
MAX_TOTAL_STEPS = 10**11  # runs × policies × horizon
MAX_JOBS = 1_024
QUICK_RUN = 0.005  # seconds
LONG_RUN = 50_000  # steps, past which setting up a run is a small part of it


def compare(
    bandit: SwitchingBandit,
    policies: Mapping[str, AnyPolicy],
    horizon: int,
    *,
    runs: int = 20,
    seed: int = 0,
    benchmark: AnyPolicy | str | None = None,
    checkpoints: int = 200,
    n_jobs: int = -1,
) -> Results:
    """Compare policies over many runs. In a run, all meet the same states and random numbers.

    Parameters
    ----------
    bandit : SwitchingBandit
    policies : dict from name to policy
    horizon : int
        T, the steps in each run; at most 10⁸.
    runs : int
        Runs × policies × horizon may be at most 10¹¹.
    seed : int
        Run k is the run of ``simulate(..., seed=(seed, k))``. The numbers depend neither on
        `n_jobs` nor on which other policies take part.
    benchmark : policy, "history" or "state"
        What regret is measured against, always in mean rewards. A policy, by default the belief
        oracle, plays its own run, and regret against it can be negative. ``"history"`` is the
        greedy arm under the true model given the learner's own past. ``"state"`` is the best arm
        of the true state.
    checkpoints : int
        At how many evenly spaced steps to keep the totals. Runs × policies × checkpoints may be
        at most 2 × 10⁷.
    n_jobs : int
        The most workers to use, up to 1,024. −1 is every core, or the number set by
        ``joblib.parallel_config``. They are threads, unless that chooses another backend. Very
        short runs, and policies in plain Python, gain only from a backend of processes, such as
        ``"loky"`` or ``"dask"``.

    Examples
    --------
    >>> import slb
    >>> policies = {"SL-EC": slb.policies.SLEC(2_000), "ε-greedy": slb.policies.EpsilonGreedy(0.05)}
    >>> results = slb.compare(slb.listener_bandit(), policies, 20_000, runs=10)
    >>> results.summary()["regret"].idxmin()
    'SL-EC'
    """
    require_bandit(bandit)
    require_named_policies(policies)
    horizon = _checks.whole_number("horizon", horizon, high=_checks.MAX_STEPS)
    runs, seed = _checks.whole_number("runs", runs), _checks.whole_number("seed", seed, low=0)
    count = min(_checks.whole_number("checkpoints", checkpoints), horizon)
    plays = runs * len(policies)
    _checks.whole_number("runs × policies × checkpoints", plays * count, high=MAX_POINTS)
    _checks.whole_number("runs × policies × horizon", plays * horizon, high=MAX_TOTAL_STEPS)
    if n_jobs is not None:
        n_jobs = _checks.whole_number("n_jobs", n_jobs, -MAX_JOBS, MAX_JOBS)
    benchmark = BeliefOracle(bandit) if benchmark is None else benchmark
    if not isinstance(benchmark, str):
        require_policy(benchmark, "benchmark")
    elif benchmark not in ("history", "state"):
        raise ValueError(f'benchmark must be a policy, "history" or "state", not {benchmark!r}')

    steps = np.arange(1, count + 1) * horizon // count
    comparison = _Comparison(bandit, dict(policies), benchmark, steps, seed)
    regret, reward = np.empty((2, len(policies), runs, count))
    seconds = np.empty((len(policies), runs))
    with Progress(plays * horizon, "steps") as progress, one_blas_thread():
        for run, totals in enumerate(_play_all(comparison, runs, worker_count(n_jobs), progress)):
            regret[:, run], reward[:, run], seconds[:, run] = totals
    return Results(
        policies={name: describe(policy) for name, policy in policies.items()},
        bandit=repr(bandit),
        benchmark=benchmark if isinstance(benchmark, str) else describe(benchmark),
        seed=seed,
        version=VERSION,
        _steps=steps,
        _regret=regret,
        _reward=reward,
        _seconds=seconds,
    )


def sweep(experiment: Callable[[Any], Results], values: Iterable[Any]) -> pd.DataFrame:
    """Run ``experiment(value)``, which returns `Results`, for each value.

    Returns
    -------
    DataFrame
        One row for each value and policy: ``value``, ``policy``, and the columns of
        `Results.summary`.

    Examples
    --------
    >>> import slb
    >>> def experiment(exploration):
    ...     policies = {"SL-EC": slb.policies.SLEC(exploration)}
    ...     return slb.compare(slb.listener_bandit(), policies, 10_000, runs=5)
    >>> slb.sweep(experiment, [1_000, 8_000])[["value", "policy"]]
       value policy
    0   1000  SL-EC
    1   8000  SL-EC
    """
    if not callable(experiment) or not isinstance(values, Iterable):
        raise TypeError("sweep takes a function of one value, and then a list of the values to try")
    tables = []
    for value in values:
        results = experiment(value)
        _checks.instance(f"the result of experiment({value!r})", results, Results)
        table = results.summary().reset_index()
        table.insert(0, "value", pd.Series([value] * len(table)))
        tables.append(table)
    if not tables:
        raise ValueError("values is empty, so there is nothing to sweep")
    return pd.concat(tables, ignore_index=True)


class Totals(NamedTuple):
    """What is kept of one run. Each array has a row for each policy."""

    regret: FloatArray  # at the checkpoints
    reward: FloatArray
    seconds: FloatArray


@dataclass
class _Comparison:
    """All that a worker needs in order to play any run."""

    bandit: SwitchingBandit
    policies: dict[str, AnyPolicy]
    benchmark: AnyPolicy | str
    steps: IntArray
    seed: int

    def run(self, run: int, report: Report) -> Totals:
        """Play every policy in one run."""
        environment = Environment(self.bandit, int(self.steps[-1]), (self.seed, run))
        means, steps = self.bandit.observations.means, self.steps
        target = None
        if not isinstance(self.benchmark, str):
            arms = environment.play(self.benchmark, lambda _: report(0)).arms
            target = total_means(means, environment.states, arms, steps)
            del arms
        elif self.benchmark == "state":
            target = total_means(
                means, environment.states, means.argmax(axis=1)[environment.states], steps
            )

        regret, reward = np.empty((2, len(self.policies), len(steps)))
        seconds = np.empty(len(self.policies))
        for k, (name, policy) in enumerate(self.policies.items()):
            clock = time.thread_time()
            try:
                log = environment.play(policy, report)
            except Exception as error:
                error.add_note(
                    f"This was policy {name!r}, in the run with seed={(self.seed, run)}."
                )
                raise
            seconds[k] = time.thread_time() - clock
            reward[k] = np.add.reduceat(log.rewards, np.append(0, steps[:-1])).cumsum()
            if target is None:
                regret[k] = history_regret(self.bandit, log, steps)
            else:
                regret[k] = target - total_means(means, environment.states, log.arms, steps)
            del log  # or two logs would be in memory while the next policy plays
        return Totals(regret, reward, seconds)


def _play_all(
    comparison: _Comparison, runs: int, workers: int, progress: Progress
) -> Iterator[Totals]:
    """Yield the totals of each run in order, from as many workers as will help."""
    backend, _ = joblib.parallel.get_active_backend(prefer="threads")
    threads, first = getattr(backend, "uses_threads", False), 0
    players = [*comparison.policies.values(), comparison.benchmark]
    if threads and not all(isinstance(each, str) or runs_built_in(each) for each in players):
        workers = 1  # plain Python holds the GIL, and only this thread can stop an endless loop
    if threads and workers > 1 and comparison.steps[-1] < LONG_RUN:
        # Setting up a run holds the GIL too, so threads only compete if the runs are quick.
        totals, first = comparison.run(0, progress), 1
        if totals.seconds.mean() < QUICK_RUN:
            workers = 1
        yield totals
    report = progress if threads else no_report  # another process cannot reach the bar
    parallel = joblib.Parallel(
        n_jobs=max(min(workers, runs - first), 1),  # joblib starts them all, needed or not
        prefer="threads",
        return_as="generator" if backend.supports_return_generator else "list",
    )
    for totals in parallel(
        joblib.delayed(comparison.run)(run, report) for run in range(first, runs)
    ):
        progress(0 if threads else len(comparison.policies) * int(comparison.steps[-1]))
        yield totals
