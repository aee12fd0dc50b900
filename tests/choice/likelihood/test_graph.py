import itertools
import math

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import ppl_models as ppl
from benchmarks.peers.plain_pymc import build_plain_model
from benchmarks.peers.study import Study
from ppl_models.choice.likelihood.correlations import create_correlations
from tests.support import reference_implementation
from tests.support.reference_implementation import TRIALS

PEOPLE = {
    "cpt": {
        "alpha": [0.8, 1.1],
        "gamma": [0.6, 1.3],
        "delta": [0.7, 1.2],
        "lambda": [2.0, 0.9],
        "tau": [0.5, 1.5],
    },
    "mvs": {"beta_v": [-0.04, 0.02], "beta_s": [0.003, -0.001], "tau": [0.8, 0.3]},
}
SHARE = np.array([0.3, 0.7])
MODEL = ppl.ChoiceModel(["cpt", "mvs"], priors="paper")


def stack_latent_values():
    """Return each theory's `(person, parameter)` latent values."""
    return {
        theory: np.transpose([v if "beta" in name else np.log(v) for name, v in parameters.items()])
        for theory, parameters in PEOPLE.items()
    }


def compute_reference_likelihood(person, theory):
    values = {name: pair[person] for name, pair in PEOPLE[theory].items()}
    trials = TRIALS[3 * person : 3 * person + 3]
    return math.prod(
        reference_implementation.probability(theory, trial, values) for trial in trials
    )


def test_likelihood_matches_enumeration_of_classes():
    graph = MODEL.to_pymc(reference_implementation.table(TRIALS))
    logp = graph.compile_logp(graph.observed_RVs, mode="FAST_COMPILE")
    point = graph.initial_point() | {
        f"{theory}_{name}_unmasked": values[:, index]
        for theory, values in stack_latent_values().items()
        for index, name in enumerate(PEOPLE[theory])
    }
    total = 0.0
    for classes in itertools.product(range(2), repeat=2):
        expected = math.prod(
            compute_reference_likelihood(i, list(PEOPLE)[c]) for i, c in enumerate(classes)
        )
        assert logp(point | {"person_class": np.array(classes)}) == pytest.approx(np.log(expected))
        total += SHARE[list(classes)].prod() * expected

    marginal = MODEL.to_pymc(reference_implementation.table(TRIALS), marginal=True)
    inputs = {marginal[f"{name}_people_offset"]: v for name, v in stack_latent_values().items()}
    for label in (f"{theory}_{name}" for theory in PEOPLE for name in PEOPLE[theory]):
        inputs |= {marginal[f"{label}_mu"]: 0.0, marginal[f"{label}_sigma"]: 1.0}
    summed = (
        marginal["likelihood"].eval(inputs | {marginal["share"]: SHARE}, mode="FAST_COMPILE").sum()
    )
    assert summed == pytest.approx(np.log(total))


@pytest.mark.parametrize("correlated", [False, True])
def test_marginal_graph_matches_plain_pymc_model(correlated):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"person": rng.integers(3, size=40), "choice": rng.choice(["a", "b"], 40)})
    for option in "ab":  # with ties, zeros, mixed signs and unused slots
        weights = rng.integers([1, 0, 0], 4, (40, 3))
        table[[f"{option}_x{k}" for k in (1, 2, 3)]] = rng.integers(-4, 5, (40, 3))
        table[[f"{option}_p{k}" for k in (1, 2, 3)]] = weights / weights.sum(axis=1, keepdims=True)
    table = table.sort_values("person")
    model = ppl.ChoiceModel("cpt+mvs", correlated=correlated)
    scale = model.specify(ppl.read_choices(table)).scale
    ours = model.to_pymc(table, marginal=True)
    plain = build_plain_model(Study(table, "cpt+mvs", (), scale, correlated))
    point = {name: rng.normal(0, 0.3, v.shape) for name, v in ours.initial_point().items()}
    assert ours.compile_logp()(point) == pytest.approx(plain.compile_logp()(point))


def test_gradient_is_finite_with_zero_and_certain_outcomes():
    graph = ppl.ChoiceModel(["cpt", "eut"], correlated=False).to_pymc(
        reference_implementation.table(TRIALS), marginal=True
    )
    gradient = graph.compile_dlogp(mode="FAST_COMPILE")(graph.initial_point())
    assert np.isfinite(gradient).all()
    assert gradient.any()


@pytest.mark.parametrize(
    "theories", [c for n in (1, 2, 3) for c in itertools.combinations(["cpt", "mvs", "eut"], n)]
)
def test_graph_names_its_dimensions(theories):
    graph = ppl.ChoiceModel(theories).to_pymc(reference_implementation.table(TRIALS))
    assert graph.coords["theory"] == theories
    assert graph.coords["person"] == ("ann", "bob")
    assert list(graph.named_vars_to_dims[f"{theories[0]}_tau_unmasked"]) == ["person"]
    assert ("share" in graph.named_vars) == (len(theories) > 1)


def test_correlations_follow_lkj_distribution():
    with pm.Model(coords={"pair": range(3)}) as graph:
        correlations = create_correlations("correlations", 3, 2.0, "pair")
    # Each correlation is marginally Beta(eta + 1/2, eta + 1/2) on (-1, 1).
    draws = pm.draw(correlations, 300, random_seed=0, mode="FAST_COMPILE")
    assert all(stats.kstest((x + 1) / 2, stats.beta(2.5, 2.5).cdf).pvalue > 0.001 for x in draws.T)
    determinant = np.linalg.det([[1, 0.5, -0.2], [0.5, 1, 0.3], [-0.2, 0.3, 1]])
    log_density = pm.logp(graph["correlations"], [0.5, -0.2, 0.3]).eval(mode="FAST_COMPILE")
    assert log_density == pytest.approx(np.log(determinant * 16 / (3 * np.pi**2)))


def test_graph_supports_pymc_functions(study, fit):
    draws = fit.idata.isel(draw=slice(0, 50))
    with ppl.ChoiceModel(["cpt", "mvs"]).to_pymc(study):
        prior = pm.sample_prior_predictive(20, random_seed=1)
        replicated = pm.sample_posterior_predictive(draws, random_seed=1, progressbar=False)
        pointwise = pm.compute_log_likelihood(draws, extend_inferencedata=False, progressbar=False)
        picture = pm.model_to_graphviz().source
    assert prior["prior_predictive"]["chose_a"].shape == (1, 20, len(study))
    rate = replicated["posterior_predictive"]["chose_a"].mean(["chain", "draw"])
    assert np.abs(rate - fit.predict()["p_a"].to_numpy()).mean() < 0.03
    ours = fit.log_likelihood()["log_likelihood"]["chose_a"].isel(draw=slice(0, 50))
    np.testing.assert_allclose(ours, pointwise["chose_a"], atol=1e-9)
    assert "person_class -> chose_a" in picture
