"""User-defined theories that read columns, states and the whole menu."""

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest
from scipy.special import expit, softmax

import ppl_models as ppl
from ppl_models.data.lotteries import Lotteries
from ppl_models.data.states import compute_states
from ppl_models.theories.evaluation import MenuEvaluator
from tests.support.fake_fit import make_fake_fit
from tests.support.kernels import build_choices, evaluate_graph, evaluate_kernel

COIN = [(10, 0.5), (0, 0.5)]
VALUES = {"weight": 0.5, "tau": 0.25}


class Fees(ppl.Theory):
    """The value is the mean above the endowment, less the weighted fee."""

    name = "fees"
    parameters = (ppl.Parameter("weight"), ppl.Parameter("tau", payoff_power=1))
    columns = (
        ppl.Column("fee", is_payoff=True, default=0),
        ppl.Column("endowment", is_payoff=True),
    )

    def transform_lotteries(self, lotteries):
        return lotteries.subtract_reference(lotteries.columns["endowment"])

    def value(self, option, values):
        return option.mean - values["weight"] * option.columns["fee"]


class Envy(ppl.Theory):
    """The value is minus the expected shortfall from the best option in each state."""

    name = "envy"
    parameters = (ppl.Parameter("tau", payoff_power=1),)
    reads_states = True

    def compute_values(self, options, values):
        outcomes = [option.columns["state_outcomes"] for option in options]
        best = [pt.maximum(*pair) for pair in zip(*outcomes, strict=True)]
        return [
            -sum(
                p * (top - x)
                for p, top, x in zip(o.columns["state_probabilities"], best, xs, strict=True)
            )
            for o, xs in zip(options, outcomes, strict=True)
        ]


@pytest.fixture(scope="module")
def fee_choices():
    return build_choices([(COIN, [(3, 1)])] * 3, a_fee=[2, 6, None], endowment=[1, 1, 2], email="x")


@pytest.fixture(scope="module")
def fee_fit(fee_choices):
    return make_fake_fit(ppl.ChoiceModel(Fees(), correlated=False), fee_choices, [VALUES])


@pytest.mark.parametrize("evaluate", [evaluate_graph, evaluate_kernel])
def test_theory_reads_option_and_trial_columns(evaluate, fee_choices):
    assert evaluate(Fees(), fee_choices, VALUES) == pytest.approx([0.25, -0.25, 0.5])


def test_saved_fit_keeps_only_the_columns_that_theories_read(fee_fit, tmp_path):
    fee_fit.save(tmp_path / "fit.nc")
    predictions = ppl.load(tmp_path / "fit.nc", theories=[Fees()]).predict(draws=5)
    assert predictions["p_a"].tolist() == pytest.approx(expit([0.25, -0.25, 0.5]), abs=1e-4)
    assert "email" not in predictions


def test_predict_values_uses_the_units_of_the_data(fee_fit):
    table = fee_fit.predict_values()
    np.testing.assert_allclose(table[["value_a", "value_b"]], [[3, 2], [1, 2], [3, 1]], atol=1e-4)
    assert table["value_a_low"].le(table["value_a"]).all()


def test_simulate_keeps_problems_that_differ_only_in_a_column(fee_fit):
    assert sorted(fee_fit.simulate(people=1, seed=1)["a_fee"].fillna(0)) == [0, 2, 6]


def test_certainty_equivalents_read_columns_of_the_offer(fee_fit):
    offer = pd.DataFrame({"a_x1": [10], "a_p1": 0.5, "a_x2": 0, "a_p2": 0.5, "a_fee": 4})
    table = fee_fit.certainty_equivalents(offer.assign(endowment=3), people=True, draws=5)
    assert table["ce"].item() == pytest.approx(3, abs=1e-4)


def test_stated_certainty_equivalent_is_compared_with_an_amount_without_fee():
    row = {"person": 1, "a_x1": 10, "a_p1": 0.5, "a_x2": 0, "a_p2": 0.5, "a_fee": 4, "endowment": 3}
    choices = ppl.read_choices(pd.DataFrame([row | {"price": 2}]), certainty_equivalent="price")
    fit = make_fake_fit(ppl.ChoiceModel(Fees()), choices, [VALUES | {"noise": 0.01}])
    assert fit.predict(draws=2)["predicted_certainty_equivalent"].item() == pytest.approx(
        3, abs=0.01
    )


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"a_fee": 1}, "column endowment, or one per option"),
        ({"a_fee": 1, "a_endowment": 1}, "column b_endowment, which the data do not have"),
        ({"a_fee": "high", "endowment": 1}, "a_fee, which has no finite number in 1 rows"),
    ],
)
def test_missing_column_raises_data_error(columns, message):
    with pytest.raises(ppl.DataError, match=message):
        ppl.ChoiceModel(Fees()).specify(build_choices([(COIN, [(3, 1)])], **columns))


@pytest.mark.parametrize(("states", "shortfall"), [(False, 2.5), (True, 5)])
def test_aligned_states_survive_saving(states, shortfall, tmp_path):
    choices = build_choices([(COIN, COIN[::-1])], states=states)
    make_fake_fit(ppl.ChoiceModel(Envy()), choices, [{"tau": 1}]).save(tmp_path / "fit.nc")
    loaded = ppl.load(tmp_path / "fit.nc", theories=[Envy()])
    assert loaded.predict_values()["value_a"].item() == pytest.approx(-shortfall)
    new_problems = build_choices([(COIN, COIN)]).frame
    problems = loaded.spec.build_problems(new_problems, np.zeros(len(new_problems), int))
    assert (problems.lotteries.states is not None) == states


def test_sure_option_pays_in_every_state():
    outcomes, probabilities = compute_states(
        build_choices([(COIN, [(3, 1)])], states=True).lotteries
    )
    assert (outcomes.tolist(), probabilities.tolist()) == ([[[10, 0], [3, 3]]], [[0.5, 0.5]])


def test_states_with_different_probabilities_raise_data_error():
    with pytest.raises(ppl.DataError, match="one state and has one probability"):
        build_choices([(COIN, [(3, 0.4), (1, 0.6)])], states=True)


@pytest.mark.parametrize("choice", ["logit", "contextual"])
def test_menu_logits_ignore_absent_options(choice):
    theory = ppl.ExpectedValue(choice=choice, lapse=True)
    menu = Lotteries(np.array([[[1.0], [3], [5], [0]]]), np.array([[[1.0], [1], [1], [0]]]))
    evaluator = MenuEvaluator(theory, theory.compute_logits)
    logits = evaluator.evaluate_rows({"tau": 2, "lapse": 0.3}, menu)[:3, 0]
    expected = 0.1 + 0.7 * softmax(np.array([2, 6, 10]) / (4 if choice == "contextual" else 1))
    assert softmax(logits) == pytest.approx(expected)


def test_only_log_odds_rules_are_pairwise():
    theories = ppl.CPT(), ppl.Guessing(), Envy(), ppl.CPT(choice="probit")
    assert [theory.is_pairwise for theory in theories] == [False, False, False, True]
