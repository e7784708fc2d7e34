"""Predicting rewards from the filtered belief."""

import numpy as np
from numpy.typing import ArrayLike

from slb import _checks
from slb._checks import FloatArray
from slb.inference.filter import filter_beliefs
from slb.model import SwitchingBandit, require_bandit
from slb.model.log import Log


def predict_rewards(
    bandit: SwitchingBandit,
    arms: ArrayLike | Log,
    rewards: ArrayLike | None = None,
    *,
    lengths: ArrayLike | None = None,
    sequences: ArrayLike | None = None,
    ahead: int = 1,
) -> FloatArray:
    """Return every arm's expected reward at step t + `ahead`, given steps 0 to t.

    The other arguments are those of `filter_beliefs`. The result has shape (T, I), and its row t
    is fₜ P^`ahead` μ. So with ``ahead=1``, the last row is the forecast for the next pull.

    Examples
    --------
    >>> import slb
    >>> slb.predict_rewards(slb.listener_bandit(), ["dance", "dance"], [1, 1])[-1].round(2)
    array([0.3 , 0.2 , 0.77, 0.4 ])
    """
    require_bandit(bandit)
    ahead = _checks.whole_number("ahead", ahead, low=0, high=_checks.MAX_STEPS)
    filtered = filter_beliefs(bandit, arms, rewards, lengths=lengths, sequences=sequences)
    _checks.require_memory("this prediction", len(filtered) * bandit.observations.n_arms)
    return filtered @ (
        np.linalg.matrix_power(bandit.transitions, ahead) @ bandit.observations.means
    )
