"""Calls a function of the user's that cannot be compiled. It is trusted to compute, and do nothing else."""

from __future__ import annotations

import contextvars
import functools
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir.references import name_of
from ssagraph.ops.foreign import call_foreign, is_numeric
from ssagraph.trace.arrays.handles import Array, Handle, unboxed, wrap
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.library.probing import Unfit, probe
from ssagraph.trace.objects.signatures import Traceable
from ssagraph.trace.objects.standins import Function, Instance
from ssagraph.trace.values.forms import items_of, rebuild
from ssagraph.trace.values.operands import operand
from ssagraph.transpile import is_converted


def call_at_run_time(refusal: CompileError, function: Any, /, *args: Any) -> Any:
    """`function(*args)` by a call from the program. `refusal` says why it could not be traced."""
    operands: list[Any] = []

    def note(thing: Any) -> Any:
        if not isinstance(thing, Handle):
            return _original(thing)
        operands.append(operand(thing))
        return _Slot(len(operands) - 1)

    try:
        callee = _Flat(_original(function), _mapped(note, args))
        # An empty context has no program under construction, so that compiled functions run there as usual.
        _, types = contextvars.Context().run(probe, callee, tuple(operands))
    except Unfit as reason:
        refusal.way_out += f"\nThe code of this custom_vjp cannot be called at run time either: {reason}."
        raise refusal from None
    results = iter(call_foreign(callee, operands, types))

    def traced(thing: Any) -> Any:
        if not is_numeric(thing):
            return thing
        return Array.new(next(results)) if isinstance(thing, np.ndarray) else wrap(next(results))

    return _mapped(traced, callee.sample)


class _Slot(int):
    """Stands for the operand at this position."""


class _Flat:
    """A function of nested arguments and results, as one of flat ones."""

    def __init__(self, function: Callable[..., Any], args: tuple[Any, ...]) -> None:
        self._function, self._args = function, args
        self.__qualname__ = name_of(function).rpartition(".")[2]
        self.__module__ = getattr(function, "__module__", None) or __name__
        # What it first returned.
        self.sample: Any = None

    def __call__(self, *operands: Any) -> list[Any]:
        # Code in other languages often insists on arrays that are contiguous and writable.
        copies = [np.array(x, order="C") if isinstance(x, np.ndarray) else x for x in operands]
        result = self._function(*_mapped(lambda x: copies[x] if type(x) is _Slot else x, self._args))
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


def _mapped(change: Callable[[Any], Any], thing: Any) -> Any:
    thing = unboxed(thing)
    if isinstance(thing, Instance) or (items := items_of(thing)) is None:
        return change(thing)
    return rebuild(type(thing), {key: _mapped(change, item) for key, item in items.items()})


def _original(thing: Any) -> Any:
    """The object that a stand-in stands for. The program then serves for that object alone."""
    if isinstance(thing, Function):
        return thing.pin()
    if isinstance(thing, Instance) and thing.read is not None:
        return CURRENT_OUTSIDE.get().pin(thing.read)
    if isinstance(thing, MethodType):
        return MethodType(_original(thing.__func__), _original(thing.__self__))
    if isinstance(thing, functools.partial):
        function, args, keywords = _mapped(_original, (thing.func, thing.args, thing.keywords))
        return functools.partial(function, *args, **keywords)
    is_local = isinstance(thing, FunctionType) and is_converted(thing)
    if is_local or isinstance(thing, (Instance, Handle, Traceable)):
        raise Unfit("it is, or is given, a function or an object that exists only while compiling")
    return thing
