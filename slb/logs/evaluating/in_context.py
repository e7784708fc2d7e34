"""Playing a belief policy whose model has a context, so that its means change at every step."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from slb import _checks
from slb._checks import BoolArray, FloatArray, IntArray
from slb._support.compiled import kernel
from slb.model import RewardLaw, SwitchingBandit
from slb.model.context import context_of
from slb.model.log import Log
from slb.policies import BeliefOracle, FadingBelief
from slb.running.driver import Driver, changed
from slb.running.loop import update
from slb.running.rules import Generator, best_arm


def needed_context(policy: Any) -> list[str]:
    """Return the columns that a policy must be given."""
    context = isinstance(policy, BeliefOracle | FadingBelief) and policy.bandit.context
    return context.names if context else []


def in_typical_context(policy: Any) -> Any:
    """Return a policy without its model's context. The caller must then allow for the offsets."""
    if not needed_context(policy):
        return policy
    model = policy.bandit
    return changed(
        policy, bandit=SwitchingBandit(model.transitions, model.observations, model.initial)
    )


def means_by_step(law: RewardLaw, offsets: FloatArray, scores: FloatArray) -> FloatArray:
    """Return the mean rewards, of shape (T, S, I), given η of shape (T, I)."""
    arms = np.tile(np.arange(law.n_arms), len(offsets))
    means = law.means_given(arms, np.outer(offsets, scores))
    return means.reshape(*offsets.shape, -1).transpose(0, 2, 1)


def choices_in_context(
    policies: list[Any], log: Log, table: FloatArray | None = None
) -> Iterator[IntArray]:
    """Yield the arms that each policy pulls on a table, or else chooses as it watches the log.

    The policies must share one model.
    """
    bandit, rng = policies[0].bandit, _checks.generator(0)
    law, context = bandit.observations, bandit.context
    if law.arm_names != log.arm_names:
        raise ValueError(f"the model's arms are {law.arm_names}, and the log's are {log.arm_names}")
    _checks.require_memory("this evaluation", 4 * len(log) * law.means.size)
    offsets = context.offsets(context_of(log, context.names))
    means = means_by_step(law, offsets, context.scores)
    told = log.arms if table is None else None
    rewards = log.rewards[:, None] + np.zeros(law.n_arms) if table is None else table
    arms, outcomes = np.tile(np.arange(law.n_arms), len(log)), law.read(rewards.ravel())
    found = law.likelihoods(arms, outcomes, np.outer(offsets, context.scores)).table
    steps = means, found.reshape(*rewards.shape, -1), rewards, log.offered(), log.starts, told
    for policy in policies:
        if type(policy) is BeliefOracle:  # which is a fading belief that ignores its errors
            policy = FadingBelief(bandit, 0, weight=1e100)
        yield _play(Driver(in_typical_context(policy), law, 1, rng).current_rule(), *steps, rng)


@kernel
def _play(
    rule: Any,
    means: FloatArray,
    likelihoods: FloatArray,
    rewards: FloatArray,
    offered: BoolArray,
    starts: BoolArray,
    told: IntArray | None,
    rng: Generator,
) -> IntArray:
    chosen, initial = np.empty(len(starts), np.int64), rule.tracker.belief.copy()
    for t in range(len(starts)):
        if starts[t]:
            rule.tracker.belief[:], rule.errors[:], rule.counts[:] = initial, 0, 0
        rule.means[:] = means[t]
        chosen[t] = best_arm(rule, len(rule.counts), offered[t], rng)
        arm = chosen[t] if told is None else told[t]
        rule.likelihoods[arm, 0] = likelihoods[t, arm]  # so the step's outcome is called 0
        update(rule, t, arm, 0, rewards[t, arm], rng)
    return chosen
