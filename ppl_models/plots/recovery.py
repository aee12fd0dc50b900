"""Figures of a parameter recovery study."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ppl_models.choice.recovery.quantities import PERSON
from ppl_models.choice.recovery.result import KEYS, RecoveryResult
from ppl_models.plots.inputs import PlotNotApplicableError, get_recovery
from ppl_models.plots.plot import LOW_PANEL, compute_panel_size, concatenate_tables, define_plot
from ppl_models.plots.style import (
    INK,
    StylesByTheory,
    draw_diagonal,
    draw_reference_line,
    escape_text,
    set_labels,
    set_row_labels,
)


def _tabulate_estimates(result: RecoveryResult, *, per_person: bool) -> pd.DataFrame:
    rows = result.estimates.dropna(subset="estimate")
    kind = "a person's parameter" if per_person else "a population"
    selected = rows[(rows["quantity"] == PERSON) == per_person]
    return concatenate_tables([selected], f"These studies have no estimate of {kind}.")


@define_plot(get_recovery, lambda result: _tabulate_estimates(result, per_person=True), by=KEYS)
def recovered_people(ax: Axes, rows: pd.DataFrame, styles: StylesByTheory) -> None:
    """People's estimates against their truth.

    Each point is a simulated person in one study. The closer the points follow the diagonal, the
    better the design tells people apart. A flat cloud means that all get much the same estimate.
    """
    first, points = rows.iloc[0], rows[["truth", "estimate"]].to_numpy()
    style, opacity = styles[first["theory"]], float(np.clip(8 / np.sqrt(len(rows)), 0.1, 0.9))
    ax.plot(*points.T, style.marker, color=style.colour, markersize=3.5, alpha=opacity, mew=0)
    draw_diagonal(ax, points.min(), points.max())
    ax.locator_params(nbins=4)
    set_labels(ax, f"True {first['parameter']}", f"Estimated {first['parameter']}", first["theory"])


@define_plot(
    get_recovery,
    lambda result: _tabulate_estimates(result, per_person=False),
    by=KEYS,
    size=LOW_PANEL,
)
def recovered_population(ax: Axes, rows: pd.DataFrame, styles: StylesByTheory) -> None:
    """Each study's estimate of the population against the truth.

    Points are posterior medians with their 95% HDIs, and the dashed line is the truth.
    """
    first = rows.iloc[0]
    style = styles[first["theory"]]
    ax.vlines(rows["study"], rows["hdi_low"], rows["hdi_high"], color=style.colour, linewidth=1)
    ax.plot(rows["study"], rows["estimate"], style.marker, color=style.colour, markersize=3.5)
    draw_reference_line(ax, y=first["truth"])
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    title = f"{first['theory']} {first['parameter']}: {first['quantity']}"
    set_labels(ax, "Simulated study", "Estimate", title)


def _tabulate_coverage(result: RecoveryResult) -> pd.DataFrame:
    return concatenate_tables(
        [result.table[[*KEYS, "coverage", "count"]]], "Nothing was estimated."
    )


def _format_quantities(rows: pd.DataFrame) -> pd.Series:
    return rows["parameter"] + ": " + rows["quantity"]


@define_plot(
    get_recovery,
    _tabulate_coverage,
    by=["theory"],
    size=lambda rows: compute_panel_size(_format_quantities(rows)),
)
def coverage(ax: Axes, rows: pd.DataFrame, styles: StylesByTheory) -> None:
    """Coverage.

    How often the 95% HDI holds the truth. The dashed line is 95%. A population's quantity has one
    interval in each study, so with few studies its coverage is rough.
    """
    style = styles[theory := rows["theory"].iloc[0]]
    ax.plot(
        rows["coverage"], np.arange(len(rows)), style.marker, color=style.colour, markersize=4.5
    )
    draw_reference_line(ax, x=0.95)
    set_row_labels(ax, _format_quantities(rows))
    ax.set_xlim(-0.04, 1.04)
    ax.grid(axis="y", linewidth=0.3)
    set_labels(ax, "Coverage", "Quantity", theory)


def _tabulate_confusion(result: RecoveryResult) -> pd.DataFrame:
    if result.confusion.size == 1:
        raise PlotNotApplicableError(
            "These studies have one class, so there is nothing to confuse."
        )
    return result.confusion.melt(value_name="share", ignore_index=False).reset_index()


@define_plot(get_recovery, _tabulate_confusion)
def confusion(ax: Axes, rows: pd.DataFrame, styles: StylesByTheory) -> None:
    """Confusion of classes.

    Of the people simulated from each theory, the share for whom each theory comes out likeliest.
    """
    shares = rows.pivot_table("share", "true_theory", "likeliest")
    x_positions, y_positions = (np.arange(size) for size in shares.shape[::-1])
    ax.pcolormesh(
        x_positions, y_positions, shares, cmap="Greys", vmin=0, vmax=1.15, edgecolor="white"
    )
    for (row, column), share in np.ndenumerate(shares.to_numpy()):
        text_colour = "white" if share > 0.65 else INK
        ax.text(column, row, f"{share:.0%}", ha="center", va="center", color=text_colour)
    set_row_labels(ax, shares.index)
    ax.set_xticks(
        x_positions, [escape_text(name, 36 // len(x_positions)) for name in shares.columns]
    )
    set_labels(ax, "Likeliest class", "True class")
