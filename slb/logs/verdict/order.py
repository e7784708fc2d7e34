"""Does the order of the rewards matter? A test that needs no model of the states.

The null hypothesis is that each sequence has a fixed distribution for each arm. Sequences may
differ in any way, and the logging policy may react to the log. Then the next reward depends on
the past only through how often each arm has given each reward. So the *recent* past predicts
nothing that the *whole* past does not.

The test is a score test in a linear regression. The response is the rank of a reward. The
*controls* summarise the whole past of the sequence, in no order. The tested features say how the
recent rewards differ from the earlier ones. A second regression does the same for the squared
rank, which detects a change of spread.

The p-value is approximate. It is right in large logs if the arms were chosen without looking at
the rewards, or if the controls can express the best prediction that ignores order.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy

from slb._checks import BoolArray, FloatArray
from slb.logs.verdict.order_features import Past, centred, class_predictions, summarise
from slb.model.log import Log

LEVEL = 0.005  # order is said to matter below this p-value
TESTED_STEPS = 1_000_000  # of a longer log, the test uses the first so many rewards
BLOCKS = 200  # the least number of blocks, for the variance
FEW_ARMS = 4  # with at most this many, the last step is tested for each pair of arms
MANY_SEQUENCES = 20  # with at least this many, the controls include latent class models


class Regression(NamedTuple):
    """One score of the rewards, and what remains after regressing on the controls."""

    scores: FloatArray  # (T,)
    residuals: FloatArray  # (T,), of the scores
    recent: FloatArray  # (K, T), of the tested features


def order_p_value(log: Log) -> float:
    """Return the p-value of the hypothesis that order does not matter."""
    log = log.with_rewards(TESTED_STEPS)
    p_values = [score_test(regression, log.starts) for regression in regressions(log)]
    return min(len(p_values) * min(p_values), 1.0)  # Bonferroni's correction


def regressions(log: Log, by_pair: bool = True) -> Iterator[Regression]:
    """Yield the regression of the ranks and, unless rewards have two values, of their squares."""
    ranks = centred(log, scipy.stats.rankdata(log.rewards) / len(log.rewards))
    scores = [ranks]
    if len(np.unique(log.rewards)) > 2:
        scores.append(centred(log, ranks**2))
    pasts = [summarise(log, each) for each in scores]
    controls = _controls(log, scores, pasts)
    for each, past in zip(scores, pasts, strict=True):
        # The running mean is subtracted first, since a short log has no controls to do that.
        rows = np.array([each - past.own_mean(0.3), *_recent_features(log, past, by_pair)])
        remove_fit(controls, rows)
        yield Regression(each, rows[0], rows[1:])


def remove_fit(regressors: FloatArray, rows: FloatArray) -> None:
    """Subtract from each row, in place, its least-squares fit on the rows of `regressors`."""
    fit = np.linalg.lstsq(regressors @ regressors.T, regressors @ rows.T, rcond=1e-12)[0]
    for row, coefficients in zip(rows, fit.T, strict=True):
        row -= coefficients @ regressors


def score_test(regression: Regression, starts: BoolArray) -> float:
    """Return the p-value for "no recent feature is correlated with the residuals".

    There are two estimates of the variance of their products. The plain one fails if the noise
    differs between sequences. The one from blocks of steps fails if rewards are rare. So each
    direction takes the larger of the two.
    """
    _, residuals, recent = regression
    plain, axes = np.linalg.eigh(recent @ recent.T * np.mean(residuals**2))
    kept = plain > 1e-9 * max(plain.max(), 1e-9)  # some features may be zero, or repeat others
    if not kept.any():
        return 1.0
    blocks = block_starts(starts)
    sums = np.array([np.add.reduceat(feature * residuals, blocks) for feature in recent])
    sums = (axes[:, kept] / np.sqrt(plain[kept])).T @ sums  # now the plain variance is 1
    by_blocks, axes = np.linalg.eigh(sums @ sums.T)
    statistic = ((axes.T @ sums.sum(axis=1)) ** 2 / np.maximum(by_blocks, 1)).sum()
    return float(scipy.special.chdtrc(kept.sum(), statistic))


def block_starts(starts: BoolArray) -> np.ndarray:
    """Cut the log at each sequence, and within long ones, into about `BLOCKS` blocks or more."""
    time = np.arange(len(starts))
    since_start = time - np.maximum.accumulate(time * starts)
    return np.flatnonzero(since_start % -(-len(starts) // BLOCKS) == 0)


def _recent_features(log: Log, past: Past, by_pair: bool) -> Iterator[FloatArray]:
    n_arms = len(log.arm_names)
    by_pair = by_pair and n_arms <= FEW_ARMS
    if by_pair:  # which detects states that go round in a cycle
        last_step = past.own_recent[0] + past.other_recent[0]
        pair = np.roll(log.arms, 1) * n_arms + log.arms
        yield from (last_step * (pair == k) for k in range(n_arms**2))
    first = 1 if by_pair else 0  # row 0 is the last step, which the pairs have covered
    yield from (*past.own_recent[first:], *past.other_recent[first:])


def _controls(log: Log, scores: list[FloatArray], pasts: list[Past]) -> FloatArray:
    """Return functions of the past that ignore its order, as many as the log can support.

    They learn how sequences and arms differ. So their number is limited by the pairs of sequence
    and arm, and not by the steps: a control that is fitted to too few of those biases the test.
    """
    pulls, sequence = pasts[0].own_pulls, log.starts.cumsum()
    controls = [np.ones(len(pulls))]
    for past in pasts:
        controls += [past.own_mean(2), past.own_mean(0.3), past.other_mean(2)]
    unknown = 2 / (2 + pulls)  # how far the arm's own mean is still shrunk
    if sequence[-1] >= MANY_SEQUENCES:
        for by_arm in (False, True):
            for prediction in class_predictions(log, scores, by_arm):
                controls += [prediction, prediction * unknown]
    controls += [unknown, pulls == 0]
    for past in pasts:
        own, other = past.own_mean(2), past.other_mean(2)
        controls += [past.own_mean(10), past.other_mean(10), other * unknown]
        controls += [own**2, own**3, own * other, own**2 * unknown]
    return np.array(controls[: 1 + int((pulls == 0).sum()) // 5], dtype=float)
