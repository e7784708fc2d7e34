"""Thompson sampling in a known model: act as if a state drawn from the belief were the true one."""

from dataclasses import dataclass
from typing import NamedTuple

from slb._checks import FloatArray, IntArray
from slb.inference.filter import Tracker, advance, track
from slb.model import RewardLaw
from slb.policies._base import InformedPolicy, pick
from slb.running.rules import FOREVER, Episodes, Generator, History, compiled


@compiled
class SampledState(NamedTuple):
    """Draw a state from the belief, and pull its best arm."""

    tracker: Tracker
    likelihoods: FloatArray
    best_arms: IntArray

    def act(self, t: int, rng: Generator) -> int:
        return self.best_arms[pick(self.tracker.belief, 1.0, rng.random())]

    def update(self, t: int, arm: int, outcome: int, reward: float, rng: Generator) -> None:
        advance(self.tracker, self.likelihoods[arm, outcome])


@dataclass
class ModelThompson(InformedPolicy):
    """Know the model, draw a state from the belief, and pull that state's best arm.

    This is mTS of Hong et al. Its umTS, which must learn the model, is `ParticleThompson`.

    Examples
    --------
    >>> import slb
    >>> bandit = slb.listener_bandit()
    >>> run = slb.simulate(bandit, slb.policies.ModelThompson(bandit), 100_000, seed=0)
    >>> float(run.rewards.mean().round(1))
    0.6
    """

    def _episodes(
        self, observations: RewardLaw, horizon: int, log: History, rng: Generator
    ) -> Episodes:
        tracker = track(self.bandit.transitions, initial=self.bandit.initial)
        best_arms = observations.means.argmax(axis=1)
        yield SampledState(tracker, observations.likelihoods_by_outcome(), best_arms), FOREVER
