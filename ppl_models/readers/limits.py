"""The most that is read, far above any experiment and below what would exhaust a laptop."""

from ppl_models.errors import DataError

LIMITS = {
    "bytes": 2_000_000_000,
    "rows": 10_000_000,
    "columns": 20_000,
    "cells": 300_000_000,
    "outcomes in one lottery": 1_000,
    "choices times outcomes per lottery": 50_000_000,
}


def require_within(source: str, what: str, count: int) -> None:
    if count > LIMITS[what]:
        remedy = "Round the payoffs, or split" if "outcomes" in what else "Split"
        raise DataError(
            f"{source} has {count:,} {what}, and the limit is {LIMITS[what]:,}. {remedy} the data."
        )


def require_shape(source: str, rows: int, columns: int) -> None:
    require_within(source, "rows", rows)
    require_within(source, "columns", columns)
    require_within(source, "cells", rows * columns)


def require_outcomes(source: str, rows: int, outcomes: int) -> None:
    require_within(source, "outcomes in one lottery", outcomes)
    require_within(source, "choices times outcomes per lottery", rows * outcomes)
