"""Settings for every test, and for the kernels that nbval starts."""

import gc
import os

import pytest

gc.set_threshold(100_000)  # as in the build, since Numba keeps millions of objects
os.environ["SLB_STRICT_CLAIMS"] = "1"
os.environ["TQDM_DISABLE"] = "1"  # what a test sees printed must not depend on the compile cache

# The students' copies have blanks that raise. The grader's tests run their solutions.
# marking.py only names another module, whose examples are run.
collect_ignore = ["book/assignments", "slb/experiments/marking.py"]


# The rest serves `pytest -n auto`, and is idle without pytest-xdist.
@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    from book._ext.workers import count_workers

    return count_workers()


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes():
    for library in ("OPENBLAS", "MKL", "OMP"):  # the workers fill the cores already
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    """Hand out whole files, slowest first. A notebook's cells need one kernel, and their order."""
    from xdist.scheduler import LoadFileScheduling

    if config.getoption("dist") != "load":  # another was asked for
        return None
    config.option.loadscopereorder = False
    return LoadFileScheduling(config, log)


def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        from book._ext.workers import expected_seconds

        items.sort(key=lambda item: -expected_seconds(item.path))
