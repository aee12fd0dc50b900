"""Answers as the arrays that a likelihood reads."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ppl_models.arrays import FloatArray, IntArray
from ppl_models.data.lotteries import Lotteries
from ppl_models.data.task_rows import (
    TaskRows,
    list_observations,
    merge_observations,
    pool_design_pairs,
)
from ppl_models.errors import DataError


def compute_person_means(matrix: FloatArray, person: IntArray) -> FloatArray:
    """Each person's mean row. A column that is constant for them stays exact."""
    counts = np.bincount(person)
    # Sorted, so that the order of the rows does not change the rounding.
    order, starts = np.lexsort((*matrix.T, person)), counts.cumsum() - counts
    first = matrix[order[starts]]
    return first + np.add.reduceat((matrix - first[person])[order], starts) / counts[:, None]


@dataclass(frozen=True, eq=False)
class DesignMatrices:
    """The centred and scaled columns of a model's formulas. Without formulas they have none.

    Attributes
    ----------
    effects
        For each class, `(row, effect)`.
    membership
        `(row, term)`, of the formula on class.
    """

    effects: tuple[FloatArray, ...]
    membership: FloatArray

    @property
    def matrices(self) -> tuple[FloatArray, ...]:
        return (*self.effects, self.membership)

    def select_rows(self, rows: IntArray | slice) -> Self:
        return self._map_matrices(lambda matrix: matrix[rows])

    def compute_person_means(self, person: IntArray) -> Self:
        return self._map_matrices(lambda matrix: compute_person_means(matrix, person))

    def _map_matrices(self, function: Callable[[FloatArray], FloatArray]) -> Self:
        return type(self)(tuple(map(function, self.effects)), function(self.membership))


@dataclass(frozen=True, eq=False)
class Trials:
    """The observations of all tasks. `person` counts from 0 without gaps.

    `task`, `person` and `design` have one row for each observation, which is a whole price list or
    one row of any other task. `task` indexes `parts`, whose observations are in the same order.
    """

    parts: tuple[TaskRows, ...]
    task: IntArray
    person: IntArray
    design: DesignMatrices

    @classmethod
    def from_rows(cls, parts: Sequence[TaskRows], person: IntArray, design: DesignMatrices) -> Self:
        """Build the trials from the `person` and the `design` of each row of the frame."""
        for part in (part for part in parts if part.task.is_list):
            first = part.rows[part.starts].repeat(part.sizes)
            if any((matrix[part.rows] != matrix[first]).any() for matrix in design.matrices):
                raise DataError(
                    "A formula uses a column that varies within a price list, but a list is one "
                    "observation. Use columns that are constant in each list."
                )
        rows, task = list_observations(parts)
        return cls(tuple(parts), task, person[rows], design.select_rows(rows))

    def __len__(self) -> int:
        return len(self.person)

    @property
    def lotteries(self) -> Lotteries:
        """The lotteries of the only task."""
        (part,) = self.parts
        return part.lotteries

    @cached_property
    def design_pairs(self) -> Lotteries:
        """Binary problems that locate the same points of indifference as the observations."""
        return pool_design_pairs(self.parts)

    def select_rows(self, rows: IntArray) -> Self:
        """Return these observations. Their people are numbered again in the same order."""
        present, task = np.unique(self.task[rows], return_inverse=True)
        parts = (
            self.parts[index].select_observations(self._part_indices[rows[task == k]])
            for k, index in enumerate(present)
        )
        person = np.unique(self.person[rows], return_inverse=True)[1]
        return type(self)(tuple(parts), task, person, self.design.select_rows(rows))

    def iterate_tasks(self) -> Iterator[tuple[IntArray, Self]]:
        """Yield each task's observations' indices, and those as trials of the same people."""
        for index, part in enumerate(self.parts):
            rows = np.flatnonzero(self.task == index)
            yield (
                rows,
                type(self)((part,), 0 * rows, self.person[rows], self.design.select_rows(rows)),
            )

    def find_row_observations(self) -> IntArray:
        """Return the index of the observation of each row of the frame."""
        observations = np.empty(sum(len(part.rows) for part in self.parts), np.int64)
        for index, part in enumerate(self.parts):
            observations[part.rows] = np.flatnonzero(self.task == index).repeat(part.sizes)
        return observations

    @cached_property
    def _part_indices(self) -> IntArray:
        """Each observation's index within its task."""
        return merge_observations((np.arange(len(p)) for p in self.parts), self.task).astype(
            np.int64
        )

    @cached_property
    def person_design(self) -> DesignMatrices:
        """Each person's mean row of the design."""
        return self.design.compute_person_means(self.person)

    def iterate_arrays(self) -> Iterator[NDArray[np.generic]]:
        yield from (array for part in self.parts for array in part.iterate_arrays())
        yield from (self.task, self.person, *self.design.matrices)
