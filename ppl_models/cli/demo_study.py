"""The demo: fit simulated choices, and compare the estimates with the true values."""

import pandas as pd

from ppl_models.api.choice_model import ChoiceModel
from ppl_models.choice.results.fit import ChoiceResult
from ppl_models.data.examples import example_lotteries
from ppl_models.display.numbers import format_intervals
from ppl_models.report import text

_PEOPLE, _ROUNDS = 60, 4
_SHARES = {"cpt": 0.6, "mvs": 0.4}
_POPULATION = {
    "cpt_alpha": (0.75, 0.15),
    "cpt_gamma": (0.55, 0.25),
    "cpt_delta": (0.8, 0.25),
    "cpt_tau": (2.0, 0.3),
    "mvs_beta_v": (-0.06, 0.03),
    "mvs_beta_s": (0.003, 0.002),
    "mvs_tau": (0.9, 0.3),
}

INTRODUCTION = (
    f"These choices are SIMULATED: {_PEOPLE} people each answer the 30 problems of Table F.12 in\n"
    f"Spiliopoulos & Hertwig (2019) {_ROUNDS} times, by prospect theory (cpt) or by\n"
    "mean-variance-skewness (mvs). The fit is not told who follows which."
)


def simulate_study(seed: int, people: int = _PEOPLE, rounds: int = _ROUNDS) -> pd.DataFrame:
    problems = pd.concat([example_lotteries()] * rounds)
    model = ChoiceModel(list(_SHARES), fixed={"lambda": 1})
    return model.simulate(
        problems, population=_POPULATION, shares=_SHARES, people=people, seed=seed
    )


def fit_study(study: pd.DataFrame, seed: int, progress: bool) -> ChoiceResult:
    return ChoiceModel(list(_SHARES)).fit(study, seed=seed, progress=progress)


def format_recovery_summary(fit: ChoiceResult, study: pd.DataFrame) -> str:
    population, classes = fit.population(), fit.classes()
    population.index = population["theory"] + "_" + population["parameter"]
    estimates = population.loc[list(_POPULATION)]
    low = pd.Series([*classes["hdi_low"], *estimates["centre_low"]])
    high = pd.Series([*classes["hdi_high"], *estimates["centre_high"]])
    table = pd.DataFrame(
        {
            "quantity": [f"share of {name}" for name in classes["theory"]] + list(_POPULATION),
            "truth": [*_SHARES.values(), *(median for median, _ in _POPULATION.values())],
            "estimate": [*classes["share"], *estimates["centre"]],
            "95% HDI": format_intervals(low, high),
        }
    )
    covered_count = table["truth"].between(low, high).sum()
    people = fit.people().set_index("person")
    likeliest = people[[f"p_{name}" for name in _SHARES]].idxmax(axis=1)
    true_theories = study.groupby("person")["true_theory"].first()
    correct_count = sum(
        likeliest[person] == f"p_{true_theories[person]}" for person in people.index
    )
    return "\n\n".join(
        [
            text.format_heading(fit),
            text.format_titled_table(
                "Class shares, and each parameter at the population's centre", table
            ),
            f"{covered_count} of {len(table)} intervals hold the truth; "
            "1 in 20 is expected to miss.\n"
            f"The likeliest theory is the true one for {correct_count} of {len(people)} people.",
            text.format_conclusion(fit),
        ]
    )
