"""The policy that was tested is the one that runs."""

import collections
import json
import os

import numpy as np
import pandas as pd
import pytest
from deployed import LISTENER, table_of
from folders import ROOT

import slb
from slb.logs.deployment import RunningPolicy
from slb.policies import BeliefOracle, DiscountedGreedy, FadingBelief, FixedRanking

LABELS = [1, 2, 3, 4]
LAW = slb.ObservationModel(LISTENER.observations.probabilities, [0, 0.5, 1], arm_names=LABELS)
MODEL = slb.SwitchingBandit(LISTENER.transitions, LAW)
TABLE = table_of(LISTENER, 3_000, 0, sequences=3).set_axis(LABELS, axis=1)
POLICIES = [
    FixedRanking(["2", "1"]),
    DiscountedGreedy(0.8, prior=[0.6, 0.7, 0.6, 0.5]),
    BeliefOracle(MODEL),
    FadingBelief(MODEL, 0.9, optimism=0.1),
]


def running(policy=POLICIES[2]):
    return RunningPolicy(policy, MODEL, LABELS, LABELS)


@pytest.mark.parametrize("policy", POLICIES, ids=lambda policy: type(policy).__name__)
def test_interleaved_users_and_a_reload_earn_exactly_what_replay_does(policy, tmp_path):
    live, total = running(policy), 0
    for step in range(1_000):
        arms = [live.choose(sequence=user) for user in range(3)]
        if step % 300 == 7:  # while rewards are still to come
            live.save(tmp_path / "policy.json")
            live = slb.load_policy(tmp_path / "policy.json")
        for user, arm in enumerate(arms):
            total += (reward := TABLE[arm].iloc[1_000 * user + step])
            live.learn(arm, reward, sequence=user)
    replayed = slb.replay(TABLE, {"it": policy}, sequences=TABLE.index, observations=LAW)
    assert total / 3_000 == pytest.approx(replayed.summary()["reward"]["it"])


def test_with_late_rewards_the_belief_moves_on_with_the_pulls():
    live, plain, waiting = running(), BeliefOracle(MODEL), collections.deque()
    plain.start(LAW, 1, np.random.default_rng(0))
    arms, rewards = [], []
    for step in range(200):
        if step > 10:
            known = slb.filter_beliefs(MODEL, arms[:-10], rewards[:-10])[-1]
            belief = known @ np.linalg.matrix_power(MODEL.transitions, 11)
            assert plain.belief == pytest.approx(belief)
        arms.append(live.choose())
        assert LABELS[plain.act()] == arms[-1]
        rewards.append(TABLE[arms[-1]].iloc[step])
        waiting.append((arms[-1], rewards[-1]))
        if len(waiting) > 10:
            live.learn(*waiting[0])
            plain.update(str(waiting[0][0]), waiting.popleft()[1])


def test_rewards_that_never_come_cost_about_what_those_reported_lost_do():
    earned, lost = [], np.random.default_rng(0).random(len(TABLE)) < 0.2
    for is_reported in True, False:
        live, paid = running(), []
        for step in range(len(TABLE)):
            paid.append(TABLE[arm := live.choose()].iloc[step])
            if is_reported or not lost[step]:
                live.learn(arm, (None, pd.NA)[step % 2] if lost[step] else paid[-1])
        earned.append(np.mean(paid))
    assert earned[1] > earned[0] - 0.03 > 0.62


def test_a_bad_call_is_refused_and_loses_nothing():
    live, untouched = running(), running()
    arm = live.choose()
    untouched.choose()
    for call, words in [
        (lambda: live.learn(0, 1), "there is no arm 0"),
        (lambda: live.learn(arm, "much"), "could not convert"),
        (lambda: live.learn(arm, np.inf), "finite"),
        (lambda: live.choose(["jazz"]), "none of"),
        (lambda: live.choose([]), "none of"),
    ]:
        with pytest.raises(ValueError, match=words):
            call()
    assert live._sequences == untouched._sequences
    assert live.choose([3, "jazz"]) == live.choose("3") == 3
    live.forget()
    assert live._sequences == {}


def test_a_damaged_file_is_refused_and_an_interrupted_save_loses_nothing(tmp_path, monkeypatch):
    live, path = running(), tmp_path / "policy.json"
    live.learn(live.choose(), 1)
    live.save(path)
    saved = path.read_text()
    for damaged in saved[:-40], saved.replace("0.94", "0.49"), saved.replace("pending", "pendin"):
        (tmp_path / "damaged.json").write_text(damaged)
        with pytest.raises(ValueError, match=r"cut short|damaged"):
            slb.load_policy(tmp_path / "damaged.json")
    (tmp_path / "newer.json").write_text(json.dumps(json.loads(saved) | {"format_version": 2}))
    with pytest.raises(ValueError, match="upgrade slb"):
        slb.load_policy(tmp_path / "newer.json")

    def interrupt(_):
        raise KeyboardInterrupt

    live.choose()
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        live.save(path)
    assert path.read_text() == saved


def test_format_1_of_a_policy_loads():
    live = slb.load_policy(ROOT / "tests/data/policy_format_1.json")
    assert live.choose(sequence="ann") == 3 and live.choose(sequence="new") != 3
