"""The fading belief: against its formula, its two limits, and discounted greedy on real tables."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from folders import SHARED
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from oracles import beliefs_before, likelihoods

import slb
from slb.policies import BeliefOracle, DiscountedGreedy, FadingBelief

LISTENER = slb.listener_bandit()


def test_it_pulls_the_best_corrected_prediction():
    model = slb.SwitchingBandit(LISTENER.transitions, LISTENER.observations.perturb(0.2, seed=0))
    run = slb.simulate(LISTENER, FadingBelief(model, 0.9, weight=3, optimism=0.1), 400, seed=0)
    seen = likelihoods(model.observations, run.arms, run.rewards)
    predictions = beliefs_before(model.transitions, model.initial, seen) @ model.observations.means
    errors = run.rewards - predictions[np.arange(400), run.arms]
    for t in range(400):
        weights = 0.9 ** np.arange(t)[::-1]
        s, n = (np.bincount(run.arms[:t], weights * each, 4) for each in (errors[:t], 1))
        assert run.arms[t] == (predictions[t] + (s + 0.1 * 3) / (n + 3)).argmax()
    assert (run.arms != predictions.argmax(axis=1)).sum() > 20


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.floats(0.5, 0.99), st.floats(0.5, 20), st.floats(0, 0.1))
def test_with_one_state_it_is_discounted_greedy(seed, discount, weight, optimism):
    world = slb.random_bandit(3, 4, 5, seed=seed)
    average = world.observations.probabilities.mean(axis=0, keepdims=True)
    model = slb.ObservationModel(average, world.observations.reward_values)
    pair = (
        FadingBelief(slb.SwitchingBandit([[1]], model), discount, weight=weight, optimism=optimism),
        DiscountedGreedy(discount, prior=model.means[0] + optimism, weight=weight),
    )
    assert_array_equal(*(slb.simulate(world, policy, 300, seed=seed).arms for policy in pair))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 999))
def test_with_a_very_large_weight_it_is_the_belief_oracle(seed):
    world = slb.random_bandit(3, 4, 5, seed=seed)
    pair = FadingBelief(world, 0.9, weight=1e15), BeliefOracle(world)
    assert_array_equal(*(slb.simulate(world, policy, 300, seed=seed).arms for policy in pair))


def test_a_lost_reward_moves_the_belief_and_adds_no_error():
    policy, oracle = FadingBelief(LISTENER, 0.9, weight=1e15), BeliefOracle(LISTENER)
    for each in (policy, oracle):
        each.start(LISTENER.observations, 10, np.random.default_rng(0))
        each.update(1, 1.0)
        each.update(1, np.nan)
    assert_allclose(policy.belief, oracle.belief)
    assert policy.act() == oracle.act() == 1


@pytest.mark.parametrize("bad", [{"discount": 1.1}, {"weight": 0}, {"optimism": np.nan}])
def test_a_bad_setting_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        FadingBelief(LISTENER, **{"discount": 0.9} | bad)


def tuned_pair(train, n_states, logs, family):
    """Fit a model to logs of random pulls, and tune both policies on one grid."""
    arms = np.random.default_rng(0).integers(train.shape[1], size=(logs, len(train)))
    rewards = train.to_numpy()[np.arange(len(train)), arms]
    labels = {"log": np.repeat(range(logs), len(train)), "sequence": np.tile(train.index, logs)}
    log = train.columns[arms.ravel()], rewards.ravel()
    model = slb.fit_model(
        *log, n_states, family=family, sequences=pd.DataFrame(labels), people=False
    ).bandit
    discounts = [0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98, 0.995]
    grid = list(product(discounts, [0.03, 0.1, 0.3, 1, 2, 5, 20, 80], [0, 0.05, 0.1, 0.2, 0.4]))
    grids = {
        "fading": [FadingBelief(model, d, weight=w, optimism=o) for d, w, o in grid],
        "greedy": [DiscountedGreedy(d, prior=train.mean() + o, weight=w) for d, w, o in grid],
    }
    return {name: slb.tune(train, grids[name], sequences=train.index, seed=0) for name in grids}


@pytest.mark.study
@pytest.mark.skipif(not SHARED.is_dir(), reason="the data are not on this machine")
@pytest.mark.filterwarnings("ignore:.*is not in movies.csv")
@pytest.mark.parametrize(
    ("name", "n_states", "logs", "family"),
    [("films", 8, 3, "categorical"), ("radios", 12, 4, "gaussian")],
)
def test_on_real_tables_it_beats_tuned_discounted_greedy(name, n_states, logs, family):
    if name == "films":
        table = slb.movielens.histories(SHARED / "movielens" / "ml-latest-small")
    else:
        table = pd.read_csv(SHARED / "handover/signal.csv", index_col="walk").drop(columns="site")
    totals, margins = [], []
    for parity in (0, 1):
        train, test = table[table.index % 2 == parity], table[table.index % 2 != parity]
        pair = tuned_pair(train, n_states, logs, family)
        gain = slb.replay(test, pair, sequences=test.index).difference("greedy", "fading")
        totals.append(gain["mean"])
        margins.append(gain["high"] - gain["mean"])
        print(pair, (gain / len(test)).round(4).to_dict())
    pooled, margin = sum(totals) / len(table), np.hypot(*margins) / len(table)
    print(f"pooled gain {pooled:.4f} ± {margin:.4f}")
    assert pooled - margin > 0
