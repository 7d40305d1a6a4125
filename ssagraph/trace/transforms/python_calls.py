"""A call of the user's own Python, on trees of traced values, as a function of flat operands."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Hashable, Sequence
from types import FunctionType, MethodType
from typing import Any, NoReturn

import numpy as np

from ssagraph.errors import CompileError, duplicate
from ssagraph.ir import Operand, Value, type_of
from ssagraph.ir.references import name_of
from ssagraph.ops.resuming import LOG, once
from ssagraph.trace.arrays.handles import Choice, Handle, TracedSequence, unboxed
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.language.trees import parts_of
from ssagraph.trace.objects.signatures import Traceable
from ssagraph.trace.objects.standins import Function, Instance
from ssagraph.trace.values.operands import operand
from ssagraph.trace.values.parts import kind_of, rebuild
from ssagraph.transpile import is_converted


class _Slot(int):
    """Stands for the operand at this position."""


class PythonCall:
    """`function(*args)`. `refusal` says why that could not be traced."""

    def __init__(
        self, refusal: CompileError, function: Callable[..., object], args: Sequence[object]
    ) -> None:
        self._refusal = refusal.with_traceback(None)
        self.operands: list[Operand] = []
        self._call = mapped(self._note, (function, tuple(args)))
        self.name = name_of(self._call[0])
        # Equal for calls of one function on arguments of the same kinds, in any trace.
        self.key = self._outline(self._call)

    def __call__(self, *values: object) -> object:
        if LOG.get() is None:
            return self._run(values)
        return once((self.key, *[np.asarray(x).tobytes() for x in values]), self._run, values)

    def named(self, function: Callable[..., object]) -> Callable[..., object]:
        """`function`, which the text of a program is to show as the user's."""
        function.__module__, _, function.__qualname__ = self.name.rpartition(".")
        # Why it has no derivative.
        vars(function)["way_out"] = f"It runs as Python, because {self._refusal}"
        return function

    def refusal(self, reason: str) -> CompileError:
        error = duplicate(self._refusal)
        assert isinstance(error, CompileError)
        error.way_out += f"\nThe code of this custom_vjp cannot be called at run time either: {reason}."
        return error

    def refuse(self, reason: str) -> NoReturn:
        raise self.refusal(reason) from None

    def _run(self, values: Sequence[Operand]) -> object:
        # Code in other languages often insists on arrays that are contiguous and writable.
        copies = [np.array(x, order="C") if isinstance(x, np.ndarray) else x for x in values]
        function, args = mapped(lambda x: copies[x] if type(x) is _Slot else x, self._call)
        result = function(*args)
        pairs = zip(values, copies, strict=True)
        if any(isinstance(x, np.ndarray) and x.tobytes() != y.tobytes() for x, y in pairs):
            self.refuse("it writes to an argument")
        # It may use its arrays again.
        return mapped(lambda x: x.copy() if isinstance(x, np.ndarray) else x, result)

    def _note(self, thing: object) -> object:
        """A slot for a number or an array, or else the object that a stand-in stands for.

        The program then serves for that object alone.
        """
        if isinstance(thing, (Handle, float, complex)):
            self.operands.append(operand(thing))
            return _Slot(len(self.operands) - 1)
        if isinstance(thing, Function):
            return thing.pin()
        if isinstance(thing, Instance) and thing.read is not None and not thing.attributes:
            return CURRENT_OUTSIDE.get().pin(thing.read)
        is_local = isinstance(thing, FunctionType) and is_converted(thing)
        if is_local or isinstance(thing, (Instance, Choice, TracedSequence, Traceable)):
            self.refuse("it is, or is given, something that the compiled function has made or changed")
        return thing

    def _outline(self, thing: object) -> Hashable:
        if type(thing) is _Slot:
            type_ = type_of(self.operands[thing])
            return type_.element, tuple(None if isinstance(size, Value) else size for size in type_.shape)
        if isinstance(thing, MethodType):
            return self._outline((thing.__func__, thing.__self__))
        if isinstance(thing, functools.partial):
            return self._outline((thing.func, thing.args, thing.keywords))
        if (items := branches_of(thing)) is not None:
            return type(thing), *[(key, self._outline(item)) for key, item in items.items()]
        return repr(thing) if isinstance(thing, (int, str, np.generic)) else id(thing)


def branches_of(thing: object) -> dict[Hashable, object] | None:
    """The children of a node by key, in a traced or a real tree. None for a leaf."""
    items, kind = parts_of(thing), kind_of(thing)
    if items is None and dataclasses.is_dataclass(kind):
        return {field.name: getattr(thing, field.name) for field in dataclasses.fields(kind)}
    return items


def _record(kind: Any, attributes: dict[str, object]) -> object:
    record = kind.__new__(kind)
    for name, value in attributes.items():
        object.__setattr__(record, name, value)
    return record


def mapped(change: Callable[[Any], object], thing: object, record: Callable[..., object] = _record) -> Any:
    """A tree, traced or real, with each leaf changed. `record` makes its objects from their attributes."""
    thing, inner = unboxed(thing), functools.partial(mapped, change, record=record)
    if isinstance(thing, MethodType):
        return MethodType(inner(thing.__func__), inner(thing.__self__))
    if isinstance(thing, functools.partial):
        return functools.partial(inner(thing.func), *inner(thing.args), **inner(thing.keywords))
    items, kind = branches_of(thing), kind_of(thing)
    if items is None:
        return change(thing)
    build = rebuild if issubclass(kind, (tuple, list, dict)) else record
    return build(kind, {key: inner(item) for key, item in items.items()})
