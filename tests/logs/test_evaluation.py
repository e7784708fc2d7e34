"""`evaluate` against a plain loop, against known answers, and against `replay` on real tables."""

import copy

import numpy as np
import pandas as pd
import pytest
from folders import SHARED
from numpy.testing import assert_allclose
from oracles import Wrapped
from scipy.stats import norm

import slb
from slb.policies import (
    AnytimeLearner,
    BeliefOracle,
    DiscountedGreedy,
    EpsilonGreedy,
    Planner,
    RoundRobin,
)

LISTENER = slb.listener_bandit()
BELLS = slb.SwitchingBandit(
    [[0.9, 0.1], [0.1, 0.9]], slb.ContinuousModel([[norm(0), norm(1)], [norm(2), norm(0)]])
)


def plain_estimates(policy, model, log):
    """The estimator's definition, one step at a time."""
    rng, earlier, found = np.random.default_rng((0, 0)), [], []
    for _, rows in log.groupby("sequences", sort=False):
        player = copy.deepcopy(policy)
        player.start(model, len(rows), rng)
        for arm, reward, propensity in rows[["arms", "rewards", "propensities"]].itertuples(
            index=False
        ):
            choice = player.act()
            player.update(arm, reward)
            overall = np.mean([paid for _, paid in earlier] or 0)
            mean = np.mean([paid for pulled, paid in earlier if pulled == choice] + [overall])
            found.append(mean + (choice == arm) * (reward - mean) / propensity)
            earlier.append((arm, reward))
    return np.array(found)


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
def test_it_agrees_with_a_plain_loop(bandit, policy, count):
    model, rng = bandit.observations, np.random.default_rng(0)
    run = slb.simulate(bandit, EpsilonGreedy(1), 300, seed=0)
    log = pd.DataFrame({"arms": run.arms, "rewards": run.rewards})
    log["propensities"] = rng.uniform(0.9, 1.1, 300) / model.n_arms
    log["sequences"] = rng.integers(count, size=300)
    found = slb.evaluate({"it": policy}, **log, observations=model).loc["it"]
    expected = plain_estimates(policy, model, log).mean()
    assert_allclose(found[["reward", "gain"]], [expected, expected - run.rewards.mean()])


def test_arms_are_matched_by_name_and_steps_without_a_reward_are_left_out():
    run, oracle = (
        slb.simulate(LISTENER, EpsilonGreedy(1), 400, seed=0),
        {"it": BeliefOracle(LISTENER)},
    )
    names = np.array(LISTENER.observations.arm_names, dtype=object)[run.arms]
    gaps = [np.insert(column, 50, np.nan) for column in (names, run.rewards, np.full(400, 0.25))]
    expected = slb.evaluate(oracle, run.arms, run.rewards, 0.25)
    pd.testing.assert_frame_equal(slb.evaluate(oracle, *gaps), expected)
    fixed = slb.evaluate({"it": RoundRobin(["piano"])}, names, run.rewards, 0.25)
    assert fixed.loc["it", "effective_steps"] == (run.arms == 1).sum()


def logged(table, logger, rng):
    """Pull one arm at each row of a table of shape (sequences, steps, arms)."""
    sequences, steps, n_arms = table.shape
    each, rows = np.arange(sequences), []
    probabilities = np.full((sequences, n_arms), 1 / n_arms)
    if logger == "uneven":
        probabilities[:] = np.arange(1, n_arms + 1) / np.arange(1, n_arms + 1).sum()
    for t in range(steps):
        arm = rng.multinomial(1, probabilities).argmax(axis=1)
        rows.append([arm, table[each, t, arm], probabilities[each, arm]])
        if logger == "reactive":  # it tends to keep an arm that paid
            keep = 0.6 * (rows[-1][1] > 0)[:, None]
            probabilities = keep * np.eye(n_arms)[arm] + (1 - keep) / n_arms
    arms, rewards, propensities = np.transpose(rows, (1, 2, 0)).reshape(3, -1)
    return arms.astype(int), rewards, propensities


def listener_table(shape, rng):
    states = slb.simulate(
        LISTENER, RoundRobin(), np.prod(shape), seed=int(rng.integers(2**31))
    ).states
    return LISTENER.observations.sample(states, rng.random(len(states))).reshape(*shape, -1)


@pytest.mark.study
@pytest.mark.parametrize("shape", [(50, 100), (1, 3_000)])
@pytest.mark.parametrize("logger", ["uniform", "uneven", "reactive"])
def test_its_intervals_cover_on_simulated_logs(logger, shape):
    """The truth is what the oracle's choices pay in the whole tables, averaged over the logs."""
    found, truths, sequences = [], [], np.arange(shape[0]).repeat(shape[1])
    for seed in range(300):
        rng = np.random.default_rng(seed)
        table = listener_table(shape, rng)
        arms, rewards, propensities = logged(table, logger, rng)
        means = np.roll(
            slb.predict_rewards(LISTENER, arms, rewards, sequences=sequences), 1, axis=0
        )
        means[:: shape[1]] = LISTENER.initial @ LISTENER.observations.means
        paid = table.reshape(-1, 4)[np.arange(len(arms)), means.argmax(axis=1)].mean()
        truths.append([paid, paid - rewards.mean()])
        oracle = {"it": BeliefOracle(LISTENER)}
        found.append(slb.evaluate(oracle, arms, rewards, propensities, sequences=sequences))
    found, (reward, gain) = pd.concat(found), np.mean(truths, axis=0)
    covered = [
        ((found["low"] < reward) & (reward < found["high"])).mean(),
        ((found["gain_low"] < gain) & (gain < found["gain_high"])).mean(),
    ]
    print(logger, shape, covered)
    assert min(covered) >= 0.92 and max(covered) <= 0.98


def real_table(name):
    if name == "films":
        return slb.movielens.histories()
    if not SHARED.is_dir():
        pytest.skip("the data are not on this machine")
    if name == "radios":
        return pd.read_csv(SHARED / "handover/signal.csv", index_col="walk").drop(columns="site")
    return pd.read_csv(SHARED / "reversal/schedule.csv", index_col="condition").filter(
        like="reward"
    )


@pytest.mark.study
@pytest.mark.parametrize(
    ("name", "n_states", "family"),
    [("films", 4, "categorical"), ("radios", 6, "gaussian"), ("reversal", 2, "categorical")],
)
def test_on_real_tables_its_intervals_cover_what_replay_finds(name, n_states, family):
    table, rng = real_table(name), np.random.default_rng(0)
    is_odd = pd.factorize(table.index)[0] % 2 == 1

    def one_arm_log(part):
        arms = rng.integers(part.shape[1], size=len(part))
        return part.columns[arms], part.to_numpy()[np.arange(len(part)), arms]

    train, test = table[is_odd], table[~is_odd]
    fit = slb.fit_model(*one_arm_log(train), n_states, family=family, sequences=train.index)
    oracle = {"it": BeliefOracle(fit.bandit)}
    truth = slb.replay(test, oracle, sequences=test.index).summary()["reward"]["it"]
    found = pd.concat(
        slb.evaluate(oracle, *one_arm_log(test), 1 / test.shape[1], sequences=test.index)
        for _ in range(60)
    )
    covered = ((found["low"] < truth) & (truth < found["high"])).mean()
    print(name, truth, found["reward"].mean(), covered)
    assert covered >= 0.85


@pytest.mark.parametrize(
    ("propensities", "words"),
    [
        (0, "step 0 is 0"),
        (25, "step 0 is 25.*at most 1"),
        ([0.25] * 1_999 + [None], "step 1999 is nan"),
        ([0.25] * 5, "2,000 steps, not 5"),
        (0.1, "not this log's.*too small"),
        (0.5, "not this log's.*too large"),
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
