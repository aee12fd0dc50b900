"""How often people's 95% intervals cover the truth, on simulated price lists.

The answers are simulated here in NumPy, with one logistic error for each list.
"""

import argparse
import warnings

import numpy as np
import pandas as pd

import ppl_models as ppl
from benchmarks.responses.designs import build_lists
from ppl_models.inference.intervals import compute_hdi

_PEOPLE, _ROWS, _SIGMA = 100, 20, 0.25
# The number of lists, and whether the fit treats a list as one observation.
_CASES = {"three": (3, True), "rows": (3, False), "one": (1, True)}


def measure_study(list_count: int, seed: int, *, as_lists: bool) -> dict[str, float]:
    rng, lists = np.random.default_rng(seed), build_lists([_ROWS] * list_count)
    rho, tau = np.exp(rng.normal(np.log([[0.7], [12.0]]), [[_SIGMA], [0.4]], (2, _PEOPLE)))
    rows = pd.DataFrame({"person": range(_PEOPLE)}).merge(lists, how="cross")
    person, unit = rows["person"], lists["a_x1"].median()
    risky, sure = ((rows[name] / unit) ** rho[person] for name in ("a_x1", "b_x1"))
    errors = rng.logistic(size=(_PEOPLE, list_count))[person, rows["list_id"]]
    rows["choice"] = np.where(tau[person] * (rows["a_p1"] * risky - sure) > errors, "a", "b")
    choices = rows.assign(response_type="switch_a_to_b") if as_lists else rows
    fit = ppl.ChoiceModel("eut").fit(
        choices, seed=seed, cores=1, progress=False, keep_constant_responders=True
    )
    people, sigma = fit.people(), fit.idata["posterior"]["eut_rho_sigma"].to_numpy().ravel()
    truth, (low, high) = rho[people["person"].astype(int)], compute_hdi(sigma)
    return {
        "coverage": np.mean((people["eut_rho_low"] <= truth) & (truth <= people["eut_rho_high"])),
        "sigma": sigma.mean(),
        "sigma covered": low <= _SIGMA <= high,
        "converged": fit.converged,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=10)
    parser.add_argument("--cases", nargs="+", choices=_CASES, default=list(_CASES))
    options = parser.parse_args()
    seeds = range(options.studies)
    warnings.simplefilter("ignore")
    for name in options.cases:
        list_count, as_lists = _CASES[name]
        table = pd.DataFrame(measure_study(list_count, seed, as_lists=as_lists) for seed in seeds)
        spread = f"{table['coverage'].min():.2f} to {table['coverage'].max():.2f}"
        print(name, table.mean().round(3).to_dict(), f"coverage by study: {spread}", flush=True)


if __name__ == "__main__":
    main()
