"""The files that a command writes for a choice fit."""

from dataclasses import replace
from functools import partial

from ppl_models.choice.results.fit import ChoiceResult
from ppl_models.cli.output_directory import FIT, Content
from ppl_models.data.choices import Choices
from ppl_models.inference.stored_data import KeepColumns, select_stored_data

_FILES = (FIT, "population.csv", "classes.csv", "people.csv", "summary.txt")
_EFFECTS_FILE, _CORRELATIONS_FILE = "effects.csv", "correlations.csv"


def list_fit_files(*, has_formulas: bool) -> list[str]:
    """Return the names that `build_fit_files` may return, for a check before sampling."""
    return [*_FILES, _CORRELATIONS_FILE, *[_EFFECTS_FILE] * has_formulas]


def drop_unstored_data[F: ChoiceResult](fit: F, keep_columns: KeepColumns) -> F:
    """Return `fit` with the data and notes that it saves, so that no other file shows more."""
    choices = fit.choices
    used_columns = fit.list_used_columns()
    frame, notes = select_stored_data(choices.frame, choices.notes, used_columns, keep_columns)
    if len(frame.columns) == len(choices.frame.columns):
        return fit
    return replace(fit, choices=Choices(frame, notes, choices.citation))


def build_fit_files(fit: ChoiceResult, summary: str) -> dict[str, Content]:
    """Return the content of each file, by name. The saved fit has every column of `fit.choices`."""
    save_fit = partial(fit.save, keep_columns=True)
    contents: list[Content] = [save_fit, fit.population(), fit.classes(), fit.people(), summary]
    files = dict(zip(_FILES, contents, strict=True))
    if fit.spec.formulas:
        files[_EFFECTS_FILE] = fit.effects()
    if fit.spec.lkj_etas:
        files[_CORRELATIONS_FILE] = fit.summarize_correlations()
    return files
