import numpy as np
import pytest
from numpy.testing import assert_array_equal

from slb.model.coding import MAX_VALUES, MISSING, by_value

VALUES = np.array([0.5, -1, 2])


@pytest.mark.parametrize("size", [20, MAX_VALUES, MAX_VALUES + 1])
def test_short_and_long_arrays_are_read_alike(size):
    outcomes = np.random.default_rng(0).integers(MISSING, len(VALUES), size=size)
    rewards = np.where(outcomes == MISSING, np.nan, VALUES[outcomes])
    assert_array_equal(by_value(VALUES).read(rewards, str), outcomes)

    rewards[[11, 17]] = 7, 3
    with pytest.raises(ValueError, match="step 11 has 7, but"):
        by_value(VALUES).read(rewards, "step {} has".format)
