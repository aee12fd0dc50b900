"""Certainty equivalents in closed form, for the built-in theories that have one."""

from collections.abc import Callable
from typing import Any

import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ppl_models.theories.base import Theory, Values
from ppl_models.theories.baselines import ExpectedValue
from ppl_models.theories.cpt import CPT
from ppl_models.theories.eut import EUT
from ppl_models.theories.mvs import MVS
from ppl_models.theories.option import Option

# The smallest positive argument of a logarithm. It is a normal number in float32.
_TINY = 1e-37


def _invert_power(utility: TensorVariable, exponent: Any) -> TensorVariable:
    return pt.exp(pt.log(pt.maximum(utility, _TINY)) / exponent)


def _invert_exponential(utility: TensorVariable, a: Any) -> TensorVariable:
    """Return -log(1 - a u) / a, and u at a = 0."""
    y = -a * utility
    is_small = pt.lt(pt.abs(y), 1e-3)
    safe_y = pt.switch(is_small, 1.0, y)
    ratio = pt.log(pt.maximum(1 + safe_y, _TINY)) / safe_y
    return utility * pt.switch(is_small, 1 - y * (1 / 2 - y * (1 / 3 - y / 4)), ratio)


# By the names of `create_utilities`, with the same parameters.
_INVERSES: dict[str, Callable[..., TensorVariable]] = {
    "power": _invert_power,
    "crra": lambda u, r: pt.exp(_invert_exponential(u, r - 1)),
    "crra_below_one": lambda u, r: _invert_power(u * (1 - r), 1 - r),
    "exponential": _invert_exponential,
    "expo_power": lambda u, exponent, a: _invert_power(_invert_exponential(u, a), exponent),
    "linear": lambda u: u,
}


def has_closed_form(theory: Theory) -> bool:
    """Return whether `compute_certainty_equivalent` applies. A subclass may change any formula."""
    return type(theory) in (CPT, EUT, MVS, ExpectedValue) and theory.reads_raw_lotteries


def compute_certainty_equivalent(theory: Theory, option: Option, values: Values) -> TensorVariable:
    """Return the sure amount that has the value of `option`."""
    value = theory.value(option, values)
    if not isinstance(theory, CPT | EUT):
        return value
    form, names = theory.options["utility"], [p.name for p in theory.utility_parameters]
    invert_utility, arguments = _INVERSES[form], [values[name] for name in names]
    if form == "crra" or (form == "exponential" and isinstance(theory, EUT)):
        return invert_utility(value, *arguments)  # one function over all outcomes
    is_loss = pt.lt(value, 0)
    if "alpha_loss" in values:
        arguments[0] = pt.switch(is_loss, values["alpha_loss"], arguments[0])
    size = pt.switch(is_loss, -value / values.get("lambda", 1.0), value)
    return pt.switch(is_loss, -1.0, 1.0) * invert_utility(size, *arguments)
