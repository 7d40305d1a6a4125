"""Looks through the source for what else would be refused, so that one error can list it all."""

from __future__ import annotations

import builtins
import inspect
from collections.abc import Iterator
from types import FunctionType, MethodType, ModuleType

from ssagraph.errors import CompileError, Location
from ssagraph.transpile import convert

from .objects.library_code import is_library, name_of
from .objects.signatures import Traceable
from .rules import FUNCTIONS, resolve

Refusal = tuple[str, Location]


def other_refusals(function: FunctionType, error: CompileError) -> list[Refusal]:
    """What `function`, and the user's functions that it names, hold that is unsupported, besides `error`.

    Nothing is run, so this includes code that no call would reach.
    """
    found = dict.fromkeys(_refusals(function, set()))
    return [(what, where) for what, where in found if where != error.location or what not in error.cause]


def _refusals(function: FunctionType, seen: set[FunctionType]) -> Iterator[Refusal]:
    if function in seen or is_library(function):
        return
    seen.add(function)
    file = function.__code__.co_filename
    try:
        converted = convert(function)
    except CompileError as error:
        yield error.cause, Location(file, function.__code__.co_firstlineno)
        return
    except RecursionError:
        return  # The refusal at hand says so.
    for line, what, _ in converted.refused:
        yield what, Location(file, line)
    for line, path, is_called in converted.mentions:
        callee = _resolve(function, path)
        if isinstance(callee, FunctionType) and not is_library(callee):
            yield from _refusals(callee, seen)
        elif is_called and _lacks_rule(callee):
            yield name_of(callee), Location(file, line)


def _resolve(function: FunctionType, path: list[str]) -> object:
    """What a dotted name stands for, or None if finding out would take running something."""
    name, *attributes = path
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    thing = function.__globals__.get(name, getattr(builtins, name, None))
    try:
        thing = cells[name].cell_contents if name in cells else thing
    except ValueError:
        return None
    for attribute in attributes:
        thing = getattr(thing, attribute, None) if isinstance(thing, ModuleType) else None
    while isinstance(thing, (Traceable, MethodType)):
        thing = thing.callee if isinstance(thing, Traceable) else thing.__func__
    return thing


def _lacks_rule(callee: object) -> bool:
    if not callable(callee) or not is_library(callee) or callee is super:
        return False
    # Whether these are supported depends on their arguments, or on the object that they belong to.
    is_exception = isinstance(callee, type) and issubclass(callee, BaseException)
    is_method = inspect.isbuiltin(callee) and not isinstance(callee.__self__, (ModuleType, type(None)))
    if is_exception or is_method or not hasattr(callee, "__name__") or callee in FUNCTIONS:
        return False
    try:
        return resolve(callee) is None
    except CompileError:
        return True
