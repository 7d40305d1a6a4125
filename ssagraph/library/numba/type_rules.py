"""The dtypes that Numba computes in. It is asked only about narrow and unsigned ones, since that is slow."""

from __future__ import annotations

import functools
import importlib
import operator
from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.trace.objects.typing import DType

_support = importlib.import_module("numba.np.numpy_support")
BOOL, INT64, FLOAT64 = np.dtype(bool), np.dtype(np.int64), np.dtype(np.float64)
# Those of Python's own numbers, on which Numba and NumPy mostly agree.
WIDE = frozenset({INT64, FLOAT64, np.dtype(complex)})
COMPARISONS = frozenset({"lt", "le", "gt", "ge", "eq", "ne"})
_LOGICAL = frozenset({"and", "or", "xor", "invert"})


def of_operator(name: str, dtypes: tuple[DType, ...]) -> DType:
    """What an operator converts its scalar operands to."""
    if not (WIDE | {BOOL}).issuperset(dtypes):
        signature = _signature(getattr(operator, f"__{name}__"), dtypes)
        return _dtype(signature.args[0] if name in COMPARISONS else signature.return_type)
    least = FLOAT64 if name == "truediv" else BOOL if name in COMPARISONS | _LOGICAL else INT64
    return np.result_type(least, *dtypes)


def of_call(function: Callable[..., object], dtypes: tuple[DType, ...]) -> DType:
    """What a built-in function gives for scalars."""
    return _dtype(_signature(function, dtypes).return_type)


@functools.cache
def of_ufunc(ufunc: np.ufunc, dtypes: tuple[DType, ...]) -> list[DType]:
    """One for each operand, then that of the result."""
    loop = _support.ufunc_find_matching_loop(ufunc, list(map(_support.from_dtype, dtypes)))
    if loop is None:
        raise _untyped(ufunc, dtypes)
    return list(map(_dtype, (*loop.inputs, *loop.outputs)))


def unified(dtypes: Collection[DType]) -> DType:
    """That of a variable which is given all of these."""
    return np.result_type(*dtypes)


@functools.cache
def _signature(function: Callable[..., object], dtypes: tuple[DType, ...]) -> Any:
    target = importlib.import_module("numba.core.registry").cpu_target
    target.target_context.refresh()
    try:
        types = tuple(map(_support.from_dtype, dtypes))
        signature = target.typing_context.resolve_function_type(function, types, {})
    except importlib.import_module("numba.core.errors").NumbaError:
        signature = None
    if signature is None:
        raise _untyped(function, dtypes)
    return signature


def _untyped(function: Any, dtypes: tuple[DType, ...]) -> CompileError:
    cause = f"Numba has no `{function.__name__}` for {' and '.join(map(str, dtypes))}"
    return CompileError(cause, "Convert the operands first.")


def _dtype(type_: object) -> DType:
    dtype: DType = _support.as_dtype(type_)
    return dtype
