"""Off-policy evaluation: what a policy would have earned, from a log that another policy made."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from slb import _checks
from slb._checks import FloatArray, IntArray
from slb._support.intervals import independent_parts, running_margin
from slb._support.progress import Progress, one_blas_thread
from slb._support.tables import with_plain_labels
from slb.experiments.comparison import MAX_TOTAL_STEPS
from slb.experiments.replay import watch
from slb.logs.reading.read import require_readable
from slb.model import Arms, RewardLaw, require_law
from slb.model.log import Log, checked_log
from slb.model.table_arms import TableArms
from slb.policies.assuming import bind
from slb.running.custom import AnyPolicy, require_named_policies


def evaluate(
    policies: Mapping[str, AnyPolicy],
    arms: pd.DataFrame | ArrayLike,
    rewards: ArrayLike | None = None,
    propensities: ArrayLike | None = None,
    *,
    sequences: ArrayLike | None = None,
    observations: RewardLaw | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Estimate what each policy would have earned, from a log with one arm at each step.

    At each step the policy chooses an arm a*, and is then told the *logged* arm a and its reward r.
    With p for the logged arm's probability and m for each arm's mean so far, the estimate for that
    step is m(a*) + 1{a* = a} (r − m(a)) / p. This is the doubly robust estimator, and it needs no
    model of the states. It is unbiased if pulls do not move the state, every arm had some
    probability at every step, and the policy was fitted and tuned on other steps.

    It values a policy that learns from the log's pulls, and not from its own. So it overrates a
    policy whose own pulls would reveal too little of the state.

    Parameters
    ----------
    policies : dict from name to policy
        Each sequence is followed by a fresh copy.
    arms, rewards : array of shape (T,)
        The log, as for `fit_model`. A step with no reward is left out, and no policy is told of it.
    propensities : array of shape (T,), or float
        The probability with which the logging policy pulled the logged arm, given its past.
    sequences, observations, seed
        As for `replay`.

    Returns
    -------
    DataFrame
        A row for each policy. ``reward`` is per step, with a 95% interval from ``low`` to ``high``.
        ``gain`` is that less the log's own reward, with a paired interval from ``gain_low`` to
        ``gain_high``. The intervals come from the sequences or from blocks, as those of `replay`
        do. ``effective_steps`` is the effective sample size of the steps at which the policy agrees
        with the log. If few of those have a reward, as with rare clicks, the intervals are too
        narrow.

    Examples
    --------
    >>> import slb
    >>> bandit = slb.listener_bandit()
    >>> run = slb.simulate(bandit, slb.policies.EpsilonGreedy(1), 50_000, seed=0)
    >>> policies = {"oracle": slb.policies.BeliefOracle(bandit)}
    >>> found = slb.evaluate(policies, run.arms, run.rewards, 1 / 4)
    >>> bool(found.loc["oracle", "gain_low"] > 0.15)
    True
    """
    require_named_policies(policies)
    seed = _checks.whole_number("seed", seed, low=0)
    if propensities is None and isinstance(arms, pd.DataFrame):
        propensities = arms.get("propensity")
    log = checked_log(require_readable(arms), rewards, None, sequences, propensities).with_rewards()
    weights, total = _weights(log), len(log)
    _checks.whole_number("policies × steps", len(policies) * total, high=MAX_TOTAL_STEPS)
    actual = TableArms(log.rewards, log.arm_names)
    offered = actual if observations is None else observations
    require_law("observations", offered, Arms)

    bounds = log.bounds()
    cuts, rows = independent_parts(bounds), {}

    def with_interval(values: FloatArray) -> list[float]:
        margin = running_margin(np.add.reduceat(values, cuts[:-1]), np.diff(cuts))[-1] / total
        return [values.mean(), values.mean() - margin, values.mean() + margin]

    with Progress(len(policies) * total, "steps") as progress, one_blas_thread():
        for name, policy in policies.items():
            try:
                bound = bind(policy, actual, offered)
                choices = watch(bound, log, progress, seed)
            except Exception as error:
                error.add_note(f"This was policy {name!r}.")
                raise
            predicted, agreed = _earlier_means(log, choices), weights * (choices == log.arms)
            estimates = predicted + agreed * (log.rewards - predicted)
            effective = agreed.sum() ** 2 / max((agreed**2).sum(), 1)
            gain = with_interval(estimates - log.rewards)
            rows[name] = [*with_interval(estimates), *gain, round(effective)]
    names = ["reward", "low", "high", "gain", "gain_low", "gain_high", "effective_steps"]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=names)
    return with_plain_labels(table.rename_axis("policy"))


def _earlier_means(log: Log, arms: IntArray) -> FloatArray:
    """Return, for each step, the mean of the given arm's rewards in the earlier steps of the log.

    One more reward is added, equal to the mean of all earlier rewards.
    """
    total, rewards = len(arms), log.rewards
    overall = (rewards.cumsum() - rewards) / np.arange(total).clip(min=1)
    order = np.argsort(log.arms, kind="stable")
    keys, sums = (log.arms * total + np.arange(total))[order], np.append(0, rewards[order].cumsum())
    first, now = (np.searchsorted(keys, arms * total + step) for step in (0, np.arange(total)))
    return (sums[now] - sums[first] + overall) / (now - first + 1)


def _weights(log: Log) -> FloatArray:
    """Return 1 / p for each step, unless the propensities cannot be this log's."""
    if log.propensities is None:
        raise ValueError("evaluate needs propensities: the probability of each logged arm")
    if (wrong := ~((log.propensities > 0) & (log.propensities <= 1))).any():
        raise ValueError(
            f"the propensity at step {log.rows[wrong][0]} is {log.propensities[wrong][0]}, but it "
            "is the probability of the arm that was pulled, so it must be above 0 and at most 1"
        )
    # If an arm always had some probability, then 1{it was pulled} / p has a mean of 1.
    arms, weights, names = log.arms, 1 / log.propensities, log.arm_names
    means = np.bincount(arms, weights, len(names)) / len(arms)
    # The variance of each term is below the mean of 1 / p, and so below the largest weight.
    tolerance = max(5 * np.sqrt(weights.max() / len(arms)), 0.15)
    arm = int(abs(means - 1).argmax())
    if abs(means[arm] - 1) > tolerance:
        cause = (
            "are too small" if means[arm] > 1 else "are too large, or it was not always available"
        )
        raise ValueError(
            f"these propensities are not this log's: weighted by 1 / propensity, {names[arm]!r} "
            f"was pulled {means[arm]:.2g} times a step, in place of 1. Its propensities {cause}"
        )
    return weights
