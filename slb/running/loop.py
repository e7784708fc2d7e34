"""The one loop that plays every rule. ``play.py_func`` is the same loop as plain Python."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from slb._checks import BoolArray, FloatArray, IntArray
from slb._support.compiled import inlined, inlined_method, kernel, unsigned
from slb.model import RewardLaw
from slb.model.chain import draw
from slb.running.driver import Driver
from slb.running.rules import (
    COMPILED,
    Generator,
    Rule,
    best_arm,
    uses_likelihoods,
    with_likelihoods,
)

UNKNOWN_REWARD = "the policy's model lacks a reward of the bandit:"


class RewardSampler(NamedTuple):
    """Draws the reward of the pulled arm alone. It needs finitely many reward values."""

    states: IntArray
    cumulative: FloatArray  # (S, I, V)
    rewards: FloatArray  # (V,)
    outcomes: IntArray  # (V,), as the policy counts them

    def begin_step(self, t: int, reward_rng: Generator) -> float:
        return reward_rng.random()

    def pull(self, t: int, arm: int, uniform: float) -> tuple[int, int, float]:
        index = draw(self.cumulative[self.states[t]][arm], uniform)
        return arm, self.outcomes[index], self.rewards[index]


class RewardRows(NamedTuple):
    """What every arm would pay, at the steps from `first` on."""

    first: int
    rewards: FloatArray  # (n, I)
    outcomes: IntArray  # (n, I)

    def begin_step(self, t: int, reward_rng: Generator) -> int:
        return unsigned(t - self.first)

    def pull(self, t: int, arm: int, row: int) -> tuple[int, int, float]:
        return arm, self.outcomes[row, arm], self.rewards[row, arm]


class LoggedRows(NamedTuple):
    """Another policy's pulls, from step `first` on. A rule's own choices are only recorded."""

    first: int
    arms: IntArray
    outcomes: IntArray
    rewards: FloatArray
    choices: IntArray

    def begin_step(self, t: int, reward_rng: Generator) -> int:
        return unsigned(t - self.first)

    def pull(self, t: int, arm: int, row: int) -> tuple[int, int, float]:
        self.choices[row] = arm
        return self.arms[row], self.outcomes[row], self.rewards[row]


# Each has `pull`, which returns the arm that is pulled, its outcome and its reward.
Source = RewardSampler | RewardRows | LoggedRows


@inlined_method
def act(rule: Rule, t: int, rng: Generator) -> int:
    return rule.act(t, rng)


@inlined_method
def update(rule: Rule, t: int, arm: int, outcome: int, reward: float, rng: Generator) -> None:
    rule.update(t, arm, outcome, reward, rng)


@inlined_method
def begin_step(source: Source, t: int, reward_rng: Generator) -> Any:
    return source.begin_step(t, reward_rng)


@inlined_method
def pull(source: Source, t: int, arm: int, prepared: Any) -> tuple[int, int, float]:
    return source.pull(t, arm, prepared)


@inlined
def choose(rule: Rule, available: BoolArray | None, row: int, t: int, rng: Generator) -> int:
    """Let a rule act. Without `available`, Numba compiles only the first branch."""
    if available is None:
        return act(rule, t, rng)
    return best_arm(rule, available.shape[1], available[row], rng)


@kernel
def play(
    rule: Rule,
    source: Source,
    available: BoolArray | None,
    offset: int,
    arms: IntArray,
    outcomes: IntArray,
    rewards: FloatArray,
    start: int,
    stop: int,
    reward_rng: Generator,
    rng: Generator,
) -> None:
    """Play steps `start` to `stop` − 1. Rewards draw from `reward_rng`, the rule from `rng`.

    The rule's step t is the source's step t + `offset`.
    """
    for t in range(start, stop):
        prepared = begin_step(source, t + offset, reward_rng)  # first, to overlap with `act`
        choice = unsigned(choose(rule, available, t + offset, t, rng))
        arm, outcome, reward = pull(source, t + offset, choice, prepared)
        update(rule, t, unsigned(arm), unsigned(outcome), reward, rng)
        arms[t], outcomes[t], rewards[t] = arm, outcome, reward


def tabulate(
    rule: Rule, law: RewardLaw, first: int, rewards: FloatArray
) -> tuple[Rule, RewardRows]:
    """Prepare a rule and its law for the rewards of some steps, of shape (n, I)."""
    steps, n_arms = rewards.shape
    rewards = np.ascontiguousarray(rewards)
    if law.coding is not None:
        outcomes = law.read(rewards.ravel(), UNKNOWN_REWARD)
        return rule, RewardRows(first, rewards, outcomes.reshape(steps, n_arms))
    if uses_likelihoods(rule):
        likelihoods = law.likelihoods(np.repeat(np.arange(n_arms), steps), rewards.T.ravel())
        rule = with_likelihoods(rule, likelihoods.table.reshape(n_arms, steps, -1))
    outcomes = np.repeat(np.arange(steps), n_arms)  # a step's outcome is its place in that table
    return rule, RewardRows(first, rewards, outcomes.reshape(steps, n_arms))


def _with_densities(
    rule: Rule, law: RewardLaw, log: LoggedRows, start: int, stop: int
) -> tuple[Rule, LoggedRows]:
    """Do for some steps of a log what `tabulate` does for a continuous law."""
    arms, rewards, choices = log.arms[start:stop], log.rewards[start:stop], log.choices[start:stop]
    densities = law.likelihoods(arms, rewards).table
    rule = with_likelihoods(rule, np.broadcast_to(densities, (law.n_arms, *densities.shape)).copy())
    return rule, LoggedRows(start, arms, np.arange(len(arms)), rewards, choices)


RewardSource = Source | Callable[[int, int], FloatArray]


def prepare(
    rule: Rule, law: RewardLaw, source: RewardSource, start: int, stop: int
) -> tuple[Rule, Source]:
    """Prepare a rule and the rewards for some steps."""
    if callable(source):
        return tabulate(rule, law, start, source(start, stop))
    if isinstance(source, LoggedRows) and law.coding is None and uses_likelihoods(rule):
        return _with_densities(rule, law, source, start, stop)
    if type(rule) not in COMPILED and isinstance(source, RewardSampler):
        # Plain Python reads lists faster than arrays.
        return rule, RewardSampler(source.states, *(part.tolist() for part in source[1:]))
    return rule, source


def longest_batch(law: RewardLaw) -> int:
    """Return the most steps to play at a stretch. A continuous law needs memory for each."""
    return min(2**17, 1 + 2**21 // (law.n_arms * getattr(law, "n_states", 1)))


class Player:
    """One policy's run against a source of rewards, played in batches."""

    def __init__(self, driver: Driver, source: RewardSource, reward_rng: Generator) -> None:
        """A function as `source` gives what every arm pays from one step to another."""
        self.driver, self.source, self.reward_rng = driver, source, reward_rng
        self.batch = 256

    def play_until(self, horizon: int) -> None:
        """Play on until the log has so many steps, telling its `report` of each batch."""
        driver, log = self.driver, self.driver.log
        while log.time < horizon:
            rule, start = driver.current_rule(), log.time
            stop = int(min(start + min(self.batch, longest_batch(driver.law)), driver.end, horizon))
            rule, source = prepare(rule, driver.law, self.source, start, stop)
            loop = play if type(rule) in COMPILED else getattr(play, "py_func", play)
            columns, clock = (log.arms, log.outcomes, log.rewards), time.perf_counter()
            loop(rule, source, log.available, 0, *columns, start, stop, self.reward_rng, driver.rng)
            seconds = time.perf_counter() - clock
            log.time = stop
            log.report(stop - start)
            # Compiled code cannot be interrupted, so come back to Python twenty times a second.
            self.batch = int(max((stop - start) * 0.05 / max(seconds, 1e-4), 64))
