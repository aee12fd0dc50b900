"""Checks of the survey model that take too long for the tests. All answers are simulated.

`python -m benchmarks.survey_checks samplers` compares every method's posterior, and
`python -m benchmarks.survey_checks links` counts the surveys in which a link is claimed.
"""

import argparse
import warnings
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.base import array_stats
from numpy.random import Generator
from threadpoolctl import threadpool_limits

import ppl_models as ppl
from ppl_models.arrays import FloatArray
from ppl_models.inference.settings import Settings
from ppl_models.survey.model.definition import TABLE_3
from ppl_models.survey.model.pairs import compute_price
from ppl_models.survey.results.calibration import DEFAULT_SURVEY_COUNT, calibrate_link
from ppl_models.survey.results.link import Link, evaluate_link

type People = tuple[FloatArray, FloatArray]  # pi and z

MODEL = ppl.SurveyModel(e=0.01)
PERSON_COUNT = 1536
_ROUND_PRICES = np.array([0, 1, 2, 3, 5, 10, 15, 20, 25, 30, 40, 50, 75, 100])


def compare_samplers(methods: list[str], e: float | None) -> None:
    """Distances from the default in Monte Carlo errors, and from the truth in posterior SDs."""
    answers, model = MODEL.simulate(people=PERSON_COUNT, seed=1), ppl.SurveyModel(e=e)
    truth = dict(zip("abcd", TABLE_3[0.01], strict=True))
    truth |= {name: MODEL.implied()[name] for name in ("mean_belief", "consensus_belief")}

    def compute_moments(method: str, draws: int | None = None) -> pd.DataFrame:
        fit = model.fit(answers, method=method, draws=draws, seed=1, cores=1, progress=False)
        print(f"\n{method}. {fit.verdict}")
        rows = {}
        for name in truth:
            x = fit.idata["posterior"][name].to_numpy()
            errors = [float(array_stats.mcse(x, method=kind)) for kind in ("mean", "sd")]
            rows[name] = [x.mean(), x.std(), *errors]
        return pd.DataFrame(rows, index=["mean", "sd", "mean_error", "sd_error"]).T

    default = compute_moments("collapsed", draws=5000)
    for method in ["collapsed", *methods]:
        estimates = default if method == "collapsed" else compute_moments(method)
        table = estimates[["mean", "sd"]]
        for kind in ("mean", "sd"):
            error = np.hypot(estimates[f"{kind}_error"], default[f"{kind}_error"])
            table[f"{kind} from default"] = (estimates[kind] - default[kind]) / error
        table["from truth"] = (estimates["mean"] - pd.Series(truth)) / estimates["sd"]
        print(table.round(4).to_string(), flush=True)


def _draw_table_3(rng: Generator, *, link: bool) -> People:
    frame = MODEL.simulate(people=PERSON_COUNT, link=link, seed=int(rng.integers(2**31))).frame
    return frame["true_pi"].to_numpy(), frame["true_z"].to_numpy()


def _draw_risk_seekers(rng: Generator) -> People:
    return rng.beta(8, 10, PERSON_COUNT), rng.normal(3, 3, PERSON_COUNT)


def _draw_negative_link(rng: Generator) -> People:
    """Draw Table 3's margins under a normal copula with a correlation of -0.2."""
    pi, z = _draw_table_3(rng, link=False)
    normals = rng.multivariate_normal([0, 0], [[1, -0.2], [-0.2, 1]], PERSON_COUNT)
    ranks = normals.argsort(0).argsort(0)
    return np.sort(pi)[ranks[:, 0]], np.sort(z)[ranks[:, 1]]


@dataclass(frozen=True)
class Scenario:
    """A population, the way it answers, and the number of surveys that the benchmark simulates.

    `exact_share` of people report round(10 pi) as `heads`, and the others a binomial draw.
    With `prices="heaped"`, nine in ten round a binomial price to the nearest of `_ROUND_PRICES`.
    """

    survey_count: int
    draw_people: Callable[[Generator], People]
    exact_share: float
    prices: Literal["binomial", "exact", "heaped"] = "binomial"

    def simulate_answers(self, seed: int) -> pd.DataFrame:
        rng = np.random.default_rng(seed)
        pi, z = self.draw_people(rng)
        is_exact, p = rng.random(len(pi)) < self.exact_share, compute_price(pi, z)
        heads = np.where(is_exact, np.rint(10 * pi), rng.binomial(10, pi))
        price = np.rint(100 * p) if self.prices == "exact" else rng.binomial(100, p)
        if self.prices == "heaped":
            nearest = _ROUND_PRICES[np.abs(price[:, None] - _ROUND_PRICES).argmin(axis=1)]
            price = np.where(rng.random(len(pi)) < 0.9, nearest, price)
        return pd.DataFrame({"heads": heads, "price": price})


_draw_no_link = partial(_draw_table_3, link=False)
_draw_positive_link = partial(_draw_table_3, link=True)
SCENARIOS = {
    "no link, exact": Scenario(200, _draw_no_link, 1),
    "no link, binomial": Scenario(200, _draw_no_link, 0),
    "no link, half exact": Scenario(50, _draw_no_link, 0.5),
    "no link, exact, heaped prices": Scenario(50, _draw_no_link, 1, "heaped"),
    "no link, binomial, heaped prices": Scenario(50, _draw_no_link, 0, "heaped"),
    "no link, exact, risk seekers, exact prices": Scenario(50, _draw_risk_seekers, 1, "exact"),
    "no link, binomial, risk seekers": Scenario(50, _draw_risk_seekers, 0),
    "positive link, binomial": Scenario(100, _draw_positive_link, 0),
    "positive link, exact": Scenario(25, _draw_positive_link, 1),
    "negative link, exact": Scenario(100, _draw_negative_link, 1),
    "negative link, binomial": Scenario(25, _draw_negative_link, 0),
}


def evaluate_link_without_sampling(answers: pd.DataFrame, seed: int) -> Link:
    """Return the directions and p-values of `MODEL.fit(answers, seed=seed)`, if that converges."""
    counts, settings = ppl.read_survey(answers).counts, Settings("collapsed", seed, 4, None, 1000)
    calibration = calibrate_link(counts, MODEL.e, xr.Dataset(), DEFAULT_SURVEY_COUNT, settings)
    return evaluate_link(0.0, calibration, converged=True)


def count_links(labels: list[str]) -> None:
    """Print each scenario's positive and negative results: claimed, and by reporting model."""
    for label in labels:
        scenario, counts = SCENARIOS[label], Counter[tuple[str, str]]()
        for seed in range(scenario.survey_count):
            link = evaluate_link_without_sampling(scenario.simulate_answers(seed), seed)
            counts.update((name, test.direction) for name, test in link.by_reporting.items())
            counts["claimed", link.direction] += 1
        results = (
            f"{name} +{counts[name, 'positive']} -{counts[name, 'negative']}"
            for name in ("claimed", "exact", "binomial")
        )
        print(f"{label}, of {scenario.survey_count}: {', '.join(results)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=["samplers", "links"])
    parser.add_argument("--methods", nargs="+", default=["hybrid", "nuts"])
    parser.add_argument("--estimate-e", action="store_true")
    parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=list(SCENARIOS))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.check == "samplers":
        compare_samplers(options.methods, None if options.estimate_e else MODEL.e)
    else:
        with threadpool_limits(1):
            count_links(options.scenarios)


if __name__ == "__main__":
    main()
