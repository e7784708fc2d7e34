"""Run a notebook so that a slip, a hang or a crash costs marks in one part only."""

import copy
import re
from typing import Any

from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import NotebookNode, v4
from nbgrader.preprocessors import Execute
from nbgrader.utils import is_locked, is_solution

from grading import COURSE
from grading.cells import HANDED_IN, label
from grading.outcomes import (
    REPLACED,
    has_full_marks,
    is_test,
    mark,
    stalled,
    write_notes,
)

START = f"import sys; sys.path.append({str(COURSE)!r}); import grading.kernel"
CHECK = "__import__('grading.kernel').kernel.run{!r}"
OUR_FRAME = re.compile(r"grading[./\\]kernel")
MAX_OUTPUTS = 200  # for each cell, since an endless loop may print

Labels = tuple[str, ...]


class Run(Execute):
    """Takes the place of Execute in `nbgrader autograde`, and has its settings."""

    def preprocess(self, nb: NotebookNode, resources: Any) -> tuple[Any, Any]:
        self.shutdown_kernel = "immediate"
        self.extra_arguments = [
            "--HistoryManager.hist_file=:memory:",
            f"--IPKernelApp.code_to_run={START}",
        ]
        names = resources["nbgrader"]
        folder = COURSE / "source" / names["assignment"]
        self.source_file = str(folder / f"{names['notebook']}.ipynb")
        self.fatal: dict[tuple[int, Labels], str] = {}
        while True:  # after a crash, start again without the code that caused it
            self.attempt: tuple[int, Labels] | None = None
            try:
                done, resources = super().preprocess(copy.deepcopy(nb), resources)
                break
            except (CellTimeoutError, DeadKernelError) as error:
                if self.attempt is None or self.attempt in self.fatal:
                    raise
                self.fatal[self.attempt] = type(error).__name__
        done.metadata.notes = done.metadata.get("notes", []) + write_notes(done)
        done.metadata.finished = True  # nbgrader also saves it before it is run
        return done, resources

    def preprocess_cell(self, cell: Any, resources: Any, index: int) -> Any:
        """Run a cell. If a test loses marks, try it with the reference answers."""
        best = own = self.run_once(cell, resources, index, ())
        if is_test(cell) and not has_full_marks(own):
            for earlier in replacements(self.nb.cells[:index]):
                other = self.run_once(cell, resources, index, earlier)
                other.metadata[REPLACED] = mark(other) > mark(own)
                # Of two equal failures, the second shows this part's own slip.
                is_tie = mark(other) == mark(own) and best is own
                if mark(other) > mark(best) or (is_tie and not stalled(own)):
                    best = other
                if has_full_marks(best):
                    break
        if best.metadata.get(REPLACED):
            message = "Graded with the reference answers to the earlier parts.\n"
            best.outputs.insert(0, v4.new_output("stream", text=message))
        self.nb.cells[index] = best
        return best, resources

    def run_once(
        self, cell: Any, resources: Any, index: int, earlier: Labels
    ) -> Any:
        """Run a copy of a cell, with the reference answers labelled `earlier`."""
        self.attempt = index, earlier
        run, fatal = copy.deepcopy(cell), self.fatal.get(self.attempt)
        if cell.cell_type == "code" and is_locked(cell):
            points = cell.metadata.nbgrader.get("points", 0)
            seen = cell.metadata.get(HANDED_IN, cell.source)
            settings = seen, points, bool(fatal), self.source_file, earlier
            run.source = CHECK.format((cell.source, *settings))
        elif fatal:
            run.source = ""
        super().preprocess_cell(run, resources, index)
        run.source = cell.source
        if fatal:
            lines = [f"{fatal}: this cell stopped the kernel."]
            run.outputs = [v4.new_output("error", ename=fatal, traceback=lines)]
        return run

    def output(self, outs: list[NotebookNode], msg: Any, *others: Any) -> Any:
        decides_mark = msg["msg_type"] in ("error", "execute_result")
        # nbgrader gives 0 to a cell that writes to stderr, even a mere warning.
        is_warning = msg["content"].get("name") == "stderr"
        if msg["msg_type"] == "error":  # the grader's frames would bury the hint
            frames = msg["content"]["traceback"]
            frames[:] = [frame for frame in frames if not OUR_FRAME.search(frame)]
        if decides_mark or (len(outs) < MAX_OUTPUTS and not is_warning):
            return super().output(outs, msg, *others)


def replacements(cells: list[NotebookNode]) -> list[Labels]:
    """The sets of answers to replace, for a test that comes after these cells.

    First come the earlier parts that lost marks, and then all the earlier parts.
    """
    earlier: list[str] = []
    failed: list[str] = []
    answers: list[str] = []  # those of the part that the latest cell belongs to
    tests: list[NotebookNode] = []
    for cell in cells:
        if is_test(cell):
            tests.append(cell)
        elif cell.cell_type == "code" and is_solution(cell):
            if tests:
                earlier += answers
                failed += [] if all(map(has_full_marks, tests)) else answers
                answers, tests = [], []
            answers.append(label(cell))
    return list(dict.fromkeys(tuple(found) for found in (failed, earlier) if found))
