"""Complete a table of one task: its standard columns of answers, and their validation."""

from typing import Any

import numpy as np
import pandas as pd

from ppl_models.data.answers import list_level_choices
from ppl_models.data.cells import expand_codes, normalize_column_name
from ppl_models.data.lottery_columns import select_option_columns
from ppl_models.data.tasks import (
    BINARY,
    CERTAINTY_EQUIVALENT,
    INDIFFERENCE,
    INDIFFERENT,
    LIST_ID,
    LIST_ROW,
    MENU,
    PRICE_LIST,
    PRICE_LIST_WITH_INDIFFERENCE,
    RATING,
    RESPONSE_TYPE,
    Task,
)
from ppl_models.readers.layout import Layout
from ppl_models.readers.layouts import amounts, price_lists
from ppl_models.readers.layouts.coding import ANSWER, TIED
from ppl_models.readers.layouts.options import read_amounts
from ppl_models.readers.layouts.response_types import find_labelled_tasks
from ppl_models.readers.layouts.standard_frame import build_standard_frame
from ppl_models.readers.table.table import Table, get_display_name

_WITH_INDIFFERENCE = {BINARY: INDIFFERENCE, PRICE_LIST: PRICE_LIST_WITH_INDIFFERENCE}


def build_task_frame(
    table: Table, layout: Layout, standard: dict[str, Any], *, has_answers: bool
) -> tuple[Table, pd.DataFrame]:
    """Return the standard layout of `layout.task`. `standard` has the columns that come first."""
    task = layout.task
    if layout.has_amounts:
        table, numbers = amounts.read_amount_columns(table, layout, has_answers=has_answers)
        standard = standard | numbers
    elif has_answers:
        task = _allow_indifference(table, task)
        standard = standard | _build_answer_columns(table, layout)
    replaced = [RESPONSE_TYPE] * bool(find_labelled_tasks(table)) + [LIST_ID] * task.is_list
    if task.is_rating and normalize_column_name(str(layout.choice)) == RATING:
        replaced += [RATING, "choice"]
    if task.is_list and table.find(LIST_ROW):
        standard = standard | read_amounts(table, layout, [LIST_ROW], [])[1]
        table.errors.add_rows(standard[LIST_ROW] % 1 != 0, f"{LIST_ROW} must be a whole number.")
        replaced += [LIST_ROW]
    if task != Task():
        standard = standard | {RESPONSE_TYPE: pd.Series(task.label, table.cells.index, dtype="str")}
    table, frame = build_standard_frame(table, layout, standard, replaced)

    answered = frame if has_answers else frame.drop(columns=task.answer_column, errors="ignore")
    if task.is_list:
        keys = price_lists.list_key_columns(table, layout)
        numbered = price_lists.number_lists(table, answered, task, keys)
        if not layout.has_switch_points:
            price_lists.refuse_unnamed_lists(table, numbered, layout)
        frame = frame.assign(**numbered.filter(["problem", LIST_ID, LIST_ROW]))
    elif task.response_type == CERTAINTY_EQUIVALENT:
        amounts.validate_certainty_equivalents(
            table, answered, get_display_name(str(layout.choice))
        )
    elif task.response_type == MENU:
        _validate_menus(table, frame, layout, has_answers=has_answers)
    return table, frame


def _allow_indifference(table: Table, task: Task) -> Task:
    """Return the task with a third level, if any answer is indifferent."""
    if not (is_tied := table.cells[ANSWER].to_numpy() == TIED).any() or task.level_count == 3:
        return task
    if task.response_type not in _WITH_INDIFFERENCE:
        table.errors.raise_rows(is_tied, f"the type {task.response_type} allows no indifference.")
    return task._replace(response_type=_WITH_INDIFFERENCE[task.response_type])


def _build_answer_columns(table: Table, layout: Layout) -> dict[str, Any]:
    answers = table.cells[ANSWER].to_numpy()
    if layout.ratings:
        names = pd.Series(list_level_choices(len(layout.ratings)), dtype="str")
        return {"choice": expand_codes(names, np.maximum(answers, 0)), RATING: answers + 1}
    names = pd.Series([*layout.option_names, INDIFFERENT], dtype="str")
    return {"choice": expand_codes(names, np.where(answers == TIED, len(names) - 1, answers))}


def _validate_menus(
    table: Table, frame: pd.DataFrame, layout: Layout, *, has_answers: bool
) -> None:
    names = layout.option_names
    is_offered = np.column_stack(
        [frame[select_option_columns(frame, [name])].notna().any(axis=1) for name in names]
    )
    table.errors.add_rows(is_offered.sum(axis=1) < 2, "fewer than two options are offered.")
    if has_answers:
        answers = table.cells[ANSWER].to_numpy()
        table.errors.add_rows(
            ~is_offered[np.arange(len(frame)), answers],
            lambda i: f"the answer is {names[answers[i]]}, but that option was not offered.",
        )
    table.errors.raise_any()
