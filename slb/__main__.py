"""``python -m slb book DIR`` writes out a copy of the book to run, change and build."""

import argparse
import os
import shutil
import sys
from pathlib import Path

UNWANTED = shutil.ignore_patterns("__pycache__", "_build", "ruff.toml", ".*")


def _write_book(folder: Path) -> None:
    """Copy the book from the wheel, or else a checkout. If anything is in the way, stop."""
    beside = Path(__file__).parents[1]
    root = beside / "slb_book" if (beside / "slb_book").is_dir() else beside
    files = ["_config.yml", "_toc.yml", "conftest.py"]
    if in_the_way := [name for name in ["book", *files] if os.path.lexists(folder / name)]:
        raise FileExistsError(
            f"{folder} already has {', '.join(in_the_way)}. Nothing was written; choose another "
            "folder."
        )
    shutil.copytree(root / "book", folder / "book", ignore=UNWANTED, copy_function=shutil.copyfile)
    for name in files:
        shutil.copyfile(root / name, folder / name)


def _main() -> None:
    parser = argparse.ArgumentParser(prog="python -m slb", description=__doc__)
    parser.add_argument("command", choices=["book"])
    parser.add_argument("folder", metavar="DIR", type=Path, help="where to write it")
    folder = parser.parse_args().folder.expanduser()
    try:
        _write_book(folder)
    except OSError as error:
        sys.exit(f"python -m slb book: {error}")
    print(
        f"The book is in {folder}. In that folder, with this package's [book] extra installed:\n"
        "  jupyter lab book/intro.ipynb    opens it\n"
        "  jupyter-book build .            builds its pages"
    )


if __name__ == "__main__":
    _main()
