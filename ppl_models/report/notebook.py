"""What Jupyter shows of models and their results."""

import pandas as pd

from ppl_models.choice.comparison.result import GROUP, ComparisonResult, ComparisonResults
from ppl_models.choice.comparison.warnings import format_convergence_warning
from ppl_models.choice.model.definition import ModelDefinition
from ppl_models.choice.model.priors import describe_priors
from ppl_models.choice.recovery.result import RecoveryResult
from ppl_models.choice.results.fit import ChoiceResult
from ppl_models.display.blocks import Table
from ppl_models.display.summaries import format_notes, render_summary
from ppl_models.report import survey_text, text
from ppl_models.survey.model.definition import SurveyDefinition
from ppl_models.survey.model.hyperparameters import PRIOR_RATE, get_free_names
from ppl_models.survey.results.fit import SurveyResult

type Result = ChoiceResult | ComparisonResult | SurveyResult | RecoveryResult


def list_convergence_alerts(result: Result) -> list[str]:
    """Return the failures to converge, which must be read before any number."""
    fit = result.fit if isinstance(result, ComparisonResult) else result
    alerts = [] if fit.converged else [str(fit.verdict)]
    if isinstance(fit, ChoiceResult) and GROUP in fit.idata:
        alerts.append(format_convergence_warning(ComparisonResult(fit).scores))
    return list(filter(None, alerts))


def list_alerts(result: Result) -> list[str]:
    """Return the convergence alerts, and a gross failure of the predictive check."""
    fit = result.fit if isinstance(result, ComparisonResult) else result
    alerts = list_convergence_alerts(result)
    if isinstance(fit, ChoiceResult) and fit.predictive_check.fails_grossly:
        alerts.append(str(fit.predictive_check))
    return alerts


def render_choice_model(model: ModelDefinition) -> str:
    heading, title = str(model).splitlines()[:2]
    priors = pd.DataFrame(
        {"variable": list(model.priors), "prior": map(str, model.priors.values())}
    )
    return render_summary(heading, Table(title, priors))


def render_survey_model(model: SurveyDefinition) -> str:
    priors = f"{', '.join(get_free_names(model.e))} each have an Exponential({PRIOR_RATE:g}) prior."
    return render_summary(str(model), f"The model of Ben Mansour et al. (2007). {priors}")


def render_choice_fit(fit: ChoiceResult) -> str:
    tables = (Table(title, table) for title, table in text.build_fit_tables(fit).items())
    checks = text.list_check_sentences(fit)
    return _render_result(fit, fit.heading, *tables, *checks, describe_priors(fit.spec))


def render_survey_fit(fit: SurveyResult) -> str:
    population = Table(*next(iter(survey_text.build_fit_tables(fit).items())))
    return _render_result(fit, fit.heading, population, str(fit.link))


def render_comparison(result: ComparisonResult, name: str = "") -> str:
    table = Table(result.question, result.format_table())
    return _render_result(result, f"{name}: " * bool(name) + result.design, table, result.answer)


def render_comparisons(results: ComparisonResults) -> str:
    return "\n".join(render_comparison(result, name) for name, result in results.items())


def render_recovery(result: RecoveryResult) -> str:
    return _render_result(result, result.heading, *build_recovery_tables(result))


def build_recovery_tables(result: RecoveryResult) -> list[Table]:
    confusion = Table("Likeliest class, by true class", result.confusion.reset_index())
    return [Table("Recovery", result.format_table()), *[confusion] * (result.confusion.size > 1)]


def _render_result(result: Result, heading: str, *blocks: str | Table) -> str:
    alerts = list_alerts(result)
    notes = [note for note in result.notes if note not in alerts]
    ending = [*format_notes(notes), *[str(result.verdict)] * result.converged]
    return render_summary(heading, *blocks, *ending, alerts=alerts)
