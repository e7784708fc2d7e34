"""A particle filter over state paths, in which each particle counts its own transitions."""

from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from slb import _checks
from slb._checks import FloatArray, IntArray
from slb._support.compiled import inlined
from slb.model import RewardLaw, require_outcomes
from slb.policies._base import Policy, pick
from slb.policies.greedy import greedy_arm
from slb.running.rules import FOREVER, Episodes, Generator, History, compiled

MAX_PARTICLES = 100_000


class Particles(NamedTuple):
    """N particles. Each one's counts give it a mean P̄, with P itself integrated out.

    Drawing numbers, turning them into states and using those states are separate loops, because
    the processor can then work on several particles at once.
    """

    states: NDArray[np.uint32]  # (N,); an unsigned index needs no test of its sign
    weights: FloatArray  # (N,), summing to 1
    counts: FloatArray  # (N, S, S + 1): transition counts, then their total
    uniforms: FloatArray  # (N,); this and the next four are working space
    drawn: NDArray[np.uint32]  # (N,): each particle's next state
    offspring: IntArray  # (N,)
    parents: IntArray  # (N,), at the last resampling
    state_weights: FloatArray  # (S,)
    resample_below: float


@inlined
def _draw_uniforms(particles: Particles, rng: Generator) -> None:
    for n in range(len(particles.uniforms)):
        particles.uniforms[n] = rng.random()


@inlined
def _sample_next_states(particles: Particles, rng: Generator) -> None:
    """Fill `drawn`, before the outcome is known."""
    _draw_uniforms(particles, rng)
    size = len(particles.state_weights)
    for n in range(len(particles.states)):
        row = particles.counts[n, particles.states[n]]
        particles.drawn[n] = pick(row[:size], row[size], particles.uniforms[n])


@inlined
def _weigh(particles: Particles, n: int, likelihood: FloatArray) -> None:
    """Weigh particle n by the likelihood of the outcome, and then draw its next state."""
    row, size = particles.counts[n, particles.states[n]], len(particles.state_weights)
    total = 0.0
    for s in range(size):
        particles.state_weights[s] = row[s] * likelihood[s]
        total += particles.state_weights[s]
    particles.weights[n] *= total / row[size]
    particles.drawn[n] = pick(particles.state_weights, total, particles.uniforms[n])


@inlined
def _move(particles: Particles) -> None:
    """Move each particle to the state that it drew, and count the transition."""
    for n in range(len(particles.states)):
        row = particles.counts[n, particles.states[n]]
        row[particles.drawn[n]] += 1
        row[-1] += 1
        particles.states[n] = particles.drawn[n]


@inlined
def _normalise(particles: Particles) -> bool:
    """Scale the weights to sum to 1, and say whether too few particles carry them."""
    total, squares = 0.0, 0.0
    for n in range(len(particles.weights)):
        total += particles.weights[n]
    for n in range(len(particles.weights)):
        particles.weights[n] /= total
        squares += particles.weights[n] ** 2
    return 1 / squares < particles.resample_below


@inlined
def _resample(particles: Particles, rng: Generator) -> None:
    """Resample systematically. Each extra copy replaces a particle that has no offspring."""
    count, offspring = len(particles.weights), particles.offspring
    running, placed = rng.random(), 0
    for n in range(count):
        running += count * particles.weights[n]
        offspring[n] = (count if n == count - 1 else min(int(running), count)) - placed
        placed += offspring[n]
        particles.weights[n] = 1 / count
    parent = 0
    for n in range(count):
        particles.parents[n] = n
        if offspring[n] == 0:
            while offspring[parent] < 2:
                parent += 1
            offspring[parent] -= 1
            particles.states[n], particles.parents[n] = particles.states[parent], parent
    _inherit(particles.counts, particles.parents)


@inlined
def _inherit(memory: FloatArray, parents: IntArray) -> None:
    """Give each new particle its parent's part of an array."""
    for n in range(len(parents)):
        if parents[n] != n:
            own, inherited = memory[n].flat, memory[parents[n]].flat
            for k in range(memory[n].size):
                own[k] = inherited[k]


@compiled
class KnownRewards(NamedTuple):
    particles: Particles
    likelihoods: FloatArray  # (I, V, S)
    means: FloatArray

    def act(self, t: int, rng: Generator) -> int:
        particles, belief = self.particles, self.particles.state_weights
        for s in range(len(belief)):
            belief[s] = 0
        _sample_next_states(particles, rng)
        for n in range(len(particles.weights)):
            belief[particles.drawn[n]] += particles.weights[n]
        return greedy_arm(belief, self.means)

    def update(self, t: int, arm: int, outcome: int, reward: float, rng: Generator) -> None:
        _draw_uniforms(self.particles, rng)
        for n in range(len(self.particles.weights)):
            _weigh(self.particles, n, self.likelihoods[arm, outcome])
        _move(self.particles)
        if _normalise(self.particles):
            _resample(self.particles, rng)


@compiled
class LearnedRewards(NamedTuple):
    particles: Particles
    outcome_counts: FloatArray  # (N, S, I, V + 2): then their total, and the rewards' total
    likelihood: FloatArray  # (S,), working space
    values: FloatArray  # (I,), working space

    def act(self, t: int, rng: Generator) -> int:
        particles, values = self.particles, self.values
        values[:] = 0
        _sample_next_states(particles, rng)
        for n in range(len(particles.weights)):
            counts = self.outcome_counts[n, particles.drawn[n]]
            for arm in range(len(values)):
                values[arm] += particles.weights[n] * counts[arm, -1] / counts[arm, -2]
        best = 0
        for arm in range(len(values)):
            best = arm if values[arm] > values[best] else best
        return best

    def update(self, t: int, arm: int, outcome: int, reward: float, rng: Generator) -> None:
        particles, outcome_counts = self.particles, self.outcome_counts
        _draw_uniforms(particles, rng)
        for n in range(len(particles.weights)):
            for s in range(len(self.likelihood)):
                total = outcome_counts[n, s, arm, -2]
                self.likelihood[s] = outcome_counts[n, s, arm, outcome] / total
            _weigh(particles, n, self.likelihood)
        _move(particles)
        for n in range(len(particles.weights)):
            counts = outcome_counts[n, particles.states[n], arm]
            counts[outcome] += 1
            counts[-2] += 1
            counts[-1] += reward
        if _normalise(particles):
            _resample(particles, rng)
            _inherit(outcome_counts, particles.parents)


@dataclass
class ParticleThompson(Policy):
    """The particle filter of Hong et al. (umTS), which learns P while it acts.

    Each particle holds a state and the transition counts of its own past, on top of a flat
    Dirichlet prior. Each samples its next state, and the arm with the best weighted mean reward
    is pulled. It departs from strict Thompson sampling, which would follow one particle, and it
    integrates P and E out where the original samples them.

    Parameters
    ----------
    particles : int
        How many; at most 100,000.
    resample_below : float
        Resample when the effective sample size 1 / Σw² falls below this number of particles.
    known_observations : bool
        If false, each particle learns E too, from a flat prior. Only the sizes and the reward
        values of the observation model are then used.

    Examples
    --------
    >>> import slb
    >>> slb.policies.ParticleThompson(100, 25)
    ParticleThompson(particles=100, resample_below=25.0, known_observations=True)
    """

    particles: int
    resample_below: float
    _: KW_ONLY
    known_observations: bool = True

    def __post_init__(self) -> None:
        self.particles = _checks.whole_number("particles", self.particles, high=MAX_PARTICLES)
        self.resample_below = _checks.number(
            "resample_below", self.resample_below, high=self.particles
        )
        _checks.true_or_false("known_observations", self.known_observations)

    def _episodes(
        self, observations: RewardLaw, horizon: int, log: History, rng: Generator
    ) -> Episodes:
        count, (size, n_arms) = self.particles, observations.means.shape
        _checks.require_memory(f"{count:,} particles", count * size * (size + 1))
        particles = Particles(
            states=rng.integers(size, size=count).astype(np.uint32),
            weights=np.full(count, 1 / count),
            counts=np.tile([*np.ones(size), size], (count, size, 1)),
            uniforms=np.empty(count),
            drawn=np.empty(count, dtype=np.uint32),
            offspring=np.empty(count, dtype=np.int64),
            parents=np.empty(count, dtype=np.int64),
            state_weights=np.empty(size),
            resample_below=self.resample_below,
        )
        if self.known_observations:
            table = observations.likelihoods_by_outcome()
            yield KnownRewards(particles, table, observations.means.copy()), FOREVER
        else:
            values = require_outcomes(observations, "learning E with particles").reward_values
            prior = [*np.ones(len(values)), len(values), values.sum()]
            _checks.require_memory(f"{count:,} particles", count * size * n_arms * len(prior))
            outcome_counts = np.tile(prior, (count, size, n_arms, 1))
            rule = LearnedRewards(particles, outcome_counts, np.empty(size), np.empty(n_arms))
            yield rule, FOREVER
