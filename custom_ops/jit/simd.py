"""Arithmetic and special functions that emit LLVM instructions, for scalars or SIMD vectors.

The special functions are polynomials, because the C library's take one scalar at a time. Nothing
uses fast-math flags, so cached and newly compiled code round identically.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.polynomial import Polynomial, chebyshev
from scipy import special

type Operand = Value | float


@dataclass(frozen=True)
class Value:
    """An LLVM value of floats, or of booleans as a mask. Its operators emit instructions."""

    builder: ir.IRBuilder
    ir_value: Any

    @property
    def is_mask(self) -> bool:
        return self._element_type == ir.IntType(1)

    @property
    def float_info(self) -> np.finfo[Any]:
        return np.finfo(np.float32 if self._element_type == ir.FloatType() else np.float64)

    @property
    def _element_type(self) -> Any:
        return getattr(self.ir_value.type, "element", self.ir_value.type)

    def broadcast(self, operand: Operand) -> Value:
        """Return `operand`, a Python number or a `Value`, with this value's type."""
        if isinstance(operand, Value):
            return operand
        return Value(self.builder, _create_constant(self.ir_value.type, float(operand)))

    def emit_instruction(self, name: str, *operands: Operand) -> Value:
        """Emit the `IRBuilder` instruction `name` on `operands`."""
        values = (self.broadcast(operand).ir_value for operand in operands)
        return Value(self.builder, getattr(self.builder, name)(*values))

    def call_intrinsic(self, name: str, *operands: Operand) -> Value:
        """Call `llvm.<name>` on `operands`."""
        value_type = self.ir_value.type
        lane_prefix = f"v{value_type.count}" if isinstance(value_type, ir.VectorType) else ""
        function = cgutils.get_or_insert_function(
            self.builder.module,
            ir.FunctionType(value_type, [value_type] * len(operands)),
            f"llvm.{name}.{lane_prefix}f{self.float_info.bits}",
        )
        arguments = [self.broadcast(operand).ir_value for operand in operands]
        return Value(self.builder, self.builder.call(function, arguments))

    def compare_with(self, symbol: str, other: Operand) -> Value:
        """Return the mask of `self <symbol> other`. As in NumPy, only != holds for NaN."""
        compare = self.builder.fcmp_unordered if symbol == "!=" else self.builder.fcmp_ordered
        return Value(self.builder, compare(symbol, self.ir_value, self.broadcast(other).ir_value))

    def transform_bits(self, *steps: tuple[str, int]) -> Value:
        """Apply integer instructions, each with a constant operand, to the floats' bits."""
        integer_type = ir.IntType(self.float_info.bits)
        if isinstance(self.ir_value.type, ir.VectorType):
            integer_type = ir.VectorType(integer_type, self.ir_value.type.count)
        bits = self.builder.bitcast(self.ir_value, integer_type)
        for name, operand in steps:
            bits = getattr(self.builder, name)(bits, _create_constant(integer_type, operand))
        return Value(self.builder, self.builder.bitcast(bits, self.ir_value.type))

    def __add__(self, other: Operand) -> Value:
        return self.emit_instruction("fadd", self, other)

    def __sub__(self, other: Operand) -> Value:
        return self.emit_instruction("fsub", self, other)

    def __rsub__(self, other: Operand) -> Value:
        return self.emit_instruction("fsub", other, self)

    def __mul__(self, other: Operand) -> Value:
        return self.emit_instruction("fmul", self, other)

    def __truediv__(self, other: Operand) -> Value:
        return self.emit_instruction("fdiv", self, other)

    def __rtruediv__(self, other: Operand) -> Value:
        return self.emit_instruction("fdiv", other, self)

    def __neg__(self) -> Value:
        return self.emit_instruction("fneg", self)

    def __abs__(self) -> Value:
        return self.call_intrinsic("fabs", self)

    def __lt__(self, other: Operand) -> Value:
        return self.compare_with("<", other)

    def __gt__(self, other: Operand) -> Value:
        return self.compare_with(">", other)


def _create_constant(value_type: Any, number: float) -> ir.Constant:
    is_vector = isinstance(value_type, ir.VectorType)
    return ir.Constant(value_type, [number] * value_type.count if is_vector else number)


def emit_select(mask: Value, if_true: Operand, if_false: Operand) -> Value:
    """Emit `np.where`. At least one of the branches must be a `Value`."""
    template = if_true if isinstance(if_true, Value) else if_false
    assert isinstance(template, Value)
    return template.emit_instruction("select", mask, if_true, if_false)


def emit_maximum(first: Value, second: Operand) -> Value:
    """Emit the larger operand, or NaN if `first` is NaN."""
    return emit_select(first < second, second, first)


def emit_minimum(first: Value, second: Operand) -> Value:
    """Emit the smaller operand, or NaN if `first` is NaN."""
    return emit_select(first > second, second, first)


def emit_multiply_add(a: Value, b: Operand, c: Operand) -> Value:
    """Emit a b + c, as one instruction where the processor has it."""
    return a.call_intrinsic("fmuladd", a, b, c)


def emit_sqrt(x: Value) -> Value:
    return x.call_intrinsic("sqrt", x)


def _emit_polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    """The coefficients start with the constant, and their count is even."""
    # Evaluating even and odd terms separately halves the chain of dependent instructions.
    square, even, odd = x * x, x.broadcast(coefficients[-2]), x.broadcast(coefficients[-1])
    for index in range(len(coefficients) - 4, -1, -2):
        even = emit_multiply_add(even, square, coefficients[index])
        odd = emit_multiply_add(odd, square, coefficients[index + 1])
    return emit_multiply_add(odd, x, even)


@cache
def _fit_exp_coefficients(bit_count: int) -> list[float]:
    """Of 1 + r q(r), with q fitted for |r| <= log(2) / 2. So e^0 is exactly 1."""
    limit, degree = math.log(2) / 2, 4 if bit_count == 32 else 8
    fitted = chebyshev.Chebyshev.interpolate(special.exprel, degree, [-limit, limit])
    return [1.0, *fitted.convert(kind=Polynomial).coef]


@cache
def _fit_erfcx_coefficients() -> list[float]:
    """Of erfcx(x) (x + 3), as a function of y = (x - 3) / (x + 3)."""

    def evaluate_scaled(y: Any) -> Any:
        return special.erfcx(3 * (1 + y) / (1 - y)) * 6 / (1 - y)

    return chebyshev.cheb2poly(chebyshev.chebinterpolate(evaluate_scaled, 19)).tolist()


def emit_exp(x: Value) -> Value:
    """Emit e^x, to a relative error of 2e-13 in float64. Subnormal results are 0."""
    info, log_two = x.float_info, math.log(2)
    bias = info.maxexp - 1
    x = emit_minimum(emit_maximum(x, -bias * log_two), (bias + 1) * log_two)
    # Adding this rounds to an integer and leaves it, biased as an exponent, in the lowest bits.
    rounder = 1.5 * 2**info.nmant + bias
    shifted = emit_multiply_add(x, 1 / log_two, rounder)
    remainder = emit_multiply_add(shifted - rounder, -log_two, x)
    power_of_two = shifted.transform_bits(("shl", info.nmant))
    return _emit_polynomial(remainder, _fit_exp_coefficients(info.bits)) * power_of_two


def emit_sigmoid(x: Value) -> Value:
    return 1.0 / (emit_exp(-x) + 1.0)


def emit_log(x: Value) -> Value:
    """Emit the natural logarithm, to a relative error of 1e-15 in float64."""
    info = x.float_info
    constants = np.array([1, 0.5**0.5, 2**info.nmant], info.dtype)
    one_bits, root_half_bits, integer_bits = constants.view(f"i{info.bits // 8}").tolist()
    is_subnormal, shift = x < float(info.smallest_normal), info.nmant + 2
    # x is a power of two times a mantissa between the square roots of 1/2 and 2.
    offset = emit_select(is_subnormal, x * 2.0**shift, x).transform_bits(
        ("add", one_bits - root_half_bits)
    )
    mantissa = offset.transform_bits(("and_", 2**info.nmant - 1), ("add", root_half_bits))
    exponent = offset.transform_bits(("lshr", info.nmant), ("or_", integer_bits))
    exponent -= 2.0**info.nmant + info.maxexp - 1
    exponent = emit_select(is_subnormal, exponent - shift, exponent)
    ratio = (mantissa - 1) / (mantissa + 1)
    atanh_coefficients = [2 / (2 * power + 1) for power in range(4 if info.bits == 32 else 10)]
    series = ratio * _emit_polynomial(ratio * ratio, atanh_coefficients)
    result = emit_select(x < np.inf, emit_multiply_add(exponent, math.log(2), series), x)
    at_edge = emit_select(x.compare_with("==", 0), -np.inf, x.broadcast(np.nan))
    return emit_select(x > 0, result, at_edge)


def emit_erfcx(x: Value) -> Value:
    """Emit exp(x^2) erfc(x), to a relative error of 1e-12 in float64."""
    inverse = 1 / (abs(x) + 3)
    result = inverse * _emit_polynomial(1 - inverse * 6, _fit_erfcx_coefficients())
    return emit_select(x < 0, emit_exp(x * x) * 2 - result, result)
