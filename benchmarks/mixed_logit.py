"""Our fit against xlogit's maximum simulated likelihood, on a menu model that both can fit.

MVS with a shared tau and independent betas is a mixed logit: a fixed coefficient on the mean, and
normal ones on the variance and the third moment. Run `python -m benchmarks.mixed_logit`.
"""

import argparse
import time
import warnings
from typing import Any

import numpy as np
import pandas as pd
from xlogit import MixedLogit

import ppl_models as ppl
from benchmarks.responses.designs import draw_lotteries
from ppl_models.data.choices import extract_lotteries

_OPTIONS = "abcd"
_MODEL = ppl.ChoiceModel("mvs", shared="tau", correlated=False)
_POPULATION: dict[str, Any] = {"beta_v": (-0.03, 0.03), "beta_s": (0.001, 0.002), "tau": 0.6}
_BETAS = ["beta_v", "beta_s"]
_NAMES = ["tau", *_BETAS, *(f"SD of {name}" for name in _BETAS)]


def fit_ours(rows: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Return the posterior means and SDs in the data's units."""
    fit = _MODEL.fit(rows, seed=1, cores=1, progress=False)
    if not fit.converged:
        raise RuntimeError(str(fit.verdict))
    (population,), scale = fit.posterior.populations.classes, fit.spec.scale
    values = population.latent_class.compute_data_values(population.mean, scale)
    draws = [values[name] for name in ("tau", *_BETAS)] + [
        *(population.sigma / [scale, scale**2]).T
    ]
    table = pd.DataFrame(dict(zip(_NAMES, draws, strict=True)))
    return table.mean(), table.std()


def fit_xlogit(rows: pd.DataFrame) -> pd.Series:
    """Return the estimates from xlogit's default 1,000 Halton draws, in the data's units."""
    moments = extract_lotteries(rows).moments.transpose(2, 0, 1).reshape(-1, 3)
    units = moments.std(axis=0)  # its optimiser needs columns of similar size
    alternatives, model = np.tile(list(_OPTIONS), len(rows)), MixedLogit()
    model.fit(
        X=moments / units,
        y=alternatives == rows["choice"].to_numpy(str).repeat(len(_OPTIONS)),
        varnames=["mean", *_BETAS],
        alts=alternatives,
        ids=np.arange(len(rows)).repeat(len(_OPTIONS)),
        panels=pd.factorize(rows["person"])[0].repeat(len(_OPTIONS)),
        randvars=dict.fromkeys(_BETAS, "n"),
        optim_method="L-BFGS-B",
        verbose=0,
    )
    if not model.convergence:
        raise RuntimeError(f"xlogit did not converge: {model.estimation_message}")
    tau, *coefficients = model.coeff_ / units[[0, 1, 2, 1, 2]]
    means, sds = np.divide(coefficients, tau).reshape(2, -1)
    return pd.Series([tau, *means, *np.abs(sds)], _NAMES)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=100)
    parser.add_argument("--problems", type=int, default=30)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    menus = draw_lotteries(options.problems, _OPTIONS, np.random.default_rng(0))
    rows = _MODEL.simulate(menus, population=_POPULATION, people=options.people, seed=1)
    _MODEL.fit(rows, draws=4, chains=2, progress=False)  # compiles
    start = time.process_time()
    means, sds = fit_ours(rows)
    middle = time.process_time()
    estimates = fit_xlogit(rows)
    print(f"CPU seconds: ours {middle - start:.1f}, xlogit {time.process_time() - middle:.1f}")
    table = pd.DataFrame({"ours": means, "xlogit": estimates})
    print(table.assign(gap_in_posterior_sds=(estimates - means) / sds).to_string())


if __name__ == "__main__":
    main()
