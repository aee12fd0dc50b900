"""Tables as the sheets of an Excel workbook."""

import math
import re
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
from xlsxwriter import Workbook

from ppl_models.errors import DataError
from ppl_models.writers.cells import (
    TablesByTitle,
    flatten_header,
    make_identifiers,
    move_index_to_columns,
    require_printable,
)

_MAX_ROWS, _MAX_COLUMNS, _MAX_TEXT_LENGTH, _MAX_SHEET_NAME_LENGTH = 1_048_575, 16_384, 32_767, 31
_MAX_INTEGER = 10**15 - 1  # Excel keeps 15 significant digits, which would merge longer ids
# Characters beyond U+FFFF count twice towards the length of a sheet name.
_INVALID_IN_SHEET_NAME = re.compile(r"[\\/?*\[\]:'\U00010000-\U0010ffff]")


def encode_excel(tables: TablesByTitle) -> bytes:
    """Return a workbook with one sheet per table."""
    titles = (_INVALID_IN_SHEET_NAME.sub("_", require_printable(title)) for title in tables)
    names = make_identifiers((title or "table" for title in titles), _MAX_SHEET_NAME_LENGTH)
    file = BytesIO()
    with Workbook(file, {"in_memory": True}) as workbook:
        bold = workbook.add_format({"bold": True})
        for name, table in zip(names, tables.values(), strict=True):
            _write_sheet(workbook.add_worksheet(name), move_index_to_columns(table), bold)
    return file.getvalue()


def _write_sheet(sheet: Any, table: pd.DataFrame, header_format: Any) -> None:
    if len(table) > _MAX_ROWS or len(table.columns) > _MAX_COLUMNS:
        raise DataError(f"A table of shape {table.shape} is too large for Excel. Export it to CSV.")
    sheet.freeze_panes(1, 0)
    for column_index, heading in enumerate(flatten_header(table)):
        sheet.set_column(column_index, column_index, max(12, len(heading) + 3))
        _write_text(sheet, 0, column_index, heading, header_format)
    for row_index, row in enumerate(table.itertuples(index=False, name=None), start=1):
        for column_index, value in enumerate(row):
            _write_cell(sheet, row_index, column_index, value)


def _write_cell(sheet: Any, row_index: int, column_index: int, value: Any) -> None:
    """Use the typed methods: `sheet.write` would turn text into formulas and hyperlinks."""
    if pd.isna(value) is True:
        return
    match value.item() if isinstance(value, np.number | np.bool) else value:
        case bool(flag):
            sheet.write_boolean(row_index, column_index, flag)
        case int(number) if abs(number) <= _MAX_INTEGER:
            sheet.write_number(row_index, column_index, number)
        case float(real) if math.isfinite(real):
            sheet.write_number(row_index, column_index, real)
        case _:
            _write_text(sheet, row_index, column_index, str(value))


def _write_text(
    sheet: Any, row_index: int, column_index: int, text: str, cell_format: Any = None
) -> None:
    if len(require_printable(text)) > _MAX_TEXT_LENGTH:
        raise DataError(f"The text {text[:20]!r}... is too long for Excel. Export it to CSV.")
    if text:
        sheet.write_string(row_index, column_index, text, cell_format)
