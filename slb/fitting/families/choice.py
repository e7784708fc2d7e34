"""The families by name, and how ``family="auto"`` chooses one."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from slb.fitting.families import Family
from slb.fitting.families.binned import Binned
from slb.fitting.families.categorical import Categorical, NearestValue
from slb.fitting.families.gaussian import Gaussian
from slb.fitting.offsets import residuals
from slb.model.log import Log

FAMILIES: dict[str, Callable[[Log], Family]] = {
    "categorical": Categorical.for_rewards,
    "gaussian": Gaussian,
    "binned": Binned,
}
FEW_VALUES = 5


def make_family(name: str, log: Log, context: Sequence[pd.Series] = ()) -> tuple[str, Family]:
    """Return a family and its name. The model of ``"auto"`` can read any reward."""
    if name in FAMILIES:
        return name, FAMILIES[name](log)
    if name != "auto":
        raise ValueError(f"family must be one of {[*FAMILIES, 'auto']}, not {name!r}")
    if pd.Series(log.rewards).nunique() <= FEW_VALUES:
        return "categorical", NearestValue.for_rewards(log)
    if _is_bell_shaped(log, context):
        with contextlib.suppress(ValueError):  # an arm is constant, or has an outlier
            return "gaussian", Gaussian(log)
    return "binned", Binned(log)


def _is_bell_shaped(log: Log, context: Sequence[pd.Series]) -> bool:
    """Whether the Gaussian is plainly safe. It would add states to fit a skew or a tail."""
    rewards = pd.Series(log.rewards).dropna()
    has_common_value = rewards.value_counts().max() > max(0.05 * len(rewards), 2)
    rest = pd.Series(residuals(log, log.rewards, context)).dropna()
    versions = [rest]
    if context:  # which bins follow only roughly, so look past any skew that lasting states add
        nearby = rest.groupby(log.arms[rest.index]).rolling(9, 1, center=True).mean()
        versions += [rest - nearby.droplevel(0)]
    scaled: Any = (each / each.groupby(log.arms[rest.index]).transform("std") for each in versions)
    return not has_common_value and any(abs(z.skew()) < 0.5 and z.kurt() < 1 for z in scaled)
