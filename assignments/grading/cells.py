"""Recognise the handout's cells in a student's notebook, and put them back."""

import copy
import re
from collections import Counter
from typing import Any

import nbformat
from nbformat import NotebookNode, v4
from nbgrader.preprocessors import ClearOutput
from nbgrader.utils import compute_checksum, is_grade, is_locked, is_solution

from grading import COURSE

HANDED_IN = "handed_in"  # in a check's metadata: the student's copy, if it differs
NEW_CELL = {
    "code": v4.new_code_cell,
    "markdown": v4.new_markdown_cell,
    "raw": v4.new_raw_cell,
}


def read_handout(name: str, notebook: str) -> NotebookNode:
    return nbformat.read(COURSE / "release" / name / f"{notebook}.ipynb", 4)


def label(cell: NotebookNode) -> str:
    return cell.metadata.get("nbgrader", {}).get("grade_id", "")


def text(cell: NotebookNode) -> str:
    return cell.source.replace("\r\n", "\n").strip()


def is_unedited(cell: NotebookNode) -> bool:
    """Whether a labelled cell is as it was handed out, in any edition."""
    try:
        return cell.metadata.nbgrader.checksum == compute_checksum(cell)
    except (AttributeError, LookupError, TypeError, ValueError):  # altered metadata
        return False


def find_parts(notebook: NotebookNode) -> dict[str, str]:
    """Map each label to its part: a heading such as "Part 2", or else an answer."""
    parts, heading, answer = {}, "", ""
    for cell in notebook.cells:
        found = re.findall(r"^#+ (Part \w+)", cell.source, re.MULTILINE)
        if cell.cell_type == "markdown" and found and not is_solution(cell):
            heading = found[-1].lower()
        if is_solution(cell):
            answer = f"part {label(cell)}"
        if label(cell):
            parts[label(cell)] = heading or answer or label(cell)
    return parts


def describe(cell: NotebookNode, parts: dict[str, str]) -> str:
    """What to call a cell in a note to the lecturer."""
    if is_solution(cell) and cell.cell_type == "markdown":
        return "the written answer"
    if is_solution(cell):
        return f"the answer to {parts[label(cell)]}"
    if is_grade(cell):
        return f"a test of {parts[label(cell)]}"
    opening = text(cell).partition("\n")[0][:30]
    return f"the cell that starts {opening!r}"


def signs(cell: NotebookNode) -> set[tuple[str, str]]:
    """What a cell can be known by. An editor may strip all but the last two."""
    defined = re.findall(r"^(?:def|class) (\w+)", cell.source, re.MULTILINE)
    found = {
        ("label", label(cell)),
        ("id", cell.get("id", "")),
        ("first line", text(cell).partition("\n")[0]),
        *(("defines", name) for name in defined if cell.cell_type == "code"),
    }
    return {(kind, value) for kind, value in found if value}


def find_copies(handout: NotebookNode, notebook: NotebookNode) -> list[list[int]]:
    """For each cell of the handout, the places of the student's copies of it."""
    counts = Counter(sign for cell in handout.cells for sign in signs(cell))
    owners = {
        sign: k
        for k, cell in enumerate(handout.cells)
        for sign in signs(cell)
        # A student's own cell may open with the same import as one of the checks.
        if counts[sign] == 1 and (sign[0] in ("label", "id") or not is_locked(cell))
    }
    texts = [text(cell) for cell in handout.cells]
    whole = {t: k for k, t in enumerate(texts) if texts.count(t) == 1}
    copies: list[list[int]] = [[] for _ in handout.cells]
    for place, cell in enumerate(notebook.cells):
        known = sorted(signs(cell) & owners.keys(), reverse=True)  # the label first
        owner = owners[known[0]] if known else whole.get(text(cell))
        if owner is not None:
            copies[owner].append(place)
    return copies


def plain(cell: NotebookNode) -> NotebookNode:
    """The text and pictures alone. A tag could tell nbgrader to skip a test."""
    fresh = NEW_CELL[cell.cell_type](cell.source)
    if cell.cell_type == "markdown" and cell.get("attachments"):
        fresh.attachments = cell.attachments
    return fresh


def restore(handout: NotebookNode, notebook: NotebookNode) -> NotebookNode:
    """The student's cells, in their order, with each labelled cell just once."""
    copies, parts = find_copies(handout, notebook), find_parts(handout)
    taken = {place for places in copies for place in places}
    # Each slot holds a student's cell, after any cells that are put back before it.
    slots = [[plain(cell)] for cell in notebook.cells]
    missing: list[NotebookNode] = []
    notes, last = [], -1
    for original, places in zip(copy.deepcopy(handout.cells), copies, strict=True):
        name, title = label(original), describe(original, parts)
        if name and len(places) > 1:
            notes.append(f"{title} is there {len(places)} times")
        if is_solution(original) and original.cell_type == "markdown":
            # A written answer may be in any new cell of text under its question.
            others = (place for place in taken - set(places) if place > last)
            places += [
                place
                for place in range(last + 1, min(others, default=len(slots)))
                if place not in taken and slots[place][-1].cell_type != "code"
            ]
            blank = ("", original.source)
            filled = [p for p in places if text(slots[p][-1]) not in blank]
            if places and not filled:
                notes.append(f"{title} is blank")
                # nbgrader gives a blank 0, and never shows it to the marker.
                rewritten = text(notebook.cells[last]) not in map(
                    text, handout.cells
                )
                answer = "*See the cell above.*" if rewritten else original.source
                slots[places[0]][-1].source = answer
            places = filled or places
        # A check that was moved above its answer is put back below it.
        later = [place for place in places if place > last]
        places = later or (places if is_solution(original) else [])
        if name and places:
            theirs = slots[places[0]].pop()
            if is_solution(original):
                original.source = theirs.source
                if "attachments" in theirs and original.cell_type == "markdown":
                    original.attachments = theirs.attachments
            elif text(theirs) != text(original):
                original.metadata[HANDED_IN] = theirs.source
                if not is_unedited(notebook.cells[places[0]]):
                    notes.append(f"{title} differs from the handout's")
                    slots[places[0]].append(theirs)  # it may hold an answer
            slots[places[0]].append(original)
        elif name:
            missing.append(original)
            if is_solution(original):
                notes.append(f"{title} is not in its cell")
                # The blank itself would overwrite an answer given somewhere else.
                original.source = "# This cell was not in the notebook handed in."
        if places and places[0] > last:
            last = places[0]
            slots[last][:0], missing = missing, []
    restored = copy.deepcopy(handout)
    restored.cells = [cell for slot in slots for cell in slot] + missing
    restored.metadata.notes = notes
    return restored


class Restore(ClearOutput):
    """Takes the place of ClearOutput, as the first step of `nbgrader autograde`."""

    def preprocess(self, nb: NotebookNode, resources: Any) -> tuple[Any, Any]:
        names = resources["nbgrader"]
        nb = restore(read_handout(names["assignment"], names["notebook"]), nb)
        for note in nb.metadata.notes:
            self.log.warning(note)
        return nb, resources
