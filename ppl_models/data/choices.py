"""Validated choices."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ppl_models.arrays import BoolArray, IntArray
from ppl_models.data.cells import factorize_column
from ppl_models.data.check import check_design
from ppl_models.data.design_check import DesignCheck
from ppl_models.data.lotteries import Lotteries
from ppl_models.data.lottery_columns import (
    extract_lotteries,
    list_option_names,
    select_option_columns,
)
from ppl_models.data.task_check import check_tasks
from ppl_models.data.task_rows import TaskRows, list_observations, pool_design_pairs, split_tasks
from ppl_models.data.tasks import BINARY, BINARY_TASKS, MENU, RESPONSE_TYPE, TASK, Task, find_tasks
from ppl_models.display.summaries import build_preview, format_notes, render_summary
from ppl_models.errors import DataError

OPTIONS = ("a", "b")
_DIGITS = re.compile("(?=[0-9])0*([0-9]*)")


def get_lottery_columns(frame: pd.DataFrame) -> list[str]:
    """Return the names of the outcomes and probabilities in a frame in the standard layout."""
    has_menus = any(task.response_type == MENU for task in find_tasks(frame)[0])
    return select_option_columns(frame, list_option_names(frame.columns) if has_menus else OPTIONS)


def get_response_columns(frame: pd.DataFrame, *, with_answers: bool) -> list[str]:
    """Return the names of the standard columns that the frame's response types add."""
    if (tasks := find_tasks(frame)[0]) == BINARY_TASKS:
        return []
    names = [RESPONSE_TYPE, *[TASK] * bool(tasks[0].name)]
    names += [name for task in tasks for name in task.design_columns]
    names += [task.answer_column for task in tasks if with_answers]
    return [name for name in dict.fromkeys(names) if name in frame]


def _get_natural_sort_key(name: str) -> tuple[list[str | tuple[int, str]], str]:
    """Return a sort key that orders p2 before p10."""
    parts = _DIGITS.split(name)
    return [(len(part), part) if i % 2 else part for i, part in enumerate(parts)], name


@dataclass(frozen=True, eq=False, repr=False)
class Choices:
    """Validated answers about lotteries. Create them with `read_choices`.

    Attributes
    ----------
    frame : pandas.DataFrame
        The table in the standard layout, with one row per choice, or per row of a price list.
    people : pandas.Index
        The person ids, sorted.
    notes : tuple of str
        Descriptions of the rows and values that `read_choices` dropped or adjusted.
    citation : str
        The reference to cite, for a data set from `datasets`.
    """

    _frame: pd.DataFrame
    notes: tuple[str, ...] = ()
    citation: str = ""

    @property
    def frame(self) -> pd.DataFrame:
        """A copy of the table in the standard layout, with the rows in input order."""
        return self._frame.copy(deep=False)

    @cached_property
    def lotteries(self) -> Lotteries:
        """Each row's options. Raises `DataError` for combined tasks."""
        return extract_lotteries(self._frame)

    @cached_property
    def tasks(self) -> tuple[Task, ...]:
        return find_tasks(self._frame)[0]

    @property
    def is_binary(self) -> bool:
        """Whether each row is an independent choice between a and b, in one task."""
        return [task.response_type for task in self.tasks] == [BINARY]

    @cached_property
    def task_rows(self) -> tuple[TaskRows, ...]:
        return split_tasks(self._frame)

    @cached_property
    def observation_rows(self) -> IntArray:
        """The first row of each observation: a whole price list, or one row of any other task."""
        return list_observations(self.task_rows)[0]

    @cached_property
    def design_pairs(self) -> Lotteries:
        """Binary problems that locate the same points of indifference as the rows."""
        return pool_design_pairs(self.task_rows)

    def require_binary(self, purpose: str) -> None:
        """Raise `DataError` unless `is_binary`. `purpose` is the subject of the message."""
        if not self.is_binary:
            raise DataError(f"{purpose} needs independent choices between two options, not {self}.")

    def require_pairs(self, purpose: str) -> None:
        """Raise `DataError` unless the rows are of one task and have two options each."""
        if len(self.tasks) > 1 or not self.tasks[0].is_pairwise:
            raise DataError(f"{purpose} needs one task with two options in each row, not {self}.")

    @cached_property
    def _factorized_ids(self) -> tuple[IntArray, pd.Series]:
        return factorize_column(self._frame["person"])

    @cached_property
    def people(self) -> pd.Index:
        """The ids, in an order that does not depend on the order of the rows."""
        return pd.Index(
            sorted(self._factorized_ids[1].tolist(), key=_get_natural_sort_key), name="person"
        )

    @cached_property
    def person(self) -> IntArray:
        """Each row's index into `people`."""
        codes, ids = self._factorized_ids
        return np.asarray(self.people.get_indexer(pd.Index(ids)), dtype=np.int64)[codes]

    @cached_property
    def chose_a(self) -> BoolArray:
        """Raises `DataError` unless every row's answer is for a or for b, in one task."""
        self.require_pairs("The share of choices of a")
        if self.tasks[0].level_count % 2:
            raise DataError(f"The share of choices of a is not defined with indifference: {self}.")
        return (self._frame["choice"] == "a").to_numpy(dtype=bool)

    def check(self) -> DesignCheck:
        """Check which parameters the design identifies, and screen the responses.

        Returns
        -------
        DesignCheck
            The unidentified parameters, per-person statistics and warnings. Print it for a summary.
        """
        cached = self._design_check
        # Copy the mutable fields, so that editing the result cannot change a later fit's warnings.
        return replace(
            cached,
            people=cached.people.copy(),
            domains=dict(cached.domains),
            unidentified=dict(cached.unidentified),
        )

    @cached_property
    def _design_check(self) -> DesignCheck:
        return check_design(self) if self.is_binary else check_tasks(self, Choices)

    def __len__(self) -> int:
        return len(self._frame)

    def _repr_html_(self) -> str:
        check = self.check()
        domains = ", ".join(f"{name} {count:,}" for name, count in check.domains.items())
        design = f"Different problems: {check.problems:,}. Choices by domain: {domains}."
        blocks = design, *build_preview(self._frame), *format_notes(self.notes)
        return render_summary(str(self), *blocks, alerts=check.warnings)

    def __repr__(self) -> str:
        if not self.is_binary:
            parts = [
                f"{len(part):,} {part.task.observation_name}{'s' * (len(part) > 1)}"
                + f" ({part.task.name})" * bool(part.task.name)
                for part in self.task_rows
            ]
            people = "1 person" if len(self.people) == 1 else f"{len(self.people):,} people"
            return f"{' and '.join(filter(None, [', '.join(parts[:-1]), parts[-1]]))} by {people}"
        counts = np.bincount(self.person)
        count_range = f"{counts.min()}" + (f" to {counts.max()}" if np.ptp(counts) else "")
        people = "1 person" if len(counts) == 1 else f"{len(counts):,} people ({count_range} each)"
        return f"{len(self):,} choice{'s' * (len(self) > 1)} by {people}"
