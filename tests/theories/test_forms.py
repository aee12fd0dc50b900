"""Test each functional form against closed-form values, at its boundaries, and in a fit."""

import math

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from scipy.special import expit, log_ndtr, logit

import ppl_models as ppl
from benchmarks.forms import FORMS, simulate_with_theory
from custom_ops.jit.formula import INTERPRETED
from ppl_models.theories.custom import check_theory
from ppl_models.theories.weighting import WEIGHTINGS
from tests.support import reference_implementation
from tests.support.kernels import evaluate_graph, evaluate_kernel

SURE_ZERO = [(0, 1)]


def compute_log_odds(theory, a, b, /, **values):
    lotteries = ppl.read_choices(reference_implementation.table([("p", "a", a, b)])).lotteries
    values = {name: pt.constant(v, dtype="float64") for name, v in ({"tau": 1} | values).items()}
    return theory.compute_row_log_odds(values, lotteries).eval(mode=INTERPRETED)[0]


@pytest.mark.parametrize(
    ("name", "values", "p", "expected"),
    [
        ("log_odds", (0.5, 2), 0.1, 0.4),
        ("tk", (0.5,), 0.1, math.sqrt(0.1) / 1.6),
        ("tk", (0.61,), 0.5, 0.4206),  # the 0.42 of Tversky & Kahneman (1992)
        ("tk", (0.69,), 0.5, 0.4540),  # and their 0.45 for losses
        ("prelec1", (0.3,), 1 / math.e, 1 / math.e),
        ("prelec1", (0.5,), math.exp(-4), math.exp(-2)),
        ("prelec2", (0.5, 1.5), math.exp(-4), math.exp(-3)),
        ("power", (0.5,), 0.09, 0.3),
        ("linear", (), 0.37, 0.37),
    ],
)
def test_weighting_matches_closed_form(name, values, p, expected):
    weights = WEIGHTINGS[name](np.array([0, p, 1]), *np.array(values, float)).eval(mode=INTERPRETED)
    assert weights.tolist() == [0, pytest.approx(expected, abs=5e-5), 1]


def test_tversky_kahneman_is_monotone_only_above_bound():
    p, (gamma,) = np.linspace(0, 1, 2001), WEIGHTINGS["tk"].parameters
    is_increasing = [
        np.diff(WEIGHTINGS["tk"](p, np.float64(g)).eval(mode=INTERPRETED)).min() > 0
        for g in (gamma.from_latent(-50), 0.27)
    ]
    assert is_increasing == [True, False]


@pytest.mark.parametrize(
    ("theory", "values", "x", "expected"),
    [
        (ppl.EUT(utility="crra_below_one"), {"r": 0.5}, 9, 6),
        (ppl.EUT(utility="crra_below_one"), {"r": -1}, -4, -8),
        (ppl.EUT(utility="exponential"), {"a": 0.5}, 2, 2 * (1 - math.exp(-1))),
        (ppl.EUT(utility="exponential"), {"a": 0.5}, -2, 2 * (1 - math.e)),
        (ppl.EUT(utility="exponential"), {"a": 0}, 7, 7),
        (ppl.EUT(utility="exponential"), {"a": 1e-4}, 7, -math.expm1(-7e-4) / 1e-4),
        (ppl.EUT(utility="expo_power"), {"rho": 0.5, "a": 0.25}, 16, 4 * (1 - math.exp(-1))),
        (ppl.EUT(utility="linear"), {}, -3, -3),
        (ppl.CPT(utility="exponential"), {"a": 0.5}, -2, -4 * (1 - math.exp(-1))),
        (ppl.CPT(loss_exponent=True), {"alpha": 0.5, "alpha_loss": 2}, -3, -18),
        (ppl.CPT(loss_exponent=True), {"alpha": 0.5, "alpha_loss": 2}, 9, 3),
    ],
)
def test_utility_matches_closed_form(theory, values, x, expected):
    values = {"gamma": 1, "delta": 1, "lambda": 2} | values
    assert compute_log_odds(theory, [(x, 1)], SURE_ZERO, **values) == pytest.approx(
        expected, rel=1e-12
    )


@pytest.mark.parametrize(("r", "expected"), [(0.5, 2), (1, math.log(4)), (2, 0.75)])
def test_crra_equals_logarithm_at_r_one(r, expected):
    assert compute_log_odds(ppl.EUT(utility="crra"), [(4, 1)], [(1, 1)], r=r) == pytest.approx(
        expected
    )


@pytest.mark.parametrize(("safe", "low", "high"), [(5, 0.15, 0.41), (8, 0.97, 1.37)])
def test_crra_reproduces_holt_laury_ranges(safe, low, high):
    def count_safe_choices(r):
        rows = [([(2, p), (1.6, 1 - p)], [(3.85, p), (0.1, 1 - p)]) for p in np.arange(1, 10) / 10]
        return sum(compute_log_odds(ppl.EUT(utility="crra"), a, b, r=r) > 0 for a, b in rows)

    assert [count_safe_choices(r) for r in (low + 0.01, high - 0.01, high + 0.01)] == [
        safe,
        safe,
        safe + 1,
    ]


def test_loss_weighting_uses_separate_parameters():
    theory = ppl.CPT(weighting="power", utility="linear", loss_weighting=True)
    actual = compute_log_odds(
        theory,
        [(8, 0.25), (-4, 0.25), (0, 0.5)],
        SURE_ZERO,
        gamma=0.5,
        gamma_loss=2,
        **{"lambda": 2},
    )
    assert actual == pytest.approx(8 * 0.5 - 2 * 4 / 16)


@pytest.mark.parametrize("z", [-60, -1.96, 0, 0.3, 9])
def test_probit_matches_scipy(z):
    actual = compute_log_odds(ppl.ExpectedValue(choice="probit"), [(z, 1)], SURE_ZERO)
    assert actual == pytest.approx(log_ndtr(z) - log_ndtr(-z), rel=1e-12, abs=1e-14)


def test_contextual_utility_divides_by_utility_range():
    actual = compute_log_odds(
        ppl.EUT(choice="contextual"), [(25, 0.5), (1, 0.5)], [(4, 1)], rho=0.5, tau=8
    )
    assert actual == pytest.approx(8 * (3 - 2) / (5 - 1))
    assert compute_log_odds(ppl.EUT(choice="contextual"), [(4, 1)], [(4, 1)], rho=0.5) == 0


@pytest.mark.parametrize("z", [-900, 1, 900])
def test_lapse_mixes_in_random_choice(z):
    actual = compute_log_odds(ppl.ExpectedValue(lapse=True), [(z, 1)], SURE_ZERO, lapse=0.2)
    assert actual == pytest.approx(logit(0.1 + 0.8 * expit(z)))


def test_zero_lapse_preserves_extreme_log_odds():
    trials = [("p", "a", [(z, 1)], SURE_ZERO) for z in (-900, 1, 900)]
    choices = ppl.read_choices(reference_implementation.table(trials))
    (latent_class,) = (
        ppl.ChoiceModel(ppl.ExpectedValue(lapse=True), fixed={"lapse": 0}).specify(choices).classes
    )
    actual = evaluate_kernel(latent_class.theory, choices, {"tau": 1}, {"lapse": 0})
    assert actual.tolist() == [-900, 1, 900]
    latent = pt.dscalar()
    values = latent_class.compute_model_values([latent], pt.constant(1.0, dtype="float64"))
    total = pt.abs(latent_class.theory.compute_row_log_odds(values, choices.lotteries)).sum()
    assert pt.grad(total, latent).eval({latent: 0.0}, mode=INTERPRETED) == 1801
    with pytest.raises(ppl.DataError, match="at 0 or a finite number above 0 and below 1"):
        ppl.ChoiceModel(latent_class.theory, fixed={"lapse": 1})


def test_kernel_cache_distinguishes_parameter_order():
    class Cautious(ppl.Theory):
        name = "cautious"

        def __init__(self, names):
            self.parameters = [ppl.Parameter(name) for name in names]

        def value(self, option, values):
            return option.mean - values["k"] * option.variance

    choices = ppl.read_choices(
        reference_implementation.table([("p", "a", [(10, 0.2), (0, 0.8)], [(1, 1)])])
    )
    for values in ({"k": 0.25, "tau": 2}, {"tau": 2, "k": 0.25}):
        assert evaluate_kernel(Cautious(values), choices, values) == pytest.approx([-6])


def test_eut_is_special_case_only_of_matching_cpt():
    assert ppl.EUT().is_special_case_of(ppl.CPT(weighting="tk", name="other"))
    assert not ppl.EUT(utility="crra").is_special_case_of(ppl.CPT())
    assert not ppl.EUT(utility="exponential").is_special_case_of(ppl.CPT(utility="exponential"))


@pytest.mark.parametrize(("skewness", "skew"), [("raw", 96), ("standardised", 1.5), ("none", 0)])
def test_mvs_matches_closed_form(skewness, skew):
    actual = compute_log_odds(
        ppl.MVS(skewness=skewness), [(10, 0.2), (0, 0.8)], [(1, 1)], beta_v=-0.1, beta_s=0.01
    )
    assert actual == pytest.approx(2 - 1.6 + 0.01 * skew - 1)


@pytest.mark.parametrize("theory", FORMS, ids=lambda theory: theory.label)
def test_gradients_are_finite_and_payoff_powers_are_consistent(theory):
    edge_trials = [
        ("p", "a", [(3, 1)], [(3, 1)]),
        ("p", "a", [(40, 1e-9), (1, 1 - 1e-9)], [(2, 1)]),
    ]
    trials = (
        edge_trials
        if theory.options.get("utility") == "crra"
        else [*edge_trials, *reference_implementation.TRIALS]
    )
    lotteries = ppl.read_choices(reference_implementation.table(trials)).lotteries.divide_payoffs(
        10
    )
    latent = pt.dvector()
    values = {p.name: p.from_latent(latent[k]) for k, p in enumerate(theory.parameters)}
    total = pt.softplus(theory.compute_row_log_odds(values, lotteries)).sum()
    gradient = pytensor.function([latent], pt.grad(total, latent), mode=INTERPRETED)
    for point in (-4.0, 0.0, 1.0):
        assert np.isfinite(gradient(np.full(len(values), point))).all()
    check_theory(theory)


# Together these cover every component. `benchmarks.forms` fits each component separately.
COMPOSED = [
    ppl.CPT(weighting="tk", loss_exponent=True, choice="probit"),
    ppl.CPT(weighting="prelec2", utility="exponential", loss_weighting=True),
    ppl.CPT(weighting="prelec1", utility="expo_power", lapse=True),
    ppl.CPT(weighting="power", utility="linear", choice="contextual"),
    ppl.EUT(utility="crra"),
    ppl.MVS(skewness="standardised"),
]


@pytest.mark.parametrize("theory", COMPOSED, ids=lambda theory: theory.label)
def test_kernel_matches_graph(theory):
    study, truth = simulate_with_theory(theory, people=1)
    choices = ppl.read_choices(study)
    expected = evaluate_graph(theory, choices, truth)
    np.testing.assert_allclose(evaluate_kernel(theory, choices, truth), expected, atol=1e-10)


def test_fit_recovers_parameters_of_composed_theory():
    theory = COMPOSED[0]
    study = simulate_with_theory(theory, people=20)[0]
    with pytest.warns(ppl.ConvergenceWarning):
        fit = ppl.ChoiceModel(theory).fit(study, seed=1, draws=40, chains=2, progress=False)
    for row in fit.population().itertuples():
        sample_median = study[f"true_{theory.name}_{row.parameter}"].median()
        assert abs(row.centre - sample_median) < 0.75 * (row.centre_high - row.centre_low)
    assert not any("mostly prior" in note for note in fit.notes)


def test_crra_bounds_r_or_rejects_zero_payoff():
    model = ppl.ChoiceModel(ppl.EUT(utility="crra"))
    with_zero = ppl.read_choices(reference_implementation.table(reference_implementation.TRIALS))
    assert model.specify(with_zero).classes[0].free_parameters[0].upper == 1
    with pytest.warns(ppl.ConvergenceWarning):
        fit = model.fit(
            simulate_with_theory(model.classes[0].theory, 2)[0], draws=4, progress=False
        )
    with pytest.raises(ppl.DataError, match="payoffs above 0"):
        fit.predict(with_zero)


def test_unidentified_loss_parameters_are_fixed():
    gains = ppl.read_choices(ppl.example_lotteries().query("a_x1 > 0").assign(person=1, choice="a"))
    theory = ppl.CPT(loss_weighting=True, loss_exponent=True)
    assumed = set(ppl.ChoiceModel(theory).specify(gains).assumed)
    assert assumed == {"cpt_alpha_loss", "cpt_gamma_loss", "cpt_delta_loss", "cpt_lambda"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weighting": "prelec"}, "'prelec1' or 'prelec2'"),
        ({"lapse": 0.1}, "True or False"),
        ({"utility": "crra", "loss_exponent": True}, "power utility"),
    ],
)
def test_invalid_option_raises_data_error(options, message):
    with pytest.raises(ppl.DataError, match=message):
        ppl.CPT(**options)
