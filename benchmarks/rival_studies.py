"""Simulated studies of the rival theories, from stated populations."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

import ppl_models as ppl
from ppl_models.data.choices import extract_lotteries, get_lottery_columns

# Medians for payoffs divided by the design's scale. Those of a theory override the common ones.
_COMMON_MEDIANS = {
    **{"alpha": 0.8, "rho": 0.8, "gamma": 0.6, "delta": 0.8, "lambda": 1.8},
    "tau": 15.0,
}
_THEORY_MEDIANS = {
    "mvs": {"beta_v": -0.4, "beta_s": 0.8},
    "salience": {"delta": 0.6},
    "regret": {"kappa": 1.5},
    "disappointment": {"beta": 0.8},
    "tax": {"delta": 0.7, "gamma": 0.7},
    "priority": {"error": 0.2},
    "noisy_coding": {"beta": 0.7, "nu": 0.3},
    "dft": {"theta": 3.0},
    "cpt_ambiguity": {"beta": 0.5},
}
_LATENT_SD = 0.2


def select_problems(rows: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """Return the lotteries of the first person in `rows`, with `columns`."""
    is_first_person = rows["person"] == rows["person"].iloc[0]
    return rows.loc[is_first_person, [*get_lottery_columns(rows), *columns]]


def draw_four_outcome_problems(count: int, seed: int) -> pd.DataFrame:
    """Return pairs of lotteries of gains, whose means differ by at most 5%."""
    rng, columns = np.random.default_rng(seed), {}
    means = rng.uniform(10, 30, count)
    for option in "ab":
        p = (1 + rng.multinomial(16, rng.dirichlet(np.ones(4), count))) / 20
        x = rng.uniform(0.15, 1, (count, 4))
        x *= (means * rng.uniform(0.975, 1.025, count) / (p * x).sum(axis=1))[:, None]
        for slot in range(4):
            columns[f"{option}_x{slot + 1}"] = x[:, slot].round(1)
            columns[f"{option}_p{slot + 1}"] = p[:, slot]
    return pd.DataFrame(columns)


def simulate_rival_study(
    names: Sequence[str], problems: pd.DataFrame, people: int, seed: int
) -> tuple[pd.DataFrame, dict[str, float]]:
    """Return choices from equal shares of these theories, and the medians in the data's units."""
    model, scale = ppl.ChoiceModel(names), extract_lotteries(problems).payoff_scale
    population: dict[str, Any] = {}
    for latent_class in model.classes:
        medians = _COMMON_MEDIANS | _THEORY_MEDIANS.get(latent_class.name, {})
        for parameter in latent_class.free_parameters:
            factor = parameter.compute_unit_factor(scale, medians)
            latent_sd = _LATENT_SD / factor if parameter.latent_scale == "linear" else _LATENT_SD
            label = latent_class.get_label(parameter.name)
            population[label] = medians[parameter.name] / factor, latent_sd
    rows = model.simulate(problems, population=population, people=people, seed=seed)
    return rows, {label: median for label, (median, _) in population.items()}
