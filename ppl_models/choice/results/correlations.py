"""Correlations between people's parameters, and between a parameter's values at two levels."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ppl_models.arrays import FloatArray
from ppl_models.choice.model.posterior import Posterior
from ppl_models.choice.model.specification import Specification
from ppl_models.choice.results.warnings import find_class_warnings
from ppl_models.data.choices import Choices
from ppl_models.errors import DataError
from ppl_models.inference.intervals import compute_hdi

MAX_RELIABILITY_LEVELS = 20
_SUMMARY_COLUMNS = ["mean", "hdi_low", "hdi_high"]


class LevelPair(NamedTuple):
    """Two levels of a column, between which people's values of one parameter can differ.

    `loadings` is `(2, size)`: it maps a person's random coefficients to their value at each level.
    """

    class_index: int
    parameter: str
    levels: tuple[Any, Any]
    loadings: FloatArray


def _summarize_draws(
    posterior: Posterior, class_index: int, draws: FloatArray, is_empty: bool
) -> list[float]:
    """Return the mean, the HDI and the probability above 0, while the class has members."""
    if is_empty:
        return [np.nan] * 4
    draws = draws[posterior.has_members(class_index)]
    return [draws.mean(), *compute_hdi(draws), np.mean(draws > 0)]


def build_correlations_table(posterior: Posterior) -> pd.DataFrame:
    """Return the table of `ChoiceFit.summarize_correlations`."""
    if not any(latent_class.correlated for latent_class in posterior.spec.classes):
        raise DataError(
            "This fit assumes that people's parameters are independent. To estimate their "
            "correlations, fit ChoiceModel(..., correlated=True)."
        )
    rows = []
    for class_index, warning in enumerate(find_class_warnings(posterior)):
        population = posterior.populations.classes[class_index]
        for pair, draws in zip(
            population.latent_class.correlation_pairs, population.correlation.T, strict=True
        ):
            summary = _summarize_draws(posterior, class_index, draws, warning.empty)
            rows.append((population.latent_class.name, *pair, *summary, warning.label))
    return pd.DataFrame(
        rows, columns=["theory", "first", "second", *_SUMMARY_COLUMNS, "p_above", "note"]
    )


def list_level_pairs(spec: Specification, choices: Choices, column: str) -> list[LevelPair]:
    """Return the pairs whose reliability the model estimates. Raise `DataError` if it has none."""
    advice = f"Use a column that varies within people, in a formula such as '~ C({column})'."
    if not isinstance(column, str) or not any(column in f.columns for f in spec.formulas.values()):
        raise DataError(f"No formula of this model reads the column {column!r}. {advice}")
    levels = choices.frame[column].drop_duplicates().sort_values().tolist()
    if len(levels) > MAX_RELIABILITY_LEVELS:
        raise DataError(
            f"{column} has {len(levels):,} values; the limit is {MAX_RELIABILITY_LEVELS}."
        )
    designs = [spec.build_person_design(choices, {column: level}) for level in levels]
    pairs, has_constrained_levels = [], False
    for class_index, latent_class in enumerate(spec.classes):
        mean_rows = np.array([design.effects[class_index].mean(axis=0) for design in designs])
        all_loadings = latent_class.compute_loadings(mean_rows)[:, latent_class.random_indices]
        for target, parameter in enumerate(latent_class.varying_parameters):
            # On a straight line, or with independent slopes, the model's form would set the result.
            distinct = np.unique(all_loadings[..., target].round(9), axis=0)
            if len(distinct) > (np.linalg.matrix_rank(distinct) if latent_class.correlated else 2):
                has_constrained_levels = True
                continue
            for i, j in combinations(range(len(levels)), 2):
                loadings = all_loadings[[i, j], :, target]
                if not np.allclose(*loadings):  # otherwise the correlation is 1 by assumption
                    pair = levels[i], levels[j]
                    pairs.append(LevelPair(class_index, parameter.name, pair, loadings))
    if has_constrained_levels and not pairs:
        raise DataError(
            f"Reliability between the {len(levels)} levels of {column} needs a correlated slope "
            f"for each. Refit with '~ C({column})' and correlated=True."
        )
    if not pairs:
        raise DataError(f"No parameter of this model has a slope per person on {column}. {advice}")
    return pairs


def build_reliability_table(posterior: Posterior, choices: Choices, column: str) -> pd.DataFrame:
    """Return the table of `ChoiceFit.summarize_reliability`."""
    class_warnings, rows = find_class_warnings(posterior), []
    for c, parameter, levels, loadings in list_level_pairs(posterior.spec, choices, column):
        # Each level's value as a unit vector in the space of people's z-scores.
        directions = loadings @ posterior.populations.classes[c].cholesky_factor
        directions /= np.linalg.norm(directions, axis=-1, keepdims=True)
        draws = np.vecdot(directions[:, 0], directions[:, 1])
        summary = _summarize_draws(posterior, c, draws, class_warnings[c].empty)[:3]
        theory = posterior.spec.names[c]
        rows.append((theory, parameter, *levels, *summary, class_warnings[c].label))
    return pd.DataFrame(
        rows, columns=["theory", "parameter", "first", "second", *_SUMMARY_COLUMNS, "note"]
    )
