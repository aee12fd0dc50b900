"""The random-preference choice rule."""

from itertools import pairwise

import numpy as np
import pytest
from scipy.special import expit, logit

import ppl_models as ppl
from tests.support.kernels import build_choices, evaluate_graph, evaluate_kernel

ONE_TIE = ([(2, 0.5), (1.6, 0.5)], [(3.85, 0.5), (0.1, 0.5)])
TWO_TIES = ([(10, 0.1), (5, 0.9)], [(9, 0.9), (4, 0.1)])
DOMINATED = ([(2, 1)], [(3.85, 1)])
UTILITIES = {
    "crra": ("r", lambda x, r: x ** (1 - r) / (1 - r)),
    "exponential": ("a", lambda x, a: -np.exp(-a * x) / a),
}


@pytest.mark.parametrize("utility", UTILITIES)
def test_probability_is_the_share_of_noisy_parameters_that_prefer_a(utility):
    problems, (name, function) = [ONE_TIE, ONE_TIE[::-1], TWO_TIES, DOMINATED], UTILITIES[utility]
    noisy = 0.4 + logit((np.arange(20_000) + 0.5) / 20_000) / 0.8
    values = [[sum(p * function(x, noisy) for x, p in o) for o in pair] for pair in problems]
    theory, stated = ppl.EUT(utility=utility, choice="random_preference"), {name: 0.4, "tau": 0.8}
    log_odds = evaluate_kernel(theory, build_choices(problems), stated)
    np.testing.assert_allclose(expit(log_odds), [np.mean(a > b) for a, b in values], atol=2e-4)
    np.testing.assert_allclose(evaluate_graph(theory, build_choices(problems), stated), log_odds)


def test_eckel_grossman_gambles_tie_at_the_published_exponents():
    """Crosetto & Filippin (2016) give -1, 0.33, 0.62 and 0.80."""
    (gambles,) = ppl.eckel_grossman(stakes=0.25).filter(like="_x").to_numpy().reshape(1, 5, 2)
    options = [[(x, 0.5) for x in gamble] for gamble in gambles]
    ties = []
    for pair in pairwise(options):
        choices = build_choices([pair])
        theory = ppl.EUT(utility="crra", choice="random_preference").select_form(choices.lotteries)
        ties.append(1 + evaluate_graph(theory, choices, {"r": 0.0, "tau": 1.0})[0])
    np.testing.assert_allclose(ties, [-1, 0.33, 0.62, 0.80], atol=0.005)


@pytest.mark.parametrize(
    ("theory", "options"), [(ppl.CPT, {}), (ppl.EUT, {"utility": "expo_power"})]
)
def test_rule_needs_one_risk_parameter(theory, options):
    with pytest.raises(ppl.DataError, match="random_preference"):
        theory(choice="random_preference", **options)
