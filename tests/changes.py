"""Simulated logs for the verdict: visible causes, context, and people who differ.

Each function takes a random generator, and returns a table that `fit_model` takes.
"""

from functools import partial

import numpy as np
import pandas as pd
from kinds import chain
from scipy.signal import lfilter
from scipy.special import expit


def clicks(rng, arms, chances, **columns):
    paid = 1.0 * (rng.random(np.shape(arms)) < chances)
    return pd.DataFrame({"arm": np.ravel(arms), "reward": paid.ravel(), **columns})


def over_time(level, rng, steps=4_000, gaussian=False):
    """Arm 0 follows `level`, which runs from −1 to 1, and arm 1 goes half as far the other way."""
    arms = rng.integers(2, size=steps)
    means = level(np.arange(steps), rng) * np.where(arms, -0.5, 1)
    if gaussian:
        return pd.DataFrame({"arm": arms, "reward": rng.normal(2 * means)})
    return clicks(rng, arms, 0.5 + 0.3 * means)


def line(time, rng):
    return 2 * time / len(time) - 1


def step(time, rng):
    return np.sign(time - rng.uniform(0.3, 0.7) * len(time))


def hours(time, rng):
    return np.sin(2 * np.pi * time / 24)


def slow_sine(time, rng):
    return np.sin(2 * np.pi * (time / rng.uniform(200, 500) + rng.random()))


def weekends(time, rng):
    return np.where(time // 40 % 7 >= 5, 1, -1)


def sessions(rng, count=250, steps=20):
    return rng.integers(2, size=(count, steps)), np.arange(count).repeat(steps)


def tiring(rng):
    arms, sequence = sessions(rng)
    return clicks(rng, arms, (0.5 + 0.1 * arms) * 0.92 ** np.arange(20), sequence=sequence)


def fatigue(rng, run=1, steps=5_000):
    arms = rng.integers(3, size=steps // run).repeat(run)
    pulls = lfilter([0, 1], [1, -0.75], np.eye(3)[arms], axis=0)[np.arange(steps), arms]
    return clicks(rng, arms, np.take([0.9, 0.7, 0.6], arms) * np.exp(-0.4 * pulls))


def doubled_rows(rng):
    log = clicks(rng, rng.integers(3, size=6_000), 0.5)
    return log.loc[log.index.repeat(1 + (rng.random(len(log)) < 0.1))].reset_index(drop=True)


def trend_among_people(rng):
    """Thirty people with levels of their own share one calendar, on which the rewards rise."""
    person, arms, time = rng.integers(30, size=6_000), rng.integers(2, size=6_000), np.arange(6_000)
    chances = expit(rng.normal(0, 1, 30)[person] + 1.5 * line(time, rng))
    return clicks(rng, arms, chances, sequence=person, time=time)


def evenings(rng):
    """Pulls come at random times, for twenty days."""
    times = pd.Timestamp("2025-01-01") + pd.to_timedelta(np.sort(rng.random(5_000)) * 20, "D")
    arms = rng.integers(2, size=5_000)
    return clicks(rng, arms, np.where(times.hour >= 17, 0.3 + 0.4 * arms, 0.3), time=times)


CAUSES = {
    "a line": ("trend", partial(over_time, line)),
    "a line, Gaussian": ("trend", partial(over_time, line, gaussian=True)),
    "a line, among people who differ": ("trend", trend_among_people),
    "a step": ("one change", partial(over_time, step)),
    "a step, Gaussian": ("one change", partial(over_time, step, gaussian=True)),
    "24 hours": ("cycle", partial(over_time, hours)),
    "a slow sine, Gaussian": ("cycle", partial(over_time, slow_sine, gaussian=True)),
    "weekends": ("cycle", partial(over_time, weekends)),
    "evenings, at irregular times": ("cycle", evenings),
    "sessions that tire": ("position", tiring),
    "fatigue, random arms": ("recent pulls", fatigue),
    "fatigue, arms in runs": ("recent pulls", partial(fatigue, run=10)),
    "rows logged twice": ("repeated rows", doubled_rows),
}


def with_context(rng, gap=0.0, steps=4_000, gaussian=False):
    """The hour and the weather matter. If `gap` is not zero, so do two states."""
    arms, hour = rng.integers(2, size=steps), np.arange(steps) // 4 % 24
    weather = lfilter([0.2], [1, -0.98], rng.standard_normal(steps))
    states = chain((1, steps), 0.02, rng)[0]
    level = np.where(hour >= 17, 1.0, -0.4) + np.tanh(weather) * (2 * arms - 1)
    level += gap * np.where(arms == states, 0.5, -0.5)
    log = clicks(rng, arms, expit(level), hour=hour, temperature=15 + 8 * weather, truth=states)
    return log.assign(reward=rng.normal(level)) if gaussian else log


def states_and_a_cycle(rng):
    arms, states = rng.integers(2, size=6_000), chain((1, 6_000), 0.02, rng)[0]
    level = np.where(arms == states, 1.2, -1.2) + np.sin(2 * np.pi * np.arange(6_000) / 100)
    return clicks(rng, arms, expit(level))


def people(rng, shape=(100, 150), leave=0.05, spread=1.2, together=False, gaussian=False):
    """Each person has a level. A typical one clicks with probability 0.8 or 0.2."""
    arms, sequence = sessions(rng, *shape)
    is_good = chain(shape, leave, rng) == (1 if together else arms)
    level = np.where(is_good, 1, -1) * np.log(4) + rng.normal(0, spread, (shape[0], 1))
    log = clicks(rng, arms, expit(level), sequence=sequence)
    return log.assign(reward=rng.normal(level).ravel()) if gaussian else log


def two_kinds_of_people(rng, shape=(60, 150)):
    arms, sequence = sessions(rng, *shape)
    chances = np.where(chain(shape, 0.05, rng) == arms, 0.75, 0.25)
    return clicks(rng, arms, chances + rng.choice([-0.15, 0.15], (shape[0], 1)), sequence=sequence)


def purchases(rng, steps=4_000):
    arms = rng.integers(2, size=steps)
    sizes = rng.lognormal(3, 0.5, steps) * np.where(arms == chain((1, steps), 0.02, rng)[0], 7, 1)
    log = clicks(rng, arms, 0.1)
    return log.assign(reward=log["reward"] * sizes)


def sorted_batches(rng):
    log = clicks(rng, rng.integers(2, size=4_000), 0.3)
    return log.iloc[np.lexsort((-log["reward"], log.index // 20))].reset_index(drop=True)


def late_misses(rng):
    log = clicks(rng, rng.integers(2, size=4_000), 0.3)
    return log.iloc[np.argsort(log.index + 50 * (1 - log["reward"]))].reset_index(drop=True)


# Changes that happen at a different time, or in a different way, for each person.


def personal(log_odds, rng, shape=(40, 100)):
    """`log_odds` takes each step's place, and a column of one uniform number for each person."""
    arms, sequence = sessions(rng, *shape)
    level = log_odds(np.arange(shape[1]), rng.random((shape[0], 1)))
    return clicks(rng, arms, expit(level + 0.3 * arms), sequence=sequence)


CAUSES |= {
    "each person leaves for good": (
        "one change",
        partial(personal, lambda t, own: np.where(t > 15 + 80 * own, -3, 0.5)),
    ),
    "each person's own trend": (
        "position",
        partial(personal, lambda t, own: np.where(own > 0.5, 1, -1) * (t - 50) / 17),
    ),
    "each person's own time zone": (
        "cycle",
        partial(personal, lambda t, own: 1.5 * np.sin(2 * np.pi * (t / 24 + own)), shape=(20, 200)),
    ),
}
