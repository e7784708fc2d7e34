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

from slb import _checks, policies
from slb._support.words import listed
from slb.model import ObservationModel, RewardLaw, SwitchingBandit
from slb.model.discrete import with_names_of
from slb.model.instances import listener_bandit
from slb.policies.assuming import bind
from slb.running.custom import AnyPolicy, CustomPolicy, fresh_copy, require_policy
from slb.simulation import Environment

GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
BUILT_IN = {kind for name in policies.__all__ for kind in getattr(policies, name).__mro__}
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
        _checks.instance("bandit", bandit, SwitchingBandit)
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
    pulled: dict[int, set[int]] = {}
    failures: dict[int, AssertionError] = {}
    for n_arms in (4, 2, 12, 3, 5, 10, 1):
        # The later sizes only help to name the cause, and a sound policy may need two arms.
        suspect = failures or all(arms == {0, 1} for arms in pulled.values())
        if n_arms in (4, 2, 12) or suspect:
            try:
                pulled[n_arms] = set(_steps(fresh_copy(policy), _listener(n_arms), horizon, 0))
            except AssertionError as error:
                if n_arms > 1 or error.__cause__ is None:  # an invalid arm, not an exception
                    failures[n_arms] = error
    for n_arms, failure in failures.items():
        if not pulled:
            raise failure
        raise AssertionError(
            f"The policy runs with {next(iter(pulled))} arms, but not with {n_arms}: {failure} "
            "If the number of arms is hard-coded, read observations.n_arms in start(). "
            "If the policy is meant for one bandit, call check_policy(policy, bandit=bandit)."
        ) from failure.__cause__


def _check_repeats(policy: AnyPolicy, bandit: SwitchingBandit, horizon: int) -> None:
    """One seed must give one run, whatever was played before it or beside it."""
    name = type(policy).__name__

    def play(player: AnyPolicy, seed: int) -> tuple[list[int], set[bytes]]:
        with _new_generators() as made:
            arms = list(_steps(player, bandit, horizon, seed))
        held = [part for part in _parts(player) if isinstance(part, GENERATORS)]
        return arms, {_seed_of(generator) for generator in made + held} - {b""}

    np.random.random(), random.random()  # noqa: NPY002 (so that reseeding shows as a change)
    untouched, at_first = _global_states(), _shared(policy)
    first, seeds = play(fresh_copy(policy), 0)
    for module, state in _global_states().items():
        if _pickled(state) != _pickled(untouched[module]):
            raise AssertionError(f"{name} draws from the global generator of {module}. {USE_RNG}")

    after_one = _shared(policy)
    again, _ = play(fresh_copy(policy), 0)
    after_two = _shared(policy)
    changed = [
        key for key in after_two if not at_first.get(key) == after_one.get(key) == after_two[key]
    ]
    used = fresh_copy(policy)
    if seeds & play(used, 1)[1]:
        raise AssertionError(
            f"{name} has a generator of its own that ignores rng, so every run gets the same "
            f"random numbers. {USE_RNG}"
        )

    # A log grows and a cache settles, but statistics keep changing in place.
    changed_in_place = [
        key
        for key, (size, value) in after_one.items()
        if size and key in after_two and after_two[key][0] == size and after_two[key][1] != value
    ]
    if first != again and not changed:
        raise AssertionError(
            f"{name} pulled different arms in two runs with the same seed. It may use an unseeded "
            f"generator or the clock, or keep state across runs outside self. {USE_RNG}"
        )
    own = _steps(fresh_copy(policy), bandit, horizon, 0)
    in_turn = zip(own, _steps(fresh_copy(policy), bandit, horizon, 1), strict=True)
    if first != again or changed_in_place or first != [arm for arm, _ in in_turn]:
        places = changed_in_place or changed or ["a class attribute or a global variable"]
        raise AssertionError(f"{name} keeps state across runs, in {listed(places)}. {USE_START}")

    with contextlib.suppress(AssertionError):
        if list(_steps(used, bandit, horizon, 0)) == first:
            return
    raise AssertionError(f"{name} keeps state across runs: start() does not reset it. {USE_START}")


def _listener(n_arms: int) -> SwitchingBandit:
    listener = listener_bandit()
    table = listener.observations.probabilities[:, np.arange(n_arms) % 4]
    resized = ObservationModel(table, listener.observations.reward_values)
    return listener if n_arms == 4 else SwitchingBandit(listener.transitions, resized)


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


def _shared(policy: AnyPolicy) -> dict[str, tuple[Any, bytes]]:
    """Record the size and value of what copies share: class attributes, globals and defaults."""
    found: dict[str, Any] = {}
    players = [part for part in _parts(policy) if hasattr(part, "act")]
    for kind in (kind for player in players for kind in reversed(type(player).__mro__)):
        for name, value in vars(kind).items():
            if isinstance(value, FunctionType) and kind not in BUILT_IN:
                code, outer = value.__code__, value.__globals__
                found |= {f"the global {n}": outer[n] for n in code.co_names if n in outer}
                for variable, cell in zip(code.co_freevars, value.__closure__ or (), strict=True):
                    found[f"the outer variable {variable}"] = cell.cell_contents
                found[f"a default argument of {name}()"] = value.__defaults__
            elif not name.startswith("__"):
                found[f"the class attribute {name}"] = value

    def size(value: Any) -> Any:
        return isinstance(value, np.ndarray | list) and len(_pickled(value))

    return {key: (size(value), _pickled(value)) for key, value in found.items()}


def _pickled(value: Any) -> bytes:
    try:
        return pickle.dumps(value)
    except Exception:  # a module, say, or a local class: nothing that a run would change
        return b""


def _seed_of(generator: Any) -> bytes:
    """Return what a generator was seeded with, as far as it tells; nothing if it is unused."""
    if not isinstance(generator, np.random.Generator):
        return _pickled(generator)
    bits: Any = generator.bit_generator
    if _pickled(bits.state) == _pickled(type(bits)(bits.seed_seq).state):
        return b""
    return repr((bits.seed_seq.entropy, bits.seed_seq.spawn_key)).encode()


@contextlib.contextmanager
def _new_generators() -> Iterator[list[Any]]:
    """Collect the generators that a policy makes, even those that it drops."""
    made, default_rng = [], np.random.default_rng

    def recording(seed: Any = None) -> np.random.Generator:
        made.append(default_rng(seed))
        return made[-1]

    with mock.patch.object(np.random, "default_rng", recording):
        yield made


def _global_states() -> dict[str, Any]:
    return {"np.random": np.random.get_state(), "Python's random": random.getstate()}  # noqa: NPY002
