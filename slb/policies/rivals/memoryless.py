"""Policies that remember one step: q[a, v, a′] is the probability of arm a′ after arm a gave v."""

from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np
import scipy

from slb import _checks
from slb._checks import FloatArray
from slb._support.progress import one_blas_thread
from slb.model import ObservationModel, require_outcomes
from slb.model.chain import cumulative, draw, stationary_distribution
from slb.policies._base import InformedPolicy
from slb.running.rules import FOREVER, Episodes, Generator, History, compiled


@compiled
class Memoryless(NamedTuple):
    """Draw each arm from the row of q that the last step selects."""

    cumulative: FloatArray  # (I, V, I)
    upcoming: FloatArray  # (I,), the cumulative probabilities of the next pull

    def act(self, t: int, rng: Generator) -> int:
        return draw(self.upcoming, rng.random())

    def update(self, t: int, arm: int, outcome: int, reward: float, rng: Generator) -> None:
        for k in range(len(self.upcoming)):
            self.upcoming[k] = self.cumulative[arm, outcome, k]


def memoryless(choices: FloatArray, first: FloatArray) -> Memoryless:
    """Return the rule that follows q, and draws its first arm with probabilities `first`."""
    return Memoryless(cumulative(choices).copy(), cumulative(first))


def evaluate(
    choices: FloatArray, transitions: FloatArray, probabilities: FloatArray, means: FloatArray
) -> tuple[float, FloatArray, FloatArray]:
    """Return the gain of q, its gradient, and d, the long-run share of each state and arm."""
    next_arm = np.einsum("sav,avb->sab", probabilities, choices)
    chain = (transitions[:, None, :, None] * next_arm[:, :, None]).reshape(means.size, -1)
    inverse = np.linalg.inv(np.eye(means.size) - chain + 1)
    shares = inverse.sum(axis=0).reshape(means.shape)
    gain = float((shares * means).sum())
    relative = (inverse @ (means.ravel() - gain)).reshape(means.shape)
    gradient = (shares[:, :, None] * probabilities).transpose(1, 2, 0) @ (transitions @ relative)
    return gain, gradient, shares


@one_blas_thread()
def best_choices(
    transitions: FloatArray,
    probabilities: FloatArray,
    means: FloatArray,
    floor: float,
    starts: int,
    rng: Generator,
) -> tuple[float, FloatArray]:
    """Return the best gain found from some random starts, and its q ≥ `floor`."""
    _, n_arms, n_outcomes = probabilities.shape
    shape, free = (n_arms, n_outcomes, n_arms), 1 - n_arms * floor
    scaled = (means - means.min()) / (np.ptp(means) or 1)

    def softmax(logits: FloatArray) -> FloatArray:
        weights = np.exp(logits.reshape(shape))
        return weights / weights.sum(axis=2, keepdims=True)

    def loss(logits: FloatArray) -> tuple[float, FloatArray]:
        soft = softmax(logits)
        gain, gradient, _ = evaluate(floor + free * soft, transitions, probabilities, scaled)
        gradient -= (gradient * soft).sum(axis=2, keepdims=True)
        return -gain, -free * (soft * gradient).ravel()

    # Bounded logits leave every arm a tiny probability, so that d is unique.
    bounds = scipy.optimize.Bounds(-10, 10)
    searches = (
        scipy.optimize.minimize(loss, start, jac=True, bounds=bounds, options={"maxiter": 100})
        for start in rng.standard_normal((starts, np.prod(shape)))
    )
    choices = floor + free * softmax(min(searches, key=lambda search: search.fun).x)
    return evaluate(choices, transitions, probabilities, means)[0], choices


def checked_floor(observations: ObservationModel, floor: float) -> float:
    """Refuse a floor that the arms cannot all have, or a model too large to search."""
    _checks.whole_number("states × arms", observations.means.size, high=500)
    _checks.whole_number(
        "arms² × outcomes", observations.n_arms * len(observations.matrix), high=10**5
    )
    return _checks.number(
        f"with {observations.n_arms} arms, floor", floor, high=1 / observations.n_arms
    )


@dataclass
class MemorylessOracle(InformedPolicy):
    """Know the model, but choose each arm from the last arm and outcome alone.

    This is SM-UCRL's benchmark. The best such rule may be random, and the search for it is not
    convex: this is the best found by gradient ascent from 30 starts. P must have one stationary
    distribution. S·I may be at most 500, and I²·V at most 100,000.

    Parameters
    ----------
    bandit : SwitchingBandit
    floor : float
        The least probability of each arm at each step, from 0 to 1 / I.

    Examples
    --------
    >>> import slb
    >>> coins = slb.ObservationModel([[[0, 1], [1, 0]], [[1, 0], [0, 1]]], [0, 1])
    >>> bandit = slb.SwitchingBandit([[0.9, 0.1], [0.1, 0.9]], coins)
    >>> round(slb.policies.MemorylessOracle(bandit).gain, 3)  # win-stay, lose-shift
    0.9
    """

    _: KW_ONLY
    floor: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        observations = require_outcomes(self.bandit.observations, "MemorylessOracle")
        self.floor = checked_floor(observations, self.floor)
        if vars(self).get("_solved") == (self.bandit, self.floor):
            return  # settings are checked again before each run
        stationary_distribution(self.bandit.transitions)  # without it, no one gain is defined
        model = self.bandit.transitions, observations.probabilities, observations.means
        self._gain, self._choices = best_choices(*model, self.floor, 30, _checks.generator(0))
        # The search ignores what follows an arm that the rule never pulls, so do not start there.
        self._first = evaluate(self._choices, *model)[2].sum(axis=0)
        self._solved = self.bandit, self.floor

    @property
    def gain(self) -> float:
        """The rule's exact long-run reward per step."""
        self.__post_init__()
        return self._gain

    def _episodes(
        self, observations: ObservationModel, horizon: int, log: History, rng: Generator
    ) -> Episodes:
        yield memoryless(self._choices, self._first), FOREVER
