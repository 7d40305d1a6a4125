"""Brings arguments, globals, closure cells and attributes into a trace, each through a guarded read."""

from __future__ import annotations

import builtins
import functools
import operator
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from types import CellType, FunctionType, MethodType
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Value, is_supported
from ssagraph.transpile import convert

from .cells import Cell
from .context import Namespace, Trace
from .forms import items_of, rebuild
from .guards import BY_VALUE, Traceable, is_constant
from .handles import Array, Scalar
from .standins import Function, Instance

CURRENT_OUTSIDE: ContextVar[Outside] = ContextVar("outside")
# Stands for a global that is not there, or a cell that is empty.
_MISSING = object()


class Outside:
    def __init__(self, trace: Trace, helpers: dict[str, Any]) -> None:
        self._trace = trace
        self._guards = trace.guards
        self._helpers = helpers
        self._brought: dict[int, Any] = {}
        self._arrays: dict[int, int] = {}
        # The cell of each array input, with its parameter.
        self.cells: dict[Cell, Value] = {}

    def fetch(
        self, parent: int, how: Callable[[Any, Any], Any], key: Hashable, name: str | None = None
    ) -> Any:
        """What traced code sees of `how(value of the read parent, key)`."""
        name = name or (key if isinstance(key, str) else None)
        return self.bring(self._guards.read(parent, how, key), name)

    def bring(self, read: int, name: str | None = None) -> Any:
        if read not in self._brought:
            with self._trace.builder.inside(self._trace.open[0].scope):
                self._brought[read] = self._stand_in(self._guards.examples[read], read, name)
        return self._brought[read]

    def _stand_in(self, x: Any, read: int, name: str | None) -> Any:
        if isinstance(x, np.ndarray):
            return self._array(x, read, name)
        if type(x) in (float, complex) or (isinstance(x, np.generic) and is_supported(x.dtype)):
            return Scalar(self._guards.add_input(read, name))
        if type(x) is set:
            x = set(x)
            self._trace.freeze(x)
        if type(x) in BY_VALUE or is_constant(x):
            return x
        if (items := items_of(x)) is not None:
            container = rebuild(
                type(x), {key: self.fetch(read, operator.getitem, key, name) for key in items}
            )
            self._trace.freeze(container)
            return container
        if isinstance(x, FunctionType):
            return Function(lambda: self._function(x, read))
        if isinstance(x, Traceable):
            return self.fetch(read, getattr, "callee")
        if isinstance(x, MethodType):
            return MethodType(self.fetch(read, getattr, "__func__"), self.fetch(read, getattr, "__self__"))
        if type(x) is functools.partial:
            function, args, keywords = (
                self.fetch(read, getattr, part) for part in ("func", "args", "keywords")
            )
            return functools.partial(function, *args, **keywords)
        return Instance(type(x), read)

    def _array(self, x: Any, read: int, name: str | None) -> Array:
        if type(x) is not np.ndarray or not is_supported(x.dtype):
            what = f"dtype {x.dtype}" if type(x) is np.ndarray else f"type {type(x).__name__}"
            raise CompileError(
                f"{f'`{name}`' if name else 'an input'} is an array of {what}, which is not supported",
                "Pass a plain ndarray of bools, integers, floats or complex numbers, in native byte order.",
            )
        earlier = self._arrays.setdefault(id(x), read)
        if earlier != read:
            self._guards.require_same(read, earlier)
            same: Array = self._brought[earlier]
            return same
        is_regular = not any(stride % x.itemsize for stride in x.strides)
        param = self._guards.add_input(read, name)
        cell = Cell(param, tuple(stride // x.itemsize for stride in x.strides) if is_regular else None)
        cell.is_shared = True
        self.cells[cell] = param
        return Array(cell, writable=x.flags.writeable)

    def _function(self, function: FunctionType, read: int) -> FunctionType:
        converted = convert(function)
        cells = {}
        for position, name in enumerate(function.__code__.co_freevars):
            contents = self.fetch(read, _cell_contents, position, name)
            cells[name] = CellType() if contents is _MISSING else CellType(contents)
        namespace = Namespace(functools.partial(self._global, function.__globals__))
        namespace["__builtins__"] = builtins
        rewritten = converted.instantiate(self._helpers, namespace, cells)
        if function.__defaults__:
            rewritten.__defaults__ = self.fetch(read, getattr, "__defaults__", "default")
        if function.__kwdefaults__:
            rewritten.__kwdefaults__ = self.fetch(read, getattr, "__kwdefaults__", "default")
        return rewritten

    def _global(self, globals_: dict[str, Any], name: str) -> Any:
        value = self.fetch(self._guards.root(globals_), _lookup, name)
        if value is _MISSING:
            raise KeyError(name)  # Python then looks among the builtins.
        return value


def _lookup(namespace: dict[str, Any], name: str) -> Any:
    return namespace.get(name, _MISSING)


def _cell_contents(function: Any, position: int) -> Any:
    try:
        return function.__closure__[position].cell_contents
    except ValueError:
        return _MISSING
