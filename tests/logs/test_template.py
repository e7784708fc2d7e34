"""The template notebook, with its first cell filled in for files of several shapes."""

import json
import re
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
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


def run_cells(scope, visible_only=False, **settings):
    """Return what the cells displayed. The first is run too, and then `settings` replace it."""
    cells = [c for c in json.loads(NOTEBOOK.read_bytes())["cells"] if c["cell_type"] == "code"]
    shown = []
    with plt.rc_context():
        for cell in cells:
            if not (visible_only and "hide-input" in cell["metadata"].get("tags", [])):
                exec("".join(cell["source"]), scope)
            scope |= {"ARM": "arms", "REWARD": "rewards", "display": shown.append} | settings
        plt.gcf().canvas.draw()
    plt.close("all")
    return [item.data for item in shown if hasattr(item, "data")]


def run_all(path, **settings):
    scope = {}
    assert run_cells(scope, PATH=str(path), **settings) == []  # no error, and no warning
    assert scope["fit"]._repr_html_()
    assert path.with_suffix(".model.json").exists() == scope["fit"].switching
    return scope["fit"], scope["gains"]


def random_log(bandit, steps, seed):
    run = slb.simulate(bandit, slb.policies.EpsilonGreedy(1), steps, seed=seed)
    return pd.DataFrame({"arms": [f"arm {arm}" for arm in run.arms], "rewards": run.rewards})


def test_an_experiment_with_subjects_blocks_numbered_arms_and_missed_trials(tmp_path, capsys):
    log = log_of(COINS, 40, 100, 0)
    log["subjID"], log["block"] = divmod(log.pop("sequences"), 4)
    log["arms"] = (log["arms"] + 1).astype("Int64")
    log.loc[::97, ["arms", "rewards"]] = None
    log.to_csv(tmp_path / "study.tsv", sep="\t", index=False)
    fit, gain = run_all(tmp_path / "study.tsv", SEQUENCE=["subjID", "block"])
    assert fit.switching and fit.bandit.observations.arm_names == ("1", "2")
    assert fit.bandit.transitions.trace() / 2 == pytest.approx(0.95, abs=0.015)
    assert gain is None
    position, name = re.search(r"position (\d), .* named '(\d)'", capsys.readouterr().out).groups()
    assert int(name) == int(position) + 1


def test_tastes_give_no_evidence_and_no_model(tmp_path, capsys):
    rng = np.random.default_rng(0)
    log = pd.DataFrame({"user": np.repeat(range(40), 160), "arms": np.arange(6_400) // 20 % 8})
    log["rewards"] = rng.binomial(1, rng.random((40, 8))[log["user"], log["arms"]])
    log.to_csv(tmp_path / "blocks.csv", index=False)
    fit, _ = run_all(tmp_path / "blocks.csv", SEQUENCE="user", STATES=2)
    assert fit.verdict == "no evidence" and "No model of blocks.csv" in capsys.readouterr().out


def test_an_export_of_interleaved_users_newest_first_from_a_spreadsheet(tmp_path, capsys):
    log = log_of(LISTENER, 50, 200, 0)
    log["arms"] = np.array(["Café", "US$ 5 or $6", "a;b", "<i>"])[log["arms"]]
    log["when"] = pd.Timestamp("2025-03-01") + pd.to_timedelta(log.index % 200, "min")
    options = {"sep": ";", "decimal": ",", "encoding": "utf-8-sig", "index": False}
    log.sort_values("when", ascending=False).to_csv(tmp_path / "export.csv", **options)
    fit, _ = run_all(tmp_path / "export.csv", SEQUENCE="sequences", TIME="when")
    assert fit.switching and "cannot be known" in capsys.readouterr().out
    assert np.sort(fit.bandit.transitions.diagonal()) == pytest.approx([0.92, 0.94, 0.94], abs=0.03)


def test_one_long_sequence_of_one_continuous_arm(tmp_path):
    law = slb.ContinuousModel([[norm(-200, 30)], [norm(-100, 50)]])
    log = log_of(slb.SwitchingBandit(COINS.transitions, law), 1, 2_000, 0)
    log[["rewards"]].to_csv(tmp_path / "sensor.csv", index=False)
    fit, gain = run_all(tmp_path / "sensor.csv", ARM=None)
    assert fit.switching and gain is None
    assert np.sort(fit.bandit.observations.means[:, 0]) == pytest.approx([-200, -100], abs=6)


@pytest.mark.parametrize(("world", "n_states"), [(rare_clicks, 1), (fixed_states, 2)])
def test_a_log_with_no_switching_runs_to_the_end_and_says_so(tmp_path, world, n_states):
    log = world(0)[1]
    log.assign(rewards=log["rewards"] > 0).to_csv(tmp_path / "still.csv", index=False)
    fit, _ = run_all(tmp_path / "still.csv", SEQUENCE="sequences")
    assert fit.verdict == "no evidence" and len(fit.bandit.initial) == n_states


def test_it_finds_the_gain_on_the_listener_and_the_recommended_policy_earns_it():
    scope = {}
    run_cells(scope)
    gains, name = scope["gains"], scope["recommended"]
    earned = slb.simulate(LISTENER, scope["policies"][name], 100_000, seed=1).rewards.mean()
    assert "belief" in name and gains["gain_low"][name] > gains["gain_high"]["best fixed arm"]
    assert earned - scope["log"]["reward"].mean() > gains["safe_gain"][name] > 0.1


@pytest.mark.parametrize("sequence", [[], ["subject", "block"]])
def test_a_column_of_propensities_and_a_reward_that_the_training_part_lacks(tmp_path, sequence):
    log = random_log(COINS, 4_000, 0).assign(chance=0.5)
    log["subject"], log["block"] = divmod(log.index // 100, 4)
    log.loc[3_950, "rewards"] = 2
    log.loc[::97, ["arms", "rewards", "chance"]] = None
    log.to_csv(tmp_path / "late.csv", index=False)
    _, gains = run_all(tmp_path / "late.csv", PROPENSITY="chance", STATES=2, SEQUENCE=sequence)
    assert gains["safe_gain"].max() > 0.05


@pytest.mark.parametrize("labels", [[0, 1, 2], [1, 2, 3], ["folk", "piano", "dance"]])
def test_it_reaches_a_recommendation_whatever_the_arms_labels(tmp_path, labels, capsys):
    three = slb.ObservationModel(LISTENER.observations.probabilities[:, :3], [0, 0.5, 1])
    log = log_of(slb.SwitchingBandit(LISTENER.transitions, three), 1, 6_000, 0)
    log.assign(arms=np.take(labels, log["arms"])).to_csv(tmp_path / "log.csv", index=False)
    run_all(tmp_path / "log.csv", PROPENSITY=1 / 3, STATES=3)
    assert "in a live trial" in capsys.readouterr().out


@pytest.mark.skipif(not SHARED.is_dir(), reason="the data are not on this machine")
def test_it_runs_to_its_end_on_a_real_study(tmp_path, capsys):
    path = Path(shutil.copy(SHARED / "reversal/logs.csv", tmp_path))
    fit, _ = run_all(path, ARM="choice", REWARD="outcome", SEQUENCE="subject", STATES=2)
    assert fit.switching and "cannot be known" in capsys.readouterr().out


def test_the_safe_gain_allows_for_a_trap(tmp_path):
    chances = LISTENER.observations.probabilities.copy()
    chances[:, 3] = [0.2, 0.4, 0.4]
    trap = slb.SwitchingBandit(LISTENER.transitions, slb.ObservationModel(chances, [0, 0.5, 1]))
    random_log(trap, 30_000, 0).to_csv(tmp_path / "trap.csv", index=False)
    _, gains = run_all(tmp_path / "trap.csv", PROPENSITY=0.25, STATES=3)
    shares = slb.stationary_distribution(trap.transitions)
    true_gain = 0.6 - (shares @ trap.observations.means).mean()  # the oracle stays on the last arm
    assert gains["gain_low"]["belief"] > true_gain > gains["safe_gain"]["belief"]


@pytest.mark.skipif(not CLICKS.is_dir(), reason="the data are not on this machine")
def test_it_claims_no_gain_on_real_clicks(tmp_path, capsys):
    path = shutil.copy(CLICKS / "random_men.csv", tmp_path)
    _, gains = run_all(Path(path), ARM="item_id", REWARD="click", PROPENSITY="propensity_score")
    assert gains is None and "Change nothing" in capsys.readouterr().out


@pytest.mark.study
def test_it_seldom_claims_a_gain_where_only_the_variance_switches(tmp_path):
    law = slb.ContinuousModel([[norm(0, 1)] * 5, [norm(0, 3)] * 5])
    market, claimed = slb.SwitchingBandit([[0.98, 0.02], [0.04, 0.96]], law), 0
    for seed in range(20):
        random_log(market, 2_000, seed).to_csv(tmp_path / f"{seed}.csv", index=False)
        _, gains = run_all(tmp_path / f"{seed}.csv", PROPENSITY=0.2)
        claimed += gains["safe_gain"].max() > 0
    print(f"a gain is claimed in {claimed} of 20 logs")
    assert claimed <= 1


def test_a_corrected_path_is_what_the_visible_cells_then_analyse(tmp_path, capsys):
    scope, (first, second) = {}, (tmp_path / name for name in ("first.csv", "second.csv"))
    log_of(COINS, 1, 1_000, 0).to_csv(first)
    log_of(COINS, 1, 1_100, 1).to_csv(second)
    run_cells(scope, PATH=first, STATES=2)
    saved = first.with_suffix(".model.json").read_bytes()

    errors = run_cells(scope, visible_only=True, PATH=tmp_path / "typo.csv")
    assert len(errors) == 6 and all("there is no file" in error for error in errors)
    errors = run_cells(scope, visible_only=True, PATH=second, ARM="choice")
    assert "name yours in ARM and REWARD, or pass ARM = None" in errors[-1]

    capsys.readouterr()
    assert run_cells(scope, visible_only=True, PATH=second, STATES=2) == []
    assert len(scope["log"]) == 1_100 and "result for second.csv" in capsys.readouterr().out
    assert first.with_suffix(".model.json").read_bytes() == saved
