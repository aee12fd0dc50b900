"""g(a, b, c, d, e): the integral of pi^(a-1) (1-pi)^(b-1) p^(c-1) (1-p)^(d-1) (pi-p)^e over p < pi.

Ben Mansour et al. (2007) give an alternating series, which cancels in floating point. Expanding
in the odds ratio of p to pi gives one of positive terms instead:

    g = B(a + c + e, b + d + e) B(c, e + 1) F,
    F = 3F2(c + d + e, a + c + e, e + 1; a + b + c + d + 2e, c + e + 1; 1).

Its terms fall as k^-(b + 1), so F is summed at a raised b and brought back down by a recurrence.
The recurrences come from integration by parts. They carry the `premium`, the mean of pi - p, and
never subtract.
"""

import math
from typing import Any

from custom_ops.jit.native import jit_kernel
from custom_ops.survey.dual import compute_log, get_value, seed_duals

# The work grows in proportion to the arguments, and a diverging sampler can propose 1e300.
MAX_PARAMETER_SUM = 1e6
_RESCALE_THRESHOLD = 1e100


@jit_kernel
def is_in_domain(a: float, b: float, c: float, d: float, e: float) -> bool:
    return a > 0 and b > 0 and c > 0 and d > 0 and e >= 0 and a + b + c + d + e <= MAX_PARAMETER_SUM


@jit_kernel
def compute_mean_belief(a: Any, b: Any, c: Any, d: Any, e: Any, premium: Any) -> Any:
    """Return E[pi], given `premium`, which is E[pi - p]."""
    return (a + c + e + (c + d + e) * premium) / (a + b + c + d + e + e)


@jit_kernel
def _sum_series(a: Any, b: Any, c: Any, d: Any, e: Any) -> tuple[Any, Any]:
    """Return log F and the premium, by summing the series."""
    first, second, size = c + d + e, a + c + e, a + b + c + d + e + e
    term = total = a * 0.0 + 1.0
    weighted = a * 0.0
    log_scale, k = 0.0, 0.0
    while get_value(term) > 1e-17 * get_value(weighted):
        numerator = (first + k) * (second + k) * (e + (k + 1))
        term = term * (numerator / ((size + k) * (c + e + (k + 1)) * (k + 1)))
        k += 1
        total = total + term
        weighted = weighted + term * k / (size + k)
        if get_value(total) > _RESCALE_THRESHOLD:
            scale = 1 / get_value(total)
            term, total, weighted = term * scale, total * scale, weighted * scale
            log_scale -= math.log(scale)
    return compute_log(total) + log_scale, (b + d + e) * weighted / (first * total)


@jit_kernel
def _compute_log_f_and_premium(a: Any, b: Any, c: Any, d: Any, e: Any) -> tuple[Any, Any]:
    steps = max(0, int(24 + get_value(a + c + d + e) / 4 - get_value(b)))
    log_f, premium = _sum_series(a, b + float(steps), c, d, e)
    growth = a * 0.0 + 1.0
    for step in range(steps - 1, -1, -1):
        lower = b + float(step)
        belief = compute_mean_belief(a, lower + 1.0, c, d, e, premium)
        # g(b, e + 1) / g(b + 1, e)
        lifted = ((a + lower) * premium + (e + 1.0) * belief) / lower
        size = a + lower + c + d + e + e
        grown = size + (c + d + e) * lifted
        premium = lifted * (lower + d + e) / grown
        growth = growth * (grown / size)
        if get_value(growth) > _RESCALE_THRESHOLD:
            log_f, growth = log_f + compute_log(growth), a * 0.0 + 1.0
    return log_f + compute_log(growth), premium


@jit_kernel
def log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


@jit_kernel
def compute_log_g_and_premium(
    a: float, b: float, c: float, d: float, e: float
) -> tuple[float, float]:
    """Return log g and E[pi - p]. Both are NaN outside the domain."""
    if not is_in_domain(a, b, c, d, e):
        return math.nan, math.nan
    log_f, premium = _compute_log_f_and_premium(a, b, c, d, e)
    return log_beta(a + c + e, b + d + e) + log_beta(c, e + 1) + log_f, premium


@jit_kernel
def log_g(a: float, b: float, c: float, d: float, e: float) -> float:
    return compute_log_g_and_premium(a, b, c, d, e)[0]


@jit_kernel
def compute_log_f_gradient(a: float, b: float, c: float, d: float, e: float) -> tuple[float, ...]:
    """Return the gradient of log F. That of the two Beta functions is a sum of digammas."""
    if not is_in_domain(a, b, c, d, e):
        return math.nan, math.nan, math.nan, math.nan, math.nan
    seeds = seed_duals(a, b, c, d, e)
    log_f = _compute_log_f_and_premium(seeds[0], seeds[1], seeds[2], seeds[3], seeds[4])[0]
    return log_f.by_a, log_f.by_b, log_f.by_c, log_f.by_d, log_f.by_e


@jit_kernel
def shift_parameters(
    a: float, b: float, c: float, d: float, e: float, premium: float
) -> tuple[float, float]:
    """Return g(c, d + 1) / g(c + 1, d) and the premium at (c, d + 1), given that at (c + 1, d).

    g is the same for (d, c, b, a), so with those arguments this goes from (a, b + 1) to (a + 1, b).
    """
    unpaid = b + d + e + (a + b + e) * premium
    lifted = (d * premium + (e + 1) * unpaid / (a + b + c + d + 2 * e + 1)) / c
    grown = (a + b + e) * lifted + unpaid
    return grown / (a + c + e), lifted * (a + c + e) / grown
