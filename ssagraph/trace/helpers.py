"""The helpers that rewritten code calls, under the names that the transpiler gives them."""

from __future__ import annotations

import operator
from typing import Any, NoReturn

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import is_literal

from . import branches, calls, library, loops  # noqa: F401 - importing the library registers its rules
from .choices import for_each_choice, with_key
from .context import current_trace, user_frames
from .forms import Absent
from .growing import before_append, before_index
from .handles import Array, Choice, Handle, Scalar, unboxed
from .indexing import set_item
from .library import lists
from .places import MISSING, Nonlocal
from .standins import Function, Instance
from .statements import STATEMENT_HELPERS


def setitem(x: Any, key: Any, value: Any) -> Any:
    """`x[key] = value`. For an array this puts a new SSA value in its cell, where every alias finds it."""
    if isinstance(x, Choice):
        for_each_choice(lambda case: setitem(case, key, value) is None, [x.unless_none(TypeError)])
    elif isinstance(x, Array):
        set_item(x, key, value)
    elif isinstance(x, np.ndarray):
        raise CompileError("assigning an item of this array is not supported", "Write to a copy of it.")
    elif isinstance(x, Scalar):
        raise TypeError("a scalar does not support item assignment")
    else:
        before_index(x, key)

        def assign(known_key: Any) -> None:
            calls.prepare_change(x)
            x[known_key] = value

        with_key(x, key, assign, is_write=True)
    return x


def getitem(x: Any, key: Any) -> Any:
    if type(x) is list and isinstance(key, slice):
        return calls.fresh(x[key])
    before_index(x, key)
    return with_key(x, key, lambda known_key: x[known_key])


def inplace(name: str, x: Any, value: Any) -> Any:
    """`x += value` and its kin."""
    x = x.unless_none(TypeError) if isinstance(x, Choice) else x
    if isinstance(x, Instance) and hasattr(x.kind, f"__{name}__"):
        return calls.call(calls.attr(x, f"__{name}__"), value)
    if type(x) is list and name == "iadd" and isinstance(value, (list, tuple)) and value:
        before_append(x, value[0])
    calls.prepare_change(x)
    return getattr(operator, name)(x, value)


def identical(a: Any, b: Any) -> Any:
    """`a is b`, unless that is a fact about one call that no guard covers."""
    if isinstance(a, Choice) or isinstance(b, Choice):
        return for_each_choice(identical, [a, b])
    if a is b or a is None or b is None:
        return a is b
    if isinstance(a, Function) or isinstance(b, Function):
        return bool(a == b) if isinstance(a, Function) else bool(b == a)
    if isinstance(a, Instance) and isinstance(b, Instance):
        if a.read is not None and b.read is not None:
            current_trace().guards.keep_apart(a.read, b.read)
        is_unknown = not all(current_trace().is_alive(x.attributes) for x in (a, b))
    elif isinstance(a := unboxed(a), Array) and isinstance(b := unboxed(b), Array):
        is_unknown = a.cell.is_shared and b.cell.is_shared
    else:
        is_number = all(isinstance(x, Handle) or is_literal(x) for x in (a, b))
        is_stand_in = type(a) is type(b) and (
            isinstance(a, (list, dict, tuple)) or (type(a) is str and a == b)
        )
        is_unknown = is_stand_in or (is_number and (isinstance(a, Scalar) or isinstance(b, Scalar)))
    if is_unknown:
        raise CompileError(
            "`is` between these objects is not supported yet", "Compare with ==, or pass a flag."
        )
    return False


def unsupported(construct: str, way_out: str) -> NoReturn:
    raise CompileError(f"{construct} is not supported yet", way_out)


def rebind_global(name: str) -> None:
    namespace: Any = next(user_frames()).f_globals
    calls.rebind(namespace, name)


def rebind_nonlocal(reader: Any) -> None:
    """Called with `lambda: name` before a nonlocal name is assigned."""
    trace, place = current_trace(), Nonlocal(reader.__closure__[0], reader.__code__.co_freevars[0])
    # The cell is as old as the call that owns it, if that call is still running.
    frames = list(user_frames())
    owners = (
        len(frames) - position
        for position, frame in enumerate(frames)
        if place.key in frame.f_code.co_cellvars and frame.f_locals.get(place.key, MISSING) is place.get()
    )
    depth = next(owners, None)
    since = None if depth is None else [construct for construct in trace.open if construct.depth >= depth]
    trace.record(place, "a nonlocal variable", since)


HELPERS: dict[str, Any] = {
    "UNSET": Absent.UNSET,
    "attr": calls.attr,
    "call": calls.call,
    "choose": branches.choose,
    "combine": lists.combine,
    "fresh": calls.fresh,
    "getitem": getitem,
    "identical": identical,
    "inplace": inplace,
    "logical_and": branches.logical_and,
    "logical_not": branches.logical_not,
    "logical_or": branches.logical_or,
    "run_for": loops.run_for,
    "run_if": branches.run_if,
    "run_while": loops.run_while,
    "set_attr": calls.set_attr,
    "setitem": setitem,
    "slice": slice,
    "truth": branches.truth,
    "unsupported": unsupported,
    **STATEMENT_HELPERS,
    "rebind_global": rebind_global,
    "rebind_nonlocal": rebind_nonlocal,
}
