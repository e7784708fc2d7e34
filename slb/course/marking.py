"""What the assignments' checks share."""

import contextlib
import hashlib
import importlib.util
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from types import FrameType
from typing import Any
from unittest import mock

import numpy as np
from numba.core.registry import CPUDispatcher
from numpy.typing import ArrayLike

from slb.running.custom import READ_ONLY_ADVICE

# The grader sets this, and then decides how each `harder_case` is run and what it costs.
grade_case: Callable[[str, Callable[[], Any], float], None] | None = None


class Hint(AssertionError):
    """A failed check. Jupyter shows its message, and not the traceback of the check."""

    def _render_traceback_(self) -> list[str]:
        lines = [str(self), *getattr(self, "__notes__", [])]
        if self.__cause__:  # an error in the student's own code, which keeps its traceback
            lines.append("".join(traceback.format_exception(self.__cause__)))
        return lines


# A saved output holds only the name of an error, and the grader knows a hint by this name.
Hint.__name__ = "AssertionError"


def require(condition: Any, hint: str) -> None:
    """Fail with `hint` unless `condition` holds. A plain `assert` would show a traceback first."""
    if not condition:
        raise Hint(hint)


def student_seed(student_id: str | int) -> int:
    """Turn an id into a seed. Case and surrounding spaces do not matter.

    Examples
    --------
    >>> student_seed(" AB123") == student_seed("ab123")
    True
    """
    digest = hashlib.sha256(str(student_id).strip().casefold().encode()).digest()
    return int.from_bytes(digest[:4])


@contextlib.contextmanager
def own_work(banned: str = "slb") -> Iterator[None]:
    """Fail if the block runs any code of the package `banned`, under whatever name.

    It watches calls as they happen, so an alias or a private helper makes no difference.
    """
    if importlib.util.find_spec(banned) is None:  # or the ban would silently ban nothing
        raise ValueError(f"there is no module {banned} to ban")
    called: list[str] = []

    def note(module: str, name: str) -> None:
        if f"{module}.".startswith(f"{banned}.") and module != __name__:
            called.append(f"{module}.{name}")

    def trace(frame: FrameType, event: str, argument: Any) -> None:
        note(frame.f_globals.get("__name__", ""), frame.f_code.co_qualname)

    def compiled(kernel: Any, *args: Any, **kwargs: Any) -> Any:  # these have no frame to trace
        note(kernel.py_func.__module__, kernel.py_func.__name__)
        return call(kernel, *args, **kwargs)

    call, previous = CPUDispatcher.__call__, sys.gettrace()
    with mock.patch.object(CPUDispatcher, "__call__", compiled):
        sys.settrace(trace)
        try:
            yield
        except ValueError as error:
            if str(error).endswith("is read-only"):
                raise Hint(f"{READ_ONLY_ADVICE}.") from error
            raise
        finally:
            sys.settrace(previous)
    if called:
        raise Hint(f"Write this part without {banned}: your code calls {called[0]}.")


def harder_case(name: str, check: Callable[[], Any], marks: float = 0) -> None:
    """Run a check whose failure costs only `marks` of its cell's marks in grading.

    Put these last in the cell. Outside grading, a failure raises an error as usual.
    """
    if grade_case is not None:
        grade_case(name, check, marks)
        return
    try:
        check()
    except Exception as error:
        error.add_note(f"This is a harder case: {name}. Failing it costs part of the marks.")
        raise


@contextlib.contextmanager
def hint_if_passes(easier_check: Callable[[], Any], hint: str) -> Iterator[None]:
    """If the block's check fails but an easier one passes, add `hint` to the failure."""
    try:
        yield
    except AssertionError as error:
        with contextlib.suppress(Exception):
            easier_check()
            error.args = (f"{error} {hint}",)
        raise


def as_array(name: str, got: Any) -> np.ndarray:
    """Return the answer of the function `name` as one array, or fail and say why it is not one."""
    if got is None:
        raise Hint(f"{name} returned None. Is a return statement missing?")
    try:
        np.asarray(got, dtype=float)
    except (TypeError, ValueError):
        raise Hint(
            f"{name} returned a {type(got).__name__} that is not one array of numbers. "
            "Return only what the docstring asks for."
        ) from None
    return np.asarray(got)


def check_close(
    name: str, got: Any, expected: ArrayLike, mistakes: Mapping[str, ArrayLike] | None = None
) -> None:
    """Fail, saying how, unless the function `name` gave the expected numbers.

    `mistakes` maps a hint to the wrong answer that calls for it.
    """
    answer, right = as_array(name, got).astype(float), np.asarray(expected, dtype=float)

    def agrees(other: ArrayLike) -> Any:
        return np.isclose(answer, other, rtol=1e-6, atol=1e-8)

    if answer.shape == right.shape and agrees(right).all():
        return
    for hint, wrong in (mistakes or {}).items():
        if answer.shape == np.shape(wrong) and agrees(wrong).all():
            raise Hint(f"{name} is not right yet. {hint}")
    if isinstance(got, tuple) and answer.shape[1:] == right.shape:
        raise Hint(f"{name} returned a tuple. Return only what the docstring asks for.")
    if answer.shape != right.shape:
        raise Hint(f"{name} should return shape {right.shape}, not {answer.shape}.")
    place = tuple(np.argwhere(~agrees(right))[0].tolist())
    where = f" at {list(place)}" if place else ""
    hint = "" if np.isfinite(answer[place]) else " Did a number underflow, or was 0 divided by 0?"
    raise Hint(f"{name} gives {answer[place]:.8g}{where}, not {right[place]:.8g}.{hint}")
