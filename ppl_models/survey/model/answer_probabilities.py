"""The probability of every possible answer, with the person's belief and price integrated out.

P(x, y) = C(n, x) C(100, y) g(a + x, b + n - x, c + y, d + 100 - y, e) / g(a, b, c, d, e), for x
heads in n tosses and y price steps. Neighbouring cells are one step of a recurrence apart, so a
whole table needs g only twice. `parameters` is always `(row, 5)`: values of a, b, c, d and e.
"""

import math
from functools import cache

import numpy as np
from scipy.special import gammaln

from custom_ops.jit.native import jit_kernel
from custom_ops.survey import normaliser
from custom_ops.survey.compiled import compile_kernel
from ppl_models.arrays import FloatArray, IntArray
from ppl_models.data.survey_answers import PRICE_STEPS

_ROW_BATCH_SIZE = 128


@cache
def compute_log_binomial_coefficients(tosses: int) -> FloatArray:
    """Return log C(n, x) C(100, y), as `(heads, price step)`."""

    def log_choose(n: int) -> FloatArray:
        k = np.arange(n + 1)
        return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)

    return log_choose(tosses)[:, None] + log_choose(PRICE_STEPS)


def compute_log_probabilities(parameters: FloatArray, tosses: int) -> FloatArray:
    """Return the log probability of every answer, as `(row, heads, price step)`."""
    cumulative_ratios = np.cumsum(_compute_log_ratios(parameters, tosses), axis=1)
    return cumulative_ratios[:, ::-1].transpose(0, 2, 1) + compute_log_binomial_coefficients(tosses)


def log_likelihood(parameters: FloatArray, counts: IntArray) -> FloatArray:
    """Score `(heads, price step)` counts, or one table per row. -inf outside g's domain."""
    tosses = counts.shape[-2] - 1
    # Each ratio is a factor in the probability of every answer at its price or a lower one.
    multiplicities = np.cumsum(counts, axis=-1, dtype=float)[..., ::-1].swapaxes(-1, -2)
    multiplicities = np.broadcast_to(
        multiplicities.reshape(-1, compute_log_binomial_coefficients(tosses).size),
        (len(parameters), compute_log_binomial_coefficients(tosses).size),
    )
    totals = np.empty(len(parameters))
    for start in range(0, len(parameters), _ROW_BATCH_SIZE):
        rows = slice(start, start + _ROW_BATCH_SIZE)
        ratios = _compute_log_ratios(parameters[rows], tosses)
        totals[rows] = np.vecdot(ratios.reshape(len(ratios), -1), multiplicities[rows])
    totals += (counts * compute_log_binomial_coefficients(tosses)).sum(axis=(-1, -2))
    return np.where(np.isnan(totals), -np.inf, totals)


def _compute_log_ratios(parameters: FloatArray, tosses: int) -> FloatArray:
    """`(row, steps below the top price, heads)`: log g at the top price, then each step down."""
    ratios = np.empty((len(parameters), PRICE_STEPS + 1, tosses + 1))
    top, premium = np.empty((len(parameters), tosses + 1)), np.empty(tosses + 1)
    compile_kernel(_fill_ratios)(np.array(parameters, dtype=float, order="C"), ratios, top, premium)
    with np.errstate(invalid="ignore", divide="ignore"):
        np.log(ratios, out=ratios)
    ratios[:, 0] = top
    return ratios


@jit_kernel
def _fill_ratios(
    parameters: FloatArray, ratios: FloatArray, top: FloatArray, premium: FloatArray
) -> None:
    steps, tosses = ratios.shape[1] - 1, ratios.shape[2] - 1
    for row in range(len(parameters)):
        a, b, c = parameters[row, 0], parameters[row, 1], parameters[row, 2]
        d, e = parameters[row, 3], parameters[row, 4]
        corner, premium[0] = normaliser.compute_log_g_and_premium(a, b + tosses, c + steps, d, e)
        top[row, 0] = corner - normaliser.log_g(a, b, c, d, e)
        for x in range(tosses):
            tails = b + (tosses - x - 1)
            ratio, premium[x + 1] = normaliser.shift_parameters(
                d, c + steps, tails, a + x, e, premium[x]
            )
            top[row, x + 1] = top[row, x] + math.log(ratio)
        for x in range(tosses + 1):
            ratios[row, 0, x] = 1.0
        for down in range(steps):
            paid, unpaid = c + (steps - down - 1), d + down
            for x in range(tosses + 1):
                ratios[row, down + 1, x], premium[x] = normaliser.shift_parameters(
                    a + x, b + (tosses - x), paid, unpaid, e, premium[x]
                )
