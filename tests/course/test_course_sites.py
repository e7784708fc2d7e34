"""Marks go back to Canvas and Moodle, and a Moodle student has one id in the gradebook.

grade.py runs with a real gradebook. A stand-in for `nbgrader autograde` avoids starting kernels.
"""

import csv
import functools
import json
import re
import shlex
import shutil
import sys
from datetime import datetime

import importers
import pytest
from folders import ROOT
from importers import ENGLISH, GERMAN
from nbformat import v4
from nbgrader.api import Gradebook, create_engine

sys.path.append(str(ROOT / "assignments"))

import grade
from grading import NoMark, cells, course, identity, upload
from grading.worksheet import read_worksheet

pytestmark = pytest.mark.filterwarnings("ignore:Object of type .* not in session")  # nbgrader's

MANUAL = (ROOT / "book/grading.md").read_text("utf-8")
ANN, OTHER_ANN, BO = "ann@uni.example", "ann2@uni.example", "bo@uni.example"


def notebook(name, code):
    role = {"grade_id": name, "solution": True, "grade": False, "locked": False}
    return v4.new_notebook(cells=[v4.new_code_cell(code, id=name, metadata={"nbgrader": role})])


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content), "utf-8")


def worksheet(path, people, language=ENGLISH, maximum="100.00", date="-", text="", comment=""):
    """Write the columns of Moodle's gradingtable.php. A person is a name and maybe an address."""
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file)
        identifier, mark, modified, comments, participant, _ = language
        details = ["Full name", "Email address"][: len(next(iter(people.values())))]
        middle = ["ID number", "Phone", "Status", mark, "Maximum", "Can be changed", "Online text"]
        writer.writerow([identifier, *details, *middle, modified, comments])
        for number, person in people.items():
            middle = [f"2026{number}", "5550100", "Submitted", "", maximum, "Yes", text]
            writer.writerow([f"{participant}{number}", *person, *middle, date, comment])
    return path


class Course:
    """A course's folder, and what a lecturer does in it."""

    def __init__(self, folder, monkeypatch, capsys):
        self.folder, self.monkeypatch, self.capsys = folder, monkeypatch, capsys
        self.downloads = folder.with_name("Downloads")
        self.downloads.mkdir()
        for module in (grade, cells, course, identity, upload):
            monkeypatch.setattr(module, "COURSE", folder)
        monkeypatch.setattr(course, "GRADEBOOK", f"sqlite:///{folder / 'gradebook.db'}")
        monkeypatch.setattr(course, "nbgrader", self.autograde)

    def gradebook(self):
        return Gradebook(course.GRADEBOOK)

    def autograde(self, _, name, option):
        """The code is the test's mark. A written answer is left to mark if the code ends in ?."""
        student = option.removeprefix("--student=")
        file = f"{student}/{name}/{name}.ipynb"
        code = json.loads((self.folder / "submitted" / file).read_bytes())["cells"][0]["source"]
        with self.gradebook() as gradebook:
            gradebook.update_or_create_student(student)
            gradebook.update_or_create_submission(name, student)
            for cell, mark in [
                ("test", float(code.strip("?"))),
                ("written", None if "?" in code else 0),
            ]:
                found = gradebook.find_grade(cell, name, name, student)
                found.auto_score, found.needs_manual_grade = mark, mark is None
            gradebook.db.commit()
        graded = v4.new_notebook(metadata={"notes": [], "finished": True})
        save(self.folder / "autograded" / file, graded)

    def mark_by_hand(self, name, student, mark):
        with self.gradebook() as gradebook:
            found = gradebook.find_grade("written", name, name, student)
            found.manual_score, found.needs_manual_grade = mark, False
            gradebook.find_comment("written", name, name, student).manual_comment = "Good."
            gradebook.db.commit()

    def download(self, name, work):
        """Write a folder of hand-ins. A name with no ending becomes a folder of Moodle's."""
        folder = self.downloads / "submissions"
        shutil.rmtree(folder, ignore_errors=True)
        for who, code in work.items():
            file = who if who.endswith(".ipynb") else f"{who}_assignsubmission_file/a.ipynb"
            save(folder / file, {} if code is None else notebook(name, str(code)))
        return folder

    def command(self, *arguments):
        self.monkeypatch.setattr(sys, "argv", ["grade.py", *map(str, arguments)])
        grade.main()
        return self.capsys.readouterr().out

    def grade(self, name, work, people=None):
        sheet = [worksheet(self.downloads / "Grades.csv", people)] if people else []
        return self.command(name, self.download(name, work), *sheet)

    def refusal(self, *arguments):
        with pytest.raises(SystemExit):
            self.command(*arguments)
        return self.capsys.readouterr().err

    def scores(self):
        with self.gradebook() as gradebook:
            return {s.id: {w.name: w.score for w in s.submissions} for s in gradebook.students}

    def upload(self, site):
        return (self.folder / f"marks-filter-for-{site}.csv").read_bytes()


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    """Two assignments, each with 16 marks for a test and 4 for a written answer."""
    folder = tmp_path_factory.mktemp("empty")
    save(folder / "nbgrader_config.py", {})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("nbgrader.api.get_alembic_version", lambda: "0")  # a slow subprocess
        gradebook = Gradebook(f"sqlite:///{folder / 'gradebook.db'}")
    with gradebook:
        for name in ("filter", "pairs"):
            for step in ("source", "release"):
                save(folder / step / name / f"{name}.ipynb", notebook(name, "blank"))
            gradebook.add_assignment(name)
            gradebook.add_notebook(name, name)
            gradebook.add_grade_cell("test", name, name, max_score=16, cell_type="code")
            gradebook.add_grade_cell("written", name, name, max_score=4, cell_type="markdown")
            gradebook.add_solution_cell("written", name, name)
    return folder


@pytest.fixture
def term(empty, tmp_path, monkeypatch, capsys):
    # SQLAlchemy compiles its queries once for each engine, which is most of a test's time.
    monkeypatch.setattr("nbgrader.api.create_engine", functools.cache(create_engine))
    return Course(shutil.copytree(empty, tmp_path / "course"), monkeypatch, capsys)


# ----- One student in several assignments


def test_an_address_joins_a_students_work_and_separates_equal_names(term):
    people = {101: ("Ann Lee", ANN), 102: ("Ann Lee", OTHER_ANN)}
    assert "matched" not in term.grade("filter", {"Ann Lee_101": 1, "Ann Lee_102": 2}, people)
    people = {201: ("Ann Lee", OTHER_ANN), 202: ("Ann Wu", ANN.upper())}
    term.grade("pairs", {"Ann Lee_201": 3, "Ann Wu_202": 4}, people)
    expected = {ANN: {"filter": 1, "pairs": 4}, OTHER_ANN: {"filter": 2, "pairs": 3}}
    assert term.scores() == expected
    term.grade("filter", {"Ann Lee_102": 2})  # the worksheet is remembered
    assert term.scores() == expected


def test_names_are_used_with_a_warning_until_worksheets_correct_them(term):
    term.grade("filter", {"Ann Lee_101": "1?"})
    assert "by name" in term.grade("pairs", {"Ann Lee_201": 2})
    term.mark_by_hand("filter", "Ann Lee", 3)
    assert term.scores() == {"Ann Lee": {"filter": 4, "pairs": 2}}
    term.grade("filter", {"Ann Lee_101": "1?"}, {101: ("Ann Lee", ANN)})
    term.grade("pairs", {"Ann Lee_201": 2}, {201: ("Ann Lee", OTHER_ANN)})
    assert term.scores() == {ANN: {"filter": 4}, OTHER_ANN: {"pairs": 2}}


def test_a_name_gets_the_id_that_it_already_has(term):
    term.grade("filter", {"Bo_101": 1}, {101: ("Bo", BO)})
    term.grade("pairs", {"Bo_201": 2}, {201: ("Bo",)})
    assert term.scores() == {BO: {"filter": 1, "pairs": 2}}


def test_a_name_that_is_twice_in_the_download_or_the_gradebook_is_not_used(term):
    output = term.grade("filter", {"Ann Lee_101": 1, "Ann Lee_102": 2})
    assert output.endswith("address for each of them:\nAnn Lee_101\nAnn Lee_102\n")
    assert term.grade("pairs", {"Ann Lee_201": 3}).endswith("them:\nAnn Lee_201\n")
    assert term.scores().keys() == {"Ann Lee_101", "Ann Lee_102", "Ann Lee_201"}


@pytest.mark.parametrize("person", [("Ann Lee",), ("Ann Lee", ANN)])
def test_a_name_or_address_that_is_twice_in_the_worksheet_is_not_used(person, term):
    assert "not unique" in term.grade("filter", {"Ann Lee_101": 1}, {101: person, 102: person})
    assert term.scores() == {"Ann Lee_101": {"filter": 1}}
    assert importers.moodle(term.upload("moodle"))[0] == {101: 5}


def test_late_work_under_the_same_name_replaces_nothing(term):
    term.grade("filter", {"Ann Lee_101": 1})
    assert "not unique" in term.grade("filter", {"Ann Lee_102": 2})
    folder = term.download("filter", {"Ann Lee.ipynb": 3})
    assert "name it Ann Lee_101.ipynb" in term.refusal("filter", folder)
    assert term.scores() == {"Ann Lee": {"filter": 1}, "Ann Lee_102": {"filter": 2}}


def test_the_download_of_another_assignment_leaves_no_trace(term):
    term.command("filter", term.download("pairs", {"Bo_201": 1}))
    term.grade("filter", {"Bo_101": 2})
    assert term.scores() == {"Bo": {"filter": 2}}


def test_a_gradebook_with_moodles_numbers_keeps_everything(term):
    """Follows CHANGELOG.md. The earlier release called `autograde` with these ids."""
    zoe, work = "Zoë O'Neil_102", {"Ann Lee_101": "1?"}
    for name, student in [("filter", "Ann Lee_101"), ("filter", zoe), ("pairs", "Ann Lee_201")]:
        key = course.gradebook_id(student)
        save(term.folder / "submitted" / key / name / f"{name}.ipynb", notebook(name, "1?"))
        save(term.folder / "feedback" / key / name / f"{name}.html", "page")
        term.autograde("autograde", name, f"--student={key}")
        term.mark_by_hand(name, key, 3)
    with term.gradebook() as gradebook:
        gradebook.update_or_create_student("Ann Lee_101", last_name="Lee")

    people = {101: ("Ann Lee", ANN), 102: ("Zoë O'Neil", "zoe@uni.example")}
    term.grade("filter", work, people)  # Zoë is not in this download
    term.grade("pairs", {"Ann Lee_201": "1?"}, {201: ("Ann Lee", ANN)})
    expected = {ANN: {"filter": 4, "pairs": 4}, "zoe@uni.example": {"filter": 4}}
    assert term.scores() == expected
    for step in ("submitted", "autograded", "feedback"):
        assert {path.name for path in (term.folder / step).iterdir()} == expected.keys()
    with term.gradebook() as gradebook:
        assert gradebook.find_comment("written", "pairs", "pairs", ANN).comment == "Good."
        assert gradebook.find_student(ANN).last_name == "Lee"
    for download in (work, work | {zoe: "1?"}):
        assert "2 of 2 students" in term.grade("filter", download)
        assert term.scores() == expected


# ----- Uploads


def test_the_manuals_command_gives_moodle_only_finished_marks(term):
    work = {"Ann_1": "12?", "Bo_2": "9?", "Cy_3": 5, "Di_4": 0, "Ed_5": 8}
    people = {n: (f"Student {n}", f"{n}@uni.example") for n in range(1, 8)}
    term.grade("filter", work, people)
    term.mark_by_hand("filter", "1@uni.example", 3)
    del work["Ed_5"]  # graded earlier
    work |= {"Cy_3": None, "Flo_6.ipynb": 16, "Gus_99": 1, "hal.ipynb": 1}
    folder = term.download("filter", work)
    shutil.make_archive(folder, "zip", folder)
    before = (term.downloads / "Grades.csv").read_bytes()
    (line,) = re.findall(r"python grade\.py (.*\.csv)", MANUAL)
    output = term.command(*(w.replace("~", str(term.folder.parent)) for w in shlex.split(line)))
    assert importers.moodle(term.upload("moodle"))[0] == {1: 75, 4: 0, 5: 40, 6: 80}
    assert dict(re.findall(r"(\w+) is left out: (.*)", output)) == {
        **dict.fromkeys(["Bo_2", "Cy_3"], "no finished mark"),
        **dict.fromkeys(["Gus_99", "hal"], "not identified"),
    }
    assert (term.downloads / "Grades.csv").read_bytes() == before
    assert "marks-filter-for-moodle.csv" in output and "marks-filter-for-moodle.csv" in MANUAL


def test_canvas_gets_only_finished_marks(term):
    work = {"leeann_4567_98765_a.ipynb": "12?", "bo_LATE_4568_98766_a.ipynb": "9?"}
    term.grade("filter", work | {"cy_4569_98767_a.ipynb": None, "di_4570_98768_a.ipynb": 0})
    term.mark_by_hand("filter", "leeann_4567", 3.5)
    output = term.grade("filter", work | {"ed_4571.ipynb": 7, "anon_12345_98769_a.ipynb": 1})
    points, grades = importers.canvas(term.upload("canvas"), users=range(4567, 4572))
    assert points == {"filter": "20"}
    assert grades == {4567: {"filter": "15.5"}, 4570: {"filter": "0"}, 4571: {"filter": "7"}}
    assert "anon_12345 is left out" in output and "marks-filter-for-canvas.csv" in MANUAL


def fill(tmp_path, monkeypatch, **settings):
    """What is uploaded for a student with 15.5 of 20."""
    monkeypatch.setattr(upload, "COURSE", tmp_path)
    sheet = read_worksheet(worksheet(tmp_path / "a.csv", {7: ("=Zoë, Jr", ANN)}, **settings))
    upload.write("a", [{"student": "Zoë_7", "mark": "15.5", "out_of": "20", "to_mark": "0"}], sheet)
    return (tmp_path / "marks-a-for-moodle.csv").read_bytes()


@pytest.mark.parametrize(
    ("language", "maximum", "written"),
    [(ENGLISH, "20.00", "15.50"), (ENGLISH, "100", "77.50"), (GERMAN, "6,00", "4,65")],
)
def test_a_mark_is_scaled_in_any_language(language, maximum, written, tmp_path, monkeypatch):
    content = fill(tmp_path, monkeypatch, language=language, maximum=maximum)
    assert importers.moodle(content, language)[0] == {7: float(written.replace(",", "."))}
    assert written.encode() in content


def test_moodle_can_protect_a_newer_grade(tmp_path, monkeypatch):
    changed = {7: datetime(2026, 10, 5, 9, 0, 30)}
    for settings, expected in [
        ({"date": "-"}, {}),
        ({"date": "Monday, 5 October 2026, 9:00 AM"}, {7: 77.5}),  # a new worksheet
        ({"date": "Montag, 5. Oktober 2026, 09:00"}, {}),
    ]:
        content = fill(tmp_path, monkeypatch, **settings)
        assert settings["date"].encode() in content and b"'-" not in content
        assert importers.moodle(content, changed=changed)[0] == expected
        assert importers.moodle(content, changed=changed, allow_newer=True)[0] == {7: 77.5}


def test_a_students_text_stays_text_and_the_lecturers_comment_is_kept(tmp_path, monkeypatch):
    content = fill(tmp_path, monkeypatch, text='=1+1\n"a";@b', comment="- clear\n- short")
    _, row = csv.reader(content.decode().splitlines(keepends=True))
    assert (row[1], row[-3]) == ("'=Zoë, Jr", "'=1+1\n\"a\";'@b")
    assert importers.moodle(content) == ({7: 77.5}, {7: "- clear\n- short"})


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b",", b";", "with commas"),
        (b"100.00", b'"Fail\nPass"', "grade type to Point"),
        (b"100.00", b"0.00", "grade type to Point"),
        (b"Participant 7", b"", "an identifier"),
        (b"Bo", b"B\xf6", "UTF-8"),
    ],
)
def test_a_worksheet_that_cannot_be_filled_is_refused(old, new, words, tmp_path):
    path = worksheet(tmp_path / "a.csv", {7: ("Bo", BO)})
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(NoMark, match=words):
        read_worksheet(path)


def test_a_wrong_worksheet_is_refused_before_any_grading(term):
    folder = term.download("filter", {"Bo_101": 1})
    for path, words in [
        (worksheet(term.downloads / "pairs.csv", {201: ("Bo", BO)}), "same Moodle assignment"),
        (worksheet(term.folder / "marks-filter.csv", {101: ("Bo", BO)}), "another name"),
        (term.downloads / "absent.csv", "No such file"),
    ]:
        assert words in term.refusal("filter", folder, path)
    assert term.scores() == {}
