"""The planner and the other policies that know the model, against reference values and theory."""

import copy
import itertools
import pickle
import re

import numpy as np
import pytest
from oracles import beliefs_before, bernoulli, likelihoods, policy_rng

import slb
from slb import planning
from slb.policies import Assuming, BeliefOracle, MemorylessOracle, ModelThompson, Planner
from slb.policies.rivals.memoryless import evaluate

LISTENER = slb.listener_bandit()


def coins(means, switching=0.01):
    chain = [[1 - switching, switching], [switching, 1 - switching]]
    return slb.SwitchingBandit(chain, bernoulli(means))


A, B = coins([[0.6, 0.9, 0.1], [0.6, 0.1, 0.9]]), coins([[0.8, 0.05], [0.7, 0.95]])


def earned(bandit, policy, steps=2_000_000):
    run = slb.simulate(bandit, policy, steps, seed=0)
    return bandit.observations.means[run.states, run.arms].mean()


def arrays(bandit):
    return bandit.transitions, bandit.observations.probabilities, bandit.observations.means


@pytest.mark.parametrize(
    ("bandit", "column"),
    [
        (A, [0.9000, 0.8726, 0.8557, 0.6000, 0.8136, 0.7582, 0.8136]),
        (B, [0.8750, 0.8399, 0.8228, 0.8100, 0.8025, 0.7796, 0.7873]),
    ],
)
@pytest.mark.slow
def test_the_reference_table(bandit, column):
    state, optimal, thompson, greedy, memoryless, floored, deterministic = column
    assert Planner(bandit, resolution=1).upper_bound == pytest.approx(state, abs=1e-4)
    assert Planner(bandit, resolution=4_000).upper_bound == pytest.approx(optimal, abs=1e-4)
    assert earned(bandit, Planner(bandit)) == pytest.approx(optimal, abs=2e-3)
    assert earned(bandit, ModelThompson(bandit)) == pytest.approx(thompson, abs=3e-3)
    assert earned(bandit, BeliefOracle(bandit)) == pytest.approx(greedy, abs=3e-3)
    for floor, gain in [(0, memoryless), (0.05, floored)]:
        oracle = MemorylessOracle(bandit, floor=floor)
        assert oracle.gain == pytest.approx(gain, abs=1e-4)
        assert earned(bandit, oracle) == pytest.approx(gain, abs=3e-3)

    n_arms = bandit.observations.n_arms
    almost_certain = np.eye(n_arms) * (1 - n_arms * 1e-9) + 1e-9
    rules = itertools.product(almost_certain, repeat=2 * n_arms)
    gains = [evaluate(np.reshape(rule, (n_arms, 2, n_arms)), *arrays(bandit))[0] for rule in rules]
    assert max(gains) == pytest.approx(deterministic, abs=1e-4)


def test_the_planner_pays_for_information():
    planner = Planner(B)
    assert [planner.values([p, 1 - p]).argmax() for p in (0.1, 0.5, 0.735, 0.755)] == [1, 1, 1, 0]


def run_and_beliefs(kind, **settings):
    """Play a chain that mostly turns one way, from a start far from uniform."""
    chain = [[0.8, 0.19, 0.01], [0.01, 0.8, 0.19], [0.19, 0.01, 0.8]]
    bandit = slb.SwitchingBandit(chain, LISTENER.observations, [0.05, 0.05, 0.9])
    policy = kind(bandit, **settings)
    run = slb.simulate(bandit, policy, 500, seed=0)
    seen = likelihoods(bandit.observations, run.arms, run.rewards)
    return policy, run, beliefs_before(bandit.transitions, bandit.initial, seen)


def test_the_planner_acts_on_the_exact_belief_however_coarse_its_grid():
    planner, run, beliefs = run_and_beliefs(Planner, resolution=2)
    assert run.arms.tolist() == [planner.values(belief).argmax() for belief in beliefs]


def test_thompson_pulls_the_best_arm_of_a_state_drawn_from_the_exact_belief():
    _, run, beliefs = run_and_beliefs(ModelThompson)
    drawn = (beliefs.cumsum(axis=1) <= policy_rng(0).random((len(beliefs), 1))).sum(axis=1)
    assert np.array_equal(run.arms, LISTENER.observations.means.argmax(axis=1)[drawn])


@pytest.mark.parametrize(("n_states", "resolution"), [(1, 1), (2, 7), (3, 1), (3, 10), (6, 4)])
def test_interpolation_rebuilds_the_belief(n_states, resolution):
    grid, points = planning.make_grid(n_states, resolution)
    assert len(np.unique(points, axis=0)) == planning.count_points(n_states, resolution)
    rng = np.random.default_rng(0)
    drawn = [rng.dirichlet(np.full(n_states, shape), 100) for shape in (0.02, 1)]
    for belief in np.vstack([points, *drawn]):
        planning.locate(grid, belief)
        assert grid.weights.min() >= 0 and grid.weights.sum() == pytest.approx(1)
        assert abs(grid.weights @ points[grid.vertices] - belief).max() < 1e-12
        assert abs(points[grid.vertices] - belief).max() <= 1 / resolution + 1e-12


@pytest.mark.parametrize("seed", range(6))
def test_the_gain_in_cases_with_a_closed_form(seed):
    bandit = slb.random_bandit(2 + seed % 4, 3, 4, seed=seed)
    shares, means = slb.stationary_distribution(bandit.transitions), bandit.observations.means
    coarsest = Planner(bandit, resolution=1).upper_bound
    # With only the corners, the planner is told the state before each pull.
    assert coarsest == pytest.approx(shares @ means.max(axis=1), abs=1e-5)

    forgetful = slb.SwitchingBandit(np.tile(shares, (len(shares), 1)), bandit.observations)
    fine = Planner(forgetful, resolution=24)
    assert fine.upper_bound == pytest.approx((shares @ means).max(), abs=2e-3)
    # Where the one belief that matters is on the grid, there is no interpolation error.
    even = slb.SwitchingBandit(
        np.full(bandit.transitions.shape, 1 / len(shares)), bandit.observations
    )
    on_grid = Planner(even, resolution=len(shares))
    assert on_grid.upper_bound == pytest.approx(means.mean(axis=0).max(), abs=1e-5)


@pytest.mark.parametrize("bandit", [LISTENER, slb.random_bandit(4, 3, 3, seed=0)])
def test_bounds_fall_to_what_the_policy_earns(bandit):
    bounds = [Planner(bandit, resolution=m).upper_bound for m in (1, 2, 4, 8, 16, 32)]
    assert (np.diff(bounds) < 1e-6).all()
    assert earned(bandit, Planner(bandit), 500_000) == pytest.approx(bounds[-1], abs=3e-3)
    assert MemorylessOracle(bandit).gain < bounds[-1]


def test_values_solve_the_bellman_equation():
    planner, model = Planner(LISTENER), LISTENER.observations
    belief = np.array([0.2, 0.5, 0.3])
    for arm, value in enumerate(planner.values(belief)):
        joint = model.probabilities[:, arm].T * belief
        later = [planner.values(row @ LISTENER.transitions / row.sum()).max() for row in joint]
        expected = belief @ model.means[:, arm] + joint.sum(axis=1) @ later - planner.upper_bound
        assert value == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_the_unit_of_reward_does_not_matter(scale):
    scaled = slb.ObservationModel(B.observations.probabilities, [-scale, 0])
    bandit = slb.SwitchingBandit(B.transitions, scaled)
    assert Planner(bandit).upper_bound / scale + 1 == pytest.approx(0.8399, abs=1e-4)
    assert MemorylessOracle(bandit).gain / scale + 1 == pytest.approx(0.8025, abs=1e-4)


def test_periodic_and_reducible_chains():
    certain = [[1.0, 0.0], [0.0, 0.5]]
    periodic = coins(certain, switching=1)
    assert Planner(periodic).upper_bound == pytest.approx(0.75, abs=1e-5)
    assert earned(periodic, Planner(periodic), 1_000) == pytest.approx(0.75, abs=2e-3)
    with pytest.warns(UserWarning, match="did not converge"):
        assert Planner(coins(certain, switching=0), resolution=10).upper_bound >= 1 - 1e-9
    with pytest.raises(ValueError, match="reducible"):
        MemorylessOracle(coins(certain, switching=0))


def test_a_grid_too_large_is_refused_with_one_that_fits(monkeypatch):
    bandit = slb.random_bandit(5, 18, 10, seed=0)
    with pytest.raises(ValueError, match=r"the finest that fits is 37"):
        Planner(bandit, resolution=1_000)
    with pytest.raises(ValueError, match="the finest that fits"):
        Planner(bandit, resolution=10**100)

    monkeypatch.setattr(planning, "MAX_MOVES", 10**5)
    with pytest.raises(ValueError, match="the finest that fits") as refusal:
        Planner(bandit, resolution=50)
    fits = int(re.search(r"the finest that fits is (\d+)", str(refusal.value))[1])
    assert Planner(bandit, resolution=fits).resolution == fits
    with pytest.raises(ValueError, match="the finest that fits"):
        Planner(bandit, resolution=fits + 1)


def test_bad_settings():
    with pytest.raises(ValueError, match="resolution must be at least 1"):
        Planner(A, resolution=0)
    with pytest.raises(TypeError, match="SwitchingBandit"):
        Planner(A.observations)
    with pytest.raises(ValueError, match="3 entries, but there are 2 states"):
        Planner(A).values([0.2, 0.3, 0.5])
    with pytest.raises(ValueError, match=r"belief sums to 1\.8"):
        Planner(A).values([0.9, 0.9])
    with pytest.raises(ValueError, match="with 3 arms, floor must be between"):
        MemorylessOracle(A, floor=0.4)
    with pytest.raises(ValueError, match="limit of 500"):
        MemorylessOracle(slb.random_bandit(30, 20, 2, seed=0))


def test_the_gradient_matches_finite_differences():
    rng = np.random.default_rng(0)
    choices, other = rng.dirichlet(np.ones(4), (2, 4, 3))
    step, model = 1e-6 * (other - choices), arrays(LISTENER)
    change = evaluate(choices + step, *model)[0] - evaluate(choices - step, *model)[0]
    assert change == pytest.approx(2 * (evaluate(choices, *model)[1] * step).sum(), rel=1e-6)


def test_the_highest_floor_is_random_play():
    assert MemorylessOracle(A, floor=1 / 3).gain == pytest.approx(A.observations.means.mean())


@pytest.mark.parametrize("kind", [Planner, MemorylessOracle, ModelThompson])
def test_copies_and_assumed_models(kind):
    def arms(policy):
        return slb.simulate(B, policy, 2_000, seed=0).arms.tolist()

    policy = kind(B)
    assert "array" not in repr(policy)
    assert arms(policy) == arms(copy.deepcopy(policy)) == arms(pickle.loads(pickle.dumps(policy)))
    wrong = B.observations.perturb(2, seed=0)
    assumed = arms(Assuming(wrong, policy))
    assert assumed == arms(kind(slb.SwitchingBandit(B.transitions, wrong))) != arms(policy)


def test_a_plan_is_made_once_for_each_setting(monkeypatch):
    planner, resolutions = Planner(B), []

    def solve(*arguments, **options):
        resolutions.append(arguments[3])
        return planning.solve(*arguments, **options)

    monkeypatch.setattr(slb.policies.planner, "solve", solve)
    slb.simulate(B, planner, 10, seed=0)
    planner.resolution = 5
    slb.simulate(B, planner, 10, seed=0)
    assert resolutions == [5]
