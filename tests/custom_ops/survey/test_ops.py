import math
import subprocess
import sys

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pytensor.gradient import verify_grad

from custom_ops import log_g, risk_aversion
from custom_ops.jit.formula import INTERPRETED
from tests.support import survey_reference


def log_uniform(low, high):
    return st.floats(math.log(low), math.log(high)).map(math.exp)


SHAPE = log_uniform(0.001, 300) | st.floats(0.001, 300)


@pytest.fixture(scope="module")
def evaluate_op():
    """Values and gradients under numba, where a fall back to Python would be a warning."""
    functions = {}
    for op, count in ((log_g, 5), (risk_aversion, 2)):
        inputs = [pt.dscalar() for _ in range(count)]
        value = op(*inputs)
        functions[op] = pytensor.function(inputs, [value, *pt.grad(value, inputs)], mode="NUMBA")
    return lambda op, *values: np.array(functions[op](*values))


pytestmark = pytest.mark.filterwarnings("error:Numba will use object mode")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((1, 1, 1, 1, 0), -0.693147180560),
        ((4.7623, 8.5973, 0.7283, 3.6653, 0.01), -9.210160916938),
        ((8.7623, 14.5973, 10.7283, 93.6653, 0.01), -50.162321413644),
        ((14.7623, 8.5973, 0.7283, 103.6653, 0.01), -18.440539654340),
        ((4.7623, 18.5973, 100.7283, 3.6653, 0.01), -62.369638508242),
        ((0.3, 0.4, 0.2, 0.5, 0.05), 2.926929904799),
    ],
)
def test_log_g_and_its_oracle_match_reference_values(evaluate_op, arguments, expected):
    assert evaluate_op(log_g, *arguments)[0] == pytest.approx(expected, abs=1e-11)
    assert survey_reference.log_g(*arguments) == pytest.approx(expected, abs=1e-11)


@settings(max_examples=20)
@given(SHAPE, SHAPE, SHAPE, SHAPE, st.floats(0, 20) | log_uniform(1e-4, 1))
@example(0.001, 0.001, 0.001, 0.001, 0.0)
@example(300, 0.001, 0.001, 300, 20.0)
@example(0.001, 300, 300, 0.001, 0.0)
@example(300, 0.001, 300, 0.001, 0.0)
@example(300, 300, 300, 300, 20.0)
def test_log_g_matches_the_oracle(evaluate_op, a, b, c, d, e):
    expected = survey_reference.log_g(a, b, c, d, e)
    assert evaluate_op(log_g, a, b, c, d, e)[0] == pytest.approx(expected, abs=1e-9)


@given(SHAPE, SHAPE, SHAPE, SHAPE, st.floats(0.001, 20))
def test_log_g_gradient_matches_finite_differences(evaluate_op, a, b, c, d, e):
    point = np.array([a, b, c, d, e])
    steps = 1e-4 * np.diag(point)
    differences = [
        evaluate_op(log_g, *point + h)[0] - evaluate_op(log_g, *point - h)[0] for h in steps
    ]
    slopes = evaluate_op(log_g, *point)[1:]
    np.testing.assert_allclose(slopes * point, np.array(differences) / 2e-4, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    "arguments", [(0, 1, 1, 1, 0), (1, 1, 1, 1, -0.1), (1e300, 1, 1, 1, 1), (1, np.nan, 1, 1, 1)]
)
def test_log_g_is_nan_outside_its_domain(evaluate_op, arguments):
    assert np.isnan(evaluate_op(log_g, *arguments)).all()


@pytest.mark.parametrize(
    ("pi", "p", "expected"),
    [
        (0.5, 0.12, 5.749738537011),
        (0.4, 0.399999, 8.333337962989e-6),
        (0.9, 0.01, 230.2585092994),
        (0.3, 0.5, -1.694595720774),
        (0.1, 1e-8, 10536051.56578),
        *((x, x, 0) for x in (0, 0.3, 1)),
        (0.3, 0, np.inf),
        (1, 0.3, np.inf),
        (0, 0.3, -np.inf),
        (0.3, 1, -np.inf),
        (1.1, 0.3, np.nan),
        (0.3, -0.1, np.nan),
    ],
)
def test_z_matches_reference_values_and_limits(evaluate_op, pi, p, expected):
    actual = evaluate_op(risk_aversion, pi, p)[0]
    assert actual == pytest.approx(expected, rel=1e-9, abs=0, nan_ok=True)


@settings(max_examples=100)
@given(
    st.floats(0.001, 0.999) | log_uniform(1e-6, 0.5), st.floats(0, 1), st.booleans(), st.booleans()
)
@example(0.999, 0.0, True, False)
@example(0.999, 0.0, False, False)
def test_z_matches_oracle_from_diagonal_to_zero_price(evaluate_op, pi, position, near, seeker):
    min_distance = 1e-9 if near else 1e-12
    distance = min_distance * (0.9 * pi / min_distance) ** position
    p = pi - distance if near else distance
    pi, p = (1 - pi, 1 - p) if seeker else (pi, p)
    assert evaluate_op(risk_aversion, pi, p)[0] == pytest.approx(
        survey_reference.solve_z(pi, p), rel=1e-9, abs=0
    )


@pytest.mark.parametrize(
    ("op", "arguments"),
    [
        (log_g, ([[4.7], [0.3]], 8.6, [0.7, 40, 0.05], 3.7, 0.1)),
        (risk_aversion, ([[0.4], [0.9]], [0.02, 0.399, 0.4, 0.7])),
    ],
)
def test_gradients_of_broadcast_arguments_pass_verify_grad(op, arguments):
    arrays = [np.array(argument) for argument in arguments]
    assert op(*arrays).eval(mode=INTERPRETED).shape == np.broadcast(*arrays).shape
    verify_grad(op, arrays, rng=np.random.default_rng(1), mode=INTERPRETED)


def test_importing_the_package_does_not_import_pytensor():
    script = "import sys, custom_ops, ppl_models.readers.survey; print('pytensor' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
