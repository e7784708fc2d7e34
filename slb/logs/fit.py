"""`fit_model`: from a log alone to a model, with its number of states chosen by BIC."""

import dataclasses
import operator
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from slb import _checks
from slb._checks import Seed
from slb._support.progress import Progress, Report, no_report, one_blas_thread
from slb._support.words import counted
from slb.estimation.acceleration import Iterate
from slb.estimation.em import split_chain
from slb.estimation.transitions import fit_likelihood
from slb.fitting.baum_welch import MAX_STATES, BaumWelch, Parts
from slb.fitting.families import PSEUDO_COUNT, Family
from slb.fitting.families.choice import make_family
from slb.fitting.families.known import Known
from slb.fitting.search import Fit, Search, chosen, count_parameters, least_bic
from slb.inference.smoother import forward_backward
from slb.logs.fitted import ModelFit
from slb.logs.reading.read import require_readable, with_times
from slb.logs.verdict.decision import decide
from slb.model import RewardLaw, SwitchingBandit, checked_steps, labels, normalise_rows
from slb.model.context import context_of
from slb.model.log import Log, checked_log

DEFAULT_STATE_COUNTS = range(1, 7)


def fit_model(
    arms: pd.DataFrame | ArrayLike | Log | None,
    rewards: Any = None,
    n_states: int | None = None,
    *,
    context: Sequence[str] = (),
    people: bool = True,
    observations: RewardLaw | None = None,
    family: str = "auto",
    lengths: ArrayLike | None = None,
    sequences: ArrayLike | None = None,
    seed: Seed = 0,
) -> ModelFit:
    """Learn the reward law, P and the first state's distribution from a log with no states in it.

    This is Baum–Welch with arms. It tries ten starts in parallel, and takes the best to
    convergence. Its verdict starts from a test of whether the order of the rewards matters, and
    then asks whether a visible cause explains that. The log may come from any policy that looked at
    nothing but the log and its context.

    Parameters
    ----------
    arms : DataFrame, or array of shape (T,)
        The table from `read_log`. Or else the arms' labels, or None for a single series. The model
        has the log's labels, as text and in sorted order.
    rewards : array of shape (T,)
        Not needed with a table. NaN is a reward that was not recorded.
    n_states : int, optional
        S, at most 30. By default the number from 1 to 6 with the least BIC. Unless the
        given states plainly switch, the verdict comes from a second search that chooses its own.
    context : list of str
        Columns of the table that change what the arms pay, such as the hour, the temperature or the
        person. Text is a category, and a number gets a smooth curve. Whole numbers that repeat get
        both. An effect that the log does not support shrinks to zero. P does not depend on them.
    people : bool
        Whether each sequence gets offsets of its own, if the log shows that sequences differ.
        Without them, states must stand for kinds of people too.
    observations : ObservationModel or ContinuousModel, optional
        The reward law, if it is known. Then only P and the first state's distribution are fitted.
        It takes no `n_states`, `family` or `context`, and the log's arms must identify its states.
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
        Unless the law was given, its states are in order from the commonest. Print it for a
        report. `ModelFit` defines the three verdicts.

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
    if observations is None:
        log = checked_log(require_readable(arms), rewards, lengths, sequences)
    elif context or n_states or family != "auto":
        raise ValueError("observations says what the arms pay: omit n_states, family and context")
    else:
        log = checked_steps(observations, require_readable(arms), rewards, lengths, sequences)
        n_states = 1  # the states are the law's, so only their rivals are searched for
    values = checked_context(log, context)
    _checks.true_or_false("people", people)
    by_sequence = _sequence_column(log, sequences) if people else []

    with Progress(None, "rounds") as report, one_blas_thread():
        # 1. Fit each number of states roughly. One state is always fitted, as a baseline.
        family, search = prepare(
            with_times(log), values, seed, report, family, n_states, by_sequence
        )
        fits = search.run(values)
        known = [] if observations is None else [_fit_chain(observations, log, fits[0], report)]

        # 2. Test whether order matters, and set visible causes against the states.
        second = None
        if n_states is not None:
            counts = _state_counts(None, search.baum_welch.family, int(log.recorded().sum()))
            second = dataclasses.replace(search, state_counts=counts, is_quick=True)
        verdict = decide(search, values, fits + known, second)

        # 3. Choose the number of states, and run that fit to convergence.
        fits = known or [fit for fit in verdict.fits if fit.n_states in search.state_counts]
        mode, estimate = finish(chosen(fits))

    if not estimate.iterate.converged:
        warnings.warn("the search for the likeliest model did not converge", stacklevel=2)
    fits = [estimate if fit.n_states == estimate.n_states else fit for fit in fits]
    return ModelFit(
        bandit=bandit_of(estimate, len(values)),
        log_likelihood=estimate.iterate.log_likelihood,
        converged=estimate.iterate.converged,
        candidates=_bic_table(fits),
        p_value=verdict.p_value,
        verdict=verdict.word,
        _causes=verdict.causes,
        _context=values,
        _family="known" if known else family,
        _index=arms.index if isinstance(arms, pd.DataFrame | pd.Series) else None,
        _mode=mode,
        _estimate=estimate,
        _beats_one_state=mode.n_states == 1 or mode.bic < verdict.fits[0].bic,
        _n_found=verdict.n_found if known or verdict.n_found != n_states else None,
    )


def rough_models(log: Log, context: Sequence[str], seed: int) -> list[SwitchingBandit]:
    """Return the model of least BIC, and that of one state, for filling in rewards and for tuning.

    They need no verdict, since states that only imitate a trend or a person serve those jobs well.
    """
    values = checked_context(log, context)
    with Progress(None, "rounds") as report, one_blas_thread():
        _, search = prepare(log, values, seed, report)
        fits = dataclasses.replace(search, is_quick=True).run(values)
        return [bandit_of(finish(fit)[1], len(values)) for fit in (least_bic(fits), fits[0])]


def checked_context(log: Log, names: Sequence[str]) -> list[pd.Series]:
    """Return the columns that a user names as the context."""
    found = context_of(log, dict.fromkeys([names] if isinstance(names, str) else names or ()))
    for values in found:
        if values.name in ("arm", "reward"):
            raise ValueError(f"the context must be known before the pull, so not {values.name!r}")
        if values.dtype.kind not in "iuf" and values.nunique() > len(values) / 2:
            raise ValueError(
                f"the context {values.name!r} is a category with a new value in most rows. If it "
                "is a time, make a column such as the hour or the weekday from it"
            )
    return found


def prepare(
    log: Log,
    context: list[pd.Series],
    seed: Seed,
    report: Report,
    family: str = "auto",
    n_states: int | None = None,
    people: Sequence[pd.Series] = (),
) -> tuple[str, Search]:
    """Return the name of the family, and the search for a log's model."""
    family, reward_family = make_family(family, log, context)
    steps = log.replace(outcomes=reward_family.outcomes(log.rewards))
    state_counts = _state_counts(n_states, reward_family, int(steps.recorded().sum()))
    baum_welch = BaumWelch(reward_family, steps, report=report)
    return family, Search(baum_welch, state_counts, _checks.seed_sequence(seed), list(people))


def finish(fit: Fit) -> tuple[Fit, Fit]:
    """Return the posterior mode near a fit, and the estimate.

    The prior keeps the mode away from probabilities of 0 and 1, so intervals are taken there. But
    it also biases the estimate, which is refitted with a weaker prior.
    """
    fit = fit.improved(tolerance=0.05)
    baum_welch, steps = fit.baum_welch, fit.baum_welch.steps
    mode = baum_welch.optimise(fit.iterate)
    if not isinstance(baum_welch.family, Known):
        mode = _sort_states(baum_welch, mode)
    estimate = _weaken_prior(baum_welch, mode)
    likelihoods = baum_welch.family.likelihoods(estimate.parameters.emissions, steps)
    smoothed = forward_backward(*split_chain(estimate.parameters.chain), likelihoods, steps.starts)
    family = baum_welch.family.given_states(steps, smoothed.beliefs)
    done = dataclasses.replace(baum_welch, family=family, report=no_report)
    return Fit(done, mode, fit.regression, fit.handicap), Fit(done, estimate, fit.regression)


def bandit_of(fit: Fit, n_columns: int) -> SwitchingBandit:
    """Return a finished fit's model, with the effects of its first columns."""
    transitions, initial = split_chain(fit.iterate.parameters.chain)
    family, names = fit.baum_welch.family, fit.baum_welch.steps.arm_names
    law = family.law(fit.iterate.parameters.emissions, names)
    context = fit.context.part(0, n_columns) if n_columns else None
    return SwitchingBandit(transitions, law, initial, context)


def _sequence_column(log: Log, sequences: Any) -> list[pd.Series]:
    """Return each step's sequence as a category, unless no two sequences can be compared."""
    if not 1 < log.starts.sum() < len(log):
        return []
    if sequences is None and log.table is not None:
        sequences = log.table.get("sequence")
    names: Any = range(log.starts.sum())
    if sequences is not None:
        firsts = pd.DataFrame(sequences).iloc[log.rows[log.starts]].to_numpy()
        names = [", ".join(map(labels.label, parts)) for parts in firsts.tolist()]
    return [
        pd.Series(np.array(names), name="sequence", dtype="category").take(log.starts.cumsum() - 1)
    ]


def _fit_chain(law: RewardLaw, log: Log, one_state: Fit, report: Report) -> Fit:
    """Fit P and ν under a known law.

    Its rivals may use another family, so its BIC is set by what the order of the steps adds to its
    likelihood. Without that order, it counts as equal to the plain fit of one state.
    """
    start = fit_likelihood(law, log)
    family: Any = Known(law, log)  # it has no restarts and no offsets, so it lacks their members
    baum_welch = BaumWelch(family, log, report=report)
    chain, nothing = np.vstack([start.transitions, start.initial]), np.empty((*law.means.shape, 0))
    fit = Fit(baum_welch, baum_welch.run(Parts(chain, nothing), 2))
    shares = normalise_rows(fit.iterate.statistics.chain.sum(axis=0))
    unordered = baum_welch.e_step(Parts(shares + 0 * chain, nothing)).log_likelihood
    plain = dataclasses.replace(
        one_state.baum_welch, steps=one_state.baum_welch.steps.replace(offsets=None)
    )
    baseline = Fit(plain, plain.run(one_state.iterate.parameters, 2)).bic
    return dataclasses.replace(fit, handicap=baseline + 2 * unordered)


def _bic_table(fits: list[Fit]) -> pd.DataFrame:
    rows = [(fit.n_states, fit.iterate.log_likelihood, fit.n_parameters, fit.bic) for fit in fits]
    columns = ["n_states", "log_likelihood", "parameters", "bic"]
    return pd.DataFrame(rows, columns=columns).set_index("n_states")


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
