"""Each inequality in the appendix of guarantees, and each counterexample in its closing table."""

import itertools
import math

import numpy as np
import pytest
import scipy
from numpy.linalg import matrix_power, norm

import slb
from slb import theory
from slb.model.chain import normalise_rows, second_eigenvalue
from slb.policies import SLEC, RoundRobin

SLACK = 1e-12


def cases(count=300):
    """Yield a seeded generator and a number of states."""
    for seed in range(count):
        yield np.random.default_rng(seed), 2 + seed % 4


def laws(rng, *shape):
    """Draw distributions along the last axis, from nearly certain to nearly uniform."""
    return rng.dirichlet(np.full(shape[-1], rng.choice([0.1, 1, 10])), shape[:-1])


def chain(rng, size):
    """Draw a P with no zeros. Bounds in ε come nearest to failing when ε is large."""
    mixed = rng.uniform(0.01, 0.95)
    return (1 - mixed) * laws(rng, size, size) + mixed / size


def bandit_of(rng, size, n_arms=2):
    probabilities = 0.99 * laws(rng, size, n_arms, size) + 0.01 / size
    observations = slb.ObservationModel(probabilities, np.linspace(-1, 2, size))
    return slb.SwitchingBandit(chain(rng, size), observations, laws(rng, size))


def beliefs(start, transitions, likelihoods):
    """Return the belief before each pull, and after the last."""
    path = [start / start.sum()]
    for likelihood in likelihoods:
        path.append(path[-1] * likelihood / (path[-1] @ likelihood) @ transitions)
    return np.array(path)


# The three tools


def test_a_step_contracts_by_the_dobrushin_coefficient():
    for rng, size in cases():
        matrix, (p, q) = laws(rng, size, size), laws(rng, 2, size)
        rho = theory.dobrushin_coefficient(matrix)
        assert norm((p - q) @ matrix, 1) <= rho * norm(p - q, 1) + SLACK
        assert norm(p - q) <= norm(p - q, 1) / math.sqrt(2) + SLACK


def test_a_common_part_of_the_rows_bounds_the_coefficient():
    for rng, size in cases():
        share = rng.random()
        matrix = share * laws(rng, size) + (1 - share) * laws(rng, size, size)
        assert theory.dobrushin_coefficient(matrix) <= 1 - share + SLACK


def test_worst_cases_from_epsilon():
    for rng, size in cases():
        transitions = chain(rng, size)
        epsilon, rho = transitions.min(), theory.dobrushin_coefficient(transitions)
        assert second_eigenvalue(transitions) - SLACK <= rho <= 1 - size * epsilon + SLACK
        assert slb.stationary_distribution(transitions).min() >= epsilon - SLACK


def test_normalising():
    for rng, size in cases():
        p, q = laws(rng, 2, size)
        mass = rng.uniform(0.01, 2)
        for other in (0, mass * rng.uniform(0.8, 1.2), rng.uniform(0, 5)):
            gap = mass * p - other * q
            assert norm(p - q, 1) <= 2 * norm(gap, 1) / mass + SLACK
            assert norm(p - q) <= (1 + math.sqrt(size)) * norm(gap) / mass + SLACK


def test_one_fair_step_raises_the_mean_cosh_by_a_bounded_factor():
    for rng, size in cases():
        chances, moves = laws(rng, 3), rng.normal(size=(3, size))
        moves -= chances @ moves
        x, h, c = rng.normal(size=size), rng.uniform(0, 2), norm(moves, axis=1).max()
        mean = chances @ np.cosh(h * norm(x + moves, axis=1))
        assert mean <= np.cosh(h * norm(x)) * np.cosh(h * c) * (1 + SLACK)
        assert np.cosh(h * c) <= np.exp((h * c) ** 2 / 2)


@pytest.mark.parametrize("delta", [0.5, 0.05, 0.005])
def test_fair_steps_that_depend_on_the_past_stay_near_zero(delta):
    rng, sums = np.random.default_rng(0), np.zeros((10_000, 3))
    for _ in range(50):
        direction = sums + rng.normal(size=sums.shape)  # mostly along the sum, where it hurts
        direction /= norm(direction, axis=1, keepdims=True)
        sums += rng.choice([-1, 1], (len(sums), 1)) * direction
    assert np.mean(norm(sums, axis=1) > math.sqrt(2 * 50 * math.log(2 / delta))) <= delta


# The error of Algorithm 1


@pytest.mark.parametrize("n_arms", [1, 2])
def test_revisions_and_bias_of_the_counts_are_at_most_c(n_arms):
    length, sweeps = 2 * n_arms**2, 30
    for rng, size in cases(100):
        bandit = bandit_of(rng, size, n_arms)
        transitions = 0.7 * np.eye(size) + 0.3 * bandit.transitions
        table = bandit.observations.probabilities
        c = math.sqrt(2) / (1 - theory.dobrushin_coefficient(transitions) ** (length - 1))
        # The law of a play's two outcomes, given the state in which it begins.
        play = np.einsum("sv,st,tw->svw", table[:, 0], transitions, table[:, -1]).reshape(size, -1)
        ahead = sum(matrix_power(transitions, j * length - 1) for j in range(1, sweeps)) @ play
        forecasts = (np.eye(size**2)[:, None] + ahead).reshape(-1, size**2)
        assert scipy.spatial.distance.pdist(forecasts).max() <= c + SLACK

        visits = sum(bandit.initial @ matrix_power(transitions, k * length) for k in range(sweeps))
        assert norm((visits - sweeps * slb.stationary_distribution(transitions)) @ play) <= c


def test_unmixing_clipping_and_normalising():
    for rng, size in cases():
        bandit = bandit_of(rng, size)
        matrix, stationary = (
            bandit.observations.matrix,
            slb.stationary_distribution(bandit.transitions),
        )
        law = stationary[:, None] * bandit.transitions
        noise = rng.normal(size=(len(matrix),) * 2) * 10 ** rng.uniform(-5, 0)
        inverse = np.linalg.pinv(matrix)
        estimate = inverse @ (matrix @ law @ matrix.T + noise) @ inverse.T
        error = norm(estimate - law)
        assert error <= norm(noise) / bandit.observations.diagnose().sigma_min ** 2
        assert norm(np.maximum(estimate, 0) - law) <= error
        bound = (1 + math.sqrt(size)) * error / stationary.min()
        assert norm(normalise_rows(estimate) - bandit.transitions) <= bound


def test_theorem_1_where_it_says_something():
    seen = slb.ObservationModel([[[0.95, 0.05]], [[0.05, 0.95]]], [0, 1])
    for seed in range(30):
        bandit = slb.SwitchingBandit(chain(np.random.default_rng(seed), 2), seen, [1, 0])
        run = slb.simulate(bandit, RoundRobin(), 100_000, seed=seed)
        fit = slb.estimate_transitions(seen, run.arms, run.rewards, method="pairs")
        assert norm(fit.transitions - bandit.transitions) <= theory.estimation_bound(bandit, 1e5)
    fair = slb.SwitchingBandit(np.full((2, 2), 0.5), seen)
    assert theory.estimation_bound(fair, 1e5) < 0.2


# The error of the belief


def test_the_filter_is_one_reweighting_and_then_a_contracting_chain():
    for rng, size in cases():
        transitions, likelihoods, start = chain(rng, size), laws(rng, 6, size), laws(rng, size)
        backward, product = np.ones(size), np.eye(size)
        for likelihood in likelihoods[::-1]:
            step = normalise_rows(transitions * backward)
            assert theory.dobrushin_coefficient(step) <= 1 - transitions.min() + SLACK
            backward, product = likelihood * (transitions @ backward), step @ product
        expected = beliefs(start, transitions, likelihoods)[-1]
        np.testing.assert_allclose(normalise_rows(start * backward) @ product, expected)


def test_the_filter_forgets():
    for rng, size in cases():
        transitions, likelihoods, (p, q) = chain(rng, size), laws(rng, 12, size), laws(rng, 2, size)
        fading, eta = 2 * (1 - transitions.min()) ** np.arange(13), rng.random()
        near = p * (1 + eta * rng.choice([-1, 1], size))
        for other, factor in ((q, 1), (near, eta)):
            gaps = beliefs(p, transitions, likelihoods) - beliefs(other, transitions, likelihoods)
            assert (norm(gaps, 1, axis=1) <= factor * fading + SLACK).all()


@pytest.mark.parametrize(("wrong_p", "wrong_e"), [(1, 0), (0, 1), (1, 1)])
def test_theorem_2_on_arbitrary_histories(wrong_p, wrong_e):
    for rng, size in cases(150):
        bandit, share = bandit_of(rng, size), 10 ** rng.uniform(-6, -1)
        transitions, table = bandit.transitions, bandit.observations.probabilities
        estimate = transitions + wrong_p * share * (laws(rng, size, size) - transitions)
        assumed = table + wrong_e * share * (laws(rng, *table.shape) - table)
        arms, outcomes = rng.integers(2, size=40), rng.integers(size, size=40)
        truth = beliefs(bandit.initial, transitions, table[:, arms, outcomes].T)
        constants = theory.belief_constants(bandit)
        bound = np.dot(constants, [norm(estimate - transitions), abs(assumed - table).max()])
        fading = 2 * (1 - transitions.min()) ** np.arange(41)
        for start, extra in ((bandit.initial, 0), (np.ones(size), fading)):
            gaps = beliefs(start, estimate, assumed[:, arms, outcomes].T) - truth
            assert (norm(gaps, 1, axis=1) <= bound + extra + SLACK).all()
        assert constants.transitions < theory.belief_constants(bandit, published=True).transitions


# The regret of SL-EC


def test_a_greedy_step_loses_at_most_the_error_of_the_belief():
    for rng, size in cases(1_000):
        means, (belief, estimate) = rng.normal(size=(size, 3)), laws(rng, 2, size)
        loss = (belief @ means).max() - belief @ means[:, (estimate @ means).argmax()]
        assert loss <= np.ptp(means) * norm(belief - estimate, 1)


def test_theorem_3_where_it_says_something():
    """Two nearly visible states and a large ε bring the bound below the trivial Δ T."""
    low, high = [0.99, 0.01], [0.01, 0.99]
    seen = slb.ObservationModel([[low, high], [high, low]], [0, 1])
    bandit = slb.SwitchingBandit([[0.55, 0.45], [0.45, 0.55]], seen)
    horizon, policies = 2_000_000, {"SL-EC": SLEC(500_000, arms=[0])}
    bound = theory.regret_bound(bandit, horizon, exploration=500_000, arms=[0])
    results = slb.compare(bandit, policies, horizon, runs=2, benchmark="history", n_jobs=1)
    assert 0 < results.final_regret["SL-EC"].max() <= bound < 0.98 * horizon


# Where the appendix differs from the paper


def test_rows_that_sum_to_one_can_be_further_apart_than_rows_of_length_one():
    x, y = np.array([1, 0]), np.array([0.9, 0.1])
    assert norm(x / x.sum() - y / y.sum()) > 1.25 * norm(x / norm(x) - y / norm(y))


def test_the_radius_of_p11_is_too_short_for_proposition_e4():
    for rng, _ in cases():
        start, count, delta = rng.uniform(1, 5), rng.integers(1, 10**4), rng.uniform(0.001, 0.9)
        printed = math.sqrt((start + math.log(start / delta)) / count)
        for factor, enough in ((1, False), (math.sqrt(2), True)):
            excess = factor * printed - math.sqrt(start / count)
            assert (start * math.exp(-count * excess**2) <= delta + SLACK) == enough


@pytest.mark.parametrize("n_arms", [1, 2, 3])
def test_plays_of_a_pair_are_one_move_closer_than_a_sweep(n_arms):
    pairs = np.tile(np.argwhere(np.ones((n_arms, n_arms))), (2, 1))
    first, second = 2 * np.flatnonzero((pairs == 0).all(axis=1))
    assert second - (first + 1) == 2 * n_arms**2 - 1


def shift_register(bits):
    """Return the chain that shifts a fair bit into a word, and the number of ones in each word."""
    words = np.arange(2**bits)
    return (2 * words[:, None] % 2**bits == words - words % 2) / 2, np.bitwise_count(words)


def test_a_chain_with_no_second_eigenvalue_can_double_a_variance():
    transitions, ones = shift_register(2)
    assert (matrix_power(transitions, 2) == 1 / 4).all()  # so λ = 0
    assert norm(transitions - 1 / 4, 2) == pytest.approx(1)  # the L²(π) norm, as π is uniform
    totals = [sum(bits[1:]) + sum(bits[:-1]) for bits in itertools.product([0, 1], repeat=11)]
    assert np.var(totals) == pytest.approx((2 - 1 / 10) * 10 * np.var(ones))


def test_proposition_e3_fails_for_that_kind_of_chain():
    """The exact law of how often a five-bit word has more ones than zeros."""
    (transitions, ones), count, excess = shift_register(5), 400, 0.15
    assert (matrix_power(transitions, 5) == 1 / 32).all()
    law = np.zeros((count + 1, 32))
    law[0] = 1 / 32
    for _ in range(count):
        law = np.where(ones > 2, np.roll(law, 1, axis=0), law) @ transitions
    errors = math.sqrt(2) * abs(np.arange(count + 1) / count - 1 / 2)
    assert law[errors >= 1 / math.sqrt(count) + excess].sum() > 10 * math.exp(-count * excess**2)


def test_beliefs_differ_under_the_true_chain_if_their_starts_or_histories_do():
    bandit = slb.listener_bandit()
    calm = slb.SwitchingBandit(bandit.transitions, bandit.observations, [1, 0, 0])
    belief = slb.filter_beliefs(bandit, ["dance"], [1])
    assert abs(belief - slb.filter_beliefs(calm, ["dance"], [1])).sum() > 1
    assert abs(belief - slb.filter_beliefs(bandit, ["hits"], [1])).sum() > 0.9


def test_a_difference_of_maxima_is_not_the_loss():
    means, belief, estimate = np.eye(2), np.array([0.9, 0.1]), np.array([0.1, 0.9])
    assert (belief @ means).max() - (estimate @ means).max() == 0
    loss = (belief @ means).max() - belief @ means[:, (estimate @ means).argmax()]
    assert loss == pytest.approx(0.8)


def test_the_papers_exploration_length_gives_three_times_itself():
    for rng, size in cases(10):
        bandit = bandit_of(rng, size)
        length = theory.exploration_length(bandit, 10**6)
        total = theory.regret_bound(bandit, 10**6, exploration=length, published=True)
        assert total == pytest.approx(3 / 2 * theory.regret_bound(bandit, 10**6, published=True))


def test_an_ergodic_chain_can_have_dobrushin_coefficient_one():
    transitions = np.array([[0, 1, 0], [0, 0, 1], [0.5, 0.5, 0]])
    assert (matrix_power(transitions, 5) > 0).all()
    assert theory.dobrushin_coefficient(transitions) == 1


def test_c_is_not_fixed_by_epsilon():
    """Two chains with one ε and one start have different C = max ν / π."""
    even, lopsided = [[0.9, 0.1], [0.1, 0.9]], [[0.9, 0.1], [0.9, 0.1]]
    ratios = [(0.5 / slb.stationary_distribution(rows)).max() for rows in (even, lopsided)]
    assert ratios == pytest.approx([1, 5])
