"""Convert a result to a figure's input, such as a comparison to its winner's fit."""

from collections.abc import Callable
from functools import wraps
from typing import Any
from weakref import WeakKeyDictionary

import pandas as pd

from ppl_models.choice.analyses.heterogeneity import iterate_occupied_classes
from ppl_models.choice.comparison.result import ComparisonResult
from ppl_models.choice.recovery.result import RecoveryResult
from ppl_models.choice.results.fit import ChoiceResult
from ppl_models.data.choices import Choices
from ppl_models.data.survey_answers import Survey
from ppl_models.errors import DataError
from ppl_models.readers.choices import read_choices
from ppl_models.readers.survey import read_survey
from ppl_models.survey.results.fit import SurveyResult

type Fit = ChoiceResult | SurveyResult


class PlotNotApplicableError(DataError):
    """A figure or a table does not apply to this result."""


def _require_type[T](result: Any, kind: type[T], expected: str) -> T:
    if not isinstance(result, kind):
        raise DataError(f"This figure takes {expected}, not a {type(result).__name__}.")
    return result


def get_choice_fit(result: Any) -> ChoiceResult:
    fit = result.fit if isinstance(result, ComparisonResult) else result
    return _require_type(fit, ChoiceResult, "the result of ChoiceModel.fit or of compare")


def get_survey_fit(result: Any) -> SurveyResult:
    return _require_type(result, SurveyResult, "the result of SurveyModel.fit")


def get_fit(result: Any) -> Fit:
    return result if isinstance(result, SurveyResult) else get_choice_fit(result)


def get_comparison(result: Any) -> ComparisonResult:
    return (
        result if isinstance(result, ComparisonResult) else ComparisonResult(get_choice_fit(result))
    )


def get_recovery(result: Any) -> RecoveryResult:
    return _require_type(result, RecoveryResult, "the result of recover")


def get_choices(result: Any) -> Choices:
    if isinstance(result, ChoiceResult | ComparisonResult | SurveyResult | Survey | RecoveryResult):
        return get_choice_fit(result).choices
    return read_choices(result)


def get_answers(result: Any) -> Survey:
    if isinstance(
        result, SurveyResult | ChoiceResult | ComparisonResult | Choices | RecoveryResult
    ):
        return get_survey_fit(result).answers
    return read_survey(result)


def list_class_names(source: Any) -> list[str]:
    if isinstance(source, RecoveryResult):
        return [*source.confusion.index, *source.confusion.columns]
    return source.spec.names if isinstance(source, ChoiceResult) else []


def cache_per_fit[F, T](compute: Callable[[F], T]) -> Callable[[F], T]:
    """Cache `compute` for the lifetime of each fit. Callers must not mutate the result."""
    cache: WeakKeyDictionary[F, T] = WeakKeyDictionary()

    @wraps(compute)
    def get_cached(fit: F) -> T:
        if fit not in cache:
            cache[fit] = compute(fit)
        return cache[fit]

    return get_cached


@cache_per_fit
def get_people_table(fit: ChoiceResult) -> pd.DataFrame:
    return fit.people()


@cache_per_fit
def get_population_table(fit: ChoiceResult) -> pd.DataFrame:
    return fit.population()


@cache_per_fit
def get_occupied_classes(fit: ChoiceResult) -> list[Any]:
    """Return the items of `iterate_occupied_classes`."""
    return list(iterate_occupied_classes(fit))
