"""`jit`, `njit`, and the names that code under them takes from Numba."""

from __future__ import annotations

import functools
import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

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

from .arithmetic import settled
from .dialect import Jitted, Options, is_users

_numba = importlib.import_module("numba")
_types = _numba.types
_typed = importlib.import_module("numba.typed")
_Dispatcher = importlib.import_module("numba.core.registry").CPUDispatcher


def _dispatcher(read: int, name: str | None) -> object:
    dispatcher = current_trace().guards.examples[read]
    function = CURRENT_OUTSIDE.get().fetch(read, getattr, "py_func", name)
    options = {**dispatcher.targetoptions, "locals": dispatcher.locals}
    current_trace().guards.read(read, _described, None, "Numba's options")
    if dispatcher._can_compile:
        return _jitted(function, options)
    CURRENT_OUTSIDE.get().pin(read)
    return _jitted(function, options, functools.partial(_call_declared, dispatcher))


def _described(dispatcher: Any, _: None) -> str:
    options = dispatcher.targetoptions
    is_open = dispatcher._can_compile and not dispatcher.locals and not options.get("forceobj")
    return f"{is_open} {options.get('error_model')} {bool(options.get('parallel'))}"


def _jitted(function: object, options: Mapping[str, Any], around: Callable[..., object] = call) -> object:
    if options.get("forceobj") or not is_users(function):
        return function
    if options.get("locals"):
        around = _refuse_locals
    may_raise = options.get("error_model", "python") == "python"
    return Jitted(function, Options(may_raise, bool(options.get("parallel"))), around)


def _refuse_locals(*_: object, **__: object) -> NoReturn:
    raise CompileError("Numba's option `locals` is not supported", "Convert the values as they are assigned.")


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
    value = operand(settled(x))
    return x if is_literal(x) and type_of(x).dtype == dtype else wrap(cast(value, to=Type(dtype)))


@implements(_numba.jit, _numba.njit)
def jit(function: object = None, /, **options: object) -> object:
    if function is None:
        return Rule("numba.jit", functools.partial(jit, **options))
    if isinstance(function, (str, list)):
        raise CompileError("declaring a signature here is not supported", "Define the function outside.")
    return _jitted(function, options)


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
