"""What every reward law offers: a way to draw rewards, and their likelihood in each state."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from slb._checks import FloatArray, IntArray
from slb._support.compiled import kernel
from slb._support.documents import Document
from slb._support.immutable import Immutable
from slb._support.words import listed
from slb.diagnosis import Diagnosis, diagnose
from slb.model.coding import Coding
from slb.model.columns import number_column
from slb.model.log import Log, checked_log

MAX_STATES = 1_000


class Likelihoods(NamedTuple):
    """The likelihood of each step of a log in each state: step t has ``table[rows[t]]``.

    Only ratios change a belief, so each row is divided by its largest entry, against underflow.
    A row of ones leaves a belief as it is. It stands for a reward that was not recorded, or that
    no state can give.
    """

    table: FloatArray  # (K, S); steps with the same arm and outcome share a row
    rows: IntArray  # (T,)
    log_scales: FloatArray  # (K,), the logarithm of each row's divisor; −∞ if no state can give it
    log_table: FloatArray  # (K, S), the log-likelihoods before that division


class Arms(Immutable):
    """The least that a policy is told: the arms, and the rewards that can occur."""

    n_arms: int
    arm_names: tuple[str, ...]
    reward_range: tuple[float, float]
    coding: Coding | None = None  # how rewards become finitely many outcomes, if they do

    def read(self, rewards: FloatArray, context: str = "") -> np.ndarray:
        """Return the *outcome* of each reward: its index or, with no coding, the reward itself.

        NaN is a reward that was not recorded. An error's message opens with `context`, if given.
        """
        if self.coding is None:
            return rewards
        return self.coding.read(rewards, lambda step: context or f"the reward at step {step} is")

    def outcomes(self, rewards: ArrayLike) -> IntArray:
        """Return the outcome index of each reward value, in the shape given.

        A binned or clustered model takes the original rewards, and returns their bins or groups.
        A reward exactly on a split goes to the lower bin. A discrete reward may be off by
        rounding: a millionth of its size, plus a billionth of the range.
        """
        return self.read(number_column("rewards", np.ravel(rewards))).reshape(np.shape(rewards))


class RewardLaw(Arms):
    """What each arm pays in each state: an `ObservationModel` or a `ContinuousModel`."""

    means: FloatArray
    n_states: int
    state_names: tuple[str, ...]
    original: "RewardLaw | None" = None  # the law that pays, if this one is binned or clustered

    def sample(self, states: IntArray, uniforms: FloatArray) -> FloatArray:
        """Return what every arm pays at n steps, of shape (n, I), from one number for each step."""
        raise NotImplementedError

    def likelihoods(
        self, arms: IntArray, outcomes: np.ndarray, offsets: FloatArray | None = None
    ) -> Likelihoods:
        """Return the probability, or the density, of each step's outcome in each state."""
        raise NotImplementedError

    def means_given(self, arms: IntArray, offsets: FloatArray | None) -> FloatArray:
        """Return each step's mean reward in each state, of shape (T, S)."""
        return self.means.T[arms] + (0 if offsets is None else offsets)

    def likelihoods_by_outcome(self) -> FloatArray:
        """Return the table that a policy looks outcomes up in, of shape (I, V, S)."""
        raise NotImplementedError

    def uncoded(self) -> "RewardLaw":
        """Return the law by which rewards really arise, before any binning or clustering."""
        return self

    def to_document(self) -> Document:
        """Describe the law as plain JSON data, for `slb.model.storage.from_document`."""
        return {"state_names": self.state_names, "arm_names": self.arm_names}

    def _event_probabilities(self, arms: IntArray) -> FloatArray:
        """Return a row for each of some events under these arms, and a column for each state."""
        raise NotImplementedError


def require_law(name: str, value: Any, kind: type[Arms] = RewardLaw) -> None:
    """Refuse what is not a reward law, such as a bandit in place of its observations."""
    if not isinstance(value, kind):
        raise TypeError(
            f"{name} must be a slb.ContinuousModel or a slb.ObservationModel, "
            f"not {type(value).__name__}"
        )


def checked_steps(law: RewardLaw, *given: Any) -> Log:
    """Check a user's log against a reward law. It is `given` as for `checked_log`."""
    require_law("observations", law)
    log = checked_log(*given, arm_names=law.arm_names)
    if law.coding is None:
        return log
    outcomes = law.coding.read(log.rewards, lambda step: f"the reward at step {log.rows[step]} is")
    return log.replace(outcomes=outcomes)


def require_identified(law: RewardLaw, arms: IntArray) -> Diagnosis:
    """Diagnose some arms, and refuse them if no number of their rewards can reveal P."""
    found = diagnose(law._event_probabilities(arms), law.state_names)
    if not found.identifies:
        raise ValueError(
            f"the observation matrix of arms {arms.tolist()} has rank {found.rank}, but there "
            f"are {law.n_states} states: it cannot tell apart {listed(found.hardest)}"
        )
    return found


def from_logs(log_table: FloatArray) -> Likelihoods:
    """Return the likelihoods of steps that each have their own logarithms, of shape (T, S)."""
    table, log_scales = np.empty(log_table.shape), np.empty(len(log_table))
    _subtract_row_maxima(log_table, table, log_scales)
    return Likelihoods(np.exp(table, out=table), np.arange(len(table)), log_scales, log_table)


@kernel
def _subtract_row_maxima(values: FloatArray, out: FloatArray, maxima: FloatArray) -> None:
    for t in range(len(values)):
        maximum = -np.inf
        for s in range(values.shape[1]):
            maximum = max(maximum, values[t, s])
        for s in range(values.shape[1]):
            out[t, s] = values[t, s] - maximum if maximum > -np.inf else 0.0
        maxima[t] = maximum
