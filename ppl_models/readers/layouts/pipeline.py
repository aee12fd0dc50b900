"""The steps from a table of cells, in any layout, to a frame in the standard layout."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from msgspec.structs import replace as replace_fields

from ppl_models.data.cells import expand_codes, is_blank
from ppl_models.data.tasks import LIST_ROW
from ppl_models.errors import DataError
from ppl_models.readers.layout import Layout
from ppl_models.readers.layouts import (
    coding,
    covariates,
    matrix,
    price_lists,
    sampling_logs,
    side_tables,
)
from ppl_models.readers.layouts.answer_columns import build_task_frame
from ppl_models.readers.layouts.coding import ANSWER, drop_unanswered
from ppl_models.readers.layouts.filters import Filter, build_filters
from ppl_models.readers.layouts.ids import PERSON, add_person_column, validate_people
from ppl_models.readers.layouts.joins import Join
from ppl_models.readers.layouts.option_rows import pivot_option_rows
from ppl_models.readers.layouts.options import get_slot_columns, get_slots, qualify_option_columns
from ppl_models.readers.layouts.repeats import expand_counts, resolve_duplicates
from ppl_models.readers.layouts.response_types import (
    find_declared_task,
    find_labelled_tasks,
    resolve_task,
)
from ppl_models.readers.layouts.standard_frame import LAYOUT_ADVICE
from ppl_models.readers.sources import TableSource
from ppl_models.readers.table.table import FILE, INDEX, ROW, Table, make_internal_column_name

type _Result = tuple[Table, pd.DataFrame]

_POSITION = make_internal_column_name("_row of all tasks")


def read_each_task(
    table: Table, layout: Layout, read_task: Callable[[Table, Layout], _Result]
) -> _Result:
    """Read the tasks of combined choices one by one, and restore the order of their rows.

    The table that is returned for several tasks serves only for its notes and line numbers.
    """
    if not (labelled := find_labelled_tasks(table)) or not labelled[0][0].name:
        return read_task(table, layout)
    for rule in build_filters(layout):
        table = rule.apply_to(table)
    layout, labelled = replace_fields(layout, where={}, exclude={}), find_labelled_tasks(table)
    assert labelled
    if len(labelled[0]) > 1 and find_declared_task(layout):
        raise DataError("These rows combine several tasks. Select one with where to read it anew.")
    notes, frames = list(table.notes), []
    table = replace(table, notes=()).assign({_POSITION: np.arange(len(table))})
    for index in range(len(labelled[0])):
        part = table.take(labelled[1] == index)
        unused = [name for name in part.names if is_blank(part.cells[name]).all()]
        part, frame = read_task(part.drop_columns(unused), layout)
        frames.append(frame.set_axis(part.cells[_POSITION].to_numpy()))
        notes += part.notes
    frame = pd.concat(frames).sort_index(kind="stable")
    table = table.take(frame.index.to_numpy()).add_notes(*dict.fromkeys(notes))
    return table, frame.reset_index(drop=True)


def read_task_choices(source: TableSource, table: Table, layout: Layout) -> _Result:
    """Read the answers of one task. `source` is where a side table without `file` is."""
    layout = qualify_option_columns(table, layout)
    if matrix.is_matrix(table, layout):
        table, layout = matrix.unstack_matrix(table, layout)
    layout = _add_default_ids(table, layout)
    if layout.lotteries:
        table.require_columns(layout.problem, LAYOUT_ADVICE)
    lotteries = side_tables.open_lottery_tables(source, table, layout)
    layout = resolve_task(table, layout, [join.other for join in lotteries])
    _require_columns(table, layout)

    # A filter runs as soon as its column is there, so that rows left out need not be valid.
    all_rows, filters = table, build_filters(layout)
    table = add_person_column(_apply_filters(table, filters), layout)
    table = _apply_filters(side_tables.join_covariates(source, table, layout), filters)
    table, layout = _read_answers(table, layout, lotteries)
    table = side_tables.join_lotteries(table, lotteries)
    for rule in filters:
        table = rule.apply_to(table)
    if not (layout.payoff or layout.has_amounts):
        table = _unswap_answers(table, layout)
    table = covariates.fill_empty_columns(table, all_rows, layout)
    table = expand_counts(validate_people(table), layout)

    person = table.cells[PERSON].cat
    standard = {"person": expand_codes(pd.Series(person.categories), person.codes.to_numpy())}
    return build_task_frame(table, layout, standard, has_answers=True)


def read_task_problems(table: Table, layout: Layout) -> _Result:
    standard = {"person": table.cells[PERSON].astype("str")} if PERSON in table.cells else {}
    if table.find("choice"):
        standard["choice"] = table.get_column("choice")
    layout = replace_fields(resolve_task(table, _add_default_ids(table, layout)), choice="choice")
    return build_task_frame(table, layout, standard, has_answers=False)


def _read_answers(table: Table, layout: Layout, lotteries: list[Join]) -> tuple[Table, Layout]:
    """Return one row per answered choice, with the column `ANSWER`, and the layout of that table.

    Each way of recording answers has one branch. A branch that needs the lotteries joins them,
    which removes them from `lotteries`.
    """
    if layout.has_amounts:
        return resolve_duplicates(drop_unanswered(table, layout), layout), layout
    if layout.has_switch_points:
        table = resolve_duplicates(drop_unanswered(table, layout), layout)
        table = price_lists.expand_switch_points(table, layout, lotteries.pop(0))
        if layout.problem or not table.find("problem"):
            layout = replace_fields(layout, problem=[*layout.problem, LIST_ROW])
        return table, _add_default_ids(table, layout)
    if layout.option:
        table = side_tables.join_lotteries(resolve_duplicates(table, layout), lotteries)
        table, layout = pivot_option_rows(table, layout)
        return drop_unanswered(table, layout), layout
    table = table.assign({ANSWER: coding.decode_answers(table, layout)})
    if layout.payoff:
        table = _unswap_answers(side_tables.join_lotteries(table, lotteries), layout)
        table, layout = sampling_logs.compute_observed_frequencies(table, layout)
        return drop_unanswered(table, layout), layout
    if layout.price_list and lotteries:
        table = price_lists.join_list_rows(table, lotteries)
    return resolve_duplicates(drop_unanswered(table, layout), layout), layout


def _add_default_ids(table: Table, layout: Layout) -> Layout:
    roles = ("problem",) if layout.payoff else ("problem", "trial")
    defaults = {role: [role] for role in roles if not getattr(layout, role) and table.find(role)}
    return replace_fields(layout, **defaults)


def _require_columns(table: Table, layout: Layout) -> None:
    """Name all that is missing at once, as far as no other table may supply it."""
    names = [*layout.person_columns, *filter(None, [layout.option])]
    if not layout.answers:
        names.append(str(layout.choice))
    if not (layout.lotteries or layout.people or layout.answers or layout.payoff):
        names += [name for kind in get_slot_columns(get_slots(table, layout)) for name in kind]
    hint = " person_from_file takes the person from the file's name."
    advice = LAYOUT_ADVICE + hint * (FILE in table.cells and "person" in names)
    table.require_columns([*names, *layout.problem], advice)


def _apply_filters(table: Table, pending: list[Filter]) -> Table:
    """Apply the filters whose column is there, and take them off the list."""
    # A table that is yet to be joined may have a real column called row or index.
    for rule in [rule for rule in pending if table.find(rule.column) not in (None, ROW, INDEX)]:
        table = rule.apply_to(table)
        pending.remove(rule)
    return table


def _unswap_answers(table: Table, layout: Layout) -> Table:
    answers = coding.unswap_options(table, layout, table.cells[ANSWER].to_numpy())
    return table.assign({ANSWER: answers})
