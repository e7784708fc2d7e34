"""Choosing arms, and the paper's Figures 1b and 5."""

import itertools

import numpy as np
import pytest
from oracles import bernoulli

import slb
from slb.design import arms as search
from slb.policies import RoundRobin


def sigma_min(observations, arms):
    matrix = observations.probabilities[:, list(arms)].reshape(observations.n_states, -1)
    singular = np.linalg.svd(matrix, compute_uv=False)
    return singular[-1] if len(singular) == observations.n_states else 0.0


def ranked(observations, count):
    """All subsets of one size, best first."""
    subsets = itertools.combinations(range(observations.n_arms), count)
    return sorted(subsets, key=lambda arms: -sigma_min(observations, arms))


def error(bandit, assumed, run):
    fit = slb.estimate_transitions(assumed, run.arms, run.rewards, method="pairs")
    return np.linalg.norm(fit.transitions - bandit.transitions)


@pytest.mark.parametrize("seed", range(6))
def test_a_given_size_agrees_with_brute_force(seed):
    observations = slb.random_bandit(4, 8, 3, seed=seed).observations
    for count in (2, 3, 5, 8):
        chosen = slb.select_arms(observations, count)
        assert chosen.dtype.kind == "i"
        assert tuple(chosen) == ranked(observations, count)[0]


@pytest.mark.parametrize("shape", [(3, 6, 5), (5, 8, 2), (6, 8, 3), (8, 7, 4)])
@pytest.mark.parametrize("seed", range(4))
def test_the_size_minimises_the_papers_rule(shape, seed):
    observations = slb.random_bandit(*shape, seed=seed).observations

    def merit(arms):
        size = len(arms) ** 2
        return sigma_min(observations, arms) ** 2 / size / np.log(2 * size * shape[2] ** 2) ** 0.5

    best = max((ranked(observations, count)[0] for count in range(1, shape[1] + 1)), key=merit)
    assert tuple(slb.select_arms(observations)) == best


def test_swaps_come_close_to_the_exhaustive_search(monkeypatch):
    models = [slb.random_bandit(8, 16, 3, seed=seed).observations for seed in range(12)]
    best = [sigma_min(model, slb.select_arms(model, 5)) for model in models]
    monkeypatch.setattr(search, "MAX_EXHAUSTIVE", 250_000)  # just short of 16 choose 5, times 8²
    found = [sigma_min(model, slb.select_arms(model, 5)) for model in models]
    assert np.divide(found, best).min() > 0.9
    assert np.divide(found, best).mean() > 0.98


def test_ten_of_a_hundred_arms_cannot_be_improved_by_a_swap():
    observations = slb.random_bandit(5, 100, 5, seed=0).observations  # 10¹³ subsets
    chosen = slb.select_arms(observations, 10).tolist()
    assert chosen == sorted(set(chosen)) and len(chosen) == 10
    swaps = [{*chosen, new} - {old} for old in chosen for new in range(100) if new not in chosen]
    assert max(sigma_min(observations, arms) for arms in swaps) < sigma_min(observations, chosen)


@pytest.mark.parametrize("count", [7, None])
def test_the_greedy_search_climbs_through_singular_subsets(count):
    # Loud arms all single out state 0. Six quiet ones single out one more state each.
    chances = np.tile([[0.99]] + [[0.01]] * 7, 100)
    quiet = [11, 23, 42, 57, 80, 99]
    chances[:, quiet] = 0.5 + 0.05 * np.eye(8)[:, 1:7]
    chosen = slb.select_arms(bernoulli(chances), count)
    assert len(chosen) == 7 and set(quiet) < set(chosen)


def test_one_state_needs_one_arm():
    assert len(slb.select_arms(bernoulli([[0.2, 0.5, 0.9]]))) == 1


@pytest.mark.parametrize(
    ("count", "message"),
    [
        (0, "at least 1"),
        (1.5, "whole number"),
        (5, "with 4 arms, count is 5, above the limit of 4"),
        (2, "too few arms.*at least 3 to identify 4 states"),
    ],
)
def test_a_bad_count_is_refused(count, message):
    with pytest.raises(ValueError, match=message):
        slb.select_arms(bernoulli(np.eye(4)), count)


def test_a_size_that_cannot_identify_the_states_is_refused():
    table = np.array([[[1, 0, 0], [1, 0, 0]], [[0, 1, 0], [1, 0, 0]], [[1, 0, 0], [0, 1, 0]]])
    observations = slb.ObservationModel(table, [0, 1, 2])
    with pytest.raises(ValueError, match=r"no 1 arm that can identify the 3 states.*rank 2"):
        slb.select_arms(observations, 1)
    assert slb.select_arms(observations).tolist() == [0, 1]


def test_other_bad_input_is_refused():
    with pytest.raises(ValueError, match=r"rank 2.*state 0 and state 2"):
        slb.select_arms(bernoulli([[0.1, 0.3], [0.9, 0.5], [0.1, 0.3]]))
    with pytest.raises(TypeError, match="ObservationModel, not SwitchingBandit"):
        slb.select_arms(slb.listener_bandit())
    with pytest.raises(ValueError, match="above the limit"):
        slb.select_arms(slb.random_bandit(200, 300, 2, seed=0).observations)


def test_figure_1b_subsets(reference):
    observations = reference("figure_1b").observations
    assert slb.select_arms(observations, 3).tolist() == [2, 4, 7]
    assert ranked(observations, 3)[-1] == (0, 1, 5)
    assert observations.diagnose([2, 4, 7]).sigma_min ** 2 == pytest.approx(1.890, abs=1e-3)
    assert observations.diagnose([0, 1, 5]).sigma_min ** 2 == pytest.approx(0.478, abs=1e-3)


def assert_within_monte_carlo_error(errors, published):
    """Allow three standard errors of the difference from a published mean of ten runs."""
    spread = np.std(errors, ddof=1) * np.sqrt(1 / len(errors) + 1 / 10)
    assert np.mean(errors) == pytest.approx(published, abs=3 * spread)


@pytest.mark.parametrize(
    ("arms", "steps", "published"),
    [
        ((2, 4, 7), 20_000, 0.060),
        ((0, 1, 5), 20_000, 0.131),
        ((2, 4, 7), 70_000, 0.032),
        ((0, 1, 5), 70_000, 0.080),
    ],
)
def test_figure_1b_errors(reference, arms, steps, published):
    bandit = reference("figure_1b")
    runs = (slb.simulate(bandit, RoundRobin(arms), steps, seed=seed) for seed in range(30))
    errors = [error(bandit, bandit.observations, run) for run in runs]
    assert_within_monte_carlo_error(errors, published)


@pytest.mark.parametrize(
    ("name", "published", "independent"),
    [
        ("figure_5_small", [0.012, 0.057, 0.147, 0.329], [0.009, 0.057, 0.158, 0.314]),
        ("figure_5_large", [0.016, 0.081, 0.214], [0.017, 0.082, 0.210, 0.420]),
    ],
)
@pytest.mark.slow
def test_figure_5_errors(reference, name, published, independent):
    """Compare with the authors' results, and with a separate implementation of their method.

    One of the authors' values is not reproduced, and is left out: 0.490, for the large instance at
    level 0.1. The separate implementation has 0.420. On exact pair frequencies, 1,000 perturbations
    give a mean of 0.422 and a standard deviation of 0.040: 0.490 is five standard errors away.
    """
    bandit = reference(name)
    errors = np.empty((4, 10))
    for seed in range(10):
        run = slb.simulate(bandit, RoundRobin(), 10**6, seed=seed)
        for row, level in enumerate([0, 0.02, 0.05, 0.1]):
            assumed = bandit.observations.perturb(level, seed=(seed, row))
            errors[row, seed] = error(bandit, assumed, run)
    for values in (published, independent):
        for row, value in enumerate(values):
            assert_within_monte_carlo_error(errors[row], value)
