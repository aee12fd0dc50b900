import numba
import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest

from custom_ops.jit.formula import INTERPRETED, compile_formula
from custom_ops.jit.lanes import view_lanes
from custom_ops.jit.native import compile_entry_point, jit_kernel

A, X = pt.dscalars("a", "x")
EDGE_VALUES = [0, 1, -1, 2, -3, 1e-9, np.inf, np.nan]


def evaluate_in_lanes(outputs, values, x=3.0, dtype=np.float64):
    formula = compile_formula(outputs, [A], [X])
    evaluate = formula.evaluate

    @numba.njit(error_model="numpy")
    def fill_results(values, features, results):
        for block, lanes in enumerate(view_lanes(values)):
            for index, output in enumerate(evaluate((lanes,), features, 0)):
                view_lanes(results)[index, block] = output

    results = np.empty((len(outputs), len(values)), dtype)
    fill_results(np.asarray(values, dtype), formula.compute_features(x), results)
    return results


def evaluate_in_pytensor(outputs, values, x=3.0):
    columns = pytensor.graph.vectorize_graph(outputs, {A: pt.as_tensor(np.asarray(values, float))})
    with np.errstate(all="ignore"):
        results = pytensor.function([X], columns, mode=INTERPRETED, on_unused_input="ignore")(x)
    return np.array(results, dtype=float)


@pytest.mark.parametrize(("dtype", "limit", "tolerance"), [("f8", 700, 1e-12), ("f4", 85, 3e-6)])
def test_exp_and_log_are_accurate_over_the_whole_range(dtype, limit, tolerance):
    exponents = np.random.default_rng(0).uniform(-limit, limit, 40_000)
    values = np.r_[exponents, np.exp(exponents), np.finfo(dtype).smallest_subnormal, [0] * 7]
    outputs, values = [pt.exp(A), pt.log(A)], values.astype(dtype)
    expected = evaluate_in_pytensor(outputs, values)
    is_in_range = np.array([values < limit, np.ones(len(values), bool)])
    actual = evaluate_in_lanes(outputs, values, dtype=dtype)
    np.testing.assert_allclose(actual[is_in_range], expected[is_in_range], rtol=tolerance)


def test_operations_match_pytensor():
    outputs = [
        *(function(A) for function in (pt.exp, pt.sigmoid, pt.erfcx, pt.log1p, pt.expm1, pt.tanh)),
        *(function(A) for function in (pt.softplus, pt.sign, pt.sqrt, pt.arctan, pt.isnan)),
        *(X**A, (-X) ** A, (X - 3) ** A, A**X, A**2, A**0.5, pt.maximum(A, X), pt.minimum(X, A)),
        *(pt.clip(A, -1, X), pt.switch(A, X, 0), (A > 0) & ~(A > X), (A > 0) * 2 + (A > X)),
        (A > 0) + (A > X),
    ]
    values = np.r_[np.random.default_rng(0).uniform(-8, 8, 800), EDGE_VALUES]
    expected = evaluate_in_pytensor(outputs, values)
    for index, actual in enumerate(evaluate_in_lanes(outputs, values)):
        np.testing.assert_allclose(actual, expected[index], rtol=1e-10, err_msg=str(index))


def evaluate_cached(formula, argument, *data):
    evaluate = formula.evaluate

    @jit_kernel
    def evaluate_first_row(argument, features):
        return evaluate((argument,), features, 0)[0]

    features = formula.compute_features(*data)
    return compile_entry_point(evaluate_first_row, formula.key)(argument, features)


def test_compile_formula_precomputes_data_only_parts():
    formula = compile_formula([pt.exp(A * pt.log(X))], [A], [X])
    np.testing.assert_allclose(formula.compute_features([1, 8]), [[0, np.log(8)]])
    assert evaluate_cached(formula, 1 / 3, 8) == pytest.approx(2)


def test_formula_key_changes_with_expression():
    expressions = A + X, A - X, A + 2, A + 2.5
    results = [evaluate_cached(compile_formula([e], [A], [X]), 2.0, 3) for e in expressions]
    assert results == [5, -1, 4, 4.5]


def test_compile_formula_rejects_reduction():
    with pytest.raises(NotImplementedError, match="element by element"):
        compile_formula([pt.stack([A, A]).sum()], [A], [])
