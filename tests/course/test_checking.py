"""`check_policy` names each planted mistake, and accuses no sound policy."""

# ruff: noqa: NPY002, B006 (the mistakes are planted)

import functools
import random

import numpy as np
import pytest
from numpy.random import default_rng
from scipy.stats import beta, norm

import slb
from slb import policies

LISTENER = slb.listener_bandit()
SHARED_RNG = np.random.default_rng(0)
TOTALS = np.zeros((2, 12))
CLOCK = [0]
DIARY = []


class Sound:
    def start(self, observations, horizon, rng):
        self.rng, self.n_arms, self.t = rng, observations.n_arms, 0
        self.totals = np.ones((2, self.n_arms))

    def act(self):
        if self.rng.random() < 0.1:
            return self.rng.integers(self.n_arms)
        return (self.totals[0] / self.totals[1])[: self.n_arms].argmax()

    def update(self, arm, reward):
        self.totals[:, arm] += reward, 1
        self.t += 1


def variant(*, setup=None, **members):
    """`Sound` with some members replaced, and `setup(self)` run at the end of `start`."""

    def start(self, *arguments):
        Sound.start(self, *arguments)
        if setup:
            vars(self).update(setup(self))

    return type("Mine", (Sound,), {"start": start, "__module__": __name__} | members)()


class ClassTotals(Sound):
    totals = np.ones((2, 12))

    def start(self, observations, horizon, rng):
        self.rng, self.n_arms, self.t = rng, observations.n_arms, 0


class InitOnly(ClassTotals):
    def __init__(self):
        self.totals = np.ones((2, 12))


class GlobalTotals(Sound):
    def act(self):
        return (TOTALS[0] / (1 + TOTALS[1]))[: self.n_arms].argmax()

    def update(self, arm, reward):
        TOTALS[:, arm] += reward, 1


class GlobalClock(Sound):
    """It resets its global, but `compare` plays runs side by side."""

    def start(self, *arguments):
        super().start(*arguments)
        CLOCK[0] = 0

    def act(self):
        CLOCK[0] += 1
        return CLOCK[0] % self.n_arms


class DefaultList(Sound):
    def act(self, calls=[]):
        calls.append(1)
        return len(calls) % self.n_arms


class OwnGenerator(Sound):
    def __init__(self, seed):
        self.own = np.random.default_rng(seed)

    def act(self):
        return self.own.integers(self.n_arms)


class Wrapper:
    def __init__(self, inner):
        self.inner = inner

    def start(self, *arguments):
        self.inner.start(*arguments)

    def act(self):
        return self.inner.act()

    def update(self, arm, reward):
        self.inner.update(arm, reward)


@functools.cache
def cached(n_arms):
    return n_arms - 1


MISTAKES = {
    "a class": (Sound, r"pass Sound\(…\)"),
    "no update": (variant(update=None), r"no update\(\) method"),
    **{
        f"arm {arm}": (variant(act=lambda self, arm=arm: arm), f"^Mine.act.. returned {arm} at")
        for arm in (-1, 1.5, None, True)
    },
    "no return": (variant(act=lambda self: None), r"Is a return statement missing\? In this"),
    "in place": (
        variant(setup=lambda self: {"totals": np.broadcast_to(1.0, (2, self.n_arms))}),
        r"read-only.*in place of `b \*= e`",
    ),
    "arm I": (variant(act=lambda self: self.n_arms), "^Mine.act.. returned 4 at step 0"),
    "raises": (variant(act=lambda self: 0 // (7 - self.t)), "ZeroDivisionError.* step 7"),
    "numpy": (variant(act=lambda self: np.random.randint(self.n_arms)), "generator of np.random"),
    "scipy": (variant(act=lambda self: norm.rvs(size=self.n_arms).argmax()), "of np.random"),
    "random": (variant(act=lambda self: random.randrange(self.n_arms)), "Python's random"),
    "unseeded": (variant(setup=lambda self: {"rng": default_rng()}), "unseeded"),
    "unseeded in act": (variant(act=lambda self: default_rng().integers(self.n_arms)), "unseeded"),
    "unseeded in init": (OwnGenerator(None), "ignores rng"),
    "fixed in init": (OwnGenerator(3), "ignores rng"),
    "fixed in start": (variant(setup=lambda self: {"rng": default_rng(0)}), "ignores rng"),
    "fixed and dropped": (
        variant(setup=lambda self: {"totals": np.random.default_rng(0).random((2, self.n_arms))}),
        "ignores rng",
    ),
    "fixed Random": (
        variant(
            setup=lambda self: {"own": random.Random(1)}, act=lambda s: s.own.randrange(s.n_arms)
        ),
        "ignores rng",
    ),
    "shared generator": (
        variant(act=lambda self: SHARED_RNG.integers(self.n_arms)),
        "different arms.*a global variable",
    ),
    "class attribute": (ClassTotals(), "across runs, in the class attribute totals"),
    "wrapped": (Wrapper(ClassTotals()), "across runs, in the class attribute totals"),
    "global": (GlobalTotals(), "across runs, in the variable TOTALS"),
    "global, reset": (GlobalClock(), "across runs"),
    "default argument": (DefaultList(), "across runs.*a default argument"),
    "not reset": (InitOnly(), r"start\(\) does not reset"),
    **{
        f"{n} arms": (variant(act=lambda self, n=n: self.rng.integers(n)), "hard-coded")
        for n in (2, 3, 4, 10)
    },
    "short table": (
        variant(setup=lambda self: {"totals": np.ones((2, 4))}),
        "IndexError.*n_arms was 12.*hard-coded",
    ),
}
SOUND = {
    "random": Sound(),
    "constant": variant(act=lambda self: 0),
    "cycle": variant(act=lambda self: self.t % self.n_arms),
    "two arms at most": variant(act=lambda self: self.t % min(2, self.n_arms)),
    "needs two arms": variant(act=lambda self: 1 + self.rng.integers(self.n_arms - 1)),
    "spawns": variant(setup=lambda self: {"rng": self.rng.spawn(1)[0]}),
    "reseeds": variant(setup=lambda s: {"rng": np.random.default_rng(s.rng.integers(2**32))}),
    "seeds Random": variant(setup=lambda self: {"own": random.Random(self.rng.random())}),
    "unused generator": variant(setup=lambda self: {"spare": default_rng(0)}),
    "scipy": variant(
        setup=lambda self: {"law": beta(1, 1)},
        act=lambda self: self.law.rvs(self.n_arms, random_state=self.rng).argmax(),
    ),
    "class constant": variant(rates=[0.1, 0.2]),
    "cache": variant(act=lambda self: cached(self.n_arms)),
    "diary": variant(act=lambda self: DIARY.append(self.t) or 0),
    "wrapper": Wrapper(policies.SLEC(100)),
}
BINNED = slb.ContinuousModel([[norm(0, 1), norm(1, 1)], [norm(2, 1), norm(0, 1)]]).discretise([1])
OTHER = slb.random_bandit(2, 3, 5, seed=0)
BUILT_IN = [
    policies.SLEC(100),
    policies.RoundRobin(),
    policies.FixedRanking([1]),
    policies.AnytimeLearner(),
    policies.EpsilonGreedy(0.1),
    policies.SlidingWindowUCB(50),
    policies.Exp3S(0.1),
    policies.DiscountedGreedy(0.9),
    policies.DiscountedThompson(0.9),
    policies.GLRklUCB(),
    policies.ParticleThompson(4, 2),
    policies.SEEU(),
    policies.PSRL(),
    policies.SMUCRL(),
    policies.OASUCRL(),
    policies.PlanningSLEC(100),
    policies.PlanningLearner(),
    policies.Assuming(OTHER.observations, policies.SquareCB()),
    policies.BeliefOracle(OTHER),
    policies.FadingBelief(OTHER, 0.9),
    policies.ModelThompson(OTHER),
    policies.Planner(OTHER),
    policies.MemorylessOracle(OTHER),
    policies.Assuming(BINNED.perturb(0.1, seed=0), policies.SLEC(100)),
]


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_named_every_time(name):
    policy, words = MISTAKES[name]
    for _ in range(2):
        with pytest.raises(AssertionError, match=words):
            slb.check_policy(policy)


@pytest.mark.parametrize("policy", [*SOUND.values(), *BUILT_IN], ids=[*SOUND, *map(repr, BUILT_IN)])
@pytest.mark.slow
def test_a_sound_policy_is_not_accused(policy, capsys):
    assert slb.check_policy(policy) is None  # nbgrader would read a value as a mark
    assert capsys.readouterr() == (f"No problem found in {type(policy).__name__}.\n", "")


def test_every_built_in_policy_is_tried():
    assert {type(policy).__name__ for policy in BUILT_IN} == set(policies.__all__) - {"SquareCB"}


def test_a_policy_for_one_bandit_is_tried_on_that_one():
    slb.check_policy(variant(act=lambda self: self.rng.integers(4)), bandit=LISTENER)
    slb.check_policy(policies.SLEC(10**6, arms=["piano", "dance"]), bandit=LISTENER)
    with pytest.raises(AssertionError, match="returned 3"):
        slb.check_policy(variant(act=lambda self: 3), bandit=OTHER)


def test_a_longer_horizon_reaches_a_late_mistake():
    late = variant(act=lambda self: -(self.t // 1_000))
    slb.check_policy(late)
    with pytest.raises(AssertionError, match="step 1000"):
        slb.check_policy(late, horizon=1_001)


def test_the_policy_is_left_alone():
    policy = Sound()
    slb.check_policy(policy)
    assert vars(policy) == {}
