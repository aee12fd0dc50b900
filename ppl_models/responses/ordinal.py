"""A graded answer between two options. Indifference is the case of three levels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from scipy.special import expit

from custom_ops.jit.lanes import (
    Lanes,
    LanesArray,
    compute_exp,
    compute_log,
    compute_minimum,
    convert_to_lanes,
)
from custom_ops.jit.native import jit_kernel
from ppl_models.arrays import FloatArray
from ppl_models.inference.prior import Prior
from ppl_models.responses.base import Response
from ppl_models.theories.base import Theory
from ppl_models.theories.parameter import Parameter

# Many people are never indifferent and a few always are, so sigma can reach 2 or more.
THRESHOLD = Parameter(
    "threshold",
    mu=Prior("Normal", mu=-0.5, sigma=1.5),
    sigma=Prior("TruncatedNormal", mu=1, sigma=0.9, lower=0),
)
# The product of twice this many factors of at most 2 is finite in float32.
_ROWS_PER_LOGARITHM = 48


@dataclass(frozen=True)
class OrdinalChoice(Response):
    """A cumulative logit: P(level >= k) = sigmoid(log odds - cutpoint k).

    The cutpoints are symmetric around 0, which is one of them if `level_count` is even. The first
    positive one is `threshold`, and each later one is `threshold2`, `threshold3`, ... further out.
    The arguments are the cutpoints, then log(1 - exp(-width)) of each level between two of them.
    """

    level_count: int

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        numbers = range(2, (self.level_count + 1) // 2)
        return THRESHOLD, *(replace(THRESHOLD, name=f"threshold{number}") for number in numbers)

    def compute_arguments(self, theory: Theory, values: Sequence[Any]) -> list[Any]:
        positive = list(accumulate(values))
        centre = [0 * positive[0]] * (self.level_count % 2 == 0)
        cutpoints = [*(-cutpoint for cutpoint in reversed(positive)), *centre, *positive]
        module = pt if isinstance(positive[0], TensorVariable) else np
        return cutpoints + [module.log(-module.expm1(a - b)) for a, b in pairwise(cutpoints)]

    def build_kernel(self) -> Any:
        top = self.level_count - 1

        @jit_kernel
        def sum_log_likelihood(
            log_odds: LanesArray, answers: FloatArray, _sizes: Any, arguments: Any, _scratch: Any
        ) -> Lanes:
            """Sum log(sigmoid(z - low) sigmoid(high - z) (1 - exp(low - high)))."""
            total = convert_to_lanes(0, np.float64)
            for start in range(0, len(answers), _ROWS_PER_LOGARITHM):
                linear_part = convert_to_lanes(0, answers.dtype)
                product = linear_part + 1
                for row in range(start, min(start + _ROWS_PER_LOGARITHM, len(answers))):
                    level = int(answers[row])
                    if level > 0:
                        above = log_odds[row] - arguments[level - 1]
                        linear_part += compute_minimum(above, 0)
                        product *= 1 + compute_exp(-abs(above))
                    if level < top:
                        below = arguments[level] - log_odds[row]
                        linear_part += compute_minimum(below, 0)
                        product *= 1 + compute_exp(-abs(below))
                    if 0 < level < top:
                        linear_part += arguments[top + level - 1]
                total += convert_to_lanes(linear_part - compute_log(product), np.float64)
            return total

        return sum_log_likelihood

    def compute_log_likelihood(
        self, answers: Any, predictors: Any, exists: Any, *arguments: Any
    ) -> TensorVariable:
        level, log_odds, top = answers[..., 0], predictors[..., 0], self.level_count - 1

        def select_by_level(candidates: Sequence[Any], first_level: int) -> Any:
            terms = enumerate(candidates, start=first_level)
            return sum(pt.switch(pt.eq(level, k), candidate, 0.0) for k, candidate in terms)

        low, high = select_by_level(arguments[:top], 1), select_by_level(arguments[:top], 0)
        return (
            select_by_level(arguments[top:], 1)
            - pt.switch(level > 0, pt.softplus(low - log_odds), 0.0)
            - pt.switch(level < top, pt.softplus(log_odds - high), 0.0)
        )

    def compute_probabilities(
        self, predictors: FloatArray, exists: FloatArray, *arguments: FloatArray
    ) -> FloatArray:
        cutpoints = np.stack(arguments[: self.level_count - 1], axis=-1)
        at_most = expit(cutpoints - predictors)
        return np.diff(at_most, axis=-1, prepend=0, append=1)[..., None, :]
