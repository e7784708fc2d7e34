"""Scoring a switching model against two rivals.

In ``"fixed state"``, each sequence keeps one state or one blend of states. In ``"no states"``, each
arm has one distribution. With the reward law known, the score is the log-likelihood of held-out
steps. With the law fitted too, it is BIC, which needs no second fit.

A log supports switching if its order matters, by the test in `order.py`, and the switching model
beats both rivals. The rivals alone are not enough: sequences can differ in ways that neither
covers.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from slb import _checks
from slb._checks import FloatArray, IntArray
from slb._support.intervals import mean_and_margin
from slb.estimation.acceleration import Iterate
from slb.estimation.transitions import MANY_SEQUENCES, fit_likelihood
from slb.fitting.baum_welch import BaumWelch
from slb.fitting.families import Family
from slb.inference.filter import filter_exactly, possible_likelihoods
from slb.logs.verdict import mixtures
from slb.logs.verdict.order import LEVEL, order_p_value
from slb.model import Likelihoods, RewardLaw, SwitchingBandit, checked_steps, normalise_rows
from slb.model.log import Log

BLOCKS = 20  # neighbouring steps are dependent, so intervals treat long blocks as the samples


def check_switching(
    observations: RewardLaw,
    arms: ArrayLike,
    rewards: ArrayLike | None = None,
    *,
    lengths: ArrayLike | None = None,
    sequences: ArrayLike | None = None,
    held_out: float = 0.3,
) -> pd.DataFrame:
    """Compare the held-out log-likelihood of a switching model with two that do not switch.

    The models are fitted on the start of the log. Each then predicts every step of the last
    `held_out` share from the steps before it. The other arguments are those of
    `estimate_transitions`.

    Returns
    -------
    DataFrame
        One row each for ``"switching"``; ``"fixed state"``, in which each sequence stays in
        one unknown state or, if there are several sequences and it predicts better, keeps its own
        constant blend of states; and ``"no states"``, in which each arm has one distribution.
        ``log_likelihood`` is per held-out step. ``shortfall`` is how far it lies below the
        switching model's, with a 95% interval from ``low`` to ``high``, taken from 20 blocks of
        steps. The log supports switching if both ``low`` are above zero. A model that calls some
        step impossible scores −∞.

        Sequences may differ in ways that these blends do not cover. So the fixed state's interval
        is extended down to zero unless the order of the rewards matters, by the test of
        `fit_model`. Its p-value is in ``table.attrs["p_value"]``.

    Examples
    --------
    >>> import slb
    >>> bandit = slb.listener_bandit()
    >>> run = slb.simulate(bandit, slb.policies.RoundRobin(), 5_000, seed=0)
    >>> table = slb.check_switching(bandit.observations, run.arms, run.rewards)
    >>> table["log_likelihood"].idxmax()
    'switching'
    """
    steps = checked_steps(observations, arms, rewards, lengths, sequences)
    likelihoods = possible_likelihoods(observations, steps)
    split = round(len(steps.arms) * (1 - _checks.number("held_out", held_out, high=1)))
    if min(split, len(steps.arms) - split) < BLOCKS:
        raise ValueError(
            f"held_out={held_out} leaves {split} steps to fit and {len(steps.arms) - split} to "
            f"test, but each part needs at least {BLOCKS}"
        )
    past = steps[:split]
    sizes = np.array([len(block) for block in np.array_split(steps.arms[split:], BLOCKS)])
    bounds = split + np.append(0, sizes.cumsum())

    def by_block(log_predictive: FloatArray) -> FloatArray:
        return np.add.reduceat(log_predictive, bounds[:-1])

    fit = fit_likelihood(observations, past)
    switching = SwitchingBandit(fit.transitions, observations, fit.initial)
    grid = mixtures.blend_grid(observations.n_states, likelihoods, steps.starts)
    grids = [np.eye(observations.n_states)] + ([grid] if steps.starts.sum() > 1 else [])
    scores = {
        "switching": by_block(filter_exactly(switching, likelihoods, steps.starts)[1]),
        "fixed state": max(
            (_blend_scores(g, likelihoods, steps, bounds) for g in grids), key=np.sum
        ),
        "no states": by_block(_pooled_log_predictive(observations, likelihoods, steps, split)),
    }
    rows = {}
    for name, score in scores.items():
        if np.isfinite(score).all():
            gaps = ((scores["switching"] - score) / sizes).round(12)  # rounding is not evidence
            gap, margin = np.average(gaps, weights=sizes), mean_and_margin(gaps)[1]
            rows[name] = [score.sum() / sizes.sum(), gap, gap - margin, gap + margin]
        else:
            rows[name] = [-np.inf, np.inf, np.inf, np.inf]
    columns = ["log_likelihood", "shortfall", "low", "high"]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("model")
    table.attrs["p_value"] = order_p_value(steps)
    if table.attrs["p_value"] >= LEVEL:
        table.loc["fixed state", "low"] = min(rows["fixed state"][2], 0)
    return table


def _blend_scores(
    grid: FloatArray, likelihoods: Likelihoods, steps: Log, bounds: IntArray
) -> FloatArray:
    """Return the log probability of each block given its past, if sequences keep these blends."""
    counts = mixtures.count_rows(likelihoods, steps.starts[: bounds[0]])
    shares = np.full(len(grid), 1 / len(grid))
    if counts.shape[0] >= MANY_SEQUENCES:
        shares = mixtures.fit_shares(counts, likelihoods, grid)
    prefixes = (mixtures.count_rows(likelihoods, steps.starts[:end]) for end in bounds)
    totals = np.array(
        [mixtures.e_step(prefix, likelihoods, grid, shares)[0] for prefix in prefixes]
    )
    return np.diff(totals) if np.isfinite(totals).all() else np.full(BLOCKS, -np.inf)


def _pooled_log_predictive(
    law: RewardLaw, likelihoods: Likelihoods, steps: Log, split: int
) -> FloatArray:
    """Return each step's log probability if steps are independent. The fit ends at `split`."""
    if law.coding is not None:
        counts = np.bincount(likelihoods.rows[:split], minlength=len(likelihoods.table))[:-1] + 0.5
        table = normalise_rows(counts.reshape(law.n_arms, -1).astype(float))
        return np.log(np.append(table, 1))[likelihoods.rows]
    # Each arm has its own mixture of the states' densities: every step is a sequence of one.
    log_predictive, corners = likelihoods.log_scales.copy(), np.eye(law.n_states)
    for arm in np.unique(steps.arms):
        pulls = np.flatnonzero(steps.arms == arm)
        past = likelihoods._replace(rows=pulls[pulls < split])
        shares = np.full(law.n_states, 1 / law.n_states)
        if len(past.rows):
            shares = mixtures.fit_shares(mixtures.count_rows(past, past.rows >= 0), past, corners)
        log_predictive[pulls] += np.log(likelihoods.table[pulls] @ shares)
    return log_predictive


def compare_by_bic(baum_welch: BaumWelch, fits: dict[int, Iterate]) -> pd.DataFrame:
    """Score the best switching model and its rivals, given a fit for each number of states."""
    rows = {"no states": _bic_row(baum_welch, fits[1].log_likelihood, 1)}
    if len(fits) > 1:
        n_states = least_bic(baum_welch, fits, among=set(fits) - {1})
        fixed = mixtures.maximum_log_likelihood(baum_welch, fits[n_states])
        rows = {
            "switching": _bic_row(baum_welch, fits[n_states].log_likelihood, n_states),
            "fixed state": _bic_row(baum_welch, fixed, n_states, switches=False),
            **rows,
        }
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")
    return table.assign(shortfall=table["bic"] - table["bic"].iloc[0])


def bic_table(baum_welch: BaumWelch, fits: dict[int, Iterate]) -> pd.DataFrame:
    """Score the fit of each number of states."""
    rows = {count: _bic_row(baum_welch, fit.log_likelihood, count) for count, fit in fits.items()}
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("n_states")


def least_bic(baum_welch: BaumWelch, fits: dict[int, Iterate], among: Iterable[int]) -> int:
    """Return the best of some numbers of states."""
    return min(among, key=lambda n: _bic_row(baum_welch, fits[n].log_likelihood, n)["bic"])


def count_parameters(family: Family, n_states: int, switches: bool = True) -> int:
    """Count the free parameters of the rewards, of ν and, if the state `switches`, of P."""
    of_transitions = n_states * (n_states - 1) if switches else 0
    return n_states * family.n_parameters + (n_states - 1) + of_transitions


def _bic_row(
    baum_welch: BaumWelch, log_likelihood: float, n_states: int, switches: bool = True
) -> dict[str, float]:
    parameters = count_parameters(baum_welch.family, n_states, switches)
    bic = parameters * np.log(baum_welch.steps.recorded().sum()) - 2 * log_likelihood
    return {"log_likelihood": log_likelihood, "parameters": parameters, "bic": bic}
