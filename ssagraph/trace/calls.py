"""Calls and attribute reads in rewritten code. What is not known to be safe is refused."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Hashable, Iterator
from enum import Enum
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import is_literal, type_of
from ssagraph.transpile import is_converted

from .choices import for_each_choice
from .context import Namespace, current_trace
from .forms import contents_of
from .growing import before_append, new_list
from .handles import Array, ArrayLike, Boxed, Choice, Handle, Scalar, first_boxed
from .instances import Super, can_instantiate, get_attribute, get_inherited, instantiate, set_attribute
from .iteration import Guarded, Indexed
from .library_code import is_library, name_of
from .mixed import for_each_type
from .outside import CURRENT_OUTSIDE
from .places import Entry, Items
from .rules import FUNCTIONS, METHODS, OBJECTS, PROPERTIES, RESOLVERS, Rule
from .signatures import Traceable
from .standins import Function, Instance

_CONTAINERS = (list, dict, set)
_IMMUTABLE = (str, bytes, tuple, frozenset, range, slice, int, float, complex, np.dtype)
_READING_METHODS = {"copy", "count", "get", "index", "items", "keys", "values"}


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    if isinstance(function, Choice) or (_is_builtin(function) and any(isinstance(x, Choice) for x in args)):
        return for_each_choice(lambda *case: call(*case, **kwargs), [function, *args])
    if isinstance(function, (Rule, Function)):
        return function(*args, **kwargs)
    if isinstance(function, Instance):
        return _special_method("__call__")(function, *args, **kwargs)
    if isinstance(function, FunctionType) and is_converted(function):
        return function(*args, **kwargs)
    if isinstance(function, Traceable):
        return call(function.callee, *args, **kwargs)
    if isinstance(function, functools.partial):
        return call(function.func, *function.args, *args, **{**function.keywords, **kwargs})
    if isinstance(function, MethodType):
        return call(function.__func__, function.__self__, *args, **kwargs)
    if not callable(function):
        raise TypeError(f"'{python_type(function).__name__}' object is not callable")
    if isinstance(function, Hashable) and function in FUNCTIONS:
        return _apply_rule(FUNCTIONS[function], function, args, kwargs)
    if isinstance(function, FunctionType) and not is_library(function):
        return CURRENT_OUTSIDE.get().bring(current_trace().guards.root(function))(*args, **kwargs)
    if isinstance(function, type) and _is_plain_record(function):
        return function(*args, **kwargs)
    if isinstance(function, type) and can_instantiate(function):
        return instantiate(function, args, kwargs, call)
    if function is super and len(args) == 2 and isinstance(args[1], Instance):
        return Super(*args)
    owner = function.__self__ if isinstance(function, BuiltinMethodType) else None
    if type(owner) in (list, tuple) and (method := getattr(type(owner), function.__name__)) in FUNCTIONS:
        return FUNCTIONS[method](owner, *args, **kwargs)
    if type(owner) in _CONTAINERS or isinstance(owner, _IMMUTABLE):
        if type(owner) in _CONTAINERS and function.__name__ not in _READING_METHODS:
            if type(owner) is list and function.__name__ == "append" and len(args) == 1:
                before_append(owner, *args)
            if type(owner) is list and function.__name__ == "pop" and owner:
                before_append(owner, owner[0])
            prepare_change(owner)
        result = function(*args, **{key: _callback(arg) for key, arg in kwargs.items()})
        return fresh(result) if function.__name__ == "copy" else result
    for resolve in RESOLVERS:
        if rule := resolve(function):
            return _apply_rule(rule, function, args, kwargs)
    raise CompileError(
        f"{name_of(function)} is not supported yet",
        "Write it with the functions in docs/supported.md, or call it outside the compiled function.",
    )


def attr(thing: Any, name: str) -> Any:
    if isinstance(thing, Choice):
        return for_each_choice(attr, [thing.unless_none(AttributeError), name])
    if isinstance(thing, Handle) or is_literal(thing):
        return _numeric_attribute(thing, name)
    if isinstance(thing, Instance):
        return OBJECTS[thing.kind](thing, name) if thing.kind in OBJECTS else get_attribute(thing, name, call)
    if isinstance(thing, Super):
        return get_inherited(thing, name, call)
    if isinstance(thing, ModuleType) and _may_change(thing) and name in vars(thing):
        return CURRENT_OUTSIDE.get().namespace(vars(thing))[name]
    if isinstance(thing, (ModuleType, type)) and (
        _may_change(thing) or type(vars(thing).get(name)) in OBJECTS
    ):
        return CURRENT_OUTSIDE.get().fetch(current_trace().guards.root(thing), getattr, name)
    if type(thing) in OBJECTS:
        return OBJECTS[type(thing)](thing, name)
    if isinstance(thing, (Function, Indexed, Guarded)):
        raise CompileError(f"reading `.{name}` of this object is not supported", "Pass the value in instead.")
    if is_library(thing) or isinstance(thing, (Boxed, BaseException)):
        return getattr(thing, name)
    return _attribute_of_original(thing, name)


def _attribute_of_original(thing: Any, name: str) -> Any:
    """Of an object of the user's that came in as itself: a named tuple, an enum, or a key of a dict."""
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


def set_attr(thing: Any, name: str, value: Any) -> None:
    thing = thing.unless_none(AttributeError) if isinstance(thing, Choice) else thing
    if isinstance(thing, Instance):
        set_attribute(thing, name, value, call)
    elif isinstance(thing, ModuleType) and not is_library(thing):
        namespace = CURRENT_OUTSIDE.get().namespace(vars(thing))
        rebind(namespace, name)
        namespace[name] = value
    elif isinstance(thing, Array) and name in ("real", "imag", "flat"):
        attr(thing, name)[...] = value
    elif isinstance(thing, Array) and name == "shape":
        thing.assign_shape(METHODS["reshape"](thing, value))
    elif isinstance(thing, Boxed) and name == "stop_gradient":
        raise CompileError("`.stop_gradient` cannot be set in a compiled function", "Write y = y.detach().")
    else:
        what = f"assigning `.{name}` of a {python_type(thing).__name__}"
        raise CompileError(f"{what} is not supported", "Keep the value in a variable, or return it.")


def rebind(namespace: Namespace, name: str) -> None:
    """Call before a global is assigned."""
    trace = current_trace()
    if len(trace.open) > 1:
        with contextlib.suppress(KeyError):
            namespace[name]  # The paths that do not assign it need what it held before.
    trace.record(Entry(namespace, name), "a global")


def prepare_change(container: Any) -> None:
    """Call before a list, a dict or a set is changed."""
    if type(container) in (list, dict):
        current_trace().record(Items(container), f"a {type(container).__name__}")
    elif isinstance(container, (list, dict, set)):
        current_trace().allow_change(container, f"a {type(container).__name__}")


def python_type(x: Any) -> type:
    """The type that `x` has when the function runs as plain Python."""
    if isinstance(x, Scalar):
        return type(type_of(x.read()).scalar(0))
    if isinstance(x, (Instance, ArrayLike)):
        return x.kind
    return np.ndarray if isinstance(x, Array) else FunctionType if isinstance(x, Function) else type(x)


def fresh(thing: Any) -> Any:
    """Note where a container or an iterator was made, which is where it may be changed."""
    if isinstance(thing, Iterator) and not isinstance(thing, Guarded):
        return Guarded(thing)
    trace = current_trace()
    trace.note_birth(contents_of(thing))
    return new_list(thing, trace.site()) if type(thing) is list else thing


def _apply_rule(rule: Rule, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    boxed = first_boxed([args, list(kwargs.values())])
    is_numerical = isinstance(function, np.ufunc) or name_of(function).startswith(
        ("numpy.", "scipy.", "ufunc.")
    )
    return (
        boxed.apply_numpy(rule, args, kwargs) if boxed is not None and is_numerical else rule(*args, **kwargs)
    )


def _is_builtin(function: Any) -> bool:
    """Whether it is one of Python's that would look at the type of an argument, and not only store it."""
    return any(function is builtin for builtin in (isinstance, type, len, callable, float, int, hasattr))


def _callback(arg: Any) -> Any:
    return functools.partial(call, arg) if callable(arg) else arg


def _may_change(namespace: ModuleType | type) -> bool:
    """Whether what a module or a class holds needs guards. `np.pi` does not, but `sys.argv` does."""
    if isinstance(namespace, type):
        return not is_library(namespace)
    return namespace.__name__.partition(".")[0] not in ("numpy", "math", "cmath")


def _is_plain_record(kind: type) -> bool:
    """Whether calling a class only stores its arguments: a named tuple, or a plain exception."""
    if issubclass(kind, BaseException):
        if not is_library(kind.__init__):
            raise CompileError(
                "an exception class with its own `__init__` is not supported", "Raise a plain one."
            )
        return True
    maker = getattr(kind.__new__, "__code__", None)
    return hasattr(kind, "_fields") and maker is not None and maker.co_filename == "<string>"


def _numeric_attribute(x: Any, name: str) -> Any:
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
    raise CompileError(
        f"`.{name}` of an array or a number is not supported yet",
        "Write it with the functions in docs/supported.md.",
    )


def _special_method(name: str) -> Callable[..., Any]:
    def method(instance: Instance, /, *args: Any, **kwargs: Any) -> Any:
        if instance.kind in OBJECTS:
            return call(attr(instance, name), *args, **kwargs)
        member = inspect.getattr_static(instance.kind, name, None)
        if isinstance(member, Traceable) or (isinstance(member, FunctionType) and not is_library(member)):
            return call(attr(instance.kind, name), instance, *args, **kwargs)
        if name == "__bool__" and member is None:
            return not hasattr(instance.kind, "__len__") or call(attr(instance, "__len__")) != 0
        raise CompileError(
            f"`{name}` of a {name_of(instance.kind)} is not supported yet",
            "Pass arrays, numbers, tuples, lists, dicts, or objects that hold them in attributes.",
        )

    return method


_ARITHMETIC = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift"
_OTHERS = """call getitem setitem len iter contains bool eq ne lt le gt ge neg pos abs invert
    index int float hash str format"""
for _name in (*_OTHERS.split(), *(prefix + stem for stem in _ARITHMETIC.split() for prefix in ("", "r"))):
    setattr(Instance, f"__{_name}__", _special_method(f"__{_name}__"))
