"""Estimates on public data, for comparison with published and maximum-likelihood values."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import least_squares

import ppl_models as ppl
from benchmarks.real_data import DATA_DIRECTORY

_SAMPLING: dict[str, Any] = {"seed": 1, "cores": 1, "progress": False}


def fit_pooled_andersen(choice: str) -> dict[Any, Any]:
    """One set of parameters for everyone, on the rows that are not indifferent, as independent."""
    rows = ppl.datasets.andersen2008(DATA_DIRECTORY).frame.query("choice != 'indifferent'")
    theory = ppl.EUT(utility="crra", choice=choice, lapse=True)
    model = ppl.ChoiceModel(theory, shared=["r", "tau", "lapse"])
    choices = ppl.read_choices(rows, price_list=False)
    fit = model.fit(choices, keep_constant_responders=True, **_SAMPLING)
    best = fit.idata["sample_stats"]["total_log_likelihood"].max().item()
    estimates = fit.population().set_index("parameter")["centre"].round(3).to_dict()
    return estimates | {"log-likelihood": round(best, 2), "converged": fit.converged}


def maximize_likelihood(rows: pd.DataFrame, *, scales_with_range: bool) -> np.ndarray:
    """Return one person's alpha, gamma and delta by least squares, without the library."""
    high, low, p, answer = rows[["a_x1", "a_x2", "a_p1", "certainty_equivalent"]].to_numpy().T

    def compute_residuals(logs: np.ndarray) -> np.ndarray:
        alpha, gamma, delta = np.exp(logs)
        weight = delta * p**gamma / (delta * p**gamma + (1 - p) ** gamma)
        errors = answer - (weight * high**alpha + (1 - weight) * low**alpha) ** (1 / alpha)
        return errors / (high - low) if scales_with_range else errors

    return np.exp(least_squares(compute_residuals, np.log([0.5, 0.5, 1])).x)


def fit_gonzalez() -> pd.DataFrame:
    """People's posterior medians, beside each one's maximum likelihood under two error models."""
    choices, names = ppl.datasets.gonzalez1999(DATA_DIRECTORY), ["alpha", "gamma", "delta"]
    people = ppl.ChoiceModel("cpt").fit(choices, **_SAMPLING).people().set_index("person")
    tables = {"posterior": people[[f"cpt_{name}" for name in names]].set_axis(names, axis=1)}
    for label, scales in (("SD by range", True), ("constant SD", False)):
        by_person = choices.frame.groupby("person", sort=False)
        estimates = {
            i: maximize_likelihood(rows, scales_with_range=scales) for i, rows in by_person
        }
        tables[label] = pd.DataFrame(estimates, names).T
    return pd.concat(tables, axis=1).round(3).T


def fit_molter() -> dict[Any, Any]:
    """The BIC is from each person's highest log-likelihood among the draws."""
    choices = ppl.datasets.molter2022(DATA_DIRECTORY)
    fit = ppl.ChoiceModel("eut").fit(choices, **_SAMPLING)
    pointwise = (
        fit.log_likelihood(250)["log_likelihood"]["answer"].to_numpy().reshape(-1, len(choices))
    )
    best = pd.DataFrame(pointwise.T).groupby(choices.person).sum().max(axis=1)
    bic = 2 * np.log(np.bincount(choices.person)) - 2 * best
    medians = fit.people()[["eut_rho", "eut_tau"]].median().round(3).to_dict()
    return medians | {"mean BIC": round(float(bic.mean()), 2), "converged": fit.converged}


def main() -> None:
    warnings.simplefilter("ignore", ppl.ModelWarning)
    for choice in ("logit", "random_preference"):
        print("Andersen,", choice, fit_pooled_andersen(choice), flush=True)
    print("Gonzalez and Wu", fit_gonzalez().to_string(), sep="\n", flush=True)
    print("Molter", fit_molter())


if __name__ == "__main__":
    main()
