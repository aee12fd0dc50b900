import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import ppl_models as ppl
from ppl_models import plots
from ppl_models.cli.main import main
from ppl_models.inference.convergence import Verdict
from ppl_models.plots.inputs import PlotNotApplicableError
from ppl_models.plots.priors import compute_prior_sensitivity
from ppl_models.report.page import choice, diagnostics, methods, summary
from tests.support.fake_fit import ODD_IDS, make_fake_fit
from tests.support.studies import make_random_problems

MVS = {"beta_v": -0.1, "beta_s": 0.01, "tau": 1}


def parse_html(html):
    return BeautifulSoup(html, "html.parser")


def mark_converged(fit):
    table = fit.verdict.table.assign(r_hat=1.0, ess_bulk=1000.0, ess_tail=1000.0)
    return replace(fit, verdict=Verdict(table))


def mark_unconverged(fit):
    return replace(fit, verdict=Verdict(fit.verdict.table.assign(r_hat=1.5)))


@pytest.fixture
def no_figures(monkeypatch):
    for module in (choice, diagnostics):
        monkeypatch.setattr(module, "render_figures", lambda *_, **__: [])


def test_report_starts_with_answer_and_ends_with_methods(report_path, fit):
    page = parse_html(report_path.read_text("utf-8"))
    sections = {item.h2.text: item.text for item in page.find_all("section")}
    assert (next(iter(sections)), list(sections)[-1]) == ("Answer", "Methods")
    assert not page.find(role="alert")
    assert "left out" not in page.text
    share = fit.classes().set_index("theory")["share"]["cpt"]
    assert f"An estimated {share:.0%}" in sections["Answer"]
    answer = sections["Answer"]
    assert (
        answer.index("loss_ratio") < answer.index("Predictive check") < answer.index("An estimated")
    )
    assert "inverse-S-shaped" in sections["Answer"]
    assert "cpt_tau is for payoffs divided by" in answer
    stated = ["seed 1", f"pymc {fit.versions['pymc']}", "Normal(mu=0, sigma=0.75)", "Cognition"]
    assert all(item in sections["Methods"] for item in stated)


@pytest.mark.parametrize(
    ("weighting", "words"), [("log_odds", "a raised weighting"), ("prelec2", "a lowered weighting")]
)
def test_parameter_meaning_depends_on_form(weighting, words):
    model = ppl.ChoiceModel([ppl.CPT(weighting=weighting)], fixed={"lambda": 2})
    values = {"alpha": 0.7, "gamma": 0.5, "delta": 1.6, "tau": 1}
    population = {name: (value, 0) for name, value in values.items()}
    rows = model.simulate(make_random_problems(30), population=population, people=5, seed=0)
    fit = make_fake_fit(model, rows, [values])
    sentences = {item.split()[0]: item for item in summary.build_choice_summary(fit)[3].items}
    assert words in sentences["delta"]
    assert sentences["lambda"] == "lambda was fixed at 2, not estimated."
    assert ("Prelec" in methods.build_choice_methods(fit, None)[0]) == (weighting == "prelec2")


def test_prior_sensitivity_flags_posterior_equal_to_prior(study):
    fit = make_fake_fit(ppl.ChoiceModel("mvs"), study, [MVS])
    draws = fit.idata["posterior"]["mvs_beta_v_mu"]
    draws[:] = np.random.default_rng(1).normal(0, 2, draws.shape)
    table = fit.check_prior_sensitivity()
    assert table["variable"][table["sensitive"]].tolist() == ["mvs_beta_v_mu"]
    flat = make_fake_fit(ppl.ChoiceModel("mvs", priors="paper"), study, [MVS])
    assert flat.check_prior_sensitivity()["sensitivity"].isna().all()
    with pytest.raises(PlotNotApplicableError, match="flat"):
        compute_prior_sensitivity(flat)


@pytest.mark.parametrize(("eta", "expected"), [(1, False), (10, True)])
def test_prior_sensitivity_includes_lkj_prior(study, eta, expected):
    model = ppl.ChoiceModel("eut", priors={"correlation": ppl.Prior("LKJCorr", eta=eta)})
    variables = {"eut_correlation": 2 * np.random.default_rng(0).beta(10, 10, (2, 500, 1)) - 1}
    fit = make_fake_fit(model, study, [{"rho": 0.8, "tau": 1}], variables=variables)
    fit.idata["posterior"]["eut_rho_mu"][:] = np.random.default_rng(1).normal(0.5, 1e-4, (2, 500))
    table = fit.check_prior_sensitivity().set_index("variable")
    assert table["sensitive"]["eut_correlation[rho, tau]"] == expected


def test_methods_report_divergences(fit):
    text = methods.build_choice_methods(
        replace(fit, verdict=replace(fit.verdict, divergent=0.02)), None
    )
    assert "2.00% of transitions diverged, above the limit of 0.1%" in text[0]
    assert "diverged" not in methods.build_choice_methods(fit, None)[0]


def test_report_describes_slopes_and_correlations(fake_slope_fit):
    blocks = summary.build_choice_summary(mark_converged(fake_slope_fit))
    effects, correlations = (block.items for block in blocks[-2:])
    assert ["whose SD is 0.4" in sentence for sentence in effects] == [True, False]
    assert "gamma and delta correlate at 0.6" in correlations[0]
    assert correlations[1:] == ["The interval includes 0 for 9 of 10 pairs."]
    paragraph, priors, references = methods.build_choice_methods(fake_slope_fit, None)
    expected = [
        "multivariate normal",
        "condition[T.stress] on lambda",
        "LKJ",
        "importance sampling",
    ]
    assert all(phrase in paragraph for phrase in expected)
    assert "cpt_correlation" in set(priors.frame["variable"])
    assert any("Lewandowski" in reference for reference in references.items)
    assert all(title in fake_slope_fit._repr_html_() for title in ("Correlations", "HDI of sd"))


@pytest.mark.parametrize("directory", ["format_1", "format_2", "format_3", "format_3_formulas"])
def test_methods_describe_model_and_sampler_of_saving_release(directory):
    with pytest.warns(ppl.ConvergenceWarning):
        fit = ppl.load(Path(__file__).parents[1] / "inference" / directory / "fit.nc")
    paragraph = methods.build_choice_methods(fit, None)[0]
    assert all(phrase in paragraph for phrase in ("independently normal", "within-Gibbs"))
    assert not any(phrase in paragraph for phrase in ("LKJ", "had a slope", "importance sampling"))


def test_diagnostics_plot_variables_with_worst_convergence(fake_slope_fit, monkeypatch):
    monkeypatch.setattr(diagnostics, "_MAX_CORRELATION_PANELS", 1)
    monkeypatch.setattr(diagnostics, "render_figures", lambda *_, only: [only["variable"]])
    table = fake_slope_fit.verdict.table.assign(ess_bulk=1000.0)
    table.loc["cpt_correlation[alpha, delta]", "ess_bulk"] = 500
    table["r_hat"] = np.where(table.index == "cpt_delta_mu", 1.5, 1.0)
    table["ess_tail"] = 1000.0
    blocks = diagnostics.build_diagnostics(replace(fake_slope_fit, verdict=Verdict(table)))
    assert [name for name in blocks[-1] if "corr" in name] == ["cpt_correlation[alpha, delta]"]
    assert "cpt_alpha_mu" in blocks[-1]
    assert "leave out the 9 correlations" in blocks[-2]
    assert f"show the 6 of {len(table)} variables" in blocks[2]
    assert blocks[3][:2] == ["cpt_delta_mu", "cpt_correlation[alpha, delta]"]


def test_unconverged_report_starts_with_alert(fit, tmp_path, no_figures):
    failed = mark_unconverged(fit)
    page = parse_html(failed.report(tmp_path).read_text("utf-8"))
    assert page.body.text.strip().startswith("NOT CONVERGED")
    assert "An estimated" not in page.text
    assert parse_html(failed._repr_html_()).text.strip().startswith("NOT CONVERGED")
    assert plots.calibration(failed).axes[0].get_title().startswith("NOT CONVERGED")
    failed.save(tmp_path / "fit.nc")
    assert main(["report", str(tmp_path / "fit.nc")]) == 3


def test_report_draws_no_conclusion_from_gross_misfit(study, tmp_path, no_figures):
    fit = make_fake_fit(ppl.ChoiceModel("mvs"), study, [MVS | {"beta_v": 1}])
    assert fit.converged
    page = parse_html(fit.report(tmp_path).read_text("utf-8"))
    for shown in (page.body, parse_html(fit._repr_html_())):
        assert shown.text.strip().startswith("THE MODEL FAILS ITS PREDICTIVE CHECK")
    assert "no conclusion" in page.section.text
    assert "HDI" not in page.section.text


def test_report_command_rebuilds_comparison_report(mvs_comparison, tmp_path, no_figures):
    first = mvs_comparison.report(tmp_path / "first.html").read_text("utf-8")
    assert mvs_comparison.answer in parse_html(first).section.text
    mvs_comparison.save(tmp_path / "fit.nc")
    assert main(["report", str(tmp_path / "fit.nc")]) == 0
    assert (tmp_path / "report.html").read_text("utf-8") == first


def test_report_replaces_only_unedited_report_of_same_fit(
    report_path, odd_fit, mvs_comparison, tmp_path, no_figures
):
    path = tmp_path / "report.html"
    shutil.copy(report_path, path)
    with pytest.raises(ppl.DataError, match="overwrite"):
        mvs_comparison.report(path)
    odd_fit.report(path)
    path.write_bytes(path.read_bytes().replace(b"Answer", b"My own words"))
    with pytest.raises(ppl.DataError, match="overwrite"):
        odd_fit.report(path)
    assert b"My own words" in path.read_bytes()
    assert b"My own words" not in odd_fit.report(path, overwrite=True).read_bytes()
    with pytest.raises(ppl.DataError, match=r"ending in \.html"):
        odd_fit.report(tmp_path / "report.pdf")


def test_report_survives_failing_figure(fake_recovery, tmp_path, monkeypatch):
    monkeypatch.setattr(plots.coverage, "panels", lambda *_, **__: 1 / 0)
    with pytest.warns(RuntimeWarning, match="Coverage could not be made"):
        page = parse_html(fake_recovery.report(tmp_path).read_text("utf-8"))
    assert "ZeroDivisionError" in page.find(role="alert").text
    assert len(page.find_all("figure")) == 3


@pytest.mark.parametrize(("fault", "code"), [(RuntimeError, 0), (KeyboardInterrupt, 130)])
def test_command_saves_results_if_drawing_fails(
    fault, code, fit, study, tmp_path, monkeypatch, capsys, no_figures
):
    def raise_fault(_):
        raise fault

    study.to_csv(tmp_path / "choices.csv", index=False)
    with monkeypatch.context() as patch:
        patch.setattr(ppl.ChoiceModel, "fit", lambda *_, **__: fit)
        patch.setattr(choice, "build_choice_page", raise_fault)
        assert main(["fit", str(tmp_path / "choices.csv"), "--out", str(tmp_path)]) == code
    assert capsys.readouterr().err
    assert len(pd.read_csv(tmp_path / "people.csv")) == 24
    assert "not finished" in (tmp_path / "report.html").read_text("utf-8")
    assert main(["report", str(tmp_path)]) == 0
    assert "Methods" in (tmp_path / "report.html").read_text("utf-8")


def test_html_summaries_show_main_facts(fit, small_survey_fit, mvs_comparison, fake_recovery):
    expected = [
        (fit.choices, "2,400 choices by 24 people"),
        (small_survey_fit.answers, "300 simulated answers"),
        (ppl.ChoiceModel("cpt"), "Normal(mu=0, sigma=0.75)"),
        (ppl.SurveyModel(e=None), "a, b, c, d, e"),
        (fit, f"{fit.population()['centre'][0]:.3g}"),
        (small_survey_fit, "consensus_belief"),
        (mvs_comparison, mvs_comparison.answer),
        (ppl.Comparisons({"<i>": mvs_comparison}), "<i>: 3-fold"),
        (fake_recovery, "coverage"),
    ]
    for shown, text in expected:
        assert text in parse_html(shown._repr_html_()).text


@pytest.mark.parametrize("name", ODD_IDS)
def test_html_summary_escapes_user_text(study, name):
    page = parse_html(ppl.read_choices(study[:3].assign(person=name, **{name: 1}))._repr_html_())
    assert name in [cell.text for cell in page.find_all("td")]
    assert not page.script
