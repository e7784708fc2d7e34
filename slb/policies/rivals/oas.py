"""The paper's successor: unmix every step of the log, and plan for an optimistic chain."""

import itertools
import math
from dataclasses import KW_ONLY, dataclass

import numpy as np

from slb import _checks
from slb.estimation.unmixing import identifying_arms, unmix_steps
from slb.model import ObservationModel, normalise_rows, require_outcomes
from slb.policies._base import Policy
from slb.policies.planner import MIN_PROBABILITY, follow, plan_on_coarse_grid
from slb.policies.rivals.optimistic import candidate_distances, nearby
from slb.policies.schedules import Sweep
from slb.running.rules import Episodes, Generator, History


@dataclass
class OASUCRL(Policy):
    """Action-wise OAS-UCRL of Russo et al. (2025): know E, and learn P from the plan's own pulls.

    After a short opening it never explores. Each episode estimates P from the whole log, as
    ``estimate_transitions(method="steps")`` does, and follows the plan of an optimistic chain.

    It is written from the published abstract and descriptions, and departs from the original. That
    fits a chain for each action; here arms do not move the state, so all share one. That assumes
    that every observation can be unmixed; this pulls only the arms that identify the states alone,
    and refuses a model with none. It opens with Algorithm 1's sweeps, and each episode doubles the
    time. It plans on a coarse grid for the best of the estimate and five draws around it, within a
    radius far below the theory's. So the original's regret bound does not carry over.

    Parameters
    ----------
    exploration : int
        The steps of the opening; at least 2.
    optimism : float
        The constant in the confidence radius. With 0, no chains are drawn.

    Examples
    --------
    >>> import slb
    >>> run = slb.simulate(slb.listener_bandit(), slb.policies.OASUCRL(), 50_000, seed=0)
    >>> bool(run.rewards.mean() > 0.6)  # the best fixed arm earns 0.53
    True
    """

    _: KW_ONLY
    exploration: int = 100
    optimism: float = 0.1

    def __post_init__(self) -> None:
        self.exploration = _checks.whole_number("exploration", self.exploration, low=2)
        self.optimism = _checks.number("optimism", self.optimism)

    def _episodes(
        self, observations: ObservationModel, horizon: int, log: History, rng: Generator
    ) -> Episodes:
        model = require_outcomes(observations, "OAS-UCRL")
        if len(arms := identifying_arms(model)) == 0:
            raise ValueError(
                f"OAS-UCRL needs an arm that identifies the {model.n_states} states alone, and "
                "this model has none"
            )
        # In the plan, each other arm is a copy of the first of these that pays less.
        unusable = ~np.isin(np.arange(model.n_arms), arms)
        substitutes = np.where(unusable, arms[0], np.arange(model.n_arms))
        table = model.probabilities[:, substitutes]
        means = model.means[:, substitutes] - unusable * (np.ptp(model.means) or 1)
        yield Sweep(arms), self.exploration

        for episode in itertools.count(1):
            estimate = normalise_rows(unmix_steps(model, log.steps())[0])
            radius = self.optimism * math.sqrt(math.log(episode**3 / 0.05) / log.time)
            chains = (
                nearby(estimate, distance, rng).clip(MIN_PROBABILITY)
                for distance in candidate_distances(radius)
            )
            plans = (plan_on_coarse_grid(normalise_rows(P), table, means) for P in chains)
            yield follow(max(plans, key=lambda found: found.high).plan, past=log.steps()), log.time
