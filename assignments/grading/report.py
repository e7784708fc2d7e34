"""Show each student's row as it is ready, and save the table."""

import csv
import re
import sys
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

Row = dict[str, str]
COLUMNS = [
    "student",
    "mark",
    "out_of",
    "to_mark",
    "notes",
    "file",
    "typed_id",
    "gradebook_id",
]


def no_formula(value: str) -> str:
    """Make a spreadsheet show text. Some of them split a cell at semicolons."""
    return re.sub(r"(^|;)(?=\s*[=+@-])(?!-\Z)", r"\1'", value)


def as_text(value: str) -> str:
    """Keep a terminal or a spreadsheet from obeying what a student wrote."""
    return no_formula("".join(c if c.isprintable() else "?" for c in value))


def show(row: Row) -> None:
    mark = "{mark} of {out_of}".format(**row) if row["mark"] else "no mark"
    waiting = f"{row['to_mark']} to mark" if row["to_mark"] not in ("", "0") else ""
    parts = " + ".join(value for key, value in row.items() if key not in COLUMNS)
    line = f"{row['student']:28} {mark:11} {waiting:10} {parts}"
    notes = [f"    {note}" for note in row["notes"].split("; ") if note]
    print(line.rstrip(), *notes, sep="\n", flush=True)


def save(lines: Iterable[Iterable[str]], path: Path) -> None:
    # Excel needs the byte-order mark to show accents. Canvas and Moodle accept it.
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows(lines)


def write(rows: Iterable[Row], path: Path) -> list[Row]:
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    table = []
    for row in rows:  # one with a mark has a further column for each part
        cells = dict.fromkeys(COLUMNS, "") | row
        table.append({column: as_text(value) for column, value in cells.items()})
        show(table[-1])
    frame = pd.DataFrame(table).fillna("")
    save([frame.columns, *frame.to_numpy()], path)
    marked = sum(bool(row["mark"]) for row in table)
    print(f"\n{marked} of {len(table)} students have a mark. See {path}")
    return table
