"""The discounted rules and the change detector, against their definitions."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from oracles import bernoulli, policy_rng
from scipy.optimize import brentq
from scipy.special import rel_entr

import slb
from slb.policies import DiscountedGreedy, DiscountedThompson, GLRklUCB
from slb.policies.rivals.changepoints import upper_bound

LISTENER = slb.listener_bandit()


def faded(run, t, discount):
    """Each arm's discounted reward and number of pulls before step t, summed afresh."""
    weights = discount ** np.arange(t)[::-1]
    return [np.bincount(run.arms[:t], weights * each, 4) for each in (run.rewards[:t], 1)]


def kl(p, q):
    return rel_entr(p, q) + rel_entr(1 - p, 1 - q)


def bound(mean, room):
    top = 1 - 1e-14
    return 1 if kl(mean, top) <= room else brentq(lambda q: kl(mean, q) - room, mean, top)


def test_discounted_greedy_pulls_the_best_fading_average():
    prior = np.array([0.8, 0.7, 0.9, 0.75])
    run = slb.simulate(LISTENER, DiscountedGreedy(0.9, prior=prior, weight=3), 400, seed=0)
    sums = [faded(run, t, 0.9) for t in range(400)]
    assert_array_equal(run.arms, [((r + 3 * prior) / (n + 3)).argmax() for r, n in sums])
    assert len(set(run.arms)) == 4


def test_discounted_thompson_pulls_the_best_beta_draw():
    run, rng = slb.simulate(LISTENER, DiscountedThompson(0.9), 400, seed=0), policy_rng(0)
    sums = [faded(run, t, 0.9) for t in range(400)]
    assert_array_equal(run.arms, [rng.beta(1 + r, 1 + n - r).argmax() for r, n in sums])


def test_a_prior_is_matched_by_name_and_in_the_rewards_own_units():
    model = LISTENER.observations
    stars = slb.ObservationModel(model.probabilities, [1, 3, 5], arm_names=model.arm_names)
    prior = pd.Series([0.8, 0.7, 0.9, 0.75], model.arm_names)
    runs = [
        slb.simulate(bandit, DiscountedGreedy(0.9, prior=given), 300, seed=0)
        for bandit, given in [
            (LISTENER, prior.tolist()),
            (slb.SwitchingBandit(LISTENER.transitions, stars), 1 + 4 * prior[::-1]),
        ]
    ]
    assert_array_equal(runs[0].arms, runs[1].arms)


@pytest.mark.parametrize(
    "prior, message",
    [
        ([0.5, 0.5], "prior has 2 means for 4 arms"),
        ({"HITS": 1, "DANCE": 0, "PIANO": 0, "FOLK": 0}, "'HITS', but the arms are folk"),
        ([50, 40, 30, 20], "rewards run from 0 to 1"),
        (-0.1, "rewards run from 0 to 1"),
    ],
)
def test_a_prior_that_does_not_fit_the_arms_is_refused(prior, message):
    with pytest.raises(ValueError, match=message):
        slb.simulate(LISTENER, DiscountedGreedy(0.9, prior=prior), 10, seed=0)


@settings(deadline=None, derandomize=True)
@given(st.floats(0, 0.999), st.floats(1e-6, 10))
def test_the_upper_bound_solves_its_equation(mean, room):
    assert upper_bound(mean, room) == pytest.approx(bound(mean, room), abs=1e-4)


def test_with_no_alarm_it_is_kl_ucb():
    run = slb.simulate(LISTENER, GLRklUCB(0, delta=1e-200), 300, seed=0)
    assert_array_equal(run.arms[:4], range(4))
    for t in range(4, 300):
        scores = [bound(r / n, np.log(t) / n) for r, n in zip(*faded(run, t, 1), strict=True)]
        assert scores[run.arms[t]] > max(scores) - 1e-4


def alarms(rewards):
    """Arm 1 never pays and is never explored, so it is pulled only after an alarm."""
    policy, steps = GLRklUCB(0, bonus=0), []
    policy.start(bernoulli([[0.5, 0]]), len(rewards), np.random.default_rng(0))
    for t, reward in enumerate(rewards):
        arm = policy.act()
        policy.update(arm, reward * (arm == 0))
        steps += [t] * arm
    return steps[1:]


@pytest.mark.slow
def test_an_alarm_follows_a_change_soon_and_seldom_sounds_without_one():
    rng = np.random.default_rng(0)
    assert sum(bool(alarms(rng.random(2_000) < 0.6)) for _ in range(20)) <= 1
    for _ in range(5):
        sounded = alarms(rng.random(1_600) < np.repeat([0.85, 0.25], [1_500, 100]))
        assert len(sounded) == 1 and 1_500 < sounded[0] < 1_550


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        (DiscountedGreedy, {"discount": 1.1}),
        (DiscountedThompson, {"weight": 0, "discount": 0.9}),
        (DiscountedGreedy, {"prior": [0.5, np.nan], "discount": 0.9}),
        (GLRklUCB, {"delta": 0}),
    ],
)
def test_a_bad_setting_is_named(kind, settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        kind(**settings)
