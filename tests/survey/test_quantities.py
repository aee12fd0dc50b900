import numpy as np
import pytest
from scipy import integrate, stats

import ppl_models as ppl
from custom_ops.survey.compiled import compute_log_g_and_means, compute_risk_aversion
from ppl_models.survey.model import quantities
from ppl_models.survey.model.pairs import compute_price, draw_pairs

COMPARED = ["mean_belief", "mean_price", "tolerance_weighted_belief", "mean_risk_tolerance"]
# From an independent Gauss-Jacobi quadrature at the estimates of Table 3.
REFERENCE = {
    0.1: [0.376907, 0.116113, 0.45031, 1.38038, 0.326218],
    0.05: [0.375512, 0.116643, 0.80724, 2.53162, 0.318864],
    0.01: [0.373438, 0.115333, 3.45571, 11.1196, 0.310777],
}


@pytest.mark.parametrize("e", REFERENCE)
def test_table_3_implies_the_reference_values(e):
    implied = ppl.SurveyModel(e=e).implied()
    np.testing.assert_allclose(implied[[*COMPARED, "consensus_belief"]], REFERENCE[e], rtol=2e-5)
    assert implied["mean_risk_aversion"] == np.inf


@pytest.mark.parametrize("e", REFERENCE)
def test_importance_sampling_matches_reference_values(e):
    table = ppl.SurveyModel(e=e).importance_sampling(seed=1)
    assert (abs(table["estimate"] - REFERENCE[e][2:]) < 3 * table["monte_carlo_error"]).all()
    assert (table["monte_carlo_error"] < 0.005 * table["estimate"]).all()


def test_importance_sampling_error_matches_replications():
    runs = [ppl.SurveyModel().importance_sampling(draws=2000, seed=seed) for seed in range(100)]
    spread = np.std([run["estimate"] for run in runs], axis=0)
    np.testing.assert_allclose(runs[0]["monte_carlo_error"], spread, rtol=0.25)


@pytest.mark.parametrize(
    "values",
    [
        (4.8, 8.6, 0.7, 3.7, 0.01),
        (0.3, 0.5, 0.4, 0.2, 0),
        (3, 4, 3.5, 9, 2),
        (5, 19, 101, 3.7, 1.5),
    ],
)
def test_quadrature_and_exact_draws_agree(values):
    parameters = np.array([values], dtype=float)
    pi, p = draw_pairs(parameters.repeat(100_000, axis=0), np.random.default_rng(1)).T
    z = compute_risk_aversion(pi, p)
    parameters[:, 4] += 1e-6
    implied = quantities.compute_implied_quantities(parameters)
    pairs = [(pi, implied.mean_belief), (p, implied.mean_price)]
    pairs.append((z < implied.median_risk_aversion, 0.5))
    if values[2] > 3:  # the variances are finite
        pairs += [(z, implied.mean_risk_aversion), (1 / z, implied.mean_risk_tolerance)]
    for draws, mean in pairs:
        assert abs(draws.mean() - mean) < 4 * stats.sem(draws)
    assert implied.rank_correlation[0] == pytest.approx(stats.spearmanr(pi, z)[0], abs=0.012)


def test_mean_risk_aversion_has_its_pole_at_c_equal_to_1():
    """Near it, E[z] is the integral of -log(1 - pi) / p along the edge p = 0."""
    a, b, c, d, e = values = np.array([4.0, 8, 1 + 1e-5, 3, 0.5])
    edge = integrate.quad(lambda x: -np.log1p(-x) * x ** (a + e - 1) * (1 - x) ** (b - 1), 0, 1)[0]
    expected = edge / (c - 1) / np.exp(compute_log_g_and_means(values)[0])
    actual = quantities.compute_implied_quantities(
        np.array([values, [a, b, 1, d, e]])
    ).mean_risk_aversion
    assert actual.tolist() == [pytest.approx(expected, rel=1e-3), np.inf]


def test_consensus_belief_reaches_limit_at_small_e():
    implied = ppl.SurveyModel(e=1e-6).implied({"a": 3, "b": 9, "c": 0.5, "d": 4})
    assert implied["consensus_belief"] == pytest.approx(3.5 / 16.5, rel=1e-4)


def test_implied_quantities_are_invariant_to_grid(monkeypatch):
    rng = np.random.default_rng(1)
    rows = np.exp(rng.uniform(np.log([0.3, 0.3, 0.3, 0.3, 1e-3]), np.log(20), (12, 5)))
    actual = np.array(quantities.compute_implied_quantities(rows))
    monkeypatch.setattr(quantities, "_STEPS", (0.017,))
    np.testing.assert_allclose(
        actual, quantities.compute_implied_quantities(rows), rtol=1e-4, atol=1e-6
    )
    assert not np.isnan(actual).any()
    monkeypatch.setattr(quantities, "_STEPS", (1.5,))
    assert np.isnan(quantities.compute_implied_quantities(rows).consensus_belief).all()


def test_compute_price_inverts_risk_aversion():
    pi, p = np.random.default_rng(1).beta(0.4, 0.4, (2, 1000))
    np.testing.assert_allclose(compute_price(pi, compute_risk_aversion(pi, p)), p, rtol=1e-9)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_importance_sampling_handles_underflow():
    population = {"a": 0.001, "b": 2, "c": 0.001, "d": 1}
    sampled = ppl.SurveyModel().importance_sampling(population, seed=1).set_index("quantity")
    estimate, error = sampled.loc["mean_risk_tolerance"]
    assert abs(estimate - ppl.SurveyModel().implied(population)["mean_risk_tolerance"]) < 4 * error
