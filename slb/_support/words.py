"""Numbers and lists as they are written in a sentence."""

import math
from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """Return "1 arm" or "2,000 arms"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str]) -> str:
    """Return "a", "a and b" or "a, b and c"."""
    return " and ".join([", ".join(names[:-1]), names[-1]] if len(names) > 2 else names)


def rounded(value: float) -> str:
    """Return three significant digits, with 5,000 in place of 5e+03."""
    return f"{float(f'{value:.3g}'):,.12g}"


def with_interval(estimate: float, *interval: float) -> str:
    """Write an estimate and any interval, to two significant figures of the interval's width."""
    if math.isnan(estimate):
        return "no rewards"
    if not interval:
        return rounded(estimate)
    low, high = interval
    digits = decimal_places(high - low if low < high < math.inf else abs(estimate) / 10)
    return f"{estimate:z.{digits}f} ({low:z.{digits}f} to {high:z.{digits}f})"


def decimal_places(width: float) -> int:
    """Return the decimal places that show two significant figures of a width."""
    return max(1 - math.floor(math.log10(width)), 0) if width > 0 else 0


def benchmark_name(benchmark: str) -> str:
    """Say what regret was measured against, given `Results.benchmark`."""
    words = {"state": "knowing the state", "history": "greedy on the same history"}
    name = benchmark.partition("(")[0]
    return (words | {"BeliefOracle": "the belief oracle"}).get(name, name)
