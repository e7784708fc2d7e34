"""The yardstick: the belief oracle as one Numba loop that does nothing else.

It uses the random numbers of `slb.simulate` and records the same three arrays, so the benchmark can
check that both play the same run. It has no rules, batches, checks or impossible outcomes.
"""

import numba
import numpy as np

import slb
from slb._checks import FloatArray, IntArray
from slb.simulation import Run


def bare_oracle(bandit: slb.SwitchingBandit, horizon: int, seed: int) -> Run:
    """Return the run of ``simulate(bandit, BeliefOracle(bandit), horizon, seed=seed)``."""
    model = bandit.observations
    run = Run(np.empty(horizon, np.int64), np.empty(horizon, np.int64), np.empty(horizon))
    _loop(
        bandit.initial.copy(),
        bandit.transitions.T.copy(),
        model.probabilities.transpose(1, 2, 0).copy(),
        model.means.T.copy(),
        model.reward_values.copy(),
        np.vstack([bandit.transitions, bandit.initial]).cumsum(axis=1),
        model.probabilities.cumsum(axis=2),
        *np.random.default_rng([seed]).spawn(2),
        run.states,
        run.arms,
        run.rewards,
    )
    return run


@numba.njit(error_model="numpy")
def _loop(
    belief: FloatArray,
    arrivals: FloatArray,
    likelihoods: FloatArray,
    means: FloatArray,
    values: FloatArray,
    move_totals: FloatArray,
    outcome_totals: FloatArray,
    path: np.random.Generator,
    luck: np.random.Generator,
    states: IntArray,
    arms: IntArray,
    rewards: FloatArray,
) -> None:
    n_arms, n_values, n_states = likelihoods.shape
    joint, state = np.empty(n_states), n_states
    for t in range(len(states)):
        move, uniform = path.random(), luck.random()
        previous, state = state, 0
        for s in range(n_states - 1):  # counting has no branch to mispredict
            state += move_totals[previous, s] <= move
        arm, best = 0, -np.inf
        for a in range(n_arms):
            value = 0.0
            for s in range(n_states):
                value += belief[s] * means[a, s]
            if value > best:
                arm, best = a, value
        outcome = 0
        for v in range(n_values - 1):
            outcome += outcome_totals[state, arm, v] <= uniform
        normaliser = 0.0
        for s in range(n_states):
            joint[s] = belief[s] * likelihoods[arm, outcome, s]
            normaliser += joint[s]
        scale = 1 / normaliser
        for j in range(n_states):
            total = 0.0
            for i in range(n_states):
                total += joint[i] * arrivals[j, i]
            belief[j] = total * scale
        states[t], arms[t], rewards[t] = state, arm, values[outcome]
