"""The last step of reading: a table with one row per choice, in the standard layout."""

import pandas as pd

from ppl_models.data.cells import expand_codes, make_names_unique, normalize_column_name
from ppl_models.data.lottery_columns import OPTION_COLUMN, extract_lotteries, list_option_names
from ppl_models.data.states import ALIGNED_STATES
from ppl_models.readers.layout import STANDARD_NAMES, Layout
from ppl_models.readers.layouts.ids import factorize_ids
from ppl_models.readers.layouts.options import get_slot_columns, get_slots, read_options
from ppl_models.readers.table.table import FILE, SHEET, Table, get_display_name

LAYOUT_ADVICE = (
    "The standard layout is: person, choice, a_x1, a_p1, a_x2, a_p2, ..., b_x1, b_p1, ... Say "
    'which columns hold these, as in person="subject", a=[("high", "p"), ("low", "rest")], '
    'b="sure", or in a mapping file, of which `ppl-models check` prints a draft.'
)


def build_standard_frame(
    table: Table, layout: Layout, answers: dict[str, pd.Series], replaced: list[str]
) -> tuple[Table, pd.DataFrame]:
    """The standard columns and then all others, unless the table has an order for them all.

    `answers` are the first columns, and `replaced` the columns of `table` that they replace.
    """
    slots = get_slots(table, layout)
    sources = [name for kind in get_slot_columns(slots) for name in kind]
    table.require_columns([*sources, *layout.problem, *layout.trial], LAYOUT_ADVICE)
    table, lotteries = read_options(table, layout, slots)
    standard = answers | _build_id_columns(table, layout) | lotteries

    person = layout.person or ["person"]
    sources += [names[0] for names in (person, layout.problem, layout.trial) if len(names) == 1]
    if normalize_column_name(str(layout.choice)) == "choice":
        sources.append("choice")
    converted = set(map(table.find, [*sources, *replaced]))
    options = list_option_names([*lotteries, *map(normalize_column_name, table.names)])
    others = [name for name in table.names if name not in converted]
    extra = {_avoid_standard_name(name, options): table.convert_column(name) for name in others}
    columns = [*standard.items(), *extra.items(), *_build_origin_columns(table).items()]
    names = make_names_unique([name for name, _ in columns])
    frame = pd.DataFrame({name: c for name, (_, c) in zip(names, columns, strict=True)}, copy=False)
    source_order = [normalize_column_name(n) if n in converted else n for n in table.names]
    frame = frame[source_order] if sorted(source_order) == sorted(names) else frame
    if layout.states:
        frame = frame.assign(**{ALIGNED_STATES: True})
        extract_lotteries(frame)  # raises if the options' probabilities differ
    return table, frame


def _build_id_columns(table: Table, layout: Layout) -> dict[str, pd.Series]:
    """A file's problem ids stay text, as people's do; a trial is a number if it can be."""
    columns = {}
    for role, names in (("problem", layout.problem), ("trial", layout.trial)):
        only = str(table.find(names[0])) if len(names) == 1 else ""
        is_factor = only and FILE in table.cells and table.cells[only].dtype == "category"
        if only in table.names and (role == "trial" or not (only in table.untyped or is_factor)):
            columns[role] = table.convert_column(only)
        elif names:
            code, ids = factorize_ids(table, [table.get_column(name) for name in names])
            columns[role] = expand_codes(ids, code)
    return columns


def _avoid_standard_name(name: str, options: tuple[str, ...]) -> str:
    """Rename an extra column whose name is a standard one."""
    normalized = normalize_column_name(name)
    match = OPTION_COLUMN.fullmatch(normalized)
    is_standard = normalized in STANDARD_NAMES or (match and match[1] in options)
    return f"{name} (as given)" if is_standard else name


def _build_origin_columns(table: Table) -> dict[str, pd.Series]:
    """Each row's file and sheet, if there are several."""
    origins = {name: table.factorize(name) for name in (FILE, SHEET) if name in table.cells}
    return {get_display_name(n): expand_codes(t, c) for n, (c, t) in origins.items() if len(t) > 1}
