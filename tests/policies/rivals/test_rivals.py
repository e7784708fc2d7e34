"""The rival learners: what they earn, what they estimate, and what they are not told."""

import copy
import itertools

import numba
import numpy as np
import pytest
import scipy
from oracles import Wrapped, revealing

import slb
from slb.policies import (
    PSRL,
    SEEU,
    SMUCRL,
    AnytimeLearner,
    Assuming,
    BeliefOracle,
    MemorylessOracle,
    ModelThompson,
    ParticleThompson,
    Planner,
    RoundRobin,
)
from slb.policies.rivals import optimistic, posterior
from slb.policies.rivals.particles import KnownRewards
from slb.running.rules import History

pytestmark = pytest.mark.filterwarnings("error")

LOW, MIDDLE, HIGH = [0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]
STICKY = slb.SwitchingBandit(
    [[0.96, 0.03, 0.01], [0.01, 0.96, 0.03], [0.03, 0.01, 0.96]],
    slb.ObservationModel(
        [[HIGH, MIDDLE, LOW], [LOW, HIGH, MIDDLE], [MIDDLE, LOW, HIGH]], [0, 0.5, 1]
    ),
)
COINS = slb.SwitchingBandit(
    [[0.99, 0.01], [0.01, 0.99]],
    slb.ObservationModel([[[0.2, 0.8], [0.95, 0.05]], [[0.3, 0.7], [0.05, 0.95]]], [0, 1]),
)
UMTS = ParticleThompson(100, 50, known_observations=False)
# Short episodes, so that a short run meets many estimates, most of them poor.
HASTY = [PSRL(), SEEU(exploration=3, exploitation=20), SMUCRL(exploration=3)]


def late_reward(bandit, policy, horizon, seed):
    run = slb.simulate(bandit, policy, horizon, seed=seed)
    return bandit.observations.means[run.states, run.arms][horizon // 2 :].mean()


def share_of_the_gap(policy, horizon):
    fixed = (slb.stationary_distribution(STICKY.transitions) @ STICKY.observations.means).max()
    learner, oracle = (
        np.array([late_reward(STICKY, player, horizon, seed) for seed in range(5)])
        for player in (policy, BeliefOracle(STICKY))
    )
    return np.mean((learner - fixed) / (oracle - fixed))


def record(monkeypatch, module, name):
    """Return a list that collects what a function returns."""
    function, results = getattr(module, name), []

    def recording(*arguments, **options):
        results.append(function(*arguments, **options))
        return results[-1]

    monkeypatch.setattr(module, name, recording)
    return results


def error_of(estimate):
    if isinstance(estimate, tuple):  # P and E, with the states in any order
        model = slb.ObservationModel(estimate[1], STICKY.observations.reward_values)
        estimate = slb.match_states(slb.SwitchingBandit(estimate[0], model), STICKY).transitions
    return np.linalg.norm(estimate - STICKY.transitions)


def log_of(bandit, policy, horizon):
    run, log = slb.simulate(bandit, policy, horizon, seed=0), History(bandit.observations, horizon)
    log.arms, log.outcomes, log.time = run.arms, bandit.observations.outcomes(run.rewards), horizon
    return log


@pytest.mark.parametrize(("policy", "share"), [(PSRL(), 0.98), (SEEU(), 0.8), (SMUCRL(), 0.3)])
@pytest.mark.slow
def test_the_share_of_the_gap_that_each_closes(policy, share):
    assert share_of_the_gap(policy, 200_000) >= share


@pytest.mark.parametrize(
    ("policy", "module", "estimator", "horizons", "bound"),
    [
        (PSRL(), posterior, "sample_posterior", (1_000, 50_000), 0.012),
        (SEEU(), optimistic, "decompose", (5_000, 200_000), 0.08),
        (SMUCRL(), optimistic, "decompose", (10_001, 1_000_000), 0.03),
    ],
)
@pytest.mark.slow
def test_the_estimate_of_p_converges(monkeypatch, policy, module, estimator, horizons, bound):
    estimates = record(monkeypatch, module, estimator)

    def last_error(horizon, seed):
        slb.simulate(STICKY, policy, horizon, seed=seed)
        return error_of(estimates[-1])

    early, late = (np.mean([last_error(steps, seed) for seed in range(3)]) for steps in horizons)
    assert late < min(bound, early / 2)


def test_sm_ucrl_needs_its_weights(monkeypatch):
    estimates = record(monkeypatch, optimistic, "decompose")
    slb.simulate(STICKY, SMUCRL(), 1_000_000, seed=0)
    weighted = error_of(estimates[-1])
    monkeypatch.setattr(optimistic, "_importance_weights", np.ones_like)
    slb.simulate(STICKY, SMUCRL(), 1_000_000, seed=0)
    assert error_of(estimates[-1]) > 3 * weighted


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("policy", [AnytimeLearner(random_pulls=0), PSRL()], ids=repr)
def test_a_new_episode_does_not_forget_the_last_state(policy, seed):
    bandit = slb.SwitchingBandit([[0.95, 0.05], [0.05, 0.95]], revealing())
    run = slb.simulate(bandit, policy, 20_000, seed=seed)
    assert np.array_equal(run.arms[500:], run.states[499:-1])


def test_seeu_begins_each_plan_knowing_the_last_state():
    bandit = slb.SwitchingBandit([[0.95, 0.05], [0.05, 0.95]], revealing())
    planned = np.concatenate(
        [np.arange(500 + np.ceil(10 * np.sqrt(k))) >= 500 for k in range(1, 21)]
    )
    run = slb.simulate(bandit, SEEU(exploitation=10, optimism=0), len(planned), seed=0)
    steps = np.flatnonzero(planned)
    assert np.array_equal(run.arms[steps], run.states[steps - 1])


def test_seeu_follows_its_most_hopeful_model(monkeypatch):
    solutions, rules = (
        record(monkeypatch, optimistic, f) for f in ("plan_on_coarse_grid", "follow")
    )
    slb.simulate(STICKY, SEEU(), 600, seed=0)
    gains = [solution.high for solution in solutions]
    assert len(set(gains)) == 6
    assert rules[0].plan is solutions[np.argmax(gains)].plan


def test_sm_ucrl_follows_its_most_hopeful_model(monkeypatch):
    searches, rules = (record(monkeypatch, optimistic, f) for f in ("best_choices", "memoryless"))
    slb.simulate(STICKY, SMUCRL(exploration=500), 600, seed=0)
    gains, choices = zip(*searches, strict=True)
    assert len(set(gains)) == 6
    distances = [abs(rules[0].cumulative - q.cumsum(axis=2)).max() for q in choices]
    assert np.argmin(distances) == np.argmax(gains)


def test_sm_ucrl_reaches_its_own_oracle():
    gain = MemorylessOracle(STICKY, floor=1 / 8).gain
    assert late_reward(STICKY, SMUCRL(), 400_000, seed=0) == pytest.approx(gain, abs=0.005)


@pytest.mark.slow
def test_the_gibbs_sampler_matches_enumeration():
    model, rng = COINS.observations, np.random.default_rng(0)
    log = log_of(COINS, RoundRobin([1]), 7)
    log.outcomes = np.array([0, 0, 0, 0, 1, 0, 1])
    total, mean = 0, 0
    for path in map(np.array, itertools.product(range(2), repeat=7)):
        counts = 1 + np.bincount(2 * path[:-1] + path[1:], minlength=4).reshape(2, 2)
        chance = model.probabilities[path, log.arms, log.outcomes].prod()
        chance *= scipy.special.beta(*counts.T).prod()  # of the path, with P integrated out
        total, mean = total + chance, mean + chance * counts / counts.sum(axis=1, keepdims=True)

    samples = [COINS.transitions]
    for _ in range(5_000):
        samples.append(posterior.sample_posterior(log, samples[-1], 1, rng))
    assert np.mean(samples, axis=0) == pytest.approx(mean / total, abs=0.015)


@pytest.mark.slow
def test_the_posterior_and_the_particles_agree_with_maximum_likelihood():
    model, log = COINS.observations, log_of(COINS, RoundRobin(), 10_000)
    fit = slb.estimate_transitions(model, log.arms, model.reward_values[log.outcomes])
    best, spread = fit.transitions[0, 1], fit.standard_errors[0, 1]

    rng, samples = np.random.default_rng(0), [np.full((2, 2), 0.5)]
    for _ in range(200):
        samples.append(posterior.sample_posterior(log, samples[-1], 3, rng))
    switching = np.array(samples)[20:, 0, 1]
    assert switching.mean() == pytest.approx(best, abs=spread / 2)
    assert switching.std() == pytest.approx(spread, rel=0.25)

    update = numba.njit(KnownRewards.update)

    @numba.njit
    def feed(rule, arms, outcomes, rng):
        for t in range(len(arms)):
            update(rule, t, arms[t], outcomes[t], 0.0, rng)

    for _ in range(5):
        rule, _ = next(ParticleThompson(1_000, 500)._episodes(model, 10_000, None, rng))
        feed(rule, log.arms, log.outcomes, rng)
        row = rule.particles.counts[:, 0]
        assert rule.particles.weights @ (row[:, 1] / row[:, 2]) == pytest.approx(
            best, abs=1.5 * spread
        )


def test_umts_learns_without_e():
    assert share_of_the_gap(UMTS, 20_000) > 0.5


@pytest.mark.parametrize("policy", [SEEU(), SMUCRL(exploration=2_000), UMTS])
def test_only_sizes_and_reward_values_are_read(policy):
    blank = copy.copy(STICKY.observations)
    for name in ("probabilities", "means", "matrix"):
        blank._set(**{name: np.full(getattr(blank, name).shape, np.nan)})
    told, untold = (
        slb.simulate(STICKY, p, 8_000, seed=0) for p in (policy, Assuming(blank, policy))
    )
    assert np.array_equal(told.arms, untold.arms)


@pytest.mark.parametrize(
    "policy",
    [
        PSRL(),
        SEEU(exploration=100, exploitation=100),
        SMUCRL(exploration=150),
        ParticleThompson(5, 3, known_observations=False),
        Planner(STICKY),
        ModelThompson(STICKY),
        MemorylessOracle(STICKY, floor=0.1),
    ],
    ids=lambda policy: type(policy).__name__,
)
def test_compiled_and_plain_runs_are_identical(policy):
    compiled, plain = (slb.simulate(STICKY, p, 700, seed=1) for p in (policy, Wrapped(policy)))
    assert np.array_equal(compiled.arms, plain.arms)


def test_threads_do_not_share_working_space():
    policies = {"planner": Planner(STICKY), "memoryless": MemorylessOracle(STICKY), "SEEU": SEEU()}
    one, two = (slb.compare(STICKY, policies, 20_000, runs=4, n_jobs=jobs) for jobs in (1, 2))
    assert one.final_regret.equals(two.final_regret)


def awkward_bandits():
    for sizes in [(1, 1, 1), (1, 3, 2), (3, 1, 2), (3, 2, 1), (8, 6, 5)]:
        yield slb.random_bandit(*sizes, seed=0)
    certain = slb.ObservationModel([[[1, 0, 0], [0, 1, 0]], [[0, 1, 0], [1, 0, 0]]], [5, -1, 2])
    for chain in (np.eye(2), 1 - np.eye(2), np.full((2, 2), 0.5)):
        yield slb.SwitchingBandit(chain, certain)
    yield slb.SwitchingBandit(STICKY.transitions, STICKY.observations.cluster([0, 0, 1]))


@pytest.mark.parametrize("bandit", list(awkward_bandits()))
@pytest.mark.parametrize("policy", HASTY, ids=lambda policy: type(policy).__name__)
@pytest.mark.slow
def test_learners_survive_awkward_bandits(bandit, policy):
    for horizon in (1, 120):
        arms = slb.simulate(bandit, policy, horizon, seed=0).arms
        assert len(arms) == horizon and set(arms) <= set(range(bandit.observations.n_arms))


@pytest.mark.parametrize("kind", [Planner, ModelThompson, MemorylessOracle])
@pytest.mark.parametrize("sizes", [(1, 1, 1), (1, 3, 2), (3, 1, 2)])
def test_informed_policies_when_there_is_nothing_to_decide(kind, sizes):
    bandit = slb.random_bandit(*sizes, seed=0)
    means = bandit.observations.means
    assert means[0, slb.simulate(bandit, kind(bandit), 50, seed=0).arms] == pytest.approx(
        means[0].max()
    )


def test_psrl_survives_outcomes_that_its_model_rules_out():
    wrong = slb.ObservationModel([[[0, 1], [1, 0]], [[0, 1], [0, 1]]], [0, 1])
    assert len(slb.simulate(COINS, Assuming(wrong, PSRL()), 2_000, seed=0).arms) == 2_000


@pytest.mark.parametrize(("policy", "least"), [(PSRL(), 0.8), (SEEU(), 0.7), (SMUCRL(), 0.55)])
def test_learning_from_binned_rewards(policy, least):
    normal = [scipy.stats.norm(mean, 0.3) for mean in (0, 1)]
    model = slb.ContinuousModel([normal, normal[::-1]]).discretise([0.3, 0.7])
    assert late_reward(slb.SwitchingBandit(COINS.transitions, model), policy, 20_000, 0) > least


@pytest.mark.parametrize(
    ("kind", "setting"),
    [
        (PSRL, {"sweeps": 0}),
        (SEEU, {"exploration": 2}),
        (SEEU, {"exploitation": 0.5}),
        (SEEU, {"optimism": -1}),
        (SMUCRL, {"floor": 0}),
        (SMUCRL, {"floor": 0.4}),
    ],
)
def test_bad_settings_are_named(kind, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        slb.simulate(STICKY, kind(**setting), 10, seed=0)
