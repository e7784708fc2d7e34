"""SL-EC: explore with Algorithm 1's sweeps, estimate P once, and act on it ever after."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from slb import _checks
from slb._checks import FloatArray, IntArray
from slb.estimation.algorithm_1 import estimate_pair_law
from slb.inference.filter import track
from slb.model import (
    ObservationModel,
    RewardLaw,
    labels,
    normalise_rows,
    require_identified,
    require_outcomes,
)
from slb.policies._base import Policy
from slb.policies.greedy import greedy
from slb.policies.planner import MIN_PROBABILITY, follow, plan_on_coarse_grid
from slb.policies.schedules import Sweep, arm_list
from slb.running.rules import FOREVER, Episodes, Generator, History, Rule


@dataclass
class SLEC(Policy):
    """The paper's SL-EC: explore, estimate P with Algorithm 1, then commit to the estimate.

    Parameters
    ----------
    exploration : float
        T₀, in steps. It is rounded up to whole sweeps. `slb.theory` has the paper's choice.
    arms : sequence of int or str, optional
        The arms to explore with; by default all. After exploring, it may pull any arm.

    Examples
    --------
    >>> import slb
    >>> slb.policies.SLEC(2_000, arms=slb.select_arms(slb.listener_bandit().observations, 3))
    SLEC(exploration=2000, arms=[0, 1, 2])
    """

    exploration: float
    arms: Sequence[int | str] | IntArray | None = None

    def __post_init__(self) -> None:
        steps = _checks.number("exploration", self.exploration, low=1)
        self.exploration = int(steps) if steps.is_integer() else steps
        self.arms = arm_list(self.arms)

    def _episodes(
        self, observations: RewardLaw, horizon: int, log: History, rng: Generator
    ) -> Episodes:
        model = require_outcomes(observations, "SL-EC")
        arms = labels.arm_subset(self.arms, model.arm_names)
        require_identified(model, arms)
        sweep = 2 * len(arms) ** 2
        exploration = math.ceil(self.exploration / sweep) * sweep
        if exploration >= horizon:
            warnings.warn(
                f"SL-EC explores throughout: T₀ is {exploration:,} steps, in whole sweeps, "
                f"and the horizon is {horizon:,}",
                stacklevel=1,
            )

        yield Sweep(arms), exploration

        pair_law, _ = estimate_pair_law(model, log.steps(), np.sort(arms))
        yield self._commit(normalise_rows(pair_law), model, log), FOREVER

    def _commit(self, estimate: FloatArray, model: ObservationModel, log: History) -> Rule:
        return greedy(track(estimate, past=log.likelihoods()), model)


@dataclass
class PlanningSLEC(SLEC):
    """The paper's footnote 9: explore as `SLEC` does, and then follow the estimate's plan.

    The footnote assumes an exact planner, and sketches a bound of order T^(2/3) against the optimal
    policy. This one plans on a coarse grid. It first raises every transition to at least 0.001,
    since a zero that noise has made would make a state look absorbing. The parameters are those of
    `SLEC`.

    Examples
    --------
    >>> import slb
    >>> slb.policies.PlanningSLEC(2_000, arms=["piano"])
    PlanningSLEC(exploration=2000, arms=['piano'])
    """

    def _commit(self, estimate: FloatArray, model: ObservationModel, log: History) -> Rule:
        transitions = normalise_rows(estimate.clip(MIN_PROBABILITY))
        plan = plan_on_coarse_grid(transitions, model.probabilities, model.means).plan
        return follow(plan, past=log.steps())
