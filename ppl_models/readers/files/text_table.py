"""A text file as a table of cells, exactly as typed. Arrow is the only parser."""

import re
from collections import Counter
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from ppl_models.errors import DataError
from ppl_models.readers.files.header import MAX_HEADER_ROW, split_tables
from ppl_models.readers.files.input_file import Request, decode_text
from ppl_models.readers.files.json_records import JSON_START, read_json_records
from ppl_models.readers.limits import require_shape, require_within

# The comma is last because the others may stand between numbers with decimal commas.
_DELIMITERS, _SPACE = "\t;|,", " "
_SPACED_CELL = re.compile(r'(?:"[^"]*")+|\S+')
_QUOTED = r'"(?:[^"]++|"")*+"'
_BLOCK_SIZE = 2**22


def read_text_file(path: Path, content: bytes, request: Request) -> dict[str, pd.DataFrame]:
    """Read JSON or delimited text. The index is each row's number in a spreadsheet."""
    text = decode_text(path, content, request.encoding)
    if "\0" in text:
        raise DataError(f"{path} is not a text file, nor in a known format. Save it as CSV.")
    if not text or text.isspace():
        return {"": pd.DataFrame()}
    if request.sheets:
        raise DataError(f"{path} is a text file, which has no sheets. Leave out sheet.")
    if JSON_START.match(text):
        return {"": read_json_records(path, text)}
    if re.match(r"\s*\*\*\* Header Start \*\*\*", text):
        raise DataError(
            f"{path} is a raw E-Prime log, not a table. Open the .edat file of that session in "
            "E-DataAid, and export it as tab-delimited text."
        )
    require_within(str(path), "rows", line_count := text.count("\n") + (text[-1] != "\n"))
    sample = "\n".join(text[:_BLOCK_SIZE].split("\n", MAX_HEADER_ROW)[:MAX_HEADER_ROW])
    delimiter, width = _detect_delimiter(sample, request)
    if is_spaced := delimiter == _SPACE:
        delimiter = "\t"
        text = "\n".join("\t".join(_SPACED_CELL.findall(line)) for line in text.split("\n"))
    elif '"' in text:
        escaped = re.escape(delimiter)
        text = re.sub(f'{escaped} +"(?!"[^{escaped}\n])', f'{delimiter}"', text)
        _validate_quotes(path, text, delimiter)
    require_shape(str(path), line_count, width)
    grid = _parse_grid(path, text, delimiter, width)
    if len(grid) < line_count:
        _validate_multiline_cells(path, grid, delimiter)
    tables = split_tables(grid, request)
    for key, cells in tables.items():
        if is_spaced:
            _validate_cell_counts(path, cells)
        if request.header and delimiter == "\t" and _has_unnamed_row_numbers(cells):
            tables[key] = cells.set_axis(["", *cells.columns[:-1]], axis="columns")
    return tables


def _detect_delimiter(sample: str, request: Request) -> tuple[str, int]:
    """Return the delimiter that yields the most known names, and the usual number of cells."""

    def score_delimiter(delimiter: str) -> tuple[tuple[int, bool], str, int]:
        rows = [line.split(None if delimiter == _SPACE else delimiter) for line in lines]
        names = {cell.strip().strip('"') for row in rows for cell in row if request.header}
        known_count = sum(map(request.is_known, names))
        widths = Counter(len(row) for row in rows if "".join(row).strip())
        splits_rows = widths.total() > 2 * widths[1]
        return (known_count, splits_rows), delimiter, max(widths, key=widths.__getitem__, default=1)

    # A quoted cell may hold any delimiter, and line breaks.
    sample = re.sub(rf"(?<![^\s,;|]){_QUOTED}", lambda m: re.sub(r"[\s,;|]", "_", m[0]), sample)
    lines = sample.split("\n")
    present = [delimiter for delimiter in _DELIMITERS if delimiter in sample]
    best = max(map(score_delimiter, present or ","), key=lambda scored: scored[0])
    # Names and answers may hold spaces, so these split cells only where nothing else does.
    (known_count, splits_rows), delimiter, _ = best
    if not splits_rows or (delimiter == "," and not known_count):
        spaced = score_delimiter(_SPACE)
        if spaced[0][1] and spaced[0] > best[0]:
            best = spaced
    return best[1:]


def _parse_grid(path: Path, text: str, delimiter: str, width: int) -> pd.DataFrame:
    """Parse rows of `width` cells. Arrow pads shorter ones, and a longer one sets a new width."""
    widths: list[int] = []
    names = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(text.encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=_BLOCK_SIZE),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter,
                newlines_in_values='"' in text,
                ignore_empty_lines=False,
                pad_short_rows=True,
                invalid_row_handler=lambda row: widths.append(row.actual_columns) or "skip",  # type: ignore[func-returns-value]
            ),
            pyarrow.csv.ConvertOptions(check_utf8=False, default_column_type=pa.large_string()),
        )
    except pa.ArrowInvalid as error:
        raise DataError(f"{path} cannot be split into cells: {error}") from error
    if widths:
        require_shape(str(path), len(table) + len(widths), max(widths))
        return _parse_grid(path, text, delimiter, max(widths))
    table = pa.table([c.fill_null("") if c.null_count else c for c in table.columns], names)
    return table.to_pandas(use_threads=False).set_axis(pd.RangeIndex(1, len(table) + 1))


def _validate_quotes(path: Path, text: str, delimiter: str) -> None:
    """Refuse a quote that leaves the end of its cell ambiguous, which Arrow would guess."""
    boundary = f"{re.escape(delimiter)}\n"
    opening, closing = f"(?<![^{boundary}])", f"(?= *(?![^{boundary}]))"
    # A cell such as `"fun" task` is unambiguous if the line has no further quote.
    cell = f'{_QUOTED}{closing}|"[^"{boundary}]*+"(?![^"\n]*")'
    valid = re.match(f'(?:[^"]++|{opening}(?:{cell})|(?<=[^{boundary}])")*+', text)
    if valid and (start := valid.end()) < len(text):
        raise DataError(
            f"{path}, line {text.count('\n', 0, start) + 1}: the cell that starts with "
            f"{text[start : start + 30]!r} has a quote left open, or an unescaped quote. Inside a "
            'quoted cell, write each quote (") twice.'
        )


def _validate_multiline_cells(path: Path, grid: pd.DataFrame, delimiter: str) -> None:
    """Refuse a cell between two stray quotes: each of its lines is a complete row by itself."""
    is_multiline = grid.apply(lambda column: column.str.contains("\n")).any(axis=1)
    width = int(grid[:MAX_HEADER_ROW].ne("").sum(axis=1).max())
    # In a sentence, unlike between cells, a comma has a space after it.
    separator = re.compile(re.escape(delimiter) + "(?! )")
    for number, *row in grid[is_multiline].itertuples():
        cells = [cell if "\n" in cell else "" for cell in row]
        counts = [len(separator.findall(line)) for line in delimiter.join(cells).split("\n")]
        inner_counts = filter(None, counts[1:-1])  # empty lines aside
        if min(counts[0], *inner_counts, counts[-1]) >= width - 1:
            raise DataError(
                f"{path}, row {number}: a cell opens with a quote and runs on through the rows "
                "below. Close the quote, or remove it."
            )


def _validate_cell_counts(path: Path, cells: pd.DataFrame) -> None:
    """Between spaces a blank cell vanishes, and those after it shift into the wrong columns."""
    counts = cells.ne("").sum(axis=1)
    if len(short_rows := counts[(counts > 0) & (counts < counts.max())]):
        raise DataError(
            f"{path}, row {short_rows.index[0]}: it has {short_rows.iloc[0]} cells between spaces, "
            f"and others have {counts.max()}. Write NA in blank cells, or save the file as CSV."
        )


def _has_unnamed_row_numbers(cells: pd.DataFrame) -> bool:
    """R's write.table starts each row with its number, and leaves that out of the header."""
    if cells.columns[-1] or not all(cells.columns[:-1]) or len(cells) < 2:
        return False
    first, last = cells.iloc[:, 0], cells.iloc[:, -1]
    return first.is_unique and bool(first.str.isdigit().all() and last.ne("").all())
