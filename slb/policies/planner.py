"""Following a plan: in the true model, or in one that a learner has estimated."""

import copy
import warnings
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from slb import _checks
from slb._checks import FloatArray
from slb._support.compiled import inlined, kernel
from slb.inference.filter import Tracker, advance, track
from slb.model import ObservationModel
from slb.model.discrete import by_outcome, look_up, require_outcomes
from slb.model.log import Log
from slb.planning import Plan, Solution, arm_value, choose_resolution, solve
from slb.policies._base import InformedPolicy
from slb.running.rules import FOREVER, Episodes, Generator, History, compiled

MIN_PROBABILITY = 1e-3  # of a transition or outcome in an estimate: with less, planning is slow


@inlined
def _best_arm(plan: Plan, belief: FloatArray) -> int:
    best, best_value = 0, -np.inf
    for arm in range(len(plan.likelihoods)):
        value = arm_value(plan, belief, arm)
        if value > best_value:
            best, best_value = arm, value
    return best


_best_arm_compiled = kernel(_best_arm)


@compiled
class Lookahead(NamedTuple):
    """Pull the arm with the largest Q at the exact belief, which is never rounded to the grid."""

    tracker: Tracker
    likelihoods: FloatArray
    plan: Plan

    def act(self, t: int, rng: Generator) -> int:
        return _best_arm(self.plan, self.tracker.belief)

    def act_live(self, t: int, rng: Generator) -> int:
        """Do the same for a live run, in which `act` would be slow, plain Python."""
        return _best_arm_compiled(self.plan, self.tracker.belief)

    def update(self, t: int, arm: int, outcome: int, reward: float, rng: Generator) -> None:
        advance(self.tracker, self.likelihoods[arm, outcome])


def follow(plan: Plan, *, initial: FloatArray | None = None, past: Log | None = None) -> Lookahead:
    """Return the rule that follows a plan, after filtering `past` under the plan's model."""
    probabilities = plan.likelihoods.transpose(2, 0, 1)
    likelihoods = None if past is None else look_up(probabilities, past.arms, past.outcomes)
    tracker = track(plan.transitions, initial=initial, past=likelihoods)
    return Lookahead(tracker, by_outcome(probabilities), plan)


def plan_on_coarse_grid(
    transitions: FloatArray, probabilities: FloatArray, means: FloatArray
) -> Solution:
    """Plan on a coarse grid (M = 20 for three states), for a learner that plans again and again."""
    resolution = choose_resolution(probabilities, points=250)
    return solve(
        transitions, probabilities, means, resolution, tolerance=1e-4, max_iterations=1_000
    )


@dataclass
class Planner(InformedPolicy):
    """Know the model, and maximise the long-run reward: the optimal policy, up to a grid.

    Unlike `BeliefOracle`, it will give up reward now for a pull that reveals the state. The plan
    is made once for each bandit, by relative value iteration on a grid of beliefs.

    Parameters
    ----------
    bandit : SwitchingBandit
    resolution : int, optional
        M: the grid holds the beliefs whose coordinates are multiples of 1 / M. The default is the
        finest grid of up to 5,000 points, and at most 1,000. The number of points times S·I·V may
        be at most 10⁸.

    Examples
    --------
    >>> import slb
    >>> table = [[[0.2, 0.8], [0.95, 0.05]], [[0.3, 0.7], [0.05, 0.95]]]
    >>> coins = slb.ObservationModel(table, [0, 1])
    >>> bandit = slb.SwitchingBandit([[0.99, 0.01], [0.01, 0.99]], coins)
    >>> planner = slb.policies.Planner(bandit)
    >>> round(planner.upper_bound, 2)
    0.84
    >>> int(planner.values([0.5, 0.5]).argmax())  # arm 0 pays more now, but reveals little
    1
    """

    _: KW_ONLY
    resolution: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        model = require_outcomes(self.bandit.observations, "Planner")
        table, means = model.probabilities, model.means
        if self.resolution in (None, vars(self).get("_default")):  # a default follows the bandit
            self.resolution = self._default = choose_resolution(table, points=5_000)
        self.resolution = _checks.whole_number("resolution", self.resolution)
        if vars(self).get("_solved") == (self.bandit, self.resolution):
            return  # settings are checked again before each run
        self._plan, low, self._high, converged = solve(
            self.bandit.transitions,
            table,
            means,
            self.resolution,
            tolerance=1e-6,
            max_iterations=20_000,
        )
        self._solved = self.bandit, self.resolution
        if not converged:
            warnings.warn(
                "the plan did not converge, as happens if the chain switches very rarely or is "
                f"reducible: upper_bound holds, but may be loose by {self._high - low:.2g}",
                stacklevel=3,
            )

    @property
    def upper_bound(self) -> float:
        """The most that a policy which cannot see the state earns per step in the long run.

        A simulation of this policy estimates a lower bound. The two meet as the grid is refined.
        For a binned or clustered model, it bounds only policies that see nothing finer.
        """
        self.__post_init__()
        return self._high

    def values(self, belief: ArrayLike) -> FloatArray:
        """Return Q, the long-run value of pulling each arm at a belief and then following the plan.

        Only differences matter: they are in units of total reward, not of reward per step.
        """
        self.__post_init__()
        given = _checks.distributions("belief", belief, ["states"])
        if len(given) != (n_states := self.bandit.observations.n_states):
            raise ValueError(f"belief has {len(given)} entries, but there are {n_states} states")
        plan = copy.deepcopy(self._plan)
        return np.array([arm_value(plan, given, arm) for arm in range(len(plan.likelihoods))])

    def _episodes(
        self, observations: ObservationModel, horizon: int, log: History, rng: Generator
    ) -> Episodes:
        plan = copy.deepcopy(self._plan)  # runs in other threads need their own working space
        yield follow(plan, initial=self.bandit.initial), FOREVER
