"""Read choices, or problems to predict, from any source and layout."""

from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ppl_models.data.cells import normalize_column_name
from ppl_models.data.choices import Choices
from ppl_models.data.combination import combine_choices
from ppl_models.data.tasks import Task
from ppl_models.errors import DataError
from ppl_models.readers.files.input_file import InputFile
from ppl_models.readers.layout import KnownNames, Layout, compile_name_pattern
from ppl_models.readers.layouts.ids import add_person_column, check_lost_zeros, validate_people
from ppl_models.readers.layouts.pipeline import (
    read_each_task,
    read_task_choices,
    read_task_problems,
)
from ppl_models.readers.layouts.response_types import label_problems
from ppl_models.readers.mapping import MappingSource, split_mapping
from ppl_models.readers.sources import TableSource, expand_source, open_table
from ppl_models.readers.table.table import LINE, Table

type Source = TableSource | Choices


def read_choices(source: Source, mapping: MappingSource = None, **layout: Any) -> Choices:
    """Read answers about lotteries, from a table in the standard layout or in any other.

    The standard layout has the columns `person`, `choice` (`a` or `b`), and each option's
    outcomes and probabilities: `a_x1, a_p1, a_x2, a_p2, ..., b_x1, b_p1, ...`. Unused cells are
    blank, and other columns are kept. A menu has more options: `c_x1, c_p1, ...`. Whatever is
    dropped or adjusted is listed in `notes`.

    Parameters
    ----------
    source
        A DataFrame; a text, JSON, Excel, Stata, SPSS, Parquet or R file; a zip archive of files; a
        pattern such as `"*.csv"`; or a list of these.
    mapping
        A TOML file, or a dict, of the arguments below. Arguments given here override it.
    sheet, header, names, labels
        The sheets or R objects to read; `header=False` or a list of `names` for a table without
        a header; `labels=False` for the numbers behind Stata's and SPSS's value labels.
    encoding, decimal
        The encoding of a text file that is not Unicode, such as `"cp1252"`; the decimal mark, `"."`
        or `","`, where payoffs such as `1.200` are ambiguous.
    person, problem, trial
        A column each, or several that identify it together.
    person_from_file, same_people
        True for the file's name, or a regular expression that finds the id in its path; whether
        an id that is in several files or sheets is one person.
    where, exclude
        The rows to keep and to leave out: `{"condition": ["gain", "loss"]}`.
    choice, codes, missing
        The column of answers; which values mean which option, as `{"a": 1, "b": 2}`; and which
        mean no answer. `codes` may have the key `"indifferent"`.
    ratings
        In place of `codes`, the graded answers from the surest b to the surest a.
    certainty_equivalent
        In place of `choice`, the column of sure amounts that are as good as the lottery `a`.
    budget
        For allocations on a budget line: the columns of the two states' `"amounts"` and `"maxima"`,
        the first state's `"probability"`, and the `"steps"` of the grid, by default 20.
    swapped
        The rows in which a and b changed sides, so that the codes do too: `{"flipped": 1}`.
    a, b, c, ...
        Pairs of outcome and probability, each a column or a number, where one probability may be
        `"rest"`. A single column or number is a sure amount.
    losses, out_of
        Columns that hold the sizes of losses; the number that stands for certainty.
    states
        Whether slot i of every option is the same state of the world, which matters for regret,
        salience and decision field theory. By default options are independent. It adds the column
        `aligned_states`.
    loss_rows
        For each outcome column without signs, the rows that are losses:
        `{"sure": {"type": "loss"}}`.
    option, chosen
        With a row per option: the column of its label, and the column that is 1 if it was chosen.
        `a` then describes the lottery of every row.
    count, duplicates
        The column that says how many choices a row stands for; `"keep"` or `"drop"` for rows that
        are identical in person, trial and all else.
    lotteries, people, answers
        Tables to join: a source, a dict with `file` and any of `sheet`, `header`, `names`,
        `labels`, `encoding`, `decimal`, `key`, `on` and `prefix`, or a list of these. `people` in
        long form also takes `variable` and `value`. `lotteries` may be a standard task:
        `"holt-laury"`, `"eckel-grossman"`, `"bomb"` or `"gneezy-potters"`, or with its stakes,
        `{"task": "bomb", "box_value": 0.2}`.
    people_in
        `"rows"` or `"columns"` of a matrix. Its answers are the columns that `choice` lists, or
        that fit its pattern, such as `"round_*"`.
    price_list, never
        What a switch point in `choice` is: the `"first b"` or the `"last a"` row, or the reverse;
        and the codes for never switching. `"rows"` is a list with an answer in every row, which
        `problem` names. Holt and Laury's rows are a list unless `price_list=False`.
    payoff, sampled, sampled_codes, draw, recency
        In a sampling log: the payoff seen, the option drawn from and its codes if they differ
        from `codes`, the draw's number, and the share of its weight that a draw loses with each
        later draw from that option.
    final
        The rows of a sampling log that are the decision, and not a draw: `{"phase": "choice"}`.
    tasks
        For several tasks, combined as by `combine_choices`: each one's arguments by its name, with
        `file` if it has its own source. The other arguments apply to all.

    Returns
    -------
    Choices
        The validated choices, with the table in the standard layout as `frame`.

    Raises
    ------
    DataError
        Lists the faults, each with its row and column.

    Examples
    --------
    >>> gambles = pd.DataFrame({"id": "007", "gain": [12, 8], "loss": [5, 9], "accept": [1, 0]})
    >>> read_choices(
    ...     gambles, person="id", choice="accept", codes={"a": 1, "b": 0},
    ...     a=[("gain", 0.5), ("loss", 0.5)], b=0, losses="loss",
    ... )
    2 choices by 1 person
    """
    if not isinstance(source, Choices):
        tasks = split_mapping(source, mapping, layout)
        if list(tasks) == [""]:
            return _read_source(*tasks[""])
        used = {path.resolve() for path in _list_files(file for file, _ in tasks.values())}
        if not used >= {path.resolve() for path in _list_files([source])}:
            raise DataError("Every task names its own file, so the source would not be read.")
        return combine_choices({name: _read_source(*task) for name, task in tasks.items()})
    if mapping or layout:
        raise DataError("These choices are read already. To map or filter them, pass their .frame.")
    return source


def read_problems(
    source: Source,
    known_people: Iterable[str] = (),
    mapping: MappingSource = None,
    *,
    tasks: Sequence[Task] = (),
) -> pd.DataFrame:
    """Read lotteries in the standard layout. `person` is optional and answers are ignored.

    Rows without a `response_type` belong to the one of the fitted `tasks` that their columns suit.
    """
    if isinstance(source, Choices):
        return source.frame
    layout = split_mapping(source, mapping, {"same_people": True})[""][1]
    table = label_problems(open_source(source, layout), tasks)
    if table.find("person"):
        check_lost_zeros(table, known_people)
        table = validate_people(add_person_column(table, layout))
    table, frame = read_each_task(table, layout, read_task_problems)
    return frame if table.index is None else frame.set_axis(table.index[table.cells[LINE]])


def list_input_files(source: TableSource, mapping: MappingSource = None) -> list[Path]:
    """Every table that `read_choices` would open, so that a command does not write over one."""
    sources = []
    for task_source, layout in split_mapping(source, mapping, {}).values():
        sources += [task_source, *(side.file for side in layout.side_tables)]
    return _list_files(sources)


def _list_files(sources: Iterable[Any]) -> list[Path]:
    files = [file for paths in sources if paths is not None for file in expand_source(paths)]
    return list(dict.fromkeys(file.disk_path for file in files if isinstance(file, InputFile)))


def open_source(source: TableSource, layout: Layout) -> Table:
    """Open the table of choices, whose header is the row with the columns that `layout` names."""
    names = [layout.choice] if isinstance(layout.choice, str) else layout.choice

    def is_answer(name: str) -> bool:
        return any(compile_name_pattern(n).fullmatch(normalize_column_name(name)) for n in names)

    return open_table(source, KnownNames(layout.columns), layout, is_answer)


def _read_source(source: TableSource, layout: Layout) -> Choices:
    table = open_source(source, layout)
    table, frame = read_each_task(table, layout, partial(read_task_choices, source))
    return Choices(frame, table.notes)
