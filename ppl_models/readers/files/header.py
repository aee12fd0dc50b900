"""Find the header in a grid of cells, and split the grid into tables with column names."""

from collections import Counter
from itertools import accumulate

import numpy as np
import pandas as pd

from ppl_models.arrays import BoolArray
from ppl_models.errors import DataError
from ppl_models.readers.files.input_file import NamePredicate, Request

MAX_HEADER_ROW = 50
_MAX_TWO_ROW_HEADER_ROW = 8


def split_tables(grid: pd.DataFrame, request: Request) -> dict[str, pd.DataFrame]:
    """Return the table below the header, under the key "", or one table per z-Tree session."""
    if not request.header:
        return {"": grid}
    rows = get_first_rows(grid)
    if any(row[2:4] in (["globals", "Period"], ["subjects", "Period"]) for row in rows):
        return _split_ztree_sessions(grid, request.is_known)
    index = find_header(rows, request.is_known)[0]
    names, body = _get_names(rows, index, request.is_known), grid.iloc[index:]
    is_header = _find_repeated_headers(body, rows[index], request.is_known)
    if not is_header[1:].any():
        return {"": body[1:].set_axis(names, axis=1)}
    if len(body[is_header].drop_duplicates()) > 1:
        return {"": _align_blocks(body, is_header)}
    return {"": body[~is_header].set_axis(names, axis=1)}


def find_header(rows: list[list[str]], is_known: NamePredicate) -> tuple[int, int]:
    """Return the index of the header row, and how many of its names are known.

    It is the first row with the most known names. If none is known it is the first row that is
    about as full as any, which a title is not.
    """
    candidates = [_get_names(rows, index, is_known) for index in range(len(rows))]
    known_names = set(filter(is_known, {name for names in candidates for name in names if name}))
    known_counts = [len(known_names.intersection(names)) for names in candidates]
    if max_count := max(known_counts, default=0):
        return known_counts.index(max_count), max_count
    filled = [sum(map(bool, row)) for row in rows]
    return next((i for i, count in enumerate(filled) if count > 0.6 * max(filled)), 0), 0


def get_first_rows(grid: pd.DataFrame) -> list[list[str]]:
    return [[str(cell).strip() for cell in row] for row in grid[:MAX_HEADER_ROW].to_numpy(object)]


def _get_names(rows: list[list[str]], index: int, is_known: NamePredicate) -> list[str]:
    """Return the names in row `index`, prefixed by the group above where that identifies them."""
    names = rows[index]
    if not 0 < index < _MAX_TWO_ROW_HEADER_ROW:
        return names
    above, counts = rows[index - 1], Counter(names)
    groups = accumulate(above, lambda previous, group: group or previous, initial="")
    qualified = [
        f"{group} {name}".strip() for group, name in zip([*groups][1:], names, strict=True)
    ]
    qualified_counts = Counter(qualified)
    needs_group = [
        bool(name) and full != name and (is_known(full) or counts[name] > qualified_counts[full])
        for name, full in zip(names, qualified, strict=True)
    ]
    # A group spans columns, so the row above has blank or repeated cells.
    if not any(needs_group) or (all(above) and len(set(above)) == len(above)):
        return names
    columns = zip(names, qualified, needs_group, above, strict=True)
    return [full if is_needed else name or top for name, full, is_needed, top in columns]


def _find_repeated_headers(
    body: pd.DataFrame, names: list[str], is_known: NamePredicate
) -> BoolArray:
    """Mark the first row, and those that repeat its names in any order, as in joined files."""
    is_header = np.arange(len(body)) == 0
    # A matrix's names may well be its codes too.
    words = [name for name in dict.fromkeys(names) if len(name) > 1 and name[0].isalpha()]
    if len(words) > 1:
        known_words = set(filter(is_known, words))
        required = known_words if len(known_words) > 1 else set(words)
        candidates = np.flatnonzero(body.iloc[:, names.index(words[0])].isin(words))
        if len(candidates := candidates[candidates > 0]):
            rows = body.iloc[candidates].to_numpy(object)
            is_header[candidates] = [required <= {str(c).strip() for c in row} for row in rows]
    return is_header


def _align_blocks(body: pd.DataFrame, is_header: BoolArray) -> pd.DataFrame:
    """Stack blocks of rows that each follow their own header, matching columns by name."""
    headers = [tuple(str(cell).strip() for cell in row) for row in body[is_header].to_numpy(object)]
    codes = {header: code for code, header in enumerate(dict.fromkeys(headers))}
    row_codes = np.array([codes[header] for header in headers])[np.cumsum(is_header) - 1]
    blocks = []
    for header, code in codes.items():
        occurrences = pd.Series(header).groupby(list(header)).cumcount()
        keys = pd.MultiIndex.from_arrays([header, occurrences])
        blocks.append(body[(row_codes == code) & ~is_header].set_axis(keys, axis=1))
    table = pd.concat(blocks, sort=False).sort_index().fillna("").droplevel(1, axis=1)
    return table.iloc[:, np.argsort(table.columns == "", kind="stable")]


def _split_ztree_sessions(grid: pd.DataFrame, is_known: NamePredicate) -> dict[str, pd.DataFrame]:
    """Extract the table with the most known names from z-Tree's interleaved tables.

    Each row starts with its session, treatment and table. Each treatment has its own header, which
    is repeated in every period.
    """
    keys = grid.iloc[:, [0, 2, 3]].astype("str").apply(lambda column: column.str.strip())
    sessions, names, first_cells = keys.iloc[:, 0], keys.iloc[:, 1].str.lower(), keys.iloc[:, 2]
    # A table's first variable has a fixed name, usually Period, and numbers as values.
    first_names = first_cells.groupby(names).transform("first")
    is_header = (first_cells == "Period") | (first_cells == first_names) & first_cells.str.isalpha()

    def rank_table(name: str) -> tuple[int, bool]:
        cells = grid[is_header & (names == name)].to_numpy(object)[:, 2:]
        return sum(map(is_known, set(map(str, cells.ravel())))), name == "subjects"

    is_selected = names == max(names[is_header].unique(), key=rank_table)
    if not is_header[first_row := is_selected.idxmax()]:
        raise DataError(f"Row {first_row} of the z-Tree file has no header above it in its table.")
    cells, is_header = grid[is_selected], is_header[is_selected]
    cells.iloc[is_header.to_numpy(), :2] = ["ztree_session", "ztree_treatment"]
    tables = {
        str(session): _align_blocks(rows, is_header[rows.index].to_numpy())
        for session, rows in cells.groupby(sessions[is_selected].where(is_header).ffill())
    }
    return tables if len(tables) > 1 else {"": tables.popitem()[1]}
