"""The response types of the standard layout, and the tasks that a table's rows belong to.

The column `response_type` says how each row was answered. Without it, all rows are binary choices.
In combined choices it starts with the task's name, as in `lists: price_list`.
"""

import re
from itertools import product
from string import ascii_lowercase
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from ppl_models.arrays import IntArray
from ppl_models.data.cells import factorize_texts, format_quoted_list
from ppl_models.errors import DataError

RESPONSE_TYPE, TASK = "response_type", "task"
BINARY, MENU, INDIFFERENCE = "binary", "menu", "indifference"
PRICE_LIST, PRICE_LIST_WITH_INDIFFERENCE = "price_list", "price_list_with_indifference"
SWITCH_A_TO_B, SWITCH_B_TO_A = "switch_a_to_b", "switch_b_to_a"
# Each of these two also names the column of its answers.
CERTAINTY_EQUIVALENT, ALLOCATION = "certainty_equivalent", "allocation"

RATING, LIST_ID, LIST_ROW = "rating", "list_id", "list_row"
ALLOCATION_MAX, ALLOCATION_STEPS = "allocation_max", "allocation_steps"
INDIFFERENT = "indifferent"
OPTION_NAMES = (*ascii_lowercase, *map("".join, product(ascii_lowercase, repeat=2)))
MAX_RATING_LEVELS = 11
DEFAULT_ALLOCATION_STEPS, MAX_ALLOCATION_STEPS = 20, 500

SWITCH_TYPES = (SWITCH_A_TO_B, SWITCH_B_TO_A)
_LIST_TYPES = (PRICE_LIST, PRICE_LIST_WITH_INDIFFERENCE, *SWITCH_TYPES)
_RATING_PREFIX = "rating_1_to_"
_RATING_TYPES = tuple(f"{_RATING_PREFIX}{count}" for count in range(3, MAX_RATING_LEVELS + 1))
_OTHER_TYPES = (BINARY, MENU, INDIFFERENCE, *_LIST_TYPES, CERTAINTY_EQUIVALENT, ALLOCATION)
_LABEL = re.compile(rf"(?:([A-Za-z0-9_]+): )?({'|'.join((*_OTHER_TYPES, *_RATING_TYPES))})")


class Task(NamedTuple):
    """Rows with one response type and one noise parameter. `name` is blank unless combined."""

    response_type: str = BINARY
    name: str = ""

    @classmethod
    def from_label(cls, label: str) -> Self | None:
        """Parse a value of the column `response_type`; None if it is not valid."""
        match = _LABEL.fullmatch(label)
        return cls(match[2], match[1] or "") if match else None

    @classmethod
    def from_rating_count(cls, level_count: int) -> Self:
        return cls(f"{_RATING_PREFIX}{level_count}")

    @property
    def label(self) -> str:
        return f"{self.name}: {self.response_type}" if self.name else self.response_type

    @property
    def is_list(self) -> bool:
        return self.response_type in _LIST_TYPES

    @property
    def is_rating(self) -> bool:
        return self.response_type in _RATING_TYPES

    @property
    def is_pairwise(self) -> bool:
        """Whether each row is an answer about the two options a and b."""
        return self.response_type not in (MENU, CERTAINTY_EQUIVALENT, ALLOCATION)

    @property
    def level_count(self) -> int:
        """For a pairwise task, the number of ordered answers from b to a."""
        if self.is_rating:
            return int(self.response_type.removeprefix(_RATING_PREFIX))
        return 3 if self.response_type in (INDIFFERENCE, PRICE_LIST_WITH_INDIFFERENCE) else 2

    @property
    def answer_column(self) -> str:
        if self.response_type in (CERTAINTY_EQUIVALENT, ALLOCATION):
            return self.response_type
        return RATING if self.is_rating else "choice"

    @property
    def design_columns(self) -> tuple[str, ...]:
        """The columns that define a problem besides its lotteries."""
        if self.response_type == ALLOCATION:
            return ALLOCATION_MAX, ALLOCATION_STEPS
        return (LIST_ID, LIST_ROW) if self.is_list else ()

    @property
    def observation_name(self) -> str:
        """What one observation is called, in the singular."""
        names = {MENU: "menu choice", CERTAINTY_EQUIVALENT: "certainty equivalent"}
        if self.is_list or self.is_rating:
            return "price list" if self.is_list else RATING
        return (names | {ALLOCATION: ALLOCATION}).get(self.response_type, "choice")


BINARY_TASKS = (Task(),)


def convert_to_identifier(name: str) -> str:
    """Return a task's `name` as it appears in the names of parameters."""
    return "_".join(re.findall("[A-Za-z0-9]+", name))


def parse_task_labels(column: pd.Series) -> tuple[tuple[Task, ...], IntArray] | None:
    """Return the tasks in order of their names, and each row's index among them.

    Return None for a user's own column of this name, which holds no response type.
    """
    code, labels = factorize_texts(column)
    parsed = [Task.from_label(label) for label in labels]
    if not set(parsed) - {None, Task()}:
        return None
    if invalid := [label for label, task in zip(labels, parsed, strict=True) if task is None]:
        raise DataError(
            f"{RESPONSE_TYPE} holds {format_quoted_list(invalid)}. The response types are "
            f"{', '.join(_OTHER_TYPES)} and {_RATING_TYPES[0]} to {_RATING_TYPES[-1]}."
        )
    tasks = sorted(filter(None, parsed), key=lambda task: task.name)
    names = {task.name for task in tasks}
    if len(tasks) > 1 and (len(names) < len(tasks) or "" in names):
        raise DataError(
            f"{RESPONSE_TYPE} holds {format_quoted_list(labels)}. Read each task by itself, and "
            "join them with combine_choices."
        )
    return tuple(tasks), np.array([tasks.index(task) for task in filter(None, parsed)])[code]


def find_tasks(frame: pd.DataFrame) -> tuple[tuple[Task, ...], IntArray]:
    """Return the tasks of a frame in the standard layout, and each row's index among them."""
    parsed = parse_task_labels(frame[RESPONSE_TYPE]) if RESPONSE_TYPE in frame else None
    return parsed or (BINARY_TASKS, np.zeros(len(frame), np.int64))
