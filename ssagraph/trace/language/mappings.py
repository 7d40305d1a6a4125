"""Mappings whose entries are read and guarded one by one: a `__dict__`, `globals()`, `os.environ`."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterator, MutableMapping
from types import MappingProxyType
from typing import Any, NoReturn

from ssagraph.errors import CompileError
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.objects.places import MISSING
from ssagraph.trace.rules import IMPORTS, OBJECTS, Rule
from ssagraph.trace.state.context import current_trace
from ssagraph.trace.state.frames import Namespace
from ssagraph.trace.state.known import known

from .mutation import fresh, rebind


class LazyDict(MutableMapping[Any, object]):
    # What it is in plain Python.
    kind: type = dict

    def __init_subclass__(cls) -> None:
        OBJECTS[cls] = LazyDict._method

    def held(self, key: Any) -> object:
        """The value of a key that it is known to have."""
        raise NotImplementedError

    def __getitem__(self, key: object) -> object:
        if key not in self:
            raise KeyError(key)
        return self.held(key)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __or__(self, other: Any) -> object:
        return fresh(dict(self) | dict(other))

    def __ror__(self, other: Any) -> object:
        return fresh(dict(other) | dict(self))

    def __setitem__(self, key: Any, value: object) -> None:
        self._refuse("changing")

    def __delitem__(self, key: Any) -> None:
        self._refuse("deleting from")

    def __repr__(self) -> NoReturn:
        self._refuse("showing")

    def copy(self) -> object:
        return fresh(dict(self))

    def _method(self, name: str) -> Rule:
        if name in ("items", "keys", "values"):
            return Rule(f"dict.{name}", lambda: getattr(dict(self), name)())
        if name not in ("clear", "copy", "get", "pop", "setdefault", "update", "__getitem__", "__delitem__"):
            self._refuse(f"`.{name}` of")
        return Rule(f"dict.{name}", getattr(self, name), takes_mixed=True)

    def _refuse(self, what: str) -> NoReturn:
        raise CompileError(f"{what} this mapping is not supported", "Work on a copy, made by dict().")


class ReadOnlyDict(LazyDict):
    """One from outside that is large, or no plain dict."""

    def __init__(self, read: int, name: str | None = None) -> None:
        self._read, self._name = read, name
        self.kind = type(current_trace().guards.examples[read])
        current_trace().guards.relax(read, type)

    def __contains__(self, key: object) -> bool:
        guards, key = current_trace().guards, known(key, "a key of this mapping")
        return bool(guards.examples[guards.read(self._read, operator.contains, key, f"whether {key} is set")])

    def __iter__(self) -> Iterator[object]:
        guards = current_trace().guards
        return iter([*guards.examples[guards.read(self._read, _keys, None)]])

    def held(self, key: Any) -> object:
        key = known(key, "a key of this mapping")
        return CURRENT_OUTSIDE.get().fetch(self._read, operator.getitem, key, self._name)


def _keys(mapping: MutableMapping[object, object], _: None) -> dict[object, None]:
    """As a dict, whose keys a guard compares."""
    return dict.fromkeys(mapping)


class Globals(LazyDict):
    """What `globals()` gives."""

    def __init__(self, namespace: Namespace) -> None:
        self.namespace = namespace

    def __contains__(self, name: Any) -> bool:
        try:
            return self.namespace[name] is not MISSING
        except KeyError:
            return False

    def __iter__(self) -> Iterator[object]:
        guards, read = current_trace().guards, CURRENT_OUTSIDE.get().origins[id(self.namespace)]
        return iter({**guards.examples[guards.read(read, _keys, None)], **self.namespace})

    def held(self, name: str) -> object:
        return self.namespace[name]

    def __setitem__(self, name: str, value: object) -> None:
        rebind(self.namespace, name)
        self.namespace[name] = value


IMPORTS[MappingProxyType] = IMPORTS[type(os.environ)] = ReadOnlyDict
