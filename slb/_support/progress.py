"""Long work: showing how far it is, sharing it among cores, and letting it be stopped."""

import contextlib
import functools
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from typing import Any, Self

import joblib
import threadpoolctl
from tqdm import tqdm

Report = Callable[[int], None]  # is told of work done, and may raise to end it

BAR_DELAY = 2  # seconds before a bar appears
SPAN = 2 * 10**8  # operations that a compiled loop may do at a stretch: about a tenth of a second


def no_report(amount: int) -> None:
    """Ignore a report."""


def show_bar(**options: Any) -> tqdm:
    """Return a progress bar that disappears when it is closed."""
    # A notebook shows stderr as a red box, which would stay behind after the bar.
    in_notebook = type(sys.stdout).__module__.startswith("ipykernel")
    stream = sys.stdout if in_notebook else sys.stderr
    return tqdm(leave=False, position=0, mininterval=0.5, file=stream, **options)


class Progress:
    """A `Report` that shows a bar. Once closed, it ends the threads that still report to it."""

    def __init__(self, total: int | None, unit: str) -> None:
        self.closed = threading.Event()
        self.bar = show_bar(
            total=total, unit=f" {unit}", unit_scale=True, delay=BAR_DELAY, miniters=0
        )

    def __call__(self, amount: int) -> None:
        if self.closed.is_set():
            raise CancelledError
        self.bar.update(amount)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: Any) -> None:
        self.closed.set()
        self.bar.close()


def spans(steps: int, cost: int) -> list[tuple[int, int]]:
    """Cut a loop whose steps `cost` so many operations: compiled code cannot be interrupted."""
    size = max(SPAN // cost, 1)
    return [(start, min(start + size, steps)) for start in range(0, steps, size)]


def worker_count(n_jobs: int | None = -1) -> int:
    """Return how many workers to use. In place of "all", ``joblib.parallel_config`` decides."""
    configured = joblib.parallel.get_active_backend()[1]
    return joblib.effective_n_jobs((configured or -1) if n_jobs == -1 else n_jobs)


@functools.cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401 (SciPy has its own BLAS, which must be loaded to be found)

    return threadpoolctl.ThreadpoolController().select(user_api="blas")


_limiting = threading.Lock()


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Our matrices are tiny, and idle BLAS threads would spin on the cores that other runs need.

    The setting is the whole process's, so one thread at a time changes it and puts it back.
    """
    with contextlib.ExitStack() as stack:
        if _limiting.acquire(blocking=False):
            stack.callback(_limiting.release)
            stack.enter_context(_blas().limit(limits=1))
        yield
