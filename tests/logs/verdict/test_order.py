"""The test of order: no where nothing changes, and yes where something does."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from folders import SHARED
from hypothesis import given, settings
from hypothesis import strategies as st
from kinds import SWITCHING, UNCHANGING, tastes
from numpy.testing import assert_allclose

import slb
from slb.logs.verdict.order import LEVEL, order_p_value
from slb.logs.verdict.order_features import DISCOUNTS, summarise
from slb.model.log import checked_log

real_data = pytest.mark.skipif(not SHARED.is_dir(), reason="the data are not on this machine")


def p_value(log):
    return order_p_value(checked_log(log["arms"], log["rewards"], None, log["sequences"]))


def p_values(kind, count, seed=0):
    return np.array([p_value(kind(np.random.default_rng([seed, k]))) for k in range(count)])


@pytest.mark.study
@pytest.mark.parametrize("kind", UNCHANGING)
def test_the_verdict_is_wrong_in_at_most_2_percent_of_200_unchanging_logs(kind):
    """Any verdict but "no evidence" is wrong here, and the p-value alone decides that."""
    found = p_values(UNCHANGING[kind], 200, seed=1)
    counts = np.histogram(found, [0, LEVEL, 0.05, 0.25, 0.5, 0.75, 1])[0]
    print("|", " | ".join([kind, *map(str, counts)]), "|")
    assert counts[0] <= 4 and counts[:2].sum() <= 20


@pytest.mark.parametrize("kind", UNCHANGING)
def test_an_unchanging_log_gives_no_evidence(kind):
    assert p_values(UNCHANGING[kind], 1)[0] > LEVEL


@pytest.mark.slow
@pytest.mark.parametrize("kind", SWITCHING)
def test_order_is_found_to_matter_in_19_of_20_switching_logs(kind):
    assert (p_values(SWITCHING[kind], 20) < LEVEL).sum() >= 19


STEP = st.tuples(st.integers(0, 2), st.floats(-1, 1), st.booleans())


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(STEP, min_size=1, max_size=25))
def test_the_summaries_of_the_past_are_their_definitions(rows):
    arms, scores, starts = map(np.array, zip(*rows, strict=True))
    starts[0] = True
    past = summarise(checked_log(arms, scores, sequences=starts.cumsum()), scores)
    for t in range(len(rows)):
        before = np.arange(np.flatnonzero(starts[: t + 1])[-1], t)
        own = arms[before] == arms[t]
        means = np.array([scores[before][arms[before] == arms[s]].mean() for s in before])
        terms = np.power.outer(DISCOUNTS, t - 1 - before) * (scores[before] - means)
        expected = [scores[before][own].sum(), own.sum(), scores[before][~own].sum(), (~own).sum()]
        assert_allclose([part[t] for part in past[:4]], expected, atol=1e-9)
        assert_allclose(past.own_recent[:, t], terms[:, own].sum(axis=1), atol=1e-9)
        assert_allclose(past.other_recent[:, t], terms[:, ~own].sum(axis=1), atol=1e-9)


def test_the_p_value_ignores_units_and_missing_rewards():
    log = tastes("greedy", (30, 40, 3), np.random.default_rng(0), rewards="gaussian")
    stretched = log.assign(rewards=np.exp(log["rewards"]) * 1e9)
    gaps = pd.concat([log.assign(rewards=np.nan), log]).sort_index(kind="stable")
    assert p_value(stretched) == pytest.approx(p_value(log)) == p_value(gaps)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rewards", [[1], [1] * 50, [0, 1], [0.5, 2, 3]])
def test_a_log_too_plain_to_test_gives_no_evidence(rewards):
    assert order_p_value(checked_log(None, rewards)) > 0.1


@pytest.mark.slow
def test_a_million_steps_of_a_thousand_arms_need_under_a_gigabyte():
    rng = np.random.default_rng(0)
    log = checked_log(rng.integers(1_000, size=10**6), rng.random(10**6), [1_000] * 1_000)
    tracemalloc.start()
    found = order_p_value(log)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found > LEVEL and peak < 10**9


@real_data
def test_order_matters_to_real_people_taken_one_at_a_time():
    log = pd.read_csv(SHARED / "reversal/logs.csv")
    log = log.rename(columns={"choice": "arms", "outcome": "rewards", "subject": "sequences"})
    found = log.groupby("sequences")[list(log)].apply(p_value)
    assert len(found) == 24 and (found < LEVEL).sum() >= 22


@real_data
@pytest.mark.slow
def test_real_clicks_give_no_evidence_and_the_report_says_how_little_that_means():
    log = pd.read_csv(SHARED / "clicks/random_men.csv")
    fit = slb.fit_model(log["item_id"], log["click"], family="auto")
    assert fit.verdict == "no evidence"
    assert "says very little" in repr(fit) and "cannot tell the arms apart" in repr(fit)
