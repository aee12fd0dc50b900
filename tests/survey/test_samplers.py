import numpy as np
import pandas as pd
import pymc as pm
import pytest
from arviz_stats.base import array_stats
from scipy import stats
from scipy.special import expit

import ppl_models as ppl
from custom_ops.survey.compiled import compute_log_g_and_means
from ppl_models.survey.model import answer_probabilities
from ppl_models.survey.model.definition import TABLE_3
from ppl_models.survey.model.pairs import condition_on_answers
from ppl_models.survey.samplers import person_moves
from ppl_models.survey.samplers.mode import log_posterior

pytestmark = pytest.mark.filterwarnings("ignore::ppl_models.errors.ConvergenceWarning")


@pytest.fixture(scope="module")
def small_survey():
    """Few enough for the prior to serve as a proposal. One lies far above the diagonal."""
    frame = pd.DataFrame({"heads": [4, 5, 2, 7, 3, 0], "price": [10, 0, 25, 30, 4, 100]})
    return ppl.read_survey(frame)


@pytest.fixture(scope="module")
def exact_means(small_survey):
    """Posterior means by importance sampling from the prior, with their errors, for each e."""

    def compute_moments(e):
        rows = np.random.default_rng(1).exponential(size=(60_000, 5))
        rows[:, 4] = e or rows[:, 4]
        weights = np.exp(answer_probabilities.log_likelihood(rows, small_survey.counts))
        weights /= weights.sum()
        means = weights @ rows
        errors = np.sqrt(weights**2 @ (rows - means) ** 2)
        return dict(zip("abcd" if e else "abcde", zip(means, errors, strict=True), strict=False))

    return {e: compute_moments(e) for e in (0.5, None)}


def assert_agrees(posterior, expected):
    for name, (mean, error) in expected.items():
        draws = posterior[name].to_numpy()
        error = np.hypot(error, array_stats.mcse(draws))
        assert abs(draws.mean() - mean) < 3.5 * error < 0.35 * draws.std(), name


@pytest.mark.parametrize(
    ("method", "e", "draws"),
    [
        ("collapsed", 0.5, 1000),
        ("collapsed", None, 1000),
        ("hybrid", None, 250),
        ("hybrid-slice", 0.5, 250),
        ("nuts", 0.5, 1000),
    ],
)
def test_every_method_gives_the_exact_posterior(small_survey, exact_means, method, e, draws):
    options = {"chains": 2, "cores": 1, "calibration": 0, "progress": False}
    fit = ppl.SurveyModel(e=e).fit(small_survey, method=method, draws=draws, seed=1, **options)
    assert_agrees(fit.idata["posterior"], exact_means[e])


def test_hybrid_steps_run_under_pm_sample(small_survey, exact_means):
    with ppl.SurveyModel(e=0.5).to_pymc(small_survey, latent=True):
        options = {"chains": 1, "progressbar": False, "compute_convergence_checks": False}
        idata = pm.sample(3000, tune=300, step=ppl.hybrid_steps(), random_seed=1, **options)
    assert_agrees(idata["posterior"], exact_means[0.5])
    assert (idata["posterior"]["z"] > 0).all()


def test_hybrid_steps_reject_modified_model(small_survey):
    with ppl.SurveyModel().to_pymc(small_survey, latent=True) as graph:
        pm.Potential("more", -graph["a"])
        with pytest.raises(ppl.DataError, match="exactly as"):
            ppl.hybrid_steps()


def run_person_steps(heads, price, e, moves):
    """500 copies of one person after 300 sweeps, and their exact means of pi and p."""
    rng = np.random.default_rng(1)
    values = condition_on_answers(np.array([*TABLE_3[0.01], e]), heads, price, 10)
    shapes = np.tile(values, (500, 1)).T
    position, _ = person_moves.draw_proposal(shapes, rng)
    for _ in range(300):
        for move in moves:
            move(position, shapes, rng)
    pi, share = expit(position.T)
    return np.array([pi, pi * share]), compute_log_g_and_means(values)[1:]


@pytest.mark.parametrize(
    "move", [person_moves.run_independence_step, person_moves.run_random_walk_step]
)
def test_person_step_preserves_conditional(move):
    draws, means = run_person_steps(3, 30, 2.0, [move])
    assert (abs(draws.mean(axis=1) - means) < 4 * stats.sem(draws, axis=1)).all()


def test_random_walk_mixes_far_above_diagonal():
    stuck, means = run_person_steps(0, 100, 0.01, [person_moves.run_independence_step])
    assert stuck[0].mean() < means[0] - 0.1
    moves = person_moves.run_independence_step, person_moves.run_random_walk_step
    draws, _ = run_person_steps(0, 100, 0.01, moves)
    # The same means and spreads by brute force, on a grid over pi and p / pi.
    pi, share = np.meshgrid(*[(np.arange(1000) + 0.5) / 1000] * 2)
    a, b, c, d = TABLE_3[0.01]
    mass = stats.beta.pdf(pi, a + 1, b + 10) * stats.beta.pdf(pi * share, c + 100, d)
    mass *= (pi - pi * share) ** 0.01
    for actual, values in zip(draws, (pi, pi * share), strict=True):
        mean = np.average(values, weights=mass)
        assert abs(actual.mean() - mean) < 4 * stats.sem(actual)
        spread = np.sqrt(np.average((values - mean) ** 2, weights=mass))
        assert actual.std() == pytest.approx(spread, rel=0.1)


def test_collapsed_sampler_covers_ridge_between_d_and_e(survey_answers):
    fit = ppl.SurveyModel(e=None).fit(
        survey_answers, seed=1, draws=2000, calibration=0, progress=False
    )
    draws = np.stack([fit.idata["posterior"][name].to_numpy().ravel() for name in "abcde"], axis=1)
    # A random walk leaves exact draws as they are, and would spread any that fall short.
    rng, factor = np.random.default_rng(1), np.linalg.cholesky(np.cov(draws.T))
    walkers = draws.copy()
    log_densities = log_posterior(walkers, survey_answers.counts, None)
    for _ in range(25):
        proposed = walkers + rng.normal(size=walkers.shape) @ factor.T
        proposed_densities = log_posterior(proposed, survey_answers.counts, None)
        moved = proposed_densities - log_densities > np.log(rng.random(len(walkers)))
        walkers[moved], log_densities[moved] = proposed[moved], proposed_densities[moved]
    # About 3.5 standard errors of the ratio of two SDs from 8,000 draws each.
    np.testing.assert_allclose(draws.std(axis=0), walkers.std(axis=0), rtol=0.04)
    assert fit.verdict.table["ess_tail"].min() > 6000
