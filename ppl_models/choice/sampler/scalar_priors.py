"""The prior of one population parameter, on its unconstrained scale."""

import math
from functools import cache

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import logit

from custom_ops.jit.formula import INTERPRETED
from custom_ops.jit.native import call_address, jit_kernel, synchronize_calls
from ppl_models.arrays import FloatArray, Record, Records
from ppl_models.inference.prior import Prior

# `function` and `constants` come from `Prior.compile_log_density`. A `function` of 0 is no prior.
PRIOR = np.dtype(
    [("function", np.intp), ("constants", np.intp), ("lower", float), ("upper", float)]
)
NO_PRIOR = (0, 0, -math.inf, math.inf)


@synchronize_calls
@cache
def build_prior_record(prior: Prior) -> tuple[tuple[int, int, float, float], FloatArray]:
    """Return a record of `PRIOR`, and the constants that it points to. The cache owns these."""
    with pm.Model(model=None) as graph:
        variable = prior.create_variable("variable")
    bounds = np.array([-np.inf, np.inf])
    if transform := graph.rvs_to_transforms[variable]:
        limits = transform.backward(pt.as_tensor(np.array([-1e300, 1e300])), *variable.owner.inputs)
        with np.errstate(all="ignore"):
            limits = np.sort(limits.eval(mode=INTERPRETED))
        bounds = np.where(np.abs(limits) < 1e299, limits, bounds)
    function, constants = prior.compile_log_density()
    return (function, constants.ctypes.data, bounds[0], bounds[1]), constants


def unconstrain_values(priors: Records, values: FloatArray) -> FloatArray:
    """Invert the transforms of `evaluate_prior`."""
    lower, upper = priors["lower"], priors["upper"]
    with np.errstate(all="ignore"):
        return np.select(
            [np.isfinite(lower) & np.isfinite(upper), np.isfinite(lower), np.isfinite(upper)],
            [
                logit((values - lower) / (upper - lower)),
                np.log(values - lower),
                -np.log(upper - values),
            ],
            values,
        )


@jit_kernel
def evaluate_prior(prior: Record, position: float) -> tuple[float, float, float]:
    """Return the parameter's value, its derivative, and the log prior density of `position`."""
    value, derivative = position, 1.0
    if prior.lower > -np.inf and prior.upper < np.inf:
        fraction = 1 / (1 + math.exp(-position))
        value = prior.lower + (prior.upper - prior.lower) * fraction
        derivative = (prior.upper - prior.lower) * fraction * (1 - fraction)
    elif prior.lower > -np.inf:
        derivative = math.exp(position)
        value = prior.lower + derivative
    elif prior.upper < np.inf:
        derivative = math.exp(-position)
        value = prior.upper - derivative
    log_density = call_address(prior.function, (value, prior.constants)) if prior.function else 0.0
    return value, derivative, log_density + math.log(derivative)
