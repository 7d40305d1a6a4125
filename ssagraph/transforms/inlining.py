"""Puts the bodies of functions in the place of their calls.

function f(x) { return sin(x) }
b = call(a, callee=&f)              ->    b = sin(a)
"""

from __future__ import annotations

from ssagraph.ir import Operand, Operation, Region
from ssagraph.ops.calls import CallOperation, calls_in

from .rewrite import Rewriter


def inline_calls(region: Region) -> Region:
    """`region` itself, if it has no calls."""
    return _Inliner().rebuild(region) if any(calls_in(region)) else region


class _Inliner(Rewriter):
    def emit(self, operation: Operation) -> list[Operand]:
        if not isinstance(operation, CallOperation):
            return super().emit(operation)
        body = operation.callee.body
        inliner = _Inliner()
        for param, arg in zip(body.params, self.get(operation.args), strict=True):
            inliner.define(param, arg)
        return inliner.inline(body)
