"""Drops markers and expands composites, once no more derivatives will be taken.

y = stop_gradient(x)      ->    z = <the formula of expit>(x)
z = expit(y)
"""

from __future__ import annotations

from typing import Any

from ssagraph.ir import Operation, Region
from ssagraph.ops.composite import Composite
from ssagraph.ops.markers import MarkerOperation
from ssagraph.ops.planning import empty
from ssagraph.ops.tapes import tape

from .hoisting import hoist_invariants
from .masks import select_by_masks
from .rewrite import Rewriter


def lower(region: Region) -> Region:
    """A new region without markers and composites, and simplified in ways that would change a derivative."""
    lowered = _Lowering().rebuild(select_by_masks(region, keeps_derivatives=False))
    hoist_invariants(lowered)
    return lowered


class _Lowering(Rewriter):
    def apply(self, operation: Operation, args: tuple[Any, ...]) -> Any:
        if isinstance(operation.kind, Composite):
            return operation.kind.expand(*args, **operation.attrs)
        if operation.kind is tape:
            type_ = self.retyped(operation.result.type)
            return empty(type_.shape, like=type_.element)
        return (
            self.get(operation.x)
            if isinstance(operation, MarkerOperation)
            else super().apply(operation, args)
        )
