"""What a log with no evidence of change could have missed."""

import numpy as np
import pandas as pd
import scipy

from slb import _checks
from slb._checks import FloatArray
from slb.logs.verdict import order
from slb.model.log import Log

SIMULATED_STEPS = 20_000
EFFECTS = 2 ** -np.arange(0, 4, 0.5)  # from the largest that the rewards allow, downwards


def smallest_detectable(log: Log, context: list[pd.Series]) -> tuple[bool, float, float, int]:
    """Simulate switching on the log's own arms and sequences, to see what the test would find.

    There are two states. One draws the log's larger rewards more often, and the other its smaller
    ones. Every second arm has them the other way round.

    Return whether any such switch is found in 5 logs of 5; the two mean rewards of the smallest
    that is, or else of the largest that was tried; and the mean steps between switches.
    """
    log, context = order.first_rewards(log, context, SIMULATED_STEPS)
    rewards, steps, rng = log.rewards, len(log), _checks.generator(0)
    spell = int(np.clip(steps / log.starts.sum(), 2, 50))
    tilt = scipy.stats.rankdata(rewards) - (steps + 1) / 2
    tilt /= max(abs(tilt).max(), 1)

    def probabilities(effect: float) -> FloatArray:
        return np.array([1 - effect * tilt, 1 + effect * tilt]) / steps

    def is_found(effect: float) -> bool:
        draws = [rng.choice(rewards, steps, p=row) for row in probabilities(effect)]
        states = (rng.random(steps) < np.where(log.starts, 0.5, 1 / spell)).cumsum()
        paid = np.choose((states + log.arms) % 2, draws)
        return order.order_p_value(log.replace(rewards=paid), context) < order.LEVEL

    found = None
    for effect in EFFECTS:
        if not all(is_found(effect) for _ in range(5)):
            break
        found = effect
    low, high = probabilities(found or EFFECTS[0]) @ rewards
    return found is not None, float(low), float(high), spell


def arms_may_be_equal(log: Log) -> bool:
    """Whether there are several arms, and the Kruskal–Wallis test cannot tell them apart."""
    log = log.with_rewards(order.TESTED_STEPS)
    groups = [rewards for _, rewards in pd.Series(log.rewards).groupby(log.arms)]
    if len(groups) < 2 or np.ptp(log.rewards) == 0:
        return False
    return bool(scipy.stats.kruskal(*groups).pvalue >= order.LEVEL)
