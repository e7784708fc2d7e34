"""Logs unlike a simulation's: short sequences, mixed rows, gaps, rare rewards, numbered arms."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from worlds import COINS, log_of, rare_clicks

import slb
from slb.policies import BeliefOracle, EpsilonGreedy, RoundRobin

LISTENER = slb.listener_bandit()
UNEVEN = slb.SwitchingBandit([[0.98, 0.02], [0.18, 0.82]], COINS, [0.9, 0.1])


@pytest.mark.slow
def test_short_sequences_with_an_uneven_start_get_the_true_chain_and_honest_intervals():
    fits = [slb.estimate_transitions(COINS, **log_of(UNEVEN, 3_000, 10, k)) for k in range(40)]
    estimates = np.array([fit.transitions[1, 0] for fit in fits])
    errors = np.array([fit.standard_errors[1, 0] for fit in fits])
    assert estimates.mean() == pytest.approx(0.18, abs=0.01)
    assert (abs(estimates - 0.18) < 1.96 * errors).mean() >= 0.875
    assert errors.mean() == pytest.approx(estimates.std(), rel=0.3)
    assert_allclose(np.mean([fit.initial for fit in fits], axis=0), [0.9, 0.1], atol=0.01)


def test_the_spectral_method_sees_no_states_in_rare_independent_clicks():
    refusals = []
    for seed in range(20):
        try:
            slb.estimate_model(**rare_clicks(seed)[1], n_states=2, seed=0)
        except ValueError as error:
            refusals.append(str(error))
    assert len(refusals) >= 19 and all("do not show rank 2" in text for text in refusals)


TAKE_A_LOG = {
    "filter": lambda **log: slb.filter_beliefs(LISTENER, **log),
    "smoother": lambda **log: slb.smooth_beliefs(LISTENER, **log),
    "likelihood": lambda **log: slb.log_likelihood(LISTENER, **log),
    "em": lambda **log: slb.estimate_transitions(LISTENER.observations, **log).transitions,
    "pairs": lambda **log: (
        slb.estimate_transitions(LISTENER.observations, **log, method="pairs").transitions
    ),
    "known law": lambda **log: (
        slb.fit_model(**log, observations=LISTENER.observations).bandit.transitions
    ),
    "spectral": lambda **log: slb.estimate_model(**log, n_states=3, seed=0).transitions,
    "whole": lambda **log: slb.fit_model(**log, n_states=3).bandit.transitions,
}


@pytest.mark.parametrize("name", TAKE_A_LOG)
def test_interleaved_labelled_rows_with_gaps_give_what_lengths_do(name):
    run, lengths = slb.simulate(LISTENER, EpsilonGreedy(1), 39_000, seed=0), np.arange(1, 13) * 500
    log = pd.DataFrame({"arms": run.arms, "rewards": run.rewards})
    log.loc[np.random.default_rng(0).random(len(log)) < 0.05, "rewards"] = np.nan
    expected = TAKE_A_LOG[name](**log, lengths=lengths)

    log["sequences"] = np.repeat([f"day {k}" for k in range(12)], lengths)  # "day 10" sorts early
    rows = log.groupby("sequences").cumcount().argsort(kind="stable").to_numpy()
    by_row = name in ("filter", "smoother")
    assert_allclose(TAKE_A_LOG[name](**log.iloc[rows]), expected[rows] if by_row else expected)


def test_a_label_in_two_columns_names_a_sequence_by_both():
    log, rng = log_of(LISTENER, 1, 200, 0).drop(columns="sequences"), np.random.default_rng(0)
    labels = pd.DataFrame({"subject": rng.choice(list("abc"), 200), "block": rng.choice(3, 200)})
    groups = log.groupby([labels["subject"], labels["block"]])
    apart = sum(slb.log_likelihood(LISTENER, **rows) for _, rows in groups)
    assert slb.log_likelihood(LISTENER, **log, sequences=labels) == pytest.approx(apart)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.sampled_from("abc"), st.integers(0, 3), st.sampled_from([0, 1, np.nan])),
        min_size=1,
    )
)
def test_each_sequence_is_filtered_alone_and_a_gap_only_lets_time_pass(rows):
    beliefs, expected = {}, []
    for label, arm, reward in rows:
        belief = beliefs[label] @ LISTENER.transitions if label in beliefs else LISTENER.initial
        if not np.isnan(reward):
            belief = belief * LISTENER.observations.probabilities[:, arm, 2 * reward]
        beliefs[label] = belief / belief.sum()
        expected.append(beliefs[label])
    labels, arms, rewards = zip(*rows, strict=True)
    assert_allclose(slb.filter_beliefs(LISTENER, arms, rewards, sequences=labels), expected)


@pytest.mark.slow
def test_a_file_with_blanks_and_missed_trials_newest_first_gives_the_true_chain(tmp_path):
    log, rng = log_of(LISTENER, 1, 60_000, 0), np.random.default_rng(1)
    log["arms"] = np.array(LISTENER.observations.arm_names)[log["arms"]]
    log.loc[rng.random(len(log)) < 0.3, "rewards"] = None
    log.loc[rng.random(len(log)) < 0.01, ["arms", "rewards"]] = None
    log["stamp"] = pd.date_range("2024-01-01", periods=len(log), freq="min")
    log[::-1].to_csv(tmp_path / "log.csv", index=False)

    options = {"arm": "arms", "reward": "rewards", "time": "stamp", "missing": "keep"}
    read = slb.read_log(tmp_path / "log.csv", **options)
    fit = slb.estimate_transitions(LISTENER.observations, read["arm"], read["reward"])
    assert (abs(fit.transitions - LISTENER.transitions) < 3.5 * fit.standard_errors).all()
    dropped = slb.estimate_transitions(LISTENER.observations, *read.dropna().values.T[:2])
    assert 3 - dropped.transitions.trace() > 1.25 * (3 - LISTENER.transitions.trace())


@pytest.mark.parametrize("numbers", [[1, 2, 3, 4], [427, 3, 0, 1000]])
@pytest.mark.parametrize("labelled", [False, True])
def test_numbered_arms_go_from_file_to_fit_to_policy(tmp_path, numbers, labelled):
    run, truth = slb.simulate(LISTENER, EpsilonGreedy(1), 20_000, seed=0), LISTENER.observations
    columns = {"arm": np.take(numbers, run.arms), "reward": run.rewards, "state": run.states}
    pd.DataFrame(columns).to_csv(tmp_path / "log.csv", index=False)
    log = slb.read_log(tmp_path / "log.csv")
    if labelled:
        law = slb.ObservationModel.from_labelled(log["state"], log["arm"], log["reward"])
        fit = slb.estimate_transitions(law, log["arm"], log["reward"])
        model = slb.SwitchingBandit(fit.transitions, law)
    else:
        model = slb.fit_model(log["arm"], log["reward"], 3).bandit
    assert model.observations.arm_names == tuple(map(str, sorted(numbers)))

    as_text = slb.decode_states(model, log["arm"].astype(str), log["reward"])
    assert_array_equal(slb.decode_states(model, log["arm"], log["reward"]), as_text)
    named = slb.ObservationModel(
        truth.probabilities, truth.reward_values, arm_names=list(map(str, numbers))
    )
    world = slb.SwitchingBandit(LISTENER.transitions, named)
    assert slb.simulate(world, BeliefOracle(model), 50_000, seed=1).rewards.mean() > 0.685


def test_a_reward_in_two_precisions_is_one_reward():
    rewards = [0.1, float(np.float32(0.1)), 0.5, 1]
    model = slb.ObservationModel.from_labelled([0] * 4, [0] * 4, rewards)
    assert_array_equal(model.reward_values, [0.1, 0.5, 1])
    assert_allclose(model.probabilities[0, 0], np.array([2.5, 1.5, 1.5]) / 5.5)


@pytest.mark.parametrize("seed", range(5))
def test_algorithm_1_warns_of_a_state_that_is_never_visited(seed):
    chain = [[0.9, 0.1, 0], [0.1, 0.9, 0], [0.5, 0.5, 0]]
    bandit = slb.SwitchingBandit(chain, LISTENER.observations, [1, 0, 0])
    run = slb.simulate(bandit, RoundRobin(), 50_000, seed=seed)
    with pytest.warns(UserWarning, match="no step out of 'lively'"):
        slb.estimate_transitions(bandit.observations, run.arms, run.rewards, method="pairs")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(5))
def test_algorithm_1_does_not_warn_of_a_state_that_is_only_rare(seed):
    chain = [[0.949, 0.05, 0.001], [0.059, 0.94, 0.001], [0.06, 0.02, 0.92]]
    bandit = slb.SwitchingBandit(chain, LISTENER.observations)
    run = slb.simulate(bandit, RoundRobin(), 50_000, seed=seed)
    assert 0.005 < np.mean(run.states == 2) < 0.02
    slb.estimate_transitions(bandit.observations, run.arms, run.rewards, method="pairs")
