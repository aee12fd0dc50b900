"""Worked predictions of the rival theories, and what designs identify their parameters."""

import numpy as np
import pandas as pd
import pytensor
import pytensor.tensor as pt
import pytest
from scipy.special import expit, ndtr

import ppl_models as ppl
from custom_ops.jit.formula import INTERPRETED
from ppl_models.theories.custom import check_theory, theory_from_dict, theory_to_dict
from ppl_models.theories.evaluation import MenuEvaluator
from ppl_models.theories.reference import REFERENCE_RULES
from ppl_models.theories.registry import NAMED_FORMS, THEORIES
from tests.support.fake_fit import make_fake_fit
from tests.support.kernels import build_choices, evaluate_graph, evaluate_kernel, prepare_lotteries

RIVAL_NAMES = ["salience", "regret", "disappointment", "tax", "priority", "noisy_coding", "dft"]
RIVALS = {name: THEORIES[name] for name in RIVAL_NAMES} | NAMED_FORMS
NEUTRAL = {"rho": 1, "alpha": 1, "gamma": 1, "delta": 1, "lambda": 1, "tau": 1}
EDGE_PROBLEMS = [
    ([(3, 1)], [(3, 1)]),
    ([(4, 1)], [(0, 1)]),
    ([(9, 0.2), (0, 0.8)], [(4, 0.5), (0, 0.5)]),
    ([(-9, 0.2), (0, 0.8)], [(-2, 1)]),
]


def make_gamble(prize, probability):
    return [(prize, probability), (0, 1 - probability)]


def compute_log_odds(theory, problems, *, states=False, columns=None, **values):
    choices = build_choices(problems, states=states, **columns or {})
    return evaluate_graph(theory, choices, NEUTRAL | values)


def compute_values(theory, problems, columns=None, **values):
    """Return `(row, option)` subjective values."""
    lotteries = prepare_lotteries(theory, build_choices(problems, **columns or {}))
    return MenuEvaluator(theory, theory.compute_values).evaluate_rows(NEUTRAL | values, lotteries).T


def list_preferences(theory, problems, **options):
    return "".join(np.where(compute_log_odds(theory, problems, **options) > 0, "a", "b"))


SALIENCE_ALLAIS = [
    ([(2500, 0.33), (0, 0.01), (z, 0.66)], [(2400, 0.33), (2400, 0.01), (z, 0.66)])
    for z in (2400, 0)
]


@pytest.mark.parametrize(
    ("delta", "states", "expected"), [(0.72, False, "ba"), (0.74, False, "aa"), (0.72, True, "bb")]
)
def test_salience_gives_allais_pattern_only_for_independent_lotteries(delta, states, expected):
    # The threshold is 0.01 * 2400 / (0.33 * 100) = 0.727.
    assert list_preferences(ppl.Salience(), SALIENCE_ALLAIS, delta=delta, states=states) == expected


def test_salience_ranks_ties_equally():
    lottery = [(-10, 0.25), (10, 0.25), (2, 0.5)]
    actual = compute_values(ppl.Salience(), [(lottery, [(0, 1)])], delta=0.5)
    assert actual[0, 0] == pytest.approx(0.25 * 2 / 0.75)


def test_regret_gives_common_ratio_effect_only_for_independent_lotteries():
    scaled_down = [(4000, 0.2), (0, 0.05), (0, 0.75)], [(3000, 0.2), (3000, 0.05), (0, 0.75)]
    problems = [(make_gamble(4000, 0.8), [(3000, 1)]), scaled_down]
    assert list_preferences(ppl.Regret(), problems, kappa=1.5) == "ba"
    high, low = compute_log_odds(ppl.Regret(), problems, kappa=1.5, states=True)
    assert [high, 4 * low] == pytest.approx([0.8 * 1000**1.5 - 0.2 * 3000**1.5] * 2)


def test_disappointment_aversion_gives_common_ratio_effect():
    problems = [(make_gamble(300, 0.8), [(200, 1)]), (make_gamble(300, 0.4), make_gamble(200, 0.5))]
    actual = compute_values(ppl.DisappointmentAversion(), problems, beta=1.5)
    np.testing.assert_allclose(actual, [[240 / 1.3, 200], [120 / 1.9, 100 / 1.75]])


@pytest.mark.parametrize("beta", [-0.8, 0, 0.5, 6])
def test_disappointment_value_solves_its_fixed_point(beta):
    x, p = np.array([-4, 1, 9, 25]), np.array([0.1, 0.4, 0.3, 0.2])
    problems = [(list(zip(x, p, strict=True)), [(0, 1)])]
    value = compute_values(ppl.DisappointmentAversion(), problems, beta=beta, rho=0.5)[0, 0]
    utility = np.sign(x) * np.sqrt(np.abs(x))
    assert value == pytest.approx(p @ (utility - beta * np.maximum(value - utility, 0)))


def test_tax_violates_dominance_unless_branches_are_split():
    coalesced = [(96, 0.9), (14, 0.05), (12, 0.05)], [(96, 0.85), (90, 0.05), (12, 0.1)]
    split = (
        [(96, 0.85), (96, 0.05), (14, 0.05), (12, 0.05)],
        [(96, 0.85), (90, 0.05), (12, 0.05), (12, 0.05)],
    )
    actual = compute_values(ppl.TAX(), [coalesced, split], gamma=0.7, delta=1)
    assert actual[0] == pytest.approx([45.77, 63.10], abs=0.005)
    assert actual[1, 0] > actual[1, 1]


@pytest.mark.parametrize(("delta", "expected"), [(1, 100 / 3), (-1, 200 / 3)])
def test_tax_reflects_losses(delta, expected):
    problems = [(make_gamble(100, 0.5), make_gamble(-100, 0.5))]
    actual = compute_values(ppl.TAX(), problems, gamma=0.7, delta=delta)
    assert actual[0] == pytest.approx([expected, -expected])


def test_priority_heuristic_gives_allais_and_reflection_patterns():
    problems = [
        ([(100, 1)], [(500, 0.1), (100, 0.89), (0, 0.01)]),
        (make_gamble(100, 0.11), make_gamble(500, 0.1)),
        (make_gamble(4000, 0.8), [(3000, 1)]),
        (make_gamble(-4000, 0.8), [(-3000, 1)]),
        (make_gamble(3000, 0.9), make_gamble(6000, 0.45)),
        (make_gamble(-5000, 0.001), [(-5, 1)]),
        ([(5, 1)], [(5, 1)]),
    ]
    actual = expit(compute_log_odds(ppl.PriorityHeuristic(), problems, error=0.1))
    assert actual == pytest.approx([0.9, 0.1, 0.1, 0.9, 0.9, 0.1, 0.5])


@pytest.mark.parametrize(("rounding", "expected"), [(False, "a"), (True, "b")])
def test_priority_heuristic_rounds_aspiration_level_on_request(rounding, expected):
    problems = [(make_gamble(2500, 0.5), [(220, 1)])]
    theory = ppl.PriorityHeuristic(rounding=rounding)
    assert list_preferences(theory, problems, error=0.1) == expected


def test_noisy_coding_is_equally_risk_averse_at_all_stakes():
    ratio = (1 / 0.58) ** (1 / 0.8)
    problems = [(make_gamble(c * x, 0.58), [(c, 1)]) for x in (ratio, 2.5) for c in (5.55, 3140)]
    actual = expit(compute_log_odds(ppl.NoisyCoding(), problems, beta=0.8, nu=0.3))
    accepted = ndtr(np.log(2.5 / ratio) / (np.sqrt(2) * 0.3))
    assert actual == pytest.approx([0.5, 0.5, accepted, accepted])


def test_noisy_coding_refuses_two_prizes():
    with pytest.raises(ppl.DataError, match="one outcome besides 0"):
        ppl.ChoiceModel("noisy_coding").specify(build_choices([([(9, 0.5), (1, 0.5)], [(4, 1)])]))


def test_decision_field_violates_independence_between_alternatives():
    problems = [([(x, 0.5), (-x, 0.5)], [(c, 1)]) for c in (1, -1) for x in (5, 50)]
    actual = compute_log_odds(ppl.DecisionField(), problems, theta=1.5)
    assert actual == pytest.approx([-0.6, -0.06, 0.6, 0.06])


def test_decision_field_is_more_consistent_for_correlated_options():
    problems = [([(12, 0.5), (0, 0.5)], [(9, 0.5), (1, 0.5)])]
    actual = [
        compute_log_odds(ppl.DecisionField(), problems, theta=1, states=states)[0]
        for states in (False, True)
    ]
    assert actual == pytest.approx([2 / np.sqrt(36 + 16), 2 / 2])


def test_ambiguity_aversion_gives_ellsberg_pattern():
    problems = [(make_gamble(x, 0.5), make_gamble(x, 0.5)) for x in (16, -16)]
    theory, columns = ppl.CPT(ambiguity=True), {"a_ambiguity": 0.5}
    actual = compute_values(theory, problems, columns, alpha=0.5, beta=0.6)
    np.testing.assert_allclose(actual, [[0.35 * 4, 2], [-0.65 * 4, -2]])


def test_ambiguity_in_percent_raises_data_error():
    with pytest.raises(ppl.DataError, match="from 0 to 1, not 24"):
        compute_values(ppl.CPT(ambiguity=True), EDGE_PROBLEMS, {"ambiguity": 24}, beta=0)


REFERENCE_PROBLEM = [(2, 0.3), (8, 0.3), (20, 0.4)], [(5, 0.45), (11, 0.55)]
CPT_VALUES = {"alpha": 0.7, "gamma": 0.6, "delta": 0.8, "lambda": 2.2}


def compute_shifted_value(lottery, reference):
    shifted = [(x - reference, p) for x, p in lottery]
    return compute_values(ppl.CPT(), [(shifted, shifted)], **CPT_VALUES)[0, 0]


@pytest.mark.parametrize(
    ("rule", "reference"), [("maxmin", 5), ("minmax", 11), ("most_likely", 11), ("endowment", 7)]
)
def test_reference_rule_shifts_both_options(rule, reference):
    theory = ppl.CPT(reference=rule)
    actual = compute_values(theory, [REFERENCE_PROBLEM], {"endowment": 7}, **CPT_VALUES)[0]
    assert actual == pytest.approx([compute_shifted_value(o, reference) for o in REFERENCE_PROBLEM])


@pytest.mark.parametrize("rule", ["expected_value", "prospect"])
def test_option_specific_reference_adds_consumption_utility(rule):
    actual = compute_values(ppl.CPT(reference=rule), [REFERENCE_PROBLEM], **CPT_VALUES)[0]
    for value, lottery in zip(actual, REFERENCE_PROBLEM, strict=True):
        mean = sum(x * p for x, p in lottery)
        references = lottery if rule == "prospect" else [(mean, 1)]
        gain_loss = sum(p * compute_shifted_value(lottery, r) for r, p in references)
        assert value == pytest.approx(mean + gain_loss)


def test_consumption_values_reproduce_the_predictions_in_any_unit():
    values, gaps = NEUTRAL | CPT_VALUES, []
    for factor in (1, 100):
        rows = DESIGNS["varied"].assign(person=1, choice="a")
        rows[rows.filter(like="_x").columns] *= factor
        tau = 0.1 / factor
        fit = make_fake_fit(ppl.ChoiceModel("cpt_expected_value"), rows, [values | {"tau": tau}])
        gaps.append(tau * fit.predict_values(draws=5).eval("value_a - value_b"))
    np.testing.assert_allclose(gaps[0], gaps[1], atol=1e-4)
    np.testing.assert_allclose(expit(gaps[1]), fit.predict(draws=5)["p_a"], atol=1e-4)


def test_prospect_reference_violates_dominance_above_lambda_two():
    problems, theory = [(make_gamble(100, 0.01), [(0, 1)])], ppl.CPT(reference="prospect")
    preferences = [list_preferences(theory, problems, **{"lambda": x}) for x in (1.9, 2.1)]
    assert preferences == ["a", "b"]


def test_reference_rules_name_their_classes():
    model = ppl.ChoiceModel([ppl.CPT(reference=rule) for rule in REFERENCE_RULES])
    assert [c.name for c in model.classes] == ["cpt", *(f"cpt_{r}" for r in REFERENCE_RULES[1:])]


@pytest.mark.parametrize("theory", RIVALS.values(), ids=RIVALS)
def test_rival_is_unit_free_serializable_and_has_finite_gradient(theory):
    if theory.name != "cpt_ambiguity":  # the probe's lotteries have three outcomes
        check_theory(theory)
    assert theory_from_dict(theory_to_dict(theory), []) == theory
    lotteries = prepare_lotteries(theory, build_choices(EDGE_PROBLEMS, ambiguity=0.5))
    latent = pt.dvector()
    values = {p.name: p.from_latent(latent[k]) for k, p in enumerate(theory.parameters)}
    total = pt.softplus(theory.compute_row_log_odds(values, lotteries)).sum()
    gradient = pytensor.function([latent], pt.grad(total, latent), mode=INTERPRETED)
    for point in (-1.0, 0.0, 0.7):
        assert np.isfinite(gradient(np.full(len(values), point))).all()


@pytest.mark.parametrize("name", ["salience", "cpt_prospect"])
def test_float32_kernel_matches_graph(name):
    choices, values = build_choices([*EDGE_PROBLEMS, REFERENCE_PROBLEM]), NEUTRAL | CPT_VALUES
    actual = evaluate_kernel(RIVALS[name], choices, values, dtype=np.float32)
    np.testing.assert_allclose(actual, evaluate_graph(RIVALS[name], choices, values), atol=1e-4)


def list_assumed(theory, choices):
    return {
        label.removeprefix(f"{theory.name}_")
        for label in ppl.ChoiceModel(theory).specify(choices).assumed
    }


DESIGNS = {
    "varied": ppl.example_lotteries(),
    "price_list": ppl.holt_laury(),
    "mixed": pd.DataFrame(
        [(gain, 0.5, -loss, 0.5, 0, 1) for gain in (10, 20, 40) for loss in (5, 12, 20)],
        columns=["a_x1", "a_p1", "a_x2", "a_p2", "b_x1", "b_p1"],
    ),
}


@pytest.mark.parametrize(
    ("name", "design", "expected"),
    [
        *((name, "varied", set()) for name in ("salience", "regret", "tax", "cpt_maxmin")),
        ("disappointment", "mixed", {"rho"}),
        ("regret", "mixed", {"kappa", "rho"}),
        ("dft", "mixed", {"rho"}),
        ("tax", "price_list", {"gamma", "rho"}),
        ("cpt_prospect", "varied", set()),
    ],
)
def test_design_fixes_unidentified_parameters(name, design, expected):
    choices = ppl.read_choices(DESIGNS[design].assign(person=1, choice="a"))
    assert list_assumed(RIVALS[name], choices) == expected


@pytest.mark.parametrize(("states", "is_identified"), [(False, False), (True, True)])
def test_only_aligned_states_identify_regret_between_equal_lotteries(states, is_identified):
    a, b = ([(x, 1 / 3) for x in outcomes] for outcomes in ((10, 20, 30), (20, 30, 10)))
    assumed = list_assumed(ppl.Regret(), build_choices([(a, b)], states=states))
    assert ("kappa" not in assumed) == is_identified


@pytest.mark.parametrize(("levels", "expected"), [((0, 0), {"beta"}), ((0, 0.5), set())])
def test_ambiguity_aversion_needs_two_levels_of_ambiguity(levels, expected):
    problems = [(make_gamble(x, 0.5), [(5, 1)]) for x in (8, 12, 25) for _ in levels]
    choices = build_choices(problems, ambiguity=levels * 3)
    assert (
        list_assumed(ppl.CPT(weighting="linear", ambiguity=True), choices) - {"lambda"} == expected
    )


def test_reference_column_identifies_loss_aversion_among_gains():
    rows = DESIGNS["mixed"].eval("a_x1 = a_x1 + 30\na_x2 = a_x2 + 30\nb_x1 = 30")
    choices = ppl.read_choices(rows.assign(person=1, choice=[*"abababaab"], endowment=30))
    model = ppl.ChoiceModel(ppl.CPT(reference="endowment"))
    fit = make_fake_fit(model, choices, [NEUTRAL | {"lambda": 2}])
    assert fit.unidentified_labels == []
    assert fit.summarize_risk_attitudes(draws=5)["mean"][0] == pytest.approx(2, abs=1e-4)


@pytest.mark.parametrize("consumption", [False, True])
@pytest.mark.parametrize(("options", "is_identified"), [("abcd", True), ("abc", False)])
def test_reference_of_whole_menu_decides_identification(options, is_identified, consumption):
    """Only the sure amount d raises maxmin above 0, and the middle pair does not include it."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"person": "ann", "choice": ["a", "c"] * 10, "prize": rng.uniform(8, 12, 20)}
    )
    lotteries = {"d": "sure"}
    for option, (factor, p) in zip("abc", [(4, 0.25), (2, 0.45), (1, 0.8)], strict=True):
        rows[f"prize_{option}"] = factor * rows["prize"] * rng.uniform(0.9, 1.1, 20)
        lotteries[option] = [(f"prize_{option}", p), (0, "rest")]
    rows["sure"] = rng.uniform(2, 6, 20)
    choices = ppl.read_choices(rows, **{option: lotteries[option] for option in options})
    spec = ppl.ChoiceModel(ppl.CPT(reference="maxmin", consumption=consumption)).specify(choices)
    assert ("lambda" not in spec.classes[0].fixed) == is_identified


def test_certainty_equivalent_is_the_reference_under_maxmin():
    choices = ppl.read_choices(DESIGNS["varied"].assign(person=1, choice="a"))
    fit = make_fake_fit(ppl.ChoiceModel("cpt_maxmin"), choices, [NEUTRAL | {"lambda": 3}])
    table = fit.certainty_equivalents({100: 0.5, 20: 0.5}, people=True, draws=5)
    assert table["ce"].item() == pytest.approx(40, abs=1e-3)
