"""Null distributions for the link test, from surveys simulated with no link."""

from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.random import Generator

from ppl_models.arrays import FloatArray, IntArray
from ppl_models.inference.settings import Settings
from ppl_models.survey.model.hyperparameters import complete_hyperparameters
from ppl_models.survey.model.quantities import compute_implied_quantities
from ppl_models.survey.results.null_model import Reporting, fit_null_model
from ppl_models.survey.samplers.mode import find_mode, find_modes

DEFAULT_SURVEY_COUNT, MIN_SURVEY_COUNT = 200, 100
# The variable of a calibration that holds the association under each reporting model.
ASSOCIATIONS: dict[Reporting, str] = {"exact": "association_exact", "binomial": "association"}
_MARGIN_DIRECTIONS = 14


def calibrate_link(
    counts: IntArray, e: float | None, posterior: xr.Dataset, survey_count: int, settings: Settings
) -> xr.Dataset:
    """Return the statistics of `survey_count` surveys with no link under each reporting model.

    Each value is a simulated survey's difference from the observed one, plus the mean of that
    variable in `posterior`, if it has one. The differences, which decide the link, come from
    posterior modes and do not depend on the draws. Eq. 2 assumes binomial reporting, so `gap` and
    `rank_correlation` are simulated under that model only.
    """
    rng = settings.create_generator("calibration")
    surveys = _simulate_null_surveys(counts, "binomial", survey_count, rng)
    modes = find_modes(surveys.counts, e, find_mode(counts, e))
    fitted = compute_implied_quantities(complete_hyperparameters(modes, e))
    variables = {}
    for name, values in (("gap", fitted.gap), ("rank_correlation", fitted.rank_correlation)):
        observed = np.mean(posterior[name].to_numpy()) if name in posterior else 0.0
        variables[name] = observed + surveys.subtract_observed(values)
    variables[ASSOCIATIONS["binomial"]] = surveys.subtract_observed(surveys.association)
    variables[ASSOCIATIONS["exact"]] = simulate_exact_association(counts, survey_count, settings)
    return xr.Dataset({name: ("survey", values) for name, values in variables.items()})


def simulate_exact_association(
    counts: IntArray, survey_count: int, settings: Settings
) -> FloatArray:
    """Return simulated surveys' association minus the observed one, under exact reporting."""
    rng = settings.create_generator("exact calibration")
    surveys = _simulate_null_surveys(counts, "exact", survey_count, rng)
    return surveys.subtract_observed(surveys.association)


class _NullSurveys(NamedTuple):
    """The observed survey at index 0, followed by the simulated ones."""

    counts: IntArray  # (survey, heads, price step)
    association: FloatArray  # (survey,)
    margins: FloatArray  # (survey, direction)

    def subtract_observed(self, values: FloatArray) -> FloatArray:
        """Regress the margins out of `values`, and subtract the observed survey's residual.

        Most of the variance between surveys comes from their margins, which the observed survey
        fixes. Without the regression, the test would detect only the strongest links.
        """
        design = np.column_stack([np.ones(len(values)), self.margins])
        residuals = values - design @ (np.linalg.pinv(design, rcond=1e-10) @ values)
        return np.round(residuals[1:] - residuals[0], 12)


def _simulate_null_surveys(
    counts: IntArray, reporting: Reporting, survey_count: int, rng: Generator
) -> _NullSurveys:
    null_model = fit_null_model(counts, reporting)
    simulated = rng.multinomial(counts.sum(), null_model.probabilities, size=survey_count)
    tables = np.vstack([counts.ravel(), simulated])
    shares = tables / counts.sum()
    return _NullSurveys(
        tables.reshape(-1, *counts.shape),
        shares @ null_model.association,
        shares @ null_model.margin_scores[:_MARGIN_DIRECTIONS].T,
    )
