"""Replay against a plain loop, its intervals, its errors, and two real tables."""

import copy
import json

import numpy as np
import pandas as pd
import pytest
from folders import ROOT, SHARED
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import Fixed, Wrapped, bernoulli
from scipy import stats

import slb
from slb.policies import (
    SLEC,
    AnytimeLearner,
    Assuming,
    BeliefOracle,
    DiscountedGreedy,
    DiscountedThompson,
    EpsilonGreedy,
    Exp3S,
    FadingBelief,
    GLRklUCB,
    ModelThompson,
    ParticleThompson,
    Planner,
    RoundRobin,
    SlidingWindowUCB,
)

FORMAT_2 = ROOT / "tests/data" / "results_format_2.json"
needs_real_data = pytest.mark.skipif(not SHARED.is_dir(), reason="the real data are absent")

LISTENER = slb.listener_bandit()
MODEL = LISTENER.observations
RNG = np.random.default_rng(0)
# With 200 rows, every step is a checkpoint. The users' rows are mixed, and one has a single row.
TABLE = pd.DataFrame(RNG.choice(MODEL.reward_values, (200, 4)), columns=MODEL.arm_names)
USERS = RNG.permutation(np.repeat(["zoe", "al", "10", "9"], [110, 60, 29, 1]))


class Restless:
    def start(self, observations, horizon, rng):
        self.n_arms, self.arm, self.rng = observations.n_arms, horizon % observations.n_arms, rng

    def act(self):
        return self.arm

    def update(self, arm, reward):
        self.arm = arm if reward > 0.5 else self.rng.integers(self.n_arms)


NO_MODEL = [
    RoundRobin(),
    EpsilonGreedy(0.2),
    SlidingWindowUCB(15),
    Exp3S(0.2),
    Exp3S(0.2, 0.01),
    DiscountedGreedy(0.8),
    DiscountedThompson(0.9),
    GLRklUCB(0.1, delta=5),
    Restless(),
    Wrapped(EpsilonGreedy(0.2)),
]
OWN_MODEL = [
    BeliefOracle(LISTENER),
    FadingBelief(LISTENER, 0.9, optimism=0.1),
    ModelThompson(LISTENER),
    Planner(LISTENER, resolution=10),
    Assuming(MODEL.perturb(0.1, seed=0), SLEC(32)),
]
LEARNERS = [SLEC(32), AnytimeLearner(), ParticleThompson(6, 5)]


def plain_loop(table, users, policy, observations, seed):
    """Return the rows in the order of play, and the arm pulled at each."""
    rng, rows, arms = np.random.default_rng(seed), [], []
    for user in dict.fromkeys(users):
        own, fresh = np.flatnonzero(users == user), copy.deepcopy(policy)
        fresh.start(observations, len(own), rng)
        for row in own:
            rows.append(row)
            arms.append(fresh.act())
            fresh.update(arms[-1], table[row, arms[-1]])
    return np.array(rows), np.array(arms)


def paid(table, policy, users=USERS, **settings):
    """Return each run's reward at every step."""
    results = slb.replay(table, {"it": policy}, sequences=users, seed=7, **settings)
    totals = results.curves.pivot(index="run", columns="step", values="reward").to_numpy()
    return np.diff(totals, prepend=0)


@pytest.mark.filterwarnings("ignore:SL-EC explores throughout")
@pytest.mark.parametrize("users", [USERS, np.zeros(200)], ids=["mixed", "single"])
@pytest.mark.parametrize("policy", [*NO_MODEL, *OWN_MODEL, *LEARNERS], ids=lambda p: repr(p)[:14])
def test_it_agrees_with_a_plain_loop_and_ignores_what_was_not_pulled(policy, users):
    told, table = {"observations": MODEL} if policy in LEARNERS else {}, TABLE.to_numpy()
    both = paid(TABLE, policy, users, runs=2, **told)
    for run in (1, 0):
        rows, arms = plain_loop(table, users, policy, MODEL, (7, run))
        assert_array_equal(both[run], table[rows, arms])
    changed = np.where(table == 0, 1.0, 0.0)
    changed[rows, arms] = table[rows, arms]
    assert_array_equal(paid(changed, policy, users, **told)[0], both[0])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 30), min_size=1, max_size=200), st.sampled_from(NO_MODEL))
def test_any_split_into_sequences_agrees_with_the_loop(users, policy):
    users, table = np.array(users), TABLE.to_numpy()[: len(users)]
    rows, arms = plain_loop(table, users, policy, MODEL, (7, 0))
    assert_array_equal(paid(table, policy, users)[0], table[rows, arms])


def test_continuous_rewards_agree_with_the_loop():
    laws = slb.ContinuousModel([[stats.norm(m) for m in row] for row in ([0, 1], [1, -1])])
    oracle = BeliefOracle(slb.SwitchingBandit([[0.9, 0.1], [0.2, 0.8]], laws))
    table = np.random.default_rng(1).normal(size=(200, 2))
    for policy in (oracle, EpsilonGreedy(0.2), Restless()):
        rows, arms = plain_loop(table, USERS, policy, laws, (7, 0))
        assert_allclose(paid(table, policy)[0], table[rows, arms], atol=1e-12)


@pytest.mark.parametrize("policy", OWN_MODEL[:3], ids=lambda p: repr(p)[:14])
def test_columns_meet_a_models_arms_by_name(policy):
    assert_array_equal(paid(TABLE.iloc[:, [2, 0, 3, 1]], policy), paid(TABLE, policy))


def test_booleans_numbers_as_text_and_lists_are_the_same_table():
    wins = TABLE > 0.5
    expected = paid(wins.astype(float), Restless())
    for table in (wins, wins.astype("Int64"), wins.astype(int).astype(str), wins.values.tolist()):
        assert_array_equal(paid(table, Restless()), expected)


def with_entry(value):
    table = TABLE.astype(object)
    table.iloc[17, 2] = value
    return table


@pytest.mark.parametrize(
    ("table", "message"),
    [
        *((with_entry(v), "step 17 of column '{}' is blank") for v in (None, pd.NA)),
        (with_entry(np.nan).astype(float), "step 17 of column '{}' is blank"),
        (with_entry("n/a"), "step 17 of column '{}' is 'n/a'"),
        (with_entry(np.inf), "step 17 of column '{}' is 'inf'"),
        (with_entry(0.3), "policy 'it': column '{}' of the table has 0.3"),
        (TABLE.iloc[:, :3], "policy 'it'.*cannot be paired"),
        (TABLE.assign(day=pd.Timestamp(0)), "column 'day' cannot be of type datetime"),
        ([[0, 1], [0, 1], [1]], "inhomogeneous"),
        (np.zeros(200), "a row for each step and a column for each arm"),
        (TABLE.iloc[:0], "a row for each step"),
        (TABLE.iloc[:199], "one label for each of the 199 rows, not 200"),
    ],
)
def test_a_bad_table_is_refused_and_the_place_is_named(table, message):
    with pytest.raises(ValueError, match=message.format(MODEL.arm_names[2])):
        paid(table, BeliefOracle(LISTENER))


def test_a_policy_that_needs_a_model_is_told_to_pass_one():
    for policy in LEARNERS:
        with pytest.raises(ValueError, match="pass observations="):
            paid(TABLE, policy)


def test_a_students_mistake_names_the_policy_and_the_sequence():
    with pytest.raises(ValueError, match="9") as caught:
        paid(TABLE, Fixed(9))
    assert "policy 'it', in the sequence from row 0" in caught.value.__notes__[-1]


DUEL = {"a": RoundRobin([0]), "b": RoundRobin([1])}


@pytest.mark.parametrize("runs", [1, 3])  # these policies play every run alike
def test_equal_sequences_give_the_paired_t_interval(runs):
    table = np.random.default_rng(2).random((30, 20, 2))
    results = slb.replay(table.reshape(-1, 2), DUEL, sequences=np.repeat(range(30), 20), runs=runs)
    totals = table.sum(axis=1)
    interval = stats.ttest_rel(totals[:, 1], totals[:, 0]).confidence_interval()
    assert_allclose(results.difference("a", "b")[["low", "high"]], 30 * np.array(interval))
    assert_allclose(results.summary()["regret"], totals.sum(0).max() - totals.sum(0))


def unequal_users(rng):
    users = np.repeat(range(150), np.ceil(rng.lognormal(2.5, 1, 150)).astype(int))
    tastes = rng.beta(2, 2, (150, 2))
    return rng.random((len(users), 2)) < tastes[users], users


def one_sticky_sequence(rng):
    state = np.cumsum(rng.random(8_000) < 0.03) % 2 ^ rng.integers(2)
    return rng.random((8_000, 2)) < np.array([[0.8, 0.2], [0.2, 0.8]])[state], None


@pytest.mark.parametrize("world", [unequal_users, one_sticky_sequence])
@pytest.mark.slow
def test_where_two_policies_are_equal_the_interval_seldom_says_otherwise(world):
    rng, covered = np.random.default_rng(3), 0
    for _ in range(300):
        table, users = world(rng)
        _, low, high = slb.replay(table, DUEL, sequences=users).difference("a", "b")
        covered += low < 0 < high
    assert 0.91 < covered / 300 < 0.985


def test_results_plot_save_and_load(tmp_path):
    results = slb.replay(TABLE, DUEL | {"c": Restless()}, sequences=USERS, runs=3)
    results.save(tmp_path / "replay.json")
    loaded = slb.Results.load(tmp_path / "replay.json")
    pd.testing.assert_frame_equal(loaded.summary(), results.summary())
    pd.testing.assert_frame_equal(loaded.curves, results.curves)
    assert repr(loaded) == repr(results) and "200 steps, 4 arms, 4 sequences" in repr(loaded)
    band = loaded.plot().collections[2].get_paths()[0].vertices
    ends = band[band[:, 0] == 200, 1]
    assert_allclose([ends.min(), ends.max()], results.summary().loc["c", ["low", "high"]])


def test_a_file_of_format_2_still_loads_and_a_damaged_one_does_not(tmp_path):
    # Three users of two rows each. The second arm pays them 2, 1 and 0 more than the first.
    results = slb.Results.load(FORMAT_2)
    margin = 3 * stats.t.ppf(0.975, 2) * stats.sem([2, 1, 0])
    assert_allclose(results.difference("a", "b"), [3, 3 - margin, 3 + margin])
    document = json.loads(FORMAT_2.read_bytes())
    document["parts"]["lengths"].pop()
    (tmp_path / "cut.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match="parts disagree"):
        slb.Results.load(tmp_path / "cut.json")


@pytest.mark.filterwarnings("ignore:.*is not in movies.csv")
@pytest.mark.parametrize(
    "source",
    ["bundled", pytest.param(SHARED / "movielens" / "ml-latest-small", marks=needs_real_data)],
    ids=["2016", "2018"],
)
@pytest.mark.slow
def test_a_fitted_model_gains_on_held_out_users_only_in_their_real_order(source):
    films, rng = slb.movielens.histories(source), np.random.default_rng(0)
    train, test = films[films.index % 2 == 1], films[films.index % 2 == 0]

    def fit(table):
        arms = rng.integers(8, size=len(table))
        rewards = table.to_numpy()[np.arange(len(table)), arms]
        return slb.fit_model(
            table.columns[arms], rewards, 4, sequences=table.index, people=False
        ).bandit

    def frozen(model):
        return BeliefOracle(slb.SwitchingBandit(np.eye(4), model.observations, model.initial))

    # Two models with no switching: the same states, and states fitted with the order destroyed.
    model, types = fit(train), fit(train.sample(frac=1, random_state=0))
    policies = {"belief": BeliefOracle(model), "same": frozen(model), "types": frozen(types)}
    real, shuffled = (
        slb.replay(table, policies, sequences=table.index)
        for table in (test, test.sample(frac=1, random_state=0))
    )
    assert real.summary()["reward"]["belief"] > test.mean().max() + 0.04
    for rival in ("same", "types"):
        assert real.difference("belief", rival)["high"] < 0
        assert shuffled.difference("belief", rival)["high"] > 0
    assert shuffled.summary()["reward"].idxmax() == "types"


@needs_real_data
@pytest.mark.parametrize(
    ("condition", "rate", "reward"), [("irregular", 0.048, 0.683), ("regular", 0.052, 0.704)]
)
def test_the_belief_oracle_earns_the_known_reward_on_a_real_schedule(condition, rate, reward):
    schedule = pd.read_csv(SHARED / "reversal" / "schedule.csv")
    table = schedule.loc[schedule["condition"] == condition, ["reward0", "reward1"]]
    model = bernoulli([[0.8, 0.2], [0.2, 0.8]])
    oracle = BeliefOracle(slb.SwitchingBandit([[1 - rate, rate], [rate, 1 - rate]], model))
    results = slb.replay(table, {"oracle": oracle})
    assert results.summary()["reward"]["oracle"] == pytest.approx(reward, abs=0.01)


def test_a_policy_can_ask_whether_a_table_came_with_a_model():
    class Asks:
        def start(self, observations, horizon, rng):
            self.arm = int(hasattr(observations, "means"))
            assert observations.outcomes([1, 0]).tolist() == [1, 0]

        def act(self):
            return self.arm

        def update(self, arm, reward):
            pass

    model = slb.ObservationModel([[[1, 0], [0, 1]]], [0, 1])
    for observations, reward in [(None, 0), (model, 1)]:
        results = slb.replay([[0, 1]] * 3, {"it": Asks()}, observations=observations)
        assert results.summary()["reward"]["it"] == reward
