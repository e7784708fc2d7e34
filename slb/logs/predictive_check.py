"""A predictive check: in each kind of situation, are the rewards what the model expects?"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from slb import _checks
from slb._checks import FloatArray, IntArray, Seed
from slb._support.words import counted
from slb.inference.filter import filter_exactly, possible_likelihoods, predicted_beliefs
from slb.model import SwitchingBandit
from slb.model.log import Log

LOGS = 200
CHECKED_STEPS = 100_000
LAGS = (1, 2, 5, 20)
MIN_STEPS = 20  # in a situation, for it to get a row


Sample = Callable[[IntArray, Log, np.random.Generator], FloatArray]  # from each step's state


def check_table(bandit: SwitchingBandit, sample: Sample, log: Log, seed: Seed) -> pd.DataFrame:
    """Compare a log with logs in which each reward is redrawn, given the real steps before it."""
    law, rng = bandit.observations, _checks.generator(seed)
    steps = log[: log.recorded().argmax() + CHECKED_STEPS]  # counted from the first reward
    rewards = steps.rewards
    arms, recorded, time = steps.arms, steps.recorded(), np.arange(len(steps.arms))
    filtered, _ = filter_exactly(bandit, possible_likelihoods(law, steps), steps.starts)
    beliefs = predicted_beliefs(bandit, filtered, steps.starts)
    expected = (beliefs * law.means_given(arms, steps.offsets)).sum(axis=1)

    totals = beliefs.cumsum(axis=1)[:, :-1]

    def redraw() -> FloatArray:
        states = (totals <= rng.random((len(arms), 1))).sum(axis=1)
        return sample(states, steps, rng)

    # Each situation depends only on the past, so the check is valid under any logging policy.
    first = time - steps.places()  # of each step's sequence
    residuals = np.where(recorded, rewards - expected, 0)
    before = residuals.cumsum() - residuals
    likeliest = beliefs.argmax(axis=1)
    changed = np.maximum.accumulate(time * ((likeliest != np.roll(likeliest, 1)) & ~steps.starts))
    situations = {"at any step": recorded}
    for lag in LAGS:
        again = (time - lag >= first) & (arms == np.roll(arms, lag)) & (np.roll(residuals, lag) > 0)
        situations[f"{counted(lag, 'step')} after the arm did well"] = again
    if steps.starts.sum() > 1:
        situations["in a sequence that has done well"] = before > before[first]
    after_switch = (changed > first) & (time - changed < 10)
    situations["expected to be high, soon after a switch"] = after_switch & (
        expected > expected.mean()
    )
    masks = {name: mask & recorded for name, mask in situations.items()}
    masks = {name: mask for name, mask in masks.items() if mask.sum() >= MIN_STEPS}

    def measure(paid: FloatArray) -> list[float]:
        return [
            *(paid[mask].mean() for mask in masks.values()),
            abs(paid - expected)[recorded].mean(),
        ]

    names = [*(f"reward {name}" for name in masks), "distance from the prediction"]
    table = pd.DataFrame({"log": measure(rewards)}, index=pd.Index(names, name="mean"))
    simulated = np.array([measure(redraw()) for _ in range(LOGS)])
    table["simulated"], margin = simulated.mean(axis=0), 2.58 * simulated.std(axis=0) + 1e-12
    table["low"], table["high"] = table["simulated"] - margin, table["simulated"] + margin
    table["agrees"] = table["log"].between(table["low"], table["high"])
    return table
