"""A stated certainty equivalent, as a position in the lottery's range from 0 to 1."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numpy.random import Generator
from pytensor.tensor import TensorVariable
from scipy.special import ndtr

from custom_ops.jit.formula import compile_formula
from custom_ops.jit.lanes import Lanes, LanesArray, compute_log, compute_maximum, convert_to_lanes
from custom_ops.jit.native import jit_kernel
from ppl_models.arrays import FloatArray
from ppl_models.data.answers import compute_outcome_range
from ppl_models.data.lotteries import Lotteries
from ppl_models.errors import DataError
from ppl_models.responses.base import Prepare, Response
from ppl_models.theories.base import Theory, Values
from ppl_models.theories.baselines import Guessing
from ppl_models.theories.inversion import compute_certainty_equivalent, has_closed_form
from ppl_models.theories.option import Option
from ppl_models.theories.parameter import Parameter
from ppl_models.theories.priors import create_default_priors

NOISE = Parameter("noise", **create_default_priors(-2, 1, 0.75))
# The sure amounts between which the log odds are interpolated, as positions in the range. They
# are closer near the ends, where utility and weighting bend most.
_GRID = (1 - np.cos(np.linspace(0, np.pi, 25))) / 2
_GRID_WIDTHS = np.diff(_GRID)
# Added to each side of an interval's share, so that log odds of 0 at both ends give a half.
_TIE_BREAK = 1e-30
_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
_NO_FEATURES = np.zeros((1, 1))


def _compute_log_normal_tail(z: Any) -> TensorVariable:
    """Return log P(Z > z) for a standard normal Z, without underflow."""
    size = pt.switch(z < 0, -z, z)
    log_smaller_tail = pt.log(pt.erfcx(size * math.sqrt(0.5)) / 2) - size * size / 2
    return pt.switch(z < 0, pt.log1p(-pt.exp(log_smaller_tail)), log_smaller_tail)


class CertaintyEquivalent(Response):
    """Normal around the theory's position, with the SD `noise`, and censored at 0 and 1.

    The predictor is that position if the theory has a closed form for it. Otherwise the predictors
    are the log odds of the lottery against each amount of `_GRID`, and the position is the share
    of the range in which their linear interpolation is positive.
    """

    uses_choice_rule = False

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (NOISE,)

    def validate_theory(self, theory: Theory) -> None:
        if isinstance(theory, Guessing):
            raise DataError(
                f"{theory.label} has no certainty equivalent. Leave it out: a person who answers "
                "at random gets a large noise."
            )

    def arrange_lotteries(
        self, theory: Theory, lotteries: Lotteries, prepare: Prepare
    ) -> Lotteries:
        if has_closed_form(theory):
            return prepare(lotteries)
        low, high = compute_outcome_range(lotteries)
        amounts = np.outer(low, 1 - _GRID) + np.outer(high, _GRID)
        repeated = lotteries.select_rows(np.arange(len(lotteries)).repeat(len(_GRID)))
        pairs = repeated.pair_with_amounts(amounts.ravel())
        for column in theory.columns:  # a sure amount has no ambiguity, fee or split branch
            if column.default is not None:
                pairs.columns[column.name][:, 1] = column.default
        return prepare(pairs)

    def compute_predictors(
        self, theory: Theory, options: Sequence[Option], values: Values
    ) -> list[TensorVariable]:
        if len(options) == 2:
            return super().compute_predictors(theory, options, values)
        low, *_, high = options[0].outcomes
        return [
            (compute_certainty_equivalent(theory, options[0], values) - low) * (1 / (high - low))
        ]

    def reduce_predictors(self, predictors: Any) -> Any:
        is_tensor = isinstance(predictors, TensorVariable)
        if (predictors.type.shape if is_tensor else predictors.shape)[-1] == 1:
            return predictors
        sizes = abs(predictors) + 2 * _TIE_BREAK
        positive = (sizes + predictors) / 2
        shares = (positive[..., :-1] + positive[..., 1:]) / (sizes[..., :-1] + sizes[..., 1:])
        return (shares * _GRID_WIDTHS).sum(axis=-1, keepdims=True)

    def build_kernel(self) -> Any:
        z = pt.dscalar()
        compute_log_tail = compile_formula([_compute_log_normal_tail(z)], [z], []).evaluate

        @jit_kernel
        def sum_log_likelihood(
            predictors: LanesArray, answers: FloatArray, _sizes: Any, arguments: Any, _scratch: Any
        ) -> Lanes:
            width, precision = len(predictors) // len(answers), 1 / arguments[0]
            log_constant = compute_log(precision) - _LOG_ROOT_TWO_PI
            total = convert_to_lanes(0, np.float64)
            for row, answer in enumerate(answers):
                position = predictors[row * width] if width == 1 else 0 * precision
                for step in range(width - 1):
                    left, right = predictors[row * width + step], predictors[row * width + step + 1]
                    positive = compute_maximum(left, 0) + compute_maximum(right, 0) + 2 * _TIE_BREAK
                    size = abs(left) + abs(right) + 4 * _TIE_BREAK
                    position += positive / size * _GRID_WIDTHS[step]
                error = (answer - position) * precision
                if 0 < answer < 1:
                    term = log_constant - 0.5 * error * error
                else:
                    term = compute_log_tail((error if answer else -error,), _NO_FEATURES, 0)[0]
                total += convert_to_lanes(term, np.float64)
            return total

        return sum_log_likelihood

    def compute_log_likelihood(
        self, answers: Any, predictors: Any, exists: Any, *arguments: Any
    ) -> TensorVariable:
        answer, (noise,) = answers[..., 0], arguments
        error = (answer - predictors[..., 0]) / noise
        log_density = -0.5 * error**2 - pt.log(noise) - _LOG_ROOT_TWO_PI
        log_tail = _compute_log_normal_tail(pt.switch(answer > 0, error, -error))
        return pt.switch((answer > 0) & (answer < 1), log_density, log_tail)

    def compute_probabilities(
        self, predictors: FloatArray, exists: FloatArray, *arguments: FloatArray
    ) -> FloatArray:
        """Return 1 - m and m, where m is the mean of the censored distribution."""
        noise = arguments[0][..., None]

        def compute_mean_excess(bound: float) -> FloatArray:
            z = np.clip(predictors - bound, -1e6, 1e6) / noise
            return noise * (z * ndtr(z) + np.exp(-z * z / 2 - _LOG_ROOT_TWO_PI))

        mean = np.where(predictors > 1e5, 1, compute_mean_excess(0) - compute_mean_excess(1))
        return np.stack([1 - mean, mean], axis=-1)

    def draw_answers(
        self, rng: Generator, predictors: FloatArray, exists: FloatArray, *arguments: FloatArray
    ) -> FloatArray:
        return np.clip(rng.normal(predictors, arguments[0][..., None]), 0, 1)
