"""The credible interval that every table reports."""

import numpy as np

from ppl_models.arrays import FloatArray

_MASS = 0.95


def compute_hdi(draws: FloatArray) -> FloatArray:
    """Return the 95% highest-density interval over the first axis, with shape `(2, ...)`.

    It equals ArviZ's `hdi`, which loops over the other axes in Python. Any NaN gives NaN.
    """
    values, tail_size = _copy_by_last_axis(draws), _count_tail_draws(len(draws))
    # Only the tails can hold an end. NumPy's partition uses SIMD instructions for one index only.
    if 2 * tail_size < len(draws):
        values.partition(tail_size - 1)
        values[..., tail_size:].partition(-tail_size)
        values[..., :tail_size].sort()
        values[..., -tail_size:].sort()
    else:
        values.sort()
    return _select_hdi(values)


def compute_median_and_hdi(draws: FloatArray) -> FloatArray:
    """Return the median and then `compute_hdi`, with shape `(3, ...)`, from one sort."""
    values = _copy_by_last_axis(draws)
    values.sort()
    median = (values[..., (len(draws) - 1) // 2] + values[..., len(draws) // 2]) / 2
    return np.concatenate(
        [[np.where(np.isnan(values[..., -1]), np.nan, median)], _select_hdi(values)]
    )


def _copy_by_last_axis(draws: FloatArray) -> FloatArray:
    return np.array(draws.transpose(*range(1, draws.ndim), 0), float, order="C")


def _count_tail_draws(draw_count: int) -> int:
    """Return the number of draws that can be the lower end, and so the upper end."""
    return draw_count - int(_MASS * draw_count)


def _select_hdi(values: FloatArray) -> FloatArray:
    """Return the HDI of `(..., draw)` values, both of whose tails are sorted."""
    tail_size, flat = _count_tail_draws(values.shape[-1]), values.reshape(-1, values.shape[-1])
    lows, highs, rows = flat[:, :tail_size], flat[:, -tail_size:], np.arange(len(flat))
    with np.errstate(invalid="ignore"):
        starts = (highs - lows).argmin(axis=1)
    ends = np.where(np.isnan(highs[:, -1]), np.nan, [lows[rows, starts], highs[rows, starts]])
    return ends.reshape(2, *values.shape[:-1])
