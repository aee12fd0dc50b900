"""Compile numba functions once per machine, and call them by address.

A caller that holds only an address does not depend on the code behind it, so one cached
sampler serves every theory and prior.
"""

import hashlib
import inspect
import sys
import threading
from collections.abc import Callable
from functools import wraps
from types import FunctionType, ModuleType
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from pytensor.link.numba.cache import CACHED_SRC_FUNCTIONS, compile_numba_function_src

from custom_ops.jit.cache import get_source_hash, prepare_cache_entry

type Decorator = Callable[[Callable[..., Any]], Any]

_GRAPH_LOCK = threading.RLock()


def _create_decorator(**options: Any) -> Decorator:
    # No fastmath: cached code is optimised once more than fresh code, and would round otherwise.
    wrapper_options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return numba.njit(error_model="numpy", **wrapper_options, **options)


# Without numba's runtime a kernel skips its atomic reference counts, and cannot allocate arrays.
jit_kernel = _create_decorator(_nrt=False)
jit_inline = _create_decorator(_nrt=False, forceinline=True)
# Only a function that counts references may return a view.
jit_view = _create_decorator(_nrt=True, forceinline=True)


def synchronize_calls[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Serialise calls of `function`: building or running a PyTensor graph is not thread-safe."""

    @wraps(function)
    def call_with_lock(*arguments: P.args, **options: P.kwargs) -> R:
        with _GRAPH_LOCK:
            return function(*arguments, **options)

    return call_with_lock


def compute_fingerprint(*parts: str | ModuleType) -> str:
    """Hash strings, and modules' source as imported. numba's key misses edits to a callee."""
    parts = (*parts, sys.modules[__name__])
    texts = [part if isinstance(part, str) else get_source_hash(part) for part in parts]
    return hashlib.sha256(repr(texts).encode()).hexdigest()


def _attach_cache_key(function: Any, key: str) -> Callable[..., Any]:
    """Return a kernel's function, whose machine code numba stores in PyTensor's cache at `key`."""
    source = function.py_func
    if not source.__closure__:
        copy = FunctionType(source.__code__, source.__globals__)
        CACHED_SRC_FUNCTIONS[copy] = key
        return copy
    # numba's key would include the closure's cells, which differ in each process.
    name, arguments = source.__name__, ", ".join(inspect.signature(source).parameters)
    wrapper = f"def {name}({arguments}): return function({arguments})"
    scope = {"function": numba.njit(inline="always")(source), "__name__": __name__}
    return compile_numba_function_src(wrapper, name, scope, cache_key=key)


def compile_entry_point(function: Any, key: str) -> Any:
    """Make a kernel callable from Python, cached on disk and free of the interpreter lock."""
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return numba.njit(cache=prepare_cache_entry(key), **options)(_attach_cache_key(function, key))


def compile_callback(function: Any, signature: Any, key: str) -> Any:
    """Compile a kernel for calls by address. `address` is valid while the result is referenced.

    numba optimises a callee again in each caller. A caller by address does not pay for that.
    """
    options = {"cache": prepare_cache_entry(key), "error_model": "numpy", "_nrt": False}
    return numba.cfunc(signature, **options)(_attach_cache_key(function, key))


def _emit_call(builder: Any, return_type: Any, address: Any, arguments: Any) -> Any:
    values = cgutils.unpack_tuple(builder, arguments, len(arguments.type))
    prototype = ir.FunctionType(return_type, [value.type for value in values])
    return builder.call(builder.inttoptr(address, prototype.as_pointer()), values)


@intrinsic
def call_address(_context: Any, address: Any, arguments: Any) -> Any:
    """Call the `compile_callback` at `address`, which returns a float, with `arguments`."""

    def generate_code(_target: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return _emit_call(builder, ir.DoubleType(), *values)

    return types.float64(address, arguments), generate_code


@intrinsic
def call_procedure(_context: Any, address: Any, arguments: Any) -> Any:
    """The same as `call_address`, for a callback that returns None."""

    def generate_code(target: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return _emit_call(builder, target.get_value_type(types.none), *values)

    return types.none(address, arguments), generate_code


@intrinsic
def get_record_address(_context: Any, record: Any) -> Any:
    """Return the address of an element of a structured array."""

    def generate_code(target: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.ptrtoint(values[0], target.get_value_type(types.intp))

    return types.intp(record), generate_code


@intrinsic
def _cast_to_pointer(_context: Any, address: Any) -> Any:
    def generate_code(target: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], target.get_value_type(types.voidptr))

    return types.voidptr(address), generate_code


@jit_view
def view_address(address: int, shape: Any, dtype: Any) -> Any:
    """Return a C-ordered array view of the memory at `address`."""
    return numba.carray(_cast_to_pointer(address), shape, dtype)
