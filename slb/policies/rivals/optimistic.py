"""Learners that know neither P nor E: estimate both spectrally, then plan optimistically."""

import contextlib
import itertools
import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass

import numpy as np

from slb import _checks
from slb._checks import FloatArray
from slb.diagnosis import greatest_rank
from slb.estimation.spectral import count_triples, decompose, recorded_triples, require_size
from slb.model import ObservationModel, normalise_rows, require_outcomes
from slb.policies._base import Policy, outcome_values
from slb.policies.planner import MIN_PROBABILITY, follow, plan_on_coarse_grid
from slb.policies.rivals.memoryless import best_choices, checked_floor, memoryless
from slb.policies.schedules import AtRandom
from slb.running.rules import Episodes, Generator, History

CANDIDATES = 5  # models drawn around each estimate


@dataclass
class SEEU(Policy):
    """SEEU of Zhou et al.: alternate random pulls with ever longer phases of optimistic planning.

    Of the observation model it uses only the sizes and the reward values. After each phase of
    random pulls it estimates P and E from all such phases, as `slb.estimate_model` does.

    The original plans exactly for the best model in a confidence region. This one plans on a
    coarse grid for the best of six: the estimate and five draws around it. Its radius is far below
    the theory's. After n random pulls it takes every transition to have probability at least
    2 / √n, and it fits fewer states if the moments have rank below S. So the original's regret
    bound does not carry over. The limits on size are those of `slb.estimate_model`.

    Parameters
    ----------
    exploration : int
        τ₁, the random pulls that open each episode; at least 3.
    exploitation : int
        τ₂: episode k then follows its plan for τ₂ √k steps.
    optimism : float
        The constant in the confidence radius. With 0, no models are drawn.

    Examples
    --------
    >>> import slb
    >>> run = slb.simulate(slb.listener_bandit(), slb.policies.SEEU(), 50_000, seed=0)
    >>> bool(run.rewards[25_000:].mean() > 0.6)  # the best fixed arm earns 0.53
    True
    """

    _: KW_ONLY
    exploration: int = 500
    exploitation: int = 2_000
    optimism: float = 0.1

    def __post_init__(self) -> None:
        self.exploration = _checks.whole_number("exploration", self.exploration, low=3)
        self.exploitation = _checks.whole_number("exploitation", self.exploitation)
        self.optimism = _checks.number("optimism", self.optimism)

    def _episodes(
        self, observations: ObservationModel, horizon: int, log: History, rng: Generator
    ) -> Episodes:
        n_states = _states_to_fit(observations)
        weights = np.empty(0)  # 1 for each triple that lies within a phase of random pulls
        for episode in itertools.count(1):
            skipped = np.zeros(log.time - len(weights))
            yield AtRandom(observations.n_arms), self.exploration

            weights = np.concatenate([weights, skipped, np.ones(self.exploration - 2)])
            models = _candidates(log, weights, n_states, self.optimism, episode, rng)
            plans = (plan_on_coarse_grid(*model) for model in models)
            best = max(plans, key=lambda found: found.high)
            yield follow(best.plan, past=log.steps()), math.ceil(self.exploitation * episode**0.5)


@dataclass
class SMUCRL(Policy):
    """SM-UCRL of Azizzadenesheli et al.: play the best memoryless rule of an optimistic model.

    Of the observation model it uses only the sizes and the reward values. It aims at
    `MemorylessOracle` with the same floor, which can earn far less than a policy with a belief.
    An episode ends when some arm has been pulled in it more than twice as often as before it.

    The original estimates each arm from a single episode. This one pools them all, weighting each
    triple of steps by the inverse probability of its arms, which restores the moments of random
    pulls. It opens with a long random episode, searches for its rule locally, and chooses its
    model as `SEEU` does. So the original's regret bound does not carry over. The limits on size
    are those of `slb.estimate_model` and `MemorylessOracle`.

    Parameters
    ----------
    exploration : int
        The random pulls of the first episode; at least 3.
    floor : float, optional
        The least probability of each arm, from 10⁻⁶ to 1 / I. By default 3 / (8 I).
    optimism : float
        The constant in the confidence radius. With 0, no models are drawn.

    Examples
    --------
    >>> import slb
    >>> slb.policies.SMUCRL(floor=0.05)
    SMUCRL(exploration=10000, floor=0.05, optimism=0.1)
    """

    _: KW_ONLY
    exploration: int = 10_000
    floor: float | None = None
    optimism: float = 0.1

    def __post_init__(self) -> None:
        self.exploration = _checks.whole_number("exploration", self.exploration, low=3)
        if self.floor is not None:
            self.floor = _checks.number("floor", self.floor, low=1e-6, high=1)
        self.optimism = _checks.number("optimism", self.optimism)

    def _episodes(
        self, observations: ObservationModel, horizon: int, log: History, rng: Generator
    ) -> Episodes:
        n_states, n_arms = _states_to_fit(observations), observations.n_arms
        floor = checked_floor(observations, self.floor or 3 / (8 * n_arms))
        yield AtRandom(n_arms), self.exploration

        weights = np.ones(log.time - 2)  # of the triple that begins at each step
        for episode in itertools.count(1):
            models = _candidates(log, weights, n_states, self.optimism, episode, rng)
            searches = (best_choices(*model, floor, 3, rng) for model in models)
            _, choices = max(searches, key=lambda found: found[0])

            start = log.time
            allowed = 2 * np.bincount(log.arms[:start], minlength=n_arms)
            while (steps := allowed.min() + 1) > 0:  # no arm can run out any sooner
                last = log.time - 1
                yield memoryless(choices, choices[log.arms[last], log.outcomes[last]]), steps
                allowed -= np.bincount(log.arms[last + 1 : log.time], minlength=n_arms)

            arms, outcomes = log.arms[start - 1 : log.time], log.outcomes[start - 1 : log.time]
            propensities = choices[arms[:-1], outcomes[:-1], arms[1:]]
            weights = np.append(weights, _importance_weights(propensities))


def _importance_weights(propensities: FloatArray) -> FloatArray:
    """Weigh the triples that end in an episode, given the probability of each pulled arm.

    The first two began in the episode before, and are left out. The weights sum to the number of
    random triples that they are worth, so that a noisy episode cannot outweigh a good one.
    """
    inverse = 1 / (propensities[:-2] * propensities[1:-1] * propensities[2:])
    scaled = inverse * inverse.sum() / (inverse**2).sum().clip(min=1)
    return np.append([0, 0], scaled)[: len(propensities)]


def _states_to_fit(observations: ObservationModel) -> int:
    """Return S, after checking that the spectral method can take the model."""
    require_outcomes(observations, "the spectral method")
    n_arms, n_outcomes = observations.n_arms, observations.n_outcomes
    n_states = min(observations.n_states, greatest_rank(n_arms, n_outcomes))  # no more can show
    require_size(n_states, n_arms, n_outcomes)
    return n_states


def _candidates(
    log: History,
    weights: FloatArray,
    n_states: int,
    optimism: float,
    episode: int,
    rng: Generator,
) -> Iterator[tuple[FloatArray, FloatArray, FloatArray]]:
    """Yield P, E and μ: first as estimated from the weighted triples, then drawn around that."""
    steps, values = log.steps(), outcome_values(log)
    weights = weights * recorded_triples(steps)[: len(weights)]
    if not weights.any():
        raise ValueError("no three steps in a row have rewards")
    moments = count_triples(steps.arms, steps.outcomes, weights, *values.shape)
    for size in range(n_states, 0, -1):  # one state is never refused
        with contextlib.suppress(ValueError):
            estimate = decompose(moments, size, rng)
            break

    events = 6 * (values.size**2 + values.size) * episode**3
    radius = optimism * math.sqrt(math.log(events / 0.05) / weights.sum())
    # A transition that noise has cut to zero would make a state look absorbing.
    least = max(MIN_PROBABILITY, 2 / math.sqrt(weights.sum()))
    for distance in candidate_distances(radius):
        transitions = normalise_rows(np.maximum(nearby(estimate[0], distance, rng), least))
        probabilities = normalise_rows(nearby(estimate[1], distance, rng).clip(MIN_PROBABILITY))
        yield transitions, probabilities, (probabilities * values).sum(axis=2)


def candidate_distances(radius: float) -> list[float]:
    """Return how far each candidate may lie from the estimate, which is the first."""
    return [0.0] + [radius] * (CANDIDATES if radius else 0)


def nearby(rows: FloatArray, radius: float, rng: Generator) -> FloatArray:
    """Move each row to a uniform point within `radius` that has the same sum."""
    shifts = rng.standard_normal(rows.shape)
    shifts -= shifts.mean(axis=-1, keepdims=True)
    norms = np.maximum(np.linalg.norm(shifts, axis=-1, keepdims=True), 1e-300)
    lengths = radius * rng.random(norms.shape) ** (1 / max(rows.shape[-1] - 1, 1))
    return rows + shifts / norms * lengths
