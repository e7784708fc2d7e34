"""`tune` against playing the whole grid on every run."""

from collections import Counter

import numpy as np
import pytest

import slb
from slb.policies import SLEC, DiscountedGreedy, RoundRobin

LISTENER = slb.listener_bandit()


def regrets(bandit, grid, runs, seed):
    named = {str(k): policy for k, policy in enumerate(grid)}
    return slb.compare(bandit, named, 20_000, runs=runs, seed=seed).final_regret.mean().to_numpy()


@pytest.mark.parametrize("seed", range(3))
def test_eight_candidates_all_play_every_run(seed):
    grid = [SLEC(steps) for steps in (2, 32, 100, 200, 300, 600, 1_000, 3_000)]
    best = regrets(LISTENER, grid, 3, seed).argmin()
    assert slb.tune(LISTENER, grid, 20_000, runs=3, seed=seed) is grid[best]


def test_the_worse_half_is_dropped_after_each_run():
    plays = Counter()

    class Counted(RoundRobin):
        def _episodes(self, *given):
            plays[self.arms[0]] += 1
            return super()._episodes(*given)

    pays = np.linspace(0.1, 0.9, 40)[None]
    model = slb.ObservationModel(np.stack([1 - pays, pays], axis=2), [0, 1])
    grid = [Counted([arm]) for arm in range(40)]
    assert slb.tune(slb.SwitchingBandit([[1]], model), grid, 10, runs=6, seed=0) is grid[39]
    assert [plays[arm] for arm in range(40)] == [1] * 20 + [2] * 10 + [3] * 2 + [6] * 8


@pytest.mark.study
@pytest.mark.parametrize("instances", [range(8), range(100, 124)], ids=["design", "other"])
def test_halving_weakens_slec_by_under_two_percent(instances):
    """SL-EC is the hard case, since a short exploration is very good in some runs only.

    `ALWAYS_KEPT` was chosen on the first instances, so the others are the fair test.
    """
    halved = whole = 0
    for instance in instances:
        bandit = slb.random_bandit(3, 4, 5, seed=instance)
        subsets = [slb.select_arms(bandit.observations, count) for count in (1, 2, 3, 4)]
        grid = [SLEC(n, arms) for n in (2, 32, 100, 300, 900, 2_700) for arms in subsets]
        fresh = regrets(bandit, grid, 30, seed=0)
        for seed in range(1, 11):
            whole += fresh[regrets(bandit, grid, 6, seed).argmin()]
            halved += fresh[grid.index(slb.tune(bandit, grid, 20_000, runs=6, seed=seed))]
    print(f"regret after halving, over regret after the whole grid: {halved / whole:.3f}")
    assert halved < 1.02 * whole


def test_a_table_is_replayed_and_a_tie_goes_to_the_first():
    table, grid = [[0, 1, 1], [1, 1, 1]], [RoundRobin([arm]) for arm in range(3)]
    assert slb.tune(table, grid, sequences=["a", "b"], seed=0) is grid[1]


@pytest.mark.parametrize(
    ("arguments", "options", "words"),
    [
        ((LISTENER, [], 10), {}, "empty"),
        ((LISTENER, [DiscountedGreedy], 10), {}, "'candidate 0' is the class"),
        ((LISTENER, [RoundRobin()]), {}, "horizon must be a whole number"),
        ((LISTENER, [RoundRobin()], 10), {"sequences": [0]}, "is for a table"),
        (([[0, 1]], [RoundRobin()], 10), {}, "is for a bandit"),
    ],
)
def test_a_mistake_is_named(arguments, options, words):
    with pytest.raises((TypeError, ValueError), match=words):
        slb.tune(*arguments, seed=0, **options)
