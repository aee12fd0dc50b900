"""The `report` command."""

from pathlib import Path

from ppl_models.api.loading import load
from ppl_models.cli.output_directory import FIT
from ppl_models.report.html_file import REPORT, write_report
from ppl_models.report.notebook import list_convergence_alerts


def run_report(*, file: Path, out: Path | None, overwrite: bool) -> bool:
    """Return whether the saved fit, and any comparison in it, converged."""
    file = file / FIT if file.is_dir() else file
    fit = load(file)
    report_path = write_report(fit, out or file.with_name(REPORT), overwrite=overwrite)
    alerts = list_convergence_alerts(fit)
    print("\n".join([*alerts, f"The report is {report_path}"]))
    return not alerts
