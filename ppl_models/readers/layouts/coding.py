"""Which option a cell stands for. It is never guessed."""

import json
import re
from collections.abc import Sequence
from itertools import chain

import numpy as np

from ppl_models.arrays import IntArray
from ppl_models.data.cells import MISSING, format_quoted_list, normalize_values
from ppl_models.data.tasks import INDIFFERENT
from ppl_models.errors import DataError
from ppl_models.readers.layout import Codes, Layout, Value
from ppl_models.readers.layouts.ids import format_counts_by_person
from ppl_models.readers.table.table import Table, get_display_name, make_internal_column_name

ANSWER = make_internal_column_name("answer")
A, B, UNANSWERED, INVALID_CODE, TIED = 0, 1, -1, -2, -3


def quote_text(text: str) -> str:
    """As a string in Python and in TOML."""
    return json.dumps(text, ensure_ascii=False).replace("\x7f", r"\u007f")


def format_literal(cell: str) -> str:
    return cell if re.fullmatch(r"-?(0|[1-9][0-9]{0,14})", cell) else quote_text(cell)


def decode_answers(table: Table, layout: Layout) -> IntArray:
    """Return each row's option index or `TIED`, or its level from 0 if the task is a rating."""
    name = str(layout.choice)
    if layout.ratings:
        levels = {str(level): [value] for level, value in enumerate(layout.ratings)}
        return decode_options(table, name, levels, layout.missing, "ratings", list(levels))
    allows_ties = len(layout.option_names) == 2 and not layout.payoff
    names = (*layout.option_names, *[INDIFFERENT] * allows_ties)
    return decode_options(table, name, layout.codes, layout.missing, "codes", names)


def decode_options(
    table: Table,
    name: str,
    codes: Codes,
    missing: list[Value],
    argument: str,
    names: Sequence[str] = ("a", "b"),
) -> IntArray:
    """Return each row's index in `names`, or `TIED`, `UNANSWERED` or a reported `INVALID_CODE`."""
    if unknown := [key for key in codes if key not in names]:
        raise DataError(f"{argument} names {unknown[0]}, but the answers are {', '.join(names)}.")
    options = [option for option in names if option != INDIFFERENT]
    lists: dict[int, list[Value]] = {k: codes.get(o, [o]) for k, o in enumerate(options)}
    if INDIFFERENT in codes:
        lists[TIED] = codes[INDIFFERENT]
    defaults = {INDIFFERENT: TIED} if INDIFFERENT in names else {}
    declared: dict[str, int] = {}
    for meaning, values in (lists | {UNANSWERED: missing}).items():
        for text in normalize_values(values):
            if declared.setdefault(text, meaning) != meaning:
                raise DataError(
                    f"The code {text!r} is given two meanings in {argument} and missing."
                )
    meanings = dict.fromkeys(MISSING, UNANSWERED) | defaults | declared
    code, texts = column = table.factorize(name)
    indices = column.values.map(meanings).fillna(INVALID_CODE).to_numpy(np.int64)
    expected = f"a code of {', '.join(options[:-1])} or {options[-1]}"
    advice = _format_coding_advice(sorted(texts[indices != UNANSWERED]), argument)
    if argument == "ratings":
        expected = f"one of {format_quoted_list(chain(*codes.values()), len(codes))}"
        advice = "List any values that mean no answer in missing."
    table.errors.add_rows(
        (indices == INVALID_CODE)[code],
        lambda i: f"{get_display_name(name)} is {column.quote_cell(i)}, which is not {expected}.",
        advice,
    )
    return np.asarray(indices[code], dtype=np.int64)


def _format_coding_advice(values: list[str], argument: str) -> str:
    two_codes = len(values) == 2 and not {"a", "b"} & {text.lower() for text in values}
    a, b = map(format_literal, [text[:40] for text in values] if two_codes else ("1", "2"))
    other_keys = " Other keys are c, d, ... for more options, and indifferent." * (len(values) > 2)
    return (
        f"The values are {format_quoted_list(values, 12)}. Say which mean option a and which b, as "
        f'in {argument}={{"a": {a}, "b": {b}}} or the other way round (in a mapping file: '
        f"{argument} = {{ a = {a}, b = {b} }}). List any that mean no answer in missing."
        f"{other_keys}"
    )


def unswap_options(table: Table, layout: Layout, options: IntArray) -> IntArray:
    """Convert options recorded by side to a and b of the lotteries."""
    if not layout.swapped:
        return options
    if len(layout.option_names) > 2:
        raise DataError("swapped exchanges a and b, so it cannot be used with more options.")
    ((name, values),) = layout.swapped.items()
    column, is_answered = table.factorize(name), options >= 0
    is_swapped = is_answered & column.match_rows(values)
    is_blank = is_answered & ~is_swapped & column.match_rows(MISSING)
    if column.values[np.unique(column.code[is_answered & ~is_swapped & ~is_blank])].nunique() > 1:
        listing = format_quoted_list(column.texts[np.unique(column.code[is_answered])])
        raise DataError(
            f"{table.label}: {name} holds {listing}. In swapped, list every value that means a "
            "and b changed sides, so that one is left for the usual order."
        )
    table.errors.add_rows(is_blank, f"{name} is blank: the side is unknown.")
    return np.where(is_swapped, max(len(layout.ratings) - 1, 1) - options, options)


def drop_unanswered(table: Table, layout: Layout) -> Table:
    """Drop the rows whose `ANSWER` is `UNANSWERED`, or whose numeric answer is blank or missing."""
    name = str(layout.choice)
    if ANSWER in table.cells:
        is_blank = table.cells[ANSWER].to_numpy() == UNANSWERED
    else:
        blanks = {*MISSING, *normalize_values(layout.missing)} - {*normalize_values(layout.never)}
        names = layout.budget.amounts if layout.budget else [name]
        is_blank = np.all([table.factorize(n).match_rows(blanks) for n in names], axis=0)
    if is_blank.all():
        table.errors.raise_with(f"no row has an answer in the column {get_display_name(name)}.")
    if not is_blank.any():
        return table
    note = f"Rows without an answer were dropped: {format_counts_by_person(table, is_blank)}."
    return table.take(~is_blank).add_notes(note)
