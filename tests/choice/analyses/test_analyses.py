import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from scipy.stats import chi2_contingency, norm

import ppl_models as ppl
from benchmarks import real_data
from tests.support.studies import make_random_problems, needs_real_data, simulate_study


def test_describe_counts_domains_and_sure_options():
    rows = [("p", 10, 0, 4), ("p", -10, 0, -4), ("p", 10, -5, 1), ("q", 10, 0, 4)]
    table = pd.DataFrame(rows, columns=["person", "a_x1", "a_x2", "b_x1"])
    row = ppl.describe(table.assign(choice="a", a_p1=0.5, a_p2=0.5, b_p1=1)).iloc[0]
    assert row.tolist() == [2, 4, 1, 3, 3, 2, 1, 0.5, 0.25, 0.25, 1]


def test_moment_correlations_are_nan_for_sure_amount(study):
    table = ppl.moment_correlations(study).set_index(["option", "moment"])
    mean = study["a_x1"] * study["a_p1"] + study["a_x2"] * study["a_p2"]
    variance = study["a_p1"] * study["a_p2"] * (study["a_x1"] - study["a_x2"]) ** 2
    assert table["variance"]["a", "mean"] == pytest.approx(mean.corr(variance))
    assert np.isnan(table["variance"]["b", "mean"])


def test_moment_logit_matches_laplace_approximation(study):
    choices = ppl.read_choices(study)
    a, b = choices.lotteries.moments
    unit = np.array([1, 100, 1000])
    x = ((a - b) * np.where(choices.chose_a, 1, -1)).T / unit
    best = minimize(lambda w: -log_expit(x @ w).sum(), np.zeros(3))
    covariance = np.linalg.inv((x.T * expit(x @ best.x) * expit(-x @ best.x)) @ x)
    sd = np.sqrt(np.diag(covariance)) / unit
    evidence = -best.fun + norm.logpdf(best.x, scale=1000 * unit).sum()
    evidence += 0.5 * np.linalg.slogdet(2 * np.pi * covariance)[1]

    table = ppl.moment_logit(choices, priors="paper", seed=1, progress=False)
    np.testing.assert_array_less(np.abs(table["mean"] - best.x / unit), 0.15 * sd)
    np.testing.assert_allclose(table["sd"], sd, rtol=0.08)
    assert table["dic"][0] == pytest.approx(2 * best.fun + 6, abs=0.5)
    assert table["log_marginal_likelihood"][0] == pytest.approx(evidence, abs=0.05)


def test_heterogeneity_tables_match_fit_tables(fit):
    highest = fit.people()[["p_cpt", "p_mvs"]].max(axis=1)
    certainty = ppl.classification_certainty(fit).set_index("probability_above")["share"]
    assert certainty[0.99] == np.mean(highest > 0.99)

    quadrants, p_above = (
        ppl.quadrant_shares(fit),
        fit.population().set_index("parameter")["p_above"],
    )
    for axis in "xy":
        margins = quadrants.query(f"{axis}_above").groupby(axis)["share"].sum()
        np.testing.assert_allclose(margins, p_above[margins.index])

    mu = fit.idata.posterior.to_dataset()[["cpt_alpha_mu", "cpt_delta_mu"]].to_dataframe()
    pair = ppl.parameter_correlations(fit).query("first == 'alpha' and second == 'delta'")
    assert pair["centre"].item() == pytest.approx(mu.corr("spearman").iloc[0, 1])


def test_problem_agreement_undoes_swapped_sides():
    study = simulate_study(["mvs"], people=10, trials=30).assign(problem=list(range(30)) * 10)
    sides = {name: {"a": "b", "b": "a"}[name[0]] + name[1:] for name in make_random_problems(1)}
    swapped = study[150:].rename(columns=sides).replace({"choice": {"a": "b", "b": "a"}})
    result = ppl.compare(pd.concat([study[:150], swapped]), theories="mvs", seed=1, progress=False)
    p_a = result.predictions()["p_a"].to_numpy()
    predicted = np.r_[p_a[:150], 1 - p_a[150:]].reshape(10, 30).mean(axis=0)
    observed = (study["choice"] == "a").to_numpy().reshape(10, 30).mean(axis=0)
    row = ppl.problem_agreement(result).iloc[0]
    assert row["msd"] == pytest.approx(np.mean((observed - predicted) ** 2))
    assert row["pearson"] == pytest.approx(np.corrcoef(observed, predicted)[0, 1])
    agree = np.where(observed == 0.5, 0.5, (observed > 0.5) == (predicted > 0.5))
    assert row["p_agree"] == pytest.approx(agree.mean())


def test_order_effects_matches_pearson_at_three_positions():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"person": range(200)}).merge(make_random_problems(3), how="cross")
    rows = rows.assign(problem=["drifts", "steady", "first"] * 200, trial=rng.integers(1, 4, 600))
    rows.loc[rows["problem"] == "first", "trial"] = 1
    p_a = np.where(rows["problem"] == "drifts", rows["trial"] / 4, 0.5)
    rows["choice"] = np.where(rng.random(600) < p_a, "a", "b")
    table = ppl.order_effects(rows).set_index("problem")
    for name in ("drifts", "steady"):
        answers = rows[rows["problem"] == name]
        test = chi2_contingency(pd.crosstab(answers["trial"], answers["choice"]))
        assert table.loc[name, ["chi2", "p_value"]].tolist() == pytest.approx(test[:2], abs=1e-4)
    assert table["p_adjusted"]["drifts"] < 0.01
    assert np.isnan(table["p_value"]["first"])
    with pytest.raises(ppl.DataError, match="column trial"):
        ppl.order_effects(rows.drop(columns="trial"))


def test_order_effects_holds_level_in_small_samples():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"person": range(20)}).merge(
        make_random_problems(400).reset_index(names="problem"), how="cross"
    )
    choice = rng.choice(["a", "b"], len(rows), p=[0.15, 0.85])
    p_values = ppl.order_effects(rows.assign(choice=choice, trial=rng.random(len(rows))))["p_value"]
    assert (p_values.dropna() < 0.05).mean() == pytest.approx(0.05, abs=0.03)


@pytest.mark.parametrize("people", [30, 250])
def test_order_effects_holds_level_with_repeated_answers(people):
    """Each person answers a problem 6 times in a row, by a preference of their own."""
    rng, problem_count = np.random.default_rng(0), 100
    cells = pd.DataFrame({"person": range(people)}).merge(
        make_random_problems(problem_count).reset_index(names="problem"), how="cross"
    )
    cells = cells.assign(start=rng.integers(0, 100, len(cells)), p_a=rng.beta(1, 1, len(cells)))
    rows = cells.merge(pd.DataFrame({"repeat": range(6)}), how="cross")
    rows["trial"] = rows["start"] + rows["repeat"]
    p_a = rows["p_a"].where(rows["problem"] > 0, rows["trial"] / 105)
    rows["choice"] = np.where(rng.random(len(rows)) < p_a, "a", "b")
    p_values = ppl.order_effects(rows)["p_value"]
    assert p_values[0] < 0.01
    assert (p_values[1:] < 0.05).mean() < 0.11


@needs_real_data
def test_d_eer_reproduces_tables_a6_and_b7():
    choices = real_data.load_erev(described=True)
    pooled = ppl.moment_correlations(choices).query("option == 'both'").iloc[:, 2:].to_numpy()
    assert pooled[np.triu_indices(3, 1)].round(2).tolist() == [-0.02, -0.40, 0.21]
    table = ppl.moment_logit(choices, priors="paper", seed=1, progress=False)
    gaps = np.abs(table["mean"] - [1.0539, -0.0224, 0.0060]) / [0.0793, 0.0036, 0.0004]
    assert gaps.max() < 0.25
    assert table["dic"][0] == pytest.approx(2852.126, abs=0.5)
    assert table["log_marginal_likelihood"][0] == pytest.approx(-1459.934, abs=0.2)
