"""The ranking of a comparison with many models."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ppl_models.choice.comparison.result import ComparisonResult
from ppl_models.plots.inputs import get_comparison
from ppl_models.plots.plot import compute_panel_size, define_plot
from ppl_models.plots.style import (
    INK,
    StylesByTheory,
    add_legend,
    draw_reference_line,
    set_labels,
    set_row_labels,
)

_MIXTURES_PER_SIZE = 3
_WIDTH = 6.0  # inches


def _tabulate_ranking(result: ComparisonResult) -> pd.DataFrame:
    table = result.table.sort_values("elpd", ascending=False, kind="stable")
    is_leading = table.groupby("classes").cumcount() < _MIXTURES_PER_SIZE
    is_shown = (table["classes"] == 1) | is_leading | table["selected"]
    return table.loc[is_shown, ["theories", "classes", "elpd_diff", "dse", "selected"]]


@define_plot(
    get_comparison,
    _tabulate_ranking,
    size=lambda rows: (_WIDTH, compute_panel_size(rows["theories"])[1]),
)
def leaderboard(ax: Axes, rows: pd.DataFrame, styles: StylesByTheory) -> None:
    """The leaderboard.

    Every single theory and the three best mixtures of each size, by held-out elpd less the best
    model's, with one paired standard error on each side.
    """
    y, x, is_single = np.arange(len(rows)), rows["elpd_diff"], rows["classes"] == 1
    ax.hlines(y, x - rows["dse"], x + rows["dse"], color=INK, lw=1)
    for label, mask, marker, fill in (
        ("one theory", is_single & ~rows["selected"], "o", "white"),
        ("mixture", ~is_single & ~rows["selected"], "s", "0.7"),
        ("selected", rows["selected"], "D", INK),
    ):
        if mask.any():
            ax.plot(x[mask], y[mask], marker, color=INK, mfc=fill, ms=5, label=label)
    draw_reference_line(ax, x=0)
    set_row_labels(ax, rows["theories"])
    set_labels(ax, "elpd less the best", "Model")
    add_legend(ax)
