"""Drive nbgrader, one student at a time, and read its folders and gradebook."""

import json
import re
import subprocess
import sys
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbgrader.api import Grade, Gradebook, MissingEntry

from grading import COURSE, NoMark
from grading.cells import find_parts, read_handout

GRADEBOOK = f"sqlite:///{COURSE / 'gradebook.db'}"
MAX_MINUTES = 60  # for one student


def nbgrader(*arguments: str) -> None:
    """Run a command in a process of its own, so that its failure ends there."""
    try:
        done = subprocess.run(
            [sys.executable, "-m", "nbgrader", *arguments, "--force"],
            cwd=COURSE,
            capture_output=True,
            errors="replace",
            timeout=60 * MAX_MINUTES,
        )
    except subprocess.TimeoutExpired:
        raise NoMark(f"stopped after {MAX_MINUTES} minutes") from None
    if done.returncode:
        causes = re.findall(r"\b\w*(?:Error|Exception): .*", done.stderr)
        raise NoMark(f"nbgrader failed: {(causes or [done.stderr])[-1][-300:]}")


def read_sources() -> dict[str, NotebookNode]:
    paths = sorted(COURSE.glob("source/*/*.ipynb"))
    return {p.stem: nbformat.read(p, 4) for p in paths if p.stem == p.parent.name}


def release(name: str) -> None:
    """Generate the students' version, unless the lecturer has done so."""
    with Gradebook(GRADEBOOK) as gradebook:
        known = name in [assignment.name for assignment in gradebook.assignments]
    if not known or not (COURSE / "release" / name).exists():
        nbgrader("generate_assignment", name)
    file = Path(name, f"{name}.ipynb")
    source, handout = (COURSE / folder / file for folder in ("source", "release"))
    if source.stat().st_mtime > handout.stat().st_mtime:
        print(
            f"{source} has changed since you generated it, so the older tests are "
            "used. To use the new ones, run\n"
            f"    nbgrader generate_assignment {name} --force\n"
        )


def gradebook_id(student: str) -> str:
    """nbgrader uses an id as a pattern, in addresses, and bare in grades.csv."""
    safe = re.sub(r"^\W|[^\w .()@-]|[ .]$", "_", student)
    if safe == student:
        return student
    return f"{safe}-{zlib.crc32(ascii(student).encode()):08x}"


def submit(notebook: NotebookNode, path: Path) -> bool:
    """Save a notebook for nbgrader, keep any older one, and say if it is new."""
    new = json.dumps(notebook, indent=1).encode()
    if path.exists():
        if (old := path.read_bytes()) == new:
            return False
        path.replace(path.with_name(f"{path.name}.{zlib.crc32(old):08x}.old"))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(new)
    return True


def autograde(name: str, student: str, notebook: NotebookNode) -> list[str]:
    """Grade a notebook, unless nothing has changed, and return the notes on it."""
    file = Path(name, f"{name}.ipynb")
    submitted = COURSE / "submitted" / student / file
    graded = COURSE / "autograded" / student / file
    is_new = submit(notebook, submitted)
    inputs = [submitted, COURSE / "release" / file, COURSE / "nbgrader_config.py"]
    inputs += COURSE.glob("grading/*.py")
    if not (
        graded.exists()
        and graded.stat().st_mtime > max(path.stat().st_mtime for path in inputs)
        and nbformat.read(graded, 4).metadata.get("finished")
        and marks(name, student)
    ):
        with nullcontext() if is_new else settled_answers_kept(name, student):
            nbgrader("autograde", name, f"--student={student}")
    return nbformat.read(graded, 4).metadata.notes


def grades(gradebook: Gradebook, name: str, student: str) -> list[Grade]:
    """A student's grade for each cell, or none if the student was never graded."""
    try:
        return gradebook.find_submission_notebook(name, name, student).grades
    except MissingEntry:
        return []


@contextmanager
def settled_answers_kept(name: str, student: str) -> Iterator[None]:
    """nbgrader asks for a written answer to be marked again, even the same one."""
    with Gradebook(GRADEBOOK) as gradebook:
        settled = [
            grade.id
            for grade in grades(gradebook, name, student)
            if grade.auto_score is None and not grade.needs_manual_grade
        ]
    yield
    with Gradebook(GRADEBOOK) as gradebook:
        for key in settled:
            gradebook.find_grade_by_id(key).needs_manual_grade = False
        gradebook.db.commit()


def students(name: str) -> set[str]:
    """Everyone whom the gradebook has graded on an assignment."""
    with Gradebook(GRADEBOOK) as gradebook:
        return {work.student_id for work in gradebook.assignment_submissions(name)}


def marks(name: str, student: str) -> dict[str, str]:
    """What the gradebook holds for a student, with any marks given by hand."""
    with Gradebook(GRADEBOOK) as gradebook:
        cells = {grade.name: grade for grade in grades(gradebook, name, student)}
        if not cells:
            return {}
        work = gradebook.find_submission(name, student)
        waiting = sum(g.max_score for g in cells.values() if g.needs_manual_grade)
        row = {
            "mark": f"{max(0, work.score - work.late_submission_penalty):g}",
            "out_of": f"{work.max_score:g}",
            "to_mark": f"{waiting:g}",
        }
        parts = defaultdict(list)
        for cell, part in find_parts(read_handout(name, name)).items():
            if cell in cells:
                parts[part].append(cells[cell])
        for part, found in parts.items():
            column = f"{part} (of {sum(grade.max_score for grade in found):g})"
            row[column] = f"{sum(grade.score for grade in found):g}"
            if any(map(is_unmarked, found)):
                row[column] = "not yet marked"
        return row


def is_unmarked(grade: Grade) -> bool:
    return grade.auto_score is None and grade.manual_score is None
