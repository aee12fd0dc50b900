"""A matrix of people by problems, either way round, as one row per answer."""

import re

import numpy as np
import pandas as pd
from msgspec.structs import replace as replace_fields

from ppl_models.data.cells import (
    MISSING,
    format_quoted_list,
    normalize_column_name,
    normalize_values,
)
from ppl_models.data.choices import OPTIONS
from ppl_models.data.tasks import INDIFFERENT
from ppl_models.errors import DataError
from ppl_models.readers.layout import KnownNames, Layout, compile_name_pattern
from ppl_models.readers.limits import require_shape
from ppl_models.readers.table.table import COLUMN, INDEX, ROW, Table, make_internal_column_name

# What a column of answers is called (the text at the `*`), and its position among them from 1.
HEADING, POSITION = make_internal_column_name("the problem"), make_internal_column_name("_position")
_ANSWERS = make_internal_column_name("the answer")
# Qualtrics puts a question's display order, free text and timing beside its answer.
_QUALTRICS_METADATA = re.compile(r"_(DO(_\w+)?|TEXT|(First|Last) Click|Page Submit|Click Count)$")
_PAYMENT_FIELD = re.compile(r"(to_pay|paid|chosen_for_pay\w*)$", re.IGNORECASE)
_PROBLEM_ID_FIELD = re.compile(r"\*(.*[._])?(problem|item)(_?id)?$", re.IGNORECASE)


def is_matrix(table: Table, layout: Layout) -> bool:
    if isinstance(layout.choice, list) or layout.people_in:
        return True
    return "*" in layout.choice and not table.find(layout.choice)


def unstack_matrix(table: Table, layout: Layout) -> tuple[Table, Layout]:
    """One row per cell of the matrix, and the layout of that table."""
    if layout.choice == "choice":
        layout = replace_fields(layout, choice="*")
    if layout.choice == "*" and not layout.people_in:
        raise DataError('Say which way round the matrix is: people_in="rows" or "columns".')
    problem = [HEADING if name == "*" else name for name in layout.problem]
    trial = [HEADING if name == "*" else name for name in layout.trial]
    layout = replace_fields(layout, problem=problem, trial=trial)
    answers = _find_answer_columns(table, layout)
    if non_answers := _find_non_answers(table, layout, answers):
        answers = {name: stars for name, stars in answers.items() if name not in non_answers}
        listing = format_quoted_list(non_answers)
        table = table.add_notes(f"The pattern in choice passed over {listing}.")
    _check_answer_columns(table.label, layout, list(answers))
    families = {_ANSWERS: list(answers)} | _find_column_families(table, layout, answers)
    used = {name for family in families.values() for name in family}
    is_known = KnownNames(layout.columns)
    rest = table.drop_columns(used)
    rest = rest.convert_columns([name for name in rest.names if not is_known(name)])
    require_shape(table.label, len(table) * len(answers), len(rest.names) + len(families))

    people_in_rows = layout.people_in != "columns"
    grid = np.indices((len(table), len(answers)))
    row, column = grid.reshape(2, -1, order="C" if people_in_rows else "F")  # person by person
    cell = column * len(table) + row
    stacked = {
        name: pd.concat([table.cells[member] for member in family]).array.take(cell)
        for name, family in families.items()
    }
    positions = np.arange(1, len(answers) + 1)
    headings = ["/".join(stars) or name for name, stars in answers.items()]
    internal_columns = {COLUMN: list(answers), HEADING: headings if layout.header else positions}
    if isinstance(layout.choice, list):
        internal_columns[POSITION] = positions
    stacked |= {name: pd.Categorical(v)[column] for name, v in internal_columns.items()}
    long = rest.take(row).assign(stacked, [n for n in families if families[n][0] in table.untyped])

    if people_in_rows:
        has_person = layout.person or layout.person_from_file or long.find("person")
        person = layout.person if has_person else _get_row_id_columns(table, layout, "person")
        problem = layout.problem or [HEADING]
        id_fields = [*filter(_PROBLEM_ID_FIELD.search, families)]
        if id_fields and layout.lotteries and not (layout.problem or layout.lotteries[0].on):
            raise DataError(
                f'{table.label}: say which problem each round showed: problem="{id_fields[0]}", or '
                'problem="*" if the text at the * is its id.'
            )
    else:
        person = [*layout.person, COLUMN if layout.header else HEADING]
        needs_ids = layout.lotteries and not layout.problem and not long.find("problem")
        problem = _get_row_id_columns(table, layout, "problem") if needs_ids else layout.problem
    return long, replace_fields(layout, choice=_ANSWERS, person=person, problem=problem)


def _get_row_id_columns(table: Table, layout: Layout, role: str) -> list[str]:
    if INDEX in table.cells:
        return [INDEX]
    if not layout.header or table.index is not None:
        return [ROW]
    raise DataError(
        f'{table.label}: name the column that says which {role} a row is, as in {role}="id", or '
        f'number the rows with {role}="row". Its columns are {format_quoted_list(table.names, 20)}.'
    )


def _find_answer_columns(table: Table, layout: Layout) -> dict[str, tuple[str, ...]]:
    """Each column of answers, with its text at each `*` of the pattern."""
    answers: dict[str, tuple[str, ...]]
    if isinstance(layout.choice, list):
        table.require_columns(layout.choice)
        answers = {table.find(name) or name: () for name in layout.choice}
    else:
        is_other = KnownNames(name for name in layout.columns if name != layout.choice)
        names = [name for name in table.names if not _QUALTRICS_METADATA.search(name)]
        matches = map(compile_name_pattern(layout.choice).fullmatch, names)
        answers = {m.string: m.groups() for m in matches if m and not is_other(m.string)}
    if not answers:
        listing = format_quoted_list(table.names, 40)
        raise DataError(f"{table.label} has no column like {layout.choice!r}. Found: {listing}.")
    if twice := [name for name in answers if name in table.repeated]:
        raise DataError(
            f"{table.label}: several columns of answers are called {twice[0]!r}. If the first "
            "row holds answers, and not names, give header=False."
        )
    return answers


def _find_non_answers(
    table: Table, layout: Layout, answers: dict[str, tuple[str, ...]]
) -> list[str]:
    """Find matches such as `choice_to_pay` beside `choice_1`, `choice_2`, that hold no answers."""
    numbered = [name for name, stars in answers.items() if "".join(stars).isdigit()]
    others = [name for name in answers if name not in numbered]
    has_codes = not (layout.has_switch_points or layout.certainty_equivalent)
    if layout.choice == "*" or not has_codes or not 0 < len(others) <= len(numbered):
        return []
    codes = [code for values in layout.codes.values() for code in values] or [*OPTIONS]
    codes += [*layout.ratings, INDIFFERENT]
    valid = {*MISSING, *normalize_values([*codes, *layout.missing])}
    is_invalid = {name: ~table.factorize(name).values.isin(valid) for name in others}
    return [n for n in others if _PAYMENT_FIELD.search(n) or is_invalid[n].mean() >= 0.5]


def _check_answer_columns(label: str, layout: Layout, names: list[str]) -> None:
    """Refuse columns that their names show to hold no answers, or out of order."""
    numbers = {name: [*map(int, re.findall("[0-9]{1,18}", name))] for name in names}
    non_answers = [name for name in names if not numbers[name]]
    are_all_people = layout.choice == "*" and layout.people_in == "columns"
    if are_all_people and 0 < 2 * len(non_answers) < len(names):
        raise DataError(
            f"{label}: the column {non_answers[0]!r} would count as a person, though most ids "
            'hold a number. Name the columns of answers in choice: a list, or a pattern like "s*".'
        )
    has_problem_ids = isinstance(layout.choice, str) or layout.problem or layout.has_switch_points
    is_holt_laury = any(side.is_holt_laury and not side.key for side in layout.lotteries)
    is_sorted = non_answers or [*numbers.values()] == sorted(numbers.values())
    if is_holt_laury and not (has_problem_ids or is_sorted):
        raise DataError(
            f"{label}: the columns {format_quoted_list(names)} are not in the order of their "
            'numbers. Sort them, or if this is the order of the rows, give key="row" with the '
            "lotteries."
        )


def _find_column_families(
    table: Table, layout: Layout, answers: dict[str, tuple[str, ...]]
) -> dict[str, list[str]]:
    """For each other name with a `*`, the column that goes with each column of answers."""
    named = [n for n in layout.columns if "*" in n and n != layout.choice and not table.find(n)]
    if named and isinstance(layout.choice, list):
        raise DataError(f"{named[0]} has a *, so choice must have one too.")
    families: dict[str, list[str]] = {}
    for pattern in [*named, *_find_sibling_patterns(table, layout, answers)]:
        expected = [pattern] * len(answers)
        for texts in zip(*answers.values(), strict=True):  # one `*` at a time
            expected = [n.replace("*", text, 1) for n, text in zip(expected, texts, strict=True)]
        if pattern in named:
            table.require_columns(expected)
        matches = [name for name in map(table.find, expected) if name]
        is_new = normalize_column_name(pattern) not in map(normalize_column_name, families)
        if is_new and len(matches) == len(expected):
            families[pattern] = matches
    return families


def _find_sibling_patterns(
    table: Table, layout: Layout, answers: dict[str, tuple[str, ...]]
) -> list[str]:
    """oTree's other fields of each round: `task.*.player.time` beside `task.*.player.choice`."""
    if isinstance(layout.choice, list) or layout.choice.count("*") != 1:
        return []
    before, after = layout.choice.split("*")
    first, (star,) = next(iter(answers.items()))
    if not after or after[0].isalnum():
        return []
    start = first[: first.index(star, len(before.strip())) + len(star) + 1]
    siblings = [name for name in table.names if name.startswith(start) and name != first]
    return [f"{before}*{name[len(start) - 1 :]}" for name in siblings]
