"""`evaluate` against a plain loop, against deployed values, and where a log says little."""

import copy

import numpy as np
import pandas as pd
import pytest
from deployed import LISTENER, TRAP, coins, covers, frame, logged, sometimes_absent, table_of
from numpy.testing import assert_allclose
from oracles import Wrapped
from pandas.testing import assert_frame_equal
from scipy.stats import norm

import slb
from slb.policies import (
    AnytimeLearner,
    BeliefOracle,
    DiscountedGreedy,
    EpsilonGreedy,
    FadingBelief,
    FixedRanking,
    Planner,
    RoundRobin,
)

BELLS = slb.SwitchingBandit(
    [[0.9, 0.1], [0.1, 0.9]], slb.ContinuousModel([[norm(0), norm(1)], [norm(2), norm(0)]])
)


def fixed(arm):
    return {"it": RoundRobin([arm])}


def plain_watching_estimate(policy, model, log):
    """The doubly robust estimator's definition, one step at a time."""
    rng, choices = np.random.default_rng((0, 0)), pd.Series(0, log.index)
    for _, rows in log.groupby("sequence", sort=False):
        player = copy.deepcopy(policy)
        player.start(model, len(rows), rng)
        for row in rows.itertuples():
            choices[row.Index] = player.act()
            player.update(row.arm, row.reward)
    agreed, scores = log[log["arm"] == choices], []
    for row, choice in zip(log.itertuples(), choices, strict=True):
        mean = np.mean([*agreed["reward"][agreed["arm"] == choice], log["reward"].mean()])
        scores.append(mean + (choice == row.arm) * (row.reward - mean) / row.propensity)
    return np.mean(scores)


@pytest.mark.parametrize("count", [1, 7])
@pytest.mark.parametrize(
    ("bandit", "policy"),
    [
        (LISTENER, BeliefOracle(LISTENER)),
        (LISTENER, Planner(LISTENER, resolution=5)),
        (LISTENER, EpsilonGreedy(0.3)),
        (LISTENER, AnytimeLearner()),
        (LISTENER, Wrapped(DiscountedGreedy(0.8))),
        (BELLS, BeliefOracle(BELLS)),
    ],
)
@pytest.mark.slow
def test_less_its_correction_it_is_the_plain_doubly_robust_loop(bandit, policy, count):
    log, rng = logged(table_of(bandit, 300, 0), "uneven", 0), np.random.default_rng(0)
    log["sequence"] = rng.integers(count, size=300)
    found = slb.evaluate({"it": policy}, log, observations=bandit.observations).loc["it"]
    expected = plain_watching_estimate(policy, bandit.observations, log) + found["correction"]
    assert_allclose(found[["reward", "gain"]], [expected, expected - log["reward"].mean()])


@pytest.mark.slow
def test_in_the_trap_it_gives_what_each_policy_earns_on_its_own_pulls():
    policies = {"belief": BeliefOracle(TRAP), "fading": DiscountedGreedy(0.9, prior=0.7)}
    log = logged(table_of(TRAP, 20_000, 0), "uniform", 0)
    found = slb.evaluate(policies, log, against="belief")
    assert found["reward"].tolist() == pytest.approx([0.599, 0.824], abs=0.025)
    assert found["gain_low"]["fading"] > 0.05
    assert found.loc["belief", "gain":"gain_high"].tolist() == [0, 0, 0]


@pytest.mark.slow
def test_a_fitted_belief_policy_earns_069_on_the_listener():
    log = logged(table_of(LISTENER, 30_000, 0), "uniform", 0)
    policies = {"it": BeliefOracle(slb.fit_model(log[:5_000], 3).bandit)}
    assert slb.evaluate(policies, log[5_000:])["reward"]["it"] == pytest.approx(0.69, abs=0.02)


def test_a_table_and_its_columns_give_the_same_and_arms_go_by_name():
    log = logged(table_of(LISTENER, 400, 0), "uniform", 0)
    named = log.assign(arm=np.take(LISTENER.observations.arm_names, log["arm"]))
    expected = slb.evaluate(fixed(1), log["arm"], log["reward"], 0.25)
    assert_frame_equal(slb.evaluate(fixed("piano"), named), expected)
    assert expected["effective_steps"]["it"] == (log["arm"] == 1).sum()


@pytest.mark.slow
def test_arms_that_are_not_always_on_offer_are_respected():
    _, log = sometimes_absent(0)
    model = coins([[0.8, 0.2, 0.1]] * 2)
    policies = {
        "ranking": FixedRanking([0, 1]),
        "belief": BeliefOracle(model),
        "fading belief": FadingBelief(model, 0.99),
        "fading": DiscountedGreedy(1, prior=[0.8, 0.2, 0.1]),
    }
    found = slb.evaluate(policies, log)
    assert found["reward"].tolist() == pytest.approx([0.728] * 4, abs=0.02)
    assert_frame_equal(slb.evaluate(policies, slb.read_log(log, available="available")), found)
    for policy in RoundRobin([0]), EpsilonGreedy(0.1), Wrapped(FixedRanking([0])):
        with pytest.raises(ValueError, match="cannot keep to the arms that are on offer"):
            slb.evaluate({"it": policy}, log)


@pytest.mark.parametrize("cell", ["1|2", " 2 | 1 ", "[1, 2]", "('1', '2')", "{2, 1}", "1|2|7"])
def test_the_arms_on_offer_are_read_however_they_are_written(tmp_path, cell):
    log = pd.DataFrame({"arm": [1, 2, 1], "reward": [0, 1, 1], "Offer": [cell, cell, 1]})
    log.to_csv(tmp_path / "log.csv", index=False)
    offers = slb.read_log(tmp_path / "log.csv", available="offer")["available"]
    assert [set(offer.split("|")) - {"7"} for offer in offers] == [{"1", "2"}, {"1", "2"}, {"1"}]
    with pytest.raises(ValueError, match=r"row 2.*must be on offer"):
        slb.read_log(log.assign(arm=2), available="offer")


@pytest.mark.slow
@pytest.mark.parametrize("logger", ["uniform", "reactive"])
def test_rewards_that_one_arm_loses_at_random_bias_nothing(logger):
    table = table_of(LISTENER, 20_000, 0)
    log, rng = logged(table, logger, 0), np.random.default_rng(0)
    log.loc[(log["arm"] == 1) & (rng.random(len(log)) < 0.4), "reward"] = np.nan
    log.loc[rng.random(len(log)) < 0.02, ["arm", "reward", "propensity"]] = np.nan
    policies = fixed(1) | {"belief": BeliefOracle(LISTENER)}
    truth = slb.replay(table, policies).summary()["reward"]
    assert_allclose(slb.evaluate(policies, log)["reward"], truth, atol=0.025)


@pytest.mark.slow
def test_a_constant_added_to_every_reward_changes_no_gain():
    log, policies = (
        logged(table_of(LISTENER, 2_000, 0), "uniform", 0),
        {"it": DiscountedGreedy(0.8)},
    )
    plain, shifted = (
        slb.evaluate(policies, log.assign(reward=log["reward"] + c)) for c in (0, 1e3)
    )
    assert_allclose(shifted.filter(like="gain"), plain.filter(like="gain"), atol=0.005)


def test_a_paired_interval_tells_apart_what_a_shared_state_hides():
    world = coins([[0.1, 0.145], [0.8, 0.845]], leave=0.005)
    policies = {"a": RoundRobin([0]), "b": RoundRobin([1])}
    found = slb.evaluate(policies, logged(table_of(world, 20_000, 0), "uniform", 0), against="a")
    assert found["low"]["b"] < found["high"]["a"] and found["gain_low"]["b"] > 0
    with pytest.raises(ValueError, match="against is 'c'"):
        slb.evaluate(policies, [0, 1], [0, 1], 0.5, against="c")


def tiny_propensity(seed):
    return logged(table_of(coins([[0.5, 0.8]] * 2), 3_000, seed), np.array([499, 1]), seed), 0.8


def rare_clicks(seed):
    return logged(table_of(coins([[0.01, 0.015]] * 2), 5_000, seed), np.array([49, 1]), seed), 0.015


def rare_purchases(seed):
    rng = np.random.default_rng(seed)
    log = frame(rng.integers(3, size=5_000), 0.05, seed, 1 / 3)
    return log.assign(reward=log["reward"] * rng.lognormal(0, 1.5, 5_000)), 0.05 * np.exp(1.125)


def slow_chain(seed):
    world = coins([[0.8, 0.2], [0.2, 0.8]], leave=0.001)
    return logged(table_of(world, 5_000, seed), "uniform", seed), 0.5


@pytest.mark.slow
@pytest.mark.parametrize("world", [tiny_propensity, rare_clicks, rare_purchases, slow_chain])
def test_where_the_log_says_little_the_interval_covers_and_stays_possible(world):
    covered = 0
    for seed in range(60):
        log, truth = world(seed)
        if log["arm"].nunique() > 1:
            row = slb.evaluate(fixed(1), log).loc["it"]
            assert 0 <= row["low"] <= row["reward"] <= row["high"] <= max(log["reward"].max(), 1)
            assert row["gain_high"] > 0 or world is slow_chain  # the arm is never the worse one
            covered += covers(row, truth)
    assert covered >= (50 if world is slow_chain else 54)  # which switches about five times


@pytest.mark.parametrize(
    ("propensities", "words"),
    [
        (None, "no propensities.*To collect them"),
        (0, "step 0 is 0"),
        (25, "step 0 is 25.*at most 1"),
        ([0.25] * 1_999 + [None], "step 1999 is nan"),
        ([0.25] * 5, "2,000 steps, not 5"),
        (0.1, r"2\.\d\d times as often.*not this log's"),
        (0.5, r"0\.\d\d times as often.*not this log's"),
    ],
)
def test_wrong_propensities_are_refused_with_the_cause(propensities, words):
    run = slb.simulate(LISTENER, EpsilonGreedy(1), 2_000, seed=0)
    with pytest.raises(ValueError, match=words):
        slb.evaluate({"it": RoundRobin()}, run.arms, run.rewards, propensities)


def test_read_log_keeps_each_propensity_with_its_step(tmp_path):
    (path := tmp_path / "log.csv").write_text("t;arm;reward;Prob\n2;a;1;0,25\n1;b;0;0,75\n3;;;\n")
    log = slb.read_log(path, time="t", propensity="prob", missing="keep")
    assert list(log) == ["arm", "reward", "propensity", "t"]
    assert_allclose(log["propensity"], [0.75, 0.25, np.nan])
    path.write_text("arm,reward,p\na,1,0.5\nb,1,50\n")
    with pytest.raises(ValueError, match=r"line 3: the p is 50.*at most 1"):
        slb.read_log(path, propensity="p")


def test_read_log_takes_one_propensity_for_every_step():
    table = pd.DataFrame({"arm": ["a", "b"], "reward": [0, 1]})
    assert slb.read_log(table, propensity=0.5)["propensity"].tolist() == [0.5, 0.5]
    with pytest.raises(ValueError, match=r"the propensity is 50.*at most 1"):
        slb.read_log(table, propensity=50)


def test_a_tiny_log_gets_a_wide_interval():
    row = slb.evaluate(fixed(1), [0, 1, 1, 0, 1, 0], [0, 1, 1, 0, 1, 1], 0.5).loc["it"]
    assert row["low"] < 0.4 and row["high"] == 1
