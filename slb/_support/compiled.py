"""Compiling loops over steps with Numba. No other file uses Numba's private parts."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import numba
from numba.extending import overload, register_jitable

from slb._support.kernel_cache import KernelFiles

Function = TypeVar("Function", bound=Callable[..., Any])

# NumPy's error model does not test for zero before each division. Nothing calls a kernel from C,
# so no wrapper for C is compiled.
OPTIONS: Any = {"error_model": "numpy", "no_cfunc_wrapper": True}

# `_nrt` turns off the counting of references to arrays, which would cost more than the few sums
# that an inlined function does. Without it a function cannot allocate.
INLINED_OPTIONS = OPTIONS | {"_nrt": False, "forceinline": True}


def kernel(function: Function) -> Function:
    """Compile a loop on its first call. It releases the GIL, so threads run side by side."""
    compiled: Any = numba.njit(nogil=True, **OPTIONS)(function)
    if compiled is not function:  # as it is under NUMBA_DISABLE_JIT
        compiled.compile = _interrupts_postponed()(compiled.compile)
        with contextlib.suppress(RuntimeError):  # Numba found no folder that it can write to
            compiled.enable_caching()
            cache = compiled._cache
            cache._cache_file = KernelFiles(cache.cache_path, function.__name__)
    return cast(Function, compiled)


@contextlib.contextmanager
def _interrupts_postponed() -> Iterator[None]:
    """Hold Ctrl-C back until the block ends. Stopped half way, Numba can fail on the next call."""
    if threading.current_thread() is not threading.main_thread():  # only that one hears Ctrl-C
        yield
        return
    received = []
    usual = signal.signal(signal.SIGINT, lambda number, frame: received.append(number))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if received:
            signal.raise_signal(signal.SIGINT)


def inlined(function: Function) -> Function:
    """Leave a function as plain Python, and let kernels call it too. It must not allocate."""
    return cast(Function, register_jitable(**INLINED_OPTIONS)(function))


def inlined_method(function: Function) -> Function:
    """Let kernels call a named tuple's method, which Numba alone cannot do.

    In a kernel, ``function(value, …)`` is compiled as the method of `value` that has its name.
    """

    def find_method(value: Any, *arguments: Any) -> Any:
        return getattr(value.instance_class, function.__name__)

    overload(function, strict=False, jit_options=INLINED_OPTIONS)(find_method)
    return function


@inlined
def unsigned(index: int) -> int:
    """Return an index that is not negative, in such a way that the compiler can see it is not."""
    return index & (2**63 - 1)  # otherwise each use first tests whether it counts from the end
