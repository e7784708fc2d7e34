"""Running policies on a table of real rewards, with no simulator."""

import functools
import time
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from slb import _checks
from slb._checks import FloatArray, IntArray, Seed
from slb._support.documents import VERSION
from slb._support.intervals import independent_parts
from slb._support.progress import Progress, Report, one_blas_thread
from slb._support.words import counted
from slb.experiments.comparison import MAX_POINTS, MAX_TOTAL_STEPS
from slb.experiments.results import Results, Segments
from slb.experiments.tables import RewardTable, checked_table
from slb.model import Arms, RewardLaw, require_law
from slb.model.log import Log
from slb.model.table_arms import TableArms
from slb.policies.assuming import BoundPolicy, bind
from slb.running.custom import AnyPolicy, describe, require_named_policies
from slb.running.loop import LoggedRows, RewardRows, RewardSource
from slb.running.rules import History
from slb.running.sequences import play_sequences

CHECKPOINTS = 200


def replay(
    table: ArrayLike,
    policies: Mapping[str, AnyPolicy],
    *,
    sequences: ArrayLike | None = None,
    observations: RewardLaw | None = None,
    runs: int = 1,
    seed: int = 0,
) -> Results:
    """Play policies on a table of what every arm would have paid. Each sees only what it pulls.

    Parameters
    ----------
    table : array or DataFrame of shape (T, I)
        Rewards, with a row for each step, in time order. Columns that have the names of a model's
        arms are matched to them by name.
    policies : dict from name to policy
    sequences : array of shape (T,), optional
        A label on each row, such as a user. Each sequence is played by a fresh copy of the policy,
        whose horizon is its length. They may be interleaved, and are played in order of appearance.
    observations : ObservationModel or ContinuousModel, optional
        What policies are handed at the start. By default that holds only the arms, and the values
        and range of the table's rewards; the range is 0 to 1 if they all lie within it. A learner
        that must know E, such as `SLEC`, needs a real model here.
    runs : int
        How often to play the whole table, to average out the policies' own randomness.
    seed : int
        In run k, each policy draws from one ``numpy.random.default_rng((seed, k))`` throughout.

    Returns
    -------
    Results
        Regret is against the table's best single arm, in rewards paid and over all the steps. Its
        intervals treat the sequences as a sample. A single sequence is cut into about ∛T blocks,
        at most 20, so its intervals hold only if a block is far longer than a state's spell.

    Examples
    --------
    >>> import slb
    >>> films = slb.movielens.histories()
    >>> policies = {"drama": slb.policies.RoundRobin(["Drama"])}
    >>> results = slb.replay(films, policies, sequences=films.index)
    >>> results.summary()[["regret", "reward"]].round(2).values
    array([[0.  , 0.45]])
    """
    require_named_policies(policies)
    runs, seed = _checks.whole_number("runs", runs), _checks.whole_number("seed", seed, low=0)
    data = checked_table(table, sequences)
    total, plays = len(data.rewards), runs * len(policies)
    count = min(CHECKPOINTS, total)
    _checks.whole_number("runs × policies × checkpoints", plays * count, high=MAX_POINTS)
    _checks.whole_number("runs × policies × steps", plays * total, high=MAX_TOTAL_STEPS)
    arms = TableArms(data.rewards, data.arm_names)
    offered = arms if observations is None else observations
    require_law("observations", offered, Arms)
    read = functools.lru_cache(1)(functools.partial(_read, data))  # most policies share one model
    bound = {}
    for name, policy in policies.items():  # all at once, so that a mistake shows before any wait
        try:
            bound[name] = bind(policy, arms, offered)
            read(bound[name].law, tuple(bound[name].order.to_actual))
        except ValueError as error:
            raise ValueError(f"policy {name!r}: {error}") from None

    steps, cuts = np.arange(1, count + 1) * total // count, independent_parts(data.bounds)
    best = data.rewards[:, data.rewards.sum(axis=0).argmax()]
    reward, seconds = np.empty((len(policies), runs, count)), np.empty((len(policies), runs))
    by_part = np.zeros((len(policies), len(cuts) - 1))
    with Progress(plays * total, "steps") as progress, one_blas_thread():
        for k, (name, (player, offered, law, order)) in enumerate(bound.items()):
            source = functools.partial(_rows, *read(law, tuple(order.to_actual)))
            for run in range(runs):
                log, rng = History(law, total, progress), _checks.generator((seed, run))
                clock = time.thread_time()
                try:
                    play_sequences(player, offered, source, data.bounds, log, rng)
                except Exception as error:
                    row = data.rows[log.time]
                    error.add_note(f"This was policy {name!r}, in the sequence from row {row}.")
                    raise
                seconds[k, run] = time.thread_time() - clock
                reward[k, run] = log.rewards.cumsum()[steps - 1]
                by_part[k] += np.add.reduceat(best - log.rewards, cuts[:-1]) / runs
    sizes = map(
        counted, (total, len(data.arm_names), len(data.bounds) - 1), ("step", "arm", "sequence")
    )
    return Results(
        policies={name: describe(policy) for name, policy in policies.items()},
        bandit=f"a table of {', '.join(sizes)}",
        benchmark="the best fixed arm",
        seed=seed,
        version=VERSION,
        _steps=steps,
        _regret=best.cumsum()[steps - 1] - reward,
        _reward=reward,
        _seconds=seconds,
        _parts=Segments(by_part, np.diff(cuts)),
    )


def watch(bound: BoundPolicy, log: Log, report: Report, seed: int) -> IntArray:
    """Return the arm that a policy chooses at each step, when it is told the log's pulls.

    It is not told of a step with no reward, for which its next choice stands in.
    """
    seen = log.with_rewards()
    arms, choices = np.array(bound.order.to_model)[seen.arms], np.empty(len(seen), np.int64)
    outcomes = np.zeros_like(arms) if bound.law.coding is None else bound.law.read(seen.rewards)

    def source(rows: slice) -> RewardSource:
        return LoggedRows(0, arms[rows], outcomes[rows], seen.rewards[rows], choices[rows])

    _play_along(bound, source, seen, report, (seed, 0))
    next_seen = np.minimum(log.recorded().cumsum() - log.recorded(), len(seen) - 1)
    return np.array(bound.order.to_actual)[choices[next_seen]]


def pull(bound: BoundPolicy, table: FloatArray, log: Log, report: Report, seed: Seed) -> FloatArray:
    """Return what a policy earns at each step of a table that has a log's sequences and arms."""
    data = RewardTable(table, log.arm_names, log.bounds(), log.rows)
    source = functools.partial(_rows, *_read(data, bound.law, tuple(bound.order.to_actual)))
    return _play_along(bound, source, log, report, seed).rewards


def _play_along(
    bound: BoundPolicy,
    source: Callable[[slice], RewardSource],
    log: Log,
    report: Report,
    seed: Seed,
) -> History:
    history = History(bound.law, len(log), report)
    if log.available is not None:
        if not bound.policy.respects_available:
            raise ValueError(
                "this policy cannot keep to the arms that are on offer. BeliefOracle, "
                "FadingBelief, FixedRanking, DiscountedGreedy and DiscountedThompson can"
            )
        history.available = log.available.take(bound.order.to_actual, axis=1)
    rng = _checks.generator(seed)
    play_sequences(bound.policy, bound.offered, source, log.bounds(), history, rng)
    return history


def _rows(rewards: FloatArray, outcomes: IntArray | None, rows: slice) -> RewardSource:
    if outcomes is None:
        return lambda start, stop: rewards[rows][start:stop]
    return RewardRows(0, rewards[rows], outcomes[rows])


def _read(
    data: RewardTable, law: Arms, order: tuple[int, ...]
) -> tuple[FloatArray, IntArray | None]:
    """Return the table with its arms in the order of a policy's model, and its outcomes if any."""
    in_order = order == tuple(range(len(order)))
    rewards = data.rewards if in_order else data.rewards.take(order, axis=1)
    if law.coding is None:
        return rewards, None

    outcomes = np.empty(rewards.shape, dtype=np.int64)
    for k, arm in enumerate(order):  # one at a time, to bound the memory
        outcomes[:, k] = law.read(rewards[:, k], f"column {data.arm_names[arm]!r} of the table has")
    return rewards, outcomes
