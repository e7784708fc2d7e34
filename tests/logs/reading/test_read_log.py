import csv
import tracemalloc
import unicodedata

import numpy as np
import pandas as pd
import pytest
from folders import SHARED
from hypothesis import given, settings
from hypothesis import strategies as st

import slb
from slb import read_log
from slb.logs.reading import files as logs

pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # a false alarm is a failure

REVERSAL = SHARED / "reversal"
CLEAN = "arm,reward\njazz,0.5\ncafé,1\njazz,-0.25\n"
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.fixture
def read(tmp_path):
    def write_and_read(text, encoding="utf-8", **options):
        path = tmp_path / "log.csv"
        path.write_bytes(text.encode(encoding))
        return read_log(path, **options)

    return write_and_read


SAME_LOG = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": 'arm,reward\njazz,"0,5"\ncafé,1\njazz,"-0,25"\n',
    "capitals": CLEAN.replace("arm,reward", "Arm,REWARD"),
    "spaces": CLEAN.replace(",", " ,\u00a0"),
    "quotes": '"arm", "reward"\n"jazz", "0.5"\n"café", "1"\n"jazz", "-0.25"\n',
    "blank rows": "\n" + CLEAN.replace("1\n", "1\n\n   \n,\n") + ",,,\n\n",
    "title rows": 'Arm, by reward\n"exported\non Monday"\n\n' + CLEAN,
    "title with a stray quote": '"Spring" test, 12" records\n' + CLEAN,
    "separator hint": "sep=;\n" + SEMICOLONS,
    "empty last column": CLEAN.replace("\n", ",\n"),
    "separator after each row": "arm,reward\njazz,0.5,\ncafé,1,\njazz,-0.25,\n",
    "empty first column": ",arm,reward\n,jazz,0.5\n,café,1\n,jazz,-0.25\n",
    "other order": "reward,arm\n0.5,jazz\n1,café\n-0.25,jazz\n",
    "other spellings": "arm,reward\njazz,5E-01\ncafé,+1.0\njazz,−.25\n",
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "all at once": "\ufeffTrial;\r\n;\r\nArm;Reward\r\njazz;0,5\r\n;\r\ncafé;1\r\njazz;-0,25\r\n",
}


@pytest.mark.parametrize("text", SAME_LOG.values(), ids=SAME_LOG)
def test_every_way_of_saving_gives_the_same_log(read, text):
    expected = pd.DataFrame({"arm": ["jazz", "café", "jazz"], "reward": [0.5, 1.0, -0.25]})
    pd.testing.assert_frame_equal(read(text), expected)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["0", "2", "1"], [0, 2, 1]),
        (["0.0", "2", "1.000000000000000000e+00"], [0, 2, 1]),
        (["NA", "None", "null"], ["NA", "None", "null"]),
        (["inf", "inf", "1"], ["inf", "inf", "1"]),
        (["0.50", "1", "2"], ["0.50", "1", "2"]),
        (["01", "rock", "pop"], ["01", "rock", "pop"]),
        (["1", "2", "1.0", "427"], [1, 2, 1, 427]),
        (["007", "008"], [7, 8]),
        (["1e2", "100"], ["1e2", "100"]),
        (["1_1", "1_2", "11"], ["1_1", "1_2", "11"]),
        (["11", "12", "1_1"], ["11", "12", "1_1"]),
        (["0", "1", "control", "control"], ["0", "1", "control", "control"]),
        (["total", "rock", "total"], ["total", "rock", "total"]),
        (["9007199254740993", "9007199254740992"], ["9007199254740993", "9007199254740992"]),
    ],
)
def test_arms_are_integers_only_if_all_are_whole(read, written, expected):
    log = read("arm,reward\n" + "".join(f"{arm},1\n" for arm in written))
    assert [(type(arm), arm) for arm in log["arm"].tolist()] == [(type(a), a) for a in expected]
    assert log["reward"].dtype == float


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("arm,reward\n0,1.234\n", [1.234]),
        ("arm;reward\n0;1,234\n0;0,5\n", [1.234, 0.5]),
        ("arm;reward\n0;0,125\n", [0.125]),
        ("arm;reward\n0;1,2340\n", [1.234]),
    ],
)
def test_three_decimals_are_read_where_they_cannot_be_thousands(read, text, expected):
    assert read(text)["reward"].tolist() == expected


@pytest.mark.parametrize("labels", [["u10", "u2", "NA"], [10, 2, 7], ["1.10", "1.1", "1"]])
def test_interleaved_sequences_are_gathered_however_they_are_counted(read, labels):
    rows = [f"{labels[which]},{step},0\n" for step, which in enumerate([0, 1, 0, 2, 1, 0])]
    log = read("sequence,arm,reward\n" + "".join(rows))
    assert log["arm"].tolist() == [0, 2, 5, 1, 4, 3]
    assert log["sequence"].tolist() == [labels[which] for which in [0, 0, 0, 1, 1, 2]]
    assert log.index.tolist() == list(range(6))
    for sort in (True, False):
        assert log.groupby("sequence", sort=sort, observed=True).size().tolist() == [3, 2, 1]


def test_other_columns_follow_and_stay_with_their_rows(read):
    log = read(
        ";State;sequence;price;arm;note;reward\n0;calm;b;1,5;0;;1\n1;NA;a;;1;x;0\n2;up;b;2;1;;0"
    )
    assert list(log) == ["arm", "reward", "sequence", "column 1", "state", "price", "note"]
    assert log["column 1"].tolist() == [0, 2, 1]
    assert log["state"].tolist() == ["calm", "up", "NA"]
    np.testing.assert_array_equal(log["price"], [1.5, 2, np.nan])
    assert log["note"].isna().tolist() == [True, True, False]


@pytest.mark.parametrize("seed", range(12))
def test_random_logs_come_back_exactly(tmp_path, seed):
    rng = np.random.default_rng(seed)
    names = ["a,b", "c;d", 'say "hi"', "two\nlines", "NA", "日本", "=1+1"]
    rows = [
        (names[rng.integers(len(names))], float(rng.normal()), int(rng.integers(5)))
        for _ in range(200)
    ]
    with open(tmp_path / "log.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=",;\t"[seed % 3]).writerows(
            [("arm", "reward", "sequence"), *rows]
        )
    order = [row[2] for row in rows]
    expected = sorted(rows, key=lambda row: order.index(row[2]))
    assert list(read_log(tmp_path / "log.csv").itertuples(index=False, name=None)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", r"columns seem to be \[\]"),
        ("arm,reward\n\n", "no rows below"),
        ("action,reward\n0,1\n", "'arm' and 'reward'.*'action', 'reward'.*arm=None"),
        ("0,1\n1,0\n", "'arm' and 'reward'"),
        ("arm,reward,Reward\n0,1,1\n", "2 columns are named 'reward'"),
        ("title\n\narm,reward\n0,1\n\n1,n/a\n", "line 6: the reward is 'n/a'"),
        ('arm,reward,note\n0,1,"a\nb"\n1,50%,\n', "data row 2: the reward is '50%'"),
        ("arm,reward\n0,NaN\n", "line 2: the reward is 'NaN'"),
        ("arm,reward\n0,1\n0,1e999\n", "line 3: the reward is inf, which is not a finite"),
        ("arm,reward\n0,1\narm,reward\n", "line 3.*not a step"),
        ("arm,reward\n0,1\n1,\n", "line 3 has no reward"),
        ("arm,reward\n0,1\nThe end", "line 3.*'The end'.*not a step"),
        ("arm,reward\n0,1\n1,\n", 'missing="keep"'),
        ("arm,reward\n0,1\n1,NA\n", 'line 3.*missing="keep"'),
        ("arm,reward\n0,0_5\n", "line 2: the reward is '0_5', which is not a plain number"),
        ("arm;reward\n0;1\n1;0\nSumme;1\n", "line 4.*'Summe'.*looks like a summary"),
        ("arm,reward\n0,1\n1,0\n\nCount,2\n95% CI,0.5\n", "line 5.*looks like a summary"),
        ("arm,reward\na,1\na,0\nTotal,1\nCount,2\n", "line 4.*looks like a summary"),
        ("trial,arm,reward\n1,0,1\n2,1,1\nTotal,1,2\n", "line 4.*looks like a summary"),
        ("My study\nsubjID;choice;outcome\n1;2;0,5\n", "'subjID', 'choice', 'outcome'.*arm="),
        ("arm,reward\n ,1\n", "line 2 has no arm"),
        ("sequence,arm,reward\na,0,1\n,1,1\n", "line 3 has no sequence"),
        ("arm,reward\n0,1\n1,0,5\n", "line 3 has more cells"),
        ("arm,reward,\n0,0,5\n", "line 2 has more cells"),
        ("arm,reward,note\n0,0,5,\n", "has more cells"),
        ('arm,reward\n0,1\n"jazz,1\n0,1\n', "a quote is never closed"),
        ("arm,reward\n0,1\n1,1\nTotal,2\n", "line 4.*'Total'.*looks like a summary"),
        (
            'arm,reward\n0,5\n0,"1,234"\n',
            "line 3: the reward is '1,234'.*a decimal or",
        ),
        ("arm;reward\n0;1.234\n", "line 2: the reward is '1.234'.*a decimal or"),
        ("arm;reward\n0;1.234\n0;0,5\n", "line 3: the reward is '0,5' with a comma, but '1.234'"),
        ("arm;reward\n0;1.234,5\n", "line 2: the reward is '1.234,5', which is not a plain number"),
    ],
)
def test_a_faulty_log_is_refused_with_its_file_line_and_value(read, text, message):
    with pytest.raises(ValueError, match=rf"log\.csv: .*{message}"):
        read(text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_with_the_remedy(read, encoding):
    with pytest.raises(ValueError, match='save it as "CSV UTF-8"'):
        read(CLEAN, encoding)


def test_a_spreadsheets_log_gives_the_same_estimate(read):
    bandit = slb.listener_bandit()
    runs = [slb.simulate(bandit, slb.policies.RoundRobin(), 1000, seed=seed) for seed in (0, 1)]
    names = bandit.observations.arm_names
    rows = [
        f"{listener};{names[run.arms[step]]};{run.rewards[step]}\r\n".replace(".", ",")
        for step in range(1000)
        for listener, run in zip(["Zoe", "Al"], runs, strict=True)
    ]
    log = read("\ufeffListening trial;;\r\n;;\r\nSequence;Arm;Reward\r\n" + "".join(rows))
    lengths = log.groupby("sequence", observed=True).size()
    fit = slb.estimate_transitions(bandit.observations, log["arm"], log["reward"], lengths=lengths)
    arms, rewards = np.hstack([run.arms for run in runs]), np.hstack([run.rewards for run in runs])
    direct = slb.estimate_transitions(bandit.observations, arms, rewards, lengths=[1000, 1000])
    np.testing.assert_array_equal(fit.transitions, direct.transitions)


def test_a_labelled_log_gives_an_observation_model(read):
    log = read("State,Arm,Reward\n" + "calm,jazz,1\ncalm,NA,0\nup,jazz,0\nup,NA,1\n" * 200)
    model = slb.ObservationModel.from_labelled(log["state"], log["arm"], log["reward"])
    means = pd.DataFrame(model.means, list(model.state_names), list(model.arm_names))
    np.testing.assert_allclose(means.loc[["calm", "up"], ["jazz", "NA"]], np.eye(2), atol=0.01)


def test_a_file_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(logs, "MAX_BYTES", 10)
    with pytest.raises(ValueError, match="the limit of 10 bytes"):
        read(CLEAN)


@pytest.mark.parametrize("other", ["Rock", "rock.", "ｒｏｃｋ", "0rock"])
@pytest.mark.parametrize("names", ["arm,sequence", "sequence,arm"])
def test_labels_that_look_alike_stay_apart_with_a_warning(read, names, other):
    with pytest.warns(UserWarning, match=f"both 'rock' and '{other}'") as caught:
        log = read(f"{names},reward\nrock,a,1\n{other},a,0\n")
    assert log[names.partition(",")[0]].tolist() == ["rock", other]
    assert caught[0].filename == __file__


def test_true_and_false_are_rewards_of_one_and_zero(read):
    assert read("arm,reward\n0,True\n0,FALSE\n0,true\n")["reward"].tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        (["1_1", "12"], ["1_1", "12"]),
        (["0.00", "-0.00", "2", "2.0", "1.50"], [0, 0, 2, 2, 1.5]),
    ],
)
def test_other_columns_are_numbers_where_they_can_be(read, written, expected):
    log = read("arm,reward,state\n" + "".join(f"0,1,{state}\n" for state in written))
    assert log["state"].tolist() == expected


def test_columns_go_by_the_files_own_names(read):
    text = "subjID,block,choice,outcome\n1,11,1,0\n11,1,2,1\n1,11,2,1\n1,2,1,1\n"
    log = read(text, arm=" Choice", reward="OUTCOME", sequence="subjID")
    assert list(log) == ["arm", "reward", "sequence", "block"]
    assert log["sequence"].tolist() == [1, 1, 1, 11]
    log = read(text, arm="choice", reward="outcome", sequence=["subjID", "block"])
    assert list(log) == ["arm", "reward", "sequence", "subjid", "block"]
    assert log["sequence"].tolist() == ["1, 11", "1, 11", "11, 1", "1, 2"]
    assert log["arm"].tolist() == [1, 2, 2, 1]


def test_commas_in_the_parts_of_a_sequence_merge_nothing(read):
    log = read("x;y;arm;reward\na, b;c;0;1\na;b, c;0;1\n", sequence=["x", "y"])
    assert log["sequence"].nunique() == 2


def test_unused_columns_with_the_results_names_are_kept(read):
    text = "arm,reward,sequence,file arm,choice,won,who\nleft,5,2,x,0,1,al\n"
    log = read(text, arm="choice", reward="won", sequence="who")
    assert log.iloc[0].to_dict() == {
        **{"arm": 0, "reward": 1, "sequence": "al"},
        **{"file file arm": "left", "file reward": 5, "file sequence": 2, "file arm": "x"},
    }
    log = read("sequence,arm,reward\n2,b,0\n1,a,1\n", time="sequence")
    assert log.to_dict("list") == {"arm": ["a", "b"], "reward": [1, 0], "file sequence": [1, 2]}


def timed(times, name="when"):
    """A log whose arm is the position of its row."""
    return f"{name}\tarm\treward\n" + "".join(f"{t}\t{row}\t0\n" for row, t in enumerate(times))


@pytest.mark.parametrize(
    "times",
    [
        ["10", "1", "2"],
        ["1,5", "-2", "1,25"],
        ["1700000000000000003", "1700000000000000001", "1700000000000000002"],
        ["2024-01-02", "2024-01-01 09:00", "2024-01-01T09:00:00.5"],
        ["2024-01-01T09:00-05:00", "2024-01-01T12:00+02:00", "2024-01-01T11:00Z"],
        ["1 Jan 2024 09:00 GMT-0500", "1 Jan 2024 12:00 GMT+0200", "1 Jan 2024 11:00 GMT"],
        ["01.02.2024", "02.01.2024", "13.01.2024"],
        ["2/1/24", "1/2/24", "1/13/24"],
        ["1/2/2024 1:00 PM", "1/2/2024 12:30 AM", "1/2/2024 9:00 AM"],
        ["03/01/2024", "01/01/2024", "02/01/2024"],  # the same order, whichever is the day
        ["April 1, 2024", "Dec 31, 2023", "5-Jan-2024"],
        ["10:00", "9:05", "9:30:15"],
        ["1pm", "9 AM", "11:30 a.m."],
        ["2024-01-13 10-05-20", "2024-01-13 09-05-20", "2024-01-13 09-06-00"],
        ["2024-01-01 09:00 UTC -05:00", "2024-01-01 12:00 UTC +02:00", "2024-01-01 11:00 UTC"],
        ["2024-01-01 09:00:00-05", "2024-01-01 12:00:00 GMT+2", "2024-01-01 11:00:00.123456789Z"],
        ["02-Jan-76", "31-Dec-75", "01-Jan-76"],
        ["01-Jan-01", "31-Dec-68", "01-Jan-69"],
        ["Feb 2024", "Nov 2023", "January 2024"],
        ["2024-02", "2023-11", "2024-01"],
        ["20240201", "20231130", "20240101"],
        ["20240201T000000", "20231130T235959", "20240101T120000"],
        ["2024/2/1 0:00", "2023/11/30", "2024/01/01 3pm"],
        [
            "Tue, 02 Jan 2024 09:00:00 +0000",
            "Sun, 31 Dec 2023 09:00:00 GMT",
            "Mon, 1 Jan 2024 9:00 UTC",
        ],
        ["Tue Jan  2 09:00:00 2024", "Sun Dec 31 09:00:00 2023", "Mon Jan  1 09:00:00 2024"],
        ["March 3rd, 2024 at 1:00 PM", "1st of January 2024", "2 Feb 2024, 10:00:00,5"],
        ["1. 2. 2024", "2. 1. 2024", "13. 1. 2024"],
    ],
)
def test_time_orders_the_steps(read, times):
    assert read(timed(times), time="When")["arm"].tolist() == [1, 2, 0]


CLOCKS_GO_BACK = [f"2024-10-27 {time}" for time in ("01:40", "02:10", "02:50", "02:20", "03:00")]


@pytest.mark.parametrize(
    ("times", "cause"),
    [
        (["30-Dec", "1-Jan"], "cannot be read as a time"),
        (["Nov 23", "Jan 24"], "cannot be read as a time"),
        (["Dec 31 23:59:00", "Jan 01 00:01:00"], "cannot be read as a time"),
        (["11.2023", "01.2024"], "a number or a date"),
        (["2023.9", "2023.10"], "a number or a date"),
        (["31012024", "01022024"], "a number or a date"),
        (["12312023", "1012024"], "a number or a date"),
        (["23:59", "00:01"], "another day"),
        (["00:02", "00:01", "23:59"], "another day"),
        ([f"{hour}:{day}0" for day in range(2) for hour in range(9, 17)], "another day"),
        (CLOCKS_GO_BACK, "clocks go back"),
        (CLOCKS_GO_BACK[::-1], "clocks go back"),
    ],
)
def test_times_whose_order_is_in_doubt_are_refused_with_the_cause(read, times, cause):
    with pytest.raises(ValueError, match=cause):
        read(timed(times), time="when")


@pytest.mark.parametrize(
    "text", ["level\n0.5\n\n2\n\n", "Level\r\n0,5\r\nNA\r\n2", "t;level\n1;0,5\n2;\n3;2"]
)
def test_a_single_series_loads_and_fits(read, text):
    log = read(text, arm=None, reward="level", missing="keep")
    np.testing.assert_array_equal(log[["arm", "reward"]], [[0, 0.5], [0, np.nan], [0, 2]])
    assert slb.fit_model(log["arm"], log["reward"]).bandit.observations.n_arms == 1


def test_time_orders_within_sequences_and_ties_keep_their_order(read):
    log = read("sequence,t,arm,reward\nb,2,0,0\na,0,1,0\nb,1,2,0\nb,2,3,0\nb,1,4,0\n", time="t")
    assert log["arm"].tolist() == [2, 4, 0, 3, 1]


@pytest.mark.parametrize("times", [[*range(30)] * 2, [3] * 10 + [2] * 10 + [1] * 10])
def test_a_time_that_restarts_or_is_too_coarse_to_reverse_by_is_refused(read, times):
    with pytest.raises(ValueError, match="tie with the one before"):
        read(timed(times), time="when")


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("Timestamp", [1_700_000_003, 1_700_000_002, 1_700_000_001]),
        ("timestamp", [1_700_000_001, 1_700_000_003, 1_700_000_002, 1_700_000_004]),
        ("played", ["2024-01-03", "2024-01-02", "", "NA", "2024-01-02", "2024-01-01"]),
        ("played", ["03/01/2024", "02/01/2024", "01/01/2024"]),
        ("trial_number", [*range(10, 0, -1)] * 3),
        ("step", range(12_000, 0, -1)),
    ],
)
def test_time_that_runs_backwards_is_asked_about(read, name, times):
    with pytest.raises(ValueError, match=f"pass time='{name.lower()}'"):
        read(timed(times, name))
    assert read(timed(times, name), time=False)["arm"].is_monotonic_increasing


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("reaction_time", [0.9, 0.7, 0.4]),
        ("time_left", [3, 2, 1]),
        ("time", np.random.default_rng(0).random(50)),
        ("trial", [1, 2, 3] * 5),
        ("time", ["23:58", "23:59", "00:00", "00:01"]),
        ("date", ["02/01/2024", "01/02/2024"]),
        ("released", ["1999-01-01", "1980-01-01", "2005-01-01", "1990-01-01"]),
        ("date", ["", ""]),
    ],
)
def test_other_columns_that_fall_raise_no_alarm(read, name, times):
    read(timed(times, name))


def test_time_may_fall_between_sequences(read):
    read("sequence,date,arm,reward\na,2024-02-01,0,1\nb,2024-01-01,0,1\na,2024-02-02,0,1\n")


@pytest.mark.parametrize(
    ("text", "arms", "rewards"),
    [
        ("arm,reward\n1,\n2,NA\n1,nan\n2,#N/A\n1,1\n", [1, 2, 1, 2, 1], [None] * 4 + [1]),
        ("arm,reward\n1,1\n\n,\n \n2,0\n,\n,\n", [1, None, 2], [1, None, 0]),
        ("arm,reward\n1,1\nNA,NA\n", [1, None], [1, None]),
        ("arm;reward\n1;0,5\n;\n2;null\n", [1, None, 2], [0.5, None, None]),
        ("trial,arm,reward\n1,a,1\n,,\n2,,\n", ["a", None], [1, None]),
        ("arm,reward\na,1\nNone,0\nNone,\nNA,\n", ["a", "None", "None", None], [1, 0, None, None]),
    ],
)
def test_missing_rewards_and_missed_trials_can_be_kept(read, text, arms, rewards):
    log = read(text, missing="keep")
    found = [None if pd.isna(arm) else arm for arm in log["arm"].tolist()]
    assert [(type(arm), arm) for arm in found] == [(type(arm), arm) for arm in arms]
    np.testing.assert_array_equal(log["reward"], np.array(rewards, dtype=float))


KEEP, WHEN = {"missing": "keep"}, {"time": "when"}


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN, {"missing": "drop"}, 'must be "error", "keep" or "zero"'),
        (CLEAN, {"sequence": ["who"]}, r"no columns are named 'who'.*'arm', 'reward'"),
        ("trial,arm,reward\n1,0,1\nSaved by Al,,\n", KEEP, "line 3.*looks like a summary"),
        (CLEAN, WHEN, "no columns are named 'when'"),
        ("arm,reward\n0,1\n,1\n", KEEP, "line 3 has no arm.*a reward needs its arm"),
        ("arm,reward\n0,1\nNA,1\n", KEEP, "line 3 has no arm"),
        ("arm,reward\n0,inf\n", KEEP, "line 2: the reward is inf, which is not a finite"),
        ("arm,reward\na,1\nThe end\n", KEEP, "line 3.*not a step"),
        ("arm,reward\n0,1\n,\n1,0\nSumme,\n,\n", KEEP, "line 5.*looks like a summary"),
        ("sequence,arm,reward\na,0,1\n,1,\n", KEEP, "line 3 has no sequence"),
        (timed(["1", ""]), WHEN, "line 3 has no when"),
        (
            timed(["day 2", "day 10"]),
            WHEN,
            "line 2: the when is 'day 2'.*as a time",
        ),
        (timed(["01/02", "02/01"]), WHEN, "line 2: the when is '01/02', which cannot be read"),
        (timed(["01/02/2024", "02/01/2024"]), WHEN, "line 2.*day first, month first"),
        (timed(["24-01-05", "23-02-06"]), WHEN, "year first"),
        (timed(["13/01/2024", "01/13/2024"]), WHEN, "day first, and others the month"),
        (timed(["1/13/2024", "1/14/2024", "soon"]), WHEN, "line 4: the when is 'soon'"),
        (timed(["2024-01-01 10:00Z", "2024-01-01 11:00"]), WHEN, "line 3.*UTC offset"),
        (timed(["2024-01-01 10:00", "11:00"]), WHEN, "line 3.*a date"),
    ],
)
def test_what_the_options_cannot_settle_is_refused(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)


STEPS = st.tuples(
    st.sampled_from(["al", "a,b", 'say "hi"', "two\nlines", "NA"]),
    st.sampled_from([0, 1, 427]),
    st.none() | st.floats(allow_nan=False, allow_infinity=False),
    st.booleans(),
)


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(STEPS, min_size=1, max_size=12), st.sampled_from(",\t"), st.data())
def test_a_shuffled_log_with_gaps_comes_back_in_order(tmp_path_factory, steps, separator, data):
    rows = [
        (None, None, who, t) if missed else (arm, reward, who, t)
        for t, (who, arm, reward, missed) in enumerate(steps)
    ]
    shuffled = data.draw(st.permutations(rows))
    path = tmp_path_factory.mktemp("shuffled") / "log.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows([("A", "R", "Who", "T"), *shuffled])
    log = read_log(path, arm="a", reward="r", sequence="who", time="t", missing="keep")
    people = [row[2] for row in shuffled]
    found = [tuple(None if pd.isna(cell) else cell for cell in row) for row in log.to_numpy(object)]
    assert found == sorted(rows, key=lambda row: people.index(row[2]))


@pytest.mark.parametrize("shape", ["narrow", "wide", "timestamps"])
@pytest.mark.slow
def test_memory_is_a_few_times_the_size_of_the_file(tmp_path, shape):
    rng, rows = np.random.default_rng(0), 1_000 if shape == "wide" else 20_000
    table = {"arm": rng.integers(9, size=rows), "reward": rng.random(rows)}
    if shape == "wide":
        table |= {f"x{column}": rng.integers(1000, size=rows) for column in range(100)}
    if shape == "timestamps":
        table["timestamp"] = pd.date_range("2024", periods=rows, freq="s")[::-1]
    pd.DataFrame(table).to_csv(path := tmp_path / "log.csv", index=False)
    tracemalloc.start()
    try:
        read_log(path, time="timestamp" if shape == "timestamps" else None)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 6 * path.stat().st_size


@pytest.mark.skipif(not REVERSAL.is_dir(), reason="the reversal study is not on this machine")
def test_a_real_study_loads_as_it_is():
    path = REVERSAL / "logs.csv"
    log = read_log(
        path, arm="choice", reward="outcome", sequence="subject", time="trial", missing="keep"
    )
    expected = pd.read_csv(path, dtype={"choice": "Int64"})
    assert list(log) == ["arm", "reward", "sequence", "condition", "trial"]
    assert log["sequence"].value_counts().tolist() == [1000] * 24
    assert log["arm"].isna().sum() == 5
    pd.testing.assert_series_equal(log["arm"], expected["choice"], check_names=False)
    np.testing.assert_array_equal(log["reward"], expected["outcome"])
