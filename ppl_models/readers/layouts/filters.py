"""Which rows count: `where` and `exclude`."""

import re
import unicodedata
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd

from ppl_models.arrays import BoolArray
from ppl_models.data.cells import format_quoted_list, normalize_column_name, normalize_value
from ppl_models.errors import DataError, format_truncated_list
from ppl_models.readers.layout import Layout, Value
from ppl_models.readers.table.table import Table

_WITH_DECIMALS = re.compile(r"-?[0-9]+[.,][0-9]*[1-9][0-9]*")


@dataclass(frozen=True)
class Filter:
    """Keep the rows in which `column` has one of `values`, or else leave those out."""

    column: str
    values: list[Value]
    keeps: bool
    of_ids: bool = False

    def select_rows(self, table: Table) -> tuple[BoolArray, list[str]]:
        """The rows that stay, and notes on values that are in no row, or only look alike."""
        code, texts = column = table.factorize(self.column)
        cells = column.values
        matches = [self._match_value(table.label, texts, cells, value) for value in self.values]
        absent = [v for v, is_match in zip(self.values, matches, strict=True) if not is_match.any()]
        absence = f"No row has {self.column} = {format_quoted_list(absent)}."
        absence += f" It holds {format_quoted_list(texts)}."
        if absent and self.keeps:
            raise DataError(f"{table.label}: {absence} Correct the filter.")
        named = reduce(np.logical_or, matches, np.zeros(len(texts), dtype=bool))
        notes = [absence] * bool(absent)
        if len(equivalent := texts[cells.isin(map(normalize_value, self.values)) & ~named]):
            notes.append(
                f"The filter on {self.column} does not cover {format_quoted_list(equivalent)}, "
                f"written another way."
            )
        return (named == self.keeps)[code], notes

    def _match_value(
        self, label: str, texts: pd.Series, cells: pd.Series, value: Value
    ) -> BoolArray:
        """The texts that `value` names. As a label, 1.1 is not 1.10, and as an id s1 is not S1."""
        equivalent = (cells == normalize_value(value)).to_numpy()
        if isinstance(value, str):
            exact = (texts == unicodedata.normalize("NFC", value.strip())).to_numpy()
            has_decimals = _WITH_DECIMALS.fullmatch(value.strip())
            if (self.of_ids and has_decimals) or (exact.any() and (self.of_ids or has_decimals)):
                return exact
        if self.of_ids and equivalent.sum() > 1:
            raise DataError(
                f"{label}: {self.column} = {value!r} could be any of "
                f"{format_quoted_list(texts[equivalent])}. Give each id that is meant in quotes, "
                f"exactly as it is written."
            )
        return equivalent

    def apply_to(self, table: Table) -> Table:
        is_selected, notes = self.select_rows(table)
        values = format_truncated_list([*map(str, self.values)], 8)
        rule = f"{self.column} is {'not ' * self.keeps}{values}"
        if not is_selected.any():
            raise DataError(f"{table.label}: no row is left without those where {rule}.")
        if not is_selected.all():
            notes.insert(0, f"Rows where {rule} were left out: {np.sum(~is_selected):,}.")
        return table.take(is_selected).add_notes(*notes)


def build_filters(layout: Layout) -> list[Filter]:
    ids = set(map(normalize_column_name, ("person", "problem", *layout.person, *layout.problem)))
    return [
        Filter(column, values, keeps, of_ids=normalize_column_name(column) in ids)
        for keeps, rules in ((True, layout.where), (False, layout.exclude))
        for column, values in rules.items()
    ]
