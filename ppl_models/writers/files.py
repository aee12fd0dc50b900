"""Write tables in the format that a file's suffix names."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from ppl_models.atomic_write import write_together
from ppl_models.errors import DataError, require_count
from ppl_models.writers.cells import TablesByTitle, make_identifiers
from ppl_models.writers.data_files import encode_stata, format_csv
from ppl_models.writers.excel import encode_excel
from ppl_models.writers.latex import encode_latex
from ppl_models.writers.word import encode_word

type Table = pd.DataFrame | pd.Series

_SUFFIXES = (".csv", ".tex", ".docx", ".xlsx", ".dta")


def export(
    tables: Table | Mapping[str, Table],
    path: str | os.PathLike[str],
    *,
    digits: int = 3,
    overwrite: bool = False,
) -> list[Path]:
    """Write a table, or a dict of tables by title, as CSV, LaTeX, Word, Excel or Stata.

    Parameters
    ----------
    tables
        A DataFrame or Series, or a dict of them by title.
    path
        Ends in `.csv`, `.tex`, `.docx`, `.xlsx` or `.dta`. CSV and Stata hold one table a file,
        so with a dict `study.csv` becomes `study-<title>.csv`.
    digits
        In LaTeX and Word, the significant digits of a number below 1. Larger ones get one more.
        The other formats do not round.
    overwrite
        Replace files that exist. Without it, nothing is written if one does. A read-only file is
        never replaced.

    Returns
    -------
    list of Path
        The files that were written.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as directory:
    ...     files = export({"shares": pd.Series({"cpt": 0.6})}, f"{directory}/study.csv")
    >>> [file.name for file in files]
    ['study-shares.csv']
    """
    path, tables_by_title = Path(path).expanduser(), _validate_tables(tables)
    digits = require_count("digits", digits)
    match path.suffix.lower():
        case ".csv":
            files = {
                file: format_csv(table).encode()
                for file, table in _assign_file_paths(tables_by_title, path)
            }
        case ".dta":
            files = {
                file: encode_stata(table)
                for file, table in _assign_file_paths(tables_by_title, path)
            }
        case ".xlsx":
            files = {path: encode_excel(tables_by_title)}
        case ".tex":
            files = {path: encode_latex(tables_by_title, digits)}
        case ".docx":
            files = {path: encode_word(tables_by_title, digits)}
        case _:
            raise DataError(f"Cannot tell the format of {path}. End it in {', '.join(_SUFFIXES)}.")
    for file in files:
        if file.is_dir():
            raise DataError(f"{file} is a directory. Choose another name.")
        if file.exists() and not overwrite:
            raise DataError(f"{file} exists. Choose another name, or give overwrite=True.")
    write_together(files)
    return list(files)


def _validate_tables(tables: Table | Mapping[str, Table]) -> TablesByTitle:
    inputs = tables if isinstance(tables, Mapping) else {"": tables}
    if not inputs or len(set(map(str, inputs))) < len(inputs):
        raise DataError("Give one or more tables, each with a unique title.")
    tables_by_title = {}
    for title, table in inputs.items():
        if isinstance(table, pd.Series):
            table = table.to_frame("value" if table.name is None else table.name)
        if not isinstance(table, pd.DataFrame):
            raise DataError(
                f"export takes DataFrames, such as fit.population() or result.table, not a "
                f"{type(table).__name__}."
            )
        if table.columns.empty:
            raise DataError(f"The table {title} has no columns.".replace("  ", " "))
        tables_by_title[str(title)] = table
    return tables_by_title


def _assign_file_paths(tables: TablesByTitle, path: Path) -> list[tuple[Path, pd.DataFrame]]:
    if list(tables) == [""]:
        return [(path, tables[""])]
    names = make_identifiers((re.sub(r"[^\w+-]+", "_", title) for title in tables), 60)
    files = (path.with_stem(f"{path.stem}-{name}") for name in names)
    return list(zip(files, tables.values(), strict=True))
