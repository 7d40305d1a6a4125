"""Objects with `__array__`. One becomes an array only where NumPy converts it and asks it nothing else."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeGuard

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.trace.arrays.handles import Array
from ssagraph.trace.objects.library_code import name_of
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.storage import defines
from ssagraph.trace.state.context import current_trace

Call = Callable[..., Any]

# NumPy prefers these to `__array__`.
_OTHER_SOURCES = ("__array_interface__", "__array_struct__", "__buffer__")
# By these a class takes an operation over, or wraps its result.
_HOOKS = ("__array_ufunc__", "__array_function__", "__array_wrap__", "__array_priority__")
# These convert their first argument, whatever hooks it has.
_CONVERSIONS = (np.array, np.asarray, np.asanyarray, np.ascontiguousarray, np.asfortranarray)
# These convert their arguments, unless one has a method of the same name.
_FUNCTIONS = """all allclose any argmax argmin argsort atleast_1d atleast_2d clip convolve copy corrcoef
    cov cross cumprod cumsum diff dot einsum inner interp kron max mean median min ndim outer prod ravel
    reshape searchsorted shape size sort std sum transpose var where linalg.det linalg.inv
    linalg.lstsq linalg.norm linalg.solve"""
_CONVERTING = {f"numpy.{name}" for name in _FUNCTIONS.split()}
# These do the same with each item of their first argument.
_JOINING = {f"numpy.{name}" for name in ("column_stack", "concatenate", "hstack", "stack", "vstack")}


def as_numpy_takes(
    function: Call, args: tuple[Any, ...], kwargs: dict[str, object], call: Call
) -> tuple[Any, ...]:
    """The positional arguments of a call, with arrays for the objects that `function` would convert."""
    if not args:
        return args
    first, *rest = args
    if _has_array(first) and any(function is conversion for conversion in _CONVERSIONS):
        return _converted(first, call, rest[0] if rest else kwargs.get("dtype")), *rest
    if type(first) in (list, tuple) and any(map(_has_array, first)) and name_of(function) in _JOINING:
        return [_operand(function, x, call) for x in first], *rest
    if not any(map(_has_array, args)):
        return args
    if isinstance(function, np.ufunc):
        return *(_operand(function, x, call) for x in args[: function.nin]), *args[function.nin :]
    return tuple(_operand(function, x, call) for x in args) if name_of(function) in _CONVERTING else args


def is_passive(x: object) -> bool:
    """Whether it has `__array__`, and leaves the operators of arrays and the ufuncs to NumPy."""
    return _has_array(x) and not _defines_any(x.kind, *_HOOKS, "__getattr__")


def _operand(function: Call, x: Any, call: Call) -> object:
    if not _has_array(x):
        return x
    name = function.__name__
    if not is_passive(x) or (not isinstance(function, np.ufunc) and call(hasattr, x, name)):
        raise CompileError(
            f"`{name}` of a {name_of(x.kind)} is not supported, since that class may decide the result",
            "Convert it first, with np.asarray.",
        )
    return _converted(x, call)


def _converted(x: Instance, call: Call, dtype: object = None) -> Array:
    dtypes = [] if dtype is None else [call(np.dtype, dtype)]
    array = call(call(getattr, x, "__array__"), *dtypes)
    if not isinstance(array, Array):
        raise CompileError(f"`__array__` of a {name_of(x.kind)} gives no plain array", "Return an ndarray.")
    return array


def _has_array(x: object) -> TypeGuard[Instance]:
    if not isinstance(x, Instance) or issubclass(x.kind, (int, float, complex, str, bytes)):
        return False
    return defines(x.kind, "__array__") and not _defines_any(x.kind, *_OTHER_SOURCES)


def _defines_any(kind: type, *names: str) -> bool:
    guards = current_trace().guards
    reads = (
        guards.read(guards.root(kind), defines, name, f"whether the class has `{name}`") for name in names
    )
    return any(guards.examples[read] for read in reads)
