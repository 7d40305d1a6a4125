"""`jit`, `njit`, and the names that code under them takes from Numba."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Type, is_literal, type_of
from ssagraph.ops.pointwise import cast
from ssagraph.support import signatures
from ssagraph.trace.arrays.handles import Array, Scalar, wrap
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.flow.iteration import range_
from ssagraph.trace.language.calls import call
from ssagraph.trace.objects.typing import DType
from ssagraph.trace.rules import IMPORTS, Rule, implements
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.operands import operand

_numba = importlib.import_module("numba")
_types = _numba.types
_typed = importlib.import_module("numba.typed")
_Dispatcher = importlib.import_module("numba.core.registry").CPUDispatcher


def _dispatcher(read: int, name: str | None) -> object:
    dispatcher = current_trace().guards.examples[read]
    function = CURRENT_OUTSIDE.get().fetch(read, getattr, "py_func", name)
    if dispatcher._can_compile:
        return function
    CURRENT_OUTSIDE.get().pin(read)
    return Rule(dispatcher.__name__, functools.partial(_call_declared, dispatcher, function))


def _call_declared(dispatcher: Any, function: object, /, *args: object, **kwargs: object) -> object:
    """Numba converts the scalars that go in and out to the types of the nearest declared signature."""
    bound = signatures.signature(dispatcher.py_func).bind(*args, **kwargs)
    given = [bound.arguments.get(name) for name in bound.signature.parameters]
    declared = min(dispatcher.nopython_signatures, key=lambda each: _distance(given, each.args))
    for name, type_ in zip(bound.signature.parameters, declared.args, strict=True):
        if name in bound.arguments:
            bound.arguments[name] = _converted(bound.arguments[name], type_)
    return _converted(call(function, *bound.args, **bound.kwargs), declared.return_type)


def _distance(given: Sequence[object], declared: Sequence[Any]) -> list[int]:
    """How many of the conversions are impossible, how many unsafe, and how many needed at all."""
    counts = [0, 0, 0]
    for x, type_ in zip(given, declared, strict=True):
        if isinstance(x, (Array, Scalar)) or is_literal(x):
            own, dtype = type_of(operand(x)), _dtype(getattr(type_, "dtype", type_))
            differs = own.dtype != dtype
            counts[0] += own.rank != getattr(type_, "ndim", 0) or (differs and own.rank > 0)
            counts[1] += dtype is None or not np.can_cast(own.dtype, dtype)
            counts[2] += differs
    return counts


def _dtype(type_: object) -> DType | None:
    return np.dtype(str(type_)) if isinstance(type_, (_types.Number, _types.Boolean)) else None


def _converted(x: object, type_: Any) -> object:
    if isinstance(x, tuple) and isinstance(type_, (_types.Tuple, _types.UniTuple)):
        return tuple(map(_converted, x, type_.types))
    if (dtype := _dtype(type_)) is None or not (isinstance(x, Scalar) or is_literal(x)):
        return x
    value = x.read() if isinstance(x, Scalar) else x
    return x if is_literal(x) and type_of(x).dtype == dtype else wrap(cast(value, to=Type(dtype)))


@implements(_numba.jit, _numba.njit)
def jit(function: object = None, /, **options: object) -> object:
    """Inside a trace, everything is compiled anyway."""
    if function is None:
        return Rule("numba.jit", jit)
    if isinstance(function, (str, list)):
        raise CompileError("declaring a signature here is not supported", "Define the function outside.")
    return function


def _scalar_type(read: int, _: str | None) -> Callable[..., object]:
    """`numba.float64` is both a dtype and a conversion, as NumPy's is."""
    scalar_type: Callable[..., object] = np.dtype(str(CURRENT_OUTSIDE.get().pin(read))).type
    return scalar_type


def _typed_list(read: int, name: str | None) -> object:
    items = list(CURRENT_OUTSIDE.get().fetch(read, _items, None, name))
    current_trace().freeze(items)
    return items


def _items(typed: Any, _: None) -> tuple[object, ...]:
    return tuple(typed)


IMPORTS[_Dispatcher] = _dispatcher
IMPORTS[_types.Number] = IMPORTS[_types.Boolean] = _scalar_type
IMPORTS[_typed.List] = _typed_list
implements(_numba.prange)(range_)
implements(_numba.literal_unroll, _numba.literally)(lambda x: x)
implements(_typed.List)(lambda items=(): call(list, items))
