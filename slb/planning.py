"""Planning in a known model: the best long-run reward of a policy that acts on the belief.

The beliefs whose coordinates are multiples of 1 / M form a grid, and a value between its points
is interpolated (Lovejoy, 1991). The true value is convex in the belief, so interpolation can only
overstate it, and the gain on the grid is an upper bound.
"""

import bisect
import itertools
import math
from typing import NamedTuple

import numpy as np

from slb._checks import FloatArray, IntArray
from slb._support.compiled import inlined, kernel
from slb._support.progress import spans
from slb.inference.filter import correct, predict

MAX_MOVES = 10**8  # points × arms × outcomes × states, at 12 bytes each


class Grid(NamedTuple):
    """The grid, and the cell that `locate` last found.

    A point b is written as its tails uᵢ = M (bᵢ₊₁ + bᵢ₊₂ + …), whole numbers that never rise.
    Its index, its place in lexicographic order, is Σ ``ranks[i, uᵢ]``.
    """

    resolution: int
    ranks: IntArray  # (S − 1, M + 1)
    vertices: IntArray  # (S,), the indices of the cell's corners
    weights: FloatArray  # (S,), which mix them into the belief
    rises: IntArray  # (S − 1,), working space
    fractions: FloatArray  # (S − 1,), working space


class Plan(NamedTuple):
    """A model, and the value h of each point of a grid, relative to the first point."""

    grid: Grid
    relative: FloatArray
    transitions: FloatArray
    likelihoods: FloatArray  # (I, V, S)
    means: FloatArray
    filtered: FloatArray  # (S,), working space
    successor: FloatArray  # (S,), working space


class Solution(NamedTuple):
    """A plan, and the least and greatest that its grid's gain can be."""

    plan: Plan
    low: float
    high: float
    converged: bool


def count_points(n_states: int, resolution: int) -> int:
    """Return the size of a grid."""
    return math.comb(resolution + n_states - 1, n_states - 1)


def finest_resolution(n_states: int, points: float, most: int) -> int:
    """Return the largest M ≤ `most` whose grid has at most so many points, or 0 if none has."""
    return bisect.bisect(range(1, most + 1), points, key=lambda m: count_points(n_states, m))


def choose_resolution(probabilities: FloatArray, points: int) -> int:
    """Return the M for about so many points, or fewer if each has over 1,000 moves."""
    affordable = points * min(1, 1_000 / probabilities.size)
    return max(1, finest_resolution(len(probabilities), affordable, most=1_000))


def make_grid(n_states: int, resolution: int) -> tuple[Grid, FloatArray]:
    """Return a grid and its points, of shape (points, S)."""
    size, count = n_states - 1, count_points(n_states, resolution)
    falling = itertools.combinations_with_replacement(range(resolution, -1, -1), size)
    tails = np.fromiter(itertools.chain.from_iterable(falling), float).reshape(count, size)[::-1]
    points = -np.diff(tails, prepend=resolution, append=0) / resolution
    ranks = np.tile(np.arange(resolution + 1), (size, 1))
    for i in reversed(range(size - 1)):
        ranks[i] = np.cumsum(ranks[i + 1])  # Pascal's triangle
    whole, real = np.zeros(n_states, dtype=np.int64), np.zeros(n_states)
    return Grid(resolution, ranks, whole, real, whole[1:].copy(), real[1:].copy()), points


@inlined
def locate(grid: Grid, belief: FloatArray) -> None:
    """Set `grid.vertices` and `grid.weights` to the cell around a belief."""
    size, tail, index = len(grid.rises), 0.0, 0
    for i in range(size - 1, -1, -1):  # the first corner has every tail rounded down
        tail = min(tail + grid.resolution * belief[i + 1], grid.resolution)
        whole = min(int(tail), grid.resolution - 1)
        grid.fractions[i] = tail - whole
        grid.rises[i] = grid.ranks[i, whole + 1] - grid.ranks[i, whole]
        index += grid.ranks[i, whole]
    remaining = 1.0
    for corner in range(size):  # each further corner rounds up the largest fraction left
        largest = 0
        for i in range(size):
            largest = i if grid.fractions[i] > grid.fractions[largest] else largest
        grid.vertices[corner], grid.weights[corner] = index, remaining - grid.fractions[largest]
        index, remaining = index + grid.rises[largest], grid.fractions[largest]
        grid.fractions[largest] = -1
    grid.vertices[size], grid.weights[size] = index, remaining


@inlined
def _follow(plan: Plan, belief: FloatArray, arm: int, outcome: int) -> float:
    """Locate the belief that follows an outcome, and return the outcome's probability."""
    probability = correct(belief, plan.likelihoods[arm, outcome], plan.filtered)
    if probability > 0:
        predict(plan.filtered, plan.transitions, plan.successor)
        locate(plan.grid, plan.successor)
    return probability


@inlined
def arm_value(plan: Plan, belief: FloatArray, arm: int) -> float:
    """Return Q(b, a) = b · μ[:, a] + Σᵥ Pr(v) h(b′), at any belief."""
    value = 0.0
    for s in range(len(belief)):
        value += belief[s] * plan.means[s, arm]
    for outcome in range(plan.likelihoods.shape[1]):
        probability = _follow(plan, belief, arm, outcome)
        for corner in range(len(belief)):
            vertex = plan.grid.vertices[corner]
            value += probability * plan.grid.weights[corner] * plan.relative[vertex]
    return value


def solve(
    transitions: FloatArray,
    probabilities: FloatArray,
    means: FloatArray,
    resolution: int,
    *,
    tolerance: float,
    max_iterations: int,
) -> Solution:
    """Run relative value iteration until the gain is known to `tolerance` × the means' range."""
    n_states, n_arms, n_outcomes = probabilities.shape
    resolution = resolution if n_states > 1 else 1
    finest = finest_resolution(
        n_states, MAX_MOVES // probabilities.size, most=min(resolution, MAX_MOVES)
    )
    if finest < resolution:
        raise ValueError(
            f"a grid of resolution {resolution:,} on {n_states} states is above the limit of "
            f"{MAX_MOVES:,} for points × states × arms × outcomes: the finest that fits is {finest}"
        )
    grid, points = make_grid(n_states, resolution)
    likelihoods = probabilities.transpose(1, 2, 0).copy()
    model = transitions.copy(), likelihoods, means.copy()
    plan = Plan(grid, np.zeros(len(points)), *model, np.zeros(n_states), np.zeros(n_states))

    shape = len(points), n_arms, n_outcomes * n_states
    targets, weights = np.empty(shape, dtype=np.uint32), np.empty(shape)
    for first, stop in spans(len(points), cost=5 * probabilities.size * n_states):
        _tabulate(plan, points[first:stop], targets[first:stop], weights[first:stop])
    rewards, gap = points @ means, tolerance * float(np.ptp(means) or 1)
    for first, stop in spans(max_iterations, cost=weights.size):
        low, high = _iterate(plan.relative, rewards, targets, weights, gap, stop - first)
        if high - low < gap:
            break
    return Solution(plan, low, high, high - low < gap)


@kernel
def _tabulate(plan: Plan, points: FloatArray, targets: np.ndarray, weights: FloatArray) -> None:
    """List the points to which each point and arm can lead, with their probabilities."""
    n_arms, n_outcomes, size = plan.likelihoods.shape
    for point in range(len(points)):
        for arm in range(n_arms):
            for outcome in range(n_outcomes):
                probability = _follow(plan, points[point], arm, outcome)
                for corner in range(size):
                    move = point, arm, outcome * size + corner
                    targets[move] = plan.grid.vertices[corner]
                    weights[move] = probability * plan.grid.weights[corner]


@kernel
def _iterate(
    relative: FloatArray,
    rewards: FloatArray,
    targets: np.ndarray,
    weights: FloatArray,
    gap: float,
    iterations: int,
) -> tuple[float, float]:
    """Improve h. The gain lies between the least and the greatest of Δ = maxₐ Q − h."""
    changes = np.empty(len(relative))
    for _ in range(iterations):
        for point in range(len(relative)):
            best = -np.inf
            for arm in range(rewards.shape[1]):
                value = rewards[point, arm]
                for k in range(targets.shape[2]):
                    value += weights[point, arm, k] * relative[targets[point, arm, k]]
                best = max(best, value)
            changes[point] = best - relative[point]
        low, high = changes.min(), changes.max()
        if high - low < gap:
            break
        relative += 0.9 * (changes - changes[0])  # a full step could oscillate
    return low, high
