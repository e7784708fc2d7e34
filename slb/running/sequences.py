"""Playing a table of rewards or a log, with a fresh start at each of its sequences."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from slb._checks import BoolArray, FloatArray, IntArray
from slb._support.compiled import kernel
from slb.model import RewardLaw
from slb.running.custom import CustomPolicy
from slb.running.driver import Driver, Policy
from slb.running.loop import Player, RewardSource, Source, longest_batch, play, prepare
from slb.running.rules import COMPILED, Generator, History, Rule

MAX_MEMORY = 2**20  # bytes of a rule, past which a restart in Python costs no more than a copy


def play_sequences(
    policy: Policy,
    offered: RewardLaw,
    source_of: Callable[[slice], RewardSource],
    bounds: IntArray,
    log: History,
    rng: Generator,
) -> None:
    """Fill `log`. Sequence k is rows ``bounds[k]`` to ``bounds[k + 1]`` − 1.

    `source_of` gives the rewards of some rows, in the arms and the outcomes of ``log.law``.
    """
    lengths, k = np.diff(bounds), 0
    rule: Any = _only_rule(policy, offered, lengths) if len(lengths) > 1 else None
    memory = tuple(part.reshape(-1).view(np.uint8) for part in _parts(rule) if _is_memory(part))
    fresh = tuple(part.copy() for part in memory)
    while k < len(lengths):
        fitting = np.searchsorted(bounds, bounds[k] + longest_batch(log.law), "right") - 1
        together = rule is not None and fitting > k
        last = int(fitting) if together else k + 1
        rows = slice(bounds[k], bounds[last])
        source = source_of(rows)
        arms, outcomes, rewards = log.arms[rows], log.outcomes[rows], log.rewards[rows]
        available = None if log.available is None else log.available[rows]
        if together:
            cuts = bounds[k : last + 1] - bounds[k]
            prepared, source = prepare(rule, log.law, source, 0, int(cuts[-1]))
            _play_each(
                prepared, source, available, memory, fresh, cuts, arms, outcomes, rewards, rng
            )
            log.report(int(cuts[-1]))
        else:
            driver = Driver(policy, offered, int(lengths[k]), rng, 0, log.report)
            driver.log.arms, driver.log.outcomes, driver.log.rewards = arms, outcomes, rewards
            driver.log.available = available
            Player(driver, source, rng).play_until(driver.horizon)
        k, log.time = last, int(bounds[last])


def _only_rule(policy: Policy, offered: RewardLaw, lengths: IntArray) -> Any:
    """Return the compiled rule that the policy would play throughout every sequence, if any."""
    if isinstance(policy, CustomPolicy):
        return None
    rng, rules = np.random.Generator(np.random.PCG64(0)), []
    state_before = rng.bit_generator.state
    for horizon in int(lengths.min()), int(lengths.max()):
        driver = Driver(policy, offered, horizon, rng)
        rule = driver.current_rule()
        if type(rule) not in COMPILED or driver.end < horizon:
            return None
        rules.append(rule)
    memory = [part for part in _parts(rule) if _is_memory(part)]
    if not 0 < sum(part.nbytes for part in memory) <= MAX_MEMORY:
        return None
    alike = type(rules[0]) is type(rule) and all(map(np.array_equal, *map(_parts, rules)))
    flat = all(part.flags.c_contiguous for part in memory)  # otherwise reshaping would copy it
    return rule if alike and flat and rng.bit_generator.state == state_before else None


def _parts(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for part in value:
            yield from _parts(part)
    else:
        yield value


def _is_memory(part: Any) -> bool:
    return isinstance(part, np.ndarray) and part.flags.writeable


@kernel
def _play_each(
    rule: Rule,
    source: Source,
    available: BoolArray | None,
    memory: tuple[np.ndarray, ...],
    fresh: tuple[np.ndarray, ...],
    bounds: IntArray,
    arms: IntArray,
    outcomes: IntArray,
    rewards: FloatArray,
    rng: Generator,
) -> None:
    """Restart a rule by copying `fresh` over its `memory`, which is the bytes of its arrays."""
    zero: Any = np.int64(0)  # for a plain 0, Numba would compile `play` a second time
    for k in range(len(bounds) - 1):
        for part in range(len(memory)):
            used, new = memory[part], fresh[part]
            for byte in range(len(used)):
                used[byte] = new[byte]
        start, stop = bounds[k], bounds[k + 1]
        own = arms[start:], outcomes[start:], rewards[start:]
        play(rule, source, available, start, own[0], own[1], own[2], zero, stop - start, rng, rng)
