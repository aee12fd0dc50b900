"""Which rows of a table are equal."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
import pandas as pd

from ppl_models.arrays import FloatArray, IntArray

# The sample size for detecting repeated values, and the initial capacity of hash tables.
SAMPLE_ROW_COUNT = 5_000


def group_rows(codes: Sequence[IntArray]) -> tuple[IntArray, IntArray]:
    """Return each row's group, numbered by first appearance, and each group's first row."""
    key = np.array(codes[0], dtype=np.int64)
    size = int(key.max(initial=0)) + 1
    for code in codes[1:]:
        count = int(code.max(initial=0)) + 1
        if size * count >= 2**62:
            key, seen = pd.factorize(key)
            if (size := len(seen)) == len(key):
                break
        key *= count
        key += code
        size *= count
    if size > 2 * len(key):
        return _factorize_keys(key)
    first = np.full(size, len(key))
    np.minimum.at(first, key, np.arange(len(key)))
    first = np.sort(first[first < len(key)])
    number = np.empty(size, dtype=np.int64)
    number[key[first]] = np.arange(len(first))
    return number[key], first


def _factorize_keys(key: np.ndarray) -> tuple[IntArray, IntArray]:
    group, seen = pd.factorize(key, size_hint=SAMPLE_ROW_COUNT)
    first = np.searchsorted(np.maximum.accumulate(group), np.arange(len(seen)))
    return np.asarray(group, dtype=np.int64), first


def rank_within_groups(group: IntArray, *keys: np.ndarray) -> IntArray:
    """Return each row's rank from 0 within its group. As in `np.lexsort`, the last key leads."""
    sizes = np.bincount(group)
    return np.asarray(np.lexsort((*keys, group)).argsort() - (sizes.cumsum() - sizes)[group])


def hash_uint64(bits: np.ndarray) -> np.ndarray:
    """A hash of 64 bits that leaves 0 as it is, so that unused slots add nothing to a sum."""
    bits = bits ^ (bits >> 32)
    bits *= np.uint64(0x9E3779B97F4A7C15)
    bits ^= bits >> 29
    return bits


def group_equal_rows(columns: Sequence[FloatArray]) -> tuple[IntArray, IntArray]:
    """As `group_rows`, for numbers. One hash of each row is quicker than codes for each column."""
    bits = [column.view(np.uint64) for column in columns]
    varying = [
        column_bits for column_bits in bits if (column_bits != column_bits[0]).any()
    ] or bits[:1]
    hashes = reduce(lambda combined, column_bits: hash_uint64(combined) + column_bits, varying)
    group, first = _factorize_keys(hash_uint64(hashes))
    if all(np.array_equal(column_bits[first][group], column_bits) for column_bits in varying):
        return group, first
    return np.arange(len(group)), np.arange(len(group))  # hash collision: no grouping


def index_distinct_rows(*columns: FloatArray | IntArray) -> tuple[IntArray, IntArray]:
    """Return the first of each distinct row, in sorted order, and each row's index among those."""
    table = pd.DataFrame(np.column_stack(columns))
    inverse = np.asarray(table.groupby(list(table.columns), dropna=False).ngroup(), np.int64)
    return np.unique(inverse, return_index=True)[1], inverse


def has_repeats(cells: pd.Series | pd.DataFrame) -> bool:
    """Whether enough rows repeat for work on the distinct ones to save time."""
    return len(cells) < SAMPLE_ROW_COUNT or bool(
        cells[:SAMPLE_ROW_COUNT].duplicated().mean() > 0.05
    )
