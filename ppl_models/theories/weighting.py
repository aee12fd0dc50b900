"""Probability weighting functions. Each is the identity when its parameters are 1."""

from collections.abc import Callable
from typing import NamedTuple

import pytensor.tensor as pt
from pytensor.tensor import TensorLike, TensorVariable

from ppl_models.theories.parameter import Parameter
from ppl_models.theories.priors import create_default_priors, create_uniform_priors

# Tversky and Kahneman's function is not monotone for a smaller gamma (Ingersoll, 2008).
MIN_MONOTONE_GAMMA = 0.28


class Weighting(NamedTuple):
    """`function(p, *parameter_values)` is defined for 0 < p < 1."""

    function: Callable[..., TensorVariable]
    parameters: tuple[Parameter, ...]

    def __call__(self, p: TensorLike, *values: TensorLike) -> TensorVariable:
        """Return w(p), exact at 0 and 1. The unused branch gets 0.5 for a finite gradient."""
        is_interior = pt.gt(p, 0) & pt.lt(p, 1)
        return pt.switch(is_interior, self.function(pt.switch(is_interior, p, 0.5), *values), p)


def _compute_linear_in_log_odds(
    p: TensorVariable, gamma: TensorLike, delta: TensorLike
) -> TensorVariable:
    """delta p^gamma / (delta p^gamma + (1 - p)^gamma) (eq. 2)."""
    return pt.sigmoid(pt.log(delta) + gamma * (pt.log(p) - pt.log1p(-p)))


def _compute_tversky_kahneman(p: TensorVariable, gamma: TensorLike) -> TensorVariable:
    """p^gamma / (p^gamma + (1 - p)^gamma)^(1 / gamma), with the larger term factored out."""
    log_p, log_complement = pt.log(p), pt.log1p(-p)
    remainder = pt.log(1 + pt.exp(-gamma * pt.abs(log_p - log_complement))) * (1 / gamma)
    return pt.exp(gamma * log_p - pt.maximum(log_p, log_complement) - remainder)


def _compute_prelec(
    p: TensorVariable, gamma: TensorLike, delta: TensorLike = 1.0
) -> TensorVariable:
    """exp(-delta (-log p)^gamma)."""
    return pt.exp(-delta * pt.exp(gamma * pt.log(-pt.log(p))))


def _compute_power(p: TensorVariable, gamma: TensorLike) -> TensorVariable:
    return pt.exp(gamma * pt.log(p))


def create_distortion_parameter(name: str, role: str) -> Parameter:
    return Parameter(
        name,
        **create_default_priors(0, 1, 1),
        paper=create_uniform_priors(-3, 1),
        threshold=1.0,
        role=role,
    )


_CURVATURE_AND_ELEVATION = (
    create_distortion_parameter("gamma", "gamma"),
    create_distortion_parameter("delta", "delta"),
)
# A single parameter changes w(0.5), as delta does, so the same designs identify it.
_SINGLE_GAMMA = create_distortion_parameter("gamma", "delta")
_BOUNDED_GAMMA = Parameter(
    "gamma",
    lower=MIN_MONOTONE_GAMMA,
    **create_default_priors(-0.5, 1, 1),
    paper=create_uniform_priors(-3, 1),
    threshold=1.0,
    role="delta",
)

WEIGHTINGS = {
    "log_odds": Weighting(_compute_linear_in_log_odds, _CURVATURE_AND_ELEVATION),
    "tk": Weighting(_compute_tversky_kahneman, (_BOUNDED_GAMMA,)),
    "prelec1": Weighting(_compute_prelec, (_SINGLE_GAMMA,)),
    "prelec2": Weighting(_compute_prelec, _CURVATURE_AND_ELEVATION),
    "power": Weighting(_compute_power, (_SINGLE_GAMMA,)),
    "linear": Weighting(lambda p: p, ()),
}
