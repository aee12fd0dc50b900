from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from threadpoolctl import threadpool_info, threadpool_limits

import ppl_models as ppl
from ppl_models.survey.model.definition import TABLE_3
from ppl_models.survey.samplers import methods

QUICK = {"seed": 1, "progress": False, "calibration": 0}


def test_fit_recovers_true_values(survey_fit):
    summary = survey_fit.summary().set_index("quantity")
    truth = dict(zip("abcd", TABLE_3[0.01], strict=True)) | ppl.SurveyModel().implied().to_dict()
    assert truth.pop("mean_risk_aversion") == summary.loc["mean_risk_aversion", "mean"] == np.inf
    assert survey_fit.converged
    assert survey_fit.notes == ()
    for name, value in truth.items():
        assert abs(summary.loc[name, "mean"] - value) < 3 * summary.loc[name, "sd"], name
    assert list(summary.columns[:4]) == ["mean", "sd", "hdi_low", "hdi_high"]
    assert az.summary(survey_fit.idata)["r_hat"].astype(float).max() <= 1.01


def test_importance_sampling_matches_summary_means(survey_fit):
    sampled = survey_fit.importance_sampling().set_index("quantity")
    errors = sampled["estimate"] - survey_fit.summary().set_index("quantity")["mean"][sampled.index]
    assert (errors.abs() < 3 * sampled["monte_carlo_error"]).all()


def test_summary_reports_nonexistent_means_as_infinite(survey_answers):
    fit = ppl.SurveyModel(e=None).fit(survey_answers, **QUICK)
    summary = fit.summary().set_index("quantity")
    rows = summary.loc[["tolerance_weighted_belief", "mean_risk_tolerance"]]
    assert (rows[["mean", "sd"]] == np.inf).all(axis=None)
    assert rows["median"].between(rows["hdi_low"], rows["hdi_high"]).all()
    assert np.isnan(summary.loc["consensus_ratio_of_means", "mean"])
    assert np.isfinite(summary.loc[["e", "consensus_belief"], "mean"]).all()
    with pytest.raises(ppl.DataError, match="no posterior mean"):
        fit.importance_sampling()


@pytest.mark.parametrize(("c", "finite"), [(1.1, False), (3, True)])
def test_mean_risk_aversion_has_a_mean_only_well_above_its_pole(c, finite):
    model = ppl.SurveyModel()
    fit = model.fit(model.simulate({"a": 5, "b": 6, "c": c, "d": 8}, seed=1), **QUICK)
    row = fit.summary().set_index("quantity").loc["mean_risk_aversion"]
    assert np.isfinite(row["mean"]) == finite
    assert np.isfinite(row["median"])


def test_fit_depends_on_seed_but_not_on_currency(survey_answers, survey_fit):
    frame = survey_answers.frame.assign(price=survey_answers.frame["price"] * 1.37)
    repeated = ppl.SurveyModel().fit(ppl.read_survey(frame, prize=13.7), seed=1, cores=1)
    pd.testing.assert_frame_equal(repeated.summary(), survey_fit.summary())
    other = ppl.SurveyModel().fit(survey_answers, **QUICK | {"seed": 2})
    assert other.summary()["mean"][0] != survey_fit.summary()["mean"][0]


def test_fit_limits_and_restores_blas_threads(survey_answers, monkeypatch):
    def get_thread_counts():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    def sample_and_check(*arguments):
        assert get_thread_counts() <= {1}
        return collapsed(*arguments)

    collapsed = methods.METHODS["collapsed"]
    monkeypatch.setitem(methods.METHODS, "collapsed", sample_and_check)
    with threadpool_limits(2):
        before = get_thread_counts()
        ppl.SurveyModel().fit(survey_answers, **QUICK)
        assert get_thread_counts() == before


def test_fit_recovers_with_other_tosses_and_prize():
    model = ppl.SurveyModel()
    fit = model.fit(model.simulate(tosses=4, prize=250, seed=1), **QUICK)
    belief = fit.summary().set_index("quantity").loc["mean_belief"]
    assert abs(belief["mean"] - model.implied()["mean_belief"]) < 3 * belief["sd"]
    assert fit.predictive_check()["value"].max() == 1000


def test_people_intervals_cover_true_values(survey_fit):
    people = survey_fit.people()
    for name in ("pi", "p", "z"):
        covered = people[f"true_{name}"].between(people[f"{name}_low"], people[f"{name}_high"])
        assert covered.mean() == pytest.approx(0.95, abs=0.02)
    draws = survey_fit.person_draws([5, 0])
    assert (draws["p"] < draws["pi"]).all()
    np.testing.assert_allclose(
        draws["pi"].median(["chain", "draw"]), people["pi"][[5, 0]], atol=0.02
    )
    with pytest.raises(ppl.DataError, match="rows must"):
        survey_fit.person_draws([-1])


def test_person_draws_are_independent_across_calls(survey_answers, survey_fit):
    identical_rows = np.flatnonzero(survey_answers.cells == survey_answers.counts.argmax())[:2]
    first, second = (
        survey_fit.person_draws([row])["pi"].to_numpy().ravel() for row in identical_rows
    )
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.1


def test_predictive_check_passes_true_model_and_detects_heaping(survey_answers, survey_fit):
    check, frame = survey_fit.predictive_check(), survey_answers.frame
    assert check["observed"].between(check["low"], check["high"]).mean() > 0.9
    observed = check.groupby("check")["observed"].sum()
    assert observed["heads"] == observed["price"] == len(survey_answers)
    assert observed["on the diagonal"] == (frame["price"] == 10 * frame["heads"]).sum()
    assert observed["above the diagonal"] == (frame["price"] > 10 * frame["heads"]).sum()
    with pytest.warns(ppl.ModelWarning, match="does not reproduce these counts: round price"):
        ppl.SurveyModel().fit(frame.assign(price=5 * (frame["price"] / 5).round()), **QUICK)


def test_fit_warns_on_prior_sensitivity():
    with pytest.warns(ppl.ModelWarning, match="priors move gap"):
        ppl.SurveyModel().fit(pd.DataFrame({"heads": [5] * 500, "price": 20}), **QUICK)


def test_simulate_without_link_preserves_margins(survey_fit):
    linked, unlinked = (survey_fit.simulate(people=20_000, link=x, seed=1).frame for x in (1, 0))
    assert stats.spearmanr(linked["true_pi"], linked["true_z"])[0] > 0.1
    assert abs(stats.spearmanr(unlinked["true_pi"], unlinked["true_z"])[0]) < 0.03
    assert sorted(linked["true_z"]) == sorted(unlinked["true_z"])


def test_sensitivity_has_a_row_of_tables_3_and_4_for_each_e(survey_answers, survey_fit):
    table = ppl.survey_sensitivity(survey_answers, **QUICK)
    assert table["e"].tolist() == [0.1, 0.05, 0.01]
    assert table["I4"].is_monotonic_increasing
    np.testing.assert_allclose(table["I"], table["I3"] / table["I4"])
    assert table["a"].iloc[-1] == survey_fit.summary()["mean"][0]


def test_short_run_warns_on_nonconvergence(survey_answers):
    with pytest.warns(ppl.ConvergenceWarning):
        fit = ppl.SurveyModel().fit(survey_answers, draws=10, **QUICK)
    assert not fit.summary()["converged"].any()
    assert fit.idata.attrs["converged"] == 0


@pytest.mark.parametrize(
    "call",
    [
        lambda _: ppl.SurveyModel(e=0),
        lambda _: ppl.SurveyModel(e="0.1"),
        lambda _: ppl.SurveyModel(e=0.3).simulate(),
        lambda _: ppl.SurveyModel().implied({"a": 1, "b": 1, "c": 1, "d": -1}),
        lambda _: ppl.SurveyModel().implied({"a": 1, "b": 1, "c": 1, "d": 1, "e": 1}),
        lambda survey_answers: ppl.SurveyModel().fit(survey_answers, method="gibbs"),
        lambda survey_answers: ppl.SurveyModel().fit(survey_answers, calibration=10),
        lambda survey_answers: ppl.survey_sensitivity(survey_answers, e=[None]),
    ],
)
def test_invalid_arguments_raise_data_error(survey_answers, call):
    with pytest.raises(ppl.DataError):
        call(survey_answers)


def test_save_load_round_trip(survey_fit, tmp_path):
    survey_fit.save(tmp_path / "fit.nc")
    repeated = ppl.load(tmp_path / "fit.nc")
    xr.testing.assert_identical(repeated.idata, survey_fit.idata)
    pd.testing.assert_frame_equal(repeated.answers.frame, survey_fit.answers.frame)
    for table in ("summary", "calibration", "predictive_check"):
        pd.testing.assert_frame_equal(getattr(repeated, table)(), getattr(survey_fit, table)())
    assert str(repeated) == str(survey_fit)


def test_load_reads_format_1():
    """Simulated answers, with the summary as the release that wrote the file gave it."""
    directory = Path(__file__).parents[1] / "inference" / "format_1"
    with pytest.warns(ppl.ConvergenceWarning):
        fit = ppl.load(directory / "survey_fit.nc")
    stored = pd.read_csv(directory / "survey_summary.csv")
    pd.testing.assert_frame_equal(fit.summary()[stored.columns], stored)
    assert (fit.e, fit.answers.tosses, fit.answers.prize) == (0.05, 8, 2.5)
