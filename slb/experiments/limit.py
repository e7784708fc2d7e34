"""The least error that an unbiased estimate of P can have."""

from typing import Any

import numpy as np

from slb import _checks
from slb._checks import Seed
from slb.estimation.information import observed_information, require_within_limits, variances
from slb.model import SwitchingBandit, labels, require_bandit, require_identified
from slb.model.chain import stationary_distribution
from slb.policies.schedules import RoundRobin
from slb.simulation import simulate

LONG_RUN = 500_000


def cramer_rao(bandit: SwitchingBandit, steps: int, *, arms: Any = None, seed: Seed) -> float:
    """Return the Cramér–Rao limit on the root-mean-square Frobenius error of an estimate of P.

    It is the limit for a round-robin log of `steps` steps over `arms`, by default all. The
    information per step is measured on one run of 500,000 steps, which `seed` draws; another seed
    typically moves the result by about 1%. Zeros of P are taken as known. At most 37 states.

    Examples
    --------
    >>> import slb
    >>> round(slb.cramer_rao(slb.listener_bandit(), 20_000, seed=0), 2)
    0.01
    """
    require_bandit(bandit)
    steps, observations = _checks.whole_number("steps", steps), bandit.observations
    chosen = labels.arm_subset(arms, observations.arm_names)
    require_within_limits(observations.n_states, LONG_RUN)
    require_identified(observations, chosen)
    stationary = stationary_distribution(bandit.transitions)
    stationary_start = SwitchingBandit(bandit.transitions, observations, stationary)
    run = simulate(stationary_start, RoundRobin(arms), LONG_RUN, seed=seed)
    likelihoods = observations.likelihoods(run.arms, observations.read(run.rewards))
    information, _ = observed_information(bandit.transitions, likelihoods, np.arange(LONG_RUN) == 0)
    variance = variances(information, bandit.transitions > 0)
    if variance is None:
        raise ValueError(
            f"{LONG_RUN:,} steps say too little about some row of P to measure the limit: a state "
            f"is rare (the stationary distribution is {stationary.round(6)}), or hard to tell apart"
        )
    return float(np.sqrt(variance.sum() * LONG_RUN / steps))
