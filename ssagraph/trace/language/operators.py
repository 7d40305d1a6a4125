"""Subscripts and augmented assignment, on whatever rewritten code applies them to."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.trace.arrays.handles import Array, Boxed, Choice, Scalar, wrap
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.containers.promotion import (
    before_index,
    before_method,
    before_resize,
    varies,
    with_hash_of,
)
from ssagraph.trace.containers.templates import SHORT
from ssagraph.trace.flow.bookkeeping import note_table
from ssagraph.trace.flow.choices import choice_in, for_each_choice, item_at, with_key, without_choices
from ssagraph.trace.items.lookups import look_up, replace
from ssagraph.trace.objects.library_code import is_library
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
    elif _is_chosen_position(x, key):
        without_choices(_unless_none(x, key), lambda case: setitem(x, case, value) is None)
    elif isinstance(x, Array) and isinstance(value, Choice):
        without_choices(value, lambda case: setitem(x, key, case) is None)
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
    if _is_chosen_position(x, key):
        return without_choices(_unless_none(x, key), lambda case: getitem(x, case))
    if isinstance(x, Array):
        return x[key]
    if type(x) is list and isinstance(key, slice):
        before_index(x, key)
        return fresh(x[key])
    key = _as_key(x, key)
    if isinstance(key, Scalar) and id(x) not in CURRENT_OUTSIDE.get().origins:
        note_table(x)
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
        return item_at(x, key)


def _is_chosen_position(container: object, key: object) -> bool:
    """A dict takes a choice as a key, and so does a method of the user's."""
    if choice_in(key) is None:
        return False
    kind = python_type(container)
    return is_library(kind) and not issubclass(kind, (Mapping, Choice))


def _unless_none(container: object, key: object) -> object:
    """For an array None is a new axis, but a sequence rejects it."""
    is_sequence = issubclass(python_type(container), Sequence)
    return key.unless_none(TypeError) if is_sequence and isinstance(key, Choice) else key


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
