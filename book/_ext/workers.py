"""How many notebooks the build and the tests run at once, and in what order."""

from pathlib import PurePath

import joblib
import psutil

MEMORY_EACH = 2 * 2**30  # the most that a chapter may use

# Rough processor seconds of notebooks and slow test files. They only set the order.
SECONDS = {
    "test_assignments": 200,
    "test_fit": 170,
    "test_building": 50,
    "test_publishing": 40,
    "test_processes": 40,
    "18_from_nothing": 110,
    "19_square_root": 25,
    "test_learner": 40,
    "08_exploration": 55,
    "detours": 70,
    "13_rivals": 15,
    "12_anytime": 70,
    "05_bins": 45,
    "09_baselines": 45,
    "10_movielens": 45,
    "11_limit": 45,
    "04_arms": 35,
    "06_clusters": 35,
    "test_replay": 40,
    "test_template": 50,
    "17_decision": 90,
    "your_log": 15,
    "15_verdict": 35,
    "16_replay": 65,
    "03_pairs": 20,
    "07_beliefs": 20,
    "14_fitting": 35,
    "01_model": 15,
    "02_observations": 15,
    "guarantees": 15,
    "test_design_coarsening": 25,
    "test_experiments": 25,
    "primer": 12,
    "intro": 7,
}


def expected_seconds(path: PurePath) -> int:
    """A notebook that is not listed is taken to use a chapter's whole minute."""
    return SECONDS.get(path.stem, 60 if path.suffix == ".ipynb" else 0)


def count_workers() -> int:
    """One for each core that this process may use, if there is memory for them."""
    memory = psutil.virtual_memory().available
    return max(1, min(joblib.cpu_count(), memory // MEMORY_EACH))
