"""Compile an elementwise PyTensor expression into an intrinsic for numba loops."""

import operator
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import numba
import numpy as np
import pytensor
import pytensor.scalar as ps
import pytensor.tensor as pt
from numba import types
from numba.extending import intrinsic
from numpy.typing import ArrayLike, NDArray
from pytensor.graph import Apply, Variable, vectorize_graph
from pytensor.graph.traversal import toposort
from pytensor.link.numba.dispatch import numba_funcify
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor.elemwise import Elemwise

from custom_ops.jit import expansions, lanes, simd
from custom_ops.jit.lanes import LanesType, convert_value, pack_lanes, unpack_lanes
from custom_ops.jit.native import compute_fingerprint, synchronize_calls
from custom_ops.jit.simd import Value

# For graphs that run once: NumPy is done before a compiler would have started.
INTERPRETED = pytensor.compile.Mode(linker="py", optimizer=None)

_COMPARISONS = {ps.LT: "<", ps.LE: "<=", ps.GT: ">", ps.GE: ">=", ps.EQ: "==", ps.NEQ: "!="}
_MASK_INSTRUCTIONS = {ps.AND: "and_", ps.OR: "or_", ps.XOR: "xor", ps.Invert: "not_"}
_FLOAT_EMITTERS: dict[type, Callable[..., Value]] = {
    ps.Add: lambda *terms: reduce(operator.add, terms),
    ps.Mul: lambda *factors: reduce(operator.mul, factors),
    ps.Sub: operator.sub,
    ps.TrueDiv: operator.truediv,
    ps.Neg: operator.neg,
    ps.Abs: abs,
    ps.Sqrt: simd.emit_sqrt,
    ps.Exp: simd.emit_exp,
    ps.Log: simd.emit_log,
    ps.Sigmoid: simd.emit_sigmoid,
    ps.Erfcx: simd.emit_erfcx,
    ps.Floor: lambda x: x.call_intrinsic("floor", x),
}


@dataclass(frozen=True)
class Formula:
    """An expression split into features, which depend on the data alone, and the rest.

    Attributes
    ----------
    evaluate
        An intrinsic, `(arguments, features, row) -> tuple of outputs`. `arguments` is a tuple or an
        array of floats or of lanes. The outputs have the same type.
    key
        A hash of everything that `evaluate` is made from.
    """

    evaluate: Any
    key: str
    n_features: int
    _feature_function: Callable[..., list[NDArray[Any]]]

    @synchronize_calls
    def compute_features(self, *data: ArrayLike) -> NDArray[np.float64]:
        """Return the data-only parts, such as log |x|, as a `(feature, row)` array."""
        columns = [np.atleast_1d(np.asarray(column, dtype=float)) for column in data]
        features = np.empty((self.n_features, len(columns[0]) if columns else 1))
        with np.errstate(all="ignore"):  # an unused branch of a switch may be undefined
            for feature, values in zip(features, self._feature_function(*columns), strict=True):
                feature[:] = values
        return features


class _Instruction(NamedTuple):
    """`source` is `argument`, `feature` or `constant` with a `payload`, or a node's scalar Op."""

    source: Any
    payload: Any
    input_dtypes: tuple[str, ...] = ()
    dtype: str = "float64"


def compile_formula(
    outputs: Sequence[Variable], arguments: Sequence[Variable], data: Sequence[Variable]
) -> Formula:
    """Compile scalar `outputs` of scalar `arguments`, which change often, and constant `data`."""
    program = [_Instruction("argument", index) for index in range(len(arguments))]
    registers = {argument: index for index, argument in enumerate(arguments)}
    variable_inputs, features = set(arguments), list[Variable]()

    def get_register(variable: Variable) -> int:
        if variable not in registers:
            if isinstance(variable, pt.TensorConstant):
                program.append(_Instruction("constant", float(variable.data.item())))
            else:
                program.append(_Instruction("feature", len(features)))
                features.append(variable)
            registers[variable] = len(program) - 1
        return registers[variable]

    def add_nodes(targets: Sequence[Variable], blockers: Sequence[Variable]) -> None:
        for node in toposort(targets, blockers=blockers):
            if variable_inputs.isdisjoint(node.inputs):
                continue
            if (equivalent := _expand_node(node)) is not None:
                add_nodes([equivalent], node.inputs)
                registers[node.outputs[0]] = get_register(equivalent)
            else:
                inputs = tuple(map(get_register, node.inputs))
                dtypes = tuple(variable.type.dtype for variable in node.inputs)
                program.append(_Instruction(node.op.scalar_op, inputs, dtypes, node.out.type.dtype))
                registers[node.outputs[0]] = len(program) - 1
            variable_inputs.add(node.outputs[0])

    add_nodes(outputs, [*arguments, *data])
    output_registers = [get_register(output) for output in outputs]
    listing = repr([[(str(step.source), *step[1:]) for step in program], output_registers])
    modules = expansions, lanes, simd, sys.modules[__name__]
    return Formula(
        evaluate=_create_intrinsic(program, output_registers),
        key=compute_fingerprint(listing, pytensor.__version__, *modules),
        n_features=len(features),
        _feature_function=_compile_features(features, data),
    )


def _expand_node(node: Apply) -> Variable | None:
    if isinstance(node.op, CheckAndRaise):
        return node.inputs[0]
    if not isinstance(node.op, Elemwise):
        raise NotImplementedError(f"{node.op} does not work element by element")
    return expansions.expand_operation(node)


def _compile_features(features: list[Variable], data: Sequence[Variable]) -> Any:
    columns = [pt.dvector() for _ in data]
    outputs = vectorize_graph(features, dict(zip(data, columns, strict=True))) if features else []
    return pytensor.function(columns, outputs, mode=INTERPRETED, on_unused_input="ignore")


def _create_intrinsic(program: list[_Instruction], output_registers: list[int]) -> Any:
    scalar_functions = {
        index: _create_scalar_function(step)
        for index, step in enumerate(program)
        if not isinstance(step.source, str) and not _is_vectorized(step)
    }

    @intrinsic
    def evaluate_formula(_context: Any, arguments: Any, features: Any, row: Any) -> Any:
        value_type = arguments.dtype
        result_type = types.Tuple([value_type] * len(output_registers))

        def lower_program(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            template = Value(builder, context.get_constant_undef(value_type))
            get_argument = context.get_function(operator.getitem, value_type(arguments, types.intp))
            index_type = types.UniTuple(types.uintp, 2)
            get_item = context.get_function(operator.getitem, features.dtype(features, index_type))
            row_index = context.cast(builder, values[2], row, types.uintp)
            registers: list[Value] = []
            for index, step in enumerate(program):
                if step.source == "argument":
                    position = context.get_constant(types.intp, step.payload)
                    result = Value(builder, get_argument(builder, [values[0], position]))
                elif step.source == "constant":
                    result = template.broadcast(step.payload)
                elif step.source == "feature":
                    indices = [row_index.type(step.payload), row_index]
                    item = get_item(
                        builder, [values[1], context.make_tuple(builder, index_type, indices)]
                    )
                    result = convert_value(context, builder, item, features.dtype, value_type)
                elif index in scalar_functions:
                    operands = [_to_float(registers[i], template) for i in step.payload]
                    result = _emit_scalar_calls(
                        context, scalar_functions[index], operands, value_type
                    )
                else:
                    result = _emit_operation(step, [registers[i] for i in step.payload], template)
                registers.append(result)
            results = [_to_float(registers[i], template).ir_value for i in output_registers]
            return context.make_tuple(builder, result_type, results)

        return result_type(arguments, features, row), lower_program

    return evaluate_formula


def _to_float(value: Value, template: Value) -> Value:
    return simd.emit_select(value, template.broadcast(1), 0) if value.is_mask else value


def _to_mask(value: Value) -> Value:
    return value if value.is_mask else value.compare_with("!=", 0)


def _is_vectorized(step: _Instruction) -> bool:
    kind = type(step.source)
    if kind in _MASK_INSTRUCTIONS:
        return step.dtype == "bool"
    return kind is ps.Switch or kind in _COMPARISONS or kind in _FLOAT_EMITTERS


def _emit_operation(step: _Instruction, operands: list[Value], template: Value) -> Value:
    kind, floats = type(step.source), map(partial(_to_float, template=template), operands)
    if kind in _MASK_INSTRUCTIONS:
        return template.emit_instruction(_MASK_INSTRUCTIONS[kind], *map(_to_mask, operands))
    if kind in _COMPARISONS:
        return next(floats).compare_with(_COMPARISONS[kind], next(floats))
    if kind is ps.Switch:
        return simd.emit_select(_to_mask(operands[0]), *list(floats)[1:])
    result = _FLOAT_EMITTERS[kind](*floats)
    # In PyTensor, as in NumPy, the sum of two booleans is a boolean.
    return _to_mask(result) if step.dtype == "bool" else result


def _create_scalar_function(step: _Instruction) -> Any:
    """PyTensor's numba implementation of an Op that has no vector form."""
    inputs = [ps.get_scalar_type(dtype)() for dtype in step.input_dtypes]
    with pytensor.config.change_flags(numba__fastmath=False):
        function = numba_funcify(step.source, node=step.source.make_node(*inputs))
    return function, [numba.from_dtype(np.dtype(dtype)) for dtype in step.input_dtypes]


def _emit_scalar_calls(
    context: Any, scalar_function: Any, operands: list[Value], value_type: Any
) -> Value:
    """Call a scalar function once for each lane."""
    (function, input_types), builder = scalar_function, operands[0].builder
    is_lanes = isinstance(value_type, LanesType)
    float_type = value_type.dtype if is_lanes else value_type
    function_type = context.typing_context.resolve_value_type(function)
    signature = function_type.get_call_type(context.typing_context, tuple(input_types), {})
    call_function = context.get_function(function_type, signature)
    results = []
    columns = [unpack_lanes(builder, x.ir_value) if is_lanes else [x.ir_value] for x in operands]
    for scalars in zip(*columns, strict=True):
        pairs = zip(scalars, signature.args, strict=True)
        result = call_function(
            builder, [context.cast(builder, x, float_type, to) for x, to in pairs]
        )
        results.append(context.cast(builder, result, signature.return_type, float_type))
    vector_type = operands[0].ir_value.type
    return Value(builder, pack_lanes(builder, vector_type, results) if is_lanes else results[0])
