"""Evaluate a theory's formulas with NumPy, for many sets of lotteries and parameter values."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pytensor.tensor import TensorVariable

from custom_ops.jit.formula import INTERPRETED
from custom_ops.jit.native import synchronize_calls
from ppl_models.arrays import FloatArray
from ppl_models.data.lotteries import Lotteries
from ppl_models.theories.base import Theory, Values, compute_signed_tails
from ppl_models.theories.option import Option, OptionLayout, compute_option_columns

type MenuFormula = Callable[[Sequence[Option], Values], Sequence[TensorVariable]]


class MenuEvaluator:
    """Evaluates `formula(options, values)` of `theory`. It compiles once for each array layout."""

    def __init__(self, theory: Theory, formula: MenuFormula) -> None:
        self._theory, self._formula = theory, formula
        self._functions: dict[Any, Any] = {}

    @synchronize_calls
    def evaluate_rows(self, values: Mapping[str, ArrayLike], lotteries: Lotteries) -> FloatArray:
        """Return `(output, row)` results, from prepared `lotteries` and values for each row."""
        key = OptionLayout.from_lotteries(lotteries), lotteries.outcomes.shape[1]
        if key not in self._functions:
            self._functions[key] = self._compile_function(*key)
        arrays = [compute_option_columns(lotteries)]
        if self._theory.has_weighted_utility:
            arrays += [tail.T for tail in compute_signed_tails(lotteries)]
        arrays += [
            np.broadcast_to(np.asarray(values[parameter.name], float), len(lotteries))
            for parameter in self._theory.parameters
        ]
        with np.errstate(all="ignore"):
            outputs = self._functions[key](*arrays)
        return np.array([np.broadcast_to(output, len(lotteries)) for output in outputs])

    def _compile_function(self, layout: OptionLayout, option_count: int) -> Any:
        columns = pt.dtensor3()
        tails = [pt.dtensor3() for _ in range(2 * self._theory.has_weighted_utility)]
        values = {parameter.name: pt.dvector() for parameter in self._theory.parameters}
        options = self._theory.assemble_options(values, columns, tails, layout, option_count)
        return pytensor.function(
            [columns, *tails, *values.values()],
            [pt.as_tensor(output) for output in self._formula(options, values)],
            mode=INTERPRETED,
            on_unused_input="ignore",
        )
