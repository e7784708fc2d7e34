"""The tests of a log: no number where an assumption is broken, and no refusal where none is."""

import numpy as np
import pandas as pd
import pytest
from deployed import BROKEN, LISTENER, TRAP, covers, frame, logged, table_of, thompson
from folders import SHARED

import slb
from slb.policies import DiscountedGreedy, FixedRanking

FIXED = {"it": FixedRanking([1])}


def refusal(log):
    try:
        slb.evaluate(FIXED, log)
    except ValueError as error:
        return str(error)
    return ""


def name_of(world):
    return world.__name__


@pytest.mark.parametrize("world", BROKEN, ids=name_of)
def test_a_broken_assumption_gets_its_cause_and_no_number(world):
    log = world(0)
    assert BROKEN[world] in refusal(log)
    advice = slb.recommend(log)
    assert advice.name is advice.policy is advice.table is None and BROKEN[world] in repr(advice)


@pytest.mark.study
@pytest.mark.parametrize("world", BROKEN, ids=name_of)
def test_a_broken_assumption_is_named_in_95_logs_of_100(world):
    named = sum(BROKEN[world] in refusal(world(seed)) for seed in range(100))
    print(world.__name__, named)
    assert named >= 95


@pytest.mark.skipif(not SHARED.is_dir(), reason="the data are not on this machine")
def test_a_propensity_typed_in_for_peoples_choices_is_refused():
    columns = {"arm": "choice", "reward": "outcome", "sequence": "subject", "missing": "keep"}
    log = slb.read_log(SHARED / "reversal/logs.csv", **columns).query("condition == 'regular'")
    with pytest.raises(ValueError, match="a person or a rule chose the arms"):
        slb.evaluate({"it": DiscountedGreedy(0.7)}, log.assign(propensity=0.5))


def dated(seed):
    """Steps in turn, forty to a day, with only the date written down."""
    log = logged(table_of(TRAP, 4_000, seed), "uniform", seed)
    return log.assign(date=pd.Timestamp("2025-01-01") + pd.to_timedelta(log.index // 40, "D"))


def people_who_differ(seed):
    rng, users = np.random.default_rng(seed), np.arange(4_000) // 20
    table = pd.DataFrame(1.0 * (rng.random((4_000, 3)) < rng.random((200, 3))[users]), users)
    return logged(table, "reactive", seed)


def sees_the_state(seed):
    table = table_of(TRAP, 4_000, seed)
    return logged(table, 1 + 4 * table.to_numpy(), seed)


SOUND = {
    "uniform": lambda seed: logged(table_of(LISTENER, 4_000, seed), "uniform", seed),
    "uneven": lambda seed: logged(table_of(TRAP, 4_000, seed, 40), "uneven", seed),
    "reactive": lambda seed: logged(table_of(TRAP, 4_000, seed), "reactive", seed),
    "short": lambda seed: logged(table_of(TRAP, 150, seed), "reactive", seed),
    "34 arms": lambda seed: frame(
        np.random.default_rng(seed).integers(34, size=4_000), 0.02, seed, 1 / 34
    ),
    "dated": dated,
    "people": people_who_differ,
    "sees the state": sees_the_state,
}


@pytest.mark.parametrize("kind", SOUND)
@pytest.mark.parametrize("logs", [5, pytest.param(200, marks=pytest.mark.study)])
def test_right_propensities_are_not_refused(kind, logs):
    refusals = [text[:60] for seed in range(logs) if (text := refusal(SOUND[kind](seed)))]
    print(kind, refusals)
    assert len(refusals) <= 0.02 * logs


@pytest.mark.slow
@pytest.mark.parametrize("logs", [4, pytest.param(100, marks=pytest.mark.study)])
def test_a_thompson_samplers_log_is_not_refused_and_its_intervals_cover(logs):
    policies, covered = {str(arm): FixedRanking([arm]) for arm in range(3)}, []
    for seed in range(logs):
        log = thompson(seed)
        if refusal(log):
            covered += [False] * 3
        else:
            found = slb.evaluate(policies, log)
            covered += [covers(found.iloc[arm], 0.6 - arm / 10) for arm in range(3)]
    print(np.reshape(covered, (-1, 3)).mean(axis=0))
    assert np.mean(covered) >= 0.9
