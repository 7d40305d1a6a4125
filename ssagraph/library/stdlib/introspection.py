"""The builtins that ask about an object, and the methods of built-in types that are taken from the type."""

from __future__ import annotations

import abc
import functools
import math
import typing
from collections.abc import Callable
from types import (
    BuiltinMethodType,
    FunctionType,
    MethodDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
    UnionType,
    WrapperDescriptorType,
)
from typing import Any

from ssagraph.errors import CompileError
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.language.attributes import attr, del_attr, is_stand_in_for_builtin, set_attr
from ssagraph.trace.language.calls import call
from ssagraph.trace.language.classes import class_attribute, watch
from ssagraph.trace.language.containers import apply_special
from ssagraph.trace.language.definitions import ClassMaker, module_name
from ssagraph.trace.language.fields import attribute_names
from ssagraph.trace.language.identity import identity
from ssagraph.trace.language.instances import if_missing
from ssagraph.trace.language.mutation import fresh
from ssagraph.trace.language.patterns import has_attribute, type_in_python
from ssagraph.trace.language.special_methods import special
from ssagraph.trace.objects.library_code import is_library
from ssagraph.trace.objects.standins import Function, Instance
from ssagraph.trace.objects.storage import defines, member_of
from ssagraph.trace.rules import FALLBACKS, OVERRIDES, Rule, implements
from ssagraph.trace.state.context import current_trace

from ..constants import ask

_NO_DEFAULT: object = object()
_DELEGATING = (complex, divmod, float, int, round, math.ceil, math.floor, math.trunc)
_BUILT_IN = (dict, frozenset, list, set, str, tuple)

implements(hasattr)(lambda thing, name: has_attribute(thing, str(name)))
implements(setattr, takes_mixed=True)(lambda thing, name, value: set_attr(thing, str(name), value))
implements(delattr)(lambda thing, name: del_attr(thing, str(name)))
implements(id)(identity)


@implements(type)
def type_(x: Any, /, *definition: Any) -> type:
    if not definition:
        return type_in_python(x)
    bases, members = definition
    return ClassMaker()(x, bases, {"__module__": module_name(), **members})


@implements(callable)
def is_callable(x: object, /) -> bool:
    watch(kind := type_in_python(x))
    return defines(kind, "__call__")


@implements(getattr, takes_mixed=True)
def getattr_(thing: object, name: object, default: object = _NO_DEFAULT, /) -> object:
    if default is _NO_DEFAULT:
        return attr(thing, str(name))
    return if_missing(lambda: attr(thing, str(name)), lambda: default)


@implements(vars)
def vars_(thing: object, /) -> object:
    if not has_attribute(thing, "__dict__"):
        raise TypeError("vars() argument must have __dict__ attribute")
    return attr(thing, "__dict__")


@implements(isinstance)
def is_instance(x: object, kinds: Any, /) -> object:
    if _is_union(kinds):
        return any(is_instance(x, kind) for kind in _members(kinds))
    kind = type_in_python(x)
    if _has_own_hook(kinds, "__instancecheck__"):
        return call(bool, call(class_attribute(type(kinds), "__instancecheck__"), kinds, x))
    if getattr(kinds, "_is_runtime_protocol", False) and kinds._is_protocol and kinds not in kind.__mro__:
        return all(has_attribute(x, name) and _is_not_blocked(kind, name) for name in _demands(kinds))
    return is_subclass(kind, kinds)


@implements(issubclass)
def is_subclass(kind: Any, kinds: Any, /) -> object:
    if _is_union(kinds):
        return any(is_subclass(kind, one) for one in _members(kinds))
    if _has_own_hook(kinds, "__subclasscheck__"):
        return call(bool, call(class_attribute(type(kinds), "__subclasscheck__"), kinds, kind))
    if issubclass(kind, kinds):
        return True
    is_settled = is_library(kind) and getattr(kinds, "__module__", "") in ("numbers", "collections.abc")
    if isinstance(kinds, abc.ABCMeta) and not is_settled:
        guards = current_trace().guards
        guards.read(guards.root(kind), issubclass, kinds, "what an abstract class has registered")
    return False


def _is_union(kinds: object) -> bool:
    return isinstance(kinds, (tuple, UnionType)) or typing.get_origin(kinds) is typing.Union


def _members(union: object) -> tuple[object, ...]:
    return union if isinstance(union, tuple) else typing.get_args(union)


def _has_own_hook(kinds: object, name: str) -> bool:
    hook = getattr(type(kinds), name, None)
    return isinstance(kinds, type) and isinstance(hook, FunctionType) and not is_library(hook)


def _demands(protocol: Any) -> set[str]:
    names: set[str] | None = getattr(protocol, "__protocol_attrs__", None)
    return vars(typing)["_get_protocol_attrs"](protocol) if names is None else names


def _is_not_blocked(kind: type, name: str) -> bool:
    """As `__hash__ = None` blocks a method."""
    return not name.startswith("__") or getattr(kind, name, name) is not None


@implements(dir)
def dir_(thing: object, /) -> object:
    kind = type_in_python(thing)
    if isinstance(thing, Instance) and not is_library(kind.__dir__):
        return call(sorted, call(attr(thing, "__dir__")))
    if CURRENT_OUTSIDE.get().assigned or isinstance(thing, FunctionType):
        raise CompileError("dir() of this object is not supported", "Use hasattr.")
    if isinstance(thing, Instance) and not is_library(kind):
        watch(kind)
        return fresh(sorted({*dir(kind), *attribute_names(thing)}))
    if isinstance(thing, Instance) and thing.read is not None:
        return ask(dir, (CURRENT_OUTSIDE.get().pin(thing.read),), {})
    if isinstance(thing, (Function, ModuleType, type)):
        return ask(dir, (thing.pin() if isinstance(thing, Function) else thing,), {})
    return fresh(dir(kind if isinstance(thing, Instance) or is_stand_in_for_builtin(thing) else thing))


@implements(hash)
def hash_(x: object, /) -> object:
    kind = type_in_python(x)
    if kind.__hash__ is None:
        raise TypeError(f"unhashable type: '{kind.__name__}'")
    return x.__hash__() if isinstance(x, Instance) else hash(x)


def _method(function: Callable[..., object]) -> Rule | None:
    """For `str.lower`, `dict.get` or `items.__len__`."""
    name = getattr(function, "__name__", "")
    owner: Any = getattr(function, "__self__", None)
    if isinstance(function, MethodWrapperType) and type(owner) in _BUILT_IN:
        return Rule(name, functools.partial(apply_special, name, call, owner), takes_mixed=True)
    if name == "__get__" and isinstance(owner, (MethodDescriptorType, WrapperDescriptorType)):
        return Rule(name, lambda x, _=None: MethodType(owner, x))
    if isinstance(function, BuiltinMethodType) and type(owner) is property:
        return Rule(name, function, takes_mixed=True)
    if (
        isinstance(function, (MethodDescriptorType, WrapperDescriptorType))
        and function.__objclass__ in _BUILT_IN
    ):

        def apply(x: object, /, *args: object, **kwargs: object) -> object:
            if not issubclass(type_in_python(x), function.__objclass__):
                raise TypeError(f"descriptor '{name}' does not apply to this object")
            return call(attr(x, name), *args, **kwargs)

        return Rule(name, apply, takes_mixed=True)
    return None


def _delegate(function: Any, args: tuple[Any, ...], kwargs: dict[str, object]) -> object:
    """Python's functions of numbers leave an object to its special methods."""
    if not any(isinstance(x, Instance) for x in args):
        return NotImplemented
    name = f"__{getattr(function, '__name__', '')}__"
    if any(function is one for one in _DELEGATING) and _has_method(args[0], name):
        return special(name, *args, *kwargs.values())
    if getattr(function, "__self__", None) is math and any(_has_method(x, "__float__") for x in args):
        return call(function, *(special("__float__", x) if _has_method(x, "__float__") else x for x in args))
    return NotImplemented


def _has_method(x: object, name: str) -> bool:
    return (
        isinstance(x, Instance) and not is_library(x.kind) and type(member_of(x.kind, name)) is FunctionType
    )


OVERRIDES.append(_delegate)
FALLBACKS.insert(0, _method)
