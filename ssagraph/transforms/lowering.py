"""Drops markers and expands composites, once no more derivatives will be taken.

y = stop_gradient(x)      ->    z = <the formula of expit>(x)
z = expit(y)

A tape, and an array whose rows a loop is about to set one by one, are left unfilled.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ssagraph.analysis.uses import users
from ssagraph.ir import Function, Operand, Operation, Region, Type, Value, once_per_function, same, type_of
from ssagraph.ops.calls import CallOperation, call
from ssagraph.ops.composite import Composite
from ssagraph.ops.control import LoopOperation
from ssagraph.ops.definition import made_by
from ssagraph.ops.markers import MarkerOperation
from ssagraph.ops.planning import empty
from ssagraph.ops.shapes import filler
from ssagraph.ops.slicing import set_slice, span_along
from ssagraph.ops.tapes import tape

from .hoisting import hoist_invariants
from .masks import select_by_masks
from .rewrite import Rewriter


def lower(region: Region) -> Region:
    """A new region without markers and composites, and simplified in ways that would change a derivative."""
    lowered = _Lowering().rebuild(select_by_masks(region, keeps_derivatives=False))
    hoist_invariants(lowered)
    return lowered


@once_per_function
def _lowered(function: Function) -> Function:
    return Function(function.name, lower(function.body))


def _overwritten(loop: LoopOperation) -> set[Value]:
    """The carried arrays of which each iteration sets its own row, to the last, and reads nothing."""
    writes = {
        param: write
        for param, update in zip(loop.params, loop.updates, strict=True)
        if (write := made_by(update, set_slice))
        and write.array is param
        and same(param.type.shape[:1], (loop.head,))
        and write.index == span_along(param.type.shape, 0, loop.counter)
    }
    uses = users(loop.body) if writes else {}
    return {param for param, write in writes.items() if len(uses[param]) == len(uses[write.result]) == 1}


def _unfilled(type_: Type) -> Operand:
    return empty(type_.shape, like=type_.element)


class _Lowering(Rewriter):
    def loop(self, operation: LoopOperation, inits: Sequence[Operand]) -> list[Operand]:
        overwritten = _overwritten(operation)
        inits = [
            _unfilled(type_of(init)) if param in overwritten and filler(init) is not None else init
            for param, init in zip(operation.params, inits, strict=True)
        ]
        return super().loop(operation, inits)

    def apply(self, operation: Operation, args: tuple[Any, ...]) -> Any:
        if isinstance(operation.kind, Composite):
            return operation.kind.expand(*args, **operation.attrs)
        if isinstance(operation, CallOperation):
            return call(_lowered(operation.callee), args)
        if operation.kind is tape:
            return _unfilled(self.retyped(operation.result.type))
        return (
            self.get(operation.x)
            if isinstance(operation, MarkerOperation)
            else super().apply(operation, args)
        )
