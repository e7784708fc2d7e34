"""Playing a user's own policy, with errors that say where it went wrong."""

import copy
import dataclasses
from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from slb.model import RewardLaw
from slb.model.labels import Position
from slb.running.driver import METHODS, Policy
from slb.running.rules import FOREVER, Episodes, Generator, History

WHOLE_NUMBERS = int, np.integer
READ_ONLY_ADVICE = (
    "Your code changes an array that it was given. Write `b = b * e` in place of `b *= e`, "
    "or start from a copy, as in `b = b.copy()`"
)


class AnyPolicy(Protocol):
    """The three methods that make any object a policy."""

    def start(self, observations: Any, horizon: int, rng: Generator) -> None:
        """Begin a run."""

    def act(self) -> int:
        """Choose an arm."""

    def update(self, arm: int, reward: float) -> None:
        """Learn from what the arm paid."""


def require_named_policies(policies: Any) -> None:
    """Refuse what is not a dict from names to policies."""
    if not (isinstance(policies, Mapping) and policies):
        raise TypeError(f'policies must be a dict such as {{"name": policy}}, not {policies!r}')
    for name, policy in policies.items():
        if not isinstance(name, str):
            raise TypeError(f"the names of policies must be strings, not {name!r}")
        require_policy(policy, f"policy {name!r}")


def require_policy(policy: Any, name: str = "policy") -> None:
    """Refuse an object that lacks one of the three methods."""
    if isinstance(policy, type):
        raise TypeError(f"{name} is the class {policy.__name__}: pass {policy.__name__}(…) instead")
    for method in METHODS:
        if not callable(getattr(policy, method, None)):
            raise TypeError(
                f"{name} has no {method}() method: {describe(policy)} needs "
                "start(observations, horizon, rng), act() and update(arm, reward)"
            )


def fresh_copy(policy: AnyPolicy) -> AnyPolicy:
    """Return a copy that shares nothing with `policy`, so that runs are independent."""
    try:
        return copy.deepcopy(policy)
    except Exception as error:
        raise TypeError(
            f"each run needs a fresh copy of {type(policy).__name__}, but it cannot be copied "
            f"({error}): create such things in start(), not in __init__()"
        ) from error


def describe(policy: Any) -> str:
    """Return a policy's repr or, if it has none of its own, its class and attributes."""
    kind, settings = type(policy), getattr(policy, "__dict__", {})
    # A subclass of a built-in policy inherits a repr that knows nothing of its own settings.
    inherited = isinstance(policy, Policy) and "__repr__" not in vars(kind)
    if kind.__repr__ is not object.__repr__ and not inherited:
        return repr(policy)
    public = (f"{name}={value!r}" for name, value in settings.items() if not name.startswith("_"))
    return f"{kind.__name__}({', '.join(public)})"


@dataclasses.dataclass
class CustomPolicy(Policy):
    """Adapts a three-method policy to a built-in one, whose single episode plays a fresh copy."""

    policy: AnyPolicy
    in_place: bool = False  # play the policy itself, so that what a run leaves in it can be seen

    def _episodes(
        self, observations: RewardLaw, horizon: int, log: History, rng: Generator
    ) -> Episodes:
        player = self.policy if self.in_place else fresh_copy(self.policy)
        yield CustomRule(player, observations, horizon, rng), FOREVER


class CustomRule:
    """Adapts a three-method policy to a rule."""

    def __init__(
        self, policy: AnyPolicy, observations: RewardLaw, horizon: int, rng: Generator
    ) -> None:
        self.policy, self.name, self.n_arms = policy, type(policy).__name__, observations.n_arms
        self.positions = list(map(Position, range(self.n_arms)))
        try:
            policy.start(observations, horizon, rng)
        except Exception as error:
            raise self._failure("start", "before step 0", error) from error

    def act(self, t: int, rng: Generator) -> int:
        try:
            arm: Any = self.policy.act()
        except Exception as error:
            raise self._failure("act", f"at step {t}", error) from error
        whole = isinstance(arm, WHOLE_NUMBERS) and type(arm) is not bool
        if not (whole and 0 <= int(arm) < self.n_arms):
            advice = ". Is a return statement missing?" if arm is None else ""
            raise ValueError(
                f"{self.name}.act() returned {arm!r} at step {t}, but an arm is an integer "
                f"from 0 to {self.n_arms - 1}{advice}"
            )
        return int(arm)

    def update(self, t: int, arm: int, outcome: int, reward: float, rng: Generator) -> None:
        try:
            self.policy.update(self.positions[arm], float(reward))
        except Exception as error:
            place = f"at step {t}, given arm {arm} and reward {reward:g}"
            raise self._failure("update", place, error) from error

    def _failure(self, method: str, place: str, error: Exception) -> RuntimeError:
        advice = f". {READ_ONLY_ADVICE}" if str(error).endswith("is read-only") else ""
        return RuntimeError(f"{self.name}.{method}() raised {error!r} {place}{advice}")
