"""Objects of the user's classes in traced code: their attributes, their methods, and making new ones."""

from __future__ import annotations

import abc
import dataclasses
import functools
import inspect
from collections.abc import Callable
from types import FunctionType, MemberDescriptorType, MethodType, SimpleNamespace
from typing import Any, NamedTuple, NoReturn

from ssagraph.errors import CompileError
from ssagraph.support import signatures
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.objects.library_code import is_library, name_of
from ssagraph.trace.objects.places import MISSING, Entry
from ssagraph.trace.objects.signatures import Traceable
from ssagraph.trace.objects.standins import Function, Instance
from ssagraph.trace.state.context import current_trace

Call = Callable[..., object]
# Bases that give their instances no state of their own.
_EMPTY_BASES = {"object", "ABC", "Generic", "Protocol", "SimpleNamespace"}


class Super(NamedTuple):
    """What `super()` gives."""

    after: type
    instance: Instance


def class_attribute(kind: type, name: str) -> Any:
    return CURRENT_OUTSIDE.get().fetch(current_trace().guards.root(kind), getattr, name)


def get_attribute(instance: Instance, name: str, call: Call) -> object:
    if name in instance.attributes:
        return instance.attributes[name]
    if name == "__class__":
        return instance.kind
    kind = instance.kind
    member = inspect.getattr_static(kind, name, MISSING)
    if isinstance(member, property) or (
        (member is not MISSING or hasattr(kind, "__getattr__")) and not _has_own(instance, name)
    ):
        if isinstance(member, (property, FunctionType, Traceable)) and not is_library(kind):
            return _bound(instance, kind, name, call)
        if type(member) is functools.cached_property and not is_library(kind):
            value = _bound(instance, kind, name, call)
            current_trace().record(Entry(instance.attributes, name), "an attribute")
            instance.attributes[name] = value
            return value
        # Any other descriptor, like a class's own ways of looking up, would run code that is not traced.
        is_stored = isinstance(member, (staticmethod, classmethod, MemberDescriptorType))
        if (hasattr(member, "__get__") and not is_stored) or (
            member is MISSING and hasattr(kind, "__getattr__")
        ):
            _refuse(instance, f"`.{name}`")
    if not is_library(kind.__getattribute__):
        _refuse(instance, f"`.{name}`")
    if instance.read is not None:
        return CURRENT_OUTSIDE.get().fetch(instance.read, getattr, name)
    if member is MISSING or isinstance(member, MemberDescriptorType):
        raise AttributeError(f"'{kind.__name__}' object has no attribute '{name}'")
    return class_attribute(kind, name)


def get_inherited(parent: Super, name: str, call: Call) -> object:
    bases = parent.instance.kind.__mro__
    base = next((base for base in bases[bases.index(parent.after) + 1 :] if name in vars(base)), None)
    if base is None:
        raise AttributeError(f"'super' object has no attribute '{name}'")
    if name == "__init__" and not _has_source(vars(base)[name]):
        return Function(
            lambda: lambda *args, **kwargs: _initialise(parent.instance, base, args, kwargs, call)
        )
    if not isinstance(vars(base)[name], (property, FunctionType, Traceable)) or is_library(base):
        _refuse(parent.instance, f"`super().{name}`")
    return _bound(parent.instance, base, name, call)


def set_attribute(instance: Instance, name: str, value: object, call: Call) -> None:
    kind = instance.kind
    member = inspect.getattr_static(kind, name, None)
    if dataclasses.is_dataclass(kind) and kind.__dataclass_params__.frozen:  # type: ignore[attr-defined]
        raise dataclasses.FrozenInstanceError(f"cannot assign to field {name!r}")
    if isinstance(member, property) and not is_library(kind):
        if member.fset is None:
            raise AttributeError(f"property '{name}' of '{kind.__name__}' object has no setter")
        call(member.fset, instance, value)
        return
    is_custom = hasattr(member, "__set__") and not isinstance(member, MemberDescriptorType)
    if is_custom or not _is_plain(kind) or not is_library(kind.__setattr__):
        _refuse(instance, f"assigning `.{name}`")
    trace = current_trace()
    # `self.x += 1` on an array assigns what is there already.
    is_needed = len(trace.open) > 1 or trace.guards.has_read(instance.read, getattr, name)
    # A path that does not assign leaves the class's default showing, which is as good as a copy of it.
    is_default = len(trace.open) > 1 and hasattr(kind, name) and not hasattr(member, "__get__")
    if name not in instance.attributes and is_needed and (_has_own(instance, name) or is_default):
        before = get_attribute(instance, name, call)
        if before is value:
            return
        instance.attributes[name] = before
    trace.record(Entry(instance.attributes, name), "an attribute")
    instance.attributes[name] = value


def can_instantiate(kind: type) -> bool:
    has_plain_metaclass = type(kind) in (type, abc.ABCMeta)
    has_plain_new = not isinstance(kind.__new__, FunctionType) and not hasattr(kind, "__del__")
    return has_plain_metaclass and has_plain_new and _is_plain(kind) and kind is not object


def instantiate(kind: type, args: tuple[object, ...], kwargs: dict[str, object], call: Call) -> Instance:
    if inspect.isabstract(kind):
        raise TypeError(f"Can't instantiate abstract class {kind.__name__}")
    instance = Instance(kind)
    current_trace().note_birth(instance.attributes)
    if _has_source(inspect.getattr_static(kind, "__init__")):
        call(class_attribute(kind, "__init__"), instance, *args, **kwargs)
    else:
        _initialise(instance, kind, args, kwargs, call)
    return instance


def _initialise(
    instance: Instance, kind: Any, args: tuple[object, ...], kwargs: dict[str, object], call: Call
) -> None:
    """What an `__init__` without source does: that of a dataclass, a namespace, or `object`."""
    if issubclass(kind, SimpleNamespace) and not args:
        instance.attributes.update(kwargs)
    elif dataclasses.is_dataclass(kind):
        given = signatures.signature(kind.__init__).bind(instance, *args, **kwargs).arguments  # type: ignore[misc]
        fields = dataclasses.fields(kind)
        if set(list(given)[1:]) - {field.name for field in fields}:
            _refuse(instance, "an InitVar")
        for field in fields:
            if field.name in given:
                instance.attributes[field.name] = given[field.name]
            elif field.default_factory is not dataclasses.MISSING:
                instance.attributes[field.name] = call(field.default_factory)
            elif field.default is not dataclasses.MISSING:
                instance.attributes[field.name] = class_attribute(field, "default")  # type: ignore[arg-type]
        if hasattr(kind, "__post_init__"):
            call(get_attribute(instance, "__post_init__", call))
    elif args or kwargs:
        raise TypeError(f"{instance.kind.__name__}() takes no arguments")


def _bound(instance: Instance, kind: type, name: str, call: Call) -> object:
    member = inspect.getattr_static(kind, name)
    if isinstance(member, (property, functools.cached_property)):
        return call(CURRENT_OUTSIDE.get().fetch(current_trace().guards.root(kind), _getter, name), instance)
    return MethodType(class_attribute(kind, name), instance)


def _getter(kind: type, name: str) -> object:
    member = getattr(kind, name)
    return member.fget if isinstance(member, property) else member.func


def _has_own(instance: Instance, name: str) -> bool:
    """Whether the original of an object from outside holds this attribute itself."""
    if instance.read is None:
        return False
    guards = current_trace().guards
    return bool(guards.examples[guards.read(instance.read, _holds, name, f"whether `{name}` is set")])


def _holds(thing: object, name: str) -> bool:
    if name in getattr(thing, "__dict__", ()):
        return True
    return type(getattr(type(thing), name, None)) is MemberDescriptorType and hasattr(thing, name)


def _has_source(function: object) -> bool:
    return isinstance(function, FunctionType) and not function.__code__.co_filename.startswith("<string>")


def _is_plain(kind: type) -> bool:
    """Whether the attributes of an instance are all the state that it has."""
    return all(not is_library(base) or base.__name__ in _EMPTY_BASES for base in kind.__mro__)


def _refuse(instance: Instance, what: str) -> NoReturn:
    raise CompileError(
        f"{what} of a {name_of(instance.kind)} is not supported",
        "Do that outside the compiled function, and pass the value in.",
    )
