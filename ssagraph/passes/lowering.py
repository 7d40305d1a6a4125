"""The rewrites that wait until no more derivatives will be taken."""

from __future__ import annotations

from typing import Any

from ssagraph.ir import Operation, Region, Scope, Value, active_builder, current_builder, type_of, values_in
from ssagraph.ops.markers import Marker
from ssagraph.ops.pointwise import cast
from ssagraph.ops.shapes import constant, transpose

from .rewrite import Rewriter


def lower(region: Region) -> Region:
    """A new region without markers, in which a cast of an array that a loop leaves alone stands before it."""
    return _Lowering().rebuild(region)


class _Lowering(Rewriter):
    def __init__(self) -> None:
        super().__init__()
        self._scopes: dict[Value, Scope] = {}

    def define(self, old: Value, new: Any) -> None:
        super().define(old, new)
        if isinstance(new, Value) and (builder := active_builder()):
            self._scopes.setdefault(new, builder.scope)

    def apply(self, operation: Operation, args: tuple[Any, ...]) -> Any:
        if isinstance(operation.kind, Marker):
            return args[0]
        # These cannot fail, and rely on no check.
        if operation.kind not in (cast, transpose, constant) or not type_of(operation.result).shape:
            return super().apply(operation, args)
        builder = current_builder()
        homes = {self._scopes.get(x) for x in values_in(args)}
        target = builder.scope
        for scope in builder.scope.outward():
            if scope in homes or scope.parent is None:
                break
            if scope.is_loop:
                target = scope.parent
        with builder.inside(target):
            result = super().apply(operation, args)
            self.define(operation.result, result)
        return result
