"""Every learner through the gauntlet, each rival at its best."""

import contextlib
import itertools
from functools import partial

import joblib
import pandas as pd

import slb
from benchmarks.timing import Row, Rows, best_times, duration
from slb import policies
from slb.policies import PlanningLearner

HORIZON = 20_000
INSTANCES = range(4, 8)  # the planning learner was designed on seeds below 4, and from 100 up
RUNS = 3


def _ours(bandit: slb.SwitchingBandit) -> dict[str, PlanningLearner]:
    unknown = partial(PlanningLearner, known_observations=False)
    return {
        "planning learner, told E": PlanningLearner(),
        "planning learner, told S": unknown(n_states=bandit.observations.n_states),
        "planning learner, told neither": unknown(),
    }


def _grid(kind: type, **settings: list) -> list:
    choices = itertools.product(*settings.values())
    return [kind(**dict(zip(settings, choice, strict=True))) for choice in choices]


def _rivals(model: slb.ObservationModel) -> dict[str, tuple[list, int]]:
    """Return each rival's candidates, and the runs on which to choose among them."""
    subsets = []
    for count in range(1, model.n_arms + 1):
        with contextlib.suppress(ValueError):  # too few arms to identify the states
            subsets.append(slb.select_arms(model, count))
    schedules = {"exploration": [2, 32, *(125 * 2**k for k in range(7))], "arms": subsets}
    discounts, optimisms = [0.5, 0.8, 0.9, 0.97, 0.99, 0.999, 0.9999], [0, 0.1, 1]
    windows, bonuses = [5 * 4**k for k in range(7)], [0.01 * 3**k for k in range(9)]
    fading = {"discount": discounts, "weight": [0.125, 0.5, 2, 8, 32]}
    glr_settings = {"delta": [0.01, 1, 10], "bonus": [0.15, 0.4, 1]}
    particles = [
        [policies.ParticleThompson(n, n / 2, known_observations=told) for n in (100, 400)]
        for told in (True, False)
    ]
    seeu_settings = {
        "exploration": [100, 300, 1_000, 3_000],
        "exploitation": [1_000, 5_000, 20_000],
    }
    smucrl_settings = {"exploration": [500, 2_000, 5_000], "floor": [0.005, 0.02, 0.08]}
    found = {
        "PSRL, told E": (_grid(policies.PSRL, sweeps=[3, 10, 30]), 3),
        "OAS-UCRL, told E": (
            _grid(policies.OASUCRL, exploration=[8, 80, 800], optimism=optimisms),
            4,
        ),
        "umTS, told E": (particles[0], 3),
        "anytime, told E": (_grid(policies.AnytimeLearner, random_pulls=[0, 0.25, 1, 4]), 4),
        "Algorithm 1 and a planner, told E": (_grid(policies.PlanningSLEC, **schedules), 8),
        "SL-EC, told E": (_grid(policies.SLEC, **schedules), 8),
        "SquareCB, told E": (_grid(policies.SquareCB, gamma=[None, 2_000]), 2),
        "SEEU, told S": (_grid(policies.SEEU, **seeu_settings, optimism=optimisms[:2]), 3),
        "SM-UCRL, told S": (_grid(policies.SMUCRL, **smucrl_settings, optimism=[0]), 3),
        "umTS, told S": (particles[1], 3),
        "discounted greedy": (_grid(policies.DiscountedGreedy, discount=discounts), 8),
        "discounted Thompson": (_grid(policies.DiscountedThompson, **fading), 8),
        "SW-UCB": (_grid(policies.SlidingWindowUCB, window=windows, bonus=bonuses), 8),
        "GLR-klUCB": (_grid(policies.GLRklUCB, **glr_settings), 3),
        "ε-greedy": ([policies.EpsilonGreedy(0.003 * 3**k) for k in range(5)], 8),
        "Exp3.S": ([policies.Exp3S(0.3 / 3**k) for k in range(7)], 8),
    }
    if model.n_states != 2:
        del found["SquareCB, told E"]
    if not any(model.diagnose([arm]).identifies for arm in range(model.n_arms)):
        del found["OAS-UCRL, told E"]
    return found


def _race(family: str, seed: int) -> pd.DataFrame:
    """Tune every rival on one instance, and return the final regrets of other runs."""
    bandit = slb.gauntlet(seed=seed)[family]
    field = _ours(bandit)
    for name, (candidates, runs) in _rivals(bandit.observations).items():
        field[name] = slb.tune(bandit, candidates, HORIZON, runs=runs, seed=1_000 + seed)
    planner = policies.Planner(bandit)
    results = slb.compare(bandit, field, HORIZON, runs=RUNS, seed=seed, benchmark=planner, n_jobs=1)
    return results.final_regret.assign(family=family)


def gauntlet() -> Rows:
    """every learner's regret against the planner, in each family; about 5 minutes on two cores"""
    families = list(slb.gauntlet(seed=0))
    tasks = (joblib.delayed(_race)(family, seed) for family in families for seed in INSTANCES)
    finals = pd.concat(joblib.Parallel(-1)(tasks)).set_index("family")
    yield Row("mean regret in", ", ".join(families))
    for name, regrets in finals.items():
        means = regrets.groupby("family", sort=False).mean()
        each = " / ".join("—" if pd.isna(mean) else f"{mean:,.0f}" for mean in means)
        total = f"sum {means.sum():,.0f}"
        if regrets.isna().any():
            ours = finals.iloc[:, 0][regrets.notna().to_numpy()].mean()
            total = (
                f"mean {regrets.mean():,.0f} on the {regrets.count() // RUNS} instances that it "
                f"can play, where the planning learner has {ours:,.0f}"
            )
        yield Row(str(name), f"{each}; {total}; worst run {regrets.max():,.0f}")


def planning() -> Rows:
    """a run of the planning learner, and ten times the steps"""
    bandit = slb.gauntlet(seed=0)["paper"]
    for name, policy in _ours(bandit).items():
        runs = (partial(slb.simulate, bandit, policy, n * HORIZON, seed=0) for n in (1, 10))
        times = ", ".join(map(duration, best_times(*runs, rounds=2)))
        yield Row(f"{name}: 20,000 steps, and 200,000", times)
