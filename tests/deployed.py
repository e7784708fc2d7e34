"""Tables whose every reward is known, and logs that keep one entry of each row."""

import numpy as np
import pandas as pd
import pytest
from folders import SHARED
from scipy.signal import lfilter
from scipy.special import softmax

import slb

LISTENER = slb.listener_bandit()


def coins(means, leave=0.02):
    means = np.array(means)
    law = slb.ObservationModel(np.stack([1 - means, means], axis=2), [0, 1])
    return slb.SwitchingBandit([[1 - leave, leave], [leave, 1 - leave]], law)


TRAP = coins([[0.9, 0.6, 0.1], [0.1, 0.6, 0.9]])


def table_of(bandit, steps, seed, sequences=1):
    """Return what every arm pays, indexed by sequence. Sequences are stretches of one run."""
    states = slb.simulate(bandit, slb.policies.RoundRobin(), steps, seed=(seed, 7)).states
    rewards = bandit.observations.sample(states, np.random.default_rng((seed, 8)).random(steps))
    return pd.DataFrame(rewards, np.arange(steps) * sequences // steps)


def real_table(name):
    if name == "films":
        return slb.movielens.histories().sort_index(axis=1)  # as a log's arms are sorted
    if not SHARED.is_dir():
        pytest.skip("the data are not on this machine")
    return pd.read_csv(SHARED / "handover/signal.csv", index_col="walk").drop(columns="site")


def logged(table, logger, seed, available=None):
    """Pull one arm at each row, with probabilities that are "uniform", "uneven" or "reactive"."""
    rng, rewards = np.random.default_rng((seed, 9)), table.to_numpy(float)
    steps, n_arms = rewards.shape
    weights = np.ones((steps, n_arms)) if available is None else 1.0 * available
    if not isinstance(logger, str):
        weights = weights * logger
    elif logger == "uneven":
        weights *= np.arange(1, n_arms + 1)
    shares = weights / weights.sum(axis=1, keepdims=True)
    arms = (shares.cumsum(axis=1)[:, :-1] < rng.random((steps, 1))).sum(axis=1)
    propensities = shares[np.arange(steps), arms]
    if isinstance(logger, str) and logger == "reactive":  # it tends to keep an arm that paid well
        keeps, usual = rng.random(steps) < 0.6, rewards.mean()
        for t in np.flatnonzero(table.index[1:] == table.index[:-1]) + 1:
            if rewards[t - 1, last := arms[t - 1]] > usual:
                arms[t] = last if keeps[t] else arms[t]
                propensities[t] = 0.4 / n_arms + 0.6 * (arms[t] == last)
    log = {"arm": table.columns[arms], "reward": rewards[np.arange(steps), arms]}
    log = pd.DataFrame(log | {"sequence": table.index, "propensity": propensities})
    if available is not None:
        log["available"] = [list(table.columns[row]) for row in available]
    return log


def covers(row, truth, kind=""):
    return row[f"{kind}low"] <= truth <= row[f"{kind}high"]


# Logs that break an assumption, each with words of the cause that must be named.


def frame(arms, chances, seed, propensity, **others):
    rewards = 1.0 * (np.random.default_rng((seed, 10)).random(len(arms)) < chances)
    return pd.DataFrame({"arm": arms, "reward": rewards, "propensity": propensity, **others})


def fatigue(seed, steps=10_000):
    arms = np.random.default_rng(seed).integers(3, size=steps)
    pulls = lfilter([0, 1], [1, -0.75], np.eye(3)[arms], axis=0)[np.arange(steps), arms]
    return frame(arms, np.take([0.9, 0.7, 0.6], arms) * np.exp(-0.4 * pulls), seed, 1 / 3)


def steering(seed, steps=10_000):
    """Arm 0 puts the listener in a good mood for a while, in which every arm pays more."""
    arms = np.random.default_rng(seed).integers(3, size=steps)
    good = lfilter([0, 0.2], [1, -0.8], arms == 0)
    return frame(arms, 0.1 + 0.5 * good + 0.1 * arms, seed, 1 / 3)


def one_arm_a_user(seed):
    rng, users = np.random.default_rng(seed), np.arange(8_000) // 20
    return frame(
        rng.integers(2, size=400)[users], rng.random(400)[users], seed, 0.5, sequence=users
    )


def doubled_rows(seed):
    rng = np.random.default_rng(seed)
    log = frame(rng.integers(3, size=10_000), 0.5, seed, 1 / 3)
    return log.loc[log.index.repeat(1 + (rng.random(len(log)) < 0.1))]


def mistyped(seed):
    log = logged(table_of(TRAP, 5_000, seed), "uniform", seed).assign(propensity=0.9)
    log.loc[17, "propensity"] = 0.001
    return log


def choices_with_a_constant(seed):
    return logged(table_of(LISTENER, 5_000, seed), "reactive", seed).assign(propensity=1 / 4)


def page_views(seed):
    rng, view = np.random.default_rng(seed), np.arange(9_000) // 3
    arms, tastes = rng.integers(3, size=9_000), rng.choice([0.1, 0.9], (3_000, 3))
    times = pd.Timestamp("2025-01-01") + pd.to_timedelta(view, "min")
    return frame(arms, tastes[view, arms], seed, 1 / 3, timestamp=times)


def sometimes_absent(seed, steps=10_000):
    """Return the table, and a log in which its best arm is not on offer 12% of the time."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(1.0 * (rng.random((steps, 3)) < [0.8, 0.2, 0.1]), [0] * steps)
    available = np.ones((steps, 3), dtype=bool)
    available[:, 0] = rng.random(steps) > 0.12
    return table, logged(table, "uniform", seed, available)


def absence_not_recorded(seed):
    return sometimes_absent(seed)[1].drop(columns="available")


def exploring_stops(seed):
    log = logged(table_of(coins([[0.4, 0.56]] * 2), 10_000, seed), "uniform", seed)
    log.loc[8_800:, ["arm", "propensity"]] = 0, 1
    return log


def clickbait(seed):
    """Arm 0 pays most, and ends a quarter of the sessions."""
    rng = np.random.default_rng(seed)
    arms = rng.integers(3, size=5_000)
    ends = rng.random(5_000) < np.where(arms == 0, 0.25, 0.03)
    return frame(arms, np.where(arms == 0, 0.5, 0.3), seed, 1 / 3, sequence=ends.cumsum() - ends)


def cap_on_repeats(seed):
    arms = np.random.default_rng(seed).integers(1, 3, size=3_000).cumsum() % 3
    offers = [list({0, 1, 2} - {last}) for last in np.append(0, arms[:-1])]
    return frame(arms, 0.2 + 0.2 * arms, seed, 1 / 2, available=offers)


def blank_at_peaks(seed):
    rng, is_peak = np.random.default_rng(seed), np.arange(5_000) % 50 < 15
    arms = rng.integers(2, size=5_000)
    log = frame(arms, np.where(is_peak, 0.5 + 0.4 * arms, 0.3 - 0.1 * arms), seed, 1 / 2)
    return log.assign(reward=log["reward"].mask(is_peak & (rng.random(5_000) < 0.8)))


def running_total(seed):
    log = logged(table_of(TRAP, 3_000, seed, sequences=100), "uniform", seed)
    return log.assign(reward=log.groupby("sequence")["reward"].cumsum())


BROKEN = {
    clickbait: "whether the sequence goes on",
    cap_on_repeats: "which arms are on offer later",
    blank_at_peaks: "not lost at random",
    running_total: "running total",
    fatigue: "Pulls change later rewards",
    steering: "Pulls change later rewards",
    one_arm_a_user: "A/B test",
    doubled_rows: "logged twice",
    mistyped: "not this log's",
    choices_with_a_constant: "a person or a rule chose",
    page_views: "Rows with the same time",
    absence_not_recorded: "not always on offer",
    exploring_stops: "not always on offer",
}


def thompson(seed, chances=(0.6, 0.5, 0.4), steps=3_000):
    """A Thompson sampler's log, with its exact propensities."""
    rng, counts, rows = np.random.default_rng(seed), np.ones((2, len(chances), 1)), []
    grid = (np.arange(400) + 0.5) / 400
    logs = np.log([grid, 1 - grid])[:, None]
    for _ in range(steps):
        density = softmax(((counts - 1) * logs).sum(axis=0), axis=1)
        below = density.cumsum(axis=1) - density / 2 + 1e-300
        shares = (density * below.prod(axis=0) / below).sum(axis=1)
        arm = rng.choice(len(chances), p=shares / shares.sum())
        rows.append((arm, float(rng.random() < chances[arm]), shares[arm] / shares.sum()))
        counts[1 - int(rows[-1][1]), arm] += 1
    return pd.DataFrame(rows, columns=["arm", "reward", "propensity"])
