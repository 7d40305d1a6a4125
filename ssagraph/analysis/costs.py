"""Rough prices of operations, in units of one simple operation on one element."""

from __future__ import annotations

import math
from collections.abc import Iterable

from ssagraph.ir import Operand, Operation, Shape, Value, type_of
from ssagraph.ops.definition import WriteOperation
from ssagraph.ops.planning import empty, fused
from ssagraph.ops.pointwise import Pointwise
from ssagraph.ops.products import MatmulOperation
from ssagraph.ops.reductions import ReductionOperation
from ssagraph.ops.sizes import Linear

from .ownership import arrays_in, in_place_operands, root_of

# Stands in for a size or a trip count that has no useful bound.
TYPICAL_SIZE = 1000


def bound(size: Operand, unknown: float = TYPICAL_SIZE) -> float:
    """A constant size itself. For any other, the most that it can be, but no more than `unknown`."""
    if not isinstance(size, Value):
        return max(int(size), 0)
    highest = Linear.of(size).highest()
    return min(max(highest, 1), unknown) if highest < 2**40 else unknown


def volume(shape: Iterable[Operand], unknown: float = TYPICAL_SIZE) -> float:
    bounds = [bound(size, unknown) for size in shape]
    return 0 if 0 in bounds else math.prod(bounds)


def space(operation: Operation) -> Shape:
    """The shape of what an operation, or the loop nest of a kernel, visits."""
    root = root_of(operation)
    if isinstance(root, WriteOperation):
        return root.window
    if isinstance(root, ReductionOperation):
        return type_of(root.array).shape
    if isinstance(root, MatmulOperation):
        return (*type_of(root.lhs).shape, root.result.type.shape[-1])
    if root.kind.is_view or root.kind.is_by_element or root.kind is empty:
        return root.result.type.shape
    visited = arrays_in(root.args[1:] if in_place_operands(operation) else [root.args, root.results])
    return max((x.type.shape for x in visited), key=volume, default=())


def weight(operation: Operation) -> int:
    """The price of one step of the loop nest. A view counts as the load that it stands for."""
    if operation.kind is fused:
        return sum(weight(inner) for body in operation.regions for inner in body.operations)
    if not isinstance(operation.kind, Pointwise):
        return 1
    price = operation.kind.price + 1
    return price * 4 if operation.result.type.dtype.kind == "c" else price
