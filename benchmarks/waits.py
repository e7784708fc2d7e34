"""What a newcomer waits for. These are times on the wall clock."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

import slb
from benchmarks.timing import Row, Rows, best_times, duration
from slb.widgets import explore

ROOT = Path(__file__).parents[1]

FIRST_RESULT = """
import slb
policies = {"SL-EC": slb.policies.SLEC(2_000), "greedy": slb.policies.EpsilonGreedy(0.05)}
slb.compare(slb.listener_bandit(), policies, 20_000).summary()
"""
FIRST_PARTICLES = """
import slb
slb.simulate(slb.listener_bandit(), slb.policies.ParticleThompson(100, 25), 1_000, seed=0)
"""
FIRST_FIT = """
import slb
bandit = slb.listener_bandit()
run = slb.simulate(bandit, slb.policies.RoundRobin(), 20_000, seed=0)
slb.estimate_transitions(bandit.observations, run.arms, run.rewards).standard_errors
"""


def _wait(job: Callable[[], object], rounds: int = 1) -> float:
    return best_times(job, rounds=rounds, clock=time.perf_counter)[0]


def _python(*arguments: str, cache: str) -> None:
    variables = os.environ | {"NUMBA_CACHE_DIR": cache}
    subprocess.run([sys.executable, *arguments], cwd=ROOT, env=variables, check=True, stdout=2)


def start() -> Rows:
    """a new process: the import, and first results with an empty cache and a full one"""
    with tempfile.TemporaryDirectory() as cache:
        seconds = _wait(partial(_python, "-c", "import slb", cache=cache), rounds=3)
    yield Row("starting Python and `import slb`", duration(seconds))
    scripts = {"comparison": FIRST_RESULT, "fit": FIRST_FIT, "run of particles": FIRST_PARTICLES}
    for name, script in scripts.items():
        with tempfile.TemporaryDirectory() as cache:
            cold, warm = (_wait(partial(_python, "-c", script, cache=cache)) for _ in range(2))
        yield Row(
            f"a first {name}, from starting Python",
            f"{duration(cold)}; {duration(warm)} once compiled",
        )


def slider() -> Rows:
    """drawing the positions of a slider over an experiment"""

    def draw(exploration: int) -> Figure:
        figure, ax = plt.subplots()
        policies = {"SL-EC": slb.policies.SLEC(exploration)}
        slb.compare(slb.listener_bandit(), policies, 20_000).plot(ax)
        return figure

    plt.switch_backend("agg")
    plt.close(draw(100))  # compiles
    positions, clock = range(500, 5_001, 500), time.perf_counter()
    explore(draw, alt="Regret", exploration=positions)
    each = (time.perf_counter() - clock) / len(positions)
    yield Row("preparing one position: 20 runs of 20,000 steps, and the plot", duration(each))


def book() -> Rows:
    """a build of the whole book, with nothing cached; it runs only if named"""
    with tempfile.TemporaryDirectory() as folder:
        # A copy has no executed notebooks to reuse, and leaves the checkout's own build alone.
        shutil.copytree(ROOT / "book", Path(folder, "book"))
        for name in ("_config.yml", "_toc.yml"):
            shutil.copy(ROOT / name, folder)
        build = "from jupyter_book.cli.main import main; main()"
        options = "build", "--warningiserror", "--keep-going", "--all", folder
        seconds = _wait(partial(_python, "-c", build, *options, cache=f"{folder}/_build/numba"))
    yield Row("`make book`, after installing", duration(seconds))
