"""Context: visible columns of a log that change what the arms pay, in every state alike.

Each step has an *offset* η. It is a sum of *features* of the step's context, with coefficients for
each arm. It is added to a continuous reward. With finitely many outcomes it *tilts* the table:
outcome v gets a probability in proportion to E[s, a, v] × exp(η z[v]), where the *score* z[v] rises
from 0 to 1 with the reward. With two outcomes, that is logistic regression.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import scipy

from slb import _checks
from slb._checks import FloatArray, IntArray
from slb._support.documents import Document
from slb.model import labels
from slb.model.columns import number_column
from slb.model.log import Log

KNOTS = 8
MIN_REPEATS = 5  # on average, for each whole number to be a category too

Sparse = Any  # a scipy.sparse array; naming it here would import that module


class Column(NamedTuple):
    """How a column becomes features. A whole number may be a size or a label, so it gets both."""

    name: str
    levels: list[str]  # a category has an indicator for each
    knots: list[float]  # a number has a line, and a cubic spline with these knots

    @classmethod
    def of(cls, values: pd.Series) -> Self:
        """Choose the features for a column."""
        distinct, knots, is_category = values.dropna().unique(), [], True
        if values.dtype.kind in "iuf" and len(distinct) > 2:
            distinct = number_column(f"the context {values.name!r}", distinct)
            knots = np.unique(np.quantile(distinct, np.linspace(0, 1, KNOTS))).tolist()
            is_category = (distinct % 1 == 0).all() and len(distinct) * MIN_REPEATS <= len(values)
        levels = labels.sorted_labels(np.array(_levels(distinct))) if is_category else ()
        return cls(str(values.name), list(levels), knots)

    @property
    def sizes(self) -> list[int]:
        """The number of features of each kind: indicators, the line and the spline."""
        return [len(self.levels), 1, len(self.knots) + 2] if self.knots else [len(self.levels)]

    def features(self, values: pd.Series) -> Sparse:
        """Return a row for each value. A new category has zeros, and a number is kept in range."""
        kinds = [indicators(np.full(len(values), -1), 0)]
        if self.levels:
            codes, distinct = pd.factorize(values, use_na_sentinel=False)
            places = pd.Index(self.levels).get_indexer(pd.Index(_levels(distinct)))
            kinds = [indicators(places[codes], len(self.levels))]
        if self.knots:
            low, high, centre = self.knots[0], self.knots[-1], sum(self.knots) / len(self.knots)
            numbers = number_column(f"the context {self.name!r}", values)
            numbers = np.nan_to_num(numbers, nan=centre).clip(low, high)
            knots = np.pad(self.knots, 3, mode="edge")
            kinds += [
                scipy.sparse.csr_array((numbers[:, None] - centre) / (high - low)),
                scipy.interpolate.BSpline.design_matrix(numbers, knots, 3, extrapolate=True),
            ]
        return scipy.sparse.hstack(kinds, format="csr")


class Context(NamedTuple):
    """The effects of some columns, as `fit_model` found them."""

    columns: list[Column]
    coefficients: FloatArray  # (K, I): the rows of one column's features, and then the next's
    centre: FloatArray  # (K,): the features of a typical context, at which η is zero
    scores: FloatArray  # z, of shape (V,); for a continuous law it is just a 1

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def offsets(self, values: list[pd.Series]) -> FloatArray:
        """Return η for each step and arm, given the values of each column."""
        features = list(map(Column.features, self.columns, values))
        return scipy.sparse.hstack(features) @ self.coefficients - self.centre @ self.coefficients

    def applied(self, log: Log) -> Log:
        """Return a log with the offsets of its own context."""
        offsets = self.offsets(context_of(log, self.names))
        return log.replace(offsets=np.outer(offsets[np.arange(len(log)), log.arms], self.scores))

    def part(self, first: int, stop: int) -> Self:
        """Return the effects of some consecutive columns."""
        bounds = np.cumsum([0, *(sum(column.sizes) for column in self.columns)])
        rows = slice(bounds[first], bounds[stop])
        kept = self.columns[first:stop], self.coefficients[rows], self.centre[rows]
        return type(self)(*kept, self.scores)

    def to_document(self) -> Document:
        return self._asdict() | {"columns": [column._asdict() for column in self.columns]}

    @classmethod
    def from_document(cls, document: Document, n_arms: int, n_scores: int) -> Self:
        columns = [Column(**column) for column in document["columns"]]
        table = _checks.finite_array("coefficients", document["coefficients"], ["features", "arms"])
        centre, scores = (
            _checks.finite_array(key, document[key], [key]) for key in ("centre", "scores")
        )
        size = sum(sum(column.sizes) for column in columns)
        if (*table.shape, len(centre), len(scores)) != (size, n_arms, size, n_scores):
            raise ValueError("the context's columns, coefficients and scores do not fit together")
        return cls(columns, table, centre, scores)


def _levels(values: Any) -> list[str]:
    """Return categories as text. True and 1 are one category."""
    return [labels.label(int(v) if isinstance(v, bool | np.bool_) else v) for v in values]


def indicators(places: IntArray, size: int) -> Sparse:
    """Return a row for each place, with a 1 there. A place of −1 gives a row of zeros."""
    rows = np.flatnonzero(places >= 0)
    return scipy.sparse.csr_array((np.ones(len(rows)), (rows, places[rows])), (len(places), size))


def context_of(log: Log, names: Iterable[str]) -> list[pd.Series]:
    """Return some columns of a log's table, with a row for each step."""
    return [_filled(column_of(log.table, name).iloc[log.rows], log) for name in names]


def column_of(table: pd.DataFrame | None, name: str) -> pd.Series:
    """Find a column, whose name may have capitals or not, since `read_log` drops them."""
    for heading, values in [] if table is None else table.items():
        if str(heading).lower() == str(name).strip().lower():
            return values
    has = "a log must be a table to have one" if table is None else f"it got {list(table)}"
    raise ValueError(f"the model needs the context {name!r}, but {has}")


def _filled(values: pd.Series, log: Log) -> pd.Series:
    if (blank := values.isna().to_numpy() & log.recorded()).any():
        raise ValueError(
            f"the context {values.name!r} is blank in row {log.rows[blank][0]}: fill it in, for "
            'example with a category "unknown"'
        )
    if values.dtype.kind == "m":
        values = values.dt.total_seconds()
    if values.dtype == object:  # numbers and text may be mixed, and could not be sorted
        values = pd.Series(_levels(values), name=values.name).mask(values.isna().to_numpy())
    return values.reset_index(drop=True)
