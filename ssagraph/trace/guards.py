"""Everything that a trace read from outside, by access path, so that each call can read it again.

Arrays and floats are the program's inputs. Of anything else, what the trace relied on must be unchanged.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from enum import Enum
from types import FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Region, Value, type_of

from .library_code import is_library

BY_VALUE = (int, bool, str, bytes, range, slice, frozenset, set, type(None), type(...))
# Past this effort, two arrays are taken to overlap.
_OVERLAP_WORK = 100_000


class Traceable:
    """An object that stands for its `callee` wherever traced code meets it."""

    callee: Any


@dataclass
class _Read:
    # The read whose value this one starts from, or None if it starts from the call itself.
    parent: int | None
    fetch: Callable[[Any], Any]
    # What must be the same on a later call, as a function of the value and of all the values before it.
    describe: Callable[[Any, list[Any]], Any]
    expected: Any


class _Input(NamedTuple):
    read: int
    param: Value


class Guards:
    def __init__(self, body: Region) -> None:
        self._body = body
        self._reads: list[_Read] = []
        self._known: dict[Hashable, int] = {}
        self._inputs: list[_Input] = []
        self._written: list[int] = []
        # What each read gave while tracing. They are dropped afterwards.
        self.examples: list[Any] = []

    def start(self, call: tuple[Any, ...]) -> int:
        return self._add(None, lambda call: call, call, lambda *_: None)

    def root(self, thing: object) -> int:
        """A read of an object that is itself guarded already, or that belongs to the code."""
        key = "root", id(thing)
        if key not in self._known:
            self._known[key] = self._add(None, lambda _: thing, thing, lambda *_: None)
        return self._known[key]

    def read(self, parent: int, how: Callable[[Any, Any], Any], key: Hashable) -> int:
        """Record `how(parent's value, key)`. Returns the number of the read."""
        if (parent, how, key) not in self._known:
            example = how(self.examples[parent], key)
            self._known[parent, how, key] = self._add(parent, lambda x: how(x, key), example, _signature)
        return self._known[parent, how, key]

    def require_same(self, read: int, earlier: int) -> None:
        self._add(read, lambda x: x, self.examples[read], lambda x, values: x is values[earlier])

    def add_input(self, read: int, name: str | None) -> Value:
        param = Value(type_of(self.examples[read]), name)
        self._body.params.append(param)
        self._inputs.append(_Input(read, param))
        return param

    def can_pin(self, value: Value) -> bool:
        return not value.type.shape and value.type.dtype.kind in "biu" and value in self._body.params

    def pin(self, param: Value) -> Any:
        """The present value of an integer input, for which alone the program will then serve."""
        read = self._inputs[self._body.params.index(param)].read
        self._add(read, lambda x: x, self.examples[read], lambda x, _: int(x))
        return self.examples[read][()]

    def finish(self, written: list[int]) -> list[Any]:
        """Close the record, given which inputs the function writes. Hands over the examples."""
        self._written = [self._inputs[position].read for position in written]
        if self._overlaps(self.examples):
            raise CompileError(
                "an array that the function writes shares memory with another of its inputs, or with itself",
                "Pass the one array and take the views inside the function, or pass a copy.",
            )
        examples, self.examples = self.examples, []
        self._known.clear()
        return examples

    def replay(self, call: tuple[Any, ...]) -> list[Any] | None:
        """The value of each read for this call, or None if the program does not serve for it."""
        values: list[Any] = []
        for read in self._reads:
            try:
                value = read.fetch(call if read.parent is None else values[read.parent])
            except (LookupError, AttributeError, ValueError):
                return None
            if read.describe(value, values) != read.expected:
                return None
            values.append(value)
        return None if self._overlaps(values) else values

    def inputs(self, values: list[Any]) -> list[Any]:
        return [values[read] for read, _ in self._inputs]

    def _add(self, parent: int | None, fetch: Callable[[Any], Any], example: Any, describe: Any) -> int:
        self._reads.append(_Read(parent, fetch, describe, describe(example, self.examples)))
        self.examples.append(example)
        return len(self._reads) - 1

    def _overlaps(self, values: list[Any]) -> bool:
        return any(
            _repeats_elements(values[read]) if read == other else _share_memory(values[read], values[other])
            for read in self._written
            for other, _ in self._inputs
        )


class _Identity:
    """Equal only for the very same object, whatever its own `==` says."""

    def __init__(self, thing: object) -> None:
        self.thing = thing

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and self.thing is other.thing


def is_constant(x: Any) -> bool:
    """Whether traced code gets `x` itself, rather than something that stands for it."""
    if isinstance(x, (type, ModuleType, Enum, np.dtype)) or type(x) is object:
        return True
    return callable(x) and not isinstance(x, (MethodType, functools.partial, Traceable)) and is_library(x)


def _signature(x: Any, _: list[Any]) -> Any:
    kind = type(x)
    if kind is np.ndarray:
        return x.dtype, x.shape, x.strides, x.flags.writeable
    if kind in BY_VALUE:
        return kind, repr(x) if kind in (slice, range, set, frozenset) else x
    if isinstance(x, (tuple, list)):
        return kind, len(x)
    if isinstance(x, dict):
        return kind, [(type(key), key) for key in x]
    if isinstance(x, (float, complex, np.number, np.bool_)):
        return kind
    if is_constant(x):
        return x.str if isinstance(x, np.dtype) else _Identity(x)
    if kind is FunctionType:
        return _Identity(x.__code__), _Identity(x.__globals__)
    return kind


def _share_memory(a: Any, b: Any) -> bool:
    if not isinstance(b, np.ndarray) or not np.may_share_memory(a, b):
        return False
    try:
        return bool(np.shares_memory(a, b, max_work=_OVERLAP_WORK))  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def _repeats_elements(x: Any) -> bool:
    """Whether two positions may be one element, as `as_strided` can arrange."""
    if x.flags.forc or not x.flags.writeable:
        return False
    reach = x.itemsize
    for stride, size in sorted(zip(map(operator.abs, x.strides), x.shape, strict=True)):
        if size > 1 and stride < reach:
            return True
        reach += stride * (size - 1)
    return False
