"""Table preparation that all formats share: the index as columns, and headers as text."""

import re
from collections.abc import Iterable, Iterator, Mapping

import pandas as pd

from ppl_models.data.cells import make_names_unique
from ppl_models.errors import DataError

# A single table has the title "".
type TablesByTitle = Mapping[str, pd.DataFrame]

_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ufffe\uffff]")


def move_index_to_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with its index as columns. An unnamed integer index is dropped."""
    index = table.index
    if index.names != [None] or not (pd.api.types.is_integer_dtype(index) or index.empty):
        names = ["" if name is None else name for name in index.names]
        table = table.reset_index(names=names, allow_duplicates=True)
    return table.reset_index(drop=True)


def get_header_levels(table: pd.DataFrame) -> list[tuple[str, ...]]:
    """Return each column's name as a tuple with one string per level."""
    nested = table.columns.nlevels > 1
    return [tuple(map(str, name)) if nested else (str(name),) for name in table.columns]


def flatten_header(table: pd.DataFrame) -> list[str]:
    return ["_".join(filter(None, levels)) for levels in get_header_levels(table)]


def iterate_columns(table: pd.DataFrame) -> Iterator[pd.Series]:
    """Yield the columns by position, because names may repeat."""
    return (column for _, column in table.items())


def require_printable(text: str) -> str:
    if _UNPRINTABLE.search(text):
        raise DataError(
            f"{text!r} holds a control character, which this format cannot show. Remove it, or "
            "export to CSV."
        )
    return text


def make_identifiers(names: Iterable[str], max_length: int) -> list[str]:
    """Truncate `names` to `max_length`, and number case-insensitive duplicates."""
    return make_names_unique(names, suffix="_{}", max_length=max_length, key=str.casefold)
