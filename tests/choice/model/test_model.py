import warnings

import numpy as np
import pytest

import ppl_models as ppl
from tests.support import reference_implementation
from tests.support.studies import (
    POPULATIONS,
    assert_same_means,
    make_random_problems,
    run_short_fit,
    simulate_study,
)


def test_paper_priors_match_appendix_d4():
    priors = ppl.ChoiceModel(["cpt", "mvs", "eut"], priors="paper").priors
    expected = dict.fromkeys(["cpt_gamma", "cpt_delta", "cpt_lambda"], (-3, 1, 1))
    expected |= dict.fromkeys(["cpt_tau", "mvs_tau", "eut_tau"], (-3, 1, 1))
    expected |= {"cpt_alpha": (-2, 1, 1), "eut_rho": (-2, 1, 1)}
    expected |= {"mvs_beta_v": (-1, 1, 1), "mvs_beta_s": (-0.1, 0.1, 0.1)}
    for label, (lower, upper, max_sigma) in expected.items():
        assert priors[f"{label}_mu"] == ppl.Prior("Uniform", lower=lower, upper=upper)
        assert priors[f"{label}_sigma"] == ppl.Prior("Uniform", lower=0, upper=max_sigma)
    assert priors["share"] == ppl.Prior("Dirichlet", a=[1, 1, 1])
    assert len(priors) == 21


def test_prior_override_is_printed_and_sampled(study):
    narrow_prior = ppl.Prior("Uniform", lower=0.3, upper=0.31)
    default_prior = ppl.Prior("Normal", mu=2, sigma=1)
    model = ppl.ChoiceModel(
        ["cpt", "mvs"], priors={"cpt_tau_mu": narrow_prior, "tau_mu": default_prior}
    )
    assert "~ Uniform(lower=0.3, upper=0.31)" in str(model)
    assert model.priors["mvs_tau_mu"] == default_prior
    fit = run_short_fit(model, study)
    assert f"except cpt_tau_mu ~ {narrow_prior}; mvs_tau_mu ~ {default_prior}." in str(fit)
    draws = fit.idata.posterior["cpt_tau_mu"]
    assert 0.3 <= draws.min() < draws.max() <= 0.31


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"theories": ["cpt", "pt"]}, "Unknown theory 'pt'"),
        ({"theories": ["cpt", ppl.CPT()]}, "twice"),
        ({"theories": []}, "at least one"),
        ({"priors": "flat"}, "'default' or 'paper'"),
        ({"priors": {"alpha": ppl.Prior("Normal")}}, "It has cpt_alpha_mu"),
        ({"priors": {"alpha_mu": 3}}, "write a prior as"),
        ({"priors": {"alpha_sigma": ppl.Prior("Normal", mu=5, sigma=0.1)}}, "negative values"),
        ({"priors": {"alpha_mu": ppl.Prior("Normal", sd=1)}}, "takes mu, sigma, tau, not sd"),
        ({"priors": {"alpha_mu": ppl.Prior("Normal", sigma=-1)}}, "not a usable prior"),
        ({"priors": {"alpha_mu": ppl.Prior("Poisson", mu=1)}}, "continuous"),
        ({"priors": {"share": ppl.Prior("Dirichlet", a=[1, 2, 3])}}, "1 or 2 numbers"),
        ({"theories": "cpt+mvs+cpt"}, "twice"),
        ({"fixed": ["lambda"]}, "takes a dict"),
        ({"fixed": {"rho": 1}}, "does not have"),
        ({"fixed": {"lambda": -1}}, "positive"),
    ],
)
def test_invalid_model_raises_data_error(arguments, message):
    with pytest.raises(ppl.DataError, match=message):
        ppl.ChoiceModel(**{"theories": ["cpt", "mvs"]} | arguments)


@pytest.mark.parametrize(
    "option", [{"chains": 1}, {"draws": 0}, {"seed": -1}, {"cores": 0}, {"method": "gibbs"}]
)
def test_invalid_setting_error_names_argument(study, option):
    with pytest.raises(ppl.DataError, match=next(iter(option))):
        ppl.ChoiceModel("mvs").fit(study, **option)


def test_lambda_is_fixed_when_no_problem_is_mixed():
    choices = ppl.example_lotteries().assign(person="p", choice=["a", "b"] * 15)
    with pytest.warns(ppl.ModelWarning, match="lambda is fixed at 1"):
        fit = run_short_fit(ppl.ChoiceModel("cpt"), choices)
    assert "cpt_lambda_mu" not in fit.idata.posterior
    row = fit.population().set_index("parameter").loc["lambda"]
    assert (row["median"], row["sd"], row["note"]) == (1, 0, "fixed")
    with pytest.warns(ppl.ModelWarning, match="assumed and not measured"):
        fit.predict(make_random_problems(10))


def make_even_gambles(count):
    gain, loss = np.random.default_rng(0).integers(1, 20, (2, count))
    return make_random_problems(count).assign(a_x1=gain, a_x2=-loss, a_p1=0.5, a_p2=0.5, b_x1=0)


@pytest.mark.parametrize(
    ("fixed", "assumed"),
    [
        ({}, ("cpt_alpha", "cpt_gamma", "cpt_delta", "mvs_beta_s", "eut_rho")),
        ({"gamma": 0.6, "beta_s": 0.1}, ("cpt_alpha", "cpt_delta", "eut_rho")),
        ({"cpt_tau": 1}, ("cpt_alpha", "cpt_gamma", "cpt_delta", "mvs_beta_s", "eut_rho")),
    ],
)
def test_assumed_parameters_depend_on_fixed_argument(fixed, assumed):
    choices = ppl.read_choices(make_even_gambles(9).assign(person=1, choice="a"))
    spec = ppl.ChoiceModel(["cpt", "mvs", "eut"], fixed=fixed).specify(choices)
    assert spec.assumed == assumed
    assert spec.classes[1].fixed["beta_s"] == fixed.get("beta_s", 0)


def test_predict_warns_only_of_relevant_assumptions():
    gambles = make_even_gambles(30)
    choices = gambles.assign(
        person=1, choice=np.where(gambles["a_x1"] > -gambles["a_x2"], "a", "b")
    )
    with pytest.warns(ppl.ModelWarning, match="cpt_delta is fixed at 1.*not identified"):
        fit = run_short_fit(ppl.ChoiceModel("cpt"), choices)
    with warnings.catch_warnings(action="error"):
        fit.predict(make_even_gambles(3))
    with pytest.warns(ppl.ModelWarning, match="rests on cpt_alpha = 1 and cpt_delta = 1, which"):
        fit.predict(gambles.assign(b_x1=2))
    with pytest.warns(ppl.ModelWarning, match="cpt_alpha = 1 and cpt_gamma = 1 and cpt_delta = 1"):
        fit.simulate(gambles.assign(a_p1=0.2, a_p2=0.8), people=1)


def test_reversed_coding_warns_before_sampling_and_in_notes(study):
    swapped = study.assign(choice=study["choice"].map({"a": "b", "b": "a"}))
    with pytest.warns(ppl.ModelWarning, match="REVERSED"), pytest.raises(ppl.DataError):
        ppl.ChoiceModel("mvs").fit(swapped, cores=0)
    assert "REVERSED" in run_short_fit(ppl.ChoiceModel("mvs"), swapped).notes[0]


def test_prior_dominated_parameter_warns():
    nearly_even = make_random_problems(60).assign(a_p1=0.5001, a_p2=0.4999)
    model = ppl.ChoiceModel("mvs")
    study = model.simulate(nearly_even, population=POPULATIONS["mvs"], people=20, seed=0)
    with pytest.warns(ppl.ModelWarning, match="say little about mvs_beta_s:"):
        fit = model.fit(study, seed=1, progress=False)
    assert fit.population()["note"].tolist() == ["", "mostly prior", ""]


def test_prior_data_conflict_is_not_reported_as_prior_dominated():
    model = ppl.ChoiceModel("mvs").with_priors(beta_v_mu=ppl.Prior("Laplace", mu=0, b=0.02))
    fit = model.fit(simulate_study(["mvs"], 60, 60), seed=1, progress=False)
    assert "edge of these priors" in " ".join(fit.notes)
    assert "mostly prior" not in " ".join(fit.notes)


def test_fixed_tau_is_in_data_units():
    fit = run_short_fit(
        ppl.ChoiceModel("eut", fixed={"tau": 0.4}),
        reference_implementation.table(reference_implementation.TRIALS),
    )
    rho = fit.person_draws()["eut_rho"].sel(person="ann")[0, 0].item()
    expected = reference_implementation.probability(
        "eut", reference_implementation.TRIALS[0], {"rho": rho, "tau": 0.4}
    )
    assert fit.spec.scale != 1
    assert np.exp(fit.log_likelihood().log_likelihood["chose_a"][0, 0, 0]) == pytest.approx(
        expected
    )


def test_simulated_choice_rates_match_reference():
    values = {"alpha": 0.6, "gamma": 0.5, "delta": 0.7, "lambda": 2.0, "tau": 0.8}
    trials = reference_implementation.TRIALS[:3]
    study = ppl.ChoiceModel("cpt").simulate(
        reference_implementation.table(trials).drop(columns="person").assign(problem=range(3)),
        population={name: (value, 0) for name, value in values.items()},
        people=10_000,
        seed=0,
    )
    expected = [
        reference_implementation.probability("cpt", ("", "a", a, b), values) for *_, a, b in trials
    ]
    rates = (study["choice"] == "a").groupby(study["problem"]).mean()
    np.testing.assert_allclose(rates, expected, atol=0.015)


def test_simulated_people_match_shares_and_sd():
    study = ppl.ChoiceModel(["mvs", "eut"]).simulate(
        make_random_problems(1),
        population=POPULATIONS["mvs"] | POPULATIONS["eut"],
        shares={"eut": 0.8, "mvs": 0.2},
        people=5000,
        seed=0,
    )
    assert (study["true_theory"] == "eut").mean() == pytest.approx(0.8, abs=0.02)
    assert np.log(study["true_eut_rho"]).std() == pytest.approx(0.15, abs=0.01)
    assert study["true_mvs_beta_v"].mean() == pytest.approx(-0.03, abs=0.002)


@pytest.mark.parametrize("factor", [100, 0.01])
def test_fit_is_invariant_to_currency_unit(study, fit, factor):
    payoffs = ["a_x1", "a_x2", "b_x1"]
    converted = study.assign(**{name: study[name] * factor for name in payoffs})
    other = ppl.ChoiceModel(["cpt", "mvs"]).fit(converted, seed=2, progress=False)
    assert_same_means(
        fit.idata.posterior, other.idata.posterior, [*fit.spec.priors, "share", "cpt_correlation"]
    )
    assert np.abs(fit.predict()["p_a"] - other.predict()["p_a"]).mean() < 0.005

    before, after = (
        result.population().set_index(["theory", "parameter"])["centre"] for result in (fit, other)
    )
    powers = [0, 0, 0, 0, before["cpt", "alpha"], 1, 2, 1]
    np.testing.assert_allclose(after * factor ** np.array(powers), before, rtol=0.06)


def test_paper_priors_warn_on_payoffs_in_cents():
    study = simulate_study(["mvs"], people=20, trials=60)
    in_cents = study.assign(**{name: study[name] * 100 for name in ["a_x1", "a_x2", "b_x1"]})
    fit = run_short_fit(ppl.ChoiceModel("mvs", priors="paper"), in_cents)
    assert "Priors: paper, in the data's own units." in str(fit)
    assert any("edge of these priors" in note and "mvs_tau_mu" in note for note in fit.notes)
