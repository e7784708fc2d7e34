"""A learner with no exploration phase: be greedy, and refit P by EM as the log grows."""

import math
from dataclasses import KW_ONLY, dataclass

from slb import _checks
from slb.estimation.em import TransitionEM, starting_transitions
from slb.inference.filter import track
from slb.model import RewardLaw, normalise_rows
from slb.policies._base import Policy
from slb.policies.greedy import greedy
from slb.running.rules import Episodes, Generator, History


@dataclass
class AnytimeLearner(Policy):
    """Be greedy from the first step, and refit P whenever the log has grown by 30%.

    It needs no horizon and no exploration phase. Each fit maximises the likelihood of the whole log
    from the last estimate, with half a pseudo-count on every transition, so it can keep to a local
    maximum. It is not in the paper, and its good results are measured, not proved.

    Parameters
    ----------
    random_pulls : float
        Step t pulls a random arm with probability `random_pulls` / √t. Without such pulls, a run
        can settle permanently on an arm that teaches it nothing.

    Examples
    --------
    >>> import slb
    >>> run = slb.simulate(slb.listener_bandit(), slb.policies.AnytimeLearner(), 50_000, seed=0)
    >>> float(run.rewards.mean().round(1))
    0.7
    """

    _: KW_ONLY
    random_pulls: float = 0.25

    def __post_init__(self) -> None:
        self.random_pulls = _checks.number("random_pulls", self.random_pulls)

    def _episodes(
        self, observations: RewardLaw, horizon: int, log: History, rng: Generator
    ) -> Episodes:
        estimate, likelihoods = starting_transitions(observations.n_states), None
        while True:
            rule = greedy(track(estimate, past=likelihoods), observations, self.random_pulls)
            yield rule, max(10, math.ceil(0.3 * log.time))

            likelihoods = log.likelihoods()
            em = TransitionEM(likelihoods, log.steps().starts, 0.5, report=log.check_cancelled)
            estimate = normalise_rows(em.optimise(estimate, tolerance=0.02).statistics)
