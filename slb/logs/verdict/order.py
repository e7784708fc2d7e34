"""Does the order of the rewards matter? A test that needs no model of the states.

The null hypothesis is that each sequence has a fixed distribution for each arm. Sequences may
differ in any way, and the logging policy may react to the log. Then the next reward depends on
the past only through how often each arm has given each reward. So the *recent* past predicts
nothing that the *whole* past does not.

The test is a score test in a linear regression. The response is the rank of a reward. The
*controls* summarise the whole past of the sequence, in no order. The tested features say how the
recent rewards differ from the earlier ones. A second regression does the same for the squared
rank, which detects a change of spread.

With a context, the ranks are first regressed on it.

Two more tests look for what that one finds only weakly. One asks just whether recent rewards tend
to repeat, or to repeat for one arm and reverse for the others. The other asks whether a reward
depends on its step's position, or on the arm's recent pulls.

The p-value is approximate. It is right in large logs if the arms were chosen without looking at
the rewards, or if the controls can express the best prediction that ignores order.
"""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import pandas as pd
import scipy

from slb._checks import FloatArray
from slb.fitting import offsets
from slb.logs.verdict.order_features import Past, centred, class_predictions, summarise
from slb.model.log import Log

LEVEL = 0.005  # order is said to matter below this p-value
TESTED_STEPS = 1_000_000  # of a longer log, the test uses the first so many rewards
BLOCKS = 200  # the least number of blocks, for the variance
FEW_ARMS = 4  # with at most this many, the last step is tested for each pair of arms
FEW_VALUES = 3  # a column of the context with at most this many divides each arm
MANY_SEQUENCES = 20  # with at least this many, the controls include latent class models


def order_p_value(log: Log, context: Sequence[pd.Series] = ()) -> float:
    """Return the p-value of the hypothesis that order does not matter, given some context."""
    p_values = list(_p_values(*_cut_at_changes(*first_rewards(log, context, TESTED_STEPS))))
    return min(len(p_values) * min(p_values), 1.0)  # Bonferroni's correction


def first_rewards(
    log: Log, context: Sequence[pd.Series], limit: int
) -> tuple[Log, list[pd.Series]]:
    """Return the first steps that have a reward, and their context."""
    kept = np.flatnonzero(log.recorded())[:limit]
    return log[kept], [each.iloc[kept] for each in context]


def _cut_at_changes(log: Log, context: list[pd.Series]) -> tuple[Log, list[pd.Series]]:
    """Start a sequence at each change of a column whose values seldom return, such as the date.

    Subtracting the mean of each day would itself make the rewards of that day dependent.
    """
    others = []
    for values in context:
        changes = np.diff(pd.factorize(values)[0], prepend=0) != 0
        if (changes & ~log.starts).sum() <= min(3 * values.nunique(), len(log) / 2):
            log = log.replace(starts=log.starts | changes)
        else:
            others.append(values)
    return log, others


def _with_finer_arms(log: Log, context: list[pd.Series]) -> Log:
    """Count an arm as several, one for each value of a column such as "weekend".

    Each sequence may then react to that column in its own way.
    """
    arms = log.arms
    for values in context if log.starts.sum() > 1 else []:
        if values.nunique() <= FEW_VALUES:
            arms = pd.factorize(arms * FEW_VALUES + pd.factorize(values)[0])[0]
    return log.replace(arms=arms, arm_names=("",) * max(arms.max() + 1, len(log.arm_names)))


def _p_values(log: Log, context: list[pd.Series]) -> Iterator[float]:
    log = _with_finer_arms(log, context)
    scores = [centred(log, each) for each in _unexplained(log, _ranks_and_squares(log), context)]
    pasts, blocks = [summarise(log, each) for each in scores], block_starts(log)
    yield _visible_p_value(log, scores[0], pasts[0], blocks)
    # Controls learn how sequences and arms differ. So their number is limited by the groups of
    # sequence and arm, and not by the steps: one that is fitted to too few groups biases the test.
    supported = 1 + int((pasts[0].own_pulls == 0).sum()) // 5
    controls = np.array(list(islice(_controls(log, scores, pasts), supported)), dtype=float)
    for each, past in zip(scores, pasts, strict=True):
        # The running mean is subtracted first, since a short log has no controls to do that.
        response, recent = each - past.own_mean(0.3), _recent_features(log, past)
        remove_fit(controls, response[None])
        remove_fit(controls, recent)
        yield score_test(response, recent, blocks)
        if past is pasts[0]:
            own, other = recent[-6], recent[-3]  # with a memory of about three steps
            # Each direction is tested on one side only, so the two need no correction.
            lasting = max(own + other, own - other, key=lambda row: row @ response)
            yield score_test(response, lasting[None], blocks) if lasting @ response > 0 else 1.0


def _ranks_and_squares(log: Log) -> list[FloatArray]:
    """Return the ranks and, unless rewards have two values, what their squares add to them.

    That is a reward's distance from the middle or, if most rewards are zero, the size of the rest.
    """
    ranks = scipy.stats.rankdata(log.rewards) / len(log) - 0.5
    if len(np.unique(log.rewards)) <= 2:
        return [ranks]
    ranks = centred(log, ranks)
    squares = ranks[None] ** 2
    remove_fit(np.array([np.ones(len(log)), ranks]), squares)
    return [ranks, squares[0]]


def _unexplained(log: Log, scores: list[FloatArray], context: list[pd.Series]) -> list[FloatArray]:
    """Regress on the context. Its effects on ranks do not add, so also regress on their sum."""
    if len(context) > 1:
        context = [*context, pd.Series(scores[0] - offsets.residuals(log, scores[0], context))]
    return [offsets.residuals(log, each, context) for each in scores] if context else scores


def _visible_p_value(log: Log, scores: FloatArray, past: Past, blocks: np.ndarray) -> float:
    """Compare the pulls of one arm in one sequence by their position, and by the recent pulls.

    If a poor reward ends the use of an arm, or ends the sequence, then every last reward is poor.
    So with many sequences, this test is only for a log in which neither depends on the reward.
    """
    is_last = np.roll(log.starts, -1)
    is_kept = pd.Series(1.0 * (np.diff(log.arms, append=0) == 0)).mask(is_last)
    choices = [(is_kept, log.arms), (pd.Series(1.0 * is_last), log.places())]
    unusual = [(each - each.groupby(by).transform("mean")).fillna(0) for each, by in choices]
    is_reactive = score_test(scores - scores.mean(), np.array(unusual), blocks) < 0.01
    if is_reactive and (past.own_pulls == 0).sum() ** 2 > len(log) / 4:
        return 1.0
    recent, groups = past.recent_pulls[1], log.arm_groups
    # Arms may react to their recent pulls in opposite ways, so the common ones get a row each.
    by_arm = (recent * (log.arms == arm) for arm in log.commonest_arms(FEW_ARMS))
    rows = np.array([scores, np.log1p(log.places()), recent, *by_arm])
    sizes = np.bincount(groups)
    for row in rows:
        row -= (np.bincount(groups, row) / sizes)[groups]
    return score_test(rows[0], rows[1:], blocks)


def remove_fit(regressors: FloatArray, rows: FloatArray) -> None:
    """Subtract from each row, in place, its least-squares fit on the rows of `regressors`."""
    fit = np.linalg.lstsq(regressors @ regressors.T, regressors @ rows.T, rcond=1e-12)[0]
    for row, coefficients in zip(rows, fit.T, strict=True):
        row -= coefficients @ regressors


def score_test(residuals: FloatArray, recent: FloatArray, blocks: np.ndarray) -> float:
    """Return the p-value for "no recent feature is correlated with the residuals".

    There are two estimates of the variance of their products. The plain one fails if the noise
    differs between sequences. The one from blocks of steps fails if rewards are rare. So each
    direction takes the larger of the two.
    """
    plain, axes = np.linalg.eigh(recent @ recent.T * np.mean(residuals**2))
    kept = plain > 1e-9 * max(plain.max(), 1e-9)  # some features may be zero, or repeat others
    if not kept.any():
        return 1.0
    sums = np.array([np.add.reduceat(feature * residuals, blocks) for feature in recent])
    sums = (axes[:, kept] / np.sqrt(plain[kept])).T @ sums  # now the plain variance is 1
    by_blocks, axes = np.linalg.eigh(sums @ sums.T)
    statistic = ((axes.T @ sums.sum(axis=1)) ** 2 / np.maximum(by_blocks, 1)).sum()
    return float(scipy.special.chdtrc(kept.sum(), statistic))


def block_starts(log: Log) -> np.ndarray:
    """Cut the log at each sequence, and within long ones, into about `BLOCKS` blocks or more."""
    return np.flatnonzero(log.places() % -(-len(log) // BLOCKS) == 0)


def _recent_features(log: Log, past: Past) -> FloatArray:
    """Return rows for the last step, and then the six fading sums with longer memories."""
    n_arms, fading = len(log.arm_names), [*past.own_recent[1:], *past.other_recent[1:]]
    if n_arms > FEW_ARMS:
        return np.array([past.own_recent[0], past.other_recent[0], *fading])
    # A row for each pair of arms detects states in a cycle.
    rows = np.zeros((n_arms**2 + len(fading), len(log)))
    pair = np.roll(log.arms, 1) * n_arms + log.arms
    rows[pair, np.arange(len(log))] = past.own_recent[0] + past.other_recent[0]
    np.stack(fading, out=rows[n_arms**2 :])
    return rows


def _controls(log: Log, scores: list[FloatArray], pasts: list[Past]) -> Iterator[np.ndarray]:
    """Yield functions of the past that ignore its order, from the most useful."""
    pulls = pasts[0].own_pulls
    yield np.ones(len(pulls))
    for past in pasts:
        yield from (past.own_mean(2), past.own_mean(0.3), past.other_mean(2))
    unknown = 2 / (2 + pulls)  # how far the arm's own mean is still shrunk
    if log.starts.sum() >= MANY_SEQUENCES:
        for by_arm in (False, True):
            for prediction in class_predictions(log, scores, by_arm):
                yield from (prediction, prediction * unknown)
    yield from (unknown, pulls == 0)
    for past in pasts:
        own, other = past.own_mean(2), past.other_mean(2)
        yield from (past.own_mean(10), past.other_mean(10), other * unknown)
        yield from (own**2, own**3, own * other, own**2 * unknown)
