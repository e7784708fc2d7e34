"""Fits with a context and with people, against statsmodels and at size."""

import time
from functools import partial

import numpy as np
import pandas as pd
from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression

import slb
from benchmarks.timing import Row, Rows, best_times, duration


def _log(steps: int, people: int = 1) -> pd.DataFrame:
    """Return Gaussian rewards of one arm, with two states and a linear effect of `x`."""
    rng = np.random.default_rng(0)
    x, states = rng.standard_normal(steps), (rng.random(steps) < 0.03).cumsum() % 2
    person = np.arange(steps) * people // steps
    rewards = rng.normal(2 * states + 0.8 * x + rng.normal(0, 1, people)[person], 1 + 0.5 * states)
    return pd.DataFrame({"arm": 0, "reward": rewards, "sequence": person, "x": x})


def _fit(log: pd.DataFrame, *context: str) -> partial:
    return partial(slb.fit_model, log, 2, family="gaussian", context=context)


def context() -> Rows:
    """a fit with a context, beside one without and statsmodels' MarkovRegression"""
    log = _log(20_000)
    options = {"exog": log["x"], "switching_exog": False, "switching_variance": True}
    theirs = MarkovRegression(log["reward"], 2, **options).fit
    lead = _fit(log, "x")().log_likelihood - theirs().llf
    own, plain, other = best_times(
        _fit(log, "x"), _fit(log), theirs, rounds=3, clock=time.perf_counter
    )
    yield Row(
        "`fit_model` with a context, 20,000 steps", f"{duration(own)}: {own / plain:.1f} × without"
    )
    yield Row(
        "the same fit",
        f"{other / own:.1f} × as fast as `MarkovRegression`; log-likelihood {lead:+z.1f}",
    )


def people() -> Rows:
    """a fit with a context and people who differ, at two sizes"""
    fits = [_fit(_log(100 * count, count), "x") for count in (1_000, 10_000)]
    small, large = best_times(*fits, rounds=1, clock=time.perf_counter)
    yield Row(
        "the same, with 10⁴ people and 10⁶ steps",
        f"{duration(large)}: {large / small:.1f} × the time of a tenth",
    )
