"""`fit_model`: from a log alone to a model, with its number of states chosen by BIC."""

import dataclasses
import operator
import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from slb import _checks
from slb._checks import Seed
from slb._support.progress import Progress, no_report, one_blas_thread
from slb._support.words import counted
from slb.estimation.acceleration import Iterate
from slb.estimation.em import split_chain
from slb.fitting.baum_welch import MAX_STATES, BaumWelch, Parts
from slb.fitting.families import PSEUDO_COUNT, Family
from slb.fitting.families.choice import make_family
from slb.fitting.restarts import best_first, best_restarts, in_threads
from slb.inference.smoother import forward_backward
from slb.logs.fitted import ModelFit
from slb.logs.reading.read import require_readable
from slb.logs.verdict.evidence import bic_table, compare_by_bic, count_parameters, least_bic
from slb.logs.verdict.order import LEVEL, order_p_value
from slb.model import SwitchingBandit
from slb.model.log import Log, checked_log

DEFAULT_STATE_COUNTS = range(1, 7)


def fit_model(
    arms: pd.DataFrame | ArrayLike | Log | None,
    rewards: Any = None,
    n_states: int | None = None,
    *,
    family: str = "auto",
    lengths: ArrayLike | None = None,
    sequences: ArrayLike | None = None,
    seed: Seed = 0,
) -> ModelFit:
    """Learn the reward law, P and the first state's distribution from a log with no states in it.

    This is Baum–Welch with arms. It tries ten starts in parallel, and takes the best two to
    convergence. Its verdict comes from a separate test of whether the order of the rewards matters,
    which needs no model of the states. The log may come from any policy that looked at nothing but
    the log.

    Parameters
    ----------
    arms : DataFrame, or array of shape (T,)
        The table from `read_log`. Or else the arms' labels, or None for a single series. The model
        has the log's labels, as text and in sorted order.
    rewards : array of shape (T,)
        Not needed with a table. NaN is a reward that was not recorded.
    n_states : int, optional
        S, at most 30. By default the number from 1 to 6 with the least BIC.
    family : {"auto", "categorical", "gaussian", "binned"}
        Rewards take a few values, or are Gaussian in each state and for each arm, or have any
        shape. ``"binned"`` fits the probabilities of about four quantile bins, and gives means in
        the rewards' own units. Its model reads any reward, and in a simulation pays a bin's mean.
        ``"auto"`` is categorical for up to five values, Gaussian for rewards with no common value,
        skew or heavy tail, and otherwise binned. The report says which it chose. Its model reads
        any reward: a categorical one takes a new value as the nearest value in the log.
    lengths, sequences : array, optional
        The independent sequences that make up the log, as for `filter_beliefs`.
    seed : int
        For the starts. The result does not depend on the number of cores.

    Returns
    -------
    ModelFit
        Its states are in order, from the commonest. Print it for a report. `ModelFit` defines the
        three verdicts.

    Raises
    ------
    ValueError
        If the log has fewer rewards than the model has parameters, or they do not suit the family.

    Examples
    --------
    >>> import slb
    >>> run = slb.simulate(slb.listener_bandit(), slb.policies.EpsilonGreedy(1), 5_000, seed=0)
    >>> fit = slb.fit_model(run.arms, run.rewards)
    >>> fit.bandit, fit.verdict
    (SwitchingBandit(3 states, 4 arms, 3 outcomes), 'switching')
    """
    if isinstance(arms, pd.DataFrame) and isinstance(rewards, int):  # as in fit_model(log, 3)
        rewards, n_states = None, rewards
    if n_states is not None:
        n_states = _checks.whole_number("n_states", n_states, high=MAX_STATES)
    size = max(map(operator.length_hint, (arms, rewards)))
    most = n_states or DEFAULT_STATE_COUNTS[-1]
    _checks.require_memory(f"a log of {size:,} steps with {most} states", size * most)
    root_seed = _checks.seed_sequence(seed)
    log = checked_log(require_readable(arms), rewards, lengths, sequences)
    family, reward_family = make_family(family, log)
    steps = log.replace(outcomes=reward_family.outcomes(log.rewards))
    state_counts = _state_counts(n_states, reward_family, int(steps.recorded().sum()))

    with Progress(None, "rounds") as report, one_blas_thread():
        baum_welch = BaumWelch(reward_family, steps, report=report)

        # 1. Fit each number of states roughly. One state is always fitted, as a baseline.
        restarts = best_restarts(baum_welch, sorted({1, *state_counts}), root_seed)
        fits = {count: iterates[0] for count, iterates in restarts.items()}

        # 2. Choose the number of states, and run its best restarts to convergence.
        chosen = least_bic(baum_welch, fits, among=state_counts)
        finished = in_threads(baum_welch.optimise, restarts[chosen], steps)
        posterior_mode = _sort_states(baum_welch, best_first(finished)[0])

        # 3. The prior keeps that mode away from probabilities of 0 and 1, so the result takes its
        # intervals there. But it also biases the estimate, which is refitted with a weaker prior.
        estimate = fits[chosen] = _weaken_prior(baum_welch, posterior_mode)

        # 4. Test whether order matters, and compare with models in which nothing switches.
        p_value, evidence = order_p_value(log), compare_by_bic(baum_welch, fits)

    verdict = "no evidence"
    if p_value < LEVEL:
        rivals_are_worse = (evidence["shortfall"].iloc[1:] > 0).all()
        verdict = "switching" if chosen > 1 and rivals_are_worse else "changing"

    if not estimate.converged:
        warnings.warn("the search for the likeliest model did not converge", stacklevel=2)
    transitions, initial = split_chain(estimate.parameters.chain)
    likelihoods = reward_family.likelihoods(estimate.parameters.emissions, steps)
    beliefs = forward_backward(transitions, initial, likelihoods, steps.starts).beliefs
    reward_family = reward_family.given_states(steps, beliefs)
    observations = reward_family.law(estimate.parameters.emissions, log.arm_names)
    return ModelFit(
        bandit=SwitchingBandit(transitions, observations, initial),
        log_likelihood=estimate.log_likelihood,
        converged=estimate.converged,
        candidates=bic_table(baum_welch, fits).loc[state_counts],
        p_value=p_value,
        verdict=verdict,
        switching=verdict == "switching",
        evidence=evidence,
        _baum_welch=dataclasses.replace(baum_welch, family=reward_family, report=no_report),
        _family=family,
        _index=arms.index if isinstance(arms, pd.DataFrame | pd.Series) else None,
        _posterior_mode=posterior_mode,
        _estimate=estimate.parameters,
    )


def _state_counts(n_states: int | None, family: Family, n_rewards: int) -> list[int]:
    """Return the numbers of states to try. By default, each needs two rewards per parameter."""
    if n_states is None:
        counts = [
            count
            for count in DEFAULT_STATE_COUNTS
            if count == 1 or count_parameters(family, count) < n_rewards / 2
        ]
    else:
        counts = [n_states]
    needed = count_parameters(family, counts[-1])
    if needed > n_rewards:
        raise ValueError(
            f"the log is too short: it has {counted(n_rewards, 'reward')}, and a model of "
            f"{counted(counts[-1], 'state')} has {needed:,} parameters. Use more steps, or fewer "
            "states, arms or distinct rewards"
        )
    return counts


def _sort_states(baum_welch: BaumWelch, fit: Iterate) -> Iterate:
    """Number the states from the most often visited to the least."""
    order = np.argsort(-fit.statistics.chain.sum(axis=0), kind="stable")
    rows = np.append(order, len(order))  # ν stays the last row
    parameters = Parts(fit.parameters.chain[np.ix_(rows, order)], fit.parameters.emissions[order])
    return baum_welch.e_step(parameters)._replace(converged=fit.converged)


def _weaken_prior(baum_welch: BaumWelch, fit: Iterate) -> Iterate:
    """Refit with almost no prior on each row of probabilities that has over 100 counts.

    So too for a reward that an arm never paid in over 30 pulls, which would otherwise shift its
    means. The Gaussian family has no rows of probabilities, and keeps its prior.
    """

    def pseudo_count(counts: np.ndarray) -> np.ndarray:
        return np.where(counts.sum(axis=-1, keepdims=True) > 100, 1e-3, PSEUDO_COUNT)

    by_arm = (fit.statistics.emissions - PSEUDO_COUNT).sum(axis=0)  # (I, V), over all states
    never_paid = (by_arm < 1e-6) & (by_arm.sum(axis=-1, keepdims=True) > 30)
    of_emissions = np.where(never_paid, 1e-6, pseudo_count(fit.statistics.emissions))
    weaker = Parts(pseudo_count(fit.statistics.chain), of_emissions)
    refit = dataclasses.replace(baum_welch, pseudo_counts=weaker)
    return refit.optimise(refit.run(fit.parameters, 1))
