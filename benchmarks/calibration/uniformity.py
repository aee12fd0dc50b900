"""An exact test that ranks are uniform, by a simultaneous band around their ECDF.

A rank takes one of `value_count` integers from 0. If ranks are uniform, the count at or below each
is binomial, and the band contains every count whose two-sided tail is above one threshold.
"""

import numpy as np
from scipy import stats

from ppl_models.arrays import BoolArray, FloatArray, IntArray


def compute_cumulative_counts(ranks: IntArray, value_count: int) -> IntArray:
    return np.bincount(ranks, minlength=value_count).cumsum()


def compute_p_value(ranks: IntArray, value_count: int) -> float:
    """Return the probability that uniform ranks have a count as extreme as any of `ranks`."""
    tails = _compute_tail_probabilities(len(ranks), value_count)
    min_tail = tails[np.arange(value_count), compute_cumulative_counts(ranks, value_count)].min()
    # The tolerance covers mirrored tails, which round differently.
    return _compute_exit_probability(tails > min_tail * (1 + 1e-9))


def compute_band(size: int, value_count: int, level: float) -> tuple[IntArray, IntArray]:
    """Return the minimum and maximum counts of `size` ranks with a p-value above `level`."""
    tails, low, high = _compute_tail_probabilities(size, value_count), 0.0, level
    for _ in range(50):
        middle = (low + high) / 2
        low, high = (
            (middle, high) if _compute_exit_probability(tails > middle) <= level else (low, middle)
        )
    is_inside = tails > low
    return is_inside.argmax(axis=1), size - is_inside[:, ::-1].argmax(axis=1)


def _compute_tail_probabilities(size: int, value_count: int) -> FloatArray:
    """Return the two-sided binomial tail probabilities as `(value, count)`."""
    counts, below = np.arange(size + 1), np.arange(1, value_count + 1)[:, None] / value_count
    lower, upper = stats.binom.cdf(counts, size, below), stats.binom.sf(counts - 1, size, below)
    return 2 * np.minimum(lower, upper)


def _compute_exit_probability(is_inside: BoolArray) -> float:
    """Return the probability that the cumulative counts leave the band `is_inside`.

    Uniform ranks' frequencies are independent Poisson counts, conditional on their total.
    """
    value_count, size = len(is_inside), is_inside.shape[1] - 1
    step, survival = stats.poisson.pmf(np.arange(size + 1), size / value_count), np.ones(1)
    for allowed in is_inside:
        survival = np.convolve(survival, step)[: size + 1] * allowed
    return max(1 - float(survival[size] / stats.poisson.pmf(size, size)), 0.0)
