"""`fit_model` against the truth, against hmmlearn, and where its answer should be no."""

import pickle

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from folders import SHARED
from hmmlearn.hmm import CategoricalHMM, GaussianHMM
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linear_sum_assignment
from scipy.stats import norm
from worlds import COINS, constant_blends, fixed_states, instance, log_of, rare_clicks

import slb
from slb.fitting.baum_welch import BaumWelch
from slb.fitting.families.categorical import Categorical
from slb.fitting.families.choice import FAMILIES
from slb.fitting.families.gaussian import Gaussian
from slb.logs.predictive_check import check_table
from slb.model import checked_steps
from slb.model.log import checked_log

LISTENER = slb.listener_bandit()
REVERSAL = SHARED / "reversal"
BELLS = slb.SwitchingBandit(
    [[0.95, 0.05], [0.1, 0.9]],
    slb.ContinuousModel([[norm(0, 1), norm(5, 2)], [norm(2, 0.5), norm(3, 2)]]),
)


@pytest.fixture(scope="module")
def listener():
    return slb.fit_model(**log_of(LISTENER, 100, 200, 0))


def true_order(fit, truth):
    gaps = fit.bandit.observations.means[None] - truth.observations.means[:, None]
    return linear_sum_assignment(abs(gaps).sum(axis=2))[1]


def covered(fit, truth, parameter, values):
    rows, order = fit.summary().loc[parameter], true_order(fit, truth)
    index = np.ix_(order, order) if parameter == "transition" else order
    low, high = (rows[end].to_numpy().reshape(values.shape)[index] for end in ("low", "high"))
    return list(((low <= values) & (values <= high)).ravel())


@pytest.mark.study
def test_on_unpicked_instances_it_passes_the_truth_and_its_intervals_cover():
    passed, moves, means, by_errors = [], [], [], []
    for seed in range(24):
        truth = instance(seed)
        log = log_of(truth, 100, 200, seed)
        fit = slb.fit_model(**log, n_states=len(truth.initial))
        assert fit.log_likelihood == pytest.approx(slb.log_likelihood(fit.bandit, **log))
        passed.append(fit.converged and fit.log_likelihood > slb.log_likelihood(truth, **log))
        moves += covered(fit, truth, "transition", truth.transitions)
        means += covered(fit, truth, "mean", truth.observations.means)
        order = np.ix_(*[true_order(fit, truth)] * 2)
        misses = abs(fit.bandit.transitions[order] - truth.transitions)
        by_errors += list((misses < 1.96 * fit.standard_errors[order]).ravel())
    assert np.mean(passed) >= 0.95
    assert all(0.9 <= np.mean(hits) <= 0.98 for hits in (moves, means, by_errors))


@pytest.mark.slow
def test_gaussian_intervals_cover():
    hits, deviations = [], np.array([[1, 2], [0.5, 2]])
    for seed in range(25):
        fit = slb.fit_model(**log_of(BELLS, 20, 100, seed), n_states=2, family="gaussian")
        hits += covered(fit, BELLS, "transition", BELLS.transitions)
        hits += covered(fit, BELLS, "mean", BELLS.observations.means)
        hits += covered(fit, BELLS, "deviation", deviations)
    assert 0.9 <= np.mean(hits) <= 0.98


@pytest.mark.study
@pytest.mark.parametrize("world", [fixed_states, constant_blends, rare_clicks])
def test_it_says_no_where_nothing_switches(world):
    fits = [slb.fit_model(**world(seed)[1]) for seed in range(20)]
    assert sum(fit.verdict != "no evidence" for fit in fits) <= 1
    assert "no evidence" in repr(fits[0])


@pytest.mark.parametrize("law", [LISTENER.observations, BELLS.observations])
@pytest.mark.slow
def test_it_says_no_to_blends_of_several_arms_and_of_gaussians(law):
    family = "gaussian" if isinstance(law, slb.ContinuousModel) else "categorical"
    logs = [constant_blends(seed, law, 100)[1] for seed in range(4)]
    assert not any(slb.fit_model(**log, n_states=3, family=family).switching for log in logs)


@pytest.mark.study
def test_the_listener_switches_every_time():
    assert all(slb.fit_model(**log_of(LISTENER, 20, 200, seed)).switching for seed in range(10))


@pytest.mark.slow
def test_it_finds_the_listeners_three_moods(listener):
    assert listener.switching and listener.candidates["bic"].idxmin() == 3
    assert listener.candidates.index.tolist() == [1, 2, 3, 4, 5, 6]
    found = slb.match_states(listener.bandit, LISTENER)
    assert_allclose(found.transitions, LISTENER.transitions, atol=0.015)
    assert listener.summary()["determined"].all() and listener.check()["agrees"].mean() > 0.85
    assert "cannot determine" not in repr(listener)


def test_one_state_is_the_closed_form():
    log = log_of(LISTENER, 1, 2_000, 0)
    fit, shares = slb.fit_model(**log, n_states=1), pd.crosstab(log["arms"], log["rewards"])
    assert_allclose(
        fit.bandit.observations.probabilities[0], shares.div(shares.sum(axis=1), axis=0), atol=1e-4
    )
    assert fit.candidates.loc[1, "bic"] == pytest.approx(8 * np.log(2_000) - 2 * fit.log_likelihood)
    assert fit.switching and "may not suit this log" in repr(fit)


def test_bic_counts_only_the_rewards_that_were_recorded():
    rewards = np.random.default_rng(0).permutation(np.repeat([1, 0, np.nan], [150, 50, 800]))
    fit = slb.fit_model(np.zeros(1_000, int), rewards, 1)
    expected = np.log(200) - 2 * (150 * np.log(0.75) + 50 * np.log(0.25))
    assert fit.candidates.loc[1, "bic"] == pytest.approx(expected, abs=1e-3)


def test_a_gaussian_m_step_from_afar_gives_the_weighted_mean_and_deviation():
    """The search that follows EM would mend a wrong step, so no whole fit can show one."""
    log = log_of(BELLS, 50, 100, 0)
    steps = checked_steps(BELLS.observations, log["arms"], log["rewards"])
    beliefs = np.random.default_rng(1).dirichlet([1, 1], len(log))
    family, old = Gaussian(steps), np.full((2, 2, 2), [-4.0, 3.0])
    sums = family.statistics(old, steps, beliefs, 0.5)
    new = family.m_step(old, sums)
    for state, arm in np.ndindex(2, 2):
        weights = beliefs[:, state] * (log["arms"] == arm)
        mean = np.average(log["rewards"], weights=weights)
        deviation = np.average((log["rewards"] - mean) ** 2, weights=weights) ** 0.5
        assert_allclose(new[state, arm], [mean, deviation], rtol=2e-3)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("family", ["categorical", "gaussian"])
@pytest.mark.slow
def test_one_arm_reaches_hmmlearns_best(family, seed):
    rng = np.random.default_rng(seed)
    if family == "gaussian":
        law = slb.ContinuousModel([[norm(2 * s, rng.uniform(0.5, 1.5))] for s in range(3)])
    else:
        law = slb.ObservationModel(rng.dirichlet(np.full(6, 0.7), (3, 1)), range(6))
    log = log_of(slb.SwitchingBandit(LISTENER.transitions, law), 10, 400, seed)
    kind, dtype = (GaussianHMM, float) if family == "gaussian" else (CategoricalHMM, int)
    data = log[["rewards"]].to_numpy(dtype), [400] * 10
    options = {"n_iter": 500, "tol": 1e-4, "implementation": "scaling"}
    best = max(kind(3, random_state=k, **options).fit(*data).score(*data) for k in range(6))
    fit = slb.fit_model(**log, n_states=3, family=family)
    assert best - 0.05 < fit.log_likelihood < best + 1


@pytest.mark.skipif(not REVERSAL.is_dir(), reason="the reversal study is not on this machine")
@pytest.mark.parametrize(
    ("condition", "chances", "rate"),
    [
        ("irregular", [[0.77, 0.21], [0.17, 0.84]], 0.073),
        ("regular", [[0.81, 0.14], [0.18, 0.82]], 0.075),
    ],
)
@pytest.mark.slow
def test_real_peoples_logs_give_the_apparatus(condition, chances, rate):
    names = {"arm": "choice", "reward": "outcome", "sequence": "subject", "time": "trial"}
    log = slb.read_log(REVERSAL / "logs.csv", **names, missing="keep")
    log = log[log["condition"] == condition]
    fit = slb.fit_model(log["arm"], log["reward"], 2, sequences=log["sequence"])
    wins = fit.bandit.observations.probabilities[..., -1]
    assert_allclose(wins[np.argsort(-wins[:, 0])], chances, atol=0.01)
    assert 1 - fit.bandit.transitions.trace() / 2 == pytest.approx(rate, abs=0.003)
    assert fit.switching


@pytest.mark.slow
def test_the_first_state_and_missing_rewards_are_allowed_for():
    truth = slb.SwitchingBandit([[0.98, 0.02], [0.18, 0.82]], COINS, [0.3, 0.7])
    log = log_of(truth, 5_000, 10, 0)
    log.loc[np.random.default_rng(1).random(len(log)) < 0.3, "rewards"] = np.nan
    found = slb.match_states(slb.fit_model(**log, n_states=2).bandit, truth)
    assert_allclose(found.transitions, truth.transitions, atol=0.02)
    assert_allclose(found.initial, truth.initial, atol=0.04)


@pytest.mark.slow
def test_neither_cores_nor_units_change_the_fit():
    log = log_of(BELLS, 30, 200, 0)
    fit = slb.fit_model(**log, n_states=2, family="gaussian")
    with joblib.parallel_config(n_jobs=1):
        alone = slb.fit_model(**log, n_states=2, family="gaussian")
    assert_array_equal(alone.bandit.transitions, fit.bandit.transitions)
    for scale, shift in ((1e-6, 0), (1e3, 1e9)):
        moved = log.assign(rewards=scale * log["rewards"] + shift)
        other = slb.fit_model(**moved, n_states=2, family="gaussian")
        assert_allclose(other.bandit.transitions, fit.bandit.transitions, atol=1e-3)
        assert_allclose(other.standard_errors, fit.standard_errors, rtol=0.05)


@pytest.mark.slow
def test_a_long_log_is_started_on_stretches_and_finished_whole(monkeypatch):
    log = log_of(LISTENER, 7, 3_000, 0)
    whole = slb.fit_model(**log, n_states=3)
    monkeypatch.setattr("slb.fitting.restarts.SHORT_RUN_STEPS", 4_000)
    scouted = slb.fit_model(**log, n_states=3)
    assert scouted.log_likelihood == pytest.approx(whole.log_likelihood, abs=0.01)


def test_one_coin_cannot_determine_three_states():
    fit = slb.fit_model(
        **log_of(slb.SwitchingBandit([[0.9, 0.1], [0.1, 0.9]], COINS), 1, 5_000, 0), n_states=3
    )
    assert "cannot determine" in repr(fit)
    assert not fit.summary()["determined"]["transition"].all()


def test_an_arm_that_is_pulled_in_one_state_only_gets_no_narrow_interval():
    clear = slb.ObservationModel([[[0.99, 0.01], [0.5, 0.5]], [[0.01, 0.99], [0.5, 0.5]]], [0, 1])
    bandit = slb.SwitchingBandit([[0.998, 0.002], [0.002, 0.998]], clear)
    run, rng = (
        slb.simulate(bandit, slb.policies.RoundRobin([0]), 20_000, seed=0),
        np.random.default_rng(0),
    )
    extra = (pd.Series(run.rewards).rolling(10).min().shift() == 1) & (rng.random(20_000) < 0.05)
    rewards = np.where(extra, rng.integers(2, size=20_000), run.rewards)
    fit = slb.fit_model(np.where(extra, "bonus", "usual"), rewards, 2)
    means, poor = fit.summary().loc["mean"], f"state {fit.bandit.observations.means[:, 1].argmin()}"
    assert means.index[~means["determined"]].tolist() == [(poor, "bonus")]
    assert means.loc[(poor, "bonus"), "high"] - means.loc[(poor, "bonus"), "low"] > 0.8
    assert f"what 'bonus' pays in {poor}" in repr(fit)


def test_the_check_catches_spells_of_fixed_length():
    states = np.arange(20_000) // 12 % 2
    rewards = np.random.default_rng(0).random(20_000) < np.where(states, 0.9, 0.1)
    assert not slb.fit_model(np.zeros(20_000, int), rewards, 2).check()["agrees"].all()


def check_coins(bandit, arms, rewards, sequences=None):
    def sample(states, steps, rng):
        return rng.random(len(states)) < COINS.means[states, steps.arms]

    return check_table(
        bandit, sample, checked_steps(bandit.observations, arms, rewards, None, sequences), 0
    )


def test_the_check_starts_each_sequence_from_the_first_states_law():
    bandit = slb.SwitchingBandit(np.full((2, 2), 0.5), COINS, [0.9, 0.1])
    table = check_coins(bandit, **log_of(bandit, 1_000, 2, 0))
    first, second = 0.9 * 0.2 + 0.1 * 0.9, (0.2 + 0.9) / 2
    simulated = table.loc["reward at any step", "simulated"]
    assert simulated == pytest.approx((first + second) / 2, abs=0.005)


def test_the_check_reaches_rewards_that_begin_late(monkeypatch):
    monkeypatch.setattr("slb.logs.predictive_check.CHECKED_STEPS", 50)
    bandit = slb.SwitchingBandit(np.full((2, 2), 0.5), COINS)
    rewards = [np.nan] * 60 + [0, 1] * 25 + [1] * 100
    table = check_coins(bandit, [0] * 210, rewards)
    assert table.loc["reward at any step", "log"] == 0.5


NOISE = np.random.default_rng(0).normal(size=600)
TWO_ARMS = np.tile(["left", "right"], 300)


@pytest.mark.parametrize(
    ("rewards", "options", "words"),
    [
        (NOISE[:12] > 0, {"n_states": 4}, "too short: it has 12 rewards.* 23 parameters"),
        (NOISE, {"family": "categorical"}, 'look continuous.*"gaussian"'),
        (NOISE[:20], {"family": "categorical"}, "too short|look continuous"),
        (
            np.where(TWO_ARMS == "left", 3, NOISE),
            {"family": "gaussian"},
            "'left' pays a constant 3",
        ),
        (np.where(np.arange(600) == 77, 1e9, NOISE), {"family": "gaussian"}, "step 77 is an outl"),
        (NOISE * np.nan, {}, "every reward of the log is missing"),
        (NOISE > 0, {"family": "normal"}, "family must be one of"),
        (NOISE > 0, {"n_states": 31}, "n_states"),
        (NOISE > 0, {"sequences": [300, 300]}, "sizes of sequences go in lengths"),
    ],
)
def test_a_log_that_does_not_suit_is_refused_with_the_cause(rewards, options, words):
    with pytest.raises(ValueError, match=words):
        slb.fit_model(TWO_ARMS[: len(rewards)], rewards, **options)


def expected_refusal(arms, rewards, n_states, family):
    """Work out the refusal from the documented rules, so that a needless one fails the test."""
    paid, n_arms, size = rewards[~np.isnan(rewards)], len(set(arms)), n_states or 1
    if len(paid) == 0:
        return "missing"
    for arm in set(arms) if family == "gaussian" else ():
        own = rewards[(arms == arm) & ~np.isnan(rewards)]
        own = np.sort(own if len(own) >= 10 else paid)
        if np.ptp(own[1:-1] if len(own) >= 10 else own) == 0:
            return "constant"
    each = 2 if family == "gaussian" else len(set(paid)) - 1
    return "too short" if size * n_arms * each + size**2 - 1 > len(paid) else "none"


@example([(1, t % 3 // 2, 0) for t in range(12)], 2, "categorical")  # these two must be fitted
@example([(1, t % 2, 0) for t in range(12)], 2, "gaussian")
@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.integers(1, 3), st.sampled_from([0, 1, 2.5, np.nan]), st.integers(0, 2)),
        min_size=1,
        max_size=40,
    ),
    st.sampled_from([None, 1, 2]),
    st.sampled_from(["categorical", "gaussian", "binned"]),
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_tiny_log_gets_a_sound_fit_or_a_reason(rows, n_states, family):
    arms, rewards, sequences = map(np.array, zip(*rows, strict=True))
    try:
        fit = slb.fit_model(arms, rewards, n_states, family=family, sequences=sequences)
    except ValueError as error:
        assert expected_refusal(arms, rewards, n_states, family) in str(error)
        return
    assert expected_refusal(arms, rewards, n_states, family) == "none"
    again = slb.log_likelihood(fit.bandit, arms.astype(str), rewards, sequences=sequences)
    assert len(fit.offsets) or fit.log_likelihood == pytest.approx(again, abs=1e-6)
    table = fit.summary()
    table = table.dropna()  # an arm with no rewards has no estimate
    assert table["estimate"].between(table["low"] - 1e-9, table["high"] + 1e-9).all()
    assert repr(fit) and np.isfinite(fit.check()["log"]).all()


@pytest.mark.slow
def test_a_fit_shows_names_as_text_and_can_be_kept(listener):
    log = log_of(LISTENER, 5, 200, 0)
    log["arms"] = np.array(["<b>", "$x^$", "a & b", "d"])[log["arms"]]
    fit = slb.fit_model(**log, n_states=2)
    assert "&lt;b&gt;" in fit._repr_html_()
    figure = fit.plot().figure.figure
    figure.canvas.draw()  # "$x^$" would not parse as mathematics
    plt.close(figure)
    assert repr(pickle.loads(pickle.dumps(listener))) == repr(listener)


def test_a_new_family_is_one_class(monkeypatch):
    """Rewards that are only known to be high or low: every other part of a fit must follow."""

    class Signs(Categorical):
        def __init__(self, log):
            coded = log.replace(outcomes=self.outcomes(log.outcomes))
            super().__init__(coded, np.array([0.0, 1.0]))

        def outcomes(self, rewards):
            return (rewards > 2).astype(int)

    monkeypatch.setitem(FAMILIES, "signs", Signs)
    log = log_of(BELLS, 5, 100, 0)
    new = slb.fit_model(**log, n_states=2, family="signs")
    old = slb.fit_model(**log.assign(rewards=log["rewards"] > 2), n_states=2)
    pd.testing.assert_frame_equal(new.summary(), old.summary())


@pytest.mark.parametrize("family", ["categorical", "gaussian"])
def test_plain_baum_welch_never_falls_and_ends_where_the_accelerator_does(family):
    log = log_of(BELLS if family == "gaussian" else instance(4), 10, 100, 0)
    steps = checked_log(log["arms"], log["rewards"], None, log["sequences"])
    kind = FAMILIES[family](steps)
    baum_welch = BaumWelch(kind, steps.replace(outcomes=kind.outcomes(steps.outcomes)))
    path = [baum_welch.e_step(baum_welch.random_parameters(2, True, np.random.default_rng(0)))]
    for _ in range(500):
        path.append(baum_welch.run(path[-1].parameters, 1))
    assert np.diff([iterate.log_posterior for iterate in path]).min() > -1e-9
    fast = baum_welch.optimise(path[5])
    assert fast.converged and fast.log_posterior == pytest.approx(path[-1].log_posterior, abs=1e-3)


def test_the_states_come_back_beside_the_rows_that_they_belong_to():
    log = log_of(LISTENER, 5, 400, 0).set_axis(["arm", "reward", "sequence"], axis=1)
    log.loc[::50, ["arm", "reward"]] = np.nan
    mixed = log.iloc[np.argsort(log.index % 400, kind="stable")]
    fit = slb.fit_model(mixed, n_states=3)
    states, columns = fit.states(), {"sequences": log["sequence"]}
    assert states.index.equals(mixed.index)
    assert list(states) == ["state", "state 0", "state 1", "state 2"]
    path = slb.decode_states(fit.bandit, log["arm"], log["reward"], **columns)
    smoothed = slb.smooth_beliefs(fit.bandit, log["arm"], log["reward"], **columns)
    assert states.sort_index()["state"].tolist() == path.tolist()
    assert states.sort_index().iloc[:, 1:].to_numpy() == pytest.approx(smoothed)


@pytest.mark.parametrize("seed", range(3))
def test_the_default_family_finds_two_states_in_counts(seed):
    rng = np.random.default_rng(seed)
    states = (rng.random(3_000) < 0.02).cumsum() % 2
    fit = slb.fit_model(rng.integers(2, size=3_000), rng.poisson(np.where(states, 22, 16)))
    assert fit.verdict == "switching"
    assert np.sort(fit.bandit.observations.means.mean(axis=1)) == pytest.approx([16, 22], abs=0.5)


def test_the_default_model_uses_a_reward_that_its_log_never_had(tmp_path):
    rng = np.random.default_rng(0)
    states = (rng.random(2_000) < 0.02).cumsum() % 2
    fit = slb.fit_model(None, rng.binomial(3, np.where(states, 0.8, 0.2)), 2)
    fit.bandit.save(tmp_path / "model.json")
    for model in fit.bandit, slb.SwitchingBandit.load(tmp_path / "model.json"):
        policy = slb.policies.BeliefOracle(model)
        policy.start(model.observations, 9, rng)
        policy.update(policy.act(), 4)
        assert policy.belief == pytest.approx(
            slb.filter_beliefs(model, [0], [3])[0] @ model.transitions
        )
        assert set(slb.simulate(model, policy, 200, seed=0).rewards) == {0, 1, 2, 3}
