"""The table of a model's effects, per unit of each column."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from ppl_models.arrays import FloatArray
from ppl_models.choice.model.population import Population, Populations
from ppl_models.choice.model.posterior import Posterior
from ppl_models.choice.model.specification import CLASS, Specification
from ppl_models.choice.results.warnings import find_class_warnings, find_prior_dominated_effects
from ppl_models.inference.intervals import compute_hdi

_NUMBER_COLUMNS = ["mean", "hdi_low", "hdi_high", "p_above", "sd", "sd_low", "sd_high"]


class EffectDraws(NamedTuple):
    """`sd` is that of people's slopes, or None if the effect is the same for everyone."""

    class_index: int
    parameter: str
    term: str
    scale: str
    mean: FloatArray
    sd: FloatArray | None


def iterate_effect_draws(
    spec: Specification, populations: Populations, payoff_scale: float
) -> Iterator[EffectDraws]:
    """Yield each effect of `populations`, which are for payoffs divided by `payoff_scale`."""
    for class_index, population in enumerate(populations.classes):
        latent_class = population.latent_class
        sigmas = dict(zip(latent_class.random_indices, population.sigma.T, strict=True))
        for index, (target, term) in enumerate(latent_class.coefficient_terms):
            if term:
                parameter = latent_class.free_parameters[target]
                formula = latent_class.formulas[parameter.name]
                unit = (
                    compute_effect_unit(population, target, payoff_scale)
                    * formula.spreads[formula.terms.index(term)]
                )
                sd = sigmas[index] / unit if index in sigmas else None
                yield EffectDraws(
                    class_index,
                    parameter.name,
                    term,
                    parameter.latent_scale,
                    population.mean[:, index] / unit,
                    sd,
                )
    if spec.class_formula:
        draws, scale = (
            populations.class_effect / spec.class_formula.spreads,
            f"log odds against {spec.names[0]}",
        )
        for class_index in range(1, len(spec.classes)):
            for index, term in enumerate(spec.class_terms):
                yield EffectDraws(
                    class_index, CLASS, term, scale, draws[:, class_index, index], None
                )


def compute_effect_unit(population: Population, target: int, payoff_scale: float) -> FloatArray:
    """Return, for each draw, an effect on one parameter for scaled payoffs over its reported size.

    An effect on a log scale is a ratio, which has no unit. One on a linear scale is reported in the
    data's units, at the population's centre.
    """
    latent_class = population.latent_class
    parameter, draw_count = latent_class.free_parameters[target], len(population.mean)
    if parameter.latent_scale != "linear":
        return np.ones(draw_count)
    centre = latent_class.compute_data_values(
        population.mean[:, : len(latent_class.free_parameters)], 1.0
    )
    return parameter.compute_unit_factor(payoff_scale, centre | dict(latent_class.fixed)) * np.ones(
        draw_count
    )


def build_effects_table(posterior: Posterior) -> pd.DataFrame:
    spec, class_warnings, rows = posterior.spec, find_class_warnings(posterior), []
    prior_dominated = find_prior_dominated_effects(posterior)
    for class_index, parameter, term, scale, mean, sd in iterate_effect_draws(
        spec, posterior.populations, spec.scale
    ):
        numbers, is_occupied = (
            np.full(len(_NUMBER_COLUMNS), np.nan),
            posterior.has_members(class_index),
        )
        if not class_warnings[class_index].empty:
            mean = mean[is_occupied]
            numbers[:4] = mean.mean(), *compute_hdi(mean), np.mean(mean > 0)
            if sd is not None:
                numbers[4:] = sd[is_occupied].mean(), *compute_hdi(sd[is_occupied])
        is_vague = (spec.classes[class_index].get_label(parameter), term) in prior_dominated
        note = "; ".join(
            filter(None, [class_warnings[class_index].label, "mostly prior" * is_vague])
        )
        rows.append((spec.names[class_index], parameter, term, *numbers, scale, note))
    return pd.DataFrame(
        rows, columns=["theory", "parameter", "term", *_NUMBER_COLUMNS, "scale", "note"]
    )
