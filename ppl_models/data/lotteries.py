"""The canonical array representation of lotteries."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from ppl_models.arrays import BoolArray, FloatArray, IntArray
from ppl_models.data.groups import index_distinct_rows

# Probabilities up to this, such as 1 - 0.7 - 0.3, count as 0: a weighting function amplifies them.
ROUNDING_NOISE = 1e-14
DOMAINS = ("gains", "losses", "mixed")
MIXED = DOMAINS.index("mixed")
_MAX_VECTORIZED_SORT_SLOTS = 4


def sort_slots(x: FloatArray, p: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return `x` and `p` sorted along the last axis, by `x` and then by `p`."""
    if (slot_count := x.shape[-1]) > _MAX_VECTORIZED_SORT_SLOTS:
        order = np.lexsort((p, x))
        return np.take_along_axis(x, order, axis=-1), np.take_along_axis(p, order, axis=-1)
    # NumPy is slow along a short axis, so neighbouring slots are exchanged in all rows at once.
    x, p = x.copy(order="F"), p.astype(float, order="F")
    for i in (i for end in range(slot_count) for i in reversed(range(end))):
        x1, x2, p1, p2 = x[..., i], x[..., i + 1], p[..., i], p[..., i + 1]
        swap = (x1 > x2) | ((x1 == x2) & (p1 > p2))
        lower = np.minimum(x1, x2)
        np.maximum(x1, x2, out=x2)
        x1[:] = lower
        # An XOR swap, because np.where is slow on a random mask.
        xor_mask = (p1.view(np.int64) ^ p2.view(np.int64)) * swap
        for bits in (p1.view(np.int64), p2.view(np.int64)):
            bits ^= xor_mask
    return x, p


def _merge_equal_outcomes(
    x: FloatArray, p: FloatArray, equals_next: BoolArray
) -> tuple[FloatArray, FloatArray]:
    """Merge each slot where `equals_next` is true into the next slot. Modifies `x` and `p`."""
    for slot in range(x.shape[-1] - 1):
        is_merged = equals_next[..., slot]
        p[..., slot + 1] += p[..., slot] * is_merged
        x[is_merged, slot], p[is_merged, slot] = np.inf, 0.0
    return sort_slots(x, p)


def compute_cumulative_sums(p: FloatArray) -> FloatArray:
    """Return cumulative sums from 0 along the last axis. Faster than `np.cumsum` if it is short."""
    sums = np.zeros((*p.shape[:-1], p.shape[-1] + 1), order="F")
    for slot in range(p.shape[-1]):
        np.add(sums[..., slot], p[..., slot], out=sums[..., slot + 1])
    return sums


@dataclass(frozen=True, eq=False)
class Lotteries:
    """The options of each row, as `(row, option, slot)` arrays.

    Outcomes ascend and are distinct, and probabilities sum to 1. Unused slots come last and
    hold outcome 0 with probability 0. An option that a menu lacks has only unused slots.

    Attributes
    ----------
    columns
        What a theory reads besides the lotteries, as `(row, option)` or `(row, option, k)` arrays.
    states
        With `states=True`, the same options with a slot for each state of the world, unsorted. A
        row of independent options has probabilities of 0.
    """

    outcomes: FloatArray
    probabilities: FloatArray
    columns: Mapping[str, FloatArray] = field(default_factory=dict)
    states: Lotteries | None = None

    @classmethod
    def from_arrays(cls, outcomes: FloatArray, probabilities: FloatArray) -> Self:
        """Sort, merge equal outcomes and drop impossible ones. NaN marks an unused slot."""
        is_used = probabilities > ROUNDING_NOISE
        x, p = sort_slots(
            np.where(is_used, outcomes, np.inf), np.where(is_used, probabilities, 0.0)
        )
        equals_next = (x[..., 1:] == x[..., :-1]) & (p[..., 1:] > 0)
        if len(rows := np.flatnonzero(equals_next.any(axis=(1, 2)))):
            x[rows], p[rows] = _merge_equal_outcomes(x[rows], p[rows], equals_next[rows])
        slot_count = np.count_nonzero(p.any(axis=(0, 1)))
        x, p = x[..., :slot_count], p[..., :slot_count]
        totals = np.maximum(p.sum(axis=-1, keepdims=True), ROUNDING_NOISE)
        return cls(np.where(p > 0, x + 0.0, 0.0), p / totals)  # no -0.0

    @classmethod
    def concatenate(cls, parts: Sequence[Lotteries]) -> Lotteries:
        """Join the rows of lotteries with the same options and `columns`."""
        if len(parts) == 1:
            return parts[0]
        slot_count = max(part.outcomes.shape[-1] for part in parts)

        def join_slots(arrays: Iterator[FloatArray]) -> FloatArray:
            padded = (np.pad(a, [(0, 0), (0, 0), (0, slot_count - a.shape[-1])]) for a in arrays)
            return np.concatenate(list(padded))

        states = None
        if any(part.states is not None for part in parts):
            states = cls.concatenate(
                [part.states or cls(0 * part.outcomes, 0 * part.outcomes) for part in parts]
            )
        return cls(
            join_slots(part.outcomes for part in parts),
            join_slots(part.probabilities for part in parts),
            {n: np.concatenate([part.columns[n] for part in parts]) for n in parts[0].columns},
            states,
        )

    def __len__(self) -> int:
        return len(self.outcomes)

    def select_rows(self, rows: IntArray) -> Self:
        """Return the lotteries at the indices `rows`, in that order."""
        return self._map_arrays(lambda array: array.take(rows, axis=0))

    def select_options(self, options: IntArray) -> Self:
        """Return each row's options at the `(row, option)` indices `options`."""
        return self._map_arrays(lambda array: array[np.arange(len(self))[:, None], options])

    def flatten_options(self) -> Self:
        """Return a row of one option for each option of each row."""
        return self._map_arrays(lambda array: array.reshape(-1, 1, *array.shape[2:]))

    def pair_with_amounts(self, amounts: FloatArray) -> Self:
        """Return each row's option a, and as b a sure amount with the same `columns`."""
        pairs = replace(self, states=None).select_options(np.zeros((len(self), 2), np.int64))
        pairs.outcomes[:, 1], pairs.probabilities[:, 1] = 0, 0
        pairs.outcomes[:, 1, 0], pairs.probabilities[:, 1, 0] = amounts, 1
        return pairs

    def _map_arrays(self, function: Callable[[FloatArray], FloatArray]) -> Self:
        return type(self)(
            function(self.outcomes),
            function(self.probabilities),
            {name: function(array) for name, array in self.columns.items()},
            None if self.states is None else self.states._map_arrays(function),
        )

    @property
    def is_offered(self) -> BoolArray:
        """`(row, option)`: false where a row's menu lacks the option."""
        return self.probabilities[..., 0] > 0

    def divide_payoffs(self, scale: float, payoff_columns: Collection[str] = ()) -> Self:
        """Return the lotteries with the outcomes and `payoff_columns` divided by `scale`."""
        return type(self)(
            self.outcomes / scale,
            self.probabilities,
            {
                n: array / scale if n in payoff_columns else array
                for n, array in self.columns.items()
            },
            None if self.states is None else self.states.divide_payoffs(scale),
        )

    def subtract_reference(self, reference: FloatArray) -> Self:
        """Return gains and losses against a `(row,)` or `(row, option)` reference."""
        reference = reference.reshape(len(self), -1, 1)
        difference = self.outcomes - reference
        # A power function would amplify a rounding error, as between a sure amount and its mean.
        is_nonzero = np.abs(difference) > 100 * ROUNDING_NOISE * np.abs(reference)
        return replace(
            self,
            outcomes=np.where(is_nonzero & (self.probabilities > 0), difference, 0.0),
            states=None if self.states is None else self.states.subtract_reference(reference),
        )

    def assign_columns(self, **columns: FloatArray) -> Self:
        """Return the lotteries with more `(row, option)` or `(row, option, k)` columns."""
        return replace(self, columns={**self.columns, **columns})

    def iterate_arrays(self) -> Iterator[FloatArray]:
        """Yield every array that defines the rows."""
        yield from (self.outcomes, self.probabilities, *self.columns.values())
        if self.states is not None:
            yield from self.states.iterate_arrays()

    @cached_property
    def tail_probabilities(self) -> tuple[FloatArray, FloatArray]:
        """For each outcome, the probability of one at least as extreme, and of one more extreme.

        Gains count from the top and losses from the bottom. The ends are exactly 0 and 1:
        at gamma = 0.1, a sum that misses 1 by one rounding error has a weight of 0.975.
        """
        upwards, downwards = map(
            compute_cumulative_sums, (self.probabilities, self.probabilities[..., ::-1])
        )
        below, above = (
            sums / np.maximum(sums[..., -1:], ROUNDING_NOISE) for sums in (upwards, downwards)
        )
        above = above[..., ::-1]
        is_loss = self.outcomes < 0
        return (
            np.where(is_loss, below[..., 1:], above[..., :-1]),
            np.where(is_loss, below[..., :-1], above[..., 1:]),
        )

    @cached_property
    def moments(self) -> FloatArray:
        """Mean, variance and third central moment (eq. 4), as `(option, moment, row)`."""
        moments = np.empty((self.outcomes.shape[1], 3, len(self)))
        mean, variance, third_moment = moments.transpose(1, 2, 0)
        np.sum(self.probabilities * self.outcomes, axis=-1, out=mean)
        deviation = self.outcomes - mean[..., None]
        squares = self.probabilities * deviation**2
        np.sum(squares, axis=-1, out=variance)
        np.sum(squares * deviation, axis=-1, out=third_moment)
        return moments

    @cached_property
    def _distinct_problems(self) -> tuple[IntArray, IntArray]:
        return index_distinct_rows(*(a.reshape(len(self), -1) for a in self.iterate_arrays()))

    @property
    def problem_index(self) -> IntArray:
        """Each row's index among the distinct problems, independent of the row order."""
        return self._distinct_problems[1]

    @property
    def distinct_rows(self) -> IntArray:
        """The first row of each distinct problem, ordered by `problem_index`."""
        return self._distinct_problems[0]

    @property
    def has_mixed_problem(self) -> bool:
        """Whether any row holds both a gain and a loss, in one option or across the two."""
        return bool(np.any(self.classify_domains() == MIXED))

    def classify_domains(self) -> np.ndarray:
        """Return each row's index in `DOMAINS`."""
        has_gain, has_loss = (
            (self.outcomes > 0).any(axis=(1, 2)),
            (self.outcomes < 0).any(axis=(1, 2)),
        )
        return has_loss.astype(np.int8) + (has_gain & has_loss)

    @property
    def payoff_scale(self) -> float:
        """The median, over distinct problems, of the range of the outcomes.

        The range is invariant to an endowment added to every payoff, and the median is robust to
        a single extreme payoff.
        """
        distinct = self.select_rows(self.distinct_rows)
        outcomes = np.where(distinct.probabilities > 0, distinct.outcomes, np.nan)
        ranges = np.nanmax(outcomes, axis=(1, 2)) - np.nanmin(outcomes, axis=(1, 2))
        return float(np.median(ranges[ranges > 0])) if ranges.any() else 1.0
