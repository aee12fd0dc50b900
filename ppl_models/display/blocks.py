"""The blocks of a page. All strings are plain text, which the templates escape."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import jinja2
import pandas as pd

from ppl_models.display.numbers import format_number


@dataclass(frozen=True)
class Table:
    """A table whose blank columns are omitted. If `folded`, it is initially collapsed."""

    title: str
    frame: pd.DataFrame
    caption: str = ""
    folded: bool = False

    @property
    def columns(self) -> list[tuple[str, bool, list[str]]]:
        """Each column's name, whether it holds numbers, and its cells."""
        columns = (
            (
                str(name),
                pd.api.types.is_numeric_dtype(values),
                [_format_cell(value) for value in values],
            )
            for name, values in self.frame.items()
        )
        return [column for column in columns if any(column[2])]

    @staticmethod
    def transpose_columns(columns: list[tuple[str, bool, list[str]]]) -> list[tuple[str, ...]]:
        return list(zip(*(cells for _, _, cells in columns), strict=True))


@dataclass(frozen=True)
class Image:
    source: str
    description: str
    inches: float


@dataclass(frozen=True)
class Panels:
    title: str
    caption: str
    call: str
    images: Sequence[Image]


@dataclass(frozen=True)
class Bullets:
    title: str
    items: Sequence[str]


@dataclass(frozen=True)
class Alert:
    text: str


type Block = str | Table | Panels | Bullets | Alert


@dataclass(frozen=True)
class Page:
    """A report page. `alerts` are displayed above the sections."""

    title: str
    subtitle: str
    alerts: Sequence[str]
    sections: dict[str, list[Block]]


def render_template(template: str, **values: Any) -> str:
    return _get_environment().get_template(template).render(**values)


def _format_cell(value: Any) -> str:
    if pd.api.types.is_integer(value):
        return f"{value:,}"
    return format_number(value) if isinstance(value, float) else str(value)


@cache
def _get_environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["kind"] = lambda block: type(block).__name__
    return environment
