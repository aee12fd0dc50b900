"""The Bayesian logit of choices on differences in moments (Tables 2 and B.7)."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from numpy.random import Generator
from scipy.special import expit, log_expit, logsumexp
from scipy.stats import multivariate_t, norm

from ppl_models.arrays import FloatArray
from ppl_models.choice.analyses.description import MOMENTS
from ppl_models.errors import ConvergenceWarning, DataError, emit_warning, require_one_of
from ppl_models.inference.intervals import compute_hdi
from ppl_models.inference.nuts import run_nuts
from ppl_models.inference.settings import MAX_SWEEPS, Settings, resolve_cores, resolve_seed
from ppl_models.readers.choices import Source, read_choices

_PRIOR_SD = 1000.0
_CELLS_PER_BATCH = 2**20
_IMPORTANCE_DRAWS = 4000


def moment_logit(
    choices: Source,
    *,
    priors: str = "default",
    seed: int | None = None,
    cores: int | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Regress choices on the options' differences in mean, variance and third moment.

    Everyone is pooled and there is no intercept, as in the paper.

    Parameters
    ----------
    choices
        From `read_choices`, or anything that it reads.
    priors
        Each coefficient is Normal(0, 1000): by `"default"` for payoffs divided by their typical
        spread, and with `"paper"` in the data's own units. The marginal likelihood depends on it.
    seed, cores, progress
        As in `ChoiceModel.fit`.

    Returns
    -------
    DataFrame
        A row for each moment, in the data's units, with the model's `dic` and
        `log_marginal_likelihood`. A moment in which the options never differ is left out, and NaN.
    """
    require_one_of("priors", priors, ("default", "paper"))
    settings = Settings("nuts", resolve_seed(seed), 4, None, MAX_SWEEPS)
    choices = read_choices(choices)
    choices.require_binary("moment_logit")
    lotteries = choices.lotteries
    unit = lotteries.payoff_scale ** np.arange(1, 4)
    a, b = lotteries.select_rows(lotteries.distinct_rows).moments
    differences = (a - b).T / unit
    varies = np.abs(differences).max(axis=0) > 1e-9
    names, unit, differences = np.array(MOMENTS)[varies], unit[varies], differences[:, varies]
    if not varies.any() or np.linalg.matrix_rank(differences, rtol=1e-9) < len(names):
        raise DataError("These problems cannot tell the effects of the three moments apart.")
    prior_sd = _PRIOR_SD * (unit if priors == "paper" else np.ones(len(names)))
    for_a, for_b = (
        np.bincount(lotteries.problem_index, c) for c in (choices.chose_a, ~choices.chose_a)
    )

    def compute_log_likelihood(log_odds: FloatArray) -> FloatArray:
        return log_expit(log_odds) @ for_a + log_expit(-log_odds) @ for_b

    def compute_log_posterior_and_gradient(beta: FloatArray) -> tuple[float, FloatArray]:
        log_odds, prior_gradient = differences @ beta, beta / prior_sd**2
        gradient = (for_a * expit(-log_odds) - for_b * expit(log_odds)) @ differences
        return float(
            compute_log_likelihood(log_odds) - beta @ prior_gradient / 2
        ), gradient - prior_gradient

    tree, verdict = run_nuts(
        _build_numpy_model(compute_log_posterior_and_gradient, names.tolist()),
        lambda posterior: {name: posterior["beta"].sel(moment=name).to_numpy() for name in names},
        settings,
        cores=resolve_cores(cores),
        progress=progress,
    )
    if not verdict.converged:
        # The usual advice names arguments that this function does not have.
        emit_warning(str(replace(verdict, advice="")).strip(), ConvergenceWarning)

    beta = tree["posterior"]["beta"].to_numpy()

    def evaluate_draws(points: FloatArray) -> FloatArray:
        parts = np.array_split(points, 1 + len(points) * len(differences) // _CELLS_PER_BATCH)
        return np.concatenate([compute_log_likelihood(part @ differences.T) for part in parts])

    draws = beta.reshape(-1, len(names))
    return _summarize_coefficients(beta / unit, names).assign(
        dic=2 * evaluate_draws(draws.mean(axis=0)[None])[0] - 4 * evaluate_draws(draws).mean(),
        log_marginal_likelihood=_estimate_log_evidence(
            draws, evaluate_draws, prior_sd, settings.create_generator("evidence")
        ),
        converged=verdict.converged,
    )


def _build_numpy_model(
    density: Callable[[FloatArray], tuple[float, FloatArray]], names: list[str]
) -> Any:
    """A model for nutpie. With three coefficients, NumPy is done before a compiler would be."""
    from nutpie.compiled_pyfunc import from_pyfunc  # slow to import

    return from_pyfunc(
        len(names),
        lambda: density,
        lambda *_: lambda beta: {"beta": beta.copy()},
        [np.dtype(float)],
        [(len(names),)],
        ["beta"],
        coords={"moment": names},
        dims={"beta": ("moment",)},
    )


def _summarize_coefficients(beta: FloatArray, names: Any) -> pd.DataFrame:
    draws = beta.reshape(-1, len(names))
    low, high = compute_hdi(draws)
    columns = {
        "mean": draws.mean(axis=0),
        "sd": draws.std(axis=0),
        "mcse": array_stats.mcse(beta, chain_axis=0, draw_axis=1),
        "median": np.median(draws, axis=0),
        "hdi_low": low,
        "hdi_high": high,
    }
    return pd.DataFrame(columns, names).reindex(pd.Index(MOMENTS, name="moment")).reset_index()


def _estimate_log_evidence(
    draws: FloatArray, compute_log_likelihood: Any, prior_sd: FloatArray, rng: Generator
) -> float:
    """By importance sampling from a Student-t around the posterior."""
    spread = draws.std(axis=0)
    proposal = multivariate_t(draws.mean(axis=0) / spread, np.corrcoef(draws.T), df=8, seed=rng)
    points = proposal.rvs(_IMPORTANCE_DRAWS).reshape(-1, len(spread))
    log_prior = np.sum(norm.logpdf(points, scale=prior_sd / spread), axis=1)
    log_weights = compute_log_likelihood(points * spread) + log_prior - proposal.logpdf(points)
    return float(logsumexp(log_weights) - np.log(len(points)))
