from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit, log_expit, logsumexp

import ppl_models as ppl
from ppl_models.choice.comparison import fold
from ppl_models.choice.comparison.jackknife import LogMeanJackknife
from ppl_models.choice.comparison.marginal_likelihood import MarginalLikelihoodEstimator
from ppl_models.choice.comparison.splits import assign_folds
from ppl_models.choice.model.population import Population, Populations
from ppl_models.inference.settings import Settings
from tests.support.studies import simulate_study


def make_fold_job(model, choices, held_out, by_person=False):
    choices = ppl.read_choices(choices)
    spec, settings = model.specify(choices), Settings("sweep", 1, 4, None, 100_000)
    return fold.FoldFit(
        "test", spec, spec.build_trials(choices), np.asarray(held_out), by_person, settings
    )


def test_assign_folds_balances_within_person(study):
    trials = study.groupby("person").cumcount()
    choices = ppl.read_choices(study[trials <= study.groupby("person").ngroup() % 7])
    split = assign_folds(choices, 3, "choices", np.random.default_rng(0))
    counts = np.zeros((len(choices.people), 3))
    np.add.at(counts, (choices.person, split), 1)
    assert np.ptp(counts, axis=1).max() == 1
    assert np.ptp(counts.sum(axis=0)) <= 1


def test_assign_folds_groups_by_person(study):
    split = assign_folds(ppl.read_choices(study), 3, "people", np.random.default_rng(0))
    assert (study.assign(fold=split).groupby("person")["fold"].nunique() == 1).all()
    assert np.bincount(split).tolist() == [800] * 3


@pytest.mark.parametrize("by_person", [False, True])
def test_held_out_choices_do_not_affect_fit(study, monkeypatch, by_person):
    monkeypatch.setattr(fold, "LCV_ERROR", 1)  # so that both runs stop at the same draw
    monkeypatch.setattr(fold, "ELPD_ERROR", 1e9)
    held_out = study["person"].isin(["sim1", "sim2"]) if by_person else study.index % 3 == 0
    original = make_fold_job(ppl.ChoiceModel("cpt+mvs"), study, held_out, by_person)
    (part,) = original.trials.parts
    part = replace(part, answers=np.abs(part.answers - original.held_out))
    flipped = replace(original, trials=replace(original.trials, parts=(part,)))
    np.testing.assert_allclose(
        original.run()["p_chosen"], 1 - flipped.run()["p_chosen"], atol=1e-12
    )


def test_fold_scores_match_full_fit_to_training_rows():
    study = simulate_study(["mvs"], people=12, trials=40)
    held_out = (study.index % 4 == 0) | (study["person"] == "sim1")
    model = ppl.ChoiceModel("mvs", priors="paper")  # whose scale is the same for any rows
    scores = make_fold_job(model, study, held_out).run()
    predicted = model.fit(study[~held_out], seed=2, progress=False).predict(study[held_out])
    expected = np.where(predicted["choice"] == "a", predicted["p_a"], 1 - predicted["p_a"])
    assert predicted["new_person"].sum() == 40
    assert scores["lcv_mcse"] <= 0.001
    assert scores["p_chosen"].mean() == pytest.approx(expected.mean(), abs=0.004)
    np.testing.assert_allclose(scores["p_chosen"], expected, atol=0.04)
    np.testing.assert_allclose(scores["log_density"], np.log(scores["p_chosen"]))


def test_marginal_likelihood_matches_quadrature():
    choices = ppl.read_choices(simulate_study(["mvs"], people=3, trials=150))
    fixed = {"rho": 1, "beta_v": -0.03, "mvs_tau": 0.8}
    spec = ppl.ChoiceModel("mvs+eut", priors="paper", fixed=fixed).specify(choices)
    share, mu, sigma = [0.3, 0.7], [0.0, -1.0], [0.02, 0.5]
    populations = tuple(
        Population(latent_class, *(np.full((20_000, 1), x) for x in pair), np.empty((20_000, 0)))
        for latent_class, *pair in zip(spec.classes, mu, sigma, strict=True)
    )
    draws = MarginalLikelihoodEstimator(spec, spec.build_trials(choices)).estimate_log_densities(
        Populations(np.tile(share, (20_000, 1)), np.empty((20_000, 2, 0)), populations),
        np.random.default_rng(0),
    )

    a, b = choices.lotteries.moments
    mean, variance, third = (a - b) * np.where(choices.chose_a, 1, -1)
    z = np.linspace(-7, 7, 4001)[:, None]
    log_odds = [
        0.8 * (mean - 0.03 * variance + (mu[0] + sigma[0] * z) * third),
        np.exp(mu[1] + sigma[1] * z) * mean,
    ]
    log_weight = -(z[:, 0] ** 2) / 2 - logsumexp(-(z**2) / 2)
    for i, estimate in enumerate(logsumexp(draws, axis=0) - np.log(len(draws))):
        terms = [
            log_expit(values[:, choices.person == i]).sum(1) + log_weight for values in log_odds
        ]
        assert estimate == pytest.approx(logsumexp(logsumexp(terms, axis=1), b=share), abs=0.02)


def test_monte_carlo_error_includes_between_chain_variance():
    draws = expit(np.random.default_rng(0).normal(size=(4, 1000)) / 50)
    assert fold.compute_monte_carlo_error(draws) < 0.001
    assert fold.compute_monte_carlo_error(draws + np.array([[0.01], [0], [0], [0]])) > 0.002


@pytest.mark.parametrize("log_sd", [0.5, 4])
def test_jackknife_error_matches_spread_over_replications(log_sd):
    rng, estimates, stated_errors = np.random.default_rng(0), [], []
    for _ in range(200):
        jackknife, draws = LogMeanJackknife(), rng.normal(0, log_sd, (3, 4, 4, 50, 5))
        for log_sums in logsumexp(draws, axis=3):
            jackknife.add_batches(log_sums, 50)
        estimates.append(np.log(np.exp(draws).mean(axis=(0, 1, 2, 3))).sum())
        stated_errors.append(jackknife.estimate_error())
    assert 0.9 < np.sqrt(np.mean(np.square(stated_errors))) / np.std(estimates) < 1.5
