"""A table during reading: its cells, the origin of each row, and its validation errors."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import pandas as pd

from ppl_models.arrays import BoolArray, IntArray
from ppl_models.data.cells import (
    factorize_texts,
    format_quoted_list,
    normalize_column,
    normalize_column_name,
    normalize_values,
)
from ppl_models.data.groups import group_rows
from ppl_models.errors import DataError
from ppl_models.readers.table import extra_columns
from ppl_models.readers.table.numbers import NumberColumn, find_decimal_marks
from ppl_models.readers.table.validation_errors import ErrorCollector


def make_internal_column_name(name: str) -> str:
    """Return a name that no user column can have."""
    return f"\0{name}"


def get_display_name(name: str) -> str:
    return name.removeprefix("\0")


# Users may name these four as if they were columns.
ROW, INDEX, FILE, SHEET = map(make_internal_column_name, ("row", "index", "file", "sheet"))
# The row's number in its source, the label of its file and sheet, and the file's full path.
LINE, PART, PATH = map(make_internal_column_name, ("_line", "_part", "_path"))
# For messages: the row's column in a matrix, and its row in the table of lotteries.
COLUMN, JOINED = map(make_internal_column_name, ("_column", "_joined"))


class TextColumn(NamedTuple):
    """A column as its distinct `texts`, and each row's index among them."""

    code: IntArray
    texts: pd.Series

    @property
    def values(self) -> pd.Series:
        """`texts`, in one spelling for each value."""
        return normalize_column(self.texts)

    def match_rows(self, values: Iterable[object]) -> BoolArray:
        """Return the rows that have one of `values`, in any spelling."""
        return self.values.isin(normalize_values(values)).to_numpy()[self.code]

    def quote_cell(self, row: int) -> str:
        return repr(self.texts[self.code[row]][:40])


@dataclass(frozen=True, eq=False)
class Table:
    """Cells under distinct names, in rows counted from 0.

    Attributes
    ----------
    untyped
        The columns that came from a file, and have not yet been given a type.
    repeated
        Names that more than one column had, with how many.
    index
        Of the DataFrame that was given, whose labels are the rows' names in messages.
    notes
        What has been dropped or adjusted.
    decimal
        The decimal mark, if the user gave it.
    """

    cells: pd.DataFrame
    label: str
    untyped: frozenset[str]
    repeated: Mapping[str, int]
    index: pd.Index | None = None
    notes: tuple[str, ...] = ()
    decimal: str | None = None
    _errors: ErrorCollector = field(default_factory=lambda: ErrorCollector("", ()))

    @property
    def errors(self) -> ErrorCollector:
        return replace(self._errors, source=self.label, rows=_RowNames(self))

    @cached_property
    def names(self) -> list[str]:
        """The user's columns."""
        return [name for name in self.cells.columns if name == get_display_name(name)]

    @cached_property
    def names_by_key(self) -> dict[str, list[str]]:
        """The user's columns, by their normalized name."""
        matches: dict[str, list[str]] = {}
        for name in self.names:
            matches.setdefault(normalize_column_name(name), []).append(name)
        return matches

    def __len__(self) -> int:
        return len(self.cells)

    def find(self, name: str) -> str | None:
        """The column that `name` means, whatever its case and spaces."""
        key = normalize_column_name(name)
        candidates = self.names_by_key.get(key, [])
        if name in self.cells and (name != key or name not in candidates):
            candidates = [name]
        if (count := sum(self.repeated.get(match, 1) for match in candidates)) > 1:
            raise DataError(
                f"{self.label}: the column {name} appears {count} times. Rename all but one, "
                f'or name each by its position, as "{name} (1)" and "{name} (2)".'
            )
        candidates = candidates or [make_internal_column_name(name)]
        return candidates[0] if candidates[0] in self.cells else None

    def require_columns(self, names: Iterable[str], advice: str = "") -> None:
        if missing := ", ".join(name for name in dict.fromkeys(names) if not self.find(name)):
            listing = format_quoted_list(self.names, 40)
            self.errors.raise_with(
                f"missing columns: {missing}. Found: {listing}. {advice}".strip()
            )

    def get_column(self, name: str) -> pd.Series:
        self.require_columns([name])
        name = self.find(name) or name
        return self.cells[name].rename(get_display_name(name))

    def factorize(self, name: str) -> TextColumn:
        return TextColumn(*factorize_texts(self.get_column(name)))

    def group_by(self, names: Iterable[str]) -> tuple[IntArray, IntArray]:
        """Return each row's group of equal cells in these columns, and each group's first row."""
        return group_rows([self.factorize(name).code for name in names])

    def take(self, rows: IntArray | BoolArray) -> Self:
        if rows.dtype == bool and rows.all():
            return self
        return replace(self, cells=self.cells.iloc[rows].reset_index(drop=True))

    def assign(self, columns: Mapping[str, Any], untyped: Iterable[str] = ()) -> Self:
        """Add or replace `columns`, of which `untyped` have not yet been given a type."""
        remaining = self.cells.drop(columns=[name for name in columns if name in self.cells])
        added = pd.DataFrame(dict(columns), index=self.cells.index, copy=False)
        cells = pd.concat([remaining, added], axis="columns")
        return replace(self, cells=cells, untyped=self.untyped.union(untyped))

    def drop_columns(self, names: Collection[str]) -> Self:
        return replace(self, cells=self.cells.drop(columns=list(names)))

    def add_notes(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def convert_column(self, name: str) -> pd.Series:
        """A column that the model does not use, in a type that a saved fit gives back."""
        cells = self.cells[name]
        if name not in self.untyped:
            return extra_columns.make_serializable(cells)
        return extra_columns.convert_extra_column(cells, self.decimal, lambda: self._decimal_mark)

    @cached_property
    def _decimal_mark(self) -> str | None:
        """The one decimal mark that the first rows of the numeric text columns show."""
        marks: set[str] = set()
        for name in self.untyped.intersection(self.names):
            if self.cells[name].dtype in ("str", "category"):
                texts = factorize_texts(self.cells[name][:1000])[1]
                if extra_columns.has_only_numbers(texts):
                    marks |= find_decimal_marks(NumberColumn(texts).evidence)
        return marks.pop() if len(marks) == 1 else None

    def convert_columns(self, names: Collection[str]) -> Self:
        """Apply `convert_column` to `names`, which is cheaper before rows are repeated."""
        cells = dict(self.cells.items()) | {name: self.convert_column(name) for name in names}
        return replace(self, cells=pd.DataFrame(cells, copy=False), untyped=self.untyped - {*names})


@dataclass(frozen=True)
class _RowNames:
    table: Table

    def __getitem__(self, position: int) -> str:
        cells, index = self.table.cells, self.table.index
        line = cells[LINE].iloc[position]
        name = str(line if index is None else index[line])
        for column, template in ((PART, " of {}"), (COLUMN, ", column {}"), (JOINED, " (with {})")):
            if column in cells:
                name += template.format(cells[column].iloc[position])
        return name
