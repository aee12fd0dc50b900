import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
from pymc.logprob.utils import ParameterValueError
from scipy import integrate, stats

import ppl_models as ppl
from custom_ops.jit.formula import INTERPRETED
from custom_ops.survey.compiled import compute_log_g_and_means, stack_columns
from ppl_models.survey.model import answer_probabilities
from ppl_models.survey.model.distribution import Triangle
from ppl_models.survey.samplers.mode import log_posterior

VALUES = {"a": 3.0, "b": 2.0, "c": 2.0, "d": 4.0, "e": 1.0}


def test_density_is_normalized_and_matches_draws():
    distribution, value = ppl.BeliefAndPrice.dist(**VALUES), pt.dmatrix()
    nodes, weights = np.polynomial.legendre.leggauss(20)
    pi, share = (x.ravel() for x in np.meshgrid((nodes + 1) / 2, (nodes + 1) / 2))
    pairs = np.column_stack([pi, pi * share])
    density = np.exp(pm.logp(distribution, value).eval({value: pairs}, mode=INTERPRETED))
    mass = density * pi * np.outer(weights, weights).ravel() / 4
    assert mass.sum() == pytest.approx(1)
    many = ppl.BeliefAndPrice.dist(**VALUES, size=50_000)
    draws = pm.draw(many, random_seed=1, mode=INTERPRETED)
    for moment in (lambda x: x, np.square, lambda x: x * x[:, ::-1]):
        error = moment(draws).mean(axis=0) - mass @ moment(pairs)
        assert (abs(error) < 4 * stats.sem(moment(draws))).all()


def test_distribution_broadcasts_and_checks_support():
    batch = ppl.BeliefAndPrice.dist(**VALUES | {"a": [1, 2, 3]})
    assert pm.draw(batch, random_seed=1, mode=INTERPRETED).shape == (3, 2)
    outside = np.array([[0.3, 0.5], [1.2, 0.5], [0.3, -0.1]])
    assert (pm.logp(batch, outside).eval(mode=INTERPRETED) == -np.inf).all()
    with pytest.raises(ParameterValueError):
        pm.logp(ppl.BeliefAndPrice.dist(**VALUES | {"c": -1}), [0.5, 0.2]).eval(mode=INTERPRETED)


def test_transform_log_jacobian_matches_autodiff():
    value, point = pt.dvector(), np.array([0.7, -1.3])
    back = Triangle().backward(value)
    jacobian = pt.stack([pt.grad(back[k], value) for k in range(2)])
    actual, log_determinant, round_trip = (
        x.eval({value: point}, mode=INTERPRETED)
        for x in (jacobian, Triangle().log_jac_det(value), Triangle().forward(back))
    )
    assert log_determinant == pytest.approx(np.log(np.linalg.det(actual)))
    np.testing.assert_allclose(round_trip, point)


@pytest.mark.parametrize("tosses", [1, 10, 100])
def test_log_probabilities_match_ratio_of_normalisers(tosses):
    rows = np.exp(np.random.default_rng(1).uniform(np.log(0.001), np.log(300), (8, 5)))
    x, y = np.indices((tosses + 1, 101))
    shifted = rows[:, None, None] + stack_columns(x, tosses - x, y, 100 - y, 0)
    ratios = compute_log_g_and_means(shifted)[0] - compute_log_g_and_means(rows)[0][:, None, None]
    actual = answer_probabilities.compute_log_probabilities(rows, tosses)
    np.testing.assert_allclose(
        actual,
        ratios + answer_probabilities.compute_log_binomial_coefficients(tosses),
        atol=1e-9,
        rtol=0,
    )
    np.testing.assert_allclose(np.exp(actual).sum(axis=(1, 2)), 1)


@pytest.mark.parametrize("e", [0.01, None])
def test_log_posterior_matches_pymc_model(survey_answers, e):
    graph = ppl.SurveyModel(e=e).to_pymc(survey_answers)
    free = np.array([2.0, 7, 0.6, 3, 0.4])[: len(graph.free_RVs)]
    point = dict(zip(graph.value_vars, np.log(free), strict=True))
    expected = graph.logp(jacobian=False).eval(point, mode=INTERPRETED)
    assert log_posterior(free[None], survey_answers.counts, e)[0] == pytest.approx(
        expected, abs=1e-7
    )


def test_collapsed_model_is_marginal_of_latent_model():
    answer, model = pd.DataFrame({"heads": [3], "price": [35]}), ppl.SurveyModel(e=1.0)
    point = {f"{name}_log__": np.log(VALUES[name]) for name in "abcd"}
    latent = model.to_pymc(answer, latent=True).compile_logp(mode=INTERPRETED)
    axes = np.linspace(-1.5, 2.1, 13), np.linspace(-1.5, 7.5, 19)
    grid = [
        [latent(point | {"belief_and_price_triangle__": np.array([[u, s]])}) for s in axes[1]]
        for u in axes[0]
    ]
    integral = integrate.trapezoid(integrate.trapezoid(np.exp(grid), axes[1]), axes[0])
    collapsed = model.to_pymc(answer).compile_logp(mode=INTERPRETED)(point)
    assert np.log(integral) == pytest.approx(collapsed, abs=1e-3)
