"""What `fit_model` returns."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from slb._checks import FloatArray, Seed, read_only
from slb._support.tables import with_plain_labels
from slb._support.words import counted
from slb.diagnosis import greatest_rank
from slb.estimation.acceleration import Iterate
from slb.fitting import uncertainty
from slb.fitting.baum_welch import BaumWelch, Parts
from slb.inference.smoother import smooth_beliefs
from slb.inference.viterbi import decode_states
from slb.logs.predictive_check import check_table
from slb.logs.report import Report
from slb.model import SwitchingBandit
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
        The model, ready for `filter_beliefs`, for a policy, or to be saved.
    log_likelihood : float
        Of the log under that model. Rows of probabilities with fewer than 100 counts keep half a
        pseudo-count on each entry; the others are at maximum likelihood.
    converged : bool
        Whether the search ended at a maximum. No search can promise the highest.
    candidates : DataFrame
        For each number of states tried: ``log_likelihood``, ``parameters``, and ``bic`` =
        parameters × log(rewards) − 2 log_likelihood, of which less is better. The searches that
        lose stop once they gain very little.
    p_value : float
        Of the hypothesis that, within each sequence, each arm's rewards are independent draws from
        one distribution. Sequences may differ, and the logging policy may react to the log. It is
        approximate, and uses the first 10⁶ rewards.
    verdict : {"no evidence", "changing", "switching"}
        ``"no evidence"`` if `p_value` is 0.005 or more. Otherwise ``"switching"`` if the model has
        two or more states and both rivals in `evidence` fall short, and ``"changing"`` if not.
        Unless it is ``"switching"``, do not interpret the transitions of `bandit`.
    switching : bool
        Whether the verdict is ``"switching"``.
    evidence : DataFrame
        The scores of `candidates` for the best ``"switching"`` model; for ``"fixed state"``, in
        which each sequence keeps one state or one constant blend of states; and for ``"no
        states"``. ``shortfall`` is how far a model's BIC is above the first row's.
    """

    bandit: SwitchingBandit
    log_likelihood: float
    converged: bool
    candidates: pd.DataFrame
    p_value: float
    verdict: str
    switching: bool
    evidence: pd.DataFrame
    _baum_welch: BaumWelch
    _family: str
    _index: pd.Index | None  # of the user's table
    _posterior_mode: Iterate
    _estimate: Parts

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
        return with_plain_labels(self._intervals.drop(columns="error"))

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
        sample = partial(self._baum_welch.family.sample, self._estimate.emissions)
        log, law = self._log, self.bandit.observations
        if law.coding is not None:  # a binned model says nothing of rewards within a bin
            log = log.replace(rewards=np.append(law.reward_values, np.nan)[log.outcomes])
        return check_table(self.bandit, sample, log, seed)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw P, the mean rewards and a timeline of the longest sequence, and return its axes.

        Given `ax`, draw only the timeline: the smoothed beliefs and the rewards of 300 steps and,
        if there are at most six, the arms.
        """
        from slb.plots import ARM_COLOURS, fits, timeline  # Matplotlib is slow to import

        if ax is None:
            ax = fits.model_above_axes(self.bandit, "" if self.switching else self.verdict)
        bounds = self._log.bounds()
        longest = np.diff(bounds).argmax()
        sequence = self._log[bounds[longest] : bounds[longest + 1]]
        beliefs = smooth_beliefs(self.bandit, sequence)[:SHOWN_STEPS]
        shown, law = sequence[:SHOWN_STEPS], self.bandit.observations
        arms = np.take(law.arm_names, shown.arms) if 1 < law.n_arms <= len(ARM_COLOURS) else None
        return timeline(law, beliefs=beliefs, arms=arms, rewards=shown.rewards, ax=ax)

    @cached_property
    def _intervals(self) -> pd.DataFrame:
        law, identified = self.bandit.observations, not self._why_unidentified()
        return uncertainty.interval_table(
            self._baum_welch, self._posterior_mode, self._estimate, law, identified
        )

    def _why_unidentified(self) -> str:
        """Return the reason, if there is one, why no parameter of this model can be trusted."""
        law = self.bandit.observations
        if law.n_states > 1 and self.evidence["shortfall"]["no states"] <= 0:
            return "one state explains the log as well"
        if law.coding is not None and (
            (rank := greatest_rank(law.n_arms, law.n_outcomes)) < law.n_states
        ):
            sizes = f"{counted(law.n_arms, 'arm')} with {counted(law.n_outcomes, 'outcome')}"
            return f"{sizes} can tell apart at most {counted(rank, 'state')}"
        return ""

    @property
    def _log(self) -> Log:
        return self._baum_welch.steps

    @cached_property
    def _report(self) -> Report:
        one_state = self.verdict == "no evidence" and len(self.bandit.initial) == 1
        size = self._estimate.chain.size + self._estimate.emissions.size
        quick = size <= PRINTED_PARAMETERS and uncertainty.within_limits(
            self._baum_welch, self._estimate
        )
        return Report(
            bandit=self.bandit,
            log=self._log,
            family=self._family,
            verdict=self.verdict,
            p_value=self.p_value,
            converged=self.converged,
            candidates=self.candidates,
            evidence=self.evidence,
            intervals=self._intervals if quick and (self.switching or one_state) else None,
            why_unidentified=self._why_unidentified(),
        )

    def __repr__(self) -> str:
        return self._report.text()

    def _repr_html_(self) -> str:
        return self._report.html()
