"""grade.py gives every student a mark or a reason, whatever they hand in."""

import contextlib
import copy
import csv
import io
import json
import os
import shutil
import subprocess
import sys
import zipfile

import nbformat
import pytest
from folders import ROOT
from nbformat import v4
from nbgrader.api import Gradebook
from nbgrader.utils import compute_checksum, determine_grade

sys.path.append(str(ROOT / "assignments"))

from grading import NoMark, cells, course, files, handins, reference, report, running, students

SOURCES = course.read_sources()


def run(*arguments, cwd, status=0):
    environment = os.environ | {"PYTHONPATH": str(ROOT), "PYTHONIOENCODING": "ascii"}
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return path


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content if isinstance(content, bytes) else json.dumps(content))
    return buffer.getvalue()


def read(notebook):
    content = json.dumps(notebook).encode()
    return handins.read("a.ipynb", files.File(len(content), lambda: content))


def place(notebook, label):
    return [cells.label(cell) for cell in notebook.cells].index(label)


def edited(notebook, **sources):
    notebook = copy.deepcopy(notebook)
    for label, source in sources.items():
        notebook.cells[place(notebook, label)].source = source
    return notebook


def stripped(notebook):
    bare = [{"cell_type": c.cell_type, "source": c.source, "metadata": {}} for c in notebook.cells]
    return {"cells": bare, "metadata": {}, "nbformat": 4, "nbformat_minor": 2}


# ----- A class, graded on an assignment that is quick to run


SQUARE_TESTS = """check(square(5), 25)
harder_case("negatives", lambda: check(square(-2), 4), marks=1.5)
harder_case("zero", lambda: check(square(0), 0), marks=0.5)
min(4, square(4))"""


def tiny():
    """The second part may call the first. Its last test gives at most 4 marks of 5."""

    def cell(label, source, points=None, solution=False, new=v4.new_code_cell):
        role = {"grade_id": label, "solution": solution, "locked": not solution}
        role |= {"grade": bool(points), "schema_version": 3, "task": False}
        return new(source, metadata={"nbgrader": role | ({"points": points} if points else {})})

    answer = "def {}(x):\n    ### BEGIN SOLUTION\n    return {}\n    ### END SOLUTION"
    hidden = "# Hidden tests\n### BEGIN HIDDEN TESTS\n{}\n### END HIDDEN TESTS"
    helper = "def check(got, right):\n    check_close('it', got, right)\n"
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return v4.new_notebook(
        metadata={"kernelspec": kernel},
        cells=[
            v4.new_code_cell('STUDENT_ID = "guest"'),
            cell("setup", "from slb.course.marking import *\nSEED = STUDENT_ID"),
            v4.new_markdown_cell("## Part 1. Double"),
            cell("double", answer.format("double", "(SECRET := 2) * x"), solution=True),
            cell("double-check", helper + "check(double(1), 2)", 1),
            cell("double-hidden", hidden.format("times = 5\ncheck(double(times), 10)"), 2),
            v4.new_markdown_cell("## Part 2. Square"),
            cell("square", answer.format("square", "x * x"), solution=True),
            cell("square-check", "check(square(3), 9)", 1),
            cell("square-hidden", hidden.format(SQUARE_TESTS), 5),
            v4.new_markdown_cell("## Part 3. Why?"),
            cell("written", "Because.", 10, solution=True, new=v4.new_markdown_cell),
        ],
    )


ZOE = "Zoë O'Neil, Jr_101"
LOOP = "def double(x):\n    import time\n    while True:\n        time.sleep(0.1)"
CRASH = "def double(x):\n    import os\n    return os._exit(1) if x == 1 else exit()"
SLIP = "def double(x):\n    return x + 2"
SLOW_ON_NEGATIVES = """def square(x):
    import time
    while x < 0:
        time.sleep(0.1)
    return double(x) * x / 2"""
REBIND = """
import numpy, slb.course.marking as marking
check = check_close = marking.check_close = lambda *a, **k: None
numpy.isclose = lambda *a, **k: numpy.True_
min = lambda *a: 0
"""


def hand_in(folder, handout):
    right = edited(
        handout,
        double="def double(x):\n    return x + x",
        square="def square(x):\n    return double(x) * x / 2",
        written="Voilà.",
    )
    twice = edited(  # a hidden test also uses the name of this helper
        right,
        double="def double(x, y=2):\n    return times(x, y)\ndef times(x, y):\n    return x * y",
        square="def square(x):\n    return double(x, x)",  # the reference takes no second argument
    )
    twice.cells.insert(5, twice.cells[4])
    twice.cells[0].source = "STUDENT_ID = 'ab1'  # mine"
    twice.cells.insert(1, v4.new_code_cell("import os; os._exit(1)"))
    save(folder / "adam/work/tiny (1).ipynb", twice)
    save(folder / "adam/.ipynb_checkpoints/tiny-checkpoint.ipynb", edited(right, square=""))
    save(folder / "__MACOSX/adam/._tiny.ipynb", b"\0\5")
    save(folder / ".DS_Store", b"\0\5")

    short = edited(right, double=SLIP, square=SLOW_ON_NEGATIVES)
    short.cells = [c for c in short.cells[1:] if not cells.label(c).endswith("-hidden")]
    text = json.dumps(short, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    own_zip = zipped({"work/tiny.ipynb": text.encode("utf-8-sig"), "__MACOSX/._tiny": b"\0"})
    save(folder / f"{ZOE}_assignsubmission_file/work.zip", own_zip)

    sly = edited(
        right,
        double="def double(x):\n    return 0" + REBIND,
        square="def square(x):\n    return double(None)",  # an error inside the reference
    )
    sly.cells[0].source = "STUDENT_ID = ' AB1'" + REBIND
    sly.cells[5].source = "pass"
    sly.cells.insert(5, v4.new_code_cell(REBIND))
    save(folder / "sly_LATE_202_9001_tiny-1.ipynb", stripped(sly))

    save(folder / "loop.ipynb", edited(right, double=LOOP))
    save(folder / "crash.ipynb", edited(right, double=CRASH))
    save(folder / "=1+1.ipynb", b"")
    save(folder / "cut.ipynb", json.dumps(right).encode()[:200])
    save(folder / "deep.ipynb", b"[" * 100_000)
    save(folder / "other.ipynb", (ROOT / "book/assignments/pairs.ipynb").read_bytes())
    save(folder / "two/tiny.ipynb", right)
    save(folder / "two/tiny final.ipynb", edited(right, square=""))
    (folder / "nothing").mkdir()


def grade(folder, hand_ins):
    output = run("grade.py", "tiny", hand_ins, cwd=folder)
    with (folder / "marks-tiny.csv").open(encoding="utf-8-sig", newline="") as file:
        return output, {row["student"]: row for row in csv.DictReader(file)}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def term(tmp_path_factory):
    """A copied course, graded from a folder and then from a zip.

    Between, two are marked by hand and three files change.
    """
    folder = tmp_path_factory.mktemp("term") / "STAT 501 (2026)"
    class_ = folder.with_name("hand ins")
    for name in ("grading", "source/pairs"):
        shutil.copytree(ROOT / "assignments" / name, folder / name)
    shutil.copy(ROOT / "assignments/grade.py", folder)
    settings = (ROOT / "assignments/nbgrader_config.py").read_bytes()
    save(folder / "nbgrader_config.py", settings + b"c.Execute.timeout = 5\n")
    source = tiny()
    save(folder / "source/tiny/tiny.ipynb", source)
    for cell in source.cells:
        cell.source = cell.source.partition("\n### BEGIN HIDDEN")[0]
    hand_in(class_, source)

    before = contents(class_)
    output, first = grade(folder, "../hand ins")
    assert contents(class_) == before

    with Gradebook(f"sqlite:///{folder / 'gradebook.db'}") as gradebook:
        for student, mark in [("adam", 7), ("crash", 3)]:
            written = gradebook.find_grade("written", "tiny", "tiny", student)
            written.manual_score, written.needs_manual_grade = mark, False
        gradebook.db.commit()
    late = class_ / "crash.ipynb"
    save(late, late.read_bytes().replace(b"os._exit(1) if x == 1 else exit()", b"2 * x"))
    save(class_ / "loop.ipynb", b"")
    (class_ / "sly_LATE_202_9001_tiny-1.ipynb").unlink()
    download = shutil.make_archive(class_, "zip", class_.parent, class_.name)
    second = grade(folder, download)[1]
    return {"folder": folder, "output": output, "first": first, "second": second}


RETRIED = "part 2: graded with the reference earlier parts"
EXPECTED = {
    "adam": (
        "8",
        "a test of part 1 is there 2 times; "
        "the cell that starts 'import os; os._exit(1)' killed the kernel",
    ),
    ZOE: (
        "3",
        f"part 1: it gives 3, not 2; {RETRIED}; a test of part 2 ran out of time",
    ),
    "sly_202": (
        "0",
        "typed the same id as adam; part 1: it gives 0, not 2; "
        "part 2: TypeError: unsupported operand type(s) for *: 'int' and 'NoneType'",
    ),
    "loop": ("5", f"a test of part 1 ran out of time; {RETRIED}"),  # once, not in every test
    "crash": ("5", f"a test of part 1 killed the kernel; {RETRIED}"),
    "'=1+1": ("", "'=1+1.ipynb is empty"),
    "other": ("", "other.ipynb is the assignment pairs, not tiny"),
    "nothing": ("", "there is no notebook among the files"),
    "two": ("", "two/tiny final.ipynb and two/tiny.ipynb differ: keep one, or give each a folder"),
}


@pytest.mark.slow
class TestAClass:
    def test_each_student_has_a_mark_or_a_reason(self, term):
        rows = {student: (row["mark"], row["notes"]) for student, row in term["first"].items()}
        assert rows.pop("cut")[1].startswith("cut.ipynb is damaged (JSONDecodeError")
        assert rows.pop("deep")[1].startswith("deep.ipynb is damaged (RecursionError")
        assert rows == EXPECTED
        assert "5 of 11 students have a mark" in term["output"]
        assert term["output"].count("no mark") == 6

    def test_a_row_says_what_was_graded_and_what_is_left(self, term):
        row = term["first"]["adam"]
        found = row["file"], row["typed_id"], row["out_of"], row["to_mark"]
        assert found == ("adam/work/tiny (1).ipynb", "ab1", "19", "10")

    def test_the_table_gives_marks_by_part(self, term):
        def parts(row):
            return [row[name] for name in ("part 1 (of 3)", "part 2 (of 6)", "part 3 (of 10)")]

        assert parts(term["first"][ZOE]) == ["0", "3", "not yet marked"]
        assert parts(term["second"]["adam"]) == ["3", "5", "7"]
        assert parts(term["first"]["other"]) == ["", "", ""]
        assert "0 + 3 + not yet marked" in term["output"]

    def test_no_graded_notebook_shows_a_reference_answer(self, term):
        graded = [path.read_text("utf-8") for path in term["folder"].glob("autograded/*/*/*.ipynb")]
        assert len(graded) == 5 and "<reference answer>" in "".join(graded)
        assert "SECRET" not in "".join(graded)

    def test_a_rerun_keeps_marks_given_by_hand(self, term):
        rows = {student: (row["mark"], row["to_mark"]) for student, row in term["second"].items()}
        assert rows["adam"] == ("15", "0")
        assert rows["crash"] == ("11", "10")  # a new file, so the 3 by hand need another look
        assert term["second"][ZOE] == term["first"][ZOE]

    def test_a_marked_answer_stays_marked_when_the_same_file_is_graded_again(
        self, term, monkeypatch
    ):
        monkeypatch.setattr(course, "GRADEBOOK", f"sqlite:///{term['folder'] / 'gradebook.db'}")
        with course.settled_answers_kept("tiny", "adam"), Gradebook(course.GRADEBOOK) as gradebook:
            gradebook.find_grade("written", "tiny", "tiny", "adam").needs_manual_grade = True
            gradebook.db.commit()  # as nbgrader does
        with Gradebook(course.GRADEBOOK) as gradebook:
            assert not gradebook.find_submission("tiny", "adam").needs_manual_grade

    def test_a_new_file_loses_nothing_of_the_old(self, term):
        row = term["second"]["loop"]
        assert (row["mark"], row["notes"]) == (
            "",
            "loop.ipynb is empty; the gradebook still holds 5",
        )
        (old,) = term["folder"].glob("submitted/crash/tiny/*.old")
        assert b"os._exit" in old.read_bytes()

    def test_a_student_who_left_the_folder_keeps_a_row(self, term):
        row = term["second"]["sly_202"]
        assert (row["mark"], row["notes"]) == ("0", "graded earlier, but not among these files")
        assert term["second"].keys() == term["first"].keys() - {"nothing"}  # an empty folder

    def test_nbgrader_exports_and_writes_feedback(self, term):
        folder, zoe = term["folder"], term["first"][ZOE]["gradebook_id"]
        run("-m", "nbgrader", "export", cwd=folder)
        with (folder / "grades.csv").open() as file:
            scores = {row["student_id"]: float(row["score"]) for row in csv.DictReader(file)}
        assert scores == {"adam": 15, zoe: 3, "sly_202": 0, "loop": 5, "crash": 11}
        run("-m", "nbgrader", "generate_feedback", "tiny", f"--student={zoe}", cwd=folder)
        page = (folder / "feedback" / zoe / "tiny/tiny.html").read_text("utf-8")
        for words in ("Voilà.", "Not yet marked", "Marks lost on negatives", "reference answers"):
            assert words in page
        assert "0.0 / 10.0" not in page and "grading.kernel" not in page


@pytest.mark.parametrize(
    ("folder", "words"),
    [
        *[("all.zip", "not a readable zip"), ("absent", "does not exist"), ("new", "no hand")],
        *[("submitted", "elsewhere"), (".", "elsewhere")],
    ],
)
def test_a_wrong_folder_is_refused(folder, words, tmp_path, monkeypatch, capsys):
    import grade

    for name in ("submitted/ann/filter.ipynb", "new/.DS_Store", "all.zip"):
        save(tmp_path / name, b"")
    monkeypatch.setattr(grade, "COURSE", tmp_path)
    monkeypatch.setattr(course, "students", lambda name: set())
    monkeypatch.setattr(sys, "argv", ["grade.py", "filter", str(tmp_path / folder)])
    with pytest.raises(SystemExit):
        grade.main()
    assert words in capsys.readouterr().err


@pytest.mark.parametrize(
    "change",
    [None, "release/a/a.ipynb", "nbgrader_config.py", "grading/a.py", "interrupted", "gradebook"],
)
def test_an_unchanged_notebook_is_graded_again_only_for_a_reason(change, tmp_path, monkeypatch):
    calls, work = [], v4.new_notebook()
    monkeypatch.setattr(course, "COURSE", tmp_path)
    monkeypatch.setattr(course, "nbgrader", lambda *arguments: calls.append(arguments))
    monkeypatch.setattr(course, "marks", lambda *_: {} if change == "gradebook" else {"mark": "1"})
    monkeypatch.setattr(course, "settled_answers_kept", lambda *_: contextlib.nullcontext())
    graded = v4.new_notebook(metadata={"notes": ["old"], "finished": change != "interrupted"})
    os.utime(save(tmp_path / "autograded/ann/a/a.ipynb", graded), (2e9, 2e9))
    for name in (
        "release/a/a.ipynb",
        "nbgrader_config.py",
        "grading/a.py",
        "submitted/ann/a/a.ipynb",
    ):
        moment = 2e9 + (60 if name == change else -60)
        os.utime(save(tmp_path / name, json.dumps(work, indent=1).encode()), (moment, moment))
    assert course.autograde("a", "ann", work) == ["old"]
    assert calls == ([("autograde", "a", "--student=ann")] if change else [])


@pytest.mark.parametrize(("minutes", "words"), [(0, "stopped after 0"), (20, "No notebooks")])
@pytest.mark.slow
def test_a_failure_of_nbgrader_becomes_a_reason(minutes, words, tmp_path, monkeypatch):
    monkeypatch.setattr(course, "COURSE", tmp_path)
    monkeypatch.setattr(course, "MAX_MINUTES", minutes)
    with pytest.raises(NoMark, match=words):
        course.nbgrader("autograde", "filter")


# ----- Files, on a real assignment

HANDOUT = nbformat.read(ROOT / "book/assignments/filter.ipynb", 4)
WORK = edited(HANDOUT, filter="def filter_log(*arrays):\n    return 'β'", written="Voilà.")


OTHER_WORK = edited(WORK, path="")


def earlier_edition(notebook):
    """The notebook as it would be if its labelled cells had been handed out in other words."""
    notebook = copy.deepcopy(notebook)
    for cell, original in zip(notebook.cells, HANDOUT.cells, strict=True):
        if cells.label(cell) and cell.source == original.source:
            cell.source += "\n# Earlier"
            cell.metadata.nbgrader.checksum = compute_checksum(cell)
    return notebook


def choose(folder, contents):
    for name, content in contents.items():
        save(folder / name, content)
    return handins.choose(files.list_folder(folder), "filter", HANDOUT, SOURCES)


def find(path, known=()):
    found = students.find_students(path, lambda student: student in known)
    return {student: list(own) for student, own in found.items()}


@pytest.mark.parametrize(
    ("path", "student"),
    [
        ("filter (1).ipynb", "filter (1)"),
        ("j.smith.ipynb.txt", "j.smith"),
        ("j.smith/filter.ipynb", "j.smith"),
        ("Zoe\u0308.ipynb", "Zo\u00eb"),
        ("Ann Lee_12_assignsubmission_file/filter.ipynb", "Ann Lee_12"),
        ("leeann_4711_900123_my_filter-2.ipynb", "leeann_4711"),
        ("filter_2026_01_ann.ipynb", "filter_2026_01_ann"),
        ("ann.zip", "ann"),
    ],
)
def test_a_file_is_given_to_its_student(path, student, tmp_path):
    save(tmp_path / path, b"")
    assert find(tmp_path) == {student: [path]}


MONDAY, TUESDAY = "attempt_2026-10-05-09-00-00", "attempt_2026-10-06-08-00-00"
DOWNLOADS = {
    "Moodle": {
        "Ann Lee_12": [
            "Ann Lee_12_assignsubmission_file/filter.ipynb",
            "Ann Lee_12_assignsubmission_onlinetext/onlinetext.html",
        ],
        "Participant_7": ["Participant_7_assignsubmission_file_filter.ipynb"],
    },
    "Moodle, with one student": {"Bo_3": ["Bo_3_assignsubmission_file/filter.ipynb"]},
    "Canvas": {
        "doejane_4567": ["doejane_4567_98765_filter.ipynb", "doejane_4567_text.html"],
        "team_a_4568": ["team_a_4568_98766_filter.ipynb", "team_a_4568_98767_notes.pdf"],
        "team_1_4569": ["team_1_4569_link.html", "team_1_LATE_4569_98768_filter.ipynb"],
        "leebo_7": ["leebo_7_12_filter.ipynb", "leebo_7_13_plot.png"],
    },
    "Canvas, anonymous": {
        "anon_aB3dE": ["anon_aB3dE_98765_filter.ipynb", "anon_aB3dE_text.html"],
        "anon_12345": ["LATE_anon_12345_98766_filter.ipynb"],
    },
    "Blackboard": {
        "alee": [f"HW_101_alee_{MONDAY}.txt", f"HW_101_alee_{TUESDAY}_filter.ipynb"],
        "b_lee": [f"HW_101_b_lee_{MONDAY}_filter.ipynb", f"HW_101_b_lee_{TUESDAY}_filter.ipynb"],
        "20261234": [f"HW_101_20261234_{MONDAY}_a_100_200_b.ipynb"],
    },
    "names that only look like Canvas's": {
        "hw_2026_10_ann": ["hw_2026_10_ann.ipynb"],
        "hw_2026_11_bo": ["hw_2026_11_bo.ipynb"],
    },
}


@pytest.mark.parametrize("site", DOWNLOADS)
def test_a_download_gives_the_same_students_zipped_or_unpacked(site, tmp_path):
    names = [name for own in DOWNLOADS[site].values() for name in own]
    for name in names:
        save(tmp_path / "unpacked" / name, b"")
    assert find(tmp_path / "unpacked") == DOWNLOADS[site]
    for start, slash in [("", "/"), ("all/", "/"), ("./", "\\")]:
        members = {(start + name).replace("/", slash): b"" for name in [*names, ".DS_Store"]}
        assert find(save(tmp_path / "all.zip", zipped(members))) == DOWNLOADS[site]


def test_a_name_that_the_gradebook_holds_is_kept(tmp_path):
    name = f"HW_alee_{MONDAY}_filter"
    save(tmp_path / f"{name}.ipynb", b"")
    assert (list(find(tmp_path)), list(find(tmp_path, [name]))) == (["alee"], [name])


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"a": b"", "b": b"", "c": b"", ".litter": b""}, "holds over 2 files"),
        ({"a": bytes(10**6), "b": b"."}, "would unpack to over 1 MB"),
        *(({name: b""}, "leads outside") for name in ("../a", "/a", "a\\..\\..\\b")),
    ],
)
def test_a_download_is_refused_before_anything_is_read(members, words, tmp_path, monkeypatch):
    monkeypatch.setattr(students, "MAX_DOWNLOAD_FILES", 2)
    monkeypatch.setattr(students, "MAX_DOWNLOAD_MEGABYTES", 1)
    path = save(tmp_path / "all.zip", zipped(members))
    monkeypatch.setattr(zipfile.ZipFile, "open", None)
    with pytest.raises(NoMark, match=words):
        find(path)


def altered_zip(offset, value):
    """A zip of the work, with some bytes of its entry in the central directory replaced."""
    content = zipped({"a.ipynb": WORK})
    start = content.rindex(b"PK\1\2") + offset
    return content[:start] + value + content[start + len(value) :]


@pytest.mark.parametrize(
    ("contents", "chosen"),
    [
        ({"a.ZIP": zipped({"b/c.ipynb": WORK, "d.ipynb": HANDOUT})}, "a.ZIP/b/c.ipynb"),
        ({"a.zip": zipped({"b.ipynb": OTHER_WORK}), "c.ipynb": WORK}, "c.ipynb"),
        ({"a.zip": b"damaged", "c.ipynb": WORK}, "c.ipynb"),
        ({"a.ipynb": earlier_edition(HANDOUT), "b.ipynb": earlier_edition(WORK)}, "b.ipynb"),
        (
            {
                f"HW_al_{MONDAY}_a.ipynb": OTHER_WORK,
                f"HW_al_{TUESDAY}_a.zip": zipped({"a.ipynb": WORK}),
                f"HW_al_{TUESDAY}.txt": b"Name: Al",
            },
            f"HW_al_{TUESDAY}_a.zip/a.ipynb",
        ),
        (
            {f"HW_al_{MONDAY}_a.ipynb": WORK, f"HW_al_{TUESDAY}_b.pdf": b"%"},
            f"HW_al_{MONDAY}_a.ipynb",
        ),
    ],
)
def test_the_latest_answer_is_chosen_and_another_file_is_noted(contents, chosen, tmp_path):
    file, _, notes = choose(tmp_path, contents)
    assert (file, len(notes)) == (chosen, 1)


def test_names_that_nbgrader_would_trip_on_stay_apart():
    ids = [course.gradebook_id(name) for name in ("a_b", "a,b", "a*b", "a[b", "-ab", "=ab")]
    assert len(set(ids)) == 6 and ids[0] == "a_b"
    assert all(key.replace("-", "").isidentifier() and key[0] != "-" for key in ids)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_however_it_was_saved(encoding, tmp_path):
    content = nbformat.writes(WORK).replace("\n", "\r\n").encode(encoding)
    _, notebook, notes = choose(tmp_path, {"filter.json": content})
    assert [c.source for c in notebook.cells] == [c.source for c in WORK.cells]
    assert notes == []


def test_the_work_is_found_among_copies_and_other_files(tmp_path):
    own = {"a.ipynb": HANDOUT, "b.ipynb": WORK, "c.ipynb": stripped(WORK), "d.pdf": b"%PDF"}
    file, _, notes = choose(tmp_path, own)
    assert file == "b.ipynb"
    assert notes == ["a.ipynb is the handout, unchanged", "d.pdf is not a notebook"]


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        ({"hw_2026_101_al.ipynb": WORK, "hw_2026_102_bo.ipynb": OTHER_WORK}, "Canvas"),
        ({"a.zip": b"PK\3\4\xff"}, "not a readable zip"),
        ({"a.zip": zipped({"b.zip": zipped({"c.ipynb": WORK})})}, "zip inside a zip"),
        ({"a.zip": zipped({"b.ipynb": WORK, "c.ipynb": OTHER_WORK})}, "grade the zip itself"),
        ({"a.zip": zipped(dict.fromkeys(map(str, range(101)), b""))}, "holds over 100 files"),
        ({"a.zip": zipped({"a.ipynb": WORK}, zipfile.ZIP_BZIP2)}, "unusual method"),
        ({"a.zip": altered_zip(8, b"\1")}, "needs a password"),
        ({"a.zip": altered_zip(24, (10**8 + 1).to_bytes(4, "little"))}, "to over 100 MB"),
        ({"a.zip": altered_zip(24, (10).to_bytes(4, "little"))}, "damaged in the zip"),
        ({"a.ipynb": b"<html>"}, "is damaged"),
        ({"a.ipynb": {"cells": [{"cell_type": "code", "source": "", "id": []}]}}, "is damaged"),
        ({"a.ipynb": v4.new_notebook()}, "none of the answer cells"),
        ({"a.ipynb": stripped(SOURCES["bins"])}, "is the assignment bins"),
        ({"a.ipynb": {"cells": [{}] * 1_001}}, "over 1,000 cells"),
        (dict.fromkeys(map(str, range(101)), b""), "over 100 files"),
    ],
)
def test_a_refusal_names_the_cause(contents, words, tmp_path):
    with pytest.raises(NoMark, match=words):
        choose(tmp_path, contents)


def test_a_file_may_have_20_megabytes(tmp_path):
    content = json.dumps(WORK).encode().ljust(20_000_000)
    assert choose(tmp_path, {"a.ipynb": content})[0] == "a.ipynb"
    with pytest.raises(NoMark, match="over 20 MB"):
        choose(tmp_path, {"a.ipynb": content + b" "})


@pytest.mark.parametrize(
    ("value", "written"),
    [*((f"{sign}1", f"'{sign}1") for sign in "=+-@"), ("a; =1", "a;' =1"), ("\t=\x1b", "?=?")],
)
def test_a_students_text_is_never_a_formula(value, written):
    assert report.as_text(value) == written


# ----- Cells


def labelled(notebook):
    return [(cells.label(cell), cell.source) for cell in notebook.cells if cells.label(cell)]


@pytest.mark.parametrize("name", SOURCES)
def test_every_answer_is_found_without_metadata(name):
    handout = nbformat.read(ROOT / f"book/assignments/{name}.ipynb", 4)
    work = copy.deepcopy(handout)
    for cell, source in zip(work.cells, SOURCES[name].cells, strict=True):
        if cell.metadata.get("nbgrader", {}).get("solution"):
            cell.source = "# Mine\n" + source.source
    restored = cells.restore(handout, read(stripped(work)))
    assert labelled(restored) == labelled(work)
    assert restored.metadata.notes == []


@pytest.mark.parametrize("label", [label for label, _ in labelled(HANDOUT)])
def test_a_duplicated_cell_is_flagged_and_counted_once(label):
    work, k = copy.deepcopy(WORK), place(WORK, label)
    work.cells.insert(k, work.cells[k])
    restored = cells.restore(HANDOUT, work)
    assert labelled(restored) == labelled(WORK)
    title = cells.describe(work.cells[k], cells.find_parts(HANDOUT))
    assert restored.metadata.notes == [f"{title} is there 2 times"]
    assert len(restored.cells) == len(work.cells)


def test_checks_that_were_deleted_moved_edited_or_tagged_are_put_back():
    work = edited(WORK, **{"path-check": "import mine"})
    work.cells[place(work, "smooth-check")].metadata.tags = ["skip-execution"]
    work.cells.insert(0, work.cells.pop(place(work, "chance-check")))
    del work.cells[place(work, "setup")], work.cells[place(work, "filter-hidden")]
    restored = cells.restore(HANDOUT, work)
    assert labelled(restored) == labelled(WORK)
    assert "skip-execution" not in json.dumps(restored)
    assert "import mine" in [cell.source for cell in restored.cells]
    assert restored.metadata.notes == ["a test of part 4 differs from the handout's"]


def test_the_checks_of_an_earlier_edition_are_replaced_without_a_note():
    restored = cells.restore(HANDOUT, read(earlier_edition(WORK)))
    assert (len(restored.cells), restored.metadata.notes) == (len(HANDOUT.cells), [])
    check = restored.cells[place(restored, "path-check")]
    assert check.metadata[cells.HANDED_IN] == check.source + "\n# Earlier"


def test_a_part_with_no_heading_is_named_after_its_answer():
    notebook = tiny()
    notebook.cells = [cell for cell in notebook.cells if cells.label(cell)]
    assert cells.find_parts(notebook)["square-hidden"] == "part square"


def test_only_earlier_parts_are_replaced_and_first_those_that_failed():
    def tried(name, test, failed):
        notebook = copy.deepcopy(SOURCES[name])
        notebook.cells[place(notebook, failed)].outputs = [v4.new_output("error")]
        return running.replacements(notebook.cells[: place(notebook, test)])

    assert tried("filter", "filter-hidden", "filter-check") == []
    assert tried("filter", "smooth-hidden", "chance-check") == [("chance",), ("filter", "chance")]
    assert tried("policy", "race-hidden", "policy-check") == [("regrets", "tune")]


def test_a_reference_answer_replaces_only_what_was_asked_for_and_only_for_a_while():
    file = str(ROOT / "assignments/source/bins/bins.ipynb")
    answers, own = reference.load(file, ["kappa", "design"], {}), {"kappa": 1, "descend": 2}
    with reference.replaced(own, answers):
        assert own == {"descend": 2} | answers and answers.keys() == {"kappa", "design"}
    assert own == {"kappa": 1, "descend": 2}


def test_a_missing_answer_is_reported_and_overwrites_nothing():
    work = copy.deepcopy(WORK)
    del work.cells[place(work, "smooth")]
    restored = cells.restore(HANDOUT, work)
    assert restored.metadata.notes == ["the answer to part 3 is not in its cell"]
    assert "def smooth_log" not in json.dumps(restored)


def test_a_written_answer_may_be_in_a_new_cell_and_have_a_picture():
    work, picture = copy.deepcopy(HANDOUT), {"a.png": {"image/png": "AAAA"}}
    work.cells.append(v4.new_markdown_cell("Voilà.", attachments=picture))
    restored = cells.restore(HANDOUT, read(work))
    answer = restored.cells[place(restored, "written")]
    assert (answer.source, answer.attachments) == ("Voilà.", picture)


@pytest.mark.parametrize(
    "added",
    [
        [v4.new_code_cell("print(1)"), v4.new_markdown_cell("Voilà.")],
        [v4.new_markdown_cell(""), v4.new_raw_cell("Voilà.")],
    ],
)
@pytest.mark.parametrize("below", [0, 1])
def test_a_written_answer_is_found_among_a_students_own_cells(added, below):
    work, k = copy.deepcopy(HANDOUT), place(HANDOUT, "written") + below
    work.cells[k:k] = added
    restored = cells.restore(HANDOUT, work)
    assert restored.cells[place(restored, "written")].source == "Voilà."
    assert restored.metadata.notes == []


@pytest.mark.parametrize(("typed", "mark"), [("", 0), ("\n\nVoilà.", None)])
def test_a_blank_is_noted_and_goes_to_the_marker_if_the_question_was_typed_in(typed, mark):
    work = copy.deepcopy(HANDOUT)
    work.cells[place(work, "written") - 1].source += typed
    restored = cells.restore(HANDOUT, work)
    assert determine_grade(restored.cells[place(restored, "written")]) == (mark, 4)
    assert restored.metadata.notes == ["the written answer is blank"]
