"""A live run is ordinary state, and a policy's model meets the world's by name."""

import copy
import dataclasses
import itertools
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import Fixed, Wrapped, drive, policy_rng
from scipy.stats import norm

import slb
from slb.policies import (
    OASUCRL,
    PSRL,
    SEEU,
    SLEC,
    SMUCRL,
    AnytimeLearner,
    Assuming,
    BeliefOracle,
    DiscountedGreedy,
    DiscountedThompson,
    EpsilonGreedy,
    Exp3S,
    FadingBelief,
    GLRklUCB,
    MemorylessOracle,
    ModelThompson,
    ParticleThompson,
    Planner,
    PlanningLearner,
    RoundRobin,
    SlidingWindowUCB,
    anytime,
)

LISTENER = slb.listener_bandit()
MODEL = LISTENER.observations
SORTED = slb.ObservationModel(
    MODEL.probabilities[::-1, [2, 0, 3, 1]],
    MODEL.reward_values,
    state_names=MODEL.state_names[::-1],
    arm_names=sorted(MODEL.arm_names),
)
FIXED = [
    BeliefOracle(LISTENER),
    FadingBelief(LISTENER, 0.9, optimism=0.1),
    ModelThompson(LISTENER),
    Planner(LISTENER, resolution=10),
    RoundRobin(),
    EpsilonGreedy(0.2),
    Exp3S(0.2),
    DiscountedGreedy(0.8),
    DiscountedThompson(0.9),
    GLRklUCB(0.1, delta=5),
    SlidingWindowUCB(20),
    ParticleThompson(6, 5),
    ParticleThompson(6, 5, known_observations=False),
    SLEC(64),
    Assuming(SORTED, BeliefOracle(LISTENER)),
]
REFITTING = [
    AnytimeLearner(),
    PSRL(sweeps=2),
    SEEU(exploration=40, exploitation=30, optimism=0),
    SMUCRL(exploration=60, optimism=0),
    OASUCRL(exploration=20, optimism=0),
    PlanningLearner(),
    PlanningLearner(known_observations=False),
]


def started(policy, horizon=1_000, model=MODEL):
    policy = copy.deepcopy(policy)
    policy.start(model, horizon, policy_rng(0))
    return policy


def feed(policy, rewards):
    arms = []
    for reward in rewards:
        arms.append(policy.act())
        policy.update(arms[-1], reward)
    return arms


@pytest.mark.parametrize("policy", FIXED + REFITTING, ids=repr)
@pytest.mark.slow
def test_a_copy_of_a_live_run_carries_on_exactly_and_leaves_the_original_alone(policy):
    run, live, arms = slb.simulate(LISTENER, policy, 240, seed=0), started(policy, 240), []
    copiers = itertools.cycle([lambda p: pickle.loads(pickle.dumps(p)), copy.deepcopy, copy.copy])
    for rewards in run.rewards.reshape(6, 40):
        original, live = live, next(copiers)(live)
        arms += feed(live, rewards)
        assert feed(original, rewards) == arms[-40:]
    assert_array_equal(arms, run.arms)


@pytest.mark.slow
def test_a_live_run_carries_on_in_another_process():
    run, live = slb.simulate(LISTENER, AnytimeLearner(), 200, seed=0), started(AnytimeLearner())
    feed(live, run.rewards[:100])
    script = """
import pickle, sys
policy, rewards = pickle.load(sys.stdin.buffer)
for reward in rewards:
    print(arm := policy.act())
    policy.update(arm, reward)
"""
    sent = pickle.dumps((live, run.rewards[100:]))
    printed = subprocess.check_output([sys.executable, "-c", script], input=sent)
    assert_array_equal(list(map(int, printed.split())), run.arms[100:])


@pytest.mark.parametrize("policy", FIXED, ids=repr)
@pytest.mark.slow
def test_a_policy_that_will_not_refit_does_not_grow(policy):
    live = started(policy)
    feed(live, [0, 1, 0.5] * 100)
    size = len(pickle.dumps(live))
    feed(live, [0, 1, 0.5] * 700)
    assert len(pickle.dumps(live)) < size + 20


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("batch", "lag"), [(32, 0), (8, 0), (7, 0), (1, 5)])
def test_late_rewards_leave_the_sweeps_as_they_are(batch, lag):
    run, live = slb.simulate(LISTENER, SLEC(640), 1_000, seed=0), started(SLEC(640))
    arms, paid = [live.act() for _ in range(lag)], 0
    while len(arms) < 900:
        arms += [live.act() for _ in range(batch)]
        for t in range(paid, paid := paid + batch):
            live.update(arms[t], run.rewards[t] if t < 640 else float(arms[t] == 2))
    assert_array_equal(arms[:640], run.arms[:640])
    for arm in arms[paid:]:
        live.update(arm, float(arm == 2))
    live.update(2, 1.0)
    assert live.act() == 2


def test_slec_goes_on_exploring_if_another_arm_was_pulled():
    run, live = slb.simulate(LISTENER, RoundRobin(), 64, seed=0), started(SLEC(32))
    live.act()
    live.update(3, 0.5)
    with pytest.warns(UserWarning, match=r"refit at step 32.* 32 steps.*pair \(0, 0\)"):
        assert_array_equal(feed(live, run.rewards[1:]), run.arms[1:])
    assert len(set(feed(live, [1] * 40)[-20:])) == 1  # it has committed


@pytest.mark.parametrize("fault", [MemoryError, KeyboardInterrupt])
def test_a_live_run_survives_a_failed_fit(fault, monkeypatch):
    run, live = slb.simulate(LISTENER, AnytimeLearner(), 300, seed=0), started(AnytimeLearner())
    fit, fitted = anytime.TransitionEM, []

    def failing_once(seen, *given, **options):
        fitted.append(len(seen.rows))
        if len(fitted) == 3:
            raise fault
        return fit(seen, *given, **options)

    monkeypatch.setattr(anytime, "TransitionEM", failing_once)
    arms = feed(live, run.rewards[:30])
    if fault is KeyboardInterrupt:
        with pytest.raises(fault):
            live.act()
        assert_array_equal(arms + feed(live, run.rewards[30:]), run.arms)
    else:
        with pytest.warns(UserWarning, match="could not refit at step 30"):
            feed(live, run.rewards[30:])
        assert max(fitted) > 200


@pytest.mark.filterwarnings("ignore:.*could not refit")
@pytest.mark.parametrize("policy", FIXED + REFITTING, ids=repr)
def test_every_policy_goes_on_after_lost_rewards(policy):
    rewards = np.random.default_rng(0).choice([0, 0.5, 1, np.nan], 200)
    live = started(policy)
    assert set(feed(live, rewards)) <= {0, 1, 2, 3}


def test_a_lost_reward_lets_time_pass_and_teaches_nothing():
    cycle = slb.SwitchingBandit(np.eye(3)[[1, 2, 0]], MODEL, [1, 0, 0])
    assert feed(started(BeliefOracle(cycle)), [np.nan] * 4) == [0, 1, 2, 0]
    assert feed(started(EpsilonGreedy(0)), [np.nan, 1, np.nan, 0]) == [0, 0, 1, 1]
    assert feed(started(SlidingWindowUCB(2)), [np.nan] * 3 + [1, 1, 1]) == [0, 0, 0, 0, 1, 2]


def test_changed_settings_are_checked_and_never_stale():
    policy = Exp3S(0.1)
    policy.gamma = 7
    with pytest.raises(ValueError, match="gamma must be between 0 and 1"):
        started(policy)

    coins = slb.ObservationModel([[[0, 1], [1, 0]], [[1, 0], [0, 1]]], [0, 1])
    small = slb.SwitchingBandit([[0.9, 0.1], [0.1, 0.9]], coins)
    planner, memoryless = Planner(small), MemorylessOracle(small)
    planner.bandit = LISTENER
    memoryless.bandit = slb.SwitchingBandit([[0.7, 0.3], [0.3, 0.7]], coins)
    assert planner.upper_bound == Planner(LISTENER).upper_bound
    assert memoryless.gain == pytest.approx(0.7, abs=1e-3)

    wrong, assuming = MODEL.perturb(3, seed=0), Assuming(MODEL, BeliefOracle(LISTENER))
    assuming.observations = wrong
    run = slb.simulate(LISTENER, Assuming(wrong, BeliefOracle(LISTENER)), 200, seed=0)
    assert (run.arms != slb.simulate(LISTENER, BeliefOracle(LISTENER), 200, seed=0).arms).any()
    assert_array_equal(slb.simulate(LISTENER, assuming, 200, seed=0).arms, run.arms)
    assert_array_equal(drive(assuming, MODEL, run, seed=0), run.arms)


class Stubborn(BeliefOracle):
    def __init__(self, bandit, favourite=0):
        super().__init__(bandit)
        self.favourite = favourite

    def act(self):
        return self.favourite


@dataclasses.dataclass
class Declared(BeliefOracle):
    favourite: int = 0
    act = Stubborn.act


@pytest.mark.parametrize("kind", [Stubborn, Declared])
def test_a_subclass_keeps_its_own_setting_inside_assuming(kind):
    policy = Assuming(MODEL.perturb(0.1, seed=0), kind(LISTENER, 3))
    assert_array_equal(slb.simulate(LISTENER, policy, 5, seed=0).arms, 3)
    assert "favourite=3" in slb.compare(LISTENER, {"it": policy}, 5, runs=1).policies["it"]


@pytest.mark.parametrize("source", ["from_labelled", "estimate_model"])
def test_a_model_that_sorted_its_arms_still_earns_what_the_oracle_does(source):
    run = slb.simulate(LISTENER, EpsilonGreedy(1), 200_000, seed=0)
    arms, states = np.array(MODEL.arm_names)[run.arms], np.array(MODEL.state_names)[run.states]
    if source == "from_labelled":
        model = slb.ObservationModel.from_labelled(states, arms, run.rewards)
        bandit = slb.SwitchingBandit(LISTENER.transitions, model)
    else:
        bandit = slb.estimate_model(arms, run.rewards, 3, seed=0)
    assert bandit.observations.arm_names == ("dance", "folk", "hits", "piano")
    for policy in BeliefOracle(bandit), Assuming(bandit.observations, SLEC(10_000)):
        played = slb.simulate(LISTENER, policy, 60_000, seed=1)
        assert played.rewards[10_016:].mean() == pytest.approx(0.70, abs=0.015)


def test_arms_and_states_in_another_order_make_no_difference():
    start = [0.5, 0.3, 0.2]
    world = slb.SwitchingBandit(LISTENER.transitions, MODEL, start)
    table = pd.DataFrame(world.transitions, MODEL.state_names, MODEL.state_names)
    first = pd.Series(start, MODEL.state_names)
    reordered = slb.SwitchingBandit(table.iloc[[1, 0, 2], [0, 2, 1]], SORTED, first)
    assert_allclose(reordered.transitions, world.transitions[::-1, ::-1])
    assert_allclose(reordered.initial, start[::-1])

    expected = slb.simulate(world, BeliefOracle(world), 300, seed=0)
    for policy in BeliefOracle(reordered), Assuming(SORTED, BeliefOracle(world)):
        for player in policy, Wrapped(policy), Assuming(MODEL, Assuming(SORTED, policy)):
            assert_array_equal(slb.simulate(world, player, 300, seed=0).arms, expected.arms)
    for player in Assuming(SORTED, Fixed(0)), Wrapped(Assuming(SORTED, Fixed(0))):
        assert_array_equal(slb.simulate(world, player, 3, seed=0).arms, 2)  # dance


def test_continuous_arms_are_matched_by_name_too():
    def world(*arms):
        rows = [[norm(state * (arm == "b"), 1) for arm in arms] for state in (-1, 1)]
        law = slb.ContinuousModel(rows, arm_names=arms)
        return slb.SwitchingBandit([[0.9, 0.1], [0.2, 0.8]], law, [0.3, 0.7])

    own, other = (BeliefOracle(world(*arms)) for arms in ("abc", "cab"))
    found, expected = (slb.simulate(world(*"abc"), p, 300, seed=0) for p in (other, own))
    assert_array_equal(found.arms == 1, expected.arms == 1)
    assert_array_equal(found.rewards, expected.rewards)


def test_a_refused_update_names_the_reward_in_whatever_order_the_model_has_its_arms():
    oracle = BeliefOracle(slb.SwitchingBandit(LISTENER.transitions, SORTED))
    for policy in oracle, Assuming(SORTED, RoundRobin()):
        with pytest.raises(ValueError, match=r"cannot update.*the reward is 0.3"):
            started(policy).update(0, 0.3)
