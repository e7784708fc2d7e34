"""Learning a whole model from a log, against hmmlearn and at size."""

import time
import tracemalloc
from functools import partial

import numpy as np
from hmmlearn.hmm import CategoricalHMM, GaussianHMM
from scipy.stats import norm

import slb
from benchmarks.timing import Row, Rows, best_times, duration
from slb._support.words import counted
from slb.fitting.search import RESTARTS
from slb.logs.fitted import ModelFit
from slb.logs.verdict.order import order_p_value
from slb.model.log import checked_log
from slb.policies import EpsilonGreedy

LISTENER = slb.listener_bandit()


def _log(bandit: slb.SwitchingBandit, steps: int) -> tuple[np.ndarray, np.ndarray]:
    run = slb.simulate(bandit, EpsilonGreedy(1), steps, seed=0)
    return run.arms, run.rewards


def _hmmlearn_best(kind: type, samples: np.ndarray) -> float:
    """Return the best of as many starts as slb takes. Each ends at hmmlearn's own tolerance."""
    options = {"n_iter": 1_000, "implementation": "scaling"}
    fits = (kind(3, random_state=start, **options).fit(samples) for start in range(RESTARTS))
    return max(fit.score(samples) for fit in fits)


def baum_welch() -> Rows:
    """three states and one arm, from ten starts, against hmmlearn"""
    table = np.random.default_rng(0).dirichlet(np.ones(6), (3, 1))
    dice = slb.ObservationModel(table, range(6))
    bells = slb.ContinuousModel([[norm(mean)] for mean in (0, 1.5, 3)])
    laws = {"categorical": (dice, CategoricalHMM, int), "gaussian": (bells, GaussianHMM, float)}
    for family, (law, kind, dtype) in laws.items():
        arms, rewards = _log(slb.SwitchingBandit(LISTENER.transitions, law), 20_000)
        ours = partial(slb.fit_model, arms, rewards, 3, family=family)
        theirs = partial(_hmmlearn_best, kind, rewards.astype(dtype)[:, None])
        # From one sequence hmmlearn takes the first state as certain, so ours is scored so too.
        found = ours().bandit
        starts = (slb.SwitchingBandit(found.transitions, found.observations, s) for s in np.eye(3))
        lead = max(slb.log_likelihood(start, arms, rewards) for start in starts) - theirs()
        own, other = best_times(ours, theirs, rounds=2, clock=time.perf_counter)
        yield Row(
            f"`fit_model`, {family}, 20,000 steps",
            f"{duration(own)}: {other / own:.1f} × as fast as hmmlearn; "
            f"log-likelihood {lead:+z.2f}",
        )


def whole_model() -> Rows:
    """choosing the number of states, and a log of 10⁶ steps"""
    choose = partial(slb.fit_model, *_log(LISTENER, 20_000))
    (seconds,) = best_times(choose, rounds=2, clock=time.perf_counter)
    yield Row("`fit_model`, choosing among 1 to 6 states, 20,000 steps", duration(seconds))

    sizes = slb.random_bandit(4, 4, 5, seed=0)
    sticky = slb.SwitchingBandit(0.8 * np.eye(4) + 0.2 * sizes.transitions, sizes.observations)
    log = _log(sticky, 10**6)
    tracemalloc.start()
    (seconds,) = best_times(partial(slb.fit_model, *log, 4), rounds=1, clock=time.perf_counter)
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    yield Row("`fit_model`, 4 states, 10⁶ steps", f"{duration(seconds)} and {megabytes:.0f} MB")


def order() -> Rows:
    """the test of order, beside a fit that chooses its states, and at size"""
    for steps, sequences in [(2_000, 1), (20_000, 1), (20_000, 100), (20_000, 2_000)]:
        log, lengths = _log(LISTENER, steps), [steps // sequences] * sequences
        test = partial(order_p_value, checked_log(*log, lengths))
        fit = partial(slb.fit_model, *log, lengths=lengths)
        own, whole = best_times(test, fit, rounds=2, clock=time.perf_counter)
        yield Row(
            f"the test of order, {steps:,} steps in {counted(sequences, 'sequence')}",
            f"{duration(own)}: adds {own / (whole - own):.0%} to a fit that chooses its states",
        )
    rng = np.random.default_rng(0)
    columns = rng.integers(1_000, size=10**6), rng.random(10**6)
    test = partial(order_p_value, checked_log(*columns, [1_000] * 1_000))
    tracemalloc.start()
    (seconds,) = best_times(test, rounds=1, clock=time.perf_counter)
    megabytes = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    yield Row("the same, 10⁶ steps and 1,000 arms", f"{duration(seconds)} and {megabytes:.0f} MB")


def reports() -> Rows:
    """checking a fit with 300 reward values, and printing one with 30 states"""
    rng = np.random.default_rng(0)
    large = slb.SwitchingBandit(
        0.97 * np.eye(30) + 0.001, slb.random_bandit(30, 6, 8, seed=0).observations
    )
    jobs = {
        "`check()` of a fit with 300 reward values": (None, rng.integers(300, size=10**5), 2),
        "printing a fit of 30 states": (*_log(large, 20_000), 30),
    }
    for (name, arguments), use in zip(jobs.items(), (ModelFit.check, repr), strict=True):
        clock, fit = time.perf_counter(), slb.fit_model(*arguments, family="categorical")
        fitted = time.perf_counter()
        use(fit)
        seconds = time.perf_counter() - fitted
        yield Row(name, f"{duration(seconds)}, where the fit takes {duration(fitted - clock)}")
