"""The three tables of a fit, in the data's units."""

from collections.abc import Collection
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from ppl_models.arrays import FloatArray
from ppl_models.choice.model.population import Populations
from ppl_models.choice.model.posterior import Posterior
from ppl_models.choice.model.trials import DesignMatrices
from ppl_models.choice.results.warnings import find_class_warnings, find_prior_dominated_parameters
from ppl_models.inference.intervals import compute_hdi, compute_median_and_hdi

# A person's parameters are left blank in a class that they are in less often than this.
MIN_CLASS_PROBABILITY = 0.05
_NEW_PERSON_COUNT, _PEOPLE_PER_BATCH = 200_000, 200
_MAX_SD_ERROR, _TAIL_MASS, _MAX_TAIL_SHARE = 0.05, 0.001, 0.4
_MAX_HDI_RATIO = 1000
_SUMMARIES = ("mean", "sd", "median", "hdi_low", "hdi_high")
_CENTRE = ("centre", "centre_low", "centre_high")


def _has_stable_sd(new_people: FloatArray) -> bool:
    """Whether the SD of `(draw, person)` values would be much the same with another seed."""
    squares = (new_people - new_people.mean()) ** 2
    variances = squares.mean(axis=1)
    error_of_sd = variances.std() / np.sqrt(len(variances)) / variances.mean() / 2
    # That error looks small until a rare value turns up, but a heavy tail shows in every run.
    in_tail = squares[squares >= np.quantile(squares, 1 - _TAIL_MASS)].sum() / squares.sum()
    return bool(error_of_sd < _MAX_SD_ERROR and in_tail < _MAX_TAIL_SHARE)


def draw_class_parameters(
    posterior: Posterior, c: int, rng: Generator, at: DesignMatrices | None = None
) -> tuple[dict[str, FloatArray], dict[str, FloatArray]]:
    """Class `c`'s free parameters in the data's units: of new people, as `(draw, person)`, and of
    the person at the population's centre, as `(draw,)`. They have the mean row of `at`."""
    latent_class, scale = posterior.spec.classes[c], posterior.spec.scale
    populations = posterior.get_populations_at(at) if at else posterior.populations
    populations = populations.select_draws(posterior.has_members(c))
    latent = populations.draw_latent(c, -(-_NEW_PERSON_COUNT // len(populations.share)), rng)
    return latent_class.compute_data_values(latent, scale), latent_class.compute_data_values(
        populations.centres[c], scale
    )


def _summarize_parameter(
    new_people: FloatArray, centre: FloatArray, threshold: float | None
) -> tuple[dict[str, Any], bool]:
    """Return a free parameter's columns, and whether a central interval replaced an HDI."""
    with np.errstate(over="ignore", invalid="ignore"):
        is_stable = _has_stable_sd(new_people)
    row: dict[str, Any] = {"moments_stable": is_stable}
    if is_stable:
        row |= {"mean": new_people.mean(), "sd": new_people.std()}
    if threshold is not None:
        row["p_above"] = np.mean(new_people > threshold)
    has_central_interval = False
    for columns, draws in ((_SUMMARIES[2:], new_people.ravel()), (_CENTRE, centre)):
        median, low, high = compute_median_and_hdi(draws)
        # The HDI of a wide log-normal starts at about the smallest draw, which is noise.
        if draws.min() >= 0 and high > _MAX_HDI_RATIO * low:
            (low, high), has_central_interval = np.quantile(draws, [0.025, 0.975]), True
        row |= zip(columns, (median, low, high), strict=True)
    return row, has_central_interval


def build_population_table(
    posterior: Posterior, rng: Generator, at: DesignMatrices, unidentified: Collection[str] = ()
) -> pd.DataFrame:
    """Return the table of `ChoiceFit.population`. `unidentified` holds free parameters' labels."""
    class_warnings, rows = find_class_warnings(posterior), []
    for c, latent_class in enumerate(posterior.spec.classes):
        warning, prior_dominated = class_warnings[c], find_prior_dominated_parameters(posterior, c)
        new, centre = ({}, {}) if warning.empty else draw_class_parameters(posterior, c, rng, at)
        for parameter in latent_class.parameters:
            name, label = parameter.name, latent_class.get_label(parameter.name)
            row: dict[str, Any] = {"theory": latent_class.name, "parameter": name}
            row |= {"threshold": parameter.threshold, "note": warning.label, "moments_stable": True}
            if name in latent_class.fixed:
                row |= dict.fromkeys(_SUMMARIES + _CENTRE, latent_class.fixed[name])
                row |= {"sd": 0.0, "note": "fixed"}
            elif not warning.empty:
                summary, is_central = _summarize_parameter(
                    new[name], centre[name], row["threshold"]
                )
                notes = {
                    warning.label: bool(warning.label),
                    "shared": name in latent_class.shared,
                    "not identified": label in unidentified,
                    "mostly prior": label in prior_dominated,
                    "central interval": is_central,
                }
                row |= summary | {"note": "; ".join(note for note in notes if notes[note])}
            rows.append(row)
    numbers = [*_SUMMARIES, "threshold", "p_above", *_CENTRE]
    table = pd.DataFrame(rows, columns=["theory", "parameter", *numbers, "moments_stable", "note"])
    return table.astype(dict.fromkeys(numbers, float))


def compute_mean_shares(populations: Populations, person_design: DesignMatrices) -> FloatArray:
    """`(draw, class)`, among people with these covariates."""
    rows, counts = np.unique(person_design.membership, axis=0, return_counts=True)
    return np.average(populations.compute_class_probabilities(rows), axis=1, weights=counts)


def build_classes_table(posterior: Posterior, at: DesignMatrices) -> pd.DataFrame:
    share = compute_mean_shares(posterior.populations, at)
    low, high = compute_hdi(share)
    return pd.DataFrame(
        {
            "theory": posterior.spec.names,
            "share": share.mean(axis=0),
            "hdi_low": low,
            "hdi_high": high,
            "members": posterior.class_probabilities.sum(axis=0),
            "note": [warning.label for warning in find_class_warnings(posterior)],
        }
    )


def build_people_table(posterior: Posterior, ids: pd.Index, at: DesignMatrices) -> pd.DataFrame:
    spec, probabilities = posterior.spec, posterior.class_probabilities
    columns: dict[str, Any] = {"person": ids.tolist()}
    columns |= {f"p_{name}": probabilities[:, c] for c, name in enumerate(spec.names)}
    class_warnings = find_class_warnings(posterior)
    for c, latent_class in enumerate(spec.classes):
        reported = (probabilities[:, c] >= MIN_CLASS_PROBABILITY) & (not class_warnings[c].empty)
        summaries = {p.name: np.full((len(ids), 3), np.nan) for p in latent_class.parameters}
        for name, value in latent_class.fixed.items():
            summaries[name][reported] = value
        for start in range(0, len(ids), _PEOPLE_PER_BATCH):
            batch = slice(start, start + _PEOPLE_PER_BATCH)
            masked = get_masked_values(posterior.select_people(batch), c, at.select_rows(batch))
            for name, i in product(masked, np.flatnonzero(reported[batch])):
                values = masked[name][:, i]
                summaries[name][start + i] = compute_median_and_hdi(values[~np.isnan(values)])
        for name, summary in summaries.items():
            for j, suffix in enumerate(("", "_low", "_high")):
                columns[f"{latent_class.name}_{name}{suffix}"] = summary[:, j]
    return pd.DataFrame(columns)


def get_masked_values(
    posterior: Posterior, c: int, at: DesignMatrices | None = None
) -> dict[str, FloatArray]:
    """`(draw, person)` values of class `c`'s free parameters, NaN where a person is not in it."""
    latent = posterior.get_latent_at(c, at or posterior.person_design)
    latent[posterior.membership != c] = np.nan
    return posterior.spec.classes[c].compute_data_values(latent, posterior.spec.scale)
