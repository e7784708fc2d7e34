"""Matching the arms of a policy's model to the arms of the bandit or table that it plays."""

import collections
import itertools
from typing import Any

import numpy as np

from slb.model import Arms, labels
from slb.model.labels import Position


class ArmOrder:
    """Translates positions between the `actual` arms and a model that may list them differently.

    Arms are matched by name. With several `models`, each is matched to the one before it, and the
    last is the policy's own.
    """

    def __init__(self, actual: Arms, *models: Arms) -> None:
        order = np.arange(actual.n_arms)
        for outer, inner in itertools.pairwise([actual, *models]):
            if inner.arm_names != outer.arm_names:
                order = order[labels.places(inner.arm_names, outer.arm_names)]
        self.names = actual.arm_names
        self.to_actual = list(map(Position, order))  # indexed by the model's position
        self.to_model = list(map(Position, np.argsort(order)))  # indexed by the actual position


class LiveArms(ArmOrder):
    """The same, for a user who takes arms from `act`, and gives them to `update` in any form."""

    def __init__(self, actual: Arms, model: Arms) -> None:
        super().__init__(actual, model)
        self.known = labels.positions_by_label(self.names)
        # Only numbered arms need this: `int(position)` has lost its mark, and looks like a label.
        is_numbered = labels.are_numbered(self.names)
        self.unanswered = collections.deque[int](maxlen=None if is_numbered else 0)

    def for_act(self, position: int) -> Position:
        """Return the actual position of the arm that the model has at `position`."""
        self.unanswered.append(self.to_actual[position])
        return self.to_actual[position]

    def for_update(self, arm: Any) -> Position:
        """Return the model's position of an actual arm."""
        if not isinstance(arm, Position):
            if self.unanswered and arm == self.unanswered[0]:
                labels.refuse_either(arm, self.names)
            if labels.label(arm) not in self.known:
                raise ValueError(f"there is no arm {arm!r}: the arms are {', '.join(self.names)}")
            arm = self.known[labels.label(arm)]
        if self.unanswered:
            self.unanswered.popleft()
        return self.to_model[arm]
