"""The interface of a response type."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pymc as pm
from numpy.random import Generator
from pytensor.tensor import TensorVariable

from ppl_models.arrays import FloatArray
from ppl_models.data.lotteries import Lotteries
from ppl_models.theories.base import Theory, Values
from ppl_models.theories.option import Option
from ppl_models.theories.parameter import Parameter

# Scales and transforms lotteries for a theory's formulas.
type Prepare = Callable[[Lotteries], Lotteries]


@dataclass(frozen=True)
class Response(ABC):
    """The distribution of one observation's answers.

    The theory gives *predictors* for each row of the data: by default one, the log odds of a. The
    response's own parameters give its *arguments*. Outside the kernel, arrays have a shape of
    `(..., observation, position)`: `predictors` holds all those of an observation, `answers` has
    the code of each of its rows, and `exists` is false for the padding of a shorter price list.
    Each argument is `(..., observation)`.

    Attributes
    ----------
    uses_choice_rule
        Whether the answers depend on the theory's `tau` and `lapse`.
    """

    uses_choice_rule: ClassVar[bool] = True

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        """The parameters that the response adds to every class."""
        return ()

    def select_parameters(self, theory: Theory) -> tuple[Parameter, ...]:
        """Return the `parameters` that matter under `theory`."""
        return self.parameters

    def validate_theory(self, theory: Theory) -> None:  # noqa: B027
        """Raise `DataError` if the response is not defined under `theory`."""

    def arrange_lotteries(
        self, theory: Theory, lotteries: Lotteries, prepare: Prepare
    ) -> Lotteries:
        """Return the prepared lotteries of `compute_predictors`, equally many for each row."""
        return prepare(lotteries)

    def compute_predictors(
        self, theory: Theory, options: Sequence[Option], values: Values
    ) -> list[TensorVariable]:
        """Return the predictors of one row of `arrange_lotteries`."""
        a, b = options
        return [theory.log_odds(a, b, values)]

    def reduce_predictors(self, predictors: Any) -> Any:
        """Give the `(..., row, predictor)` array or tensor a width that no theory changes."""
        return predictors

    def compute_arguments(self, theory: Theory, values: Sequence[Any]) -> list[Any]:
        """Return the arguments, from arrays or tensors of the `select_parameters`."""
        return list(values)

    @abstractmethod
    def build_kernel(self) -> Any:
        """Return `(predictors, answers, sizes, arguments, scratch) -> log-likelihood`, jitted.

        It sums over consecutive observations of `sizes` rows. `predictors` is a flat array of
        lanes, and `answers` has a scalar for each row. The tuple `arguments` starts with the
        response's. `scratch` has at least `2 * max(sizes) + 4` float64 lanes, like the result.
        """

    @abstractmethod
    def compute_log_likelihood(
        self, answers: Any, predictors: Any, exists: Any, *arguments: Any
    ) -> TensorVariable:
        """Return each observation's log-likelihood, as a tensor."""

    @abstractmethod
    def compute_probabilities(
        self, predictors: FloatArray, exists: FloatArray, *arguments: FloatArray
    ) -> FloatArray:
        """Return the `(..., observation, position, code)` probabilities of each row's answer."""

    def draw_answers(
        self, rng: Generator, predictors: FloatArray, exists: FloatArray, *arguments: FloatArray
    ) -> FloatArray:
        """Simulate the `(..., observation, position)` codes."""
        cumulative = self.compute_probabilities(predictors, exists, *arguments).cumsum(axis=-1)
        uniform = rng.random((*cumulative.shape[:-1], 1)) * cumulative[..., -1:]
        return (cumulative <= uniform).sum(axis=-1).astype(float)

    def create_distribution(
        self, predictors: TensorVariable, exists: np.ndarray, *arguments: TensorVariable
    ) -> TensorVariable:
        """Return the unnamed PyMC distribution of the `(observation, position)` codes."""

        def draw_codes(predictors: Any, exists: Any, *arguments: Any, rng: Any, size: Any) -> Any:
            batch_shape = predictors.shape[:-1] if size is None else tuple(size)
            predictors = np.broadcast_to(predictors, (*batch_shape, predictors.shape[-1]))
            return self.draw_answers(rng, predictors, exists, *arguments) * exists

        return pm.CustomDist.dist(
            predictors,
            exists.astype(float),
            *arguments,
            logp=self.compute_log_likelihood,
            random=draw_codes,
            signature=f"(m),(n){',()' * len(arguments)}->(n)",
            class_name=type(self).__name__,
        )
