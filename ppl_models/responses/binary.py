"""A choice between two options."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numpy.random import Generator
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
from ppl_models.responses.base import Response

# The product of this many factors of at most 2 is finite in float32.
_ROWS_PER_LOGARITHM = 96


@jit_kernel
def _sum_log_likelihood(
    log_odds: LanesArray, answers: FloatArray, _sizes: Any, _arguments: Any, _scratch: Any
) -> Lanes:
    """Sum log sigmoid(z) = min(z, 0) - log(1 + e^-|z|), with one logarithm for many rows."""
    total = convert_to_lanes(0, np.float64)
    for start in range(0, len(answers), _ROWS_PER_LOGARITHM):
        linear_part = convert_to_lanes(0, answers.dtype)
        product = linear_part + 1
        for row in range(start, min(start + _ROWS_PER_LOGARITHM, len(answers))):
            z = log_odds[np.uintp(row)] * (2 * answers[np.uintp(row)] - 1)
            linear_part += compute_minimum(z, 0)
            product *= 1 + compute_exp(-abs(z))
        total += convert_to_lanes(linear_part - compute_log(product), np.float64)
    return total


class BinaryChoice(Response):
    """The answer is 1 for option a, with probability sigmoid(log odds), and 0 for option b."""

    variable = "chose_a"

    def build_kernel(self) -> Any:
        return _sum_log_likelihood

    def compute_log_likelihood(
        self, answers: Any, predictors: Any, exists: Any, *arguments: Any
    ) -> TensorVariable:
        return pm.logp(pm.Bernoulli.dist(logit_p=predictors[..., 0]), answers[..., 0])

    def compute_probabilities(
        self, predictors: FloatArray, exists: FloatArray, *arguments: FloatArray
    ) -> FloatArray:
        p_a = expit(predictors)
        return np.moveaxis(np.stack([1 - p_a, p_a]), 0, -1)  # each code stays contiguous

    def draw_answers(
        self, rng: Generator, predictors: FloatArray, exists: FloatArray, *arguments: FloatArray
    ) -> FloatArray:
        return (predictors > rng.logistic(size=predictors.shape)).astype(float)

    def create_distribution(
        self, predictors: TensorVariable, exists: np.ndarray, *arguments: TensorVariable
    ) -> TensorVariable:
        """Return a distribution of `(observation,)` codes."""
        return pm.Bernoulli.dist(logit_p=pt.squeeze(predictors, -1))


BINARY_CHOICE = BinaryChoice()
