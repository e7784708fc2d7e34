"""The spectral estimator, against exact moments and the models that made its logs."""

import numpy as np
import pytest

import slb
from slb.estimation.spectral import Moments, count_triples, decompose

LISTENER = slb.listener_bandit()
RANK_TWO = [[0.9, 0.05, 0.05], [0.05, 0.475, 0.475], [0.05, 0.475, 0.475]]


def dirichlet_bandit(seed, sizes=(3, 4, 5), stickiness=0.0):
    rng, (n_states, n_arms, n_outcomes) = np.random.default_rng(seed), sizes
    chain = rng.dirichlet(np.ones(n_states), n_states)
    table = rng.dirichlet(np.ones(n_outcomes), (n_states, n_arms))
    return slb.SwitchingBandit(
        stickiness * np.eye(n_states) + (1 - stickiness) * chain,
        slb.ObservationModel(table, np.linspace(0, 1, n_outcomes)),
    )


def exact_moments(bandit):
    """The law of the first three symbols, which need not be stationary."""
    model, chain = bandit.observations, bandit.transitions
    views = model.matrix / model.n_arms
    law = np.einsum("r,rs,st,ir,js,kt->ijk", bandit.initial, chain, chain, views, views, views)
    triples = np.indices(law.shape).reshape(3, -1)
    return Moments(triples, law.ravel(), model.n_arms, model.n_outcomes)


def random_log(bandit, steps, seed=0):
    run = slb.simulate(bandit, slb.policies.EpsilonGreedy(1), steps, seed=seed)
    return run.arms, run.rewards


def errors(estimate, truth):
    matched = slb.match_states(estimate, truth)
    return (
        np.linalg.norm(matched.transitions - truth.transitions),
        np.linalg.norm(matched.observations.probabilities - truth.observations.probabilities),
    )


@pytest.mark.parametrize("sizes", [(1, 1, 1), (1, 2, 3), (2, 1, 2), (3, 4, 5), (5, 3, 4)])
@pytest.mark.parametrize("seed", range(4))
def test_exact_moments_give_the_model(sizes, seed):
    truth = dirichlet_bandit(seed, sizes, stickiness=0.5)
    chain, table = decompose(exact_moments(truth), sizes[0], np.random.default_rng(seed))
    model = slb.ObservationModel(table, truth.observations.reward_values)
    assert max(errors(slb.SwitchingBandit(chain, model), truth)) < 1e-9


@pytest.mark.parametrize("chain", [RANK_TWO, np.full((3, 3), 1 / 3)])
def test_a_singular_chain_is_refused(chain):
    bandit = slb.SwitchingBandit(chain, LISTENER.observations)
    with pytest.raises(ValueError, match="P is singular"):
        decompose(exact_moments(bandit), 3, np.random.default_rng(0))

    refusals = 0
    for seed in range(40):
        try:
            slb.estimate_model(*random_log(bandit, 20_000, seed), 3, seed=0)
        except ValueError as error:
            refusals += "P is singular" in str(error)
    assert refusals >= 36


def test_short_logs_of_invertible_chains_get_an_estimate():
    for seed in range(10):
        slb.estimate_model(*random_log(dirichlet_bandit(0), 100_000, seed), 3, seed=0)
        estimate = slb.estimate_model(*random_log(LISTENER, 10_000, seed), 3, seed=0)
        assert errors(estimate, LISTENER)[0] < 0.5


@pytest.mark.slow
def test_the_error_falls_with_the_root_of_the_steps():
    truth = dirichlet_bandit(0, stickiness=0.7)

    def median_errors(steps):
        logs = (random_log(truth, steps, seed) for seed in range(5))
        return np.median([errors(slb.estimate_model(*log, 3, seed=0), truth) for log in logs], 0)

    short, long = median_errors(100_000), median_errors(1_000_000)
    assert 0.05 < short[0] < 0.15 and 0.012 < long[0] < 0.04
    assert (long < short / 2).all()


def test_no_triple_spans_two_sequences():
    seen = slb.ObservationModel(np.eye(2)[:, None], [0, 1])
    rewards = np.tile([0, 0, 0, 1, 1, 1], 50)
    estimate = slb.estimate_model(np.zeros(300, int), rewards, 2, seed=0, lengths=[3] * 100)
    assert max(errors(estimate, slb.SwitchingBandit(np.eye(2), seen))) < 1e-9


def test_triples_are_counted_with_their_weights():
    outcomes = np.array([0, 1, 0, 1, 0, 0])
    moments = count_triples(np.zeros(6, int), outcomes, np.array([1.0, 4, 3, 0]), 1, 2)
    assert moments.triples.T.tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    assert moments.shares.tolist() == [1 / 8, 4 / 8, 3 / 8]
    assert moments.pairs(1, 2).tolist() == [[0, 0.5], [0.5, 0]]


def test_names_and_rounding_change_nothing():
    arms, rewards = random_log(LISTENER, 50_000)
    names = np.array(LISTENER.observations.arm_names)[arms]
    noisy = rewards + 1e-16 * (np.arange(len(arms)) % 3)
    named = slb.estimate_model(list(names), noisy, 3, seed=1)
    assert named.observations.arm_names == ("dance", "folk", "hits", "piano")
    plain = slb.estimate_model(arms, rewards, 3, seed=0)
    assert errors(named, LISTENER) == pytest.approx(errors(plain, LISTENER), abs=1e-8)
    assert np.isfinite(slb.log_likelihood(named, names, rewards))


@pytest.mark.parametrize("policy", [slb.policies.RoundRobin(), slb.policies.SlidingWindowUCB(30)])
def test_pulls_that_are_not_random_are_refused(policy):
    run = slb.simulate(LISTENER, policy, 30_000, seed=0)
    with pytest.raises(ValueError, match="uniformly at random"):
        slb.estimate_model(run.arms, run.rewards, 3, seed=0)


@pytest.mark.parametrize(
    ("arms", "rewards", "n_states", "message"),
    [
        ([0, 0], [0, 1], 2, "at least 3 steps"),
        ([0, 0, 0], [0, 1], 2, "each of 2 steps, not 3"),
        ([0, 0, 0], [0, 1, np.inf], 2, "step 2"),
        ([0, 0, 0], [0, 1, np.nan], 2, "at least 3 steps"),
        ([0, 0, 0], [0, 1, 0], 3, "rank at most 2"),
        ([0, 0, 0], [0, 1, 0], 2, "too short"),
        ([0, 0, 0], [0, 1, 0], 0, "n_states"),
        ([0, 0, 0], [0, 1, 0], 31, "limit of 30"),
        (np.arange(900) % 3, np.arange(900), 2, "limit of 2,000"),
    ],
)
def test_bad_logs(arms, rewards, n_states, message):
    with pytest.raises(ValueError, match=message):
        slb.estimate_model(arms, rewards, n_states, seed=0)


@pytest.mark.parametrize("seed", range(5))
def test_matching_undoes_any_reordering(seed):
    rng, plain = np.random.default_rng(seed), dirichlet_bandit(seed, (5, 3, 4))
    truth = slb.SwitchingBandit(plain.transitions, plain.observations, rng.dirichlet(np.ones(5)))
    model, (states, arms, values) = truth.observations, map(rng.permutation, (5, 3, 4))
    shuffled = slb.ObservationModel(
        model.probabilities[np.ix_(states, arms, values)],
        model.reward_values[values],
        arm_names=np.array(model.arm_names)[arms],
    )
    chain = truth.transitions[np.ix_(states, states)]
    estimate = slb.SwitchingBandit(chain, shuffled, truth.initial[states])
    assert max(errors(estimate, truth)) < 1e-14
    assert slb.match_states(estimate, truth).initial == pytest.approx(truth.initial)


def test_matching_with_a_missing_or_a_foreign_reward():
    table = [[[0.9, 0.09, 0.01]], [[0.2, 0.79, 0.01]]]
    truth = slb.SwitchingBandit(
        np.eye(2), slb.ObservationModel(table, [0, 1, 5], state_names=["a", "b"])
    )
    estimate = slb.SwitchingBandit(
        np.eye(2), slb.ObservationModel([[[0.8, 0.2]], [[0, 1]]], [1, 0])
    )
    matched = slb.match_states(estimate, truth).observations
    assert matched.state_names == ("a", "b")
    assert matched.probabilities.tolist() == [[[1, 0, 0]], [[0.2, 0.8, 0]]]
    with pytest.raises(ValueError, match="truth lacks: 5"):
        slb.match_states(truth, estimate)
    with pytest.raises(ValueError, match="cannot be paired"):
        slb.match_states(estimate, LISTENER)
