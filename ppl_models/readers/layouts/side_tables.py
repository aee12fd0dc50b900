"""Open the tables of lotteries, people and final answers, and find their key columns."""

from dataclasses import replace

import pandas as pd

from ppl_models.data.cells import format_quoted_list
from ppl_models.data.tasks import RESPONSE_TYPE
from ppl_models.errors import DataError
from ppl_models.readers.layout import KnownNames, Layout, SideTable
from ppl_models.readers.layouts.covariates import collapse_people
from ppl_models.readers.layouts.ids import PERSON, format_counts_by_person
from ppl_models.readers.layouts.joins import Join
from ppl_models.readers.layouts.matrix import HEADING, POSITION
from ppl_models.readers.sources import TableSource, open_table
from ppl_models.readers.table.table import ROW, Table, get_display_name

type _Pairings = list[tuple[list[str], list[str]]]


def open_lottery_tables(source: TableSource, table: Table, layout: Layout) -> list[Join]:
    problem = layout.problem
    joins = []
    for side in layout.lotteries:
        is_one_problem = isinstance(side.file, pd.DataFrame) and len(side.file) == 1
        if not (problem or side.on or layout.price_list or is_one_problem):
            table.require_columns(["problem"], "Name the column that links choices to lotteries.")
        join = _open_join(side, source, layout, [(problem, problem), (problem, ["problem"])])
        # In a join by position, one missing problem would shift all later ones.
        has_no_ids = not layout.header or (POSITION in table.cells and join.key == [ROW])
        by_position = problem == [ROW] or (problem == [HEADING] and has_no_ids)
        if by_position and join.on and not layout.has_switch_points:
            problems = table.get_column(problem[0]).nunique()
            if problems != len(join.other):
                raise DataError(
                    f"{table.label} has {problems:,} problems, but {join.other.label} has "
                    f"{len(join.other):,}. Are people_in and header right, and is there a title?"
                )
        joins.append(join)
    return joins


def join_lotteries(table: Table, pending: list[Join]) -> Table:
    """Join the tables in `pending`, and take them off the list."""
    while pending:
        join = pending.pop(0)
        rows = join.match_rows(table)
        join.refuse_unmatched(table, rows < 0)
        table = join.add_columns(table, rows, traced=True)
    return table


def join_covariates(source: TableSource, table: Table, layout: Layout) -> Table:
    """Join the tables of people and of final answers."""
    ids = [([PERSON], ["person"]), ([PERSON], ["participant_id"])]
    if layout.person and not layout.person_from_file:
        ids.insert(0, (layout.person, layout.person))
    trial = [*layout.problem, *layout.trial]
    decisions = [([*on, *trial], [*key, *trial]) for on, key in ids]
    for sides, pairings in ((layout.people, ids), (layout.answers, decisions)):
        for side in sides:
            join = _open_join(side, source, layout, pairings)
            if sides is layout.people:
                join = replace(join, other=collapse_people(join.other, join.key, side))
            rows = join.match_rows(table)
            if (rows < 0).all():
                join.refuse_unmatched(table, rows < 0)
            if (rows < 0).any():
                counts = format_counts_by_person(table, rows < 0)
                table = table.add_notes(f"Rows with no match in {join.other.label}: {counts}.")
            table = join.add_columns(table, rows)
    return table


def _open_join(side: SideTable, source: TableSource, layout: Layout, pairings: _Pairings) -> Join:
    """`pairings` are the `on` and `key` to try if the user names neither."""
    file = source if side.file is None else side.file
    if side.is_holt_laury and layout.problem == [HEADING] and not layout.has_switch_points:
        # A list of columns is joined by position, as with any table that has no ids.
        file = side.file.drop(columns=["problem"] * (not side.key))
    named = [name.removeprefix(side.prefix) for name in layout.columns if "*" not in name]
    keys = [*side.key, *(name for _, key in pairings for name in key)]
    keys += filter(None, (side.variable, side.value))
    other = open_table(file, KnownNames([*named, *keys]), side)
    other.errors.raise_any()
    if other.index is not None:
        label = "Holt and Laury's list" if side.is_holt_laury else "the joined DataFrame"
        other = replace(other, label=label)
    options = [(side.on, side.on)] if side.on else list(pairings)
    if len(other) == 1 and other.find(RESPONSE_TYPE) and not (side.key or side.on):
        options = [([], [])]  # a standard task's one problem is that of every row
    if side.key:
        other.require_columns(side.key)
        options = [(on, side.key) for on, _ in options]
    elif side.is_holt_laury or side.names or not side.header:
        options += [(on, [ROW]) for on, _ in options]
    for on, key in options:
        key_columns = [name for name in map(other.find, key) if name]
        is_real_key = side.key or ROW in key or ROW not in key_columns
        if len(on) == len(key) == len(key_columns) and is_real_key:
            return Join(other, key_columns, on, side.prefix, KnownNames(layout.columns))
    raise DataError(
        f"{other.label}: say which of its columns hold the choices' "
        f'{" and ".join(map(get_display_name, options[0][0]))}, as in key="id". With key="row" '
        f"its rows are numbered from 1. Its columns are {format_quoted_list(other.names, 40)}."
    )
