"""Putting a log's rows in order of time, unless that order is in doubt."""

import re

import numpy as np
import pandas as pd

from slb.logs.reading.cells import distinct_texts, refuse
from slb.logs.reading.times import Reading, readings

TIME_NAME = re.compile(
    r"((event|start|unix)[ _.]?)?(t|ts|time|date|date[ _]?time|day|trial|step|round)"
    r"[ _.]?(n|no|nr|num|number|index|id|ms|utc)?|.*time[ _]?stamp.*|created[ _]?at"
)
# Dates that look like numbers, and do not sort as those do: 31122024, 12.2024 and 2024.12.
NUMBER_LIKE = r"\d{3,4}(19|20)\d\d|\d\d?\.(19\d|20)\d*|(19|20)\d\d\.(0?\d|1[0-2])"
DATE = r"\d+[-/.: ]+\w+[-/.: ]+\d|\w+,? \d+,? \w+"
CALENDAR = 1e8  # larger numbers are seconds since 1970
HOUR = 3_600
OTHERWISE = "or pass time=False to keep the rows in their order"


def time_order(column: pd.Series, group: np.ndarray) -> np.ndarray:
    """Order the rows by sequence, then by time, then as they came."""
    first, *others = readings(column)
    order = np.lexsort((first.values, group))
    for other in others:
        doubt = "which could be day first, month first or year first; write dates as 2024-12-31"
        refuse(np.lexsort((other.values, group)) != order, column.iloc[order], f", {doubt}")
    within = np.diff(group[order]) == 0
    if (within & (np.diff(order) < 0)).any():  # some rows have moved
        _refuse_doubtful_moves(column, first, group)
        ties = np.count_nonzero(within & (np.diff(first.values[order]) == 0))
        if ties > 10 + len(order) / 4:
            raise ValueError(
                f"{column.name!r} moves some rows, but {ties:,} steps tie with the one before, so "
                "their order is unknown. Name a finer time; if it restarts, add the block to "
                f"sequence=; if the newest row is first, reverse the rows; {OTHERWISE}"
            )
    return order


def _refuse_doubtful_moves(column: pd.Series, reading: Reading, group: np.ndarray) -> None:
    """Refuse to sort rows that may be in order already, as across midnight."""
    rows = np.argsort(group, kind="stable")
    seconds, within = reading.values[rows], np.diff(group[rows]) == 0
    steps = np.diff(seconds) * within
    against = steps < 0 if np.sign(steps).sum() >= 0 else steps > 0  # the usual direction
    if reading.kind == "number":
        is_date = column.head(100).astype(str).str.fullmatch(NUMBER_LIKE).all()
        doubtful, doubt = within & is_date, "a number or a date; write dates as 2024-12-31"
    elif reading.kind == "clock":
        is_restart = (abs(steps) > np.ptp(seconds) / 2) & (against.sum() <= within.sum() / 5)
        doubtful = (abs(steps) > 12 * HOUR) | (against & is_restart)
        doubt = "on another day than the row before; add the dates"
    else:  # Clocks go back by an hour, in the night before a Sunday.
        moments = pd.to_datetime(seconds[:-1][against] + HOUR, unit="s")
        at_night = (moments.day_of_week == 6) & (moments.hour < 5) & (abs(steps[against]) <= HOUR)
        doubtful = against & at_night.all() & (reading.kind == "local")
        doubt = "in the hour that repeats when clocks go back; add UTC offsets"
    refuse(doubtful, column.iloc[rows[1:]], f", which could be {doubt}, {OTHERWISE}")


def refuse_unnamed_time(others: pd.DataFrame, group: np.ndarray) -> None:
    """Refuse a log in which some column seems to give the time, and runs backwards."""
    for name, column in others.items():
        is_named = TIME_NAME.fullmatch(str(name))
        if not is_named and not distinct_texts(column.head(10)).str.match(DATE).any():
            continue
        is_time = column.notna() & ~column.isin(["NA", "null"])
        try:
            found = readings(column[is_time])
        except (ValueError, IndexError):
            continue
        backwards = []
        for times, _ in found:
            steps = pd.Series(times).groupby(group[is_time]).diff()
            # A calendar never goes back. A counter or a clock may restart, but mostly it rises.
            is_calendar = is_named and pd.Series(times).min() > CALENDAR
            backwards.append((steps < 0).sum() > (0 if is_calendar else 3 * (steps > 0).sum()))
        if all(backwards):
            raise ValueError(
                f"the column {name!r} runs backwards, so the rows may not be in order of time; "
                f"pass time={name!r} to order them by it, {OTHERWISE}"
            )
