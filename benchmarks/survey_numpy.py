"""The appendix's hybrid sampler in plain NumPy and SciPy, as the peer of ours."""

import numpy as np
from numpy.random import Generator
from scipy.special import betainc, betaincinv, betaln, gammaln, roots_jacobi

from ppl_models.arrays import FloatArray, IntArray

_RATES = np.array([1.0, 10.0, 100.0, 1000.0])
_NODES = 24


def log_g(a: float, b: float, c: float, d: float, e: float) -> float:
    """Gauss-Jacobi quadrature over pi and p / pi, which is accurate near the paper's estimates."""
    pi, by_pi = roots_jacobi(_NODES, b - 1, a + c + e - 1)
    share, by_share = roots_jacobi(_NODES, e, c - 1)
    mean = by_pi @ (1 - np.outer(1 + pi, 1 + share) / 4) ** (d - 1) @ by_share
    mean /= by_pi.sum() * by_share.sum()
    return float(betaln(a + c + e, b) + betaln(c, e + 1) + np.log(mean))


def _log_proposal(proposed: float, start: float) -> float:
    shapes = _RATES * start
    return np.logaddexp.reduce(
        shapes * np.log(_RATES * proposed) - _RATES * proposed - gammaln(shapes)
    ) - np.log(proposed)


def run_hybrid(
    x: IntArray, y: IntArray, start: FloatArray, iterations: int, rng: Generator
) -> FloatArray:
    """`(iteration, 4)` draws of a to d, from `start` and at its e."""
    values, trace = start.copy(), np.empty((iterations, 4))

    def draw_proposal() -> tuple[FloatArray, FloatArray, FloatArray]:
        a, b, c, d, _ = values
        pi = rng.beta(a + x, b + 10 - x)
        mass = betainc(c + y, d + 100 - y, pi)
        return pi, betaincinv(c + y, d + 100 - y, mass * rng.random(len(x))), mass

    (pi, p, _), current = draw_proposal(), log_g(*values)
    for iteration in range(iterations):
        new_pi, new_p, mass = draw_proposal()
        ratio = mass / betainc(values[2] + y, values[3] + 100 - y, pi)
        moved = rng.random(len(x)) < ratio * ((new_pi - new_p) / (pi - p)) ** values[4]
        pi, p = np.where(moved, new_pi, pi), np.where(moved, new_p, p)
        for k, slope in enumerate(np.log([pi, 1 - pi, p, 1 - p]).sum(axis=1) - 1):
            rate, new = _RATES[rng.integers(4)], values.copy()
            new[k] = max(rng.gamma(rate * values[k], 1 / rate), 1e-6)
            proposed = log_g(*new)
            gain = slope * (new[k] - values[k]) - len(x) * (proposed - current)
            gain += _log_proposal(values[k], new[k]) - _log_proposal(new[k], values[k])
            if np.log(rng.random()) < gain:
                values, current = new, proposed
        trace[iteration] = values[:4]
    return trace
