"""What only a separate process can show: imports, Ctrl-C, the cache, and workers."""

import os
import shutil
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import joblib
import pytest

import slb

pytestmark = pytest.mark.slow

PACKAGE = Path(slb.__file__).parent
posix = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and folders")

# A policy defined in __main__, as in a notebook, and the serial results to compare with.
STUDENT = """
import os, pathlib, joblib, slb
from pandas.testing import assert_frame_equal

class WinStay:
    def start(self, observations, horizon, rng):
        assert not observations.means.flags.writeable
        pathlib.Path(f"{os.getpid()}.pid").touch()
        self.arm, self.rng = 0, rng
    def act(self):
        return self.arm
    def update(self, arm, reward):
        self.arm = arm if reward else self.rng.integers(4)

def experiment(epsilon, runs=6, mine=WinStay()):
    policies = {"mine": mine, "built in": slb.policies.EpsilonGreedy(epsilon)}
    return slb.compare(slb.listener_bandit(), policies, 300, runs=runs)

def numbers():
    return experiment(0.1).curves, slb.sweep(experiment, [0.2, 0.5]).drop(columns="seconds")

def assert_same_as_serial(found):
    assert {int(path.stem) for path in pathlib.Path().glob("*.pid")} - {os.getpid()}
    with joblib.parallel_config("sequential"):
        for table, expected in zip(found, numbers()):
            assert_frame_equal(table, expected, check_exact=True)
"""


def command(*parts):
    return [sys.executable, "-c", "\n".join(textwrap.dedent(part) for part in parts)]


def python(*parts, folder, **variables):
    variables = os.environ | {"PYTHONPATH": str(PACKAGE.parent)} | variables
    options = {"capture_output": True, "text": True, "timeout": 300}
    done = subprocess.run(command(*parts), cwd=folder, env=variables, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def copy_package(folder):
    shutil.copytree(PACKAGE, folder / "slb", ignore=shutil.ignore_patterns("__pycache__"))


def test_importing_slb_loads_nothing_heavy(tmp_path):
    loaded = python("import slb, sys; print(*sys.modules)", folder=tmp_path).split()
    assert "slb.policies" in loaded
    assert not {"matplotlib", "IPython", "pooch", "scipy.stats", "dask"} & set(loaded)


@posix
def test_ctrl_c_ends_a_long_comparison_and_its_threads():
    script = """
        import signal, threading, slb
        signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it

        policies = {"hours of work": slb.policies.ParticleThompson(20_000, 1)}
        bandit = slb.listener_bandit()
        slb.compare(bandit, policies, 1, runs=1)  # compiles
        timer = threading.Timer(1, print, ["playing"], {"flush": True})
        try:
            timer.start()
            slb.compare(bandit, policies, 10**6, runs=100, n_jobs=2)
        except KeyboardInterrupt:
            for thread in set(threading.enumerate()) - {threading.current_thread()}:
                if "tqdm" not in thread.name:
                    thread.join()
            print(len(slb.compare(bandit, policies, 1, runs=3).final_regret))
    """
    options = {"cwd": PACKAGE.parent, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command(script), **options) as process:
        try:
            assert process.stdout.readline() == "playing\n"
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0] == "3\n"
        finally:
            process.kill()


@posix
def test_an_install_with_nowhere_to_write_still_runs(tmp_path):
    """Files stand where the cache folders would go, since permissions do not stop root."""
    copy_package(tmp_path)
    for source in (tmp_path / "slb").rglob("__init__.py"):
        source.with_name("__pycache__").touch()
    (tmp_path / "home").touch()
    before = set(tmp_path.rglob("*"))
    script = """
        import slb
        print(slb.simulate(slb.listener_bandit(), slb.policies.RoundRobin(), 9, seed=0).rewards)
    """
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "home"))
    printed = python(script, folder=tmp_path, NUMBA_CACHE_DIR="", **nowhere)
    run = slb.simulate(slb.listener_bandit(), slb.policies.RoundRobin(), 9, seed=0)
    assert printed.strip() == str(run.rewards)
    assert set(tmp_path.rglob("*")) == before


def test_an_edit_to_what_a_kernel_calls_in_another_file_recompiles_it(tmp_path):
    copy_package(tmp_path)
    script = """
        import slb
        from slb.running.loop import play
        assert slb.__file__.startswith(__import__("os").getcwd())
        print(*slb.simulate(slb.listener_bandit(), slb.policies.RoundRobin(), 4, seed=0).arms)
        print("loaded" if play.stats.cache_hits else "compiled")
    """

    def after(*edits):
        for file, old, new in edits:
            text = (tmp_path / "slb" / file).read_text("utf-8")
            assert old in text
            (tmp_path / "slb" / file).write_text(text.replace(old, new), "utf-8")
        printed = python(script, folder=tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "cache"))
        return printed.splitlines()

    assert after() == ["0 0 0 1", "compiled"]
    assert after() == ["0 0 0 1", "loaded"]
    called_by_a_method = "estimation/algorithm_1.py", "unsigned(t) // 2", "unsigned(t) // 2 + 1"
    assert after(called_by_a_method) == ["0 1 0 2", "compiled"]


def test_numba_can_be_turned_off(tmp_path):
    script = """
        import slb
        from slb.course.marking import own_work
        with own_work("slb.experiments"):
            run = slb.simulate(slb.listener_bandit(), slb.policies.RoundRobin(), 9, seed=0)
        print(run.rewards)
    """
    printed = python(script, folder=tmp_path, NUMBA_DISABLE_JIT="1")
    run = slb.simulate(slb.listener_bandit(), slb.policies.RoundRobin(), 9, seed=0)
    assert printed.strip() == str(run.rewards)


def test_an_edit_to_a_compiled_rule_outside_slb_takes_effect(tmp_path):
    module = """
        from typing import NamedTuple
        from slb.policies._base import FOREVER, Policy
        from slb.running.rules import compiled

        @compiled
        class Rule(NamedTuple):
            unused: int
            def act(self, t, rng):
                return {}
            def update(self, t, arm, outcome, reward, rng):
                pass

        class Mine(Policy):
            def _episodes(self, observations, horizon, log, rng):
                yield Rule(0), FOREVER
    """
    script = """
        import slb, mine
        print(*slb.simulate(slb.listener_bandit(), mine.Mine(), 1, seed=0).arms)
    """
    for arm in "0", "1 + 2":
        (tmp_path / "mine.py").write_text(textwrap.dedent(module.format(arm)))
        printed = python(script, folder=tmp_path)
    assert printed.strip() == "3"


def test_a_damaged_cache_or_a_full_disk_costs_only_a_compilation(tmp_path):
    script = """
        import numpy, slb
        from slb.model.chain import _walk, sample_path
        print(sample_path(numpy.eye(2)[::-1], numpy.eye(2)[0], 3, numpy.random.default_rng()))
        print(len(_walk.stats.cache_hits))
    """
    full_disk = """
        import errno, pathlib
        def refuse(*given):
            raise OSError(errno.ENOSPC, "No space left on device")
        pathlib.Path.write_bytes = refuse
    """

    def hits(*before):
        printed = python(*before, script, folder=tmp_path, NUMBA_CACHE_DIR=str(tmp_path))
        assert printed.startswith("[0 1 0]")
        return int(printed.split()[-1])

    assert (hits(full_disk), hits()) == (0, 0)
    (path,) = tmp_path.rglob("*.nbc")
    path.write_bytes(path.read_bytes()[:1_000])
    assert (hits(), hits()) == (0, 1)
    damaged = bytearray(path.read_bytes())
    damaged[len(damaged) // 3] ^= 1
    path.write_bytes(damaged)
    assert (hits(), hits()) == (0, 1)


@posix
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_job_that_is_stopped_while_it_compiles_runs_the_next_time(tmp_path, n_jobs):
    script = f"""
        import os, signal, slb
        from numba.core import event
        signal.signal(signal.SIGINT, signal.default_int_handler)

        class Stop(event.Listener):
            waiting = True
            def on_start(self, compiling):
                if self.waiting and compiling.data["dispatcher"].py_func.__name__ == "play":
                    self.waiting = False
                    os.kill(os.getpid(), signal.SIGINT)
            def on_end(self, compiling):
                pass

        def race():
            policies = {{"it": slb.policies.RoundRobin()}}
            return slb.compare(slb.listener_bandit(), policies, 10**6, runs=4, n_jobs={n_jobs})

        event.register("numba:compile", Stop())
        try:
            race()
        except KeyboardInterrupt:
            print(len(race().final_regret))
    """
    assert python(script, folder=tmp_path, NUMBA_CACHE_DIR=str(tmp_path)) == "4\n"


def test_compiling_says_so_and_loading_does_not(tmp_path):
    script = """
        import os, sys
        del os.environ["TQDM_DISABLE"]
        sys.stderr = sys.stdout
        import numpy
        from slb.model.chain import sample_path
        sample_path(numpy.eye(2), numpy.eye(2)[0], 3, numpy.random.default_rng())
    """
    first, second = (python(script, folder=tmp_path, NUMBA_CACHE_DIR=str(tmp_path)) for _ in "12")
    assert "Compiling" in first and second == ""


@posix
def test_ctrl_c_ends_a_policy_that_loops_for_ever(tmp_path):
    script = """
        import os, signal, threading, slb
        signal.signal(signal.SIGINT, signal.default_int_handler)

        class Endless:
            start = update = lambda *given: None
            def act(self):
                print(threading.current_thread().name)
                os.kill(os.getpid(), signal.SIGINT)
                while True:
                    pass

        try:
            bandit = slb.listener_bandit()
            slb.compare(bandit, {"it": Endless()}, 10**5, n_jobs=2, benchmark="state")
        except KeyboardInterrupt:
            print("stopped")
    """
    assert python(script, folder=tmp_path) == "MainThread\nstopped\n"


def test_worker_processes_give_the_serial_numbers(tmp_path):
    script = """
        with joblib.parallel_config("loky"):
            found = numbers()
        assert_same_as_serial(found)
    """
    if joblib.cpu_count() < 2:
        pytest.skip("one core starts no workers")
    python(STUDENT, script, folder=tmp_path)


def test_a_dask_cluster_gives_the_serial_numbers_even_if_a_worker_dies(tmp_path):
    pytest.importorskip("distributed")
    script = """
        from dask.distributed import Client

        class Fatal(WinStay):
            def start(self, observations, horizon, rng):
                super().start(observations, horizon, rng)
                with open("started", "a") as started:
                    started.write("x")
                if os.path.getsize("started") > 4 and os.getpid() != MAIN:
                    try:
                        os.mkdir("killed")
                    except FileExistsError:
                        return
                    os._exit(1)  # the worker that plays this run ends without a word

        MAIN = os.getpid()
        local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": "."}
        with Client(n_workers=2, threads_per_worker=1, **local), joblib.parallel_config("dask"):
            found = numbers()
            survived = experiment(0.1, 24, Fatal()).curves
        assert_same_as_serial(found)
        assert os.path.isdir("killed")
        assert_frame_equal(survived, experiment(0.1, 24).curves, check_exact=True)
    """
    python(STUDENT, script, folder=tmp_path)
