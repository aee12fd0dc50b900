"""Weighting and value functions, evaluated from each theory's own formulas."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pytensor
import pytensor.tensor as pt
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable

from custom_ops.jit.formula import INTERPRETED
from ppl_models.arrays import FloatArray
from ppl_models.choice.model.latent_class import LatentClass
from ppl_models.choice.results.fit import ChoiceResult
from ppl_models.plots.inputs import get_choice_fit, get_occupied_classes, get_people_table
from ppl_models.plots.plot import concatenate_tables, define_plot
from ppl_models.plots.style import (
    GREY,
    StylesByTheory,
    add_legend,
    draw_diagonal,
    draw_reference_line,
    set_labels,
)
from ppl_models.theories.base import RankDependent, Values

type Formula = Callable[[TensorVariable, Values], TensorVariable | None]
type Draws = Mapping[str, FloatArray]

CENTRE, NEW_PERSON, PERSON = "centre", "new person", "person"
_MAX_DRAWS = 8000
_SIZE = (3.5, 3.6)
# From 0 to 1, and densest at the ends, where the curvature is largest.
_GRID = (1 - np.cos(np.linspace(0, np.pi, 61))) / 2


class _Curve:
    """One formula of a class, in the data's units."""

    def __init__(self, latent_class: LatentClass, formula: Formula) -> None:
        self._class, self._x = latent_class, pt.drow()
        self._values = {p.name: pt.dcol() for p in latent_class.theory.parameters}
        self._y = formula(self._x, self._values)
        self.exists, self.is_identity = self._y is not None, self._y is self._x

    def build_table(
        self, fit: ChoiceResult, x: FloatArray, new_people: Draws, centre: Draws
    ) -> pd.DataFrame:
        parts = []
        for kind, draws in ((CENTRE, centre), (NEW_PERSON, new_people)):
            y = self._evaluate_curve(
                x, {name: _thin_draws(values) for name, values in draws.items()}
            )
            # Equal-tailed intervals: an HDI is discontinuous in x if the distribution is bimodal.
            quantiles = np.quantile(y, [0.5, 0.025, 0.975], axis=0)
            summary = dict(zip(("y", "low", "high"), quantiles, strict=True))
            parts.append(pd.DataFrame({"curve": kind, "person": "", "x": x, **summary}))
        people, latent_class = get_people_table(fit), self._class
        members = people[people[f"p_{latent_class.name}"] >= 0.5]
        y = self._evaluate_curve(
            x,
            {
                p.name: members[latent_class.get_label(p.name)].to_numpy()
                for p in latent_class.free_parameters
            },
        )
        if len(members) and latent_class.free_parameters:
            ids = members["person"].to_numpy().repeat(len(x))
            points = {"x": np.tile(x, len(members)), "y": y.ravel()}
            parts.append(pd.DataFrame({"curve": PERSON, "person": ids, **points}))
        inputs = set(ancestors([self._y]))
        fixed = [
            f"{name} = {value:g}"
            for name, value in latent_class.fixed.items()
            if self._values.get(name) in inputs
        ]
        table = pd.concat(parts).assign(fixed=", ".join(fixed))
        table.insert(0, "theory", latent_class.name)
        return table

    def _evaluate_curve(self, x: FloatArray, free: Draws) -> FloatArray:
        """Return the `(draw, x)` values of the formula."""
        values: dict[str, Any] = {**self._class.placeholder_values, **self._class.fixed, **free}
        columns = [np.reshape(values[name], (-1, 1)).astype(float) for name in self._values]
        inputs = [self._x, *self._values.values()]
        evaluate = pytensor.function(inputs, self._y, mode=INTERPRETED, on_unused_input="ignore")
        columns = list(np.broadcast_arrays(*columns))
        with np.errstate(all="ignore"):
            y = evaluate(x[None], *columns)
        return np.broadcast_to(y, (len(columns[0]) if columns else 1, len(x)))


def _thin_draws(draws: FloatArray) -> FloatArray:
    return draws.ravel()[:: -(-draws.size // _MAX_DRAWS)]


def _get_outcomes(fit: ChoiceResult) -> FloatArray:
    by_task = (part.lotteries for part in fit.choices.task_rows)
    return np.concatenate(
        [lotteries.outcomes[lotteries.probabilities > 0] for lotteries in by_task]
    )


def _iterate_weighting_tables(fit: ChoiceResult) -> Iterator[pd.DataFrame]:
    outcomes = _get_outcomes(fit)
    has_domain = {"gains": outcomes.max() > 0, "losses": outcomes.min() < 0}
    for latent_class, new_people, centre in get_occupied_classes(fit):
        if not isinstance(theory := latent_class.theory, RankDependent):
            continue
        gain_curve, loss_curve = (
            _Curve(latent_class, theory.weight),
            _Curve(latent_class, theory.loss_weight),
        )
        if loss_curve.exists:
            curves = {"gains": gain_curve, "losses": loss_curve}
            curves = {domain: curve for domain, curve in curves.items() if has_domain[domain]}
        elif gain_curve.is_identity:
            continue
        else:
            curves = {
                " and ".join(domain for domain in has_domain if has_domain[domain]): gain_curve
            }
        for domain, curve in curves.items():
            yield curve.build_table(fit, _GRID, new_people, centre).assign(domain=domain)


def _tabulate_weighting(fit: ChoiceResult) -> pd.DataFrame:
    return concatenate_tables(
        _iterate_weighting_tables(fit), "No class with members weights probabilities."
    )


def _tabulate_value(fit: ChoiceResult) -> pd.DataFrame:
    outcomes = _get_outcomes(fit)
    low, high = outcomes.min(), outcomes.max()
    x = np.union1d(low * _GRID, high * _GRID) if low < 0 < high else low + (high - low) * _GRID
    tables = (
        _Curve(latent_class, latent_class.theory.utility).build_table(
            fit, x + 0.0, new_people, centre
        )
        for latent_class, new_people, centre in get_occupied_classes(fit)
        if isinstance(latent_class.theory, RankDependent)
    )
    return concatenate_tables(tables, "No class with members has a utility function.")


def _draw_curves(ax: Axes, rows: pd.DataFrame, styles: StylesByTheory) -> None:
    colour = styles[rows["theory"].iloc[0]].colour
    new_people, centre, people = (
        rows[rows["curve"] == kind] for kind in (NEW_PERSON, CENTRE, PERSON)
    )
    for band, alpha, name in (
        (new_people, 0.14, "95% of people"),
        (centre, 0.5, "centre's 95% interval"),
    ):
        if len(band):
            edges = band["x"], band["low"], band["high"]
            ax.fill_between(*edges, color=colour, alpha=alpha, lw=0, label=name)
    if count := people["person"].nunique():
        lines = people[["x", "y"]].to_numpy().reshape(count, -1, 2)
        opacity = float(np.clip(3.5 / np.sqrt(count), 0.1, 0.9))
        name = "1 person" if count == 1 else f"{count:,} people"
        ax.add_collection(
            LineCollection(list(lines), color=GREY, lw=0.5, alpha=opacity, zorder=0.9, label=name)
        )
    if len(centre):
        ax.plot(centre["x"], centre["y"], color=colour, linewidth=2, label="centre")
    add_legend(ax)


def _format_title(rows: pd.DataFrame, *details: str) -> str:
    theory, fixed = rows[["theory", "fixed"]].iloc[0]
    return ", ".join([theory, *details]) + (f"\nfixed: {fixed}" if fixed else "")


@define_plot(get_choice_fit, _tabulate_weighting, by=["theory", "domain"], size=_SIZE)
def weighting(ax: Axes, rows: pd.DataFrame, styles: StylesByTheory) -> None:
    """Probability weighting.

    The thick line is the person at the population's centre, and the dark band its uncertainty. The
    light band adds the spread between people. Both hold the central 95% at each point. Thin lines
    are the people more likely in the class than not, at their median parameters. The dashed line is
    no weighting.
    """
    _draw_curves(ax, rows, styles)
    draw_diagonal(ax)
    set_labels(ax, "Probability p", "Weight w(p)", _format_title(rows, rows["domain"].iloc[0]))


@define_plot(get_choice_fit, _tabulate_value, by=["theory"], size=_SIZE)
def value(ax: Axes, rows: pd.DataFrame, styles: StylesByTheory) -> None:
    """Value of an outcome.

    Utility over the range of the experiment's payoffs. The thick line is the person at the
    population's centre, and the dark band its uncertainty. The light band adds the spread between
    people. Thin lines are the people more likely in the class than not.
    """
    _draw_curves(ax, rows, styles)
    if rows["x"].min() < 0 < rows["x"].max():
        draw_reference_line(ax, x=0, y=0)
    set_labels(ax, "Outcome x, in the data's units", "Value v(x)", _format_title(rows))
