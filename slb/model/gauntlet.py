"""The gauntlet: six families of instances, each of which defeats some way of learning."""

import numpy as np

from slb import _checks
from slb._checks import FloatArray
from slb.model.bandit import SwitchingBandit
from slb.model.discrete import ObservationModel
from slb.model.instances import random_bandit


def gauntlet(*, seed: int) -> dict[str, SwitchingBandit]:
    """Draw one instance from each of six families.

    A *coin* is an arm that pays 0 or 1, and a state's *own* coin is its best. Ranges are drawn
    from uniformly. A state that is left goes to the others in random proportions.

    - ``"paper"``: ``random_bandit(3, 4, 5, seed=seed)``.
    - ``"sticky"``: 3 or 4 states that stay with probability 0.95 to 0.99, and 5 arms. Each state
      and arm has any distribution over three rewards.
    - ``"coins"``: 2 to 4 states that stay with probability 0.9 to 0.99, and S + 1 coins. Own coins
      pay 0.7 to 0.95, and the others 0.05 to 0.5.
    - ``"trap"``: 2 or 3 states that stay with probability 0.97 to 0.99. Own coins pay 0.9 and the
      others 0.1, and one more coin pays the same in every state, 0.55 to 0.65.
    - ``"cyclic"``: 3 states that move on round a circle with probability 0.9. Own coins pay 0.75 to
      0.95, and the others 0.05 to 0.3.
    - ``"classical"``: 5 coins of 0.2 to 0.8, which 2 states shift by at most 0.02.

    Examples
    --------
    >>> import slb
    >>> slb.gauntlet(seed=0)["cyclic"]
    SwitchingBandit(3 states, 3 arms, 2 outcomes)
    """
    seed = _checks.whole_number("seed", seed, low=0)
    rng = _checks.generator((seed, 1))  # apart from the stream that `random_bandit` uses

    def chain(size: int, low: float, high: float) -> FloatArray:
        stay, transitions = rng.uniform(low, high, (size, 1)), np.zeros((size, size))
        leave = (1 - stay) * rng.dirichlet(np.ones(size - 1), size)
        transitions[~np.eye(size, dtype=bool)] = leave.ravel()
        return transitions + stay * np.eye(size)

    def coins(transitions: FloatArray, means: FloatArray) -> SwitchingBandit:
        table = np.stack([1 - means, means], axis=2)
        return SwitchingBandit(transitions, ObservationModel(table, [0, 1]))

    found = {"paper": random_bandit(3, 4, 5, seed=seed)}

    size = int(rng.integers(3, 5))
    model = ObservationModel(rng.dirichlet(np.ones(3), (size, 5)), [0, 0.5, 1])
    found["sticky"] = SwitchingBandit(chain(size, 0.95, 0.99), model)

    size = int(rng.integers(2, 5))
    means = rng.uniform(0.05, 0.5, (size, size + 1))
    np.fill_diagonal(means, rng.uniform(0.7, 0.95, size))
    found["coins"] = coins(chain(size, 0.9, 0.99), means)

    size = int(rng.integers(2, 4))
    means = np.column_stack([0.1 + 0.8 * np.eye(size), np.full(size, rng.uniform(0.55, 0.65))])
    found["trap"] = coins(chain(size, 0.97, 0.99), means)

    means = rng.uniform(0.05, 0.3, (3, 3))
    np.fill_diagonal(means, rng.uniform(0.75, 0.95, 3))
    found["cyclic"] = coins(0.05 + 0.85 * np.roll(np.eye(3), 1, axis=1), means)

    means = rng.uniform(0.2, 0.8, 5) + rng.uniform(-0.02, 0.02, (2, 5))
    found["classical"] = coins(chain(2, 0.9, 0.99), means)
    return found
