"""Built-in policies, and the driver that plays their episodes: simulated, replayed or live.

A policy is a dataclass of settings. Its `_episodes` is a generator that reads like its pseudocode.
"""

import copy
import math
import warnings
from typing import Any, Self

import numpy as np

from slb import _checks
from slb._checks import BoolArray, FloatArray
from slb._support.progress import Report, no_report
from slb._support.words import counted
from slb.model import Arms, require_law
from slb.model.coding import MISSING
from slb.running.arm_order import LiveArms
from slb.running.rules import (
    FOREVER,
    Episodes,
    Generator,
    History,
    Rule,
    best_arm,
    uses_likelihoods,
    with_likelihoods,
)

METHODS = ("start", "act", "update")


class Policy:
    """A built-in policy. `simulate` compiles its rules; the three methods run them in Python."""

    respects_available = False  # true if its rule pulls the arm of the highest `value`

    def __post_init__(self) -> None:
        """Check the settings."""

    def _episodes(self, observations: Any, horizon: int, log: History, rng: Generator) -> Episodes:
        """Yield a rule and how many steps to play it. On resuming, `log` holds those steps.

        What is yielded may depend on the log and on `rng`, but not on what earlier rules hold now.
        """
        raise NotImplementedError

    def _model(self, offered: Arms) -> Any:
        """Return the law through which this policy reads rewards."""
        return offered

    def start(self, observations: Arms, horizon: int, rng: Generator) -> None:
        """Begin a run, forgetting any earlier one. The run may go on past `horizon`."""
        require_law("observations", observations, Arms)
        if not isinstance(rng, Generator):
            raise TypeError(f"rng must come from numpy.random.default_rng(seed), not be {rng!r}")
        self._run = LiveRun(self, observations, _checks.whole_number("horizon", horizon), rng)

    def act(self) -> int:
        """Return the position of the arm to pull. Each call is one step."""
        return self._started().act()

    def update(self, arm: int | str, reward: float) -> None:
        """Learn from the reward of the oldest step that has none yet. NaN says that it was lost."""
        self._started().update(arm, reward)

    def __getattr__(self, name: str) -> Any:
        # This is not a property, so that a subclass remains free to set a `belief` of its own.
        if name != "belief":
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        belief = self._run.belief() if "_run" in vars(self) else None
        if belief is None:
            raise AttributeError(f"{type(self).__name__} keeps no belief, or has none yet")
        return belief

    def _started(self) -> "LiveRun":
        if "_run" not in vars(self):
            raise RuntimeError(f"call start(observations, horizon, rng) on {self!r} first")
        return self._run

    def __copy__(self) -> Self:
        """Even a shallow copy has a run of its own."""
        duplicate = changed(self)
        if "_run" in vars(self):
            duplicate._run = copy.deepcopy(self._run)
        return duplicate


def changed(policy: Any, /, **settings: Any) -> Any:
    """Return a policy with no run, checked afresh: compiled code trusts its settings."""
    duplicate = object.__new__(type(policy))
    vars(duplicate).update(vars(policy) | settings)
    vars(duplicate).pop("_run", None)
    duplicate.__post_init__()
    return duplicate


def is_built_in(policy: Any) -> bool:
    """Whether a policy is just its episodes: none of its three methods has been replaced."""
    kept = (getattr(type(policy), name, None) is getattr(Policy, name) for name in METHODS)
    return isinstance(policy, Policy) and all(kept) and not vars(policy).keys() & METHODS


def checked(policy: Policy, offered: Arms) -> tuple[Policy, Any]:
    """Return a copy of a policy with its settings checked, and the law that it reads rewards by."""
    policy = changed(policy)
    return policy, policy._model(offered)


class Driver:
    """Says which rule a policy plays, and until when.

    A generator cannot be copied, and does not survive an error. But it is fixed by the log and by
    the state of `rng` each time that it resumed. So those are kept, and it is rebuilt if needed.
    """

    def __init__(
        self,
        policy: Policy,
        offered: Arms,
        horizon: int,
        rng: Generator,
        capacity: int = 0,
        report: Report = no_report,
    ) -> None:
        self.policy, self.law = checked(policy, offered)
        self.horizon, self.rng = horizon, rng
        self.log = History(self.law, capacity, report)
        self.resumed: list[tuple[int, Any]] = []
        self.episodes: Episodes | None = None
        self.end: float = 0

    def current_rule(self) -> Rule:
        """Begin the next episode if this one is over."""
        while self.log.time >= self.end:
            episodes, self.episodes = self.episodes, None  # in case the generator raises
            episodes = episodes or self._rebuilt()
            moment = self.log.time, self.rng.bit_generator.state
            if (episode := next(episodes, None)) is None:
                name = type(self.policy).__name__
                raise ValueError(f"{name} has no episode for step {self.log.time}")
            self.rule, self.length = episode[0], float(np.ceil(episode[1]))
            self.resumed.append(moment)
            self.episodes, self.end = episodes, self.log.time + self.length
        return self.rule

    def _rebuilt(self) -> Episodes:
        episodes = self.policy._episodes(self.law, self.horizon, self.log, self.rng)
        now = self.log.time, self.rng.bit_generator.state
        try:
            for moment in self.resumed:
                self.log.time, self.rng.bit_generator.state = moment
                next(episodes)
        finally:
            self.log.time, self.rng.bit_generator.state = now
        return episodes

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"episodes": None}


class LiveRun:
    """Plays a policy one call at a time. Rewards may lag behind the pulls, but keep their order."""

    def __init__(self, policy: Policy, offered: Arms, horizon: int, rng: Generator) -> None:
        self.driver = Driver(policy, offered, horizon, rng)
        self.arms = LiveArms(offered, self.driver.law)
        values = getattr(self.driver.law, "reward_values", np.empty(0)).tolist()
        self.outcome_of = {value: outcome for outcome, value in enumerate(values)}
        self.pulls = self.steps = self.rewards = 0
        self.driver.current_rule()

    def act(self, available: BoolArray | None = None) -> int:
        rule, rng = self._rule_for_next_pull(), self.driver.rng
        if available is None:
            arm = getattr(rule, "act_live", rule.act)(self.pulls, rng)
        else:
            arm = best_arm(rule, len(available), available, rng)
        self.pulls += 1
        return self.arms.for_act(arm)

    def belief(self) -> FloatArray | None:
        rule = self._rule_for_next_pull()
        belief = getattr(getattr(rule, "tracker", rule), "belief", None)
        return None if belief is None else belief.copy()

    def _rule_for_next_pull(self) -> Any:
        """The state has moved on at each pull whose reward is still to come, so the belief does."""
        rule: Any = self._rule()
        if self.pulls == self.steps or not hasattr(rule, "tracker"):
            return rule
        moves = np.linalg.matrix_power(rule.tracker.transitions, self.pulls - self.steps)
        return rule._replace(tracker=rule.tracker._replace(belief=rule.tracker.belief @ moves))

    def update(self, arm: Any, reward: float, offsets: FloatArray | None = None) -> None:
        law, log = self.driver.law, self.driver.log
        try:
            reward = float(reward)
            outcome = self.outcome_of.get(reward)
            if outcome is None or offsets is not None:
                if math.isinf(reward):
                    raise ValueError("a reward must be finite")
                read = law.read(np.array([reward]), "the reward is")
                outcome = int(read[0]) if self.outcome_of and offsets is None else MISSING
            arm = self.arms.for_update(arm)
        except (TypeError, ValueError) as error:
            raise ValueError(f"cannot update({arm!r}, {reward!r}): {error}") from None

        rule, lost = self._rule(), math.isnan(reward)
        if outcome == MISSING and uses_likelihoods(rule):  # so it is not in the rule's table
            table = np.ones((law.n_arms, 1, rule.likelihoods.shape[2]))  # type: ignore[attr-defined]
            if not lost:
                table *= law.likelihoods(np.array([arm]), read, offsets).table
            with_likelihoods(rule, table).update(self.rewards, arm, 0, reward, self.driver.rng)
        elif not lost:
            rule.update(self.rewards, arm, outcome, reward, self.driver.rng)
        self.steps, self.rewards = self.steps + 1, self.rewards + (not lost)
        self.pulls = max(self.pulls, self.steps)  # a step can also come from an old log
        if self.driver.end < FOREVER:  # otherwise no episode will ever read the log
            log.append(arm, outcome, reward)

    def _rule(self) -> Rule:
        driver = self.driver
        if driver.log.time >= driver.end:
            try:
                driver.current_rule()
            except Exception as error:
                driver.end = driver.log.time + driver.length
                warnings.warn(
                    f"{type(driver.policy).__name__} could not refit at step {self.steps}, so it "
                    f"carries on as it was for {counted(int(driver.length), 'step')}: {error}",
                    stacklevel=4,
                )
            if driver.end == FOREVER:
                driver.log.resize(0)
        return driver.rule
