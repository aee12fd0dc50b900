"""Speed and recovery of each functional form, of formulas, and of a user's own theory.

Run `python -m benchmarks.forms` on an idle machine. Speed is the smallest bulk ESS per CPU second
on Rieskamp's data, the median over seeds. Recovery is on simulated choices.
"""

import argparse
import math
import time
import warnings
from typing import Any

import numpy as np
import pandas as pd
import pytensor.tensor as pt

import ppl_models as ppl
from benchmarks import real_data

FORMS: list[Any] = [
    ppl.CPT(),
    *(ppl.CPT(weighting=name) for name in ("tk", "prelec1", "prelec2", "power", "linear")),
    *(ppl.CPT(utility=name) for name in ("crra_below_one", "exponential", "expo_power", "linear")),
    ppl.CPT(loss_weighting=True),
    ppl.CPT(loss_exponent=True),
    ppl.CPT(choice="probit"),
    ppl.CPT(choice="contextual"),
    ppl.CPT(lapse=True),
    ppl.EUT(utility="crra"),
    ppl.MVS(skewness="none"),
    ppl.MVS(skewness="standardised"),
    ppl.ExpectedValue(),
]
_MEDIANS = {
    **{"alpha": 0.8, "alpha_loss": 0.9, "rho": 0.8, "r": 0.3, "a": 0.03, "lambda": 1.6},
    **{"gamma": 0.6, "gamma_loss": 0.8, "delta": 0.8, "delta_loss": 1.2},
    **{"beta_v": -0.03, "beta_s": 0.6, "lapse": 0.1},
}


class Disappointment(ppl.Theory):
    """Loomes & Sugden (1986), with a linear penalty on outcomes below the mean."""

    name = "disappointment"
    parameters = (ppl.Parameter("theta", lower=-math.inf, threshold=0), ppl.Parameter("tau"))

    def value(self, option: Any, values: Any) -> Any:
        shortfall = option.expect(lambda x: pt.maximum(option.mean - x, 0))
        return option.mean - values["theta"] * shortfall


def simulate_with_theory(
    theory: Any, people: int, seed: int = 0
) -> tuple[pd.DataFrame, dict[str, float]]:
    """Return choices on 150 gambles against a sure amount, and the population's medians."""
    rng = np.random.default_rng(seed)
    min_outcome = 2 if theory.options.get("utility") == "crra" else -20
    x, p = rng.integers(min_outcome, 25, (2, 150)), rng.integers(1, 20, 150) / 20
    sure = x.min(axis=0) + np.ptp(x, axis=0) * rng.uniform(0.1, 0.9, 150)
    columns = {"a_x1": x[0], "a_p1": p, "a_x2": x[1], "a_p2": 1 - p, "b_x1": sure, "b_p1": 1.0}
    medians = _MEDIANS | {"tau": 12.0 if theory.options["choice"] == "contextual" else 1.2}
    truth = {parameter.name: medians[parameter.name] for parameter in theory.parameters}
    population = {
        parameter.name: (
            truth[parameter.name],
            abs(truth[parameter.name]) / 4 if parameter.latent_scale == "linear" else 0.15,
        )
        for parameter in theory.parameters
    }
    model = ppl.ChoiceModel(theory)
    return model.simulate(
        pd.DataFrame(columns), population=population, people=people, seed=seed
    ), truth


def _measure_ess_rate(model: ppl.ChoiceModel, choices: Any, seeds: int, **options: Any) -> float:
    model.fit(choices, draws=4, chains=2, progress=False, **options)  # compiles
    rates = []
    for seed in range(1, seeds + 1):
        start = time.process_time()
        fit = model.fit(choices, seed=seed, progress=False, **options)
        rates.append(fit.verdict.table["ess_bulk"].min() / (time.process_time() - start))
        if not fit.converged:
            print(f"  seed {seed}: {fit.verdict}")
    return float(np.median(rates))


def measure_form_speed(seeds: int) -> None:
    table, rng = real_data.load_rieskamp(), np.random.default_rng(0)
    ages = {person: rng.integers(18, 70) for person in table["person"].unique()}
    table = table.assign(age=table["person"].map(ages), half=rng.choice(["x", "y"], len(table)))
    models = {
        theory.label: ppl.ChoiceModel(theory)
        for theory in FORMS
        if theory.label != "eut(utility=crra)"
    }
    models["tau shared"] = ppl.ChoiceModel("cpt", shared="tau")
    for formulas in (
        {"lambda": "~ age"},
        {"lambda": "~ half"},
        dict.fromkeys(("alpha", "gamma", "lambda"), "~ half + age"),
    ):
        models[str(formulas)] = ppl.ChoiceModel("cpt", formulas=formulas)
    rates = {}
    for name, model in models.items():
        rates[name] = _measure_ess_rate(model, table, seeds, max_sweeps=60_000)
        print(
            f"{name}: {rates[name]:.0f} ESS/s, {rates[name] / rates['cpt']:.2f} of the base",
            flush=True,
        )
    plain, by_age = (
        _measure_ess_rate(ppl.ChoiceModel("cpt+mvs", formulas=formulas), table, seeds)
        for formulas in ({}, {"class": "~ age"})
    )
    print(f"class ~ age: {by_age:.0f} ESS/s, {by_age / plain:.2f} of cpt+mvs")


def measure_custom_theory_speed(seeds: int) -> None:
    from benchmarks.peers.measure import run_peer
    from benchmarks.peers.with_nutpie import start_sampling

    table, model = real_data.load_rieskamp(), ppl.ChoiceModel(Disappointment())
    graph = model.to_pymc(table, marginal=True)
    runs = [run_peer(start_sampling(graph, seed), minutes=5) for seed in range(1, seeds + 1)]
    sweep_rate, nutpie_rate = (
        _measure_ess_rate(model, table, seeds),
        np.median([run["rate"] for run in runs]),
    )
    print(
        f"A user's theory: {sweep_rate:.0f} ESS/s, nutpie {nutpie_rate:.1f}: "
        f"{sweep_rate / nutpie_rate:.0f}x"
    )


def measure_recovery() -> None:
    for theory in FORMS:
        study, truth = simulate_with_theory(theory, people=40)
        fit = ppl.ChoiceModel(theory).fit(study, seed=1, progress=False)
        estimates = fit.population().set_index("parameter")
        is_covered = pd.Series(truth).between(estimates["centre_low"], estimates["centre_high"])
        details = ", ".join(
            f"{name} {estimates['centre'][name]:.3g} ({truth[name]:g})" for name in truth
        )
        print(
            f"{theory.label}: {is_covered.sum()} of {len(is_covered)} covered, "
            f"{fit.converged=}: {details}",
            flush=True,
        )


def main() -> None:
    checks: dict[str, Any] = {
        "speed": measure_form_speed,
        "own": measure_custom_theory_speed,
        "recovery": lambda _: measure_recovery(),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checks", nargs="+", choices=checks, default=list(checks))
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.checks:
        checks[name](options.seeds)


if __name__ == "__main__":
    main()
