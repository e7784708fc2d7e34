"""Give a student one id in the gradebook, for all the assignments.

Moodle calls a student `Ann Lee_101` in one assignment, and `Ann Lee_207` in the
next. A table of our own in gradebook.db records the id that each of these got.
"""

import os
from collections import Counter
from collections.abc import Iterable

from nbgrader.api import Gradebook, Student

from grading import COURSE, NoMark, course
from grading.course import gradebook_id
from grading.students import split_number

# `student` is the id with Moodle's number, and `id` is the id that replaced it.
CREATE = """CREATE TABLE IF NOT EXISTS moodle_student
    (assignment, student, name, id, PRIMARY KEY (assignment, student))"""
# A hand-in with no mark, perhaps from the wrong download, must not reserve an id.
DELETE_UNGRADED = """DELETE FROM moodle_student WHERE (assignment, id) NOT IN
    (SELECT name, student_id FROM submitted_assignment
    JOIN assignment ON assignment.id = assignment_id)"""
SELECT_SAVED = "SELECT student, id FROM moodle_student WHERE assignment = ?"
SELECT_EARLIER = (
    "SELECT DISTINCT id FROM moodle_student WHERE name = ? OR student = ?"
)
SAVE = """INSERT INTO moodle_student VALUES (?, ?, ?, ?)
    ON CONFLICT (assignment, student) DO UPDATE SET id = excluded.id"""

BY_NAME = """
Students were matched with their other assignments by name, so two students with the
same name may count as one. To match them by email address, and to get a file to
upload, give Moodle's grading worksheet as the last argument."""
KEPT_APART = """
These students are not matched with their other assignments, because a name or an
address is not unique. Run this again with a grading worksheet that shows a
different email address for each of them:"""


def gradebook_ids(name: str, students: Iterable[str]) -> dict[str, str]:
    """Map these students, and those who were graded earlier, to their ids."""
    with Gradebook(course.GRADEBOOK) as gradebook:
        sql = gradebook.db.connection().exec_driver_sql
        sql(CREATE)
        sql(DELETE_UNGRADED)
        saved = dict(sql(SELECT_SAVED, (name,)).all())
        gradebook.db.commit()
    owners = {key: key for key in course.students(name)}
    owners |= {key: student for student, key in saved.items()}
    for student in students:
        own = gradebook_id(student)
        key = saved.get(own, own)
        if gradebook_id(owners.get(key, own)) != own:
            raise NoMark(
                f"{key} is the gradebook's id for {owners[key]}. If your file "
                f"{student} is from that student, name it {owners[key]}.ipynb. "
                "If not, give it any other name"
            )
        owners[key] = student
    return {student: key for key, student in owners.items()}


def match(
    name: str, ids: dict[str, str], moodle: set[str], people: dict[str, str]
) -> list[str]:
    """Replace the `ids` that hold Moodle's numbers, and return any warnings.

    `moodle` holds the students whose files Moodle named. `people` is what the
    worksheet says, and is empty if there is no worksheet.
    """
    wanted, warnings, listed = {}, [], Counter(people.values())
    with Gradebook(course.GRADEBOOK) as gradebook:
        sql = gradebook.db.connection().exec_driver_sql
        for student, key in ids.items():
            full_name, number = split_number(student)
            person = people.get(number, "")
            if listed[person] > 1:
                wanted[student] = key
            elif "@" in person:
                wanted[student] = gradebook_id(person)
            elif person or student in moodle:
                warnings = [BY_NAME]
                found = sql(SELECT_EARLIER, (full_name, gradebook_id(student)))
                earlier, *others = found.scalars().all() or [
                    gradebook_id(full_name)
                ]
                wanted[student] = key if others else earlier
        claims, apart = Counter(wanted.values()), []
        for student, key in wanted.items():
            if claims[key] == 1 and key not in ids.values():
                move(gradebook, name, ids[student], key)
                ids[student] = key
            own = gradebook_id(student)
            sql(SAVE, (name, own, split_number(student)[0], ids[student]))
            if ids[student] == own:
                apart.append(own)
        gradebook.db.commit()
    return [*warnings, KEPT_APART, *apart] if apart else warnings


def move(gradebook: Gradebook, name: str, old: str, new: str) -> None:
    """Put one assignment's files, marks and comments under a student's new id."""
    for step in ("submitted", "autograded", "feedback"):
        if (folder := COURSE / step / old / name).exists():
            os.renames(folder, COURSE / step / new / name)
    if before := gradebook.db.get(Student, old):
        after = gradebook.db.merge(Student(id=new))
        for field in ("first_name", "last_name", "email", "lms_user_id"):
            setattr(after, field, getattr(after, field) or getattr(before, field))
        for work in list(before.submissions):
            if work.name == name:
                work.student = after
        if not before.submissions:
            gradebook.db.delete(before)
