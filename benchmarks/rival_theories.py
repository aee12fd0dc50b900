"""The figures of docs/theories.md and docs/comparing.md: `python -m benchmarks.rival_theories`."""

import argparse
import math
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import product
from typing import Any

import arviz as az
import numpy as np
import pandas as pd
import pytensor.tensor as pt

import ppl_models as ppl
from benchmarks import real_data
from benchmarks.rival_studies import (
    draw_four_outcome_problems,
    select_problems,
    simulate_rival_study,
)
from ppl_models.choice.comparison.fold import FoldFit
from ppl_models.choice.comparison.run import CrossValidationPlan
from ppl_models.choice.comparison.splits import assign_folds
from ppl_models.inference.settings import MAX_SWEEPS, Settings
from ppl_models.theories.registry import NAMED_FORMS, THEORIES

_OPTIONS: dict[str, Any] = {"cores": 1, "progress": False}
_REFERENCE_FORMS = ["cpt", *(name for name in NAMED_FORMS if name != "cpt_ambiguity")]
# Of the reference rules, one that is common to the options and one that is specific to each.
_EER_THEORIES = [
    *("cpt", "mvs", "eut", "ev", "salience", "regret", "disappointment", "tax", "priority", "dft"),
    *("cpt_maxmin", "cpt_prospect"),
]


class UserMaxMin(ppl.RankDependent):
    """`CPT(reference="maxmin")` as a user would write it."""

    name = "user_maxmin"
    parameters = ppl.CPT().parameters

    def transform_lotteries(self, lotteries: Any) -> Any:
        return lotteries.subtract_reference(lotteries.outcomes[..., 0].max(axis=1))

    def utility(self, x: Any, values: Any) -> Any:
        return pt.switch(x < 0, -values["lambda"], 1.0) * pt.abs(x) ** values["alpha"]

    def weight(self, p: Any, values: Any) -> Any:
        raised = values["delta"] * p ** values["gamma"]
        return raised / (raised + (1 - p) ** values["gamma"])


class UserAmbiguity(ppl.Theory):
    """`CPT(ambiguity=True, weighting="linear")` for a prize or 0, as a user would write it."""

    name = "user_ambiguity"
    parameters = tuple(p for p in NAMED_FORMS["cpt_ambiguity"].parameters if p.name != "lambda")
    columns = (ppl.Column("ambiguity"),)

    def value(self, option: Any, values: Any) -> Any:
        is_risky = option.outcomes[0] < option.outcomes[-1]
        p = 1 - option.probabilities[0] - values["beta"] * option.columns["ambiguity"] / 2
        return pt.switch(is_risky, p, 1.0) * option.outcomes[-1] ** values["alpha"]


@contextmanager
def _print_cpu_time(title: str) -> Iterator[None]:
    start = time.process_time()
    yield
    print(f"{title}: {time.process_time() - start:.0f} CPU seconds", flush=True)


def _load_korem() -> ppl.Choices:
    return ppl.datasets.korem2025(real_data.DATA_DIRECTORY)


def measure_recovery(seeds: range) -> None:
    rieskamp = select_problems(real_data.load_rieskamp())
    korem = select_problems(_load_korem().frame, "ambiguity")
    for name in [*list(THEORIES)[5:], *NAMED_FORMS]:
        problems = korem if name in ("noisy_coding", "cpt_ambiguity") else rieskamp
        for seed in seeds:
            rows, truth = simulate_rival_study([name], problems, 30, seed)
            fit = ppl.ChoiceModel(name).fit(rows, seed=seed, **_OPTIONS)
            cells = [
                f"`{row.parameter}` {truth[f'{name}_{row.parameter}']:.2g}: {row.centre:.2g} "
                f"({row.centre_low:.2g} to {row.centre_high:.2g})"
                for row in fit.population().itertuples()
            ]
            print(f"| `{name}` | {'; '.join(cells)} | {fit.converged=}", flush=True)


def measure_reference_mixture(seeds: range) -> None:
    for seed in seeds:
        problems = draw_four_outcome_problems(70, seed)
        rows = simulate_rival_study(_REFERENCE_FORMS, problems, 140, seed)[0]
        with _print_cpu_time("Six reference points"):
            fit = ppl.ChoiceModel(_REFERENCE_FORMS).fit(rows, seed=seed, **_OPTIONS)
        modal_class = np.array(fit.spec.names)[fit.posterior.class_probabilities.argmax(axis=1)]
        true_class = rows.groupby("person")["true_theory"].first()[fit.choices.people]
        print(f"{fit.verdict}\n{pd.crosstab(true_class.to_numpy(), modal_class).to_string()}")


def measure_custom_speed(seeds: range) -> None:
    pairs: list[tuple[Any, ppl.Theory, ppl.Theory]] = [
        (real_data.load_rieskamp(), UserMaxMin(), ppl.CPT(reference="maxmin")),
        (_load_korem(), UserAmbiguity(), ppl.CPT(ambiguity=True, weighting="linear")),
    ]
    for choices, *theories in pairs:
        for theory in theories:
            model = ppl.ChoiceModel(theory)
            model.fit(choices, draws=4, chains=2, **_OPTIONS)  # compiles
            start = time.process_time()
            for seed in seeds:
                model.fit(choices, seed=seed, **_OPTIONS)
            seconds = (time.process_time() - start) / len(seeds)
            print(f"{theory.label}: {seconds:.1f} CPU seconds a fit", flush=True)


def measure_ambiguity_elpd(seeds: range) -> None:
    result = ppl.compare(
        _load_korem(),
        models=["cpt_ambiguity"],
        folds=10,
        seed=seeds[0],
        keep_constant_responders=True,
        **_OPTIONS,
    )
    print(result, result.table[["elpd", "elpd_se"]], result.fit.population().iloc[:, :11], sep="\n")
    print(az.loo(result.fit.log_likelihood(draws=500)))


def measure_competition(seeds: range) -> None:
    for name, rows in {
        "D_EER": real_data.load_erev(described=True),
        "Rieskamp": real_data.load_rieskamp(),
    }.items():
        with _print_cpu_time(name):
            print(ppl.compare(rows, theories="all", seed=seeds[0], **_OPTIONS))


def measure_confusion(seeds: range) -> None:
    """Count what `compare(rule="elpd", folds=2, chains=2)` selects, without its final fit."""
    problems, pairs = select_problems(real_data.load_erev(described=True)), []
    design = ppl.read_choices(problems.assign(person=1, choice="a"))
    specs = {name: ppl.ChoiceModel(name).specify(design) for name in _EER_THEORIES}
    for seed, name in product(seeds, _EER_THEORIES):
        study_seed = 100 * seed + _EER_THEORIES.index(name)
        choices = ppl.read_choices(simulate_rival_study([name], problems, 20, study_seed)[0])
        settings = Settings("sweep", study_seed, 2, None, 2000)
        folds = assign_folds(choices, 2, "choices", settings.create_generator("folds"))[None]
        plan = CrossValidationPlan(
            choices, folds, settings, {"hold_out": "choices", "rule": "elpd"}
        )
        plan.fits += [job.run() for job in plan.add_models(specs)]
        scores = plan.compute_scores()
        pairs.append((name, scores.select_winner()))
        print(
            *pairs[-1], scores.table["elpd"].idxmax(), scores.table["converged"].all(), flush=True
        )
    table = pd.DataFrame(pairs, columns=["generating", "selected"])
    print(pd.crosstab(table["generating"], table["selected"]).to_string())


def measure_elpd_error(seeds: range) -> None:
    """Compare the stated Monte Carlo error with the SD over seeds, on one fold of E_EER."""
    choices = ppl.read_choices(real_data.load_erev(described=False))
    held_out = assign_folds(choices, 3, "choices", np.random.default_rng(0)) == 0
    for name in ("cpt", "mvs"):
        spec = ppl.ChoiceModel(name).specify(choices)
        trials, settings = (
            spec.build_trials(choices),
            (Settings("sweep", s, 4, None, MAX_SWEEPS) for s in seeds),
        )
        fits = [FoldFit("fold", spec, trials, held_out, False, s).run() for s in settings]
        spread = np.std([fit["log_density"].sum() for fit in fits], ddof=1)
        stated = math.sqrt(np.mean([fit["elpd_mcse"] ** 2 for fit in fits]))
        print(f"{name}: stated {stated:.2f}, SD over {len(fits)} seeds {spread:.2f}", flush=True)


# Each check, with its default number of seeds.
_CHECKS: dict[str, tuple[Callable[[range], None], int]] = {
    "recovery": (measure_recovery, 1),
    "references": (measure_reference_mixture, 1),
    "custom": (measure_custom_speed, 1),
    "ambiguity": (measure_ambiguity_elpd, 1),
    "competition": (measure_competition, 1),
    "confusion": (measure_confusion, 1),
    "elpd_error": (measure_elpd_error, 12),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checks", nargs="+", choices=_CHECKS, default=list(_CHECKS))
    parser.add_argument("--seeds", type=int, help="the number of seeds")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in options.checks:
        measure, seed_count = _CHECKS[name]
        with _print_cpu_time(name):
            measure(range(1, 1 + (options.seeds or seed_count)))


if __name__ == "__main__":
    main()
