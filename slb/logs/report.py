"""A fit in words and tables: what was found, how sure that is, and what to try next."""

import html
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from slb._support.words import counted, decimal_places, listed, rounded, with_interval
from slb.inference.smoother import smooth_beliefs
from slb.logs.verdict import order, power
from slb.logs.verdict.causes import Cause
from slb.model.log import Log

MANY_ARMS = 10


@dataclass
class Report:
    """What printing a `ModelFit` shows. It opens with the verdict, the finding and its use."""

    fit: Any  # the `ModelFit`, which imports this module
    log: Log
    family: str
    causes: list[Cause]
    n_found: int | None  # the states of a second search, if it casts doubt on the given ones
    context: list[pd.Series]
    intervals: pd.DataFrame | None  # None if they would take long, or are not shown
    effects: pd.DataFrame  # the mean rewards at each of the fit's offsets

    def __post_init__(self) -> None:
        self.law, p_value = self.fit.bandit.observations, self.fit.p_value
        self.p = "p < 1e-10" if p_value < 1e-10 else f"p = {p_value:.2g}"
        sizes = counted(len(self.log), "step"), counted(self.log.starts.sum(), "sequence")
        verdicts = {"switching": self._switching, "changing": self._changing}
        data = f'The log has {sizes[0]} in {sizes[1]}, and the family is "{self.family}".'
        opening = verdicts.get(self.fit.verdict, self._no_evidence)()
        self.paragraphs, self.tables = [opening, [data, *self._model()]], self._tables()

    def text(self) -> str:
        tables = (
            f"{title}\n{table.to_string(max_rows=40)}" for title, table in self.tables.items()
        )
        return "\n\n".join([*map("\n".join, self.paragraphs), *tables])

    def html(self) -> str:
        parts = [f"<p>{html.escape(' '.join(sentences))}</p>" for sentences in self.paragraphs]
        for title, table in self.tables.items():
            parts += [f"<p><b>{title}</b></p>", table.to_html(border=0, max_rows=40)]
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def _switching(self) -> list[str]:
        spells = 1 / (1 - self.fit.bandit.transitions.diagonal()).clip(min=1 / len(self.log))
        lengths = dict.fromkeys(f"{spell:,.0f}" for spell in (spells.min(), spells.max()))
        if self.intervals is None:
            use = "Intervals are slow for a model of this size: summary() computes them."
        elif self.law.n_arms == 1:
            use = "The method states() gives the likeliest state of each row."
        elif self.fit.best_arm_switches:
            use = "The best arm switches too, so a policy may gain by following the state."
        else:
            use = "There is no evidence that the best arm switches."
        has = "The model was given" if len(self.fit.candidates) == 1 else "There are"
        states = (
            f"{has} {self.law.n_states} states, and on average one lasts about "
            f"{' to '.join(lengths)} steps."
        )
        if self.n_found:
            states = "But the states that were given may not suit this log."
            use = f"A second search chose {self.n_found} states: compare with the default fit."
        return [
            f"Verdict: switching, since a hidden state changes and comes back ({self.p}).",
            states,
            use,
            *self._visible(
                "The rewards also"
                if self.family == "known"
                else "The model also allows for rewards that"
            ),
        ]

    def _visible(self, subject: str) -> list[str]:
        findings = ", and ".join(cause.finding for cause in self.causes)
        return [f"{subject} {findings}.", self.causes[0].advice] if self.causes else []

    def _changing(self) -> list[str]:
        opening = (
            f"Verdict: changing, since the order of the rewards matters ({self.p}), but the log "
            "shows no hidden state that comes back."
        )
        if self.causes:
            return [opening, *self._visible("The rewards")]
        advice = "A longer log may show it."
        if self.law.n_arms >= MANY_ARMS:
            advice = (
                f"Each state needs parameters for all {self.law.n_arms:,} arms, so try pooling the "
                "arms: give similar ones the same name."
            )
        elif self.family == "gaussian" or (
            self.family == "categorical" and self.law.n_outcomes > 5
        ):
            advice = 'The family may not suit these rewards, so try family="binned".'
        elif self.family == "binned":
            advice = 'If it is the spread of the rewards that changes, try family="gaussian".'
        return [opening, "The cause is unknown.", advice]

    def _no_evidence(self) -> list[str]:
        is_found, low, high, spell = power.smallest_detectable(self.log, self.context)
        digits = decimal_places(high - low)
        switch = (
            f"mean rewards that switch between {low:z.{digits}f} and {high:z.{digits}f} about "
            f"every {spell} steps"
        )
        lines = [
            f"Verdict: no evidence that the order of the rewards matters ({self.p}, where the "
            f"verdict needs less than {order.LEVEL})."
        ]
        if is_found:
            lines += [
                f"In simulations with these arms, the test usually found {switch}.",
                "It could miss a smaller change, or a faster or slower one.",
            ]
        elif high > low:
            lines += [
                f"In simulations with these arms, the test could miss even {switch}.",
                "So this log says very little: collect a longer one.",
            ]
        return lines

    def _model(self) -> list[str]:
        n_states, tried, lines = self.law.n_states, self.fit.candidates.index, []
        if not self.fit.switching and n_states > 1:
            lines += [
                f"The fit's bandit has {n_states} states, but the log does not support its "
                "transitions, so they are not shown."
            ]
        elif len(tried) > 1 and n_states == tried[-1]:
            lines += ["More states might do better still: set n_states to try them."]
        if self.fit.cause not in (None, "recent pulls", "repeated rows"):
            lines += [
                "Check that the rows are in the order of the pulls: rewards that are written late, "
                "or in sorted batches, can look like this change."
            ]
        if self.family == "known" and self.causes:
            lines += ["A fit can have a context only if it is not given observations."]
        if "sequence" in self.effects.index:
            lines += ["The sequences differ, so each has offsets of its own, in fit.offsets."]
        is_plain = self.fit.verdict == "no evidence" and n_states == 1 and self.effects.empty
        if is_plain and power.arms_may_be_equal(self.log):
            lines += ["The log cannot tell the arms apart either."]
        if not self.fit.converged:
            lines += ["The search did not converge."]
        return lines if self.intervals is None else lines + _undetermined(self.intervals)

    def _tables(self) -> dict[str, pd.DataFrame]:
        by_arm = pd.Series(self.log.rewards).groupby(self.log.arms).agg(["mean", "count"])
        by_arm = by_arm.reindex(range(self.law.n_arms)).fillna({"count": 0})
        if self.fit.switching or self.intervals is not None:
            tables = self._parameters(by_arm["count"].to_numpy() == 0)
        else:
            columns = {"mean": by_arm["mean"].map(with_interval), "rewards": by_arm["count"]}
            tables = {"Mean rewards in the log": pd.DataFrame(columns).set_axis(self.law.arm_names)}
        if len(self.effects):
            ranges = self.effects.groupby("column", sort=False).agg(_extremes)
            tables["The lowest and the highest mean reward, by context"] = ranges.T
        return tables

    def _parameters(self, is_unpulled: np.ndarray) -> dict[str, pd.DataFrame]:
        law, states = self.law, list(self.law.state_names)
        rows: Any = zip(np.append(self.fit.bandit.transitions, law.means), strict=True)
        if self.intervals is not None:
            rows = self.intervals.loc[["transition", "mean"], ["estimate", "low", "high"]].values
        cells = np.array([with_interval(*row) for row in rows], dtype=object)
        transitions, means = np.split(cells, [len(states) ** 2])
        means = means.reshape(len(states), -1).T
        means[is_unpulled] = with_interval(math.nan)
        note = "" if self.intervals is None else ", with 95% intervals"
        tables = {}
        if len(states) > 1:
            square = pd.DataFrame(transitions.reshape(len(states), -1), states, states)
            tables[f"Transitions from row to column, for each step{note}"] = square
        if self.family != "known":
            tables[f"Mean rewards{note}"] = pd.DataFrame(means, law.arm_names, states)
        if (spreads := self._spreads()).max(axis=1).gt(1.3 * spreads.min(axis=1)).any():
            tables["Standard deviations"] = spreads.map(with_interval)
        return tables

    def _spreads(self) -> pd.DataFrame:
        """Return each arm's standard deviation in each state, unless its mean already says that."""
        log, law = self.log, self.law
        if getattr(law, "n_outcomes", math.inf) <= 2 or self.family == "known":
            return pd.DataFrame()
        weights = smooth_beliefs(self.fit.bandit, log.replace(rows=np.arange(len(log))))
        squares = (log.rewards[:, None] - law.means_given(log.arms, log.offsets)) ** 2
        arms = np.take(law.arm_names, log.arms)
        totals, counts = (
            pd.DataFrame(weights * each, columns=law.state_names).groupby(arms).sum()
            for each in (squares, log.recorded()[:, None])
        )
        return (totals / counts) ** 0.5


def _extremes(means: Any) -> str:
    texts = []
    for column, value in means.idxmin(), means.idxmax():
        place = rounded(value) if isinstance(value, float) else value
        texts += [f"{rounded(means[column, value])} (at {place})"]
    return " to ".join(texts)


def _undetermined(intervals: pd.DataFrame) -> list[str]:
    words = {"transition": "the transitions out of {}"}
    words |= dict.fromkeys(["mean", "deviation", "chance"], "what {1} pays in {0}")
    found = [
        words[kind].format(state, repr(of.rpartition(" pays ")[0] if kind == "chance" else of))
        for kind, state, of in intervals.index[~intervals["determined"]]
        if kind != "initial"
    ]
    unknown = list(dict.fromkeys(found))
    if len(unknown) > 4:
        unknown[4:] = [f"{len(unknown) - 4:,} more"]
    return [f"The log cannot determine {listed(unknown)}."] if unknown else []
