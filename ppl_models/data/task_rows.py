"""The rows of one task as arrays, grouped into observations.

An observation is the unit of the likelihood: a whole price list, and otherwise one row.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ppl_models.arrays import BoolArray, FloatArray, IntArray
from ppl_models.data.answers import encode_answers
from ppl_models.data.cells import factorize_column
from ppl_models.data.groups import group_rows
from ppl_models.data.identification import find_dominant_option
from ppl_models.data.lotteries import Lotteries
from ppl_models.data.lottery_columns import extract_lotteries
from ppl_models.data.menu_references import assign_menu_references
from ppl_models.data.tasks import (
    ALLOCATION,
    CERTAINTY_EQUIVALENT,
    LIST_ID,
    LIST_ROW,
    SWITCH_B_TO_A,
    Task,
    find_tasks,
)
from ppl_models.data.trial_columns import Column, attach_columns, list_source_columns
from ppl_models.errors import DataError

_DENSITY_WIDTH = 0.05


@dataclass(frozen=True, eq=False)
class TaskRows:
    """An observation's rows are consecutive. A price list starts at the end where a is best.

    Attributes
    ----------
    rows
        Each row's position in the frame.
    answers
        Each row's code, as in `data.answers`.
    sizes
        The number of rows of each observation.
    """

    task: Task
    rows: IntArray
    lotteries: Lotteries
    answers: FloatArray
    sizes: IntArray

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def starts(self) -> IntArray:
        """The index of each observation's first row."""
        return self.sizes.cumsum() - self.sizes

    def find_rows(self, observations: IntArray) -> IntArray:
        """Return the indices of the rows of `observations`, in their order."""
        sizes = self.sizes[observations]
        offsets = self.starts[observations] - (sizes.cumsum() - sizes)
        return offsets.repeat(sizes) + np.arange(sizes.sum())

    def select_observations(self, observations: IntArray) -> Self:
        rows = self.find_rows(observations)
        lotteries, sizes = self.lotteries.select_rows(rows), self.sizes[observations]
        return type(self)(self.task, self.rows[rows], lotteries, self.answers[rows], sizes)

    @cached_property
    def padded_rows(self) -> tuple[IntArray, BoolArray]:
        """The `(observation, position)` row indices, and which exist. Padding repeats the last."""
        positions = np.arange(self.sizes.max())
        indices = self.starts[:, None] + np.minimum(positions, self.sizes[:, None] - 1)
        return indices, positions < self.sizes[:, None]

    @cached_property
    def problem_index(self) -> IntArray:
        """Each observation's index among the distinct problems, independent of their order."""
        return self._rank_observations(self.lotteries.problem_index)

    @cached_property
    def answer_index(self) -> NDArray[np.generic]:
        """A sort key for each observation's answers."""
        return self._rank_observations(self.answers)

    @property
    def padded_answers(self) -> FloatArray:
        """The `(observation, position)` codes, with 0 as padding."""
        indices, exists = self.padded_rows
        return self.answers[indices] * exists

    def _rank_observations[T: np.ndarray](self, values: T) -> T:
        if not self.task.is_list:
            return values
        indices, exists = self.padded_rows
        table = np.where(exists, values[indices], -1)
        return np.unique(table, axis=0, return_inverse=True)[1]  # type: ignore[return-value]

    def attach_columns(self, frame: pd.DataFrame, columns: Iterable[Column]) -> Self:
        """Return the rows with the values of `columns`. `frame` holds all tasks' rows."""
        if not (columns := list(columns)):
            return self
        by_option = [
            name for name in list_source_columns(frame, columns) if name.startswith(("a_", "b_"))
        ]
        if by_option and self.task.response_type == ALLOCATION:
            raise DataError(
                f"The points of an allocation cannot differ in the column {by_option[0]}."
            )
        return replace(
            self, lotteries=attach_columns(self.lotteries, frame.iloc[self.rows], columns)
        )

    def iterate_arrays(self) -> Iterator[NDArray[np.generic]]:
        yield from (*self.lotteries.iterate_arrays(), self.answers, self.sizes)

    def build_design_pairs(self) -> Lotteries:
        """Return binary problems that locate the same points of indifference as the rows.

        A menu or an allocation locates one point, whatever its size.
        """
        if self.task.is_pairwise:
            return self.lotteries
        lotteries = self.lotteries.select_rows(self.lotteries.distinct_rows)
        if self.task.response_type == CERTAINTY_EQUIVALENT:
            return lotteries.pair_with_amounts(lotteries.moments[0, 0])
        # Take the middle one of the pairs of neighbouring options in which neither dominates.
        order = np.argsort(~lotteries.is_offered, axis=1, kind="stable")
        is_trade_off = np.column_stack(
            [
                (find_dominant_option(lotteries.select_options(order[:, k : k + 2])) == 0)
                & (k + 1 < lotteries.is_offered.sum(axis=1))
                for k in range(order.shape[1] - 1)
            ]
        )
        counts = is_trade_off.cumsum(axis=1)
        middle = (2 * counts >= counts[:, -1:]).argmax(axis=1)
        return lotteries.select_options(np.take_along_axis(order, middle[:, None] + [0, 1], axis=1))


def split_tasks(frame: pd.DataFrame, *, has_answers: bool = True) -> tuple[TaskRows, ...]:
    """Return the rows of each task of a validated frame. Without answers, all codes are 0."""
    tasks, task_index = find_tasks(frame)
    parts = []
    for index, task in enumerate(tasks):
        rows = np.flatnonzero(task_index == index)
        sizes, task_frame = np.ones(len(rows), np.int64), frame
        if task.is_list:
            order, sizes = _order_list_rows(task, frame.iloc[rows])
            rows = rows[order]
        if task.is_list or len(tasks) > 1:
            task_frame = frame.iloc[rows]
        lotteries = extract_lotteries(task_frame)
        answers = (
            encode_answers(task, task_frame, lotteries) if has_answers else np.zeros(len(rows))
        )
        parts.append(TaskRows(task, rows, lotteries, answers, sizes))
    return tuple(parts)


def _order_list_rows(task: Task, frame: pd.DataFrame) -> tuple[IntArray, IntArray]:
    ids = [factorize_column(frame[name])[0] for name in ("person", LIST_ID) if name in frame]
    group, direction = group_rows(ids)[0], -1 if task.response_type == SWITCH_B_TO_A else 1
    return np.lexsort((direction * frame[LIST_ROW].to_numpy(float), group)), np.bincount(group)


def list_observations(parts: Sequence[TaskRows]) -> tuple[IntArray, IntArray]:
    """Return each observation's first row in the frame and its index in `parts`, in frame order."""
    rows = np.concatenate([np.minimum.reduceat(part.rows, part.starts) for part in parts])
    order = np.argsort(rows, kind="stable")
    return rows[order], np.arange(len(parts)).repeat([len(part) for part in parts])[order]


def merge_observations(arrays: Iterable[np.ndarray], task: IntArray) -> FloatArray:
    """Merge one array for each task into the order of `task`, each observation's task index."""
    merged = np.empty(len(task))
    for index, array in enumerate(arrays):
        merged[task == index] = array
    return merged


def compute_sort_keys(parts: Sequence[TaskRows]) -> tuple[np.ndarray, ...]:
    """Return the observations' keys for `np.lexsort`. They do not depend on the rows' order."""
    task = list_observations(parts)[1]
    answers = merge_observations((part.answer_index for part in parts), task)
    return answers, merge_observations((part.problem_index for part in parts), task), task


def compute_answer_widths(parts: Sequence[TaskRows], task: IntArray) -> FloatArray:
    """Return the factors that turn the observations' likelihoods into probabilities.

    A certainty equivalent inside its range has a density, which stands for 5% of that range.
    """
    widths = (np.where(part.answers % 1 > 0, _DENSITY_WIDTH, 1.0)[part.starts] for part in parts)
    return merge_observations(widths, task)


def pool_design_pairs(parts: Sequence[TaskRows]) -> Lotteries:
    """Return the binary problems that stand for all tasks in identification and scaling.

    If any task has menus, the pairs carry the reference points of the menus that they come from.
    """
    designs = [part.build_design_pairs() for part in parts]
    if any(part.lotteries.outcomes.shape[1] > 2 for part in parts):
        for index, lotteries in enumerate(part.lotteries for part in parts):
            is_menu = lotteries.outcomes.shape[1] > 2
            menus = lotteries.select_rows(lotteries.distinct_rows) if is_menu else designs[index]
            designs[index] = assign_menu_references(designs[index], menus)
    return Lotteries.concatenate(designs)
