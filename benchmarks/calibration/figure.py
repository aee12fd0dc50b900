"""Draw one panel per study: each quantity's ECDF of ranks, minus the uniform CDF."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.calibration import uniformity
from benchmarks.calibration.ranks import LEVEL, LOG_LIKELIHOOD, RANK_VALUES, Ranks
from ppl_models.arrays import FloatArray, IntArray

_COLUMNS = 3
_STYLES: dict[str, dict[str, str | float]] = {
    "A parameter": {"color": "#4c78a8", "linewidth": 0.6, "alpha": 0.55, "zorder": 2},
    "A rejected parameter": {"color": "#c0182b", "linewidth": 0.9, "zorder": 3},
    "Log-likelihood": {"color": "black", "linewidth": 1.6, "zorder": 4},
}


def draw_figure(results: Mapping[str, Ranks], path: Path) -> None:
    """Save the figure to `path`. `results` is keyed by panel title."""
    rows = -(-len(results) // _COLUMNS)
    figure = Figure(figsize=(9.6, 0.6 + 2.4 * rows), layout="constrained")
    for index, (title, result) in enumerate(results.items(), start=1):
        _draw_panel(figure.add_subplot(rows, _COLUMNS, index), title, result)
    figure.supylabel("ECDF less uniform", fontsize=10)
    legend = {
        label: handle
        for ax in figure.axes
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)
    }
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=110)


def _draw_panel(ax: Axes, title: str, result: Ranks) -> None:
    size, count = result.ranks.shape
    uniform = np.linspace(0, 1, RANK_VALUES + 1)

    def subtract_uniform(counts: IntArray) -> FloatArray:
        return np.append(0, counts) / size - uniform

    low, high = map(subtract_uniform, uniformity.compute_band(size, RANK_VALUES, LEVEL / count))
    label = f"{1 - LEVEL:.0%} band for all curves at once"
    ax.fill_between(uniform, low, high, color="0.9", linewidth=0, label=label)
    plain, rejected, likelihood = _STYLES
    for (name, p), ranks in zip(result.p_values.items(), result.ranks.T, strict=True):
        kind = likelihood if name == LOG_LIKELIHOOD else rejected if p <= LEVEL else plain
        curve = subtract_uniform(uniformity.compute_cumulative_counts(ranks, RANK_VALUES))
        ax.plot(uniform, curve, label=kind)[0].set(**_STYLES[kind])
    ax.set_title(f"{title}: {'rejected' if result.is_rejected else 'passes'}", fontsize=10)
    ax.set_xlabel("Rank of the truth, as a fraction", fontsize=9)
    ax.set_xlim(0, 1)
    ax.tick_params(labelsize=8)
    ax.spines[["top", "right"]].set_visible(False)
