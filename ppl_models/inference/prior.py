"""A prior, named once and used by both the PyMC graph and the compiled sampler."""

import inspect
import sys
from dataclasses import dataclass
from functools import cache
from typing import Any, Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from numba import types
from pymc.logprob.utils import ParameterValueError
from pytensor.graph.rewriting.basic import in2out, node_rewriter
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.tensor.basic import Alloc

from custom_ops.jit.formula import INTERPRETED, Formula, compile_formula
from custom_ops.jit.native import (
    compile_callback,
    compute_fingerprint,
    jit_kernel,
    synchronize_calls,
    view_address,
)
from ppl_models.arrays import FloatArray
from ppl_models.errors import DataError

_REFERENCE_DRAWS = 4000
# A saved fit names its priors, so a name can select nothing but a distribution class.
_FAMILIES = {
    name: family
    for name in pm.distributions.__all__
    if isinstance(family := getattr(pm, name), type) and hasattr(family, "dist")
}
# Continuous scalar families that PyMC builds from others, and not as subclasses of pm.Continuous.
_DERIVED_FAMILIES = ("ChiSquared", "LogitNormal")
_NOT_CONTINUOUS_SCALAR = "it must be a continuous distribution of one number"
_UNSUPPORTED_FAMILIES = {
    **dict.fromkeys(("Flat", "HalfFlat"), "it is improper; use a wide Uniform"),
    **dict.fromkeys(
        ("Interpolated", "NormalMixture"),
        "it takes arrays, and a prior's arguments must be scalars",
    ),
    **dict.fromkeys(
        ("Censored", "CustomDist", "DensityDist", "Mixture", "Truncated"),
        "it takes a distribution or a function, and a prior's arguments must be numbers",
    ),
    "PolyaGamma": "its density comes from an external library and cannot be compiled",
}


@dataclass(frozen=True, init=False, repr=False)
class Prior:
    """A PyMC distribution, by its name and keyword arguments.

    Parameters
    ----------
    family
        The name of a proper, continuous PyMC distribution with scalar arguments, or `"Dirichlet"`
        for the class shares.
    **arguments
        Its arguments, as PyMC names them.

    Examples
    --------
    >>> Prior("Normal", mu=0, sigma=0.5)
    Normal(mu=0, sigma=0.5)
    """

    family: str
    arguments: tuple[tuple[str, Any], ...]

    def __init__(self, family: str, **arguments: Any) -> None:
        if family not in _FAMILIES:
            raise DataError(f"PyMC has no distribution called {family!r}. Try 'Normal'.")
        try:
            numbers = {
                name: float(value) if np.ndim(value) == 0 else tuple(map(float, value))
                for name, value in arguments.items()
                if value is not None
            }
        except (TypeError, ValueError) as error:
            raise DataError(
                f"The arguments of a {family} prior must be numbers, not {arguments}."
            ) from error
        object.__setattr__(self, "family", family)
        object.__setattr__(self, "arguments", tuple(numbers.items()))

    def __repr__(self) -> str:
        pairs = [f"{k}={v:g}" if isinstance(v, float) else f"{k}={v}" for k, v in self.arguments]
        return f"{self.family}({', '.join(pairs)})"

    def to_dict(self) -> dict[str, Any]:
        """Return a JSON-serializable form."""
        return {"family": self.family, **dict(self.arguments)}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """The inverse of `to_dict`."""
        return cls(**stored)

    def create_variable(self, name: str, dims: Any = None) -> Any:
        """Create a random variable with this prior in the enclosing PyMC model."""
        arguments = {key: np.float64(value) for key, value in self.arguments}
        return _FAMILIES[self.family](name, **arguments, dims=dims)

    def compute_quantile(self, probability: Any) -> Any:
        """Return approximate quantiles, for starting points and checks."""
        return np.quantile(_draw_reference_sample(self), probability)

    def validate_support(self, name: str, *, positive: bool) -> None:
        """Raise `DataError` unless this can be the prior of the real or positive scalar `name`."""
        try:
            _validate_family(self.family)
            self._validate_arguments()
            draws = _draw_reference_sample(self)
            _build_log_density(self.family, tuple(dict(self.arguments)))
        except (TypeError, ValueError, NotImplementedError, ParameterValueError) as error:
            reason = str(error).splitlines()[0]
            raise DataError(f"{name}: {self} is not a usable prior ({reason}).") from error
        if positive and (draws.min() < 0 or _compute_log_density(self, -1e-12) > -np.inf):
            raise DataError(f"{name}: {self} allows negative values. Try HalfNormal.")

    def _validate_arguments(self) -> None:
        # PyMC ignores an argument that it does not know, and would use its default instead.
        signature = inspect.getfullargspec(_FAMILIES[self.family].dist)
        accepted = [*signature.args[1:], *signature.kwonlyargs]
        if unknown := [key for key, _ in self.arguments if key not in accepted]:
            raise ValueError(f"{self.family} takes {', '.join(accepted)}, not {', '.join(unknown)}")
        if arrays := [key for key, value in self.arguments if isinstance(value, tuple)]:
            raise ValueError(f"{', '.join(arrays)} must be a single number")

    @synchronize_calls
    def compile_log_density(self) -> tuple[int, FloatArray]:
        """Return the address of the log density `(value, constants) -> float`, and `constants`."""
        arguments = dict(self.arguments)
        formula = _build_log_density(self.family, tuple(arguments))
        return _compile_prior_callback(formula).address, formula.compute_features(
            *arguments.values()
        ).ravel()


def _validate_family(family: str) -> None:
    if reason := _UNSUPPORTED_FAMILIES.get(family):
        raise ValueError(reason)
    if not issubclass(_FAMILIES[family], pm.Continuous) and family not in _DERIVED_FAMILIES:
        raise ValueError(_NOT_CONTINUOUS_SCALAR)


def _compute_log_density(prior: Prior, value: float) -> float:
    distribution = _FAMILIES[prior.family].dist(**dict(prior.arguments))
    with np.errstate(all="ignore"):  # both branches of the support check are evaluated
        return float(pm.logp(distribution, value).eval(mode=INTERPRETED))


@synchronize_calls
@cache
def _draw_reference_sample(prior: Prior) -> FloatArray:
    family = _FAMILIES[prior.family]
    if family.dist(**dict(prior.arguments)).ndim:
        raise ValueError(_NOT_CONTINUOUS_SCALAR)
    variable = family.dist(**dict(prior.arguments), size=_REFERENCE_DRAWS)
    draws = pm.draw(variable, random_seed=0, mode=INTERPRETED)
    if not np.isfinite(_compute_log_density(prior, np.median(draws))):
        raise ValueError("its arguments are out of range")
    return draws


@node_rewriter([Alloc])
def _remove_scalar_broadcast(_: Any, node: Any) -> list[Any] | None:
    """Some families broadcast their density to the variable's shape, a no-op for a scalar."""
    return None if node.outputs[0].ndim else [node.inputs[0]]


@cache
def _build_log_density(family: str, argument_names: tuple[str, ...]) -> Formula:
    value, arguments = pt.dscalar(), {name: pt.dscalar() for name in argument_names}
    logp = pm.logp(_FAMILIES[family].dist(**arguments), value)
    logp = rewrite_graph(logp, include=(), custom_rewrite=in2out(_remove_scalar_broadcast))
    return compile_formula([logp], [value], list(arguments.values()))


@cache
def _compile_prior_callback(formula: Formula) -> Any:
    evaluate, n_features = formula.evaluate, formula.n_features

    @jit_kernel
    def compute_log_prior(value: float, constants: int) -> float:
        return evaluate((value,), view_address(constants, (n_features, 1), np.float64), 0)[0]

    signature = types.float64(types.float64, types.intp)
    return compile_callback(
        compute_log_prior, signature, compute_fingerprint(formula.key, sys.modules[__name__])
    )
