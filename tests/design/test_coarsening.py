"""Choosing bins and clusters."""

import itertools

import numpy as np
import pytest
from scipy import stats

import slb

CRITERIA = ["kappa", "sigma_min", "quantile", "width"]


def gaussians(seed, shape=(3, 2), scale=1.0):
    rng = np.random.default_rng(seed)
    means, spreads = rng.normal(size=shape), rng.uniform(0.5, 1.5, shape)
    return slb.ContinuousModel(np.vectorize(stats.norm, [object])(scale * means, scale * spreads))


def scores(tables):
    """κ and σ_min from their definitions, for a stack of tables of shape (S, I, V)."""
    matrices = tables.reshape(*tables.shape[:2], -1).mT
    left, singular, _ = np.linalg.svd(matrices, full_matrices=False)
    noise = ((left / singular[:, None].clip(1e-30)) ** 2).sum(axis=2)
    kappa = (matrices.mean(axis=2) * noise).sum(axis=1)
    return np.where(singular[:, -1] > 1e-10, kappa, np.inf), singular[:, -1]


def best_on_grid(model, grid, bins):
    below = np.array([[law.cdf(grid) for law in row] for row in model.distributions])
    choices = np.array(list(itertools.combinations(range(len(grid)), bins - 1)))
    kappa, sigma = scores(np.moveaxis(np.diff(below[:, :, choices], prepend=0, append=1), 2, 0))
    return kappa.min(), sigma.max()


def diagnosis(model, bins, criterion="kappa"):
    return model.discretise(slb.choose_splits(model, bins, criterion)).diagnose()


@pytest.mark.parametrize("seed", range(5))
def test_both_searches_match_brute_force(seed):
    model = gaussians(seed)
    kappa, sigma = best_on_grid(model, np.linspace(-4, 4, 35), 4)
    assert diagnosis(model, 4).kappa <= kappa * 1.001
    assert diagnosis(model, 4, "sigma_min").sigma_min >= sigma * 0.999


@pytest.mark.parametrize("criterion", CRITERIA)
def test_a_symmetric_pair_is_split_in_the_middle(criterion):
    model = slb.ContinuousModel([[stats.norm(1, 2)], [stats.norm(4, 2)]])
    assert slb.choose_splits(model, 2, criterion) == pytest.approx([2.5], abs=2e-3)


def test_quantiles_and_widths_have_closed_forms():
    model = slb.ContinuousModel([[stats.uniform(0, 1)], [stats.uniform(0, 3)]])
    assert slb.choose_splits(model, 4, "quantile") == pytest.approx([0.375, 0.75, 1.5])
    assert slb.choose_splits(model, 4, "width") == pytest.approx([0.75, 1.5, 2.25])


@pytest.mark.parametrize("criterion", CRITERIA)
def test_splits_are_repeatable_and_follow_the_units(criterion):
    splits = slb.choose_splits(gaussians(0), 3, criterion)
    assert splits.tolist() == slb.choose_splits(gaussians(0), 3, criterion).tolist()
    for scale in (1e-3, 1e3):
        scaled = slb.choose_splits(gaussians(0, scale=scale), 3, criterion)
        assert scaled / scale == pytest.approx(splits, abs=0.01)


def test_scales_a_million_apart_in_one_model():
    # Only the narrow arm tells state 0 from 1, and only the wide one tells 0 from 2.
    centres = [(0, 0), (2, 0), (0, 2)]
    model = slb.ContinuousModel(
        [[stats.norm(a * 1e-3, 1e-3), stats.norm(b * 1e3, 1e3)] for a, b in centres]
    )
    kappa, sigma = best_on_grid(model, np.sort(np.outer([1e-3, 1e3], np.r_[-2:4:40j]).ravel()), 3)
    assert diagnosis(model, 3).kappa <= kappa * 1.001
    assert diagnosis(model, 3, "sigma_min").sigma_min >= sigma * 0.999
    splits = slb.choose_splits(model, 8, "quantile")
    assert model.discretise(splits).probabilities.mean(axis=(0, 1)) == pytest.approx([1 / 8] * 8)


def test_discrete_distributions():
    model = slb.ContinuousModel([[stats.poisson(rate)] for rate in (1, 4, 9)])
    assert diagnosis(model, 4).kappa == pytest.approx(best_on_grid(model, np.arange(25), 4)[0])
    mixture = stats.poisson.cdf(np.arange(30)[:, None], [1, 4, 9]).mean(axis=1)
    expected = mixture.searchsorted(np.arange(1, 9) / 9)
    assert slb.choose_splits(model, 3, "quantile").tolist() == expected[[2, 5]].tolist()
    with pytest.raises(ValueError, match="reward 0 is so common"):
        slb.choose_splits(model, 20, "quantile")
    coins = slb.ContinuousModel([[stats.bernoulli(0.2)], [stats.bernoulli(0.7)]])
    assert coins.discretise(slb.choose_splits(coins, 2)).outcomes([0, 1]).tolist() == [0, 1]
    with pytest.raises(ValueError, match="only 2 values, too few for 3 bins"):
        slb.choose_splits(coins, 3)


def test_as_few_bins_as_can_identify_the_states():
    assert diagnosis(gaussians(0, (5, 1)), 5).identifies
    assert diagnosis(gaussians(0, (5, 1)), 5, "sigma_min").identifies
    assert diagnosis(gaussians(0, (1, 2)), 1).identifies


def test_finer_bins_shrink_sigma_min_but_not_the_information():
    coarse, fine = (diagnosis(gaussians(0), bins, "quantile") for bins in (8, 128))
    assert fine.sigma_min < coarse.sigma_min / 3
    assert fine.kappa < coarse.kappa


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((2,), "too few bins.*at least 3"),
        ((0,), "at least 1"),
        ((3.5,), "whole number"),
        ((10**6,), "above the limit"),
        ((4, "entropy"), "criterion must be one of.*'entropy'"),
    ],
)
def test_bad_requests_for_splits(arguments, message):
    with pytest.raises(ValueError, match=message):
        slb.choose_splits(gaussians(0, (5, 2)), *arguments)


def test_hopeless_or_wrong_models_are_refused():
    twins = slb.ContinuousModel([[stats.norm(mean)] for mean in (0, 1, 0)])
    for criterion in ("kappa", "sigma_min"):
        with pytest.raises(ValueError, match=r"no 4 bins.*rank 2.*state 0 and state 2"):
            slb.choose_splits(twins, 4, criterion)
    with pytest.raises(ValueError, match=r"rank 2.*state 0 and state 2"):
        slb.choose_clusters(twins.discretise([-1, 0, 1]), 3)
    with pytest.raises(TypeError, match="ContinuousModel"):
        slb.choose_splits(slb.listener_bandit().observations, 3)
    with pytest.raises(TypeError, match="ObservationModel"):
        slb.choose_clusters(twins, 3)
    with pytest.raises(ValueError, match="above the limit"):
        slb.choose_clusters(slb.random_bandit(5, 5, 10_000, seed=0).observations, 10)


def test_clusters_come_close_to_the_best_of_all_partitions():
    members = np.eye(3)[[(0, *rest) for rest in itertools.product(range(3), repeat=7)]]
    ratios = []
    for seed in range(12):
        table = np.random.default_rng(seed).dirichlet(np.ones(8), (3, 2))
        observations = slb.ObservationModel(table, range(8))
        groups = slb.choose_clusters(observations, 3)
        assert list(dict.fromkeys(groups)) == [0, 1, 2]
        best = scores(table @ members[members.any(axis=1).all(axis=1), None])[0].min()
        ratios.append(observations.cluster(groups).diagnose().kappa / best)
    assert np.median(ratios) == pytest.approx(1)
    assert max(ratios) < 1.1


@pytest.mark.parametrize("copies", [4, 50])
def test_outcomes_that_say_the_same_are_put_together(copies):
    rng = np.random.default_rng(0)
    kinds = rng.permutation(np.repeat(np.arange(3), copies))
    table = (0.1 + 0.7 * np.eye(3))[:, None, kinds] / copies
    groups = slb.choose_clusters(slb.ObservationModel(table, range(len(kinds))), 3)
    assert np.array_equal(groups[:, None] == groups, kinds[:, None] == kinds)


def test_ten_clusters_of_a_hundred_outcomes_beat_equal_runs():
    observations = slb.random_bandit(5, 10, 100, seed=0).observations
    chosen = observations.cluster(slb.choose_clusters(observations, 10))
    assert chosen.n_outcomes == 10
    assert chosen.diagnose().kappa < observations.cluster(np.arange(100) // 10).diagnose().kappa


def test_the_extreme_counts_of_groups():
    assert slb.choose_clusters(slb.listener_bandit().observations, 3).tolist() == [0, 1, 2]
    one_state = slb.random_bandit(1, 2, 4, seed=0).observations
    assert slb.choose_clusters(one_state, 1).tolist() == [0, 0, 0, 0]


def test_bad_groups_are_refused():
    observations = slb.random_bandit(5, 2, 6, seed=0).observations
    for count, message in [
        (2, "too few groups.*at least 3"),
        (7, "6 outcomes, count is 7"),
        (0, "at least 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            slb.choose_clusters(observations, count)
    for groups, message in [
        ([0, 1, 2], "3 entries, but the model has 6 outcomes"),
        ([0, 0, 0, 1, 1, 1], "too few groups"),
        ([0, 0, 1, 1, 3, 3], "no gaps"),
    ]:
        with pytest.raises(ValueError, match=message):
            observations.cluster(groups)


@pytest.mark.study
def test_chosen_splits_and_clusters_lower_the_error_of_algorithm_1():
    """The instances are the first 24 seeds, whatever they give. Some of them are losses."""
    ratios = []
    for seed in range(24):
        model, transitions = gaussians(seed), slb.random_bandit(3, 2, 2, seed=seed).transitions
        fine = model.discretise(slb.choose_splits(model, 40, "width"))
        designs = [
            model.discretise(slb.choose_splits(model, 3)),
            model.discretise(slb.choose_splits(model, 3, "quantile")),
            fine.cluster(slb.choose_clusters(fine, 4)),
            fine.cluster(np.arange(40) // 10),
        ]
        world, errors = slb.SwitchingBandit(transitions, fine), np.zeros(4)
        for repeat in range(10):
            run = slb.simulate(world, slb.policies.RoundRobin(), 20_000, seed=(seed, repeat))
            for k, design in enumerate(designs):
                fit = slb.estimate_transitions(design, run.arms, run.rewards, method="pairs")
                errors[k] += np.linalg.norm(fit.transitions - transitions)
        ratios.append(errors[::2] / errors[1::2])
    splits, clusters = stats.gmean(ratios)
    assert splits <= 0.9
    assert clusters <= 0.9
