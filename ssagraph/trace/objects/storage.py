"""What real classes and objects hold, read and written without running their `__getattr__` and the like."""

from __future__ import annotations

import contextlib
from collections import OrderedDict
from types import FunctionType, MemberDescriptorType
from typing import Any
from weakref import WeakSet

import numpy as np

from .library_code import is_library
from .places import MISSING, Items

# An instance of a subclass of a built-in type is traced as one that has a plain one under this name.
ITEMS = "<items>"
# It has this name too after `self.__dict__ = self`, which makes its items its attributes.
OWN_DICT = "<own dict>"
# An instance of a subclass of ndarray is traced as one that has a plain array under this name.
ARRAY = "<array>"
# Once an attribute of an object from outside is deleted and set again: the names that go last, in order.
ORDER = "<order>"
# Before a key, the name of what a library's object has under it, such as a column of a DataFrame.
ITEM = "<item>"
# What stands for an attribute that traced code has deleted from an object from outside.
DELETED = object()
# The classes that traced code has defined.
LOCAL_CLASSES: WeakSet[type] = WeakSet()
_CONTAINERS = ([dict], [OrderedDict, dict], [list], [tuple], [str], [int], [float], [complex])
_NOT_OPERATORS = "__annotate", "__new__", "__repr__", "__str__"
# Bases that give their instances no state of their own.
_EMPTY_BASES = {"object", "ABC", "Generic", "Protocol", "SimpleNamespace"}


def member_of(kind: type, name: str) -> Any:
    """What the first class in the MRO that has `name` holds under it, or MISSING."""
    return next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), MISSING)


def owner_of(kind: type, name: str) -> type | None:
    return next((base for base in kind.__mro__ if name in vars(base)), None)


def is_slot(kind: type, name: str) -> bool:
    return type(member_of(kind, name)) is MemberDescriptorType


def defines(kind: type, name: str) -> bool:
    return member_of(kind, name) is not MISSING


def is_plain(kind: type) -> bool:
    """Whether the attributes of an instance are all the state that it has."""
    return not _bases_with_state(kind)


def container_of(kind: type) -> type | None:
    """The built-in type, such as `dict`, from which alone a class of the user's has its state, if one is."""
    bases = _bases_with_state(kind)
    return bases[0] if bases in _CONTAINERS and not is_library(kind) else None


def is_record(kind: type) -> bool:
    """Whether it is a named tuple that needs no stand-in, since no operator would run code of the user's."""
    if not (issubclass(kind, tuple) and hasattr(kind, "_fields")):
        return False
    members = (item for base in kind.__mro__ for item in vars(base).items())
    hooks = (x for name, x in members if name.startswith("__") and not name.startswith(_NOT_OPERATORS))
    return not any(isinstance(hook, FunctionType) and not is_library(hook) for hook in hooks)


def extends_array(kind: type) -> bool:
    """Whether a class has its state from `ndarray` alone, and is traced as the user's are."""
    return kind is not np.ndarray and _bases_with_state(kind) == [np.ndarray]


def _bases_with_state(kind: type) -> list[type]:
    return [base for base in kind.__mro__ if is_library(base) and base.__name__ not in _EMPTY_BASES]


def stored(thing: Any, name: str) -> object:
    """What an object itself holds under `name`, or MISSING."""
    if name == ITEMS:
        return _plain_copy(thing)
    try:
        if type(slot := member_of(type(thing), name)) is MemberDescriptorType:
            return slot.__get__(thing)
        return dict.get(object.__getattribute__(thing, "__dict__"), name, MISSING)
    except AttributeError:
        return MISSING


def _plain_copy(thing: Any) -> object:
    base: Any = container_of(type(thing))
    if issubclass(base, dict):
        return base(base.items(thing))
    return base(base.__iter__(thing)) if base in (list, tuple) else base.__getnewargs__(thing)[0]


def holds(thing: object, name: str) -> bool:
    return stored(thing, name) is not MISSING


def names_in(thing: object, _: None) -> str:
    """The keys of its `__dict__`, as one string, which a guard compares whole."""
    return "\0".join(vars(thing))


def blank(kind: type, *items: object) -> object:
    """An instance that holds nothing yet, other than the `items` of an immutable base."""
    makers = (member_of(base, "__new__") for base in kind.__mro__)
    return next(maker for maker in makers if not isinstance(maker, staticmethod))(kind, *items)


def store(thing: Any, name: str, value: Any) -> None:
    """The inverse of `stored`. A library's `__setattr__`, which is not traced, runs now."""
    kind = type(thing)
    hook, member = kind.__setattr__, member_of(kind, name)
    if name == ITEMS:
        if isinstance(thing, (dict, list)):
            Items(thing).set(value)
    elif name.startswith(ITEM):
        thing[name.removeprefix(ITEM)] = value
    elif isinstance(thing, type):
        setattr(thing, name, value)
    elif value is DELETED:
        with contextlib.suppress(AttributeError):
            object.__delattr__(thing, name)
    elif name == ORDER:
        held = object.__getattribute__(thing, "__dict__")
        for key in value.split("\0")[1:]:
            held[key] = held.pop(key, None)  # One that is not there yet is about to be stored.
    elif name == OWN_DICT:
        object.__setattr__(thing, "__dict__", thing)
    elif isinstance(hook, FunctionType) and is_library(hook):
        setattr(thing, name, value)
    elif type(member) is MemberDescriptorType:
        member.__set__(thing, value)
    else:
        object.__getattribute__(thing, "__dict__")[name] = value
