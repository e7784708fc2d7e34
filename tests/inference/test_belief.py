import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hmmlearn.hmm import CategoricalHMM
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import bernoulli, dirichlet_bandit, enumerate_paths, visible

import slb
from slb.inference.smoother import log_of_product
from slb.policies import EpsilonGreedy, RoundRobin

LISTENER = slb.listener_bandit()
INFERENCE = [slb.filter_beliefs, slb.smooth_beliefs, slb.log_likelihood]


@pytest.mark.parametrize("zeros", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_inference_agrees_with_enumerating_every_path(seed, zeros):
    bandit, lengths = dirichlet_bandit(seed, 2 + seed % 3, zeros=zeros), [5, 1, 2, 4]
    runs = [slb.simulate(bandit, EpsilonGreedy(0.5), n, seed=(seed, n)) for n in lengths]
    log = np.concatenate([r.arms for r in runs]), np.concatenate([r.rewards for r in runs])
    wholes = [enumerate_paths(bandit, run.arms, run.rewards) for run in runs]
    filtered = [
        enumerate_paths(bandit, run.arms[: t + 1], run.rewards[: t + 1])[0][-1]
        for run in runs
        for t in range(len(run.arms))
    ]
    smoothed, chance = np.vstack([w[0] for w in wholes]), np.prod([w[1] for w in wholes])
    for infer, expected in zip(INFERENCE, [filtered, smoothed, np.log(chance)], strict=True):
        assert_allclose(infer(bandit, *log, lengths=lengths), expected, atol=1e-12)


@pytest.mark.parametrize("zeros", [False, True])
def test_a_one_arm_model_agrees_with_hmmlearn(zeros):
    bandit, lengths = dirichlet_bandit(1, 4, 1, 5, zeros=zeros), [1_500, 1, 499]
    run = slb.simulate(bandit, RoundRobin(), 2_000, seed=0)
    other = CategoricalHMM(4)
    other.startprob_, other.transmat_ = bandit.initial.copy(), bandit.transitions.copy()
    other.emissionprob_ = bandit.observations.probabilities[:, 0].copy()
    height, posterior = other.score_samples(
        bandit.observations.outcomes(run.rewards)[:, None], lengths
    )
    log = bandit, run.arms, run.rewards
    assert slb.log_likelihood(*log, lengths=lengths) == pytest.approx(height, rel=1e-12)
    assert_allclose(slb.smooth_beliefs(*log, lengths=lengths), posterior, atol=1e-9)


@pytest.mark.parametrize("leak", [0, 1e-300, 1e-90])
def test_evidence_that_underflows_and_then_reverses(leak):
    """After 1,000 ones the odds are 9¹⁰⁰⁰, beyond any float; 1,001 zeros more than undo them."""
    bandit = slb.SwitchingBandit(np.eye(2) + leak, bernoulli([[0.9], [0.1]]))
    log = bandit, [0] * 2_001, [1] * 1_000 + [0] * 1_001
    stays = 1_000 * np.log(0.09) + np.log(0.5)
    if leak == 0:
        assert_allclose(slb.filter_beliefs(*log)[-1], [0.1, 0.9])
        assert_allclose(slb.smooth_beliefs(*log), [[0.1, 0.9]] * 2_001)
        assert slb.log_likelihood(*log) == pytest.approx(stays)
    else:  # one switch, k steps from the change, is 9⁻ᵏ as likely as one at it: 1.25 in all
        assert_allclose(
            slb.smooth_beliefs(*log)[[0, 999, -1]], [[1, 0], [0.9, 0.1], [0, 1]], atol=1e-9
        )
        expected = 2_001 * np.log(0.9) + np.log(0.5 * 1.25 * leak)
        assert slb.log_likelihood(*log) == pytest.approx(expected)


def test_a_nearly_impossible_outcome_does_not_move_a_certain_belief():
    bandit = slb.SwitchingBandit(np.eye(2), bernoulli([[1e-300], [1 - 1e-9]]), [1, 0])
    assert_array_equal(slb.filter_beliefs(bandit, [0] * 3, [1] * 3), [[1, 0]] * 3)
    assert_array_equal(slb.smooth_beliefs(bandit, [0] * 3, [1] * 3), [[1, 0]] * 3)
    assert slb.log_likelihood(bandit, [0] * 3, [1] * 3) == pytest.approx(-900 * np.log(10))


@pytest.mark.parametrize("infer", INFERENCE)
@pytest.mark.parametrize(
    ("bandit", "step"),
    [
        (slb.SwitchingBandit(np.eye(2), visible(2)), 2),
        (slb.SwitchingBandit(np.full((2, 2), 0.5), visible(2), [0, 1]), 0),
        (slb.SwitchingBandit(np.full((2, 2), 0.5), bernoulli([[0], [0]])), 2),
    ],
)
def test_an_impossible_outcome_is_refused_by_its_step(infer, bandit, step):
    with pytest.raises(ValueError, match=f"step {step} has probability zero"):
        infer(bandit, [0] * 4, [0, 0, 1, 1])


@pytest.mark.parametrize("values", [[5, 1, 3], [-1, -7, 0.25]])
def test_the_order_and_scale_of_reward_values_do_not_matter(values):
    run = slb.simulate(LISTENER, RoundRobin(), 100, seed=0)
    table = LISTENER.observations.probabilities[..., np.argsort(np.argsort(values))]
    other = slb.SwitchingBandit(LISTENER.transitions, slb.ObservationModel(table, values))
    rewards = np.sort(values)[(2 * run.rewards).astype(int)]
    expected = slb.filter_beliefs(LISTENER, run.arms, run.rewards)
    assert_allclose(slb.filter_beliefs(other, run.arms, rewards), expected)


@pytest.mark.slow
def test_ten_million_steps_do_not_underflow_and_take_linear_memory():
    run = slb.simulate(LISTENER, RoundRobin(), 10**7, seed=0)
    tracemalloc.start()
    beliefs = slb.filter_beliefs(LISTENER, run.arms, run.rewards)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * beliefs.nbytes
    recent = slb.filter_beliefs(LISTENER, run.arms[-1_000:], run.rewards[-1_000:])
    assert_allclose(beliefs[-100:], recent[-100:])  # a filter forgets where it began


@pytest.mark.parametrize(
    ("arms", "rewards", "lengths"),
    [
        (["folk", "dance", "piano"], (1, 0, 1), [2.0, 1.0]),
        (["folk", 2, "1"], ["1", "0", "1.0"], np.uint8([2, 1])),
        ([0.0, 2.0, 1.0], [True, False, True], pd.Series([2, 1], dtype=object)),
        (np.uint8([0, 2, 1]), np.float32([1, 0, 1]), (2, 1)),
        (pd.Series([0, 2, 1], index=[9, 0, 4]), pd.Series([1, 0, 1], dtype="Int64"), [2, 1]),
        (pd.Categorical(["folk", "dance", "piano"]), [1, 0, 1], pd.Series([2, 1], ["b", "a"])),
    ],
)
def test_a_log_may_come_in_any_container(arms, rewards, lengths):
    expected = slb.filter_beliefs(LISTENER, [0, 2, 1], [1.0, 0.0, 1.0], lengths=[2, 1])
    assert_array_equal(slb.filter_beliefs(LISTENER, arms, rewards, lengths=lengths), expected)


@pytest.mark.parametrize(
    ("arms", "rewards", "message"),
    [
        ([0, 4], [0, 1], "arm at step 1 is 4"),
        ([0, -1], [0, 1], "arm at step 1 is -1"),
        ([0, 0.5], [0, 1], "arm at step 1 is 0.5"),
        (["folk", "jazz"], [0, 1], "arm at step 1 is 'jazz'.*folk, piano"),
        ([True, False], [0, 1], "arm at step 0 is True"),
        ([0, None], [0, 1], "step 1 has a reward, but its arm is missing"),
        ([0, 1], [0, 2], "reward at step 1 is 2"),
        ([0, 1], [0, np.inf], "step 1 of rewards is 'inf'"),
        (np.ma.array([0, 1], mask=[0, 1]), [0, 1], "step 1 has a reward, but its arm is missing"),
        ([0, 1], ["0", "0,5"], "step 1 of rewards is '0,5'"),
        ([0, 1], [0, 1j], "rewards cannot be of type complex"),
        ([0, 1], pd.date_range("2020", periods=2), "rewards cannot be of type datetime"),
        ([0, 1], [0], "one entry for each of 1 steps, not 2"),
        ([], [], "at least 1"),
        ("arm", "reward", "rewards must be a flat list or array, not 'reward'"),
        (0, 1, "rewards must be a flat list or array, not 1"),
        ([[0], [1, 2]], [0, 1], "inhomogeneous"),
        (pd.DataFrame({"arm": [0, 1]}), [0, 1], "takes the place of both"),
    ],
)
def test_a_bad_log_is_refused(arms, rewards, message):
    with pytest.raises(ValueError, match=message):
        slb.filter_beliefs(LISTENER, arms, rewards)


@pytest.mark.parametrize(
    ("lengths", "message"),
    [
        ([1, 2], "log's 2 steps.*sum to 3"),
        ([2, 0], "at least 1"),
        ([1.5, 0.5], "whole numbers"),
        (["ann", "bob"], "step 0 of lengths is 'ann'"),
        (2, "lengths must be a flat list"),
    ],
)
def test_bad_lengths_are_refused(lengths, message):
    with pytest.raises(ValueError, match=message):
        slb.filter_beliefs(LISTENER, [0, 1], [0, 1], lengths=lengths)


def test_a_bandit_and_its_observations_are_not_mistaken_for_each_other():
    with pytest.raises(TypeError, match="SwitchingBandit, not ObservationModel"):
        slb.filter_beliefs(LISTENER.observations, [0], [1])
    with pytest.raises(TypeError, match="ObservationModel, not SwitchingBandit"):
        slb.estimate_transitions(LISTENER, [0], [1])


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.floats(5e-324, 1) | st.sampled_from([1e-300, 1e-150, 0.5, 1]), max_size=200))
def test_the_logarithm_of_a_product_is_the_sum_of_the_logarithms(probabilities):
    expected = math.fsum(map(math.log, probabilities))
    assert log_of_product(np.array(probabilities, float)) == pytest.approx(expected, 1e-14, 1e-12)
    assert log_of_product(np.array([*probabilities, 0.0, 0.5])) == -np.inf
