"""Products that a constant factor of zero or infinity pins, whatever the parameters are.

At `t = 0`, `sqrt(d * t)` is 0 for every `d`, but the chain rule multiplies the root's infinite slope by `t`.
Likewise the tangent of `-inf / temperature` is infinite, and meets a slope of zero in `exp`. An infinite
product is held constant. A zero one becomes a `scale`, whose zero beats an infinite cotangent, and which
keeps the derivative by `t` for an enclosing derivative to take:

    y = d * t       ->      y = where(isinf(t), stop_gradient(d * t), where(t == 0, scale(t, d), d * t))

Only products that lead to such a function are changed, so that the rest stay as fast as they were.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ssagraph.analysis.calls import Needs, needs_of_call, positions_in
from ssagraph.analysis.dataflow import dependents, reachable
from ssagraph.ir import Function, Operation, Region, Value, is_literal, once_per_function, type_of, values_in
from ssagraph.ops import elementwise as ew
from ssagraph.ops.calls import CallOperation
from ssagraph.ops.markers import stop_gradient
from ssagraph.ops.pointwise import cast, conformed

from ..regions import region_of
from ..rewrite import Rewriter
from .activity import smooth_dependencies

_PRODUCTS = ew.multiply, ew.divide
_PASSING_ON = *_PRODUCTS, ew.add, ew.subtract, ew.negative, ew.absolute, cast
_ROOTS = ew.sqrt, ew.power, ew.UFUNCS[np.cbrt], ew.UFUNCS[np.float_power]


def leading_values(region: Region, ends: Sequence[Value], *, has_tangents: bool) -> set[Value]:
    """Those that lead to such a function, or to one of `ends`.

    Only tangents meet the flat tails of transcendental functions. Cotangents are zero there first.
    """
    found = list(ends)
    for op in region.walk():
        if isinstance(op, CallOperation):
            found += values_in([op.args[k] for k in _leading_params(op.callee, has_tangents)])
        elif (op.kind in _ROOTS or (has_tangents and op.kind.is_costly)) and not op.kind.linear_in:
            found += op.operands
    return reachable(found, _passed_on(region))


@once_per_function
def _leading_params(function: Function, has_tangents: bool) -> tuple[int, ...]:
    return positions_in(leading_values(function.body, [], has_tangents=has_tangents), function.body.params)


def _passed_on(region: Region) -> Needs:
    sources: Needs = {}
    for op in region.walk():
        if isinstance(op, CallOperation):
            sources.update(needs_of_call(op, _passed_on))
        elif op.kind in _PASSING_ON or op.kind.is_view:
            sources[op.result] = op.operands
    return sources


def with_pinned_products(region: Region, leading: set[Value]) -> Region:
    products = [x.operation for x in leading if x.operation and x.operation.kind in _PRODUCTS]
    if not products:
        return region
    varying = dependents(region.params, smooth_dependencies(region))
    constants = {
        op: x
        for op in products
        for x in op.args
        if op.result in varying and not (is_literal(x) or x in varying)
    }
    return region_of(region.params, lambda: _Pinning(constants).inline(region)) if constants else region


class _Pinning(Rewriter):
    def __init__(self, constants: dict[Operation, Value]) -> None:
        super().__init__()
        self._constants = constants

    def apply(self, operation: Operation, args: tuple[Any, ...]) -> Any:
        result = super().apply(operation, args)
        if operation not in self._constants:
            return result
        factor = self.get(self._constants[operation])
        is_zero, is_infinite, held = ew.equal(factor, 0), ew.UFUNCS[np.isinf](factor), stop_gradient(result)
        lhs, rhs = operation.args
        is_first = self._constants[operation] is lhs
        if operation.kind is ew.divide and not is_first:
            return ew.where(ew.logical_or(is_zero, is_infinite), held, result)
        other = self.get(rhs if is_first else lhs)
        rest = ew.divide(-1, other) if operation.kind is ew.divide else ew.negative(other)
        # Subtracting a zero keeps the value as it is, even a NaN or the sign of a zero.
        at_zero = conformed(ew.subtract(held, ew.scale(factor, rest)), type_of(result))
        return ew.where(is_infinite, held, ew.where(is_zero, at_zero, result))
