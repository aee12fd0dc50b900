"""Build `Lotteries` from the lottery columns of the standard layout."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile

import numpy as np
import pandas as pd

from ppl_models.arrays import FloatArray, IntArray
from ppl_models.data.groups import group_equal_rows, has_repeats
from ppl_models.data.lotteries import Lotteries
from ppl_models.data.states import ALIGNED_STATES, align_states
from ppl_models.data.tasks import (
    ALLOCATION,
    ALLOCATION_STEPS,
    CERTAINTY_EQUIVALENT,
    MENU,
    OPTION_NAMES,
    Task,
    find_tasks,
)
from ppl_models.errors import DataError

OPTION_COLUMN = re.compile(r"([a-z]{1,2})_([xp])([1-9]\d*)")


def list_option_names(columns: Iterable[str]) -> tuple[str, ...]:
    """Return a, b, and the consecutive options after them that have lottery columns."""
    present = {"a", "b", *(match[1] for match in map(OPTION_COLUMN.fullmatch, columns) if match)}
    return tuple(takewhile(present.__contains__, OPTION_NAMES))


def select_option_columns(frame: pd.DataFrame, options: Iterable[str]) -> list[str]:
    matches, options = map(OPTION_COLUMN.fullmatch, frame.columns), set(options)
    return [match.string for match in matches if match and match[1] in options]


def extract_lotteries(frame: pd.DataFrame) -> Lotteries:
    """Return the lotteries of a validated frame of one task.

    A menu has all its options, a certainty equivalent has one, and an allocation has one for each
    point of its grid.
    """
    (task, *other_tasks), _ = find_tasks(frame)
    if other_tasks:
        raise DataError(
            "This needs the rows of one task, but the choices combine "
            f"{', '.join(t.name for t in (task, *other_tasks))}. Select one with "
            f'read_choices(choices.frame, where={{"task": "{task.name}"}}).'
        )
    columns, row_index = deduplicate_lottery_columns(frame, task)
    outcomes, probabilities = stack_slots(columns, slice(None))
    if task.response_type == ALLOCATION:
        steps = int(frame[ALLOCATION_STEPS].iloc[0])
        outcomes, probabilities = (
            _interpolate_options(a, steps) for a in (outcomes, probabilities)
        )
    lotteries = Lotteries.from_arrays(outcomes, probabilities).select_rows(row_index)
    if ALIGNED_STATES not in frame:
        return lotteries
    is_aligned = frame[ALIGNED_STATES].isin([True, "True", "TRUE", "true"]).to_numpy()
    states = align_states(outcomes[row_index], probabilities[row_index], is_aligned)
    return replace(lotteries, states=states)


def deduplicate_lottery_columns(
    frame: pd.DataFrame, task: Task
) -> tuple[dict[str, FloatArray], IntArray]:
    """Return the lottery columns and each row's index into them.

    Rows are deduplicated only if `has_repeats` detects repeated rows.
    """
    options = OPTION_NAMES[: 1 if task.response_type == CERTAINTY_EQUIVALENT else 2]
    if task.response_type == MENU:  # another task may have added columns that are blank here
        is_used = frame[select_option_columns(frame, OPTION_NAMES)].notna().any()
        used = {name.partition("_")[0] for name in is_used.index[is_used]}
        options = list_option_names(frame.columns)
        options = options[: 1 + max(k for k, option in enumerate(options) if option in used)]
    lottery_frame = frame[select_option_columns(frame, options)]
    columns = {name: lottery_frame[name].to_numpy(float) for name in lottery_frame.columns}
    if not has_repeats(lottery_frame):
        return columns, np.arange(len(frame))
    row_index, first_rows = group_equal_rows(list(columns.values()))
    return {name: column[first_rows] for name, column in columns.items()}, row_index


def stack_slots(columns: dict[str, FloatArray], rows: slice) -> tuple[FloatArray, FloatArray]:
    """Return `(row, option, slot)` outcomes and probabilities in the data's order."""
    keys = [(OPTION_NAMES.index(m[1]), m[2], int(m[3])) for m in map(_match_column, columns)]
    slots = sorted({slot for *_, slot in keys})
    shape = len(next(iter(columns.values()))[rows]), max(keys)[0] + 1, len(slots)
    arrays = {kind: np.full(shape, np.nan, order="F") for kind in "xp"}
    for (option, kind, slot), column in zip(keys, columns.values(), strict=True):
        arrays[kind][:, option, slots.index(slot)] = column[rows]
    return arrays["x"], arrays["p"]


def _match_column(name: str) -> re.Match[str]:
    match = OPTION_COLUMN.fullmatch(name)
    assert match
    return match


def _interpolate_options(ends: FloatArray, steps: int) -> FloatArray:
    """Return `steps + 1` evenly spaced options from a to b, slot by slot."""
    count = np.arange(steps + 1)[:, None]
    grid = (ends[:, :1] * (steps - count) + ends[:, 1:] * count) / steps
    # Rounding must not split the safe portfolio into two outcomes, nor leave a tiny one beside 0.
    unit = 10.0 ** np.floor(np.log10(np.nanmax(np.abs(ends), initial=1e-300)))
    return (grid / unit).round(12) * unit
