"""Visible causes of change. Each is a made-up context, which is guessed from a fit's residuals."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy

from slb._checks import FloatArray
from slb._support.words import rounded
from slb.logs.verdict.order_features import summarise
from slb.model.log import Log

PHASES = 168  # the parts of a cycle; a week has so many hours
MIN_CYCLES = 3
BINS = 12  # of a column, for a quick estimate of what it explains


class Cause(NamedTuple):
    """A guess at what is changing."""

    name: str
    columns: list[FloatArray]
    finding: str  # completes "The rewards …"
    advice: str
    searched: int = 0  # its cost in parameters, for being the best of many guesses


ONE_WAY = Cause(
    "one change",
    [],
    "pass from one state to another and never return, as when people leave for good",
    "Find out what happens to each sequence then, and fit the parts before and after separately.",
)


class Clock(NamedTuple):
    """One way to say when each step happened."""

    name: str  # "calendar", "rows", or "places", which starts again in each sequence
    times: np.ndarray
    unit: str = "steps"


def guesses(log: Log, residuals: FloatArray) -> Iterator[Cause]:
    """Yield the likeliest version of each cause."""
    for clock in _clocks(log):
        if clock.name != "rows" or log.starts.sum() == 1:  # or it only tells sequences apart
            yield from (_drift(clock), _change(log, residuals, clock))
        yield from _cycle(log, residuals, clock)
    yield Cause(
        "recent pulls",
        list(summarise(log, residuals).recent_pulls[:3]),
        "depend on how often the same arm was pulled recently, as when an arm wears out",
        "Pulls then change what follows, so compare policies in a live trial.",
    )
    yield from _repeats(log)
    if log.starts.sum() > 1:
        yield from _personal(log, residuals)


def quick_gain(log: Log, column: FloatArray, slope: FloatArray, curvature: FloatArray) -> float:
    """Estimate twice the log-likelihood that a column adds, less what a useless one would."""
    bins = ((column - column.min()) / (np.ptp(column) or 1) * (BINS - 1)).round().astype(int)
    gains = []
    for cells in bins, bins + BINS * log.arms:  # an effect that the arms share, and their own
        weights = np.bincount(cells, curvature)
        gains.append((np.bincount(cells, slope) ** 2 / (weights + 1e-300) - (weights > 0)).sum())
    return max(gains)


def _clocks(log: Log) -> Iterator[Clock]:
    if log.times is not None and np.ptp(log.times[np.append(log.bounds()[:-1], -1)]) > 0:
        yield Clock(
            "calendar",
            *((log.times / 3600, "hours") if log.has_dates else (log.times, "time units")),
        )
    yield Clock("rows", 1.0 * log.rows)
    if 1 < log.starts.sum() < len(log):
        yield Clock("places", 1.0 * log.places())


def _drift(clock: Clock) -> Cause:
    if clock.name == "places":
        return Cause(
            "position",
            [np.log1p(clock.times)],
            "depend on the step's position in its sequence, as when people tire or learn",
            "Add a column for the position, and give it as context=.",
        )
    return Cause(
        "trend",
        [(clock.times - clock.times.min()) / np.ptp(clock.times)],
        "follow a gradual trend",
        "Give the time as context=, or fit only a recent part of the log.",
    )


def _on_grid(log: Log, residuals: FloatArray, cells: np.ndarray) -> FloatArray:
    """Sum the residuals in each cell of time. A row is for all arms, or for a common one."""
    masks = [np.ones(len(log)), *(log.arms == arm for arm in log.commonest_arms(6))]
    return np.array([np.bincount(cells, residuals * mask) / mask.sum() ** 0.5 for mask in masks])


def _change(log: Log, residuals: FloatArray, clock: Clock) -> Cause:
    """Put a change at the largest cumulative sum (CUSUM) of the residuals."""
    cells = np.unique(clock.times, return_inverse=True)[1]
    share = np.bincount(cells).cumsum() / len(log)
    squares = _on_grid(log, residuals, cells).cumsum(axis=1) ** 2
    last = (squares[1:].sum(axis=0) / (share * (1 - share) + 1e-3)).argmax()
    where = f"row {log.rows[cells >= last][cells[cells >= last].argmin()] + 1:,} of the log"
    return Cause(
        "one change",
        [cells > last],
        "change once, at about "
        + (f"step {last + 1} of each sequence" if clock.name == "places" else where),
        "Find out what happened then, and fit the parts before and after separately.",
        searched=1,
    )


def _cycle(log: Log, residuals: FloatArray, clock: Clock) -> Iterator[Cause]:
    """Yield the cycle at the periodogram's peak, if that stands out."""
    size = len(np.unique(clock.times))
    cells = np.round((clock.times - clock.times.min()) / np.ptp(clock.times) * (size - 1))
    rows, padded = _on_grid(log, residuals, cells.astype(int)), scipy.fft.next_fast_len(4 * size)
    power = abs(scipy.fft.rfft(rows.astype(np.float32), padded)) ** 2  # twice as fast as float64
    lowest = MIN_CYCLES * padded // size
    power[:, :lowest] = 0
    row, peak = np.unravel_index(power.argmax(), power.shape)

    def height(place: Any) -> float:
        """A hidden chain raises the power of all nearby frequencies, and a cycle that of one."""
        nearby = power[row, max(place - 60, lowest) : place + 60]
        return power[row, place] / np.median(nearby) if power[row, place] else 0

    def minus_amplitude(cycles: float) -> float:
        return -abs(rows[row] @ np.exp(2j * np.pi * cycles * np.linspace(0, 1, size)))

    if height(peak) <= 2 * (np.log(size) + 4):
        return
    bounds = (peak + np.array([-1, 1])) * (size - 1) / padded
    cycles = scipy.optimize.minimize_scalar(minus_amplitude, bounds=bounds).x
    count = log.starts.sum()
    if clock.name == "rows" and count > 1 and abs(cycles - round(cycles / count) * count) < 0.7:
        return  # sequences that share a schedule repeat it, and only their places can judge that
    # The peak may be a harmonic of a longer cycle.
    cycles /= max(k for k in (1, 2, 3) if k == 1 or height(round(peak / k)) > 12)
    period: float = np.ptp(clock.times) / cycles
    if abs(round(period) / period - 1) * cycles < 0.1:  # the log cannot tell these two apart
        period = round(period)
    yield Cause(
        "cycle",
        [np.round(clock.times % period / period * PHASES)],
        f"follow a cycle of about {rounded(period)} {clock.unit}",
        "Add a column for the place in that cycle, such as the hour, and give it as context=.",
        searched=2,
    )


def _personal(log: Log, residuals: FloatArray) -> Iterator[Cause]:
    """Yield a trend with a slope for each sequence, and a cycle with a phase for each."""
    places, sequence = log.places(), log.starts.cumsum() - 1

    def fitted(curve: np.ndarray) -> FloatArray:
        curve = curve - (np.bincount(sequence, curve) / np.bincount(sequence))[sequence]
        slopes = np.bincount(sequence, curve * residuals) / (np.bincount(sequence, curve**2) + 1e-9)
        return slopes[sequence] * curve

    count, advice = log.starts.sum(), "Subtract each sequence's own pattern, and fit again."
    yield Cause("position", [fitted(places)], "follow a trend in each sequence", advice, count)

    size = int(np.median(np.diff(log.bounds())))
    table = scipy.sparse.csr_array((residuals, (sequence, places)))[:, :size].toarray()
    power = (abs(scipy.fft.rfft(table, 8 * size)) ** 2).sum(axis=0)
    if (peak := power.argmax()) >= 8 * MIN_CYCLES:
        angles = 2 * np.pi * places * peak / (8 * size)
        finding = (
            f"follow a cycle of about {8 * size / peak:.0f} steps, at each sequence's own phase"
        )
        waves = fitted(np.sin(angles)) + fitted(np.cos(angles))
        yield Cause("cycle", [waves], finding, advice, 2 * count)


def _repeats(log: Log) -> Iterator[Cause]:
    """A row that was logged twice equals the row before it, and says nothing of earlier rows."""
    rows = pd.DataFrame({"arm": log.arms, "reward": log.rewards})
    next_to, two_apart, four_apart = ((rows == rows.shift(k)).all(axis=1).mean() for k in (1, 2, 4))
    if next_to - two_apart > 2 * abs(two_apart - four_apart) + 4 * np.sqrt(two_apart / len(log)):
        last = (rows["reward"] - rows["reward"].mean()).shift().where(rows["arm"].diff() == 0)
        yield Cause(
            "repeated rows",
            [last.fillna(0).to_numpy()],
            "repeat the row before them too often, as if some rows were logged twice",
            "Remove the copies, and fit again.",
        )
