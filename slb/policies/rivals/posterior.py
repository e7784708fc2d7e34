"""Posterior sampling: draw a P that could have made the log, and plan as if it were true."""

import math
from dataclasses import KW_ONLY, dataclass

import numpy as np

from slb import _checks
from slb._checks import FloatArray
from slb.inference.smoother import sample_states
from slb.model import ObservationModel, normalise_rows, require_outcomes
from slb.policies._base import Policy
from slb.policies.planner import follow, plan_on_coarse_grid
from slb.running.rules import Episodes, Generator, History


@dataclass
class PSRL(Policy):
    """PSRL-POMDP of Jafarnia-Jahromi et al.: know E, and in each episode plan for a sampled P.

    The prior on each row of P is flat. It departs from the original in three ways. The posterior
    is sampled approximately, by a Gibbs sampler that carries on from its last draw. The plan is
    made on a coarse grid. And an episode lasts one step longer than the last or a tenth of the
    time so far, whichever is more, where the original takes the first and also stops when a
    count of visits doubles. So the original's regret bound does not carry over.

    Parameters
    ----------
    sweeps : int
        The Gibbs sampler's passes over the log before each episode.

    Examples
    --------
    >>> import slb
    >>> run = slb.simulate(slb.listener_bandit(), slb.policies.PSRL(), 10_000, seed=0)
    >>> float(run.rewards.mean().round(1))
    0.7
    """

    _: KW_ONLY
    sweeps: int = 10

    def __post_init__(self) -> None:
        self.sweeps = _checks.whole_number("sweeps", self.sweeps)

    def _episodes(
        self, observations: ObservationModel, horizon: int, log: History, rng: Generator
    ) -> Episodes:
        n_states, length = require_outcomes(observations, "PSRL").n_states, 0
        _checks.require_memory(f"PSRL over {horizon:,} steps", horizon * n_states)
        sample = rng.dirichlet(np.ones(n_states), n_states)
        while True:
            plan = plan_on_coarse_grid(sample, observations.probabilities, observations.means).plan
            length = max(length + 1, math.ceil(log.time / 10))
            yield follow(plan, past=log.steps()), length

            sample = sample_posterior(log, sample, self.sweeps, rng)


def sample_posterior(log: History, sample: FloatArray, sweeps: int, rng: Generator) -> FloatArray:
    """Starting from a P, draw in turn a path of states given P, and P given the path."""
    likelihoods, starts = log.likelihoods(), log.steps().starts
    uniform = np.ones(len(sample)) / len(sample)
    for _ in range(sweeps):
        log.check_cancelled()
        path = sample_states(sample, uniform, likelihoods, starts, rng)
        pairs = path[:-1] * len(sample) + path[1:]
        counts = np.bincount(pairs, minlength=sample.size).reshape(sample.shape)
        sample = normalise_rows(rng.gamma(1 + counts))  # each row is Dirichlet(1 + counts)
    return sample
