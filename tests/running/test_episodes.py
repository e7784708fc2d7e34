"""Rules and episodes that a contributor might write, unlike any that slb has."""

import dataclasses
from typing import NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracles import Wrapped

import slb
from slb.policies import (
    BeliefOracle,
    DiscountedGreedy,
    DiscountedThompson,
    EpsilonGreedy,
    GLRklUCB,
    ModelThompson,
    Planner,
    SlidingWindowUCB,
    SquareCB,
)
from slb.policies._base import FOREVER, Policy
from slb.running.rules import compiled
from slb.running.sequences import _only_rule

LISTENER = slb.listener_bandit()


@compiled
class Countdown(NamedTuple):
    left: np.ndarray

    def act(self, t, rng):
        return int(self.left[0, 0] <= 0)

    def update(self, t, arm, outcome, reward, rng):
        self.left[0, 0] -= 1


class Always(NamedTuple):
    arm: int

    def act(self, t, rng):
        return self.arm

    def update(self, t, arm, outcome, reward, rng):
        pass


@dataclasses.dataclass
class Listed(Policy):
    episodes: object  # a function of the horizon

    def _episodes(self, observations, horizon, log, rng):
        yield from self.episodes(horizon)


@pytest.mark.parametrize(
    ("memory", "paid"),
    [
        (lambda horizon: np.full((2, 3), horizon // 2), 20),
        (lambda horizon: np.full((2, 3), 2).T, 12),
    ],
    ids=["depends on the horizon", "transposed"],
)
def test_each_sequence_of_a_replay_starts_with_its_own_memory(memory, paid):
    policy = Listed(lambda horizon: [(Countdown(memory(horizon)), FOREVER)])
    users = np.repeat(np.arange(6), [4, 4, 4, 4, 4, 20])
    results = slb.replay(np.tile([1.0, 0.0], (40, 1)), {"it": policy}, sequences=users)
    assert results.summary()["reward"]["it"] == pytest.approx(paid / 40)


def test_squarecb_has_the_grid_of_each_sequences_length():
    first, policy = np.random.default_rng(0).integers(2, size=600), SquareCB(gamma=5)
    rewards = slb.replay(
        np.column_stack([first, 1 - first]),
        {"compiled": policy, "plain": Wrapped(policy)},
        sequences=np.arange(600).clip(max=400) // 4,
        observations=slb.ObservationModel(
            [[[0.1, 0.9], [0.9, 0.1]], [[0.9, 0.1], [0.1, 0.9]]], [0, 1]
        ),
        runs=2,
    ).summary()["reward"]
    assert rewards["compiled"] == rewards["plain"]


@pytest.mark.parametrize(
    "policy",
    [
        *(EpsilonGreedy(0.1), SlidingWindowUCB(15), GLRklUCB(0.1, delta=5)),
        *(DiscountedGreedy(0.8), DiscountedThompson(0.9)),
        *(BeliefOracle(LISTENER), ModelThompson(LISTENER), Planner(LISTENER, resolution=5)),
    ],
    ids=lambda policy: type(policy).__name__,
)
def test_policies_that_ignore_the_horizon_restart_in_compiled_code(policy):
    assert _only_rule(policy, LISTENER.observations, np.array([3, 50])) is not None


def test_a_fractional_episode_is_rounded_up_in_simulation_and_live():
    policy = Listed(lambda horizon: [(Always(0), 2.5), (Always(1), FOREVER)])
    for player in policy, Wrapped(policy):
        assert_array_equal(slb.simulate(LISTENER, player, 5, seed=0).arms, [0, 0, 0, 1, 1])


def test_a_policy_whose_episodes_run_out_is_named():
    with pytest.raises(ValueError, match="Listed has no episode for step 3"):
        slb.simulate(LISTENER, Listed(lambda horizon: [(Always(0), 3)]), 5, seed=0)
