"""A table with one row per option, as one row per choice."""

import numpy as np
import pandas as pd
from msgspec.structs import replace as replace_fields

from ppl_models.arrays import IntArray
from ppl_models.data.cells import MISSING, factorize_texts
from ppl_models.data.groups import group_rows, rank_within_groups
from ppl_models.data.tasks import MENU, OPTION_NAMES, Task
from ppl_models.readers.layout import REST, Layout, Term
from ppl_models.readers.layouts.coding import ANSWER, UNANSWERED, decode_options
from ppl_models.readers.layouts.ids import PERSON
from ppl_models.readers.table.table import Table

_INDICATORS = {"1": 1, "yes": 1, "y": 1, "0": 0, "no": 0, "n": 0}


def pivot_option_rows(table: Table, layout: Layout) -> tuple[Table, Layout]:
    """Return one row per choice, with the column `ANSWER`, and the layout of that table.

    A column that differs between the options of a choice is split into `name (a)`, `name (b)`.
    """
    rows = _arrange_rows(table, layout)
    answers = _find_chosen_options(table, layout, rows)
    table.errors.raise_any()
    options, is_offered = OPTION_NAMES[: rows.shape[1]], rows >= 0
    first_rows = rows[np.arange(len(rows)), is_offered.argmax(axis=1)]
    terms = {table.find(t) for pair in layout.a for t in pair if isinstance(t, str) and t != REST}
    varying, columns = [], {}
    for name in table.names:
        codes = factorize_texts(table.cells[name])[0]
        is_blanked = name in terms and not is_offered.all()
        if is_blanked or (is_offered & (codes[rows] != codes[first_rows, None])).any():
            varying.append(name)
            for option, indices in zip(options, rows.T, strict=True):
                columns[f"{name} ({option})"] = table.cells[name].array.take(
                    indices, allow_fill=True
                )

    def rename_term[T: Term](term: T, option: str) -> T | str:
        name = table.find(term) if isinstance(term, str) and term != REST else None
        return f"{name} ({option})" if name in varying else term

    untyped = {f"{n} ({option})" for n in table.untyped & {*varying} for option in options}
    wide = table.drop_columns(varying).take(first_rows).assign(columns | {ANSWER: answers}, untyped)
    pairs = {o: [(rename_term(x, o), rename_term(p, o)) for x, p in layout.a] for o in options}
    losses = layout.losses and [rename_term(n, o) for n in layout.losses for o in options]
    loss_rows = layout.loss_rows and {
        rename_term(name, option): {rename_term(k, option): v for k, v in rule.items()}
        for name, rule in layout.loss_rows.items()
        for option in options
    }
    layout = replace_fields(
        layout,
        losses=losses,
        loss_rows=loss_rows,
        a=pairs.pop("a"),
        b=pairs.pop("b"),
        more_options=pairs,
        option_names=options,
        task=Task(MENU) if pairs else Task(),
    )
    return wide, layout


def _arrange_rows(table: Table, layout: Layout) -> IntArray:
    """Return the `(choice, option)` row indices, with -1 for an option that is not offered.

    A label always names the same option if some choice has every label. Otherwise the options of
    each choice follow the order of its labels.
    """
    names = [*layout.problem, *layout.trial]
    if not names:
        table.require_columns(["problem"], "Name the column that groups the options of one choice.")
    group, first = table.group_by([PERSON, *names])
    if layout.codes:
        options = OPTION_NAMES[: len(layout.codes)]
        rank = decode_options(table, str(layout.option), layout.codes, [], "codes", options)
    else:
        code, labels = table.factorize(str(layout.option))
        keys = pd.DataFrame({"number": pd.to_numeric(labels, "coerce"), "text": labels.str.lower()})
        order = keys.sort_values(["number", "text"]).index.to_numpy()
        rank = np.where(labels == "", UNANSWERED, order.argsort())[code]
    table.errors.raise_rows(rank == UNANSWERED, lambda _: f"{layout.option} is blank.")
    sizes = np.bincount(group)
    distinct = np.bincount(group[group_rows([group, rank])[1]])
    is_invalid = (sizes < 2) | (sizes > len(OPTION_NAMES)) | (distinct != sizes)
    table.errors.raise_rows(
        is_invalid[group] & (first[group] == np.arange(len(table))),
        lambda i: (
            f"this choice has {sizes[group[i]]} rows with {distinct[group[i]]} values of "
            f"{layout.option}, not one row for each of 2 to {len(OPTION_NAMES)} options."
        ),
        "If a person met a problem more than once, name the column that counts trials in trial.",
    )
    if not layout.codes and rank.max() >= sizes.max():
        rank = rank_within_groups(group, rank)
    rows = np.full((len(sizes), rank.max() + 1), -1)
    rows[group, rank] = np.arange(len(table))
    return rows


def _find_chosen_options(table: Table, layout: Layout, rows: IntArray) -> IntArray:
    """`chosen` holds 1 in the chosen option's row, or that option's label in all rows."""
    column = table.factorize(str(layout.chosen))
    code, values = column.code, column.values
    is_missing = column.match_rows([*MISSING, *layout.missing])
    is_offered = rows >= 0
    rows = np.where(is_offered, rows, rows.max(axis=1, keepdims=True))
    is_constant = (code[rows] == code[rows[:, :1]]).all(axis=1)
    if is_constant.all():
        labels = table.factorize(str(layout.option))
        is_chosen = values.to_numpy()[code] == labels.values.to_numpy()[labels.code]
        is_valid = np.zeros(len(table), dtype=bool)
        is_valid[rows] = is_chosen[rows].any(axis=1, keepdims=True)
    else:
        indicators = values.map(_INDICATORS).to_numpy(float)[code]
        is_chosen, is_valid = indicators == 1, ~np.isnan(indicators)
    table.errors.add_rows(
        ~is_valid & ~is_missing,
        lambda i: f"{layout.chosen} is {column.quote_cell(i)}.",
        f"{layout.chosen} must be 1 in the chosen option's row and 0 in the others, or the chosen "
        f"value of {layout.option} in all of them.",
    )
    is_chosen = (is_chosen & ~is_missing)[rows] & is_offered
    table.errors.add_rows(
        np.isin(np.arange(len(table)), rows[is_chosen.sum(axis=1) > 1, 0]),
        lambda _: f"{layout.chosen} marks more than one option of this choice.",
    )
    return np.where(is_chosen.any(axis=1), is_chosen.argmax(axis=1), UNANSWERED)
