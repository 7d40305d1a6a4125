"""Guards the special methods that Python calls by itself, on the objects that have no stand-in.

Those are the members of an enum, classes, named tuples, exceptions, and the keys of a dict or a set from
outside. Such a method runs while tracing, as a call on constants does. The program then serves for as long
as everything that the method can reach, by the names in its code, stays the same.
"""

from __future__ import annotations

import functools
import re
from collections import deque
from collections.abc import Iterable, Iterator
from enum import Enum
from types import FunctionType, MethodType, ModuleType
from typing import Any, NoReturn

import numpy as np

from ssagraph.errors import CompileError, Location
from ssagraph.trace.objects.library_code import is_library
from ssagraph.trace.objects.places import MISSING, Nonlocal
from ssagraph.trace.objects.signatures import BY_VALUE, Identity, signature
from ssagraph.trace.objects.storage import defines, is_record, member_of, stored
from ssagraph.trace.state.context import Trace
from ssagraph.transpile.source import code_objects

_OPERATORS = (
    r"[ri]?(add|sub|mul|matmul|truediv|floordiv|mod|divmod|pow|and|x?or|[lr]shift)|[lg][te]|neg|pos|abs|invert"
    r"|bool|int|float|complex|index|round|len|iter|reversed|contains|(class_)?getitem"
)
_OF_KEYS = re.compile(f"__({_OPERATORS})__")
_OF_CONSTANTS = re.compile(f"__({_OPERATORS}|eq|ne|hash|str|repr|format)__")
# The names by which code has an effect that leaves no mark on what it reaches.
_EFFECTS = {"print", "random", "warn"}
_MODULES_WITH_EFFECTS = "logging", "random", "time"
_IMPLIED = re.compile(f"{_OF_CONSTANTS.pattern}|__(call|init|new|get|getattr|getattribute|next|enter|exit)__")
_REFLECTION = {"getattr", "hasattr", "vars", "__dict__"}
# To `isinstance`, a run-time value is none of these.
_NUMERIC = {"ndarray", "generic", "number", "float", "complex", "Number", "Real"}
_WRAPPERS: list[tuple[Any, tuple[str, ...]]] = [
    (property, ("fget",)),
    ((staticmethod, classmethod), ("__func__",)),
    (MethodType, ("__func__", "__self__")),
    (functools.partial, ("func", "args", "keywords")),
]
_MOST_REACHED = 10_000


class Untraced:
    """`origins` and `arrays` give the reads of the stand-ins and the cells from outside."""

    def __init__(self, trace: Trace, origins: dict[int, int], arrays: dict[Any, tuple[int, Any]]) -> None:
        self._trace, self._origins, self._arrays = trace, origins, arrays
        self._met: set[int] = set()

    def meet(self, x: Any) -> None:
        """Call for each thing that comes into the trace."""
        if isinstance(x, (dict, set, frozenset)) and not {*map(type, x)} <= {*BY_VALUE}:
            for key in _flattened(x):
                self._guard(key, _methods(type(key), _OF_CONSTANTS if isinstance(key, Enum) else _OF_KEYS))
        kind = x if isinstance(x, type) else type(x)
        if id(kind) not in self._met and not is_library(kind):
            is_constant = issubclass(kind, Enum) or is_record(kind)
            others = _OF_KEYS if issubclass(kind, BaseException) else "__class_getitem__"
            own = _methods(kind, _OF_CONSTANTS if is_constant else others)
            self._guard(kind, own | _methods(type(kind), _OF_CONSTANTS))

    def _guard(self, subject: object, methods: dict[str, FunctionType]) -> None:
        is_new, guards = id(subject) not in self._met, self._trace.guards
        self._met.add(id(subject))
        if methods and is_new:
            names = tuple(methods)
            before = _Reach(subject, names)
            guards.relax(guards.read(guards.root(subject), _state, names, f"what `{names[0]}` reads"), tuple)
            self._trace.final_checks.append(
                functools.partial(self._check, subject, methods[names[0]], names, before)
            )

    def _check(self, subject: object, method: FunctionType, names: tuple[str, ...], before: _Reach) -> None:
        if not before.is_whole:
            _refuse(method, "reaches too many other objects")
        if isinstance(subject, type) and "isinstance" in before.names and before.names & _NUMERIC:
            _refuse(method, "asks for the type of a number or an array")
        if before.has_effect or before.state != _Reach(subject, names).state:
            _refuse(method, "may have an effect")
        changed = [(self._origins[id(place.holder)], place.key) for place in self._trace.open[0].journal]
        changed += [(read, None) for cell, (read, _) in self._arrays.items() if cell.is_written]
        for read, key in changed:
            if id(self._trace.guards.examples[read]) in before.seen and key in (None, *before.names):
                _refuse(method, "reads what the function changes")


class _Reach:
    """All that the special methods of an object may read."""

    def __init__(self, subject: object, methods: Iterable[str]) -> None:
        self.names = {*methods, "_value_", "_member_map_"}
        self._own = {*type(subject).__mro__, *(subject.__mro__ if isinstance(subject, type) else ())}
        count = 0
        # A function that is reached adds its names, by which more may be reached.
        while count < len(self.names):
            count = len(self.names)
            self.seen: dict[int, object] = {}
            self.has_effect = False
            self.state = self._walk(subject)
        self.is_whole = len(self.state) <= _MOST_REACHED

    def _walk(self, subject: object) -> list[object]:
        state, pending = [], [subject]
        for x in pending:
            state.append(_summary(x))
            if id(x) not in self.seen and len(state) <= _MOST_REACHED:
                self.seen[id(x)] = x
                pending += self._parts(x)
        return state

    def _parts(self, x: Any) -> Iterator[object]:
        if isinstance(x, (list, tuple, dict, set, frozenset, deque)):
            yield from (*x, *x.values()) if isinstance(x, dict) else x
        yield from (getattr(x, name) for kind, names in _WRAPPERS if isinstance(x, kind) for name in names)
        if is_library(x):
            source = x.__name__ if isinstance(x, ModuleType) else getattr(x, "__module__", None)
            self.has_effect |= source in _MODULES_WITH_EFFECTS
        elif isinstance(x, FunctionType):
            yield from self._parts_of_function(x)
        else:
            held = getattr(x, "__dict__", {}) if isinstance(x, (type, ModuleType)) else _held_by(x)
            self.seen[id(held)] = held
            if not self.names.isdisjoint(_REFLECTION) and not isinstance(x, ModuleType):
                self.names.update(name for name in held if not name.startswith("__"))
            yield type(x)
            if not isinstance(x, type):
                yield from (stored(x, name) for name in sorted(self.names))
                return
            # Syntax calls the special methods of other objects, and does not name them.
            implied = _methods(x, _IMPLIED) if x not in self._own else ()
            yield from (held.get(name, MISSING) for name in sorted({*self.names, *implied}))
            yield from x.__bases__

    def _parts_of_function(self, function: FunctionType) -> Iterator[object]:
        names = {name for code in code_objects(function.__code__) for name in code.co_names}
        scope, cells = function.__globals__, function.__closure__ or ()
        self.names |= {*names, *function.__code__.co_freevars}
        self.has_effect |= not names.isdisjoint(_EFFECTS)
        self.seen.update({id(holder): holder for holder in (scope, *cells)})
        yield from (scope.get(name, MISSING) for name in sorted(names))
        yield from (Nonlocal(cell).get() for cell in cells)
        yield from (function.__defaults__, function.__kwdefaults__)


def _held_by(x: object) -> dict[str, object]:
    held: dict[str, object] = object.__getattribute__(x, "__dict__") if defines(type(x), "__dict__") else {}
    return held


def _state(subject: object, methods: tuple[str, ...]) -> list[object]:
    return _Reach(subject, methods).state


def _summary(x: object) -> object:
    if isinstance(x, (float, complex, np.generic, np.ndarray)):
        return type(x), np.shape(x), np.asarray(x).dtype, np.asarray(x).tobytes()
    return signature(x) if type(x) in (*BY_VALUE, list, tuple, dict) else Identity(x)


def _methods(kind: type, pattern: re.Pattern[str] | str) -> dict[str, FunctionType]:
    bases = [base for base in kind.__mro__ if not is_library(base)]
    members = {name: member_of(kind, name) for x in bases for name in vars(x) if re.fullmatch(pattern, name)}
    functions = {name: x.__func__ if isinstance(x, classmethod) else x for name, x in members.items()}
    return {name: x for name, x in functions.items() if isinstance(x, FunctionType) and not is_library(x)}


def _flattened(keys: Iterable[object]) -> Iterator[object]:
    for key in keys:
        if type(key) in (tuple, frozenset):
            yield from _flattened(key)  # type: ignore[arg-type]
        elif not is_library(key):
            yield key


def _refuse(method: FunctionType, fault: str) -> NoReturn:
    raise CompileError(
        f"the special methods of an enum, a class or a key are not compiled, and one here {fault}",
        "Give the method a plain name, and call it by that.",
        Location(method.__code__.co_filename, method.__code__.co_firstlineno),
    )
