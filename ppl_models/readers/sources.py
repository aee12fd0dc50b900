"""Any source (a DataFrame, a file, several, a pattern) as one table of cells."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ppl_models.arrays import BoolArray
from ppl_models.data.cells import (
    convert_whole_float,
    is_blank,
    make_names_unique,
    normalize_column_name,
)
from ppl_models.data.lottery_columns import OPTION_COLUMN
from ppl_models.errors import DataError, format_truncated_list
from ppl_models.readers.files.formats import read_file
from ppl_models.readers.files.input_file import InputFile, NamePredicate, Request, find_files
from ppl_models.readers.layout import TableOptions
from ppl_models.readers.limits import require_shape, require_within
from ppl_models.readers.table.qualtrics import count_label_rows, drop_previews
from ppl_models.readers.table.table import FILE, INDEX, LINE, PART, PATH, ROW, SHEET, Table

type OneSource = str | os.PathLike[str] | pd.DataFrame
type TableSource = OneSource | Sequence[OneSource]

_DEFAULT_OPTIONS = TableOptions()


class _Part(NamedTuple):
    """One sheet of one file, or one DataFrame."""

    cells: pd.DataFrame
    label: str
    path: Path | None = None
    sheet: str = ""


def open_table(
    source: TableSource,
    is_known: NamePredicate,
    options: TableOptions = _DEFAULT_OPTIONS,
    is_answer: NamePredicate | None = None,
) -> Table:
    """Return the rows of data in `source`, without titles, further header rows and empty rows.

    `is_known` accepts the names of the expected columns, which identify the header and the sheet.
    `is_answer` accepts those of the answer columns, which the file of an aborted run lacks.
    """
    has_header = options.header and not options.names
    request = Request(is_known, options.sheet, has_header, options.labels, options.encoding)
    parts = list(_read_parts(source, request))
    tables = [_build_table(part, request, options.names) for part in parts]
    if aborted := _find_aborted_runs(tables, is_known, is_answer):
        labels = format_truncated_list([parts[index].label for index in aborted], 20)
        request.notes.append(f"Files without choices were left out: {labels}.")
    indices = [index for index in range(len(parts)) if index not in aborted]
    tables = [tables[index] for index in indices]
    table = tables[0] if len(parts) == 1 else _stack_tables(tables, is_known)
    if not len(table):
        table.errors.raise_with("it has no rows of data." if table.names else "it is empty.")
    part_index = np.repeat(indices, list(map(len, tables)))
    table = table.assign({n: pd.Categorical(v)[part_index] for n, v in _get_origins(parts).items()})
    return drop_previews(replace(table, notes=tuple(request.notes), decimal=options.decimal))


def expand_source(source: TableSource) -> list[InputFile | pd.DataFrame]:
    """Return the DataFrames and files that `source` stands for."""
    sources: list[InputFile | pd.DataFrame] = []
    for element in source if isinstance(source, list | tuple | Iterator) else [source]:
        if isinstance(element, pd.DataFrame):
            sources.append(element)
        elif isinstance(element, str | os.PathLike):
            sources += find_files(Path(element).expanduser())
        else:
            raise DataError(f"Expected a path or a pandas DataFrame, not {type(element).__name__}.")
    if not sources:
        raise DataError("The list of files is empty.")
    paths = Counter(os.path.realpath(file.path) for file in sources if isinstance(file, InputFile))
    if twice := [path for path, count in paths.items() if count > 1]:
        raise DataError(f"{twice[0]} is given twice, so its choices would count twice.")
    return sources


def _read_parts(source: TableSource, request: Request) -> Iterator[_Part]:
    sources, row_count = expand_source(source), 0
    for number, element in enumerate(sources, start=1):
        if isinstance(element, pd.DataFrame):
            label = "The DataFrame" if len(sources) == 1 else f"DataFrame {number}"
            parts = [_Part(_reset_known_levels(element, request.is_known), label)]
        else:
            path, sheets = element.path, read_file(element, request).items()
            parts = [_Part(c, f"{path} [{s}]" if s else str(path), path, s) for s, c in sheets]
        for part in parts:
            require_shape(part.label, *part.cells.shape)
            require_within("The input", "rows", row_count := row_count + len(part.cells))
            yield part


def _find_aborted_runs(
    tables: list[Table], is_known: NamePredicate, is_answer: NamePredicate | None
) -> list[int]:
    """Return the indices of the tables without rows or answers, if other tables have them.

    A table with most of the known columns and a column of its own may have the answers under
    another name, so it is left for `_stack_tables` to refuse.
    """
    complete = [t for t in tables if len(t) and (not is_answer or any(map(is_answer, t.names)))]
    usual = {key for table in complete for key in table.names_by_key}
    known = set(filter(is_known, usual))

    def is_aborted(table: Table) -> bool:
        names = table.names_by_key.keys()
        is_renamed = len(table) and names - usual and 2 * len(names & known) > len(known)
        return table not in complete and not is_renamed

    return [index for index, table in enumerate(tables) if usual and is_aborted(table)]


def _reset_known_levels(frame: pd.DataFrame, is_known: NamePredicate) -> pd.DataFrame:
    """Return a copy in which the index levels with known names are columns."""
    columns = set(map(normalize_column_name, frame.columns))
    known = [name for name in frame.index.names if name and is_known(str(name))]
    levels = [name for name in known if normalize_column_name(name) not in columns]
    return (frame.reset_index(levels) if levels else frame).copy()


def _find_blank_rows(cells: pd.DataFrame) -> BoolArray:
    """Return the rows that are blank in all columns. Most are ruled out by the first."""
    blank = np.ones(len(cells), dtype=bool)
    for _, column in takewhile(lambda _: blank.any(), cells.items()):
        blank[blank] = is_blank(column if blank.all() else column[blank])
    return blank


def _build_table(part: _Part, request: Request, custom_names: Sequence[str]) -> Table:
    cells, is_frame = part.cells, part.path is None
    lines = np.arange(len(cells)) if is_frame else cells.index.to_numpy()
    is_data = ~_find_blank_rows(cells)
    top = np.flatnonzero(is_data)[:2]
    start = cells.iloc[: top.max(initial=0) + 1, :20]  # picking rows would copy whole columns
    is_data[top[: count_label_rows(start.iloc[top])]] = False
    if not is_data.all():
        cells, lines = cells[is_data], lines[is_data]

    names = _get_column_names(cells, part.label, request.header, custom_names)
    named = [i for i, name in enumerate(names) if name]
    internal_columns: dict[str, Any] = {LINE: lines, ROW: np.arange(1, len(cells) + 1)}
    if is_frame and not isinstance(part.cells.index, pd.RangeIndex):
        internal_columns[INDEX] = cells.index.to_flat_index().to_numpy()
    elif named and named[0] and not is_blank(cells.iloc[:, named[0] - 1]).all():
        internal_columns[INDEX] = cells.iloc[:, named[0] - 1].to_numpy()

    counts, seen = Counter(names), Counter[str]()
    for i in named:
        seen[names[i]] += 1
        if counts[names[i]] > 1 and request.is_known(numbered := f"{names[i]} ({seen[names[i]]})"):
            names[i] = numbered
    unique = make_names_unique([names[i] for i in named])
    arrays = [column.array for _, column in cells.items()]
    body = {name: arrays[i] for name, i in zip(unique, named, strict=True)}
    table = Table(
        pd.DataFrame(body | internal_columns, copy=False),
        part.label,
        untyped=frozenset(n for n in unique if not is_frame and body[n].dtype != "category"),
        repeated={name: count for name, count in counts.items() if name and count > 1},
        index=part.cells.index if is_frame else None,
    )
    table.errors.add_rows(
        ~_find_blank_rows(cells.iloc[:, max(named, default=len(names)) + 1 :]),
        "it has more cells than the header. Is there a comma in a number or a name?",
    )
    return table


def _get_column_names(
    cells: pd.DataFrame, label: str, header: bool, custom_names: Sequence[str]
) -> list[str]:
    if header:
        texts = map(str, map(convert_whole_float, cells.columns))
        return [" ".join(text.replace("\0", "").split()) for text in texts]
    # Without a header, only the cells show where the table starts and ends.
    filled = [i for i in range(cells.shape[1]) if not is_blank(cells.iloc[:, i]).all()]
    start, width = (filled[0], filled[-1] + 1 - filled[0]) if filled else (0, 0)
    if custom_names and width != len(custom_names):
        raise DataError(f"{label} has {width} columns, but names lists {len(custom_names)}.")
    names = [*[""] * start, *(custom_names or map(str, range(1, width + 1)))]
    return names + [""] * (cells.shape[1] - len(names))


def _stack_tables(tables: list[Table], is_known: NamePredicate) -> Table:
    """Files and sheets one under another, with columns matched by name."""
    spelling: dict[str, str] = {}
    frames, untyped, repeated = [], set[str](), dict[str, int]()
    for table in tables:
        table.errors.raise_any()
        unique = {key: names[0] for key, names in table.names_by_key.items() if len(names) == 1}
        renamed = {n: first for k, n in unique.items() if (first := spelling.setdefault(k, n)) != n}
        frames.append(table.cells.rename(columns=renamed) if renamed else table.cells)
        untyped |= {renamed.get(name, name) for name in table.untyped}
        repeated |= {renamed.get(name, name): count for name, count in table.repeated.items()}
    # A file's lotteries may have fewer outcomes, but blank answers would pass unnoticed.
    required = [n for k, n in spelling.items() if is_known(n) and not OPTION_COLUMN.fullmatch(k)]
    for table, frame in zip(tables, frames, strict=True):
        if len(frame) and (missing := [name for name in required if name not in frame]):
            listing = format_truncated_list(missing, 8)
            raise DataError(f"{table.label} lacks {listing}, which other files have.")
    label = tables[0].label + f" with {len(tables) - 1:,} more" * (len(tables) > 1)
    return Table(_concat_cells(frames), label, frozenset(untyped), repeated)


def _get_origins(parts: list[_Part]) -> dict[str, list[str]]:
    """For each internal column that says where rows came from, its value in each part."""
    origins = {PART: [part.label for part in parts]} if len(parts) > 1 else {}
    paths = [part.path.absolute() for part in parts if part.path]
    if len(paths) == len(parts):
        # Paths on different Windows drives have no common directory.
        is_one_drive = len({path.anchor for path in paths}) == 1
        root = os.path.commonpath([path.parent for path in paths]) if is_one_drive else None
        relative = [path.relative_to(root) if root else path for path in paths]
        origins[FILE] = [path.with_suffix("").as_posix() for path in relative]
        origins[PATH] = [path.as_posix() for path in paths]
    if any(part.sheet for part in parts):
        origins[SHEET] = [part.sheet for part in parts]
    return origins


def _concat_cells(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Stack frames so that levels keep their order, and the id 7 does not become 7.0."""
    cells = pd.concat(frames, ignore_index=True)
    for name, column in pd.DataFrame([frame.dtypes for frame in frames]).items():
        dtypes = column.dropna().tolist()
        if all(isinstance(dtype, pd.CategoricalDtype) for dtype in dtypes):
            longest_first = sorted((dtype.categories for dtype in dtypes), key=len, reverse=True)
            levels = pd.Index(dict.fromkeys(chain(*longest_first)))
            cells[name] = pd.Categorical(cells[name], levels, dtypes[0].ordered)
        elif len({dtype.kind in "iuf" for dtype in dtypes}) > 1:
            cells[name] = np.array([*map(convert_whole_float, cells[name])], dtype=object)
    return cells
