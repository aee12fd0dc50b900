"""Columns of cells, handled through their distinct values, which are usually few."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import count

import numpy as np
import pandas as pd

from ppl_models.arrays import BoolArray, IntArray
from ppl_models.data.groups import SAMPLE_ROW_COUNT
from ppl_models.errors import format_truncated_list

MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "<na>", "."})
_DECIMAL = re.compile(r"(-?[0-9]+)[.,]([0-9]+)")
_EXPONENT = re.compile(r"-?[0-9]([.,][0-9]+)?e[+-][0-9]+")


@lru_cache(maxsize=100_000, typed=True)
def normalize_column_name(name: object) -> str:
    """A column's name without what people vary: case, spaces, hyphens."""
    return re.sub(r"[\s_-]+", "_", str(name).strip().strip("\ufeff").lower())


def convert_to_text(column: pd.Series) -> pd.Series:
    """Cells as text without surrounding spaces; missing ones are empty."""
    if pd.api.types.is_float_dtype(column):  # ids that a missing value has turned into 7.0
        numbers = column.astype(float)
        whole = numbers.where((numbers % 1 == 0) & (numbers.abs() < 2**63)).astype("Int64")
        return whole.astype("str").fillna(column.astype("str")).fillna("")
    return column.astype("str").fillna("").str.strip()


def convert_whole_float(value: object) -> object:
    """Return 7 for 7.0, and any other value unchanged."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def is_blank(column: pd.Series) -> BoolArray:
    if pd.api.types.is_numeric_dtype(column):
        return column.isna().to_numpy(dtype=bool)
    texts = column.astype("str")
    return (texts.isna() | (texts == "") | texts.str.isspace()).to_numpy(dtype=bool)


def factorize_column(column: pd.Series) -> tuple[IntArray, pd.Series]:
    """Each row's position among the distinct values, and those values."""
    if isinstance(dtype := column.dtype, pd.CategoricalDtype):
        codes, all_codes = np.asarray(column.cat.codes, np.int64), np.arange(len(dtype.categories))
        if not column.hasnans and np.bincount(codes, minlength=len(all_codes)).all():
            return codes, pd.Series(pd.Categorical.from_codes(all_codes, dtype=dtype))
    try:
        code, values = pd.factorize(column, use_na_sentinel=False, size_hint=SAMPLE_ROW_COUNT)
    except TypeError, NotImplementedError:  # cells that hold lists
        code, values = pd.factorize(column.astype("str"), use_na_sentinel=False)
    return np.asarray(code, dtype=np.int64), pd.Series(values)


def factorize_texts(column: pd.Series) -> tuple[IntArray, pd.Series]:
    """Like `factorize_column`, for the cells as text in Unicode normal form NFC."""
    code, values = factorize_column(column)
    merged, texts = factorize_column(convert_to_text(values).str.normalize("NFC"))
    return (code if len(texts) == len(values) else merged[code]), texts


def expand_codes(values: pd.Series, code: np.ndarray) -> pd.Series:
    """Invert `factorize_column`."""
    return pd.Series(values.array.take(code), copy=False)


def normalize_value(value: object) -> str:
    """One spelling for `Left` and `left`, for `1`, `1.0` and `TRUE`, and for `0,50` and `0.5`."""
    text = " ".join(unicodedata.normalize("NFC", str(value)).lower().split()).replace(
        "\N{MINUS SIGN}", "-"
    )
    if _EXPONENT.fullmatch(text):
        text = f"{float(text.replace(',', '.')):.15g}"
    if decimal := _DECIMAL.fullmatch(text):
        return f"{decimal[1]}.{decimal[2]}".rstrip("0").rstrip(".")
    return {"true": "1", "false": "0"}.get(text, text)


def normalize_values(values: Iterable[object]) -> list[str]:
    return [normalize_value(value) for value in values]


def normalize_column(texts: pd.Series) -> pd.Series:
    return pd.Series(normalize_values(texts.tolist()), dtype="str")


def format_quoted_list(texts: Iterable[object], max_count: int = 8) -> str:
    return format_truncated_list(
        [repr(str(text)[:40]) for text in list(texts)[: max_count + 1]], max_count
    )


def make_names_unique(
    names: Iterable[str],
    *,
    suffix: str = " ({})",
    max_length: int | None = None,
    key: Callable[[str], str] = str,
) -> list[str]:
    """Number each name that repeats an earlier one, without colliding with any other name.

    Names are truncated to `max_length`, `suffix` included, and are equal if their `key` is.

    >>> make_names_unique(["x", "x", "x (2)"])
    ['x', 'x (3)', 'x (2)']
    >>> make_names_unique(["Alpha", "alphabet"], suffix="_{}", max_length=5, key=str.casefold)
    ['Alpha', 'alp_2']
    """
    truncated = [name[:max_length] for name in names]
    reserved = set(map(key, truncated))
    unique: dict[str, str] = {}
    for name in truncated:
        candidate, endings = name, map(suffix.format, count(2))
        while key(candidate) in unique or (candidate != name and key(candidate) in reserved):
            ending = next(endings)
            candidate = name[: max_length and max_length - len(ending)] + ending
        unique[key(candidate)] = candidate
    return list(unique.values())
