import numpy as np
import pytest
from scipy.spatial.distance import cdist

from slb.movielens import GENRES, bandit_from_counts, cluster_users, rating_counts, superuser_bandit

STARS = np.arange(1, 6)
COUNTS = rating_counts()


@pytest.fixture(scope="module")
def labels():
    return cluster_users(COUNTS)


def value_of_the_state(bandit):
    means = bandit.observations.means
    stationary = np.linalg.matrix_power(bandit.transitions, 10_000)[0]
    return stationary @ means.max(axis=1) - (stationary @ means).max()


def test_the_default_bandit_is_the_three_steps_in_turn(labels):
    bandit, stepwise = superuser_bandit(contrast=2), bandit_from_counts(COUNTS, labels, contrast=2)
    observations = bandit.observations
    np.testing.assert_array_equal(observations.probabilities, stepwise.observations.probabilities)
    np.testing.assert_allclose(observations.reward_values, [0.2, 0.4, 0.6, 0.8, 1])
    assert tuple(observations.arm_names) == GENRES
    assert observations.state_names[4] == "superuser 4"
    assert np.linalg.matrix_rank(observations.matrix) == 5


@pytest.mark.parametrize("seed", range(3))
def test_planted_groups_are_found_and_ordered_by_generosity(seed):
    rng = np.random.default_rng(seed)
    laws = np.array([[5, 2, 1, 1, 1], [1, 1, 6, 1, 1], [1, 1, 1, 2, 5]]) / 10
    truth = rng.integers(3, size=90)
    counts = rng.multinomial(20, laws[truth][:, None], size=(90, 18))
    np.testing.assert_array_equal(cluster_users(counts, 3, seed=seed), truth)
    found = bandit_from_counts(counts, truth).observations.probabilities
    np.testing.assert_allclose(found.mean(axis=1), laws, atol=0.02)


@pytest.mark.parametrize(("superusers", "seed"), [(2, 1), (5, 2), (5, 3), (8, 4), (20, 5)])
def test_superusers_are_large_and_in_order_of_generosity(superusers, seed):
    labels = cluster_users(COUNTS, superusers, seed=seed)
    assert np.bincount(labels, minlength=superusers).min() >= 671 // (5 * superusers)
    by_stars = [COUNTS[labels == state].sum(axis=(0, 1)) for state in range(superusers)]
    assert (np.diff([np.average(STARS, weights=weights) for weights in by_stars]) > 0).all()


def test_two_eccentric_users_do_not_become_a_superuser():
    rng = np.random.default_rng(0)
    laws = np.array([[0, 0, 4, 5, 1], [0, 0, 3, 4, 3]]) / 10
    counts = rng.multinomial(30, laws[np.arange(100) % 2][:, None], size=(100, 18))
    counts[:2] = [200, 0, 0, 0, 0]
    assert np.bincount(cluster_users(counts, 2)).min() >= 10


def test_users_who_are_all_alike_cannot_be_split():
    with pytest.raises(ValueError, match="no way to form 2 superusers"):
        cluster_users(np.ones((30, 18, 5)), 2)


def test_the_table_is_each_superusers_histogram(labels):
    table = bandit_from_counts(COUNTS, labels).observations.probabilities
    assert table.min() > 0
    for state in range(5):
        pooled = COUNTS[labels == state].sum(axis=0)
        ratings = pooled.sum(axis=1, keepdims=True)
        # Smoothing with five ratings moves a share by at most 5 / (n + 5).
        assert (np.abs(table[state] - pooled / ratings) <= 5 / (ratings + 5)).all()


def test_switches_follow_cosine_similarity_and_are_rare(labels):
    bandit = bandit_from_counts(COUNTS, labels)
    profiles = bandit.observations.probabilities.reshape(5, -1)
    ratios = bandit.transitions / (1 - cdist(profiles, profiles, "cosine"))
    elsewhere = ratios[~np.eye(5, dtype=bool)].reshape(5, 4)
    np.testing.assert_allclose(elsewhere / elsewhere[:, :1], 1)
    np.testing.assert_allclose(bandit.transitions.diagonal(), 0.98, atol=0.003)


def test_contrast_tilts_by_the_residual_of_an_additive_fit(labels):
    measured, tilted = (bandit_from_counts(COUNTS, labels, contrast=c) for c in (0, 3))
    stars = 5 * measured.observations.means.ravel()
    effects = np.hstack([np.repeat(np.eye(5), 18, axis=0), np.tile(np.eye(18), (5, 1))])
    residual = stars - effects @ np.linalg.lstsq(effects, stars)[0]
    log_ratio = np.log(tilted.observations.probabilities / measured.observations.probabilities)
    np.testing.assert_allclose(np.diff(log_ratio).reshape(90, 4).T, [3 * residual] * 4, atol=1e-9)
    np.testing.assert_array_equal(tilted.transitions, measured.transitions)


def test_the_state_is_worth_little_until_tastes_are_exaggerated(labels):
    bandits = [bandit_from_counts(COUNTS, labels, contrast=c) for c in (0, 3, 10, 1e6)]
    none, some, much, extreme = map(value_of_the_state, bandits)
    assert 0 <= none < 0.015 < some < 0.1 < much < extreme


def test_one_superuser_never_switches():
    assert superuser_bandit(superusers=1).transitions.tolist() == [[1.0]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: superuser_bandit(superusers=0), "superusers.* 0"),
        (lambda: superuser_bandit(superusers=2.5), "superusers.* 2.5"),
        (lambda: superuser_bandit(superusers=1000), "superusers.* 1,?000"),
        (lambda: cluster_users(COUNTS[:8], 3), "8 users are too few for 3 superusers"),
        (lambda: cluster_users(COUNTS[:, :17]), r"shape.*\(671, 17, 5\)"),
        (lambda: cluster_users(COUNTS - 1), "negative, but one is -1"),
        (lambda: bandit_from_counts(COUNTS, [0, 1]), r"shape \(2,\), but there are 671"),
        (lambda: bandit_from_counts(COUNTS[:2], [1, 2]), r"from 0 with no gap, not \[1 2\]"),
        (lambda: bandit_from_counts(COUNTS[:2], [0, 1], contrast=np.nan), "contrast.*nan"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
