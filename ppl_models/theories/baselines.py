"""Theories without preferences: expected value and guessing."""

from collections.abc import Sequence

import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ppl_models.theories.base import Values
from ppl_models.theories.builtin import BuiltIn, ValueBasedTheory
from ppl_models.theories.option import Option


class ExpectedValue(ValueBasedTheory):
    """Risk neutrality: an option's value is its mean.

    Parameters
    ----------
    choice, lapse
        As for `CPT`.
    name
        The class's name in tables and parameter labels. By default `"ev"`.
    """

    kind = "ev"

    def __init__(
        self, *, choice: str = "logit", lapse: bool = False, name: str | None = None
    ) -> None:
        super().__init__(name, [], 1, choice=choice, lapse=lapse)

    def value(self, option: Option, values: Values) -> TensorVariable:
        return option.mean


class Guessing(BuiltIn):
    """Random choice: either option has probability 0.5. The theory has no free parameters.

    Parameters
    ----------
    name
        The class's name in tables. By default `"random"`.
    """

    kind = "random"
    parameters = ()

    def __init__(self, *, name: str | None = None) -> None:
        super().__init__(name)

    def log_odds(self, a: Option, b: Option, values: Values) -> TensorVariable:
        return pt.constant(0.0, dtype="float64")

    def compute_logits(self, options: Sequence[Option], values: Values) -> list[TensorVariable]:
        return [pt.constant(0.0, dtype="float64") for _ in options]

    @property
    def is_pairwise(self) -> bool:
        return self._overrides_method("log_odds", Guessing)
