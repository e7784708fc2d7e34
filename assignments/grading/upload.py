"""Write the finished marks in the form that Canvas or Moodle imports."""

from collections.abc import Iterator

from grading import COURSE
from grading.report import Row, no_formula, save
from grading.students import split_number
from grading.worksheet import Worksheet

Marks = dict[str, Row]  # by the site's number for the student


def for_canvas(name: str, marks: Marks) -> Iterator[list[str]]:
    yield ["Student", "ID", "Section", name]
    for out_of in {row["out_of"] for row in marks.values()}:
        yield ["Points Possible", "", "", out_of]
    for number, row in marks.items():
        yield [row["student"], number, "", row["mark"]]


def for_moodle(worksheet: Worksheet, marks: Marks) -> Iterator[list[str]]:
    """The dates stay as they are, so that Moodle can protect a newer grade."""
    yield worksheet.header
    for number, row in marks.items():
        # The last column is the lecturer's comment, and Moodle imports any change.
        *others, last = worksheet.rows[number]
        cells = [*map(no_formula, others), last]
        maximum = cells[worksheet.grade + 1]
        share = float(row["mark"]) / float(row["out_of"])
        grade = f"{share * float(maximum.replace(',', '.')):.2f}"
        cells[worksheet.grade] = (
            grade.replace(".", ",") if "," in maximum else grade
        )
        yield cells


def write(name: str, table: list[Row], worksheet: Worksheet | None) -> None:
    """Write only finished marks. In Canvas, a blank would erase an earlier mark."""
    # A student whose name has changed has two rows, and the first is the newer.
    latest = {split_number(row["student"])[1]: row for row in reversed(table)}
    marks = {
        number: row
        for number, row in latest.items()
        if row["to_mark"] == "0"
        and (number in worksheet.rows if worksheet else number)
    }
    path = COURSE / f"marks-{name}-for-{'moodle' if worksheet else 'canvas'}.csv"
    save(
        for_moodle(worksheet, marks) if worksheet else for_canvas(name, marks), path
    )
    print(f"\nThe marks of {len(marks)} students are ready to upload in {path}")
    for row in table:
        if row not in marks.values():
            reason = (
                "not identified" if row["to_mark"] == "0" else "no finished mark"
            )
            print(f"    {row['student']} is left out: {reason}")
