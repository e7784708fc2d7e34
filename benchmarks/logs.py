"""The path of a real log."""

import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import slb
from benchmarks.timing import Row, Rows, best_times, duration

ROWS = 300_000


def _export() -> pd.DataFrame:
    """Return the interleaved steps of 3,000 users, each at a time of its own."""
    rng = np.random.default_rng(0)
    seconds = rng.integers(1, 60, ROWS).cumsum()
    return pd.DataFrame(
        {
            "user": np.char.add("user ", rng.integers(3_000, size=ROWS).astype(str)),
            "time": pd.Timestamp("2025-01-01") + pd.to_timedelta(seconds, "s"),
            "arm": rng.choice(["folk", "piano", "dance", "hits"], ROWS),
            "reward": rng.choice([0, 0.5, 1], ROWS),
        }
    )


def _peak_bytes(work: Callable[[], object]) -> int:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def reading() -> Rows:
    """read_log on 300,000 rows with users and times, against pandas"""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        _export().to_csv(path, index=False)
        ours = partial(slb.read_log, path, sequence="user", time="time")
        own, other = best_times(ours, lambda: pd.read_csv(path).sort_values(["user", "time"]))
        memory = _peak_bytes(ours) / path.stat().st_size
    yield Row(
        "`read_log`, 300,000 rows with users and times",
        f"{duration(own)}: {own / other:.1f} × `read_csv` and a sort; "
        f"memory {memory:.1f} × the file",
    )


def advice() -> Rows:
    """recommend and evaluate on the listener's random pulls, against fit_model"""
    listener = slb.listener_bandit()
    oracle = {"oracle": slb.policies.BeliefOracle(listener)}
    for steps in 100_000, 1_000_000:
        run = slb.simulate(listener, slb.policies.EpsilonGreedy(1), steps, seed=0)
        log = slb.read_log(pd.DataFrame({"arm": run.arms, "reward": run.rewards}), propensity=1 / 4)
        recommend = partial(slb.recommend, log)
        if steps == 100_000:
            fit, evaluate = partial(slb.fit_model, log), partial(slb.evaluate, oracle, log)
            fitting, evaluating, short = best_times(
                fit, evaluate, recommend, rounds=2, clock=time.perf_counter
            )
            yield Row("`evaluate`, 100,000 steps, with its fit", duration(evaluating))
            measured = f"{duration(short)}: {short / fitting:.1f} × `fit_model`"
        else:
            (long,) = best_times(recommend, rounds=1, clock=time.perf_counter)
            measured = f"{duration(long)}: {long / short:.1f} × the time of a tenth"
        memory = _peak_bytes(recommend) / 1e6
        yield Row(f"`recommend`, {steps:,} steps", f"{measured}; {memory:.0f} MB")
