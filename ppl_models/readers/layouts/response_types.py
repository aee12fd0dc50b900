"""Decide how a table's rows were answered: from the arguments, or from its `response_type`."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace as replace_fields

from ppl_models.arrays import IntArray
from ppl_models.data.cells import convert_to_text, normalize_column_name
from ppl_models.data.lottery_columns import list_option_names
from ppl_models.data.tasks import (
    ALLOCATION,
    ALLOCATION_MAX,
    BINARY_TASKS,
    CERTAINTY_EQUIVALENT,
    LIST_ID,
    LIST_ROW,
    MENU,
    OPTION_NAMES,
    PRICE_LIST,
    RESPONSE_TYPE,
    SWITCH_A_TO_B,
    SWITCH_B_TO_A,
    TASK,
    Task,
    convert_to_identifier,
    parse_task_labels,
)
from ppl_models.errors import DataError
from ppl_models.readers.layout import Layout
from ppl_models.readers.table.table import Table


def find_labelled_tasks(table: Table) -> tuple[tuple[Task, ...], IntArray] | None:
    """Return the tasks in the table's column `response_type`, and each row's index among them."""
    return parse_task_labels(table.get_column(RESPONSE_TYPE)) if table.find(RESPONSE_TYPE) else None


def label_problems(table: Table, tasks: Sequence[Task]) -> Table:
    """Add `response_type` to new problems for a fit of `tasks`, if it is clear which is meant."""
    if table.find(RESPONSE_TYPE) or not tasks or tasks == BINARY_TASKS:
        return table
    labels = {task.name: task.label for task in tasks}
    if len(tasks) > 1 and table.find(TASK):
        names = convert_to_text(table.get_column(TASK)).map(convert_to_identifier)
        if names.isin(labels).all():
            return table.assign({RESPONSE_TYPE: names.map(labels)})
    is_list, is_menu = bool(table.find(LIST_ID) or table.find(LIST_ROW)), bool(table.find("c_x1"))
    special = {
        MENU: is_menu,
        ALLOCATION: table.find(ALLOCATION_MAX),
        CERTAINTY_EQUIVALENT: not table.find("b_x1"),
    }
    suitable = [
        task
        for task in tasks
        if special.get(task.response_type, task.is_list == is_list and not any(special.values()))
    ]
    return table.assign({RESPONSE_TYPE: suitable[0].label}) if len(suitable) == 1 else table


def find_declared_task(layout: Layout) -> Task | None:
    """Return the task that the arguments describe, if they describe one."""
    if layout.has_switch_points:
        starts_with_a = layout.price_list in ("last a", "first b")
        return Task(SWITCH_A_TO_B if starts_with_a else SWITCH_B_TO_A)
    if layout.ratings:
        return Task.from_rating_count(len(layout.ratings))
    for response_type, is_declared in (
        (PRICE_LIST, layout.price_list),
        (CERTAINTY_EQUIVALENT, layout.certainty_equivalent),
        (ALLOCATION, layout.budget),
        (MENU, layout.more_options),
    ):
        if is_declared:
            return Task(response_type)
    return None


def resolve_task(table: Table, layout: Layout, lotteries: Sequence[Table] = ()) -> Layout:
    """Return the layout with its `task` and `option_names`. `lotteries` are yet to be joined.

    Indifference, and menus with a row per option, show only once the answers are read.
    """
    labelled = next(filter(None, map(find_labelled_tasks, [table, *lotteries])), None)
    if labelled and len(labelled[0]) > 1:
        raise DataError("A table of lotteries must hold one task. Read each task by itself.")
    task = find_declared_task(layout)
    if task is None and labelled:
        task = labelled[0][0]
        task = Task(name=task.name) if task.is_list and layout.price_list is False else task
        layout = _apply_standard_columns(table, layout, task)
    if (
        task is None
        and layout.price_list is None
        and any(s.is_holt_laury for s in layout.lotteries)
    ):
        task = Task(PRICE_LIST)
    names = list_option_names(
        normalize_column_name(name) for source in (table, *lotteries) for name in source.names
    )
    if layout.a or layout.b or layout.payoff:
        names = OPTION_NAMES[: 2 + len(layout.more_options)]
    task = task or Task(MENU if len(names) > 2 else Task().response_type)
    if task.response_type != MENU:
        if len(names) > 2 and not labelled and task.response_type != CERTAINTY_EQUIVALENT:
            raise DataError(
                f"{table.label} has the options {', '.join(names)}, but each "
                f"{task.observation_name} takes only a and b."
            )
        names = OPTION_NAMES[: 1 if task.response_type == CERTAINTY_EQUIVALENT else 2]
    elif labelled and not (layout.codes or table.find(RESPONSE_TYPE)):  # a standard task's menu
        numbered = enumerate(names, start=1)
        layout = replace_fields(layout, codes={name: [name, k] for k, name in numbered})
    return replace_fields(layout, task=task, option_names=names)


def _apply_standard_columns(table: Table, layout: Layout, task: Task) -> Layout:
    """Read the answers from the standard layout's column for `task`, unless another is named."""
    if layout.choice == "choice" and (table.find(task.answer_column) or not table.find("choice")):
        layout = replace_fields(layout, choice=task.answer_column)
    if task.is_rating:
        return replace_fields(layout, ratings=np.arange(1, task.level_count + 1).tolist())
    return layout
