"""People's covariates in long form, as one value per person."""

import numpy as np
import pandas as pd

from ppl_models.data.cells import MISSING, factorize_texts, format_quoted_list
from ppl_models.readers.layout import KnownNames, Layout, SideTable
from ppl_models.readers.layouts.ids import PERSON, factorize_people
from ppl_models.readers.table.table import Table


def collapse_people(table: Table, key: list[str], side: SideTable) -> Table:
    """Return one row per `key`, from a table that may have several.

    With `side.variable` and `side.value`, each variable becomes a column. Columns that have several
    values for one person are left out, unless all do: the join then reports the conflict.
    """
    if side.variable and side.value:
        code, variables = table.factorize(side.variable)
        values = table.get_column(side.value)
        columns = {name: values.where(code == k) for k, name in enumerate(variables) if name}
        table = table.drop_columns([str(table.find(side.variable)), str(values.name)])
        table = table.assign(columns, untyped=columns)
    group, first = table.group_by(key)
    if len(first) == len(table):
        return table
    names = [name for name in table.names if name not in key]
    unique = {name: _find_unique_values(table.cells[name], group) for name in names}
    constant = {name: values for name, values in unique.items() if values is not None}
    if not constant:
        return table
    varying = [name for name in names if name not in constant]
    note = f"Columns of {table.label} that vary within people were left out: "
    table = table.drop_columns(varying).take(first).assign(constant)
    return table.add_notes(f"{note}{format_quoted_list(varying)}.") if varying else table


def fill_empty_columns(table: Table, all_rows: Table, layout: Layout) -> Table:
    """Fill the unused columns that are blank in `table` from each person's rows in `all_rows`.

    jsPsych and PsychoPy write an answer such as age only in the row of its own question.
    """

    def is_empty(cells: pd.Series) -> bool:
        return bool(factorize_texts(cells)[1].str.lower().isin(MISSING).all())

    is_known = KnownNames(layout.columns)
    unused = {n: table.cells[n] for n in table.names if n in all_rows.cells and not is_known(n)}
    if not (names := [n for n, cells in unused.items() if is_empty(cells[:1]) and is_empty(cells)]):
        return table
    code, people = factorize_people(all_rows, layout)
    rows = pd.Index(people).get_indexer(pd.Index(table.cells[PERSON]))
    unique = {name: _find_unique_values(all_rows.cells[name], code) for name in names}
    columns = {name: values.take(rows) for name, values in unique.items() if values is not None}
    columns = {name: values for name, values in columns.items() if not values.isna().all()}
    note = f"Taken from each person's rows without a choice: {format_quoted_list(columns)}."
    return table.assign(columns).add_notes(note) if columns else table


def _find_unique_values(
    cells: pd.Series, group: np.ndarray
) -> pd.api.extensions.ExtensionArray | None:
    """Return each group's only non-blank value, or None if a group has several."""
    code, texts = factorize_texts(cells)
    rows = np.flatnonzero(~texts.str.lower().isin(MISSING).to_numpy()[code])
    source_rows = np.full(int(group.max()) + 1, -1)
    source_rows[group[rows]] = rows
    if (code[source_rows[group[rows]]] != code[rows]).any():
        return None
    return cells.array.take(source_rows, allow_fill=True)
