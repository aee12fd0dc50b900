"""The report of a recovery study."""

import ppl_models
from ppl_models import plots
from ppl_models.choice.recovery.quantities import PERSON
from ppl_models.choice.recovery.result import RecoveryResult
from ppl_models.display.blocks import Block, Bullets, Page
from ppl_models.report.notebook import build_recovery_tables, list_convergence_alerts
from ppl_models.report.page.diagnostics import RULE
from ppl_models.report.page.figures import render_figures
from ppl_models.report.page.methods import CHOICE_PAPER


def build_recovery_page(result: RecoveryResult) -> Page:
    shown = [plots.recovered_people, plots.recovered_population, plots.coverage]
    methods = (
        f"We analysed {result.heading}, with the hierarchical model of Spiliopoulos & Hertwig "
        f"(2019) in ppl-models {ppl_models.__version__}. The column truth holds what was "
        "simulated. Estimates are posterior medians with 95% highest-density intervals. Bias is "
        "the mean of estimate less truth, and coverage the share of intervals that hold the truth. "
        "A person's parameters are compared within their true class. A fit has converged with an "
        f"{RULE}. {result.verdict}"
    )
    return Page(
        "What the planned study can measure",
        result.heading,
        list_convergence_alerts(result),
        {
            "Answer": [*_build_summary(result), Bullets("Notes", result.notes)],
            "Tables": [*build_recovery_tables(result)],
            "Figures": render_figures(
                result, *shown, *[plots.confusion] * (result.confusion.size > 1)
            ),
            "Methods": [methods, Bullets("References", [CHOICE_PAPER])],
        },
    )


def _build_summary(result: RecoveryResult) -> list[Block]:
    table, people, sentences = result.table, result.people, []
    if len(population := table[table["quantity"] != PERSON]):
        covered = (population["coverage"] * population["count"]).sum() / population["count"].sum()
        sentences.append(
            f"The population's 95% intervals held the truth {covered:.0%} of the time."
        )
    if result.confusion.size > 1 and set(result.confusion.index) <= set(result.confusion.columns):
        right = (people["true_theory"] == people["likeliest"]).mean()
        sentences.append(f"The likeliest class was the true one for {right:.0%} of people.")
    ranked = table.dropna(subset="correlation").sort_values("correlation", ascending=False)
    correlations = [
        f"{row['theory']} {row['parameter']}: {row['correlation']:.2f}"
        for row in ranked.to_dict("records")
    ]
    power = [
        f"{row['theory']} {row['parameter']}, {row['quantity']} (truly {row['truth']:.3g}): "
        f"{row['excludes_zero']:.0%}"
        for row in table.dropna(subset="excludes_zero").to_dict("records")
    ]
    return [
        " ".join([*sentences, result.verdict]),
        Bullets("Rank correlation of people's estimates with their truth", correlations),
        Bullets(
            "Share of studies in which an effect's or a correlation's interval excludes 0", power
        ),
    ]
