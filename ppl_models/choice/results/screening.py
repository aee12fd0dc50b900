"""Fit a model without outlying constant responders, and measure how far they would move it."""

from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from ppl_models.choice.model.specification import Specification
from ppl_models.choice.results.constant_responders import (
    OUTLIER_NOTE,
    format_responders,
    format_shifts,
)
from ppl_models.choice.results.fit import ChoiceResult
from ppl_models.choice.results.fitting import fit_specification
from ppl_models.choice.results.warnings import find_class_warnings
from ppl_models.data.choices import Choices
from ppl_models.display.numbers import format_number
from ppl_models.inference.intervals import compute_median_and_hdi

_COMPARISON_DRAWS = 100


def drop_people(choices: Choices, ids: pd.Index) -> Choices:
    """Return `choices` without the rows of the people in `ids`."""
    if ids.empty:
        return choices
    frame = choices.frame
    return Choices(frame[~frame["person"].isin(ids)], choices.notes, choices.citation)


def record_outlier_influence(
    fit: ChoiceResult,
    specify: Callable[[Choices], Specification],
    everyone: Choices,
    outliers: pd.Index,
    cores: int,
) -> None:
    """Store in `fit.idata` a note that compares the fits with and without `outliers`.

    `fit` is one of the two. The other is a short run, as it serves only this note.
    """
    is_included = len(fit.choices) == len(everyone)
    choices = drop_people(everyone, outliers) if is_included else everyone
    settings = replace(fit.settings, method="sweep", draws=_COMPARISON_DRAWS)
    other = fit_specification(specify(choices), choices, settings, cores=cores, progress=False)
    included, excluded = (fit, other) if is_included else (other, fit)
    action = (
        "are part of this fit, as keep_constant_responders=True asked"
        if is_included
        else "were left out (keep_constant_responders=True keeps them)"
    )
    note = f"{format_responders(outliers)} Nobody else comes close to that. They {action}."
    if shifts := format_shifts(_format_centres(included), _format_centres(excluded)):
        note += f" The population's centre with them against without them is {shifts}."
        if not included.converged:
            note += " The run with them has not converged, so its figures are rough."
    fit.idata.attrs[OUTLIER_NOTE] = note


def _format_centres(fit: ChoiceResult) -> dict[str, str]:
    """Return each free parameter's median and HDI at its population's centre, by label."""
    posterior, centres = fit.posterior, {}
    for c, warning in enumerate(find_class_warnings(posterior)):
        if not warning.empty:
            latent_class = fit.spec.classes[c]
            latent = posterior.populations.centres[c][posterior.has_members(c)]
            for name, draws in latent_class.compute_data_values(latent, fit.spec.scale).items():
                median, low, high = map(format_number, compute_median_and_hdi(draws))
                centres[latent_class.get_label(name)] = f"{median} ({low} to {high})"
    return centres
