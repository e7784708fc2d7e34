"""Looking for the usual mistakes in a policy that someone has written."""

import contextlib
import inspect
import pickle
import random
import warnings
from collections.abc import Iterator
from types import FunctionType
from typing import Any
from unittest import mock

import numpy as np
from numpy.random import default_rng

from slb import _checks
from slb.model import ObservationModel, RewardLaw, SwitchingBandit, require_bandit
from slb.model.discrete import with_names_of
from slb.model.instances import listener_bandit
from slb.policies.assuming import bind
from slb.running.custom import AnyPolicy, CustomPolicy, fresh_copy, require_policy
from slb.simulation import Environment

GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
USE_RNG = "Keep the rng that start() is given, and draw every random number from it."
USE_START = "Create everything that changes during a run in start(), as an attribute of self."


def check_policy(
    policy: AnyPolicy, *, bandit: SwitchingBandit | None = None, horizon: int = 601
) -> None:
    """Play a few short runs, and say in plain words what is wrong with a policy, if anything.

    It looks for a missing method, an invalid arm, an exception, a hard-coded number of arms,
    randomness that ignores `rng`, and state that is kept from one run to the next. It does not
    judge how much the policy earns, and it cannot see a mistake that these runs never reach.

    Parameters
    ----------
    policy : object with `start`, `act` and `update`
        Only copies of it are played.
    bandit : SwitchingBandit, optional
        The one bandit that the policy is meant for. By default that is a model which the policy
        holds, or else the policy must work with 2, 4 and 12 arms.
    horizon : int
        The steps in each run, at most 10⁶. Raise it to reach what a policy does only later.

    Raises
    ------
    AssertionError
        With the first problem found, so a graded cell fails. Otherwise one line is printed.

    Examples
    --------
    >>> import slb
    >>> slb.check_policy(slb.policies.EpsilonGreedy(0.1))
    No problem found in EpsilonGreedy.
    """
    horizon = _checks.whole_number("horizon", horizon, high=10**6)
    if bandit is not None:
        require_bandit(bandit)
    try:
        require_policy(policy, "The policy")
        policy = fresh_copy(policy)
    except TypeError as error:
        raise AssertionError(f"{error}.") from None
    with warnings.catch_warnings(action="ignore"):  # such as that these runs are too short
        bandit = bandit or _intended_bandit(policy)
        if bandit is None:
            _check_sizes(policy, horizon)
        _check_repeats(policy, bandit or listener_bandit(), horizon)
    print(f"No problem found in {type(policy).__name__}.")


def _steps(policy: Any, bandit: SwitchingBandit, horizon: int, seed: int) -> Iterator[int]:
    """Play `policy` itself, where `simulate` would play a copy, and yield its arms."""
    law = bandit.observations
    if isinstance(law, ObservationModel) and not law.can_pay:
        law = with_names_of(law, law.probabilities, law.reward_values)
    environment = Environment(
        SwitchingBandit(bandit.transitions, law, bandit.initial), horizon, seed
    )
    try:
        itself = CustomPolicy(policy, in_place=True)
        player = environment.begin(bind(itself, bandit.observations))
        for t in range(horizon):
            player.play_until(t + 1)
            yield int(player.driver.log.arms[t])
    except (RuntimeError, ValueError) as error:
        ending = "" if str(error).endswith("?") else "."
        raise AssertionError(f"{error}{ending}") from error.__cause__


def _check_sizes(policy: AnyPolicy, horizon: int) -> None:
    """Play bandits that differ from the listener only in their number of arms."""
    pulled: set[int] = set()
    for n_arms in (4, 2, 12, 1):
        # A hard-coded 2 shows only with one arm, and then as an invalid arm. An exception proves
        # nothing there, since a sound policy may need two arms.
        if n_arms == 1 and pulled != {0, 1}:
            return
        try:
            pulled.update(_steps(fresh_copy(policy), _listener(n_arms), horizon, 0))
        except AssertionError as failure:
            if n_arms > 1 or failure.__cause__ is None:
                raise AssertionError(
                    f"{failure} In this run, observations.n_arms was {n_arms}. If another number "
                    "is hard-coded, read that one in start(). If the policy is meant for one "
                    "bandit, call check_policy(policy, bandit=bandit)."
                ) from failure.__cause__


def _check_repeats(policy: AnyPolicy, bandit: SwitchingBandit, horizon: int) -> None:
    """One seed must give one run, whatever was played before it or beside it."""
    name = type(policy).__name__

    np.random.random(), random.random()  # noqa: NPY002 (so that reseeding shows as a change)
    untouched = _global_generators()
    first = list(_steps(fresh_copy(policy), bandit, horizon, 0))
    if _global_generators() != untouched:
        raise AssertionError(
            f"{name} draws from the global generator of np.random, or of Python's random. {USE_RNG}"
        )

    after_one = _shared_arrays(policy)
    seeds = _seeds_used(fresh_copy(policy), bandit, horizon, 0)
    after_two = _shared_arrays(policy)
    used = fresh_copy(policy)
    if seeds & _seeds_used(used, bandit, horizon, 1):
        raise AssertionError(
            f"{name} has a generator of its own that ignores rng, so every run gets the same "
            f"random numbers. {USE_RNG}"
        )

    # A log grows and a cache settles, but statistics keep changing in place.
    for place, before in after_one.items():
        after = after_two.get(place, before)
        if len(after) == len(before) and after != before:
            raise AssertionError(f"{name} keeps state across runs, in {place}. {USE_START}")

    own = _steps(fresh_copy(policy), bandit, horizon, 0)
    in_turn = zip(own, _steps(fresh_copy(policy), bandit, horizon, 1), strict=True)
    if first != [arm for arm, _ in in_turn]:
        raise AssertionError(
            f"{name} pulled different arms in two runs with the same seed. It may use an unseeded "
            "generator or the clock, or keep state across runs in a class attribute, a global "
            f"variable or a default argument. {USE_RNG} {USE_START}"
        )

    with contextlib.suppress(AssertionError):
        if list(_steps(used, bandit, horizon, 0)) == first:
            return
    raise AssertionError(f"{name} keeps state across runs: start() does not reset it. {USE_START}")


def _listener(n_arms: int) -> SwitchingBandit:
    listener = listener_bandit()
    table = listener.observations.probabilities[:, np.arange(n_arms) % 4]
    resized = ObservationModel(table, listener.observations.reward_values)
    return SwitchingBandit(listener.transitions, resized)


def _intended_bandit(policy: AnyPolicy) -> SwitchingBandit | None:
    """Return a bandit that fits the model that a policy was handed."""
    for part in _parts(policy):
        if isinstance(part, SwitchingBandit):
            return part
        if isinstance(part, RewardLaw):
            return SwitchingBandit((np.eye(part.n_states) * 9 + 1 / part.n_states) / 10, part)
    return None


def _parts(policy: Any) -> Iterator[Any]:
    """Yield a policy and what it holds, looking inside containers and other policies."""
    queue, seen, home = [policy], set(), inspect.getmodule(type(policy))
    for part in queue:
        if id(part) not in seen:
            seen.add(id(part))
            yield part
            if isinstance(part, dict | list | tuple):
                queue += part.values() if isinstance(part, dict) else part
            elif hasattr(part, "act") or inspect.getmodule(type(part)) is home:
                queue += getattr(part, "__dict__", {}).values()


def _shared_arrays(policy: AnyPolicy) -> dict[str, bytes]:
    """Record the arrays and lists that copies share: in their class, or outside their methods."""
    found = {}
    players = [part for part in _parts(policy) if hasattr(part, "act")]
    for kind in (kind for player in players for kind in reversed(type(player).__mro__)):
        for name, member in vars(kind).items():
            found[f"the class attribute {name}"] = member
            if isinstance(member, FunctionType):
                outer = inspect.getclosurevars(member)
                for variable, value in {**outer.globals, **outer.nonlocals}.items():
                    found[f"the variable {variable}"] = value
    return {
        place: _pickled(value)
        for place, value in found.items()
        if isinstance(value, np.ndarray | list)
    }


def _pickled(value: Any) -> bytes:
    try:
        return pickle.dumps(value)
    except Exception:  # it holds a module, say, or a local class
        return b""


def _seed_of(generator: Any) -> bytes:
    """Return what a generator was seeded with, as far as it tells; nothing if it is unused."""
    if not isinstance(generator, np.random.Generator):
        return _pickled(generator)
    bits: Any = generator.bit_generator
    if _pickled(bits.state) == _pickled(type(bits)(bits.seed_seq).state):
        return b""
    return repr((bits.seed_seq.entropy, bits.seed_seq.spawn_key)).encode()


def _seeds_used(policy: AnyPolicy, bandit: SwitchingBandit, horizon: int, seed: int) -> set[bytes]:
    """Play a run, and return the seeds of the generators that the policy holds, or has dropped."""
    made = []

    def recording(seed: Any = None) -> np.random.Generator:
        made.append(default_rng(seed))
        return made[-1]

    with mock.patch.object(np.random, "default_rng", recording):
        list(_steps(policy, bandit, horizon, seed))
    held = [part for part in _parts(policy) if isinstance(part, GENERATORS)]
    return {_seed_of(generator) for generator in made + held} - {b""}


def _global_generators() -> bytes:
    return pickle.dumps((np.random.get_state(), random.getstate()))  # noqa: NPY002
