"""The `fit` command."""

from pathlib import Path
from typing import Any

from ppl_models.api.choice_model import ChoiceModel
from ppl_models.choice.results.correlations import list_level_pairs
from ppl_models.cli.checked_input import read_checked_choices
from ppl_models.cli.fit_files import build_fit_files, drop_unstored_data, list_fit_files
from ppl_models.cli.model_options import take_model_arguments
from ppl_models.cli.output import Output
from ppl_models.inference.stored_data import KeepColumns, resolve_keep_columns
from ppl_models.readers.choices import list_input_files
from ppl_models.report import text

_RELIABILITY_FILE = "reliability.csv"


def run_fit(
    *,
    files: list[Path],
    mapping: Path | None,
    out: Path,
    overwrite: bool,
    report: bool,
    keep_columns: KeepColumns = False,
    reliability: str | None = None,
    **options: Any,
) -> bool:
    """Return whether the fit converged."""
    formulas = options.get("formula")
    model = ChoiceModel(**take_model_arguments(options))
    choices = read_checked_choices(files, mapping)
    resolve_keep_columns(choices.frame, keep_columns)  # fail before sampling
    names = list_fit_files(has_formulas=bool(formulas))
    if reliability is not None:
        list_level_pairs(model.specify(choices), choices, reliability)  # fail before sampling
        names.append(_RELIABILITY_FILE)
    output = Output(out, overwrite, report)
    output.validate_files(names, list_input_files(files, mapping))
    fit = drop_unstored_data(model.fit(choices, **options), keep_columns)
    extra_files, extra_tables = {}, {}
    if reliability is not None:
        table = extra_files[_RELIABILITY_FILE] = fit.summarize_reliability(reliability)
        extra_tables[f"Reliability between levels of {reliability}"] = text.merge_intervals(table)
    summary = text.format_summary(fit, extra_tables)
    output.save_report(
        fit, output.save_results({**build_fit_files(fit, summary), **extra_files}, summary)
    )
    return fit.converged
