"""What a newcomer does first: install, and run the README's example."""

import os
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
from folders import ROOT

from scripts import install


@pytest.mark.slow
def test_the_readmes_example_runs_with_its_output_redirected_on_windows(tmp_path):
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    (tmp_path / "example.py").write_text(example[1], "utf-8")
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    command = [sys.executable, "example.py"]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode("cp1252")
    assert b"Verdict: switching" in done.stdout and b'Use "belief"' in done.stdout


@pytest.mark.parametrize(
    ("version", "system", "machine", "pinned"),
    [
        ((3, 11, 2), "Linux", "x86_64", False),
        ((3, 11, 7), "Linux", "x86_64", True),
        ((3, 14, 9), "Darwin", "arm64", True),
        ((3, 15, 0), "Linux", "x86_64", False),
        ((3, 12, 0), "Darwin", "x86_64", False),
    ],
)
def test_pins_are_used_only_where_they_have_wheels(version, system, machine, pinned):
    assert install.pins_fit(version, system, machine) == pinned


@pytest.mark.parametrize("pinned", [True, False])
def test_an_install_never_compiles_scipy_and_says_what_is_supported(monkeypatch, pinned):
    commands = []

    def fail(command):
        commands.append(" ".join(command))
        return SimpleNamespace(returncode=1)

    monkeypatch.setattr(install, "pins_fit", lambda *_: pinned)
    monkeypatch.setattr(install, "subprocess", SimpleNamespace(run=fail))
    with pytest.raises(SystemExit, match="Intel Mac"):
        install.install("book")
    (command,) = commands
    assert re.search(r"--only-binary \S*scipy", command)
    assert ("constraints.txt" in command) == pinned
