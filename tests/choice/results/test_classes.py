"""Exchangeable classes, classes without parameters, few people, and users' own theories."""

import math

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest

import ppl_models as ppl
from benchmarks.forms import Disappointment
from ppl_models.choice.model.label_switching import relabel_classes
from tests.support.studies import make_random_problems, simulate_study

EXCHANGEABLE_MODEL = ppl.ChoiceModel([ppl.EUT(name="low_rho"), ppl.EUT(name="high")])


def test_relabelling_prevents_label_switching():
    population = {"low_rho_rho": (0.5, 0.05), "high_rho": (1.2, 0.05), "tau": (1.5, 0.2)}
    shares = {"low_rho": 0.7, "high": 0.3}
    study = EXCHANGEABLE_MODEL.simulate(
        make_random_problems(100), population=population, shares=shares, people=30, seed=1
    )
    fit = EXCHANGEABLE_MODEL.fit(study, seed=1, chains=6, progress=False)
    assert fit.converged
    np.testing.assert_allclose(
        fit.population().query("parameter == 'rho'")["centre"], [0.5, 1.2], atol=0.1
    )
    truth = study.groupby("person")["true_theory"].first()[fit.choices.people] == "high"
    assert np.mean((fit.people()["p_high"] > 0.5) == truth.to_numpy()) > 0.95
    assert any("order of rho_mu" in note for note in fit.notes)
    pointwise = fit.log_likelihood()["log_likelihood"]["chose_a"].sum("row")
    np.testing.assert_allclose(pointwise, fit.idata.sample_stats["total_log_likelihood"])


def test_relabel_classes_preserves_probabilities():
    model = ppl.ChoiceModel(
        [ppl.ExpectedValue(name=name) for name in "xyz"], formulas={"class": "~ age"}
    )
    rows = make_random_problems(3).assign(person=[1, 2, 3], age=[1, 2, 4], choice="a")
    spec, rng = model.specify(ppl.read_choices(rows)), np.random.default_rng(0)
    before = {name: rng.random((2, 9)) for name in spec.priors}
    before |= {
        "share": rng.dirichlet([1] * 3, (2, 9)),
        "person_class": rng.integers(3, size=(2, 9, 3)),
    }
    before["class_scaled_effect"] = rng.normal(size=(2, 9, 2, 1))

    def select_by_person_class(v):
        odds = v["share"] * np.exp(np.insert(v["class_scaled_effect"][..., 0], 0, 0, axis=-1))
        sigma = np.stack([v[f"{name}_tau_sigma"] for name in "xyz"], axis=-1)
        both = odds / odds.sum(axis=-1, keepdims=True), sigma
        return [np.take_along_axis(array, v["person_class"], -1) for array in both]

    after = relabel_classes(spec, before)
    assert (after["x_tau_mu"] < after["y_tau_mu"]).all()
    assert (after["y_tau_mu"] < after["z_tau_mu"]).all()
    np.testing.assert_allclose(select_by_person_class(after), select_by_person_class(before))


def test_fit_recovers_random_choice_class():
    model = ppl.ChoiceModel(["ev", "random"])
    study = model.simulate(
        make_random_problems(100), population={"tau": (1.5, 0.2)}, people=20, seed=1
    )
    people = model.fit(study, seed=1, progress=False).people().set_index("person")
    guesses = study.groupby("person")["true_theory"].first() == "random"
    assert ((people["p_random"] > 0.5) == guesses[people.index]).all()


def test_model_without_parameters_predicts(study, tmp_path):
    ppl.ChoiceModel("random").fit(study[:50], progress=False).save(tmp_path / "fit.nc")
    fit = ppl.load(tmp_path / "fit.nc")
    assert fit.converged
    assert fit.population().empty
    assert (fit.predict()["p_a"] == 0.5).all()


@pytest.mark.parametrize("people", [1, 3])
def test_fit_of_few_people_has_note(people):
    study = simulate_study(["eut"], people=people, trials=300)
    fit = ppl.ChoiceModel("eut").fit(study, seed=1, progress=False)
    assert fit.converged
    assert any("spread between people is mostly prior" in note for note in fit.notes)
    assert fit.people()["eut_rho"][0] == pytest.approx(study["true_eut_rho"][0], abs=0.15)


def test_custom_theory_is_fitted_saved_and_verified(tmp_path):
    model = ppl.ChoiceModel(Disappointment())
    population = {"theta": (0.6, 0.1), "tau": (1.2, 0.2)}
    study = model.simulate(make_random_problems(80), population=population, people=20, seed=1)
    fit = model.fit(study, seed=1, progress=False)
    np.testing.assert_allclose(fit.population()["centre"], [0.6, 1.2], rtol=0.15)

    fit.save(path := tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(ppl.load(path, [Disappointment()]).predict(), fit.predict())
    with pytest.raises(ppl.DataError, match=r"theories=\[Disappointment\(\)\]"):
        ppl.load(path)

    class Edited(Disappointment):
        def value(self, option, values):
            return super().value(option, values) + 0.01 * option.variance

    with pytest.raises(ppl.DataError, match="formulas differ"):
        ppl.load(path, [Edited()])


def test_edited_theory_invalidates_cache():
    class Leaning(ppl.Theory):
        name, parameters, lean = "leaning", (), 30.0

        def log_odds(self, a, b, values):
            return 0 * a.mean + self.lean

    theory, chosen = Leaning(), []
    for theory.lean in (30.0, -30.0):
        study = ppl.ChoiceModel(theory).simulate(make_random_problems(5), population={}, people=1)
        chosen.append(set(study["choice"]))
    assert chosen == [{"a"}, {"b"}]


class WrongUnits(ppl.EUT):
    def utility(self, x, values):
        return pt.sign(x) * pt.log1p(values["rho"] * pt.abs(x))


class PowerOfALoss(Disappointment):
    def value(self, option, values):
        return option.expect(lambda x: x ** values["theta"])


class NoTau(Disappointment):
    parameters = (ppl.Parameter("theta", lower=-math.inf),)


class Reducing(Disappointment):
    def value(self, option, values):
        return pt.stack([values["theta"] * x for x in option.outcomes]).sum(axis=0)


@pytest.mark.parametrize(
    ("theory", "message"),
    [
        (WrongUnits(), "currency unit"),
        (PowerOfALoss(), "gives no number on"),
        (NoTau(), "'tau', which is not among"),
        (Reducing(), "element by element"),
        (Disappointment, r"Disappointment\(\)"),
        (ppl.CPT(name="=1+1"), "cannot name"),
    ],
)
def test_invalid_theory_raises_data_error(study, theory, message):
    with pytest.raises(ppl.DataError, match=message):
        ppl.ChoiceModel(theory).fit(study)
