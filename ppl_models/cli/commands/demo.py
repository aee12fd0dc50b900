"""The `demo` command."""

from pathlib import Path

from ppl_models.cli import demo_study
from ppl_models.cli.fit_files import build_fit_files, list_fit_files
from ppl_models.cli.output import Output

_SIMULATED_FILE = "simulated_choices.csv"


def run_demo(*, out: Path | None, overwrite: bool, report: bool, seed: int, progress: bool) -> bool:
    if output := out and Output(out, overwrite, report):
        output.validate_files((*list_fit_files(has_formulas=False), _SIMULATED_FILE))
    print(demo_study.INTRODUCTION, end="\n\n", flush=True)
    study = demo_study.simulate_study(seed)
    fit = demo_study.fit_study(study, seed, progress)
    summary = demo_study.format_recovery_summary(fit, study)
    if output:
        files = build_fit_files(fit, f"{demo_study.INTRODUCTION}\n\n{summary}")
        files[_SIMULATED_FILE] = study
        output.save_report(fit, output.save_results(files, summary))
    else:
        print(f"{summary}\n\nAdd --out DIR for the tables and a report with figures.")
    return fit.converged
