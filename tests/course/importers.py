"""The rules by which Canvas and Moodle import marks, written without the grader's code.

The sources are `lib/gradebook_importer.rb` in instructure/canvas-lms, and `importgradeslib.php`
and `locallib.php` in `mod/assign/feedback/offline` of moodle/moodle.
"""

import csv
import io
from datetime import datetime, timedelta
from typing import NamedTuple


def canvas(content, users):
    """Return each column's points possible, and its grade for each of the course's `users`."""
    header, *rows = csv.reader(io.StringIO(content.decode()))  # a byte-order mark stays
    assert len(header) > 3 and "Student" in header[0] and "ID" in header[1]
    assert "Section" in header[2]  # with no SIS columns, three columns describe the student
    points, grades = {}, {}
    for row in rows:
        cells = dict(zip(header[3:], row[3:], strict=True))
        if "Points Possible" in row[0]:
            points = cells
        else:
            assert int(row[1]) in users, "Canvas would ask who this is"
            grades[int(row[1])] = cells  # a blank too, which replaces the grade on the site
    return points, grades


class Language(NamedTuple):
    identifier: str
    grade: str
    modified: str
    comments: str
    participant: str
    decimal: str


ENGLISH = Language(
    "Identifier", "Grade", "Last modified (grade)", "Feedback comments", "Participant ", "."
)
GERMAN = Language(
    "ID",
    "Bewertung",
    "Zuletzt geändert (Bewertung)",
    "Feedback als Kommentar",
    "Teilnehmer/in",
    ",",
)


def english_time(text):
    """PHP reads only English dates, and any other text counts as the year 1970."""
    try:
        return datetime.strptime(text, "%A, %d %B %Y, %I:%M %p")
    except ValueError:
        return datetime(1970, 1, 1)


def moodle(content, language=ENGLISH, maximum=100, changed=None, allow_newer=False):
    """Return the grades and comments that are set. `changed` has the times of earlier grades."""
    header, *rows = csv.reader(io.StringIO(content.decode("utf-8-sig"), newline=None))
    assert {language.identifier, language.grade, language.modified} <= set(header)
    grades, comments = {}, {}
    for row in rows:
        cells = dict(zip(header, row, strict=True))
        number = int(cells[language.identifier][len(language.participant) :])
        limit = english_time(cells[language.modified]) + timedelta(seconds=60)
        if (changed or {}).get(number, limit) > limit and not allow_newer:
            continue
        grade = cells[language.grade].replace(language.decimal, ".")
        if grade and 0 <= float(grade) <= maximum:
            grades[number] = float(grade)
        if cells.get(language.comments):
            comments[number] = cells[language.comments]
    return grades, comments
