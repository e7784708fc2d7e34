"""The bandit: a hidden chain, and a reward law that depends on its state."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from slb import _checks
from slb._checks import FloatArray, read_only
from slb._support import documents
from slb._support.immutable import Immutable
from slb._support.words import counted
from slb.model import labels
from slb.model.context import Context
from slb.model.law import RewardLaw, require_law
from slb.model.storage import from_document

FORMAT_VERSION = 3


class SwitchingBandit(Immutable):
    """A hidden Markov chain, and the arms whose rewards depend on its state.

    Parameters
    ----------
    transitions : array of shape (S, S)
        P[s, s'], the probability of moving from s to s' in one step, whatever the arm. A DataFrame
        that is labelled with the states' names may list them in any order.
    observations : ObservationModel or ContinuousModel
    initial : array of shape (S,), optional
        ν, the distribution of the first state. Uniform by default. A Series is matched likewise.
    context : optional
        The effects of some columns of a log, as `fit_model` finds them. `observations` is then the
        law in a typical context. Such a model needs those columns: the filter, the smoother and
        `evaluate` take them from a log's table, and a simulation refuses the model.

    Attributes
    ----------
    transitions, observations, initial, context
        As given; the arrays are read-only copies.

    Examples
    --------
    >>> import slb
    >>> coins = slb.ObservationModel([[[0.1, 0.9]], [[0.8, 0.2]]], reward_values=[0, 1])
    >>> slb.SwitchingBandit([[0.9, 0.1], [0.3, 0.7]], coins)
    SwitchingBandit(2 states, 1 arm, 2 outcomes)
    """

    transitions: FloatArray
    observations: Any  # either kind of `RewardLaw`
    initial: FloatArray
    context: Context | None

    def __init__(
        self,
        transitions: ArrayLike,
        observations: RewardLaw,
        initial: ArrayLike | None = None,
        context: Context | None = None,
    ) -> None:
        require_law("observations", observations)
        n_states = observations.n_states
        start = np.full(n_states, 1 / n_states) if initial is None else initial
        self._set(
            transitions=_by_state("transitions", transitions, observations, axes=2),
            observations=observations,
            initial=_by_state("initial", start, observations, axes=1),
            context=context,
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as JSON. An earlier model's file is replaced whole, or not at all."""
        content = {"version": documents.VERSION} | self.to_document()
        documents.save(path, "model", FORMAT_VERSION, content)

    def to_document(self) -> documents.Document:
        return {
            "transitions": self.transitions.tolist(),
            "initial": self.initial.tolist(),
            "observations": self.observations.to_document(),
            "context": self.context and self.context.to_document(),
        }

    @classmethod
    def from_document(cls, document: documents.Document) -> SwitchingBandit:
        law = from_document(document["observations"])
        sizes, saved = (law.n_arms, getattr(law, "n_outcomes", 1)), document.get("context")
        context = None if saved is None else Context.from_document(saved, *sizes)
        return cls(read_only(document["transitions"]), law, read_only(document["initial"]), context)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> SwitchingBandit:
        """Read a file written by `save`, in this release or any earlier one."""
        return documents.load(path, "model", FORMAT_VERSION, cls.from_document)

    def __repr__(self) -> str:
        return f"SwitchingBandit({repr(self.observations).partition('(')[2]}"


def require_bandit(bandit: SwitchingBandit) -> None:
    """Refuse what is not a bandit, and a bandit that needs a context, since none is at hand."""
    _checks.instance("bandit", bandit, SwitchingBandit)
    if bandit.context:
        raise ValueError(
            f"this model's rewards depend on the context {bandit.context.names}, which is not "
            "known here. Use evaluate or recommend, which take it from a log. Or use the model of "
            "a typical context: SwitchingBandit(model.transitions, model.observations, "
            "model.initial)"
        )


def _by_state(name: str, values: Any, law: RewardLaw, axes: int) -> FloatArray:
    """Check P or ν, and put the axes of a labelled table in the order of the law's states."""
    array, shape = _checks.distributions(name, values, ["states"] * axes), (law.n_states,) * axes
    if array.shape != shape:
        raise ValueError(
            f"the observations have {counted(law.n_states, 'state')}, so {name} must have "
            f"shape {shape}, not {array.shape}"
        )
    if not isinstance(values, pd.DataFrame | pd.Series):
        return array
    # An axis without labels of its own follows the other.
    named = [axis for axis in values.axes if not isinstance(axis, pd.RangeIndex)]
    orders = [labels.places(law.state_names, list(map(str, axis))) for axis in named]
    return array[np.ix_(*(orders * 2)[:axes])] if orders else array
