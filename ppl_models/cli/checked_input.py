"""Read a command's choices, and print the design check's warnings."""

import sys
from pathlib import Path

from ppl_models.data.choices import Choices
from ppl_models.readers.choices import read_choices
from ppl_models.report import text


def read_checked_choices(files: list[Path], mapping: Path | None) -> Choices:
    """Read the choices, and print the warnings now so that they precede sampling."""
    choices = read_choices(files, mapping)
    for warning in choices.check().warnings:
        print(text.wrap_paragraphs(f"WARNING: {warning}"), file=sys.stderr)
    return choices
