"""The theories' values, through the compiled kernel and through the PyMC graph."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ppl_models as ppl
from ppl_models.theories.registry import THEORIES
from tests.support import reference_implementation
from tests.support.kernels import evaluate_graph, evaluate_kernel

VALUES = {
    "cpt": {"alpha": 0.7, "gamma": 0.1, "delta": 1.4, "lambda": 2.2, "tau": 0.9},
    "mvs": {"beta_v": -0.05, "beta_s": 0.004, "tau": 0.6},
    "eut": {"rho": 1.2, "tau": 0.3},
}


@st.composite
def draw_lottery(draw):
    pairs = draw(
        st.lists(st.tuples(st.integers(-9, 9), st.integers(1, 9)), min_size=1, max_size=12)
    )
    return [(x, weight / sum(weight for _, weight in pairs)) for x, weight in pairs]


@pytest.mark.parametrize("theory", VALUES)
@pytest.mark.parametrize("evaluate", [evaluate_kernel, evaluate_graph])
@given(st.lists(st.tuples(draw_lottery(), draw_lottery()), min_size=1, max_size=3))
def test_log_odds_match_reference_implementation(theory, evaluate, problems):
    choices = ppl.read_choices(
        reference_implementation.table([("p", "a", a, b) for a, b in problems])
    )
    expected = [
        reference_implementation.compute_log_odds(theory, a, b, VALUES[theory]) for a, b in problems
    ]
    np.testing.assert_allclose(
        evaluate(THEORIES[theory], choices, VALUES[theory]), expected, atol=1e-10
    )


@pytest.mark.parametrize("theory", VALUES)
@given(draw_lottery(), st.randoms())
def test_values_are_invariant_to_reordering_splitting_and_padding(theory, lottery, random):
    (x, p), *rest = lottery
    variants = [
        lottery,
        random.sample(lottery, len(lottery)),
        [(x, 0.3 * p), *rest, (x, 0.7 * p)],
        [(-500, 0), *lottery, (None, None), (500, 0)],
    ]
    choices = ppl.read_choices(
        reference_implementation.table([("p", "a", a, [(1, 1)]) for a in variants])
    )
    actual = evaluate_kernel(THEORIES[theory], choices, VALUES[theory])
    np.testing.assert_allclose(actual, actual[0], atol=1e-10)


def test_reference_cpt_matches_manual_calculation():
    # With gamma = 1/2 and delta = 1, w(0.1) = 1/4 and w(0.2) = 1/3.
    values = {"alpha": 0.5, "gamma": 0.5, "delta": 1, "lambda": 2}
    lottery = [(16, 0.1), (4, 0.1), (0, 0.6), (-9, 0.2)]
    assert reference_implementation.compute_cpt_value(lottery, values) == pytest.approx(
        4 / 4 + 2 * (1 / 3 - 1 / 4) - 2 * 3 / 3
    )
