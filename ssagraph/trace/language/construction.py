"""Calls of the user's classes: the metaclass's `__call__`, then `__new__` and `__init__`."""

from __future__ import annotations

import dataclasses
import inspect
from types import FunctionType, SimpleNamespace
from typing import Any

from ssagraph.errors import CompileError
from ssagraph.support import signatures
from ssagraph.trace.arrays.handles import Choice
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.containers.objects import as_planned_object
from ssagraph.trace.objects.library_code import is_library
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.storage import (
    ITEMS,
    LOCAL_CLASSES,
    container_of,
    defines,
    extends_array,
    is_record,
    is_slot,
    member_of,
)
from ssagraph.trace.state.context import current_trace

from .classes import Call, class_attribute, is_generated, watch
from .containers import call_inherited
from .fields import Attributes, has_known_state
from .instances import assign, get_attribute, is_frozen, set_attribute
from .mutation import fresh

# Their instances get their contents from `__new__`.
_IMMUTABLE = (tuple, str, int, float, complex)


def can_instantiate(kind: type) -> bool:
    has_own_call = type(kind).__call__ is not type.__call__
    is_ordinary = not (has_own_call and is_library(type(kind).__call__)) and not defines(kind, "__del__")
    return is_ordinary and has_known_state(kind) and kind is not object


def call_class(kind: type, args: tuple[object, ...], kwargs: dict[str, object], call: Call) -> object:
    """`kind(*args, **kwargs)`."""
    watch(type(kind))
    if type(kind).__call__ is type.__call__:
        return instantiate(kind, args, kwargs, call)
    return call(class_attribute(type(kind), "__call__"), kind, *args, **kwargs)


def instantiate(kind: type, args: tuple[object, ...], kwargs: dict[str, object], call: Call) -> object:
    """`type.__call__`."""
    watch(kind)
    has_new = isinstance(kind.__new__, FunctionType) or extends_array(kind) or issubclass(kind, _IMMUTABLE)
    if has_new:
        new = kind.__new__ if is_generated(kind.__new__) else class_attribute(kind, "__new__")
        made = call(new, kind, *args, **kwargs)
    else:
        made = allocate(call, kind)
    if isinstance(made, Instance) and issubclass(made.kind, kind):
        initialiser = member_of(made.kind, "__init__")
        if isinstance(initialiser, FunctionType) and not is_generated(initialiser):
            call(class_attribute(made.kind, "__init__"), made, *args, **kwargs)
        elif not (has_new and initialiser is object.__init__):
            initialise(initialiser, call, made, *args, **kwargs)
    elif isinstance(made, Choice):
        raise CompileError("a `__new__` whose result depends on data is not supported", "Use a function.")
    return made


def new_record(kind: Any, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    """A call of a class of named tuples, whose defaults come from outside as those of a function do."""
    omitted = [name for name in kind._fields[len(args) :] if name not in kwargs]
    if omitted and kind not in LOCAL_CLASSES:
        root = current_trace().guards.root(kind.__new__)
        defaults = CURRENT_OUTSIDE.get().fetch(root, getattr, "__defaults__", "default") or ()
        pairs = zip(reversed(kind._fields), reversed(defaults), strict=False)
        kwargs = kwargs | {name: default for name, default in pairs if name in omitted}
    return kind(*args, **kwargs)


def allocates(function: object, kind: type) -> bool:
    """Whether it is the `__new__` of a built-in base."""
    is_builtin = any(function is base.__new__ for base in (object, container_of(kind) or object))
    return is_builtin and can_instantiate(kind)


def allocate(call: Call, kind: type, /, *args: object) -> object:
    """That `__new__`."""
    if getattr(kind, "__abstractmethods__", None):
        raise TypeError(f"Can't instantiate abstract class {kind.__name__}")
    if is_record(kind):
        items: Any = call(tuple, *args)
        return tuple.__new__(kind, items)
    instance = Instance(kind)
    if container := container_of(kind):
        instance.attributes[ITEMS] = call(container, *args) if container in _IMMUTABLE else fresh(container())
    current_trace().note_birth(instance.attributes)
    return as_planned_object(instance)


def is_initialiser(function: Any, instance: object) -> bool:
    """Whether it is an `__init__` without source that `initialise` can stand in for."""
    if not isinstance(instance, Instance) or getattr(function, "__name__", None) != "__init__":
        return False
    bases = (base for base in instance.kind.__mro__ if vars(base).get("__init__") is function)
    is_known = is_generated(function) or not isinstance(function, FunctionType)
    return is_known and any(bases) and has_known_state(instance.kind) and not extends_array(instance.kind)


def initialise(function: Any, call: Call, instance: Instance, /, *args: object, **kwargs: object) -> None:
    """What the `__init__` of a namespace, a dataclass, a container or `object` does."""
    owner = next(base for base in reversed(instance.kind.__mro__) if vars(base).get("__init__") is function)
    if owner is SimpleNamespace:
        Attributes(instance).update(*args, **kwargs)
    elif dataclasses.is_dataclass(owner):
        given = signatures.signature(function).bind(instance, *args, **kwargs).arguments
        _initialise_dataclass(instance, owner, dict(list(given.items())[1:]), call)
    elif isinstance(function, FunctionType):
        call(class_attribute(owner, "__init__"), instance, *args, **kwargs)
    elif owner is not object and container_of(instance.kind):
        call_inherited("__init__", call, instance, *args, **kwargs)
    elif args or kwargs:
        raise TypeError(f"{instance.kind.__name__}() takes no arguments")


def _initialise_dataclass(instance: Instance, kind: Any, given: dict[str, object], call: Call) -> None:
    def part(field: dataclasses.Field[object], name: str) -> object:
        if any(field.name in inspect.get_annotations(base) for base in kind.__mro__ if base in LOCAL_CLASSES):
            return getattr(field, name)
        return CURRENT_OUTSIDE.get().fetch(current_trace().guards.root(field), getattr, name)

    fields, store = dataclasses.fields(kind), assign if is_frozen(kind) else set_attribute
    for field in fields:
        if field.name in given:
            store(instance, field.name, given[field.name], call)
        elif field.default_factory is not dataclasses.MISSING:
            store(instance, field.name, call(part(field, "default_factory")), call)
        elif field.default is not dataclasses.MISSING:
            # One that is no parameter shows through from the class, unless a slot hides it there.
            if field.init or is_slot(kind, field.name):
                store(instance, field.name, part(field, "default"), call)
    if hasattr(kind, "__post_init__"):
        parameters = signatures.signature(kind.__init__).parameters
        others = [x for x in kind.__dataclass_fields__.values() if x not in fields and x.name in parameters]
        values = [given[x.name] if x.name in given else part(x, "default") for x in others]
        call(get_attribute(instance, "__post_init__", call), *values)
