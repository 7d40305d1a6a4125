"""Reading and assigning attributes in rewritten code, and the special methods of the user's objects."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from enum import Enum
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, is_literal
from ssagraph.trace.arrays.handles import Array, Boxed, Choice, Handle, Scalar
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.flow.choices import for_each_choice
from ssagraph.trace.flow.iteration import Guarded, Indexed
from ssagraph.trace.flow.mixed import for_each_type
from ssagraph.trace.objects.library_code import is_library, name_of
from ssagraph.trace.objects.signatures import Traceable
from ssagraph.trace.objects.standins import Function, Instance
from ssagraph.trace.objects.storage import defines, member_of
from ssagraph.trace.rules import FUNCTIONS, METHODS, OBJECTS, PROPERTIES, resolve
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.forms import is_mutable
from ssagraph.trace.values.subclasses import base_of, exact, inherited

from .calls import call, python_type
from .exceptions import exception_attribute, set_exception_attribute
from .instances import (
    Super,
    call_descriptor,
    get_attribute,
    get_inherited,
    is_builtin_method,
    is_of_arrays,
    is_users_descriptor,
    set_attribute,
)
from .mutation import rebind


def attr(thing: object, name: str) -> Any:
    if isinstance(thing, Choice):
        if all(_has_method(case, name) for case in thing.cases().values()):
            # The methods of different objects cannot meet, so each is looked up where it is called.
            return Function(lambda: functools.partial(_call_method, thing, name))
        return for_each_choice(attr, [thing.unless_none(AttributeError), name])
    if isinstance(thing, Handle) or is_literal(thing):
        return _numeric_attribute(thing, name)
    if isinstance(thing, Instance):
        return OBJECTS[thing.kind](thing, name) if thing.kind in OBJECTS else get_attribute(thing, name, call)
    if isinstance(thing, BaseException):
        return exception_attribute(thing, name, call)
    if isinstance(thing, Super) and isinstance(thing.subject, BaseException):
        return exception_attribute(thing.subject, name, call, thing.after)
    if isinstance(thing, Super):
        return get_inherited(thing, name, call)
    if isinstance(thing, ModuleType) and _may_change(thing) and name in vars(thing):
        return CURRENT_OUTSIDE.get().namespace(vars(thing))[name]
    if isinstance(thing, type) and is_users_descriptor(member_of(thing, name), "__get__"):
        return call_descriptor(thing, name, "__get__", call, None, thing)
    if isinstance(thing, (ModuleType, type)) and (
        _may_change(thing) or type(vars(thing).get(name)) in OBJECTS
    ):
        return CURRENT_OUTSIDE.get().fetch(current_trace().guards.root(thing), getattr, name)
    if type(thing) in OBJECTS:
        return OBJECTS[type(thing)](thing, name)
    if isinstance(thing, (Function, Indexed, Guarded)):
        raise CompileError(f"reading `.{name}` of this object is not supported", "Pass the value in instead.")
    if is_library(thing) or isinstance(thing, Boxed):
        return getattr(thing, name)
    return _attribute_of_original(thing, name)


def _has_method(thing: object, name: str) -> bool:
    if isinstance(thing, Choice):
        return all(_has_method(case, name) for case in thing.cases().values())
    if not isinstance(thing, Instance):
        return is_mutable(thing) and hasattr(thing, name)
    return isinstance(member_of(thing.kind, name), FunctionType)


def _call_method(choice: Choice, name: str, /, *args: object, **kwargs: object) -> object:
    return for_each_choice(lambda case: call(attr(case, name), *args, **kwargs), [choice])


def _attribute_of_original(thing: object, name: str) -> object:
    """An attribute of a user's object that has no stand-in: a named tuple, an enum, or a key of a dict."""
    outside, guards = CURRENT_OUTSIDE.get(), current_trace().guards
    if not isinstance(thing, (tuple, Enum)):
        stand_in = outside.bring(guards.root(thing))
        return getattr(thing, name) if stand_in is thing else attr(stand_in, name)
    member = inspect.getattr_static(type(thing), name, None)
    if isinstance(member, property):
        return call(member.fget, thing)
    if isinstance(thing, Enum):
        return outside.fetch(guards.root(thing), getattr, name)
    is_class_attribute = member is not None and not hasattr(member, "__get__")
    return attr(type(thing), name) if is_class_attribute else getattr(thing, name)


def set_attr(thing: object, name: str, value: object) -> None:
    thing = thing.unless_none(AttributeError) if isinstance(thing, Choice) else thing
    if isinstance(thing, Choice):
        for_each_choice(lambda case: set_attr(case, name, value), [thing])
    elif isinstance(thing, Instance) and thing.kind in OBJECTS and defines(thing.kind, "__array__"):
        call(attr(thing, "__setattr__"), name, value)
    elif isinstance(thing, Instance):
        set_attribute(thing, name, value, call)
    elif isinstance(thing, BaseException):
        set_exception_attribute(thing, name, value, call)
    elif isinstance(thing, ModuleType) and not is_library(thing):
        namespace = CURRENT_OUTSIDE.get().namespace(vars(thing))
        rebind(namespace, name)
        namespace[name] = value
    elif isinstance(thing, Array) and name in ("real", "imag", "flat"):
        attr(thing, name)[...] = value
    elif isinstance(thing, Array) and name == "shape":
        call(vars(np.ndarray)[name].__set__, thing, value)
    elif type(thing) in OBJECTS and hasattr(thing, "assign"):
        thing.assign(name, value)
    elif isinstance(thing, Boxed) and name == "stop_gradient":
        setattr(thing, name, value)
    else:
        what = f"assigning `.{name}` of a {python_type(thing).__name__}"
        raise CompileError(f"{what} is not supported", "Keep the value in a variable, or return it.")


def _may_change(namespace: ModuleType | type) -> bool:
    """Whether what a module or a class holds needs guards. `np.pi` does not, but `sys.argv` does."""
    if isinstance(namespace, type):
        return not is_library(namespace)
    return namespace.__name__.partition(".")[0] not in ("numpy", "math", "cmath")


def _numeric_attribute(x: Operand, name: str) -> object:
    if isinstance(x, Scalar) and x.is_mixed and name not in METHODS:
        return for_each_type(lambda one: attr(one, name), [x])
    if not hasattr(python_type(x), name):
        raise AttributeError(f"'{python_type(x).__name__}' object has no attribute '{name}'")
    if name in PROPERTIES:
        return PROPERTIES[name](x)
    if name in METHODS:
        return functools.partial(METHODS[name], x)
    if type(x) in (int, float):
        return getattr(x, name)
    if (method := getattr(python_type(x), name)) in FUNCTIONS:
        return functools.partial(FUNCTIONS[method], x)
    if callable(method) and (rule := resolve(method)):
        return functools.partial(rule, x)
    raise CompileError(
        f"`.{name}` of an array or a number is not supported yet",
        "Write it with the functions in docs/supported.md.",
    )


def _special_method(name: str) -> Callable[..., object]:
    def method(instance: Instance, /, *args: object, **kwargs: object) -> object:
        if instance.kind in OBJECTS:
            return call(attr(instance, name), *args, **kwargs)
        member = inspect.getattr_static(instance.kind, name, None)
        if isinstance(member, (Traceable, FunctionType)) and not is_library(instance.kind):
            return call(attr(instance.kind, name), instance, *args, **kwargs)
        if is_builtin_method(member, instance) or is_of_arrays(member):
            return call(member, instance, *args)
        if base_of(instance.kind) and member is not None:
            return inherited(name, instance, *args)
        if name == "__bool__" and member is None:
            return not hasattr(instance.kind, "__len__") or call(len, instance) != 0
        raise CompileError(
            f"`{name}` of a {name_of(instance.kind)} is not supported yet",
            "Pass arrays, numbers, tuples, lists, dicts, or objects that hold them in attributes.",
        )

    return method


def _keys(instance: Instance) -> object:
    """By this method `dict(x)` and `**x` know a mapping."""
    own = (name for name in ("keys", "__getitem__") if member_of(instance.kind, name) is not vars(dict)[name])
    if issubclass(instance.kind, dict) and (name := next(own, None)):
        # Python may or may not call it.
        raise CompileError(f"unpacking a dict with its own `{name}` is not supported", "Use `.items()`.")
    keys = attr(instance, "keys")
    return lambda: call(keys)


def _reversed(instance: Any) -> object:
    if defines(instance.kind, "__reversed__"):
        return _special_method("__reversed__")(instance)
    return (instance[position] for position in reversed(range(len(instance))))


Instance.__reversed__ = _reversed  # type: ignore[attr-defined]
Instance.keys = property(_keys)  # type: ignore[attr-defined]
Instance.number = property(lambda instance: CURRENT_OUTSIDE.get().fetch(instance.read, exact, None))

_ARITHMETIC = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift"
_OTHERS = """call getitem setitem len iter contains bool eq ne lt le gt ge neg pos abs invert
    index int float hash str format"""
for _name in (*_OTHERS.split(), *(prefix + stem for stem in _ARITHMETIC.split() for prefix in ("", "r"))):
    setattr(Instance, f"__{_name}__", _special_method(f"__{_name}__"))
