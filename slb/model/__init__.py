"""The problem: what each arm pays in each state, and how the state moves."""

from slb.model.bandit import SwitchingBandit, require_bandit
from slb.model.chain import normalise_rows
from slb.model.continuous import ContinuousModel
from slb.model.discrete import ObservationModel, require_outcomes
from slb.model.law import (
    Arms,
    Likelihoods,
    RewardLaw,
    checked_steps,
    require_identified,
    require_law,
)
