"""Turning a user's lists and Series into checked arrays, with one entry for each step."""

import reprlib
from typing import Any

import numpy as np
import pandas as pd

from slb._checks import MAX_STEPS, FloatArray, whole_number


def column(name: str, values: Any, steps: int | None = None) -> np.ndarray:
    """Return a flat array, of so many `steps` if that is given. A missing entry is None or NaN."""
    array = np.asarray(values)
    if array.dtype.kind == "U" and not isinstance(values, np.ndarray):
        array = np.array(values, dtype=object)  # NumPy would turn 0 and NaN among names to text
    if array.ndim != 1:
        raise ValueError(f"{name} must be a flat list or array, not {reprlib.repr(values)}")
    whole_number(f"the number of {name}", len(array), high=MAX_STEPS)
    if steps not in (None, len(array)):
        raise ValueError(f"{name} needs one entry for each of {steps:,} steps, not {len(array):,}")
    if array.dtype.kind in "cmM":
        raise ValueError(f"{name} cannot be of type {array.dtype}")
    if np.ma.is_masked(values):
        return np.where(np.ma.getmask(values), np.array(None), array)
    return array


def number_column(name: str, values: Any, steps: int | None = None) -> FloatArray:
    """Return finite floats, with NaN for those that are missing."""
    given = column(name, values, steps)
    numbers = np.array(pd.to_numeric(given, errors="coerce"), dtype=float)
    if (wrong := ~np.isfinite(numbers) & ~pd.isna(given)).any():
        step = wrong.argmax()
        raise ValueError(f"step {step} of {name} is {str(given[step])!r}, not a finite number")
    return numbers
