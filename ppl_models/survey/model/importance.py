"""The paper's estimate of I3 and I4, by importance sampling from a Dirichlet, in log space."""

import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy.special import gammaln, logsumexp

from custom_ops.survey.compiled import compute_log_g_and_means, compute_risk_aversion
from ppl_models.arrays import FloatArray
from ppl_models.errors import require_count
from ppl_models.survey.model.pairs import draw_log_gamma

DRAWS = 200_000


def estimate_by_importance_sampling(
    parameters: FloatArray, draws: int, rng: Generator
) -> pd.DataFrame:
    """Estimate I3, I4 and their ratio, averaged over `(row, 5)` values of a to e.

    The standard errors are those of the importance sampling, for these rows.
    """
    row = rng.integers(len(parameters), size=require_count("draws", draws, least=100))
    a, b, c, d, e = parameters[row].T
    # The paper gives only its epsilon, e / 10. These two follow the density along the diagonal
    # as far as they can while the weights keep a finite variance.
    psi = np.minimum(a + c, c + 1)
    shapes = np.array([psi, 0.9 * e, np.minimum(b, psi * (b + d) / (a + c))])
    logs = draw_log_gamma(shapes, rng)
    logs -= logsumexp(logs, axis=0)
    proposal = ((shapes - 1) * logs - gammaln(shapes)).sum(axis=0) + gammaln(shapes.sum(axis=0))

    log_p, log_premium, log_rest = logs
    log_pi, log_unpaid = np.logaddexp(log_p, log_premium), np.logaddexp(log_rest, log_premium)
    target = (a - 1) * log_pi + (b - 1) * log_rest + (c - 1) * log_p + (d - 1) * log_unpaid
    target += e * log_premium - compute_log_g_and_means(parameters)[0][row]
    # For a small e most draws are nearer to the diagonal than floating point can resolve.
    near = np.log(2) + log_premium - log_pi - log_rest
    pi = np.minimum(np.exp(log_pi), 1)
    with np.errstate(all="ignore"):
        # z(pi, p) = -z(1 - pi, 1 - p), which keeps the precision of a price near 1.
        high = log_p > log_unpaid
        log_pairs = np.where(high, [log_rest, log_unpaid], [log_pi, log_p])
        # Where both are tiny only their ratio matters, and they might underflow.
        pairs = np.exp(log_pairs - np.minimum(log_pairs.max(axis=0) + 40, 0))
        log_z = np.where(near < -18, near, np.log(np.abs(compute_risk_aversion(*pairs.clip(0, 1)))))

    tolerance = np.exp(target - proposal - log_z)
    ratio = (pi @ tolerance) / tolerance.sum()
    terms = {
        "tolerance_weighted_belief": pi * tolerance,
        "mean_risk_tolerance": tolerance,
        "consensus_ratio_of_means": ratio + (pi - ratio) * tolerance / tolerance.mean(),
    }
    rows = [(name, x.mean(), x.std() / np.sqrt(draws)) for name, x in terms.items()]
    return pd.DataFrame(rows, columns=["quantity", "estimate", "monte_carlo_error"])
