import math

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest
from arviz_stats.base import array_stats

import ppl_models as ppl
from custom_ops.jit.formula import INTERPRETED
from ppl_models.choice.model.latent_class import LatentClass
from ppl_models.choice.results.indifference import solve_certainty_equivalents
from ppl_models.data.lotteries import Lotteries
from tests.support.studies import run_short_fit

SCALE = 7.0
COIN = {10: 0.5, 0: 0.5}
CPT = {"alpha": 0.8, "gamma": 0.6, "delta": 0.7, "lambda": 2.0}
W = 0.7 * 0.25**0.6 / (0.7 * 0.25**0.6 + 0.75**0.6)


class Disappointment(ppl.Theory):
    name, parameters = "disappointment", (ppl.Parameter("theta"), ppl.Parameter("tau"))

    def value(self, option, values):
        shortfall = option.expect(lambda x: pt.maximum(option.mean - x, 0))
        return option.mean - values["theta"] * shortfall


class SquareRoot(ppl.RankDependent):
    name, parameters = "root", (ppl.Parameter("tau"),)

    def utility(self, x, values):
        return pt.sqrt(x)


def pair_with_amounts(lottery, amounts):
    outcomes = [[list(lottery), [amount] * len(lottery)] for amount in amounts]
    probabilities = [[list(lottery.values())] * 2] * len(amounts)
    return Lotteries.from_arrays(np.array(outcomes, float), np.array(probabilities, float))


def solve_equivalent(theory, values, lottery):
    """For one person, whose values are in the data's units."""
    latent_class, values = LatentClass(theory, {}), {"tau": 0.9, "lapse": 0.2} | values
    latent = [
        p.to_latent(values[p.name] * p.compute_unit_factor(SCALE, values))
        for p in latent_class.free_parameters
    ]
    offered = pair_with_amounts(lottery, [1]), np.array([0])
    return solve_certainty_equivalents(latent_class, SCALE, np.array([latent]), *offered)[0]


@pytest.mark.parametrize(
    ("theory", "values", "lottery", "expected"),
    [
        (ppl.EUT(), {"rho": 0.5}, COIN, 2.5),
        (ppl.EUT(choice="probit", lapse=True), {"rho": 0.5}, {-10: 0.5, 0: 0.5}, -2.5),
        (ppl.EUT(choice="contextual"), {"rho": 0.5}, {4: 1.0}, 4),
        (ppl.EUT(utility="crra"), {"r": 1}, {0.01: 0.5, 100: 0.5}, 1),
        (ppl.EUT(utility="crra"), {"r": 2}, {1: 0.5, 3: 0.5}, 1.5),
        (ppl.EUT(utility="crra_below_one"), {"r": 0.5}, COIN, 2.5),
        (
            ppl.EUT(utility="exponential"),
            {"a": 0.2},
            {-5: 0.5, 5: 0.5},
            -5 * math.log(math.cosh(1)),
        ),
        (ppl.CPT(), CPT, {20: 0.25, 0: 0.75}, 20 * W**1.25),
        (ppl.CPT(), CPT, {20: 0.25, 0: 0.5, -20: 0.25}, -20 * (W / 2) ** 1.25),
        (ppl.CPT(), CPT | {"gamma": 20}, {20: 0.01, 3: 0.99}, 3),
        (ppl.MVS(), {"beta_v": -0.02, "beta_s": 0.001}, {20: 0.25, 0: 0.75}, 5 - 1.5 + 0.75),
        (ppl.MVS(choice="contextual"), {"beta_v": -4, "beta_s": 0}, COIN, -95),
        (ppl.MVS(skewness="standardised"), {"beta_v": 0, "beta_s": 4}, {1: 0.2, 0: 0.8}, 6.2),
        (ppl.ExpectedValue(), {}, COIN, 5),
        (Disappointment(), {"theta": 0.4}, COIN, 4),
        (SquareRoot(), {}, COIN, 2.5),
    ],
)
def test_certainty_equivalent_matches_closed_form(theory, values, lottery, expected):
    assert solve_equivalent(theory, values, lottery) == pytest.approx(expected, abs=1e-7)


def test_log_odds_are_zero_at_certainty_equivalent():
    theory = ppl.CPT(weighting="prelec2", loss_weighting=True, loss_exponent=True, lapse=True)
    values = CPT | {"alpha_loss": 0.6, "gamma_loss": 1.3, "delta_loss": 0.5, "tau": 3, "lapse": 0.1}
    for lottery in ({-30: 0.3, 2: 0.5, 9: 0.2}, {-1: 0.1, 12: 0.9}):
        problems = pair_with_amounts(lottery, [solve_equivalent(theory, values, lottery)])
        tensors = {name: pt.constant(value, dtype="float64") for name, value in values.items()}
        assert abs(theory.compute_row_log_odds(tensors, problems).eval(mode=INTERPRETED)[0]) < 1e-7


def test_certainty_equivalent_is_nan_for_guesser_or_saturated_utility():
    assert np.isnan(solve_equivalent(ppl.Guessing(), {}, COIN))
    assert np.isnan(
        solve_equivalent(ppl.EUT(utility="exponential"), {"a": 1}, {100: 0.5, 200: 0.5})
    )


def compute_coin_equivalents(values):
    """Under CPT and under MVS, from values in the data's units."""
    weight = values["cpt_delta"] / (1 + values["cpt_delta"])
    return 10 * weight ** (1 / values["cpt_alpha"]), 5 + 25 * values["mvs_beta_v"]


def test_person_equivalents_match_person_draws(fit):
    ids = list(fit.choices.people[[5, 0, 17]])
    table = fit.certainty_equivalents(COIN, people=ids)
    cpt, mvs = compute_coin_equivalents(fit.person_draws().sel(person=ids))
    draws = cpt.fillna(mvs).to_numpy().reshape(-1, 3)
    assert list(table["person"]) == ids
    np.testing.assert_allclose(table["ce"], np.median(draws, axis=0), atol=1e-7)
    interval = array_stats.hdi(draws, 0.95, axis=0)
    np.testing.assert_allclose(table[["ce_low", "ce_high"]], interval, atol=1e-7)
    np.testing.assert_allclose(table[["premium_high", "premium_low"]], 5 - interval, atol=1e-7)
    np.testing.assert_allclose(table["p_risk_averse"], np.mean(draws < 5, axis=0))


def test_population_equivalents_match_population_table(fit):
    table = fit.certainty_equivalents(COIN).set_index("theory")
    beta = fit.population().set_index("parameter").loc["beta_v"]
    for column in ("centre", "centre_low", "centre_high"):
        assert table.loc["mvs", column] == pytest.approx(5 + 25 * beta[column])
    assert table.loc["mvs", "ce_low"] == pytest.approx(5 + 25 * beta["hdi_low"], abs=0.1)
    shares = fit.classes().set_index("theory")["share"]
    mixed = (shares * table["p_risk_averse"]).sum()
    assert table.loc["cpt+mvs", "p_risk_averse"] == pytest.approx(mixed, abs=0.01)


def test_equivalents_have_one_row_per_option(fit, tmp_path):
    offers = pd.DataFrame({"problem": ["x", "y"], "a_x1": [900, 10], "a_p1": 0.5, "a_x2": 0})
    offers["a_p2"], person = 0.5, fit.people().nlargest(1, "p_mvs")["person"].item()
    offers.to_csv(tmp_path / "offers.csv", index=False)
    alone = fit.certainty_equivalents(tmp_path / "offers.csv", people=person)
    assert list(alone["note"]) == ["beyond the outcomes", ""]
    both = fit.certainty_equivalents(offers.assign(b_x1=[3, -2], b_p1=1), people=person)
    assert list(both["problem"] + both["option"]) == ["xa", "xb", "ya", "yb"]
    np.testing.assert_allclose(both["ce"], [alone["ce"][0], 3, alone["ce"][1], -2])
    assert list(both["p_risk_averse"][1::2]) == [0, 0]


def test_equivalents_apply_formulas_and_omit_guessers(study):
    rows = study.assign(late=study.groupby("person").cumcount() % 2)
    fit = run_short_fit(ppl.ChoiceModel(["mvs", "random"], formulas={"beta_v": "~ late"}), rows)
    with pytest.warns(ppl.ModelWarning, match="see p_defined"):
        tables = [fit.certainty_equivalents(COIN, at={"late": late}) for late in (0, 1)]
    for late, table in enumerate(tables):
        beta = fit.population(at={"late": late})["centre"][0]
        assert table["centre"][0] == pytest.approx(5 + 25 * beta)
        assert np.isnan(table["ce"][1])
    people = fit.certainty_equivalents(COIN, people=True)
    np.testing.assert_allclose(people["p_defined"], fit.people()["p_mvs"])
    draws = 5 + 25 * fit.person_draws()["mvs_beta_v"].median(["chain", "draw"]).to_numpy()
    shown = people["ce"].notna()
    np.testing.assert_allclose(people["ce"][shown], draws[shown], atol=1e-7)
    with pytest.raises(ppl.DataError, match=r"column late.*at="):
        fit.certainty_equivalents(ppl.holt_laury().assign(late=1))


def test_equivalents_warn_of_assumed_parameter(study):
    gains = study[(study[["a_x1", "a_x2", "b_x1"]] >= 0).all(axis=1)]
    fit = run_short_fit(ppl.ChoiceModel("cpt"), gains)
    with pytest.warns(ppl.ModelWarning, match="cpt_lambda = 1, which was assumed"):
        fit.certainty_equivalents({5: 0.5, -5: 0.5}, people=fit.choices.people[0])


def test_crra_rejects_zero_payoff():
    with pytest.raises(ppl.DataError, match="payoffs above 0"):
        solve_equivalent(ppl.EUT(utility="crra"), {"r": 2}, COIN)


@pytest.mark.parametrize(
    ("lottery", "people", "message"),
    [
        ({10: 0.5, 0: 0.4}, False, "0.9"),
        ({"a_x1": 10}, False, "each outcome's probability"),
        (COIN, "nobody", "fitted ids"),
        (COIN, [], "empty list"),
        (ppl.holt_laury().assign(person="1"), False, "people="),
    ],
)
def test_equivalents_reject_invalid_input(fit, lottery, people, message):
    with pytest.raises(ppl.DataError, match=message):
        fit.certainty_equivalents(lottery, people=people)
