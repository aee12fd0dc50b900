"""Price lists, as one row for each row of a list, with the columns `list_id` and `list_row`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ppl_models.arrays import IntArray
from ppl_models.data.cells import factorize_texts
from ppl_models.data.groups import group_rows, rank_within_groups
from ppl_models.data.lotteries import Lotteries
from ppl_models.data.lottery_columns import extract_lotteries
from ppl_models.data.tasks import (
    LIST_ID,
    LIST_ROW,
    RESPONSE_TYPE,
    SWITCH_A_TO_B,
    SWITCH_TYPES,
    Task,
)
from ppl_models.errors import DataError
from ppl_models.readers.layout import Layout
from ppl_models.readers.layouts.coding import ANSWER, A, B
from ppl_models.readers.layouts.ids import PERSON
from ppl_models.readers.layouts.joins import Join
from ppl_models.readers.limits import require_within
from ppl_models.readers.table.table import Table, get_display_name, make_internal_column_name

_SOURCE_ROW = make_internal_column_name("_list")
_LEAD_DIGITS = 9
_SINGLE_ROW_ERROR = "each price list has one row. problem must name the list, and not its row."


def expand_switch_points(table: Table, layout: Layout, lists: Join) -> Table:
    """The choices that the switch points imply. A list's rows are in the order of its table."""
    end, option = str(layout.price_list).split()
    rows, start, length = _locate_lists(table, lists)
    lists.refuse_unmatched(table, length == 0)
    if length.max() == 1:
        table.errors.raise_with(_SINGLE_ROW_ERROR)
    require_within(table.label, "rows", int(length.sum()))

    column, first = table.factorize(str(layout.choice)), int(end == "first")
    points = column.values.where(column.values.str.fullmatch("[0-9]{1,6}"), "-1").astype(int)
    # The number of rows before the switch.
    before = points.to_numpy()[column.code] - first
    before = np.where(column.match_rows(layout.never), length, before)
    name = get_display_name(str(layout.choice))
    table.errors.raise_rows(
        (before < 0) | (before > length),
        lambda i: (
            f"{name} is {column.quote_cell(i)}, not a row from {first} to {length[i] + first}."
        ),
        "Rows count from 1. Put a code for never switching in never, and for no answer in missing.",
    )
    source = np.repeat(np.arange(len(table)), length)
    step = _count_earlier_rows(source)
    chose_named = (step < before[source]) == (end == "last")
    answers = np.where(chose_named == (option == "a"), A, B)
    long = lists.add_columns(table.take(source), rows[start[source] + step], traced=True)
    return long.assign({ANSWER: answers, LIST_ROW: pd.Series(step + 1), _SOURCE_ROW: source})


def join_list_rows(table: Table, pending: list[Join]) -> Table:
    """Match a person's k-th answer to a list with its k-th row in `pending[0]`, and remove that.

    If the keys name single rows, `pending` is left for an ordinary join.
    """
    rows, start, length = _locate_lists(table, pending[0])
    if length.max() <= 1:
        return table
    lists = pending.pop(0)
    lists.refuse_unmatched(table, length == 0)
    group = group_rows([table.factorize(PERSON).code, start])[0]
    counts = np.bincount(group)[group]
    table.errors.raise_rows(
        counts % length > 0,
        lambda i: f"this person has {counts[i]} rows for a list of {length[i]}.",
        "Keep a blank answer for each skipped row, or name both the list and its row in problem.",
    )
    return lists.add_columns(table, rows[start + _count_earlier_rows(group) % length], traced=True)


def _locate_lists(table: Table, lists: Join) -> tuple[IntArray, IntArray, IntArray]:
    """Return the rows of `lists` list by list, and the start and length of each answer's list."""
    left_keys, right_keys = lists.factorize_keys(table)
    sizes = np.bincount(right_keys, minlength=left_keys.max() + 1)
    return right_keys.argsort(kind="stable"), (sizes.cumsum() - sizes)[left_keys], sizes[left_keys]


def refuse_unnamed_lists(table: Table, frame: pd.DataFrame, layout: Layout) -> None:
    """Refuse lists that came from a column `problem` that the arguments do not name.

    It may as well number the rows of several lists.
    """
    if layout.names_problem or not table.find("problem") or table.find(LIST_ID):
        return
    ids = [frame[name].to_numpy() for name in ("person", LIST_ID) if name in frame]
    counts = pd.Series(table.factorize("problem").code).groupby(ids).agg(["nunique", "size"])
    if ((counts["nunique"] == 1) & (counts["size"] > 1)).any():
        raise DataError(
            f"{table.label}: name the column that tells a person's price lists apart. If it is the "
            'column problem, give problem="problem".'
        )


def list_key_columns(table: Table, layout: Layout) -> list[pd.Series]:
    """Return the columns that may tell a person's lists apart. The last may name single rows."""
    if _SOURCE_ROW in table.cells:
        return [table.cells[_SOURCE_ROW]]
    is_numbered = table.find(LIST_ID) and (table.find(RESPONSE_TYPE) or not layout.problem)
    return [table.get_column(name) for name in ([LIST_ID] if is_numbered else layout.problem)]


def number_lists(
    table: Table, frame: pd.DataFrame, task: Task, keys: Sequence[pd.Series]
) -> pd.DataFrame:
    """Return `frame` with `list_id`, which counts a person's lists, and `list_row`.

    A `list_row` that `frame` has gives the order of the rows. `keys` are from `list_key_columns`.
    """
    lotteries = extract_lotteries(frame)
    codes = [
        factorize_texts(frame["person"])[0] if "person" in frame else np.zeros(len(frame), int)
    ]
    codes += [factorize_texts(key)[0] for key in keys]
    row_key = factorize_texts(frame[LIST_ROW])[0] if LIST_ROW in frame else lotteries.problem_index
    for key_count in (len(codes), max(len(codes) - 1, 1)):
        # A row that comes again belongs to another presentation of the list.
        occurrence = _count_earlier_rows(group_rows([*codes[:key_count], row_key])[0])
        group, first_rows = group_rows([*codes[:key_count], occurrence])
        if len(first_rows) < len(frame):
            break
    if len(first_rows) == len(frame) and len(keys) > 1:
        table.errors.raise_with(_SINGLE_ROW_ERROR)
    position = frame[LIST_ROW].to_numpy() if LIST_ROW in frame else _count_earlier_rows(group) + 1
    if task.response_type not in SWITCH_TYPES:
        position = _order_from_a_to_b(table, frame, lotteries, group, position)
    elif "choice" in frame:
        _validate_single_switch(table, frame, task, group, position)
    list_ids = _count_earlier_rows(codes[0][first_rows])[group] + 1
    numbered = frame.assign(**{LIST_ID: list_ids, LIST_ROW: position.astype(np.int64)})
    if "problem" in frame and frame["problem"].groupby(group).nunique().max() == 1:
        numbered["problem"] = (
            frame["problem"].astype("str") + "/" + numbered[LIST_ROW].astype("str")
        )
    return numbered


def _count_earlier_rows(group: IntArray) -> IntArray:
    return np.asarray(pd.Series(group).groupby(group).cumcount(), np.int64)


def _order_from_a_to_b(
    table: Table, frame: pd.DataFrame, lotteries: Lotteries, group: IntArray, position: np.ndarray
) -> IntArray:
    """Return each row's position from 1 in the order of a's lead in expected value, largest first.

    The lotteries decide the order, so it does not matter how the table is sorted.
    """
    mean_a, mean_b = lotteries.moments[:, 0]
    lead = ((mean_a - mean_b) / (np.abs(lotteries.outcomes).max() or 1)).round(_LEAD_DIGITS)
    order = np.lexsort((position, group))
    is_next = np.diff(group[order]) == 0

    def find_changing_lists(steps: np.ndarray) -> np.ndarray:
        changes = steps.any(axis=tuple(range(1, steps.ndim))) & is_next
        return np.bincount(group[order][1:], changes, group.max() + 1) > 0

    arrays = lotteries.outcomes, lotteries.probabilities, lead
    x, p, lead_steps = (np.diff(array[order], axis=0) for array in arrays)
    rises, falls = find_changing_lists(lead_steps > 0), find_changing_lists(lead_steps < 0)
    a_changes, b_changes = (find_changing_lists(np.hstack([x[:, k], p[:, k]])) for k in range(2))
    is_sortable = ~(a_changes & b_changes) | (_count_risky_payoff_sets(lotteries, group) == 1)
    table.errors.raise_rows(
        (rises & falls & ~is_sortable)[group] & (_count_earlier_rows(group) == 0),
        "the rows of this price list do not form one list: both options change, and a's lead in "
        "expected value both rises and falls.",
        "Name the column that tells a person's lists apart in problem, and sort the rows of each.",
    )
    is_flat, sizes = ~(rises | falls)[group], np.bincount(group)
    if "choice" in frame and is_flat.any():  # only the answers show at which end a is best
        centred = position - (np.bincount(group, position) / sizes)[group]
        problem = pd.Series(lotteries.problem_index).groupby(group).transform("min").to_numpy()
        trend = np.bincount(problem, centred * (frame["choice"] == "a").to_numpy())[problem]
        position = np.where(is_flat & (trend > 0), -position, position)
    return rank_within_groups(group, position, -lead) + 1


def _count_risky_payoff_sets(lotteries: Lotteries, group: IntArray) -> IntArray:
    """Count each list's distinct sets of payoffs, in the rows where neither option is sure."""
    is_risky = (lotteries.moments[:, 1] > 0).all(axis=0)
    payoffs = lotteries.outcomes.reshape(len(group), -1)
    distinct = np.unique(np.column_stack([group, payoffs])[is_risky], axis=0)
    return np.bincount(distinct[:, 0].astype(np.int64), minlength=group.max() + 1)


def _validate_single_switch(
    table: Table, frame: pd.DataFrame, task: Task, group: IntArray, position: np.ndarray
) -> None:
    first = "a" if task.response_type == SWITCH_A_TO_B else "b"
    order, is_return = np.lexsort((position, group)), np.zeros(len(frame), bool)
    took_first = (frame["choice"] == first).to_numpy()[order]
    is_return[order[1:]] = took_first[1:] & ~took_first[:-1] & (np.diff(group[order]) == 0)
    table.errors.raise_rows(
        is_return,
        f"choice returns to {first}, but a list of the type {task.response_type} has one switch.",
        'For lists that allow any answer in each row, give price_list="rows".',
    )
