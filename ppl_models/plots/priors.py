"""Either model's population variables, their priors, and their sensitivity to those priors."""

import numpy as np
import pandas as pd

from ppl_models.arrays import FloatArray
from ppl_models.choice.model.priors import get_stated_priors
from ppl_models.choice.model.specification import SHARE
from ppl_models.choice.model.variables import get_scalar_variables
from ppl_models.choice.results.fit import ChoiceResult
from ppl_models.choice.results.prior_sensitivity import (
    build_sensitivity_table,
    compute_log_density,
    compute_matrix_size,
)
from ppl_models.inference.prior import Prior
from ppl_models.plots.inputs import Fit, PlotNotApplicableError, cache_per_fit
from ppl_models.survey.model.hyperparameters import PRIOR_RATE, get_free_names


def get_population_draws(fit: Fit) -> dict[str, FloatArray]:
    """Return each population variable as `(chain, draw)`. An element is named as `share[cpt]`."""
    posterior = fit.idata["posterior"].to_dataset()
    if isinstance(fit, ChoiceResult):
        draws = get_scalar_variables(fit.spec, posterior)
    else:
        draws = {name: posterior[name].to_numpy() for name in get_free_names(fit.e)}
    if not draws:
        raise PlotNotApplicableError("This model has nothing to estimate.")
    return draws


def get_fit_priors(fit: Fit) -> dict[str, Prior]:
    if not isinstance(fit, ChoiceResult):
        return dict.fromkeys(get_free_names(fit.e), Prior("Exponential", lam=PRIOR_RATE))
    return get_stated_priors(fit.spec)


def tabulate_prior_density(fit: Fit, name: str, draws: FloatArray) -> pd.DataFrame:
    """Return `x` and the marginal prior `density` of `name`, over its bulk and over `draws`."""
    prior, location, scale = _get_marginal_prior(fit, name)
    low, high = location + scale * prior.compute_quantile([0.02, 0.98])
    x = np.linspace(min(low, draws.min()), max(high, draws.max()), 200)
    density = np.exp(compute_log_density(prior, (x - location) / scale)) / scale
    return pd.DataFrame({"x": x, "density": density})


def _get_marginal_prior(fit: Fit, name: str) -> tuple[Prior, float, float]:
    """Return a scalar prior, and the location and scale that map it to the variable `name`."""
    variable, _, element = name.partition("[")
    if variable == SHARE and isinstance(fit, ChoiceResult):
        concentration = fit.spec.concentration[fit.spec.names.index(element[:-1])]
        remainder = sum(fit.spec.concentration) - concentration
        return Prior("Beta", alpha=concentration, beta=remainder), 0, 1
    prior = get_fit_priors(fit)[variable]
    if prior.family == "LKJCorr":  # Lewandowski, Kurowicka and Joe (2009)
        size = compute_matrix_size(fit.idata["posterior"][variable].shape[-1])
        shape = dict(prior.arguments)["eta"] - 1 + size / 2
        return Prior("Beta", alpha=shape, beta=shape), -1, 2
    return prior, 0, 1


@cache_per_fit
def compute_prior_sensitivity(fit: Fit) -> pd.DataFrame:
    """Return the table of `check_prior_sensitivity` for either model, if it has any numbers."""
    posterior = fit.idata["posterior"].to_dataset()
    table = build_sensitivity_table(posterior, get_fit_priors(fit), get_population_draws(fit))
    if reason := table["note"].iloc[0]:
        raise PlotNotApplicableError(reason)
    return table
