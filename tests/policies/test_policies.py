import itertools
import threading
from functools import partial

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import (
    Fixed,
    beliefs_before,
    bernoulli,
    drive,
    likelihoods,
    policy_rng,
    revealing,
    visible,
)
from scipy.special import gammaln

import slb
from slb.policies import (
    SLEC,
    AnytimeLearner,
    Assuming,
    BeliefOracle,
    DiscountedGreedy,
    DiscountedThompson,
    EpsilonGreedy,
    Exp3S,
    GLRklUCB,
    ParticleThompson,
    RoundRobin,
    SlidingWindowUCB,
)
from slb.running import loop

BANDIT = slb.random_bandit(3, 4, 5, seed=0)
MODEL = BANDIT.observations
LEARNERS = [
    RoundRobin(),
    SLEC(100),
    AnytimeLearner(),
    EpsilonGreedy(0.2),
    SlidingWindowUCB(30),
    Exp3S(0.2),
    DiscountedGreedy(0.8),
    DiscountedThompson(0.9),
    GLRklUCB(0.1, delta=5),
    ParticleThompson(8, 4),
    ParticleThompson(8, 4, known_observations=False),
    Assuming(MODEL.perturb(0.1, seed=0), SLEC(100)),
]
EVERY = [*LEARNERS, BeliefOracle(BANDIT)]


def paying(*rewards):
    """One state, in which each arm always pays the same."""
    values = np.unique(rewards)
    model = slb.ObservationModel([np.array(rewards)[:, None] == values], values)
    return slb.SwitchingBandit([[1]], model)


def greedy_arms(transitions, initial, run):
    seen = likelihoods(MODEL, run.arms, run.rewards)
    return (beliefs_before(transitions, initial, seen) @ MODEL.means).argmax(axis=1)


@pytest.mark.parametrize("policy", EVERY, ids=repr)
def test_compiled_plain_and_live_runs_are_identical(policy, monkeypatch):
    run = slb.simulate(BANDIT, policy, 1_100, seed=3)
    assert_array_equal(drive(policy, MODEL, run, seed=3), run.arms)
    monkeypatch.setattr(loop, "COMPILED", set())
    plain = slb.simulate(BANDIT, policy, 1_100, seed=3)
    assert_array_equal(plain.arms, run.arms)
    assert_array_equal(plain.rewards, run.rewards)


@pytest.mark.parametrize("policy", LEARNERS, ids=repr)
def test_a_learner_acts_the_same_whatever_the_hidden_chain(policy):
    """Given only E and the rewards, it repeats its run; so it used neither P nor the states."""
    other = slb.SwitchingBandit(0.9 * np.eye(3)[[1, 2, 0]] + 0.1 / 3, MODEL, [1, 0, 0])
    run = slb.simulate(other, policy, 300, seed=1)
    assert_array_equal(drive(policy, MODEL, run, seed=1), run.arms)


def test_a_students_policy_is_handed_only_the_model_and_its_own_pulls():
    calls = []

    class Spy(Fixed):
        def start(self, *given):
            calls.append(given)

        update = start

    run = slb.simulate(BANDIT, Spy(np.int32(2)), 5, seed=0)
    assert calls[0][:2] == (MODEL, 5) and isinstance(calls[0][2], np.random.Generator)
    assert calls[1:] == [(2, reward) for reward in run.rewards]
    assert not any(isinstance(value, slb.SwitchingBandit) for value in vars(MODEL).values())


def test_all_policies_face_the_same_states_and_luck():
    runs = [slb.simulate(BANDIT, policy, 2_000, seed=4) for policy in (*EVERY, Fixed(1))]
    for a, b in itertools.combinations(runs, 2):
        assert_array_equal(a.states, b.states)
        assert_array_equal(a.rewards[a.arms == b.arms], b.rewards[a.arms == b.arms])


def test_a_long_run_has_the_models_frequencies():
    run = slb.simulate(BANDIT, RoundRobin(), 600_000, seed=0)
    moves, pays = np.zeros((3, 3)), np.zeros((3, 4, 5))
    np.add.at(moves, (run.states[:-1], run.states[1:]), 1)
    np.add.at(pays, (run.states, run.arms, (4 * run.rewards).astype(int)), 1)
    for counts, truth in ((moves, BANDIT.transitions), (pays, MODEL.probabilities)):
        assert_allclose(counts / counts.sum(axis=-1, keepdims=True), truth, atol=0.007)


def test_round_robin_pulls_every_ordered_pair_once_a_sweep():
    arms = slb.simulate(slb.listener_bandit(), RoundRobin(["hits", 0, "piano"]), 36, seed=0).arms
    assert list(map(tuple, arms.reshape(-1, 2))) == 2 * list(itertools.product([3, 0, 1], repeat=2))


def test_the_belief_oracle_is_greedy_under_the_true_filter():
    transitions = [[0.85, 0.14, 0.01], [0.01, 0.85, 0.14], [0.14, 0.01, 0.85]]
    bandit = slb.SwitchingBandit(transitions, MODEL, [0.1, 0, 0.9])
    run = slb.simulate(bandit, BeliefOracle(bandit), 2_000, seed=0)
    assert_array_equal(run.arms, greedy_arms(bandit.transitions, bandit.initial, run))
    assert (run.arms != greedy_arms(bandit.transitions.T, bandit.initial, run)).any()


@pytest.mark.parametrize(("arms", "explored"), [(None, 1_024), ([0, 1, 3], 1_008)])
def test_slec_is_algorithm_1_and_then_the_filter(arms, explored):
    run = slb.simulate(BANDIT, SLEC(1_000, arms), 3_000, seed=0)
    sweeps = slb.simulate(BANDIT, RoundRobin(arms), explored, seed=0)
    fit = slb.estimate_transitions(MODEL, sweeps.arms, sweeps.rewards, method="pairs")
    greedy = greedy_arms(fit.transitions, np.full(3, 1 / 3), run)
    assert_array_equal(run.arms, np.append(sweeps.arms, greedy[explored:]))


@pytest.mark.parametrize("exploration", [100, 10**6])
def test_slec_warns_when_it_explores_throughout(exploration):
    with pytest.warns(UserWarning, match="explores throughout"):
        run = slb.simulate(BANDIT, SLEC(exploration), 100, seed=0)
    assert_array_equal(run.arms, slb.simulate(BANDIT, RoundRobin(), 100, seed=0).arms)


def test_a_learner_recovers_from_an_outcome_that_its_estimate_rules_out():
    """Exploring sees no switch within a pair."""
    model, policy = revealing(), SLEC(8)
    policy.start(model, 100, np.random.default_rng(0))
    arms = []
    for state in [0] * 4 + [1] * 6 + [0] * 3 + [1] * 3:
        arms.append(policy.act())
        policy.update(arms[-1], model.means[state, arms[-1]])
    assert arms[8:] == [1, 1, 1, 0, 0, 0, 1, 1]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "policy", [AnytimeLearner(), SLEC(2_000), ParticleThompson(8, 4)], ids=repr
)
def test_a_learner_survives_an_outcome_that_its_model_rules_out(policy):
    table = [[[0.1, 0.9, 0], [0.8, 0.2, 0]], [[0.9, 0.1, 0], [0.2, 0.8, 0]]]
    assumed = slb.ObservationModel(table, [0, 1, 0.5])
    actual = slb.ObservationModel(0.97 * np.array(table) + 0.01, [0, 1, 0.5])
    bandit = slb.SwitchingBandit([[0.98, 0.02], [0.02, 0.98]], actual)
    run = slb.simulate(bandit, Assuming(assumed, policy), 6_000, seed=0)
    assert (run.arms == run.states)[3_000:].mean() > 0.8


def test_epsilon_greedy_follows_its_formula():
    run, rng = slb.simulate(BANDIT, EpsilonGreedy(0.3), 600, seed=2), policy_rng(2)
    for t, arm in enumerate(run.arms):
        paid = [run.rewards[:t][run.arms[:t] == a] for a in range(4)]
        best = np.argmax([rewards.mean() if len(rewards) else np.inf for rewards in paid])
        assert arm == (int(4 * rng.random()) if rng.random() < 0.3 else best)


@pytest.mark.parametrize("window", [1, 7, 50, 10_000])
def test_sliding_window_ucb_follows_its_formula(window):
    run = slb.simulate(BANDIT, SlidingWindowUCB(window), 400, seed=2)
    for t, arm in enumerate(run.arms):
        recent = slice(max(t - window, 0), t)
        paid = [run.rewards[recent][run.arms[recent] == a] for a in range(4)]
        scores = [
            r.mean() + np.sqrt(2 * np.log(min(t, window)) / len(r)) if len(r) else np.inf
            for r in paid
        ]
        assert arm == np.argmax(scores)


@pytest.mark.parametrize("alpha", [None, 0, 0.01])
def test_exp3s_follows_its_formula(alpha):
    run, rng = slb.simulate(BANDIT, Exp3S(0.2, alpha), 800, seed=2), policy_rng(2)
    weights, share = np.ones(4), 1 / 800 if alpha is None else alpha
    for arm, reward in zip(run.arms, run.rewards, strict=True):
        drawn_from = np.ones(4) if rng.random() < 0.2 else weights
        assert arm == np.searchsorted(drawn_from.cumsum(), rng.random() * drawn_from.sum())
        chances = 0.8 * weights / weights.sum() + 0.2 / 4
        estimates = (np.arange(4) == arm) * reward / chances
        weights = weights * np.exp(0.2 * estimates / 4) + np.e * share / 4 * weights.sum()


def test_exp3s_does_not_overflow():
    arms = slb.simulate(paying(0, 1), Exp3S(0.1, 0), 20_000, seed=0).arms
    assert arms[10_000:].mean() == pytest.approx(0.95, abs=0.01)


@pytest.mark.parametrize("policy", EVERY[1:7], ids=repr)
@pytest.mark.parametrize(("scale", "shift"), [(4, 1), (8, -20)])
def test_stars_and_negative_rewards_give_the_same_arms(policy, scale, shift):
    model = slb.ObservationModel(MODEL.probabilities[..., ::-1], MODEL.reward_values[::-1])
    moved = slb.ObservationModel(model.probabilities, scale * model.reward_values + shift)
    a, b = (
        slb.simulate(slb.SwitchingBandit(BANDIT.transitions, m), policy, 500, seed=0)
        for m in (model, moved)
    )
    assert_array_equal(a.arms, b.arms)


def test_ties_go_to_the_lowest_index():
    bandit = paying(1, 1, 1)
    for policy in BeliefOracle(bandit), AnytimeLearner(random_pulls=0), ParticleThompson(4, 2):
        assert_array_equal(slb.simulate(bandit, policy, 30, seed=0).arms, 0)
    assert_array_equal(slb.simulate(bandit, EpsilonGreedy(0), 6, seed=0).arms, [0, 1, 2, 0, 0, 0])
    assert_array_equal(slb.simulate(bandit, SlidingWindowUCB(9), 6, seed=0).arms, [0, 1, 2] * 2)


def test_the_anytime_learner_pulls_at_random_as_often_as_it_says():
    arms = slb.simulate(paying(1, 0), AnytimeLearner(random_pulls=4), 40_000, seed=0).arms
    expected = np.minimum(4 / np.sqrt(np.arange(1, 40_001)), 1).sum() / 2
    assert arms.sum() == pytest.approx(expected, rel=0.12)


def test_the_anytime_learner_can_be_cancelled_during_a_fit():
    def report(steps):
        if steps == 0:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        slb.simulation.Environment(BANDIT, 100, seed=0).play(AnytimeLearner(), report)


def test_the_anytime_learner_ignores_the_horizon():
    short, long = (slb.simulate(BANDIT, AnytimeLearner(), n, seed=0) for n in (500, 2_000))
    assert_array_equal(short.arms, long.arms[:500])


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize("resample_below", [0, 20_000])
@pytest.mark.slow
def test_particles_match_the_exact_posterior(known, resample_below):
    """Enumerate the paths, with P, and E if it is unknown, integrated out under flat priors."""
    model = bernoulli([[0.9, 0.3], [0.2, 0.6]])
    arms, rewards = np.array([0, 0, 0, 1, 0, 0, 0]), np.array([1, 1, 1, 1, 0, 0, 1])
    seen, exact = likelihoods(model, arms, rewards), np.zeros((2, 8))

    def integrated(shape, *events):
        counts = np.zeros(shape)
        np.add.at(counts, events, 1)
        return np.exp(gammaln(counts + 1).sum() - gammaln(counts.sum(axis=-1) + 2).sum())

    for path in map(np.array, itertools.product([0, 1], repeat=8)):  # from the step before 0
        paid = (
            seen[range(7), path[1:]].prod()
            if known
            else integrated((2,) * 3, path[1:], arms, rewards)
        )
        exact[path[-1], np.count_nonzero(np.diff(path))] += paid * integrated(
            (2, 2), path[:-1], path[1:]
        )

    policy = ParticleThompson(20_000, resample_below, known_observations=known)
    rng = np.random.default_rng(0)
    rule, _ = next(policy._episodes(model, 7, None, rng))
    update = numba.njit(type(rule).update)
    for t in range(7):
        update(rule, t, arms[t], rewards[t], float(rewards[t]), rng)
    swarm, found = rule.particles, np.zeros((2, 8))
    switches = (swarm.counts[:, 0, 1] + swarm.counts[:, 1, 0] - 2).astype(int)
    np.add.at(found, (swarm.states, switches), swarm.weights)
    assert_allclose(found, exact / exact.sum(), atol=0.015)


@pytest.mark.parametrize("answer", [-1, 4, 1.5, 1.0, None, True, "arm 0", [0]])
def test_a_bad_arm_is_reported_with_the_policy_the_step_and_the_value(answer):
    class Late(Fixed):
        def update(self, arm, reward):
            self.arm = answer

    with pytest.raises(ValueError, match=r"Late\.act\(\) returned .* at step 1") as caught:
        slb.simulate(BANDIT, Late(), 5, seed=0)
    assert repr(answer) in str(caught.value)


@pytest.mark.parametrize("method", ["start", "act", "update"])
def test_an_exception_in_a_policy_is_reported_with_its_cause(method):
    broken = type("Broken", (Fixed,), {method: lambda *_: 1 / 0})
    with pytest.raises(
        RuntimeError, match=rf"Broken\.{method}\(\).*ZeroDivision.*step 0"
    ) as caught:
        slb.compare(BANDIT, {"mine": broken()}, 5, runs=2, n_jobs=1)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert "'mine'" in caught.value.__notes__[0]


def test_a_list_kept_on_self_does_not_leak_between_runs():
    class Hoarder(Fixed):
        def __init__(self):
            self.seen = []

        def act(self):
            return min(len(self.seen), 3)

        def update(self, arm, reward):
            self.seen.append(reward)

    policy = Hoarder()
    for wrapped in policy, policy, Assuming(MODEL, policy):
        assert_array_equal(slb.simulate(BANDIT, wrapped, 5, seed=0).arms, [0, 1, 2, 3, 3])
    assert policy.seen == []


def test_a_policy_cannot_write_into_the_model():
    class Vandal(Fixed):
        def start(self, observations, horizon, rng):
            observations.means[:] = 0

    with pytest.raises(RuntimeError, match="read-only"):
        slb.simulate(BANDIT, Vandal(), 5, seed=0)


def test_an_overridden_method_of_a_built_in_policy_is_honoured():
    class Contrary(RoundRobin):
        def act(self):
            return 3 - super().act()

    assert_array_equal(slb.simulate(BANDIT, Contrary(), 4, seed=0).arms, [3, 3, 3, 2])


def test_a_setting_that_was_changed_is_used_and_checked_again():
    policy = SlidingWindowUCB(100)
    policy.window = 5.0
    expected = slb.simulate(BANDIT, SlidingWindowUCB(5), 50, seed=0).arms
    assert_array_equal(slb.simulate(BANDIT, policy, 50, seed=0).arms, expected)
    policy.window = 0
    with pytest.raises(ValueError, match="window must be at least 1"):
        slb.simulate(BANDIT, policy, 50, seed=0)


def test_a_live_policy_names_misuse_and_loses_nothing():
    policy = RoundRobin()
    with pytest.raises(RuntimeError, match="call start"):
        policy.act()
    with pytest.raises(TypeError, match="default_rng"):
        policy.start(MODEL, 10, 0)
    policy.start(MODEL, 1, np.random.default_rng(0))
    for arm, reward in [(0, 1), ("arm 0", np.array(0.25)), (np.int8(0), 0.1 + 0.15)]:
        policy.update(arm, reward)
    for arm, reward, message in [
        (9, 1, "there is no arm 9"),
        (0, 7, "the reward is 7"),
        (0, None, "None"),
    ]:
        with pytest.raises(ValueError, match=message):
            policy.update(arm, reward)
    assert policy.act() == 1


def run_with(policy, horizon=10, seed=0):
    return slb.simulate(BANDIT, policy, horizon, seed=seed)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (partial(EpsilonGreedy, 10), "epsilon must be between 0 and 1, not 10"),
        (partial(EpsilonGreedy, "0.1"), "finite number, not '0.1'"),
        (partial(EpsilonGreedy, True), "finite number, not True"),
        (partial(SLEC, 0.1), "at least 1"),
        (partial(SLEC, 10**400), "finite number"),
        (partial(Exp3S, 0.1, 1e308), "alpha must be between 0 and 1"),
        (partial(SlidingWindowUCB, 2.5), "whole number"),
        (partial(ParticleThompson, 25, 100), "between 0 and 25"),
        (partial(ParticleThompson, 10**9, 1), "limit of 100,000"),
        (partial(ParticleThompson, 4, 1, known_observations="no"), "True or False"),
        (partial(BeliefOracle, MODEL), "SwitchingBandit, not ObservationModel"),
        (partial(Assuming, MODEL, RoundRobin), "is the class RoundRobin"),
        (partial(RoundRobin, 2), "list or array, not 2"),
        (partial(run_with, RoundRobin([True, False])), "is True"),
        (partial(run_with, RoundRobin([1, 1])), "different arms"),
        (partial(run_with, RoundRobin([4])), "is 4, but the arms are arm 0"),
        (partial(run_with, Assuming(visible(3), SLEC(4))), "cannot be paired"),
        (partial(run_with, BeliefOracle(paying(0, 1, 1, 1))), "lacks a reward of the bandit: 0.25"),
        (partial(run_with, Fixed(threading.Lock())), r"cannot be copied.*in start\(\)"),
        (partial(run_with, 10, RoundRobin()), r"no start\(\) method"),
        (partial(run_with, RoundRobin(), 0), "horizon must be at least 1"),
        (partial(run_with, RoundRobin(), np.inf), "horizon must be a whole number"),
        (partial(run_with, RoundRobin(), 1e12), "limit of 100,000,000"),
        (partial(run_with, RoundRobin(), seed=None), "seed must be a whole number"),
        (partial(run_with, RoundRobin(), seed=-1), "seed must be at least 0"),
        (partial(slb.random_bandit, 3, 10**6, 10**3, seed=0), "above the limit"),
    ],
)
def test_a_careless_call_gets_a_clear_error(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_numpy_scalars_are_numbers():
    policy = SLEC(np.float64(32), np.array([0, 1, 2]))
    assert repr(policy) == "SLEC(exploration=32, arms=[0, 1, 2])"
    run = run_with(policy, np.float32(1e2), np.uint8(3))
    assert_array_equal(run.arms, run_with(SLEC(32, [0, 1, 2]), 100, 3).arms)
