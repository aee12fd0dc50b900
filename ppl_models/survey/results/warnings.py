"""Warnings about a survey fit: failed integrals, prior sensitivity and misfit."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from ppl_models.errors import format_truncated_list
from ppl_models.survey.model.hyperparameters import PRIOR_RATE, get_free_names

# Over a hundred counts are checked, so the thresholds, in SDs and in people, are high.
_MIN_Z_SCORE, _MIN_COUNT_DIFFERENCE = 4.5, 5
_MAX_PRIOR_SHIFT = 1.5


def generate_posterior_notes(posterior: xr.Dataset, e: float | None) -> Iterator[str]:
    if blank := [str(name) for name, draws in posterior.items() if draws.isnull().any()]:
        yield f"Left blank, as too extreme to integrate accurately: {', '.join(blank)}."
    # To first order, a prior moves a posterior mean by its covariance with the log prior.
    log_prior = -PRIOR_RATE * sum(posterior[name].to_numpy().ravel() for name in get_free_names(e))
    for name in ("mean_belief", "mean_price", "gap"):
        draws = posterior[name].to_numpy().ravel()
        with np.errstate(all="ignore"):
            shift = np.cov(draws, log_prior)[0, 1] / draws.std()
        if abs(shift) > _MAX_PRIOR_SHIFT:
            yield f"The Exp(1) priors move {name} by about {shift:+.1f} posterior SDs."


def generate_predictive_notes(check: pd.DataFrame) -> Iterator[str]:
    excess = (check["observed"] - check["expected"]).abs()
    misfit = check.assign(z_score=excess / np.maximum(check["sd"], 1))[
        excess >= _MIN_COUNT_DIFFERENCE
    ]
    worst = misfit[misfit["z_score"] > _MIN_Z_SCORE].sort_values("z_score", ascending=False)
    descriptions = [
        f"{row['check']}{'' if np.isnan(row['value']) else f' {row["value"]:g}'} "
        f"({row['observed']:,} against {row['expected']:,.0f})"
        for _, row in worst.iterrows()
    ]
    if descriptions:
        yield (
            f"The model does not reproduce these counts: {format_truncated_list(descriptions, 4)} "
            "(see the predictive check). Heaping on round numbers and exact reporting of heads "
            "both cause this, so the consensus belief is not interpretable. The test of a link "
            "allows for both."
        )
