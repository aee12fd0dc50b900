"""Every response through prediction, simulation, saving and the model's options."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest

import ppl_models as ppl
from benchmarks.responses.designs import VALUES, simulate_answers
from ppl_models.choice.comparison.candidate_models import specify_candidate_models
from ppl_models.report.page.labels import list_theory_parts
from tests.support.fake_fit import make_fake_fit
from tests.support.response_studies import DESIGNS

COMBINED = ("menu", "price_list", "certainty_equivalent")
MODEL = ppl.ChoiceModel("eut")


def read_study(name, people=4):
    if name != "combined":
        return ppl.read_choices(simulate_answers(DESIGNS[name], people))
    return ppl.combine_choices({task: read_study(task, people) for task in COMBINED})


def make_fit(choices, model=MODEL):
    classes = model.specify(choices).classes
    values = [
        {p.name: VALUES[p.name.partition("_")[0]] for p in c.free_parameters} for c in classes
    ]
    return make_fake_fit(model, choices, values, np.arange(len(choices.people)) % len(classes))


@pytest.mark.parametrize("name", [*DESIGNS, "combined"])
def test_fit_predicts_simulates_and_survives_saving(name, tmp_path):
    fit = make_fit(choices := read_study(name))
    predicted = fit.predict(draws=5)
    headline = predicted.filter(regex="^(p_a|predicted_.*)$").sum(axis=1)
    assert np.allclose(predicted["hdi_low"], headline, atol=1e-3)
    assert fit.log_likelihood(2)["log_likelihood"]["answer"].sizes["row"] == len(fit.trials)
    assert not fit.predictive_check.fails_grossly
    simulated = ppl.read_choices(fit.simulate(seed=1))
    assert (simulated.tasks, repr(simulated)) == (choices.tasks, repr(choices))
    new_people = ppl.read_choices(fit.simulate(people=2, seed=1))
    distinct_count = sum(len(set(part.problem_index)) for part in choices.task_rows)
    assert sum(map(len, new_people.task_rows)) == 2 * distinct_count
    fit.save(tmp_path / "fit.nc")
    loaded = ppl.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loaded.predict(draws=5), predicted, check_like=True)


@pytest.mark.parametrize("name", ["menu", "price_list_with_indifference", "combined"])
def test_results_do_not_depend_on_the_order_of_rows(name):
    choices = read_study(name)
    shuffled = ppl.read_choices(
        choices.frame.sample(frac=1, random_state=0).assign(key=lambda f: f.index)
    )
    expected = make_fit(choices).predict(draws=2)["hdi_low"].to_numpy()
    predicted = make_fit(shuffled).predict(draws=2).sort_values("key")["hdi_low"]
    np.testing.assert_allclose(predicted, expected, atol=1e-4)


def test_list_predictions_are_the_shares_of_simulated_answers():
    fit = make_fit(read_study("price_list_with_indifference"))
    simulated = fit.simulate(people=2000, seed=0)
    shares = pd.crosstab(
        [simulated["a_x1"], simulated["b_x1"]], simulated["choice"], normalize="index"
    )
    predicted = (
        fit.predict(draws=2).groupby(["a_x1", "b_x1"])[["p_a", "p_b", "p_indifferent"]].mean()
    )
    np.testing.assert_allclose(shares, predicted, atol=0.04)


def test_unlabelled_problems_take_the_fitted_task_that_suits_them():
    fit = make_fit(read_study("combined"))
    lotteries = DESIGNS["certainty_equivalent"].drop(columns="response_type")
    assert fit.predict(lotteries, draws=2)["predicted_certainty_equivalent"].notna().all()
    with pytest.raises(ppl.DataError, match=r"no estimate of the noise.*'menu: menu'"):
        fit.predict(ppl.holt_laury())


def test_options_reach_the_parameters_of_tasks():
    prior = ppl.Prior("Normal", mu=1, sigma=3)
    model = ppl.ChoiceModel(
        "eut", fixed={"tremble": 0}, shared=["tau", "noise"], priors={"tau_mu": prior}
    ).with_priors(tau_menu_mu=ppl.Prior("Normal", mu=2, sigma=1))
    spec = model.specify(read_study("combined"))
    (latent_class,) = spec.classes
    assert latent_class.fixed == {"tremble_price_list": 0}
    assert [parameter.name for parameter in latent_class.varying_parameters] == ["rho"]
    assert spec.priors["eut_tau_price_list_mu"] == prior != spec.priors["eut_tau_menu_mu"]
    with pytest.raises(ppl.DataError, match="fixed names 'tremble'"):
        model.specify(read_study("menu"))


def test_stated_prior_is_used_on_lists_even_if_it_equals_the_default():
    choices, prior = read_study("switch_a_to_b"), MODEL.priors["eut_tau_mu"]
    assert MODEL.specify(choices).priors["eut_tau_mu"] != prior
    assert MODEL.with_priors(tau_mu=prior).specify(choices).priors["eut_tau_mu"] == prior


def test_formula_that_varies_within_a_list_is_refused():
    with pytest.raises(ppl.DataError, match="varies within a price list"):
        ppl.ChoiceModel("eut", formulas={"rho": "~ list_row"}).fit(read_study("switch_a_to_b"))


def test_mixture_graph_draws_and_scores_answers_as_the_fit_does():
    choices = ppl.combine_choices({name: read_study(name) for name in ("menu", "price_list")})
    model = ppl.ChoiceModel(["eut", "random"], correlated=False)
    fit, graph = make_fit(choices, model), model.to_pymc(choices)
    draw = fit.idata.posterior.isel(chain=0, draw=0)
    point = {
        name: draw[name].values if name in draw else value
        for name, value in graph.initial_point().items()
    }
    total = graph.compile_logp(graph.observed_RVs, mode="FAST_COMPILE")(point)
    assert total == pytest.approx(
        fit.log_likelihood(1)["log_likelihood"]["answer"][0, 0].sum().item()
    )
    answers = pm.draw(graph["answer_price_list"], random_seed=0, mode="FAST_COMPILE")
    assert answers.shape == (12, 5)
    assert set(answers.ravel()) == {0, 1}


@pytest.mark.parametrize(
    "analysis", [ppl.moment_logit, ppl.order_effects, ppl.describe, ppl.moment_correlations]
)
def test_binary_analysis_refuses_menus(analysis):
    with pytest.raises(ppl.DataError, match="two options"):
        analysis(read_study("menu").frame.assign(trial=1))


@pytest.mark.filterwarnings("ignore::ppl_models.errors.ConvergenceWarning")
def test_compare_keeps_each_list_in_one_fold():
    choices = read_study("switch_a_to_b", people=12)
    result = ppl.compare(
        choices, models=["eut"], folds=3, seed=1, cores=1, progress=False, max_sweeps=400
    )
    predictions = result.predictions()
    assert len(predictions) == 36
    assert predictions["p_answer"].between(0, 1).all()
    assert result.table["hit_rate"].isna().all()
    assert "hit_rate" not in result.format_table()
    assert result.scores.rule == "elpd"


def test_listed_models_take_options_for_the_parameters_of_tasks():
    prior, choices = ppl.Prior("Normal", mu=1, sigma=3), read_study("price_list_with_indifference")
    options = {"fixed": {"tremble": 0}, "priors": {"threshold_mu": prior}}
    specs = specify_candidate_models(choices, None, ["eut", "random"], **options)
    assert [spec.classes[0].fixed for spec in specs.values()] == [{"tremble": 0}, {}]
    assert specs["eut"].priors["eut_threshold_mu"] == prior
    with pytest.raises(ppl.DataError, match="fixed names noise, which no model has"):
        specify_candidate_models(choices, None, ["eut"], fixed={"noise": 0.1})


def test_only_price_lists_narrow_the_default_prior_of_tau():
    narrow, wide = (ppl.Prior("Normal", mu=2.5, sigma=sigma) for sigma in (1, 2))
    priors = MODEL.specify(read_study("combined")).priors
    assert (priors["eut_tau_price_list_mu"], priors["eut_tau_menu_mu"]) == (narrow, wide)
    lists, stated = read_study("switch_a_to_b"), ppl.Prior("Normal", mu=0, sigma=3)
    assert MODEL.specify(lists).priors["eut_tau_mu"] == narrow
    assert MODEL.with_priors(tau_mu=stated).specify(lists).priors["eut_tau_mu"] == stated
    paper_model = ppl.ChoiceModel("eut", priors="paper")
    assert paper_model.specify(lists).priors["eut_tau_mu"] == paper_model.priors["eut_tau_mu"]


# Between lotteries of a prize or 0, TAX's delta scales all values alike.
@pytest.mark.parametrize(("task", "tax_name"), [("eckel-grossman", "delta"), ("bomb", "gamma")])
def test_standard_task_identifies_one_parameter_of_mvs_and_tax(task, tax_name):
    choices = ppl.read_choices(pd.DataFrame({"person": [1, 2], "choice": [2, 4]}), lotteries=task)
    spec = ppl.ChoiceModel(["mvs", "tax"]).specify(choices)
    assert [c.free_parameters[0].name for c in spec.classes] == ["beta_v", tax_name]
    assert "beta_v" not in choices.check().unidentified


@pytest.mark.parametrize(
    ("columns", "message"),
    [({}, "as independent choices"), ({"response_type": "switch_a_to_b"}, "cannot separate noise")],
)
@pytest.mark.filterwarnings("error::ppl_models.errors.ModelWarning")
def test_recover_warns_about_a_single_list_before_fitting(columns, message):
    population = {"rho": (0.7, 0.2), "tau": (5, 0.2)}
    with pytest.raises(ppl.ModelWarning, match=message):
        ppl.recover(MODEL, ppl.holt_laury().assign(**columns), population=population, people=4)


@pytest.mark.parametrize("theory", ["salience", "cpt_maxmin"])
def test_predict_values_refuses_comparative_theory_on_certainty_equivalents(theory):
    fit = make_fit(read_study("certainty_equivalent"), ppl.ChoiceModel(theory))
    with pytest.raises(ppl.DataError, match="a certainty equivalent has one option"):
        fit.predict_values(draws=2)


def test_methods_name_only_the_parts_that_a_fit_uses():
    tasks = read_study("certainty_equivalent").tasks
    assert list_theory_parts(ppl.EUT(lapse=True), tasks) == ["power utility"]
    assert "linear consumption utility" in list_theory_parts(ppl.CPT(reference="prospect"), tasks)


def test_one_list_each_is_flagged_by_check_and_fit():
    rows = pd.DataFrame({"person": range(8), "choice": [3, 4, 5, 5, 6, 6, 7, 10]})
    choices = ppl.read_choices(rows, price_list="last a", lotteries="holt-laury")
    assert "cannot separate noise" in choices.check().warnings[0]
    assert choices.check().warnings[0] in make_fit(choices).notes


def test_report_of_combined_tasks_has_no_failed_block(tmp_path):
    page = make_fit(read_study("combined")).report(tmp_path / "report.html").read_text("utf-8")
    assert "could not be made" not in page
    assert "softmax" in page
