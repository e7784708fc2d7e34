"""`evaluate`: the estimate for a policy that watches the log, corrected for pulling by itself."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from slb import _checks
from slb._checks import FloatArray, IntArray
from slb._support.intervals import mean_and_margin
from slb._support.progress import Progress, Report, one_blas_thread
from slb._support.tables import with_plain_labels
from slb.experiments.replay import pull, watch
from slb.logs.evaluating import tables
from slb.logs.evaluating.assumptions import require_assumptions, weights_of
from slb.logs.evaluating.in_context import choices_in_context, in_typical_context, needed_context
from slb.logs.evaluating.intervals import Estimate
from slb.logs.reading.available import arms_on_offer
from slb.logs.reading.read import require_readable, with_times
from slb.model import Arms, RewardLaw, require_law
from slb.model.log import Log, checked_log
from slb.model.table_arms import TableArms
from slb.policies import FixedRanking, RoundRobin
from slb.policies.assuming import BoundPolicy, bind
from slb.running.custom import AnyPolicy, require_named_policies

MAX_WORK = 10**11  # policies × steps
TABLES = 8
MODEL_ERROR = 0.4  # the share of a correction that the model may have wrong
HOW_TO_COLLECT = (
    "The log has no propensities, so it cannot say what another policy would earn. To collect "
    "them, choose each arm at random for a while, and record the probability of the chosen arm "
    "beside its reward. Then name that column in read_log(..., propensity=)."
)


def evaluate(
    policies: Mapping[str, AnyPolicy],
    arms: pd.DataFrame | ArrayLike,
    rewards: ArrayLike | None = None,
    propensities: ArrayLike | None = None,
    *,
    against: str | None = None,
    sequences: ArrayLike | None = None,
    observations: RewardLaw | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Estimate what each policy would earn on its own pulls, from a log that another one made.

    First the policy *watches* the log: it names an arm at each step, and is told the logged arm and
    reward. The doubly robust estimator values those choices, with no model of the states. Then a
    model fills in the rewards that the log lacks, and the policy pulls for itself on that table.
    What it earns there, less what its watching choices earn there, is the *correction*.

    Fit and tune the policies on other steps than these, as `recommend` does.

    Parameters
    ----------
    policies : dict from name to policy
        Each sequence is played by a fresh copy. If the log says which arms were ``available``, they
        must be `BeliefOracle`, `FadingBelief`, `FixedRanking` or the two discounted policies.
        The first two may hold a model with a context, whose columns the log must then have.
    arms, rewards
        The table from `read_log`, or else the log's columns, as for `fit_model`. Rewards that were
        not recorded are taken to be lost at random, at a rate for each arm.
    propensities : array of shape (T,), or float, optional
        The probability with which the logged arm was chosen, given the past. By default the
        table's column ``propensity``.
    against : str, optional
        The policy over which gains are measured. By default they are over the log itself.
    sequences, observations, seed
        As for `replay`.

    Returns
    -------
    DataFrame
        A row for each policy. ``reward`` is per step, with a 95% interval from ``low`` to ``high``.
        ``gain`` has a paired interval from ``gain_low`` to ``gain_high``. ``correction`` is the
        part of ``reward`` that rests on the model. ``effective_steps`` is the effective sample size
        of the steps at which the watching policy agrees with the log.

    Raises
    ------
    ValueError
        If the log shows that its propensities are wrong, that some arm was not always on offer,
        that rewards are not lost at random, or that pulls change what follows them: the rewards,
        the arms on offer or the length of the sequence. The message names the cause and the remedy.

    Examples
    --------
    >>> import slb
    >>> bandit = slb.listener_bandit()
    >>> run = slb.simulate(bandit, slb.policies.EpsilonGreedy(1), 5_000, seed=0)
    >>> policies = {"oracle": slb.policies.BeliefOracle(bandit)}
    >>> found = slb.evaluate(policies, run.arms, run.rewards, 1 / 4)
    >>> float(found.loc["oracle", "reward"].round(1))
    0.7
    """
    require_named_policies(policies)
    if against not in (None, *policies):
        raise ValueError(f"against is {against!r}, but the policies are {list(policies)}")
    seed = _checks.whole_number("seed", seed, low=0)
    log = tested_log(require_readable(arms), rewards, propensities, sequences)
    _checks.whole_number("policies × steps", len(policies) * len(log), high=MAX_WORK)
    with Progress(None, "steps") as report, one_blas_thread():
        return Evaluation(policies, log, observations, seed, report).table(against)


def tested_log(
    arms: Any, rewards: Any = None, propensities: Any = None, sequences: Any = None
) -> Log:
    """Check a log as `evaluate` takes it, and test what the estimate assumes of it."""
    table = arms if isinstance(arms, pd.DataFrame) else pd.DataFrame()
    if propensities is None:
        propensities = table.get("propensity")
    log = checked_log(arms, rewards, None, sequences, propensities)
    if log.propensities is None:
        raise ValueError(HOW_TO_COLLECT)
    is_probability = (log.propensities > 0) & (log.propensities <= 1)
    if (wrong := ~is_probability & (log.recorded() | ~np.isnan(log.propensities))).any():
        raise ValueError(
            f"The propensity at step {log.rows[wrong][0]} is {log.propensities[wrong][0]}, but it "
            "is the probability of the arm that was pulled, so it must be above 0 and at most 1."
        )
    if "available" in table:
        offered = arms_on_offer(table["available"], table["arm"], log.arm_names)
        log = log.replace(available=offered[log.rows])
    log = with_times(log)
    require_assumptions(log)
    return log


class Evaluation:
    """The estimates for some policies, on a log that has passed the tests."""

    def __init__(
        self,
        policies: Mapping[str, AnyPolicy],
        log: Log,
        observations: RewardLaw | None,
        seed: int,
        report: Report,
    ) -> None:
        arms = TableArms(log.rewards[log.recorded()], log.arm_names)
        require_law("observations", offered := observations or arms, Arms)
        self.log, self.reward_range, self.report = log, np.array(arms.reward_range), report
        self.decided = ~np.isnan(weights_of(log, log.arms))  # all but the missed trials
        self.estimates: dict[str, Estimate] = {}
        self.details: dict[str, dict[str, float]] = {}
        self.excerpt = tables.excerpt(log)
        context = [name for policy in policies.values() for name in needed_context(policy)]
        copies = itertools.tee(
            tables.filled_tables(self.excerpt, seed, None, context), len(policies)
        )
        for (name, policy), filled in zip(policies.items(), copies, strict=True):
            try:
                self._add(
                    name, policy, bind(in_typical_context(policy), arms, offered), filled, seed
                )
            except Exception as error:
                error.add_note(f"This was policy {name!r}.")
                raise
        self.logged, _ = self._doubly_robust(log.arms, 1.0 * self.decided)

    def table(self, against: str | None = None) -> pd.DataFrame:
        """Return `evaluate`'s table."""
        reference = self.logged if against is None else self.estimates[against]
        log, rows = self.log[self.decided], {}
        limits = self.reward_range - reference.scores.mean().clip(*self.reward_range)
        if against is not None:
            limits = self.reward_range - self.reward_range[::-1]
        for name, estimate in self.estimates.items():
            gain = estimate.less(reference).interval(log) * (name != against)
            rows[name] = [*estimate.interval(log).clip(*self.reward_range), *gain.clip(*limits)]
        columns = ["reward", "low", "high", "gain", "gain_low", "gain_high"]
        table = pd.DataFrame.from_dict(rows, orient="index", columns=columns)
        table = table.join(pd.DataFrame.from_dict(self.details, orient="index"))
        return with_plain_labels(table.rename_axis("policy"))

    def _add(self, name: str, policy: Any, bound: BoundPolicy, filled: Any, seed: int) -> None:
        if needed_context(policy):
            choices = next(choices_in_context([policy], self.log))
        else:
            choices = watch(bound, self.log, self.report, seed)
        estimate, weights = self._doubly_robust(choices, weights_of(self.log, choices))
        corrections = np.zeros(TABLES)
        if not isinstance(bound.policy, RoundRobin | FixedRanking):  # these ignore rewards
            steps = np.arange(len(self.excerpt))
            for k, table in enumerate(itertools.islice(filled, TABLES)):
                if needed_context(policy):
                    pulled = table[steps, next(choices_in_context([policy], self.excerpt, table))]
                else:
                    pulled = pull(bound, table, self.excerpt, self.report, (seed, k))
                corrections[k] = (pulled - table[steps, choices[steps]]).mean()
        correction, noise = mean_and_margin(corrections)
        model_error = np.hypot(MODEL_ERROR * correction, noise)
        self.estimates[name] = estimate._replace(
            scores=estimate.scores + correction, model_error=model_error
        )
        effective = weights.sum() ** 2 / max(weights @ weights, 1)
        self.details[name] = {"correction": float(correction), "effective_steps": round(effective)}

    def _doubly_robust(self, choices: IntArray, weights: FloatArray) -> tuple[Estimate, FloatArray]:
        """Estimate what some choices would have paid. Return the weight of each step too."""
        log, n_arms = self.log[self.decided], len(self.log.arm_names)
        choices, recorded = choices[self.decided], log.recorded()
        # A recorded reward also stands for those of its arm that were lost.
        share_recorded = pd.Series(recorded).groupby(log.arms).transform("mean").to_numpy()
        weights = weights[self.decided] * recorded / share_recorded.clip(min=1e-9)
        agreed, rewards = weights > 0, np.nan_to_num(log.rewards)
        totals = np.bincount(choices, agreed * rewards, n_arms) + np.nanmean(log.rewards)
        predicted = (totals / (np.bincount(choices, agreed, n_arms) + 1))[choices]
        scores = predicted + weights * (rewards - predicted)

        room = abs(self.reward_range - scores.mean().clip(*self.reward_range))
        # Weights that average less than 1, beyond noise, leave a share of the steps unseen.
        unseen = max(1 - weights.mean() - 2 * weights.std() / np.sqrt(len(log)), 0)
        return Estimate(scores, 0, weights.max() / len(log) * room, unseen * room), weights
