"""Rewards whose law is known, so that only the chain is fitted."""

from typing import Any, Self

import numpy as np

from slb._checks import FloatArray, IntArray
from slb.estimation.acceleration import SquareRoots
from slb.inference.filter import possible_likelihoods
from slb.model import Likelihoods, RewardLaw
from slb.model.log import Log


class Known(SquareRoots):
    """A `Family` with no parameters: they have the shape (S, I, 0)."""

    n_parameters, mean_bounds, reward_width, mean_variances = 0, (-np.inf, np.inf), 1.0, 0.0
    detail_name, detail_labels = "", ()

    def __init__(self, law: RewardLaw, steps: Log) -> None:
        self.given, self.found = law, possible_likelihoods(law, steps)

    def likelihoods(self, parameters: FloatArray, steps: Log) -> Likelihoods:
        return self.found

    def statistics(self, parameters: FloatArray, *others: Any) -> FloatArray:
        return parameters

    m_step = statistics

    def log_prior(self, parameters: FloatArray, pseudo_counts: Any) -> float:
        return 0

    def given_states(self, log: Log, beliefs: FloatArray) -> Self:
        return self

    def law(self, parameters: FloatArray, arm_names: tuple[str, ...]) -> RewardLaw:
        return self.given

    def means_and_details(self, parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
        return self.given.means, parameters

    def expected_pulls(self, statistics: FloatArray) -> FloatArray:
        return np.full(self.given.means.shape, np.inf)

    def sample(
        self, parameters: FloatArray, states: IntArray, steps: Log, rng: np.random.Generator
    ) -> FloatArray:
        return self.given.sample(states, rng.random(len(steps)))[np.arange(len(steps)), steps.arms]
