"""Each inequality in the proofs of Theorems 4 and 5, and the policy that the second is about."""

import functools
import itertools
import math

import numpy as np
import pytest
from oracles import bernoulli, dirichlet_bandit, enumerate_paths, likelihoods
from scipy import integrate, special, stats

import slb
from slb.policies import RoundRobin, SquareCB

SLACK = 1e-12


def divergence(p, q):
    return special.rel_entr(p, q).sum(axis=-1)


def coin(x):
    return np.stack([x, 1 - x], axis=-1)


def grid(m):
    return np.sin((np.arange(m) + 0.5) * np.pi / (2 * m)) ** 2


def grid_surprise(horizon, m):
    return math.log(2 * m**2) + math.pi**2 * horizon / m**2


def grid_mixture(model, m, arms, rewards):
    """The chance of a log under the prior, by enumerating chains and paths."""
    chains = ([[1 - p, p], [q, 1 - q]] for p, q in itertools.product(grid(m), repeat=2))
    bandits = (slb.SwitchingBandit(chain, model, [0.5, 0.5]) for chain in chains)
    return np.mean([enumerate_paths(bandit, arms, rewards)[1] for bandit in bandits])


def chances(guesses, gamma):
    found = 1 / (len(guesses) + gamma * (guesses.max() - guesses))
    found[guesses.argmax()] += 1 - found.sum()
    return found


def test_lemma_5():
    for seed in range(300):
        rng = np.random.default_rng(seed)
        p, q = rng.dirichlet(np.full(2 + seed % 4, rng.choice([0.3, 30])), 2)
        x, y = p[p > q].sum(), q[p > q].sum()
        merged = divergence(coin(x), coin(y))
        assert (p - q) @ rng.random(len(p)) <= x - y + SLACK
        assert 2 * (x - y) ** 2 - SLACK <= merged <= divergence(p, q) + SLACK
        assert merged <= (x - y) ** 2 / (y * (1 - y)) * (1 + 1e-9) + SLACK
        for end in np.array([0.0, 1.0]):
            assert 2 * (end - y) ** 2 <= divergence(coin(end), coin(y))
            assert divergence(coin(end), coin(y)) <= (end - y) ** 2 / (y * (1 - y)) * (1 + 1e-6)
        draws = 2 + seed % 3
        many = (functools.reduce(np.kron, [law] * draws) for law in (p, q))
        assert divergence(*many) == pytest.approx(draws * divergence(p, q))


@pytest.mark.parametrize("horizon", [1, 2, 3, 10, 100, 1_000])
def test_theorem_4_against_the_best_policy_for_its_two_worlds(horizon):
    bias = 1 / (6 * math.sqrt(horizon))
    single = divergence(coin(0.5 + bias), coin(0.5 - bias))
    assert single <= 4 * bias**2 / (0.25 - bias**2) <= 18 * bias**2 + SLACK <= 0.5 / horizon + 1e-9
    row = coin(0.5 + bias)
    world = slb.SwitchingBandit([row, row], bernoulli(np.eye(2)), row)
    wrong = slb.compare(world, {"it": RoundRobin([1])}, horizon, runs=1, benchmark="history")
    assert wrong.final_regret["it"][0] == pytest.approx(2 * bias * horizon)
    assert row.min() >= 1 / 3 - SLACK
    least = 0  # the mean regret over the two worlds, of guessing the likelier one
    for seen in range(horizon):
        plus, minus = (stats.binom.pmf(range(seen + 1), seen, 0.5 + b) for b in (bias, -bias))
        assert np.minimum(plus, minus).sum() >= 0.5
        least += bias * np.minimum(plus, minus).sum()
    assert math.sqrt(horizon) / 12 <= least <= math.sqrt(horizon) / 6 + SLACK


@pytest.mark.parametrize("size, horizon", [(2, 1), (2, 2), (2, 9), (3, 2), (3, 6), (4, 4)])
def test_lemma_6_the_flat_prior_on_every_path_against_its_likeliest_chain(size, horizon):
    total, surprise = 0, size * (size - 1) * math.log(horizon) + math.log(size)
    for path in itertools.product(range(size), repeat=horizon):
        counts = np.zeros((size, size))
        np.add.at(counts, (np.array(path[:-1], int), np.array(path[1:], int)), 1)
        rows = counts.sum(axis=1)
        mixture = special.factorial(counts).prod(axis=1) / special.poch(size, rows)
        best = (counts / np.maximum(rows, 1)[:, None]) ** counts
        assert (mixture * special.comb(rows + size - 1, size - 1) >= best.prod(1) - SLACK).all()
        assert (special.comb(rows + size - 1, size - 1) <= horizon ** (size - 1)).all()
        assert mixture.prod() / size >= math.exp(-surprise) * best.prod() - SLACK
        total += mixture.prod() / size
    assert total == pytest.approx(1)


def test_lemma_6_dirichlets_integral():
    area, _ = integrate.dblquad(lambda y, x: x**2 * y * (1 - x - y) ** 3, 0, 1, 0, lambda x: 1 - x)
    assert 2 * area == pytest.approx(special.factorial([2, 1, 3]).prod() / special.poch(3, 6))


@pytest.mark.parametrize("m", [1, 2, 3, 10, 100])
def test_lemma_6_the_grid(m):
    h, angles, psi = np.pi / (4 * m), np.arcsin(grid(m) ** 0.5), np.linspace(0, np.pi / 2, 2_001)
    phi = angles[abs(psi[:, None] - angles).argmin(axis=1)]
    apart, double = abs(np.sin(psi - phi)), np.sin(2 * phi)
    assert (apart <= np.sin(h) + SLACK).all() and (np.sin(h) <= double).all()
    assert abs(np.sin(psi) ** 2 - np.sin(phi) ** 2) == pytest.approx(apart * np.sin(psi + phi))
    assert (apart * np.sin(psi + phi) <= h * (double + apart)).all()
    assert (h * (double + apart) <= 2 * h * double).all()
    nearest = divergence(coin(np.linspace(0, 1, 2_001))[:, None], coin(grid(m))).min(axis=1)
    assert nearest.max() <= math.pi**2 / m**2
    for moves in 1, 7, m**2:  # one row, with every count of departures
        left = np.arange(moves + 1)
        mixture = special.logsumexp(stats.binom.logpmf(left[:, None], moves, grid(m)), axis=1)
        best = stats.binom.logpmf(left, moves, left / moves)
        assert (best - mixture).max() <= math.pi**2 * moves / m**2


def test_lemma_7():
    closest = 0
    for seed in range(3_000):
        rng, n_arms = np.random.default_rng(seed), 1 + seed % 5
        guesses, gamma = rng.random(n_arms) ** 3, 10 ** rng.uniform(-1, 4)
        p = chances(guesses, gamma)
        gaps, star = guesses.max() - guesses, rng.integers(n_arms)
        assert p[guesses.argmax()] >= 1 / n_arms - SLACK and (p * gaps <= 1 / gamma).all()
        assert (1 / p <= (n_arms + gamma * gaps) * (1 + SLACK)).all()
        w, e = p - np.eye(n_arms)[star], rng.normal(size=n_arms)
        assert (guesses - e)[star] - p @ (guesses - e) == pytest.approx(
            p @ gaps - gaps[star] + w @ e
        )
        assert (w * e <= w**2 / (gamma * p) + gamma * p * e**2 / 4).all()
        assert (w**2 / p).sum() == pytest.approx(1 / p[star] - 1, abs=1e-9)
        worst = 2 * w / (gamma * p)  # the errors that make that an equality
        for truths in rng.random(n_arms), guesses - worst:
            excess = truths.max() - p @ truths - gamma / 4 * p @ (guesses - truths) ** 2
            closest = max(closest, excess * gamma / (2 * n_arms))
    assert 0.7 < closest <= 1


def test_theorem_5_over_every_history_and_the_policy_is_the_theorems():
    """Walk the whole tree, with the package's rule beside a posterior found by enumeration."""
    horizon, m, rng = 3, 2, np.random.default_rng(0)
    model = bernoulli([[0.5, 0.95], [0.4, 0.1]])
    bandit = slb.SwitchingBandit([[1, 0], [0.6, 0.4]], model, [0, 1])  # outside Theorem 3
    surprise = grid_surprise(horizon, m)
    gamma, totals = 4 * math.sqrt(2 * horizon / surprise), np.zeros(4)

    def walk(arms, rewards, weight):
        policy = SquareCB()
        policy.start(model, horizon, rng)
        for step in zip(arms, rewards, strict=True):
            policy.update(*step)
        logs = [[([*arms, a], [*rewards, v]) for v in (0, 1)] for a in (0, 1)]
        true = np.array([[enumerate_paths(bandit, *log)[1] for log in row] for row in logs])
        mixed = np.array([[grid_mixture(model, m, *log) for log in row] for row in logs])
        assert np.log(true / mixed).max() <= surprise
        if len(arms) + 1 == horizon:
            last = true / true.sum(axis=1, keepdims=True) * np.log(true / mixed)
        true, mixed = (x / x.sum(axis=1, keepdims=True) for x in (true, mixed))
        rule, p = policy._run.driver.rule, chances(mixed[:, 1], gamma)
        assert rule.belief @ model.means == pytest.approx(mixed[:, 1], abs=1e-12)
        assert rule.gamma == pytest.approx(gamma)
        step = [true[:, 1].max() - true[:, 1], (true - mixed)[:, 1] ** 2, divergence(true, mixed)]
        totals[:3] += weight * np.array(step) @ p
        if len(arms) + 1 == horizon:
            totals[3] += weight * p @ last.sum(axis=1)
        else:
            for a, v in itertools.product((0, 1), repeat=2):
                walk(*logs[a][v], weight * p[a] * true[a, v])

    walk([], [], 1)
    regret, squares, divergences, excess = totals
    assert 0 < 2 * squares <= divergences == pytest.approx(excess)
    assert regret <= 4 * horizon / gamma + gamma / 4 * squares <= math.sqrt(2 * horizon * surprise)


def test_arms_are_drawn_by_their_inverse_gaps():
    means = np.array([0.55, 0.6, 0.1, 0.4])
    policy = SquareCB(gamma=20)
    policy.start(bernoulli([means, means]), 10, np.random.default_rng(0))
    shares = np.bincount([policy.act() for _ in range(10_000)]) / 10_000
    assert shares == pytest.approx([1 / 5, 1 - 1 / 5 - 1 / 14 - 1 / 8, 1 / 14, 1 / 8], abs=0.015)


@pytest.mark.parametrize("seed", range(4))
def test_lemma_6_on_outcomes_with_the_flat_prior(seed):
    bandit, horizon = dirichlet_bandit(seed, n_states=2, zeros=seed % 2), 60
    run, model = slb.simulate(bandit, RoundRobin(), horizon, seed=seed), bandit.observations
    nodes, weights = special.roots_sh_legendre(horizon // 2)  # exact for these polynomials
    p, q = np.meshgrid(nodes, nodes)
    first = second = np.outer(weights, weights) / 2
    for in_first, in_second in likelihoods(model, run.arms, run.rewards):
        first, second = first * in_first, second * in_second
        first, second = first * (1 - p) + second * q, first * p + second * (1 - q)
    excess = slb.log_likelihood(bandit, run.arms, run.rewards) - np.log((first + second).sum())
    assert excess <= 2 * math.log(horizon) + math.log(2)


@pytest.mark.parametrize("seed", range(4))
def test_theorem_5_where_it_says_something(seed):
    chain, horizon = dirichlet_bandit(seed, n_states=2, zeros=seed % 2).transitions, 2_500
    bandit = slb.SwitchingBandit(chain, bernoulli([[0.9, 0.5, 0.05], [0.5, 0.9, 0.05]]))
    field = {"it": SquareCB(), "blind": RoundRobin()}
    regret = slb.compare(bandit, field, horizon, runs=4, benchmark="history").final_regret.mean()
    assert regret["it"] < math.sqrt(3 * horizon * grid_surprise(horizon, 50)) < regret["blind"]


def test_the_units_of_reward_make_no_difference():
    bandit = dirichlet_bandit(0, n_states=2)
    model = bandit.observations
    scaled = slb.ObservationModel(model.probabilities, 64 * model.reward_values + 1_000)
    twin = slb.SwitchingBandit(bandit.transitions, scaled, bandit.initial)
    first, second = (slb.simulate(b, SquareCB(), 500, seed=0).arms for b in (bandit, twin))
    assert np.array_equal(first, second)


def test_what_it_cannot_do_exactly_is_refused():
    with pytest.raises(ValueError, match="for two states, but the model has 3"):
        slb.simulate(slb.listener_bandit(), SquareCB(), 10, seed=0)
    with pytest.raises(ValueError, match="250,000"):
        slb.simulate(dirichlet_bandit(0, n_states=2), SquareCB(), 10**6, seed=0)
