"""Correlations, slopes and reliability in a fit's tables."""

import numpy as np
import pytest

import ppl_models as ppl
from ppl_models.choice.results.correlations import list_level_pairs
from tests.support.fake_fit import make_fake_fit
from tests.support.studies import make_design

STRESS = "condition[T.stress]"


@pytest.fixture(scope="module")
def slope_fit():
    model = ppl.ChoiceModel("cpt", fixed={"delta": 1}, formulas={"lambda": "~ condition"})
    study = model.simulate(
        make_design(100, 120),
        population={
            "alpha": (0.8, 0.2),
            "gamma": (0.6, 0.4),
            "lambda": (1.6, 0.4),
            "tau": (3, 0.2),
        },
        effects={"lambda": {STRESS: (-0.3, 0.4)}},
        correlations={("alpha", "gamma"): 0.6},
        seed=1,
    )
    return model.fit(study, seed=1, cores=1, progress=False)


def test_fit_recovers_correlation(slope_fit):
    assert slope_fit.converged
    row = slope_fit.summarize_correlations().set_index(["first", "second"]).loc["alpha", "gamma"]
    assert 0 < row["hdi_low"] < 0.6 < row["hdi_high"]
    table = ppl.parameter_correlations(slope_fit).set_index(["first", "second"])
    assert table["new_person"]["alpha", "gamma"] == pytest.approx(row["mean"], abs=0.06)


def test_fit_recovers_mean_and_sd_of_slopes(slope_fit):
    (row,) = slope_fit.effects().to_dict("records")
    assert row["hdi_low"] < -0.3 < row["hdi_high"] < 0
    # The sample's own moments, which differ from the population's by chance.
    truth = np.log(slope_fit.choices.frame.pivot_table("true_cpt_lambda", "person", "condition"))
    assert 0.2 < row["sd_low"] < (truth["stress"] - truth["calm"]).std() < row["sd_high"]
    reliability = slope_fit.summarize_reliability("condition").iloc[0]
    assert (
        0 < reliability["hdi_low"] < truth["calm"].corr(truth["stress"]) < reliability["hdi_high"]
    )


def test_people_at_level_recovers_slopes(slope_fit):
    calm, stress = (
        slope_fit.people(at={"condition": level}).set_index("person")
        for level in ("calm", "stress")
    )
    truth = slope_fit.choices.frame.pivot_table("true_cpt_lambda", "person", "condition")
    slopes = np.log(stress["cpt_lambda"] / calm["cpt_lambda"])
    assert slopes.corr(np.log(truth["stress"] / truth["calm"])) > 0.7
    assert stress["cpt_alpha"].equals(calm["cpt_alpha"])


def test_tables_report_stated_population(fake_slope_fit):
    correlations = fake_slope_fit.summarize_correlations().set_index(["first", "second"])
    assert correlations["mean"].idxmax() == ("gamma", "delta")
    assert ("lambda", f"lambda: {STRESS}") in correlations.index
    effects = fake_slope_fit.effects().set_index("term")[["sd", "sd_low", "sd_high"]]
    np.testing.assert_allclose(effects, [[0.4] * 3, [np.nan] * 3], atol=1e-5)
    table = ppl.parameter_correlations(fake_slope_fit).set_index(["first", "second"])
    spearman = 6 / np.pi * np.arcsin(0.6 / 2)
    assert table["new_person"]["gamma", "delta"] == pytest.approx(spearman, abs=0.01)


def test_summarize_reliability_matches_covariance_of_levels():
    """Each level's value is the intercept, plus each slope times its centred indicator."""
    rows = make_design(4, 30).assign(choice="a", session=lambda t: t.index % 3 + 1)
    sigma, pairs = np.array([0.5, 0.3, 0.6]), [0.2, -0.4, 0.5]
    variables = {"ev_tau_sigma": sigma[0], "ev_tau_scaled_slope_sigma": sigma[1:]}
    model = ppl.ChoiceModel("ev", formulas={"tau": "~ C(session)"})
    fit = make_fake_fit(model, rows, [{"tau": 1}], variables=variables | {"ev_correlation": pairs})
    matrix = np.array([[1, 0.2, -0.4], [0.2, 1, 0.5], [-0.4, 0.5, 1]]) * np.outer(sigma, sigma)
    people = np.random.default_rng(0).multivariate_normal(np.zeros(3), matrix, 200_000)
    by_session = people[:, :1] + people[:, 1:] @ (np.eye(3)[1:] - 1 / 3)
    table = fit.summarize_reliability("session")
    assert table[["first", "second"]].to_numpy().tolist() == [[1, 2], [1, 3], [2, 3]]
    expected = np.corrcoef(by_session.T)[np.triu_indices(3, 1)]
    np.testing.assert_allclose(table["mean"], expected, atol=0.01)


@pytest.mark.parametrize(("column", "message"), [("group", "No formula"), ("age", "has a slope")])
def test_summarize_reliability_rejects_column_without_slope(fake_slope_fit, column, message):
    with pytest.raises(ppl.DataError, match=message):
        fake_slope_fit.summarize_reliability(column)


@pytest.mark.parametrize(("formula", "correlated"), [("~ session", True), ("~ C(session)", False)])
def test_list_level_pairs_rejects_constrained_levels(formula, correlated):
    rows = make_design(4, 30).assign(choice="a", session=lambda t: t.index % 3 + 1)
    model = ppl.ChoiceModel("ev", formulas={"tau": formula}, correlated=correlated)
    choices, two_sessions = (
        ppl.read_choices(rows),
        ppl.read_choices(rows, where={"session": [1, 2]}),
    )
    assert len(list_level_pairs(model.specify(two_sessions), two_sessions, "session")) == 1
    with pytest.raises(ppl.DataError, match="a correlated slope for each"):
        list_level_pairs(model.specify(choices), choices, "session")


def test_new_fit_has_no_notes_on_saved_formulas(slope_fit):
    assert not any("Refit." in note for note in slope_fit.notes)
