"""Testing, from the log itself, what off-policy evaluation assumes.

Take any rule that names an arm from the past alone, such as "the arm of the step before". If the
propensities are right, its *weight* 1{that arm was pulled} / p has a mean of 1. A rule for which it
has not shows how the log was really made. If they are right, the pulls are a randomised experiment,
which can show whether a pull changes anything that follows it.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import scipy

from slb._checks import BoolArray, FloatArray, IntArray
from slb.logs.verdict.order import block_starts
from slb.model.log import Log

LEVEL = 0.0005  # of each test, over all of its comparisons
MANY_PULLS = 30
TESTED_ARMS = 8  # the most pulled ones, for effects on later rewards
DISCOUNTS = (0, 0.75, 0.95)  # a pull may act on the next step, the next 4, or the next 20

NOT_RANDOM = (
    "Choose each arm at random at every step, and record the probability that it had just then"
)
KEPT_ARM = (
    "each sequence tends to keep its first arm, as in an A/B test that gives each user one arm. "
    "Then the steps were not randomised one by one: compare the users' means, with one row a user"
)
REPEATED_ARM = (
    "the arm depends on the steps before it in a way that the propensities leave out. Either rows "
    "were logged twice, dropped or sorted, and the export must be mended; or a person or a rule "
    f"chose the arms, and the propensities were typed in. {NOT_RANDOM}"
)
ARM_SHARE = (
    "either that arm was not always on offer, and read_log(..., available=) must say when it was; "
    "or it was renamed; or some rows are missing; or the propensities are not this log's. "
    f"{NOT_RANDOM}"
)


def require_assumptions(log: Log) -> None:
    """Raise a ValueError that names the cause, unless the log can evaluate policies."""
    rises = np.diff(log.rewards)[~log.starts[1:]]
    if (rises > 0).sum() > log.starts.sum() + MANY_PULLS and not (rises < 0).any():
        raise ValueError(
            "The reward never falls within a sequence, so it looks like a running total. Give what "
            "each step paid, which is the difference from the step before."
        )
    log = log[~np.isnan(weights_of(log, log.arms))]  # all but the missed trials
    _require_true_propensities(log)
    if log.times is not None:
        _require_steps_in_turn(log, log.times)
    _require_unmoved_state(log)


def weights_of(log: Log, arms: IntArray | int) -> FloatArray:
    """Return 1{the logged arm is the one in `arms`} / p for each step."""
    return (log.arms == arms) / log.propensities


def _largest_usual(weights: FloatArray) -> tuple[float, bool]:
    """Return the third largest weight, and whether the weights seem to have that as their limit.

    If they do not, as in Thompson sampling, rare and huge weights are needed for a mean of 1.
    """
    largest = -np.partition(-np.append(weights, [0] * MANY_PULLS), [2, MANY_PULLS - 1])
    return max(largest[2], 1), 0 < largest[2] <= 2 * largest[MANY_PULLS - 1]


def _rules(log: Log) -> Iterator[tuple[str, str, IntArray | int, BoolArray]]:
    """Yield each rule's description, what its failure means, its arms, and the steps it is for."""
    steps, later = np.arange(len(log)), ~log.starts
    first = log.arms[steps - log.places()]
    last, paid_well = np.roll(log.arms, 1), np.roll(log.rewards > np.nanmean(log.rewards), 1)
    for arm, name in enumerate(log.arm_names):
        yield f"{name!r}", ARM_SHARE, arm, steps >= 0
    if log.starts.sum() > 1:
        yield "the first arm of the sequence", KEPT_ARM, first, later
    yield "the last arm", REPEATED_ARM, last, later
    yield "the last arm, after a high reward,", REPEATED_ARM, last, later & paid_well
    yield "the last arm, after a low reward,", REPEATED_ARM, last, later & ~paid_well


def _require_true_propensities(log: Log) -> None:
    found, offered = [], log.offered()
    for name, cause, arms, steps in _rules(log):
        weights = weights_of(log, arms)[steps & offered[np.arange(len(log)), arms]]
        if len(weights) >= MANY_PULLS:
            own_limit, _ = _largest_usual(weights)
            # Too few pulls prove less, since a rare pull of a large weight may be still to come.
            limit, is_bounded = _largest_usual(weights_of(log, log.arms)[np.isin(log.arms, arms)])
            z = max(_excess(weights, own_limit), -_excess(weights, limit) * is_bounded)
            found.append((z, name, cause, weights.clip(max=own_limit).mean()))
    if failed := [each for each in found if each[0] > _threshold(len(found))]:
        # A wrong constant fails every rule about equally, and the arms' shares say so most plainly.
        _, name, cause, mean = max(
            failed, key=lambda each: each[0] * (1.2 if each[2] is ARM_SHARE else 1)
        )
        raise ValueError(
            f"The propensities do not fit the log: {name} was pulled {mean:.2f} times as often as "
            f"they imply. So {cause}."
        )


def _excess(weights: FloatArray, limit: float) -> float:
    """Return a z for the mean weight less 1, as if each pull had the weight `limit`.

    Cutting weights off there only lowers their mean, and keeps one typing error harmless.
    """
    pulls, expected = weights.clip(max=limit).sum() / limit, len(weights) / limit
    return 2 * (np.sqrt(pulls) - np.sqrt(expected)) / np.sqrt(1.01 - 1 / limit)


def _require_unmoved_state(log: Log) -> None:
    """Test whether what follows a pull depends on the luck of its draw, or on its being lost."""
    commonest = log.commonest_arms(TESTED_ARMS)
    arms = [arm for arm in commonest if _largest_usual(weights_of(log, arm))[1]]
    if not arms:
        return
    weights = np.array([weights_of(log, arm) for arm in arms])
    offered = log.offered().T[arms]
    paid = weights * _less_arms_mean(log, pd.Series(log.rewards).rank(pct=True))
    effects = {
        "whether the sequence goes on, as when an arm drives users away": log.starts[None],
        "which arms are on offer later, as under a cap on repeats": offered,
        "later rewards, as when an arm wears out or moves the state": paid,
    }
    for effect, later in effects.items():
        if _predicts(weights - offered, later, log):
            raise ValueError(
                f"Pulls change {effect}. This log shows only what its own policy caused, so it "
                "cannot say what another would earn. Compare policies in a live trial, giving "
                "each its own sequences."
            )
    if _predicts(_less_arms_mean(log, pd.Series(1.0 * log.recorded()))[None], paid, log):
        raise ValueError(
            "Rewards are missing at times when the other rewards are unusual, so they were not "
            "lost at random. Recover them, or keep only the sequences or the days that have all."
        )


def _predicts(earlier: FloatArray, later: np.ndarray, log: Log) -> bool:
    """Whether the recent past of some row of `earlier` is correlated with some row of `later`.

    The sum over rows of the same number is tested too, since fatigue may be slight in each arm.
    """
    later, blocks, found = later - later.mean(axis=1, keepdims=True), block_starts(log), []
    for discount in DISCOUNTS:
        recent = scipy.signal.lfilter([0, 1], [1, -discount], earlier)
        sums = np.array([np.add.reduceat(each * later, blocks, axis=1) for each in recent])
        plain = np.outer((recent**2).mean(axis=1), (later**2).sum(axis=1))
        found += [*_z_scores(sums, plain).ravel(), _z_scores(sums.trace(), plain.trace())]
    return bool(max(found) > _threshold(len(found)))


def _require_steps_in_turn(log: Log, times: np.ndarray) -> None:
    """Test whether steps with one time are more alike than other neighbours."""
    surprises = _less_arms_mean(log, pd.Series(log.rewards).rank(pct=True))
    later = ~log.starts[1:]
    products, is_tied = surprises[1:] * surprises[:-1], times[1:] == times[:-1]
    for pairs in later & (np.diff(log.arms) == 0), later & (np.diff(log.arms) != 0):
        tied, apart = products[pairs & is_tied], products[pairs & ~is_tied]
        if min(len(tied), len(apart)) >= MANY_PULLS:
            error = np.sqrt(tied.var() / len(tied) + apart.var() / len(apart))
            if abs(tied.mean()) - abs(apart.mean()) > _threshold(2) * error:
                raise ValueError(
                    "Rows with the same time have more in common than other neighbours, like items "
                    "that are shown together. No policy could see one's reward before it chooses "
                    "the next. Keep one row for each time. If the rows did come in turn, and each "
                    "time is a new session, add that column to sequence= and drop it."
                )


def _less_arms_mean(log: Log, values: pd.Series) -> FloatArray:
    """Return each step's value less the mean for its arm, and 0 in place of NaN."""
    return (values - values.groupby(log.arms).transform("mean")).fillna(0).to_numpy()


def _z_scores(sums: FloatArray, plain: FloatArray) -> FloatArray:
    """Return how far from zero the total of some independent sums is, along the last axis.

    Its variance is at least the `plain` one, since the sums may lack a rare and large term.
    """
    return abs(sums.sum(axis=-1)) / np.sqrt(np.maximum((sums**2).sum(axis=-1), plain) + 1e-12)


def _threshold(comparisons: int) -> float:
    """Return the z that the largest of so many passes with probability `LEVEL`, by Bonferroni."""
    return -scipy.special.ndtri(LEVEL / comparisons / 2)
