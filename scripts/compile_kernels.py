"""Compile the kernels that the chapters use, so that a reader need not wait for them."""

import numpy as np
import pandas as pd
from scipy.stats import norm

import slb
from slb import policies


def main() -> None:
    table = [[[0.1, 0.9], [0.9, 0.1]], [[0.9, 0.1], [0.1, 0.9]]]
    bandit = slb.SwitchingBandit([[0.9, 0.1], [0.1, 0.9]], slb.ObservationModel(table, [0, 1]))
    replayed = [
        policies.BeliefOracle(bandit),
        policies.RoundRobin(),
        policies.DiscountedGreedy(0.9),
        policies.FadingBelief(bandit, 0.9),
        policies.EpsilonGreedy(0.1),
        policies.GLRklUCB(),
        policies.SlidingWindowUCB(10),
        policies.PlanningLearner(known_observations=False),
    ]
    simulated = [
        policies.Exp3S(0.1),
        policies.MemorylessOracle(bandit),
        policies.ModelThompson(bandit),
        policies.ParticleThompson(10, 2),
        policies.ParticleThompson(10, 2, known_observations=False),
        policies.PSRL(),
        policies.SquareCB(),
    ]
    for policy in replayed + simulated:
        slb.compare(bandit, {"it": policy}, 100, runs=1, benchmark="history")
    slb.compare(bandit, {"it": policies.RoundRobin()}, 100, runs=1)
    for policy in replayed:
        for sequences in (None, np.arange(100) // 50):
            slb.replay(np.eye(2).repeat(50, axis=0), {"it": policy}, sequences=sequences)
    for sequence in 0, np.arange(500) // 50:
        run = slb.simulate(bandit, policies.EpsilonGreedy(1), 500, seed=0)
        log = pd.DataFrame({"arm": run.arms, "reward": run.rewards, "sequence": sequence})
        slb.recommend(log.assign(propensity=0.5))

    bells = slb.ContinuousModel([[norm(0), norm(1)], [norm(1), norm(0)]])
    for law in bandit.observations, bells:
        world = slb.SwitchingBandit(bandit.transitions, law)
        run = slb.simulate(world, policies.RoundRobin(), 500, seed=0)
        fit = slb.fit_model(run.arms, run.rewards, 2)
        print(fit, fit.states())
        print(slb.estimate_transitions(law, run.arms, run.rewards).standard_errors)
    slb.smooth_beliefs(slb.SwitchingBandit(np.eye(2), bells), run.arms, run.rewards)


if __name__ == "__main__":
    main()
