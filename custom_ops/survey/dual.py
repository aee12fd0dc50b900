"""Dual numbers with five derivatives, for forward-mode differentiation of a kernel."""

import math
import operator
from typing import Any, NamedTuple

from numba import types
from numba.extending import overload

from custom_ops.jit.native import jit_kernel

_OPTIONS = {"error_model": "numpy", "forceinline": True}


class Dual(NamedTuple):
    """Supports `+`, `*`, `/` and `compute_log` in a kernel. A float must be the right operand."""

    value: float
    by_a: float
    by_b: float
    by_c: float
    by_d: float
    by_e: float


@jit_kernel
def seed_duals(a: float, b: float, c: float, d: float, e: float) -> tuple[Dual, ...]:
    """Return the five arguments as `Dual`s, each with a derivative of 1 by itself."""
    return (
        Dual(a, 1.0, 0.0, 0.0, 0.0, 0.0),
        Dual(b, 0.0, 1.0, 0.0, 0.0, 0.0),
        Dual(c, 0.0, 0.0, 1.0, 0.0, 0.0),
        Dual(d, 0.0, 0.0, 0.0, 1.0, 0.0),
        Dual(e, 0.0, 0.0, 0.0, 0.0, 1.0),
    )


def get_value(x: Any) -> float:
    """Return the value of a float or a `Dual`."""
    return x.value if isinstance(x, Dual) else x


def compute_log(x: Any) -> Any:
    """Return the logarithm of a float, or in a kernel of a `Dual`."""
    return math.log(x)


@jit_kernel
def _apply_chain_rule(value: float, by_x: float, x: Dual, by_y: float, y: Dual) -> Dual:
    return Dual(
        value,
        by_x * x.by_a + by_y * y.by_a,
        by_x * x.by_b + by_y * y.by_b,
        by_x * x.by_c + by_y * y.by_c,
        by_x * x.by_d + by_y * y.by_d,
        by_x * x.by_e + by_y * y.by_e,
    )


def _is_dual(numba_type: Any) -> bool:
    return isinstance(numba_type, types.BaseNamedTuple) and numba_type.instance_class is Dual


@overload(get_value, jit_options=_OPTIONS, strict=False)
def _overload_get_value(x: Any) -> Any:
    return (lambda x: x.value) if _is_dual(x) else (lambda x: x)


@overload(compute_log, jit_options=_OPTIONS, strict=False)
def _overload_log(x: Any) -> Any:
    if _is_dual(x):
        return lambda x: _apply_chain_rule(math.log(x.value), 1 / x.value, x, 0.0, x)
    return lambda x: math.log(x)


@overload(operator.add, jit_options=_OPTIONS, strict=False)
def _overload_add(x: Any, y: Any) -> Any:
    if not _is_dual(x):
        return None
    if _is_dual(y):
        return lambda x, y: _apply_chain_rule(x.value + y.value, 1.0, x, 1.0, y)
    return lambda x, y: Dual(x.value + y, x.by_a, x.by_b, x.by_c, x.by_d, x.by_e)


@overload(operator.mul, jit_options=_OPTIONS, strict=False)
def _overload_multiply(x: Any, y: Any) -> Any:
    if not _is_dual(x):
        return None
    if _is_dual(y):
        return lambda x, y: _apply_chain_rule(x.value * y.value, y.value, x, x.value, y)
    return lambda x, y: _apply_chain_rule(x.value * y, y, x, 0.0, x)


@overload(operator.truediv, jit_options=_OPTIONS, strict=False)
def _overload_divide(x: Any, y: Any) -> Any:
    def divide_duals(x: Any, y: Any) -> Dual:
        value = x.value / y.value
        return _apply_chain_rule(value, 1 / y.value, x, -value / y.value, y)

    return divide_duals if _is_dual(x) and _is_dual(y) else None
