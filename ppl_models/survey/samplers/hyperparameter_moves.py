"""Steps 2 to 6 of the appendix: a Metropolis move of each hyperparameter, given the people."""

import math

from numpy.random import Generator

from custom_ops.jit.native import jit_kernel
from custom_ops.survey import normaliser
from ppl_models.arrays import FloatArray

# A proposal from x is Gamma(rate * x, rate), whose mean is x, at one of these rates.
_RATES = (1.0, 10.0, 100.0, 1000.0)


@jit_kernel
def _compute_proposal_density(proposed: float, current: float) -> float:
    total, log_proposed = 0.0, math.log(proposed)
    for rate in _RATES:
        shape = rate * current
        total += math.exp(
            shape * (math.log(rate) + log_proposed)
            - log_proposed
            - rate * proposed
            - math.lgamma(shape)
        )
    return total


@jit_kernel
def _log_g(values: FloatArray) -> float:
    return normaliser.log_g(values[0], values[1], values[2], values[3], values[4])


@jit_kernel
def run_gamma_mixture_steps(
    values: FloatArray, slopes: FloatArray, person_count: int, rounds: int, rng: Generator
) -> int:
    """Update the first `len(slopes)` of the five `values` in place, and count the acceptances.

    Their log full conditional is `slopes @ values - person_count * log g(values)`.
    """
    log_g, accepted = _log_g(values), 0
    for _ in range(rounds):
        for k in range(len(slopes)):
            rate, old = _RATES[int(rng.random() * len(_RATES))], values[k]
            values[k] = new = rng.standard_gamma(rate * old) / rate
            proposed_log_g = _log_g(values)
            ratio = slopes[k] * (new - old) - person_count * (proposed_log_g - log_g)
            ratio += math.log(
                _compute_proposal_density(old, new) / _compute_proposal_density(new, old)
            )
            if new > 0 and ratio > math.log(rng.random()):
                log_g, accepted = proposed_log_g, accepted + 1
            else:
                values[k] = old
    return accepted
