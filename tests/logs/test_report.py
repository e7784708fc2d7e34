"""What a fit says of logs that its model does and does not suit."""

import json
import re

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scipy
from kinds import (
    SWITCHING,
    UNCHANGING,
    coins,
    table,
    tastes,
    two_states,
    weak_reversal,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

import slb
from slb.fitting.families.choice import make_family
from slb.logs.verdict.order import LEVEL, order_p_value
from slb.model.coding import quantile_coding
from slb.model.log import checked_log

pytestmark = pytest.mark.slow


def draw(kind, seed=0):
    return kind(np.random.default_rng(seed))


@pytest.mark.parametrize(
    ("kind", "family"),
    [
        ("a mood for each day and arm, keep until a miss", "categorical"),
        ("tastes, blocks", "categorical"),
        ("Gaussian tastes, blocks", "gaussian"),
    ],
)
def test_tastes_give_no_evidence_and_their_chain_is_not_offered(kind, family):
    fit = slb.fit_model(**draw(UNCHANGING[kind]), n_states=3, family=family)
    assert (fit.verdict, fit.switching) == ("no evidence", False)
    assert "does not support its transitions" in repr(fit) and "Transitions from" not in repr(fit)


def test_short_blocks_with_means_of_their_own_show_no_chain():
    fit = slb.fit_model(**tastes("random", (300, 10, 2), np.random.default_rng(0)), people=False)
    assert len(fit.bandit.initial) > 1 and not fit.switching
    assert "Transitions from" not in repr(fit) + fit._repr_html_()
    assert "does not support" in fit.plot().figure.get_suptitle()
    plt.close("all")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("kind", "means"), [("counts", (24, 20)), ("money that is mostly zero", (16.6, 3.3))]
)
def test_auto_finds_two_states_in_counts_and_in_money(kind, means, seed):
    fit = slb.fit_model(**draw(SWITCHING[kind], seed), family="auto")
    assert fit.switching and len(fit.bandit.initial) == 2
    assert 0.008 < 1 - fit.bandit.transitions.trace() / 2 < 0.04
    rows = fit.summary().loc["mean"].sort_values("estimate", ascending=False)
    width = rows["high"] - rows["low"]
    assert (abs(rows["estimate"] - np.repeat(means, 2)) < width).all()


@pytest.mark.study
def test_the_intervals_for_binned_means_cover():
    hits = []
    for seed in range(60):
        log = draw(SWITCHING["money that is mostly zero"], seed)
        rows = slb.fit_model(**log, n_states=2, family="binned").summary().loc["mean"]
        rows, truth = rows.sort_values("estimate"), np.exp(3.5) * np.array([0.1, 0.1, 0.5, 0.5])
        hits += list((rows["low"] < truth) & (truth < rows["high"]))
    print(f"{np.mean(hits):.0%} cover")
    assert 0.9 <= np.mean(hits) <= 0.99


@pytest.mark.parametrize(
    ("kind", "family", "advice"),
    [
        ("100 arms that move together", "categorical", "pooling the arms"),
        ("counts", "categorical", 'family="binned"'),
    ],
)
def test_a_change_that_the_model_misses_gets_advice_that_works(kind, family, advice):
    log = draw(SWITCHING[kind])
    fit = slb.fit_model(**log, family=family)
    assert fit.verdict == "changing" and advice in repr(fit)
    if "pooling" in advice:
        log["arms"] = 0
    assert slb.fit_model(**log, family="auto").switching


def test_the_error_for_money_recommends_a_family_that_works():
    with pytest.raises(ValueError, match=r'look continuous.*"binned"'):
        slb.fit_model(**draw(SWITCHING["money that is mostly zero"]), family="categorical")


def test_a_weak_effect_gets_its_p_value_and_never_reads_as_none():
    for seed in range(3):
        fit = slb.fit_model(**draw(weak_reversal, seed))
        assert f"p = {fit.p_value:.2g}" in repr(fit)
        assert (fit.verdict == "no evidence") == ("could miss" in repr(fit))
        assert (fit.verdict == "no evidence") == (fit.p_value >= LEVEL)


def test_what_a_log_could_have_missed_agrees_with_another_simulation():
    text = repr(
        slb.fit_model(**two_states(lambda good, rng: coins(good, rng, 0), np.random.default_rng(0)))
    )
    low, high = map(
        float, re.search(r"usually found .* between (\S+) and (\S+) about", text).groups()
    )

    def power(gap):
        found = 0
        for seed in range(30):
            rng = np.random.default_rng(seed)
            arms = rng.integers(2, size=2_000)
            log = checked_log(
                arms, coins(arms == (rng.random(2_000) < 0.02).cumsum() % 2, rng, gap)
            )
            found += order_p_value(log) < LEVEL
        return found / 30

    assert power(high - low) > 0.6 and power((high - low) / 2) < 0.6


def test_gaussian_states_in_turn_get_their_own_deviations():
    rewards = np.arange(600) % 3 * 100 + np.random.default_rng(0).standard_normal(600)
    found = slb.fit_model(None, rewards, 3, family="gaussian").summary().loc["deviation"]
    assert_allclose(found["estimate"], 1, atol=0.12)


@pytest.mark.parametrize(("rate", "scale"), [(0.007, 1), (0.002, 1), (0.5, 1e-6)])
def test_small_means_have_possible_intervals_and_significant_figures(rate, scale):
    rng = np.random.default_rng(0)
    fit = slb.fit_model(rng.integers(34, size=10_000), scale * (rng.random(10_000) < rate), 1)
    means = fit.summary().loc["mean"]
    assert means["low"].min() >= 0 and means["high"].max() <= scale
    printed = np.array(re.findall(r"(\S+) \((\S+) to (\S+)\)$", repr(fit), re.M), dtype=float)
    error = abs(printed - means[["estimate", "low", "high"]]).max(axis=1)
    assert (error < 0.06 * (means["high"] - means["low"])).all()


def test_a_constant_arm_has_its_constant_and_an_arm_without_rewards_has_no_number():
    rng, arms = np.random.default_rng(0), np.tile(["sure", "risky"], 90)
    fit = slb.fit_model(arms, np.where(arms == "sure", 50, rng.choice([0, 150], 180)))
    assert fit.bandit.observations.means[0, 1] == pytest.approx(50, abs=1e-3)
    fit = slb.fit_model(arms, np.where(arms == "sure", np.nan, rng.random(180)), family="gaussian")
    assert fit.summary().xs("sure", level="of")["estimate"].isna().all()
    assert re.search("sure +no rewards", repr(fit))


@pytest.fixture(scope="module")
def money():
    log = draw(SWITCHING["money that is mostly zero"])
    return log, slb.fit_model(**log, n_states=2, family="binned")


def test_a_binned_fit_takes_unseen_rewards_everywhere_and_a_categorical_one_points_to_it(money):
    bandit, log = money[1].bandit, ([0, 1, 0], [-5, 1e9, 0.123])
    assert np.isfinite(slb.log_likelihood(bandit, *log))
    assert slb.decode_states(bandit, *log).shape == (3,)
    policy = slb.policies.Planner(bandit, resolution=20)
    policy.start(bandit.observations, 3, np.random.default_rng(0))
    for step in zip(*log, strict=True):
        policy.update(*step)
    assert_allclose(
        policy.belief @ bandit.observations.means, slb.predict_rewards(bandit, *log)[-1]
    )
    assert len(slb.replay([[3.3, 1e5]] * 4, {"it": policy}).summary()) == 1
    assert money[1].check()["agrees"].mean() > 0.7
    categorical = slb.fit_model(None, [0, 1] * 20, 1, family="categorical")
    with pytest.raises(ValueError, match="default family"):
        slb.log_likelihood(categorical.bandit, [0], [2])


def test_a_binned_fit_pays_its_means_and_saves(money, tmp_path):
    log, fit = money
    means = fit.bandit.observations.means
    run = slb.simulate(fit.bandit, slb.policies.EpsilonGreedy(1), 200_000, seed=0)
    assert_allclose(
        pd.Series(run.rewards).groupby([run.states, run.arms]).mean(), means.ravel(), rtol=0.05
    )
    for law in fit.bandit.observations, fit.bandit.observations.cluster([0, 1, 1, 1]):
        bandit = slb.SwitchingBandit(fit.bandit.transitions, law, fit.bandit.initial)
        bandit.save(tmp_path / "model.json")
        again = slb.SwitchingBandit.load(tmp_path / "model.json")
        assert_array_equal(again.observations.means, means)
        assert slb.log_likelihood(again, **log) == pytest.approx(slb.log_likelihood(bandit, **log))
    document = json.loads((tmp_path / "model.json").read_bytes())
    assert document["format_version"] == 3
    document["observations"]["splits"].pop()
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match=r"damaged.*do not fit together"):
        slb.SwitchingBandit.load(tmp_path / "model.json")


def test_arms_on_very_different_scales_each_get_a_split():
    def scaled(good, rng):
        return rng.normal(3 * good)

    log = two_states(scaled, np.random.default_rng(0))
    log["arms"] += 2 * np.random.default_rng(1).integers(2, size=len(log))
    log["rewards"] += 1_000 * log["arms"]
    fit = slb.fit_model(**log, n_states=2, family="binned")
    assert fit.switching
    assert_allclose(np.ptp(fit.bandit.observations.means, axis=0), 3, atol=0.5)


@pytest.mark.parametrize(
    ("rewards", "shares"),
    [
        (range(8), [2, 2, 2, 2]),
        ([0] * 91 + [*range(1, 10)], [91, 3, 3, 3]),
        ([1] + [5] * 99, [1, 99]),
    ],
)
def test_quantile_bins_share_out_what_a_common_value_leaves(rewards, shares):
    rewards = np.array(rewards, dtype=float)
    assert np.bincount(quantile_coding(rewards, 4).read(rewards)).tolist() == shares


@pytest.mark.parametrize(
    ("law", "family"),
    [
        (scipy.stats.randint(1, 6), "categorical"),
        (scipy.stats.norm(), "gaussian"),
        (scipy.stats.poisson(20), "binned"),
        (scipy.stats.lognorm(1), "binned"),
        (scipy.stats.t(3), "binned"),
    ],
)
def test_auto_chooses_by_the_shape_of_the_rewards(law, family):
    log = checked_log(None, law.rvs(2_000, random_state=0))
    assert make_family("auto", log)[0] == family


@pytest.mark.parametrize("n_arms", [2, 34, 400])
def test_the_figure_labels_its_arms_and_rewards_and_saves(n_arms, tmp_path):
    rng = np.random.default_rng(0)
    log = table(rng.integers(1, n_arms + 1, size=(1, 4_000)), rng.integers(2, size=(1, 4_000)) * 5)
    ax = slb.fit_model(**log, n_states=2).plot()
    ax.figure.savefig(tmp_path / "fit.png")
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert labels == (["belief", "arm", "reward"] if n_arms == 2 else ["belief", "reward"])
    legend = [text.get_text() for text in ax.get_legend().get_texts()]
    assert legend == ["state 0", "state 1"] + (["1", "2"] if n_arms == 2 else [])
    boxes = [label.get_window_extent() for label in ax.figure.axes[1].get_yticklabels()]
    assert len(boxes) >= min(n_arms, 30) and all(box.count_overlaps(boxes) == 1 for box in boxes)
    plt.close("all")


def test_a_name_with_dollars_stays_text_in_every_table():
    fit = slb.fit_model(["$x$", "y"] * 20, [0, 1, 1, 0] * 10, 1)
    results = slb.compare(fit.bandit, {"$x$": slb.policies.RoundRobin()}, 5, runs=2)
    for found in fit.summary(), fit.summary().round(2), results.summary(), results.final_regret:
        assert "mathjax_ignore" in found._repr_html_()


@pytest.mark.slow
def test_bins_that_miss_a_change_of_spread_suggest_the_family_that_finds_it():
    law = slb.ContinuousModel([[norm(0, 1)] * 5, [norm(0, 3)] * 5])
    market = slb.SwitchingBandit([[0.98, 0.02], [0.04, 0.96]], law)
    run = slb.simulate(market, slb.policies.EpsilonGreedy(1), 2_000, seed=0)
    binned, gaussian = (
        slb.fit_model(run.arms, run.rewards, 2, family=family) for family in ("auto", "gaussian")
    )
    assert binned.verdict == "changing" and 'try family="gaussian"' in repr(binned)
    assert gaussian.switching
