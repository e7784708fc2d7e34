"""`recommend`: split a log, fit and tune on one part, and test the winners on the other."""

from __future__ import annotations

import html
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from slb import _checks
from slb._checks import BoolArray, FloatArray
from slb._support.progress import Progress, Report, one_blas_thread
from slb._support.words import listed, with_interval
from slb.experiments.replay import pull
from slb.logs.deployment import RunningPolicy
from slb.logs.evaluating import tables
from slb.logs.evaluating.assumptions import weights_of
from slb.logs.evaluating.evaluate import Evaluation, tested_log
from slb.logs.evaluating.in_context import choices_in_context, needed_context
from slb.logs.fit import checked_context, rough_models
from slb.logs.reading.read import require_readable
from slb.model import SwitchingBandit, labels
from slb.model.log import Log, checked_log
from slb.policies import BeliefOracle, DiscountedGreedy, FadingBelief, FixedRanking
from slb.policies.assuming import bind

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CANDIDATES = {  # from the simplest
    "best fixed arm": "always pulls the first arm on offer of {arms}",
    "best arm for the context": "pulls the best arm for the context, and ignores the state",
    "fading average": "pulls the arm whose recent rewards are best",
    "belief": "tracks the hidden state, and pulls the best arm for it",
    "fading belief": "tracks the hidden state, and corrects the model by its recent errors",
}
MANY_SEQUENCES = 20  # with fewer, each sequence is cut in half
MIN_REWARDS = 10  # of an arm in each part, for the candidates to use it
STRICTER = 1.3  # times the usual margin, since several candidates each have a try at passing
TUNING_STEPS = 30_000  # at least; a short log is filled in several times


@dataclass(frozen=True, eq=False, repr=False)
class Advice:
    """What `recommend` returns. Printed or shown, it says what to do, or why the log cannot say.

    Attributes
    ----------
    text : str
        The advice in words.
    table : DataFrame or None
        `evaluate`'s table for the candidates, on the test part. None if the log cannot test them.
    name : str or None
        The row to deploy. None if nothing should change, or if the log cannot say.
    policy : RunningPolicy or None
        That candidate, exactly as it was tested.
    """

    text: str
    table: pd.DataFrame | None = None
    name: str | None = None
    policy: RunningPolicy | None = None

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each candidate's gain over the log with its 95% interval, and return the axes."""
        from slb.plots.curves import gains  # Matplotlib is slow to import

        if self.table is None:
            raise ValueError(f"there is nothing to plot. {self.text}")
        return gains(self.table, self.name, ax)

    def _shown(self) -> pd.DataFrame:
        assert self.table is not None
        columns = {
            "reward": self.table.values[:, :3],
            "gain over the log": self.table.values[:, 3:6],
        }
        cells = {name: [with_interval(*row) for row in rows] for name, rows in columns.items()}
        return pd.DataFrame(cells, list(self.table.index))

    def __repr__(self) -> str:
        return self.text if self.table is None else f"{self.text}\n\n{self._shown()}"

    def _repr_html_(self) -> str:
        table = "" if self.table is None else self._shown().to_html(border=0)
        text = html.escape(self.text).replace("\n", "</p><p>")
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{text}</p>{table}</div>'


def recommend(log: pd.DataFrame, context: Sequence[str] = (), *, seed: int = 0) -> Advice:
    """Say whether some other policy would earn more than the one that made the log.

    The log must first pass the tests of `evaluate`. It is then cut in two: alternate sequences or,
    if there are under 20, the halves of each. The first part fits a model, and tunes up to five
    candidates: the best fixed arm, the best arm for the context, a fading average, the belief
    policy and the fading belief. The second part evaluates them. Among those that clearly gain, the
    advice is the simplest that is not clearly worse than the best. The two fading policies learn
    what each new person pays.

    Parameters
    ----------
    log : DataFrame
        The table from `read_log`, with a ``propensity`` column.
    context : list of str
        Columns that are known before each pull, as for `fit_model`.
    seed : int
        For the fits, and for filling in rewards.

    Returns
    -------
    Advice

    Examples
    --------
    >>> import pandas as pd, slb
    >>> run = slb.simulate(slb.listener_bandit(), slb.policies.EpsilonGreedy(1), 10_000, seed=0)
    >>> log = pd.DataFrame({"arm": run.arms, "reward": run.rewards, "propensity": 1 / 4})
    >>> advice = slb.recommend(log)
    >>> arm = advice.policy.choose(sequence="ann")
    >>> advice.policy.learn(arm, 1, sequence="ann")
    """
    if not isinstance(log, pd.DataFrame):
        raise TypeError(f"log must be the table from read_log, not a {type(log).__name__}")
    seed = _checks.whole_number("seed", seed, low=0)
    steps = checked_log(require_readable(log))
    checked_context(steps, context)
    if len(steps.arm_names) == 1:
        return Advice("There is only one arm, so there is nothing to choose.")
    try:
        steps = tested_log(log)
    except ValueError as obstacle:
        return Advice(f"This log cannot say what to do.\n{obstacle}")

    is_train = _first_part(steps)
    counts = [np.bincount(steps.arms, steps.recorded() & part) for part in (is_train, ~is_train)]
    is_common = np.minimum(*counts) >= MIN_REWARDS
    if is_common.sum() < 2:
        return Advice(
            "This log cannot say what to do.\nIt is too short: each half needs two arms with "
            f"{MIN_REWARDS} rewards or more. Keep on logging."
        )
    steps = _without_rare_arms(steps, is_common)
    train, test = steps[is_train], steps[~is_train]
    bandit, one_state = rough_models(train, context, seed)
    with Progress(None, "steps") as report, one_blas_thread():
        finalists = _tuned(train, bandit, one_state, seed, report)
        evaluation = Evaluation(finalists, test, bandit.observations, seed, report)

    table, name = evaluation.table(), _simplest_winner(evaluation)
    lines = [
        _conclusion(table, name, finalists["best fixed arm"].arms),
        f"The candidates were tuned on {len(train):,} steps, and tested on {len(test):,} others.",
    ]
    if rare := [repr(arm) for arm in np.array(steps.arm_names)[~is_common].tolist()]:
        lines += [f"They avoid the arms with too few rewards to judge: {listed(rare[:10])}."]
    if name is None:
        return Advice("\n".join(lines), table)
    if needed := needed_context(finalists[name]):
        lines += [f"At each step, give choose the context: {listed([*map(repr, needed)])}."]
    as_logged = {labels.label(arm): arm for arm in log["arm"].dropna().unique().tolist()}
    every_arm = [as_logged[arm] for arm in steps.arm_names]
    common = list(itertools.compress(every_arm, is_common))
    policy = RunningPolicy(
        finalists[name], getattr(finalists[name], "bandit", bandit), every_arm, common
    )
    return Advice("\n".join(lines), table, name, policy)


def _first_part(log: Log) -> BoolArray:
    """Mark the steps for fitting and tuning."""
    bounds, sequence = log.bounds(), log.starts.cumsum() - 1
    if log.starts.sum() >= MANY_SEQUENCES:
        return sequence % 2 == 0
    return np.arange(len(log)) < (bounds[sequence] + bounds[sequence + 1]) / 2


def _without_rare_arms(log: Log, is_common: BoolArray) -> Log:
    """Take the rare arms off offer, wherever there is another."""
    if is_common.all():
        return log
    offered = log.offered()
    common = offered & is_common
    return log.replace(available=np.where(common.any(axis=1, keepdims=True), common, offered))


def _tuned(
    train: Log, bandit: SwitchingBandit, one_state: SwitchingBandit, seed: int, report: Report
) -> dict[str, Any]:
    """Return the policy of each kind that earns most when it pulls on the filled-in log."""
    law, seen = bandit.observations, train.with_rewards()
    weights, n_arms = weights_of(seen, seen.arms), law.n_arms
    totals = np.bincount(seen.arms, weights * seen.rewards, n_arms) + seen.rewards.mean()
    means = pd.Series(totals / (np.bincount(seen.arms, weights, n_arms) + 1), law.arm_names)
    optimisms = seen.rewards.std() * np.array([0, 0.25, 1])
    settings = list(itertools.product([0.6, 0.8, 0.9, 0.97, 0.995], [1, 4, 16], optimisms))
    grids: dict[str, list[Any]] = {
        "best fixed arm": [FixedRanking(list(means.sort_values(ascending=False).index))],
        "fading average": [
            DiscountedGreedy(
                discount, prior=(means + optimism).clip(*law.reward_range), weight=weight
            )
            for discount, weight, optimism in settings
        ],
    }
    if bandit.context:
        grids["best arm for the context"] = [BeliefOracle(one_state)]
    if law.n_states > 1:
        grids["belief"] = [BeliefOracle(bandit)]
    if law.n_states > 1 or bandit.context:
        grids["fading belief"] = [
            FadingBelief(bandit, discount, weight=weight, optimism=optimism)
            for discount, weight, optimism in settings
        ]
    train = tables.excerpt(train)
    count = min(1 + TUNING_STEPS // len(train), 8)
    filled = list(itertools.islice(tables.filled_tables(train, seed, bandit), count))

    def earnings(grid: list[Any], table: FloatArray) -> list[float]:
        if needed_context(grid[0]):
            chosen = choices_in_context(grid, train, table)
            return [table[np.arange(len(table)), arms].sum() for arms in chosen]
        return [pull(bind(policy, law), table, train, report, seed).sum() for policy in grid]

    def best(grid: list[Any]) -> Any:
        return grid[np.sum([earnings(grid, table) for table in filled], axis=0).argmax()]

    return {name: best(grids[name]) for name in CANDIDATES if name in grids}


def _simplest_winner(evaluation: Evaluation) -> str | None:
    table = evaluation.table()
    winners = table[table["gain"] > STRICTER * (table["gain"] - table["gain_low"])]
    if winners.empty:
        return None
    against_best = evaluation.table(against=str(winners["gain"].idxmax()))
    return next(name for name in winners.index if against_best["gain_high"][name] >= 0)


def _conclusion(table: pd.DataFrame, name: str | None, ranking: list[str]) -> str:
    row: Any = table.loc[name or str(table["gain"].idxmax())]
    gain = with_interval(row["gain"], row["gain_low"], row["gain_high"])
    if name is None:
        return (
            "Change nothing. No candidate is clearly better than the policy that made the log.\n"
            f'The best gain per step, with its 95% interval, is {gain}, for "{row.name}". '
            "Several candidates are tried, so an interval must be well above zero. If a gain in "
            "that range would matter, a longer log can settle it."
        )
    what = CANDIDATES[name].format(arms=listed([repr(arm) for arm in ranking[:5]]))
    reward = with_interval(row["reward"], row["low"], row["high"])
    return (
        f'Use "{name}", which {what}.\nDeployed, it should earn {reward} per step, a gain of '
        f"{gain} over the log. The ranges are 95% intervals, if each reward is known before the "
        "next pull. No other candidate is clearly better."
    )
