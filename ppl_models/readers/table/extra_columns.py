"""The columns that the model does not use, in types that a saved fit gives back."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa

from ppl_models.data.arrow import from_arrow, to_arrow
from ppl_models.data.cells import MISSING, convert_to_text, expand_codes, factorize_column
from ppl_models.readers.table.numbers import NumberColumn, find_ambiguous_cells, find_decimal_marks

_INTEGER = "(0|[1-9][0-9]{0,14})"
# No leading zero and at most 15 digits, so that no code or id changes.
_NUMBER_LIKE = (
    f"[-\u2212$€£¥ ]*({_INTEGER}|[1-9][0-9]{{0,2}}([.,' \u00a0\u202f][0-9]{{3}}){{1,4}})"
    "([.,][0-9]+)?([eE][+-]?[0-9]+)?[$€£¥ \u00a0]*"
)


def convert_extra_column(
    column: pd.Series, decimal: str | None, infer_decimal: Callable[[], str | None]
) -> pd.Series:
    """Convert a file's column to numbers, unless that changes a code such as 007 or is ambiguous.

    `decimal` is the user's decimal mark, and `infer_decimal` returns that of the whole table.
    """
    if pd.api.types.is_float_dtype(column):
        return _downcast_to_integer(column.astype(float))
    if column.dtype.kind in "biumM":
        return make_serializable(column)
    code, values = factorize_column(column)
    texts = convert_to_text(values)
    converted = texts.where(texts != "")
    if has_only_numbers(texts) and len((parsed := NumberColumn(values)).currencies) < 2:
        numbers = parsed.parse_rows(decimal or _choose_decimal_mark(parsed, infer_decimal))
        if not np.isinf(numbers).any():
            converted = _downcast_to_integer(pd.Series(numbers))
    return expand_codes(converted, code).set_axis(column.index)


def has_only_numbers(texts: pd.Series) -> bool:
    return bool((texts.str.fullmatch(_NUMBER_LIKE) | texts.str.lower().isin(MISSING)).all())


def _choose_decimal_mark(
    column: NumberColumn, infer_decimal: Callable[[], str | None]
) -> str | None:
    """Return the decimal mark of a column with cells such as 42,000, or None if it is ambiguous."""
    if marks := find_decimal_marks(cells := column.evidence):
        return marks.pop() if len(marks) == 1 else None
    points, commas = (find_ambiguous_cells(cells, mark) for mark in ".,")
    if bool(points) == bool(commas):
        return None
    # As decimals, 2.500 beside 900 would be written 2.5, and so would 42.000 and 61.500.
    ambiguous, mark = points or commas, infer_decimal()
    looks_grouped = all(cell.endswith("00") for cell in ambiguous) or (
        len(ambiguous) < len(cells) and any(cell.endswith("0") for cell in ambiguous)
    )
    if commas:
        return None if mark == "," and looks_grouped else mark
    if looks_grouped:
        return mark if mark == "," else None
    return None if mark == "," else "."


def _downcast_to_integer(numbers: pd.Series) -> pd.Series:
    whole = (numbers == numbers.round()) & (numbers.abs() < 2**53)
    return numbers.astype("int64") if whole.all() else numbers


def make_serializable(column: pd.Series) -> pd.Series:
    """A column of a DataFrame as it is, or as text if Arrow would not give it back."""
    if column.dtype in (np.int64, np.float64):
        return column
    if isinstance(column.dtype, pd.SparseDtype):
        column = column.astype(column.dtype.subtype)
    if column.dtype == object:
        column = column.convert_dtypes()
    if column.dtype != object and _survives_arrow(column):
        return column
    if isinstance(column.dtype, pd.CategoricalDtype):  # the bands of pd.cut keep their order
        labels = pd.Series([str(label) for label in column.cat.categories], dtype="str")
        dtype = pd.CategoricalDtype(labels.drop_duplicates(), column.cat.ordered)
        return column.cat.codes.map(labels).astype(dtype)
    return column.astype("str")


def _survives_arrow(column: pd.Series) -> bool:
    table = column.reset_index(drop=True).to_frame("column")
    try:
        return from_arrow(to_arrow(table)).equals(table)
    except pa.ArrowException, TypeError, ValueError:
        return False
