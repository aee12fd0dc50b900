"""Cached compilation of the kernels of g and z, and their wrappers for NumPy arrays."""

import inspect
import sys
from functools import cache
from typing import Any

import numpy as np
from numba import types
from numpy.typing import ArrayLike, NDArray

from custom_ops.jit.native import compile_entry_point, compute_fingerprint, jit_kernel
from custom_ops.survey import dual, normaliser, root

type FloatArray = NDArray[np.float64]


@cache
def compute_cache_key(function: Any) -> str:
    """Return the key of a kernel that calls only its own module and the kernels of g and z."""
    return compute_fingerprint(
        function.__name__, sys.modules[function.__module__], dual, normaliser, root
    )


@cache
def compile_kernel(function: Any) -> Any:
    """Make a kernel callable from Python. It must meet the condition of `compute_cache_key`."""
    return compile_entry_point(function, compute_cache_key(function))


@cache
def compile_scalar_kernel(function: Any) -> Any:
    """Compile a kernel of floats eagerly, so that it does not inherit a caller's `fastmath`."""
    dispatcher = compile_kernel(function)
    dispatcher.compile((types.float64,) * len(inspect.signature(function.py_func).parameters))
    dispatcher.disable_compile()
    return dispatcher


def stack_columns(*columns: ArrayLike) -> FloatArray:
    """Broadcast `columns` against each other, and stack them along a new last axis."""
    return np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=float)


def compute_log_g_and_means(parameters: FloatArray) -> FloatArray:
    """Return log g, E[pi] and E[p] as `(3, ...)`, for `(..., 5)` values of a to e."""
    rows = np.array(parameters, dtype=float, order="C").reshape(-1, 5)
    results = np.empty((3, len(rows)))
    compile_kernel(_fill_log_g_and_means)(rows, results)
    return results.reshape(3, *parameters.shape[:-1])


def compute_risk_aversion(pi: ArrayLike, p: ArrayLike) -> FloatArray:
    """Evaluate the Op `risk_aversion` on NumPy arrays."""
    pairs = stack_columns(pi, p)
    results = np.empty(pairs.shape[:-1])
    compile_kernel(_fill_z)(pairs.reshape(-1, 2), results.reshape(-1))
    return results


@jit_kernel
def _fill_log_g_and_means(rows: FloatArray, results: FloatArray) -> None:
    for i in range(len(rows)):
        a, b, c, d, e = rows[i, 0], rows[i, 1], rows[i, 2], rows[i, 3], rows[i, 4]
        results[0, i], premium = normaliser.compute_log_g_and_premium(a, b, c, d, e)
        results[1, i] = normaliser.compute_mean_belief(a, b, c, d, e, premium)
        results[2, i] = results[1, i] - premium


@jit_kernel
def _fill_z(pairs: FloatArray, results: FloatArray) -> None:
    for i in range(len(pairs)):
        results[i] = root.compute_z(pairs[i, 0], pairs[i, 1])
