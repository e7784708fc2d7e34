"""Policies: ways to choose arms.

Any object with these three methods is a policy. It needs no base class::

    def start(self, observations, horizon, rng): ...  # once per run, on a fresh copy
    def act(self) -> int: ...
    def update(self, arm, reward): ...

The built-in policies answer the same calls, so one can be wrapped or driven from a live system.
A learner is never handed P or the states. Ties between arms go to the lowest index.

Live, each `act` is one step, and `update` takes the rewards in the order of the pulls. They may
come late or in batches: meanwhile a schedule moves on, and so does a belief. Give NaN for a
reward that is lost. A policy can be pickled or copied at any time, and carries on exactly. If a
refit fails, it warns, keeps its rule for as long again, and then tries anew. A learner keeps its
log, 24 bytes a step; a policy that will not refit keeps none. At its first refit after it was
pickled, a learner repeats all its earlier refits, which takes several times as long as one.

A live policy that tracks the state has ``policy.belief``: the probability of each state of its own
model, at the next pull. `act` returns a position, which `update` always takes back. `update` also
takes an arm's label. Any other integer is a position, unless the arms are labelled with numbers.
"""

from slb.policies.anytime import AnytimeLearner
from slb.policies.assuming import Assuming
from slb.policies.baselines import EpsilonGreedy, Exp3S, SlidingWindowUCB
from slb.policies.fading import FadingBelief
from slb.policies.forgetting import DiscountedGreedy, DiscountedThompson
from slb.policies.greedy import BeliefOracle
from slb.policies.learner import PlanningLearner
from slb.policies.planner import Planner
from slb.policies.rivals.changepoints import GLRklUCB
from slb.policies.rivals.memoryless import MemorylessOracle
from slb.policies.rivals.oas import OASUCRL
from slb.policies.rivals.optimistic import SEEU, SMUCRL
from slb.policies.rivals.particles import ParticleThompson
from slb.policies.rivals.posterior import PSRL
from slb.policies.rivals.squarecb import SquareCB
from slb.policies.rivals.thompson import ModelThompson
from slb.policies.schedules import FixedRanking, RoundRobin
from slb.policies.slec import SLEC, PlanningSLEC

__all__ = [
    "OASUCRL",
    "PSRL",
    "SEEU",
    "SLEC",
    "SMUCRL",
    "AnytimeLearner",
    "Assuming",
    "BeliefOracle",
    "DiscountedGreedy",
    "DiscountedThompson",
    "EpsilonGreedy",
    "Exp3S",
    "FadingBelief",
    "FixedRanking",
    "GLRklUCB",
    "MemorylessOracle",
    "ModelThompson",
    "ParticleThompson",
    "Planner",
    "PlanningLearner",
    "PlanningSLEC",
    "RoundRobin",
    "SlidingWindowUCB",
    "SquareCB",
]
