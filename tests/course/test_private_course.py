"""The manual's commands make a course that works outside the repository."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from folders import ROOT


@pytest.mark.slow
def test_the_commands_to_vary_an_assignment_make_a_handout_without_solutions(tmp_path):
    section = (ROOT / "book/grading.md").read_text("utf-8").partition("## Vary one privately")[2]
    commands = "".join(re.findall(r"```bash\n(.*?)```", section, re.S))
    edit = "sed -i 's/A weather station/A lighthouse/'"
    (tmp_path / "clone").mkdir()
    (tmp_path / "clone/assignments").symlink_to(ROOT / "assignments")
    done = subprocess.run(
        ["bash", "-ec", commands.replace("jupyter lab", edit)],
        cwd=tmp_path / "clone",
        env=os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "passes all the tests" in done.stdout, done.stderr
    handout = (tmp_path / "my-course/release/filter/filter.ipynb").read_text("utf-8")
    assert "A lighthouse" in handout and "YOUR CODE HERE" in handout
    assert "BEGIN SOLUTION" not in handout and "BEGIN HIDDEN TESTS" not in handout
