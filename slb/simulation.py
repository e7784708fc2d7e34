"""One run: a policy plays a bandit."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from slb import _checks
from slb._checks import FloatArray, IntArray, Seed
from slb._support.progress import Progress, Report, no_report
from slb.model import SwitchingBandit, require_bandit
from slb.model.chain import cumulative, sample_path
from slb.policies.assuming import BoundPolicy, bind
from slb.running.custom import AnyPolicy, require_policy
from slb.running.driver import Driver
from slb.running.loop import UNKNOWN_REWARD, Player, RewardSampler
from slb.running.rules import Generator


@dataclass(frozen=True, eq=False)
class Run:
    """What happened in one run. `simulate` returns one.

    Attributes
    ----------
    states, arms : int array of shape (T,)
        The hidden state at each step, and the arm pulled.
    rewards : array of shape (T,)
        The reward values paid: the original ones, even if the model counts them in bins.
    """

    states: IntArray
    arms: IntArray
    rewards: FloatArray


def simulate(bandit: SwitchingBandit, policy: AnyPolicy, horizon: int, *, seed: Seed) -> Run:
    """Play a fresh copy of `policy` for `horizon` steps, at most 10⁸.

    The seed, a whole number or a tuple of them, fixes the states and the random number behind
    each reward, whatever the policy. Run k of ``compare(..., seed=s)`` is replayed by ``seed=(s,
    k)``.

    Examples
    --------
    >>> import slb
    >>> run = slb.simulate(slb.listener_bandit(), slb.policies.RoundRobin(), 6, seed=0)
    >>> run.arms
    array([0, 0, 0, 1, 0, 2])
    """
    require_bandit(bandit)
    require_policy(policy)
    horizon = _checks.whole_number("horizon", horizon, high=_checks.MAX_STEPS)
    with Progress(horizon, "steps") as report:
        return Environment(bandit, horizon, seed).play(policy, report)


class Environment:
    """One path of states and one stream of random numbers for the rewards.

    Policies that play the same environment meet the same states and the same random numbers. These
    are *common random numbers*, which make the differences between policies less noisy.
    """

    def __init__(self, bandit: SwitchingBandit, horizon: int, seed: Seed) -> None:
        self.observations, self.horizon = bandit.observations, horizon
        self.law = bandit.observations.uncoded()
        path_seed, self.reward_seed, self.policy_seed = _checks.seed_sequence(seed).spawn(3)
        rng = _checks.generator(path_seed)
        self.states = sample_path(bandit.transitions, bandit.initial, horizon, rng)
        self.samplers: dict[tuple[object, ...], RewardSampler] = {}  # most policies share one

    def play(self, policy: AnyPolicy, report: Report = no_report) -> Run:
        """Play a whole run. `report` is told of each batch of steps, and may raise to end it."""
        bound = bind(policy, self.observations)
        player = self.begin(bound, report)
        player.play_until(self.horizon)
        log, to_actual = player.driver.log, bound.order.to_actual
        if to_actual != sorted(to_actual):
            log.arms = np.array(to_actual)[log.arms]
        return Run(self.states, log.arms, log.rewards)

    def begin(self, bound: BoundPolicy, report: Report = no_report) -> Player:
        """Return a run at step 0."""
        reward_rng = _checks.generator(self.reward_seed)
        rng = _checks.generator(copy.copy(self.policy_seed))  # spawning would change it
        driver = Driver(bound.policy, bound.offered, self.horizon, rng, self.horizon, report)
        pays_its_values = self.law.coding is not None and self.law.bin_means is None
        if pays_its_values and bound.law.coding is not None:
            return Player(driver, self._sampler(bound), reward_rng)
        return Player(driver, self._all_rewards(bound.order.to_actual, reward_rng), reward_rng)

    def _sampler(self, bound: BoundPolicy) -> RewardSampler:
        """Return the sampler of discrete rewards, in the arms and outcomes of a policy's model."""
        order, key = bound.order.to_actual, (bound.law, *bound.order.to_actual)
        if key not in self.samplers:
            possible = self.law.probabilities.any(axis=(0, 1))
            totals = cumulative(self.law.probabilities[..., possible])[:, order].copy()
            values = self.law.reward_values[possible]
            outcomes = bound.law.read(values, UNKNOWN_REWARD)
            self.samplers[key] = RewardSampler(self.states, totals, values, outcomes)
        return self.samplers[key]

    def _all_rewards(
        self, order: Sequence[int], rng: Generator
    ) -> Callable[[int, int], FloatArray]:
        """Return a function that draws every arm's rewards, for one batch after another."""
        drawn = np.empty((0, len(order)))

        def rewards(start: int, stop: int) -> FloatArray:
            nonlocal drawn
            # A draw makes S × I calls to SciPy however short it is, so extra steps are drawn.
            if len(drawn) < stop - start:
                states = self.states[start + len(drawn) : stop + 2**14]
                more = self.law.sample(states, rng.random(len(states)))
                drawn = np.vstack([drawn, more[:, order]])
            batch, drawn = drawn[: stop - start], drawn[stop - start :]
            return batch

        return rewards
