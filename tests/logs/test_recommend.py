"""`recommend`: advice where a policy gains, and none where none does."""

import numpy as np
import pandas as pd
import pytest
from deployed import LISTENER, TRAP, coins, frame, logged, table_of
from folders import SHARED
from scipy.stats import norm

import slb


def random_log(bandit, steps, seed, sequences=1):
    return logged(table_of(bandit, steps, seed, sequences), "uniform", seed)


def earned(bandit, advice):
    return slb.simulate(bandit, advice.policy.policy, 100_000, seed=1).rewards.mean()


@pytest.fixture(scope="module")
def advice():
    return slb.recommend(random_log(LISTENER, 10_000, 0))


@pytest.mark.slow
def test_on_the_listener_it_takes_the_simplest_of_the_tied_and_that_earns_its_estimate(advice):
    assert advice.name == "belief" and 'Use "belief"' in repr(advice)
    assert list(advice.table.index) == [
        "best fixed arm",
        "fading average",
        "belief",
        "fading belief",
    ]
    assert earned(LISTENER, advice) == pytest.approx(advice.table["reward"]["belief"], abs=0.03)


@pytest.mark.slow
def test_the_advised_policy_knows_its_arms_by_label_in_any_order():
    table = table_of(TRAP, 10_000, 0).set_axis(["z", "y", "x"], axis=1)
    policy = {"it": slb.recommend(logged(table, "uneven", 0)).policy.policy}
    earned = [slb.replay(each, policy).summary()["reward"] for each in (table, table[list("xzy")])]
    assert earned[0]["it"] == pytest.approx(earned[1]["it"], abs=0.002)


@pytest.mark.slow
def test_the_plot_shows_the_tables_gains(advice):
    segments = advice.plot().collections[0].get_segments()
    assert (
        np.array(segments)[:, :, 0].tolist()
        == advice.table[["gain_low", "gain_high"]].values.tolist()
    )


@pytest.mark.slow
def test_a_stray_arm_is_named_and_avoided_and_labels_stay_text():
    arms = np.random.default_rng(0).integers(3, size=40_000)
    log = frame(np.take(["<b>", "x", "y"], arms), np.take([0.7, 0.4, 0.3], arms), 0, 1 / 3)
    log.loc[30_000, ["arm", "reward"]] = "stray", 1
    advice = slb.recommend(log)
    assert advice.name == "best fixed arm" and advice.policy.choose() == "<b>"
    assert "too few rewards to judge: 'stray'" in advice.text and "<b>" not in advice._repr_html_()
    assert advice.policy.choose(["stray", "y"]) == "y"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda log: log.drop(columns="propensity"), "To collect them"),
        (lambda log: log.assign(arm=0), "only one arm"),
        (lambda log: log[:40], "too short"),
        (lambda log: log.assign(reward=0), "Change nothing"),
    ],
)
def test_where_the_log_cannot_say_it_says_why(change, words):
    advice = slb.recommend(change(random_log(LISTENER, 400, 0)))
    assert advice.name is advice.policy is None and words in repr(advice)


@pytest.mark.slow
@pytest.mark.skipif(not SHARED.is_dir(), reason="the data are not on this machine")
def test_it_claims_no_gain_on_real_clicks():
    columns = {"arm": "item_id", "reward": "click", "propensity": "propensity_score"}
    advice = slb.recommend(slb.read_log(SHARED / "clicks/random_men.csv", **columns))
    assert advice.name is None


@pytest.mark.slow
def test_it_chooses_among_the_carriers_that_fly():
    """Each hour has some of five carriers. All are later in the evening, when few fly."""
    rng, hours = np.random.default_rng(0), np.arange(6_000) % 16
    flies = rng.random((6_000, 5)) < np.where(hours[:, None] < 10, 0.6, 0.25)
    flies[~flies.any(axis=1), 4] = True
    minutes = rng.exponential(np.add.outer(hours, [5, 8, 20, 25, 30]))
    table = pd.DataFrame(-minutes.round(), [0] * 6_000, ["AA", "B6", "DL", "UA", "VX"])
    advice = slb.recommend(slb.read_log(logged(table, "uniform", 0, flies), available="available"))
    paid = []
    for offer, (_, row) in zip(flies[3_000:], table[3_000:].iterrows(), strict=True):
        arm = advice.policy.choose(table.columns[offer])
        assert arm in table.columns[offer]
        advice.policy.learn(arm, row[arm])
        paid.append(row[arm])
    assert advice.table["low"][advice.name] < np.mean(paid) < advice.table["high"][advice.name]


@pytest.mark.study
@pytest.mark.parametrize("bandit", [LISTENER, TRAP], ids=["listener", "trap"])
def test_it_nearly_always_advises_where_there_is_a_gain_and_the_advice_holds(bandit):
    found = [slb.recommend(random_log(bandit, 10_000, seed)) for seed in range(100, 120)]
    advised = [advice for advice in found if advice.name]
    errors = [earned(bandit, advice) - advice.table["reward"][advice.name] for advice in advised]
    print([advice.name for advice in found], np.mean(errors), np.mean(np.abs(errors)))
    assert len(advised) >= 18 and np.mean(np.abs(errors)) <= 0.03


def levels_of_people(seed):
    rng, users = np.random.default_rng(seed), np.arange(2_000) // 20
    return frame(rng.integers(2, size=2_000), rng.random(100)[users], seed, 0.5, sequence=users)


def purchases(seed):
    log = random_log(coins([[0.05] * 3] * 2), 2_000, seed)
    return log.assign(reward=log["reward"] * np.random.default_rng(seed).lognormal(0, 1.5, 2_000))


def weekly_effects(seed):
    """Short visits. The arms are equal in the long run, and differ in each of four weeks."""
    rng, steps = np.random.default_rng(seed), np.arange(2_000)
    arms, means = rng.integers(3, size=2_000), rng.normal(0.4, 0.12, (4, 3))
    return frame(arms, means[steps // 500, arms], seed, 1 / 3, sequence=steps // 5)


@pytest.mark.slow
def test_an_arm_that_has_gone_stale_is_not_advised_whatever_the_order_of_the_users():
    rng, steps = np.random.default_rng(0), np.arange(5_000)
    arms = rng.integers(3, size=5_000)
    chances = np.where(arms == 0, np.where(steps < 3_750, 0.65, 0.1), 0.3)
    times = pd.Timestamp("2025-01-01") + pd.to_timedelta(steps, "min")
    table = frame(arms, chances, 0, 1 / 3, user=rng.permutation(1_000)[steps // 5], time=times)
    by_user = table.sort_values(["user", "time"]).astype({"time": str})
    assert slb.recommend(slb.read_log(by_user, sequence="user", time="time")).name is None


MARKET = slb.ContinuousModel([[norm(0, 1)] * 5, [norm(0, 3)] * 5])
NO_GAIN = {
    "weekly effects": weekly_effects,
    "equal arms": lambda seed: random_log(coins([[0.5] * 3] * 2), 2_000, seed),
    "all move together": lambda seed: random_log(coins([[0.2] * 3, [0.8] * 3]), 2_000, seed),
    "only the spread": lambda seed: random_log(
        slb.SwitchingBandit(TRAP.transitions, MARKET), 2_000, seed
    ),
    "no memory": lambda seed: random_log(coins([[0.9, 0.1], [0.1, 0.9]], 0.5), 2_000, seed),
    "reactive": lambda seed: logged(
        table_of(coins([[0.2] * 3, [0.8] * 3]), 2_000, seed), "reactive", seed
    ),
    "levels of people": levels_of_people,
    "purchases": purchases,
}


@pytest.mark.study
@pytest.mark.parametrize("kind", NO_GAIN)
def test_it_seldom_advises_a_change_where_no_policy_gains(kind):
    advised = sum(slb.recommend(NO_GAIN[kind](seed)).name is not None for seed in range(40))
    print(kind, advised, "of 40")
    assert advised <= 2
