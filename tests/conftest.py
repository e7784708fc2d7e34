"""Fixtures that several test files share."""

import json

import pytest
from folders import SHARED

import slb

REFERENCE = SHARED / "reference"


@pytest.fixture(scope="session")
def reference():
    """Load one of the paper's instances by name, such as ``reference("figure_2a")``.

    They are not ours to distribute, so a test that asks for one is skipped where they are absent.
    """

    def load(name):
        if not REFERENCE.is_dir():
            pytest.skip("the paper's instances are not on this machine")
        arrays = json.loads((REFERENCE / f"{name}.json").read_text(encoding="utf-8"))
        observations = slb.ObservationModel(arrays["probabilities"], arrays["rewards"])
        return slb.SwitchingBandit(arrays["transitions"], observations)

    return load
