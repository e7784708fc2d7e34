"""The kinds of reward distribution that Baum–Welch can fit.

To add one, write a class with the members of `Family`, and list it in `FAMILIES` in `choice.py`.
"""

from typing import Any, Protocol, Self

import numpy as np

from slb._checks import FloatArray, IntArray
from slb.estimation.acceleration import Parameterisation
from slb.model import Likelihoods, RewardLaw
from slb.model.log import Log

PSEUDO_COUNT = 0.5  # the weight of every prior, in observations


class Family(Parameterisation, Protocol):
    """A reward distribution for each state and arm.

    Its parameters are one array of shape (S, I, …), and so are its statistics.
    """

    n_parameters: int  # the free parameters of one state, over all arms

    # What Baum–Welch needs.

    def outcomes(self, rewards: FloatArray) -> np.ndarray:
        """Return rewards in the form that the methods below expect as ``steps.outcomes``."""

    def random_parameters(self, n_states: int, rng: np.random.Generator) -> FloatArray: ...

    def likelihoods(self, parameters: FloatArray, steps: Log) -> Likelihoods: ...

    def statistics(
        self, parameters: FloatArray, steps: Log, beliefs: FloatArray, pseudo_counts: Any
    ) -> FloatArray:
        """Return the sufficient statistics, weighted by `beliefs`, with the prior's added."""

    def m_step(self, parameters: FloatArray, statistics: FloatArray) -> FloatArray: ...

    def log_prior(self, parameters: FloatArray, pseudo_counts: Any) -> float: ...

    # What offsets need. The methods above must allow for ``steps.offsets``.

    scores: FloatArray  # z, by which an offset is multiplied
    small_offset: float  # one that changes the distribution only a little
    largest_offset_step: float  # beyond which Newton's method may overshoot

    # What the result of a fit needs.

    mean_bounds: tuple[float, float]  # the least and the greatest that a mean reward can be
    reward_width: FloatArray | float  # for each arm, the width of the range that it usually pays in
    detail_name: str  # what is reported beside the means: "chance" or "deviation"
    detail_labels: list[str]  # K texts, each to follow an arm's name
    mean_variances: FloatArray | float  # of each mean, beyond what the likelihood accounts for

    def given_states(self, log: Log, beliefs: FloatArray) -> Self:
        """Return the family for the methods below, given the rewards and the smoothed beliefs."""

    def law(self, parameters: FloatArray, arm_names: tuple[str, ...]) -> RewardLaw: ...

    def means_and_details(self, parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the values to report, of shapes (S, I) and (S, I, K)."""

    def expected_pulls(self, statistics: FloatArray) -> FloatArray:
        """Return how often each arm was pulled in each state, without the prior."""

    def sample(
        self, parameters: FloatArray, states: IntArray, steps: Log, rng: np.random.Generator
    ) -> FloatArray:
        """Draw a reward for each step."""
