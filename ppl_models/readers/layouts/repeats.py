"""Rows that are in a table twice by mistake, and rows that stand for several choices."""

import re

import numpy as np
import pandas as pd

from ppl_models.data.cells import factorize_column, normalize_column_name
from ppl_models.data.groups import group_rows
from ppl_models.readers.layout import KnownNames, Layout
from ppl_models.readers.layouts.ids import PERSON, format_counts_by_person
from ppl_models.readers.limits import require_within
from ppl_models.readers.table.numbers import read_numbers
from ppl_models.readers.table.table import COLUMN, PART, ROW, Table

_TRIAL_NAME = re.compile(r"(.*\.)?(trial|round|period)_?(n[or]?|num(ber)?|index)?|.*\.thisn")
_COUNT_NAME = re.compile(r"counts?|freq(uency)?|(n|num)_?(choices|chosen|obs|times)|times_chosen")


def resolve_duplicates(table: Table, layout: Layout) -> Table:
    """Refuse, drop or keep rows that are identical in person, trial and all other columns.

    Without a trial column, identical rows may be repeated presentations, and are kept.
    """
    trials = [name for name in table.names if _TRIAL_NAME.fullmatch(normalize_column_name(name))]
    trials += [str(table.find(name)) for name in layout.trial]
    trials += [COLUMN] * (COLUMN in table.cells and layout.people_in != "columns")
    if layout.duplicates == "keep" or not (trials or layout.duplicates or layout.has_switch_points):
        return table
    internal = [name for name in (*layout.problem, str(layout.choice)) if name in table.cells]
    internal += [ROW] * ("row" in layout.problem) + [PART] * (PART in table.cells)
    ids = {PERSON, *trials}
    for names in (ids, {*ids, *table.names, *internal}):  # the ids alone usually rule out copies
        first = group_rows([factorize_column(table.cells[name])[0] for name in names])[1]
        if len(first) == len(table):
            return table
    is_copy = (table.cells[PERSON] != "").to_numpy(copy=True)  # a blank id is reported as such
    is_copy[first] = False
    if layout.duplicates == "drop":
        note = f"Duplicate rows were dropped: {format_counts_by_person(table, is_copy)}."
        return table.take(~is_copy).add_notes(note)
    table.errors.add_rows(
        is_copy,
        "it duplicates an earlier row in person, trial and every other column.",
        'To count each once, give duplicates="drop". If they are separate choices, give '
        'duplicates="keep".',
    )
    return table


def expand_counts(table: Table, layout: Layout) -> Table:
    """Repeat each row as often as the column `layout.count` says."""
    if layout.count is None:
        _refuse_undeclared_counts(table, layout)
    if not isinstance(layout.count, str):
        return table
    column = table.get_column(layout.count)
    counts = read_numbers(column, table.errors, layout.decimal)
    table.errors.add_rows(
        ~np.isinf(counts) & ~((counts >= 0) & (counts == np.floor(counts))),
        lambda i: f"{layout.count} is {str(column.iloc[i])!r}, not a whole number of choices.",
    )
    if not counts.any():
        table.errors.add(f"{layout.count} is 0 in every row.")
    table.errors.raise_any()
    require_within(table.label, "rows", int(counts.sum()))
    rows = np.repeat(np.arange(len(table)), counts.astype(np.int64))
    note = f"{len(table):,} rows were read as {len(rows):,} choices, by {layout.count}."
    return table.drop_columns([str(table.find(layout.count))]).take(rows).add_notes(note)


def _refuse_undeclared_counts(table: Table, layout: Layout) -> None:
    is_known = KnownNames(layout.columns)
    for name in table.names:
        normalized = normalize_column_name(name)
        if is_known(name) or not (_COUNT_NAME.fullmatch(normalized) or normalized == "n"):
            continue
        counts = pd.to_numeric(table.cells[name].astype("str"), errors="coerce")
        steps = counts.groupby(table.cells[PERSON], observed=True).diff().dropna()
        is_counter = len(steps) and (steps == 1).mean() > 0.5
        if normalized == "n":  # often a trial number or sample size, so both answers must be listed
            others = [n for n in table.names if n not in (name, table.find(str(layout.choice)))]
            is_counter = is_counter or not table.cells.duplicated([PERSON, *others]).any()
        if (counts % 1 == 0).all() and counts.min() >= 0 and counts.max() > 1 and not is_counter:
            table.errors.add(
                f"the column {name} may say how many choices a row stands for. If so, give "
                f'count="{name}". If each row is one choice, give count=False.'
            )
