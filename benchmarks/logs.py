"""The path of a real log."""

import tempfile
import tracemalloc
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


def reading() -> Rows:
    """read_log on 300,000 rows with users and times, against pandas"""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "log.csv")
        _export().to_csv(path, index=False)
        ours = partial(slb.read_log, path, sequence="user", time="time")
        own, other = best_times(ours, lambda: pd.read_csv(path).sort_values(["user", "time"]))
        tracemalloc.start()
        ours()
        memory = tracemalloc.get_traced_memory()[1] / path.stat().st_size
        tracemalloc.stop()
    yield Row(
        "`read_log`, 300,000 rows with users and times",
        f"{duration(own)}: {own / other:.1f} × `read_csv` and a sort; "
        f"memory {memory:.1f} × the file",
    )
