"""Arrange people's trials in the tables that a kernel reads."""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from custom_ops.jit import lanes, simd
from custom_ops.jit.lanes import LANE_COUNT, compute_exp, view_lanes
from custom_ops.jit.native import (
    compile_entry_point,
    compute_fingerprint,
    jit_kernel,
    synchronize_calls,
)
from ppl_models.arrays import BoolArray, FloatArray, IntArray, Record, Records
from ppl_models.choice.likelihood import calling
from ppl_models.choice.likelihood.calling import (
    LOG_LIKELIHOOD_BY_ROW,
    LOG_ODDS_BY_ROW,
    PERSON,
    TOTAL,
    evaluate_person,
)
from ppl_models.choice.likelihood.kernel import (
    CELL,
    TERM,
    TheoryFormulas,
    compile_formulas,
    compile_kernel,
    compile_task_sum,
)
from ppl_models.choice.model.latent_class import LatentClass
from ppl_models.choice.model.specification import Specification
from ppl_models.choice.model.trials import Trials
from ppl_models.data.groups import index_distinct_rows
from ppl_models.data.lotteries import Lotteries
from ppl_models.theories.base import compute_signed_tails
from ppl_models.theories.option import OptionLayout, compute_option_columns


class Likelihood:
    """One class's likelihood of each person's answers.

    Parameters
    ----------
    design, targets
        A row's latent parameter k is the sum of `design[row, j]` times coefficient j, over the j
        with `targets[j] == k`. By default these are the class's coefficients, as in `Population`.
    dtype
        The precision in which the kernel computes.

    Attributes
    ----------
    records
        Each person's record for `evaluate_person`. They are valid while this object is referenced.
    """

    def __init__(
        self,
        spec: Specification,
        class_index: int,
        trials: Trials,
        *,
        design: FloatArray | None = None,
        targets: IntArray | None = None,
        dtype: type = np.float64,
    ) -> None:
        latent_class, self._dtype = spec.classes[class_index], dtype
        if design is None or targets is None:
            design = latent_class.build_coefficient_design(trials.design.effects[class_index])
            targets = latent_class.coefficient_targets
        self._coefficient_count = len(targets)
        self._arrays: list[Any] = []
        if len(trials.parts) == 1:
            self._build_cells(latent_class, spec.scale, trials, design, targets)
        else:
            build = partial(Likelihood, spec, class_index, targets=targets, dtype=dtype)
            self._join_tasks(trials, design, build)
        self._first_rows = self.records["row_count"].cumsum() - self.records["row_count"]

    def _build_cells(
        self,
        latent_class: LatentClass,
        scale: float,
        trials: Trials,
        design: FloatArray,
        targets: IntArray,
    ) -> None:
        (part,) = trials.parts
        latent_class, sources = latent_class.select_task(part.task)
        # The coefficients of another task's parameters add 0 to the first parameter.
        is_source = np.asarray(targets)[:, None] == sources
        design = design * is_source.any(axis=1)
        task_targets = (is_source @ np.arange(len(sources))).astype(np.uintp)
        cell = _index_cells(trials.person, design)
        # A fixed order of summation makes the draws independent of the order of the rows.
        self._order = np.lexsort((part.answer_index, part.problem_index, cell))
        first_rows, cell = np.unique(cell, return_index=True)[1], cell[self._order]
        rows, sizes = part.find_rows(self._order), part.sizes[self._order]
        lotteries = latent_class.arrange_lotteries(part.lotteries, scale)
        repeats, option_count = len(lotteries) // len(rows), lotteries.outcomes.shape[1]
        lotteries = lotteries.select_rows((rows[:, None] * repeats + np.arange(repeats)).ravel())
        formulas = compile_formulas(
            latent_class, OptionLayout.from_lotteries(lotteries), option_count
        )

        row_counts = np.bincount(cell.repeat(sizes))
        cells = self._build_lottery_tables(formulas, lotteries, row_counts * repeats)
        self._attach_table(cells["answers"], part.answers[None, rows], row_counts)
        self._attach_table(cells["sizes"], sizes[None], np.bincount(cell), np.int64)
        self._attach_table(cells["design"], design[first_rows].T, row_counts * 0 + 1, np.float64)

        self.predictor_width = repeats * formulas.predictor_count
        self._predictor_counts = (
            np.bincount(trials.person.repeat(part.sizes)) * self.predictor_width
        )
        kernel = compile_kernel(formulas, latent_class.response, self._dtype)
        self._build_records(kernel, cells, trials.person[first_rows], trials.person)
        self._arrays += [cells, task_targets]
        self.records["targets"] = task_targets.ctypes.data
        table_sizes = cells["outcomes"]["row_count"] + cells["tails"]["row_count"]
        table_sizes += row_counts * self.predictor_width
        scratch_size = max(2 * sizes.max() + 4, option_count + formulas.value_count)
        self.records["work_size"] = table_sizes.max() + formulas.parameter_count + scratch_size
        constants = formulas.link.compute_features(scale, *latent_class.fixed.values())
        self._attach_table(self.records["constants"], constants, 0 * self.records["row_count"])

    def _join_tasks(
        self, trials: Trials, design: FloatArray, build: Callable[..., Likelihood]
    ) -> None:
        """Give each person a record whose cells are their records in the tasks that they did."""
        likelihoods, owners, orders = [], [], []
        for rows, task_trials in trials.iterate_tasks():
            people, person = np.unique(task_trials.person, return_inverse=True)
            likelihoods.append(build(replace(task_trials, person=person), design=design[rows]))
            owners.append(people)
            orders.append(rows[likelihoods[-1]._order])
        owner, order = np.concatenate(owners), np.concatenate(orders)
        cells = np.concatenate([task.records for task in likelihoods])[owner.argsort(kind="stable")]
        self._order = order[trials.person[order].argsort(kind="stable")]
        self._arrays += [cells, likelihoods]
        self._build_records(compile_task_sum(), cells, owner, trials.person)
        self.records["work_size"] = cells["work_size"].max()

    def _build_records(
        self, kernel: int, cells: Records, owner: IntArray, person: IntArray
    ) -> None:
        """`owner` is the person of each of `cells`, and `person` that of each observation."""
        row_counts, cell_counts = np.bincount(person), np.bincount(owner)
        self.records = records = np.zeros(len(row_counts), PERSON)
        records["kernel"] = kernel
        records["cells"] = cells.ctypes.data + cells.itemsize * (cell_counts.cumsum() - cell_counts)
        records["cell_count"], records["row_count"] = cell_counts, row_counts

    def get_rows(self, person: int) -> IntArray:
        """Return the person's observations, in the order of the results by row."""
        return self._order[self._first_rows[person] :][: self.records["row_count"][person]]

    def compute_log_odds(
        self,
        person: int,
        coefficients: FloatArray,
        draws: IntArray | None = None,
        *,
        applies_sigmoid: bool = False,
    ) -> FloatArray:
        """Return one task's `(draw, row * predictor_width)` predictors, as the log odds of a.

        `draws` selects rows of `coefficients` without a copy. `applies_sigmoid` returns `expit` of
        the predictors, which SIMD instructions compute several times faster than SciPy.
        """
        size = self._predictor_counts[person]
        return self._evaluate(person, coefficients, draws, LOG_ODDS_BY_ROW, size, applies_sigmoid)

    def compute_log_likelihoods(
        self, person: int, coefficients: FloatArray, draws: IntArray | None = None
    ) -> FloatArray:
        """Return the `(draw, observation)` log-likelihoods, from `(draw, coefficient)` values."""
        size = self.records["row_count"][person]
        return self._evaluate(person, coefficients, draws, LOG_LIKELIHOOD_BY_ROW, size)

    def compute_total(self, person: int, coefficients: FloatArray) -> FloatArray:
        """Return the `(draw,)` log-likelihood of all the person's answers."""
        return self._evaluate(person, coefficients, None, TOTAL, 1)[:, 0]

    def _evaluate(
        self,
        person: int,
        coefficients: FloatArray,
        draws: IntArray | None,
        mode: int,
        size: int,
        applies_sigmoid: bool = False,
    ) -> FloatArray:
        """Return `(draw, size)` values, in which the draws are contiguous."""
        draws = np.arange(len(coefficients)) if draws is None else draws
        draw_count, coefficient_count = len(draws), coefficients.shape[1]
        if coefficient_count != self._coefficient_count:
            raise ValueError(
                f"Expected {self._coefficient_count} coefficients: {coefficients.shape}."
            )
        result = np.empty((size, draw_count + -draw_count % LANE_COUNT))
        sizes = coefficient_count, self.records["work_size"][person], size
        buffers = (np.zeros(count * LANE_COUNT) for count in sizes)
        coefficients = np.require(coefficients, float, ["C_CONTIGUOUS", "WRITEABLE"])
        _compile_evaluation()(
            self.records, person, coefficients, draws, mode, applies_sigmoid, result, *buffers
        )
        return result[:, :draw_count].T

    def _build_lottery_tables(
        self, formulas: TheoryFormulas, lotteries: Lotteries, row_counts: IntArray
    ) -> Records:
        """Return cells that have consecutive ranges of `lotteries`, of `row_counts` rows each.

        Cells with the same lotteries point at the same tables, which then stay in the CPU's cache.
        """
        source, is_first = _factorize_ranges(lotteries, row_counts)
        lotteries = lotteries.select_rows(np.flatnonzero(is_first.repeat(row_counts)))
        cells, row_counts = np.zeros(is_first.sum(), CELL), row_counts[is_first]
        columns = compute_option_columns(lotteries).reshape(-1, len(lotteries))
        features = formulas.predictors.compute_features(*columns)
        self._attach_table(cells["trials"], features, row_counts)
        if formulas.utility:
            self._attach_terms(cells, formulas, lotteries, np.arange(len(cells)).repeat(row_counts))
        return cells[source]

    def _attach_terms(
        self, cells: Records, formulas: Any, lotteries: Lotteries, cell: IntArray
    ) -> None:
        # Possible outcomes come first. The others become terms with a decision weight of 0.
        order = np.argsort(lotteries.probabilities == 0, axis=-1, kind="stable")
        outcomes, probabilities, *tails = (
            np.take_along_axis(array, order, axis=-1)
            for array in (
                lotteries.outcomes,
                lotteries.probabilities,
                *compute_signed_tails(lotteries),
            )
        )
        is_possible = probabilities > 0
        owner = np.broadcast_to(cell[:, None, None], is_possible.shape)[is_possible]
        terms = np.zeros(is_possible.shape, TERM)

        distinct, counts, terms["outcome"][is_possible] = _factorize_by_cell(
            outcomes[is_possible], owner
        )
        terms["outcome"] = np.where(is_possible, terms["outcome"], terms["outcome"][..., :1])
        self._attach_table(cells["outcomes"], formulas.utility.compute_features(distinct), counts)

        all_tails = np.concatenate([tail[is_possible] for tail in tails])
        all_tails = all_tails if formulas.has_loss_weight else np.abs(all_tails)
        distinct, counts, indices = _factorize_by_cell(all_tails, np.tile(owner, 2))
        terms["inclusive_tail"][is_possible], terms["exclusive_tail"][is_possible] = np.split(
            indices, 2
        )
        self._attach_table(cells["tails"], formulas.weight.compute_features(distinct), counts)

        counts, row_counts = is_possible.sum(axis=-1), np.bincount(cell)
        groups = (
            {"a": [0], "b": [1]} if counts.shape[1] == 2 else {"a": list(range(counts.shape[1]))}
        )
        for name, options in groups.items():
            width = counts[:, options].max()
            option_terms = terms[:, options, :width].reshape(1, -1)
            self._attach_table(cells[name], option_terms, width * len(options) * row_counts, TERM)
            cells[name]["feature_count"] = width

    def _attach_table(
        self, tables: Records, features: Any, row_counts: IntArray, dtype: Any = None
    ) -> None:
        """Point `tables` at consecutive ranges of the columns of a `(feature, row)` array."""
        with np.errstate(over="ignore"):
            array = np.ascontiguousarray(features, dtype or self._dtype)
        self._arrays.append(array)
        tables["address"] = array.ctypes.data + array.itemsize * (row_counts.cumsum() - row_counts)
        tables["feature_count"], tables["stride"] = array.shape
        tables["row_count"] = row_counts


def build_class_likelihoods(spec: Specification, trials: Trials) -> list[Likelihood]:
    return [Likelihood(spec, class_index, trials) for class_index in range(len(spec.classes))]


def _index_cells(person: IntArray, design: FloatArray) -> IntArray:
    """Number the distinct pairs of a person and a row of `design`, in order of the person."""
    varying_columns = design[:, np.ptp(design, axis=0) > 0]
    return index_distinct_rows(person, varying_columns)[1] if varying_columns.size else person


def _factorize_ranges(lotteries: Lotteries, row_counts: IntArray) -> tuple[IntArray, BoolArray]:
    """Number the distinct ranges of rows in order of appearance, and mark each one's first."""
    rows = np.hstack([array.reshape(len(lotteries), -1) for array in lotteries.iterate_arrays()])
    bounds = pairwise(np.concatenate([[0], row_counts.cumsum()]).tolist())
    keys = pd.Series([rows[start:stop].tobytes() for start, stop in bounds])
    return pd.factorize(keys)[0], ~keys.duplicated().to_numpy()


def _factorize_by_cell(values: FloatArray, cell: IntArray) -> tuple[FloatArray, IntArray, IntArray]:
    """Return the cells' distinct values, their counts, and each value's index in its cell."""
    codes, unique = pd.factorize(values)
    indices, pairs = pd.factorize(cell * len(unique) + codes, sort=True)
    counts = np.bincount(pairs // len(unique))
    return unique[pairs % len(unique)], counts, indices - (counts.cumsum() - counts)[cell]


@jit_kernel
def _evaluate_draws(
    records: Records,
    person: int,
    coefficients: FloatArray,
    draws: IntArray,
    mode: int,
    applies_sigmoid: bool,
    result: FloatArray,
    lane_input: FloatArray,
    work: FloatArray,
    lane_output: FloatArray,
) -> None:
    """Fill `result`, which is `(output, draw)` with the draws padded to whole lanes."""
    record: Record = records[person]
    outputs, result_lanes = view_lanes(lane_output), view_lanes(result)
    for start in range(0, len(draws), LANE_COUNT):
        for lane in range(min(LANE_COUNT, len(draws) - start)):
            draw = np.uintp(draws[start + lane])
            for index in range(coefficients.shape[1]):
                lane_input[np.uintp(index * LANE_COUNT + lane)] = coefficients[draw, index]
        evaluate_person(record, lane_input, work, lane_output, mode)
        for row in range(len(result)):
            value = outputs[row]
            if applies_sigmoid:
                value = 1 / (1 + compute_exp(-value))
            result_lanes[row, start // LANE_COUNT] = value


@synchronize_calls
@cache
def _compile_evaluation() -> Any:
    key = compute_fingerprint(calling, lanes, simd, sys.modules[__name__])
    return compile_entry_point(_evaluate_draws, key)
