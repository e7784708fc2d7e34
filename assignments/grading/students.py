"""Tell who handed in each file, from the names that a course site gives them."""

import os
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path

from grading.files import Files, is_litter, list_folder, list_zip

MAX_DOWNLOAD_FILES, MAX_DOWNLOAD_MEGABYTES = 20_000, 2_000

MOODLE = re.compile(r"(.+?_\d+)_assignsubmission_.*")
# <assignment>_<user>_attempt_<time>, and then _<file> or, for a receipt, .txt
BLACKBOARD = re.compile(r"(.+?)_attempt_(\d{4}(?:-\d\d){5})(_.+|\.txt)")
# <name>_<user id> or anon_<code>, and then _<file id>_<file> or a typed entry.
# A name may hold numbers too, so long ids are tried before short ones.
CANVAS = [
    re.compile(rf"{who}_(?:{number}_.+\.\w+|text\.html|link\.html)")
    for who, number in [
        (r"(?:LATE_|late_)?(anon_[A-Za-z0-9]{5})", r"\d+"),
        (r"(.+?)(?:_LATE|_late)?(_\d{3,})", r"\d{3,}"),
        (r"(.+?)(?:_LATE|_late)?(_[1-9]\d*)", r"[1-9]\d*"),
    ]
]
# A student of Moodle or Canvas, perhaps with the checksum that gradebook_id adds.
NUMBERED = re.compile(r"(?!anon_)(.+)_(\d+)(?:-[0-9a-f]{8})?")


def split_number(student: str) -> tuple[str, ...]:
    """The name and the number in `Ann Lee_101`, where the number may be missing."""
    match = NUMBERED.fullmatch(student)
    return match.groups() if match else (student, "")


def canvas_user(entry: str) -> str | None:
    matches = (pattern.fullmatch(entry) for pattern in CANVAS)
    return next(("".join(match.groups()) for match in matches if match), None)


def site_users(entries: list[str]) -> dict[str, str]:
    """Map each file or folder that a site has named to its student."""
    moodle = {e: match[1] for e in entries if (match := MOODLE.fullmatch(e))}
    titled = {e: match[1] for e in entries if (match := BLACKBOARD.fullmatch(e))}
    # Both a title and a user's name may hold underscores, but all share the title.
    shared = os.path.commonprefix(list(titled.values()))  # noqa: RUF071 (not paths)
    start = shared.rfind("_") + 1
    blackboard = {entry: name[start:] for entry, name in titled.items()}
    others = [
        entry for entry in entries if entry not in moodle and entry not in titled
    ]
    canvas = {entry: user for entry in others if (user := canvas_user(entry))}
    notebooks = sum(entry.endswith(".ipynb") for entry in canvas)
    if len(set(canvas.values())) == 1 and notebooks > 1:
        canvas = {}  # such as hw_2026_10_ann and hw_2026_11_bob
    return canvas | blackboard | moodle


def list_download(path: Path) -> Files:
    """The files of a class's zip, without any one folder that holds them all."""
    files = list_zip(path, MAX_DOWNLOAD_FILES, MAX_DOWNLOAD_MEGABYTES)
    tops = {name.partition("/")[0] for name in files}
    if len(tops) == 1 and not tops & files.keys() and not MOODLE.match(min(tops)):
        return {name.partition("/")[2]: file for name, file in files.items()}
    return files


def find_students(path: Path, is_known: Callable[[str], bool]) -> dict[str, Files]:
    """Map each student in a folder or a zip to their files.

    A file's own name stays the student's if it `is_known`, and so keeps its marks.
    """
    # A student whose folder is empty gets a row too.
    names = sorted(os.listdir(path)) if path.is_dir() else []
    entries: dict[str, Files] = {name: {} for name in names if not is_litter(name)}
    files = list_folder(path) if path.is_dir() else list_download(path)
    for name, file in files.items():
        entries.setdefault(name.partition("/")[0], {})[name] = file
    # macOS splits accents off their letters.
    composed = {entry: unicodedata.normalize("NFC", entry) for entry in entries}
    users = site_users(list(composed.values()))
    students: dict[str, Files] = {}
    for entry, own in entries.items():
        name = composed[entry]
        plain = Path(name).stem.removesuffix(".ipynb") if entry in own else name
        student = plain if is_known(plain) else users.get(name, plain)
        students.setdefault(student, {}).update(own)
    return students
