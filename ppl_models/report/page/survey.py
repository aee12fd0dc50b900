"""The report of a survey fit."""

from ppl_models import plots
from ppl_models.choice.results.risk_attitudes import format_estimate
from ppl_models.display.blocks import Block, Bullets, Page, Table
from ppl_models.report import survey_text
from ppl_models.report.notebook import list_convergence_alerts
from ppl_models.report.page.diagnostics import build_diagnostics, list_sensitivity_notes
from ppl_models.report.page.figures import render_figures
from ppl_models.report.page.methods import build_survey_methods
from ppl_models.report.page.summary import WITHHELD
from ppl_models.survey.results.fit import SurveyResult


def build_survey_page(fit: SurveyResult) -> Page:
    tables = [Table(title, table) for title, table in survey_text.build_fit_tables(fit).items()]
    by_heads = fit.descriptives.table_2()
    caption = "ca is absolute risk aversion per unit of currency, given the person's own belief."
    return Page(
        "Optimism and risk aversion",
        fit.heading,
        list_convergence_alerts(fit),
        {
            "Answer": [
                *_build_answer(fit),
                Bullets("Notes", [*fit.notes, *list_sensitivity_notes(fit)]),
            ],
            "Data check": [
                f"{fit.answers}. {fit.descriptives.overview_text}",
                *(fit.answers.notes or ["Nothing was dropped or adjusted."]),
                *render_figures(fit, plots.pessimism, plots.scatter),
            ],
            "Tables": [
                *tables,
                Table("Stated risk aversion, by heads expected", by_heads, caption),
            ],
            "Figures": render_figures(
                fit, plots.beliefs, plots.link_tests, plots.predictive_answers, plots.histograms
            ),
            "Diagnostics": [*build_diagnostics(fit), *render_figures(fit, plots.traces)],
            "Methods": _build_methods(fit),
        },
    )


def _build_methods(fit: SurveyResult) -> list[Block]:
    model_and_sampling, *priors_and_references = build_survey_methods(fit)
    link_paragraphs = []
    if "calibration" in fit.idata:
        link_paragraphs.append(
            "Two answers per person cannot measure the noise in the stated number of heads, so the "
            "link was tested under two reporting models: exact (the expected number of heads, "
            "rounded) and binomial (a binomial draw from the belief). Under each, nonparametric "
            "margins of belief and risk aversion were fitted under independence, and "
            f"{len(fit.calibration()):,} surveys were simulated from them. The test statistic was "
            "the expected product of the centred ranks of belief and risk aversion, adjusted for "
            "the margins. Under binomial reporting the gap had to be significant as well. A link "
            "was claimed only if both models gave a two-sided p <= 0.05 in the same direction."
        )
    return [model_and_sampling, *link_paragraphs, *priors_and_references]


def _build_answer(fit: SurveyResult) -> list[Block]:
    if not fit.converged:
        return [WITHHELD]
    summary = fit.summary().set_index("quantity")[["mean", "hdi_low", "hdi_high"]]
    mean, consensus = (
        summary.loc[[name]].to_numpy()[0] for name in ("mean_belief", "consensus_belief")
    )
    outlook = "pessimistic" if mean[2] < 0.5 else "optimistic" if mean[1] > 0.5 else ""
    verdict = f"so people are {outlook} on average" if outlook else "which the interval includes"
    weighted = "The consensus belief, which weights people by their risk tolerance,"
    consensus_text = (
        f"is {format_estimate(*consensus)}" if consensus[0] >= 0 else "could not be integrated"
    )
    if fit.has_misfit:
        consensus_text = "is withheld, because the model does not reproduce the answers"
    return [
        f"The mean believed probability of heads is {format_estimate(*mean)}. A fair coin has 0.5, "
        f"{verdict}. {weighted} {consensus_text}.",
        str(fit.link),
    ]
