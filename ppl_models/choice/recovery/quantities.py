"""What a recovery study compares, computed in one way for the truth and for a fit's draws."""

import numpy as np
from scipy.stats import norm, qmc

from ppl_models.arrays import FloatArray
from ppl_models.choice.model.population import Population, Populations
from ppl_models.choice.model.specification import Specification
from ppl_models.choice.model.trials import DesignMatrices
from ppl_models.choice.results.effects import iterate_effect_draws
from ppl_models.choice.results.tables import compute_mean_shares

# Theory, parameter and quantity.
type Key = tuple[str, str, str]

CENTRE, SPREAD, SHARE, PERSON = "centre", "spread", "share", "person"
_QUADRATURE_POINTS = 128
# Rounding makes a true correlation of 0 exact, where the quadrature leaves 1e-16.
_DECIMALS = 12


def compute_population_quantities(
    spec: Specification,
    populations: Populations,
    person_design: DesignMatrices,
    payoff_scale: float,
) -> dict[Key, FloatArray]:
    """Return draws of each centre, spread, correlation, effect and share, in the data's units.

    The latent scales of `populations` are for payoffs divided by `payoff_scale`.
    """
    quantities = {}
    for population, centre in zip(populations.classes, populations.centres, strict=True):
        latent_class = population.latent_class
        for name, values in latent_class.compute_data_values(centre, payoff_scale).items():
            quantities[latent_class.name, name, CENTRE] = values
        quantities |= _compute_moments(population, payoff_scale)
    for effect in iterate_effect_draws(spec, populations, payoff_scale):
        owner = spec.names[effect.class_index], effect.parameter
        quantities[*owner, f"effect of {effect.term}"] = effect.mean
        if effect.sd is not None:
            quantities[*owner, f"{SPREAD} of {effect.term}"] = effect.sd
    if spec.is_mixture:
        shares = zip(spec.names, compute_mean_shares(populations, person_design).T, strict=True)
        quantities |= {(name, "class", SHARE): values for name, values in shares}
    return quantities


def _compute_moments(population: Population, payoff_scale: float) -> dict[Key, FloatArray]:
    """Return the SDs and correlations between people, on the latent scales of the data's units.

    They differ from the population's where units depend on another parameter, as tau's on alpha.
    """
    latent_class, size = population.latent_class, population.sigma.shape[1]
    if not size:
        return {}
    points = norm.ppf(qmc.Sobol(size, rng=0).random(_QUADRATURE_POINTS))
    points = np.linalg.qr(points - points.mean(axis=0))[0] * np.sqrt(len(points))
    random_values = population.transform_standard_normal(points)
    effect_count = len(latent_class.coefficient_terms) - len(latent_class.free_parameters)
    values = latent_class.compute_data_values(
        population.compute_latent(random_values, np.zeros(effect_count)), payoff_scale
    )
    columns, moments = (
        dict(zip(latent_class.random_names, np.moveaxis(random_values, -1, 0), strict=True)),
        {},
    )
    with np.errstate(all="ignore"):
        for parameter in latent_class.varying_parameters:
            columns[parameter.name] = parameter.to_latent(values[parameter.name])
            moments[latent_class.name, parameter.name, SPREAD] = columns[parameter.name].std(axis=1)
        scores = {
            name: (x - x.mean(axis=1)[:, None]) / x.std(axis=1)[:, None]
            for name, x in columns.items()
        }
    is_constant = dict(zip(latent_class.random_names, ~population.sigma.any(axis=0), strict=True))
    for first, second in latent_class.correlation_pairs:
        if not (is_constant[first] or is_constant[second]):
            correlation = (scores[first] * scores[second]).mean(axis=1).round(_DECIMALS) + 0.0
            moments[latent_class.name, first, f"correlation with {second}"] = correlation
    return moments
