"""The report as a file. Only an unedited report of the same result is replaced by default."""

import hashlib
import os
from pathlib import Path

from ppl_models.atomic_write import write_atomically
from ppl_models.choice.comparison.result import ComparisonResult
from ppl_models.choice.recovery.result import RecoveryResult
from ppl_models.choice.results.fit import ChoiceResult
from ppl_models.display.blocks import render_template
from ppl_models.errors import DataError
from ppl_models.report.notebook import Result
from ppl_models.survey.results.fit import SurveyResult

type _ReportedResult = ChoiceResult | SurveyResult | RecoveryResult

REPORT = "report.html"
# The placeholder that a command writes with its results, before it renders the report.
UNFINISHED = (
    "<!DOCTYPE html><title>No report</title><p>This report was not finished. The other results "
    "are complete. For a fit, <code>ppl-models report fit.nc</code> makes it again."
)


def write_report(result: Result, path: str | os.PathLike[str], *, overwrite: bool = False) -> Path:
    """Write to `path` if it ends in .html, and otherwise to report.html in that directory."""
    target = Path(path).expanduser()
    if target.suffix.lower() not in (".html", ".htm"):
        if target.is_file() or (target.suffix[1:].isalpha() and not target.is_dir()):
            raise DataError(f"A report is an HTML file. Give a name ending in .html, not {target}.")
        target /= REPORT
    result = result.fit if isinstance(result, ComparisonResult) else result
    if target.exists() and not overwrite and not _is_replaceable(target.read_bytes(), result):
        raise DataError(
            f"{target} exists, and is not this result's report as it was written. Choose another "
            "name, or replace it with overwrite=True (--overwrite on the command line)."
        )
    page = _render_page(result).encode()
    write_atomically(target, page + _compute_checksum_comment(page, result))
    return target


def _render_page(result: _ReportedResult) -> str:
    # Imported lazily, so that an error in the plotting libraries cannot stop a fit.
    from ppl_models.report.page import choice, recovery, survey

    if isinstance(result, ChoiceResult):
        page = choice.build_choice_page(result)
    elif isinstance(result, RecoveryResult):
        page = recovery.build_recovery_page(result)
    else:
        page = survey.build_survey_page(result)
    return render_template("report.html", page=page)


def _compute_checksum_comment(page: bytes, result: _ReportedResult) -> bytes:
    """Return the last line of a report: a checksum of `page` and of the result."""
    numbers = result.estimates if isinstance(result, RecoveryResult) else result.verdict.table
    digest = hashlib.sha256(page + numbers.to_csv().encode()).hexdigest()
    return f"\n<!-- {digest} -->".encode()


def _is_replaceable(content: bytes, result: _ReportedResult) -> bool:
    page = content.rpartition(b"\n")[0]
    return page == UNFINISHED.encode() or content == page + _compute_checksum_comment(page, result)
