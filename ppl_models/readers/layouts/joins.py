"""Add to each choice its row of another table: of lotteries, of people or of final answers."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ppl_models.arrays import BoolArray, IntArray
from ppl_models.data.cells import factorize_texts, format_quoted_list, normalize_column_name
from ppl_models.data.groups import group_rows
from ppl_models.errors import DataError
from ppl_models.readers.layout import KnownNames
from ppl_models.readers.layouts.matrix import HEADING, POSITION
from ppl_models.readers.table.table import (
    COLUMN,
    JOINED,
    LINE,
    ROW,
    Table,
    TextColumn,
    get_display_name,
)

_NO_MATCH = -1


@dataclass(frozen=True)
class Join:
    """The table `other`, whose columns `key` hold what the choices have in `on`."""

    other: Table
    key: list[str]
    on: list[str]
    prefix: str
    is_known: KnownNames

    def factorize_keys(self, table: Table) -> tuple[IntArray, IntArray]:
        """Numbers that are equal where a row of `table` and one of `other` have the same key."""
        if not self.on:
            return np.zeros(len(table), np.int64), np.zeros(len(self.other), np.int64)
        attempts = [self.on]
        if self.on == [HEADING]:  # Q* may stand for the problems 1 and 2, or for Q1 and Q2
            attempts.append([COLUMN])
            if POSITION in table.cells and self.key == [ROW]:
                attempts.append([POSITION])
        results = []
        for on in attempts:
            pairs = zip(map(table.factorize, on), map(self.other.factorize, self.key), strict=True)
            codes = [_factorize_jointly(*pair) for pair in pairs]
            joint = codes[0] if len(codes) == 1 else group_rows(codes)[0]
            results.append((joint[: len(table)], joint[len(table) :]))
            if np.isin(*results[-1]).all():
                return results[-1]
        return max(results, key=lambda keys: np.isin(*keys).sum())

    def match_rows(self, table: Table) -> IntArray:
        """Each row's row of `other`, or -1. A key may repeat only in identical rows."""
        left_keys, right_keys = self.factorize_keys(table)
        if pd.Index(right_keys).has_duplicates:
            contents = [factorize_texts(self.other.cells[name])[0] for name in self.other.names]
            differs = np.zeros(len(right_keys), dtype=bool)
            differs[group_rows([right_keys, *contents])[1]] = True
            self.other.errors.raise_rows(
                differs & pd.Index(right_keys).duplicated() & np.isin(right_keys, left_keys),
                lambda i: f"{_format_key(self.other, self.key, i)} is in an earlier row too.",
                "Each must have one row. If several columns identify it together, list them all.",
            )
        row_of = np.full(max(left_keys.max(), right_keys.max()) + 1, _NO_MATCH)
        row_of[right_keys] = np.arange(len(right_keys))
        return row_of[left_keys]

    def refuse_unmatched(self, table: Table, unmatched: BoolArray) -> None:
        if unmatched.any():
            listings = [format_quoted_list(self.other.factorize(k).texts, 5) for k in self.key]
            by_position = ' To match the columns to its rows in order, give key="row".'
            is_listed = POSITION in table.cells and self.on == [HEADING]
            table.errors.raise_rows(
                unmatched,
                lambda i: f"{_format_key(table, self.on, i)} is not in {self.other.label}.",
                f"There, {' and '.join(map(get_display_name, self.key))} holds "
                f"{' and '.join(listings)}.{by_position * is_listed}",
            )

    def add_columns(self, table: Table, rows: IntArray, *, traced: bool = False) -> Table:
        """`table` with the other's columns. With `traced`, messages name the other's rows too."""
        names = {self.prefix + n: n for n in self.other.names if n not in self.key}
        other = self.other.convert_columns([names[n] for n in names if not self.is_known(n)])
        columns, untyped = {}, []
        for name, source in names.items():
            cells, key = other.cells[source], normalize_column_name(name)
            if source in other.untyped and cells.dtype == "str":  # cheaper to factorize later
                cells = cells.astype("category")
            column = pd.Series(cells.array.take(rows, allow_fill=True), copy=False)
            if existing := table.names_by_key.get(key):
                if _are_equivalent(table.cells[existing[-1]], column):
                    continue
                if self.is_known(name) and key not in ("person", "problem", "trial"):
                    raise DataError(
                        f"{table.label} and {other.label} both have a column {name}, with other "
                        'values. Give the second a prefix, as in prefix="table_", and name one.'
                    )
                name = f"{name} (joined)"
            columns[name] = column
            untyped += [name] * (source in other.untyped)
        if traced and JOINED not in table.cells and other.index is None:
            locations = [f"row {line} of {other.label}" for line in other.cells[LINE]]
            columns[JOINED] = pd.Series(pd.Categorical(locations)[rows])
        repeated = {self.prefix + name: count for name, count in other.repeated.items()}
        joined = table.assign(columns, untyped).add_notes(*other.notes)
        return replace(joined, repeated={**table.repeated, **repeated})


def _format_key(table: Table, names: list[str], row: int) -> str:
    cells = {name: str(table.get_column(name).iloc[row])[:40] for name in names}
    return ", ".join(f"{get_display_name(n)} {c!r}" for n, c in cells.items())


def _factorize_jointly(left: TextColumn, right: TextColumn) -> IntArray:
    """Codes for both columns, end to end. `S01` matches `s01`, and `07` matches 7, only where
    that merges no two ids of one table. A blank matches nothing."""
    texts = [left.texts, right.texts]
    if not left.texts.isin(right.texts).all():
        loose = [c.values.str.replace(r"^0+([0-9])", r"\1", regex=True) for c in (left, right)]
        texts = loose if all(values.is_unique for values in loose) else texts
    code = pd.concat([texts[0], texts[1].mask(texts[1] == "")]).factorize(use_na_sentinel=False)[0]
    return np.concatenate([code[left.code], code[len(left.texts) + right.code]])


def _are_equivalent(first: pd.Series, second: pd.Series) -> bool:
    one, two = (TextColumn(*factorize_texts(column)) for column in (first, second))
    rows = group_rows([one.code, two.code])[1]
    return np.array_equal(one.values[one.code[rows]], two.values[two.code[rows]])
