"""Running a policy on a model that is not the world's."""

import copy
import dataclasses
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from slb.model import Arms, RewardLaw, SwitchingBandit, labels, require_bandit, require_law
from slb.policies._base import InformedPolicy
from slb.running.arm_order import ArmOrder, LiveArms
from slb.running.custom import AnyPolicy, CustomPolicy, describe, require_policy
from slb.running.driver import Policy, changed, checked, is_built_in
from slb.running.rules import Generator


@dataclass
class Assuming:
    """Give any policy a misspecified or coarser observation model than the world's.

    The world pays as before, and regret is still measured by its means. A policy that was
    handed a whole bandit keeps that bandit's P. Arms and states with the same names in another
    order are matched by name. A built-in policy still runs compiled.

    Examples
    --------
    >>> import slb
    >>> bandit = slb.listener_bandit()
    >>> wrong = bandit.observations.perturb(0.1, seed=0)
    >>> policy = slb.policies.Assuming(wrong, slb.policies.SLEC(500))
    >>> len(slb.simulate(bandit, policy, 1_000, seed=0).arms)
    1000
    """

    observations: RewardLaw
    policy: AnyPolicy

    def __post_init__(self) -> None:
        require_law("observations", self.observations)
        require_policy(self.policy)
        if isinstance(self.policy, InformedPolicy):
            known = self.policy.bandit
            if known.observations is not self.observations:
                self.policy = changed(self.policy, bandit=_with_law(known, self.observations))

    def start(self, observations: RewardLaw, horizon: int, rng: Generator) -> None:
        """Begin a run, with the assumed model in place of the one offered."""
        self.__post_init__()
        self._arms = LiveArms(observations, self.observations)
        self.policy.start(self.observations, horizon, rng)

    def act(self) -> int:
        """Return the position of the arm to pull."""
        arms, arm = self._started(), self.policy.act()
        # An invalid arm is passed on as it is, so that the caller's error can show it.
        return arms.for_act(int(arm)) if arm in range(len(arms.names)) else arm

    def update(self, arm: int | str, reward: float) -> None:
        """Learn from the reward value that an arm paid."""
        self.policy.update(self._started().for_update(arm), reward)

    def __getattr__(self, name: str) -> Any:
        if name != "belief":
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return self.policy.belief  # type: ignore[attr-defined]

    def _started(self) -> LiveArms:
        if not hasattr(self, "_arms"):
            raise RuntimeError(f"call start(observations, horizon, rng) on {self!r} first")
        return self._arms

    def __copy__(self) -> Self:
        duplicate = changed(self, policy=copy.copy(self.policy))
        if hasattr(self, "_arms"):
            duplicate._arms = copy.deepcopy(self._arms)
        return duplicate

    def __repr__(self) -> str:
        return f"Assuming(observations={self.observations!r}, policy={describe(self.policy)})"


class BoundPolicy(NamedTuple):
    """A policy that is ready to play one bandit or table."""

    policy: Policy  # in the form of a built-in one
    offered: Any  # the model that it is handed at the start
    law: Any  # the model through which it reads rewards, which may be one that it holds
    order: ArmOrder  # between the actual arms and those of `law`


def bind(policy: Any, actual: Arms, *handed: Arms) -> BoundPolicy:
    """Prepare any policy for the `actual` arms. It is offered those, or else the `handed` model.

    `Assuming` is unwrapped, so that a built-in policy inside it still runs compiled.
    """
    models = [actual, *handed]
    while type(policy) is Assuming:
        policy = dataclasses.replace(policy)  # which checks it again
        models.append(policy.observations)
        policy = policy.policy
    if not is_built_in(policy):
        policy = CustomPolicy(policy)
    policy, law = checked(policy, models[-1])
    return BoundPolicy(policy, models[-1], law, ArmOrder(*models, law))


def runs_built_in(policy: Any) -> bool:
    """Whether a policy is a built-in one, alone or inside `Assuming`."""
    return runs_built_in(policy.policy) if type(policy) is Assuming else is_built_in(policy)


def _with_law(bandit: SwitchingBandit, law: RewardLaw) -> SwitchingBandit:
    """Return the bandit with another law, and its chain in the order of that law's states."""
    require_bandit(bandit)
    order = labels.places(law.state_names, bandit.observations.state_names)
    return SwitchingBandit(bandit.transitions[np.ix_(order, order)], law, bandit.initial[order])
