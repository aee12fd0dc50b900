"""One person's log-likelihood under one theory and response, for `LANE_COUNT` parameter vectors.

The kernel is compiled from the theory's PyTensor formulas, and its loops hold no formula of any
theory. Each SIMD lane has one parameter vector, so the data are scalars. Utility and weighting are
evaluated on a cell's distinct outcomes and tail probabilities only.
"""

import sys
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numba import types

from custom_ops.jit import lanes
from custom_ops.jit.formula import Formula, compile_formula
from custom_ops.jit.lanes import (
    LANE_COUNT,
    Lanes,
    LanesArray,
    convert_to_lanes,
    multiply_add,
    select_less,
    view_lanes,
)
from custom_ops.jit.native import (
    call_address,
    compile_callback,
    compute_fingerprint,
    get_record_address,
    jit_inline,
    jit_kernel,
    jit_view,
    synchronize_calls,
    view_address,
)
from ppl_models.arrays import FloatArray, Record
from ppl_models.choice.likelihood import calling
from ppl_models.choice.likelihood.calling import LOG_LIKELIHOOD_BY_ROW, PERSON, TABLE, TOTAL
from ppl_models.choice.model.latent_class import LatentClass
from ppl_models.errors import DataError
from ppl_models.responses.base import Response
from ppl_models.theories.base import RankDependent
from ppl_models.theories.custom import get_formula_text
from ppl_models.theories.option import Option, OptionLayout

# One outcome of one option, as rows of the cell's tables of outcomes and of tail probabilities.
TERM = np.dtype([(name, np.uint32) for name in ("outcome", "inclusive_tail", "exclusive_tail")])
_TERM_BYTES, _LANES_BYTES = TERM.itemsize, 8 * LANE_COUNT
_SIGNATURE = types.float64(*[types.intp] * 5)
# A person's rows that have the same covariates, and so the same parameter values.
# `trials` has the formula's rows, `answers` the data's, and `sizes` one for each observation. `a`
# and `b` have the terms of two options. With any other number, `a` has those of all.
_CELL_TABLES = ("design", "outcomes", "tails", "a", "b", "trials", "answers", "sizes")
CELL = np.dtype([(name, TABLE) for name in _CELL_TABLES])


@dataclass(frozen=True)
class TheoryFormulas:
    """The formulas of one class's kernel. Its tables must hold their features.

    `link` gives `value_count` values: the response's arguments, then the theory's parameters.
    `predictors` gives `predictor_count` outputs for a row of `option_count` options.
    """

    link: Formula
    predictors: Formula
    utility: Formula | None
    weight: Formula | None
    has_loss_weight: bool
    parameter_count: int
    value_count: int
    option_count: int
    predictor_count: int


_FORMULAS: dict[Any, TheoryFormulas] = {}
_KERNELS: dict[str, Any] = {}


@synchronize_calls
def compile_formulas(
    latent_class: LatentClass, layout: OptionLayout, option_count: int
) -> TheoryFormulas:
    """Compile a class with one task. The result serves any fixed values."""
    theory = latent_class.theory
    assumptions = tuple(latent_class.fixed), latent_class.shared, latent_class.shares_in_data_units
    key = get_formula_text(theory), assumptions, layout, option_count, latent_class.response
    if key not in _FORMULAS:
        try:
            _FORMULAS[key] = _build_formulas(latent_class, layout, option_count)
        except NotImplementedError as error:
            raise DataError(f"The theory {theory.name} cannot be compiled: {error}.") from error
    return _FORMULAS[key]


def _build_formulas(
    latent_class: LatentClass, layout: OptionLayout, option_count: int
) -> TheoryFormulas:
    theory, scale = latent_class.theory, pt.dscalar()
    constants = {name: pt.dscalar() for name in latent_class.fixed}
    latent = [pt.dscalar() for _ in latent_class.free_parameters]
    linked = replace(latent_class, fixed=constants).compute_model_values(latent, scale)
    values = {parameter.name: pt.dscalar() for parameter in theory.parameters}
    outputs = [*latent_class.compute_response_arguments(linked), *(linked[name] for name in values)]
    outputs = [pt.as_tensor(output, dtype="float64") for output in outputs]
    arguments = [*(pt.dscalar() for _ in outputs[len(values) :]), *values.values()]
    link = compile_formula(outputs, latent, [scale, *constants.values()])

    sums = pt.dscalars(max(option_count, 2))
    columns = [pt.dscalars(layout.column_count) for _ in range(option_count)]
    options = [
        Option.from_columns(data, total, layout) for data, total in zip(columns, sums, strict=False)
    ]
    outputs = latent_class.response.compute_predictors(theory, options, values)
    predictors = compile_formula(outputs, [*sums, *arguments], list(chain(*columns)))
    counts = len(latent), len(arguments), option_count, len(outputs)
    if not (isinstance(theory, RankDependent) and theory.has_weighted_utility):
        return TheoryFormulas(link, predictors, None, None, False, *counts)
    x, p = pt.dscalar(), pt.dscalar()
    utility = compile_formula([theory.utility(x, values)], arguments, [x])
    weight = compile_formula([theory.compute_signed_weight(p, values)], arguments, [p])
    has_loss_weight = theory.loss_weight(p, values) is not None
    return TheoryFormulas(link, predictors, utility, weight, has_loss_weight, *counts)


@synchronize_calls
def compile_kernel(formulas: TheoryFormulas, response: Response, dtype: type) -> int:
    """Return the address of a kernel that computes in `dtype`."""
    parts = formulas.link, formulas.predictors, formulas.utility, formulas.weight
    modules = calling, lanes, sys.modules[type(response).__module__], sys.modules[__name__]
    keys = [formula.key for formula in parts if formula]
    key = compute_fingerprint(
        *keys, repr((response, formulas.option_count)), dtype.__name__, *modules
    )
    if key not in _KERNELS:
        _KERNELS[key] = compile_callback(_build_kernel(formulas, response, dtype), _SIGNATURE, key)
    return _KERNELS[key].address


@jit_kernel
def _evaluate_tasks(
    person_address: int, input_address: int, work_address: int, output_address: int, mode: int
) -> float:
    """The kernel of a person with several tasks, whose `cells` are a `PERSON` record for each."""
    person = view_address(person_address, 1, PERSON)[0]
    output, total = _view_lanes_at(output_address, 1, np.float64), convert_to_lanes(0, np.float64)
    for task in view_address(person.cells, person.cell_count, PERSON):
        call_address(
            task.kernel,
            (get_record_address(task), input_address, work_address, output_address, mode),
        )
        if mode == TOTAL:
            total += output[0]
        else:
            output_address += task.row_count * _LANES_BYTES
    if mode == TOTAL:
        output[0] = total
    return 0.0


@synchronize_calls
def compile_task_sum() -> int:
    """Return the address of the kernel that joins tasks. It has no mode `LOG_ODDS_BY_ROW`."""
    key = compute_fingerprint("tasks", calling, lanes, sys.modules[__name__])
    if key not in _KERNELS:
        _KERNELS[key] = compile_callback(_evaluate_tasks, _SIGNATURE, key)
    return _KERNELS[key].address


@jit_view
def _view_table(table: Record, dtype: Any) -> FloatArray:
    return view_address(table.address, (table.feature_count, table.stride), dtype)


@jit_view
def _view_lanes_at(address: int, count: int, dtype: Any) -> LanesArray:
    return view_lanes(view_address(address, count * LANE_COUNT, dtype))


@jit_inline
def _sum_terms(
    terms: Record, row: int, width: int, utilities: LanesArray, weights: LanesArray, total: Lanes
) -> Lanes:
    """Add the rank-dependent sum of one option, whose rows have `width` terms each, to `total`."""
    for term in view_address(terms.address + row * width * _TERM_BYTES, width, TERM):
        decision_weight = weights[term.inclusive_tail] - weights[term.exclusive_tail]
        total = multiply_add(decision_weight, utilities[term.outcome], total)
    return total


def _build_kernel(formulas: TheoryFormulas, response: Response, dtype: type) -> Any:
    parameter_count, is_rank_dependent = formulas.parameter_count, formulas.utility is not None
    option_count, predictor_count = formulas.option_count, formulas.predictor_count
    is_wide, value_count = option_count > 2, formulas.value_count
    has_values = value_count > 0
    evaluate_link, evaluate_predictors = formulas.link.evaluate, formulas.predictors.evaluate
    evaluate_utility: Any = formulas.utility and formulas.utility.evaluate
    evaluate_weight: Any = formulas.weight and formulas.weight.evaluate
    sum_log_likelihood = response.build_kernel()

    @jit_kernel
    def evaluate_cells(
        person_address: int, input_address: int, work_address: int, output_address: int, mode: int
    ) -> float:
        person = view_address(person_address, 1, PERSON)[0]
        output = _view_lanes_at(output_address, person.row_count, np.float64)
        work, zero = (
            _view_lanes_at(work_address, person.work_size, dtype),
            convert_to_lanes(0, dtype),
        )
        total, first_row = convert_to_lanes(0, np.float64), 0
        for cell in view_address(person.cells, person.cell_count, CELL):
            row_count, coefficient_count = cell.trials.row_count, cell.design.feature_count
            coefficients = _view_lanes_at(input_address, coefficient_count, np.float64)
            targets = view_address(person.targets, coefficient_count, np.uintp)
            design = _view_table(cell.design, np.float64)
            for index in range(parameter_count):
                work[index] = zero
            for index in range(coefficient_count):
                work[targets[index]] += convert_to_lanes(
                    coefficients[index] * design[index, 0], dtype
                )
            values = evaluate_link(work, _view_table(person.constants, dtype), 0)

            predictors = work[: row_count * predictor_count]
            utilities = work[len(predictors) :]
            weights = utilities[cell.outcomes.row_count :]
            if is_rank_dependent:
                outcomes, tails = _view_table(cell.outcomes, dtype), _view_table(cell.tails, dtype)
                for row in range(cell.outcomes.row_count):
                    utilities[row] = evaluate_utility(values, outcomes, row)[0]
                for row in range(cell.tails.row_count):
                    weights[row] = evaluate_weight(values, tails, row)[0]
            trials = _view_table(cell.trials, dtype)
            inputs = weights[cell.tails.row_count :]
            if is_wide and has_values:
                for index in range(value_count):
                    inputs[option_count + index] = values[index]
            for row in range(row_count):
                if is_wide:
                    for option in range(option_count * is_rank_dependent):
                        inputs[option] = _sum_terms(
                            cell.a,
                            row * option_count + option,
                            cell.a.feature_count,
                            utilities,
                            weights,
                            zero,
                        )
                    outputs = evaluate_predictors(inputs, trials, row)
                else:
                    sum_a = sum_b = zero
                    if is_rank_dependent:
                        sum_a = _sum_terms(
                            cell.a, row, cell.a.feature_count, utilities, weights, zero
                        )
                        sum_b = _sum_terms(
                            cell.b, row, cell.b.feature_count, utilities, weights, zero
                        )
                    outputs = evaluate_predictors((sum_a, sum_b) + values, trials, row)  # noqa: RUF005
                for index in range(predictor_count):
                    predictors[row * predictor_count + index] = outputs[index]

            answers = view_address(cell.answers.address, cell.answers.row_count, dtype)
            sizes = view_address(cell.sizes.address, cell.sizes.row_count, np.int64)
            scratch = _view_lanes_at(work_address, person.work_size, np.float64)[len(predictors) :]
            if mode == TOTAL:
                total += sum_log_likelihood(predictors, answers, sizes, values, scratch)
                continue
            for index in range(len(predictors)):
                # Far in a population's tail both utilities overflow, and neither is larger.
                z = predictors[index]
                predictors[index] = select_less(z, 0, z, select_less(0, z, z, zero))
            if mode != LOG_LIKELIHOOD_BY_ROW:
                for index in range(len(predictors)):
                    output[first_row + index] = convert_to_lanes(predictors[index], np.float64)
                first_row += len(predictors)
                continue
            start, width = 0, len(predictors) // len(answers)
            for index in range(len(sizes)):
                stop = start + sizes[index]
                term = sum_log_likelihood(
                    predictors[start * width : stop * width],
                    answers[start:stop],
                    sizes[index : index + 1],
                    values,
                    scratch,
                )
                output[first_row + index], start = select_less(term, np.inf, term, -np.inf), stop
            first_row += len(sizes)
        if mode == TOTAL:
            output[0] = select_less(total, np.inf, total, -np.inf)
        return 0.0

    return evaluate_cells
