"""Select the data that a saved fit stores. Saved fits are shared, so unused columns are omitted."""

import re
from collections.abc import Collection, Iterable, Sequence

import pandas as pd

from ppl_models.data.cells import normalize_column_name
from ppl_models.errors import DataError, format_truncated_list

# Column names to store besides those that the fit uses, or True for all columns.
type KeepColumns = bool | str | Iterable[str]

_QUOTED_VALUE = re.compile(r"""(?<!\w)(['"])(?P<value>(?:\\.|(?!\1)[^\\])*)\1""")
# The one note that lists values without quotes.
_FILTER_RULE = re.compile(
    r"(?P<rule>Rows where (?P<column>.+?) is (not )?).*(?= were left out)", re.DOTALL
)


def select_stored_data(
    frame: pd.DataFrame,
    notes: Sequence[str],
    used_columns: Collection[str],
    keep_columns: KeepColumns,
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Return the columns of `frame` in `used_columns` or `keep_columns`, and the reader's `notes`.

    A note can quote values of an omitted column, as when a filter on `email` matches no row. If a
    column is omitted, values from outside the returned table are replaced with an ellipsis.
    """
    names = {*used_columns, *resolve_keep_columns(frame, keep_columns)}
    stored = frame[[name for name in frame.columns if name in names]]
    if len(stored.columns) == len(frame.columns):
        return stored, tuple(notes)
    return stored, _redact_notes(notes, stored)


def resolve_keep_columns(frame: pd.DataFrame, keep_columns: KeepColumns) -> list[str]:
    """Return the names that `keep_columns` selects. Raise `DataError` if `frame` lacks one."""
    columns = list(frame.columns)
    if isinstance(keep_columns, bool):
        return columns if keep_columns else []
    if not isinstance(keep_columns, Iterable):
        raise DataError(f"keep_columns must be column names or True, not {keep_columns!r}.")
    names = [keep_columns] if isinstance(keep_columns, str) else list(keep_columns)
    if missing := [name for name in names if name not in columns]:
        raise DataError(
            f"Cannot keep the column {missing[0]!r}: the data have only "
            f"{format_truncated_list(columns, 30)}."
        )
    return names


def _redact_notes(notes: Sequence[str], stored: pd.DataFrame) -> tuple[str, ...]:
    stored_names = set(map(normalize_column_name, stored.columns))
    labels = stored.select_dtypes(exclude="number")
    stored_values = {str(value) for _, column in labels.items() for value in column.unique()}

    def redact_filter(match: re.Match[str]) -> str:
        is_stored = normalize_column_name(match["column"]) in stored_names
        return match[0] if is_stored else f"{match['rule']}..."

    def redact_quoted_value(match: re.Match[str]) -> str:
        return match[0] if match["value"] in stored_values else "'...'"

    return tuple(
        _QUOTED_VALUE.sub(redact_quoted_value, _FILTER_RULE.sub(redact_filter, note))
        for note in notes
    )
