"""Calls a function of the user's that cannot be compiled. It is trusted to compute, and do nothing else."""

from __future__ import annotations

import contextvars
import dataclasses
import functools
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir.references import name_of
from ssagraph.ops.foreign import call_foreign, is_numeric
from ssagraph.trace.arrays.handles import Array, ArrayLike, Choice, Handle, unboxed, wrap
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.language.trees import parts_of
from ssagraph.trace.library.probing import Unfit, probe
from ssagraph.trace.objects.signatures import Traceable
from ssagraph.trace.objects.standins import Function, Instance
from ssagraph.trace.values.forms import kind_of, rebuild
from ssagraph.trace.values.operands import operand
from ssagraph.transpile import is_converted

# The code may be slow, and later trials have wilder numbers, on which a solver may never end.
_TRIALS = 2


def call_at_run_time(refusal: CompileError, function: Any, /, *args: Any) -> Any:
    """`function(*args)` by a call from the program. `refusal` says why it could not be traced."""
    operands: list[Any] = []

    def note(thing: Any) -> Any:
        if not isinstance(thing, Handle):
            return _original(thing)
        operands.append(operand(thing))
        return _Slot(len(operands) - 1)

    try:
        callee = _Flat(*_mapped(note, (function, args)))
        # An empty context has no program under construction, so that compiled functions run there as usual.
        _, types = contextvars.Context().run(probe, callee, tuple(operands), _TRIALS)
    except Unfit as reason:
        refusal.way_out += f"\nThe code of this custom_vjp cannot be called at run time either: {reason}."
        raise refusal from None
    results = iter(call_foreign(callee, operands, types))

    def traced(thing: Any) -> Any:
        if not is_numeric(thing):
            return thing
        return Array.new(next(results)) if isinstance(thing, np.ndarray) else wrap(next(results))

    return _mapped(traced, callee.sample, record=rebuild)


class _Slot(int):
    """Stands for the operand at this position."""


class _Flat:
    """A function of nested arguments and results, as one of flat ones."""

    def __init__(self, function: Callable[..., Any], args: tuple[Any, ...]) -> None:
        self._call = function, args
        self.__qualname__ = name_of(function).rpartition(".")[2]
        self.__module__ = getattr(function, "__module__", None) or __name__
        # What it first returned.
        self.sample: Any = None

    def __call__(self, *operands: Any) -> list[Any]:
        # Code in other languages often insists on arrays that are contiguous and writable.
        copies = [np.array(x, order="C") if isinstance(x, np.ndarray) else x for x in operands]
        function, args = _mapped(lambda x: copies[x] if type(x) is _Slot else x, self._call)
        result = function(*args)
        if any(
            isinstance(x, np.ndarray) and x.tobytes() != y.tobytes()
            for x, y in zip(operands, copies, strict=True)
        ):
            raise Unfit("it writes to an argument")
        self.sample = result if self.sample is None else self.sample
        leaves: list[Any] = []
        _mapped(leaves.append, result)
        for leaf in leaves:
            if leaf is not None and not is_numeric(leaf):
                raise Unfit(
                    f"it returns a {type(leaf).__name__}, which is not a number or an array of numbers"
                )
        return [leaf.copy() if isinstance(leaf, np.ndarray) else leaf for leaf in leaves if leaf is not None]


def _record(kind: Any, attributes: dict[str, Any]) -> Any:
    record = kind.__new__(kind)
    for name, value in attributes.items():
        object.__setattr__(record, name, value)
    return record


def _mapped(change: Callable[[Any], Any], thing: Any, record: Callable[..., Any] = _record) -> Any:
    """A tree, traced or real, with each leaf changed. `record` makes its objects from their attributes."""
    thing, inner = unboxed(thing), functools.partial(_mapped, change, record=record)
    if isinstance(thing, MethodType):
        return MethodType(inner(thing.__func__), inner(thing.__self__))
    if isinstance(thing, functools.partial):
        return functools.partial(inner(thing.func), *inner(thing.args), **inner(thing.keywords))
    items, kind = parts_of(thing), kind_of(thing)
    if items is None and dataclasses.is_dataclass(kind):
        items = {field.name: getattr(thing, field.name) for field in dataclasses.fields(kind)}
    if items is None:
        return change(thing)
    build = rebuild if issubclass(kind, (tuple, list, dict)) else record
    return build(kind, {key: inner(item) for key, item in items.items()})


def _original(thing: Any) -> Any:
    """The object that a stand-in stands for. The program then serves for that object alone."""
    if isinstance(thing, Function):
        return thing.pin()
    if isinstance(thing, Instance) and thing.read is not None and not thing.attributes:
        return CURRENT_OUTSIDE.get().pin(thing.read)
    is_local = isinstance(thing, FunctionType) and is_converted(thing)
    if is_local or isinstance(thing, (Instance, Choice, ArrayLike, Traceable)):
        raise Unfit("it is, or is given, something that the compiled function has made or changed")
    return thing
