"""The rows of a Qualtrics export that are not participants' answers."""

import numpy as np
import pandas as pd

from ppl_models.data.cells import normalize_column_name
from ppl_models.readers.table.table import Table

_COLUMN_LABELS = {"startdate", "responseid", "recordeddate"}
# Status is exported as a label or as its number.
_PREVIEW_VALUES = {
    "status": ["survey preview", "survey test", "offline survey preview", "1", "2", "17"],
    "distributionchannel": ["preview", "test"],
}


def count_label_rows(cells: pd.DataFrame) -> int:
    """Count the rows that Qualtrics puts under the header: the questions, then its import ids."""
    top = [[str(cell).strip() for cell in row] for row in cells.to_numpy(dtype=object)[:2]]
    for index, row in enumerate(top):
        if any(cell.startswith('{"ImportId"') for cell in row):
            return index + 1
    return int(any(_compact_name(cell) in _COLUMN_LABELS for row in top[:1] for cell in row))


def drop_previews(table: Table) -> Table:
    """Drop previews and generated test responses, unless the table has nothing else."""
    names = {_compact_name(name): name for name in table.names}
    if len(names.keys() & {*_COLUMN_LABELS, "distributionchannel", "ipaddress"}) < 2:
        return table
    is_preview = np.zeros(len(table), dtype=bool)
    for name in names.keys() & _PREVIEW_VALUES:
        is_preview |= table.factorize(names[name]).match_rows(_PREVIEW_VALUES[name])
    if is_preview.all():
        return table.add_notes("Every row is a Qualtrics preview or test response.")
    note = f"Qualtrics previews and test responses were left out: {is_preview.sum():,}."
    return table.take(~is_preview).add_notes(note) if is_preview.any() else table


def _compact_name(name: str) -> str:
    return normalize_column_name(name).replace("_", "")
