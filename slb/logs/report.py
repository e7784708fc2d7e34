"""A fit in words and tables: what was found, how sure that is, and what to try next."""

import html
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from slb._support.words import counted, decimal_places, listed, with_interval
from slb.inference.filter import forward, predicted_beliefs
from slb.inference.smoother import forward_backward
from slb.logs.verdict import alternatives, order
from slb.model import SwitchingBandit
from slb.model.log import Log

MANY_ARMS = 10


@dataclass
class Report:
    """What printing a `ModelFit` shows. Most fields are that fit's."""

    bandit: SwitchingBandit
    log: Log
    family: str
    verdict: str
    p_value: float
    converged: bool
    candidates: pd.DataFrame
    evidence: pd.DataFrame
    intervals: pd.DataFrame | None  # None if they would take long, or are not shown
    why_unidentified: str

    def __post_init__(self) -> None:
        self.law = self.bandit.observations
        sizes = counted(len(self.log.arms), "step"), counted(self.log.starts.sum(), "sequence")
        verdicts = {"switching": self._switching, "changing": self._changing}
        data = f'The log has {sizes[0]} in {sizes[1]}. The family is "{self.family}".'
        self.paragraphs = [verdicts.get(self.verdict, self._no_evidence)(), [data, *self._model()]]
        self.tables = self._tables()

    def text(self) -> str:
        tables = (f"\n{title}\n{table}" for title, table in self.tables.items())
        return "\n".join([*self.paragraphs[0], *self.paragraphs[1], *tables])

    def html(self) -> str:
        parts = [f"<p>{html.escape(' '.join(sentences))}</p>" for sentences in self.paragraphs]
        for title, table in self.tables.items():
            parts += [f"<p><b>{title}</b></p>", table.to_html(border=0, max_rows=40)]
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'

    def _p(self) -> str:
        return "p < 1e-10" if self.p_value < 1e-10 else f"p = {self.p_value:.2g}"

    def _switching(self) -> list[str]:
        margin = self.evidence["shortfall"].iloc[1:].min()
        lines = [
            f"Verdict: switching. The order of the rewards matters ({self._p()}).",
            f"The best model has {self.law.n_states} states, and its BIC is {margin:,.0f} better "
            "than that of any model without switching.",
        ]
        starts = self.log.starts
        likelihoods = self.law.likelihoods(self.log.arms, self.log.outcomes)
        passes = self.bandit.transitions, self.bandit.initial, likelihoods, starts
        predicted = predicted_beliefs(self.bandit, forward(*passes).beliefs, starts)
        smoothed = forward_backward(*passes).beliefs
        if alternatives.fading_average_does_as_well(self.log, smoothed, predicted):
            lines += [
                "But a fading average predicts the next reward about as well as these states do, "
                "so gradual change explains the log as well. Plot the rewards before you name "
                "the states."
            ]
        return lines

    def _changing(self) -> list[str]:
        lines = [
            f"Verdict: changing. The order of the rewards matters ({self._p()}), but no fitted "
            "model with two or more states captures how."
        ]
        bic, n_arms = self.evidence["bic"], self.law.n_arms
        if len(bic) == 1:
            lines += ["Only one state was tried: try more, with n_states."]
        elif self.log.starts.sum() > 1 and bic["fixed state"] < bic["no states"]:
            lines += ["The sequences differ. Try centring each one: subtract its mean reward."]
        if n_arms >= MANY_ARMS:
            lines += [
                f"Each state needs parameters for all {n_arms:,} arms. Try pooling the arms: give "
                "similar ones the same name."
            ]
        if self.family == "gaussian" or (self.family == "categorical" and self.law.n_outcomes > 5):
            lines += ['The family may not suit these rewards. Try family="binned".']
        elif self.family == "binned":
            lines += ['If it is the spread of the rewards that changes, try family="gaussian".']
        return [*lines, "The change may also be gradual, or need a longer log to be fitted."]

    def _no_evidence(self) -> list[str]:
        lines = [
            f"Verdict: no evidence that the order of the rewards matters ({self._p()}, where "
            f"the verdict needs less than {order.LEVEL}).",
            "That does not show that nothing changes.",
        ]
        is_found, low, high, spell = alternatives.smallest_detectable(self.log)
        digits = decimal_places(high - low)
        levels = f"{low:z.{digits}f} and {high:z.{digits}f}"
        switch = f"switches between {levels} about every {spell} steps"
        if is_found:
            lines += [
                f"In simulations with these arms, the test usually found a mean reward that "
                f"{switch}. It could miss a smaller change, or a much faster or slower one."
            ]
        elif high > low:
            lines += [
                f"In simulations with these arms, the test often missed even a mean reward that "
                f"{switch}. So this log says very little: collect a longer one."
            ]
        if alternatives.arms_may_be_equal(self.log):
            lines += ["The log cannot tell the arms apart either."]
        return lines

    def _model(self) -> list[str]:
        n_states, tried, lines = self.law.n_states, self.candidates.index, []
        if self.verdict != "switching" and n_states > 1:
            lines += [
                f"The fit's bandit has {n_states} states, but the log does not support its "
                "transitions, so they are not shown."
            ]
        elif len(tried) > 1:
            lines += [f"BIC chose {counted(n_states, 'state')}, from 1 to {tried[-1]}."]
            if n_states == tried[-1]:
                lines += ["More states might do better still: set n_states to try them."]
        if not self.converged:
            lines += ["The search did not converge."]
        if self.why_unidentified:
            reason = self.why_unidentified
            return [*lines, f"The log cannot determine any parameter of this model: {reason}."]
        if self.intervals is not None:
            return lines + _undetermined(self.intervals)
        if self.verdict == "switching":
            lines += ["Intervals are slow for a model of this size: summary() computes them."]
        return lines

    def _tables(self) -> dict[str, pd.DataFrame]:
        law, states = self.law, list(self.law.state_names)
        by_arm = pd.Series(self.log.rewards).groupby(self.log.arms).agg(["mean", "count"])
        if self.verdict != "switching" and self.intervals is None:
            columns = {"mean": by_arm["mean"].map(with_interval), "rewards": by_arm["count"]}
            return {"Mean rewards in the log": pd.DataFrame(columns).set_axis(law.arm_names)}

        rows: Any = zip(np.append(self.bandit.transitions, law.means), strict=True)
        if self.intervals is not None:
            rows = self.intervals.loc[["transition", "mean"], ["estimate", "low", "high"]].values
        cells = np.array([with_interval(*row) for row in rows], dtype=object)
        transitions, means = np.split(cells, [len(states) ** 2])
        means = means.reshape(len(states), -1).T
        means[by_arm["count"] == 0] = with_interval(math.nan)
        note = "" if self.intervals is None else ", with 95% intervals"
        tables = {f"Mean rewards{note}": pd.DataFrame(means, law.arm_names, states)}
        if len(states) == 1:
            return tables
        square = pd.DataFrame(transitions.reshape(len(states), -1), states, states)
        return {"Transitions from row to column, for each step of the log": square} | tables


def _undetermined(intervals: pd.DataFrame) -> list[str]:
    words = {"transition": "the transitions out of {}", "initial": "where sequences start"}
    words |= dict.fromkeys(["mean", "deviation", "chance"], "what {1} pays in {0}")
    found = [
        words[kind].format(state, repr(of.rpartition(" pays ")[0] if kind == "chance" else of))
        for kind, state, of in intervals.index[~intervals["determined"]]
    ]
    unknown = list(dict.fromkeys(found))
    if len(unknown) > 4:
        unknown[4:] = [f"{len(unknown) - 4:,} more"]
    return [f"The log cannot determine {listed(unknown)}."] if unknown else []
