"""Finding the table in a file. pandas decompresses it, splits its cells and gives them types."""

import csv
import io
import itertools
import unicodedata
from collections.abc import Collection
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
from pandas.io.common import get_handle

from slb._support.words import listed

MAX_BYTES = 300_000_000  # once decompressed
MAX_TITLE_ROWS = 100
SPARE_COLUMNS = 2  # for surplus cells, which are refused unless they are blank
SEPARATORS = "\t,;"  # a single column takes the first, so its commas are decimal marks
WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"}


def plain_name(name: object) -> str:
    """Put a column's name in the form in which names are compared."""
    return unicodedata.normalize("NFC", str(name)).strip().lower()


def read_file(path: Path, wanted: list[str], labels: Collection[Any]) -> pd.DataFrame:
    """Return the table whose header has the `wanted` names. The columns of `labels` stay text."""
    with get_handle(path, "rb", compression="infer", is_text=False) as opened:
        binary: Any = opened.handle
        binary.seek(MAX_BYTES)
        if binary.read(1):
            raise ValueError(f"it is larger than the limit of {MAX_BYTES:,} bytes")
        binary.seek(0)
        if path.suffix.lower() in WORKBOOKS:
            return read_text(_sheet_as_text(path, wanted), wanted, labels)
        with io.TextIOWrapper(binary, "utf-8-sig") as text:
            return read_text(text, wanted, labels)


def _sheet_as_text(path: Path, wanted: list[str]) -> TextIO:
    sheets = pd.read_excel(path, sheet_name=None, header=None, dtype=object, na_filter=False)
    found = [
        name
        for name, sheet in sheets.items()
        if any(_is_header(row, wanted) for row in sheet.head(MAX_TITLE_ROWS + 1).to_numpy())
    ]
    if len(found) > 1:
        raise ValueError(
            f"the sheets {found} each have a log: pass pd.read_excel(path, sheet_name=…) instead"
        )
    chosen = sheets[(found or list(sheets))[0]]
    return io.StringIO(chosen.to_csv(sep="\t", header=False, index=False), newline=None)


def read_text(file: TextIO, wanted: list[str], labels: Collection[Any] = ()) -> pd.DataFrame:
    """Return the rows below the header, indexed by their line. A blank cell is NaN."""
    separator, above, names, rows = _find_header(file, wanted)
    if _has_row_names(rows, len(names)):
        names.insert(0, "")
    file.seek(0)
    is_blank = np.fromiter(map(str.isspace, file), bool)[above:]
    file.seek(0)
    for _ in range(above):
        file.readline()
    as_text = [*labels, *wanted] if separator == ";" else labels  # where 1.000 may be a thousand
    table = pd.read_csv(
        file,
        sep=separator,
        names=range(max(map(len, [names, *rows])) + SPARE_COLUMNS),
        dtype={k: object for k, name in enumerate(names) if name in as_text},
        keep_default_na=False,
        na_values=[""],
        skipinitialspace=True,
        skip_blank_lines=len(names) > 1,
    )
    try:
        table.index = pd.Index(above + 1 + np.flatnonzero(~is_blank), name="line")
    except ValueError:  # rows are not lines, as when a cell spans several
        table.index = pd.RangeIndex(1, len(table) + 1, name="data row")
        _refuse_swallowed_rows(table, separator, len(names))

    # If the last column may be blank, even a blank spare cell can mean that 0,5 was split in two.
    may_be_split = names[-1] not in [*wanted, *labels] and any(len(r) > len(names) for r in rows)
    while not names[-1]:
        names.pop()
    surplus = table.iloc[:, len(names) :].dropna(how="all").index
    if len(surplus) or may_be_split:
        place = f"{surplus.name} {surplus[0]}" if len(surplus) else "an early line"
        raise ValueError(
            f"{place} has more cells than there are columns; put quotes around a value that "
            f"contains {separator!r}"
        )
    table.attrs["separator"] = separator
    return table.iloc[:, : len(names)].set_axis(names, axis=1)


def _find_header(file: TextIO, wanted: list[str]) -> tuple[str, int, list[str], list[list[str]]]:
    """Return the separator, the line on which the names end, those names, and some rows below."""
    csv.field_size_limit(MAX_BYTES)
    top, widest = list(itertools.islice(file, MAX_TITLE_ROWS + 1)), list[str]()
    for separator, start in itertools.product(SEPARATORS, range(len(top))):
        rows = csv.reader(top[start:], delimiter=separator, skipinitialspace=True)
        cells = next(rows)
        if _is_header(cells, wanted):
            end = start + rows.line_num
            return separator, end, list(map(plain_name, cells)), list(filter(any, rows))
        widest = max(widest, list(filter(None, cells)), key=len)
    raise ValueError(
        f"found no row that names the columns {listed([repr(name) for name in wanted])}, separated "
        f"by commas, semicolons or tabs; the columns seem to be {str(widest)[:1000]}; "
        "name yours in arm= and reward=, or pass arm=None if there are no arms"
    )


def _is_header(cells: Any, wanted: list[str]) -> bool:
    return set(wanted) <= set(map(plain_name, cells))


def _has_row_names(rows: list[list[str]], n_names: int) -> bool:
    """Whether each row opens with a name that has no heading, as R's `write.table` leaves it."""
    has_one_more = all(len(row) == n_names + 1 for row in rows) and any(row[-1] for row in rows)
    return has_one_more and len({row[0] for row in rows}) == len(rows) > 1


def _refuse_swallowed_rows(table: pd.DataFrame, separator: str, n_names: int) -> None:
    """Refuse a cell that holds other rows, as one does between two stray quotes."""
    for _, column in table.select_dtypes(exclude="number").items():
        cells = column.astype(str).str
        has_number = cells.contains(rf"[\n{separator}][-\d.]+[\n{separator}]")
        swallowed = cells.contains("\n") & has_number & (cells.count(separator) >= n_names - 1)
        if swallowed.any():
            raise ValueError(
                f'a cell of data row {swallowed.idxmax()} opens with a quote (") that only a later '
                "line closes, so it holds the rows in between; remove or double that quote"
            )
