"""The `survey` command."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ppl_models.api.survey_model import SurveyModel
from ppl_models.api.survey_sensitivity import survey_sensitivity
from ppl_models.cli.output import Output
from ppl_models.cli.output_directory import FIT
from ppl_models.errors import DataError
from ppl_models.inference.stored_data import KeepColumns
from ppl_models.readers.survey import read_survey
from ppl_models.report import survey_text
from ppl_models.survey.results.descriptives import Descriptives
from ppl_models.survey.results.fit import select_stored_answers
from ppl_models.survey.results.tables import SENSITIVITY_GROUP

_READER_OPTIONS = (
    "tosses",
    "prize",
    "heads",
    "price",
    "person",
    "income",
    "risk_class",
    "sheet",
    "labels",
    "encoding",
    "decimal",
)
_FIT_FILES = ("summary.csv", "people.csv", "predictive_check.csv", "calibration.csv", "link.csv")
_SENSITIVITY, _TEXT = "sensitivity.csv", "summary.txt"


def run_survey(
    *,
    file: Path,
    out: Path,
    overwrite: bool,
    report: bool,
    e: float | None = SurveyModel.e,
    by: Sequence[str] = (),
    keep_columns: KeepColumns = False,
    **options: Any,
) -> bool:
    """Fit `file`, write the results to `out`, and return whether every fit converged."""
    model = SurveyModel(e=e)
    reader_options = {name: options.pop(name) for name in _READER_OPTIONS if name in options}
    answers = read_survey(file, **reader_options)
    descriptives = Descriptives(answers)
    tables, notes = _build_descriptive_tables(descriptives, by)
    answers = select_stored_answers(answers, keep_columns)  # no output has more than fit.nc
    output = Output(out, overwrite, report)
    output.validate_files((FIT, *_FIT_FILES, _SENSITIVITY, *tables, _TEXT), [file])

    fit = model.fit(answers, **options)
    people, descriptive_columns = fit.people(), ["optimism", "ca", "oa"]
    people[descriptive_columns] = descriptives.people()[descriptive_columns]
    fit_tables = (
        fit.summary(),
        people,
        fit.predictive_check(),
        fit.calibration(),
        fit.summarize_link(),
    )
    sensitivity = survey_sensitivity(answers, seed=fit.seed, cores=1, progress=False)
    refits = sensitivity.drop(columns="seed").rename_axis("refit")
    refits = refits.astype(dict.fromkeys(refits.filter(regex="^link"), object))
    fit.idata[SENSITIVITY_GROUP] = refits.to_xarray()
    summary = survey_text.format_summary(fit, notes)
    files = {**dict(zip(_FIT_FILES, fit_tables, strict=True)), _SENSITIVITY: sensitivity, **tables}
    save_fit = partial(fit.save, keep_columns=True)
    output.save_report(fit, output.save_results({FIT: save_fit, **files, _TEXT: summary}, summary))
    return fit.converged and bool(sensitivity["converged"].all())


def _build_descriptive_tables(
    descriptives: Descriptives, by: Sequence[str]
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """Return the tables by file name, and a note for each table that is omitted."""
    tables = {"descriptives.csv": descriptives.by(), "table_2.csv": descriptives.table_2()}
    tables["correlations.csv"] = descriptives.tests()
    if by:
        tables["groups.csv"] = descriptives.by(*by)
    try:
        if descriptives.has_table_1:
            tables["table_1.csv"] = descriptives.table_1()
    except DataError as error:  # the fit does not need income
        return tables, [f"Table 1 was left out. {' '.join(str(error).split())}"]
    return tables, []
