"""Express PyTensor operations through those that have a vector form.

The expansions are PyTensor graphs, so their data-only parts become features: for `x ** alpha`,
log |x| is computed once.
"""

from collections.abc import Callable
from functools import reduce
from operator import mul

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph import Apply
from pytensor.tensor import TensorVariable

_MAX_UNROLLED_POWER = 4


def _expand_power(base: TensorVariable, exponent: TensorVariable) -> TensorVariable:
    if isinstance(exponent, pt.TensorConstant) and exponent.data.item() in range(
        1, _MAX_UNROLLED_POWER + 1
    ):
        return reduce(mul, [base] * int(exponent.data.item()))
    magnitude = pt.exp(exponent * pt.log(pt.abs(base)))
    remainder = exponent - 2 * pt.floor(exponent / 2)
    negative_sign = pt.switch(
        pt.eq(remainder, 1), -1.0, pt.switch(pt.gt(remainder, 0), np.nan, 1.0)
    )
    return pt.switch(
        pt.eq(exponent, 0), 1.0, pt.switch(pt.lt(base, 0), negative_sign, 1.0) * magnitude
    )


def _expand_log1p(x: TensorVariable) -> TensorVariable:
    """The correction term restores what rounding 1 + x lost."""
    rounded = 1 + x
    return pt.log(rounded) + pt.switch(pt.lt(pt.abs(x), 0.5), (x - (rounded - 1)) / rounded, 0.0)


def _expand_expm1(x: TensorVariable) -> TensorVariable:
    series = x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720))))))
    return pt.switch(pt.lt(pt.abs(x), 0.02), series, pt.exp(x) - 1)


def _expand_tanh(x: TensorVariable) -> TensorVariable:
    change = pt.expm1(-2 * pt.abs(x))
    return -pt.sign(x) * change / (2 + change)


_EXPANSIONS: dict[type, Callable[..., TensorVariable]] = {
    ps.Pow: _expand_power,
    ps.Log1p: _expand_log1p,
    ps.Expm1: _expand_expm1,
    ps.Tanh: _expand_tanh,
    ps.Softplus: lambda x: pt.maximum(x, 0) + pt.log1p(pt.exp(-pt.abs(x))),
    ps.Sqr: lambda x: x * x,
    ps.Reciprocal: lambda x: 1.0 / x,
    ps.Sign: lambda x: pt.switch(pt.gt(x, 0), 1.0, pt.switch(pt.lt(x, 0), -1.0, x)),
    ps.Maximum: lambda x, y: pt.switch(pt.gt(x, y) | pt.neq(x, x), x, y),
    ps.Minimum: lambda x, y: pt.switch(pt.lt(x, y) | pt.neq(x, x), x, y),
    ps.Clip: lambda x, low, high: pt.switch(pt.lt(x, low), low, pt.switch(pt.gt(x, high), high, x)),
    ps.Identity: lambda x: x,
    ps.Second: lambda _, x: x,
}


def expand_operation(node: Apply) -> TensorVariable | None:
    """Return a variable equal to the output of an `Elemwise` node, or None if there is no need."""
    kind = type(node.op.scalar_op)
    if kind is ps.Cast and node.out.type.dtype.startswith("float"):
        return node.inputs[0]
    return _EXPANSIONS[kind](*node.inputs) if kind in _EXPANSIONS else None
