"""The planning learner, the gauntlet, and the two rivals that unmix and then plan."""

import numpy as np
import pandas as pd
import pytest
import scipy
from oracles import bernoulli, drive

import slb
from slb.fitting.baum_welch import BaumWelch
from slb.fitting.families.categorical import Categorical
from slb.fitting.growing import GrowingFit
from slb.model import checked_steps
from slb.policies import (
    OASUCRL,
    SLEC,
    AnytimeLearner,
    BeliefOracle,
    DiscountedGreedy,
    EpsilonGreedy,
    Planner,
    PlanningLearner,
    PlanningSLEC,
    RoundRobin,
    learner,
)
from slb.running.rules import History

pytestmark = pytest.mark.filterwarnings("error")

LISTENER = slb.listener_bandit()
TRAP = slb.SwitchingBandit(
    [[0.99, 0.01], [0.01, 0.99]], bernoulli([[0.6, 0.9, 0.1], [0.6, 0.1, 0.9]])
)  # greedy earns 0.6, and the optimum is 0.873
BLIND = PlanningLearner(known_observations=False)


def late_reward(bandit, policy, horizon, seed=0):
    run = slb.simulate(bandit, policy, horizon, seed=seed)
    return bandit.observations.means[run.states, run.arms][horizon // 2 :].mean()


@pytest.mark.parametrize("seed", range(20))
def test_the_gauntlet_is_as_described(seed):
    found = slb.gauntlet(seed=seed)
    stays = {name: bandit.transitions.diagonal() for name, bandit in found.items()}
    means = {name: bandit.observations.means for name, bandit in found.items()}
    assert np.array_equal(means["paper"], slb.random_bandit(3, 4, 5, seed=seed).observations.means)
    for name, low in {"sticky": 0.95, "coins": 0.9, "trap": 0.97}.items():
        assert low <= stays[name].min() <= stays[name].max() <= 0.99
    for name in "coins", "trap", "cyclic":
        assert means[name].argmax(axis=1).tolist() == list(range(len(means[name])))
    assert np.ptp(means["trap"][:, -1]) == 0 and 0.55 <= means["trap"][0, -1] <= 0.65
    assert np.allclose(found["cyclic"].transitions[[0, 1, 2], [1, 2, 0]], 0.9)
    assert np.ptp(means["classical"], axis=0).max() <= 0.04


@pytest.mark.parametrize("family", slb.gauntlet(seed=0))
@pytest.mark.slow
def test_told_e_no_family_is_a_blind_spot(family):
    bandit = slb.gauntlet(seed=7)[family]
    planner = Planner(bandit, resolution=12)
    results = slb.compare(bandit, {"it": PlanningLearner()}, 20_000, runs=2, benchmark=planner)
    assert results.final_regret["it"].mean() < 200


@pytest.mark.parametrize(
    "policy",
    [PlanningLearner(), BLIND, PlanningSLEC(1_000, [1]), OASUCRL()],
    ids=lambda policy: repr(policy)[:42],
)
def test_planning_escapes_the_trap_that_holds_greedy_learners(policy):
    assert late_reward(TRAP, policy, 10_000) > 0.83
    assert late_reward(TRAP, SLEC(1_000, [1]), 10_000) < 0.65
    assert late_reward(TRAP, AnytimeLearner(), 10_000) < 0.7


def test_silent_pulls_do_not_make_it_sure_of_the_chain():
    def spread(arm):
        run = slb.simulate(TRAP, RoundRobin([arm]), 5_000, seed=0)
        log = History(TRAP.observations, 0)
        for reward in run.rewards:
            log.append(arm, int(reward), reward)
        draws = learner._sample_transitions(TRAP.observations, log, np.random.default_rng(0))
        return np.array([np.diagonal(next(draws)[0], 0, 1, 2) for _ in range(60)])

    silent, telling = spread(0), spread(1)
    assert silent[:, 0].std() > 0.25 and silent[:, 1].mean() > 0.9  # the prior, and the hope
    assert telling.std() < 0.01 and telling.mean() == pytest.approx(0.99, abs=0.005)


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_chains_it_plans_for_the_one_that_can_earn_more(order):
    model, forgetful = TRAP.observations, np.full((2, 2), 0.5)  # under which 0.6 is the optimum
    chains, past = [forgetful, TRAP.transitions.copy()][::order], checked_steps(model, [0], [1])
    rule = learner._best_plan(learner.SampledModel(chains, model.probabilities, model.means), past)
    assert rule.plan.transitions == pytest.approx(TRAP.transitions)


@pytest.mark.parametrize("n_states", [None, 3])
def test_not_told_e_it_acts_the_same_whatever_e_it_is_handed(n_states):
    policy = PlanningLearner(known_observations=False, n_states=n_states)
    run = slb.simulate(LISTENER, policy, 400, seed=1)
    decoy = slb.ObservationModel(np.full((7, 4, 3), 1 / 3), [0, 0.5, 1])
    assert np.array_equal(drive(policy, decoy, run, seed=1), run.arms)


@pytest.mark.parametrize(
    "bandit, sizes",
    [
        (slb.SwitchingBandit([[1]], bernoulli([[0.2, 0.6]])), {1}),
        (TRAP, {2, 3}),
        (LISTENER, {3, 4}),
    ],
)
def test_it_chooses_enough_states_and_at_most_one_to_spare(bandit, sizes):
    model, fit, rng = bandit.observations, GrowingFit(None), np.random.default_rng(0)
    run, log = slb.simulate(bandit, EpsilonGreedy(1), 6_000, seed=0), History(model, 0)
    for arm, outcome in zip(run.arms, model.outcomes(run.rewards), strict=True):
        log.append(arm, outcome, 0)
        if log.time % 500 == 0:
            family = Categorical(log.steps(), model.reward_values)
            fit.refit(BaumWelch(family, log.steps()), rng)
    assert fit.n_states in sizes


def test_it_learns_from_a_bare_table_whatever_the_units_of_reward():
    rng = np.random.default_rng(0)
    states = np.arange(4_000) // 100 % 2
    wins = rng.random((4_000, 2)) < np.array([[0.9, 0.1], [0.2, 0.7]])[states]
    table = pd.DataFrame(np.where(wins, -1_000, -3_000), columns=["tea", "coffee"])
    assert slb.replay(table, {"it": BLIND}).summary()["reward"]["it"] > -1_560  # of at most −1,400
    with pytest.raises(ValueError, match="pass observations="):
        slb.replay(table, {"it": PlanningLearner()})


def test_it_plays_sequences_of_any_length_and_rare_rewards():
    table = np.random.default_rng(0).random((45, 3)) < 0.03
    users = np.repeat(range(4), [1, 2, 12, 30])
    earned = slb.replay(table, {"it": BLIND}, sequences=users).summary()["reward"]["it"]
    assert 0 <= earned <= table.any(axis=1).mean()


def test_binned_rewards_are_valued_at_what_they_paid():
    # Arm 0 lands in the upper bin more often, but arm 1 pays far more when it does.
    rows = [[scipy.stats.uniform(0, 2), scipy.stats.uniform(-10, 30)]]
    bandit = slb.SwitchingBandit([[1]], slb.ContinuousModel(rows).discretise([0.1]))
    policy = PlanningLearner(known_observations=False, n_states=1)
    assert slb.simulate(bandit, policy, 3_000, seed=0).arms[1_500:].mean() > 0.9


@pytest.mark.parametrize("size", [10, 20])
@pytest.mark.slow
def test_many_states_cost_it_little_against_the_oracle(size):
    bandit = slb.random_bandit(size, 8, 8, seed=0)
    oracle, own, forgetful = (
        late_reward(bandit, policy, 8_000)
        for policy in (BeliefOracle(bandit), PlanningLearner(), DiscountedGreedy(0.99))
    )
    assert own > oracle - 0.02 and own > forgetful


def test_ten_unknown_states_still_beat_a_fixed_arm():
    bandit = slb.SwitchingBandit(0.002 + 0.98 * np.eye(10), bernoulli(0.1 + 0.8 * np.eye(10)))
    policy = PlanningLearner(known_observations=False, n_states=10)
    assert late_reward(bandit, policy, 10_000) > 0.3  # a fixed arm earns 0.18


def test_a_lost_reward_is_no_trouble_with_more_states_than_the_model_has():
    policy = PlanningLearner(known_observations=False, n_states=4)
    policy.start(TRAP.observations, 1, np.random.default_rng(0))
    for t in range(600):
        arm = policy.act()
        policy.update(arm, np.nan if t % 3 == 0 or t < 30 else float(arm == 2))
    assert policy.act() == 2


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"n_states": 2}, "the known model has 3"),
        ({"n_states": 0}, "n_states"),
        ({"n_states": 31, "known_observations": False}, "30"),
        ({"known_observations": "False"}, "True or False"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        slb.simulate(LISTENER, PlanningLearner(**settings), 10, seed=0)


def test_unmixing_steps_is_counting_when_states_are_seen():
    bandit = slb.SwitchingBandit(
        LISTENER.transitions, slb.ObservationModel(np.eye(3)[:, None, ::-1], [7, 8, 9])
    )
    run = slb.simulate(bandit, RoundRobin(), 2_000, seed=0)
    rewards = np.where(np.arange(2_000) == 500, np.nan, run.rewards)
    first = np.setdiff1d(range(1_999), [499, 500, 999])  # not across the gap, or between sequences
    counts = pd.crosstab(run.states[first], run.states[first + 1], normalize="index")
    fit = slb.estimate_transitions(
        bandit.observations, run.arms, rewards, method="steps", lengths=[1_000, 1_000]
    )
    assert fit.transitions == pytest.approx(counts.to_numpy())


def test_unmixing_steps_converges_on_a_greedy_log_where_algorithm_1_does_not():
    run = slb.simulate(LISTENER, BeliefOracle(LISTENER), 2_000_000, seed=0)
    steps, pairs = (
        slb.estimate_transitions(LISTENER.observations, run.arms, run.rewards, method=method)
        for method in ("steps", "pairs")
    )
    assert np.linalg.norm(steps.transitions - LISTENER.transitions) < 0.07
    assert np.linalg.norm(pairs.transitions - LISTENER.transitions) > 0.3


def test_unmixing_steps_names_what_it_cannot_use():
    with pytest.raises(ValueError, match="'hits' does not"):
        slb.estimate_transitions(LISTENER.observations, [1, 3], [0, 1], method="steps")
    with pytest.raises(ValueError, match="no two steps in a row"):
        slb.estimate_transitions(LISTENER.observations, [1], [0], method="steps")
    with pytest.raises(ValueError, match="identifies the 3 states alone"):
        slb.simulate(slb.gauntlet(seed=0)["cyclic"], OASUCRL(), 10, seed=0)


def test_oas_ucrl_pulls_only_arms_that_it_can_unmix():
    generous = bernoulli([[0.99, 0.9, 0.1], [0.99, 0.1, 0.9]])
    run = slb.simulate(slb.SwitchingBandit(TRAP.transitions, generous), OASUCRL(), 2_000, seed=0)
    assert set(run.arms) == {1, 2}


def test_footnote_9_explores_exactly_as_slec_does():
    greedy, planning = (
        slb.simulate(TRAP, kind(400, [1, 2]), 3_000, seed=0).arms for kind in (SLEC, PlanningSLEC)
    )
    assert np.array_equal(greedy[:400], planning[:400])
