"""The results that users hold: the lower packages' results, with a report and an HTML summary."""

import os
from dataclasses import fields
from pathlib import Path
from typing import Any, Self

from ppl_models.choice.comparison.result import ComparisonResult, ComparisonResults
from ppl_models.choice.recovery.result import RecoveryResult
from ppl_models.choice.results.fit import ChoiceResult
from ppl_models.report import notebook
from ppl_models.report.html_file import write_report
from ppl_models.survey.results.fit import SurveyResult


class ReportMixin:
    """Adds `report` to a result dataclass."""

    @classmethod
    def from_result(cls, result: Any) -> Self:
        """Return `result` as an instance of this class, with its cached properties."""
        instance = cls(**{field.name: getattr(result, field.name) for field in fields(result)})
        vars(instance).update(vars(result))
        return instance

    def report(
        self: Any, path: str | os.PathLike[str] = "report.html", *, overwrite: bool = False
    ) -> Path:
        """Write the HTML report.

        Parameters
        ----------
        path
            A file name that ends in .html, or a directory for `report.html`.
        overwrite
            Replace any existing file. By default only an unedited report of this same result is
            replaced. A read-only file is never replaced.

        Returns
        -------
        Path
            The file that was written.
        """
        return write_report(self, path, overwrite=overwrite)


class ChoiceFit(ChoiceResult, ReportMixin):
    __doc__ = ChoiceResult.__doc__

    def _repr_html_(self) -> str:
        return notebook.render_choice_fit(self)


class SurveyFit(SurveyResult, ReportMixin):
    __doc__ = SurveyResult.__doc__

    def _repr_html_(self) -> str:
        return notebook.render_survey_fit(self)


class Comparison(ComparisonResult, ReportMixin):
    __doc__ = ComparisonResult.__doc__
    fit: ChoiceFit

    def _repr_html_(self) -> str:
        return notebook.render_comparison(self)


class Comparisons(ComparisonResults):
    __doc__ = ComparisonResults.__doc__

    def _repr_html_(self) -> str:
        return notebook.render_comparisons(self)


class Recovery(RecoveryResult, ReportMixin):
    __doc__ = RecoveryResult.__doc__

    def _repr_html_(self) -> str:
        return notebook.render_recovery(self)
