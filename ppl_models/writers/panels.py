"""Lay a table out for print: rounded numbers, in panels that fit across a page."""

import math
import re
from collections.abc import Iterator
from itertools import groupby, takewhile
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ppl_models.writers.cells import (
    get_header_levels,
    iterate_columns,
    move_index_to_columns,
    require_printable,
)

# In characters of small type. Longer text is wrapped.
PAGE_WIDTH, MAX_TEXT_WIDTH, COLUMN_GAP = 78, 26, 3
_MIN_FIXED_POINT, _MAX_FIXED_POINT = 1e-4, 1e9


class Number(NamedTuple):
    """As printed: `digits`, times ten to the `exponent` if there is one."""

    digits: str
    exponent: str = ""


class Column(NamedTuple):
    header: tuple[str, ...]
    cells: list[str | Number]

    @property
    def is_numeric(self) -> bool:
        return any(isinstance(cell, Number) for cell in self.cells)

    @property
    def character_width(self) -> int:
        """The width with `COLUMN_GAP`. Upper header levels span columns and do not count."""
        lengths = [
            len(cell) if isinstance(cell, str) else len(cell.digits) + 6 * bool(cell.exponent)
            for cell in (self.header[-1], *self.cells)
        ]
        return min(max(lengths), MAX_TEXT_WIDTH) + COLUMN_GAP


type Panel = list[Column]


def round_number(value: float, digits: int) -> Number:
    """Round to `digits` significant digits below 1 and one more above, so that columns align.

    Examples
    --------
    >>> [round_number(x, 3).digits for x in (0.86812, 1.0349, 0.0039012, -1198.4, 0.099999)]
    ['0.868', '1.035', '0.00390', '-1198', '0.100']
    """
    if not value or math.isinf(value):
        return Number(str(value) if value else "0")
    significant = digits + (abs(value) >= 1)
    mantissa, exponent = f"{value:.{significant - 1}e}".split("e")
    if not _MIN_FIXED_POINT <= abs(value) < _MAX_FIXED_POINT:
        return Number(mantissa, str(int(exponent)))
    power = int(exponent)
    return Number(f"{value:.{max(digits - power - (power < 0), 0)}f}")


def build_panels(table: pd.DataFrame, digits: int) -> list[Panel]:
    """Split `table` into page-wide panels, each of which repeats the row labels."""
    flat = move_index_to_columns(table)
    columns = [
        Column(_format_header(levels), _format_cells(values, digits))
        for levels, values in zip(get_header_levels(flat), iterate_columns(flat), strict=True)
    ]
    leading_text = len(list(takewhile(lambda column: not column.is_numeric, columns)))
    labels = columns[: max(len(flat.columns) - len(table.columns), leading_text, 1)]
    while len(labels) > 1 and _compute_panel_width(labels) > PAGE_WIDTH * 2 / 3:
        labels.pop()
    panels = [list(labels)]
    for column in columns[len(labels) :]:
        if (
            len(panels[-1]) > len(labels)
            and _compute_panel_width([*panels[-1], column]) > PAGE_WIDTH + COLUMN_GAP
        ):
            panels.append(list(labels))
        panels[-1].append(column)
    return panels


def iterate_header_spans(panel: Panel) -> Iterator[list[tuple[str, int]]]:
    """Yield `(heading, column count)` pairs for each header level but the last."""
    for level in range(len(panel[0].header) - 1):
        groups = groupby(column.header[: level + 1] for column in panel)
        yield [(levels[-1], len(list(members))) for levels, members in groups]


def iterate_rows(panel: Panel) -> Iterator[tuple[str | Number, ...]]:
    return zip(*(column.cells for column in panel), strict=True)


def collapse_whitespace(text: str) -> str:
    return re.sub(r"[\t\r\n]+", " ", require_printable(text))


def _compute_panel_width(columns: Panel) -> int:
    return sum(column.character_width for column in columns)


def _format_header(levels: tuple[str, ...]) -> tuple[str, ...]:
    """Sort blank levels first, so that the name is adjacent to the cells."""
    return tuple(sorted(map(collapse_whitespace, levels), key=bool))


def _format_cells(column: pd.Series, digits: int) -> list[str | Number]:
    values = column.tolist()
    numbers = np.array([value for value in values if isinstance(value, float)])
    numbers = numbers[np.isfinite(numbers)]
    all_integers = bool(np.all((numbers % 1 == 0) & (np.abs(numbers) < _MAX_FIXED_POINT)))
    return [_format_cell(value, digits, all_integers) for value in values]


def _format_cell(value: Any, digits: int, all_integers: bool) -> str | Number:
    if pd.isna(value) is True:
        return ""
    if isinstance(value, bool | np.bool):
        return "yes" if value else "no"
    if isinstance(value, int | np.integer):
        return Number(str(value))
    if isinstance(value, float | np.floating):
        return Number(f"{value + 0.0:.0f}") if all_integers else round_number(float(value), digits)
    return collapse_whitespace(str(value))
