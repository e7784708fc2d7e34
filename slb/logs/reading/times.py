"""Reading a column of times. pandas parses it, in each way that its dates allow."""

import contextlib
import re
import string
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from slb.logs.reading.cells import is_text, refuse

CLOCK = r"(?i)\d\d?(?::|\s*[ap]\.?m)"  # at the start of a cell, which then has no date
OFFSET = r"(?i):\d\d.*(?:[-+]\d|z|gmt|utc)"
NUMERIC_DATE = r"^(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d+)"
SPELLINGS = {
    r"(?:GMT|UTC) ?(?=[-+])|\(.*\)": "",  # pandas would take GMT+2 to be two hours behind
    r"(?<=\d{4}-\d\d-\d\d)[ _](\d\d)-(\d\d)-(\d\d)": r" \1:\2:\3",  # as in a file's name
}


class Reading(NamedTuple):
    """One way to read a column."""

    values: np.ndarray  # numbers as they are, or seconds since 1970
    kind: str  # "number", "clock" for a time of day alone, "local" for a date with no offset, "utc"


def readings(column: pd.Series) -> list[Reading]:
    """Return every reading that fits the whole column, which has no blank."""
    if column.dtype.kind == "M":
        return [Reading(_seconds(pd.to_datetime(column, utc=True)), "utc")]
    if column.dtype.kind == "m":  # a duration
        return [Reading(column.dt.total_seconds().to_numpy(), "number")]
    if not is_text(column):
        return [Reading(column.to_numpy(), "number")]

    column = column.astype(str)
    lengths = np.fromiter(map(len, column.to_numpy()), int)
    forms = column[~pd.Index(lengths).duplicated()]  # a cell of each length
    kinds = np.select(
        [forms.str.match(CLOCK), forms.str.contains(OFFSET)], ["clock", "utc"], "local"
    )
    kind = kinds[0]
    refuse(
        kinds != kind, forms, f" and {forms.iloc[0]!r}; all need a date or a UTC offset, or none"
    )
    texts = "1970-01-01 " + column if kind == "clock" else column
    with contextlib.suppress(ValueError):
        return [Reading(_seconds(pd.to_datetime(texts, format="ISO8601", utc=True)), kind)]

    codes, distinct = pd.factorize(texts)
    cells = pd.Series(distinct).replace(SPELLINGS, regex=True)
    found = [_parse(cells, order)[codes] for order in _field_orders(cells)]
    unread = np.isnan(found).any(axis=0)
    advice = "write all as numbers, or all as 2024-12-31 23:59:00"
    refuse(unread, column, f", which cannot be read as a time; {advice}")
    return [Reading(seconds, kind) for seconds in found]


def _field_orders(cells: pd.Series) -> list[str]:
    """Return the orders of day, month and year that all these dates could be in."""
    dates = cells.str.lstrip(string.ascii_letters + ", ").str[:12].drop_duplicates()
    fields = dates.str.extract(NUMERIC_DATE).astype(float)
    if fields[0].isna().all():
        return ["monthfirst"]
    first, second, third = fields.max()
    possible = {
        "monthfirst": first <= 12,
        "dayfirst": first <= 31 and second <= 12,
        "yearfirst": second <= 12 and third <= 31,
    }
    orders = [order for order in possible if possible[order]]
    if not orders:
        raise ValueError("some dates have the day first, and others the month; write 2024-12-31")
    return orders


def _parse(cells: pd.Series, order: str) -> np.ndarray:
    """Return seconds, or NaN. Cells that are not written like the first are parsed one by one."""
    options: Any = {"utc": True, "errors": "coerce"}
    options |= {"dayfirst": order == "dayfirst", "yearfirst": order == "yearfirst"}
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        moments = pd.to_datetime(cells, **options)
        moments = moments.fillna(pd.to_datetime(cells[moments.isna()], format="mixed", **options))
    years = moments.dt.year
    if not re.search(r"\d{4}", cells[0]):  # a year of two digits is in the past
        is_late = years > pd.Timestamp.now().year + 10
        moments = moments.mask(is_late, moments - pd.DateOffset(years=100))
    return _seconds(moments.where(years > 1))  # a date with no year comes back in the year 1


def _seconds(moments: pd.Series) -> np.ndarray:
    return (moments - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds().to_numpy()
