"""Where the tests find the repository, and other people's data, which it may not hold."""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SHARED = ROOT.parent / "shared"
