"""Policies that are driven one call at a time."""

import timeit
from functools import partial

import numpy as np
from scipy.stats import norm, t

import slb
from benchmarks.timing import Row, Rows, best_times, duration
from slb.policies import BeliefOracle, Planner

LISTENER = slb.listener_bandit()


def _step(policy: BeliefOracle | Planner) -> None:
    policy.update(policy.act(), 1.0)


def live() -> Rows:
    """a live call of act and of update"""
    laws = {"Gaussian": norm, "Student": partial(t, 5)}
    policies = {"the belief oracle": BeliefOracle(LISTENER), "the planner": Planner(LISTENER)}
    for name, law in laws.items():
        model = slb.ContinuousModel([[law(mean)] * 4 for mean in range(3)])
        policies[f"a {name} model"] = BeliefOracle(slb.SwitchingBandit(LISTENER.transitions, model))
    for name, policy in policies.items():
        policy.start(policy.bandit.observations, 1, np.random.default_rng(0))
        steps = partial(timeit.timeit, partial(_step, policy), number=1_000)
        (seconds,) = best_times(steps)
        yield Row(f"a live `act` and `update` of {name}", duration(seconds / 1_000))
