"""Intervals for a whole fitted model, from the Hessian of its log posterior."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import scipy

from slb._checks import FloatArray
from slb._support.progress import Progress, Report
from slb.estimation.acceleration import Iterate
from slb.fitting.baum_welch import ModelCoordinates, Parts
from slb.fitting.families import PSEUDO_COUNT, Family
from slb.fitting.offsets import Regression, factorise
from slb.fitting.search import Fit, derivatives
from slb.model import RewardLaw

MAX_COORDINATES = 3_000
MAX_WORK = 10**11  # coordinates × steps × states²: a few minutes
DIFFERENCE = 1e-4  # the step of the finite differences
CLEARLY = 2.8  # standard errors, for one arm to beat another
MIN_PULLS = 3  # expected in a state, for the log to say anything of an arm or a transition there


def within_limits(fit: Fit) -> bool:
    """Whether the Hessian can be had: it takes a pass over the log for each coordinate."""
    chain, emissions = fit.iterate.parameters
    size, passes = chain.size + emissions.size, 1 if fit.regression is None else 10
    work = size * passes * len(fit.baum_welch.steps) * chain.size
    return size <= MAX_COORDINATES and work <= MAX_WORK


def interval_table(fit: Fit, estimate: Parts, law: RewardLaw, identified: bool) -> pd.DataFrame:
    """Return each parameter's estimate, standard error and 95% interval, and if it is determined.

    Intervals are symmetric after a variance-stabilising transformation: arcsin √p for a
    probability or a bounded mean, and the logarithm for a standard deviation. They are taken at the
    posterior mode, `fit`, with half a pseudo-count everywhere, so that even a count of zero gets an
    interval.
    """
    if not within_limits(fit):
        raise ValueError(
            f"intervals for this fit are past the limits of {MAX_COORDINATES:,} parameters and of "
            f"{MAX_WORK:.0e} for parameters × steps × states²"
        )
    family, mode = fit.baum_welch.family, fit.iterate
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

    centre, loadings = _delta_method(fit, transformed)
    errors = np.linalg.norm(loadings, axis=1)
    table["estimate"] = values(estimate)
    # For p = sin² θ, the second-order term keeps the error from vanishing at 0 and 1.
    derivative = np.ones(len(table))
    derivative[bounded] = span * np.hypot(np.sin(2 * centre), 2**0.5 * errors)[bounded]
    added = np.sqrt(np.ravel(family.mean_variances)) / np.maximum(derivative[is_mean], 1e-300)
    errors[is_mean] = np.hypot(errors[is_mean], added)
    table["error"] = derivative * errors
    table["low"] = np.minimum(untransformed(centre - 1.96 * errors), table["estimate"])
    table["high"] = np.maximum(untransformed(centre + 1.96 * errors), table["estimate"])

    # Compare each mean with its state's best. What is uncertain about both alike then cancels.
    best = (
        law.means.argmax(axis=1).repeat(law.n_arms)
        + np.arange(is_mean.sum()) // law.n_arms * law.n_arms
    )
    own, means = loadings[is_mean], centre[is_mean]
    variances = ((own[best] - own) ** 2).sum(axis=1) + added[best] ** 2 + added**2
    table.loc[is_mean, "beaten"] = means[best] - means > CLEARLY * np.sqrt(variances)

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
    fit: Fit, function: Callable[[Parts], FloatArray]
) -> tuple[FloatArray, FloatArray]:
    """Return a function of the parameters at the mode, and a root L of its covariance, L Lᵀ."""
    baum_welch = fit.baum_welch
    coordinates = ModelCoordinates(baum_welch.family, fit.iterate)
    origin = coordinates.origin

    def value(point: FloatArray) -> FloatArray:
        return function(coordinates.parameters(point))

    def gradient(point: FloatArray) -> FloatArray:
        report(1)
        statistics = baum_welch.e_step(coordinates.parameters(point)).statistics
        return coordinates.gradient(point, statistics)

    with Progress(len(origin) + 1, "parameters") as report:
        hessian = scipy.optimize.approx_fprime(origin, gradient, DIFFERENCE)
        if fit.regression is not None:
            hessian += _lost_to_offsets(fit, fit.regression, coordinates, report)
    jacobian = scipy.optimize.approx_fprime(origin, value, DIFFERENCE)
    eigenvalues, axes = np.linalg.eigh(-(hessian + hessian.T) / 2)
    return value(origin), jacobian @ axes / np.sqrt(eigenvalues.clip(min=1e-5))


def _lost_to_offsets(
    fit: Fit, regression: Regression, coordinates: ModelCoordinates, report: Report
) -> FloatArray:
    """Return the information that is lost because the offsets are estimated too: Cᵀ H⁻¹ C.

    C has the second derivatives across parameters and offsets. H is the information about the
    offsets' parts. It is far too large to form, so conjugate gradients solve with it.
    """
    family, steps, origin = fit.baum_welch.family, fit.baum_welch.steps, coordinates.origin
    design = regression.centred_design()
    precisions = np.where(regression.groups < 2, 1e12, 1) * regression.precisions  # no constant
    shape = len(precisions), len(precisions)

    def gradient(point: FloatArray, change: Any = 0) -> FloatArray:
        report(0)
        moved = steps.replace(offsets=steps.offsets + change * family.scores)
        return design.T @ derivatives(family, coordinates.parameters(point), moved)[0]

    def times_information(direction: FloatArray) -> FloatArray:
        change = (design @ direction)[:, None]
        step = 0.01 * family.small_offset / (abs(change).max() + 1e-100)
        return precisions * direction - (gradient(origin, step * change) - at_mode) / step

    at_mode, cross = gradient(origin), scipy.optimize.approx_fprime(origin, gradient, DIFFERENCE)
    linalg = scipy.sparse.linalg
    information = linalg.LinearOperator(shape, times_information, dtype=float)
    rough = linalg.LinearOperator(shape, factorise(regression.information, precisions)[0])
    solved = [linalg.cg(information, each, rtol=0.01, maxiter=10, M=rough)[0] for each in cross.T]
    return np.array(solved) @ cross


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
