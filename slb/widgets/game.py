"""A bandit that the reader plays, against policies that face the same luck."""

import json
import zlib
from collections.abc import Mapping
from typing import Any

from IPython.display import HTML

from slb import _checks
from slb.model import SwitchingBandit, require_bandit
from slb.plots import STATE_COLOURS
from slb.policies import RoundRobin
from slb.simulation import Run, simulate
from slb.widgets.explorables import element, world_setup

GAMES = 10
MAX_ROUNDS = 200
MAX_ARMS = 20


def play(
    bandit: SwitchingBandit, rivals: Mapping[str, Any], *, rounds: int = 40, seed: int
) -> HTML:
    """Let the reader pull the arms, then reveal the hidden states and everyone's score.

    Ten games are dealt in advance, so the page needs no kernel. In each, the reader and the rivals
    meet the same states, and the same arm in the same round pays them the same. The browser
    remembers which games were begun, and says so when they start to repeat. After each, the reader
    can step through their own pulls beside the filter's belief.

    Parameters
    ----------
    bandit
        The world, with at most 6 states and 20 arms. The reader is shown its mean rewards.
    rivals
        Policies by name.
    rounds
        The length of a game, at most 200.
    seed
        Game ``g``, counted from 0, is ``simulate(bandit, policy, rounds, seed=(seed, g))``.

    Examples
    --------
    >>> import slb
    >>> bandit = slb.listener_bandit()
    >>> game = play(bandit, {"the algorithm": slb.policies.BeliefOracle(bandit)}, seed=0)
    """
    require_bandit(bandit)
    if not isinstance(rivals, Mapping):
        raise TypeError('rivals must map names to policies, as in {"name": policy}')
    observations = bandit.observations
    n_states, n_arms = observations.means.shape
    rounds = _checks.whole_number("rounds", rounds, high=MAX_ROUNDS)
    if n_arms > MAX_ARMS or n_states > len(STATE_COLOURS):
        raise ValueError(
            f"a game shows at most {len(STATE_COLOURS)} states and {MAX_ARMS} arms, "
            f"not {n_states} and {n_arms}"
        )

    def likelihoods(run: Run) -> list[list[float]]:
        seen = observations.likelihoods(run.arms, observations.read(run.rewards))
        # Six digits keep the page small.
        return [
            [float(f"{probability:.6g}") for probability in row] for row in seen.table[seen.rows]
        ]

    def deal(game: int) -> dict[str, Any]:
        players = [*(RoundRobin([arm]) for arm in observations.arm_names), *rivals.values()]
        runs = [simulate(bandit, player, rounds, seed=(seed, game)) for player in players]
        return {
            "states": runs[0].states.tolist(),
            "pays": [run.rewards.tolist() for run in runs[:n_arms]],
            "likelihoods": [likelihoods(run) for run in runs[:n_arms]],
            "rivals": [run.arms.tolist() for run in runs[n_arms:]],
        }

    games = [deal(game) for game in range(GAMES)]
    setup = world_setup(bandit) | {
        # The browser's record of games is kept under this. Other rivals do not make a game new.
        "id": zlib.crc32(json.dumps([game["pays"] for game in games]).encode()),
        "rivals": list(map(str, rivals)),
        "games": games,
    }
    return element("game", setup, styles=["parts.css", "game.css"])
