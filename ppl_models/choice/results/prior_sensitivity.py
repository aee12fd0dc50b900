"""How far the population's posterior moves when its priors are scaled by a power."""

import warnings
from collections.abc import Callable, Mapping
from functools import cache
from math import isqrt

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import xarray as xr
from arviz_base import from_dict
from arviz_stats import psense
from scipy.special import xlogy

from custom_ops.jit.formula import INTERPRETED
from ppl_models.arrays import FloatArray
from ppl_models.inference.prior import Prior

SENSITIVITY_THRESHOLD = 0.05  # Kallioinen et al. (2024)
_MIN_DRAWS = 200


def compute_log_density(prior: Prior, values: FloatArray) -> FloatArray:
    """Return the elementwise log density of a scalar `prior`."""
    with np.errstate(all="ignore"):
        return _compile_log_density(prior)(values.ravel()).reshape(values.shape)


@cache
def _compile_log_density(prior: Prior) -> Callable[[FloatArray], FloatArray]:
    value, distribution = pt.dvector(), getattr(pm, prior.family).dist(**dict(prior.arguments))
    return pytensor.function([value], pm.logp(distribution, value), mode=INTERPRETED)


def compute_matrix_size(pair_count: int) -> int:
    """Return the size of the correlation matrix with `pair_count` distinct correlations."""
    return (1 + isqrt(1 + 8 * pair_count)) // 2


def _compute_log_prior_terms(prior: Prior, values: FloatArray) -> FloatArray:
    """Return `(chain, draw, ...)` terms that sum to the log density, up to a constant."""
    arguments = dict(prior.arguments)
    if prior.family == "Dirichlet":
        return xlogy(np.array(arguments["a"]) - 1, values)
    if prior.family == "LKJCorr":
        size = compute_matrix_size(values.shape[-1])
        matrix, (rows, columns) = np.ones((*values.shape[:2], size, size)), np.triu_indices(size, 1)
        matrix[..., rows, columns] = matrix[..., columns, rows] = values
        return (arguments["eta"] - 1) * np.linalg.slogdet(matrix).logabsdet
    return compute_log_density(prior, values)


def build_sensitivity_table(
    posterior: xr.Dataset, priors: Mapping[str, Prior], draws: Mapping[str, FloatArray]
) -> pd.DataFrame:
    """Return ArviZ's power-scaling sensitivity of each of `draws` to all `priors` at once.

    The distribution of people around the population is part of the model, and is not scaled.
    """
    log_prior = np.zeros((posterior.sizes["chain"], posterior.sizes["draw"]))
    for name, prior in priors.items():
        terms = _compute_log_prior_terms(prior, posterior[name].to_numpy())
        log_prior += terms.reshape(*log_prior.shape, -1).sum(axis=-1)
    sensitivity, note = np.full(len(draws), np.nan), ""
    if log_prior.size < _MIN_DRAWS:
        note = f"Prior sensitivity needs at least {_MIN_DRAWS} draws."
    elif np.ptp(log_prior) < 1e-9:
        note = (
            "These priors are flat, so power-scaling cannot change them, and says nothing about "
            "their bounds. The fit's notes name any posterior that lies at a bound."
        )
    else:
        sample_dims = ["chain", "draw"]
        groups = {"posterior": {"all": np.stack(list(draws.values()), axis=-1)}}
        tree = from_dict(groups | {"log_prior": {"total": log_prior}}, sample_dims=sample_dims)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", category=FutureWarning, module="arviz_stats")
            sensitivity = psense(tree, group="prior", sample_dims=sample_dims)["all"].to_numpy()
    table = pd.DataFrame({"variable": list(draws), "sensitivity": sensitivity})
    return table.assign(sensitive=sensitivity >= SENSITIVITY_THRESHOLD, note=note)
