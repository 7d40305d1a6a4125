"""Calls in rewritten code. What is not known to be safe is refused."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable
from enum import EnumType
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import type_of
from ssagraph.trace.arrays.handles import Array, Choice, Scalar, TracedSequence, box_of
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.containers.promotion import before_method, with_hash_of
from ssagraph.trace.flow.choices import for_each_choice
from ssagraph.trace.flow.iteration import Guarded, Once, Range
from ssagraph.trace.functions.invocation import invoke
from ssagraph.trace.objects.library_code import is_library, name_of
from ssagraph.trace.objects.signatures import Traceable
from ssagraph.trace.objects.standins import Function, Instance
from ssagraph.trace.objects.storage import is_record
from ssagraph.trace.rules import FUNCTIONS, OVERRIDES, Rule, resolve
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.values.parts import DICTS
from ssagraph.trace.values.text import Late
from ssagraph.transpile import is_converted

from .classes import is_generated
from .construction import (
    allocate,
    allocates,
    call_class,
    can_instantiate,
    initialise,
    instantiate,
    is_initialiser,
    new_record,
)
from .containers import call_inherited, is_inherited_method
from .dry_runs import call_after_dry_run
from .exceptions import new_exception
from .instances import OBJECT_METHODS, Super
from .mappings import LazyDict
from .mutation import fresh, prepare_change

_CONTAINERS = (list, set, defaultdict, *DICTS)
_IMMUTABLE = (str, bytes, tuple, frozenset, range, slice, int, float, complex, np.dtype)
_READING_METHODS = {
    *("copy", "count", "get", "index", "items", "keys", "values", "__contains__", "__getitem__"),
    *("difference", "intersection", "isdisjoint", "issubset", "issuperset", "symmetric_difference", "union"),
}
_PLAIN = {str, int, float, bool}
# By id, since not every callable has a hash. On plain constants these need no rule.
_DIRECT = set(map(id, (abs, bool, chr, float, int, len, max, min, ord, range, repr, round, str)))


def call(function: Any, /, *args: Any, **kwargs: object) -> Any:
    if not kwargs and _PLAIN.issuperset(map(type, args)) and _is_direct(function):
        result = function(*args)
        return fresh(result) if type(result) is list else result
    if args and isinstance(args[0], Instance) and is_initialiser(function, args[0]):
        return initialise(function, call, *args, **kwargs)
    if isinstance(function, Choice) or (_is_builtin(function) and any(isinstance(x, Choice) for x in args)):
        return for_each_choice(lambda *case: call(*case, **kwargs), [function, *args])
    if isinstance(function, Rule):
        result = _overridden(function.original, args, kwargs) if function.original else NotImplemented
        return call_after_dry_run(function, args, kwargs) if result is NotImplemented else result
    target = function.loaded if isinstance(function, Function) else function
    if isinstance(target, FunctionType) and is_converted(target):
        return invoke(target, args, kwargs)
    if isinstance(function, Function):
        return function(*args, **kwargs)
    if isinstance(function, Instance):
        return function.__call__(*args, **kwargs)  # type: ignore[operator]
    if isinstance(function, Traceable):
        return call(function.callee, *args, **kwargs)
    if isinstance(function, functools.partial):
        return functools.partial(call, function.func, *function.args, **function.keywords)(*args, **kwargs)
    if isinstance(function, MethodType):
        return call(function.__func__, function.__self__, *args, **kwargs)
    if not callable(function):
        raise TypeError(f"'{python_type(function).__name__}' object is not callable")
    if args and (method := _of_base(function, args[0])):
        return method(*args, **kwargs)
    if _is_hashable(function) and function in FUNCTIONS:
        return _apply_rule(FUNCTIONS[function], function, args, kwargs)
    if isinstance(function, FunctionType) and not is_library(function):
        return CURRENT_OUTSIDE.get().bring(current_trace().guards.root(function))(*args, **kwargs)
    if isinstance(function, type) and issubclass(function, BaseException):
        return new_exception(function, args, kwargs, call)
    if isinstance(function, type) and is_record(function) and is_generated(function.__new__):
        return new_record(function, args, kwargs)
    if isinstance(function, type) and can_instantiate(function):
        return call_class(function, args, kwargs, call)
    if function is super and len(args) == 2 and isinstance(args[1], (Instance, type, BaseException)):
        return Super(*args)
    owner = function.__self__ if isinstance(function, BuiltinMethodType) else None
    if (
        type(owner) in (tuple, *_CONTAINERS)
        and (method := getattr(type(owner), function.__name__)) in FUNCTIONS
    ):
        return FUNCTIONS[method](owner, *args, **kwargs)
    if type(owner) in _CONTAINERS or isinstance(owner, _IMMUTABLE):
        if type(owner) in _CONTAINERS and function.__name__ not in _READING_METHODS:
            before_method(owner, function.__name__, args)
            prepare_change(owner)
        with with_hash_of(owner, args[:1]):
            result = function(*args, **{key: _callback(arg) for key, arg in kwargs.items()})
        return fresh(result) if function.__name__ == "copy" or _is_new(owner, result) else result
    if rule := resolve(function):
        return _apply_rule(rule, function, args, kwargs)
    if isinstance(function, type) and type(function).__call__ is EnumType.__call__:
        return call(EnumType.__call__, function, *args, **kwargs)
    raise CompileError(
        f"{name_of(function)} is not supported yet",
        "Write it with the functions in docs/supported.md, or call it outside the compiled function.",
    )


def _is_direct(function: object) -> bool:
    """Whether Python itself can answer for constants, which bookkeeping asks of it at every step."""
    return id(function) in _DIRECT or (type(function) is BuiltinMethodType and type(function.__self__) is str)


def _of_base(function: Any, subject: object) -> Callable[..., object] | None:
    """What stands for a method that the user's classes and objects have from a built-in base."""
    if isinstance(subject, type):
        if function is type.__call__ and can_instantiate(subject):
            return lambda kind, *args, **kwargs: instantiate(kind, args, kwargs, call)
        if is_generated(function) and function.__name__ == "__new__" and hasattr(subject, "_fields"):
            return lambda kind, /, *args, **kwargs: allocate(call, kind, function(tuple, *args, **kwargs))
        return functools.partial(allocate, call) if allocates(function, subject) else None
    if not isinstance(subject, Instance) or is_library(subject.kind):
        return None
    if (
        getattr(function, "__objclass__", None) in subject.kind.__mro__
        and function.__name__ in OBJECT_METHODS
    ):
        return lambda *args: OBJECT_METHODS[function.__name__](*args, call)
    if is_inherited_method(function, subject.kind):
        return functools.partial(call_inherited, function.__name__, call)
    return None


def call_rewritten(function: Callable[..., object], /, *args: object, **kwargs: object) -> object:
    """Trace a library's function in plain Python, as if it were the user's."""
    return CURRENT_OUTSIDE.get().rewritten(function)(*args, **kwargs)


def python_type(x: object) -> type:
    """The type that `x` has when the function runs as plain Python."""
    if isinstance(x, Scalar):
        return type(type_of(x.read()).scalar(0))
    if isinstance(x, (Instance, TracedSequence, LazyDict, Guarded, Once, Late)):
        return x.kind
    if isinstance(x, Range):
        return range
    if isinstance(x, Rule) or (
        isinstance(x, MethodType) and not isinstance(x.__func__, (Function, FunctionType))
    ):
        return BuiltinMethodType
    return np.ndarray if isinstance(x, Array) else FunctionType if isinstance(x, Function) else type(x)


def _apply_rule(
    rule: Rule, function: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]
) -> object:
    if (result := _overridden(function, args, kwargs)) is not NotImplemented:
        return result
    box = box_of([args, list(kwargs.values())])
    is_numerical = isinstance(function, np.ufunc) or name_of(function).startswith(
        ("numpy.", "scipy.", "ufunc.")
    )
    if box and is_numerical:
        return box.apply_numpy(function, args, kwargs)
    try:
        return call_after_dry_run(rule, args, kwargs)
    except CompileError as error:
        first = next((k for k, x in enumerate(args) if type(x) is error.not_numbers), None)
        if first is None or not is_numerical or function is np.asarray:
            raise
    # As an array of objects or strings, that argument takes the call over.
    return call(function, *args[:first], call(np.asarray, args[first]), *args[first + 1 :], **kwargs)


def _overridden(function: object, args: tuple[object, ...], kwargs: dict[str, object]) -> object:
    results = (override(function, args, kwargs) for override in OVERRIDES)
    return next((result for result in results if result is not NotImplemented), NotImplemented)


def _is_new(owner: object, result: object) -> bool:
    """Whether a method has made the container that it gives, as `str.split` does."""
    return isinstance(owner, (str, bytes, set)) and type(result) in (list, set)


def _is_hashable(function: object) -> bool:
    """Try it, since a function of ctypes has a `__hash__` that raises."""
    try:
        hash(function)
    except TypeError:
        return False
    return True


def _is_builtin(function: object) -> bool:
    """Whether it is one of Python's that would look at the type of an argument, and not only store it."""
    return any(function is builtin for builtin in (isinstance, type, len, callable, float, int, hasattr, dir))


def _callback(arg: object) -> object:
    return functools.partial(call, arg) if callable(arg) else arg
