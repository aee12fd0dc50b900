"""Combine the same people's answers in several tasks."""

import re
from collections.abc import Mapping

import pandas as pd

from ppl_models.data.cells import convert_to_text, format_quoted_list
from ppl_models.data.choices import Choices
from ppl_models.data.lottery_columns import OPTION_COLUMN
from ppl_models.data.states import ALIGNED_STATES
from ppl_models.data.tasks import BINARY_TASKS, RESPONSE_TYPE, TASK, convert_to_identifier
from ppl_models.errors import DataError


def combine_choices(tasks: Mapping[str, Choices]) -> Choices:
    """Combine several tasks of the same people, for one fit.

    In the fit each person has one set of preferences, and each task its own noise parameters, such
    as `tau_lists`. People are matched by id, and need not have done every task. All payoffs must
    be in one currency unit.

    Parameters
    ----------
    tasks
        The choices of each task from `read_choices`, by the task's name.

    Returns
    -------
    Choices
        All rows, with the task's name in the column `task`.

    Examples
    --------
    >>> from ppl_models import read_choices
    >>> rows = pd.DataFrame({"person": ["ann", "bob"], "safe": [4, 7], "boxes": [50, 30]})
    >>> lists = read_choices(rows, choice="safe", price_list="last a", lotteries="holt-laury")
    >>> bomb = read_choices(rows, choice="boxes", lotteries="bomb")
    >>> combine_choices({"lists": lists, "bomb": bomb})
    2 allocations (bomb) and 2 price lists (lists) by 2 people
    """
    _validate_tasks(tasks)
    frames = [_label_rows(name, choices) for name, choices in tasks.items()]
    frame = pd.concat(frames, ignore_index=True)
    design_columns = {
        name
        for c in tasks.values()
        for name in (c.tasks[0].answer_column, *c.tasks[0].design_columns)
    }
    for name in frame.columns:
        if name == ALIGNED_STATES:
            frame[name] = frame[name].isin([True])
        elif frame[name].dtype == object:  # the tasks have different types in it
            frame[name] = convert_to_text(frame[name]).where(frame[name].notna())
        is_standard = name in {*design_columns, "choice", "problem", "trial", ALIGNED_STATES}
        is_standard = is_standard or bool(OPTION_COLUMN.fullmatch(name)) or name[1:2] == "_"
        if not is_standard and not all(name in part for part in frames):
            frame[name] = _fill_person_constants(frame[name], frame["person"])
    notes = [f"{name}: {note}" for name, choices in tasks.items() for note in choices.notes]
    citations = dict.fromkeys(choices.citation for choices in tasks.values() if choices.citation)
    return Choices(frame, (*notes, *_list_overlap_notes(frame)), " ".join(citations))


def _validate_tasks(tasks: Mapping[str, Choices]) -> None:
    if not isinstance(tasks, Mapping) or len(tasks) < 2:
        raise DataError('combine_choices takes a dict of two or more tasks: {"lists": first, ...}.')
    for name, choices in tasks.items():
        if not isinstance(name, str) or not re.search("[A-Za-z0-9]", name):
            raise DataError(f"A task's name must be text with a letter or digit, not {name!r}.")
        if not isinstance(choices, Choices):
            raise DataError(f"The task {name} is a {type(choices).__name__}. Use read_choices.")
        if len(choices.tasks) > 1:
            raise DataError(f"The task {name} is combined already. Pass all tasks in one dict.")
    if len(set(map(convert_to_identifier, tasks))) < len(tasks):
        raise DataError(f"The names {format_quoted_list(tasks)} must differ in a letter or digit.")


def _label_rows(name: str, choices: Choices) -> pd.DataFrame:
    frame, (task,) = choices.frame, choices.tasks
    user_columns = [TASK] * (not task.name) + [RESPONSE_TYPE] * (choices.tasks == BINARY_TASKS)
    frame = frame.rename(columns={column: f"{column} (as given)" for column in user_columns})
    if "problem" in frame:
        frame["problem"] = f"{name}/" + convert_to_text(frame["problem"])
    label = task._replace(name=convert_to_identifier(name)).label
    return frame.assign(**{TASK: name, RESPONSE_TYPE: label})


def _fill_person_constants(column: pd.Series, person: pd.Series) -> pd.Series:
    """Give every task a covariate such as age, if no person has two values of it."""
    by_person = column.groupby(person)
    return column if by_person.nunique().max() > 1 else by_person.transform("first")


def _list_overlap_notes(frame: pd.DataFrame) -> list[str]:
    task_counts = frame.groupby("person")[TASK].nunique()
    if task_counts.max() == 1:
        return [
            "No person is in two tasks. If the tasks have the same people, give them the same ids."
        ]
    incomplete = task_counts.index[task_counts < frame[TASK].nunique()]
    note = (
        f"People who are not in every task: {len(incomplete):,} ({format_quoted_list(incomplete)})."
    )
    return [note] * bool(len(incomplete))
