"""The results of a comparison: tables, intervals and a file to keep them in."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from slb import _checks
from slb._checks import FloatArray, IntArray
from slb._support import documents
from slb._support.intervals import mean_and_margin, running_margin
from slb._support.tables import with_plain_labels
from slb._support.words import benchmark_name, counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FORMAT_VERSION = 2


class Segments(NamedTuple):
    """The sequences of a replay, or the blocks of its one sequence."""

    regret: FloatArray  # (policies, parts), the mean over runs
    lengths: IntArray  # (parts,)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Results:
    """What `compare` and `replay` return, and `Results.load` reads back.

    Attributes
    ----------
    policies : dict
        From each policy's name to its repr, which shows its settings.
    bandit, benchmark : str
        The bandit's repr; and the benchmark's, or ``"history"`` or ``"state"``. A replay
        describes its table and its benchmark in words.
    seed : int
        Run k of a comparison is repeated by ``simulate(..., seed=(seed, k))``.
    version : str
        The version of slb that made the numbers.

    Examples
    --------
    >>> import slb
    >>> policies = {"sweep": slb.policies.RoundRobin(), "learn": slb.policies.AnytimeLearner()}
    >>> results = slb.compare(slb.listener_bandit(), policies, 2_000, runs=5)
    >>> results.final_regret.shape
    (5, 2)
    >>> bool(results.difference("sweep", "learn")["low"] > 0)
    True
    """

    policies: dict[str, str]
    bandit: str
    benchmark: str
    seed: int
    version: str
    _steps: IntArray  # (checkpoints,)
    _regret: FloatArray  # (policies, runs, checkpoints)
    _reward: FloatArray  # the same
    _seconds: FloatArray  # (policies, runs)
    _parts: Segments | None = None

    @property
    def final_regret(self) -> pd.DataFrame:
        """The regret at the horizon, with a row for each run and a column for each policy."""
        table = pd.DataFrame(self._regret[:, :, -1].T, columns=list(self.policies), copy=True)
        return with_plain_labels(table.rename_axis(index="run", columns="policy"))

    @property
    def curves(self) -> pd.DataFrame:
        """A table of ``policy``, ``run``, ``step``, and cumulative ``regret`` and ``reward``.

        ``step`` counts the steps played. Regret sums mean rewards; ``reward`` sums those paid.
        A replay's regret is in rewards paid, and it adds ``margin``, half the width of its band.
        """
        levels: list[Any] = [list(self.policies), range(self._regret.shape[1]), self._steps]
        index = pd.MultiIndex.from_product(levels, names=["policy", "run", "step"])
        columns = {"regret": self._regret.ravel(), "reward": self._reward.ravel()}
        if self._parts is not None:
            ends = np.append(0, self._parts.lengths.cumsum())
            margins = np.pad(running_margin(*self._parts), ((0, 0), (1, 0)))
            rows = [np.interp(self._steps, ends, margin) for margin in margins]
            columns["margin"] = np.repeat(rows, self._regret.shape[1], axis=0).ravel()
        return pd.DataFrame(columns, index=index).reset_index()

    def summary(self) -> pd.DataFrame:
        """Return a row for each policy.

        ``regret`` is the mean final regret, with a 95% interval from ``low`` to ``high`` (NaN
        after a single run). ``reward`` is the mean per step. ``seconds`` is the median processor
        time of a run. A replay's interval comes from its sequences, so one run is enough.
        """
        mean, low, high = self._interval(lambda regret: regret)
        columns = {"regret": mean, "low": low, "high": high}
        columns["reward"] = self._reward[:, :, -1].mean(axis=1) / self._steps[-1]
        columns["seconds"] = np.median(self._seconds, axis=1)
        index = pd.Index(list(self.policies), name="policy")
        return with_plain_labels(pd.DataFrame(columns, index=index))

    def difference(self, a: str, b: str) -> pd.Series:
        """Return the final regret of `a` less that of `b`: ``mean``, ``low`` and ``high``.

        The 95% interval is paired: noise that the two share in a run, or a sequence, cancels. If
        ``high`` is below zero, `a` is the better policy.
        """
        names = list(self.policies)
        for name in (a, b):
            if name not in names:
                raise ValueError(f"there is no policy {name!r}, only {names}")
        interval = self._interval(lambda regret: regret[names.index(a)] - regret[names.index(b)])
        return pd.Series(interval, ["mean", "low", "high"], name=f"{a} − {b}", dtype=float)

    def _interval(self, of: Callable[[FloatArray], FloatArray]) -> tuple[FloatArray, ...]:
        """Return the mean `of` the policies' final regrets, and the two ends of its interval."""
        mean, margin = mean_and_margin(of(self._regret[:, :, -1]).T)
        if self._parts is not None:
            margin = running_margin(of(self._parts.regret), self._parts.lengths)[..., -1]
        return mean, mean - margin, mean + margin

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each policy's mean regret with its 95% band, and return the axes."""
        from slb import plots  # Matplotlib is slow to import, and most runs do not need it

        return plots.regret(self, ax=ax)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the results as JSON. An earlier such file is replaced whole, or not at all."""
        policies = [
            {
                "name": name,
                "settings": settings,
                "seconds": self._seconds[k],
                "regret": self._regret[k],
                "reward": self._reward[k],
            }
            for k, (name, settings) in enumerate(self.policies.items())
        ]
        content = {
            "version": self.version,
            "seed": self.seed,
            "bandit": self.bandit,
            "benchmark": self.benchmark,
            "steps": self._steps,
            "policies": policies,
        }
        if self._parts is not None:
            content["parts"] = self._parts._asdict()
        documents.save(path, "results", FORMAT_VERSION, content)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Results:
        """Read a file written by `save`, in this release or any earlier one."""
        return documents.load(path, "results", FORMAT_VERSION, cls._from_document)

    @classmethod
    def _from_document(cls, document: dict[str, Any]) -> Results:
        entries, axes = document["policies"], ["policies", "runs", "checkpoints"]
        steps = np.array([_checks.whole_number("a step", t, high=2**53) for t in document["steps"]])
        if (np.diff(steps) <= 0).any():
            raise ValueError("its steps do not increase")
        regret, reward, seconds = (
            _checks.finite_array(key, [entry[key] for entry in entries], axes[:depth])
            for key, depth in (("regret", 3), ("reward", 3), ("seconds", 2))
        )
        policies = {entry["name"]: entry["settings"] for entry in entries}
        if not regret.shape == reward.shape == (len(policies), seconds.shape[1], len(steps)):
            raise ValueError("its numbers of policies, runs or steps disagree")
        labels = {key: document[key] for key in ("bandit", "benchmark", "version")}
        for text in (*labels.values(), *policies, *policies.values()):
            if not isinstance(text, str):
                raise ValueError(f"it has {text!r} in place of some text")
        parts = None
        if "parts" in document:
            by_part, lengths = document["parts"]["regret"], document["parts"]["lengths"]
            parts = Segments(
                _checks.finite_array("the parts' regret", by_part, ["policies", "parts"]),
                np.array([_checks.whole_number("a part's length", n, high=2**53) for n in lengths]),
            )
            if parts.regret.shape != (len(policies), len(lengths)) or sum(lengths) != steps[-1]:
                raise ValueError("its parts disagree with its policies or its steps")
        return cls(
            policies=policies,
            **labels,
            seed=_checks.whole_number("seed", document["seed"], low=0),
            _steps=steps,
            _regret=regret,
            _reward=reward,
            _seconds=seconds,
            _parts=parts,
        )

    def _heading(self) -> str:
        runs, steps = counted(self._regret.shape[1], "run"), counted(self._steps[-1], "step")
        steps = steps if self._parts is None else self.bandit
        return f"{runs} of {steps}; regret against {benchmark_name(self.benchmark)}"

    def __repr__(self) -> str:
        return f"Results of {self._heading()}\n{self.summary().round(3)}"
