"""A numba type for `LANE_COUNT` floats that are computed together, in SIMD registers.

Lanes support arithmetic with each other and with scalars, `abs`, and the functions of this module.
`view_lanes` reads the last axis of an array as lanes. Everything here works in jitted code only.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from custom_ops.jit import simd
from custom_ops.jit.simd import Value

LANE_COUNT = 8

# For annotations. mypy cannot follow numba's types.
type Lanes = Any
type LanesArray = Any


class LanesType(types.Type):
    def __init__(self, dtype: types.Float) -> None:
        self.dtype = dtype
        super().__init__(name=f"lanes({dtype})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: LanesType) -> None:
        element_type = manager.lookup(lanes_type.dtype).get_value_type()
        super().__init__(manager, lanes_type, ir.VectorType(element_type, LANE_COUNT))


def convert_value(context: Any, builder: Any, ir_value: Any, source: Any, target: Any) -> Value:
    """Convert a scalar or lanes of the numba type `source` to the type `target`."""
    target_type = context.get_value_type(target)
    if not isinstance(target, LanesType):
        return Value(builder, context.cast(builder, ir_value, source, target))
    if not isinstance(source, LanesType):
        scalar = context.cast(builder, ir_value, source, target.dtype)
        return Value(builder, pack_lanes(builder, target_type, [scalar] * LANE_COUNT))
    resize = builder.fpext if source.dtype.bitwidth < target.dtype.bitwidth else builder.fptrunc
    return Value(builder, ir_value if source == target else resize(ir_value, target_type))


def pack_lanes(builder: Any, vector_type: Any, scalars: list[Any]) -> Any:
    vector = ir.Constant(vector_type, ir.Undefined)
    for index, scalar in enumerate(scalars):
        vector = builder.insert_element(vector, scalar, ir.IntType(32)(index))
    return vector


def unpack_lanes(builder: Any, vector: Any) -> list[Any]:
    return [builder.extract_element(vector, ir.IntType(32)(index)) for index in range(LANE_COUNT)]


def _find_lanes_type(*operand_types: Any) -> LanesType | None:
    """The result type of an operation on lanes of one type, and any scalars."""
    lanes_types = {operand for operand in operand_types if not isinstance(operand, types.Number)}
    result = lanes_types.pop() if len(lanes_types) == 1 else None
    return result if isinstance(result, LanesType) else None


def _create_lowering(emit: Callable[..., Value]) -> Callable[..., Any]:
    def lower_operation(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = (
            convert_value(context, builder, argument, source, signature.return_type)
            for argument, source in zip(arguments, signature.args, strict=True)
        )
        return emit(*operands).ir_value

    return lower_operation


def _register_binary_operator(function: Any, emit: Callable[[Any, Any], Value]) -> None:
    type_callable(function)(lambda _context: lambda left, right: _find_lanes_type(left, right))
    for operands in (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType):
        lower_builtin(function, *operands)(_create_lowering(emit))


def _register_unary_operator(function: Any) -> None:
    type_callable(function)(lambda _context: lambda operand: _find_lanes_type(operand))
    lower_builtin(function, LanesType)(_create_lowering(function))


for _name in ("add", "sub", "mul", "truediv"):
    _register_binary_operator(getattr(operator, _name), getattr(operator, _name))
    _register_binary_operator(getattr(operator, f"i{_name}"), getattr(operator, _name))
_register_unary_operator(operator.neg)
_register_unary_operator(abs)


def _create_signature(emit: Callable[..., Value], *operand_types: Any) -> tuple[Any, Any]:
    """Lanes if any operand is lanes, and otherwise a float64."""
    result_type = _find_lanes_type(*operand_types) or types.float64
    return result_type(*operand_types), _create_lowering(emit)


@intrinsic
def compute_exp(_context: Any, x: Any) -> Any:
    return _create_signature(simd.emit_exp, x)


@intrinsic
def compute_log(_context: Any, x: Any) -> Any:
    return _create_signature(simd.emit_log, x)


@intrinsic
def compute_sqrt(_context: Any, x: Any) -> Any:
    return _create_signature(simd.emit_sqrt, x)


@intrinsic
def compute_maximum(_context: Any, first: Any, second: Any) -> Any:
    """The larger operand in each lane, or NaN where `first` is NaN."""
    return _create_signature(simd.emit_maximum, first, second)


@intrinsic
def compute_minimum(_context: Any, first: Any, second: Any) -> Any:
    """The smaller operand in each lane, or NaN where `first` is NaN."""
    return _create_signature(simd.emit_minimum, first, second)


@intrinsic
def multiply_add(_context: Any, a: Any, b: Any, c: Any) -> Any:
    """a b + c."""
    return _create_signature(simd.emit_multiply_add, a, b, c)


@intrinsic
def select_less(_context: Any, left: Any, right: Any, if_less: Any, otherwise: Any) -> Any:
    """`np.where(left < right, if_less, otherwise)`."""
    return _create_signature(
        lambda a, b, c, d: simd.emit_select(a < b, c, d), left, right, if_less, otherwise
    )


@intrinsic
def convert_to_lanes(_context: Any, value: Any, dtype: Any) -> Any:
    """Broadcast a scalar to lanes of `dtype`, or change the precision of lanes."""
    target = LanesType(dtype.dtype)

    def lower_conversion(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return convert_value(context, builder, arguments[0], value, target).ir_value

    return target(value, dtype), lower_conversion


def _create_reduction(emit: Callable[[Value, Value], Value], lanes: Any) -> tuple[Any, Any]:
    def lower_reduction(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        values = [Value(builder, scalar) for scalar in unpack_lanes(builder, arguments[0])]
        pairs = map(emit, values[: LANE_COUNT // 2], values[LANE_COUNT // 2 :], strict=True)
        return reduce(emit, pairs).ir_value

    return lanes.dtype(lanes), lower_reduction


@intrinsic
def reduce_sum(_context: Any, lanes: Any) -> Any:
    return _create_reduction(operator.add, lanes)


@intrinsic
def reduce_maximum(_context: Any, lanes: Any) -> Any:
    return _create_reduction(simd.emit_maximum, lanes)


@intrinsic
def view_lanes(_context: Any, array: Any) -> Any:
    """View a C-contiguous `(..., n * LANE_COUNT)` array of floats as `(..., n)` lanes."""
    if array.layout != "C":
        return None
    view_type = types.Array(LanesType(array.dtype), array.ndim, "C", aligned=False)

    def lower_view(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        source = context.make_array(array)(context, builder, arguments[0])
        view = context.make_array(view_type)(context, builder)
        *shape, length = cgutils.unpack_tuple(builder, source.shape)
        *strides, stride = cgutils.unpack_tuple(builder, source.strides)
        item_size = builder.mul(stride, stride.type(LANE_COUNT))
        context.populate_array(
            view,
            data=builder.bitcast(source.data, view.data.type),
            shape=[*shape, builder.udiv(length, length.type(LANE_COUNT))],
            strides=[*strides, item_size],
            itemsize=item_size,
            meminfo=None,
        )
        return view._getvalue()

    return view_type(array), lower_view
