"""Find which of a student's files is the one to grade."""

import io
import json
import re
from collections.abc import Iterator

from nbformat import NotebookNode, from_dict, v4
from nbgrader.utils import is_solution

from grading import NoMark
from grading.cells import NEW_CELL, find_copies, is_unedited, label, signs, text
from grading.files import File, Files, is_zip, list_zip
from grading.students import BLACKBOARD, canvas_user

Assignments = dict[str, NotebookNode]
MAX_CELLS, MAX_FILES, MAX_UNZIPPED_MEGABYTES = 1_000, 100, 100
UNREADABLE = ValueError, LookupError, TypeError, AttributeError, RecursionError


def read(path: str, file: File) -> NotebookNode:
    """The cells of a file, whatever its name, without their outputs."""
    try:
        cells = json.loads(file.read())["cells"]
        if len(cells) > MAX_CELLS:
            raise NoMark(f"has over {MAX_CELLS:,} cells")
        notebook = v4.new_notebook()
        for cell in cells:
            fresh = NEW_CELL[cell["cell_type"]]("".join(cell["source"]))
            fresh.id = cell.get("id", f"cell-{len(notebook.cells)}")
            fresh.metadata = from_dict(cell.get("metadata") or {})
            if "attachments" in cell:
                fresh.attachments = from_dict(cell["attachments"])
            signs(fresh)  # fails here, and not later, if the metadata is nonsense
            notebook.cells.append(fresh)
    except UNREADABLE as error:
        if path.lower().endswith(".ipynb"):
            raise NoMark(f"is damaged ({type(error).__name__}: {error})") from None
        cause = ": a zip inside a zip is not opened" if is_zip(path) else ""
        raise NoMark(f"is not a notebook{cause}") from None
    return notebook


def typed_id(notebook: NotebookNode) -> str:
    code = "\n".join(cell.source for cell in notebook.cells)
    typed = re.findall(r"""^STUDENT_ID *= *["']?([^"'\n#]*)""", code, re.MULTILINE)
    return typed[-1].strip() if typed else "guest"


def check(notebook: NotebookNode, name: str, sources: Assignments) -> None:
    """Refuse a notebook unless `name` is the assignment that it answers."""
    found = {
        other: sum(
            bool(places) and is_solution(cell) and cell.cell_type == "code"
            for cell, places in zip(
                source.cells, find_copies(source, notebook), strict=True
            )
        )
        for other, source in sources.items()
    }
    likeliest = max(found, key=found.__getitem__)
    if found[likeliest] > found[name]:
        raise NoMark(f"is the assignment {likeliest}, not {name}")
    if not found[name]:
        raise NoMark(f"has none of the answer cells of {name}")


def is_blank(notebook: NotebookNode, handout: NotebookNode) -> bool:
    """Whether this is the handout with nothing added, in any edition."""
    if texts(notebook) == texts(handout):
        return True
    labelled = [cell for cell in notebook.cells if label(cell)]
    same_size = len(texts(notebook)) == len(texts(handout))
    return same_size and bool(labelled) and all(map(is_unedited, labelled))


def open_zips(files: Files, notes: list[str]) -> Iterator[tuple[str, File]]:
    """Yield a student's files, with each zip's contents in place of the zip."""
    room: float = MAX_UNZIPPED_MEGABYTES
    for path, file in files.items():
        if not is_zip(path):
            yield path, file
            continue
        try:
            inside = list_zip(io.BytesIO(file.read()), MAX_FILES, room)
        except (NoMark, OSError) as reason:
            notes.append(f"{path} {reason}")
            continue
        room -= sum(member.size for member in inside.values()) / 10**6
        yield from ((f"{path}/{name}", member) for name, member in inside.items())


def choose(
    files: Files, name: str, handout: NotebookNode, sources: Assignments
) -> tuple[str, NotebookNode, list[str]]:
    """The name and cells of the file to grade, and why others were passed over."""
    if len(files) > MAX_FILES:
        raise NoMark(f"the folder has over {MAX_FILES} files")
    notes: list[str] = []
    notebooks, ranks = {}, {}
    for path, file in open_zips(files, notes):
        attempt = BLACKBOARD.fullmatch(path)
        if attempt and attempt[3] == ".txt":
            continue  # Blackboard's receipt
        try:
            notebook = read(path, file)
            check(notebook, name, sources)
        except (NoMark, OSError) as reason:
            notes.append(f"{path} {reason}")
            continue
        if blank := is_blank(notebook, handout):
            notes.append(f"{path} is the handout, unchanged")
        # Prefer an answer, then the latest attempt, then a file outside any zip.
        ranks[path] = not blank, attempt[2] if attempt else "", path in files
        notebooks[path] = notebook
    if not notebooks:
        raise NoMark("; ".join(notes) or "there is no notebook among the files")
    best, *others = sorted(notebooks, key=ranks.__getitem__, reverse=True)
    for path in others:
        if texts(notebooks[path]) == texts(notebooks[best]) or not ranks[path][0]:
            continue
        if ranks[path] == ranks[best]:
            raise NoMark(f"{best} and {path} differ: {advice(best, files)}")
        notes.append(f"{path} was passed over for {best}")
    return best, notebooks[best], notes


def texts(notebook: NotebookNode) -> list[str]:
    return [text(cell) for cell in notebook.cells if text(cell)]


def advice(path: str, files: Files) -> str:
    """What to do when a student has two answers, of which `path` is one."""
    if path not in files:
        return "unpack and keep one. If the zip holds a class, grade the zip itself"
    if canvas_user(path):
        return (
            "Canvas names one student's files so. Keep one, or give each a folder"
        )
    return "keep one, or give each a folder"
