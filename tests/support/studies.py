"""Simulated studies, and small helpers that several test files share."""

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats

import ppl_models as ppl
from benchmarks import real_data

POPULATIONS = {
    "cpt": {
        "cpt_alpha": (0.8, 0.1),
        "gamma": (0.5, 0.2),
        "delta": (0.8, 0.2),
        "lambda": (1.8, 0.2),
        "cpt_tau": (1.2, 0.2),
    },
    "mvs": {"beta_v": (-0.03, 0.015), "beta_s": (-0.002, 0.001), "mvs_tau": (0.8, 0.2)},
    "eut": {"rho": (0.7, 0.15), "eut_tau": (1.5, 0.2)},
}

needs_real_data = pytest.mark.skipif(
    real_data.DATA_DIRECTORY is None,
    reason="the public data sets are absent: set PPL_MODELS_DATA",
)


def make_random_problems(count, seed=0):
    """Return `count` gain, loss or mixed gambles, each against a sure amount near its mean."""
    rng = np.random.default_rng(seed)
    x, p = rng.integers(-15, 21, (2, count)), rng.integers(1, 20, count) / 20
    sure = (p * x[0] + (1 - p) * x[1] + rng.normal(0, 1.5, count)).round(1)
    return pd.DataFrame(
        {"a_x1": x[0], "a_p1": p, "a_x2": x[1], "a_p2": 1 - p, "b_x1": sure, "b_p1": 1.0}
    )


def simulate_study(theories, people, trials, seed=0):
    population = {name: pair for theory in theories for name, pair in POPULATIONS[theory].items()}
    model = ppl.ChoiceModel(theories)
    return model.simulate(
        make_random_problems(trials), population=population, people=people, seed=seed
    )


def make_design(people, trials):
    """Return every person's problems, with `condition` within and `age` and `group` between."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"person": range(people), "age": rng.integers(20, 70, people)})
    problems = make_random_problems(trials).assign(condition=np.resize(["calm", "stress"], trials))
    return table.assign(group=np.resize(["x", "y"], people)).merge(problems, how="cross")


def run_short_fit(model, choices, **options):
    with pytest.warns(ppl.ConvergenceWarning):
        return model.fit(choices, **{"seed": 1, "draws": 20, "progress": False} | options)


def compute_standard_error(draws):
    return float(array_stats.mcse(np.asarray(draws, dtype=float)))


def assert_same_means(first, second, names):
    """Assert that two posteriors' means agree within four Monte Carlo standard errors."""
    for name in names:
        a, b = (np.atleast_3d(posterior[name])[..., 0] for posterior in (first, second))
        assert abs(a.mean() - b.mean()) < 4 * np.hypot(
            compute_standard_error(a), compute_standard_error(b)
        ), name
