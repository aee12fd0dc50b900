"""The survey model's speed, on answers simulated from the paper's Table 3.

Run `python -m benchmarks.survey_speed` on an idle machine. Times are CPU seconds on one core,
with warm-up and without compilation.
"""

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import nutpie
import pandas as pd
from arviz_stats.base import array_stats
from threadpoolctl import threadpool_limits

import ppl_models as ppl
from benchmarks import survey_numpy
from ppl_models.survey.model.definition import TABLE_3
from ppl_models.survey.samplers.hybrid import HybridChain

MODEL = ppl.SurveyModel(e=0.01)
NAMES = list("abcd")
fit = partial(MODEL.fit, cores=1, progress=False)


def time_call(call: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return call(), time.process_time() - start


def measure_efficiency(label: str, sample: Callable[[int], Any], seeds: int) -> float:
    """The median over seeds of the smallest bulk ESS per second. `sample` gives draws by name."""
    runs = []
    for seed in range(1, seeds + 1):
        draws, seconds = time_call(partial(sample, seed))
        ess = min(float(array_stats.ess(np.asarray(draws[name]))) for name in NAMES)
        runs.append((ess / seconds, ess, seconds))
    rate, ess, seconds = sorted(runs)[len(runs) // 2]
    print(f"{label}: ESS {ess:,.0f} in {seconds:.2f} s, {rate:,.1f} a second", flush=True)
    return rate


def compare_with_nuts(answers: ppl.Survey) -> None:
    graph = nutpie.compile_pymc_model(MODEL.to_pymc(answers, latent=True), var_names=NAMES)
    nuts = partial(nutpie.sample, graph, chains=4, cores=1, progress_bar=False)
    with threadpool_limits(1):
        peer = measure_efficiency(
            "nutpie on the latent model", lambda s: nuts(seed=s)["posterior"], 1
        )

    def sample_library(seed: int, **options: Any) -> Any:
        return fit(answers, seed=seed, **options).idata["posterior"]

    for label, sample in (
        ("fit", sample_library),
        ("fit, calibration=0", partial(sample_library, calibration=0)),
    ):
        print(f"  {measure_efficiency(label, sample, 5) / peer:.0f}x nutpie")


def compare_hybrid_with_numpy(answers: ppl.Survey) -> None:
    graph, tune, iterations = MODEL.to_pymc(answers, latent=True), 500, 6000

    def sample_library(seed: int, count: int = iterations) -> Any:
        chain = HybridChain(ppl.hybrid_steps(graph), tune, np.random.default_rng(seed))
        return chain.draw(count, 1).free

    def sample_numpy(seed: int) -> Any:
        """Start at the true values, because this sampler mixes slowly."""
        start, rng = np.array([*TABLE_3[0.01], 0.01]), np.random.default_rng(seed)
        return survey_numpy.run_hybrid(answers.heads, answers.steps, start, iterations, rng)

    sample_library(0, 1)
    rates = []
    for label, sample in (("hybrid", sample_library), ("plain NumPy hybrid", sample_numpy)):
        with threadpool_limits(1):
            chains, seconds = time_call(partial(list, map(sample, (1, 2))))
        ess = min(
            float(array_stats.ess(draws))
            for draws in np.moveaxis(np.array(chains)[:, tune:], -1, 0)
        )
        rates.append((2 * iterations / seconds, ess / seconds))
        print(f"{label}: {seconds / (2 * iterations) * 1000:.2f} ms an iteration, ESS {ess:.0f}")
    per_iteration, per_ess = np.divide(rates[0], rates[1])
    print(f"  {per_iteration:.1f}x NumPy in iterations a second, {per_ess:.0f}x in ESS a second")


def time_public_calls(answers: ppl.Survey) -> None:
    sizes = (answers, MODEL.simulate(people=1_000_000, seed=1))
    table = pd.DataFrame(
        {f"{len(survey):,} answers": _seconds_per_call(survey) for survey in sizes}
    )
    print(table.assign(ratio=table.iloc[:, 1] / table.iloc[:, 0]).round(3).to_string())


def _seconds_per_call(answers: ppl.Survey) -> dict[str, float]:
    frame, result = answers.frame[["heads", "price"]], fit(answers, seed=1)
    with tempfile.TemporaryDirectory() as directory:
        csv, saved = Path(directory, "answers.csv"), Path(directory, "fit.nc")
        frame.to_csv(csv, index=False)
        calls: dict[str, Callable[[], Any]] = {
            "read_survey, CSV": lambda: ppl.read_survey(csv),
            "fit, from a DataFrame": lambda: fit(frame, seed=1),
            "summary": result.summary,
            "people": result.people,
            "importance_sampling": result.importance_sampling,
            "simulate": result.simulate,
            "describe_survey().by()": lambda: ppl.describe_survey(answers).by(),
            "describe_survey().tests()": lambda: ppl.describe_survey(answers).tests(),
            "survey_sensitivity": lambda: ppl.survey_sensitivity(answers, cores=1, progress=False),
            "save": lambda: result.save(saved),
            "load": lambda: ppl.load(saved),
        }
        return {name: min(time_call(call)[1] for _ in range(2)) for name, call in calls.items()}


def main() -> None:
    parts = {
        "nuts": compare_with_nuts,
        "hybrid": compare_hybrid_with_numpy,
        "calls": time_public_calls,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    selected = parser.parse_args().parts
    warnings.simplefilter("ignore")
    answers = MODEL.simulate(seed=1)
    fit(answers, seed=0)  # compiles
    for name in selected:
        parts[name](answers)


if __name__ == "__main__":
    main()
