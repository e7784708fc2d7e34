"""Choosing a policy's settings from a grid."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from slb import _checks
from slb._support.progress import Progress, one_blas_thread
from slb.experiments.comparison import MAX_TOTAL_STEPS
from slb.experiments.regret import total_means
from slb.experiments.replay import replay
from slb.model import SwitchingBandit
from slb.running.custom import AnyPolicy, require_named_policies
from slb.simulation import Environment

# One run is a poor guide to a policy that is lucky in some runs only, as SL-EC is after a short
# exploration. With fewer kept, such candidates can push out the best one.
ALWAYS_KEPT = 8


def tune(
    world: SwitchingBandit | ArrayLike,
    candidates: Iterable[AnyPolicy],
    horizon: int | None = None,
    *,
    runs: int = 4,
    seed: int,
    sequences: ArrayLike | None = None,
) -> Any:
    """Return the candidate that earns most on a bandit, or on a table of rewards.

    On a bandit this is *successive halving*. After each run, the candidates are ranked by their
    total so far, and the worse half are dropped. The best eight always go on, so a grid of eight
    or fewer is played whole, and most of a large grid plays only one or two runs.

    Parameters
    ----------
    world : SwitchingBandit, or a table as for `replay`
    candidates : list of policies
        A tie goes to the earlier one.
    horizon, runs : int
        The steps in a run, and the most runs that a candidate plays. A table is played once, whole.
    seed : int
        Report the winner on runs with another seed, since its score here includes its luck.
    sequences : array, optional
        A table's sequences, as for `replay`.

    Examples
    --------
    >>> import slb
    >>> grid = [slb.policies.EpsilonGreedy(epsilon) for epsilon in [0.05, 0.5, 1]]
    >>> slb.tune(slb.listener_bandit(), grid, 10_000, seed=1)
    EpsilonGreedy(epsilon=0.05)
    """
    grid = list(candidates)
    if not grid:
        raise ValueError("candidates is empty, so there is nothing to tune")
    named = {f"candidate {position}": policy for position, policy in enumerate(grid)}
    require_named_policies(named)
    if isinstance(world, SwitchingBandit):
        if sequences is not None:
            raise ValueError("sequences is for a table: a bandit takes a horizon and runs")
        return grid[_successive_halving(world, grid, horizon, runs, seed)]
    if horizon is not None:
        raise ValueError("horizon is for a bandit: a table is played whole")
    return grid[replay(world, named, sequences=sequences, seed=seed).summary()["reward"].argmax()]


def _successive_halving(
    bandit: SwitchingBandit, grid: list[AnyPolicy], horizon: Any, runs: int, seed: int
) -> int:
    """Return the winner's position. Run k is the run of ``compare(..., seed=seed)``."""
    horizon = _checks.whole_number("horizon", horizon, high=_checks.MAX_STEPS)
    runs, seed = _checks.whole_number("runs", runs), _checks.whole_number("seed", seed, low=0)
    work = runs * len(grid) * horizon
    _checks.whole_number("runs × candidates × horizon", work, high=MAX_TOTAL_STEPS)
    means, last_step = bandit.observations.means, np.array([horizon])
    totals, remaining = np.zeros(len(grid)), list(range(len(grid)))
    with Progress(None, "steps") as report, one_blas_thread():
        for run in range(runs):
            environment = Environment(bandit, horizon, (seed, run))
            for k in remaining:
                arms = environment.play(grid[k], report).arms
                totals[k] += total_means(means, environment.states, arms, last_step)[0]
            remaining.sort(key=lambda k: (-totals[k], k))
            remaining = remaining[: max(math.ceil(len(remaining) / 2), ALWAYS_KEPT)]
    return remaining[0]
