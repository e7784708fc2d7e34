"""Rewards with finitely many outcomes: as they are paid, or counted in bins or groups."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from slb import _checks
from slb._checks import FloatArray, IntArray, Seed
from slb._support.documents import Document
from slb._support.words import counted
from slb.diagnosis import Diagnosis, diagnose, require_enough_outcomes
from slb.model import labels
from slb.model.chain import cumulative, normalise_rows
from slb.model.coding import MISSING, Coding, by_bin, by_value, distinct_rewards
from slb.model.columns import column
from slb.model.law import MAX_STATES, Arms, Likelihoods, RewardLaw, require_law
from slb.model.log import checked_log
from slb.model.tilting import tilted_likelihoods


class ObservationModel(RewardLaw):
    """What each arm pays in each hidden state.

    Parameters
    ----------
    probabilities : array of shape (S, I, V)
        E[s, a, v], the probability of outcome v when arm a is pulled in state s. Rows that were
        rounded to three decimals are accepted and normalised.
    reward_values : array of shape (V,)
        r[v], the reward of each outcome: distinct numbers, in any order.
    state_names, arm_names : sequence of str, optional
        Used in plots and messages. An integer arm is a position, unless the arms are labelled with
        other numbers, such as 1 and 2.

    Attributes
    ----------
    probabilities, reward_values : array
        E and r, as read-only copies.
    means : array of shape (S, I)
        μ, the mean rewards. A binned or clustered model keeps those of its original.
    matrix : array of shape (I·V, S)
        The observation matrix O, with O[a·V + v, s] = E[s, a, v].
    reward_range : (float, float)
        The least and the greatest reward.
    n_states, n_arms, n_outcomes : int
        S, I and V.
    state_names, arm_names : tuple of str

    Examples
    --------
    >>> import slb
    >>> coins = slb.ObservationModel([[[0.1, 0.9]], [[0.8, 0.2]]], reward_values=[0, 10])
    >>> coins.means
    array([[9.],
           [2.]])
    >>> coins.outcomes([10, 10, 0])
    array([1, 1, 0])
    """

    probabilities: FloatArray
    reward_values: FloatArray
    matrix: FloatArray
    n_outcomes: int
    coding: Coding
    bin_means: FloatArray | None = None  # (S, I, V): what the bins of a binned fit pay
    can_pay: bool = True  # false for a perturbed copy of a binned or clustered model
    outcomes = Arms.outcomes  # named here so that the API reference lists it

    def __init__(
        self,
        probabilities: ArrayLike,
        reward_values: ArrayLike,
        *,
        state_names: Iterable[str] | None = None,
        arm_names: Iterable[str] | None = None,
    ) -> None:
        table = _checks.distributions("probabilities", probabilities, ["states", "arms", "rewards"])
        values = _checks.finite_array("reward_values", reward_values, ["rewards"])
        n_states, n_arms, n_outcomes = table.shape
        _checks.whole_number("the number of states", n_states, high=MAX_STATES)
        if len(values) != n_outcomes:
            raise ValueError(
                f"probabilities has shape {table.shape}, so reward_values must have shape "
                f"({n_outcomes},), not {values.shape}"
            )
        self._set(
            probabilities=table,
            reward_values=values,
            means=table @ values,
            matrix=table.reshape(n_states, -1).T,
            reward_range=(float(values.min()), float(values.max())),
            n_states=n_states,
            n_arms=n_arms,
            n_outcomes=n_outcomes,
            state_names=_checks.labels("state_names", state_names, n_states, "state"),
            arm_names=_checks.labels("arm_names", arm_names, n_arms, "arm"),
            coding=by_value(values),
        )

    def sample(self, states: IntArray, uniforms: FloatArray) -> FloatArray:
        drawn = (cumulative(self.probabilities)[states] <= uniforms[:, None, None]).sum(axis=2)
        if self.bin_means is None:
            return self.reward_values[drawn]
        return self.bin_means[states[:, None], np.arange(self.n_arms), drawn]

    def uncoded(self) -> RewardLaw:
        if not self.can_pay:
            raise ValueError(
                "a perturbed copy of a binned or clustered model does not say how rewards arise, "
                "so it cannot be simulated or saved: hand it to a policy with Assuming instead"
            )
        return self.original or self

    def likelihoods(
        self, arms: IntArray, outcomes: IntArray, offsets: FloatArray | None = None
    ) -> Likelihoods:
        return look_up(self.probabilities, arms, outcomes, offsets)

    def means_given(self, arms: IntArray, offsets: FloatArray | None) -> FloatArray:
        if offsets is None:
            return super().means_given(arms, None)
        paid = self.reward_values if self.bin_means is None else self.bin_means
        totals, normalisers = (
            np.einsum("stv,tv->ts", table[:, arms], np.exp(offsets))
            for table in (self.probabilities * paid, self.probabilities)
        )
        return totals / normalisers

    def likelihoods_by_outcome(self) -> FloatArray:
        return by_outcome(self.probabilities)

    def to_document(self) -> Document:
        takes_any_reward = self.coding.values is None
        if self.uncoded() is not self:
            document = self.uncoded().to_document()
        else:
            table, values = self.probabilities.tolist(), self.reward_values.tolist()
            document = super().to_document() | {"probabilities": table, "reward_values": values}
            if takes_any_reward:  # it is a fit's
                paid = self.reward_values if self.bin_means is None else self.bin_means
                document["bin_means"] = np.broadcast_to(paid, self.probabilities.shape).tolist()
                document["reward_range"] = self.reward_range
        if takes_any_reward:
            document["splits"] = self.coding.edges.tolist()
            document["groups"] = self.coding.outcomes.tolist()
        elif self.original:
            document["groups"] = self.outcomes(document["reward_values"]).tolist()
        return document

    def diagnose(self, arms: ArrayLike | None = None) -> Diagnosis:
        """Report whether the rewards of `arms`, by default all, identify the states.

        Examples
        --------
        >>> import slb
        >>> slb.listener_bandit().observations.diagnose().identifies
        True
        """
        return diagnose(
            self._event_probabilities(labels.arm_subset(arms, self.arm_names)), self.state_names
        )

    def perturb(self, level: float, *, seed: Seed) -> ObservationModel:
        """Return a misspecified copy: add `level` · uniform[0, 1] to each entry, and normalise.

        The copy of a plain model has the means that its new probabilities imply. The copy of a
        binned or clustered model keeps the original means; it can be assumed by a policy or an
        estimator, but not simulated, since it no longer says how the original rewards arise.
        """
        rng = _checks.generator(seed)
        noise = _checks.number("level", level) * rng.random(self.probabilities.shape)
        table = (self.probabilities + noise) / (1 + noise.sum(axis=2, keepdims=True))
        if self.original is None and self.bin_means is None:
            return with_names_of(self, table, self.reward_values)._set(coding=self.coding)
        return coded_model(self, self.coding, table, self.reward_values)._set(can_pay=False)

    def cluster(self, groups: ArrayLike) -> ObservationModel:
        """Return the model that counts outcomes by group. What is earned does not change.

        Parameters
        ----------
        groups : array of shape (V,)
            A group number for each outcome, using all of 0, 1, …, C − 1. The new model's
            `reward_values` hold the commonest reward of each group, only as a label.

        Examples
        --------
        >>> import slb
        >>> liked = slb.listener_bandit().observations.cluster([0, 0, 1])
        >>> liked.outcomes([0, 0.5, 1])
        array([0, 0, 1])
        """
        given = _checks.finite_array("groups", groups, ["outcomes"])
        if len(given) != self.n_outcomes:
            raise ValueError(
                f"groups has {len(given)} entries, but the model has {self.n_outcomes} outcomes"
            )
        used = np.unique(given)
        if (used != np.arange(len(used))).any():
            raise ValueError(f"groups must be numbered 0, 1, 2, … with no gaps, not {used}")
        require_enough_outcomes(len(used), "groups", self.n_states, self.n_arms)
        members = given[:, None] == used
        commonest = np.where(members, self.probabilities.sum(axis=(0, 1))[:, None], -1).argmax(0)
        coding = self.coding._replace(outcomes=given.astype(np.int64)[self.coding.outcomes])
        table, values = self.probabilities @ members, self.reward_values[commonest]
        return coded_model(self, coding, table, values)._set(can_pay=self.can_pay)

    @classmethod
    def from_labelled(
        cls, states: ArrayLike, arms: ArrayLike, rewards: ArrayLike, *, pseudo_count: float = 0.5
    ) -> ObservationModel:
        """Estimate E from a table in which the state of each row is known.

        States and arms are put in the sorted order of their labels.
        Rows whose reward is NaN are left out. `pseudo_count` is added to every count, so that a
        reward which a small table happens to lack is not ruled out.
        There may be at most 1,000 distinct rewards.

        Examples
        --------
        >>> import slb
        >>> model = slb.ObservationModel.from_labelled(
        ...     ["sad", "sad", "glad", "glad"], ["pop"] * 4, [0, 1, 1, 1], pseudo_count=0
        ... )
        >>> model.state_names, model.means.ravel()
        (('glad', 'sad'), array([1. , 0.5]))
        """
        log = checked_log(arms, rewards)
        states = column("states", states, len(log))[log.recorded()]
        log, state_names = log.with_rewards(), labels.sorted_labels(states)
        state_of, values = labels.positions(states, state_names), distinct_rewards(log.rewards)
        if state_of.min() < 0:
            raise ValueError(f"step {log.rows[state_of.argmin()]} of states is missing")
        _checks.require_memory("this table", len(state_names) * len(log.arm_names) * len(values))
        counts = np.zeros((len(state_names), len(log.arm_names), len(values)))
        np.add.at(counts, (state_of, log.arms, by_value(values).read(log.rewards)), 1)
        if len(unseen := np.argwhere(counts.sum(axis=2) == 0)):
            state, arm = unseen[0]
            warnings.warn(
                f"there are no rows for {counted(len(unseen), 'pair')} of state and arm, such as "
                f"state {state_names[state]} with arm {log.arm_names[arm]}: rewards there are set "
                "to uniform",
                stacklevel=2,
            )
        table = normalise_rows(counts + _checks.number("pseudo_count", pseudo_count))
        return cls(table, values, state_names=state_names, arm_names=log.arm_names)

    def _event_probabilities(self, arms: IntArray) -> FloatArray:
        return matrix_of(self, arms)

    def __repr__(self) -> str:
        sizes = map(counted, self.probabilities.shape, ("state", "arm", "outcome"))
        return f"ObservationModel({', '.join(sizes)})"


def coded_model(
    law: RewardLaw, coding: Coding, table: FloatArray, values: FloatArray
) -> ObservationModel:
    """Return a binned or clustered model: it pays as `law` does, and counts by the `coding`."""
    return with_names_of(law, table, values)._set(
        coding=coding, means=law.means, reward_range=law.reward_range, original=law.original or law
    )


def with_bins(
    model: ObservationModel, splits: ArrayLike, bin_means: ArrayLike, reward_range: ArrayLike
) -> ObservationModel:
    """Make a new model read any reward as its bin, and pay a bin's mean. This is a fit's model.

    The model's `reward_values` have one reward from each bin.
    """
    means = _checks.finite_array("bin_means", bin_means, ["states", "arms", "bins"])
    low, high = _checks.finite_array("reward_range", reward_range, ["ends"]).tolist()
    coding = by_bin(np.array(splits, dtype=float))
    bins = np.searchsorted(coding.edges, model.reward_values)
    if means.shape != model.probabilities.shape or not np.array_equal(bins, coding.outcomes):
        raise ValueError("the bins' splits, means and probabilities do not fit together")
    if (means != model.reward_values).any():
        model._set(bin_means=means, means=(model.probabilities * means).sum(axis=2))
    return model._set(coding=coding, reward_range=(low, high))


def require_outcomes(law: Any, method: str) -> ObservationModel:
    """Return `law`, unless it is continuous: `method` counts outcomes.

    A table's arms pass too, and raise their own error when they are asked for a probability.
    """
    require_law("observations", law, Arms)
    if law.coding is None:
        raise TypeError(
            f"{method} needs finitely many outcomes, so a slb.ObservationModel, not "
            "ContinuousModel: bin it first, with model.discretise(slb.choose_splits(model, bins))"
        )
    return law


def with_names_of(law: RewardLaw, table: FloatArray, values: FloatArray) -> ObservationModel:
    """Return a plain model with the states and arms of `law`."""
    return ObservationModel(table, values, state_names=law.state_names, arm_names=law.arm_names)


def matrix_of(model: ObservationModel, arms: IntArray) -> FloatArray:
    """Return O_J, the rows of O that belong to some arms."""
    return model.probabilities[:, arms].reshape(model.n_states, -1).T


def look_up(
    probabilities: FloatArray, arms: IntArray, outcomes: IntArray, offsets: FloatArray | None = None
) -> Likelihoods:
    """Return the likelihoods under a table E: a step has row a·V + v of O, or a row of ones."""
    if offsets is not None:
        return tilted_likelihoods(probabilities, arms, outcomes, offsets)
    n_states, n_arms, n_outcomes = probabilities.shape
    matrix = np.ones((n_arms * n_outcomes + 1, n_states))
    matrix[:-1] = probabilities.reshape(n_states, -1).T
    rows = arms * n_outcomes + outcomes
    rows[outcomes == MISSING] = n_arms * n_outcomes
    scales = matrix.max(axis=1, keepdims=True)
    table = np.divide(matrix, scales, np.ones(matrix.shape), where=scales > 0)
    with np.errstate(divide="ignore"):
        return Likelihoods(table, rows, np.log(scales[:, 0]), np.log(matrix))


def by_outcome(probabilities: FloatArray) -> FloatArray:
    """Lay E out as (I, V, S). An outcome that no state can give gets ones, as in `Likelihoods`."""
    return np.where(probabilities.any(axis=0), probabilities, 1.0).transpose(1, 2, 0).copy()
