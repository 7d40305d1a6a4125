"""`copy`, and the functions and the equality of dataclasses."""

from __future__ import annotations

import copy
import dataclasses
import inspect
import operator
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import is_literal
from ssagraph.trace.arrays.handles import Array, Scalar
from ssagraph.trace.boundary.growing import Growing
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.flow.branches import logical_and, logical_not
from ssagraph.trace.language.attributes import attr
from ssagraph.trace.language.calls import call, python_type
from ssagraph.trace.language.instances import Attributes, can_instantiate
from ssagraph.trace.language.mutation import fresh
from ssagraph.trace.objects.library_code import is_library
from ssagraph.trace.objects.signatures import BY_VALUE, is_constant
from ssagraph.trace.objects.standins import Function, Instance
from ssagraph.trace.objects.storage import is_plain
from ssagraph.trace.rules import implements
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.forms import contents_of, items_of, rebuild

from ..containers import send
from ..traced_numpy import xp
from .collections import Deque
from .ordering import are_equal

_HOOKS = """__copy__ __deepcopy__ __reduce__ __reduce_ex__ __getstate__ __setstate__ __slots__
    __new__ __getattr__ __getattribute__"""
_own_equal, _own_unequal = Instance.__eq__, Instance.__ne__


@implements(copy.copy, takes_mixed=True)
def shallow_copy(x: object) -> object:
    return send(x, "copy") if isinstance(x, (Growing, Deque)) else _copied(x, lambda part: part)


@implements(copy.deepcopy, takes_mixed=True)
def deep_copy(x: object) -> object:
    # By id: each original, and its copy once that is complete.
    seen: dict[int, tuple[object, object]] = {}

    def visit(part: object) -> object:
        if not isinstance(part, (Array, Instance, Growing, list, dict)):
            return _copied(part, visit)
        if id(part) not in seen:
            _require_distinct(part, [original for original, _ in seen.values()])
            seen[id(part)] = part, None
            seen[id(part)] = part, _copied(part, visit)
        if seen[id(part)][1] is None:
            _refuse("an object that holds itself")
        return seen[id(part)][1]

    return visit(x)


def _copied(x: object, copy_part: Callable[[object], object]) -> object:
    if isinstance(x, Array):
        return xp.copy(x)
    if isinstance(x, Instance) and issubclass(x.kind, np.ndarray) and not attr(x, "dtype").hasobject:
        if all(is_library(getattr(x.kind, hook)) for hook in ("__copy__", "__deepcopy__")):
            return call(attr(x, "__copy__"))
    if isinstance(x, Growing):
        return send(x, "copy") if x.holds_only_values else x.give_up("a deep copy of such items")
    if isinstance(x, Instance):
        if not (can_instantiate(x.kind) and is_plain(x.kind)) or any(map(_defines_hook, x.kind.__mro__)):
            _refuse(f"a {x.kind.__name__}")
        return fresh(Instance(x.kind, None, {name: copy_part(part) for name, part in Attributes(x).items()}))
    if (items := items_of(x)) is not None and isinstance(x, (tuple, list, dict)):
        return fresh(rebuild(type(x), {copy_part(key): copy_part(item) for key, item in items.items()}))
    if type(x) is set:
        return fresh({copy_part(item) for item in x})
    if isinstance(x, (Scalar, Function)) or is_literal(x) or type(x) in BY_VALUE or is_constant(x):
        return x
    _refuse(f"this {python_type(x).__name__}")


def _defines_hook(kind: type) -> bool:
    return not is_library(kind) and not vars(kind).keys().isdisjoint(_HOOKS.split())


def _require_distinct(part: object, others: list[object]) -> None:
    """A deep copy copies each object once, so two stand-ins must never stand for one."""
    trace, outside = current_trace(), CURRENT_OUTSIDE.get()
    if not isinstance(part, Array):
        if (read := outside.origins.get(id(contents_of(part)))) is not None:
            outside.keep_apart(read)
        elif others and not trace.is_alive(contents_of(part)):
            _refuse("an object that data has chosen")
        return
    for other in (x for x in others if isinstance(x, Array)):
        is_twin = part.cell is other.cell and part.view == other.view
        if is_twin or other.cell in part.cell.links or part.cell in other.cell.links:
            _refuse("two arrays that may be one")
        first, second = outside.read_of(part.cell), outside.read_of(other.cell)
        if part.cell is not other.cell and first is not None and second is not None:
            trace.guards.keep_apart(first, second)


def _refuse(what: str) -> NoReturn:
    raise CompileError(f"copying {what} is not supported", "Build the copy from its parts.")


def _fields(x: object) -> tuple[dataclasses.Field[Any], ...]:
    return dataclasses.fields(python_type(x))


@implements(dataclasses.replace, takes_mixed=True)
def replace(x: Instance, /, **changes: object) -> object:
    if any(not field.init and field.name in changes for field in _fields(x)):
        raise (TypeError if sys.version_info >= (3, 13) else ValueError)(
            "a field is declared with init=False"
        )
    kept = {f.name: attr(x, f.name) for f in _fields(x) if f.init and f.name not in changes}
    return call(x.kind, **kept, **changes)


def _flattened(x: object, pack: Callable[[dict[str, object]], object]) -> object:
    if isinstance(x, Instance) and dataclasses.is_dataclass(x.kind):
        return fresh(pack({field.name: _flattened(attr(x, field.name), pack) for field in _fields(x)}))
    if isinstance(x, (tuple, list, dict)):
        return _copied(x, lambda part: _flattened(part, pack))
    return deep_copy(x)


def _register_flattening(
    function: Callable[..., object], pack: Callable[[dict[str, object]], object]
) -> None:
    @implements(function)
    def flatten(x: object, /) -> object:
        _fields(x)  # Raises for anything but a dataclass.
        return _flattened(x, pack)


def _generated_equality(x: Instance) -> type | None:
    """The dataclass that gave `x` its `__eq__`, if one did."""
    owner = next(base for base in x.kind.__mro__ if "__eq__" in vars(base))
    code = getattr(vars(owner)["__eq__"], "__code__", None)
    return owner if dataclasses.is_dataclass(owner) and code and code.co_filename == "<string>" else None


def _equal(a: Instance, b: object) -> object:
    owner = _generated_equality(a)
    if owner is None or not isinstance(b, Instance) or b.kind is not a.kind:
        return _own_equal(a, b)
    # Since Python 3.13 the fields are compared on their own, and the last `==` gives the result as it is.
    compare = are_equal if sys.version_info < (3, 13) or a is b else operator.eq
    equal: object = True
    for name in (field.name for field in dataclasses.fields(owner) if field.compare):
        equal = logical_and(equal, lambda name=name: compare(attr(a, name), attr(b, name)))  # type: ignore[misc]
    return equal


def _unequal(a: Instance, b: object) -> object:
    is_derived = _generated_equality(a) and inspect.getattr_static(a.kind, "__ne__") is object.__ne__
    return logical_not(_equal(a, b)) if is_derived else _own_unequal(a, b)


_register_flattening(dataclasses.asdict, dict)
_register_flattening(dataclasses.astuple, lambda fields: tuple(fields.values()))
for _name, _method in (("__eq__", _equal), ("__ne__", _unequal)):
    setattr(Instance, _name, _method)
