"""The `check` command. It imports nothing of the models, so it answers at once."""

from contextlib import suppress
from pathlib import Path

from ppl_models.errors import DataError
from ppl_models.readers.choices import read_choices
from ppl_models.readers.draft import draft_mapping


def run_check(files: list[Path], mapping: Path | None) -> bool:
    """Print the check, or else a draft of the mapping that the files need."""
    try:
        choices = read_choices(files, mapping)
    except DataError:
        with suppress(DataError):  # the first error already says why the files cannot be opened
            if mapping is None and (draft := draft_mapping(files)):
                print(draft, flush=True)
        raise
    print(choices.check())
    return True
