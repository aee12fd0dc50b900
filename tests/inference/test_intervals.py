import numpy as np
import pytest
from arviz_stats.base import array_stats

from ppl_models.inference.intervals import compute_hdi, compute_median_and_hdi


@pytest.mark.parametrize("shape", [(2,), (3,), (20,), (1001,), (400, 3)])
def test_compute_hdi_matches_arviz(shape):
    draws = np.random.default_rng(0).lognormal(size=shape)
    if draws.ndim == 2:
        draws[5, 1] = np.nan
    np.testing.assert_array_equal(compute_hdi(draws), array_stats.hdi(draws, 0.95, axis=0).T)
    expected = [np.median(draws, axis=0), *compute_hdi(draws)]
    np.testing.assert_array_equal(compute_median_and_hdi(draws), expected)
