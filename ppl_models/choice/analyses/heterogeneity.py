"""How people differ in a fit (Tables D.9 to D.11, and the numbers in Figs. 2 and 3)."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product

import numpy as np
import pandas as pd

from ppl_models.arrays import FloatArray
from ppl_models.choice.comparison.result import ComparisonResult
from ppl_models.choice.model.latent_class import LatentClass
from ppl_models.choice.results.fit import ChoiceResult
from ppl_models.choice.results.tables import draw_class_parameters
from ppl_models.choice.results.warnings import find_class_warnings

QUADRANTS = (("gamma", "delta"), ("beta_v", "beta_s"))


def classification_certainty(
    fit: ChoiceResult | ComparisonResult, levels: Sequence[float] = (0.99, 0.95, 0.9, 0.8, 0.7, 0.6)
) -> pd.DataFrame:
    """Tabulate how certain the assignment of people to classes is.

    Parameters
    ----------
    fit
        A fit, or a comparison, whose selected model is used.
    levels
        The probability thresholds.

    Returns
    -------
    pandas.DataFrame
        For each level, the `share` of people whose highest class probability exceeds it.
    """
    fit = _get_fit(fit)
    max_probabilities = fit.posterior.class_probabilities.max(axis=1)
    shares = [np.mean(max_probabilities > level) for level in levels]
    return pd.DataFrame({"probability_above": levels, "share": shares, "converged": fit.converged})


def parameter_correlations(fit: ChoiceResult | ComparisonResult) -> pd.DataFrame:
    """Spearman correlations between each pair of a class's parameters, in the data's units.

    `new_person` is over people drawn from the population, as in the paper's Tables D.10 and D.11.
    It follows the population's correlations, whose intervals `fit.summarize_correlations()` gives.
    `centre` is over draws of the population's centre: near 1 or -1, the choices cannot tell the
    two apart. An empty class has no rows.

    Parameters
    ----------
    fit
        A fit, or a comparison, whose selected model is used.

    Returns
    -------
    pandas.DataFrame
        The columns `theory`, `first`, `second`, `new_person`, `centre` and `converged`.
    """
    fit, rows = _get_fit(fit), []
    for latent_class, *draws in iterate_occupied_classes(fit):
        matrices = [
            pd.DataFrame({name: values.ravel() for name, values in parameter_draws.items()}).corr(
                "spearman"
            )
            for parameter_draws in draws
        ]
        for first, second in combinations(draws[0], 2):
            rows.append(
                (latent_class.name, first, second, *(matrix[first][second] for matrix in matrices))
            )
    table = pd.DataFrame(rows, columns=["theory", "first", "second", "new_person", "centre"])
    return table.assign(converged=fit.converged)


def quadrant_shares(fit: ChoiceResult | ComparisonResult) -> pd.DataFrame:
    """The `share` of a class's population on each side of two parameters' neutral values.

    The pairs are gamma and delta, and beta_v and beta_s. A pair with a fixed parameter, or of an
    empty class, has no rows.

    Parameters
    ----------
    fit
        A fit, or a comparison, whose selected model is used.

    Returns
    -------
    pandas.DataFrame
        The columns `theory`, `x`, `x_above`, `y`, `y_above`, `share` and `converged`.
    """
    fit, rows = _get_fit(fit), []
    for latent_class, new_people, _ in iterate_occupied_classes(fit):
        neutral = {
            p.name: p.threshold for p in latent_class.free_parameters if p.threshold is not None
        }
        for x, y in (pair for pair in QUADRANTS if set(pair) <= set(new_people)):
            for x_above, y_above in product((False, True), repeat=2):
                in_quadrant = ((new_people[x] > neutral[x]) == x_above) & (
                    (new_people[y] > neutral[y]) == y_above
                )
                rows.append((latent_class.name, x, x_above, y, y_above, in_quadrant.mean()))
    table = pd.DataFrame(rows, columns=["theory", "x", "x_above", "y", "y_above", "share"])
    return table.assign(converged=fit.converged)


def iterate_occupied_classes(
    fit: ChoiceResult,
) -> Iterator[tuple[LatentClass, dict[str, FloatArray], dict[str, FloatArray]]]:
    """Yield each non-empty class, with its new-person and centre draws of `fit.population()`."""
    rng = fit.settings.create_generator("population")
    for class_index, warning in enumerate(find_class_warnings(fit.posterior)):
        if not warning.empty:
            yield (
                fit.spec.classes[class_index],
                *draw_class_parameters(fit.posterior, class_index, rng),
            )


def _get_fit(result: ChoiceResult | ComparisonResult) -> ChoiceResult:
    return result.fit if isinstance(result, ComparisonResult) else result
