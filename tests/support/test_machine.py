"""slb shares a machine well: threads, memory, progress, and being stopped."""

import threading
import tracemalloc
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import joblib
import numba
import numpy as np
import pytest
import scipy.optimize
import threadpoolctl
from numpy.testing import assert_allclose, assert_array_equal
from oracles import Fixed, dirichlet_bandit
from pandas.testing import assert_frame_equal

import slb
from slb._support import progress
from slb.estimation import information
from slb.experiments import comparison
from slb.policies import AnytimeLearner, EpsilonGreedy, Planner, RoundRobin

LISTENER = slb.listener_bandit()


def test_other_peoples_named_tuples_are_left_alone():
    slb.simulate(LISTENER, RoundRobin(), 1, seed=0)
    pair = namedtuple("Pair", ["act", "update"])(2, 3)
    assert numba.njit(lambda given: given.act * given.update)(pair) == 6


def blas_threads():
    pools = threadpoolctl.threadpool_info()
    return {pool["num_threads"] for pool in pools if pool["user_api"] == "blas"}


@pytest.mark.slow
def test_fits_use_one_blas_thread_and_put_the_setting_back(monkeypatch):
    minimize, during = scipy.optimize.minimize, set()
    monkeypatch.setattr(
        scipy.optimize,
        "minimize",
        lambda *a, **k: during.update(blas_threads()) or minimize(*a, **k),
    )
    with threadpoolctl.threadpool_limits(2, "blas"):
        before = blas_threads()
        slb.simulate(LISTENER, AnytimeLearner(), 99, seed=0)
        slb.compare(LISTENER, {"it": AnytimeLearner()}, comparison.LONG_RUN, runs=2, n_jobs=2)
        assert during == {1} and blas_threads() == before and 2 in before
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(lambda k: slb.simulate(LISTENER, AnytimeLearner(), 99, seed=k), range(6)))
        assert blas_threads() == before


@pytest.fixture
def threads(monkeypatch):
    """The threads in which runs are played."""
    seen, run = set(), comparison._Comparison.run
    monkeypatch.setattr(
        comparison._Comparison, "run", lambda *given: seen.add(threading.get_ident()) or run(*given)
    )
    return seen


def test_runs_that_threads_would_slow_are_played_in_one(threads):
    slb.compare(LISTENER, {"mine": Fixed()}, 2_000, runs=6, n_jobs=2, benchmark="state")
    assert threads == {threading.get_ident()}
    slb.compare(LISTENER, {"it": EpsilonGreedy(0.1)}, 60_000, runs=4, n_jobs=2)
    assert len(threads) > 1


def test_compare_obeys_joblibs_configuration(threads):
    with joblib.parallel_config(n_jobs=1):
        slb.compare(LISTENER, {"it": EpsilonGreedy(0.1)}, 60_000, runs=4)
    assert threads == {threading.get_ident()}


@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_multiprocessing_backend_gives_the_same_numbers():
    def race():
        return slb.compare(LISTENER, {"it": EpsilonGreedy(0.1)}, 100, runs=3, n_jobs=2).curves

    expected = race()
    with joblib.parallel_config("multiprocessing"):
        assert_frame_equal(race(), expected)


@pytest.fixture
def bars(monkeypatch):
    """Every bar that is shown, with each count that it reaches."""
    shown = []

    class Bar:
        def __init__(self, total=None, **options):
            self.total, self.counts, self.closed = total, [0], False
            shown.extend([self] * ("unit" in options))  # and not the notice of compiling

        def update(self, amount):
            self.counts.append(self.counts[-1] + amount)

        def close(self):
            self.closed = True

    monkeypatch.setattr(progress, "tqdm", Bar)
    return shown


def test_the_bar_moves_within_a_run_and_within_a_fit(bars):
    slb.compare(LISTENER, {"mine": Fixed()}, 3_000, runs=1)
    (bar,) = bars
    assert bar.closed and bar.total == bar.counts[-1] == 3_000 and len(set(bar.counts)) > 2
    run = slb.simulate(LISTENER, RoundRobin(), 3_000, seed=0)
    slb.estimate_transitions(LISTENER.observations, run.arms, run.rewards)
    assert len(bars) == 3 and bars[-1].counts[-1] > 3


def test_cutting_the_loops_into_spans_changes_no_number(monkeypatch):
    def numbers():
        for bandit in dirichlet_bandit(0), dirichlet_bandit(1, zeros=True):
            run = slb.simulate(bandit, AnytimeLearner(), 60, seed=0)
            log = {"arms": run.arms, "rewards": run.rewards, "lengths": [5] * 12}
            yield from (run.states, run.arms, slb.smooth_beliefs(bandit, **log))
            yield Planner(bandit, resolution=4).upper_bound
            race = slb.compare(bandit, {"it": RoundRobin()}, 60, runs=1, benchmark="history")
            yield race.curves["regret"]
        run = slb.simulate(LISTENER, RoundRobin(), 600, seed=0)
        log = LISTENER.observations, run.arms, run.rewards
        yield slb.estimate_transitions(*log, lengths=[50] * 12).standard_errors

    whole = list(numbers())
    monkeypatch.setattr(progress, "SPAN", 64)
    for found, expected in zip(numbers(), whole, strict=True):
        assert_allclose(found, expected, rtol=1e-12)


@pytest.mark.parametrize("job", ["standard errors", "limit", "path"])
def test_ctrl_c_is_heard_in_the_middle_of_a_long_loop(job, monkeypatch):
    """Python hears Ctrl-C between calls of a compiled loop, so each call must be short."""
    module, name = (slb.model.chain, "_walk") if job == "path" else (information, "_differentiate")
    loop, steps = getattr(module, name), []

    def interrupted(*given):
        steps.append(len(given[2]) if job == "path" else given[-1] - given[-2])
        if steps[-1] < 10**6:
            loop(*given)
        raise KeyboardInterrupt

    monkeypatch.setattr(module, name, interrupted)
    size = {"standard errors": 40, "limit": 20, "path": 1_000}[job]
    bandit = slb.random_bandit(size, 12, 6, seed=0)
    with pytest.raises(KeyboardInterrupt):
        if job == "standard errors":
            run = slb.simulate(bandit, RoundRobin(), 1_000, seed=0)
            seen = bandit.observations.likelihoods(run.arms, bandit.observations.read(run.rewards))
            information.observed_information(bandit.transitions, seen, np.arange(1_000) == 0)
        elif job == "limit":
            slb.cramer_rao(bandit, 100, seed=0)
        else:
            slb.simulate(bandit, RoundRobin(), 5 * 10**7, seed=0)
    assert steps[0] * size ** (1 if job == "path" else 4) < 10**9


def peak(job):
    job()  # compiles
    tracemalloc.start()
    job()
    found = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return found


def test_memory_follows_the_job():
    many = slb.SwitchingBandit([[1]], slb.ObservationModel(np.ones((1, 15_000, 1)), [0]))
    assert peak(lambda: slb.simulate(many, RoundRobin(), 10, seed=0)) < 10**7
    assert_array_equal(slb.simulate(many, RoundRobin(), 6, seed=0).arms, [0, 0, 0, 1, 0, 2])
    bandit = slb.random_bandit(50, 4, 5, seed=0)
    run = slb.simulate(bandit, RoundRobin(), 20_000, seed=0)
    for infer in slb.filter_beliefs, slb.smooth_beliefs:
        assert peak(lambda f=infer: f(bandit, run.arms, run.rewards)) < 1.3 * 20_000 * 50 * 8
