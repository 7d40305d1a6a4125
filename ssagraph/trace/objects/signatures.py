"""Signatures: comparable summaries of the values from outside that a program was specialised for."""

from __future__ import annotations

import functools
import re
from collections import deque
from collections.abc import Callable
from enum import Enum
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from .library_code import is_library
from .standins import Function, Instance
from .typing import NDArray

BY_VALUE = (int, bool, str, bytes, np.str_, np.bytes_, range, slice, frozenset, set, type(None), type(...))
_BY_TYPE = (float, complex, MethodType, np.number, np.bool_)
# It marks an open argument of a partial, from Python 3.14 on.
_PLACEHOLDER = getattr(functools, "Placeholder", object())
_SENTINELS = (object, type(vars(np)["_NoValue"]))
# The libraries' classes of objects that never change, and hold nothing that can.
_VALUE_CLASSES = re.compile(
    r"datetime\.(date|datetime|time|timedelta|timezone)|decimal\.Decimal|fractions\.Fraction"
    r"|pathlib\..*Path|re\.(Pattern|Match)|_struct\.Struct|sys\.\w+|time\.struct_time"
    r"|types\.(UnionType|GenericAlias)|typing\.\w+|numpy\.(datetime|timedelta)64"
)


class Traceable:
    """An object that stands for its `callee` wherever traced code meets it."""

    callee: Callable[..., object]


class Described:
    """An object of ours that supplies its own signature."""

    def signature(self) -> object:
        raise NotImplementedError


class Identity:
    """Equal only for the very same object, whatever its own `==` says."""

    def __init__(self, thing: object) -> None:
        self.thing = thing

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Identity) and self.thing is other.thing

    def __repr__(self) -> str:
        return repr(self.thing)


def is_constant(x: object) -> bool:
    """Whether traced code gets `x` itself, rather than something that stands for it."""
    if isinstance(x, (type, ModuleType, Enum, np.dtype)) or type(x) in _SENTINELS or x is _PLACEHOLDER:
        return True
    if is_masked_constant(x) or is_value(x):
        return True
    is_wrapper = isinstance(x, (MethodType, functools.partial, Traceable, Function, Instance))
    return callable(x) and not is_wrapper and is_library(x)


def is_value(x: object) -> bool:
    """Whether it is such an object as a date or a `Fraction`, of which only the value matters."""
    return _is_value_class(type(x))  # type: ignore[arg-type]


@functools.lru_cache(maxsize=1024)
def _is_value_class(kind: type) -> bool:
    return bool(_VALUE_CLASSES.fullmatch(f"{kind.__module__}.{kind.__name__}")) and is_library(kind)


def is_masked_constant(x: object) -> bool:
    """Whether it is `np.ma.masked`, which is not imported to ask."""
    return isinstance(x, np.ndarray) and type(x).__name__ == "MaskedConstant"


def signature(x: Any) -> object:
    kind = type(x)
    if kind is np.ndarray:
        return x.dtype, x.shape, x.strides, x.flags.writeable
    if isinstance(x, Described):
        return x.signature()
    if kind is np.datetime64 or kind is np.timedelta64:
        return x.dtype.str, x.tobytes()  # NaT is not equal to itself.
    if is_value(x):
        return Identity(x) if isinstance(x, tuple) else (kind, repr(x), x)
    if isinstance(x, (tuple, list, deque)):
        return kind, len(x)
    if isinstance(x, dict):
        return kind, [key if type(key) is str else _key(key) for key in x]
    if kind is FunctionType and not is_library(x):
        return Identity(x.__code__), id(x.__globals__)
    if isinstance(x, _BY_TYPE):
        return kind
    if kind in BY_VALUE:
        return kind, repr(x) if kind in (slice, range, set, frozenset) else x
    if is_constant(x):
        return (x, x.str) if isinstance(x, np.dtype) else Identity(x)
    return kind


def _key(key: object) -> object:
    """Tells apart the keys that a dict takes for equal, such as 1 and 1.0."""
    return type(key), tuple(map(_key, key)) if isinstance(key, tuple) else key


def signature_for_any_size(x: object) -> object:
    """The signature of an int or an array, short of its value or its sizes."""
    if type(x) is np.ndarray:
        return x.dtype, x.ndim, contiguity(x), x.flags.writeable
    return type(x) is int and -(2**63) <= x < 2**63


def contiguity(x: NDArray) -> str | None:
    return "C" if x.flags.c_contiguous else "F" if x.flags.f_contiguous else None
