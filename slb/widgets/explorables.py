"""Pictures that the reader handles, and that the browser computes."""

import json
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from typing import Any

import numpy as np
from IPython.display import HTML

from slb.model import ObservationModel, SwitchingBandit, require_bandit
from slb.model.instances import listener_bandit
from slb.plots import ARM_COLOURS, STATE_COLOURS

NAMES = ("model", "signatures", "pairs", "bins", "filter", "em")

# An attribute for the element around some controls. JupyterLab leaves a control's keys alone while
# the control has `data-lm-suppress-shortcuts`. This keeps Ctrl+S and its like for JupyterLab.
SHARE_KEYS = (
    "onkeydown=\"event.target.toggleAttribute('data-lm-suppress-shortcuts', "
    '!event.ctrlKey && !event.metaKey)"'
)


def explorable(name: str, bandit: SwitchingBandit | None = None) -> HTML:
    """Return one of the book's explorables. It needs no kernel, and makes no request.

    Parameters
    ----------
    name : {"model", "signatures", "pairs", "bins", "filter", "em"}
        In that order: the hidden chain and its rewards, σ_min as geometry, Algorithm 1, the
        choice of splits, the filter's two moves, and Baum–Welch from a chosen start.
    bandit
        The world to show, by default the book's listener. "bins" and "em" have their own. The
        pictures need 3 states, 3 outcomes and 2 to 6 arms. "signatures" shows the first arm, and
        "pairs" the second, which must have rank 3. For any other world they show the listener,
        and print a note.

    Examples
    --------
    >>> triangle = explorable("filter")
    """
    if name not in NAMES:
        raise ValueError(f"name must be one of {', '.join(map(repr, NAMES))}, not {name!r}")
    if bandit is not None and name in ("bins", "em"):
        raise ValueError(f"the explorable {name!r} has its own world, so it takes no bandit")
    if bandit is not None and (need := _unmet_need(name, bandit)):
        # Not an error, which would stop the chapter for a reader who experiments.
        print(f"Note: this picture needs {need}, so it shows the book's listener and not yours.")
        bandit = None
    bandit = bandit or listener_bandit()
    setup = world_setup(bandit) | {
        "reactions": ["skip", "play", "save"],
        "armColours": ARM_COLOURS,
        "E": bandit.observations.probabilities.tolist(),
    }
    if name == "bins":
        setup |= {"centres": [2.0, 3.5, 5.0], "spreads": [0.7, 0.6, 0.8]}
    if name == "em":
        setup |= _unlabelled_log()
    return element(name, setup)


def _unmet_need(name: str, bandit: SwitchingBandit) -> str | None:
    """Say what the picture needs and this world lacks, if anything."""
    require_bandit(bandit)
    observations = bandit.observations
    if not isinstance(observations, ObservationModel):
        return "rewards with 3 outcomes"
    n_states, n_arms, n_outcomes = observations.probabilities.shape
    if n_states != 3 or n_outcomes != 3 or not 2 <= n_arms <= len(ARM_COLOURS):
        return f"3 states, 3 outcomes and 2 to {len(ARM_COLOURS)} arms"
    if name == "pairs" and observations.diagnose([observations.arm_names[1]]).rank < 3:
        return "a second arm that tells the states apart"
    return None


def _unlabelled_log() -> dict[str, Any]:
    """Simulate minutes of listening. Two moods are close, so EM can mistake them for one."""
    rng, means, spread = np.random.default_rng(5), np.array([1.5, 3.0, 6.0]), 0.5
    moves = rng.choice(3, size=90, p=[0.88, 0.06, 0.06])  # stay, or go to one of the other two
    rewards = rng.normal(means[moves.cumsum() % 3], spread)
    return {"rewards": rewards.round(2).tolist(), "spread": spread}


def world_setup(bandit: SwitchingBandit) -> dict[str, Any]:
    """Return what every script is told of the world that it shows."""
    observations = bandit.observations
    return {
        "states": observations.state_names,
        "arms": observations.arm_names,
        "colours": STATE_COLOURS,
        "P": bandit.transitions.tolist(),
        "initial": bandit.initial.tolist(),
        "means": observations.means.tolist(),
    }


def element(name: str, setup: dict[str, Any], styles: Sequence[str] = ("parts.css",)) -> HTML:
    """Return ``<slb-name>`` with its setup, and the script that defines it."""
    data = escape(json.dumps(setup | {"css": read_source(*styles)}))
    script = read_source("maths.js", "parts.js", f"{name}.js")
    # The function keeps the script's names from meeting those of another script on the page.
    return HTML(
        f'<slb-{name} data-setup="{data}" {SHARE_KEYS}>'
        f"This needs JavaScript. In a notebook, run the cell to see it.</slb-{name}>"
        f'<script>(() => {{\n"use strict";\n{script}}})();</script>'
    )


def read_source(*names: str) -> str:
    """Return the scripts or styles of these names, one after another."""
    return "".join(files("slb.widgets").joinpath(name).read_text("utf-8") for name in names)
