"""A survey fit as text for a terminal."""

from collections.abc import Sequence

import pandas as pd

from ppl_models.display.numbers import format_intervals
from ppl_models.report.text import format_titled_table, wrap_paragraphs
from ppl_models.survey.results.fit import SurveyResult
from ppl_models.survey.results.tables import SENSITIVITY_GROUP


def build_fit_tables(fit: SurveyResult) -> dict[str, pd.DataFrame]:
    """Return the formatted tables by title, with the population's first."""
    table = fit.summary()
    quantities = table[["quantity", "mean", "median"]]
    quantities["95% HDI"] = format_intervals(table["hdi_low"], table["hdi_high"])
    quantities["note"] = table["note"]
    check = fit.predictive_check()
    check = check[check["value"].isna()]
    counts = pd.DataFrame(
        {
            "answers": check["check"],
            "observed": check["observed"].map("{:,}".format),
            "predicted": check["expected"].map("{:,.0f}".format),
            "95% range": check["low"].map("{:,} to ".format) + check["high"].map("{:,}".format),
        }
    )
    unit = f"risk aversion is per {fit.answers.prize:,.10g} of currency"
    tables = {f"The population ({unit})": quantities}
    if "calibration" in fit.idata:
        tests = fit.summarize_link().drop(columns="converged")
        tables["The link, by reporting of heads (a claim needs both)"] = tests
    tables["Predictive check, on the model's price steps"] = counts
    if SENSITIVITY_GROUP in fit.idata:
        refits = fit.idata[SENSITIVITY_GROUP].to_dataset().to_dataframe()
        by_e = refits[["e", "I1", "consensus_belief", "gap", "gap_without_link", "link"]]
        tables["Sensitivity to e"] = by_e.rename(columns={"I1": "mean_belief"}).assign(
            note=refits["converged"].map({True: "", False: "NOT CONVERGED"})
        )
    return tables


def format_summary(fit: SurveyResult, more_notes: Sequence[str] = ()) -> str:
    """Format the tables, followed by the conclusion, the notes and the verdict."""
    notes = (f"Note: {note}" for note in (*fit.notes, *more_notes))
    return "\n\n".join(
        [
            wrap_paragraphs(fit.heading, fit.descriptives.overview_text),
            *(format_titled_table(title, table) for title, table in build_fit_tables(fit).items()),
            wrap_paragraphs(str(fit.link), *notes, str(fit.verdict)),
        ]
    )
