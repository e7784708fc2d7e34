"""Intervals for a whole fitted model, from the Hessian of its log posterior."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import scipy

from slb._checks import FloatArray
from slb._support.progress import Progress
from slb.estimation.acceleration import Iterate
from slb.fitting.baum_welch import BaumWelch, ModelCoordinates, Parts
from slb.fitting.families import PSEUDO_COUNT, Family
from slb.model import RewardLaw

MAX_COORDINATES = 3_000
MAX_WORK = 10**11  # coordinates × steps × states²: a few minutes
DIFFERENCE = 1e-4  # the step of the finite differences
MIN_PULLS = 3  # expected in a state, for the log to say anything of an arm or a transition there


def within_limits(baum_welch: BaumWelch, parameters: Parts) -> bool:
    """Whether the Hessian can be had: it takes a pass over the log for each coordinate."""
    size = parameters.chain.size + parameters.emissions.size
    work = size * len(baum_welch.steps.arms) * parameters.chain.size
    return size <= MAX_COORDINATES and work <= MAX_WORK


def interval_table(
    baum_welch: BaumWelch, mode: Iterate, estimate: Parts, law: RewardLaw, identified: bool
) -> pd.DataFrame:
    """Return each parameter's estimate, standard error and 95% interval, and if it is determined.

    Intervals are symmetric after a variance-stabilising transformation: arcsin √p for a
    probability or a bounded mean, and the logarithm for a standard deviation. They are taken at the
    posterior `mode`, with half a pseudo-count everywhere, so that even a count of zero gets an
    interval.
    """
    if not within_limits(baum_welch, estimate):
        raise ValueError(
            f"intervals for this fit are past the limits of {MAX_COORDINATES:,} parameters and of "
            f"{MAX_WORK:.0e} for parameters × steps × states²"
        )
    family = baum_welch.family
    table = pd.DataFrame(index=_parameter_names(family, law))
    kind = table.index.get_level_values("parameter")
    is_mean, is_deviation = kind == "mean", kind == "deviation"
    lowest = np.where(is_mean, family.mean_bounds[0], 0)
    highest = np.select([is_mean, is_deviation], [family.mean_bounds[1], np.inf], 1)
    bounded = np.isfinite(highest) & (highest > lowest)
    offset, span = lowest[bounded], (highest - lowest)[bounded]

    def values(parameters: Parts) -> FloatArray:
        parts = parameters.chain, *family.means_and_details(parameters.emissions)
        return np.concatenate([part.ravel() for part in parts])

    def transformed(parameters: Parts) -> FloatArray:
        found = values(parameters)
        found[bounded] = np.arcsin(np.sqrt(((found[bounded] - offset) / span).clip(0, 1)))
        found[is_deviation] = np.log(found[is_deviation])
        return found

    def untransformed(found: FloatArray) -> FloatArray:
        found[bounded] = offset + span * np.sin(found[bounded].clip(0, np.pi / 2)) ** 2
        found[is_deviation] = np.exp(found[is_deviation].clip(max=700))
        return found

    centre, errors = _delta_method(baum_welch, mode, transformed)
    table["estimate"] = values(estimate)
    # For p = sin² θ, the second-order term keeps the error from vanishing at 0 and 1.
    derivative = np.ones(len(table))
    derivative[bounded] = span * np.hypot(np.sin(2 * centre), 2**0.5 * errors)[bounded]
    added = np.sqrt(np.ravel(family.mean_variances)) / np.maximum(derivative[is_mean], 1e-300)
    errors[is_mean] = np.hypot(errors[is_mean], added)
    table["error"] = derivative * errors
    table["low"] = np.minimum(untransformed(centre - 1.96 * errors), table["estimate"])
    table["high"] = np.maximum(untransformed(centre + 1.96 * errors), table["estimate"])

    width = np.where(is_deviation, 3.92 * errors, table["high"] - table["low"])
    usual = np.broadcast_to(family.reward_width, law.means.shape).ravel()
    width[is_mean] /= np.where(usual > 0, usual, 1)
    table["determined"] = width < np.where(is_deviation, 1.4, 0.5)

    # A parameter with no data has only the prior's curvature, so it gets every possible value.
    unknown = ~(_has_data(family, mode) & identified)
    table.loc[unknown, "low"], table.loc[unknown, "high"] = lowest[unknown], highest[unknown]
    table.loc[unknown, "error"] = np.nan
    table.loc[unknown, "determined"] = False

    # For an arm with no rewards at all, even the estimate is only the prior's.
    unpulled = np.tile(
        family.expected_pulls(mode.statistics.emissions).sum(axis=0) < 0.5, law.n_states
    )
    of_arms = np.append(unpulled, unpulled.repeat(len(family.detail_labels)))
    table.loc[np.pad(of_arms, (estimate.chain.size, 0)), "estimate"] = np.nan
    return table


def _parameter_names(family: Family, law: RewardLaw) -> pd.MultiIndex:
    states, arms = law.state_names, law.arm_names
    names = [("transition", state, target) for state in states for target in states]
    names += [("initial", state, "") for state in states]
    names += [("mean", state, arm) for state in states for arm in arms]
    details = [arm + label for arm in arms for label in family.detail_labels]
    names += [(family.detail_name, state, detail) for state in states for detail in details]
    return pd.MultiIndex.from_tuples(names, names=["parameter", "state", "of"])


def _delta_method(
    baum_welch: BaumWelch, mode: Iterate, function: Callable[[Parts], FloatArray]
) -> tuple[FloatArray, FloatArray]:
    """Return a function of the parameters at the mode, and the standard error of each entry."""
    coordinates = ModelCoordinates(baum_welch.family, mode)
    origin = coordinates.origin

    def value(point: FloatArray) -> FloatArray:
        return function(coordinates.parameters(point))

    def gradient(point: FloatArray) -> FloatArray:
        report(1)
        statistics = baum_welch.e_step(coordinates.parameters(point)).statistics
        return coordinates.gradient(point, statistics)

    with Progress(len(origin) + 1, "parameters") as report:
        hessian = scipy.optimize.approx_fprime(origin, gradient, DIFFERENCE)
    jacobian = scipy.optimize.approx_fprime(origin, value, DIFFERENCE)
    eigenvalues, axes = np.linalg.eigh(-(hessian + hessian.T) / 2)
    return value(origin), np.sqrt((jacobian @ axes) ** 2 @ (1 / eigenvalues.clip(min=1e-5)))


def _has_data(family: Family, mode: Iterate) -> np.ndarray:
    """Mark each parameter whose state, or whose state and arm, the log is expected to contain."""
    counts = mode.statistics.chain
    n_states = counts.shape[1]
    visited = (counts - PSEUDO_COUNT).sum(axis=1) >= MIN_PULLS
    visited |= n_states == 1  # then P and ν are known without any data
    pulled = family.expected_pulls(mode.statistics.emissions).ravel() >= MIN_PULLS
    return np.concatenate(
        [visited.repeat(n_states), pulled, pulled.repeat(len(family.detail_labels))]
    )
