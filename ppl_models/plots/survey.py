"""The survey's answers (Figs. 1 and 2 of the 2007 paper), its beliefs and its predictive check."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from ppl_models.data.survey_answers import Survey, compute_step_size
from ppl_models.inference.intervals import compute_hdi
from ppl_models.plots.density import estimate_density
from ppl_models.plots.inputs import get_answers, get_survey_fit
from ppl_models.plots.plot import concatenate_tables, define_plot
from ppl_models.plots.style import (
    GREY,
    INK,
    PALE,
    REFERENCE_STYLE,
    StylesByTheory,
    add_legend,
    draw_reference_line,
    set_labels,
)
from ppl_models.survey.results.calibration import ASSOCIATIONS
from ppl_models.survey.results.descriptives import Descriptives
from ppl_models.survey.results.fit import SurveyResult

_JITTER = 0.35
_BELIEFS = {
    "mean_belief": ("belief", "mean belief"),
    "consensus_belief": ("belief", "consensus belief"),
    "gap_without_link": ("gap", "no link, binomial reporting"),
    "gap": ("gap", "this survey"),
}


def _tabulate_pessimism(survey: Survey) -> pd.DataFrame:
    table = Descriptives(survey).by("heads")[["heads", "optimism_mean", "people"]]
    table = table.rename(columns={"optimism_mean": "optimism"})
    return table.assign(share=table["people"] / len(survey), tosses=survey.tosses)


@define_plot(get_answers, _tabulate_pessimism)
def pessimism(ax: Axes, rows: pd.DataFrame, styles: StylesByTheory) -> None:
    """Pessimism.

    People at -1 expect never to win a toss, and those at 1 always. A fair coin is at 0.
    """
    step = 2 / rows["tosses"].iloc[0]
    ax.bar(rows["optimism"], rows["share"], 0.9 * step, color=PALE, edgecolor=INK, linewidth=0.6)
    draw_reference_line(ax, x=0)
    ax.set_xlim(-1 - step, 1 + step)
    set_labels(ax, "From pessimism (-1) to optimism (1)", "Share of people")


def _jitter_answers(survey: Survey) -> pd.DataFrame:
    table = survey.frame[["price", "heads"]]
    x_jitter, y_jitter = np.random.default_rng(0).uniform(-_JITTER, _JITTER, (2, len(table)))
    step = compute_step_size(survey)
    jittered = {
        "price_jittered": table["price"] + x_jitter * step,
        "heads_jittered": table["heads"] + y_jitter,
    }
    return table.assign(**jittered, tosses=survey.tosses, prize=survey.prize)


@define_plot(get_answers, _jitter_answers)
def scatter(ax: Axes, rows: pd.DataFrame, styles: StylesByTheory) -> None:
    """The answers.

    Each point is a person, moved a little at random so that equal answers show. People on the
    dashed line would pay exactly what they expect to win, and those to its left less.
    """
    tosses, prize = rows[["tosses", "prize"]].iloc[0]
    opacity = float(np.clip(15 / np.sqrt(len(rows)), 0.05, 0.9))
    ax.plot(
        rows["price_jittered"], rows["heads_jittered"], ".", color=INK, ms=3, alpha=opacity, mew=0
    )
    ax.plot([0, tosses * prize], [0, tosses], **REFERENCE_STYLE)
    ax.locator_params(axis="y", nbins=7, steps=[1, 2, 5, 10], integer=True)
    set_labels(ax, "Most that they would pay", "Heads expected")


def _tabulate_beliefs(fit: SurveyResult) -> pd.DataFrame:
    draws: dict[str, Any] = {name: fit.idata["posterior"].get(name) for name in _BELIEFS}
    if "calibration" in fit.idata:
        draws["gap_without_link"] = fit.idata["calibration"]["gap"]
    tables = []
    for name, (panel, _) in _BELIEFS.items():
        if draws[name] is not None and np.isfinite(values := np.ravel(draws[name])).all():
            interval = dict(zip(("hdi_low", "hdi_high"), compute_hdi(values), strict=True))
            columns: dict[Any, Any] = {"panel": panel, "quantity": name, **estimate_density(values)}
            columns |= {"mean": values.mean(), **interval}
            tables.append(pd.DataFrame(columns))
    return concatenate_tables(tables, "The beliefs could not be integrated accurately.")


@define_plot(get_survey_fit, _tabulate_beliefs, by=["panel"])
def beliefs(ax: Axes, rows: pd.DataFrame, styles: StylesByTheory) -> None:
    """Mean against consensus belief.

    The consensus weights each person's belief by their risk tolerance. Bars are means with 95%
    HDIs. A gap between the two arises even with no link of optimism to risk aversion, so compare
    this survey's mean with the simulated surveys, not with 0. They assume binomial reporting of
    heads, so a difference alone does not show a link.
    """
    top = rows["density"].max()
    for index, (name, quantity_rows) in enumerate(rows.groupby("quantity", sort=False), start=1):
        is_main = name in ("consensus_belief", "gap")
        fill: dict[str, Any] = {
            "fc": GREY if is_main else "none",
            "ls": "-" if is_main else "--",
            "ec": INK,
        }
        ax.fill_between(
            quantity_rows["x"],
            quantity_rows["density"],
            alpha=0.7,
            label=_BELIEFS[str(name)][1],
            **fill,
        )
        ends = quantity_rows[["hdi_low", "hdi_high"]].iloc[0]
        y = -0.05 * top * index
        ax.plot(ends, [y, y], color=INK, linewidth=1)
        ax.plot(
            quantity_rows["mean"].iloc[0], y, "o", color=INK, ms=5, mfc=GREY if is_main else "white"
        )
    ax.set_yticks([])
    is_gap = rows["panel"].iloc[0] == "gap"
    set_labels(ax, "Consensus less mean belief" if is_gap else "Probability of heads", "Density")
    add_legend(ax)


def _tabulate_link_tests(fit: SurveyResult) -> pd.DataFrame:
    tables = []
    for reporting, test in fit.link.by_reporting.items():
        if np.isnan(test.p_value):
            continue
        differences = fit.idata["calibration"][ASSOCIATIONS[reporting]].to_numpy()
        mean, sd = differences.mean(), differences.std() or 1.0
        columns = {"reporting": reporting, "simulated": (differences - mean) / sd}
        tables.append(pd.DataFrame(columns | {"observed": -mean / sd} | test._asdict()))
    return concatenate_tables(tables, "The link was not tested: this fit has no calibration.")


@define_plot(get_survey_fit, _tabulate_link_tests, by=["reporting"])
def link_tests(ax: Axes, rows: pd.DataFrame, styles: StylesByTheory) -> None:
    """The link under exact and binomial reporting.

    Each histogram shows the association of optimism with risk aversion in surveys simulated with
    no link, and the line marks this survey. A link is claimed only if both panels show it in the
    same direction. Under binomial reporting the test also uses the gap.
    """
    test = rows.iloc[0]
    ax.hist(rows["simulated"], bins=15, color=PALE, edgecolor=GREY, label="surveys with no link")
    ax.axvline(test["observed"], color=INK, label="this survey")
    title = f"{test['reporting'].capitalize()} reporting\nlink {test['direction']}"
    set_labels(
        ax, "Association, in SDs", "Simulated surveys", f"{title}, p = {test['p_value']:.2g}"
    )
    add_legend(ax)


def _tabulate_counts(fit: SurveyResult) -> pd.DataFrame:
    return fit.predictive_check().dropna(subset="value")


@define_plot(get_survey_fit, _tabulate_counts, by=["check"])
def predictive_answers(ax: Axes, rows: pd.DataFrame, styles: StylesByTheory) -> None:
    """Predictive check of the answers.

    Points count the people who gave each answer. The band holds the central 95% of surveys
    replicated from the fit.
    """
    band = rows["value"], rows["low"], rows["high"]
    ax.fill_between(*band, step="mid", color=PALE, label="95% of replications")
    ax.plot(rows["value"], rows["observed"], "o", color=INK, markersize=2.5, label="observed")
    is_heads = rows["check"].iloc[0] == "heads"
    ax.locator_params(nbins=7, steps=[1, 2, 5, 10], integer=True)
    set_labels(ax, "Heads expected" if is_heads else "Most that they would pay", "People")
    add_legend(ax)
