"""The experiment's lotteries (Fig. A.4 of the 2019 paper)."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ppl_models.choice.analyses.description import MOMENTS
from ppl_models.data.choices import OPTIONS, Choices
from ppl_models.plots.inputs import PlotNotApplicableError, get_choices
from ppl_models.plots.plot import define_plot
from ppl_models.plots.style import INK, PALE, StylesByTheory, add_legend, set_labels

_MOMENT_LABELS = dict(zip(MOMENTS, ("Mean", "Variance", "Third central moment"), strict=True))
_HISTOGRAM_STYLES: dict[str, Any] = {
    "a": {"color": PALE, "histtype": "stepfilled"},
    "b": {"color": INK, "histtype": "step"},
}


def _tabulate_moments(data: Choices) -> pd.DataFrame:
    if len(data.tasks) > 1 or not data.tasks[0].is_pairwise:
        raise PlotNotApplicableError("It needs one task with two options in each row.")
    distinct = data.lotteries.select_rows(data.lotteries.distinct_rows)
    is_risky = np.count_nonzero(distinct.probabilities, axis=-1) > 1
    return pd.concat(
        pd.DataFrame({"moment": moment, "option": option, "value": distinct.moments[o, m]}).loc[
            is_risky[:, o] | (moment == "mean")
        ]
        for m, moment in enumerate(MOMENTS)
        for o, option in enumerate(OPTIONS)
    )


@define_plot(get_choices, _tabulate_moments, by=["moment"], size=(3.5, 2.6))
def moments(ax: Axes, rows: pd.DataFrame, styles: StylesByTheory) -> None:
    """The lotteries' moments.

    Each different pair of lotteries counts once. Sure amounts are shown only among the means.
    """
    values = rows["value"]
    low, high = values.min(), values.max()
    if high - low <= 1e-9 * max(abs(high), 1):  # constant up to rounding error
        low, high = low - max(abs(low), 1), high + max(abs(high), 1)
    edges = np.linspace(low, high, 26).tolist()
    for option, option_values in values.groupby(rows["option"]):
        ax.hist(option_values, edges, label=f"option {option}", **_HISTOGRAM_STYLES[str(option)])
    ax.locator_params(axis="y", integer=True)
    set_labels(ax, _MOMENT_LABELS[rows["moment"].iloc[0]], "Problems")
    add_legend(ax)
