"""A command's output. The report is written last, so that a plotting error loses no result."""

import sys
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ppl_models.cli.output_directory import (
    CHECKPOINTS,
    Content,
    prepare_output_directory,
    write_results,
)
from ppl_models.inference.checkpoints import CheckpointDirectory
from ppl_models.report.html_file import REPORT, UNFINISHED, write_report
from ppl_models.report.notebook import Result


@dataclass(frozen=True)
class Output:
    """The options --out, --overwrite and --no-report."""

    directory: Path
    overwrite: bool
    report: bool

    @cached_property
    def checkpoint_directory(self) -> CheckpointDirectory:
        """With `overwrite`, `save_results` removes the checkpoints that this run has not used."""
        return CheckpointDirectory(self.directory / CHECKPOINTS)

    def validate_files(self, names: Iterable[str], inputs: Iterable[Path] = ()) -> None:
        """Check that the files `names` can be written, and that none is one of `inputs`."""
        names = [*names, *self._report_placeholder]
        prepare_output_directory(self.directory, names, overwrite=self.overwrite, inputs=inputs)

    def save_results(
        self, files: Mapping[str, Content], summary: str, subdirectories: Collection[str] = ()
    ) -> Path:
        """Write `files`, print `summary`, and return the directory that holds the files.

        `subdirectories` names those in which this run has saved other outputs.
        """
        directory = write_results(
            self.directory,
            {**files, **self._report_placeholder},
            overwrite=self.overwrite,
            stale_checkpoints=self.checkpoint_directory.list_unused_files(),
            subdirectories=subdirectories,
        )
        print(f"{summary}\n\nResults are in {directory}", flush=True)
        return directory

    def save_report(self, result: Result, directory: Path) -> None:
        """Replace the placeholder in `directory` with the report of `result`."""
        if not self.report:
            return
        try:
            print(f"The report is {write_report(result, directory / REPORT)}")
        except Exception as error:
            reason = f"{type(error).__name__}: {error}"
            print(f"ppl-models: The results are saved, but no report: {reason}", file=sys.stderr)

    @property
    def _report_placeholder(self) -> dict[str, Content]:
        return {REPORT: UNFINISHED} if self.report else {}
