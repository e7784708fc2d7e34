"""The template notebook, with its first cell filled in for files of several shapes."""

import json
import shutil
from pathlib import Path
from unittest import mock

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from deployed import TRAP, logged, table_of
from folders import ROOT, SHARED
from scipy.stats import norm
from worlds import fixed_states, log_of, rare_clicks

import slb

pytestmark = pytest.mark.slow

NOTEBOOK = ROOT / "book/your_log.ipynb"
CLICKS = SHARED / "clicks"
LISTENER = slb.listener_bandit()
COINS = slb.SwitchingBandit(
    [[0.95, 0.05], [0.05, 0.95]],
    slb.ObservationModel([[[0.2, 0.8], [0.8, 0.2]], [[0.8, 0.2], [0.2, 0.8]]], [0, 1]),
)


def run_cells(scope, only=None, **settings):
    """Run every cell, or those that contain `only`. The `settings` replace the first cell's."""
    cells = [c for c in json.loads(NOTEBOOK.read_bytes())["cells"] if c["cell_type"] == "code"]
    shown = []
    with plt.rc_context():
        for source in ("".join(cell["source"]) for cell in cells):
            if only is None or only in source:
                exec(source, scope)
            scope |= {"ARM": "arms", "REWARD": "rewards", "display": shown.append} | settings
        plt.gcf().canvas.draw()
    plt.close("all")
    return [item.data for item in shown if hasattr(item, "data")]


def run_all(path, **settings):
    scope = {}
    assert run_cells(scope, PATH=str(path), **settings) == []  # no warning
    assert scope["fit"]._repr_html_()
    assert Path(f"{path}.policy-1.json").exists() == (scope["advice"].name is not None)
    return scope["fit"], scope["advice"]


def random_log(bandit, steps, seed):
    run = slb.simulate(bandit, slb.policies.EpsilonGreedy(1), steps, seed=seed)
    return pd.DataFrame({"arms": [f"arm {arm}" for arm in run.arms], "rewards": run.rewards})


def test_an_experiment_with_subjects_blocks_numbered_arms_and_missed_trials(tmp_path):
    log = log_of(COINS, 40, 100, 0)
    log["subjID"], log["block"] = divmod(log.pop("sequences"), 4)
    log["arms"] = (log["arms"] + 1).astype("Int64")
    log.loc[::97, ["arms", "rewards"]] = None
    log.to_csv(tmp_path / "study.tsv", sep="\t", index=False)
    fit, advice = run_all(tmp_path / "study.tsv", SEQUENCE=["subjID", "block"])
    assert fit.switching and fit.bandit.observations.arm_names == ("1", "2")
    assert fit.bandit.transitions.trace() / 2 == pytest.approx(0.95, abs=0.015)
    assert "To collect them" in advice.text


def test_tastes_give_no_evidence_and_no_policy(tmp_path, capsys):
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"user": np.repeat(range(40), 160), "arms": np.arange(6_400) // 20 % 8})
    log["rewards"] = rng.binomial(1, rng.random((40, 8))[log["user"], log["arms"]])
    log.to_csv(tmp_path / "blocks.csv", index=False)
    fit, _ = run_all(tmp_path / "blocks.csv", SEQUENCE="user", STATES=2)
    assert fit.verdict == "no evidence" and "none was saved" in capsys.readouterr().out


def test_an_export_of_interleaved_users_newest_first_from_a_spreadsheet(tmp_path):
    log = log_of(LISTENER, 50, 200, 0)
    log["arms"] = np.array(["Café", "US$ 5 or $6", "a;b", "<i>"])[log["arms"]]
    log["when"] = pd.Timestamp("2025-03-01") + pd.to_timedelta(log.index % 200, "min")
    options = {"sep": ";", "decimal": ",", "encoding": "utf-8-sig", "index": False}
    log.sort_values("when", ascending=False).to_csv(tmp_path / "export.csv", **options)
    fit, advice = run_all(tmp_path / "export.csv", SEQUENCE="sequences", TIME="when")
    assert fit.switching and "no propensities" in advice.text
    assert np.sort(fit.bandit.transitions.diagonal()) == pytest.approx([0.92, 0.94, 0.94], abs=0.03)


def test_one_long_sequence_of_one_continuous_arm(tmp_path):
    law = slb.ContinuousModel([[norm(-200, 30)], [norm(-100, 50)]])
    log = log_of(slb.SwitchingBandit(COINS.transitions, law), 1, 2_000, 0)
    log[["rewards"]].to_csv(tmp_path / "sensor.csv", index=False)
    fit, advice = run_all(tmp_path / "sensor.csv", ARM=None)
    assert fit.switching and "only one arm" in advice.text
    assert np.sort(fit.bandit.observations.means[:, 0]) == pytest.approx([-200, -100], abs=6)


@pytest.mark.parametrize("world", [rare_clicks, fixed_states])
def test_a_log_with_no_switching_runs_to_the_end_and_says_so(tmp_path, world):
    log = world(0)[1]
    log.assign(rewards=log["rewards"] > 0).to_csv(tmp_path / "still.csv", index=False)
    fit, _ = run_all(tmp_path / "still.csv", SEQUENCE="sequences")
    assert fit.verdict == "no evidence" and len(fit.bandit.initial) == 1
    assert fit.offsets.empty == (world is rare_clicks)


def test_on_its_sample_the_policy_that_it_saves_is_the_tested_one_and_earns_its_estimate():
    scope = {}
    run_cells(scope)
    advice, saved = scope["advice"], slb.load_policy(scope["saved"]).policy
    runs = [slb.simulate(LISTENER, it, 50_000, seed=1) for it in (saved, advice.policy.policy)]
    assert advice.name == "belief" and np.array_equal(runs[0].arms, runs[1].arms)
    assert advice.table["low"]["belief"] < runs[0].rewards.mean() < advice.table["high"]["belief"]


@pytest.mark.parametrize("sequence", [[], ["subject", "block"]])
def test_a_column_of_propensities_and_a_reward_that_the_training_part_lacks(tmp_path, sequence):
    log = random_log(COINS, 4_000, 0).assign(chance=0.5)
    log["subject"], log["block"] = divmod(log.index // 100, 4)
    log.loc[3_950, "rewards"] = 2
    log.loc[::97, ["arms", "rewards", "chance"]] = None
    log.to_csv(tmp_path / "late.csv", index=False)
    _, advice = run_all(tmp_path / "late.csv", PROPENSITY="chance", STATES=2, SEQUENCE=sequence)
    assert advice.table["gain_low"][advice.name] > 0.05


@pytest.mark.parametrize("labels", [[0, 1, 2], [1, 2, 3], ["folk", "piano", "dance"]])
def test_it_reaches_a_recommendation_whatever_the_arms_labels(tmp_path, labels):
    three = slb.ObservationModel(LISTENER.observations.probabilities[:, :3], [0, 0.5, 1])
    log = random_log(slb.SwitchingBandit(LISTENER.transitions, three), 6_000, 0)
    log.replace({f"arm {k}": label for k, label in enumerate(labels)}).to_csv(
        tmp_path / "log.csv", index=False
    )
    _, advice = run_all(tmp_path / "log.csv", PROPENSITY=1 / 3, STATES=3)
    assert advice.policy.choose() in labels and advice.policy.choose(labels[:1]) == labels[0]


@pytest.mark.skipif(not SHARED.is_dir(), reason="the data are not on this machine")
def test_it_runs_to_its_end_on_a_real_study(tmp_path):
    path = Path(shutil.copy(SHARED / "reversal/logs.csv", tmp_path))
    fit, advice = run_all(path, ARM="choice", REWARD="outcome", SEQUENCE="subject", STATES=2)
    assert fit.switching and "no propensities" in advice.text


def test_a_fading_average_is_saved_and_runs_among_the_arms_on_offer(tmp_path):
    offered = np.ones((10_000, 3), dtype=bool)
    offered[::9, 0] = False
    log = logged(table_of(TRAP, 10_000, 0), "uniform", 0, offered)
    log.rename(columns={"available": "menu"}).to_csv(tmp_path / "t.csv", index=False)
    columns = {"ARM": "arm", "REWARD": "reward", "PROPENSITY": "propensity"}
    _, refused = run_all(tmp_path / "t.csv", STATES=2, **columns)
    assert "not always on offer" in refused.text
    _, advice = run_all(tmp_path / "t.csv", STATES=2, AVAILABLE="menu", **columns)
    assert advice.name == "fading average"
    assert slb.load_policy(tmp_path / "t.csv.policy-1.json").choose([1, 2]) in (1, 2)


@pytest.mark.skipif(not CLICKS.is_dir(), reason="the data are not on this machine")
def test_it_claims_no_gain_on_real_clicks(tmp_path):
    path = shutil.copy(CLICKS / "random_men.csv", tmp_path)
    _, advice = run_all(Path(path), ARM="item_id", REWARD="click", PROPENSITY="propensity_score")
    assert advice.name is None


def test_a_later_run_mentions_an_earlier_policy_and_never_overwrites_it(tmp_path, capsys):
    path, saved = tmp_path / "log.csv", tmp_path / "log.csv.policy-1.json"
    random_log(COINS, 3_000, 0).to_csv(path, index=False)
    run_cells({}, PATH=path, PROPENSITY=0.5, STATES=2)
    before = saved.read_bytes()
    for propensity, words in (0.9, "none was saved"), (0.5, "Saved log.csv.policy-2.json"):
        capsys.readouterr()
        run_cells({}, PATH=path, PROPENSITY=propensity, STATES=2)
        printed = capsys.readouterr().out
        assert "policy-1.json is from an earlier run" in printed and words in printed
    assert saved.read_bytes() == before


def test_a_cell_that_is_run_too_early_says_which_to_run(tmp_path, monkeypatch):
    scope, (first, second) = {}, (tmp_path / name for name in ("first.csv", "second.csv"))
    log_of(COINS, 1, 1_000, 0).to_csv(first)
    log_of(COINS, 1, 1_100, 1).to_csv(second)
    run_cells(scope, PATH=first, STATES=2)

    def stops(cell, words, **settings):
        with pytest.raises(scope["Stopped"], match=words) as stop:
            run_cells(scope, cell, **settings)
        assert len(stop.value._render_traceback_()) == 1

    stops("fit.plot()", 'under "The verdict"', STATES=3)
    stops("slb.recommend(", 'under "The log"', PATH=second)
    stops("slb.read_log(", "there is no file", PATH=tmp_path / "typo.csv")
    stops("slb.read_log(", "in ARM and REWARD, or pass ARM = None", PATH=second, ARM="choice")
    stops("slb.read_log(", "PATH is not set", PATH=None, SEQUENCE="user")
    stops("fit.plot()", 'under "The log"', PATH=first, SEQUENCE=None, STATES=2)

    run_cells(scope, "slb.read_log(", PATH=second)
    monkeypatch.setattr(slb, "fit_model", mock.Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        run_cells(scope, "slb.fit_model(")
    stops("fit.check()", 'under "The verdict"')
    stops("advice.policy.save", 'under "A recommendation"')
    monkeypatch.undo()
    run_cells(scope, "with section(")
    assert len(scope["fit"].states()) == 1_100
