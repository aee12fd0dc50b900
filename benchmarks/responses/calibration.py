"""Simulation-based calibration of each response type. The exit code is 1 if one is rejected."""

import argparse
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from numpy.random import Generator

import ppl_models as ppl
from benchmarks.calibration import ranks
from benchmarks.calibration.choice_study import compute_ranked_quantities
from benchmarks.responses.designs import build_designs, simulate_answers
from ppl_models.choice.model.posterior import Posterior
from ppl_models.choice.model.variables import get_observed_name
from ppl_models.choice.results.fitting import fit_specification
from ppl_models.choice.results.simulation import assign_answers
from ppl_models.inference.settings import MAX_SWEEPS, Settings

_PEOPLE, _THINNING = 12, 4


@dataclass(frozen=True)
class ResponseStudy:
    """`choices` give the design. Their answers are replaced by draws from the PyMC graph."""

    model: ppl.ChoiceModel
    choices: ppl.Choices

    def simulate(self, replications: int, rng: Generator) -> list[ranks.Variables]:
        graph = self.model.to_pymc(self.choices)
        total = sum(pm.logp(rv, rv, warn_rvs=False).sum() for rv in graph.observed_RVs)
        return ranks.prior_draws(graph, replications, rng, total_log_likelihood=total)

    def compare(self, truth: ranks.Variables, **options: Any) -> ranks.Compared:
        spec, answers = self.model.specify(self.choices), []
        for part in self.choices.task_rows:
            codes = truth[get_observed_name(spec, part.task)].reshape(len(part), -1)
            answers.append((part, codes[part.padded_rows[1]].astype(float)))
        choices = ppl.Choices(assign_answers(self.choices.frame, answers)[0])
        settings = Settings(
            "sweep", options["seed"], options["chains"], options["draws"], MAX_SWEEPS
        )
        fit = fit_specification(spec, choices, settings, cores=1, progress=False)
        one_draw = {name: np.asarray(value)[None, None] for name, value in truth.items()}
        true = compute_ranked_quantities(Posterior(spec, one_draw, fit.posterior.person_design))
        compared = {
            name: (true[name].item(), draws.reshape(options["chains"], -1))
            for name, draws in compute_ranked_quantities(fit.posterior).items()
        }
        total = fit.idata["sample_stats"]["total_log_likelihood"].to_numpy()
        return compared | {ranks.LOG_LIKELIHOOD: (truth["total_log_likelihood"], total)}


def build_studies() -> dict[str, ResponseStudy]:
    designs = build_designs(count=12, list_lengths=[8, 6, 7], steps=10)
    data = {n: ppl.read_choices(simulate_answers(design, _PEOPLE)) for n, design in designs.items()}
    tasks = ("menu", "switch_a_to_b", "certainty_equivalent")
    data["combined"] = ppl.combine_choices({name: data[name] for name in tasks})
    studies = {
        name: ResponseStudy(ppl.ChoiceModel("eut"), choices) for name, choices in data.items()
    }
    theory = ppl.EUT(utility="crra", choice="random_preference", lapse=True)
    pairs = designs["indifference"].drop(columns="response_type")
    binary = ppl.read_choices(simulate_answers(pairs, _PEOPLE))
    return studies | {"random_preference": ResponseStudy(ppl.ChoiceModel(theory), binary)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    studies = build_studies()
    parser.add_argument("--studies", nargs="+", choices=studies, default=list(studies))
    parser.add_argument("--replications", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    options, rows = parser.parse_args(), {}
    for name in options.studies:
        result = ranks.run_study(
            studies[name], options.replications, thinning=_THINNING, seed=options.seed
        )
        worst, p = min(result.p_values.items(), key=lambda pair: pair[1])
        rows[name] = {
            "quantities": len(result.quantities),
            "p": float(f"{p:.2g}"),
            "worst": worst,
            "min median ESS": round(np.median(result.ess, axis=0).min()),
            "CPU seconds": round(result.cpu_seconds),
            "rejected": result.is_rejected,
        }
        print(name, rows[name], flush=True)
    table = pd.DataFrame.from_dict(rows, orient="index")
    print(table.to_string())
    return int(table["rejected"].any())


if __name__ == "__main__":
    sys.exit(main())
