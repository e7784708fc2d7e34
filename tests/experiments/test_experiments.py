import json
import os
import tracemalloc
from functools import partial

import numpy as np
import pytest
import scipy
from folders import ROOT
from numpy.testing import assert_allclose, assert_array_equal
from oracles import Fixed, beliefs_before, bernoulli, likelihoods
from pandas.testing import assert_frame_equal

import slb
from slb._support import progress
from slb.policies import (
    SLEC,
    AnytimeLearner,
    Assuming,
    BeliefOracle,
    EpsilonGreedy,
    Exp3S,
    ParticleThompson,
    RoundRobin,
    SlidingWindowUCB,
)

BANDIT = slb.random_bandit(3, 4, 5, seed=0)
MODEL = BANDIT.observations
POLICIES = {"ε-greedy": EpsilonGreedy(0.2), "SL-EC": SLEC(64), "mine": Fixed(1)}
FORMAT_1 = ROOT / "tests/data" / "results_format_1.json"


@pytest.fixture(scope="module")
def results():
    return slb.compare(BANDIT, POLICIES, 300, runs=6, seed=5, checkpoints=7)


@pytest.mark.parametrize(
    ("benchmark", "expected"),
    [("state", [0, 0.6]), ("history", [0, 0.6]), (Fixed(1), [-0.8, -0.2])],
)
def test_regret_by_hand(benchmark, expected):
    bandit = slb.SwitchingBandit([[0, 1], [1, 0]], bernoulli([[0.9, 0.1], [0.2, 0.8]]), [1, 0])
    curves = slb.compare(bandit, {"first": Fixed(0)}, 2, runs=1, benchmark=benchmark).curves
    assert_allclose(curves["regret"], expected, atol=1e-12)


@pytest.mark.parametrize("benchmark", [None, "state", "history"])
def test_every_curve_is_replayed_by_simulate(benchmark):
    wrong = Assuming(MODEL.cluster([0, 0, 1, 2, 2]), AnytimeLearner())
    policies = POLICIES | {"coarse": wrong}
    curves = slb.compare(
        BANDIT, policies, 300, runs=2, seed=5, benchmark=benchmark, checkpoints=7
    ).curves
    assert list(curves) == ["policy", "run", "step", "regret", "reward"]
    assert len(curves) == 4 * 2 * 7
    for (name, k), curve in curves.groupby(["policy", "run"]):
        run = slb.simulate(BANDIT, policies[name], 300, seed=(5, k))
        values = MODEL.means[run.states]
        if benchmark == "history":
            seen = likelihoods(MODEL, run.arms, run.rewards)
            values = beliefs_before(BANDIT.transitions, BANDIT.initial, seen) @ MODEL.means
        oracle = slb.simulate(BANDIT, BeliefOracle(BANDIT), 300, seed=(5, k))
        best = values.argmax(axis=1) if benchmark else oracle.arms
        regret = np.cumsum(values[range(300), best] - values[range(300), run.arms])
        assert curve["step"].iloc[-1] == 300
        assert_allclose(curve["regret"], regret[curve["step"] - 1], atol=1e-9)
        assert_allclose(curve["reward"], run.rewards.cumsum()[curve["step"] - 1])


def test_numbers_depend_on_neither_workers_nor_rivals(results):
    for n_jobs in (1, 2, 1_000):
        more = {"extra": Exp3S(0.1)} | POLICIES
        other = slb.compare(BANDIT, more, 300, runs=6, seed=5, n_jobs=n_jobs).final_regret
        assert_frame_equal(other[list(POLICIES)], results.final_regret, check_exact=True)
    assert results.final_regret["ε-greedy"].is_unique


@pytest.mark.filterwarnings("ignore:SL-EC explores throughout")
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("horizon", [1, 50])
def test_one_state_one_arm_one_outcome_and_one_run(horizon):
    bandit = slb.SwitchingBandit([[1]], slb.ObservationModel([[[1]]], [3]))
    policies = [SLEC(1), AnytimeLearner(), EpsilonGreedy(0.5), SlidingWindowUCB(1), Exp3S(0.5)]
    named = {repr(policy): policy for policy in [*policies, ParticleThompson(1, 1)]}
    results = slb.compare(bandit, named, horizon, runs=1)
    assert_array_equal(
        results.summary()[["regret", "low", "high", "reward"]], [[0, np.nan, np.nan, 3]] * 6
    )
    assert np.isnan(results.difference(*list(named)[:2])["low"])


def test_intervals_agree_with_scipy(results):
    final, summary = results.final_regret, results.summary()
    for name in POLICIES:
        interval = scipy.stats.ttest_1samp(final[name], 0).confidence_interval()
        assert_allclose(
            summary.loc[name, ["regret", "low", "high"]], [final[name].mean(), *interval]
        )
    paired = scipy.stats.ttest_rel(final["mine"], final["SL-EC"]).confidence_interval()
    assert_allclose(results.difference("mine", "SL-EC"), [np.mean(paired), *paired])
    with pytest.raises(ValueError, match="no policy 'slec', only"):
        results.difference("mine", "slec")


def test_editing_a_table_does_not_change_the_results(results):
    before, final, curves = results.curves.copy(), results.final_regret, results.curves
    final.iloc[:], curves.loc[:, "regret"] = 0.0, 0.0
    assert_frame_equal(results.curves, before)


def test_a_sweep_stacks_the_summaries():
    def experiment(setting):
        policies = {"a": EpsilonGreedy(setting[0]), "b": RoundRobin()}
        return slb.compare(BANDIT, policies, setting[1], runs=3)

    table = slb.sweep(experiment, zip([0.1, 0.5], [50, 80], strict=True))
    assert table["value"].tolist() == [(0.1, 50)] * 2 + [(0.5, 80)] * 2
    assert table["policy"].tolist() == ["a", "b"] * 2
    assert_array_equal(table["regret"][2:], experiment((0.5, 80)).summary()["regret"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((lambda value: None, [5]), r"experiment\(5\) must be a slb.Results, not NoneType"),
        ((print, []), "empty"),
        ((print, 5), "a list of the values"),
        (([1, 2], print), "a function of one value"),
    ],
)
def test_a_bad_sweep_is_refused(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        slb.sweep(*arguments)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"policies": [RoundRobin()]}, "must be a dict"),
        ({"policies": {0.1: RoundRobin()}}, "must be strings"),
        ({"policies": {"a": RoundRobin}}, "policy 'a' is the class"),
        ({"benchmark": "oracle"}, "not 'oracle'"),
        ({"runs": 0}, "runs must be at least 1"),
        ({"checkpoints": [5, 10]}, "checkpoints must be a whole number"),
        ({"n_jobs": "all"}, "n_jobs must be a whole number"),
        ({"n_jobs": 2_000}, "n_jobs is 2,000, above the limit"),
        ({"horizon": 10**9}, "horizon is 1,000,000,000, above the limit"),
        ({"runs": 10**7}, "checkpoints is .* above the limit"),
        ({"runs": 10**4, "horizon": 10**8}, "horizon is .* above the limit"),
    ],
)
def test_a_bad_comparison_is_refused(changes, message):
    with pytest.raises((TypeError, ValueError), match=message):
        slb.compare(**{"bandit": BANDIT, "policies": POLICIES, "horizon": 100} | changes)


def test_memory_does_not_grow_with_runs_times_steps():
    def peak(runs):
        tracemalloc.start()
        slb.compare(BANDIT, {"sweep": RoundRobin()}, 100_000, runs=runs, n_jobs=1)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(1)  # loads the compiled code
    assert peak(30) < 1.2 * peak(2)


def test_the_progress_bar_appears_only_for_long_work(capsys, monkeypatch):
    slb.compare(BANDIT, POLICIES, 100, runs=3)  # loads the compiled code
    capsys.readouterr()
    clock = iter(np.arange(0, 1_000, 0.2))
    monkeypatch.setattr("tqdm.std.time", lambda: next(clock))
    monkeypatch.setattr(progress, "tqdm", partial(progress.tqdm, disable=False))
    slb.compare(BANDIT, {"it": RoundRobin()}, 100, runs=2)
    assert capsys.readouterr() == ("", "")
    slb.compare(BANDIT, {"it": RoundRobin()}, 100, runs=30)
    assert "/3.00k" in capsys.readouterr().err


def test_saved_results_come_back_exactly(results, tmp_path):
    results.save(str(tmp_path / "résultats.json"))
    loaded = slb.Results.load(tmp_path / "résultats.json")
    assert_frame_equal(loaded.curves, results.curves, check_exact=True)
    assert_frame_equal(loaded.summary(), results.summary(), check_exact=True)
    assert (loaded.seed, loaded.version, repr(loaded)) == (5, slb.__version__, repr(results))
    assert list(loaded.policies.values()) == [
        "EpsilonGreedy(epsilon=0.2)",
        "SLEC(exploration=64, arms=None)",
        "Fixed(arm=1)",
    ]


def test_a_failed_save_keeps_the_old_file_and_leaves_no_draft(results, tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError("no space left")

    path = tmp_path / "results.json"
    results.save(path)
    old = path.read_text()
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match="no space"):
        results.save(path)
    with pytest.raises(FileNotFoundError, match="there is no folder"):
        results.save(tmp_path / "absent" / "results.json")
    with pytest.raises(FileExistsError, match="choose another name"):
        results.save(tmp_path)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == old


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_of_format_1_still_loads(tmp_path, encoding):
    path = tmp_path / "results.json"
    path.write_text(FORMAT_1.read_text(encoding="utf-8"), encoding=encoding, newline="\r\n")
    loaded = slb.Results.load(path)
    assert (loaded.seed, loaded.version, loaded.benchmark) == (7, "0.1.0", "state")
    assert loaded.policies == {
        "first": "RoundRobin(arms=[0])",
        "ε-greedy": "EpsilonGreedy(epsilon=0.0)",
    }
    assert_allclose(loaded.final_regret["first"], [1.2, 1.2])  # 0.6 at every second step
    assert loaded.curves["step"].tolist() == [2, 4] * 4


def test_a_file_cut_anywhere_is_refused(tmp_path):
    whole, path = FORMAT_1.read_bytes().rstrip(), tmp_path / "results.json"
    for size in range(0, len(whole), 7):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match=r"results\.json is cut short"):
            slb.Results.load(path)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda d: d.update(format_version=3), "version 3, which is newer.*upgrade"),
        (lambda d: d.update(format="other"), "not a results file"),
        (lambda d: d.pop("steps"), "damaged: it lacks 'steps'"),
        (lambda d: d.update(steps=[4]), "disagree"),
        (lambda d: d.update(steps=[4, 2]), "steps do not increase"),
        (lambda d: d.update(steps=[1.5, 4]), "whole number"),
        (lambda d: d.update(seed="x"), "seed must be a whole number"),
        (lambda d: d.update(benchmark=None), "None in place of some text"),
        (lambda d: d.update(policies=[]), "damaged"),
        (lambda d: d.update(policies=[3]), "damaged"),
        (lambda d: d["policies"][0].update(name="ε-greedy"), "disagree"),
        (lambda d: d["policies"][0]["regret"].pop(), "regret must be a regular array"),
        (lambda d: d["policies"][0].update(seconds=[None, 1]), "not a finite number"),
    ],
)
def test_a_damaged_or_newer_file_is_refused(tmp_path, damage, message):
    document = json.loads(FORMAT_1.read_bytes())
    damage(document)
    (tmp_path / "results.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match=message):
        slb.Results.load(tmp_path / "results.json")


@pytest.mark.parametrize(
    ("horizon", "exploration", "epsilon", "window", "published"),
    [
        (10_000, 3_259, 0.1, 429, [660, 1_040, 1_295, 1_645]),
        # These are read from the authors' plot, but for SL-EC. The plot gives it about 2,900, less
        # than its exploration alone costs (see the next test); 3,112 is from separate code.
        (100_000, 15_127, 0.05, 1_000, [3_112, 9_900, 12_800, 10_700]),
    ],
)
@pytest.mark.slow
def test_the_regrets_of_figure_2a(reference, horizon, exploration, epsilon, window, published):
    bandit = reference("figure_2a")
    policies = [SLEC(exploration), EpsilonGreedy(epsilon), SlidingWindowUCB(window), Exp3S(0.01)]
    named = {repr(policy): policy for policy in [*policies, BeliefOracle(bandit)]}
    summary = slb.compare(bandit, named, horizon, runs=2 * 10**6 // horizon).summary()
    assert_allclose(summary["regret"], [*published, 0], rtol=0.08)
    assert summary["reward"].iloc[-1] == pytest.approx(0.695, abs=0.002)


def test_the_regret_of_slec_in_figure_2a_is_the_cost_of_exploring(reference):
    bandit = reference("figure_2a")
    uniform = (slb.stationary_distribution(bandit.transitions) @ bandit.observations.means).mean()
    regret = slb.compare(bandit, {"SL-EC": SLEC(15_127)}, 100_000).final_regret["SL-EC"].mean()
    assert regret == pytest.approx(15_127 * (0.695 - uniform), rel=0.03)


@pytest.mark.study
def test_the_anytime_learner_has_a_fifth_of_the_regret_of_slec_on_all_arms():
    tuned = {str(steps): SLEC(steps) for steps in 125 * 2 ** np.arange(7)}
    learner, rival = [], []
    for seed in range(15):
        bandit = slb.random_bandit(*[(3, 4, 5), (4, 8, 5), (5, 5, 5)][seed % 3], seed=seed)
        results = slb.compare(bandit, tuned | {"anytime": AnytimeLearner()}, 50_000, runs=3)
        learner.append(results.final_regret["anytime"].mean())
        rival.append(results.final_regret[list(tuned)].mean().min())
    assert sum(learner) <= sum(rival) / 5
