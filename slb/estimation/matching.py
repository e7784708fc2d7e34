"""Hidden states have no order of their own, so an estimate is matched before it is scored."""

import numpy as np
import scipy

from slb import _checks
from slb.model import ContinuousModel, RewardLaw, SwitchingBandit, labels
from slb.model.discrete import require_outcomes, with_names_of


def match_states(estimate: SwitchingBandit, truth: SwitchingBandit) -> SwitchingBandit:
    """Return `estimate` laid out as `truth` is, so that their arrays can be subtracted.

    States are paired so as to minimise the squared distance between the two E, and take the
    truth's names. Reward values follow the truth's order, with probability zero for any that the
    estimate lacks. So do arms, if both models have the same names for them. Continuous models are
    paired by their means.

    Examples
    --------
    >>> import slb
    >>> truth = slb.listener_bandit()
    >>> backwards = slb.ObservationModel(truth.observations.probabilities[::-1], [0, 0.5, 1])
    >>> estimate = slb.SwitchingBandit(truth.transitions[::-1, ::-1], backwards)
    >>> slb.match_states(estimate, truth).transitions[0]
    array([0.94, 0.05, 0.01])
    """
    _checks.instance("estimate", estimate, SwitchingBandit)
    _checks.instance("truth", truth, SwitchingBandit)
    found, true = estimate.observations, truth.observations
    if found.means.shape != true.means.shape:
        raise ValueError(f"the states and arms of {estimate} cannot be paired with {truth}'s")
    arms = labels.places(true.arm_names, found.arm_names)
    continuous, context = found.coding is None, estimate.context
    if context:
        context = context._replace(coefficients=context.coefficients[:, arms])
    if continuous:
        target, table = true.means, found.means[:, arms]
    else:
        target = require_outcomes(true, "the truth of a discrete estimate").probabilities
        outcomes = true.read(found.reward_values, "the estimate has a reward that the truth lacks:")
        places = outcomes[:, None] == np.arange(true.n_outcomes)
        table = (found.probabilities @ places)[:, arms]
        context = context and context._replace(scores=context.scores @ places)

    overlap = target.reshape(len(target), -1) @ table.reshape(len(table), -1).T
    order = scipy.optimize.linear_sum_assignment(overlap, maximize=True)[1]  # = least distance
    law: RewardLaw
    if continuous:
        rows = [[found.distributions[s][arm] for arm in arms] for s in order]
        law = ContinuousModel(rows, state_names=true.state_names, arm_names=true.arm_names)
    else:
        law = with_names_of(true, table[order], true.reward_values)
    transitions = estimate.transitions[np.ix_(order, order)]
    return SwitchingBandit(transitions, law, estimate.initial[order], context)
