"""Grade a class's hand-ins, and give each student a mark or a reason for none."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from grading import COURSE, NoMark, course, handins, identity, report, upload
from grading.cells import read_handout
from grading.files import Files
from grading.report import Row
from grading.students import MOODLE, canvas_user, find_students, split_number
from grading.worksheet import read_worksheet


def grade(
    name: str, students: dict[str, Files], ids: dict[str, str]
) -> Iterator[Row]:
    """Grade the students one by one."""
    handout, sources = read_handout(name, name), course.read_sources()
    typed_by: dict[str, str] = {}
    for student, files in students.items():
        key = ids[student]
        row = {"student": student, "gradebook_id": key}
        try:
            row["file"], notebook, notes = handins.choose(
                files, name, handout, sources
            )
            row["typed_id"] = typed = handins.typed_id(notebook)
            first = typed_by.setdefault(typed.casefold(), student)
            if first != student and typed != "guest":
                notes.append(f"typed the same id as {first}")
            notes += course.autograde(name, key, notebook)
            row |= course.marks(name, key)
        except Exception as error:  # whatever it is, the next student is graded
            notes = [str(error) if isinstance(error, NoMark) else repr(error)]
            if earlier := course.marks(name, key):
                notes.append(f"the gradebook still holds {earlier['mark']}")
        yield row | {"notes": "; ".join(notes)}
    for student in sorted(ids.keys() - students.keys()):
        if earlier := course.marks(name, ids[student]):
            note = "graded earlier, but not among these files"
            yield dict(
                earlier, student=student, gradebook_id=ids[student], notes=note
            )


def read_students(name: str, folder: Path) -> dict[str, Files]:
    if not folder.exists():
        raise NoMark(f"{folder} does not exist")
    for own in (COURSE / "submitted", COURSE / "autograded"):
        if own.is_relative_to(folder) or folder.is_relative_to(own):
            raise NoMark(f"grading writes to {own}. Move the hand-ins elsewhere")
    known = course.students(name)
    try:
        students = find_students(folder, lambda s: course.gradebook_id(s) in known)
    except NoMark as reason:
        raise NoMark(f"{folder} {reason}") from None
    if not students:
        raise NoMark(f"{folder} holds no hand-ins")
    return students


def run(name: str, folder: Path, sheet: Path | None) -> None:
    students = read_students(name, folder.resolve())
    ids = identity.gradebook_ids(name, students)
    worksheet, people = None, {}
    if sheet:
        if sheet.resolve() in COURSE.glob("marks-*.csv"):
            raise NoMark(
                f"grading writes to marks-*.csv. Give {sheet} another name"
            )
        worksheet = read_worksheet(sheet)
        people = worksheet.people()
        if not any(split_number(student)[1] in people for student in students):
            raise NoMark(
                f"{sheet} lists none of these students. "
                "Download it from the same Moodle assignment as the hand-ins"
            )
    course.release(name)
    moodle = {s for s, files in students.items() if any(map(MOODLE.match, files))}
    warnings = identity.match(name, ids, moodle, people)
    table = report.write(grade(name, students, ids), COURSE / f"marks-{name}.csv")
    if worksheet or any(s in map(canvas_user, students[s]) for s in students):
        upload.write(name, table, worksheet)
    print(*warnings, sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("assignment", choices=course.read_sources())
    parser.add_argument(
        "folder",
        type=Path,
        help="a folder, or a zip from Moodle, Canvas or Blackboard",
    )
    parser.add_argument(
        "worksheet",
        type=Path,
        nargs="?",
        help="Moodle's grading worksheet for this assignment",
    )
    arguments = parser.parse_args()
    try:
        run(arguments.assignment, arguments.folder, arguments.worksheet)
    except NoMark as reason:
        parser.error(f"{reason}.")


if __name__ == "__main__":
    main()
