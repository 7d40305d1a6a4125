"""Looks through the source for what else would be refused, so that one error can list it all."""

from __future__ import annotations

import builtins
import inspect
from collections.abc import Iterator
from types import FunctionType, MethodType, ModuleType

from ssagraph.errors import CompileError, Location, innermost
from ssagraph.transpile import convert

from .objects.library_code import is_library, name_of
from .objects.signatures import Traceable
from .rules import FUNCTIONS, resolve

Refusal = tuple[str, Location]


def other_refusals(function: FunctionType, error: CompileError) -> list[Refusal]:
    """What `function`, and the user's code that it names, hold that is unsupported, besides `error`.

    Nothing is run, so this includes code that no call would reach.
    """
    found = dict.fromkeys(_refusals(function, set(), []))
    # A statement that is refused may also name a function that is.
    statements = {(what, where) for what, where in found if " " in what}
    return [
        (what, where)
        for what, where in found
        if (where != error.location or what not in error.cause)
        and (f"a call of {what}()", where) not in statements
    ]


def _refusals(function: FunctionType, seen: set[FunctionType], callers: list[Location]) -> Iterator[Refusal]:
    """`callers` are the lines that lead to `function`, innermost first."""
    if function in seen or is_library(function):
        return
    seen.add(function)
    file = function.__code__.co_filename

    def at(line: int) -> Location:
        return innermost([Location(file, line), *callers]) or Location(file, line)

    try:
        converted = convert(function)
    except CompileError as error:
        yield error.cause, at(function.__code__.co_firstlineno)
        return
    except RecursionError:
        return  # The refusal at hand says so.
    for line, what, _ in converted.refused:
        yield what, at(line)
    for line, path, is_called in converted.mentions:
        callee = _resolve(function, path)
        if isinstance(callee, FunctionType) and not is_library(callee):
            yield from _refusals(callee, seen, [Location(file, line), *callers])
        elif is_called and _lacks_rule(callee):
            yield name_of(callee), at(line)


def _resolve(function: FunctionType, path: list[str]) -> object:
    """What a dotted name stands for, or None if finding out would take running something."""
    name, *attributes = path
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    thing = function.__globals__.get(name, getattr(builtins, name, None))
    try:
        thing = cells[name].cell_contents if name in cells else thing
    except ValueError:
        return None
    owner, _, _ = function.__code__.co_qualname.rpartition(".")
    if name == "self" and attributes:
        thing = function.__globals__.get(owner)
    for attribute in attributes:
        if isinstance(thing, ModuleType):
            thing = getattr(thing, attribute, None)
        else:
            thing = None if is_library(thing) else inspect.getattr_static(thing, attribute, None)
    if isinstance(thing, type) and not is_library(thing):
        thing = vars(thing).get("__init__")
    while isinstance(thing, (Traceable, MethodType, staticmethod, classmethod)):
        thing = thing.callee if isinstance(thing, Traceable) else thing.__func__
    return thing.fget if isinstance(thing, property) else thing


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
