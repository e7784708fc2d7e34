"""Rewards with any distribution, and how to count them in bins."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from slb import _checks
from slb._checks import FloatArray, IntArray
from slb._support.compiled import kernel, unsigned
from slb._support.documents import Document
from slb._support.words import counted
from slb.diagnosis import require_enough_outcomes
from slb.model.coding import by_bin
from slb.model.discrete import ObservationModel, coded_model
from slb.model.law import MAX_STATES, Likelihoods, RewardLaw, from_logs

TAIL = 0.001  # the probability beyond an end of `reward_range`, where rewards are unbounded
SAME_SPLIT = 1e-12  # splits that differ by less than this share of their size are repeats
NEWER_NAMES = {"ppf": "icdf", "sf": "ccdf"}  # as `scipy.stats.Normal` and its kin call them


class ContinuousModel(RewardLaw):
    """What each arm pays in each hidden state, as `scipy.stats` distributions.

    It is simulated, filtered, smoothed, fitted and played by its exact densities. Methods that
    count outcomes, such as Algorithm 1 and the planners, take the result of `discretise`.

    Parameters
    ----------
    distributions : S × I nested sequence
        Each has a finite mean, and is like ``scipy.stats.norm(0, 1)``, ``Normal(mu=0, sigma=1)``
        or a ``Mixture``. Families may be mixed, discrete ones such as ``poisson(3)`` among them.
    state_names, arm_names : sequence of str, optional

    Attributes
    ----------
    distributions : tuple of tuples
    means : array of shape (S, I)
        μ, the mean rewards.
    reward_range : (float, float)
        The least and the greatest reward. On a side where a distribution is unbounded, its 0.001
        or 0.999 quantile stands in, so a reward now and then falls outside.
    n_states, n_arms : int
    state_names, arm_names : tuple of str

    Examples
    --------
    >>> import slb
    >>> from scipy.stats import expon, norm
    >>> model = slb.ContinuousModel([[norm(0, 1)], [expon(scale=2)]])
    >>> model.means.ravel()
    array([0., 2.])
    """

    distributions: tuple[tuple[Any, ...], ...]
    _deviations: FloatArray | None = None  # (S, I), if every distribution is Gaussian

    def __init__(
        self,
        distributions: Iterable[Iterable[Any]],
        *,
        state_names: Iterable[str] | None = None,
        arm_names: Iterable[str] | None = None,
    ) -> None:
        try:
            rows = tuple(tuple(row) for row in distributions)
        except TypeError:
            raise ValueError("distributions must be a list of rows, one for each state") from None
        n_states = _checks.whole_number("the number of states", len(rows), high=MAX_STATES)
        n_arms = _checks.whole_number("the number of arms", len(rows[0]))
        summaries = np.empty((n_states, n_arms, 3))
        for state, row in enumerate(rows):
            if len(row) != n_arms:
                raise ValueError(
                    f"row {state} of distributions has {counted(len(row), 'arm')}, "
                    f"but row 0 has {n_arms}"
                )
            for arm, law in enumerate(row):
                summaries[state, arm] = _mean_and_range(f"distributions[{state}][{arm}]", law)
        self._set(
            distributions=rows,
            _deviations=_gaussian_deviations(rows),
            means=summaries[..., 0],
            reward_range=(float(summaries[..., 1].min()), float(summaries[..., 2].max())),
            n_states=n_states,
            n_arms=n_arms,
            state_names=_checks.labels("state_names", state_names, n_states, "state"),
            arm_names=_checks.labels("arm_names", arm_names, n_arms, "arm"),
        )

    def discretise(self, splits: ArrayLike) -> ObservationModel:
        """Return the model that counts rewards by bin. What is earned does not change.

        The result keeps these `means` and this `reward_range`, pays the original rewards in a
        simulation, and reads them in a log. Its `reward_values` hold one reward from inside each
        bin, only as a label.

        Parameters
        ----------
        splits : array of shape (U − 1,)
            Increasing numbers, shared by all arms. The U bins are (−∞, u₀], (u₀, u₁], … and the
            rest, so a reward exactly on a split goes to the lower bin.

        Examples
        --------
        >>> import slb
        >>> from scipy.stats import norm
        >>> signs = slb.ContinuousModel([[norm(-1, 1)], [norm(1, 1)]]).discretise([0])
        >>> signs.probabilities[:, 0].round(2)
        array([[0.84, 0.16],
               [0.16, 0.84]])
        >>> signs.outcomes([-3.2, 0, 0.1])
        array([0, 0, 1])
        """
        edges = _checked_splits(splits)
        require_enough_outcomes(len(edges) + 1, "bins", self.n_states, self.n_arms)
        _checks.require_memory("this model", self.means.size * len(edges))

        # Far to the right the CDF rounds to 1 and its differences to 0, so use the other tail.
        below, above = evaluate(self, "cdf", edges), evaluate(self, "sf", edges)
        from_left = np.diff(below, prepend=0, append=1)
        from_right = -np.diff(above, prepend=1, append=0)
        table = np.where(np.insert(below, 0, 0, axis=2) < 0.5, from_left, from_right)
        labels = _representatives(edges, *self.reward_range)
        return coded_model(self, by_bin(edges.copy()), np.where(table <= 0, 0, table), labels)

    def sample(self, states: IntArray, uniforms: FloatArray) -> FloatArray:
        levels = uniforms.clip(1e-12, 1 - 1e-12)  # the quantiles at 0 and 1 may be infinite
        rewards = np.empty((len(states), self.n_arms))
        for state in np.unique(states):
            steps = np.flatnonzero(states == state)
            for arm, law in enumerate(self.distributions[state]):
                rewards[steps, arm] = _call(law, "ppf", levels[steps])
        return rewards

    def likelihoods(
        self, arms: IntArray, outcomes: FloatArray, offsets: FloatArray | None = None
    ) -> Likelihoods:
        outcomes = shifted(outcomes, offsets)
        _checks.require_memory(f"a log of {len(arms):,} steps", len(arms) * self.n_states)
        if self._deviations is not None:  # the formula is far quicker than a call to SciPy
            return gaussian_likelihoods(np.dstack([self.means, self._deviations]), arms, outcomes)
        logs, recorded = np.zeros((len(arms), self.n_states)), np.flatnonzero(~np.isnan(outcomes))
        recorded = recorded[np.argsort(arms[recorded], kind="stable")]
        pulled, firsts = np.unique(arms[recorded], return_index=True)
        for arm, steps in zip(pulled, np.split(recorded, firsts)[1:], strict=True):
            laws = [row[arm] for row in self.distributions]
            logs[steps] = _log_likelihoods(laws, outcomes[steps]).T
        return from_logs(logs)

    def likelihoods_by_outcome(self) -> FloatArray:
        # There are no outcomes to tabulate. Whoever plays the policy replaces this table with the
        # densities of the rewards that are paid.
        return np.ones((self.n_arms, 1, self.n_states))

    def to_document(self) -> Document:
        rows = [[_describe(law) for law in row] for row in self.distributions]
        return super().to_document() | {"distributions": rows}

    def _event_probabilities(self, arms: IntArray) -> FloatArray:
        events = [np.ones((1, self.n_states))]  # and then: "below some quantile of some state"
        for arm in arms:
            laws = [row[arm] for row in self.distributions]
            points = np.ravel([_call(law, "ppf", [0.01, 0.2, 0.5, 0.8, 0.99]) for law in laws])
            events.append(np.transpose([_call(law, "cdf", points) for law in laws]))
        return np.vstack(events)

    def __repr__(self) -> str:
        return f"ContinuousModel({counted(self.n_states, 'state')}, {counted(self.n_arms, 'arm')})"


def shifted(rewards: FloatArray, offsets: FloatArray | None) -> FloatArray:
    """Return what some rewards would have been with no offsets."""
    return rewards if offsets is None else rewards - offsets[:, 0]


def gaussian_likelihoods(
    parameters: FloatArray, arms: IntArray, rewards: FloatArray
) -> Likelihoods:
    """Return the likelihoods under some means and standard deviations, of shape (S, I, 2)."""
    log_constants = -np.log(parameters[..., 1] * np.sqrt(2 * np.pi))
    return from_logs(_log_densities(parameters, log_constants, arms, rewards))


@kernel
def _log_densities(
    parameters: FloatArray, log_constants: FloatArray, arms: IntArray, rewards: FloatArray
) -> FloatArray:
    logs, reciprocals = np.empty((len(arms), len(parameters))), 1 / parameters[:, :, 1]
    for t in range(len(arms)):
        arm, reward = unsigned(arms[t]), rewards[t]
        for s in range(len(parameters)):
            z = (reward - parameters[s, arm, 0]) * reciprocals[s, arm]
            logs[t, s] = 0.0 if np.isnan(reward) else log_constants[s, arm] - z * z / 2
    return logs


def evaluate(model: ContinuousModel, method: str, points: FloatArray) -> FloatArray:
    """Return every distribution's "cdf", "sf" or "ppf" at n points, of shape (S, I, n)."""
    return np.array([[_call(law, method, points) for law in row] for row in model.distributions])


def _call(law: Any, method: str, points: Any) -> FloatArray:
    """Call a method of either of SciPy's two kinds of distribution."""
    function = getattr(law, method, None) or getattr(law, NEWER_NAMES.get(method, method))
    with np.errstate(over="ignore", divide="ignore"):  # on the way to an exact 0 or 1
        values = function(_on_lattice(law, points) if method in ("cdf", "sf") else points)
    return np.asarray(values, dtype=float)


def _gaussian_deviations(rows: tuple[tuple[Any, ...], ...]) -> FloatArray | None:
    if all(
        type(getattr(law, "dist", None)) is type(scipy.stats.norm) for row in rows for law in row
    ):
        return np.array([[law.std() for law in row] for row in rows])
    return None


def _as_json(value: Any) -> Any:
    """Return a parameter as JSON can hold it, which for an infinite one is "inf" or "-inf"."""
    value = np.asarray(value).tolist()
    return str(value) if value in (np.inf, -np.inf) else value


def _describe(distribution: Any) -> Document:
    if isinstance(distribution, scipy.stats.Normal):
        distribution = scipy.stats.norm(distribution.mean(), distribution.standard_deviation())
    family = getattr(distribution, "dist", distribution)
    name = getattr(family, "name", "")
    if type(getattr(scipy.stats, name, None)) is not type(family):
        raise ValueError(
            "only SciPy's named families, such as norm(0, 1) or poisson(3), can be saved, not a "
            f"{type(family).__name__}"
        )
    if distribution is family:  # as `norm` is, for norm(0, 1)
        distribution = family()
    keywords = {key: _as_json(value) for key, value in distribution.kwds.items()}
    arguments = [_as_json(value) for value in distribution.args]
    return {"family": name, "arguments": arguments, "keywords": keywords}


def _log_likelihoods(laws: list[Any], rewards: FloatArray) -> FloatArray:
    """Return log densities, or log probabilities for discrete laws, of shape (S, n)."""
    masses, densities = np.full((2, len(laws), len(rewards)), -np.inf)
    for state, law in enumerate(laws):
        if hasattr(law, "logpmf"):
            masses[state] = _call(law, "logpmf", rewards)
        if hasattr(law, "logpdf"):
            densities[state] = _call(law, "logpdf", rewards).clip(max=700)  # some are unbounded
    # A reward that has a positive probability in some state did not come from another's density.
    densities[:, np.isfinite(masses).any(axis=0)] = -np.inf
    return np.maximum(masses, densities)


def _mean_and_range(place: str, law: Any) -> tuple[float, float, float]:
    try:
        mean, (low, high) = law.mean(), law.support()
        tails = _call(law, "ppf", [[TAIL], [1 - TAIL]])
    except (AttributeError, TypeError):
        raise TypeError(
            f"{place} must be a frozen scipy.stats distribution, such as norm(0, 1), "
            f"not {type(law).__name__}"
        ) from None
    if np.ndim(mean):
        raise ValueError(f"{place} has arrays as parameters: give one distribution in each place")
    if np.isnan(tails).any():
        raise ValueError(f"{place} has invalid parameters, such as a scale that is not positive")
    if not np.isfinite(mean):
        raise ValueError(f"{place} has no finite mean ({mean}), so regret would be undefined")
    return mean, low if low > -np.inf else tails[0, 0], high if high < np.inf else tails[1, 0]


def _on_lattice(law: Any, points: FloatArray) -> FloatArray:
    """Round down to the values of a discrete family: some of SciPy's CDFs fail in between."""
    family = getattr(law, "dist", None)
    if not isinstance(family, scipy.stats.rv_discrete) or hasattr(family, "xk"):
        return points
    shift = law.kwds.get("loc", sum(law.args[law.dist.numargs :]))
    nearest = np.round(points - shift)
    whole = nearest - (nearest + shift > points)
    return whole + shift + (1e-9 if shift % 1 else 0)  # 4.1 − 0.1 falls just short of 4


def _checked_splits(splits: ArrayLike) -> FloatArray:
    if np.shape(splits) == (0,):
        return np.empty(0)
    edges = _checks.finite_array("splits", splits, ["bins − 1"])
    if (wrong := np.diff(edges) <= SAME_SPLIT * abs(edges[1:])).any():
        first, second = edges[wrong.argmax() :][:2]
        raise ValueError(f"splits must increase, but {first:g} comes before {second:g}")
    return edges


def _representatives(edges: FloatArray, low: float, high: float) -> FloatArray:
    """Return the middle of each bin, ending the outer two at the range of the rewards."""
    last = edges[-1] if len(edges) else low
    if high <= last + SAME_SPLIT * abs(last):
        high = last + (abs(last) or 1)
    ends = np.array([edges.min(initial=low), *edges, high])
    return (ends[:-1] + ends[1:]) / 2
