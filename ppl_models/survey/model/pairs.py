"""Exact draws of a belief pi and a price p from eq. 2, and the price that a risk aversion implies.

With r the odds ratio of p to pi, eq. 2 is a product of two Beta densities times (1 - r)^e on r < 1.
That factor is at most a constant times r^-tilt, which is again a product of Betas: so draw from
those and reject. The best tilt keeps rejections few even when most of the mass has p > pi.
"""

import math

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.special import expit, log_expit

from custom_ops.jit.native import jit_kernel
from custom_ops.survey.compiled import compile_kernel, stack_columns
from ppl_models.arrays import FloatArray
from ppl_models.data.survey_answers import PRICE_STEPS


def condition_on_answers(
    parameters: FloatArray, heads: ArrayLike, steps: ArrayLike, tosses: int
) -> FloatArray:
    """Return the `(..., 5)` parameters of a person's posterior, which has the form of eq. 2."""
    tails, unpaid = np.subtract(tosses, heads), np.subtract(PRICE_STEPS, steps)
    return parameters + stack_columns(heads, tails, steps, unpaid, 0)


def draw_pairs(parameters: FloatArray, rng: Generator) -> FloatArray:
    """Return `(..., 2)` draws of (pi, p) for `(..., 5)` parameters."""
    rows = np.array(parameters, dtype=float, order="C").reshape(-1, 5)
    if not (np.isfinite(rows).all() and (rows[:, :4] > 0).all() and (rows[:, 4] >= 0).all()):
        raise ValueError("a, b, c and d must be positive, and e at least 0.")
    tilts, logits = np.empty(len(rows)), np.empty((len(rows), 2))
    compile_kernel(_fill_tilts)(rows, tilts)
    pending = np.arange(len(rows))
    while len(pending):
        (a, b, c, d, e), tilt = rows[pending].T, tilts[pending]
        belief = draw_log_gamma(a + e + tilt, rng) - draw_log_gamma(b - tilt, rng)
        price = draw_log_gamma(c - tilt, rng) - draw_log_gamma(d + e + tilt, rng)
        with np.errstate(all="ignore"):
            log_bound = np.where(e > 0, -e * np.log1p(tilt / e) - tilt * np.log1p(e / tilt), 0)
            log_ratio = e * np.log(-np.expm1(price - belief)) + tilt * (price - belief)
        accepted = (price < belief) & (
            log_ratio - log_bound > -rng.standard_exponential(len(pending))
        )
        logits[pending] = np.column_stack([belief, price])
        pending = pending[~accepted]
    # Rounding must not put a draw on the edge of the triangle, where the density is undefined.
    tiny = np.finfo(float).tiny
    pi = np.clip(expit(logits[:, 0]), 2 * tiny, np.nextafter(1, 0))
    p = np.clip(expit(logits[:, 1]), tiny, np.nextafter(pi, 0))
    return np.column_stack([pi, p]).reshape(*parameters.shape[:-1], 2)


def draw_log_gamma(shape: FloatArray, rng: Generator) -> FloatArray:
    """Return logs of Gamma draws. For a small `shape` the draws themselves would underflow."""
    return np.log(rng.standard_gamma(shape + 1)) - rng.standard_exponential(shape.shape) / shape


def compute_log_price(logit_pi: FloatArray, log_z: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return log p and log (1 - p) for a belief and a positive risk aversion."""
    z = np.exp(np.clip(log_z, -300, 300))
    log_saturation = np.where(log_z < -300, log_z, np.log(-np.expm1(-z)))
    # z p = log(1 + e^paid) and z (1 - p) = log(1 + e^unpaid)
    paid = logit_pi + log_saturation + log_expit(z - logit_pi)
    unpaid = log_expit(-logit_pi) + z + log_saturation
    return _log_softplus(paid) - log_z, _log_softplus(unpaid) - np.minimum(log_z, 300)


def compute_price(pi: FloatArray, z: FloatArray) -> FloatArray:
    """Return p: the inverse of `risk_aversion`, for a z other than 0."""
    logit_pi = np.sign(z) * (np.log(pi) - np.log1p(-pi))
    return np.minimum(np.exp(np.where(z > 0, *compute_log_price(logit_pi, np.log(np.abs(z))))), 1)


def _log_softplus(x: FloatArray) -> FloatArray:
    return np.where(x < -40, x, np.log(-log_expit(-np.maximum(x, -40))))


@jit_kernel
def _fill_tilts(rows: FloatArray, tilts: FloatArray) -> None:
    """Minimise the envelope's mass by bisection. Any tilt is valid, so digamma is approximated."""
    for i in range(len(rows)):
        a, b, c, d, e = rows[i, 0], rows[i, 1], rows[i, 2], rows[i, 3], rows[i, 4]
        tilt = step = min(b, c) / 2
        for _ in range(12):
            heads, tails, paid, unpaid = a + e + tilt, b - tilt, c - tilt, d + e + tilt
            ratio = (heads + 0.5) * (unpaid + 0.5) / ((tails + 0.5) * (paid + 0.5))
            poles = 1 / tails + 1 / paid - 1 / heads - 1 / unpaid
            step /= 2
            tilt -= math.copysign(step, math.log(ratio * tilt / (e + tilt)) + poles)
        tilts[i] = tilt
