"""Subscripts and augmented assignment, on whatever rewritten code applies them to."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.trace.arrays.handles import Array, Boxed, Choice, Scalar, Variant, wrap
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.containers.promotion import (
    before_index,
    before_method,
    before_resize,
    varies,
    with_hash_of,
)
from ssagraph.trace.containers.templates import SHORT
from ssagraph.trace.flow.choices import for_each_choice, with_key
from ssagraph.trace.items.lookups import look_up, replace
from ssagraph.trace.objects.places import MISSING
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.storage import defines
from ssagraph.trace.values.indexing import set_item
from ssagraph.trace.values.operands import integer, is_integer

from .attributes import attr
from .calls import call, python_type
from .mutation import fresh, prepare_change


def setitem(x: Any, key: object, value: object) -> object:
    """`x[key] = value`. For an array this puts a new SSA value in its cell, where every alias finds it."""
    if isinstance(x, Choice):
        for_each_choice(lambda case: setitem(case, key, value) is None, [x.unless_none(TypeError)])
    elif isinstance(x, Array) and isinstance(value, Variant):
        for_each_choice(lambda case: setitem(x, key, case) is None, [value])
    elif isinstance(x, Array) and _has_variant(key):
        _for_each_key(lambda case: set_item(x, case, value), key)
    elif isinstance(x, Array):
        set_item(x, key, value)
    elif isinstance(x, np.ndarray):
        raise CompileError("assigning an item of this array is not supported", "Write to a copy of it.")
    elif isinstance(x, Scalar):
        raise TypeError("a scalar does not support item assignment")
    else:
        key = _as_key(x, key)
        if replace(x, key, value):
            return x
        before_index(x, key)

        def assign(known_key: object) -> None:
            if isinstance(known_key, slice) or (isinstance(x, dict) and known_key not in x):
                before_method(x, "__setitem__", [value])
            prepare_change(x)
            x[known_key] = value

        with with_hash_of(x, key):
            with_key(x, key, assign, is_write=True)
    return x


def getitem(x: Any, key: object) -> object:
    if isinstance(x, Array):
        return _for_each_key(x.__getitem__, key) if _has_variant(key) else x[key]
    if type(x) is list and isinstance(key, slice):
        before_index(x, key)
        return fresh(x[key])
    key = _as_key(x, key)
    if isinstance(key, Scalar) and id(x) not in CURRENT_OUTSIDE.get().origins:
        before_index(x, key)
    # A dict that has few keys yet may be about to gain the one that is asked for.
    if (
        not (isinstance(x, dict) and len(x) <= SHORT and varies(key))
        and (item := look_up(x, key)) is not MISSING
    ):
        return item
    with with_hash_of(x, key, is_read=True):
        if type(x) is defaultdict and x.default_factory is not None and key not in x:
            setitem(x, key, call(x.default_factory))
        return with_key(x, key, lambda known_key: x[known_key])


def _has_variant(key: object) -> bool:
    return Variant in map(type, key) if type(key) is tuple else type(key) is Variant


def _for_each_key(action: Callable[[Any], object], key: object) -> object:
    if type(key) is tuple:
        return for_each_choice(lambda *parts: action(parts), key)
    return for_each_choice(action, [key])


def _as_key(container: object, key: object) -> object:
    """For a list or a tuple, a Tensor is just a position. A dict tells Tensors apart by identity."""
    is_position = isinstance(key, Boxed) and type(container) in (list, tuple) and is_integer(key)
    return wrap(integer(key)) if is_position else key


def inplace(name: str, x: object, value: object) -> object:
    """`x += value` and its infos."""
    x = x.unless_none(TypeError) if isinstance(x, Choice) else x
    if isinstance(x, Choice):
        return for_each_choice(lambda case: inplace(name, case, value), [x])
    if isinstance(x, Instance) and defines(x.kind, f"__{name}__"):
        if (result := call(attr(x, f"__{name}__"), value)) is not NotImplemented:
            return result
    before_method(x, f"__{name}__", [value])
    prepare_change(x)
    return getattr(operator, name)(x, value)


def delitem(x: Any, key: Any) -> None:
    if isinstance(x, Choice):
        for_each_choice(lambda case: delitem(case, key), [x.unless_none(TypeError)])
        return
    if isinstance(x, Array):
        raise ValueError("cannot delete array elements")
    if not defines(python_type(x), "__delitem__"):
        raise TypeError(f"'{python_type(x).__name__}' object doesn't support item deletion")
    if isinstance(x, (list, dict)):
        before_resize(x)
        prepare_change(x)
        with with_hash_of(x, key):
            del x[key]
    else:
        call(attr(x, "__delitem__"), key)
