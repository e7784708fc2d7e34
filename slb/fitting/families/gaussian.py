"""Rewards that are Gaussian in each state and for each arm."""

from typing import Any, Self

import numpy as np
import pandas as pd
import scipy

from slb._checks import FloatArray, IntArray
from slb._support.compiled import kernel, unsigned
from slb.fitting.families import PSEUDO_COUNT
from slb.model import ContinuousModel, Likelihoods
from slb.model.continuous import gaussian_likelihoods, shifted
from slb.model.log import Log

MIN_PULLS = 10  # an arm with fewer takes its scale from the whole log
OUTLIER_DISTANCE = 5  # times the range of an arm's other rewards


class Gaussian:
    """A `Family` whose parameters are a mean and a standard deviation, of shape (S, I, 2).

    Statistics are the sums of 1, z and z², where z is a reward standardised by those parameters.

    The prior adds half a reward at a distance `noise` from the mean, so that no variance can
    shrink to zero. Each mean has a Gaussian prior too, with its arm's overall mean and twice its
    overall deviation. That is weak, and matters only in a state in which the arm is never pulled.
    """

    detail_name, mean_bounds = "deviation", (-np.inf, np.inf)
    mean_variances: FloatArray | float = 0.0
    scores, largest_offset_step = np.ones(1), np.inf

    def __init__(self, log: Log) -> None:
        n_arms, recorded = len(log.arm_names), np.flatnonzero(log.recorded())
        arms, scales = log.arms[recorded], np.empty((n_arms, 3))
        is_rare = np.bincount(arms, minlength=n_arms) < MIN_PULLS
        if is_rare.any():
            scales[is_rare] = _scales("the log", log, recorded)
        pulls = pd.Series(recorded).groupby(arms).indices
        for arm in np.flatnonzero(~is_rare):
            scales[arm] = _scales(f"arm {log.arm_names[arm]!r}", log, recorded[pulls[arm]])
        self.overall_mean, self.overall_deviation, self.noise = scales.T
        self.n_parameters, self.detail_labels = 2 * n_arms, [""]
        self.reward_width: FloatArray | float = 4 * self.overall_deviation
        self.small_offset = self.noise.mean()

    def outcomes(self, rewards: FloatArray) -> FloatArray:
        return rewards

    def random_parameters(self, n_states: int, rng: np.random.Generator) -> FloatArray:
        shape = n_states, len(self.noise)
        means = self.overall_mean + self.overall_deviation * rng.standard_normal(shape) * 0.7
        return np.stack([means, self.overall_deviation * rng.uniform(0.5, 1.2, shape)], axis=2)

    def likelihoods(self, parameters: FloatArray, steps: Log) -> Likelihoods:
        return gaussian_likelihoods(parameters, steps.arms, shifted(steps.outcomes, steps.offsets))

    def statistics(
        self, parameters: FloatArray, steps: Log, beliefs: FloatArray, pseudo_counts: Any
    ) -> FloatArray:
        sums = _moments(parameters, steps.arms, shifted(steps.outcomes, steps.offsets), beliefs)
        sums[..., 0] += PSEUDO_COUNT  # whatever is asked for, since the likelihood has no maximum
        sums[..., 2] += PSEUDO_COUNT * (self.noise / parameters[..., 1]) ** 2
        return sums

    def m_step(self, parameters: FloatArray, sums: FloatArray) -> FloatArray:
        mean, deviation = np.moveaxis(parameters, 2, 0)
        count, first, second = np.moveaxis(sums, 2, 0)
        pulls = count - PSEUDO_COUNT
        prior_pulls = (deviation / (2 * self.overall_deviation)) ** 2  # the worth of a mean's prior
        prior_sum = prior_pulls * (self.overall_mean - mean) / deviation
        shift = (first + prior_sum) / (pulls + prior_pulls)
        variance = (second - 2 * shift * first + pulls * shift**2) / count
        return np.stack([mean + deviation * shift, deviation * np.sqrt(variance)], axis=2)

    def log_prior(self, parameters: FloatArray, pseudo_counts: Any) -> float:
        mean, deviation = np.moveaxis(parameters, 2, 0)
        of_deviation = -np.log(deviation / self.noise) - (self.noise / deviation) ** 2 / 2
        of_mean = -(((mean - self.overall_mean) / (2 * self.overall_deviation)) ** 2) / 2
        return float(PSEUDO_COUNT * of_deviation.sum() + of_mean.sum())

    def to_unbounded(self, parameters: FloatArray) -> FloatArray:
        mean, deviation = np.moveaxis(parameters, 2, 0)
        return np.stack([mean - self.overall_mean, np.log(deviation / self.noise)], axis=2)

    def from_unbounded(self, unbounded: FloatArray) -> FloatArray:
        deviation = self.noise * np.exp(unbounded[..., 1].clip(-30, 30))
        return np.stack([unbounded[..., 0] + self.overall_mean, deviation], axis=2)

    def scale(self, parameters: FloatArray, sums: FloatArray) -> FloatArray:
        count = sums[..., 0]
        return np.stack([np.sqrt(count) / (2 * parameters[..., 1]), np.sqrt(count / 2)], axis=2)

    def gradient(self, unbounded: FloatArray, sums: FloatArray) -> FloatArray:
        deviation = self.from_unbounded(unbounded)[..., 1]
        of_mean = sums[..., 1] / deviation - unbounded[..., 0] / (2 * self.overall_deviation) ** 2
        return np.stack([of_mean, sums[..., 2] - sums[..., 0]], axis=2)

    def given_states(self, log: Log, beliefs: FloatArray) -> Self:
        return self

    def law(self, parameters: FloatArray, arm_names: tuple[str, ...]) -> ContinuousModel:
        rows = [[scipy.stats.norm(*pair) for pair in row] for row in parameters.tolist()]
        return ContinuousModel(rows, arm_names=arm_names)

    def means_and_details(self, parameters: FloatArray) -> tuple[FloatArray, FloatArray]:
        return parameters[..., 0], parameters[..., 1:]

    def expected_pulls(self, sums: FloatArray) -> FloatArray:
        return sums[..., 0] - PSEUDO_COUNT

    def sample(
        self, parameters: FloatArray, states: IntArray, steps: Log, rng: np.random.Generator
    ) -> FloatArray:
        drawn: Any = rng.normal(*parameters[states, steps.arms].T)
        return drawn if steps.offsets is None else drawn + steps.offsets[:, 0]


def _scales(name: str, steps: Log, pulls: IntArray) -> tuple[float, float, float]:
    """Return the mean and the deviation of some rewards, and a guess at σ within one state."""
    _refuse_constants_and_outliers(name, steps, pulls)
    rewards = steps.rewards[pulls]
    # The first guess holds if most neighbouring pulls share their state.
    from_neighbours = np.median(abs(np.diff(rewards))) / 0.954
    # The second holds in any order. A Gaussian's highest density is 0.4 / σ, and here it is
    # measured where the rewards are densest. That is noisy, so the guess is doubled.
    ordered, count = np.sort(rewards), max(len(rewards) // 10, 20)
    width = (ordered[count:] - ordered[:-count]).min(initial=np.inf)
    from_density = 2 * 0.4 * width * len(rewards) / count
    guesses = [guess for guess in (from_neighbours, from_density, rewards.std()) if guess > 0]
    return rewards.mean(), rewards.std(), min(guesses)


def _refuse_constants_and_outliers(name: str, steps: Log, pulls: IntArray) -> None:
    rewards = steps.rewards[pulls]
    ordered, trimmed = np.sort(rewards), (len(pulls) >= MIN_PULLS) + len(pulls) // 200
    low, high = ordered[trimmed], ordered[-1 - trimmed]
    if high - low <= 1e-12 * abs(high):
        raise ValueError(
            f"{name} pays a constant {high:g}, and a Gaussian needs some spread: use "
            'family="binned", or give such rewards as NaN, since they say nothing of the state'
        )
    beyond = np.maximum(low - rewards, rewards - high)
    if beyond.max() > OUTLIER_DISTANCE * (high - low):
        step = pulls[beyond.argmax()]
        raise ValueError(
            f"the reward at step {steps.rows[step]} is an outlier "
            f"that would take over the fit: it is {steps.rewards[step]:g}, where {name} mostly "
            f"pays {low:.3g} to {high:.3g}. Give it as NaN, or use "
            'family="binned"'
        )


@kernel
def _moments(
    parameters: FloatArray, arms: IntArray, rewards: FloatArray, beliefs: FloatArray
) -> FloatArray:
    sums, reciprocals = np.zeros((len(parameters), parameters.shape[1], 3)), 1 / parameters[:, :, 1]
    for t in range(len(arms)):
        arm, reward = unsigned(arms[t]), rewards[t]
        if not np.isnan(reward):
            for s in range(len(parameters)):
                z, weight = (reward - parameters[s, arm, 0]) * reciprocals[s, arm], beliefs[t, s]
                sums[s, arm, 0] += weight
                sums[s, arm, 1] += weight * z
                sums[s, arm, 2] += weight * z * z
    return sums
