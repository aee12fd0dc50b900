"""The `compare` command."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from ppl_models.api.comparison import compare
from ppl_models.cli.checked_input import read_checked_choices
from ppl_models.cli.fit_files import build_fit_files, drop_unstored_data, list_fit_files
from ppl_models.cli.model_options import take_model_arguments
from ppl_models.cli.output import Output
from ppl_models.cli.output_directory import CHECKPOINTS
from ppl_models.errors import DataError
from ppl_models.inference.stored_data import KeepColumns, resolve_keep_columns
from ppl_models.readers.choices import list_input_files
from ppl_models.report import text

_COMPARISON = "comparison.csv"
_OVERVIEW_FILES = (_COMPARISON, "winners.csv", "performance.csv")


def run_compare(
    *,
    files: list[Path],
    mapping: Path | None,
    out: Path,
    overwrite: bool,
    report: bool,
    separately: bool = False,
    keep_columns: KeepColumns = False,
    **options: Any,
) -> bool:
    """Return whether every fit converged. With `separately`, each file gets a subdirectory."""
    model = take_model_arguments(options, allows_all=True)
    sources = _index_by_stem(list_input_files(files)) if separately else {"": files}
    data = {name: read_checked_choices(source, mapping) for name, source in sources.items()}
    for choices in data.values():
        resolve_keep_columns(choices.frame, keep_columns)  # fail before sampling
    outputs = {name: Output(out / name, overwrite, report) for name in data}
    root_output = Output(out, overwrite, report=False) if separately else outputs[""]
    inputs = list_input_files(files, mapping)
    for output in outputs.values():
        output.validate_files(
            (_COMPARISON, *list_fit_files(has_formulas=bool(model["formulas"]))), inputs
        )
    if separately:
        root_output.validate_files(_OVERVIEW_FILES, inputs)
    results = compare(data, checkpoints=root_output.checkpoint_directory, **model, **options)
    stored_results = {
        name: replace(result, fit=drop_unstored_data(result.fit, keep_columns))
        for name, result in results.items()
    }
    directories = {}
    for name, result in stored_results.items():
        summary = text.format_comparison_summary(result)
        contents = {_COMPARISON: result.table} | build_fit_files(result.fit, summary)
        directories[name] = outputs[name].save_results(
            contents, f"\n{name}: " * separately + summary
        )
    if separately:
        tables = results.table, results.winners().reset_index(), results.performance().reset_index()
        overview = text.format_titled_table("\nSide by side", tables[1])
        root_output.save_results(
            dict(zip(_OVERVIEW_FILES, tables, strict=True)), overview, list(data)
        )
    for name, result in stored_results.items():
        outputs[name].save_report(result, directories[name])
    return results.converged


def _index_by_stem(files: list[Path]) -> dict[str, list[Path]]:
    names = [file.stem.casefold() for file in files]
    if duplicates := [name for name in names if [*names, CHECKPOINTS].count(name) > 1]:
        raise DataError(
            f"Two output directories would be called {duplicates[0]}. Rename that file."
        )
    return {file.stem: [file] for file in files}
