"""`copy`."""

from __future__ import annotations

import copy
import operator
from collections import defaultdict
from collections.abc import Callable
from itertools import product
from types import FunctionType, MethodType
from typing import Any, NoReturn, TypeAlias

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import is_literal
from ssagraph.trace.arrays.cells import Link
from ssagraph.trace.arrays.handles import Array, Scalar
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.containers.growing import Growing
from ssagraph.trace.language.attributes import attr, set_attr
from ssagraph.trace.language.calls import call, python_type
from ssagraph.trace.language.classes import watch
from ssagraph.trace.language.construction import can_instantiate
from ssagraph.trace.language.fields import Attributes, get_field, has_field, plain_items
from ssagraph.trace.language.identity import are_one_array, identity
from ssagraph.trace.language.mutation import fresh
from ssagraph.trace.objects.library_code import is_library
from ssagraph.trace.objects.signatures import BY_VALUE, is_constant
from ssagraph.trace.objects.standins import Function, Instance
from ssagraph.trace.objects.storage import container_of, is_plain, is_slot, owner_of
from ssagraph.trace.rules import implements
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.parts import DICTS, contents_of, items_of, rebuild

from ..containers import send
from ..traced_numpy import xp
from .collections import Deque

_Copy: TypeAlias = Callable[[object], object]
# Under this key a memo of `deepcopy` holds, by id, each original and its copy as far as that has got.
_SEEN = object()


@implements(copy.copy, takes_mixed=True)
def shallow_copy(x: object) -> object:
    if _has_hook(x, "__copy__"):
        return call(attr(x, "__copy__"))
    return send(x, "copy") if isinstance(x, (Growing, Deque)) else copied(x, lambda part: part)


@implements(copy.deepcopy, takes_mixed=True)
def deep_copy(x: object, memo: Any = None) -> object:
    memo = fresh({}) if memo is None else memo
    seen: dict[int, tuple[object, object]] = memo.setdefault(_SEEN, {})

    def visit(part: object) -> object:
        if not isinstance(part, (Array, Instance, Growing, list, dict)):
            made = copied(part, visit)
            # A tuple in a cycle has been copied meanwhile, from inside.
            return seen.setdefault(id(part), (part, made))[1] if isinstance(part, tuple) else made
        if len(memo) > 1 and not isinstance(part, Array) and (key := identity(part)) in memo:
            return memo[key]
        if id(part) not in seen:
            _require_distinct(part, is_first=all(isinstance(x, tuple) for x, _ in seen.values()))
            seen[id(part)] = part, None
            if _has_hook(part, "__deepcopy__"):
                seen[id(part)] = part, call(attr(part, "__deepcopy__"), memo)
            else:
                seen[id(part)] = part, copied(part, visit, lambda new: seen.update({id(part): (part, new)}))
            if isinstance(part, Array):
                _link_copies(part, seen)
        if seen[id(part)][1] is None:
            raise RecursionError("a copy needs itself before it is made")
        return seen[id(part)][1]

    return visit(x)


def copied(x: object, copy_part: _Copy, note: _Copy = lambda _: None) -> object:
    """A new object like `x`. One that can change is shown to `note` before its parts are copied."""
    if isinstance(x, Array):
        return xp.copy(x)
    if isinstance(x, Instance) and issubclass(x.kind, np.ndarray) and not attr(x, "dtype").hasobject:
        return call(attr(x, "__copy__"))
    if isinstance(x, Growing):
        return send(x, "copy") if x.holds_only_values else x.give_up("a deep copy of such items")
    if isinstance(x, Instance):
        return _copied_instance(x, copy_part, note)
    if (items := items_of(x)) is not None and isinstance(x, tuple):
        return fresh(rebuild(type(x), {key: copy_part(item) for key, item in items.items()}))
    if type(x) in (list, defaultdict, *DICTS):
        return _copied_container(x, copy_part, note)
    if type(x) is set:
        return fresh({copy_part(item) for item in x})
    if isinstance(x, MethodType):
        return MethodType(x.__func__, copy_part(x.__self__))
    if isinstance(x, (Scalar, Function, FunctionType, *BY_VALUE)) or is_literal(x) or is_constant(x):
        return x
    _refuse(f"this {python_type(x).__name__}")


def _copied_container(x: Any, copy_part: _Copy, note: _Copy) -> object:
    made = fresh(defaultdict(x.default_factory) if type(x) is defaultdict else type(x)())
    note(made)
    if type(x) is list:
        made.extend([copy_part(item) for item in x])
    else:
        for key, item in x.items():
            made[copy_part(key)] = copy_part(item)
    return made


def _copied_instance(x: Instance, copy_part: _Copy, note: _Copy) -> object:
    """By the protocol of pickling: make an object, give it its state, and then its items."""
    kind, base = x.kind, container_of(x.kind)
    if not (can_instantiate(kind) and (is_plain(kind) or base)) or _has_hook(x, "__getnewargs_ex__"):
        _refuse(f"a {kind.__name__}")
    watch(kind)
    if _has_hook(x, "__reduce_ex__") or _has_hook(x, "__reduce__"):
        is_extended = _has_hook(x, "__reduce_ex__")
        recipe = call(attr(x, "__reduce_ex__"), 4) if is_extended else call(attr(x, "__reduce__"))
        if type(recipe) is not tuple or any(part is not None for part in recipe[3:]):
            _refuse(f"a {kind.__name__}")
        made, state, base = call(recipe[0], *map(copy_part, recipe[1])), (*recipe, None)[2], None
    else:
        args = [plain_items(x)] if base and not issubclass(base, (dict, list)) else []
        args = call(attr(x, "__getnewargs__")) if _has_hook(x, "__getnewargs__") else args
        made = call(attr(kind, "__new__"), kind, *map(copy_part, args))
        state = call(attr(x, "__getstate__")) if _has_hook(x, "__getstate__") else _state(x)
    note(made)
    if state is not None:
        _restore(made, copy_part(state))
    if base is list:
        for item in plain_items(x):
            call(attr(made, "append"), copy_part(item))
    elif base and issubclass(base, dict):
        for key, item in plain_items(x).items():
            call(operator.setitem, made, copy_part(key), copy_part(item))
    return made


def _state(x: Instance) -> object:
    """`object.__getstate__`."""
    names = [name for base in x.kind.__mro__ for name in vars(base) if is_slot(x.kind, name)]
    slots = {name: get_field(x, name) for name in names if has_field(x, name)}
    own = Attributes(x).copy() or None
    return (own, fresh(slots)) if slots else own


def _restore(made: Any, state: Any) -> None:
    if _has_hook(made, "__setstate__"):
        call(attr(made, "__setstate__"), state)
        return
    own, slots = state if type(state) is tuple else (state, None)
    Attributes(made).update(own or {})
    for name, value in (slots or {}).items():
        set_attr(made, name, value)


def _has_hook(x: object, name: str) -> bool:
    owner = owner_of(x.kind, name) if isinstance(x, Instance) else None
    return owner is not None and not is_library(owner)


def _require_distinct(part: object, *, is_first: bool) -> None:
    """A deep copy copies each object once, so two stand-ins must never stand for one."""
    outside = CURRENT_OUTSIDE.get()
    if isinstance(part, Array):
        return
    if (read := outside.origins.get(id(contents_of(part)))) is not None:
        outside.keep_apart(read)
    elif not is_first and not current_trace().is_alive(contents_of(part)):
        _refuse("an object that data has chosen")


def _link_copies(array: Array, seen: dict[int, tuple[Any, Any]]) -> None:
    """The copies of two arrays are one array when the originals are."""
    outside, made = CURRENT_OUTSIDE.get(), seen[id(array)][1]
    for other, its_copy in seen.values():
        if other is array or not isinstance(other, Array):
            continue
        if (other.type.dtype, other.type.rank) != (array.type.dtype, array.type.rank):
            continue
        is_twin = array.cell is other.cell and array.view == other.view
        if is_twin or other.cell in array.cell.links or array.cell in other.cell.links:
            are_one = are_one_array(array, other)
            made.cell.link(its_copy.cell, Link(overlaps=True) if are_one is None else Link(same=are_one))
        for first, second in product(*[[x.cell, *x.cell.links] for x in (array, other)]):
            ours, theirs = outside.read_of(first), outside.read_of(second)
            if first is not second and ours is not None and theirs is not None:
                current_trace().guards.keep_apart(ours, [theirs])


def _refuse(what: str) -> NoReturn:
    raise CompileError(f"copying {what} is not supported", "Build the copy from its parts.")
