import math

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest
from scipy.optimize import minimize
from scipy.special import log_expit

import ppl_models as ppl
from benchmarks import real_data
from tests.support.fake_fit import make_fake_fit
from tests.support.studies import needs_real_data

CPT = {"alpha": 0.8, "gamma": 0.6, "delta": 0.7, "lambda": 2.0, "tau": 1}
CPT_RATIO = 2 * (0.7 / 1.7) ** 1.25


class Disappointment(ppl.Theory):
    name, parameters = "disappointment", (ppl.Parameter("theta"), ppl.Parameter("tau"))

    def value(self, option, values):
        shortfall = option.expect(lambda x: pt.maximum(option.mean - x, 0))
        return option.mean - values["theta"] * shortfall


@pytest.fixture(scope="module")
def even_gambles():
    """16 simulated people who need a gain of twice the loss, with noise on the log scale."""
    index = pd.MultiIndex.from_product([range(16), range(10, 41, 3), range(5, 21, 3)])
    rows = index.to_frame(index=False, name=["person", "a_x1", "loss"])
    noise = np.random.default_rng(0).logistic(size=len(rows))
    choice = np.where(noise < 6 * np.log(rows["a_x1"] / (2 * rows["loss"])), "a", "b")
    return rows.assign(choice=choice, a_x2=-rows["loss"], a_p1=0.5, a_p2=0.5, b_x1=0, b_p1=1)


def test_even_gambles_recover_loss_aversion(even_gambles):
    fit = ppl.ChoiceModel("cpt").fit(even_gambles, seed=1, cores=1, progress=False)
    attitudes = fit.summarize_risk_attitudes().set_index("quantity")["mean"]
    assert fit.converged
    assert fit.population().set_index("parameter")["centre"]["lambda"] == pytest.approx(2, rel=0.15)
    assert attitudes["loss_ratio"] == pytest.approx(2, rel=0.15)
    assert attitudes.drop("loss_ratio").isna().all()
    assert str(fit).splitlines()[2].split()[:2] == ["loss_ratio", f"{attitudes['loss_ratio']:.3g}"]


def test_saved_fit_keeps_and_names_unidentified_parameter(even_gambles, tmp_path):
    model = ppl.ChoiceModel("cpt", free=["alpha"])
    values = {"alpha": 0.02, "lambda": 2**0.02, "tau": 500}
    make_fake_fit(model, even_gambles, [values]).save(tmp_path / "fit.nc")
    fit = ppl.load(tmp_path / "fit.nc")
    assert fit.population()["note"][0] == "not identified"
    assert "estimates cpt_alpha, which these lotteries do not identify" in " ".join(fit.notes)
    assert "wider" not in " ".join(fit.notes)
    np.testing.assert_allclose(fit.summarize_risk_attitudes()["mean"], [2, np.nan, np.nan], 1e-3)


@needs_real_data
@pytest.mark.filterwarnings("ignore::ppl_models.errors.ConvergenceWarning")
def test_narps_lambda_matches_logistic_regressions():
    rows = real_data.load_narps()
    fit = ppl.ChoiceModel("cpt").fit(rows, seed=1, draws=50, chains=2, cores=1, progress=False)

    def estimate_lambda(trials):
        sign = np.where(trials["choice"] == "a", 1, -1)
        x = trials[["a_x1", "a_x2"]].to_numpy(float) * sign[:, None]
        of_gain, of_loss = minimize(lambda b: -log_expit(x @ b).sum(), np.zeros(2)).x
        return of_loss / of_gain

    expected = rows.groupby("person").apply(estimate_lambda)
    ratios = fit.people().set_index("person")["cpt_lambda"] / expected
    assert (ratios - 1).abs().quantile(0.9) < 0.03
    centre = fit.summarize_risk_attitudes()["mean"][0]
    assert centre == pytest.approx(np.exp(np.log(expected).mean()), rel=0.05)
    assert not fit.predictive_check.fails_grossly


@pytest.mark.parametrize(
    ("theory", "values", "expected"),
    [
        (ppl.CPT(), CPT, [2**1.25, CPT_RATIO, CPT_RATIO]),
        (
            ppl.CPT(choice="contextual", lapse=True),
            CPT | {"lapse": 0.1},
            [2**1.25, *[CPT_RATIO] * 2],
        ),
        (
            ppl.CPT(loss_weighting=True),
            CPT | {"gamma_loss": 0.5, "delta_loss": 1},
            [(1.7 / 0.7) ** 1.25, CPT_RATIO, 2 * 0.5**1.25],
        ),
        (ppl.EUT(), {"rho": 0.5, "tau": 1}, [1, 0.5, 0.5]),
        (ppl.MVS(), {"beta_v": -0.02, "beta_s": 0.1, "tau": 1}, [4 - math.sqrt(5), 0.9, 1.1]),
        (ppl.MVS(), {"beta_v": -0.1, "beta_s": 0, "tau": 1}, [np.nan, 0.5, 1.5]),
        (Disappointment(), {"theta": 0.4, "tau": 1}, [1.5, 0.8, 1.2]),
        (ppl.ExpectedValue(), {"tau": 1}, [1, 1, 1]),
    ],
)
def test_risk_attitudes_match_closed_forms(study, theory, values, expected):
    fit = make_fake_fit(ppl.ChoiceModel(theory), study[:100], [values])
    table = fit.summarize_risk_attitudes(stake=10, draws=5)
    assert list(table)[:4] == ["quantity", "mean", "hdi_low", "hdi_high"]
    np.testing.assert_allclose(table["mean"], expected, rtol=1e-3)


def test_mixture_risk_attitudes_by_theory_and_person(study):
    model = ppl.ChoiceModel(["cpt", "ev", "random"])
    fit = make_fake_fit(model, study[:300], [CPT, {"tau": 1}, {}], membership=[0, 1, 2])
    for by in ("theory", "person"):
        table = fit.summarize_risk_attitudes(by=by, draws=5).query("quantity == 'loss_ratio'")
        assert table.columns[0] == by
        np.testing.assert_allclose(table["mean"], [2**1.25, 1, np.nan], rtol=1e-3)
    overall = fit.summarize_risk_attitudes().iloc[0]
    assert overall["mean"] == pytest.approx((2**1.25 + 1) / 2, rel=0.03)
    assert overall["p_defined"] == pytest.approx(2 / 3, abs=0.03)


def test_holt_laury_measures_only_gain_attitude():
    rows = ppl.holt_laury().assign(person=1, choice=["a"] * 6 + ["b"] * 4)
    for theory, values in ((ppl.CPT(), {"alpha": 0.5}), (ppl.EUT(utility="crra"), {"r": 0.5})):
        fit = make_fake_fit(ppl.ChoiceModel(theory), rows, [values | {"tau": 1}])
        table = fit.summarize_risk_attitudes(draws=5)
        np.testing.assert_allclose(table["mean"], [np.nan, 0.5, np.nan], rtol=1e-3)


@pytest.mark.parametrize("argument", [{"stake": 0}, {"stake": "10"}, {"by": "people"}])
def test_risk_attitudes_reject_invalid_arguments(even_gambles, argument):
    fit = make_fake_fit(ppl.ChoiceModel("ev"), even_gambles, [{"tau": 1}])
    with pytest.raises(ppl.DataError, match=next(iter(argument))):
        fit.summarize_risk_attitudes(**argument)
