"""z(pi, p): the root other than 0 of pi exp(z (p - 1)) + (1 - pi) exp(z p) = 1.

It is the absolute risk aversion, per unit of prize, of someone with exponential utility who would
pay p for the chance pi of winning 1. In logs it is a zero of f(z) = z p + log(1 - pi + pi e^-z),
which is convex with its minimum at the log odds ratio of pi to p. So Newton's method converges from
anywhere beyond that.
"""

import math

from custom_ops.jit.native import jit_kernel


@jit_kernel
def _compute_exp_remainder(x: float) -> float:
    """e^x - 1 - x."""
    if abs(x) > 0.1:
        return math.expm1(x) - x
    total = 1.0
    for k in range(12, 2, -1):
        total = 1 + total * x / k
    return total * x * x / 2


@jit_kernel
def _evaluate_equation(
    z: float, win: float, lose: float, p: float, premium: float
) -> tuple[float, ...]:
    """Return f, df/dz and -df/dpi."""
    saturation, decayed = -math.expm1(-z), win * math.exp(-z)
    by_pi = saturation / (lose + decayed)
    if premium < 0.01 * p:  # the two terms of f would cancel, so take z pi out of both
        spread = win * _compute_exp_remainder(-z * lose) + lose * _compute_exp_remainder(z * win)
        return math.log1p(spread) - z * premium, win * lose * by_pi - premium, by_pi
    drop = win * saturation
    log_mean = math.log1p(-drop) if drop < 0.5 else math.log(lose + decayed)
    return z * p + log_mean, p - decayed / (lose + decayed), by_pi


@jit_kernel
def _solve_risk_averse(win: float, lose: float, p: float, premium: float) -> tuple[float, ...]:
    """Return z and its gradient for p < pi. `lose` and `premium` are passed for precision."""
    if p == 0 or lose == 0:
        return math.inf, math.inf, -math.inf
    upper_bound = -(math.log1p(-win) if win < 0.5 else math.log(lose)) / p
    if upper_bound == math.inf:
        return math.inf, math.inf, -math.inf
    z = min(2 * math.log1p(premium / p / lose), upper_bound)
    for _ in range(100):
        f, by_z, by_pi = _evaluate_equation(z, win, lose, p, premium)
        step = f / by_z
        z = min(z - step, upper_bound)
        if not abs(step) > 1e-12 * z:
            break
    return z, by_pi / by_z, -z / by_z


@jit_kernel
def compute_z_and_gradient(pi: float, p: float) -> tuple[float, ...]:
    """Return z, dz/dpi and dz/dp, the last two by the implicit function theorem."""
    if not (0 <= pi <= 1 and 0 <= p <= 1):
        return math.nan, math.nan, math.nan
    if p < pi:
        return _solve_risk_averse(pi, 1 - pi, p, pi - p)
    if p > pi:  # z(pi, p) = -z(1 - pi, 1 - p)
        z, by_pi, by_p = _solve_risk_averse(1 - pi, pi, 1 - p, p - pi)
        return -z, by_pi, by_p
    slope = 2 / (pi * (1 - pi))
    return 0.0, slope, -slope


@jit_kernel
def compute_z(pi: float, p: float) -> float:
    return compute_z_and_gradient(pi, p)[0]


@jit_kernel
def compute_z_gradient(pi: float, p: float) -> tuple[float, ...]:
    return compute_z_and_gradient(pi, p)[1:]
