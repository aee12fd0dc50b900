import numpy as np
import pytest

import ppl_models as ppl
from benchmarks import real_data
from tests.support.reference_implementation import table
from tests.support.studies import needs_real_data


def make_mixed_gambles(p):
    pairs = ((9, 3), (4, 5), (20, 7), (8, 2))
    return [([(gain, p), (-loss, 1 - p)], [(0, 1)]) for gain, loss in pairs]


def make_gamble_grid():
    return [([(g, 0.5), (-loss, 0.5)], [(0, 1)]) for g in range(10, 42, 4) for loss in range(5, 13)]


def make_simple_gambles(*probabilities):
    return [
        ([(gain, p), (0, 1 - p)], [(sure, 1)])
        for p in probabilities
        for gain in (10, 20, 40)
        for sure in (2, 3, 5, 8)
    ]


def make_holt_laury(unit=1):
    safe, risky = np.array([2, 1.6]) * unit, np.array([3.85, 0.1]) * unit
    return [
        tuple([(high, p), (low, 1 - p)] for high, low in (safe, risky))
        for p in np.arange(1, 11) / 10
    ]


def read_design(problems, unit=1):
    rows = [
        ("p", "a", *([(x * unit, p) for x, p in option] for option in pair)) for pair in problems
    ]
    return ppl.read_choices(table(rows))


EVEN = make_mixed_gambles(0.5)
EVEN_WITH_GAINS = EVEN + make_simple_gambles(0.5)
SKEWED = make_simple_gambles(0.1, 0.4, 0.7)
ALL_BUT_LAMBDA = "alpha rho gamma delta beta_s"


@pytest.mark.parametrize(
    ("problems", "expected"),
    [
        (SKEWED + EVEN, ""),
        (SKEWED, "lambda"),
        ([([*a, (-3, 0)], b) for a, b in SKEWED], "lambda"),
        ([*SKEWED, ([(1e10, 0.001), (0, 0.999)], [(4, 1)])], "lambda"),
        ([*SKEWED, ([(1, 1)], [(-1, 1)])], "lambda"),
        (EVEN, ALL_BUT_LAMBDA),
        (EVEN + [pair[::-1] for pair in EVEN], ALL_BUT_LAMBDA),
        ([([*a, (50, 0)], b) for a, b in make_mixed_gambles(0.5000000298)], ALL_BUT_LAMBDA),
        ([*EVEN, ([(9, 0.3), (2, 0.7)], [(1, 1)])], ALL_BUT_LAMBDA),
        ([*make_gamble_grid(), *make_simple_gambles(0.5)[::11]], ALL_BUT_LAMBDA),
        (EVEN_WITH_GAINS, "gamma delta beta_s"),
        ([*EVEN_WITH_GAINS, ([(9, 0.5), (3, 0.5)], [(5, 1)])], "gamma beta_s"),
        (make_simple_gambles(0.5), "lambda gamma delta beta_s"),
        (make_mixed_gambles(0.3), "alpha gamma delta"),
        (make_holt_laury(), "lambda gamma delta beta_s"),
        (make_holt_laury() + make_holt_laury(20), "lambda gamma delta beta_s"),
        ([([(10, 0.2), (0, 0.8)], [(x, 1)]) for x in (1, 2, 3)], "lambda gamma delta beta_s"),
        ([([(10, p), (-5, 1 - p)], [(0, 1)]) for p in (0.2, 0.3, 0.8)], "alpha gamma delta beta_s"),
        ([([(2, 1)], [(1, 1)])], "alpha rho lambda gamma delta beta_v beta_s"),
    ],
)
@pytest.mark.parametrize("unit", [1, 1e4])
def test_check_and_specify_name_unidentified_parameters(problems, expected, unit):
    choices = read_design(problems, unit)
    assert list(choices.check().unidentified) == expected.split()
    assumed = ppl.ChoiceModel(["cpt", "eut", "mvs"]).specify(choices).assumed
    assert {label[4:] for label in assumed} == set(expected.split())


@pytest.mark.parametrize(
    ("theory", "problems", "expected"),
    [
        (ppl.CPT(weighting="tk", choice="probit"), EVEN, "lambda tau"),
        (ppl.CPT(weighting="prelec1", choice="contextual", lapse=True), EVEN, "lambda tau lapse"),
        (ppl.CPT(utility="crra"), EVEN, "lambda tau"),
        (ppl.CPT(utility="exponential"), EVEN, "lambda tau"),
        (ppl.CPT(utility="expo_power"), EVEN, "lambda tau"),
        (ppl.CPT(loss_exponent=True, loss_weighting=True), EVEN, "lambda tau"),
        (ppl.CPT(loss_exponent=True), EVEN_WITH_GAINS, "alpha alpha_loss lambda tau"),
        (ppl.CPT(weighting="prelec1"), EVEN_WITH_GAINS, "alpha lambda tau"),
        (ppl.CPT(utility="linear"), EVEN_WITH_GAINS, "delta lambda tau"),
        # Simple gambles measure w(p)^(1 / alpha), and these two families are closed under powers.
        (ppl.CPT(weighting="prelec2"), SKEWED, "alpha gamma tau"),
        (ppl.CPT(weighting="power"), SKEWED, "alpha tau"),
        (ppl.EUT(utility="exponential"), EVEN, "a tau"),
        (ppl.EUT(utility="crra"), make_holt_laury(), "r tau"),
        (ppl.EUT(utility="expo_power"), make_holt_laury(), "rho tau"),
        (ppl.EUT(utility="expo_power"), make_holt_laury() + make_holt_laury(20), "rho a tau"),
        (ppl.MVS(skewness="standardised"), EVEN, "beta_v tau"),
    ],
)
def test_specify_applies_identification_to_every_form(theory, problems, expected):
    (latent_class,) = ppl.ChoiceModel(theory).specify(read_design(problems)).classes
    assert [parameter.name for parameter in latent_class.free_parameters] == expected.split()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"free": ["alpha"]}, "gamma delta"),
        ({"free": "cpt_delta"}, "alpha gamma"),
        ({"fixed": {"lambda": 2}}, "gamma delta"),
        ({"fixed": {"lambda": 1}}, "alpha gamma delta"),
        ({"fixed": {"tau": 1}}, "alpha gamma delta"),
    ],
)
def test_specify_respects_free_and_fixed(arguments, expected):
    assumed = ppl.ChoiceModel("cpt", **arguments).specify(read_design(EVEN)).assumed
    assert [label[4:] for label in assumed] == expected.split()


@pytest.mark.parametrize("arguments", [{"free": ["rho"]}, {"free": "alpha", "fixed": {"alpha": 1}}])
def test_free_rejects_unknown_or_fixed_parameter(arguments):
    with pytest.raises(ppl.DataError, match="free names"):
        ppl.ChoiceModel("cpt", **arguments)


@needs_real_data
def test_d_eer_and_rieskamp_identify_every_parameter():
    for rows in (real_data.load_erev(described=True), real_data.load_rieskamp()):
        assert ppl.ChoiceModel("cpt+mvs+eut").specify(ppl.read_choices(rows)).assumed == ()
