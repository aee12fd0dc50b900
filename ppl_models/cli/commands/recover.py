"""The `recover` command."""

import tomllib
from pathlib import Path
from typing import Any

from ppl_models.api.choice_model import ChoiceModel
from ppl_models.api.recovery import recover
from ppl_models.cli.model_options import take_model_arguments
from ppl_models.cli.output import Output
from ppl_models.cli.output_directory import Content
from ppl_models.errors import DataError
from ppl_models.report import text

_FILES = ("recovery.csv", "confusion.csv", "estimates.csv", "simulated_people.csv", "summary.txt")
_SECTIONS = ("population", "shares", "effects", "correlations")


def run_recover(
    *, file: Path, truth: Path, out: Path, overwrite: bool, report: bool, **options: Any
) -> bool:
    """Return whether every fit converged."""
    model, true_values = ChoiceModel(**take_model_arguments(options)), _read_truth(truth)
    output = Output(out, overwrite, report)
    output.validate_files(_FILES, [file, truth])
    result = recover(model, file, checkpoints=output.checkpoint_directory, **true_values, **options)
    confusion = result.confusion.reset_index()
    parts = [text.format_titled_table(text.wrap_paragraphs(result.heading), result.format_table())]
    parts += [text.format_titled_table("Likeliest class", confusion)] * (result.confusion.size > 1)
    parts.append(text.wrap_paragraphs(*(f"Note: {note}" for note in result.notes), result.verdict))
    summary = "\n\n".join(parts)
    contents: list[Content] = [result.table, confusion, result.estimates, result.people, summary]
    output.save_report(
        result, output.save_results(dict(zip(_FILES, contents, strict=True)), summary)
    )
    return result.converged


def _read_truth(path: Path) -> dict[str, Any]:
    try:
        true_values = tomllib.loads(path.read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot read {path} as TOML in UTF-8: {error}") from error
    all_are_tables = all(isinstance(section, dict) for section in true_values.values())
    if (
        "population" not in true_values
        or not all_are_tables
        or not set(true_values) <= set(_SECTIONS)
    ):
        raise DataError(
            f"{path} needs a [population] with lines such as alpha = [0.8, 0.1], and may have "
            "[shares], [effects.NAME] and [correlations]. It has "
            f"{', '.join(true_values) or 'nothing'}."
        )
    correlations = true_values.get("correlations", {})
    if not all(isinstance(by_second, dict) for by_second in correlations.values()):
        raise DataError(f"{path}: [correlations] takes lines such as alpha.gamma = 0.6.")
    true_values["correlations"] = {
        (first, second): value
        for first, by_second in correlations.items()
        for second, value in by_second.items()
    }
    return true_values
