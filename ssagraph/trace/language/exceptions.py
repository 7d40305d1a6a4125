"""Exceptions that traced code makes. Python raises them, so each is a real one, which may hold handles."""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType, MethodDescriptorType, MethodType, WrapperDescriptorType
from typing import Any

from ssagraph.errors import CompileError
from ssagraph.trace.objects.library_code import is_library
from ssagraph.trace.objects.places import Entry
from ssagraph.trace.rules import RESOLVERS, Rule
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.text import text

from .classes import Call, class_attribute

_BUILT_IN = WrapperDescriptorType, MethodDescriptorType


def new_exception(kind: Any, args: tuple[object, ...], kwargs: dict[str, object], call: Call) -> object:
    """`kind(*args, **kwargs)`."""
    if not (is_library(kind.__new__) and is_library(kind.__setattr__)):
        cause = "an exception class with its own `__new__` or `__setattr__` is not supported"
        raise CompileError(cause, "Set its attributes in `__init__`.")
    is_plain = is_library(kind.__init__)
    error = kind(*args, **kwargs) if is_plain else kind.__new__(kind, *args)
    current_trace().note_birth(error)
    current_trace().note_birth(vars(error))
    if not is_plain:
        call(class_attribute(kind, "__init__"), error, *args, **kwargs)
    return error


def exception_attribute(error: BaseException, name: str, call: Call, after: type | None = None) -> object:
    """`error.name`, or what `super(after, error)` has by that name."""
    bases = type(error).__mro__
    later = bases if after is None else bases[bases.index(after) + 1 :]
    owner = next((base for base in later if name in vars(base)), None)
    member = owner and vars(owner)[name]
    if isinstance(member, property):
        return call(member.fget, error)
    if owner is None or (after is None and name in vars(error)):
        return getattr(error if after is None else super(after, error), name)
    if isinstance(member, (FunctionType, *_BUILT_IN)):
        return MethodType(member if is_library(owner) else class_attribute(owner, name), error)
    return getattr(error, name) if hasattr(member, "__get__") else class_attribute(owner, name)


def set_exception_attribute(error: BaseException, name: str, value: object, call: Call) -> None:
    member = getattr(type(error), name, None)
    if isinstance(member, property) and member.fset is not None:
        call(member.fset, error, value)
        return
    if hasattr(member, "__set__"):
        current_trace().allow_change(error, "an exception")
    else:
        current_trace().record(Entry(vars(error), name), "an exception")
    setattr(error, name, value)


def _method(function: Callable[..., Any]) -> Rule | None:
    """For one that every exception inherits."""
    if not (isinstance(function, _BUILT_IN) and issubclass(function.__objclass__, BaseException)):
        return None

    def method(error: BaseException, /, *args: object, **kwargs: object) -> object:
        if function.__name__ in ("__str__", "__repr__"):
            return text(function, error)
        if function.__name__ == "add_note":
            return vars(error).setdefault("__notes__", []).append(*args)
        return function(error, *args, **kwargs)

    return Rule(function.__name__, method, takes_mixed=True)


RESOLVERS.append(_method)
