"""What `fit_model` returns."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from slb._checks import FloatArray, Seed, read_only
from slb._support.tables import with_plain_labels
from slb.fitting import uncertainty
from slb.fitting.baum_welch import Parts
from slb.fitting.search import Fit
from slb.inference.smoother import smooth_beliefs
from slb.inference.viterbi import decode_states
from slb.logs.predictive_check import check_table
from slb.logs.report import Report
from slb.logs.verdict.causes import Cause
from slb.model import SwitchingBandit, normalise_rows
from slb.model.log import Log

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SHOWN_STEPS = 300
PRINTED_PARAMETERS = 500  # with more, the intervals take longer than the fit, and are not printed


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ModelFit:
    """A model learned from a log. Printed or shown, it gives its verdict and what is uncertain.

    Attributes
    ----------
    bandit : SwitchingBandit
        The model, ready for `filter_beliefs`, for a policy, or to be saved. It has the effects of
        the context. It is for a typical person, so it leaves out the offsets of sequences.
    log_likelihood : float
        Of the log under that model and its `offsets`. Rows of probabilities with fewer than 100
        counts keep half a pseudo-count on each entry; the others are at maximum likelihood.
    converged : bool
        Whether the search ended at a maximum. No search can promise the highest.
    candidates : DataFrame
        For each number of states tried: ``log_likelihood``, ``parameters``, and ``bic`` =
        parameters × log(rewards) − 2 log_likelihood, of which less is better. Offsets add a penalty
        of their own. With them, the search ends once two more states have not helped.
    p_value : float
        Of the hypothesis that, within each sequence and given the context, each arm's rewards are
        independent draws from one distribution. Sequences may differ, and the logging policy may
        react to the log. It is approximate, and uses the first 10⁶ rewards.
    verdict : {"no evidence", "changing", "switching"}
        ``"no evidence"`` if `p_value` is 0.005 or more. ``"switching"`` if the log needs a hidden
        state that comes back, and that no visible `cause` explains. Otherwise ``"changing"``.
        Unless it is ``"switching"``, do not interpret the transitions of `bandit`.
    """

    bandit: SwitchingBandit
    log_likelihood: float
    converged: bool
    candidates: pd.DataFrame
    p_value: float
    verdict: str
    _causes: list[Cause]
    _context: list[pd.Series]
    _family: str
    _index: pd.Index | None  # of the user's table
    _mode: Fit
    _estimate: Fit
    _beats_one_state: bool
    _n_found: int | None  # the states of a second search, if it casts doubt on the given ones

    @property
    def switching(self) -> bool:
        """Whether the verdict is ``"switching"``."""
        return self.verdict == "switching"

    @property
    def cause(self) -> str | None:
        """The visible cause of change. If the verdict is ``"changing"``, it may be ``"unknown"``.

        The others are ``"trend"``, ``"one change"``, ``"cycle"``, ``"position"``, ``"recent
        pulls"`` and ``"repeated rows"``. A switching log may have a cause as well as states, and
        then the model allows for it. Otherwise this is None.
        """
        unknown = "unknown" if self.verdict == "changing" else None
        return self._causes[0].name if self._causes else unknown

    @cached_property
    def best_arm_switches(self) -> bool:
        """Whether states switch, and each state's best arm is clearly beaten in another state."""
        if not self.switching:
            return False
        means = self.bandit.observations.means
        is_beaten = self._intervals["beaten"]["mean"].to_numpy(bool).reshape(means.shape)
        seen = list(range(len(means)))
        if self._family == "known":  # its means are certain, even in a state that never occurs
            seen = [state for state in seen if self._estimate.needs(state)]
        return bool(seen and is_beaten[seen].any(axis=0)[means[seen].argmax(axis=1)].all())

    @cached_property
    def offsets(self) -> pd.DataFrame:
        """The offset of each arm, for each ``column`` of the context and each ``value`` of it.

        If people differ, there is a column ``"sequence"``. A number is shown at 25 values or fewer.
        An offset is added to a Gaussian reward. With two outcomes, it is added to the log-odds of
        the larger. The table has no rows if the model has no offsets.
        """
        tables: dict[Any, pd.DataFrame] = {}
        names = self._log.arm_names
        for k, values in enumerate(self._estimate.values):
            effects, shown = self._estimate.context.part(k, k + 1), values.dropna().unique()
            if not effects.columns[0].levels:
                shown = np.quantile(shown, np.linspace(0, 1, 25), method="nearest")
            shown = pd.Series(shown).drop_duplicates().sort_values()
            tables[values.name] = pd.DataFrame(effects.offsets([shown]), list(shown), names)
        table = pd.concat(tables or {"": pd.DataFrame(columns=names)}, names=["column", "value"])
        return with_plain_labels(table)

    @property
    def standard_errors(self) -> FloatArray:
        """Of P, with shape (S, S), allowing for the rest of the model's being estimated too.

        NaN marks an entry of which the log says nothing.
        """
        size = len(self.bandit.transitions)
        return read_only(self._intervals["error"].to_numpy()[: size**2].reshape(size, size))

    def summary(self) -> pd.DataFrame:
        """Return every parameter's ``estimate``, with a 95% interval from ``low`` to ``high``.

        Rows are indexed by ``parameter``, ``state`` and what it is ``of``. The parameters are
        ``"transition"``, ``"initial"``, ``"mean"`` and then ``"chance"`` or ``"deviation"``.
        ``determined`` is false if the interval spans half of the possible values, or if the log
        has almost no steps of that state and arm. An arm with no rewards has NaN as its estimates.
        The intervals assume that the model is right,
        the number of states included. They take a pass over the log for each parameter, on first
        use; the limits are 3,000 parameters, and 10¹¹ for parameters × steps × states².
        """
        return with_plain_labels(self._intervals.drop(columns=["error", "beaten"]))

    def states(self) -> pd.DataFrame:
        """Return a row for each row of the log, in the log's order and with its index.

        ``state`` is the likeliest path, as from `decode_states`. The columns ``state 0``,
        ``state 1``, … have each state's probability given the whole sequence. Unless the verdict
        is ``"switching"``, the log does not support these states.
        """
        beliefs = smooth_beliefs(self.bandit, self._log)
        table = pd.DataFrame(beliefs, self._index, self.bandit.observations.state_names)
        table.insert(0, "state", decode_states(self.bandit, self._log))
        return table

    def check(self, *, seed: Seed = 0) -> pd.DataFrame:
        """Set the log beside 200 logs simulated from the fit, in several kinds of situation.

        The policy is unknown, so a simulated log keeps the real arms, and draws each reward from
        what the model predicts given the real steps before it. Each row is a mean: in the ``log``,
        and as ``simulated``, with a 99% range from ``low`` to ``high``. Where ``agrees`` is false,
        the model misses something. A longer log is cut 100,000 steps after its first reward.
        """
        sample = partial(self._mode.baum_welch.family.sample, self._parameters.emissions)
        log, law = self._log, self.bandit.observations
        if law.coding is not None:  # a binned model says nothing of rewards within a bin
            log = log.replace(rewards=np.append(law.reward_values, np.nan)[log.outcomes])
        return check_table(self.bandit, sample, log, seed)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw P, the mean rewards, any effects of context, and a timeline, and return its axes.

        Given `ax`, draw only the timeline: the smoothed beliefs and the rewards of 300 steps of the
        longest sequence and, if there are at most six, the arms.
        """
        from slb.plots import ARM_COLOURS, fits, timeline  # Matplotlib is slow to import

        if ax is None:
            ax = fits.model_above_axes(
                self.bandit, "" if self.switching else self.verdict, self._effects
            )
        bounds = self._log.bounds()
        longest = np.diff(bounds).argmax()
        sequence = self._log[bounds[longest] : bounds[longest + 1]]
        beliefs = smooth_beliefs(self.bandit, sequence)[:SHOWN_STEPS]
        shown, law = sequence[:SHOWN_STEPS], self.bandit.observations
        arms = np.take(law.arm_names, shown.arms) if 1 < law.n_arms <= len(ARM_COLOURS) else None
        return timeline(law, beliefs=beliefs, arms=arms, rewards=shown.rewards, ax=ax)

    @cached_property
    def _intervals(self) -> pd.DataFrame:
        law = self.bandit.observations
        return uncertainty.interval_table(self._mode, self._parameters, law, self._beats_one_state)

    @property
    def _effects(self) -> pd.DataFrame:
        """The mean reward at each of the `offsets`, on average over the states.

        The columns of causes are made up, and their values mean nothing to a user.
        """
        law, table = self.bandit.observations, self.offsets
        table = table[~table.index.isin([cause.name for cause in self._causes], "column")].copy()
        shares = normalise_rows(self._mode.iterate.statistics.chain.sum(axis=0))
        for arm, name in enumerate(table if len(table) else ()):
            offsets = np.outer(table[name], self._estimate.context.scores)
            table[name] = law.means_given(np.full(len(table), arm), offsets) @ shares
        return table

    @property
    def _log(self) -> Log:
        return self._mode.baum_welch.steps

    @property
    def _parameters(self) -> Parts:
        return self._estimate.iterate.parameters

    @cached_property
    def _report(self) -> Report:
        size = self._parameters.chain.size + self._parameters.emissions.size
        quick = size <= PRINTED_PARAMETERS and uncertainty.within_limits(self._mode)
        is_shown = self.switching or (self.verdict == "no evidence" and self._mode.n_states == 1)
        intervals = self._intervals if quick and is_shown else None
        return Report(
            self,
            self._log,
            self._family,
            self._causes,
            self._n_found,
            self._context,
            intervals,
            self._effects,
        )

    def __repr__(self) -> str:
        return self._report.text()

    def _repr_html_(self) -> str:
        return self._report.html()
