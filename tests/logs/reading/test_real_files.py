"""Files as they really arrive: other containers, stray rows, and blanks that mean something."""

import gzip

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import slb
from slb import read_log
from slb.logs.reading import files

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "User": np.tile(["zoe", "al"], 25),
        "When": pd.date_range("2024-03-01 10:00", periods=50, freq="h"),
        "Arm": RNG.choice(["jazz", "NA", "007"], 50),
        "Reward": RNG.integers(1, 6, 50) / 2,
    }
)
COLUMNS = {"sequence": "user", "time": "when"}
EXPECTED = TABLE.sort_values(["User", "When"], ascending=[False, True])


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, **options):
        path = tmp_path / "log.csv"
        path.write_text(content if isinstance(content, str) else content.to_csv(index=False))
        return read_log(path, **options)

    return write_and_read


def assert_is_the_log(log):
    assert log["arm"].tolist() == EXPECTED["Arm"].tolist()
    assert log["reward"].tolist() == EXPECTED["Reward"].tolist()
    assert log["sequence"].tolist() == EXPECTED["User"].tolist()


@pytest.mark.parametrize("name", ["csv", "tsv", "csv.gz", "tsv.bz2", "csv.xz", "zip", "xlsx"])
def test_every_container_gives_the_same_log(tmp_path, name):
    path, backwards = tmp_path / f"log.{name}", TABLE[::-1].sort_values("User", ascending=False)
    if name == "xlsx":
        with pd.ExcelWriter(path) as book:
            pd.DataFrame({"About": ["A trial"]}).to_excel(book, sheet_name="Notes")
            backwards.to_excel(book, sheet_name="Log", startrow=2, startcol=1, index=False)
    else:
        backwards.to_csv(path, sep="\t" if "tsv" in name else ",", index=False)
    assert_is_the_log(read_log(path, **COLUMNS))


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table,
        lambda table: table.set_index("When"),
        lambda table: table.set_index(["User", "When"]),
        lambda table: table.set_axis([7] * 50),
        lambda table: table.astype(str),
        lambda table: table.convert_dtypes(),
        lambda table: table.astype({"User": "category", "Arm": "category"}),
        lambda table: table.assign(When=table["When"].dt.tz_localize("Europe/Rome")),
        lambda table: table.assign(When=table["When"] - table["When"].min()),
        lambda table: table.assign(When=table["When"].dt.to_period("h")),
        lambda table: table.assign(tags=[["a", "b"]] * 50),
    ],
)
def test_a_table_in_memory_gives_the_same_log_and_is_left_alone(change):
    table = change(TABLE)
    before = table.copy()
    assert_is_the_log(read_log(table, **COLUMNS))
    assert_frame_equal(table, before)


def test_reading_a_log_again_changes_nothing():
    log = read_log(TABLE, **COLUMNS)
    assert_frame_equal(read_log(log), log)


def test_a_damaged_or_doubtful_container_is_refused_with_the_cause(tmp_path, monkeypatch):
    packed = gzip.compress(TABLE.to_csv().encode())
    for name, content in {"cut.csv.gz": packed[:-30], "no.xlsx": b"PK", "no.zip": b"x"}.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(ValueError, match=name):
            read_log(tmp_path / name)
    with pd.ExcelWriter(tmp_path / "two.xlsx") as book:
        for sheet in "May", "June":
            TABLE.to_excel(book, sheet_name=sheet)
    with pytest.raises(ValueError, match=r"'May', 'June'.*each have a log"):
        read_log(tmp_path / "two.xlsx")
    with pytest.raises(FileNotFoundError, match="there is no file"):
        read_log(tmp_path)
    (tmp_path / "log.csv.gz").write_bytes(packed)
    monkeypatch.setattr(files, "MAX_BYTES", len(packed) + 1)
    with pytest.raises(ValueError, match="larger than the limit"):
        read_log(tmp_path / "log.csv.gz")


@pytest.mark.parametrize("name", ["user_id", "subjID", "Participant", "session", "customer id"])
def test_people_who_are_not_named_are_asked_about(read, name):
    table = TABLE.rename(columns={"User": name})
    with pytest.raises(ValueError, match=f"sequence='{name.lower()}'"):
        read(table)
    with pytest.raises(ValueError, match=r"read_log first.*sequence="):
        slb.fit_model(table.rename(columns={"Arm": "arm", "Reward": "reward"}))
    assert "sequence" not in read(table, sequence=[])
    assert len(read(table.assign(**{name: "al"}))) == len(read(table.assign(**{name: range(50)})))


def test_a_table_that_runs_backwards_does_not_reach_a_fit():
    table = TABLE.drop(columns="User").set_axis(["timestamp", "arm", "reward"], axis=1)[::-1]
    with pytest.raises(ValueError, match="time='timestamp'"):
        slb.fit_model(table)


@pytest.mark.parametrize(
    ("footer", "options"),
    [
        (",all,{sum}", {}),
        (",,{sum}", {"arm": None}),
        (",,{mean:.2f}", {"arm": None}),
        ("Total: Account,--,{sum}", {}),
        ("Total: Search,--,7\nTotal: Account,--,9", {}),
        ("Gesamt,--,{sum}", {}),
        ("END OF FILE", {"missing": "keep"}),
        ("END OF FILE,,", {}),
    ],
)
def test_a_footer_is_not_a_step(read, footer, options):
    text = TABLE.drop(columns="User").to_csv(index=False)
    with pytest.raises(ValueError, match=r"line 52.*not a step"):
        read(text + footer.format(**TABLE["Reward"].agg(["sum", "mean"])), **options)


@pytest.mark.parametrize("separator", "\t,")
@pytest.mark.parametrize("closing", [11, 12, 46])
@pytest.mark.parametrize("first", [False, True])
def test_rows_between_two_stray_quotes_are_not_lost(read, separator, closing, first):
    notes = ["note"] + ["fine"] * 50
    notes[10], notes[closing] = '"too loud', 'a 12"'
    rows = [["arm", "reward"], *TABLE[["Arm", "Reward"]].astype(str).to_numpy()]
    lines = ([n, *row] if first else [*row, n] for n, row in zip(notes, rows, strict=True))
    with pytest.raises(ValueError, match=r"row 10 opens with a quote"):
        read("\n".join(map(separator.join, lines)))


def test_unused_columns_never_stop_a_file(read):
    table = TABLE.assign(Trial=1, trial=2, note=["x" * 180_000, "Hello, all,\nand bye", *[""] * 48])
    log = read(table, **COLUMNS)
    assert_is_the_log(log)
    assert log.iloc[0][["trial", "file trial"]].tolist() == [1, 2]


@pytest.mark.parametrize("separator", ",\t")
def test_row_names_with_no_heading_shift_nothing(read, separator):
    assert_is_the_log(read(TABLE.to_csv(sep=separator, index_label=False), **COLUMNS))


@pytest.mark.parametrize("missing", ["error", "keep"])
def test_rows_around_each_trial_are_not_taken_for_missed_trials(tmp_path, missing):
    table = pd.DataFrame({"type": ["fixation", "choice", "feedback"] * 50})
    table.loc[1::3, ["arm", "reward"]] = TABLE[["Reward", "Reward"]].to_numpy()
    table.to_csv(path := tmp_path / "task.csv", index=False)
    with pytest.raises(ValueError, match=r"one row in 3 .* keep only the trials") as caught:
        read_log(path, missing=missing)
    assert "table[table['type'] == 'choice']" in str(caught.value)
    table = pd.read_csv(path)
    assert read_log(table[table["type"] == "choice"])["reward"].tolist() == TABLE["Reward"].tolist()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('arm,reward\nf,1\n" ",0\n', "line 3.*space bar"),
        ("arm,reward\nWhich one?,How much did you like it?\nf,1\nj,0\n", "line 2.*a question"),
    ],
)
def test_the_cause_is_named(read, text, cause):
    with pytest.raises(ValueError, match=cause):
        read(text)


@pytest.mark.parametrize("missing", ["error", "keep"])
def test_clicks_that_are_one_or_blank_are_asked_about(read, missing):
    clicks = (TABLE["Reward"] > 2).astype(float)
    table = pd.DataFrame({"arm": TABLE["Arm"], "reward": clicks.replace(0, np.nan)})
    with pytest.raises(ValueError, match=r'is 1 or blank. If a blank means 0.*missing="zero"'):
        read(table, missing=missing)
    assert read(table, missing="zero")["reward"].tolist() == clicks.tolist()


@pytest.mark.parametrize("code", [-99, -9, -999, 99, 9999])
def test_a_code_for_a_missing_reward_is_named(read, code):
    ratings = np.where(np.arange(50) == 7, code, 2 * TABLE["Reward"])
    table = pd.DataFrame({"arm": TABLE["Arm"], "reward": ratings})
    with pytest.raises(ValueError, match=f"line 9: the reward is {code}.*a code"):
        read(table)
    kept = read(table, missing_codes=[code])["reward"]
    assert kept.mean() == np.delete(ratings, 7).mean() and kept.isna().sum() == 1
    assert read(table, missing_codes=[])["reward"].tolist() == ratings.tolist()


@pytest.mark.parametrize("rewards", [[0, 99], [0, 50, 99], [-9, -5, 3], [-99, -40, 120]])
def test_a_real_reward_of_99_is_no_code(read, rewards):
    assert len(read(pd.DataFrame({"arm": 0, "reward": rewards * 4}))) == 4 * len(rewards)
