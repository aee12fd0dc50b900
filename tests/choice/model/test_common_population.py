"""Classes of CPT that differ only in their reference point have one population."""

import numpy as np
import pytest

import ppl_models as ppl
from benchmarks.rival_studies import draw_four_outcome_problems, simulate_rival_study
from ppl_models.choice.comparison.candidate_models import specify_candidate_models
from ppl_models.choice.recovery.run import _list_population_mismatch_notes
from ppl_models.choice.results.simulation import build_study
from ppl_models.choice.results.warnings import list_design_notes
from tests.support.fake_fit import make_fake_fit

RULES = ["cpt", "cpt_maxmin", "cpt_minmax"]


@pytest.fixture(scope="module")
def gains():
    problems = draw_four_outcome_problems(40, seed=0)
    return ppl.read_choices(simulate_rival_study(["cpt", "cpt_minmax"], problems, 24, seed=0)[0])


@pytest.mark.parametrize(
    ("theories", "options", "expected"),
    [
        (RULES, {}, [0, 0, 0]),
        (["mvs", "cpt_maxmin", "cpt_prospect"], {}, [0, 1, 1]),
        (RULES, {"common_population": False}, [0, 1, 2]),
        (RULES, {"fixed": {"cpt_maxmin_gamma": 1}}, [0, 1, 0]),
        (RULES, {"priors": {"cpt_alpha_mu": ppl.Prior("Normal", mu=0, sigma=3)}}, [0, 1, 1]),
        (RULES, {"priors": {"alpha_mu": ppl.Prior("Normal", mu=0, sigma=3)}}, [0, 0, 0]),
        ([ppl.CPT(weighting="prelec1"), "cpt_maxmin"], {}, [0, 1]),
        (["cpt", ppl.CPT(reference="maxmin", consumption=True), "cpt_prospect"], {}, [0, 1, 1]),
        ([ppl.CPT(consumption=True), "cpt_prospect"], {}, [0, 0]),
        ([ppl.CPT(name="first"), ppl.CPT(name="second"), "cpt_maxmin"], {}, [0, 1, 2]),
    ],
)
def test_only_otherwise_equal_rules_share_a_population(gains, theories, options, expected):
    assert ppl.ChoiceModel(theories, **options).specify(gains).owners == expected


def test_lambda_is_fixed_only_if_no_rule_of_the_population_identifies_it(gains):
    specs = specify_candidate_models(gains, ["cpt", "cpt_maxmin"], None)
    assert {name: spec.assumed for name, spec in specs.items()} == {
        "cpt+cpt_maxmin": (),
        "cpt": ("cpt_lambda",),
        "cpt_maxmin": (),
    }
    assert specs["cpt+cpt_maxmin"].parameter_count == specs["cpt_maxmin"].parameter_count
    notes = " ".join(list_design_notes(specs["cpt+cpt_maxmin"], gains))
    assert "one population" in notes
    assert "do not identify" not in notes
    assert "identify cpt_lambda only through other classes" in notes


@pytest.mark.parametrize(("class_count", "expected"), [(1, ["cpt_lambda"]), (2, [])])
def test_empty_class_identifies_no_parameter(gains, class_count, expected):
    values = {"alpha": 0.8, "gamma": 0.7, "delta": 1, "lambda": 2, "tau": 1}
    membership = np.arange(len(gains.people)) % class_count
    fit = make_fake_fit(ppl.ChoiceModel(RULES[:2]), gains, [values] * 2, membership)
    assert fit.unidentified_labels == expected


@pytest.mark.parametrize(
    ("rule", "override", "note_count"),
    [("cpt_maxmin", {}, 0), ("cpt_maxmin", {"cpt_alpha": (0.5, 0.1)}, 1), ("cpt_prospect", {}, 1)],
)
def test_recovery_notes_a_truth_without_a_common_population(rule, override, note_count):
    model, problems = ppl.ChoiceModel(["cpt", rule]), draw_four_outcome_problems(10, seed=0)
    population = dict.fromkeys(["alpha", "gamma", "delta", "lambda", "tau"], (0.8, 0.1)) | override
    study = build_study(model, problems, population, None, None, None, 2)
    assert len(_list_population_mismatch_notes(study, model.specify(study.design))) == note_count


@pytest.mark.parametrize("marginal", [False, True])
def test_graph_has_each_population_variable_once(gains, marginal):
    graph = ppl.ChoiceModel(RULES).to_pymc(gains, marginal=marginal)
    names = [name for name in graph.named_vars if name.endswith(("alpha_mu", "_correlation"))]
    assert names == ["cpt_alpha_mu", "cpt_correlation"]


@pytest.mark.filterwarnings("ignore::ppl_models.errors.ConvergenceWarning")
def test_fit_reports_and_saves_the_common_population(gains, tmp_path):
    rows = gains.frame.assign(condition=np.arange(len(gains)) % 2)
    model = ppl.ChoiceModel(["cpt", "cpt_minmax"], formulas={"lambda": "~ condition"})
    fit = model.fit(rows, seed=1, draws=60, chains=2, cores=1, progress=False)
    truth = rows.groupby("person")["true_theory"].first()[fit.choices.people]
    modal_class = np.array(fit.spec.names)[fit.posterior.class_probabilities.argmax(axis=1)]
    assert (modal_class == truth).mean() > 0.75
    assert "cpt_minmax_alpha_mu" not in fit.idata["posterior"]
    centres = fit.population().pivot(index="parameter", columns="theory", values="centre")
    np.testing.assert_allclose(centres["cpt"], centres["cpt_minmax"])

    fit.save(tmp_path / "fit.nc")
    with pytest.warns(ppl.ConvergenceWarning):
        loaded = ppl.load(tmp_path / "fit.nc")
    assert loaded.spec.owners == [0, 0]
    assert loaded.effects().equals(fit.effects())
    loaded.report(tmp_path / "report.html")
    assert "same population as those of cpt" in (tmp_path / "report.html").read_text("utf-8")
