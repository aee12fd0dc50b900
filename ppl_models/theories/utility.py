"""Utility functions of a non-negative amount.

The unused branch of a `switch` still enters a gradient, so each singular input is replaced by a
regular value before any logarithm or division.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import pytensor.tensor as pt
from pytensor.tensor import TensorLike, TensorVariable

from ppl_models.theories.parameter import Parameter, PayoffPower
from ppl_models.theories.priors import create_default_priors, create_uniform_priors


class Utility(NamedTuple):
    """`function(amount, *parameter_values)` has the unit payoff ** `payoff_power`."""

    function: Callable[..., TensorVariable]
    parameters: tuple[Parameter, ...]
    payoff_power: PayoffPower


def _compute_power(x: TensorVariable, exponent: TensorLike) -> TensorVariable:
    return pt.neq(x, 0) * pt.exp(exponent * pt.log(pt.switch(pt.eq(x, 0), 1.0, x)))


def compute_signed_power(x: TensorVariable, exponent: TensorLike) -> TensorVariable:
    """Return sign(x) |x|^exponent."""
    return pt.sign(x) * pt.exp(exponent * pt.log(pt.switch(pt.eq(x, 0), 1.0, pt.abs(x))))


def _compute_exprel(y: TensorVariable) -> TensorVariable:
    """(e^y - 1) / y, which is 1 at 0."""
    is_small = pt.lt(pt.abs(y), 1e-3)
    safe_y = pt.switch(is_small, 1.0, y)
    return pt.switch(
        is_small, 1 + y * (1 / 2 + y * (1 / 6 + y * (1 / 24))), (pt.exp(safe_y) - 1) / safe_y
    )


def _compute_exponential(x: TensorVariable, a: TensorLike) -> TensorVariable:
    """(1 - exp(-a x)) / a, and x at a = 0."""
    return x * _compute_exprel(-a * x)


def _compute_crra(x: TensorVariable, r: TensorLike) -> TensorVariable:
    """(x^(1 - r) - 1) / (1 - r), and log x at r = 1. The constant cancels between options."""
    return _compute_exponential(pt.log(x), r - 1)


def _compute_crra_below_one(x: TensorVariable, r: TensorLike) -> TensorVariable:
    """x^(1 - r) / (1 - r), which is 0 at 0."""
    return _compute_power(x, 1 - r) * (1 / (1 - r))


def _compute_expo_power(x: TensorVariable, exponent: TensorLike, a: TensorLike) -> TensorVariable:
    """(1 - exp(-a x^exponent)) / a."""
    return _compute_exponential(_compute_power(x, exponent), a)


def _create_risk_aversion(name: str, mu_sd: float, sigma_scale: float, **options: Any) -> Parameter:
    defaults: dict[str, Any] = {
        "lower": -math.inf,
        "threshold": 0.0,
        "role": "alpha",
    } | create_default_priors(0, mu_sd, sigma_scale)
    return Parameter(name, **defaults | options)


def create_utilities(exponent_name: str) -> dict[str, Utility]:
    """Return the utility forms by name. The power exponent is called `exponent_name`."""
    power = Parameter(
        exponent_name,
        **create_default_priors(0, 0.75, 0.5),
        paper=create_uniform_priors(-2, 1),
        threshold=1.0,
        role="alpha",
    )
    absolute = _create_risk_aversion(
        "a", 1.5, 1, paper=create_uniform_priors(-1, 1), payoff_power=1
    )
    absolute_of_power = _create_risk_aversion(
        "a", 1.5, 1, paper=create_uniform_priors(-1, 1), payoff_power=exponent_name
    )
    relative = _create_risk_aversion("r", 1, 0.5, paper=create_uniform_priors(-3, 3))
    below_one = _create_risk_aversion("r", 0.75, 0.5, paper=create_uniform_priors(-1, 2), upper=1.0)
    return {
        "power": Utility(_compute_power, (power,), exponent_name),
        "crra": Utility(_compute_crra, (relative,), _compute_crra_exponent),
        "crra_below_one": Utility(_compute_crra_below_one, (below_one,), _compute_crra_exponent),
        "exponential": Utility(_compute_exponential, (absolute,), 1),
        "expo_power": Utility(_compute_expo_power, (power, absolute_of_power), exponent_name),
        "linear": Utility(lambda x: x, (), 1),
    }


def _compute_crra_exponent(values: Mapping[str, Any]) -> Any:
    return 1 - values["r"]
