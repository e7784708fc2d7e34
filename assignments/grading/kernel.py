"""Runs in a student's kernel, and keeps the checks' names apart from theirs."""

import ast
import builtins
import os
import re
import sys
import traceback
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from IPython.core.interactiveshell import InteractiveShell

from grading import reference
from grading.cases import Cases
from slb.course import marking

shell = InteractiveShell.instance()
student = shell.user_ns
student["STUDENT_ID"] = "guest"  # in case its cell was deleted
student["exit"] = student["quit"] = sys.exit  # IPython's would end a later cell

# A forgotten `%pip install` must not change the packages for the next student.
os.environ.update(PIP_NO_INDEX="1", PIP_DRY_RUN="1")

# This module is imported before any of the student's code runs.
OURS = [m for name, m in sys.modules.items() if name.partition(".")[0] == "slb"]
MODULES = {module: dict(vars(module)) for module in (np, *OURS)}
BUILTINS = dict(vars(builtins))

# A check finds a name among its own, or else Python's, and only then the student's.
fallback: dict[str, Any] = {}
checks: dict[str, Any] = {"__builtins__": fallback, "__name__": "__main__"}

# The lecturer's answers that stand in for the student's while this cell runs.
answers: dict[str, Any] = {}


def run(
    source: str,
    seen: str,
    points: float,
    alone: bool,
    file: str,
    earlier: Sequence[str],
) -> Any:
    """Run a locked cell, and return its last value, which nbgrader reads as a mark.

    `alone` hides the student's code: the cell stops where it would call that, but
    has by then defined its helpers, which later checks use.

    The student's code gets the answers labelled `earlier` in the lecturer's `file`.
    The cell's own calls still go to the student, so a blank earns nothing by that.

    `seen` is the student's copy of the cell, which may be of an earlier edition.
    """
    for module, names in MODULES.items():
        vars(module).update(names)
    fallback.clear()
    fallback.update(BUILTINS if alone else student | BUILTINS)
    marking.grade_case = cases = Cases()
    visible, before = "BEGIN HIDDEN TESTS" not in source, dict(checks)
    answers.update(reference.load(file, list(earlier), checks) if earlier else {})
    try:
        with reference.replaced(student, answers):
            value = evaluate(source)
        if cases.errors:
            return cases.deduct(float(value) if isinstance(value, Real) else points)
        return value
    except KeyboardInterrupt as error:
        # A hidden test may have met a rare case, so its answer stays usable.
        if visible:
            disable_slow_answer(error)
        raise
    finally:
        answers.clear()
        marking.grade_case = None
        # The student's later cells use what this one defined. But a name that they
        # could not see, as in a hidden test, must not replace their own.
        known = set(re.findall(r"\w+", seen)) if visible else set()
        student.update(
            (name, new)
            for name, new in checks.items()
            if name not in student
            or (name in known and new is not before.get(name))
        )


def evaluate(source: str) -> Any:
    """Run a cell among the checks' names, and return the value of its last line."""
    source = shell.transform_cell(source)
    file, tree = shell.compile.cache(source), ast.parse(source)
    value: ast.expr = ast.Constant(None, lineno=1, col_offset=0)
    if tree.body and isinstance(last := tree.body[-1], ast.Expr):
        value, tree.body = last.value, tree.body[:-1]
    exec(compile(tree, file, "exec"), checks)
    return eval(compile(ast.Expression(value), file, "eval"), checks)


def disable_slow_answer(error: KeyboardInterrupt) -> None:
    """Make the answer that ran out of time fail at once, whoever calls it next."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    theirs = [f.f_code.co_qualname for f in frames if f.f_globals is student]
    if not theirs:
        return
    name, *called = (qualified.partition(".")[0] for qualified in theirs)
    slow = student.get(name)

    def stopped(*args: Any, **kwargs: Any) -> Any:
        if slow and answers.keys() & called:  # the time went in a replaced answer
            return slow(*args, **kwargs)
        raise TimeoutError(f"{name} ran out of time in an earlier cell.")

    student[name] = stopped
