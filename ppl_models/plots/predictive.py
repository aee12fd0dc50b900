"""The choices beside what a fit predicts, and the scores of a competition."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import stats

from ppl_models.choice.comparison.result import GROUP, ComparisonResult
from ppl_models.choice.results.fit import ChoiceResult
from ppl_models.errors import DataError
from ppl_models.plots.inputs import PlotNotApplicableError, get_choice_fit, get_comparison
from ppl_models.plots.plot import compute_panel_size, define_plot
from ppl_models.plots.style import (
    GREY,
    INK,
    PALE,
    StylesByTheory,
    add_legend,
    draw_diagonal,
    set_labels,
    set_row_labels,
)

_BIN_COUNT = 10
_MEAN_ANSWER = "mean answer (0 to 1)"
_SIZE = (3.5, 3.5)


def _get_check_table(fit: ChoiceResult, by: str) -> pd.DataFrame:
    try:
        table = fit.check_predictions(by).drop(columns="converged")
    except DataError as error:
        raise PlotNotApplicableError(str(error)) from error
    is_share = all(task.is_pairwise and task.level_count == 2 for task in fit.choices.tasks)
    return table if is_share else table.assign(measure=_MEAN_ANSWER)


def _label_shares(ax: Axes, rows: pd.DataFrame, share: str) -> None:
    measure = _MEAN_ANSWER if "measure" in rows else share
    set_labels(ax, f"Predicted {measure}", f"Observed {measure}")


def _draw_shares(ax: Axes, rows: pd.DataFrame) -> None:
    ax.vlines(rows["predicted"], rows["low"], rows["high"], color=PALE, linewidth=1, zorder=1)
    draw_diagonal(ax)
    size = 3.5 if len(rows) < 300 else 2
    for outside, marker, ink, name in ((False, "o", GREY, "inside"), (True, "x", INK, "outside")):
        group = rows[rows["outside"] == outside]
        name = f"{len(group):,} {name} the 95% range"
        ax.plot(
            group["predicted"], group["observed"], marker, color=ink, ms=size + outside, label=name
        )
    add_legend(ax, columns=1)


@define_plot(get_choice_fit, partial(_get_check_table, by="problem"), size=_SIZE)
def predictive_by_problem(ax: Axes, rows: pd.DataFrame, styles: StylesByTheory) -> None:
    """Predictive check by problem.

    Each point is a problem. Its line holds the central 95% of studies replicated from the fit with
    the same people. If the model is right, at most about 1 point in 20 lies outside its line.
    An answer other than a or b counts as its position in its range, from 0 to 1.
    """
    _draw_shares(ax, rows)
    _label_shares(ax, rows, "share choosing a")


@define_plot(get_choice_fit, partial(_get_check_table, by="person"), size=_SIZE)
def predictive_by_person(ax: Axes, rows: pd.DataFrame, styles: StylesByTheory) -> None:
    """Predictive check by person.

    Each point is a person's share of choices of the option with the higher variance. Its line
    holds the central 95% of replications. People's parameters were fitted to these same choices,
    so the check is a lenient one. Other answers count as their position in their range.
    """
    _draw_shares(ax, rows)
    _label_shares(ax, rows, "share of riskier choices")


def _tabulate_calibration(fit: ChoiceResult) -> pd.DataFrame:
    if not fit.choices.is_binary:
        raise PlotNotApplicableError("It needs independent choices between two options.")
    held_out = GROUP in fit.idata
    p_a = (
        ComparisonResult(fit).predictions()["p_a"].to_numpy()
        if held_out
        else fit.predictive_check.p_a
    )
    choices = pd.DataFrame({"predicted": p_a, "observed": fit.choices.chose_a})
    bins = choices.groupby(np.minimum(p_a * _BIN_COUNT, _BIN_COUNT - 1).astype(int))
    table = bins.mean().assign(choices=bins.size())
    table[["low", "high"]] = [
        stats.binomtest(chosen, count).proportion_ci(method="wilson")
        for chosen, count in zip(bins["observed"].sum(), table["choices"], strict=True)
    ]
    return table.assign(held_out=held_out)


@define_plot(get_choice_fit, _tabulate_calibration)
def calibration(ax: Axes, rows: pd.DataFrame, styles: StylesByTheory) -> None:
    """Calibration.

    Choices are grouped in tenths of the predicted probability. Well calibrated predictions lie on
    the diagonal. Lines are 95% Wilson intervals, which take choices to be independent.
    """
    draw_diagonal(ax)
    ax.vlines(rows["predicted"], rows["low"], rows["high"], color=INK, linewidth=1)
    ax.plot(rows["predicted"], rows["observed"], "o", color=INK, markersize=4)
    title = "Held-out choices" if rows["held_out"].all() else "The fitted choices (in sample)"
    set_labels(ax, "Predicted probability of a", "Observed share choosing a", title)


_SCORES = {
    "lcv": ("lcv_se", "lcv"),
    "elpd_diff": ("dse", "elpd less the best"),
}


def _tabulate_scores(result: ComparisonResult) -> pd.DataFrame:
    table = result.table
    return pd.concat(
        table[["theories", "selected"]].assign(score=score, value=table[score], se=table[error])
        for score, (error, _) in _SCORES.items()
    )


@define_plot(
    get_comparison,
    _tabulate_scores,
    by=["score"],
    size=lambda rows: compute_panel_size(rows["theories"]),
)
def comparison(ax: Axes, rows: pd.DataFrame, styles: StylesByTheory) -> None:
    """The competition.

    Each model's score on held-out choices, with one standard error on each side. Higher is better.
    lcv rewards overconfidence and elpd does not, so read them together.
    """
    positions, selected = np.arange(len(rows)), rows["selected"].to_numpy()
    ax.hlines(positions, rows["value"] - rows["se"], rows["value"] + rows["se"], color=INK, lw=1)
    ax.plot(rows["value"][~selected], positions[~selected], "o", color=INK, markerfacecolor="white")
    ax.plot(rows["value"][selected], positions[selected], "D", color=INK, label="selected")
    set_row_labels(ax, rows["theories"])
    ax.locator_params(axis="x", nbins=4)
    set_labels(ax, _SCORES[rows["score"].iloc[0]][1], "Model")
    add_legend(ax)
