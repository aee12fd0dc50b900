import inspect
import io
import xml.etree.ElementTree as ET

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats
from scipy.integrate import cumulative_trapezoid

import ppl_models as ppl
from ppl_models import plots
from ppl_models.plots.density import compute_enclosed_mass
from ppl_models.plots.style import assign_styles
from ppl_models.report.page.figures import MarginFitter
from tests.support.fake_fit import ODD_IDS, make_fake_fit

CPT = {"alpha": 0.7, "gamma": 0.5, "delta": 0.8, "lambda": 2.0, "tau": 1.0}
LONG_LEVEL = r"a very long label of a group, $\bad{$"
INPUT_FIXTURES = {
    **dict.fromkeys(["beliefs", "pessimism", "predictive_answers", "scatter"], "small_survey_fit"),
    "link_tests": "small_survey_fit",
    **dict.fromkeys(["histograms", "prior_posterior", "ranks", "traces"], "small_survey_fit"),
    **dict.fromkeys(["confusion", "coverage"], "fake_recovery"),
    **dict.fromkeys(["recovered_people", "recovered_population"], "fake_recovery"),
    **dict.fromkeys(["comparison", "leaderboard"], "mvs_comparison"),
    "effects": "effect_fit",
}


@pytest.fixture(scope="module")
def effect_fit(study):
    choices = study.assign(group=np.where(study.index % 2, LONG_LEVEL, "A"))
    return make_fake_fit(ppl.ChoiceModel("cpt", formulas={"lambda": "~ group"}), choices, [CPT])


def extract_svg_text(figure):
    svg = io.BytesIO()
    with mpl.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg, format="svg")
    return [element.text for element in ET.fromstring(svg.getvalue()).findall(".//{*}text")]


def assert_curves(table, formula):
    assert set(table["curve"]) == {"centre", "new person", "person"}
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(table["y"], formula(table["x"]), rtol=1e-4, atol=1e-9)


@pytest.mark.parametrize("name", sorted(set(plots.__all__) - {"Plot"}))
def test_plot_implements_common_interface(name, request):
    plot, result = (
        getattr(plots, name),
        request.getfixturevalue(INPUT_FIXTURES.get(name, "odd_fit")),
    )
    assert list(inspect.signature(plot).parameters) == ["result", "only", "axes"]
    assert plot.caption
    assert len(plot.data(result))
    figure = plot(result)
    assert isinstance(figure, Figure)
    assert all(ax.get_xlabel() and ax.get_ylabel() and ax.has_data() for ax in figure.axes)
    panel = next(plot.panels(result))
    panel.set_layout_engine(None)
    panel.add_artist(MarginFitter())
    panel.draw_without_rendering()
    bounding_box = panel.get_tightbbox()
    assert (bounding_box.min >= 0).all()
    assert (bounding_box.max <= panel.get_size_inches()).all()
    with pytest.raises(ppl.DataError):
        plot(object())


@pytest.mark.parametrize("shift", [0, 1])
def test_ranks_marks_chains_that_disagree(study, shift):
    offsets = {"ev_tau_mu": np.array([[0], [shift]])}
    fit = make_fake_fit(ppl.ChoiceModel("ev"), study, [{"tau": 1}], variables=offsets)
    (ax,) = plots.ranks(fit, only={"variable": "ev_tau_mu"}).axes
    assert (ax.texts[0].get_text() == "p = 0.00") == bool(shift)
    assert any(line.get_marker() == "o" for line in ax.lines) == bool(shift)


def test_curves_use_data_units_and_loss_parameters(study):
    theory = ppl.CPT(weighting="prelec2", loss_weighting=True, loss_exponent=True)
    model = ppl.ChoiceModel([theory], fixed={"delta_loss": 1.5}, shared=["gamma"])
    fit = make_fake_fit(model, study, [CPT | {"alpha_loss": 0.9, "gamma_loss": 1.3}])
    assert fit.spec.scale != 1
    assert_curves(plots.value.data(fit), lambda x: np.where(x < 0, -2 * (-x) ** 0.9, x**0.7))
    gains, losses = (plots.weighting.data(fit, only={"domain": d}) for d in ("gains", "losses"))
    assert_curves(gains, lambda p: np.exp(-0.8 * (-np.log(p)) ** 0.5))
    assert_curves(losses, lambda p: np.exp(-1.5 * (-np.log(p)) ** 1.3))
    assert (set(gains["fixed"]), set(losses["fixed"])) == ({""}, {"delta_loss = 1.5"})


def test_weighting_includes_custom_theories_and_skips_empty_classes(study):
    class Squared(ppl.RankDependent):
        name = "squared"
        parameters = (ppl.Parameter("k"), ppl.Parameter("tau"))

        def weight(self, p, values):
            return p ** (2 * values["k"])

    model = ppl.ChoiceModel([Squared(), ppl.CPT(name="twin"), "cpt"])
    fit = make_fake_fit(model, study, [{"k": 1.5, "tau": 1}, CPT, CPT], np.arange(24) % 2)
    by_theory = dict(list(plots.weighting.data(fit).groupby("theory")))
    assert set(by_theory) == {"squared", "twin"}
    assert_curves(by_theory["squared"], lambda p: p**3)
    assert_curves(by_theory["twin"], lambda p: 0.8 * p**0.5 / (0.8 * p**0.5 + (1 - p) ** 0.5))
    assert set(by_theory["twin"]["person"]) == {"", *fit.choices.people[1::2]}


def test_theory_styles_are_stable_and_unique():
    names = ["cpt", "mvs", "a", "b", "c", "d", "e"]
    styles = assign_styles(names)
    assert all(
        len(set(attribute)) == len(names) for attribute in zip(*map(styles.get, names), strict=True)
    )
    assert assign_styles(["mvs", "young"])["young"] == assign_styles(["young", "eut"])["young"]


def test_plot_data_matches_population_table(fit):
    keys, columns = ["theory", "parameter"], ["median", "hdi_low", "hdi_high", "centre"]
    plotted = plots.marginals.data(fit).groupby(keys, sort=False)[columns].first()
    pd.testing.assert_frame_equal(plotted, fit.population().set_index(keys)[columns])
    grid = plots.joint.data(fit, only={"theory": "cpt"})
    above = grid[grid["y"] > 1].drop_duplicates("x_above")["share"].sum()
    assert above == pytest.approx(fit.population().set_index(keys)["p_above"]["cpt", "delta"])


def test_enclosed_mass_matches_chi_squared():
    x, y = np.random.default_rng(0).normal(size=(2, 200_000))
    grid = compute_enclosed_mass(x, y, np.zeros(2), len(x))
    exact = stats.chi2.cdf(grid["x"] ** 2 + grid["y"] ** 2, df=2)
    assert np.abs(grid["mass"] - exact).max() < 0.05


def test_predictive_plots_match_observed_rates(fit):
    frame = fit.choices.frame.assign(p_a=fit.predict()["p_a"])
    # Option a is a gamble and b is sure.
    risky = frame[frame["a_x1"] != frame["a_x2"]].groupby("person", sort=False)
    table = plots.predictive_by_person.data(fit)
    np.testing.assert_allclose(table["observed"], risky["choice"].agg(lambda c: np.mean(c == "a")))
    np.testing.assert_allclose(table["predicted"], risky["p_a"].mean(), atol=0.01)
    assert plots.predictive_by_problem.data(fit)["outside"].mean() < 0.1
    bins = plots.calibration.data(fit)
    assert bins["choices"].sum() == len(frame)
    assert np.abs(bins["observed"] - bins["predicted"]).max() < 0.1


def test_comparison_calibration_uses_held_out_choices(mvs_comparison):
    bins = plots.calibration.data(mvs_comparison)
    mean = np.average(bins["predicted"], weights=bins["choices"])
    assert mean == pytest.approx(mvs_comparison.predictions()["p_a"].mean())


def test_prior_curves_match_prior_densities(fit):
    prior = plots.prior_posterior.data(fit, only={"stage": "prior"}).set_index("variable")
    alpha = prior.loc["cpt_alpha_mu"]
    np.testing.assert_allclose(alpha["density"], stats.norm.pdf(alpha["x"], 0, 0.75), rtol=1e-6)
    np.testing.assert_allclose(prior.loc["share[cpt]", "density"], 1)


def test_prior_curve_of_correlation_matches_lkj_draws(fake_slope_fit):
    only = {"stage": "prior", "variable": "cpt_correlation[alpha, lambda: condition[T.stress]]"}
    curve = plots.prior_posterior.data(fake_slope_fit, only=only)
    # An LKJ(eta) matrix of size 5 is a normalized Wishart matrix with 2 eta + 4 degrees of freedom.
    matrices = stats.wishart(8, np.eye(5)).rvs(50_000, random_state=0)
    draws = matrices[:, 0, 4] / np.sqrt(matrices[:, 0, 0] * matrices[:, 4, 4])
    mass = cumulative_trapezoid(curve["density"], curve["x"], initial=0.0) + 0.02
    np.testing.assert_allclose(mass, stats.ecdf(draws).cdf.evaluate(curve["x"]), atol=0.01)


def test_joint_regions_follow_correlation(fake_slope_fit):
    region = plots.joint.data(fake_slope_fit).query("mass < 0.8")
    assert np.log(region["x"]).corr(np.log(region["y"])) == pytest.approx(0.6, abs=0.06)


def test_effects_draws_sd_only_for_slopes(fake_slope_fit):
    lines = {line.get_label(): line for line in plots.effects(fake_slope_fit).axes[0].lines}
    np.testing.assert_allclose(lines["mean effect"].get_xdata(), [0.5, 0], atol=1e-4)
    np.testing.assert_allclose(lines["SD of slopes"].get_xdata(), [0.4], atol=1e-4)


def test_correlations_does_not_apply_to_independent_fit(study):
    fit = make_fake_fit(ppl.ChoiceModel("cpt", correlated=False), study, [CPT])
    with pytest.raises(ppl.DataError, match="correlated parameters"):
        plots.correlations(fit)


def test_user_text_is_drawn_literally(odd_fit, effect_fit):
    assert set(ODD_IDS) <= set(extract_svg_text(plots.class_probabilities(odd_fit)))
    assert f"group[T.{LONG_LEVEL}]" in " ".join(extract_svg_text(plots.effects(effect_fit)))


def test_plot_draws_on_supplied_axes(fit):
    figure = Figure()
    axes = figure.subplots(1, 2)
    assert plots.marginals(fit, only={"parameter": ["gamma", "delta"]}, axes=axes) is figure
    assert [ax.get_xlabel() for ax in axes] == ["gamma", "delta"]
    with pytest.raises(ppl.DataError, match="has 8 panels"):
        plots.marginals(fit, axes=axes)
    with pytest.raises(ppl.DataError, match="but it has 'alpha'"):
        plots.marginals(fit, only={"parameter": ["gamma", "gama"]})
