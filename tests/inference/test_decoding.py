"""The likeliest path and predicted rewards against enumeration, and the belief of a live policy."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import dirichlet_bandit
from scipy.stats import norm, t

import slb
from slb.policies import Assuming, BeliefOracle, EpsilonGreedy, ModelThompson, Planner

LISTENER = slb.listener_bandit()


def path_probabilities(bandit, arms, rewards, extra=0):
    """Map every path, with some `extra` steps after the log, to its joint probability with it."""
    model, found = bandit.observations, {}
    for path in itertools.product(range(model.n_states), repeat=len(arms) + extra):
        paid = model.probabilities[path[: len(arms)], arms, model.outcomes(rewards)]
        found[path] = (
            bandit.initial[path[0]] * bandit.transitions[path[:-1], path[1:]].prod() * paid.prod()
        )
    return found


@pytest.mark.parametrize("seed", range(8))
def test_decoding_finds_the_likeliest_path_of_each_interleaved_sequence(seed):
    bandit = dirichlet_bandit(seed, zeros=seed % 2 == 1)
    runs = [slb.simulate(bandit, EpsilonGreedy(1), 5, seed=(seed, k)) for k in range(2)]
    arms, rewards = (
        np.ravel([[r.arms for r in runs], [r.rewards for r in runs]], "F").reshape(-1, 2).T
    )
    decoded = slb.decode_states(bandit, arms.astype(int), rewards, sequences=[0, 1] * 5)
    for k, run in enumerate(runs):
        paths = path_probabilities(bandit, run.arms, run.rewards)
        assert paths[tuple(decoded[k::2])] == pytest.approx(max(paths.values()))


def test_decoding_names_an_impossible_step():
    seen = slb.ObservationModel(np.eye(2)[:, None], [0, 1])
    with pytest.raises(ValueError, match="step 2 has probability zero"):
        slb.decode_states(slb.SwitchingBandit(np.eye(2), seen), None, [0, 0, 1])


@pytest.mark.parametrize("ahead", [0, 1, 3])
def test_a_prediction_is_the_mean_over_all_paths(ahead):
    run = slb.simulate(LISTENER, EpsilonGreedy(1), 3, seed=0)
    predicted = slb.predict_rewards(LISTENER, run.arms, run.rewards, ahead=ahead)
    for step in (2, 3):
        paths = path_probabilities(LISTENER, run.arms[:step], run.rewards[:step], ahead)
        means = [LISTENER.observations.means[path[-1]] for path in paths]
        assert_allclose(predicted[step - 1], np.average(means, axis=0, weights=[*paths.values()]))


CONTINUOUS = [
    slb.SwitchingBandit([[0.9, 0.1], [0.2, 0.8]], slb.ContinuousModel([[law(0)], [law(2)]]))
    for law in (norm, lambda mean: t(5, mean))
]


@pytest.mark.parametrize(
    ("bandit", "policy"),
    [
        *((bandit, BeliefOracle(bandit)) for bandit in [LISTENER, *CONTINUOUS]),
        (LISTENER, ModelThompson(LISTENER)),
        (LISTENER, Planner(LISTENER, resolution=5)),
        (LISTENER, Assuming(LISTENER.observations, BeliefOracle(LISTENER))),
    ],
)
def test_a_live_belief_is_the_filters_prediction_and_is_a_copy(bandit, policy):
    run = slb.simulate(bandit, EpsilonGreedy(1), 20, seed=0)
    policy.start(bandit.observations, 20, np.random.default_rng(0))
    assert_allclose(policy.belief, bandit.initial)
    for arm, reward in zip(run.arms, run.rewards, strict=True):
        policy.belief[:] = 0
        policy.update(arm, reward)
    expected = slb.filter_beliefs(bandit, run.arms, run.rewards)[-1] @ bandit.transitions
    assert_allclose(policy.belief, expected)


def test_a_policy_with_no_belief_says_so_and_a_subclass_may_keep_its_own():
    policy = EpsilonGreedy(0.1)
    policy.start(LISTENER.observations, 1, np.random.default_rng(0))
    with pytest.raises(AttributeError, match="keeps no belief"):
        _ = policy.belief
    policy.belief = "mine"
    assert policy.belief == "mine"
