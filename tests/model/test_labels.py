"""A log's arms are labels everywhere, and an integer that could be either is never guessed."""

import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import Wrapped

import slb
from slb.policies import Assuming, BeliefOracle, DiscountedGreedy, EpsilonGreedy, RoundRobin

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
LISTENER = slb.listener_bandit()
RUN = slb.simulate(LISTENER, EpsilonGreedy(1), 2_000, seed=0)
TABLE = np.random.default_rng(0).choice([0, 0.5, 1], (200, 4))
LABELS = [[0, 1, 2, 3], [1, 2, 3, 4], [-1, 0, 1, 2], [2, 3, 10, 11], list("abcd")]


def renamed(names):
    law = LISTENER.observations
    model = slb.ObservationModel(law.probabilities, law.reward_values, arm_names=names)
    return slb.SwitchingBandit(LISTENER.transitions, model)


def started(policy, bandit):
    policy.start(bandit.observations, 9, np.random.default_rng(0))
    return policy


@pytest.fixture(scope="module")
def by_position():
    return slb.fit_model(RUN.arms, RUN.rewards, 3)


@pytest.mark.parametrize("labels", LABELS, ids=str)
def test_the_labels_of_a_log_work_everywhere(labels, by_position):
    log = slb.read_log(pd.DataFrame({"arm": np.take(labels, RUN.arms), "reward": RUN.rewards}))
    fit = slb.fit_model(log, 3)
    assert fit.bandit.observations.arm_names == tuple(map(str, labels))
    path = slb.decode_states(by_position.bandit, RUN.arms, RUN.rewards)
    assert_array_equal(slb.decode_states(fit.bandit, log["arm"], log["reward"]), path)
    assert_array_equal(slb.decode_states(fit.bandit, log), path)

    live = started(BeliefOracle(fit.bandit), fit.bandit)
    for arm, reward in zip(log["arm"][:50], log["reward"], strict=False):
        live.update(arm, reward)
    filtered = slb.filter_beliefs(by_position.bandit, RUN.arms[:50], RUN.rewards[:50])
    assert_allclose(live.belief, filtered[-1] @ fit.bandit.transitions)

    means = log.groupby("arm")["reward"].mean()
    named = {"it": DiscountedGreedy(0.9, prior=means.iloc[[2, 0, 3, 1]])}
    listed = {"it": DiscountedGreedy(0.9, prior=means.tolist())}
    assert slb.evaluate(named, log, None, 0.25).equals(slb.evaluate(listed, log, None, 0.25))


@pytest.mark.parametrize("wrap", [lambda p: p, lambda p: Assuming(p.bandit.observations, p)])
def test_what_act_returns_is_a_position_and_a_plain_copy_of_it_is_not_guessed(wrap):
    bandit = renamed(["1", "2", "3", "4"])
    live, plain = started(wrap(BeliefOracle(bandit)), bandit), BeliefOracle(LISTENER)
    started(plain, LISTENER)
    for reward in [0, 0, 1, 0, 0.5, 0] * 3:
        arm = live.act()
        assert arm == plain.act()
        with pytest.raises(ValueError, match=f"{arm} could be a label or a position"):
            live.update(int(arm), reward)
        by_label = copy.copy(live)
        by_label.update(arm + 1, reward)
        live.update(arm, reward)
        plain.update(arm, reward)
        assert_array_equal(live.belief, plain.belief)
        assert_array_equal(by_label.belief, plain.belief)


def test_a_students_policy_is_given_positions_which_it_can_pass_on():
    bandit = renamed(["1", "2", "3", "4"])
    expected = slb.simulate(LISTENER, BeliefOracle(LISTENER), 200, seed=0).arms
    assert_array_equal(
        slb.simulate(bandit, Wrapped(BeliefOracle(bandit)), 200, seed=0).arms, expected
    )


def test_a_setting_takes_a_label_and_refuses_an_integer_that_could_be_either():
    bandit = renamed(["1", "2", "3", "4"])
    assert_array_equal(slb.simulate(bandit, RoundRobin(["2"]), 3, seed=0).arms, 1)
    assert_array_equal(slb.simulate(bandit, RoundRobin([4]), 3, seed=0).arms, 3)
    with pytest.raises(ValueError, match="the arm at position 2 is '3'"):
        slb.simulate(bandit, RoundRobin([2]), 3, seed=0)
    assert_array_equal(slb.select_arms(bandit.observations, 2), [0, 1])


def earned(bandit, table):
    return slb.replay(table, {"it": BeliefOracle(bandit)}).summary()["reward"]["it"]


@pytest.mark.parametrize(
    ("bandit", "columns"),
    [(renamed(None), [3, 2, 1, 0]), (LISTENER, ["Hits", "DANCE ", "Piano", "Folk"])],
)
def test_columns_are_matched_by_number_and_in_any_letter_case(bandit, columns):
    backwards = pd.DataFrame(TABLE[:, ::-1], columns=columns)
    assert earned(bandit, backwards) == earned(bandit, TABLE) != earned(bandit, TABLE[:, ::-1])


@pytest.mark.parametrize(
    ("model", "log"),
    [
        (["jazz", "rock", "x", "y"], ["pop", "soul", "v", "w"]),
        (["jazz", "rock", "x", "y"], ["blues", "jazz", "x", "y"]),
        (["jazz", "rock", "x", "y"], [1, 2, 3, 4]),
        (["0", "1", "2", "3"], [1, 2, 3, 4]),
        (["1", "2", "3", "4"], [0, 1, 2, 3]),
    ],
)
def test_arms_with_other_names_are_not_paired_by_position(model, log):
    bandit, arms = renamed(model), np.take(log, RUN.arms)
    policies = {"it": BeliefOracle(bandit)}
    for call in (
        lambda: slb.evaluate(policies, arms, RUN.rewards, 0.25),
        lambda: slb.replay(pd.DataFrame(TABLE, columns=list(map(str, log))), policies),
        lambda: slb.simulate(renamed(log), policies["it"], 5, seed=0),
        lambda: slb.match_states(bandit, renamed(log)),
        lambda: slb.filter_beliefs(bandit, arms, RUN.rewards),
    ):
        with pytest.raises(ValueError, match=r"cannot be paired|but the arms are"):
            call()
