"""Vectorised Metropolis updates of all (pi, p), given the hyperparameters.

A `position` is `(person, 2)`: logit pi and logit (p / pi), as PyMC holds them. `shapes` is
`(5, person)`: the parameters of each person's full conditional, from `condition_on_answers`.
"""

import numpy as np
from numpy.random import Generator
from scipy.special import betainc, betaincinv, expit, log_expit

from ppl_models.arrays import BoolArray, FloatArray
from ppl_models.survey.model.pairs import draw_log_gamma

# What eq. 2's "- 1"s and the Jacobian of a position add to the five exponents.
_OFFSETS = np.array([[-1], [0], [0], [-1], [1]])
_MIN_STEP_SIZE, _MAX_STEP_SIZE = 0.05, 3.0


def compute_log_factors(position: FloatArray) -> FloatArray:
    """Return the logs of pi, 1 - pi, p, 1 - p and pi - p, as `(5, person)`."""
    belief, share = position.T
    log_pi = log_expit(belief)
    log_p = log_pi + log_expit(share)
    log_rest, log_premium = log_pi - belief, log_p - share
    return np.array([log_pi, log_rest, log_p, np.logaddexp(log_rest, log_premium), log_premium])


def draw_proposal(shapes: FloatArray, rng: Generator) -> tuple[FloatArray, FloatArray]:
    """Draw pi from its Beta, and p from its Beta truncated at pi. Also return the mass below pi."""
    a, b, c, d, _ = shapes
    belief = draw_log_gamma(a, rng) - draw_log_gamma(b, rng)
    pi = expit(belief)
    mass = betainc(c, d, pi)
    # Inversion is slow, so it is used only where the untruncated draw is not below pi.
    p = rng.beta(c, d)
    high = p >= pi
    p[high] = betaincinv(c[high], d[high], mass[high] * rng.random(high.sum()))
    with np.errstate(all="ignore"):
        return np.column_stack([belief, np.log(p) - np.log(pi - p)]), mass


def run_independence_step(position: FloatArray, shapes: FloatArray, rng: Generator) -> BoolArray:
    """Run step 1 of the appendix in place, and return the acceptance mask."""
    proposed, mass = draw_proposal(shapes, rng)
    with np.errstate(all="ignore"):
        ratio = np.log(mass / betainc(shapes[2], shapes[3], expit(position[:, 0])))
        ratio += shapes[4] * (_compute_log_premium(proposed) - _compute_log_premium(position))
    return _accept_proposals(position, proposed, ratio, rng)


def run_random_walk_step(position: FloatArray, shapes: FloatArray, rng: Generator) -> BoolArray:
    """Update in place. Far above the diagonal, `run_independence_step` alone does not mix."""
    step_sizes = _MIN_STEP_SIZE * (_MAX_STEP_SIZE / _MIN_STEP_SIZE) ** rng.random(position.shape)
    proposed = position + step_sizes * rng.standard_normal(position.shape)
    ratio = (
        (shapes + _OFFSETS) * (compute_log_factors(proposed) - compute_log_factors(position))
    ).sum(axis=0)
    return _accept_proposals(position, proposed, ratio, rng)


def _compute_log_premium(position: FloatArray) -> FloatArray:
    return log_expit(position[:, 0]) + log_expit(-position[:, 1])


def _accept_proposals(
    position: FloatArray, proposed: FloatArray, log_ratio: FloatArray, rng: Generator
) -> BoolArray:
    # An underflow at either end rejects in both directions, which preserves detailed balance.
    is_finite = np.isfinite(log_ratio) & np.isfinite(proposed[:, 1])
    accepted = is_finite & (log_ratio > -rng.standard_exponential(len(position)))
    position[accepted] = proposed[accepted]
    return accepted
