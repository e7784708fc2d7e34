"""The formulas of `slb.theory`, against the paper's numbers and against cases done by hand."""

import itertools
import math

import numpy as np
import pytest
import scipy

import slb
from slb import theory

LISTENER = slb.listener_bandit()
SEEN = slb.ObservationModel([[[1, 0]], [[0, 1]]], [0, 1])  # one arm, and O is the identity
# ε = 0.1, π = (3/4, 1/4), λ = ρ = 0.6, and C = 2 from the uniform start.
BY_HAND = slb.SwitchingBandit([[0.9, 0.1], [0.3, 0.7]], SEEN)

WITH_STEPS = [theory.exploration_length, theory.estimation_bound, theory.regret_bound]
EVERY_BOUND = [
    *(lambda bandit, bound=bound: bound(bandit, 3_200) for bound in WITH_STEPS),
    theory.estimator_constants,
    theory.belief_constants,
]


@pytest.fixture
def figure_2a(reference):
    bandit = reference("figure_2a")
    start = slb.stationary_distribution(bandit.transitions)
    return slb.SwitchingBandit(bandit.transitions, bandit.observations, start)


@pytest.mark.parametrize(
    ("horizon", "published"), [(1_000, 702), (2_000, 1_114), (5_000, 2_053), (10_000, 3_259)]
)
def test_shrunk_exploration_is_the_papers(figure_2a, horizon, published):
    length = theory.exploration_length(figure_2a, horizon, delta=0.99, shrunk=True)
    assert math.floor(length) == published


def test_unshrunk_exploration_is_ten_million_steps(figure_2a):
    assert round(theory.exploration_length(figure_2a, 10_000, delta=0.99), -5) == 10_800_000
    assert round(theory.belief_constants(figure_2a, published=True).transitions, -3) == 19_000


def test_published_forms_by_hand():
    lipschitz = 8 * 0.81 / 0.001 + math.sqrt(2)
    root = math.sqrt(2 * (2 + math.log(2 / 0.05)) / (1 - 0.6**2))
    length = (2 * lipschitz * 1_000 / 0.25 * root) ** (2 / 3)
    assert theory.exploration_length(BY_HAND, 1_000) == pytest.approx(length)
    assert theory.regret_bound(BY_HAND, 1_000, published=True) == pytest.approx(2 * length)
    lemma = 2 / 0.25 * root * math.sqrt(2 / 50)  # 100 steps are N = 50 sweeps
    assert theory.estimation_bound(BY_HAND, 100, published=True) == pytest.approx(lemma)


def test_corrected_forms_by_hand():
    constant = 2 * (1 + math.sqrt(2)) * (1 + math.sqrt(2 * math.log(2 / 0.05))) / (0.25 * 0.4)
    assert theory.estimation_bound(BY_HAND, 100) == pytest.approx(constant / 10)
    assert theory.belief_constants(BY_HAND) == pytest.approx((200, math.inf))
    best = 3 * (200 * constant * 1_000 / 2) ** (2 / 3) + 2 + 20
    assert theory.regret_bound(BY_HAND, 1_000) == pytest.approx(best)
    given = 400 + 200 * constant * 1_000 / 20 + 2 + 20
    assert theory.regret_bound(BY_HAND, 1_000, exploration=400) == pytest.approx(given)


def test_constants_for_an_error_in_the_observations():
    coins = slb.ObservationModel([[[0.2, 0.8]], [[0.6, 0.4]]], [0, 1])
    bandit = slb.SwitchingBandit(BY_HAND.transitions, coins)
    assert theory.belief_constants(bandit).observations == pytest.approx(2 / (0.1 * 0.2))
    published = theory.belief_constants(bandit, published=True).observations
    assert published == pytest.approx(4 * 2 * 9**2 / min(0.4, 1 - 0.8))


def test_exploration_from_epsilon_by_hand():
    lipschitz = 8 * 0.81 / 0.001 + math.sqrt(2)
    root = math.sqrt(2 * (10 + math.log(10 / 0.05)) / (1 - 0.8**2))
    length = (2 * lipschitz * 1_000 / 0.1 * root) ** (2 / 3)
    assert theory.exploration_length_from_epsilon(SEEN, 0.1, 1_000) == pytest.approx(length)
    shrunk = theory.exploration_length_from_epsilon(SEEN, 0.1, 1_000, shrunk=True)
    assert shrunk == pytest.approx(length / (10 * lipschitz) ** (2 / 3))


@pytest.mark.parametrize("seed", range(10))
def test_knowing_only_epsilon_means_exploring_longer(seed):
    drawn = slb.random_bandit(3, 2, 4, seed=seed)
    bandit = slb.SwitchingBandit(drawn.transitions, drawn.observations, np.eye(3)[seed % 3])
    blind = theory.exploration_length_from_epsilon(
        bandit.observations, bandit.transitions.min(), 1_000
    )
    assert blind >= theory.exploration_length(bandit, 1_000)


def test_default_exploration_minimises_the_regret_bound():
    found = scipy.optimize.minimize_scalar(
        lambda x: theory.regret_bound(LISTENER, 10**6, exploration=math.exp(x)), bounds=(1, 40)
    )
    assert theory.regret_bound(LISTENER, 10**6) == pytest.approx(found.fun)


@pytest.mark.parametrize("bound", WITH_STEPS)
def test_a_subset_of_arms_is_a_smaller_bandit(bound):
    observations = LISTENER.observations
    fewer = slb.ObservationModel(observations.probabilities[:, [0, 2]], observations.reward_values)
    smaller = bound(slb.SwitchingBandit(LISTENER.transitions, fewer), 800)
    assert bound(LISTENER, 800, arms=["folk", "dance"]) == pytest.approx(smaller)


def test_rewards_scale_the_regret_bound_and_not_the_exploration():
    stars = slb.SwitchingBandit(
        BY_HAND.transitions, slb.ObservationModel(SEEN.probabilities, [-1, 4])
    )
    for published in (False, True):
        unit = theory.regret_bound(BY_HAND, 1_000, published=published)
        assert theory.regret_bound(stars, 1_000, published=published) == pytest.approx(5 * unit)
    assert theory.exploration_length(stars, 1_000) == theory.exploration_length(BY_HAND, 1_000)


@pytest.mark.parametrize("seed", range(5))
def test_dobrushin_coefficient_is_half_the_widest_distance(seed):
    transitions = np.random.default_rng(seed).dirichlet(np.full(5, 0.5), 5)
    widest = max(abs(p - q).sum() for p, q in itertools.combinations(transitions, 2))
    assert theory.dobrushin_coefficient(transitions) == pytest.approx(widest / 2)


def test_estimator_constants_from_the_full_matrices():
    transitions, view = LISTENER.transitions, LISTENER.observations.matrix / 4
    stationary = np.linalg.matrix_power(transitions, 10_000)[0]
    law = np.einsum("a,xa,ab,bc,yc->xy", stationary, view, transitions, transitions, view)
    outer, sigma = (np.linalg.svd(matrix, compute_uv=False)[2] for matrix in (law, view))
    rarest, second = stationary.min(), np.sort(abs(np.linalg.eigvals(transitions)))[1]
    pairs = 4 * 16 / ((4 * sigma) ** 2 * rarest**1.5) * math.sqrt(3 / (1 - second**32))
    spectral = (
        (16 * (8**0.5 + 1) / sigma / rarest**0.5)
        * (3 + 27**0.5 * 21 / outer)
        * (1 + 128**0.5 / rarest**2 / sigma**3 + 256 / rarest**3 / sigma**2)
    )
    assert theory.estimator_constants(LISTENER) == pytest.approx((pairs, spectral))


def test_only_the_spectral_constant_needs_an_invertible_chain():
    pairs, spectral = theory.estimator_constants(slb.SwitchingBandit(np.full((2, 2), 0.5), SEEN))
    assert (pairs, spectral) == (pytest.approx(16), math.inf)


@pytest.mark.parametrize("bound", EVERY_BOUND)
def test_extreme_chains_give_finite_bounds(bound):
    coins = slb.ObservationModel([[[0.2, 0.8]], [[0.6, 0.4]]], [0, 1])
    frozen = slb.SwitchingBandit([[1, 1e-30], [1e-30, 1]], coins)
    lopsided = slb.SwitchingBandit([[1, 1e-30], [0.5, 0.5]], coins)
    single = slb.SwitchingBandit([[1]], slb.ObservationModel([[[0.5, 0.5]]], [0, 1]))
    for bandit in (frozen, lopsided, single):
        assert np.isfinite(bound(bandit)).all()


@pytest.mark.parametrize("bound", EVERY_BOUND)
@pytest.mark.parametrize("transitions", [np.eye(2), [[0, 1], [1, 0]], [[0.5, 0.5], [1, 0]]])
def test_a_zero_in_the_chain_is_refused(bound, transitions):
    with pytest.raises(ValueError, match=r"ε > 0.*the smallest must be at least 1e-30, not 0"):
        bound(slb.SwitchingBandit(transitions, SEEN))


@pytest.mark.parametrize("bound", EVERY_BOUND)
def test_observations_in_place_of_a_bandit_are_refused(bound):
    with pytest.raises(TypeError, match=r"must be a slb\.SwitchingBandit"):
        bound(SEEN)


@pytest.mark.parametrize("bound", WITH_STEPS)
def test_bad_settings_are_refused(bound):
    with pytest.raises(ValueError, match="rank 1, but there are 3 states"):
        bound(LISTENER, 3_200, arms=["hits"])
    for delta in (0, 1, -0.1, 95, math.nan):
        with pytest.raises(ValueError, match="delta"):
            bound(LISTENER, 3_200, delta=delta)
    for steps in (0, 2.5, math.inf):
        with pytest.raises(ValueError, match=r"horizon|steps"):
            bound(LISTENER, steps)


def test_other_refusals():
    with pytest.raises(ValueError, match="multiple of 32, not 1,000"):
        theory.estimation_bound(LISTENER, 1_000)
    with pytest.raises(ValueError, match="exploration must be at least 1"):
        theory.regret_bound(LISTENER, 1_000, exploration=0)
    with pytest.raises(ValueError, match="square"):
        theory.dobrushin_coefficient([[0.5, 0.5]])
    for epsilon in (0, 0.6):
        with pytest.raises(ValueError, match=r"epsilon must be between 1e-30 and 0\.5"):
            theory.exploration_length_from_epsilon(SEEN, epsilon, 1_000)
