"""The symbolic representation of a lottery that a theory's formulas receive."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from types import MappingProxyType
from typing import Any, NamedTuple, Self

import numpy as np
from pytensor.tensor import TensorVariable

from ppl_models.arrays import FloatArray
from ppl_models.data.lotteries import Lotteries


class OptionLayout(NamedTuple):
    """The meaning of the columns of `compute_option_columns`.

    `column_widths` has each name in `Lotteries.columns`, with its last axis's length, or None if it
    is one number per option.
    """

    slot_count: int
    column_widths: tuple[tuple[str, int | None], ...] = ()

    @classmethod
    def from_lotteries(cls, lotteries: Lotteries) -> Self:
        widths = ((n, a.shape[2] if a.ndim == 3 else None) for n, a in lotteries.columns.items())
        return cls(lotteries.outcomes.shape[-1], tuple(widths))

    @property
    def column_count(self) -> int:
        widths = (1 if width is None else width for _, width in self.column_widths)
        return 3 + 2 * self.slot_count + sum(widths)


class Option(NamedTuple):
    """One lottery, as tensors.

    Attributes
    ----------
    mean, variance, third_moment
        The mean, and the second and third central moments.
    outcomes, probabilities
        Outcomes ascend. A shorter lottery is padded with its best outcome, at probability 0.
    weighted_utility
        The rank-dependent sum for a `RankDependent` theory, otherwise None.
    columns
        By name, the values of the theory's `columns`, and of those that its `transform_lotteries`
        adds. A `(row, option, k)` column is a tuple of k tensors.
    """

    mean: TensorVariable
    variance: TensorVariable
    third_moment: TensorVariable
    outcomes: tuple[TensorVariable, ...]
    probabilities: tuple[TensorVariable, ...]
    weighted_utility: TensorVariable | None
    columns: Mapping[str, Any] = MappingProxyType({})

    @classmethod
    def from_columns(
        cls, columns: Sequence[Any], weighted_utility: TensorVariable | None, layout: OptionLayout
    ) -> Self:
        """Build an option from one tensor per column of `compute_option_columns`."""
        remaining = iter(columns)
        mean, variance, third_moment = islice(remaining, 3)
        outcomes, probabilities = (tuple(islice(remaining, layout.slot_count)) for _ in range(2))
        named = {
            name: next(remaining) if width is None else tuple(islice(remaining, width))
            for name, width in layout.column_widths
        }
        return cls(mean, variance, third_moment, outcomes, probabilities, weighted_utility, named)

    @property
    def is_offered(self) -> TensorVariable:
        """False in a row whose menu lacks this option, where all its probabilities are 0."""
        return self.probabilities[0] > 0

    def expect(self, function: Callable[[TensorVariable], Any]) -> TensorVariable:
        """Return the expectation of a function of the outcome.

        Parameters
        ----------
        function
            An elementwise PyTensor function of one outcome.

        Returns
        -------
        TensorVariable
            The probability-weighted sum of `function` over the outcomes.
        """
        return sum(p * function(x) for x, p in zip(self.outcomes, self.probabilities, strict=True))


def iterate_states(*options: Option) -> Iterator[tuple[TensorVariable, ...]]:
    """Yield each state's probability, then each option's outcome in it. Needs `reads_states`."""
    outcomes = (option.columns["state_outcomes"] for option in options)
    return zip(options[0].columns["state_probabilities"], *outcomes, strict=True)


def compute_option_columns(lotteries: Lotteries) -> FloatArray:
    """Return `(option, column, row)`: three moments, outcomes, probabilities and `columns`."""
    outcomes = np.where(lotteries.probabilities > 0, lotteries.outcomes, -np.inf)
    outcomes[~lotteries.is_offered] = 1  # at which every utility function is finite
    slots = [np.maximum.accumulate(outcomes, axis=-1), lotteries.probabilities]
    slots += map(np.atleast_3d, lotteries.columns.values())
    return np.concatenate(
        [lotteries.moments, *(array.transpose(1, 2, 0) for array in slots)], axis=1
    )
