"""The population's parameters (Figs. 2, 3, D.5 and D.6 of the 2019 paper) and classes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from ppl_models.arrays import FloatArray
from ppl_models.choice.analyses.heterogeneity import quadrant_shares
from ppl_models.choice.results.fit import ChoiceResult
from ppl_models.plots.density import compute_enclosed_mass, estimate_density
from ppl_models.plots.inputs import (
    PlotNotApplicableError,
    get_choice_fit,
    get_occupied_classes,
    get_population_table,
)
from ppl_models.plots.plot import PANEL, compute_panel_size, concatenate_tables, define_plot
from ppl_models.plots.style import (
    INK,
    StylesByTheory,
    add_legend,
    draw_reference_line,
    set_labels,
    set_row_labels,
)

_MAX_LABELLED_PEOPLE = 40
# Tick multiples, keyed by the maximum number of decades that the axis spans.
_LOG_TICKS: dict[float, Any] = {
    0.6: range(1, 10),
    1.4: (1, 2, 3, 5, 7),
    2.5: (1, 2, 5),
    np.inf: (1,),
}
_MASSES = (0, 0.5, 0.8, 0.95)
_INTERVALS = ["median", "hdi_low", "hdi_high", "centre", "centre_low", "centre_high"]


def _drop_repeated_draws(new_people: FloatArray) -> FloatArray:
    """Flatten `(draw, person)` values, keeping one per draw if the parameter is shared.

    Repeated values would make the density's bandwidth too small.
    """
    return new_people[:, 0] if (new_people == new_people[:, :1]).all() else new_people.ravel()


def _iterate_joint_tables(fit: ChoiceResult) -> Iterator[pd.DataFrame]:
    quadrants = quadrant_shares(fit).rename(columns={"x": "x_parameter", "y": "y_parameter"})
    for latent_class, new_people, _ in get_occupied_classes(fit):
        free = {p.name: p for p in latent_class.free_parameters}
        class_rows = quadrants[quadrants["theory"] == latent_class.name]
        for names, shares in class_rows.groupby(["x_parameter", "y_parameter"], sort=False):
            x, y = (free[str(name)] for name in names)
            draws = [p.to_latent(new_people[p.name].ravel()) for p in (x, y)]
            neutral = np.array([p.to_latent(p.threshold) for p in (x, y)])
            sample_size = min(_drop_repeated_draws(new_people[p.name]).size for p in (x, y))
            grid = compute_enclosed_mass(draws[0], draws[1], neutral, sample_size)
            for axis, p in (("x", x), ("y", y)):
                grid[axis] = p.from_latent(grid[axis])
                grid[f"{axis}_above"] = grid[axis] > p.threshold
                grid[f"{axis}_neutral"], grid[f"{axis}_scale"] = p.threshold, p.latent_scale
            yield grid.merge(shares, on=["x_above", "y_above"])


def _tabulate_joint(fit: ChoiceResult) -> pd.DataFrame:
    pairs = "both gamma and delta, or both beta_v and beta_s"
    return concatenate_tables(
        _iterate_joint_tables(fit), f"No class with members estimates {pairs}."
    )


@define_plot(get_choice_fit, _tabulate_joint, by=["theory", "x_parameter"])
def joint(ax: Axes, rows: pd.DataFrame, styles: StylesByTheory) -> None:
    """Joint distribution of a new person's parameters.

    The regions hold 50%, 80% and 95% of the class's population. Dashed lines are the neutral
    values, and the numbers are the shares of the population in each quadrant.
    """
    first, mass = rows.iloc[0], rows.pivot(index="y", columns="x", values="mass")
    colour = styles[first["theory"]].colour
    shades = [to_rgba(colour, alpha) for alpha in (0.8, 0.45, 0.18)]
    ax.contourf(mass.columns, mass.index, mass, _MASSES, colors=shades)
    draw_reference_line(ax, x=first["x_neutral"], y=first["y_neutral"])
    corners = rows[["x_above", "y_above", "share"]].drop_duplicates()
    for right, top, share in corners.itertuples(index=False):
        ax.text(
            0.99 if right else 0.02,
            0.98 if top else 0.02,
            f"{share:.0%}",
            ha="right" if right else "left",
            va="top" if top else "bottom",
            transform=ax.transAxes,
            weight="bold",
        )
    names = {}
    for name, axis in (("x", ax.xaxis), ("y", ax.yaxis)):
        is_log = first[f"{name}_scale"] == "log"
        names[name] = first[f"{name}_parameter"] + " (log scale)" * is_log
        axis.set_major_locator(MaxNLocator(4))
        if is_log:
            ax.set(**{f"{name}scale": "log"})
            decades = np.log10(rows[name].max() / rows[name].min())
            steps = next(
                steps for max_decades, steps in _LOG_TICKS.items() if decades < max_decades
            )
            axis.set_major_locator(LogLocator(subs=steps, numticks=5))
            axis.set_major_formatter("{x:g}")
            axis.set_minor_locator(NullLocator())
    set_labels(ax, names["x"], names["y"], first["theory"])


def _iterate_marginal_tables(fit: ChoiceResult) -> Iterator[pd.DataFrame]:
    population = get_population_table(fit).set_index(["theory", "parameter"])
    summaries = population[[*_INTERVALS, "threshold", "note"]].to_dict("index")
    for latent_class, new_people, _ in get_occupied_classes(fit):
        for name in (p.name for p in latent_class.parameters if p.name in new_people):
            summary = summaries[latent_class.name, name]
            margin = 0.3 * (summary["hdi_high"] - summary["hdi_low"])
            draws = _drop_repeated_draws(new_people[name])
            curve = estimate_density(
                draws, summary["hdi_low"] - margin, summary["hdi_high"] + margin
            )
            yield pd.DataFrame({"theory": latent_class.name, "parameter": name, **curve} | summary)


def _tabulate_marginals(fit: ChoiceResult) -> pd.DataFrame:
    return concatenate_tables(
        _iterate_marginal_tables(fit), "No class with members has a free parameter."
    )


@define_plot(get_choice_fit, _tabulate_marginals, by=["theory", "parameter"], size=(3.5, 2.5))
def marginals(ax: Axes, rows: pd.DataFrame, styles: StylesByTheory) -> None:
    """Distribution of each parameter.

    The density is of a new person from the class, in the data's units. The bars are the medians
    and 95% HDIs of a new person and of the population's centre. A dashed line is the neutral value.
    """
    first, top = rows.iloc[0], rows["density"].fillna(1).max()
    colour = styles[first["theory"]].colour
    ax.fill_between(rows["x"], rows["density"], color=colour, alpha=0.35, linewidth=0)
    bars = (("new person", colour, "o", _INTERVALS[:3]), ("centre", INK, "D", _INTERVALS[3:]))
    for index, (name, bar_colour, marker, (middle, low, high)) in enumerate(bars, start=1):
        y = -0.08 * top * index
        ax.plot([first[low], first[high]], [y, y], color=bar_colour, linewidth=2)
        ax.plot(first[middle], y, marker, color=bar_colour, markersize=4.5, label=name)
    if rows["x"].min() <= first["threshold"] <= rows["x"].max():
        draw_reference_line(ax, x=first["threshold"])
    ax.set_yticks([])
    note = f" ({first['note']})" if first["note"] else ""
    set_labels(ax, first["parameter"], "Density", first["theory"] + note)
    add_legend(ax)


def _tabulate_class_probabilities(fit: ChoiceResult) -> pd.DataFrame:
    if not fit.spec.is_mixture:
        raise PlotNotApplicableError("This model has one class, so everyone is in it.")
    probabilities = fit.posterior.class_probabilities
    order = np.lexsort((-probabilities.max(axis=1), probabilities.argmax(axis=1)))
    wide = pd.DataFrame(
        probabilities[order], fit.choices.people[order], pd.Index(fit.spec.names, name="theory")
    )
    return wide.melt(value_name="probability", ignore_index=False).reset_index()


def _get_people_panel_size(rows: pd.DataFrame) -> tuple[float, float]:
    people = rows["person"].unique()
    return compute_panel_size(people) if len(people) <= _MAX_LABELLED_PEOPLE else PANEL


@define_plot(get_choice_fit, _tabulate_class_probabilities, size=_get_people_panel_size)
def class_probabilities(ax: Axes, rows: pd.DataFrame, styles: StylesByTheory) -> None:
    """Each person's class.

    Each row is a person, and its parts are the probabilities that they follow each theory. People
    are sorted by their likeliest class, and then by how certain it is.
    """
    people = rows["person"].unique()
    edges, left = np.arange(len(people) + 1) - 0.5, np.zeros(len(people))
    for theory, class_rows in rows.groupby("theory", sort=False):
        style, right = styles[str(theory)], left + class_rows["probability"].to_numpy()
        fill: dict[str, Any] = {
            "facecolor": style.colour,
            "hatch": style.hatch,
            "edgecolor": "white",
            "lw": 0,
        }
        ax.stairs(
            right, edges, baseline=left, orientation="horizontal", fill=True, label=theory, **fill
        )
        left = right
    if len(people) <= _MAX_LABELLED_PEOPLE:
        set_row_labels(ax, people)
        ax.hlines(edges, 0, 1, color="white", linewidth=1)
    ax.set(xlim=(0, 1), ylim=(edges[-1], edges[0]))
    set_labels(ax, "Probability of the class", "People, sorted")
    add_legend(ax, columns=3)
