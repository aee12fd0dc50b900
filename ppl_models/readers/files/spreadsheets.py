"""Excel and OpenDocument workbooks, with their error cells and merged cells."""

import io
import re
import zipfile
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import compress
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from python_calamine import CalamineSheet, CellError, load_workbook

from ppl_models.data.cells import convert_whole_float, format_quoted_list
from ppl_models.readers.files.header import find_header, get_first_rows, split_tables
from ppl_models.readers.files.input_file import Request
from ppl_models.readers.limits import require_shape, require_within

_DIMENSION = re.compile(rb'<dimension ref="\w+:([A-Z]+\d+)"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+\d+)"[^>]*(?<!/)>.*?</c>', re.DOTALL)
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_MAX_STRAY_CELLS = 3
_MIN_STRAY_DISTANCE = 1_000

# The row and column indices of the first cell and of the last.
type CellRange = tuple[tuple[int, int], tuple[int, int]]


def read_workbook(path: Path, content: bytes, request: Request) -> dict[str, pd.DataFrame]:
    """Return the requested tables by sheet."""
    members = {}
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            require_within(str(path), "bytes", sum(info.file_size for info in archive.infolist()))
            members = {name: archive.read(name) for name in archive.namelist()}
        content = _remove_stray_cells(path, members, request) or content
    ods_xml = members.get("content.xml")
    with load_workbook(io.BytesIO(content)) as book:
        names = request.sheets and request.select_sheets(path, dict.fromkeys(book.sheet_names, 0))
        read_sheet = partial(book.get_sheet_by_name, load_merged_cells=not ods_xml)
        sheets = {name: read_sheet(name) for name in names or book.sheet_names}
    grids = {name: _read_grid(path, sheet) for name, sheet in sheets.items() if sheet.end}
    headers = {name: find_header(get_first_rows(g), request.is_known) for name, g in grids.items()}
    if not names or not grids:
        names = request.select_sheets(path, {name: known for name, (_, known) in headers.items()})
    tables = {}
    for name in filter(grids.__contains__, names):
        ranges = _find_ods_ranges(ods_xml, name) if ods_xml else sheets[name].merged_cell_ranges
        _fill_merged_cells(grids[name], ranges, headers[name][0] if request.header else -1)
        for session, cells in split_tables(grids[name], request).items():
            if request.header:  # here, cells beside the table are comments and not split numbers
                cells = cells.iloc[:, : np.flatnonzero(cells.columns != "").max(initial=0) + 1]
            tables[f"{name} {session}".strip()] = cells.mask(cells == "").infer_objects()
    return tables


def _read_grid(path: Path, sheet: CalamineSheet) -> pd.DataFrame:
    require_shape(str(path), sheet.total_height + 1, sheet.total_width + 1)
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    cells = [[_convert_cell(cell) for cell in row] for row in rows]
    return pd.DataFrame(cells, index=pd.RangeIndex(1, len(rows) + 1), dtype=object)


def _convert_cell(cell: object) -> object:
    """An error such as #REF! becomes its text, as in a CSV file, and 7.0 becomes 7."""
    return cell.value if isinstance(cell, CellError) else convert_whole_float(cell)


def _fill_merged_cells(grid: pd.DataFrame, ranges: Iterable[CellRange], header_index: int) -> None:
    """Copy the value of each merged range below the header to all its cells, in place."""
    for (top, left), (bottom, right) in ranges:
        if header_index < top < len(grid) and left < grid.shape[1]:
            value = np.array(grid.iloc[top, left], dtype=object)
            grid.iloc[top : bottom + 1, left : right + 1] = value


def _find_ods_ranges(xml: bytes, sheet_name: str) -> Iterator[CellRange]:
    """Yield a sheet's merged ranges, which calamine does not read from OpenDocument."""

    def get_count(element: ElementTree.Element, attribute: str) -> int:
        return int(element.get(f"{_ODS_TABLE}number-{attribute}", 1))

    if b"-spanned=" not in xml:
        return
    tables = ElementTree.fromstring(xml).iter(f"{_ODS_TABLE}table")
    table, top = next(t for t in tables if t.get(f"{_ODS_TABLE}name") == sheet_name), 0
    for row in table.iter(f"{_ODS_TABLE}table-row"):
        left, row_count = 0, get_count(row, "rows-repeated")
        for cell in row:
            height, width = get_count(cell, "rows-spanned"), get_count(cell, "columns-spanned")
            if height * width > 1:
                yield (top, left), (top + height + row_count - 2, left + width - 1)
            left += get_count(cell, "columns-repeated")
        top += row_count


def _remove_stray_cells(path: Path, members: dict[str, bytes], request: Request) -> bytes | None:
    """Return the workbook without a few cells far from the table, or None if it has none.

    calamine allocates the whole rectangle up to the last cell.
    """
    from xlsxwriter.utility import xl_cell_to_rowcol  # slow to import

    strays = []
    for name, xml in members.items():
        corner = _DIMENSION.search(xml[:2000])
        if not corner or np.prod(np.add(xl_cell_to_rowcol(corner[1].decode()), 1)) < len(xml):
            continue
        cells = {match[1].decode(): match[0] for match in _FILLED_CELL.finditer(xml)}
        indices = np.array([(0, 0), *map(xl_cell_to_rowcol, cells)])
        ordered = np.sort(indices, axis=0)
        after_gap = np.where(np.diff(ordered, axis=0) > _MIN_STRAY_DISTANCE, ordered[1:], np.inf)
        is_far = (indices[1:] >= after_gap.min(axis=0, initial=np.inf)).any(axis=1)
        if is_far.sum() > _MAX_STRAY_CELLS:
            require_shape(str(path), *(ordered[-1] + 1).tolist())
            continue
        for address in compress(cells, is_far):
            members[name] = members[name].replace(cells[address], b"")
            strays.append(address)
    if not strays:
        return None
    request.notes.append(f"Stray cells in {path} were left out: {format_quoted_list(strays)}.")
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, xml in members.items():
            archive.writestr(name, xml)
    return buffer.getvalue()
