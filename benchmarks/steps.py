"""What one step of a simulation costs."""

from functools import partial
from unittest import mock

import numpy as np

import slb
from benchmarks.bare import bare_oracle
from benchmarks.timing import SMALL, Row, Rows, best_times, duration
from slb import policies
from slb.running.loop import play


def oracle(bandit: slb.SwitchingBandit = SMALL) -> Rows:
    """the belief oracle, against a bare loop and against itself uncompiled"""
    simulate = partial(slb.simulate, bandit, policies.BeliefOracle(bandit), seed=0)
    np.testing.assert_equal(vars(simulate(10**5)), vars(bare_oracle(bandit, 10**5, seed=0)))

    def uncompiled() -> None:
        with mock.patch("slb.running.loop.play", play.py_func):
            simulate(10**4)

    own, bare, python = best_times(
        lambda: simulate(10**6), lambda: bare_oracle(bandit, 10**6, seed=0), uncompiled, rounds=9
    )
    own, bare, python = own / 10**6, bare / 10**6, python / 10**4
    yield Row(
        "a step of the belief oracle",
        f"{duration(own)}: {own / bare:.2f} × a bare loop's {duration(bare)}",
    )
    yield Row("the same code uncompiled", f"{duration(python)}: {python / own:.0f} × slower")


def particles(bandit: slb.SwitchingBandit = SMALL) -> Rows:
    """100 particles, against the bare loop"""
    own, bare = best_times(
        lambda: slb.simulate(bandit, policies.ParticleThompson(100, 25), 10**5, seed=0),
        lambda: bare_oracle(bandit, 10**6, seed=0),
    )
    own, bare = own / 10**5, bare / 10**6
    yield Row("a step of 100 particles", f"{duration(own)}: {own / bare:.0f} × the bare loop")


class _WinStay:
    """A policy as a student would write it."""

    def start(self, observations: slb.ObservationModel, horizon: int, rng: object) -> None:
        self.arm, self.n_arms = 0, observations.n_arms

    def act(self) -> int:
        return self.arm

    def update(self, arm: int, reward: float) -> None:
        self.arm = arm if reward > 0.5 else (arm + 1) % self.n_arms


def others(bandit: slb.SwitchingBandit = SMALL) -> Rows:
    """a step of each other policy, over a run of 100,000"""
    named = {
        "round robin": policies.RoundRobin(),
        "ε-greedy": policies.EpsilonGreedy(0.05),
        "sliding-window UCB": policies.SlidingWindowUCB(1_000),
        "Exp3.S": policies.Exp3S(0.01),
        "discounted greedy": policies.DiscountedGreedy(0.9),
        "discounted Thompson sampling": policies.DiscountedThompson(0.9),
        "the fading belief": policies.FadingBelief(bandit, 0.9),
        "GLR-klUCB": policies.GLRklUCB(),
        "SL-EC": policies.SLEC(15_000),
        "the anytime learner, with its fits": policies.AnytimeLearner(),
        "a policy in plain Python": _WinStay(),
    }
    runs = (partial(slb.simulate, bandit, policy, 10**5, seed=0) for policy in named.values())
    for name, seconds in zip(named, best_times(*runs, rounds=4), strict=True):
        yield Row(f"a step of {name}", duration(seconds / 10**5))


def replays() -> Rows:
    """the belief oracle on a table, in one sequence and in many short ones"""
    table = np.random.default_rng(0).choice(SMALL.observations.reward_values, (10**6, 4))
    lengths = {"one sequence": 10**6, "100,000 sequences of 10": 10}
    play_table = partial(slb.replay, table, {"oracle": policies.BeliefOracle(SMALL)})
    runs = (partial(play_table, sequences=np.arange(10**6) // n) for n in lengths.values())
    for name, seconds in zip(lengths, best_times(*runs), strict=True):
        yield Row(f"a step of replay, checks included, in {name}", duration(seconds / 10**6))
