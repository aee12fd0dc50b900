"""CSV and Stata: formats for further work, in which nothing is rounded."""

import re
import warnings
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
from pandas.errors import InvalidColumnName

from ppl_models.errors import emit_warning
from ppl_models.writers.cells import (
    flatten_header,
    iterate_columns,
    make_identifiers,
    move_index_to_columns,
)

_FORMULA = re.compile(r"[\t\r]*(?![+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\Z)[=+\-@].", re.DOTALL)
_MAX_EXACT_INTEGER = 2**53  # Stata stores large integers as doubles


def format_csv(table: pd.DataFrame) -> str:
    """Return CSV, with an apostrophe before any text that a spreadsheet would run as a formula."""
    table = move_index_to_columns(table)
    cells = pd.DataFrame(
        {
            index: column
            if pd.api.types.is_numeric_dtype(column)
            else column.astype(object).map(_escape_formula)
            for index, column in enumerate(iterate_columns(table))
        }
    )
    header = [_escape_formula(name) for name in flatten_header(table)]
    return cells.to_csv(header=header, index=False, lineterminator="\n")


def _escape_formula(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def encode_stata(table: pd.DataFrame) -> bytes:
    """Return a file for Stata 14 and later, with each column's name as its variable label."""
    table = move_index_to_columns(table)
    header, file = flatten_header(table), BytesIO()
    names = make_identifiers(map(_make_stata_name, header), 32)
    variables = pd.DataFrame(
        dict(zip(names, map(_convert_stata_column, iterate_columns(table)), strict=True))
    )
    if infinite := [name for name in names if variables[name].isin([np.inf, -np.inf]).any()]:
        emit_warning(
            f"Stata has no infinity, so it is written as missing in {', '.join(infinite)}."
        )
        variables[infinite] = variables[infinite].replace([np.inf, -np.inf], np.nan)
    labels: dict[Any, str] = {name: text[:80] for name, text in zip(names, header, strict=True)}
    # pandas prefixes reserved words with an underscore, and looks labels up by the new name.
    labels = {f"_{name}"[:32]: label for name, label in labels.items()} | labels
    with warnings.catch_warnings(action="ignore", category=InvalidColumnName):
        variables.to_stata(file, write_index=False, version=118, variable_labels=labels)
    return file.getvalue()


def _make_stata_name(heading: str) -> str:
    name = re.sub(r"\W", "_", heading, flags=re.ASCII) or "label"
    return f"_{name}" if name[0].isdigit() else name


def _convert_stata_column(column: pd.Series) -> pd.Series:
    if column.dtype == object:
        column = column.convert_dtypes()
    loses_digits = (
        column.dtype.kind in "iu"
        and not column.dropna().between(-_MAX_EXACT_INTEGER, _MAX_EXACT_INTEGER, "neither").all()
    )
    if pd.api.types.is_numeric_dtype(column) and not loses_digits:
        return column.astype(float) if column.hasnans or column.dtype.kind == "f" else column
    return column.astype(object).map(str, na_action="ignore").fillna("").astype(object)
