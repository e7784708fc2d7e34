"""A recommended policy at work: by label, for many sequences at once, and kept in a file."""

import dataclasses
import json
import math
import os
import threading
import zlib
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from slb import _checks
from slb._checks import FloatArray
from slb._support import documents
from slb.logs.evaluating.in_context import in_typical_context, means_by_step, needed_context
from slb.logs.reading.available import as_text
from slb.model import SwitchingBandit, labels
from slb.model.context import column_of
from slb.policies import BeliefOracle, DiscountedGreedy, FadingBelief, FixedRanking
from slb.running.driver import LiveRun

FORMAT_VERSION = 1
KINDS: Any = {
    kind.__name__: kind for kind in (FixedRanking, DiscountedGreedy, BeliefOracle, FadingBelief)
}
_lock = threading.RLock()  # all sequences share one rule, so threads must take turns


@dataclasses.dataclass
class SequenceState:
    """All that the policy keeps of one sequence."""

    memory: list[Any]  # the rule's belief and sums
    pending: list[int] = dataclasses.field(default_factory=list)  # pulls that await a reward
    offsets: list[float] = dataclasses.field(default_factory=list)  # theirs, with a context
    in_a_row: int = 0  # pulls since the last reward
    longest_wait: int = 1  # the most pulls that have passed without a reward


class RunningPolicy:
    """The policy that `recommend` tested, ready to run. `load_policy` reads a saved one.

    Give each user or session its own `sequence`, such as an id. Each starts afresh, as each did in
    the test. Without one, all calls belong to a single sequence.

    Attributes
    ----------
    policy : a policy of `slb.policies`
        Its settings. `simulate`, `replay` and `evaluate` take this one.
    bandit : SwitchingBandit
        The model that it was tuned with.
    arms : list
        The labels of the arms that it chooses among, as the log has them.
    """

    def __init__(self, policy: Any, bandit: SwitchingBandit, every_arm: list, arms: list) -> None:
        self.policy, self.bandit, self.arms, self._every_arm = policy, bandit, arms, every_arm
        self._run = LiveRun(
            in_typical_context(policy), bandit.observations, 1, _checks.generator(0)
        )
        self._context: Any = bandit.context if needed_context(policy) else None
        rule: Any = self._run.driver.rule
        parts = rule._asdict()
        self._memory = [parts[name] for name in ("counts", "errors") if name in parts]
        self._memory += [rule.tracker.belief] if "tracker" in parts else []
        self._fresh = [part.tolist() for part in self._memory]
        self._sequences: dict[str, SequenceState] = {}

    def choose(
        self,
        available: Iterable[Any] | None = None,
        context: Any = None,
        *,
        sequence: Hashable = None,
    ) -> Any:
        """Return the label of the arm to pull. Each call is one step of that sequence.

        `available` lists the arms on offer, if not all are. One that the log never had is ignored.
        `context` has this step's value of each column, as in ``{"hour": 7}``, if the policy uses
        any. A category that the log never had counts as a typical one.
        """
        names = self.bandit.observations.arm_names
        offered = np.isin(names, names if available is None else as_text(available).split("|"))
        if not offered.any():
            raise ValueError(f"none of {available!r} is one of the log's arms, {self._every_arm}")
        usual = offered & np.isin(names, list(map(labels.label, self.arms)))
        offsets = self._context and self._offsets(context)
        with _lock:
            state = self._resume(sequence)
            if self._context:
                self._expect(offsets)
            arm = self._run.act(usual if usual.any() else offered)
            state.offsets += [offsets[arm].item()] if self._context else []
            state.pending.append(int(arm))
            state.in_a_row += 1
            state.longest_wait = max(state.longest_wait, state.in_a_row)
        return self._every_arm[arm]

    def learn(
        self, arm: Any, reward: float | None, context: Any = None, *, sequence: Hashable = None
    ) -> None:
        """Learn what an arm paid. Rewards may come late, in the order of their pulls.

        Give None for a reward that is lost. A pull whose reward never comes counts as lost once a
        later pull's arrives. If this arm has no pull waiting, this is a step of its own. Only then
        does it need its `context`.
        """
        names = self.bandit.observations.arm_names
        if labels.label(arm) not in names:
            raise ValueError(f"there is no arm {arm!r}: the arms are {self._every_arm}")
        position = names.index(labels.label(arm))
        with _lock:
            state = self._resume(sequence)
            # A pull that has waited longer than any reward has been late is taken to be lost.
            recent = range(len(state.pending))[-state.longest_wait :]
            own = next((k for k in recent if state.pending[k] == position), len(state.pending))
            tilt = None
            if self._context:
                is_waiting = own < len(state.pending)
                offset = state.offsets[own] if is_waiting else self._offsets(context)[position]
                self._expect(np.full(len(names), offset))
                tilt = np.outer(offset, self._context.scores)
            for lost in state.pending[:own]:
                self._run.update(names[lost], math.nan)
            self._run.update(names[position], math.nan if pd.isna(reward) else reward, tilt)
            state.memory = [part.tolist() for part in self._memory]
            state.pending, state.in_a_row = state.pending[own + 1 :], 0
            state.offsets = state.offsets[own + 1 :]

    def forget(self, sequence: Hashable = None) -> None:
        """Free the memory of a sequence that has ended."""
        self._sequences.pop(labels.label(sequence), None)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the policy and its sequences as JSON. A file is replaced whole, or not at all."""
        settings = {name: value for name, value in vars(self.policy).items() if name != "bandit"}
        with _lock:
            sequences = {key: dataclasses.asdict(state) for key, state in self._sequences.items()}
        content = {
            "kind": type(self.policy).__name__,
            "settings": settings,
            "model": self.bandit.to_document(),
            "every_arm": self._every_arm,
            "arms": self.arms,
            "sequences": sequences,
        }
        document = {"version": documents.VERSION, "policy": content, "checksum": _checksum(content)}
        documents.save(path, "policy", FORMAT_VERSION, document)

    @classmethod
    def _from_document(cls, document: documents.Document) -> "RunningPolicy":
        content = document["policy"]
        if _checksum(content) != document["checksum"]:
            raise ValueError("its checksum does not match its contents")
        bandit, kind = SwitchingBandit.from_document(content["model"]), KINDS[content["kind"]]
        model = [bandit] if kind in (BeliefOracle, FadingBelief) else []
        running = cls(
            kind(*model, **content["settings"]), bandit, content["every_arm"], content["arms"]
        )
        for key, state in content["sequences"].items():
            running._sequences[key] = SequenceState(**state)
        return running

    def _offsets(self, context: Any) -> FloatArray:
        row = pd.DataFrame([{} if context is None else context]).dropna(axis=1)
        return self._context.offsets([column_of(row, name) for name in self._context.names])[0]

    def _expect(self, offsets: FloatArray) -> None:
        """Give the rule the mean rewards under one offset for each arm."""
        rule: Any = self._run.driver.rule
        rule.means[:] = means_by_step(self.bandit.observations, offsets[None], self._context.scores)

    def _resume(self, sequence: Hashable) -> SequenceState:
        state = self._sequences.setdefault(labels.label(sequence), SequenceState(self._fresh))
        for part, saved in zip(self._memory, state.memory, strict=True):
            part[...] = saved
        self._run.steps, self._run.pulls = 0, len(state.pending)
        return state

    def __repr__(self) -> str:
        return f"RunningPolicy({self.policy!r})"


def load_policy(path: str | os.PathLike[str]) -> RunningPolicy:
    """Read a policy that was saved. Each of its sequences carries on where it was.

    Raises
    ------
    ValueError
        If the file is cut short or damaged, or is not a policy's.
    """
    return documents.load(path, "policy", FORMAT_VERSION, RunningPolicy._from_document)


def _checksum(content: documents.Document) -> int:
    return zlib.crc32(json.dumps(content, sort_keys=True, default=np.ndarray.tolist).encode())
