"""What the user's classes hold: read through guards, and assigned like the attributes of any object."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from types import FunctionType, MemberDescriptorType, MethodDescriptorType, MethodType
from typing import Any

from ssagraph.errors import CompileError
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.objects.library_code import is_library
from ssagraph.trace.objects.places import MISSING, Entry
from ssagraph.trace.objects.standins import Function, Instance
from ssagraph.trace.objects.storage import LOCAL_CLASSES, defines, member_of, owner_of
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.guards import Getter
from ssagraph.transpile import is_converted

Call = Callable[..., object]
_SAME_NAMES = "[*{0}] == {1} and {x}.__bases__ == {2}"


def get_class_attribute(kind: type, name: str, call: Call) -> object:
    """`kind.name`. To its metaclass, a class is an object like any other."""
    meta, member = type(kind), member_of(kind, name)
    inherited = member_of(meta, name)
    if name == "__dict__" and CURRENT_OUTSIDE.get().assigned.get(id(kind)):
        raise CompileError("the `__dict__` of a class that has been changed is not supported", "Use getattr.")
    if isinstance(inherited, property) and not is_library(inherited.fget):
        return call(function_in(meta, name, "fget"), kind)
    if is_users_descriptor(member, "__get__"):
        return call_descriptor(kind, name, "__get__", call, None, kind)
    if isinstance(member, classmethod):
        return MethodType(function_in(kind, name), kind)
    if member is MISSING and isinstance(inherited, MethodDescriptorType):
        return MethodType(inherited, kind)
    if member is MISSING and inherited is MISSING and assigned_in_class(kind, name) is MISSING:
        if defines(meta, "__getattr__") and not is_library(member_of(meta, "__getattr__")):
            watch(kind)
            return call(class_attribute(meta, "__getattr__"), kind, name)
    return class_attribute(kind, name)


def class_attribute(kind: type, name: str) -> Any:
    """The same, where no code of the user's has a say."""
    assigned = assigned_in_class(kind, name)
    return _read(kind, name, getattr, name) if assigned is MISSING else assigned


def assigned_in_class(kind: type, name: str) -> object:
    """What traced code has assigned to a class or to a base, unless that is hidden. Otherwise MISSING."""
    assigned = CURRENT_OUTSIDE.get().assigned
    for base in kind.__mro__ if assigned else ():
        if name in assigned.get(id(base), ()):
            return assigned[id(base)][name]
        if name in vars(base):
            break
    return MISSING


def set_class_attribute(kind: type, name: str, value: object) -> None:
    """`kind.name = value`, for data. Methods and descriptors are looked up in the class itself."""
    value_kind = value.kind if isinstance(value, Instance) else type(value)
    is_method = isinstance(value, Function) or defines(value_kind, "__get__")
    has_hook = type(kind).__setattr__ is not type.__setattr__ or defines(type(kind), name)
    if is_method or has_hook or name.startswith("__") or defines(type(member_of(kind, name)), "__get__"):
        cause = f"assigning `{kind.__name__}.{name}` is not supported, since that changes how the class works"
        raise CompileError(cause, "Assign it before the compiled function is called.")
    trace, assigned = current_trace(), CURRENT_OUTSIDE.get().assigned_to(kind)
    if name not in assigned and name in vars(kind) and len(trace.open) > 1:
        assigned[name] = class_attribute(kind, name)  # The paths that do not assign it need that.
    trace.record(Entry(assigned, name), "an attribute of a class")
    assigned[name] = value


def watch(kind: type) -> None:
    """Guard which bases a class has, and which names they and it have."""
    guards = current_trace().guards
    for base in kind.__mro__:
        if base not in LOCAL_CLASSES and not is_library(base):
            read = guards.root(base, f"the set of members of {base.__name__}")
            guards.relax(read, _names, shortcut=(_SAME_NAMES, vars(base), *_names(base)))


def _names(kind: type) -> tuple[list[str], tuple[type, ...]]:
    return [*vars(kind)], kind.__bases__


def function_in(kind: type, name: str, part: str = "__func__") -> Any:
    """The function that a property, a class method or the like wraps."""
    return _read(kind, name, _part, (name, part))


def _part(kind: type, key: tuple[str, str]) -> object:
    return getattr(member_of(kind, key[0]), key[1])


def raw_member(kind: type, name: str) -> Any:
    """What a class holds under a name, which no `__get__` has seen."""
    return _read(kind, name, member_of, name)


def call_descriptor(owner: type, name: str, method: str, call: Call, *args: object) -> object:
    return call(class_attribute(type(member_of(owner, name)), method), raw_member(owner, name), *args)


def is_users_descriptor(member: object, method: str) -> bool:
    function = member_of(type(member), method)
    return isinstance(function, FunctionType) and not is_library(function)


def is_data_descriptor(member: object) -> bool:
    """A slot does not count, since it is traced as an attribute that the object holds."""
    kind = type(member)
    return kind is not MemberDescriptorType and (defines(kind, "__set__") or defines(kind, "__delete__"))


def is_generated(function: object) -> bool:
    """Whether it is a method that `dataclass` or `namedtuple` has written, which has no source."""
    is_function = isinstance(function, FunctionType) and not is_converted(function)
    return is_function and function.__code__.co_filename.startswith("<string>")  # type: ignore[attr-defined]


def _read(kind: type, name: str, how: Getter, key: Hashable) -> Any:
    """`how(kind, key)`, about the member `name`. A class that traced code made holds stand-ins already."""
    if kind in LOCAL_CLASSES:
        owner = owner_of(kind, name)
        if owner is None or owner in LOCAL_CLASSES:
            return how(kind, key)
        kind = owner
    return CURRENT_OUTSIDE.get().fetch(current_trace().guards.root(kind), how, key, name)
