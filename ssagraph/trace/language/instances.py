"""Python's protocols for reading, assigning and deleting the attributes of the user's objects.

The user's hooks and descriptors are traced like any function. What they end in, the methods of `object`,
is modelled here.
"""

from __future__ import annotations

import dataclasses
import functools
import operator
from collections.abc import Callable
from types import (
    ClassMethodDescriptorType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodDescriptorType,
    MethodType,
    WrapperDescriptorType,
)
from typing import Any, NamedTuple

import numpy as np

from ssagraph.trace.arrays.handles import Array
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.flow.choices import for_each_choice
from ssagraph.trace.flow.handlers import run_protected
from ssagraph.trace.objects.library_code import is_library
from ssagraph.trace.objects.places import MISSING
from ssagraph.trace.objects.signatures import Traceable
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.storage import DELETED, ITEMS, OWN_DICT, container_of, defines, member_of
from ssagraph.trace.rules import DESCRIPTORS
from ssagraph.trace.state.context import current_trace

from .classes import (
    Call,
    assigned_in_class,
    call_descriptor,
    class_attribute,
    function_in,
    is_data_descriptor,
    is_generated,
    is_users_descriptor,
    watch,
)
from .containers import is_inherited_method
from .fields import (
    Attributes,
    delete_field,
    get_field,
    has_field,
    has_known_state,
    may_be_unset,
    plain_items,
    refuse,
    set_field,
)

_BUILT_IN = (WrapperDescriptorType, MethodDescriptorType)


class Super(NamedTuple):
    """What `super()` gives, in a method or in a class method."""

    after: type
    subject: Instance | type


_FIELD_OF_TUPLE = type(vars(Super)["after"])


def get_attribute(instance: Instance, name: str, call: Call) -> object:
    """`instance.name`."""
    kind = instance.kind

    def find() -> object:
        if is_library(kind.__getattribute__):
            return look_up(instance, name, call)
        return call(class_attribute(kind, "__getattribute__"), instance, name)

    def fall_back() -> object:
        if not _is_traced(kind, "__getattr__"):
            refuse(instance, f"`.{name}`")
        return call(class_attribute(kind, "__getattr__"), instance, name)

    return if_missing(find, fall_back) if defines(kind, "__getattr__") else find()


def if_missing(
    find: Callable[[], object], fall_back: Callable[[], object], error: type[Exception] = AttributeError
) -> object:
    """What `find` gives or, if it raises that error, what `fall_back` does."""
    found: list[object] = []
    run_protected(lambda: found.append(find()), lambda: None, (lambda: error, lambda _: None))
    return found[0] if found else fall_back()


def look_up(instance: Instance, name: str, call: Call) -> object:
    """`object.__getattribute__`: a data descriptor, else what the object holds, else what its class does."""
    kind, member = instance.kind, member_of(instance.kind, name)
    if name == "__class__" and member is vars(object)[name]:
        return kind
    if name == "__dict__" and member is not MISSING and has_known_state(kind):
        return plain_items(instance) if OWN_DICT in instance.attributes else Attributes(instance)
    if is_data_descriptor(member) and defines(type(member), "__get__"):
        if name in instance.attributes and name in getattr(kind, "__dataclass_fields__", ()):
            refuse(instance, f"the field `.{name}`")  # A derivative may have put its own value there.
        return bound(instance, kind, name, call)
    own: Any = instance.attributes[ITEMS] if OWN_DICT in instance.attributes else instance.attributes
    if may_be_unset(held := own.get(name)):
        return for_each_choice(lambda x: bound(instance, kind, name, call) if x is DELETED else x, [held])
    if own.get(name, DELETED) is not DELETED:
        return own[name]
    if (assigned := assigned_in_class(kind, name)) is not MISSING and not has_field(instance, name):
        return assigned
    is_slot = type(member) is MemberDescriptorType
    if defines(type(member), "__get__") and not is_slot and not has_field(instance, name):
        return bound(instance, kind, name, call)
    is_shared = member is not MISSING and not is_slot
    if instance.read is not None and name not in own:
        if not is_library(kind.__getattribute__):  # The guards must not run that hook.
            if has_field(instance, name):
                return get_field(instance, name)
        elif is_shared or not defines(kind, "__getattr__") or has_field(instance, name):
            return CURRENT_OUTSIDE.get().fetch(instance.read, getattr, name)
    if is_shared:
        return class_attribute(kind, name)
    watch(kind)
    raise AttributeError(f"'{kind.__name__}' object has no attribute '{name}'")


def get_inherited(parent: Super, name: str, call: Call) -> object:
    """`super().name`."""
    subject = parent.subject
    # In a method of a metaclass, the subject is a class too, but stands where an instance would.
    is_class = isinstance(subject, type) and parent.after in subject.__mro__
    kind: Any = subject if is_class else subject.kind if isinstance(subject, Instance) else type(subject)
    bases = kind.__mro__
    base = next((base for base in bases[bases.index(parent.after) + 1 :] if name in vars(base)), None)
    if base is None:
        raise AttributeError(f"'super' object has no attribute '{name}'")
    member = vars(base)[name]
    if isinstance(member, classmethod):
        return MethodType(function_in(base, name), kind)
    if name == "__new__" and is_generated(base.__new__):
        return base.__new__
    if is_class or name == "__new__" or not defines(type(member), "__get__"):
        return class_attribute(base, name)
    if isinstance(subject, type):
        return MethodType(class_attribute(base, name), subject)
    return bound(subject, base, name, call)


def bound(instance: Instance, owner: type, name: str, call: Call) -> object:
    """What the `__get__` of a member of the class `owner` gives."""
    member = member_of(owner, name)
    if is_users_descriptor(member, "__get__"):
        return call_descriptor(owner, name, "__get__", call, instance, instance.kind)
    if isinstance(member, staticmethod):
        return class_attribute(owner, name)
    if isinstance(member, classmethod):
        return MethodType(function_in(owner, name), instance.kind)
    if is_of_arrays(member):
        return MethodType(member, instance) if callable(member) else call(member.__get__, instance)
    if isinstance(member, _BUILT_IN) or (name == "__init__" and is_generated(member)):
        return MethodType(member, instance)
    if isinstance(member, ClassMethodDescriptorType):
        return getattr(instance.kind, name)
    if isinstance(member, GetSetDescriptorType) and container_of(instance.kind) and name != "__weakref__":
        return call(getattr, plain_items(instance), name)
    if (
        name in getattr(owner, "_fields", ())
        and issubclass(owner, tuple)
        and type(member).__name__ == "_tuplegetter"
    ):
        return plain_items(instance)[owner._fields.index(name)]  # type: ignore[attr-defined]
    if is_library(owner):
        return _of_library(instance, owner, name)
    if isinstance(member, (FunctionType, Traceable)):
        return MethodType(class_attribute(owner, name), instance)
    if isinstance(member, property):
        return call(function_in(owner, name, "fget"), instance)
    if type(member) is functools.cached_property and OWN_DICT not in instance.attributes:
        value = call(function_in(owner, name, "func"), instance)
        set_field(instance, name, value)
        return value
    if type(member) in DESCRIPTORS:
        return DESCRIPTORS[type(member)](instance, owner, name)
    refuse(instance, f"`.{name}`")


def _of_library(instance: Instance, owner: type, name: str) -> object:
    """A method or a property of a library's class. The guards read such a property on each call."""
    member = member_of(owner, name)
    if isinstance(member, FunctionType):
        return MethodType(member, instance)
    is_property = isinstance(member, (property, GetSetDescriptorType))
    if not (is_property and instance.read is not None and is_library(instance.kind)):
        refuse(instance, f"`.{name}`")
    value = CURRENT_OUTSIDE.get().fetch(instance.read, getattr, name)
    if isinstance(value, Array):
        return Array(value.cell, value.view, writable=value.writable and None)  # It may be a copy or a view.
    if isinstance(value, (list, dict)):
        current_trace().freeze(value)
    return value


def set_attribute(instance: Instance, name: str, value: object, call: Call) -> None:
    """`instance.name = value`."""
    if is_frozen(instance.kind):
        raise dataclasses.FrozenInstanceError(f"cannot assign to field {name!r}")
    if _is_traced(instance.kind, "__setattr__"):
        call(class_attribute(instance.kind, "__setattr__"), instance, name, value)
    else:
        assign(instance, name, value, call)


def assign(instance: Instance, name: str, value: object, call: Call) -> None:
    """`object.__setattr__`: a data descriptor takes the value, or else the object holds it."""
    kind, member = instance.kind, member_of(instance.kind, name)
    watch(kind)
    if is_users_descriptor(member, "__set__"):
        call_descriptor(kind, name, "__set__", call, instance, value)
    elif isinstance(member, property) and not is_library(kind):
        if member.fset is None:
            raise AttributeError(f"property '{name}' of '{kind.__name__}' object has no setter")
        call(function_in(kind, name, "fset"), instance, value)
    elif is_of_arrays(member) and is_data_descriptor(member):
        call(member.__set__, instance, value)
    elif name == "__dict__" and has_known_state(kind) and OWN_DICT not in instance.attributes:
        _assign_dict(instance, value)
    elif OWN_DICT in instance.attributes and not defines(type(member), "__set__"):
        call(operator.setitem, plain_items(instance), name, value)
    elif is_data_descriptor(member) or OWN_DICT in instance.attributes:
        refuse(instance, f"assigning `.{name}`")
    elif type(member) is not MemberDescriptorType and not defines(kind, "__dict__"):
        raise AttributeError(f"'{kind.__name__}' object has no attribute '{name}'")
    else:
        if member is not MISSING and type(member) is not MemberDescriptorType:
            class_attribute(kind, name)  # For its guard, since a descriptor may take the place of a default.
        set_field(instance, name, value)


def _assign_dict(instance: Instance, value: object) -> None:
    if value is instance and issubclass(instance.kind, dict) and [*instance.attributes] == [ITEMS]:
        set_field(instance, OWN_DICT, OWN_DICT)
        return
    trace = current_trace()
    if type(value) is not dict or id(value) in CURRENT_OUTSIDE.get().origins or not trace.is_alive(value):
        refuse(instance, "sharing the `__dict__`")
    trace.freeze(value)  # The object takes its items, and would miss a later change.
    attributes = Attributes(instance)
    for name in [name for name in attributes if name not in value]:
        del attributes[name]
    attributes.update(value)


def delete_attribute(instance: Instance, name: str, call: Call) -> None:
    """`del instance.name`."""
    if is_frozen(instance.kind):
        raise dataclasses.FrozenInstanceError(f"cannot delete field {name!r}")
    if _is_traced(instance.kind, "__delattr__"):
        call(class_attribute(instance.kind, "__delattr__"), instance, name)
    else:
        remove(instance, name, call)


def remove(instance: Instance, name: str, call: Call) -> None:
    """`object.__delattr__`."""
    kind, member = instance.kind, member_of(instance.kind, name)
    watch(kind)
    if is_users_descriptor(member, "__delete__"):
        call_descriptor(kind, name, "__delete__", call, instance)
    elif isinstance(member, property) and not is_library(kind):
        if member.fdel is None:
            raise AttributeError(f"property '{name}' of '{kind.__name__}' object has no deleter")
        call(function_in(kind, name, "fdel"), instance)
    elif is_data_descriptor(member) or OWN_DICT in instance.attributes:
        refuse(instance, f"deleting `.{name}`")
    else:
        delete_field(instance, name)


# The methods of `object` that the functions above stand for.
OBJECT_METHODS: dict[str, Call] = {"__getattribute__": look_up, "__setattr__": assign, "__delattr__": remove}


def is_of_arrays(member: object) -> bool:
    """Whether it is a method or an attribute that `ndarray` defines. The library has the rules for those."""
    return getattr(member, "__objclass__", None) is np.ndarray


def is_frozen(kind: Any) -> bool:
    return dataclasses.is_dataclass(kind) and kind.__dataclass_params__.frozen  # type: ignore[union-attr]


def _is_traced(kind: type, name: str) -> bool:
    """Whether a class has chosen this special method for itself, as by `__setattr__ = dict.__setitem__`."""
    hook = member_of(kind, name)
    if isinstance(hook, _BUILT_IN):
        return is_inherited_method(hook, kind) and hook.__name__ != name
    return hook is not MISSING and not is_library(hook)
