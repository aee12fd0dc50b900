"""Smooth densities of draws, which may have very long tails."""

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy.ndimage import gaussian_filter

from ppl_models.arrays import FloatArray

_KDE_POINT_COUNT, _GRID_CELL_COUNT = 128, 64


def estimate_density(draws: FloatArray, low: float = -np.inf, high: float = np.inf) -> pd.DataFrame:
    """Return `x` and `density` in [low, high]. The area is the share of `draws` in that range."""
    in_range = draws[(draws >= low) & (draws <= high) & np.isfinite(draws)]
    if not in_range.size or not np.ptp(in_range):
        return pd.DataFrame({"x": in_range[:1], "density": np.nan})
    x, height, _ = array_stats.kde(in_range, grid_len=_KDE_POINT_COUNT, bw="scott")
    return pd.DataFrame({"x": x, "density": height * in_range.size / draws.size})


def compute_enclosed_mass(
    x: FloatArray, y: FloatArray, included_point: FloatArray, effective_sample_size: int
) -> pd.DataFrame:
    """Return a grid of `x` and `y`, with the `mass` at or above each cell's density.

    The grid extends beyond `included_point`. `effective_sample_size` sets the bandwidth.
    """
    edges, widths = [], []
    for values, point in zip((x, y), included_point, strict=True):
        low, lower_quartile, upper_quartile, high = np.quantile(values, [0.004, 0.25, 0.75, 0.996])
        low, high = min(low, point), max(high, point)
        margin = 0.18 * (high - low)
        edges.append(np.linspace(low - margin, high + margin, _GRID_CELL_COUNT + 1))
        bandwidth = (upper_quartile - lower_quartile) * effective_sample_size ** (-1 / 6)
        widths.append(bandwidth / np.diff(edges[-1])[0])
    share = gaussian_filter(np.histogram2d(x, y, edges)[0] / len(x), widths).ravel()
    order, mass = np.argsort(-share), np.empty(share.size)
    mass[order] = share[order].cumsum()
    grid_x, grid_y = np.meshgrid(
        *((axis_edges[1:] + axis_edges[:-1]) / 2 for axis_edges in edges), indexing="ij"
    )
    return pd.DataFrame({"x": grid_x.ravel(), "y": grid_y.ravel(), "mass": mass})
