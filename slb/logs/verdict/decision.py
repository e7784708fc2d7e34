"""The verdict. *Switching* is a hidden state that comes back, and that nothing visible explains.

1. If the order of the rewards does not matter, given the context, there is no evidence of change.
2. Otherwise visible causes are added to the model, one at a time, while they lower its BIC.
3. The log is switching if the model still needs states that come back, and order still matters.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from slb.fitting.search import Fit, Search, chosen, derivatives
from slb.logs.verdict.causes import ONE_WAY, Cause, guesses, quick_gain
from slb.logs.verdict.order import LEVEL, order_p_value

MAX_CAUSES = 2
SHARE_OF_LEAD = 0.1  # a cause is tried only if it explains this much of what the states do


class Verdict(NamedTuple):
    word: str
    p_value: float
    causes: list[Cause]
    fits: list[Fit]  # those to choose the model from. If states switch, they allow for the causes
    n_found: int | None = None  # the states of a second search, if there was one


def decide(
    search: Search, context: list[pd.Series], fits: list[Fit], second: Search | None
) -> Verdict:
    """Judge a log, given its fits with no causes. The first of them has one state.

    Too many or too few states can imitate a cause, or hide one. So if the user gave the states,
    they decide only the plain case, and a `second` search, which chooses its own, decides the rest.
    """
    p_value = order_p_value(search.baum_welch.steps, context)
    if p_value >= LEVEL:
        return Verdict("no evidence", p_value, [], fits)

    verdict = _states_or_causes(search, context, fits, p_value)
    is_plain = verdict.word == "switching" and not verdict.causes and chosen(fits).is_irreducible
    if second is None or is_plain:
        return verdict

    verdict = _states_or_causes(second, context, second.run(context), p_value)
    if verdict.word == "switching" and verdict.causes:
        fits = search.run(context + _columns(*verdict.causes))
    return verdict._replace(fits=fits, n_found=chosen(verdict.fits).n_states)


def _states_or_causes(
    search: Search, context: list[pd.Series], fits: list[Fit], p_value: float
) -> Verdict:
    """Take steps 2 and 3, for a log whose order matters."""
    log = search.baum_welch.steps
    causes: list[Cause] = []
    allowing, remaining = fits, p_value
    while remaining < LEVEL and len(causes) < MAX_CAUSES:
        best = chosen(allowing)
        needed = SHARE_OF_LEAD * min(allowing[0].bic - best.bic, len(log))
        if (cause := _likeliest_cause(allowing[0], needed)) is None:
            break
        tried = search.run(context + _columns(*causes, cause))
        rival, cost = chosen(tried), np.log(len(log))
        # Any curve helps states that fit only roughly. So a cause must replace some, or gain much.
        margin = 0 if rival.n_states < best.n_states else needed / 2
        if rival.comes_back and not best.comes_back:
            margin = (best.n_states - 1) ** 2 * cost  # BIC charged `best` for moves it never makes
        if best.bic - rival.bic - cause.searched * cost <= margin:
            break
        causes, allowing = [*causes, cause], tried
        remaining = order_p_value(log, context + _columns(*causes))

    if chosen(allowing).comes_back and remaining < LEVEL:
        return Verdict("switching", p_value, causes, allowing)
    if not causes and chosen(fits).n_states > 1 and chosen(fits).is_connected:
        return Verdict("changing", p_value, [ONE_WAY], fits)
    # A cause that leaves most of the evidence of order unexplained may be an accident.
    explains = remaining >= min(LEVEL, p_value**0.5)
    return Verdict("changing", p_value, causes if explains else [], fits)


def _columns(*causes: Cause) -> list[pd.Series]:
    return [pd.Series(each, name=cause.name) for cause in causes for each in cause.columns]


def _likeliest_cause(fit: Fit, needed: float) -> Cause | None:
    """Return the cause that most improves a fit of one state, if it gains what is `needed`."""
    log = fit.baum_welch.steps
    slope, curvature = derivatives(fit.baum_welch.family, fit.iterate.parameters, log)
    lowest, best, cost = fit.bic - needed, None, np.log(len(log))
    for cause in guesses(log, slope / np.sqrt(curvature.clip(min=curvature.mean() / 10) + 1e-300)):
        gain = max(quick_gain(log, 1.0 * column, slope, curvature) for column in cause.columns)
        if gain > needed + cost * (cause.searched + 0.5):
            score = fit.with_columns(_columns(cause)).bic + cause.searched * cost
            if score < lowest:
                lowest, best = score, cause
    return best
