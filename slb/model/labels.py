"""Arms have labels, which a model keeps as text, and positions, which count from 0.

One rule says what an integer means. **If a model's arms are labelled with numbers, as 1, 2 and 3
are, an integer is a label. Otherwise it is a position.** The position that `act` returns is marked
as one. Where a position is usual, an integer that could be either is refused.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from slb._checks import IntArray
from slb.model.columns import column


class Position(int):
    """An arm's position, which cannot be mistaken for a label."""


def label(value: Any) -> str:
    """Return a label as text. 2, 2.0 and "2" are one label."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def sorted_labels(values: np.ndarray) -> tuple[str, ...]:
    """Return the distinct labels of a column, in order. Numbers go by their size."""
    names = sorted(set(map(label, pd.factorize(values)[1].tolist())))
    try:
        return tuple(sorted(names, key=float))
    except ValueError:
        return tuple(names)


def are_numbered(names: Sequence[str]) -> bool:
    """Whether some label is a whole number other than its own position."""
    return any(name.lstrip("-").isdecimal() and name != str(k) for k, name in enumerate(names))


def positions_by_label(names: Sequence[str]) -> dict[str, int]:
    """Return the position that each `label` stands for, by the rule above."""
    numerals = {} if are_numbered(names) else {str(k): k for k in range(len(names))}
    return numerals | {name: k for k, name in enumerate(names)}


def positions(values: np.ndarray, names: Sequence[str], noun: str = "arm") -> IntArray:
    """Return the position of each entry of a column, or −1 where it is missing."""
    known = positions_by_label(names)
    codes, distinct = pd.factorize(values)
    found = [known.get(label(value)) for value in distinct.tolist()]
    if None in found:
        code = found.index(None)
        raise ValueError(
            f"the {noun} at step {np.argmax(codes == code)} is {distinct.tolist()[code]!r}, but "
            f"the {noun}s are {', '.join(names)}"
        )
    return np.array([*found, -1])[codes]


def refuse_either(arm: Any, names: Sequence[str]) -> None:
    """Refuse an integer that is the position of one of these numbered arms, and not its label."""
    if arm in range(len(names)) and label(arm) != names[int(arm)]:
        raise ValueError(
            f"the arms are labelled with numbers, so {arm} could be a label or a position. Give "
            f"the label as text: the arm at position {arm} is {names[int(arm)]!r}"
        )


def arm_subset(arms: ArrayLike | None, names: Sequence[str]) -> IntArray:
    """Return the positions of some distinct arms, in the order given. None means all."""
    if arms is None:
        return np.arange(len(names))
    given = column("arms", arms)
    found = positions(given, names)
    if found.min() < 0 or len(set(found)) < len(found):
        raise ValueError(f"arms must list different arms, not {given.tolist()}")
    if are_numbered(names):
        for arm in given:
            refuse_either(arm, names)
    return found


def places(names: Sequence[str], among: Sequence[str]) -> IntArray:
    """Return where each name stands `among` the same names, or pair off unnamed ones in order.

    Letter case and outer spaces do not matter, and "arm 2" is the same name as "2".
    """
    for spelling in (str, _plain):
        position = {spelling(name): place for place, name in enumerate(among)}
        if len(position) == len(among) and position.keys() == set(map(spelling, names)):
            return np.array([position[spelling(name)] for name in names])
    if len(names) == len(among) and (_are_positions(names, among) or _are_positions(among, names)):
        return np.arange(len(names))
    raise ValueError(f"{list(names)} cannot be paired with {list(among)}: they need the same names")


def _are_positions(names: Sequence[str], others: Sequence[str]) -> bool:
    """Whether these are "arm 0", "arm 1", …, or else 0, 1, … beside others that are words."""
    count_from_zero = all(_plain(name) == str(k) for k, name in enumerate(names))
    return count_from_zero and not (names[0] == "0" and are_numbered(others))


def _plain(name: str) -> str:
    return name.strip().casefold().removeprefix("arm ").removeprefix("state ")
