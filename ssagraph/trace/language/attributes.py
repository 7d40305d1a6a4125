"""Reading, assigning and deleting attributes in rewritten code. None of a stand-in's own may show."""

from __future__ import annotations

import functools
import inspect
import sys
from enum import Enum
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, is_literal
from ssagraph.trace.arrays.handles import Array, Boxed, Choice, Handle, Scalar, Variant, wrap
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.flow.choices import for_each_choice, is_of_containers, one_of
from ssagraph.trace.flow.iteration import Range
from ssagraph.trace.flow.mixed import for_each_type
from ssagraph.trace.objects.library_code import is_library, is_tracers
from ssagraph.trace.objects.standins import Function, Instance
from ssagraph.trace.objects.storage import defines, member_of
from ssagraph.trace.rules import FUNCTIONS, METHODS, OBJECTS, PROPERTIES, Rule, resolve
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.parts import is_mutable
from ssagraph.transpile import is_converted

from .calls import call, python_type
from .classes import get_class_attribute, set_class_attribute
from .exceptions import exception_attribute, set_exception_attribute
from .functions import function_attribute, set_function_attribute
from .instances import Super, delete_attribute, get_attribute, get_inherited, set_attribute
from .mappings import Globals, ReadOnlyDict
from .mutation import rebind


def attr(thing: object, name: str) -> Any:
    if isinstance(thing, Choice):
        is_of_arrays = isinstance(thing, Variant) and name in METHODS
        if is_of_arrays or all(_has_method(case, name) for case in thing.cases().values()):
            # The methods of different objects cannot meet, so each is looked up where it is called.
            return Function(lambda: functools.partial(_call_method, thing, name))
        return for_each_choice(attr, [thing.unless_none(AttributeError), name])
    if isinstance(thing, Handle) or is_literal(thing):
        return _numeric_attribute(thing, name)
    if isinstance(thing, Instance) and thing.kind in OBJECTS and name == "__class__":
        return thing.kind
    if isinstance(thing, Instance):
        return OBJECTS[thing.kind](thing, name) if thing.kind in OBJECTS else get_attribute(thing, name, call)
    if isinstance(thing, BaseException):
        return exception_attribute(thing, name, call)
    if isinstance(thing, Super) and isinstance(thing.subject, BaseException):
        return exception_attribute(thing.subject, name, call, thing.after)
    if isinstance(thing, Super):
        return get_inherited(thing, name, call)
    if isinstance(thing, ModuleType):
        return _module_attribute(thing, name)
    if isinstance(thing, type):
        is_guarded = not is_library(thing) or type(vars(thing).get(name)) in OBJECTS
        return get_class_attribute(thing, name, call) if is_guarded else getattr(thing, name)
    if isinstance(thing, Function) or (isinstance(thing, FunctionType) and is_converted(thing)):
        return function_attribute(thing, name)
    if isinstance(thing, (MethodType, Rule)):
        return _method_attribute(thing, name)
    if type(thing) in OBJECTS or is_tracers(type(thing)):
        return _attribute_of_stand_in(thing, name)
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
    if name in ("keys", "values", "items") and is_of_containers(choice):
        # The views of different dicts cannot meet after a branch.
        views = {tag: call(attr(case, name), *args, **kwargs) for tag, case in choice.cases().items()}
        return one_of(choice.tag, views)
    return for_each_choice(lambda case: call(attr(case, name), *args, **kwargs), [choice])


def is_stand_in_for_builtin(thing: object) -> bool:
    """Whether it stands for an object of a built-in type, which has no attributes but those of its class."""
    return not isinstance(thing, (Instance, Function)) and python_type(thing) is not type(thing)


def _attribute_of_stand_in(thing: object, name: str) -> object:
    if is_stand_in_for_builtin(thing):
        kind = python_type(thing)
        if not defines(kind, name):
            raise AttributeError(f"'{kind.__name__}' object has no attribute '{name}'")
        if name in ("__class__", "__doc__"):
            return kind if name == "__class__" else member_of(kind, name)
        if isinstance(thing, Range) and name in ("start", "stop", "step"):
            return wrap(getattr(thing, name))
    if type(thing) in OBJECTS:
        return OBJECTS[type(thing)](thing, name)
    raise CompileError(f"reading `.{name}` of this object is not supported", "Pass the value in instead.")


def _method_attribute(method: MethodType | Rule, name: str) -> object:
    """A method has its own two parts, and what its function has."""
    if name in ("__call__", "__class__"):
        return functools.partial(method) if name == "__call__" else python_type(method)
    if isinstance(method, MethodType):
        is_part = name == "__self__" or (name == "__func__" and python_type(method) is MethodType)
        return getattr(method, name) if is_part else attr(method.__func__, name)
    if not name.startswith("__") or name in ("__func__", "__code__", "__wrapped__"):
        raise AttributeError(f"'builtin_function_or_method' object has no attribute '{name}'")
    if method.original is None or name == "__self__":
        raise CompileError(
            f"reading `.{name}` of this function is not supported", "Pass the value in instead."
        )
    return getattr(method.original, name)


def _module_attribute(module: ModuleType, name: str) -> object:
    """What a module holds needs guards, as `sys.argv` does, unless it is such as `np.pi`."""
    outside, guards = CURRENT_OUTSIDE.get(), current_trace().guards
    if module.__name__.partition(".")[0] in ("numpy", "math", "cmath"):
        if type(vars(module).get(name)) not in OBJECTS:
            return getattr(module, name)
    elif name == "__dict__":
        return Globals(outside.namespace(vars(module)))
    elif vars(module).get(name) is sys.modules:
        return ReadOnlyDict(guards.read(guards.root(module), getattr, name, "`sys.modules`"))
    elif name in vars(module) or name in outside.namespace(vars(module)):
        return outside.namespace(vars(module))[name]
    return outside.fetch(guards.root(module), getattr, name)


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
    elif isinstance(thing, type) and not is_library(thing):
        set_class_attribute(thing, name, value)
    elif isinstance(thing, Function) or (isinstance(thing, FunctionType) and is_converted(thing)):
        set_function_attribute(thing, name, value)
    elif isinstance(thing, Scalar) or _cannot_assign(python_type(thing), name):
        raise AttributeError(f"cannot set attribute '{name}' of a '{python_type(thing).__name__}' object")
    else:
        what = f"assigning `.{name}` of a {python_type(thing).__name__}"
        raise CompileError(f"{what} is not supported", "Keep the value in a variable, or return it.")


def _cannot_assign(kind: type, name: str) -> bool:
    if kind is np.ndarray:
        return name not in ("data", "dtype", "strides")
    return (
        is_library(kind)
        and not is_tracers(kind)
        and not defines(kind, "__dict__")
        and not defines(kind, name)
    )


def del_attr(thing: object, name: str) -> None:
    thing = thing.unless_none(AttributeError) if isinstance(thing, Choice) else thing
    kind = python_type(thing)
    if isinstance(thing, Instance) and kind not in OBJECTS:
        delete_attribute(thing, name, call)
    elif _cannot_assign(kind, name):
        raise AttributeError(f"cannot delete attribute '{name}' of a '{kind.__name__}' object")
    else:
        raise CompileError(f"deleting `.{name}` of a {kind.__name__} is not supported", "Set it to None.")


def _numeric_attribute(x: Operand, name: str) -> object:
    if isinstance(x, Scalar) and x.is_mixed and name not in METHODS:
        return for_each_type(lambda one: attr(one, name), [x])
    if not defines(python_type(x), name):
        raise AttributeError(f"'{python_type(x).__name__}' object has no attribute '{name}'")
    if name in ("__class__", "__doc__"):
        return python_type(x) if name == "__class__" else member_of(python_type(x), name)
    if name in PROPERTIES:
        return PROPERTIES[name](x)
    if name in METHODS:
        return MethodType(METHODS[name], x)
    if type(x) in (int, float):
        return getattr(x, name)
    if (method := getattr(python_type(x), name)) in FUNCTIONS:
        return MethodType(FUNCTIONS[method], x)
    if callable(method) and (rule := resolve(method)):
        return MethodType(rule, x)
    raise CompileError(
        f"`.{name}` of an array or a number is not supported yet",
        "Write it with the functions in docs/supported.md.",
    )
