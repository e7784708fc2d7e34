"""Do the intervals cover what a policy earns on its own pulls?"""

import numpy as np
import pandas as pd
import pytest
from deployed import LISTENER, covers, logged, real_table, table_of

import slb
from slb._support.intervals import independent_parts, running_margin
from slb.policies import BeliefOracle, DiscountedGreedy, FixedRanking

pytestmark = pytest.mark.study
LOGS, STEPS = 12, 4_000
LOGGERS = ["uniform", "uneven", "reactive"]


def policies_for(model, table):
    optimistic = (table.mean() + table.std() / 2).clip(upper=table.max())
    return {
        "belief": BeliefOracle(model),
        "fading": DiscountedGreedy(0.9, prior=optimistic.tolist()),
        "pessimistic": DiscountedGreedy(0.9, prior=table.mean().min()),
        "fixed": FixedRanking([str(table.mean().idxmax())]),
    }


def simulated(family, seed):
    """Each log has an instance of its own. Its truth is the mean over many runs as long as it."""
    bandit = LISTENER if family == "listener" else slb.gauntlet(seed=seed)[family]
    table = table_of(bandit, STEPS, seed)
    policies = policies_for(bandit, table)
    truth = slb.compare(bandit, policies, STEPS, runs=100, seed=seed + 1_000, n_jobs=1)
    return table, policies, truth.summary()["reward"]


def real(name):
    """Policies are fitted to half of the sequences. Each log is of a sample of the others."""
    table = real_table(name)
    is_train = pd.factorize(table.index)[0] % 2 == 1
    train, test = table[is_train], table[~is_train]
    policies = policies_for(
        slb.fit_model(logged(train, "uniform", 0), 4, people=False).bandit, train
    )
    truth = slb.replay(test, policies, sequences=test.index).summary()["reward"]
    for seed in range(LOGS):
        chosen = np.random.default_rng(seed).choice(test.index.unique(), 100)
        parts = [test.loc[[label]] for label in chosen]
        yield pd.concat(parts, keys=range(100)).droplevel(1), policies, truth


@pytest.mark.parametrize("world", [*slb.gauntlet(seed=0), "films", "radios"])
def test_intervals_cover_the_deployed_value(world):
    is_real, rows = world in ("films", "radios"), []
    cases = real(world) if is_real else (simulated(world, seed) for seed in range(LOGS))
    for seed, (table, policies, truth) in enumerate(cases):
        for logger in LOGGERS:
            try:
                estimates = slb.evaluate(policies, logged(table, logger, seed))
            except ValueError:  # a sound log that is refused counts as a miss
                rows += [(name, logger, False) for name in policies]
                continue
            for name, row in estimates.iterrows():
                width, error = row["high"] - row["low"], row["reward"] - truth[name]
                rows.append((name, logger, covers(row, truth[name]), width, error))
    found = pd.DataFrame(rows, columns=["policy", "logger", "covers", "width", "error"])
    cells = found.pivot_table(index="policy", columns="logger")
    print(world, f"{found['covers'].mean():.3f}", cells.round(3).to_string(), sep="\n")
    assert cells["covers"].min(axis=None) >= 0.75 and found["covers"].mean() >= 0.9


def watching_width(policy, log):
    """The width for a policy that only watches, with each arm's mean so far as the prediction."""
    policy.start(LISTENER.observations, len(log), np.random.default_rng(0))
    totals, pulls, scores = np.full(4, 0.5), np.ones(4), []
    for arm, reward in zip(log["arm"], log["reward"], strict=True):
        mean = (totals / pulls)[choice := policy.act()]
        scores.append(mean + 4 * (choice == arm) * (reward - mean))
        policy.update(arm, reward)
        totals[arm], pulls[arm] = totals[arm] + reward, pulls[arm] + 1
    cuts = independent_parts(np.array([0, len(log)]))
    return 2 * running_margin(np.add.reduceat(scores, cuts[:-1]), np.diff(cuts))[-1] / len(log)


def test_the_correction_costs_little_width_on_the_listener():
    ours, watching = [], []
    for seed in range(LOGS):
        table, policies, _ = simulated("listener", seed)
        log = logged(table, "uniform", seed)
        found = slb.evaluate(policies, log)
        ours.append(found["high"] - found["low"])
        watching.append([watching_width(policy, log) for policy in policies.values()])
    ratios = pd.DataFrame(ours).mean() / np.mean(watching, axis=0)
    print(pd.DataFrame(ours).mean().round(3).to_dict(), ratios.round(2).to_dict())
    assert ratios.max() <= 1.5
