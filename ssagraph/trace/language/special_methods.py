"""Gives the stand-in for an object the special methods of its class, which Python's operators then call."""

from __future__ import annotations

import dataclasses
import inspect
import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType, WrapperDescriptorType
from typing import Any

from ssagraph.errors import CompileError
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.flow.branches import logical_not
from ssagraph.trace.flow.iteration import Guarded
from ssagraph.trace.objects.library_code import is_library, name_of
from ssagraph.trace.objects.places import MISSING
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.storage import ITEMS, container_of, defines, member_of, owner_of
from ssagraph.trace.rules import OBJECTS
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.subclasses import base_of, exact, inherited

from .attributes import attr
from .calls import call
from .classes import class_attribute, is_generated, watch
from .containers import is_inherited_method
from .fields import has_known_state, plain_items
from .identity import identical, identity
from .instances import bound, if_missing, is_of_arrays

_ARITHMETIC = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift".split()  # noqa: SIM905
_COMPARISONS = "eq", "ne", "lt", "le", "gt", "ge"
_OTHERS = "call getitem setitem len contains bool neg pos abs invert index int float complex hash str format"
# By name: what stands for a method that `dataclass` has written. It is given that class first.
GENERATED: dict[str, Callable[..., object]] = {}


def special(name: str, instance: Instance, /, *args: Any, **kwargs: object) -> Any:
    """Call a special method, which Python looks for in the class alone."""
    kind = instance.kind
    if kind in OBJECTS:
        return call(attr(instance, name), *args, **kwargs)
    member = member_of(kind, name)
    is_built_in = isinstance(member, WrapperDescriptorType) or is_library(member)
    if base_of(kind) and member is not MISSING and is_built_in:
        return inherited(name, instance, *args)
    if is_inherited_method(member, kind) or is_of_arrays(member):
        return call(member, instance, *args, **kwargs)
    if member is None:
        raise TypeError(f"'{kind.__name__}' object does not support {name}")
    is_absent = member is MISSING or member is vars(object).get(name)
    if is_absent and (has_known_state(kind) or name in ("__bool__", "__eq__", "__ne__", "__hash__")):
        watch(kind)
        return _by_default(name, instance, *args)
    if is_absent or is_library(kind):
        _refuse(instance, name)
    is_written = isinstance(member, FunctionType) and is_generated(inspect.unwrap(member))
    if is_written and name in GENERATED and dataclasses.is_dataclass(owner := owner_of(kind, name)):
        return GENERATED[name](owner, instance, *args)
    if isinstance(member, FunctionType):
        return call(class_attribute(kind, name), instance, *args, **kwargs)
    is_descriptor = defines(type(member), "__get__")
    return call(bound(instance, kind, name, call) if is_descriptor else attr(kind, name), *args, **kwargs)


def _by_default(name: str, instance: Any, /, *args: object) -> object:
    """What Python does for a class that lacks this method."""
    kind, stem = instance.kind, name.strip("_")
    match stem:
        case "bool":
            return not defines(kind, "__len__") or call(len, instance) != 0
        case "eq":
            return identical(instance, *args) or NotImplemented
        case "ne":
            equal = instance.__eq__(*args)
            return equal if equal is NotImplemented else logical_not(equal)
        case "hash":
            if instance.read is not None:  # A dict from outside holds the original.
                return hash(CURRENT_OUTSIDE.get().pin(instance.read))
            return identity(instance)
        case "iter" if defines(kind, "__getitem__"):
            positions = itertools.count()
            return Guarded(_until(IndexError, lambda: instance[next(positions)]))
        case "contains" if defines(kind, "__iter__") or defines(kind, "__getitem__"):
            return call(operator.contains, list(instance), *args)
        case "reversed" if defines(kind, "__getitem__"):
            return (instance[position] for position in reversed(range(len(instance))))
        case "int" | "float" | "complex" if defines(kind, "__index__") or defines(kind, "__float__"):
            _refuse(instance, name)
        case "radd" if container_of(kind) in (list, tuple, str):
            return call(operator.add, *args, plain_items(instance))
        case "str" | "format":
            _refuse(instance, name)
    if stem in _COMPARISONS or stem in _ARITHMETIC or stem[1:] in _ARITHMETIC:
        return NotImplemented
    raise TypeError(f"'{kind.__name__}' object does not support {name}")


def _until(error: type[Exception], step: Callable[[], object]) -> Iterator[object]:
    while (item := if_missing(step, lambda: MISSING, error)) is not MISSING:
        current_trace().spend()
        yield item


def _iterate(instance: Instance) -> object:
    if member_of(instance.kind, "__iter__") is Sequence.__iter__:
        return _by_default("__iter__", instance)  # It does the same, by a `yield` inside a `try`.
    iterator = special("__iter__", instance)
    if isinstance(iterator, Instance):
        return Guarded(_until(StopIteration, lambda: special("__next__", iterator)))
    return iterator


def _method(name: str) -> Callable[..., object]:
    return lambda instance, /, *args, **kwargs: special(name, instance, *args, **kwargs)


def _binary(stem: str) -> Callable[..., object]:
    """Python would not try the reflected method of another stand-in, since the two are of one class."""
    forward, reflected = f"__{stem}__", f"__r{stem}__"

    def method(left: Instance, right: object, /, *modulus: object) -> object:
        attempts = [(forward, left, right)]
        if isinstance(right, Instance) and right.kind is not left.kind:
            is_overriding = member_of(right.kind, reflected) is not member_of(left.kind, reflected)
            goes_first = issubclass(right.kind, left.kind) and is_overriding
            attempts.insert(0 if goes_first else 1, (reflected, right, left))
        results = (special(*attempt, *modulus) for attempt in attempts)
        return next((result for result in results if result is not NotImplemented), NotImplemented)

    return method


def _keys(instance: Instance) -> object:
    """By this method `dict(x)` and `**x` know a mapping."""
    kind = instance.kind
    if issubclass(kind, dict):
        for name in ("keys", "__getitem__"):
            if not is_inherited_method(member_of(kind, name), kind):
                # Python may or may not call it.
                cause = f"unpacking a dict with its own `{name}` is not supported"
                raise CompileError(cause, "Use `.items()`.")
    keys = attr(instance, "keys")
    return lambda: call(keys)


def _number(instance: Instance) -> object:
    if instance.read is None:
        return instance.attributes[ITEMS]
    return CURRENT_OUTSIDE.get().fetch(instance.read, exact, None)


def _refuse(instance: Instance, name: str) -> None:
    raise CompileError(
        f"`{name}` of a {name_of(instance.kind)} is not supported yet",
        "Pass arrays, numbers, tuples, lists, dicts, or objects that hold them in attributes.",
    )


Instance.__iter__ = _iterate  # type: ignore[attr-defined]
Instance.keys = property(_keys)  # type: ignore[attr-defined]
Instance.number = property(_number)
for _stem in (*_OTHERS.split(), "reversed", *_COMPARISONS, *(f"r{stem}" for stem in _ARITHMETIC)):
    setattr(Instance, f"__{_stem}__", _method(f"__{_stem}__"))
for _stem in _ARITHMETIC:
    setattr(Instance, f"__{_stem}__", _binary(_stem))
