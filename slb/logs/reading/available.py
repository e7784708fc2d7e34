"""Reading a column that lists the arms on offer at each step."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from slb._checks import BoolArray
from slb.logs.reading.cells import refuse
from slb.model import labels


def as_text(cell: Any) -> str:
    """Write a cell as "AA|UA". It may be a list, or a list that was saved as text."""
    if isinstance(cell, str) and cell.startswith(("[", "(", "{")):
        cell = [part.strip(" '\"") for part in re.split(r"[,|]", cell[1:-1])]
    parts = cell if pd.api.types.is_list_like(cell) else labels.label(cell).split("|")
    return "|".join(labels.label(part).strip() for part in parts)


def arms_on_offer(cells: pd.Series, arms: pd.Series, names: Sequence[str]) -> BoolArray:
    """Mark the arms on offer, with shape (T, I). One that the log never pulls is left out."""
    codes, texts = pd.factorize(cells.map(as_text))
    offers = [text.split("|") for text in texts]
    offered = np.array([np.isin(names, offer) for offer in offers])[codes]
    pulled = labels.positions(arms.to_numpy(), names)
    refuse(
        (pulled >= 0) & ~offered[np.arange(len(arms)), pulled],
        cells.rename_axis(str(cells.index.name or "row")),
        ', but the arm that was pulled must be on offer. List the arms as in "AA|UA"',
    )
    offered[~offered.any(axis=1)] = True  # a missed trial may have a blank
    return offered
