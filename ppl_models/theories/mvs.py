"""The mean-variance-skewness model."""

import math

import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ppl_models.errors import require_one_of
from ppl_models.theories.base import Values
from ppl_models.theories.builtin import (
    ValueBasedTheory,
)
from ppl_models.theories.option import Option
from ppl_models.theories.parameter import Parameter
from ppl_models.theories.priors import create_default_priors, create_uniform_priors


class MVS(ValueBasedTheory):
    """Mean-variance-skewness (eq. 4).

    Parameters
    ----------
    skewness
        `"raw"` is the third central moment, and `"standardised"` divides it by the cube of the SD
        (section 6.3). `"none"` gives the mean-variance model.
    choice, lapse
        As for `CPT`.
    name
        The class's name in tables and parameter labels. By default `"mvs"`.

    Examples
    --------
    >>> [parameter.name for parameter in MVS(skewness="none").parameters]
    ['beta_v', 'tau']
    """

    kind = "mvs"

    def __init__(
        self,
        *,
        skewness: str = "raw",
        choice: str = "logit",
        lapse: bool = False,
        name: str | None = None,
    ) -> None:
        skew = _SKEW_WEIGHTS[require_one_of("skewness", skewness, _SKEW_WEIGHTS)]
        parameters = [_create_moment_weight("beta_v", 2, 1, 1), *skew]
        super().__init__(name, parameters, 1, skewness=skewness, choice=choice, lapse=lapse)

    def value(self, option: Option, values: Values) -> TensorVariable:
        value, skew = option.mean + values["beta_v"] * option.variance, option.third_moment
        if self.options["skewness"] == "standardised":
            skew = skew / pt.switch(pt.gt(option.variance, 0), option.variance, 1.0) ** 1.5
        return value if self.options["skewness"] == "none" else value + values["beta_s"] * skew


def _create_moment_weight(name: str, width: float, bound: float, payoff_power: float) -> Parameter:
    return Parameter(
        name,
        lower=-math.inf,
        **create_default_priors(0, width, width),
        paper=create_uniform_priors(-bound, bound, bound),
        threshold=0.0,
        payoff_power=payoff_power,
        role=name,
    )


_SKEW_WEIGHTS = {
    "raw": [_create_moment_weight("beta_s", 2, 0.1, 2)],
    "standardised": [_create_moment_weight("beta_s", 0.25, 10, -1)],
    "none": [],
}
