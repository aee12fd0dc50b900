"""Legal studies at the edges give a right answer, or say that they have none."""

import warnings

import numpy as np
import pandas as pd
import pytest

import ppl_models as ppl


def make_problems(count, outcomes=2, unit=1.0):
    rng, columns = np.random.default_rng(outcomes), {}
    for option in "ab":
        probabilities = rng.dirichlet([2] * outcomes, count)
        for j in range(outcomes):
            columns[f"{option}_x{j + 1}"] = rng.integers(-40, 100, count) * unit
            columns[f"{option}_p{j + 1}"] = probabilities[:, j]
    return pd.DataFrame(columns)


def compute_advantage(rows):
    def compute_mean(option):
        return (rows.filter(like=f"{option}_x").to_numpy() * rows.filter(like=f"{option}_p")).sum(
            axis=1
        )

    return (compute_mean("a") - compute_mean("b")).to_numpy()


def simulate_risk_neutral(lotteries, tau, people=12):
    """Simulated people for whom every CPT parameter but tau is 1."""
    rows = pd.concat([lotteries.assign(person=i) for i in range(people)], ignore_index=True)
    noise = np.random.default_rng(0).logistic(size=len(rows))
    return rows.assign(choice=np.where(noise < tau * compute_advantage(rows), "a", "b"))


def fit_cpt(rows, **options):
    with warnings.catch_warnings(action="ignore"):
        return ppl.ChoiceModel("cpt").fit(rows, seed=1, progress=False, **options)


def make_jackpot_problems():
    lotteries = make_problems(40)
    lotteries.loc[:3, ["a_x1", "a_p1", "a_x2", "a_p2"]] = [1e7, 1e-6, 0, 1 - 1e-6]
    return lotteries


@pytest.mark.parametrize(
    ("lotteries", "tau"),
    [
        (make_problems(40, unit=1e-5), 2e4),
        (make_problems(40, unit=1e5), 2e-6),
        (make_problems(40, outcomes=10), 0.3),
        (make_jackpot_problems(), 0.2),
    ],
    ids=["payoffs of 1e-3", "payoffs of 1e7", "ten outcomes", "a jackpot at 1e-6"],
)
def test_fit_recovers_choice_probabilities(lotteries, tau):
    rows = simulate_risk_neutral(lotteries, tau)
    fit = fit_cpt(rows)
    assert fit.converged
    truth = 1 / (1 + np.exp(-tau * compute_advantage(rows)))
    assert np.abs(fit.predict()["p_a"] - truth).mean() < 0.05


def test_fit_predicts_deterministic_choosers():
    rows = simulate_risk_neutral(make_problems(40), 1e9)
    p_a = fit_cpt(rows, draws=100).predict()["p_a"]
    assert np.abs(p_a - (rows["choice"] == "a")).mean() < 0.02


def test_chains_find_global_mode_across_payoff_scales():
    """In the nearest mode half of the trials are coin tosses."""
    rows = pd.concat(
        [simulate_risk_neutral(make_problems(25, unit=u), 0.15 / u, 20) for u in (1e-5, 1e5)]
    )
    total = fit_cpt(rows, draws=10).idata["sample_stats"]["total_log_likelihood"]
    assert total.mean("draw").min() > len(rows) / 2 * np.log(0.5)


def test_fit_estimates_population_from_one_trial_each():
    rows = simulate_risk_neutral(make_problems(150), 0.15, people=1).assign(person=range(150))
    posterior = fit_cpt(rows, draws=100).idata["posterior"]
    assert abs(posterior["cpt_alpha_mu"].mean()) < 3 * posterior["cpt_alpha_mu"].std() < 1.2


def test_identical_options_give_prior_and_note():
    lotteries = make_problems(20)
    lotteries[["b_x1", "b_p1", "b_x2", "b_p2"]] = lotteries.filter(like="a_").to_numpy()
    fit = fit_cpt(simulate_risk_neutral(lotteries, 1))
    assert fit.idata["posterior"]["cpt_tau_mu"].std() == pytest.approx(2, rel=0.1)
    assert any("cpt_tau: the estimates are mostly prior" in note for note in fit.notes)
