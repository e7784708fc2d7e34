"""Reading a column as numbers or as labels, without guessing."""

import unicodedata
import warnings
from typing import Any

import numpy as np
import pandas as pd

MISSING = r"(?i)#?n/?a|<na>|nan|null|none"
GROUPED_THOUSANDS = r"[-+−]?[1-9]\d{0,2}[.,]\d{3}"
# 1, +1 and 1.0 are one label, as are 0.0 and -0.0. But 007 is not 7, and 1.10 is not 1.1.
DECORATION = r"^\+|^[-−](?=0[.,]?0*$)|[.,]0*$"


def refuse(bad: Any, column: pd.Series, reason: str) -> None:
    """Raise an error that points to the first cell of `column` that is `bad`, if there is one."""
    cells = column[np.broadcast_to(bad, len(column))]
    if len(cells):
        line, value = next(iter(cells.items()))
        name = column.name
        cell = f" has no {name}" if pd.isna(value) else f": the {name} is {value!r}"
        raise ValueError(f"{column.index.name} {line}{cell}{reason}")


def is_text(column: pd.Series) -> bool:
    """Whether pandas has left a column as text, or as a mixture of types."""
    return column.dtype.kind == "O"


def trimmed(column: pd.Series) -> pd.Series:
    """Remove from text what no reader can see: outer spaces, and how accents are stored."""
    if not is_text(column):
        return column
    try:
        codes, distinct = pd.factorize(column)
    except TypeError:  # a DataFrame's cells may be lists
        codes, distinct = pd.factorize(column.map(str, na_action="ignore"))
    texts = [unicodedata.normalize("NFC", str(cell)).strip() or None for cell in distinct.tolist()]
    cells = pd.Categorical(texts).take(codes, allow_fill=True)  # quick to compare and to count
    return pd.Series(cells, column.index, name=column.name)


def distinct_texts(column: pd.Series) -> pd.Series:
    """Return the first cell with each text, but for blanks, NA and the like."""
    texts = column.drop_duplicates().dropna().astype(str)
    return texts[~texts.str.fullmatch(MISSING)]


def parsed(texts: pd.Series) -> pd.Series:
    """Read text as numbers, with either decimal mark. What is not a number is NaN."""
    plain = texts.str.replace(",", ".").str.replace("−", "-")
    return plain.where(pd.to_numeric(plain, errors="coerce").notna()).astype(float)


def numbers(column: pd.Series, separator: str | None = None) -> pd.Series:
    """Return finite numbers that share one decimal mark. A blank, NA or the like is NaN."""
    values = column
    if column.dtype.kind not in "biuf":
        texts = distinct_texts(column)
        found = parsed(texts.str.lower().replace({"true": "1", "false": "0"}))
        refuse(
            found.isna(),
            texts,
            ", which is not a plain number such as 1234.5; correct it, or delete the row if it "
            "holds headings or notes, such as the text of a question",
        )
        _refuse_doubtful_marks(texts, separator)
        values = column.map(found.set_axis(texts))
    values = values.astype(float)
    refuse(np.isinf(values), column, ", which is not a finite number")
    return values


def _refuse_doubtful_marks(texts: pd.Series, separator: str | None) -> None:
    commas, points = (texts[texts.str.contains(mark, regex=False)] for mark in ",.")
    if len(points):
        mixed = f" with a comma, but {points.iloc[0]!r} has a point; use one decimal mark"
        refuse(True, commas, mixed)
    # Spreadsheets that separate cells with semicolons are those that write a thousand as 1.000.
    doubtful = points if separator == ";" and len(points) else commas
    refuse(
        doubtful.str.fullmatch(GROUPED_THOUSANDS).all(),
        doubtful,
        ", which could be a decimal or in the thousands; add a fourth decimal place, or remove the "
        "thousands separator",
    )


def typed(column: pd.Series, *, fractions: bool = False) -> pd.Series:
    """Return numbers if that merges no two labels, and otherwise the text as it is written.

    Without `fractions`, the numbers must be whole.
    """
    values = column
    if is_text(column) and parsed(column.head(10).dropna().astype(str)).notna().all():
        texts = column.drop_duplicates().dropna().astype(str)
        found, spellings = parsed(texts), texts.str.replace(DECORATION, "", regex=True)
        if (found.abs() < 2**53).all() and found.nunique() >= spellings.nunique():
            values = column.map(found.set_axis(texts)).astype(float)
    if values.dtype.kind == "f" and (values.fillna(0) % 1 == 0).all():
        return values.astype("Int64" if values.hasnans else int)
    kept = values if fractions else column
    return kept.astype(kept.cat.categories.dtype) if kept.dtype == "category" else kept


def warn_of_lookalikes(column: pd.Series) -> None:
    """Warn of two labels that differ only in letter case or width, leading zeros or a last dot."""
    first: dict[str, str] = {}
    for text in distinct_texts(column):
        plain = unicodedata.normalize("NFKC", text).casefold().lstrip("0").rstrip(".")
        other = first.setdefault(plain, text)
        if other != text:
            advice = "if they are the same, write them alike"
            warnings.warn(f"{column.name} has both {other!r} and {text!r}; {advice}", stacklevel=5)
            return
