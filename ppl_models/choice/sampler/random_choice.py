"""Random decisions that the moves share."""

import math

from numpy.random import Generator

from custom_ops.jit.native import jit_kernel
from ppl_models.arrays import FloatArray


@jit_kernel
def compute_acceptance(log_ratio: float) -> float:
    """Return the Metropolis acceptance probability. It is 0 for NaN."""
    return 0.0 if math.isnan(log_ratio) else math.exp(min(log_ratio, 0.0))


@jit_kernel
def compute_log_sum(log_weights: FloatArray) -> float:
    """Return the log of the sum of weights. NaN counts as a weight of 0."""
    maximum, total = -math.inf, 0.0
    for log_weight in log_weights:
        maximum = log_weight if log_weight > maximum else maximum
    for log_weight in log_weights:
        total += compute_acceptance(log_weight - maximum)
    return maximum + math.log(total)


@jit_kernel
def draw_index(weights: FloatArray, default: int, rng: Generator) -> int:
    """Draw an index from `weights` that sum to 1. Return `default` if they are undefined."""
    remaining = rng.random()
    for index, weight in enumerate(weights):
        remaining -= weight
        if remaining < 0:
            return index
    return default


@jit_kernel
def draw_log_weighted(log_weights: FloatArray, default: int, rng: Generator) -> int:
    """Draw an index in proportion to exp(`log_weights`), which are overwritten by probabilities."""
    log_sum = compute_log_sum(log_weights)
    for index, log_weight in enumerate(log_weights):
        log_weights[index] = compute_acceptance(log_weight - log_sum)
    return draw_index(log_weights, default, rng)
