"""Posterior intervals of the population's effects and correlations."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ppl_models.choice.results.fit import ChoiceResult
from ppl_models.plots.inputs import get_choice_fit
from ppl_models.plots.plot import compute_panel_size, concatenate_tables, define_plot
from ppl_models.plots.style import (
    INK,
    StylesByTheory,
    add_legend,
    draw_reference_line,
    set_labels,
    set_row_labels,
)

_SLOPE_OFFSET, _LEGEND_HEIGHT = 0.18, 0.5  # in rows, and in inches


def _format_terms(rows: pd.DataFrame) -> list[str]:
    return [term + f"\n({note})" * bool(note) for term, note in rows[["term", "note"]].to_numpy()]


def _tabulate_effects(fit: ChoiceResult) -> pd.DataFrame:
    return concatenate_tables(
        [fit.effects().dropna(subset="mean")], "No class with members has a formula."
    )


def _get_effects_panel_size(rows: pd.DataFrame) -> tuple[float, float]:
    width, height = compute_panel_size(_format_terms(rows))
    return width, height + (_LEGEND_HEIGHT + 0.12 * len(rows)) * rows["sd"].notna().any()


@define_plot(
    get_choice_fit, _tabulate_effects, by=["theory", "parameter"], size=_get_effects_panel_size
)
def effects(ax: Axes, rows: pd.DataFrame, styles: StylesByTheory) -> None:
    """Effects.

    The change in a parameter per unit of each term: the posterior mean and its 95% HDI. Where each
    person has a slope, the second interval is the SD of those slopes between people.
    """
    first, has_slope = rows.iloc[0], rows["sd"].notna().to_numpy()
    style, y = styles[first["theory"]], np.arange(len(rows)) - _SLOPE_OFFSET * has_slope
    ax.hlines(y, rows["hdi_low"], rows["hdi_high"], color=style.colour, linewidth=2)
    ax.plot(rows["mean"], y, style.marker, color=style.colour, label="mean effect")
    if has_slope.any():
        slopes, y = rows[has_slope], y[has_slope] + 2 * _SLOPE_OFFSET
        ax.hlines(y, slopes["sd_low"], slopes["sd_high"], color=INK, linewidth=1)
        ax.plot(slopes["sd"], y, "d", color=INK, mfc="white", ms=5, label="SD of slopes")
        add_legend(ax)
    draw_reference_line(ax, x=0)
    set_row_labels(ax, _format_terms(rows))
    ax.locator_params(axis="x", nbins=4)
    set_labels(ax, f"Effect ({first['scale']})", "Term", f"{first['theory']}: {first['parameter']}")


def _format_pairs(rows: pd.DataFrame) -> pd.Series:
    return rows["first"] + ", " + rows["second"]


def _tabulate_correlations(fit: ChoiceResult) -> pd.DataFrame:
    tables = [fit.summarize_correlations().dropna(subset="mean")] if fit.spec.lkj_etas else []
    return concatenate_tables(tables, "No class with members has correlated parameters.")


@define_plot(
    get_choice_fit,
    _tabulate_correlations,
    by=["theory"],
    size=lambda rows: compute_panel_size(_format_pairs(rows)),
)
def correlations(ax: Axes, rows: pd.DataFrame, styles: StylesByTheory) -> None:
    """Correlations between people's parameters.

    The posterior mean and 95% HDI of each correlation in the population, on the latent scales. A
    filled point has an interval that excludes 0.
    """
    first, y = rows.iloc[0], np.arange(len(rows))
    style, excludes_zero = styles[first["theory"]], rows["hdi_low"] * rows["hdi_high"] > 0
    ax.hlines(y, rows["hdi_low"], rows["hdi_high"], color=style.colour, linewidth=1.5)
    for mask, fill in ((excludes_zero, style.colour), (~excludes_zero, "white")):
        ax.plot(rows["mean"][mask], y[mask], style.marker, color=style.colour, mfc=fill, ms=5)
    draw_reference_line(ax, x=0)
    set_row_labels(ax, _format_pairs(rows))
    ax.set(xlim=(-1, 1), xticks=np.linspace(-1, 1, 5))
    note = f" ({first['note']})" if first["note"] else ""
    set_labels(ax, "Correlation", "Pair", first["theory"] + note)
