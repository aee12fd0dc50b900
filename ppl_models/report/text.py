"""A fit as text for a terminal."""

import textwrap
from collections.abc import Mapping
from itertools import starmap

import pandas as pd

from ppl_models.choice.comparison.result import ComparisonResult
from ppl_models.choice.model.priors import describe_priors
from ppl_models.choice.results.fit import ChoiceResult
from ppl_models.display.numbers import format_intervals, format_number

PARAMETERS, EFFECTS = "Parameters, in the data's units", "Effects"
ATTITUDES, CORRELATIONS = "Risk attitudes", "Correlations between people's parameters"
CERTAIN = 0.9
_WIDTH = 96


def format_titled_table(title: str, table: pd.DataFrame) -> str:
    """A table under its title, without the columns that are blank."""
    shown = table.loc[:, (table != "").any()].to_string(
        index=False, float_format=format_number, na_rep=""
    )
    return "\n".join([title, *(f"  {line.rstrip()}" for line in shown.splitlines())])


def wrap_paragraphs(*paragraphs: str) -> str:
    return "\n".join(textwrap.fill(text, _WIDTH, subsequent_indent="  ") for text in paragraphs)


def format_heading(fit: ChoiceResult) -> str:
    return "\n".join(
        textwrap.fill(line, _WIDTH) for line in (fit.heading, describe_priors(fit.spec))
    )


def list_check_sentences(fit: ChoiceResult) -> list[str]:
    """Return the result of the predictive check, unless the notes have it."""
    sentence = str(fit.predictive_check)
    return [] if sentence in fit.notes else [sentence]


def format_conclusion(fit: ChoiceResult) -> str:
    """Return the predictive check, the notes, and last the verdict."""
    notes = (f"Note: {note}" for note in fit.notes)
    return wrap_paragraphs(*list_check_sentences(fit), *notes, str(fit.verdict))


def merge_intervals(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with one column of text for each HDI, and without `converged`."""
    for prefix, title in (("hdi", "95% HDI"), ("sd", "95% HDI of sd")):
        if (low := f"{prefix}_low") in table:
            table = table.assign(**{low: format_intervals(table[low], table[f"{prefix}_high"])})
            table = table.rename(columns={low: title}).drop(columns=f"{prefix}_high")
    return table.drop(columns="converged")


def _build_attitudes_table(fit: ChoiceResult) -> pd.DataFrame:
    table = fit.summarize_risk_attitudes()
    if fit.spec.is_mixture:
        by_theory = fit.summarize_risk_attitudes(by="theory")
        table = pd.concat([table.assign(theory="all"), by_theory], ignore_index=True)
    return merge_intervals(table).filter(["theory", "quantity", "mean", "95% HDI", "stake", "note"])


def build_fit_tables(fit: ChoiceResult) -> dict[str, pd.DataFrame]:
    """The main tables as they are shown, by title."""
    tables = {} if fit.predictive_check.fails_grossly else {ATTITUDES: _build_attitudes_table(fit)}
    if fit.spec.is_mixture:
        classes, certain = fit.classes(), fit.posterior.class_probabilities > CERTAIN
        tables["Classes"] = pd.DataFrame(
            {
                "theory": classes["theory"],
                "share": classes["share"],
                "95% HDI": format_intervals(classes["hdi_low"], classes["hdi_high"]),
                f"people with p > {CERTAIN}": certain.sum(axis=0),
                "note": classes["note"],
            }
        )
    population = fit.population()
    tables[PARAMETERS] = pd.DataFrame(
        {
            **population[["theory", "parameter", "centre"]].to_dict("series"),
            "95% HDI of centre": format_intervals(
                population["centre_low"], population["centre_high"]
            ),
            "95% HDI of a new person": format_intervals(
                population["hdi_low"], population["hdi_high"]
            ),
            "note": population["note"],
        }
    )
    if fit.spec.formulas:
        effects = merge_intervals(fit.effects())
        if effects["sd"].isna().all():
            effects = effects.drop(columns=["sd", "95% HDI of sd"])
        tables[EFFECTS] = effects
    if fit.spec.lkj_etas:
        tables[CORRELATIONS] = merge_intervals(fit.summarize_correlations())
    return tables


def format_summary(
    fit: ChoiceResult, extra_tables: Mapping[str, pd.DataFrame] | None = None
) -> str:
    """Return the heading, the main tables, `extra_tables` by title, and the conclusion."""
    tables = starmap(format_titled_table, {**build_fit_tables(fit), **(extra_tables or {})}.items())
    return "\n\n".join([format_heading(fit), *tables, format_conclusion(fit)])


def format_comparison_summary(result: ComparisonResult) -> str:
    """The winner's fit, and last what was asked for: the competition."""
    notes = (f"Note: {note}" for note in result.notes)
    competition = format_titled_table(
        wrap_paragraphs(result.design, result.question), result.format_table()
    )
    return "\n\n".join(
        [
            format_summary(result.fit),
            competition,
            wrap_paragraphs(result.answer, *notes, result.verdict),
        ]
    )
