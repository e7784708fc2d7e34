"""A learner that plans for a sampled model. Each of its episodes has four steps:

1. Pull some arms at random, one after another. This is called a *burst*.
2. Refit the model to the whole log, by EM.
3. Sample a model from Dirichlet distributions on EM's expected counts. This approximates
   posterior sampling, which would need the true counts.
4. Plan for that model, and follow the plan.
"""

import math
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np

from slb import _checks
from slb._checks import FloatArray
from slb.estimation.em import TransitionEM, starting_transitions
from slb.fitting.baum_welch import MAX_STATES, BaumWelch
from slb.fitting.families import PSEUDO_COUNT
from slb.fitting.families.categorical import Categorical
from slb.fitting.growing import GrowingFit, refit_transitions
from slb.inference.filter import track
from slb.model import ObservationModel, normalise_rows, require_outcomes
from slb.model.discrete import by_outcome, look_up
from slb.model.log import Log
from slb.planning import choose_resolution, solve
from slb.policies._base import Policy, outcome_values
from slb.policies.greedy import Greedy
from slb.policies.planner import follow
from slb.policies.schedules import AtRandom
from slb.running.rules import Episodes, Generator, History, Rule

GROWTH = 0.25  # the length of a plan, as a share of the time so far
SHORTEST_BURST = 8  # a shorter one is postponed, since pulls far apart say little about P
STICKY_COUNT = 10  # added to each diagonal count, for the second of two samples of P
GRID_POINTS = 120  # of the planner's grid of beliefs


class SampledModel(NamedTuple):
    """What step 3 gives."""

    candidates: list[FloatArray]  # one or two samples of P
    probabilities: FloatArray  # E, of shape (S, I, V)
    means: FloatArray  # μ, of shape (S, I)


@dataclass
class PlanningLearner(Policy):
    """Learn the chain, and the rewards too if need be, while following a plan for a likely model.

    Each episode opens with a burst of random pulls, which keeps their total near c √(t S I), with
    S states and I arms. The constant c is 0.15 if the emission probabilities E are known, and 1 if
    not. Then it refits the whole log, draws a model from the expected counts, and follows that
    model's plan for a quarter of the time so far. It needs no horizon. It is not in the paper, and
    its results are measured, not proved.

    The plan's grid coarsens as states are added, and from 16 states it acts greedily. It needs
    finitely many outcomes, so bin a continuous model first.

    Parameters
    ----------
    known_observations : bool
        If false, it takes only the arms and the reward values from the model that it is handed.
    n_states : int, optional
        The states to fit when E is not known; at most 30. By default it chooses, up to 12.

    Examples
    --------
    >>> import slb
    >>> learner = slb.policies.PlanningLearner(known_observations=False)
    >>> run = slb.simulate(slb.listener_bandit(), learner, 10_000, seed=0)
    >>> float(run.rewards[5_000:].mean().round(1))  # the best fixed arm earns 0.53
    0.7
    """

    _: KW_ONLY
    known_observations: bool = True
    n_states: int | None = None

    def __post_init__(self) -> None:
        _checks.true_or_false("known_observations", self.known_observations)
        if self.n_states is not None:
            most = math.inf if self.known_observations else MAX_STATES
            self.n_states = _checks.whole_number("n_states", self.n_states, high=most)

    def _episodes(
        self, observations: ObservationModel, horizon: int, log: History, rng: Generator
    ) -> Episodes:
        """Yield a rule and its number of steps. When this resumes, `log` holds those steps."""
        model = require_outcomes(observations, "PlanningLearner")
        if not self.known_observations:
            n_states, exploration_constant = self.n_states or 2, 1.0
            samples = _sample_whole_models(model, self.n_states, log, rng)
        elif self.n_states in (None, model.n_states):
            n_states, exploration_constant = model.n_states, 0.15
            samples = _sample_transitions(model, log, rng)
        else:
            raise ValueError(
                f"n_states is {self.n_states}, but the known model has {model.n_states}: "
                "leave it out, or pass known_observations=False"
            )

        random_pulls = 0
        while True:
            size = (
                (log.time + 10) * max(n_states, 2) * model.n_arms
            )  # t S I; the 10 gives a first burst
            burst = math.ceil(exploration_constant * math.sqrt(size)) - random_pulls
            if burst >= SHORTEST_BURST or random_pulls == 0:
                yield AtRandom(model.n_arms), burst  # step 1
                random_pulls += burst

            sample = next(samples)  # steps 2 and 3, on the log as it is now
            n_states = len(sample.means)
            yield _best_plan(sample, log.steps()), max(10, math.ceil(GROWTH * log.time))  # step 4


def _sample_transitions(
    model: ObservationModel, log: History, rng: Generator
) -> Iterator[SampledModel]:
    """With E known: each time that it is asked, refit P and sample it twice.

    The second sample is biased towards persistent states. That is optimism: if states persist, its
    plan pulls informative arms, and if they do not, those pulls show it.
    """
    sticky_counts = STICKY_COUNT * np.eye(model.n_states)
    sticky_start = normalise_rows(PSEUDO_COUNT + 3 * sticky_counts)  # a second start for EM
    # For each arm, 1 − Σᵥ minₛ E[s, a, v]. It is 0 if
    # the rewards do not depend on the state, and 1 if every outcome rules out some state.
    informativeness = 1 - model.probabilities.min(axis=0).sum(axis=1)
    estimate = starting_transitions(model.n_states)
    while True:
        steps = log.steps()
        em = TransitionEM(log.likelihoods(), steps.starts, PSEUDO_COUNT, log.check_cancelled)
        counts = refit_transitions(em, [estimate, sticky_start]).statistics
        estimate = normalise_rows(counts)

        # Between two uninformative pulls, the expected transitions come from the current estimate
        # and not from the data. Counting them would make the samples too narrow. So the counts are
        # multiplied by the mean informativeness of a pair of neighbouring steps.
        by_step = informativeness[steps.arms] * steps.recorded()
        informative_share = (by_step[:-1] * by_step[1:]).sum() / len(by_step)
        effective = PSEUDO_COUNT + informative_share * (counts - PSEUDO_COUNT)
        candidates = [_dirichlet(effective, rng), _dirichlet(effective + sticky_counts, rng)]
        yield SampledModel(candidates, model.probabilities, model.means)


def _sample_whole_models(
    model: ObservationModel, n_states: int | None, log: History, rng: Generator
) -> Iterator[SampledModel]:
    """With E unknown: each time that it is asked, refit P and E and sample both."""
    fit = GrowingFit(n_states)
    while True:
        steps = log.steps()
        family = Categorical(steps, model.reward_values)
        counts = fit.refit(BaumWelch(family, steps, report=log.check_cancelled), rng).statistics
        probabilities = _dirichlet(counts.emissions, rng)
        transitions = _dirichlet(counts.chain[:-1], rng)  # the last row is for the first state
        means = (probabilities * outcome_values(log)).sum(axis=2)
        yield SampledModel([transitions], probabilities, means)


def _dirichlet(counts: FloatArray, rng: Generator) -> FloatArray:
    """Sample each row from the Dirichlet distribution whose parameters are its counts."""
    return normalise_rows(rng.gamma(counts))


def _best_plan(sample: SampledModel, past: Log) -> Rule:
    """Plan for each candidate P, and follow the plan with the highest long-run reward.

    The rule starts from the belief that filtering the `past` gives under that model.
    """
    candidates, probabilities, means = sample
    resolution = choose_resolution(probabilities, GRID_POINTS)
    if resolution == 1:
        # With many states, the grid holds only the beliefs that are certain of a state. A plan on
        # that grid gives information no value, so it is the greedy rule. There is no value to
        # compare the candidates by, so it takes the last, which is the optimistic one.
        tracker = track(candidates[-1], past=look_up(probabilities, past.arms, past.outcomes))
        return Greedy(tracker, by_outcome(probabilities), means.copy(), random_pulls=0.0)
    solutions = [
        solve(transitions, probabilities, means, resolution, tolerance=1e-3, max_iterations=300)
        for transitions in candidates
    ]
    best = max(solutions, key=lambda solution: solution.high)  # an upper bound on that reward
    return follow(best.plan, past=past)
