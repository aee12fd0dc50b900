"""Leapfrog steps and step-size adaptation, for a slice of the position.

The momentum is standard normal, and `factor` with its rows multiplied by `scales` maps it to a
velocity.
"""

import math

from custom_ops.jit.native import jit_kernel
from ppl_models.arrays import FloatArray

_ADAPTATION_RATE = 0.25


@jit_kernel
def update_momentum(
    momentum: FloatArray,
    gradient: FloatArray,
    factor: FloatArray,
    scales: FloatArray,
    step: float,
    start: int,
    stop: int,
) -> float:
    """Add `step` times the force, and return the kinetic energy."""
    for row in range(start, stop):
        for column in range(start, stop):
            momentum[column] += step * scales[row] * gradient[row] * factor[row, column]
    energy = 0.0
    for index in range(start, stop):
        energy += 0.5 * momentum[index] ** 2
    return energy


@jit_kernel
def update_position(
    position: FloatArray,
    momentum: FloatArray,
    factor: FloatArray,
    scales: FloatArray,
    step: float,
    start: int,
    stop: int,
) -> None:
    for row in range(start, stop):
        velocity = 0.0
        for column in range(start, stop):
            velocity += factor[row, column] * momentum[column]
        position[row] += step * scales[row] * velocity


@jit_kernel
def copy_vector(source: FloatArray, target: FloatArray, start: int, stop: int) -> None:
    for index in range(start, stop):
        target[index] = source[index]


@jit_kernel
def adapt_step_size(step_size: float, acceptance_error: float, maximum: float, sweep: int) -> float:
    """Return the next step size, given the acceptance probability less its target."""
    rate = _ADAPTATION_RATE * max(0.4, 2 - sweep / 40)
    return min(step_size * math.exp(rate * acceptance_error), maximum)
