import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy
from numpy.testing import assert_allclose, assert_array_equal
from oracles import bernoulli, dirichlet_bandit, visible

import slb
from slb.model import chain as markov
from slb.policies import BeliefOracle, RoundRobin

COINS = bernoulli([[0.9, 0.1], [0.2, 0.8]])
TABLE = [[[0.2, 0.3, 0.5]]]


def test_means_and_matrix_follow_their_definitions():
    model = dirichlet_bandit(0, 3, 2, 4).observations
    table, values = model.probabilities, model.reward_values
    for s, a, v in np.ndindex(table.shape):
        assert model.matrix[a * 4 + v, s] == table[s, a, v]
        assert model.means[s, a] == pytest.approx(sum(table[s, a] * values))
    assert model.reward_range == (min(values), max(values))
    assert (model.n_states, model.n_arms, model.n_outcomes) == (3, 2, 4)


@pytest.mark.parametrize(
    ("table", "values", "message"),
    [
        ([[[0.5, 0.5]], [[0.9, 0.9]]], [0, 1], "row 1, 0 of probabilities sums to 1.8"),
        ([[[0.5, np.nan]]], [0, 1], r"probabilities\[0, 0, 1\] is nan"),
        ([[[1.1, -0.1]]], [0, 1], r"probabilities\[0, 0, 1\] is -0.1"),
        ([[0.5, 0.5]], [0, 1], r"shape \(states, arms, rewards\), not \(1, 2\)"),
        ([[[0.5, 0.5]], [[1]]], [0, 1], "regular array"),
        (TABLE, [0, 1], r"\(1, 1, 3\).*\(3,\), not \(2,\)"),
        (TABLE, [2, 1, 2], "repeats 2"),
        (TABLE, [0.3, 1, 0.1 + 0.2], "repeats 0.3"),
        (TABLE, [0, 1, np.inf], r"reward_values\[2\] is inf"),
        (np.ones((1_001, 1, 1)), [0], "limit of 1,000"),
    ],
)
def test_a_bad_observation_model_is_refused(table, values, message):
    with pytest.raises(ValueError, match=message):
        slb.ObservationModel(table, values)


@pytest.mark.parametrize(
    ("transitions", "initial", "message"),
    [
        ([[0.5, 0.5], [0.9, 0.9]], None, "row 1 of transitions sums to 1.8"),
        ([[0.9, 0.11], [0.1, 0.89]], None, "row 0 of transitions sums to 1.01"),
        ([[0.5, np.nan], [0, 1]], None, r"transitions\[0, 1\] is nan"),
        ([[1.5, -0.5], [0, 1]], None, r"transitions\[0, 1\] is -0.5"),
        (np.eye(3), None, r"shape \(2, 2\), not \(3, 3\)"),
        (np.eye(2), [1, 1], "initial sums to 2"),
        (np.eye(2), [1, 0, 0], r"initial must have shape \(2,\), not \(3,\)"),
    ],
)
def test_a_bad_bandit_is_refused(transitions, initial, message):
    with pytest.raises(ValueError, match=message):
        slb.SwitchingBandit(transitions, COINS, initial)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a"], "1 name for 2 arms"),
        ("ab", "1 name for"),
        (["a", "a"], "repeats 'a'"),
        ({"a", "b"}, "must be a list of names"),
        (2, "must be a list of names"),
    ],
)
def test_bad_names_are_refused(names, message):
    with pytest.raises((TypeError, ValueError), match=message):
        slb.ObservationModel(COINS.probabilities, [0, 1], arm_names=names)


def test_rows_typed_to_three_decimals_are_normalised():
    model = slb.ObservationModel(np.full((3, 1, 3), 0.333), [0, 1, 2])
    bandit = slb.SwitchingBandit(np.full((3, 3), 0.333), model, [0.333] * 3)
    for array in (model.probabilities, bandit.transitions, bandit.initial):
        assert_allclose(array, 1 / 3, rtol=1e-14)
    run = slb.simulate(bandit, RoundRobin(), 30_000, seed=0)
    assert_allclose(np.bincount(run.states) / 30_000, [1 / 3] * 3, atol=0.015)
    assert set(run.rewards) == {0, 1, 2}


def test_the_extreme_uniform_numbers_never_draw_an_impossible_index():
    totals = markov.cumulative(np.array([0, *[0.1] * 10, 0]))  # ten tenths sum to less than 1
    assert markov.draw(totals, 0.0) == 1
    assert markov.draw(totals, np.nextafter(1, 0)) == 10


@pytest.mark.parametrize(
    "travel", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_model_is_a_read_only_copy(travel):
    table, transitions = np.array(COINS.probabilities), np.eye(2)
    bandit = travel(slb.SwitchingBandit(transitions, slb.ObservationModel(table, [0, 1])))
    table[:], transitions[:] = 7, 7
    model = bandit.observations
    assert_allclose(model.probabilities, COINS.probabilities)
    assert_array_equal(bandit.transitions, np.eye(2))
    arrays = model.probabilities, model.reward_values, model.means, model.matrix
    assert not any(a.flags.writeable for a in (*arrays, bandit.transitions, bandit.initial))
    with pytest.raises(AttributeError, match="read-only"):
        model.means = 0


def test_rewards_are_matched_up_to_rounding_in_the_order_given():
    model = slb.ObservationModel(TABLE, [0.7, -2, 0.3])
    assert_array_equal(model.outcomes([0.30000000000000004, -2, np.float32(0.7)]), [2, 1, 0])
    assert_array_equal(model.outcomes([[0.7], [0.3]]), [[0], [2]])
    with pytest.raises(ValueError, match=r"step 1 is 0\.301"):
        model.outcomes([0.3, 0.301])


@pytest.mark.parametrize("values", [[1e-9, 2e-9, 3e-9], [1e9, 1e9 + 1, 1e9 + 2]])
def test_rewards_of_any_scale_are_told_apart(values):
    model = slb.ObservationModel(TABLE, values)
    assert_array_equal(model.outcomes(values), [0, 1, 2])
    with pytest.raises(ValueError, match="step 0"):
        model.outcomes([0.7 * values[0] + 0.3 * values[1]])


def test_a_labelled_table_gives_its_smoothed_frequencies():
    bandit = slb.listener_bandit()
    truth, run = bandit.observations, slb.simulate(bandit, RoundRobin(), 2_000, seed=0)
    states, arms = np.array(truth.state_names)[run.states], np.array(truth.arm_names)[run.arms]
    model = slb.ObservationModel.from_labelled(pd.Series(states), list(arms), run.rewards)
    counts = pd.crosstab([states, arms], run.rewards) + 0.5
    assert model.arm_names == tuple(sorted(truth.arm_names))
    assert_allclose(model.probabilities.reshape(-1, 3), counts.div(counts.sum(axis=1), axis=0))


@pytest.mark.parametrize("kind", [int, float, str])
def test_numbered_arms_of_a_labelled_table_keep_their_numbers(kind):
    arms = [kind(arm) for arm in range(12)]
    model = slb.ObservationModel.from_labelled([0] * 12, arms, range(12), pseudo_count=0)
    assert_allclose(model.means[0], range(12))


def test_gaps_in_a_labelled_table_are_reported():
    with pytest.warns(UserWarning, match="no rows for 2 pairs of state and arm"):
        model = slb.ObservationModel.from_labelled([0, 1], [0, 1], [0.1 + 0.2, 0.3])
    assert_array_equal(model.reward_values, [0.3])
    assert slb.ObservationModel.from_labelled([0, 0], [10, 2], [0, 1]).arm_names == ("2", "10")
    with pytest.raises(ValueError, match="each of 2 steps, not 1"):
        slb.ObservationModel.from_labelled([0, 0], [0], [0, 1])
    with pytest.raises(ValueError, match="2,000 distinct rewards"):
        slb.ObservationModel.from_labelled([0] * 2_000, [0] * 2_000, range(2_000))


@pytest.mark.parametrize("seed", range(5))
def test_the_diagnosis_follows_its_definitions(seed):
    model = dirichlet_bandit(seed, 4, 3, 3).observations
    matrix = np.vstack([model.matrix[:3], model.matrix[6:]])
    found = model.diagnose([0, 2])
    assert found.identifies and found.rank == 4
    assert found.sigma_min == pytest.approx(np.linalg.eigvalsh(matrix.T @ matrix)[0] ** 0.5)
    assert found.kappa == pytest.approx((np.linalg.pinv(matrix) ** 2).sum(0) @ matrix.mean(1))
    pairs = [(i, j) for j in range(4) for i in range(j)]
    i, j = min(pairs, key=lambda p: np.linalg.norm(matrix[:, p[0]] - matrix[:, p[1]]))
    assert found.hardest == (f"state {i}", f"state {j}")


def test_the_diagnosis_names_the_states_that_are_confused():
    twins = bernoulli([[0.9, 0.1], [0.5, 0.8], [0.9, 0.1]]).diagnose()
    assert (twins.rank, twins.sigma_min, twins.kappa) == (2, 0, np.inf)
    assert twins.hardest == ("state 0", "state 2")
    assert len(bernoulli([[0.1], [0.5], [0.9]]).diagnose().hardest) == 3  # one is a mixture
    assert bernoulli([[0.5]]).diagnose().hardest == ()


def test_a_diagnosis_reads_as_prose():
    assert "state 0, state 1 and state 2" in repr(bernoulli([[0.1], [0.5], [0.9]]).diagnose())
    assert " inf\n" in repr(bernoulli([[0.5], [0.5]]).diagnose())
    # With two coins at ½ ± d, κ = ½ + 1 / (8 d²).
    assert " 5,000\n" in repr(bernoulli([[0.495], [0.505]]).diagnose())
    assert " 1.28\n" in repr(bernoulli([[0.1], [0.9]]).diagnose())


def test_one_of_anything_is_singular():
    bandit = slb.random_bandit(1, 1, 1, seed=0)
    assert repr(bandit) == "SwitchingBandit(1 state, 1 arm, 1 outcome)"
    assert repr(COINS) == "ObservationModel(2 states, 2 arms, 2 outcomes)"
    assert repr(slb.ContinuousModel([[scipy.stats.norm()]])) == "ContinuousModel(1 state, 1 arm)"
    results = slb.compare(bandit, {"sweep": slb.policies.RoundRobin()}, 1, runs=1)
    assert repr(results).startswith("Results of 1 run of 1 step;")


def test_names_in_a_diagnosis_stay_text():
    found = slb.ObservationModel(COINS.probabilities, [0, 1], state_names=["<b>", "&"]).diagnose()
    assert "&lt;b&gt; and &amp;" in found._repr_html_()
    assert "<b> and &" in repr(found)


@pytest.mark.parametrize("seed", range(10))
def test_the_stationary_distribution_is_the_limit_of_the_chain(seed):
    transitions = dirichlet_bandit(seed, 5, zeros=seed % 2).transitions
    limit = np.linalg.matrix_power(transitions, 1_024)[0]
    assert_allclose(slb.stationary_distribution(transitions), limit, atol=1e-10)


@pytest.mark.parametrize(
    ("transitions", "expected"),
    [
        ([[1]], [1]),
        ([[0, 1], [1, 0]], [0.5, 0.5]),
        ([[0.5, 0.5, 0], [0, 0.9, 0.1], [0, 0.3, 0.7]], [0, 0.75, 0.25]),
        ([[1, 1e-18], [3e-18, 1]], [0.75, 0.25]),
    ],
)
def test_periodic_transient_and_very_slow_chains_have_a_stationary_law(transitions, expected):
    assert_allclose(slb.stationary_distribution(transitions), expected)


def test_a_stationary_distribution_that_is_not_unique_is_refused():
    with pytest.raises(ValueError, match=r"not unique.*reducible"):
        slb.stationary_distribution([[1, 0, 0], [0.3, 0.4, 0.3], [0, 0, 1]])
    with pytest.raises(ValueError, match="square"):
        slb.stationary_distribution([[0.5, 0.5]])


def test_the_second_eigenvalue_of_two_states():
    assert markov.second_eigenvalue(np.array([[0.1, 0.9], [0.7, 0.3]])) == pytest.approx(0.6)
    assert markov.second_eigenvalue(np.eye(1)) == 0


def test_periodic_and_reducible_chains_can_be_simulated():
    cycle = slb.SwitchingBandit(np.roll(np.eye(3), 1, axis=1), visible(3), [0, 1, 0])
    assert_array_equal(slb.simulate(cycle, RoundRobin(), 5, seed=0).rewards, [1, 2, 0, 1, 2])
    still = slb.SwitchingBandit(np.eye(3), visible(3), [0, 0, 1])
    assert_array_equal(slb.simulate(still, BeliefOracle(still), 5, seed=0).states, 2)


def test_random_instances_follow_the_recipe():
    bandit = slb.random_bandit(40, 6, 5, seed=1)
    counts = bandit.transitions * 15 / (bandit.transitions - np.eye(40)).max(axis=1)[:, None]
    whole = counts[np.isclose(counts, counts.round()).all(axis=1)]  # the rows that drew a 15
    assert len(whole) > 30
    assert set(whole.round().ravel()) <= {*range(1, 16), *range(34, 49)}
    table = np.sort(bandit.observations.probabilities)
    assert (table[..., -1] > 20 * table[..., -2]).all()
    assert table[..., -1].mean() == pytest.approx(20.5 / 22.5, abs=0.01)
    assert_allclose(bandit.observations.reward_values, [0, 0.25, 0.5, 0.75, 1])
    assert_array_equal(slb.random_bandit(40, 6, 5, seed=1).transitions, bandit.transitions)
    assert (slb.random_bandit(40, 6, 5, seed=2).transitions != bandit.transitions).any()


def test_the_listener_rewards_tracking_the_mood():
    bandit = slb.listener_bandit()
    best_fixed = max(slb.stationary_distribution(bandit.transitions) @ bandit.observations.means)
    assert (
        slb.simulate(bandit, BeliefOracle(bandit), 50_000, seed=0).rewards.mean() > best_fixed + 0.1
    )
