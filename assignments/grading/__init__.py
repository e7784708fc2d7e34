"""What grade.py and nbgrader_config.py add to nbgrader."""

import glob
import os
import sys
import sysconfig
from pathlib import Path

COURSE = Path(__file__).resolve().parents[1]

# nbgrader looks for `alembic` on the PATH, and the environment may not be active.
os.environ["PATH"] += os.pathsep + sysconfig.get_path("scripts")


# nbgrader takes a path as a pattern, in which [2026] would mean one digit.
if glob.escape(str(COURSE)) != str(COURSE):
    sys.exit(
        f"nbgrader cannot work in {COURSE}: rename the folder without [, * or ?"
    )


class NoMark(Exception):
    """The reason that a file, or a student, cannot be given a mark."""
