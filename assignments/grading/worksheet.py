"""Read Moodle's grading worksheet, whose headings may be in any language."""

import re
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from grading import NoMark

# Neighbouring cells: a grade, which may be blank, and the maximum grade.
GRADE_AND_MAXIMUM = re.compile(r"[\d.,]*\|[1-9]\d{0,4}([.,]0+)?")


class Worksheet(NamedTuple):
    header: list[str]
    rows: dict[str, list[str]]  # by the number in "Participant 101"
    grade: int  # the column of the grades; the next one holds the maximum

    def people(self) -> dict[str, str]:
        """Map each number to an email address, or to a name if there is none."""
        return {
            number: next((c for c in row[: self.grade] if "@" in c), row[1]).lower()
            for number, row in self.rows.items()
        }


def read_worksheet(path: Path) -> Worksheet:
    try:
        table = pd.read_csv(path, header=None, dtype=str, na_filter=False)
        header, *rows = table.to_numpy().tolist()
        numbered = {re.findall(r"\d+$", row[0])[0]: row for row in rows}
        # The last such pair, since ID and phone numbers come before the grades.
        grade = max(
            k
            for k in range(len(header) - 1)
            if len({row[k + 1] for row in rows}) == 1
            and all(
                GRADE_AND_MAXIMUM.fullmatch(f"{row[k]}|{row[k + 1]}")
                for row in rows
            )
        )
    except (OSError, UnicodeError) as error:
        raise NoMark(f"{path} cannot be read as UTF-8 text: {error}") from None
    except (ValueError, IndexError):
        raise NoMark(
            f"{path} is not a grading worksheet as Moodle writes it, with commas "
            "between the columns, and an identifier and the same maximum grade "
            "in each row. Set the grade type to Point, download the worksheet "
            "again, and do not save it from a spreadsheet"
        ) from None
    return Worksheet(header, numbered, grade)
