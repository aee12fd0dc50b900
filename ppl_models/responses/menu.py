"""A choice of one option from several. An allocation is a menu over a grid."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.basic import equal_computations
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable
from scipy.special import softmax

from custom_ops.jit.lanes import (
    Lanes,
    LanesArray,
    compute_exp,
    compute_log,
    compute_maximum,
    convert_to_lanes,
)
from custom_ops.jit.native import jit_kernel, synchronize_calls
from ppl_models.arrays import FloatArray
from ppl_models.data.lotteries import Lotteries
from ppl_models.errors import DataError
from ppl_models.responses.base import Prepare, Response
from ppl_models.theories.base import Theory, Values
from ppl_models.theories.option import Option, OptionLayout

# The product of this many sums of at most 702 terms, each at most 1, is finite in float32.
_ROWS_PER_LOGARITHM = 12


@jit_kernel
def _sum_log_likelihood(
    logits: LanesArray, answers: FloatArray, _sizes: Any, _arguments: Any, _scratch: Any
) -> Lanes:
    width, total = len(logits) // len(answers), convert_to_lanes(0, np.float64)
    for start in range(0, len(answers), _ROWS_PER_LOGARITHM):
        linear_part = convert_to_lanes(0, answers.dtype)
        product = linear_part + 1
        for row in range(start, min(start + _ROWS_PER_LOGARITHM, len(answers))):
            first = row * width
            largest = chosen = logits[np.uintp(first + int(answers[row]))]
            for index in range(first, first + width):
                largest = compute_maximum(largest, logits[np.uintp(index)])
            denominator = convert_to_lanes(0, answers.dtype)
            for index in range(first, first + width):
                denominator += compute_exp(logits[np.uintp(index)] - largest)
            linear_part += chosen - largest
            product *= denominator
        total += convert_to_lanes(linear_part - compute_log(product), np.float64)
    return total


class MenuChoice(Response):
    """A softmax of the theory's logits, which are -inf for an option that is not offered."""

    def validate_theory(self, theory: Theory) -> None:
        if theory.is_pairwise:
            raise DataError(
                f"{theory.label} gives the log odds of one option against another, so it is not "
                "defined for menus of three or more options, or for allocations. Use a theory "
                "with a value for each option, and choice='logit' or 'contextual'."
            )

    def arrange_lotteries(
        self, theory: Theory, lotteries: Lotteries, prepare: Prepare
    ) -> Lotteries:
        """Give each option a row if its logit ignores the others, so that the formula is short."""
        prepared = prepare(lotteries)
        return prepared.flatten_options() if _is_separable(theory, prepared) else prepared

    def compute_predictors(
        self, theory: Theory, options: Sequence[Option], values: Values
    ) -> list[TensorVariable]:
        logits = zip(options, theory.compute_logits(options, values), strict=True)
        return [pt.switch(option.is_offered, logit, -np.inf) for option, logit in logits]

    def build_kernel(self) -> Any:
        return _sum_log_likelihood

    def compute_log_likelihood(
        self, answers: Any, predictors: Any, exists: Any, *arguments: Any
    ) -> TensorVariable:
        is_chosen = pt.eq(answers, pt.arange(predictors.shape[-1]))
        return pt.switch(is_chosen, pt.special.log_softmax(predictors, axis=-1), 0.0).sum(axis=-1)

    def compute_probabilities(
        self, predictors: FloatArray, exists: FloatArray, *arguments: FloatArray
    ) -> FloatArray:
        return softmax(np.minimum(predictors, np.finfo(float).max / 2), axis=-1)[..., None, :]


@synchronize_calls
def _is_separable(theory: Theory, lotteries: Lotteries) -> bool:
    """Return whether every option's logit is one function of that option alone."""
    layout = OptionLayout.from_lotteries(lotteries)
    inputs = [pt.dscalars(1 + layout.column_count) for _ in range(lotteries.outcomes.shape[1])]
    options = [Option.from_columns(columns, total, layout) for total, *columns in inputs]
    values = {parameter.name: pt.dscalar() for parameter in theory.parameters}
    logits = [pt.as_tensor(logit) for logit in theory.compute_logits(options, values)]
    if not set(ancestors(logits[:1])).isdisjoint(x for others in inputs[1:] for x in others):
        return False
    alone = pt.as_tensor(theory.compute_logits(options[:1], values)[0])
    return all(
        equal_computations([alone], [logit], inputs[0], option_inputs)
        for logit, option_inputs in zip(logits, inputs, strict=True)
    )
