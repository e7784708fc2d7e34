"""Mistakes that could silently give a wrong answer, and jobs that must be refused at once."""

import json
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import truncnorm

import slb
from scripts import browser
from slb.fitting import uncertainty
from slb.policies import DiscountedGreedy

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
LISTENER = slb.listener_bandit()


TABLE = np.random.default_rng(0).choice([0, 0.5, 1], (200, 4))


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        (["Arm", "Reward"], "it is a log.*evaluate"),
        (["user", "a"], "'user' does not look like an arm"),
    ],
)
def test_a_log_or_a_column_of_labels_is_not_played_as_arms(columns, words):
    with pytest.raises(ValueError, match=words):
        slb.replay(pd.DataFrame(TABLE[:, :2], columns=columns), {"it": DiscountedGreedy(0.9)})


def test_an_infinite_parameter_saves_and_a_name_that_is_null_does_not_load(tmp_path):
    law = slb.ContinuousModel([[truncnorm(0, np.inf), truncnorm(a=-np.inf, b=1)]])
    slb.SwitchingBandit([[1]], law).save(path := tmp_path / "model.json")
    assert slb.SwitchingBandit.load(path).observations.means == pytest.approx(law.means)
    LISTENER.save(path)
    document = json.loads(path.read_bytes())
    document["observations"]["arm_names"][0] = None
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match="arm_names must be a list of texts"):
        slb.SwitchingBandit.load(path)


def test_a_fit_that_is_too_large_is_refused_before_any_search(monkeypatch):
    monkeypatch.setattr("slb.fitting.search.best_restart", None)
    monkeypatch.setattr(slb._checks, "MAX_ENTRIES", 500_000)
    with pytest.raises(ValueError, match="17,000 steps with 30 states needs"):
        slb.fit_model(None, np.arange(17_000) % 2, 30)
    with pytest.raises(ValueError, match="too short"):
        slb.fit_model(np.arange(20_000), np.sin(np.arange(20_000)), family="gaussian")


def peak(job):
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_table_or_a_log_that_is_too_large_is_refused_without_a_copy():
    def replay():
        with pytest.raises(ValueError, match="above the limit"):
            slb.replay(np.broadcast_to(0.0, (10**7, 60)), {"it": DiscountedGreedy(0.9)})

    assert peak(replay) < 10**7

    def fit_model():
        with pytest.raises(ValueError, match="90,000,000 steps with 6 states"):
            slb.fit_model(*np.broadcast_to(0, (2, 9 * 10**7)))
        with pytest.raises(ValueError, match="100,000,001, above the limit"):
            slb.fit_model(*np.broadcast_to(0, (2, 10**8 + 1)), 1)

    assert peak(fit_model) < 10**7


@pytest.mark.parametrize("values", [2, 10**9])
def test_replay_needs_about_twice_the_tables_memory(values):
    table = np.random.default_rng(0).integers(values, size=(50_000, 40)) / 1.0
    policies = {"it": DiscountedGreedy(0.9)}
    slb.replay(table[:9], policies)  # compiles
    assert peak(lambda: slb.replay(table, policies)) < 2.4 * table.nbytes


def test_a_large_fit_is_printed_without_its_intervals(monkeypatch):
    monkeypatch.setattr("slb.logs.fitted.PRINTED_PARAMETERS", 10)
    monkeypatch.setattr(uncertainty, "interval_table", None)
    run = slb.simulate(LISTENER, slb.policies.EpsilonGreedy(1), 2_000, seed=0)
    assert "summary() computes them" in repr(slb.fit_model(run.arms, run.rewards, 3))


def test_a_browser_is_found_on_a_mac_and_a_stub_that_does_not_run_is_passed_over(monkeypatch):
    monkeypatch.delenv("CHROMIUM", raising=False)
    monkeypatch.setattr(browser.shutil, "which", lambda name: name)

    def running(name):
        return SimpleNamespace(
            run=lambda command, **_: SimpleNamespace(returncode=name not in command[0])
        )

    monkeypatch.setattr(browser, "subprocess", running("Google Chrome.app"))
    assert browser.find_chromium().startswith("/Applications/Google Chrome.app")
    monkeypatch.setattr(browser, "subprocess", running("none"))
    with pytest.raises(FileNotFoundError, match="install Chromium or Chrome"):
        browser.find_chromium()
