"""The HTML summary that Jupyter shows for an object."""

from collections.abc import Sequence

import pandas as pd

from ppl_models.display.blocks import Table, render_template
from ppl_models.errors import format_truncated_list

_PREVIEW_ROW_COUNT, _PREVIEW_COLUMN_COUNT = 5, 14


def render_summary(heading: str, *blocks: str | Table, alerts: Sequence[str] = ()) -> str:
    return render_template("summary.html", heading=heading, blocks=blocks, alerts=alerts)


def format_notes(notes: Sequence[str]) -> list[str]:
    return [f"Note: {note}" for note in notes]


def build_preview(frame: pd.DataFrame) -> list[str | Table]:
    """Return blocks with the first rows, unrounded so that users can verify the payoffs."""
    head = frame.iloc[:_PREVIEW_ROW_COUNT, :_PREVIEW_COLUMN_COUNT].astype(object)
    table = Table("The first rows", head.map(str).where(head.notna(), ""))
    omitted = [str(name) for name in frame.columns[_PREVIEW_COLUMN_COUNT:]]
    return [table, f"More columns: {format_truncated_list(omitted, 20)}."] if omitted else [table]
