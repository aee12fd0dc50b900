"""A price list, with one logistic error for all its rows.

The rows start at the end where a is best. A person takes a until the first row whose log odds are
below the error. So P(a in rows 1 to k) = sigmoid(the lowest log odds of those rows), which is a
proper distribution of the switch point whether or not the log odds fall monotonically.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numpy.random import Generator
from pytensor.tensor import TensorVariable
from scipy.special import expit

from custom_ops.jit.lanes import (
    Lanes,
    LanesArray,
    compute_exp,
    compute_log,
    compute_maximum,
    compute_minimum,
    convert_to_lanes,
)
from custom_ops.jit.native import jit_inline, jit_kernel
from ppl_models.arrays import FloatArray, IntArray
from ppl_models.responses.base import Response
from ppl_models.responses.ordinal import THRESHOLD
from ppl_models.theories.base import Theory
from ppl_models.theories.baselines import Guessing
from ppl_models.theories.parameter import Parameter
from ppl_models.theories.priors import create_default_priors

TREMBLE = Parameter("tremble", upper=0.5, includes_lower=True, **create_default_priors(-3, 1.5, 2))
# The probability of a uniformly random switch point. It keeps the log-likelihood finite where the
# log odds do not fall at the observed switch.
_MIN_UNIFORM_SHARE = 1e-12
_MAX_LOG_ODDS = 80.0


@jit_inline
def _compute_odds_against(log_odds: Lanes) -> Lanes:
    """Return exp(-log_odds) in float64, where differences of probabilities near 1 are accurate."""
    bounded = compute_minimum(compute_maximum(log_odds, -_MAX_LOG_ODDS), _MAX_LOG_ODDS)
    return convert_to_lanes(compute_exp(-bounded), np.float64)


@jit_inline
def _update_minimum(lowest: Lanes, log_odds: Lanes) -> Lanes:
    """Return the lower of the two, or NaN if either is NaN."""
    return compute_minimum(log_odds, lowest) + 0 * compute_minimum(abs(lowest), 1)


@jit_kernel
def _sum_switch_points(
    log_odds: LanesArray, answers: FloatArray, sizes: IntArray, arguments: Any, _scratch: Any
) -> Lanes:
    uniform_share = convert_to_lanes(arguments[0], np.float64)
    total, start = convert_to_lanes(0, np.float64), 0
    for size in sizes:
        lowest, row = convert_to_lanes(np.inf, answers.dtype), start
        while row < start + size and answers[row] > 0:
            lowest = _update_minimum(lowest, log_odds[row])
            row += 1
        probability = 1 / (1 + _compute_odds_against(lowest))
        if row < start + size:
            probability -= 1 / (1 + _compute_odds_against(_update_minimum(lowest, log_odds[row])))
        probability = compute_maximum(probability, 0) * (1 - uniform_share)
        total += compute_log(probability + uniform_share / (size + 1))
        start += size
    return total


@jit_kernel
def _sum_two_level_lists(
    log_odds: LanesArray, answers: FloatArray, sizes: IntArray, arguments: Any, _scratch: Any
) -> Lanes:
    """The forward algorithm, with the states "not switched yet" and "switched"."""
    tremble = convert_to_lanes(arguments[0], np.float64)
    total, start, no_tremble = convert_to_lanes(0, np.float64), 0, 1 - tremble
    for size in sizes:
        lowest, switched = convert_to_lanes(np.inf, answers.dtype), convert_to_lanes(0, np.float64)
        prefix_likelihood = p_a = switched + 1
        for row in range(start, start + size):
            lowest = _update_minimum(lowest, log_odds[row])
            next_p_a = 1 / (1 + _compute_odds_against(lowest))
            switched += prefix_likelihood * compute_maximum(p_a - next_p_a, 0)
            switched *= tremble if answers[row] > 0 else no_tremble
            prefix_likelihood *= no_tremble if answers[row] > 0 else tremble
            p_a = next_p_a
        total += compute_log(switched + prefix_likelihood * p_a)
        start += size
    return total


@jit_kernel
def _sum_three_level_lists(
    log_odds: LanesArray, answers: FloatArray, sizes: IntArray, arguments: Any, scratch: LanesArray
) -> Lanes:
    """Sum over the numbers of rows `first` before indifference and `second` before b."""
    total, start = convert_to_lanes(0, np.float64), 0
    tremble, factor = (
        convert_to_lanes(arguments[0], np.float64),
        _compute_odds_against(-arguments[1]),
    )
    match, mismatch, zero = 1 - tremble, tremble / 2, total
    for size in sizes:
        p_a, p_not_b = scratch[: size + 2], scratch[size + 2 :]
        p_a[0], p_not_b[0], p_a[size + 1], p_not_b[size + 1] = zero + 1, zero + 1, zero, zero
        lowest, codes = convert_to_lanes(np.inf, answers.dtype), answers[start : start + size]
        for row in range(size):
            lowest = _update_minimum(lowest, log_odds[start + row])
            odds = _compute_odds_against(lowest)
            p_a[row + 1], p_not_b[row + 1] = 1 / (1 + odds * factor), factor / (factor + odds)
        probability, prefix_likelihood = zero * p_a[size], zero + 1
        for first in range(size + 1):
            by_second, path_likelihood = zero, prefix_likelihood
            for second in range(first, size + 1):
                upper = compute_minimum(p_a[first], p_not_b[second])
                lower = compute_maximum(p_a[first + 1], p_not_b[second + 1])
                by_second += path_likelihood * compute_maximum(upper - lower, 0)
                if second < size:
                    by_second *= match if codes[second] == 0 else mismatch
                    path_likelihood *= match if codes[second] == 1 else mismatch
            probability += by_second
            if first < size:
                prefix_likelihood *= match if codes[first] == 2 else mismatch
        total += compute_log(probability)
        start += size
    return total


def _compute_survival(log_odds: Any, exists: Any, shift: Any = 0.0) -> TensorVariable:
    """Return P(error < `shift` + the log odds of rows 1 to k), for k = 0 to n + 1."""
    length, lowest, step = exists.type.shape[-1], log_odds, 1
    while step < length:  # a running minimum, by doubling
        earlier = pt.concatenate([lowest[..., :step], lowest[..., :-step]], axis=-1)
        lowest, step = pt.switch(earlier < lowest, earlier, lowest), 2 * step
    probabilities = pt.sigmoid(lowest + shift) * exists
    ones = pt.ones_like(probabilities[..., :1])
    return pt.concatenate([ones, probabilities, 0 * ones], axis=-1)


def _count_before(is_counted: Any) -> TensorVariable:
    """Return the number of true values among the first k rows, for k = 0 to n."""
    counts = pt.cumsum(pt.cast(is_counted, "float64"), axis=-1)
    return pt.concatenate([0 * counts[..., :1], counts], axis=-1)


class SwitchPoint(Response):
    """A list with one switch. The argument is the share of uniformly random switch points."""

    def compute_arguments(self, theory: Theory, values: Sequence[Any]) -> list[Any]:
        return [1.0 if isinstance(theory, Guessing) else _MIN_UNIFORM_SHARE]

    def build_kernel(self) -> Any:
        return _sum_switch_points

    def compute_log_likelihood(
        self, answers: Any, predictors: Any, exists: Any, *arguments: Any
    ) -> TensorVariable:
        survival, (uniform_share,) = _compute_survival(predictors, exists), arguments
        switch = (answers * exists).sum(axis=-1, keepdims=True)
        is_observed = pt.eq(switch, np.arange(exists.type.shape[-1] + 1))
        probability = ((survival[..., :-1] - survival[..., 1:]) * is_observed).sum(axis=-1)
        return pt.log((1 - uniform_share) * probability + uniform_share / (exists.sum(axis=-1) + 1))

    def compute_probabilities(
        self, predictors: FloatArray, exists: FloatArray, *arguments: FloatArray
    ) -> FloatArray:
        uniform_share, sizes = arguments[0][..., None], exists.sum(axis=-1, keepdims=True)
        if_uniform = np.maximum(sizes - np.arange(exists.shape[-1]), 0) / (sizes + 1)
        p_a = expit(np.minimum.accumulate(predictors, axis=-1))
        p_a += uniform_share * (if_uniform - p_a)
        return np.stack([1 - p_a, p_a], axis=-1)

    def draw_answers(
        self, rng: Generator, predictors: FloatArray, exists: FloatArray, *arguments: FloatArray
    ) -> FloatArray:
        p_a = self.compute_probabilities(predictors, exists, *arguments)[..., 1]
        return (rng.random((*p_a.shape[:-1], 1)) < p_a).astype(float)


@dataclass(frozen=True)
class AnsweredList(Response):
    """A list with an answer in every row, summed over the latent switch point.

    With probability `tremble`, a row has another answer than the switch point implies. With three
    levels, a person is indifferent where the log odds are within `threshold` of the error.
    """

    level_count: int

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return (TREMBLE, THRESHOLD)[: self.level_count - 1]

    def select_parameters(self, theory: Theory) -> tuple[Parameter, ...]:
        return () if isinstance(theory, Guessing) else self.parameters

    def compute_arguments(self, theory: Theory, values: Sequence[Any]) -> list[Any]:
        if isinstance(theory, Guessing):  # this tremble makes all answers equally likely
            return [1 - 1 / self.level_count, 1.0][: self.level_count - 1]
        return list(values)

    def build_kernel(self) -> Any:
        return _sum_two_level_lists if self.level_count == 2 else _sum_three_level_lists

    def compute_log_likelihood(
        self, answers: Any, predictors: Any, exists: Any, *arguments: Any
    ) -> TensorVariable:
        counts = [_count_before(pt.eq(answers, code) * exists) for code in range(self.level_count)]
        a_before, b_after = counts[-1], counts[0][..., -1:] - counts[0]
        sizes, tremble = exists.sum(axis=-1, keepdims=True), arguments[0][..., None]
        if self.level_count == 2:
            survival = _compute_survival(predictors, exists)
            weights, matches = survival[..., :-1] - survival[..., 1:], a_before + b_after
        else:
            p_a, p_not_b = (
                _compute_survival(predictors, exists, sign * arguments[1][..., None])
                for sign in (-1, 1)
            )
            first, second = np.triu_indices(exists.type.shape[-1] + 1)
            upper = _select_lower(p_a[..., first], p_not_b[..., second])
            lower = -_select_lower(-p_a[..., first + 1], -p_not_b[..., second + 1])
            weights = pt.maximum(upper - lower, 0)
            indifferent = counts[1][..., second] - counts[1][..., first]
            matches = a_before[..., first] + indifferent + b_after[..., second]
        # At a tremble of 0, the gradient of 0 ** 0 would be NaN.
        log_mismatch = pt.log(pt.maximum(tremble, 1e-300) / (self.level_count - 1))
        log_path_likelihood = matches * pt.log1p(-tremble) + (sizes - matches) * log_mismatch
        return pt.log((weights * pt.exp(log_path_likelihood)).sum(axis=-1))

    def compute_probabilities(
        self, predictors: FloatArray, exists: FloatArray, *arguments: FloatArray
    ) -> FloatArray:
        lowest, tremble = np.minimum.accumulate(predictors, axis=-1), arguments[0][..., None, None]
        at_most = expit(self._stack_cutpoints(arguments) - lowest[..., None])
        intended = np.diff(at_most, axis=-1, prepend=0, append=1)
        return intended * (1 - tremble) + (1 - intended) * tremble / (self.level_count - 1)

    def draw_answers(
        self, rng: Generator, predictors: FloatArray, exists: FloatArray, *arguments: FloatArray
    ) -> FloatArray:
        shape = predictors.shape
        latent = np.minimum.accumulate(predictors, axis=-1) - rng.logistic(size=(*shape[:-1], 1))
        intended = (latent[..., None] > self._stack_cutpoints(arguments)).sum(axis=-1)
        trembles = rng.random(shape) < arguments[0][..., None]
        shifted = intended + trembles * rng.integers(1, self.level_count, shape)
        return np.asarray(shifted % self.level_count, float)

    def _stack_cutpoints(self, arguments: Sequence[FloatArray]) -> FloatArray:
        return arguments[1][..., None, None] * [-1, 1] if self.level_count == 3 else np.zeros(1)


def _select_lower(first: Any, second: Any) -> TensorVariable:
    """Unlike `pt.minimum`, this passes the gradient to one operand only at a tie."""
    return pt.switch(first < second, first, second)
