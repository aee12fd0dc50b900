"""Each option's subjective value, for the fitted people."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pytensor
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from custom_ops.jit.formula import INTERPRETED
from custom_ops.jit.native import synchronize_calls
from ppl_models.arrays import FloatArray, IntArray
from ppl_models.choice.model.posterior import Posterior
from ppl_models.choice.model.trials import Trials
from ppl_models.data.groups import index_distinct_rows
from ppl_models.data.lotteries import Lotteries
from ppl_models.data.tasks import ALLOCATION, CERTAINTY_EQUIVALENT, OPTION_NAMES
from ppl_models.errors import DataError
from ppl_models.inference.intervals import compute_median_and_hdi
from ppl_models.theories.base import RankDependent, Theory, compute_signed_tails
from ppl_models.theories.option import Option, OptionLayout, compute_option_columns

_EVALUATIONS_PER_BATCH = 2**17


class _ValueEvaluator:
    """Evaluates rows of prepared lotteries in all draws, without repeating the data by draw.

    A cell is the rows that have the same parameter values. Utility and weighting are evaluated
    once for each of its distinct outcomes and tail probabilities.
    """

    @synchronize_calls
    def __init__(self, theory: Theory, lotteries: Lotteries) -> None:
        self._names = [parameter.name for parameter in theory.parameters]
        self._columns, layout = (
            compute_option_columns(lotteries),
            OptionLayout.from_lotteries(lotteries),
        )
        columns, cell = pt.dtensor3(), pt.lvector()
        values = {name: pt.dmatrix() for name in self._names}
        inputs = [*values.values(), columns, cell]
        self._factorized_arrays: list[FloatArray] = []

        def select_cells(cells: TensorVariable) -> dict[str, TensorVariable]:
            return {name: value[cells] for name, value in values.items()}

        def apply_to_distinct(function: Callable[..., TensorVariable], array: FloatArray) -> Any:
            """Return `function` of a `(..., row)` array, as a `(..., row, draw)` tensor."""
            x, cells, inverse = (
                pt.dvector(),
                pt.lvector(),
                pt.tensor(dtype="int64", shape=(None,) * array.ndim),
            )
            inputs.extend([x, cells, inverse])
            self._factorized_arrays.append(array)
            return function(x[:, None], select_cells(cells))[inverse]

        sums: Any = [None] * len(self._columns)
        if isinstance(theory, RankDependent) and theory.has_weighted_utility:
            tails = np.stack([tail.T for tail in compute_signed_tails(lotteries)])
            weights = apply_to_distinct(theory.compute_signed_weight, tails)
            outcomes = self._columns[:, 3 : 3 + layout.slot_count].swapaxes(0, 1)
            sums = ((weights[0] - weights[1]) * apply_to_distinct(theory.utility, outcomes)).sum(
                axis=0
            )
        options = [
            Option.from_columns(
                [columns[i, k, :, None] for k in range(layout.column_count)], sums[i], layout
            )
            for i in range(len(self._columns))
        ]
        outputs = [pt.as_tensor(x) for x in theory.compute_values(options, select_cells(cell))]
        self._function = pytensor.function(
            inputs, outputs, mode=INTERPRETED, on_unused_input="ignore"
        )

    @synchronize_calls
    def evaluate_rows(
        self, values: Mapping[str, Any], rows: IntArray, cell: IntArray, draw_count: int
    ) -> list[FloatArray]:
        """Return each option's `(row, draw)` values, from `(cell, draw)` parameter `values`."""
        shape = int(cell.max()) + 1, draw_count
        inputs = [np.broadcast_to(np.asarray(values[name], float), shape) for name in self._names]
        inputs += [self._columns[..., rows], cell]
        for array in self._factorized_arrays:
            pairs, inverse = np.unique(array[..., rows] + 1j * cell, return_inverse=True)
            inputs += [pairs.real, pairs.imag.astype(np.int64), inverse]
        with np.errstate(all="ignore"):
            return [np.broadcast_to(x, (len(rows), draw_count)) for x in self._function(*inputs)]


def build_values_table(posterior: Posterior, trials: Trials) -> pd.DataFrame:
    """Return the columns that `ChoiceFit.predict_values` adds.

    Theories measure value in different units, so a person's rows use only the draws of that
    person's most probable class.
    """
    spec, people = posterior.spec, posterior.get_people()
    if not any(latent_class.theory.has_values for latent_class in spec.classes):
        raise DataError(
            f"{spec.label} gives the odds of a choice, but no value for each option. Use predict()."
        )
    (part, *other_parts), observation = trials.parts, trials.find_row_observations()
    if other_parts or part.task.response_type == ALLOCATION:
        raise DataError("predict_values needs one task whose rows list their options.")
    is_single_option = part.task.response_type == CERTAINTY_EQUIVALENT
    has_values = [
        c.theory.has_values and not (is_single_option and c.theory.compares_options)
        for c in spec.classes
    ]
    if not any(has_values):
        raise DataError(
            f"{spec.label} values an option against the others, but a certainty equivalent has "
            "one option. Use predict() or certainty_equivalents()."
        )
    row_person, frame_lotteries = (
        trials.person[observation],
        part.lotteries.select_rows(part.rows.argsort()),
    )
    is_offered = frame_lotteries.is_offered
    summaries = np.full((*is_offered.shape, 3), np.nan)
    rows_by_person = np.split(row_person.argsort(kind="stable"), np.bincount(row_person).cumsum())
    modal_class = posterior.class_probabilities.argmax(axis=1)
    for class_index, latent_class in enumerate(spec.classes):
        if not has_values[class_index]:
            continue
        theory = latent_class.theory
        evaluator = _ValueEvaluator(
            theory, theory.prepare_unscaled_lotteries(frame_lotteries, spec.scale)
        )
        design = trials.design.effects[class_index][observation]
        row_cell = index_distinct_rows(row_person, design)[1]
        for person in np.flatnonzero(modal_class == class_index).tolist():
            is_member = people.membership[:, person] == class_index
            coefficients = people.get_coefficients(class_index, person)[is_member]
            rows = rows_by_person[person]
            batch_size = max(_EVALUATIONS_PER_BATCH // len(coefficients), 1)
            for batch in np.split(rows, range(batch_size, len(rows), batch_size)):
                _, first, cell = np.unique(row_cell[batch], return_index=True, return_inverse=True)
                latent = coefficients @ latent_class.compute_loadings(design[batch[first]])
                free = latent_class.compute_data_values(latent, spec.scale)
                values = {**latent_class.placeholder_values, **latent_class.fixed, **free}
                by_option = evaluator.evaluate_rows(values, batch, cell, len(coefficients))
                for option, draws in enumerate(by_option):
                    summaries[batch, option] = compute_median_and_hdi(draws.T).T
    summaries[~is_offered] = np.nan
    names = [
        f"value_{option}{suffix}"
        for option in OPTION_NAMES[: is_offered.shape[1]]
        for suffix in ("", "_low", "_high")
    ]
    table = pd.DataFrame(summaries.reshape(len(row_person), -1), columns=names)
    return table.assign(theory=np.array(spec.names)[modal_class[row_person]])
