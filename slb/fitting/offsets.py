"""Fitting the offsets of `model/context.py`: a regression whose coefficients are shrunk.

A feature's coefficient for an arm is a part that all arms share, plus a part of the arm's own. Each
part has a Gaussian prior with a mean of zero. A *group* of parts has one prior variance, which is
learned from the log. So if a column does nothing, or does the same to every arm, the parts that
are not needed shrink to zero. This is a mixed model, and the parts are its random effects.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy

from slb import _checks
from slb._checks import FloatArray, IntArray
from slb.model.context import Column, Sparse, indicators
from slb.model.log import Log

MANY_LEVELS = 31  # a category with more, or the sequences, are a sample from a population
PROBES = 10  # random vectors, which estimate a matrix's trace
LARGEST_CHANGE = 30  # of a variance in one step, as a factor

Solve = Callable[[FloatArray], FloatArray]


@dataclass(frozen=True)
class Regression:
    """Some columns, and the estimate of their effects so far.

    The first feature is a constant. Its estimate is dropped, since the states' own parameters can
    express it. Instead it is set so that the offset is zero in a typical context. That is the log's
    average context or, for a sample from a population, the population's middle.
    """

    values: list[pd.Series]  # of each column, at each step
    columns: list[Column]
    pairs: IntArray  # the P pairs of a feature and an arm that occur, as places in `coefficients`
    design: Sparse  # (T, P): each step's features, under the arm that it pulled
    parts: Sparse  # (P, K + P): adds a pair's shared part and its own
    groups: IntArray  # (K + P,); the constant's are 0 and 1
    centre: FloatArray  # (K,): the features of a typical context
    coefficients: FloatArray  # (K, I)
    variances: FloatArray  # of each group, in units of one step's noise
    precisions: FloatArray | float = 0.0  # of the priors, at the last Newton step
    information: Sparse = None  # and what the log added to them
    penalty: float = 0.0  # what the parts add to a BIC, by Laplace's approximation

    @classmethod
    def of(cls, log: Log, values: list[pd.Series], earlier: Self | None = None) -> Self:
        """Start from no effects, or from an `earlier` regression on the first of these columns."""
        columns, n_arms = list(map(Column.of, values)), len(log.arm_names)
        constant = indicators(0 * log.arms, 1)
        features = scipy.sparse.hstack([constant, *map(Column.features, columns, values)], "csr")
        sizes = [1, *(size for column in columns for size in column.sizes)]
        kinds = np.repeat(np.arange(len(sizes)), sizes)
        _checks.require_memory("this context", 10 * len(kinds) * n_arms)
        arms = log.arms.repeat(np.diff(features.indptr))
        places, pairs = pd.factorize(features.indices * n_arms + arms)
        design = scipy.sparse.csr_array((features.data, places, features.indptr))
        shared, own = indicators(pairs // n_arms, len(kinds)), scipy.sparse.eye_array(len(pairs))
        groups = np.append(2 * kinds, 2 * kinds[pairs // n_arms] + 1)
        is_sample = np.array(sizes) > MANY_LEVELS
        is_sample[-1] |= values[-1].name == "sequence"
        centre = features.mean(axis=0) * ~is_sample[kinds] * (kinds > 0)
        coefficients = np.zeros((len(kinds), n_arms))
        if earlier is not None:
            coefficients[: len(earlier.coefficients)] = earlier.coefficients
        parts, variances = scipy.sparse.hstack([shared, own], "csr"), np.full(2 * len(sizes), 0.01)
        return cls(values, columns, pairs, design, parts, groups, centre, coefficients, variances)

    @property
    def offsets(self) -> FloatArray:
        """η at each step, for the arm that was pulled."""
        return self.design @ self.coefficients.flat[self.pairs]

    def centred_design(self) -> Any:
        """Return the linear map from the parts to the offsets, which are zero at the `centre`."""
        n_arms, operator = self.coefficients.shape[1], scipy.sparse.linalg.aslinearoperator
        features, arms = np.divmod(self.pairs, n_arms)
        by_arm = indicators(arms, n_arms)
        at_centre = np.hstack(
            [np.tile(self.centre, (n_arms, 1)), (by_arm.T * self.centre[features]).toarray()]
        )
        pulled = self.design @ (by_arm * (features == 0)[:, None])
        return operator(self.design @ self.parts) - operator(pulled) @ operator(at_centre)

    def newton_step(self, slope: FloatArray, curvature: FloatArray, limit: float = np.inf) -> Self:
        """Improve the estimate, given the derivatives of each step's log-likelihood in its offset.

        `curvature` is minus the second derivative. No coefficient moves by more than `limit`.
        """
        weighted = self.design.T * curvature
        information = self.parts.T @ (weighted @ self.design) @ self.parts
        variances = np.append([1e-6, 1e6], self.variances[2:])  # each arm's constant is free
        precisions = (curvature.mean() or 1) / variances[self.groups]
        solve, log_determinant = factorise(information, precisions)
        found = solve(self.parts.T @ (self.design.T @ (slope + curvature * self.offsets)))

        shared, own = np.split(found, [len(self.coefficients)])
        target = shared[:, None] + 0 * self.coefficients
        target.flat[self.pairs] += own
        target[0] = -self.centre @ target
        # The constant is no random effect, so it is measured against its information instead.
        baseline = precisions + information.diagonal() * (self.groups < 2)
        penalty = precisions @ found**2 + log_determinant - np.log(baseline).sum()
        return replace(
            self,
            coefficients=self.coefficients + (target - self.coefficients).clip(-limit, limit),
            variances=self._scored_variances(solve, precisions, found),
            precisions=precisions,
            information=information,
            penalty=float(penalty),
        )

    def _scored_variances(self, solve: Solve, precisions: FloatArray, found: FloatArray) -> Any:
        """Take a step of Fisher scoring: raise a variance if its parts are larger than it expects.

        The matrix D = I − Λ^½ H⁻¹ Λ^½ is the covariance that it expects of the standardised parts.
        """
        roots = np.sqrt(precisions)[:, None]
        probes = _checks.generator(0).choice([-1, 1], (len(roots), PROBES))
        products = probes - roots * solve(roots * probes)  # D times each probe
        expected, squares = (probes * products).mean(axis=1), (products**2).mean(axis=1)
        excess, information, measured, count = (
            np.bincount(self.groups, each, len(self.variances)) + 1e-12
            for each in (precisions * found**2 - expected, squares, expected, np.ones(len(found)))
        )
        # Mostly shrunk parts must exceed that by a standard error, or their variance falls.
        change = 1 + (excess - np.sqrt(2 * information) * (1 - measured / count)) / information
        return (self.variances * change.clip(1 / LARGEST_CHANGE, LARGEST_CHANGE)).clip(1e-7, 1e7)


def factorise(information: Sparse, precisions: FloatArray) -> tuple[Solve, float]:
    """Return a solver for the posterior's precision H, and the logarithm of its determinant."""
    matrix = (information + scipy.sparse.diags_array(precisions)).tocsc()
    order = np.argsort(np.diff(matrix.indptr))  # sparse columns first, so the factors stay sparse
    factors = scipy.sparse.linalg.splu(matrix[order][:, order], "NATURAL", diag_pivot_thresh=0)
    places = order.argsort()
    return lambda rows: factors.solve(rows[order])[places], np.log(abs(factors.U.diagonal())).sum()


def residuals(log: Log, response: FloatArray, values: Sequence[pd.Series]) -> FloatArray:
    """Return a response, less each arm's mean and the linear effects of some columns."""

    def centred(each: FloatArray) -> FloatArray:
        return each - pd.Series(each).groupby(log.arms).transform("mean").to_numpy()

    rest = centred(response)
    if values:
        regression = Regression.of(log, list(values))
        for _ in range(3):
            weights = log.recorded() / (np.nanvar(rest) + 1e-100)
            regression = regression.newton_step(np.nan_to_num(rest) * weights, weights)
            rest = centred(response - regression.offsets)
    return rest
