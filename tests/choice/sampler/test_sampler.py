"""The default sampler through the public interfaces."""

import cloudpickle
import numpy as np
import pymc as pm
import pytest
import xarray as xr
from scipy import stats

import ppl_models as ppl
from ppl_models.choice.model.variables import get_scalar_variables
from ppl_models.choice.sampler.chain import Chain
from ppl_models.choice.sampler.target import Target
from tests.support.studies import assert_same_means, make_design, run_short_fit, simulate_study


def assert_same_posterior(spec, first, second):
    first, second = (get_scalar_variables(spec, idata["posterior"]) for idata in (first, second))
    assert_same_means(first, second, first)


def test_default_sampler_agrees_with_nuts():
    rows = make_design(14, 30)
    narrow = ppl.Prior("HalfNormal", sigma=0.25)
    theories = [ppl.MVS(skewness="none"), "eut"]
    model = ppl.ChoiceModel(theories, formulas={"rho": "~ condition"}).with_priors(
        **dict.fromkeys(
            ["beta_v_sigma", "rho_sigma", "tau_sigma", "rho_scaled_slope_sigma"], narrow
        ),
        **dict.fromkeys(
            ["beta_v_mu", "rho_mu", "rho_scaled_effect"], ppl.Prior("Normal", sigma=0.3)
        ),
        tau_mu=ppl.Prior("Normal", mu=2.5, sigma=0.5),
    )
    population = {"beta_v": (-0.03, 0.015), "rho": (0.7, 0.15), "tau": (1, 0.2)}
    rows = model.simulate(rows, population=population, seed=0)
    default = model.fit(rows, seed=1, draws=1000, progress=False)
    nuts = model.fit(rows, seed=1, method="nuts", progress=False)
    assert nuts.converged
    assert set(nuts.idata["posterior"]) == set(default.idata["posterior"])
    assert_same_posterior(default.spec, default.idata, nuts.idata)
    np.testing.assert_allclose(default.people()["p_mvs"], nuts.people()["p_mvs"], atol=0.05)


@pytest.fixture(scope="module")
def mixture_graph(study):
    return ppl.ChoiceModel(["cpt", "mvs"]).to_pymc(study)


def test_choice_step_samples_same_posterior_in_subprocesses(mixture_graph, fit):
    with mixture_graph:
        idata = pm.sample(
            400, step=ppl.ChoiceStep(), chains=2, cores=2, mp_ctx="spawn", random_seed=1, quiet=True
        )
    assert_same_posterior(fit.spec, idata, fit.idata)
    assert 0.3 < idata["sample_stats"]["particle_acceptance_rate"].mean() < 1


def test_choice_step_sampling_state_restores_chain(mixture_graph):
    step = ppl.ChoiceStep(model=mixture_graph)
    step.setup_chain(np.random.default_rng(0), tune=1, draws=5)
    start = step.step(mixture_graph.initial_point())[0]
    state, copy = step.sampling_state, cloudpickle.loads(cloudpickle.dumps(step))
    expected = step.step(step.step(start)[0])[0]
    step.sampling_state = state
    for restored in (step, copy):
        np.testing.assert_equal(restored.step(restored.step(start)[0])[0], expected)


def test_choice_step_rejects_modified_model(study):
    with ppl.ChoiceModel("mvs").to_pymc(study) as graph:
        pm.Potential("extra", -(graph["mvs_tau_mu"] ** 2))
        with pytest.raises(ppl.DataError, match="exactly as to_pymc"):
            ppl.ChoiceStep()


def test_draws_depend_on_seed_but_not_on_cores_or_row_order(study):
    model = ppl.ChoiceModel(["cpt", "mvs"])
    one = run_short_fit(model, study, cores=1).idata.posterior
    three = run_short_fit(model, study.sample(frac=1, random_state=0), cores=3).idata.posterior
    xr.testing.assert_equal(one, three)
    assert not run_short_fit(model, study, seed=2).idata.posterior["share"].equals(one["share"])


def test_chain_starts_are_overdispersed(fit):
    target = Target(fit.spec, fit.trials)
    starts = [Chain(target, rng).state.position[3] for rng in fit.settings.spawn_chain_generators()]
    assert np.std(starts) > fit.idata.posterior["cpt_lambda_mu"].std()


def test_nonmember_values_are_population_draws(fit):
    posterior = fit.idata.posterior
    scores = (posterior["cpt_tau_unmasked"] - posterior["cpt_tau_mu"]) / posterior["cpt_tau_sigma"]
    is_outside = posterior["person_class"].to_numpy() != 0
    assert stats.kstest(scores.to_numpy()[is_outside], "norm").pvalue > 0.001
    np.testing.assert_array_equal(fit.person_draws()["cpt_tau"].isnull(), is_outside)


def test_sample_stats_hold_acceptance_rates(fit):
    for move in ("particle", "population", "transport", "scale"):
        assert 0.1 < fit.idata["sample_stats"][f"{move}_acceptance_rate"].mean() < 1


def test_sampler_switches_to_float64_when_payoffs_cancel():
    """Adding an endowment changes nothing for MVS, but float32 cannot resolve the differences."""
    rows = simulate_study(["mvs"], people=8, trials=60)
    shifted = rows.assign(**{name: rows[name] + 1e9 for name in ("a_x1", "a_x2", "b_x1")})
    model = ppl.ChoiceModel(ppl.EUT(utility="linear"))
    plain, endowed = (model.fit(x, seed=1, progress=False) for x in (rows, shifted))
    assert_same_posterior(plain.spec, plain.idata, endowed.idata)
