"""Recognise a file's format, and read it as tables of cells."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from ppl_models.errors import DataError
from ppl_models.readers.files.input_file import InputFile, Request
from ppl_models.readers.files.spreadsheets import read_workbook
from ppl_models.readers.files.text_table import read_text_file
from ppl_models.readers.files.value_labels import apply_value_labels
from ppl_models.readers.limits import require_shape

type Tables = dict[str, pd.DataFrame]


class _Format(NamedTuple):
    name: str
    signatures: tuple[bytes, ...]
    suffixes: tuple[str, ...]
    read: Callable[[Path, bytes, Request], Tables]


def read_file(file: InputFile, request: Request) -> Tables:
    """Return the requested tables by sheet, with rows numbered as the file's program shows them."""
    path, content = file.path, file.read_bytes()
    # The signature takes precedence: z-Tree and others write text and call it .xls.
    matches = [entry for entry in _FORMATS if content.startswith(entry.signatures)]
    matches += [entry for entry in _FORMATS if path.suffix.lower() in entry.suffixes]
    if not matches:
        return read_text_file(path, content, request)
    try:
        return matches[0].read(path, content, request)
    except DataError, ImportError, MemoryError:
        raise
    except Exception as error:  # each library has its own error classes
        raise DataError(
            f"{path} cannot be read as {matches[0].name} file. It may be incomplete, encrypted or "
            f"use a feature that is not supported; save it as CSV. The reader reports: "
            f"{str(error)[:200] or type(error).__name__}"
        ) from error


def _number_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """Count rows from 1. Row names become a first column, as they do in a CSV file."""
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    elif not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(names="", allow_duplicates=True)
    return frame.set_axis(pd.RangeIndex(1, len(frame) + 1))


def _read_labelled(path: Path, content: bytes, request: Request) -> Tables:
    """Read Stata or SPSS."""
    import pyreadstat

    read = pyreadstat.read_sav if content.startswith(b"$FL") else pyreadstat.read_dta
    metadata = read(io.BytesIO(content), metadataonly=True)[1]
    require_shape(str(path), metadata.number_rows or 0, metadata.number_columns or 0)
    frame, metadata = read(io.BytesIO(content), encoding=request.encoding)
    for name, labels in metadata.variable_value_labels.items() if request.labels else ():
        frame[name] = apply_value_labels(frame[name], labels)
    return {"": _number_rows(frame.infer_objects())}


def _read_arrow(path: Path, content: bytes, request: Request) -> Tables:
    import pyarrow.feather
    import pyarrow.parquet

    if content.startswith(b"PAR1"):
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content))
        require_shape(str(path), file.metadata.num_rows, file.metadata.num_columns)
        table = file.read()
    else:
        table = pyarrow.feather.read_table(pyarrow.BufferReader(content))
    # As floats, 64-bit integers beside a missing value would lose digits.
    return {"": _number_rows(table.to_pandas(integer_object_nulls=True))}


def _read_r(path: Path, content: bytes, request: Request) -> Tables:
    from ppl_models.readers.files.r_objects import read_r_tables  # rdata imports xarray

    return {name: _number_rows(t) for name, t in read_r_tables(path, content, request).items()}


_FORMATS = (
    _Format("an Excel", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"), (), read_workbook),
    _Format("a Stata", (b"<stata_dta>",), (".dta",), _read_labelled),
    _Format("an SPSS", (b"$FL2", b"$FL3"), (".sav", ".zsav"), _read_labelled),
    _Format("a Parquet", (b"PAR1\x15",), (".parquet",), _read_arrow),
    _Format("a Feather", (b"ARROW1",), (".feather",), _read_arrow),
    _Format("an R", (b"RDX2\n", b"RDX3\n", b"X\n\0\0\0"), (".rds", ".rda", ".rdata"), _read_r),
)
