"""The random-preference choice rule: the noise is in the risk parameter, not in the values.

A person's parameter in one choice is logistic around their own, with the scale 1 / tau. So
P(a) = sigmoid(tau (r - r*)) if a is preferred above the value r* at which the options tie. Unlike
the logit, this is monotone in r (Apesteguia & Ballester, 2018).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable
from scipy.special import exprel

from ppl_models.arrays import FloatArray
from ppl_models.data.lotteries import Lotteries
from ppl_models.errors import DataError
from ppl_models.theories.option import Option

RANDOM_PREFERENCE = "random_preference"
# The log odds of an option that is better at every value of the parameter.
_CERTAIN_LOG_ODDS = 30.0
_BISECTION_STEPS, _ROUNDING_TOLERANCE = 45, 1e-11
_SYMMETRIC_GRID = np.sinh(np.linspace(-4.4, 4.4, 89)) + 1e-4
_POSITIVE_GRID = np.geomspace(1e-4, 40, 65)


class _Family(NamedTuple):
    """Utility as `function(outcomes, parameter)`, and the parameter's values to search."""

    function: Callable[[FloatArray, FloatArray], FloatArray]
    grid: FloatArray


def _compute_signed_power(x: FloatArray, exponent: FloatArray) -> FloatArray:
    return np.sign(x) * np.abs(x) ** exponent


def _compute_crra(x: FloatArray, r: FloatArray) -> FloatArray:
    return np.log(x) * exprel((1 - r) * np.log(x))


FAMILIES = {
    "power": _Family(_compute_signed_power, _POSITIVE_GRID),
    "crra": _Family(_compute_crra, _SYMMETRIC_GRID),
    "crra_below_one": _Family(
        lambda x, r: _compute_signed_power(x, 1 - r), 1 - _POSITIVE_GRID[::-1]
    ),
    "exponential": _Family(lambda x, a: x * exprel(-a * x), _SYMMETRIC_GRID),
}


def assign_ties(lotteries: Lotteries, utility: str) -> Lotteries:
    """Add what `compute_log_odds` reads: the parameter's values at which a and b tie.

    `tie_count` is 0, 1 or 2, and `low_sign` is 1 if a is better below the first tie, else -1.
    """
    distinct, (function, grid) = lotteries.select_rows(lotteries.distinct_rows), FAMILIES[utility]
    p = distinct.probabilities * np.array([[1.0], [-1.0]])
    unit = np.abs(distinct.outcomes).max(axis=(1, 2), keepdims=True)
    unit[unit == 0] = 1
    x = np.where(p != 0, distinct.outcomes / unit, 1.0)

    def compute_sign(values: FloatArray) -> FloatArray:
        with np.errstate(all="ignore"):
            terms = np.where(p != 0, p * function(x, values[:, None, None]), 0.0)
            difference, size = terms.sum(axis=(1, 2)), np.abs(terms).sum(axis=(1, 2))
            is_clear = (np.abs(difference) > _ROUNDING_TOLERANCE * size) | np.isinf(difference)
        return np.where(is_clear, np.sign(difference), 0.0)

    signs = np.column_stack([compute_sign(np.full(len(x), value)) for value in grid])
    rows, first_clear = np.arange(len(x)), (signs != 0).argmax(axis=1)
    last_clear = np.maximum.accumulate(
        np.where(signs != 0, np.arange(len(grid)), first_clear[:, None]), axis=1
    )
    signs = np.take_along_axis(signs, last_clear, axis=1)
    counts = np.cumsum(np.diff(signs, axis=1) != 0, axis=1)
    if (is_invalid := counts[:, -1] > 2).any():
        raise DataError(
            f"In {is_invalid.sum():,} problems the better option changes more than twice with risk "
            f"aversion, so choice={RANDOM_PREFERENCE!r} is not defined. Use choice='contextual'."
        )
    ties = np.zeros((len(x), max(counts.max(), 1)))
    for index in range(counts.max()):
        step = (counts > index).argmax(axis=1)
        low, high = grid[last_clear[rows, step]], grid[step + 1]
        for _ in range(_BISECTION_STEPS):
            is_below = compute_sign(middle := (low + high) / 2) == signs[rows, step]
            low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
        ties[:, index] = low / unit[:, 0, 0] if utility == "exponential" else low
    ties[:, 1:] = np.where(counts[:, -1:] == 2, ties[:, 1:], ties[:, :1] + 1)
    columns = {"ties": ties, "tie_count": counts[:, -1] + 0.0, "low_sign": signs[:, 0]}
    by_row = {name: column[lotteries.problem_index, None] for name, column in columns.items()}
    return lotteries.assign_columns(**{n: column.repeat(2, axis=1) for n, column in by_row.items()})


def compute_log_odds(a: Option, value: TensorVariable, tau: TensorVariable) -> TensorVariable:
    """Return the log odds of a, for a person whose risk parameter is `value`."""
    count, (first, *second) = a.columns["tie_count"], a.columns["ties"]
    log_odds = low = tau * (first - value)
    if second:  # the odds of a parameter outside the two ties, against one between them
        high = tau * (second[0] - value)
        log_low, log_high = -pt.softplus(-low), -pt.softplus(high)
        outside = log_low + pt.softplus(log_high - log_low)
        between = pt.log(-pt.expm1(low - high)) - pt.softplus(low) - pt.softplus(-high)
        log_odds = pt.switch(pt.eq(count, 2), outside - between, low)
    return a.columns["low_sign"] * pt.switch(pt.eq(count, 0), _CERTAIN_LOG_ODDS, log_odds)
