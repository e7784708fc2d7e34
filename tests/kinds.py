"""Simulated logs for the test of order: kinds in which nothing changes, and kinds that switch.

Each function takes a random generator, and returns a table whose columns are named as the
arguments of `fit_model`.
"""

from functools import partial

import numpy as np
import pandas as pd

import slb

LISTENER = slb.listener_bandit().observations


def table(arms, rewards):
    """Flatten two arrays of shape (sequences, steps)."""
    sequences = np.repeat(np.arange(len(arms)), arms.shape[1])
    return pd.DataFrame({"arms": arms.ravel(), "rewards": rewards.ravel(), "sequences": sequences})


def play(policy, pay, shape, rng):
    """Run a logging policy on all sequences at once. `pay` gives the rewards of one arm each."""
    sequences, steps, n_arms = shape
    arms, rewards = np.zeros((steps, sequences), int), np.zeros((steps, sequences))
    totals, pulls, each = *np.zeros((2, sequences, n_arms)), np.arange(sequences)
    for t in range(steps):
        arm = rng.integers(n_arms, size=sequences)
        if policy == "blocks":
            arm[:] = t * n_arms // steps
        elif policy == "keep until a miss" and t:
            arm = np.where(rewards[t - 1] > 0, arms[t - 1], arm)
        elif policy == "move on at a miss" and t:
            arm = (arms[t - 1] + (rewards[t - 1] <= 0)) % n_arms
        elif policy == "greedy":
            best = ((totals + 0.5) / (pulls + 1) + 1e-6 * rng.random(pulls.shape)).argmax(axis=1)
            arm = np.where(rng.random(sequences) < 0.1, arm, best)
        elif policy == "Thompson":
            arm = rng.beta(1 + totals, 1 + pulls - totals).argmax(axis=1)
        arms[t], rewards[t] = arm, pay(each, arm)
        totals[each, arm] += rewards[t]
        pulls[each, arm] += 1
    return table(arms.T, rewards.T)


def tastes(policy, shape, rng, rewards="coins"):
    """Each sequence has its own fixed distribution for each arm."""
    level = rng.random((shape[0], shape[2]))

    def pay(each, arm):
        if rewards == "gaussian":
            return rng.normal(4 * level[each, arm] - 2, 0.5 + level[each, arm - 1])
        won = rng.random(len(arm)) < level[each, arm] ** (3 if rewards == "money" else 1)
        return won * rng.lognormal(3, 1.5, len(arm)) if rewards == "money" else won

    return play(policy, pay, shape, rng)


def types(policy, shape, rng, by_arm=False):
    """Each sequence has one of the listener's three moods, or one for each of its arms."""
    moods = rng.integers(3, size=(shape[0], shape[2] if by_arm else 1)) + np.zeros(shape[2], int)
    below = LISTENER.probabilities.cumsum(axis=2)[..., :-1]

    def pay(each, arm):
        return (below[moods[each, arm], arm] <= rng.random((len(arm), 1))).sum(axis=1) / 2

    return play(policy, pay, shape, rng)


def independent(draw, n_arms, steps, rng):
    return table(rng.integers(n_arms, size=(1, steps)), draw(rng, (1, steps)) * 1.0)


# The shapes are (sequences, steps, arms).
UNCHANGING = {
    "a mood for each day and arm, keep until a miss": partial(
        types, "keep until a miss", (100, 200, 4), by_arm=True
    ),
    "types, keep until a miss": partial(types, "keep until a miss", (100, 200, 4)),
    "types, keep until a miss, 10 steps": partial(types, "keep until a miss", (2_000, 10, 4)),
    "types, greedy, 30 steps": partial(types, "greedy", (500, 30, 4)),
    "tastes, blocks": partial(tastes, "blocks", (40, 160, 8)),
    "Gaussian tastes, blocks": partial(tastes, "blocks", (40, 160, 8), rewards="gaussian"),
    "Gaussian tastes, keep until a miss": partial(
        tastes, "keep until a miss", (200, 50, 3), rewards="gaussian"
    ),
    "tastes, keep until a miss, 10 steps": partial(tastes, "keep until a miss", (1_000, 10, 2)),
    "tastes, move on at a miss, 20 arms": partial(tastes, "move on at a miss", (100, 100, 20)),
    "tastes, greedy": partial(tastes, "greedy", (100, 100, 4)),
    "tastes, Thompson sampling, 20 steps": partial(tastes, "Thompson", (500, 20, 3)),
    "money that is mostly zero, keep until a miss": partial(
        tastes, "keep until a miss", (100, 100, 3), rewards="money"
    ),
    "one person, keep until a miss": partial(tastes, "keep until a miss", (1, 1_000, 2)),
    "one person, greedy, 100 steps": partial(tastes, "greedy", (1, 100, 4)),
    "five people, greedy": partial(tastes, "greedy", (5, 400, 2)),
    "rare clicks, 34 arms": partial(independent, lambda rng, n: rng.random(n) < 0.005, 34, 10_000),
    "heavy tails, 300 arms": partial(
        independent, lambda rng, n: rng.standard_cauchy(n), 300, 3_000
    ),
}


def chain(shape, leave, rng):
    """Two states, each left with this probability."""
    return (rng.integers(2, size=(shape[0], 1)) + (rng.random(shape) < leave).cumsum(axis=1)) % 2


def two_states(draw, rng, shape=(1, 2_000), leave=0.02):
    """Two arms at random. Arm s is the good one in state s."""
    arms = rng.integers(2, size=shape)
    return table(arms, draw(arms == chain(shape, leave, rng), rng) * 1.0)


def coins(good, rng, gap=0.6):
    return rng.random(good.shape) < 0.5 + gap * (good - 0.5)


def money(good, rng):
    return (rng.random(good.shape) < np.where(good, 0.5, 0.1)) * rng.lognormal(3, 1, good.shape)


def counts(good, rng):
    return rng.poisson(np.where(good, 24, 20))


def personal_levels(good, rng):
    return rng.normal(3 * rng.standard_normal((len(good), 1)) + 2 * good)


def many_arms(rng):
    paid = rng.random(5_000) < np.where(chain((1, 5_000), 0.02, rng), 0.7, 0.3)
    return table(rng.integers(100, size=(1, 5_000)), paid * 1.0)


def clicks_in_turns(rng):
    rate = np.where(np.arange(10_000) // 500 % 2, 0.05, 0.002)
    return table(rng.integers(34, size=(1, 10_000)), (rng.random(10_000) < rate) * 1.0)


def cycle(rng):
    arms, states = rng.integers(3, size=(1, 2_000)), (rng.random(2_000) < 0.9).cumsum() % 3
    return table(arms, coins(arms == states, rng) * 1.0)


SWITCHING = {
    "coins": partial(two_states, coins),
    "money that is mostly zero": partial(two_states, money),
    "counts": partial(two_states, counts),
    "100 arms that move together": many_arms,
    "rare clicks, in turns": clicks_in_turns,
    "people with levels of their own": partial(two_states, personal_levels, shape=(40, 100)),
    "only the variance switches": partial(two_states, lambda good, rng: rng.normal(0, 1 + good)),
    "states in a cycle": cycle,
}
weak_reversal = partial(two_states, partial(coins, gap=0.3), shape=(20, 100), leave=0.05)
