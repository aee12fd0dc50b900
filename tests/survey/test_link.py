from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import ppl_models as ppl
from benchmarks.survey_checks import SCENARIOS, evaluate_link_without_sampling
from ppl_models.inference.settings import Settings
from ppl_models.plots.survey import link_tests
from ppl_models.report.page.survey import _build_answer
from ppl_models.report.survey_text import build_fit_tables
from ppl_models.survey.results.calibration import simulate_exact_association
from ppl_models.survey.results.link import evaluate_link
from ppl_models.survey.results.tables import SENSITIVITY_GROUP
from ppl_models.survey.samplers.mode import find_modes, log_posterior

BELOW, AROUND = np.linspace(-2, -1, 200), np.linspace(-1, 1, 200)


@pytest.fixture(scope="module")
def exact_reporting_fit():
    survey_answers = SCENARIOS["no link, exact"].simulate_answers(0)
    return ppl.SurveyModel().fit(survey_answers, seed=1, cores=1, progress=False)


def test_exact_reporting_without_link_is_not_claimed(exact_reporting_fit):
    table = exact_reporting_fit.summarize_link()
    assert table["reporting"].tolist() == ["exact", "binomial", "both"]
    assert table["direction"].tolist() == ["not shown", "negative", "not shown"]
    assert not exact_reporting_fit.link.claimed
    assert "do not show a link" in str(exact_reporting_fit)
    assert "negative under binomial reporting" in str(exact_reporting_fit)


def test_consensus_belief_is_withheld_under_misfit(exact_reporting_fit, survey_fit):
    for fit, is_withheld in ((exact_reporting_fit, True), (survey_fit, False)):
        note = fit.summary().set_index("quantity").loc["consensus_belief", "note"]
        assert ("not interpretable" in note) == is_withheld
        assert ("withheld" in _build_answer(fit)[0]) == is_withheld


def test_link_plot_shows_both_reporting_models(exact_reporting_fit):
    observed = link_tests.data(exact_reporting_fit).groupby("reporting")["observed"].first()
    assert observed["binomial"] < -5 < -2 < observed["exact"] < 2
    titles = [ax.get_title() for ax in link_tests(exact_reporting_fit).axes]
    assert titles[0].startswith("Exact reporting\nlink not shown")
    assert titles[1].startswith("Binomial reporting\nlink negative")


def test_exact_reporting_test_is_unbiased_by_heaped_prices():
    z_scores = []
    for seed in range(4):
        survey_answers = ppl.read_survey(
            SCENARIOS["no link, exact, heaped prices"].simulate_answers(seed)
        )
        settings = Settings("collapsed", seed, 4, None, 1000)
        differences = simulate_exact_association(survey_answers.counts, 100, settings)
        z_scores.append(differences.mean() / differences.std())
    assert abs(np.mean(z_scores)) < 1


def test_benchmark_decides_as_the_fit_does(exact_reporting_fit):
    link = evaluate_link_without_sampling(exact_reporting_fit.answers.frame, seed=1)
    assert link.by_reporting == exact_reporting_fit.link.by_reporting
    assert link.p_value == exact_reporting_fit.link.p_value


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("no link, binomial", "not shown"),
        ("no link, binomial, heaped prices", "not shown"),
        ("positive link, binomial", "positive"),
        ("negative link, exact", "negative"),
    ],
)
def test_link_direction_matches_simulated_population(label, expected):
    link = evaluate_link_without_sampling(SCENARIOS[label].simulate_answers(0), seed=1)
    assert link.direction == expected


@pytest.mark.parametrize(
    ("gap", "association", "association_exact", "expected"),
    [
        (-BELOW, BELOW, BELOW, "positive"),
        (BELOW, -BELOW, -BELOW, "negative"),
        (-BELOW, BELOW, AROUND, "not shown"),
        (-BELOW, BELOW, -BELOW, "not shown"),
        (-BELOW, AROUND, BELOW, "not shown"),
        (AROUND, BELOW, BELOW, "not shown"),
    ],
)
def test_evaluate_link_needs_all_statistics_to_agree(gap, association, association_exact, expected):
    calibration = xr.Dataset(
        {"gap": gap, "association": association, "association_exact": association_exact}
    )
    link = evaluate_link(0.0, calibration, converged=True)
    assert link.direction == expected
    assert (link.p_value <= 0.05) == link.claimed


def test_link_is_not_claimed_without_calibration_or_convergence(survey_answers, survey_fit):
    assert survey_fit.link.claimed
    uncalibrated = ppl.SurveyModel().fit(survey_answers, seed=1, calibration=0, progress=False)
    assert set(uncalibrated.summarize_link()["direction"]) == {"not shown"}
    assert "not calibrated" in str(uncalibrated)
    calibration = survey_fit.idata["calibration"].to_dataset()
    unconverged = evaluate_link(survey_fit.link.gap, calibration, converged=False)
    assert not unconverged.claimed
    assert "not converged" in str(unconverged)


def test_load_adds_exact_reporting_to_older_file(exact_reporting_fit, tmp_path):
    fit, idata = exact_reporting_fit, exact_reporting_fit.idata.copy()
    del idata["calibration"]["association_exact"]
    refits = {"e": [0.1], "I1": 0.4, "consensus_belief": 0.3, "gap": -0.1, "gap_without_link": -0.2}
    refits = pd.DataFrame(refits | {"link": "negative", "converged": True}).astype({"link": object})
    idata[SENSITIVITY_GROUP] = refits.rename_axis("refit").to_xarray()
    replace(fit, idata=idata).save(tmp_path / "old.nc")
    ppl.load(tmp_path / "old.nc").save(tmp_path / "new.nc")
    for name in ("old.nc", "new.nc"):
        loaded = ppl.load(tmp_path / name)
        assert loaded.link == fit.link
        assert build_fit_tables(loaded)["Sensitivity to e"]["link"].tolist() == ["not shown"]
        assert loaded.idata[SENSITIVITY_GROUP]["link_binomial"].item() == "negative"


@pytest.mark.parametrize("e", [0.01, None])
def test_find_modes_maximizes_posterior(e):
    counts = np.array([ppl.SurveyModel().simulate(seed=seed).counts for seed in range(3)])
    modes = find_modes(counts, e, np.ones(4 if e else 5))
    rng = np.random.default_rng(1)
    for mode, table in zip(modes, counts, strict=True):
        noise = rng.normal(size=(400, len(mode))) * rng.uniform(0, 0.05, (400, 1))
        points = np.vstack([mode, mode * np.exp(noise)])
        log_densities = log_posterior(points, table, e) + np.log(points).sum(axis=1)
        assert log_densities.max() - log_densities[0] < 0.005


def test_link_text_reports_failed_integration():
    assert "could not be integrated" in str(evaluate_link(float("nan"), None, converged=True))
