"""Effects, shared parameters and formulas on class."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_expit

import ppl_models as ppl
from ppl_models.choice.model.formulas import Regression
from ppl_models.choice.model.variables import get_scalar_variables
from tests.support.studies import (
    POPULATIONS,
    compute_standard_error,
    make_design,
    make_random_problems,
    run_short_fit,
)

MODEL = ppl.ChoiceModel(
    ["cpt", "mvs"],
    shared="alpha",
    formulas={"lambda": "~ condition + age", "beta_v": "~ group", "class": "~ group"},
)
EFFECTS = {
    "lambda": {"condition[T.stress]": 0.5},
    "beta_v": {"group[T.y]": -0.03},
    "mvs_class": {"group[T.y]": 2.0},
}


@pytest.fixture(scope="module")
def effects_fit():
    population = POPULATIONS["cpt"] | POPULATIONS["mvs"] | {"cpt_alpha": 0.8}
    study = MODEL.simulate(make_design(60, 90), population=population, effects=EFFECTS, seed=1)
    return MODEL.fit(study, seed=1, progress=False)


def test_fit_recovers_between_within_and_class_effects(effects_fit):
    effects = effects_fit.effects()
    assert list(effects)[:7] == [
        "theory",
        "parameter",
        "term",
        "mean",
        "hdi_low",
        "hdi_high",
        "p_above",
    ]
    assert effects["term"].tolist() == ["condition[T.stress]", "age", "group[T.y]", "group[T.y]"]
    truth = pd.Series([0.5, 0, -0.03, 2.0])
    three_sd = 0.75 * (effects["hdi_high"] - effects["hdi_low"])
    np.testing.assert_array_less((effects["mean"] - truth).abs(), three_sd)
    assert effects["p_above"].round(1)[truth != 0].tolist() == [1, 0, 1]
    assert effects_fit.converged


def test_simulate_applies_effects(effects_fit):
    rows = effects_fit.choices.frame.query("true_theory == 'cpt'")
    by_condition = rows.pivot_table("true_cpt_lambda", "person", "condition")
    np.testing.assert_allclose(by_condition["stress"] / by_condition["calm"], np.exp(0.5))


def test_tables_condition_on_covariates(effects_fit):
    def get_centres(**at):
        return effects_fit.population(at).set_index("parameter")["centre"]

    effects = effects_fit.effects()["mean"]
    ratio = get_centres(condition="stress")["lambda"] / get_centres(condition="calm")["lambda"]
    assert np.log(ratio) == pytest.approx(effects[0], abs=0.02)
    assert get_centres(group="y")["beta_v"] - get_centres(group="x")["beta_v"] == pytest.approx(
        effects[2], rel=0.05
    )
    shares = [effects_fit.classes({"group": level})["share"][1] for level in "xy"]
    assert shares[0] + 0.2 < shares[1]
    assert np.mean(shares) == pytest.approx(effects_fit.classes()["share"][1])

    people = effects_fit.people().merge(
        effects_fit.choices.frame.drop_duplicates("person"), on="person"
    )
    members = people.query("true_theory == 'mvs' and p_mvs > 0.5")
    assert (members["mvs_beta_v"] - members["true_mvs_beta_v"]).abs().mean() < 0.012
    assert people["cpt_alpha"].std() < 0.005


def test_predict_matches_simulated_choice_rates(effects_fit):
    gamble = {"a_x1": 20, "a_p1": 0.5, "a_x2": -10, "a_p2": 0.5, "b_x1": 0, "b_p1": 1, "age": 40}
    cells = pd.DataFrame(
        [gamble | {"group": g, "condition": c} for g in "xy" for c in ("calm", "stress")]
    )
    predicted = effects_fit.predict(cells)["p_a"]
    assert predicted[0] > predicted[1] + 0.1
    repeated_cells = pd.concat([cells] * 100, ignore_index=True).assign(
        person=lambda t: "n" + t.index.astype(str)
    )
    chosen = [
        effects_fit.simulate(repeated_cells, seed=s)["choice"].eq("a").to_numpy() for s in range(25)
    ]
    np.testing.assert_allclose(np.reshape(chosen, (-1, 4)).mean(axis=0), predicted, atol=0.06)
    pointwise = effects_fit.log_likelihood()["log_likelihood"]["chose_a"].sum("row")
    np.testing.assert_allclose(pointwise, effects_fit.idata.sample_stats["total_log_likelihood"])


def test_unknown_level_or_column_raises_data_error(effects_fit):
    with pytest.raises(ppl.DataError, match="'z'"):
        effects_fit.predict(effects_fit.choices.frame.head(2).assign(group="z"))
    with pytest.raises(ppl.DataError, match="needs the column age"):
        effects_fit.predict(make_random_problems(2).assign(group="x", condition="calm"))
    with pytest.raises(ppl.DataError, match="at takes"):
        effects_fit.population({"height": 2})


def test_save_load_preserves_formulas(effects_fit, tmp_path):
    effects_fit.save(tmp_path / "fit.nc")
    loaded, rows = ppl.load(tmp_path / "fit.nc"), effects_fit.choices.frame[:3].assign(age=99)
    pd.testing.assert_frame_equal(loaded.effects(), effects_fit.effects())
    pd.testing.assert_frame_equal(loaded.predict(rows), effects_fit.predict(rows))


def test_effects_are_invariant_to_covariate_units_and_row_order(effects_fit):
    rows = effects_fit.choices.frame
    effects_in_years = run_short_fit(MODEL, rows).effects()["mean"]
    other = run_short_fit(MODEL, rows.assign(age=rows["age"] * 4).sample(frac=1, random_state=0))
    np.testing.assert_allclose(other.effects()["mean"] * [1, 4, 1, 1], effects_in_years)


def test_chains_match_the_exact_posterior():
    """The reference is importance sampling from the prior, with an independent likelihood."""
    rng, draw_count = np.random.default_rng(0), 600_000
    rows = make_design(4, 6).assign(choice=rng.choice(["a", "b"], 24, p=[0.7, 0.3]))[:-1]
    normal, half = ppl.Prior("Normal", sigma=1), ppl.Prior("HalfNormal", sigma=1)
    model = ppl.ChoiceModel(
        [ppl.MVS(skewness="none"), "ev"],
        shared="mvs_tau",
        correlated=False,
        formulas={
            "beta_v": "~ group + condition + (1 | person)",
            "tau": "~ group",
            "class": "~ group",
        },
        priors=dict.fromkeys(
            ["beta_v_mu", "tau_mu", "beta_v_scaled_effect", "tau_scaled_effect"], normal
        )
        | {"beta_v_sigma": half, "tau_sigma": half, "share": ppl.Prior("Dirichlet", a=[2, 1])},
    )
    fit = model.fit(rows, seed=1, draws=6000, progress=False)

    a, b = fit.choices.lotteries.divide_payoffs(fit.spec.scale).moments
    mean, variance, _ = (a - b) * np.where(rows["choice"] == "a", 1, -1)
    group, stress = (rows["group"] == "y") - 0.5, (rows["condition"] == "stress") * 1.0
    stress -= stress.groupby(rows["person"]).mean().mean()
    prior_draws = {
        name: rng.normal(size=draw_count) for name in fit.verdict.table.index if "share" not in name
    }
    prior_draws |= {
        name: np.abs(prior_draws[name]) for name in prior_draws if name.endswith("sigma")
    }
    prior_draws["class_scaled_effect[ev, group[T.y]]"] *= 2
    prior_draws["share[ev]"], weight = rng.beta(1, 2, draw_count), np.ones(draw_count)
    for _, person_rows in rows.groupby("person"):
        g, t = group[person_rows.index[0]], person_rows.index
        beta = (
            rng.normal(prior_draws["mvs_beta_v_mu"], prior_draws["mvs_beta_v_sigma"])
            + g * prior_draws["mvs_beta_v_scaled_effect[group[T.y]]"]
        )
        beta = (
            beta + np.c_[stress[t]] * prior_draws["mvs_beta_v_scaled_effect[condition[T.stress]]"]
        )
        tau = np.exp(
            prior_draws["mvs_tau_mu"] + g * prior_draws["mvs_tau_scaled_effect[group[T.y]]"]
        )
        mvs_log_likelihood = log_expit(tau * (np.c_[mean[t]] + beta * np.c_[variance[t]])).sum(
            axis=0
        )
        tau = np.exp(
            rng.normal(prior_draws["ev_tau_mu"], prior_draws["ev_tau_sigma"])
            + g * prior_draws["ev_tau_scaled_effect[group[T.y]]"]
        )
        ev_log_likelihood = log_expit(tau * np.c_[mean[t]]).sum(axis=0)
        odds = (
            np.log(prior_draws["share[ev]"] / (1 - prior_draws["share[ev]"]))
            + g * prior_draws["class_scaled_effect[ev, group[T.y]]"]
        )
        weight *= expit(-odds) * np.exp(mvs_log_likelihood) + expit(odds) * np.exp(
            ev_log_likelihood
        )
    weight /= weight.sum()

    chains = get_scalar_variables(fit.spec, fit.idata.posterior)
    for name, power in [(name, power) for name in prior_draws for power in (1, 2)]:
        exact, draws = weight @ prior_draws[name] ** power, chains[name] ** power
        error = np.hypot(
            np.sqrt(weight**2 @ (prior_draws[name] ** power - exact) ** 2),
            compute_standard_error(draws),
        )
        assert abs(draws.mean() - exact) < 4 * error, (name, power)


def test_compare_ranks_models_with_formulas(effects_fit):
    rows = effects_fit.choices.frame.query("true_theory == 'mvs'")
    models = {"plain": "mvs", "by group": ppl.ChoiceModel("mvs", formulas={"beta_v": "~ group"})}
    table = ppl.compare(
        rows, models=models | {"coin": "random"}, hold_out="people", seed=1, progress=False
    ).table.set_index("theories")
    assert table["parameters"][["plain", "by group", "coin"]].tolist() == [9, 10, 0]
    assert table["elpd"].idxmax() == "by group"
    assert table["elpd"]["coin"] == pytest.approx(len(rows) * np.log(0.5))


@pytest.mark.parametrize(
    ("formulas", "change", "message"),
    [
        ({"lambda": "lambda ~ age"}, {}, "nothing before ~"),
        ({"lambda": "~ 0 + group"}, {}, "intercept"),
        ({"lambda": "~ age +"}, {}, "Cannot read"),
        ({"lambda": "~ open('x')"}, {}, "cannot use"),
        ({"lambda": "~ I(age.mean())"}, {}, "cannot use"),
        ({"lambda": "~ age + I(age^2)"}, {}, "no power"),
        ({"lambda": "~ age + age^2"}, {}, "no power"),
        ({"lambda": "~ height"}, {}, "needs the column height"),
        ({"kappa": "~ age"}, {}, "kappa"),
        ({"lambda": "~ age"}, {"age": 30}, "does not vary"),
        ({"lambda": "~ group"}, {"group": "x"}, "does not vary"),
        ({"lambda": "~ age + I(2 * age)"}, {}, "is collinear"),
        ({"lambda": "~ age"}, {"age": lambda t: t["age"].where(t.index > 2)}, "blank in 3 rows"),
        (
            {"lambda": "~ age"},
            {"age": lambda t: t["age"].astype(str).where(t.index > 0, "2O")},
            "'2O'",
        ),
        ({"lambda": "~ age"}, {"age": lambda t: t["age"].map("{},000".format)}, "numbers as text"),
        ({"lambda": "~ age"}, {"age": lambda t: t["age"].map("{}.000".format)}, "numbers as text"),
        ({"lambda": "~ age"}, {"age": lambda t: t["age"].map("${},500".format)}, "numbers as text"),
        ({"lambda": "~ I(~age)"}, {}, "comparisons in parentheses"),
        ({"lambda": "~ I(age > 30 & age)"}, {}, "comparisons in parentheses"),
        ({"lambda": "~ group"}, {"group": lambda t: t["group"].where(t.index > 0, "X")}, "one way"),
        ({"lambda": "~ C(age)"}, {"age": range(240)}, "the limit is 200"),
        ({"lambda": "~ C(age)"}, {"age": lambda t: t.index % 120}, "the limit is 60"),
        ({"class": "~ condition"}, {}, "varies within people"),
        ({"lambda": "~ age"}, {"a_x1": 30, "a_x2": 1, "b_x1": 5}, "not identified"),
    ],
)
def test_invalid_formula_raises_data_error(formulas, change, message):
    rows = make_design(40, 6).assign(choice=["a", "b"] * 120, **change)
    with pytest.raises(ppl.DataError, match=message):
        ppl.ChoiceModel("cpt+mvs", formulas=formulas).fit(rows)


@pytest.fixture(scope="module")
def arm_fit():
    """Payoffs in the hundreds, and a column of numbered arms that moves rho but not tau."""
    rows = make_design(45, 80).assign(arm=lambda t: pd.Categorical(t["person"] % 3 + 1))
    rows[["a_x1", "a_x2", "b_x1"]] *= 30
    model = ppl.ChoiceModel("eut", formulas={"rho": "~ arm", "tau": "~ arm"})
    population = {"rho": (0.75, 0.02), "tau": (0.15, 0.2)}
    effects = {"rho": {"arm[T.2]": 0.15, "arm[T.3]": 0.3}}
    study = model.simulate(rows, population=population, effects=effects, seed=1)
    return model.fit(study, seed=1, progress=False)


def test_tau_effect_is_for_scaled_payoffs(arm_fit):
    """In the data's units, the effect of 0.3 on log rho would give tau one of about -1.2."""
    effect = arm_fit.effects().query("parameter == 'tau'").iloc[-1]
    assert -1 < effect["hdi_low"] < 0 < effect["hdi_high"] < 1


def test_numeric_level_matches_int_float_and_string(arm_fit):
    rho = [arm_fit.population({"arm": arm})["centre"][0] for arm in (1, 2.0, "3")]
    np.testing.assert_allclose(rho, 0.75 * np.exp([-0.15, 0, 0.15]), rtol=0.1)
    rows = arm_fit.choices.frame[80:83]
    assert arm_fit.predict(rows.assign(arm=2))["p_a"].equals(arm_fit.predict(rows)["p_a"])


@pytest.mark.parametrize(
    "formula",
    [
        "~ scale(age) + C(exp)",
        "~ poly(age, 2)",
        "~ center(age) + bs(person, df=4)",
        "~ I(`in years`**2)",
    ],
)
def test_transforms_reuse_fitted_state(formula):
    rows = make_design(12, 1).assign(
        exp=lambda t: t["person"] % 3, **{"in years": lambda t: t["age"].astype("int8")}
    )
    regression = Regression.from_text(formula).bind(rows, np.arange(12))
    np.testing.assert_allclose(
        regression.build_matrix(rows[3:5]), regression.build_matrix(rows)[3:5]
    )
    age_term = regression.build_matrix(rows)[:, -1 if "I(" in formula else 0]
    assert abs(np.corrcoef(age_term, rows["age"])[0, 1]) > 0.9


def test_prior_dominated_effect_has_note():
    rows = make_design(12, 60).assign(choice=["a", "b", "b"] * 240)
    rows["losses"] = (rows[["a_x1", "a_x2", "b_x1"]] < 0).any(axis=1)
    rows["late"] = ~rows["losses"] & (rows.index % 2 == 0)
    fit = run_short_fit(ppl.ChoiceModel("cpt", formulas={"lambda": "~ late"}), rows, draws=100)
    assert fit.effects()["note"].tolist() == ["mostly prior"]


def test_from_dict_accepts_saved_levels_that_bind_refuses():
    rows = pd.DataFrame({"income": ["10,000", "20,000", "30,000"]})
    formula = Regression.from_text("~ income").bind(rows.astype("category"), np.arange(3))
    loaded = Regression.from_dict(formula.to_dict(), rows)
    np.testing.assert_array_equal(loaded.build_matrix(rows), formula.build_matrix(rows))
