"""Rough prices of operations, in units of one simple operation on one element."""

from __future__ import annotations

import math
from collections.abc import Iterable

from ssagraph.ir import Operand, Operation, Shape, Value, type_of
from ssagraph.ops.definition import Write
from ssagraph.ops.elementwise import divide, sqrt
from ssagraph.ops.planning import empty, fused
from ssagraph.ops.pointwise import Pointwise
from ssagraph.ops.products import Matmul
from ssagraph.ops.reductions import Reduction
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
    if isinstance(root.kind, Write):
        return root.kind.window(root.args[1])
    if isinstance(root.kind, Reduction):
        return type_of(root.args[0]).shape
    if isinstance(root.kind, Matmul):
        return (*type_of(root.args[0]).shape, root.result.type.shape[-1])
    if root.kind.is_view or root.kind.is_by_element or root.kind is empty:
        return root.result.type.shape
    visited = arrays_in(root.args[1:] if in_place_operands(operation) else [root.args, root.results])
    return max((x.type.shape for x in visited), key=volume, default=())


def weight(operation: Operation) -> int:
    """The price of one step of the loop nest. A view counts as the load that it stands for."""
    if operation.kind is fused:
        return sum(map(weight, operation.args[0].operations))
    if not isinstance(operation.kind, Pointwise):
        return 1
    price = 25 if operation.kind.is_costly else 8 if operation.kind in (divide, sqrt) else 2
    return price * 4 if operation.result.type.dtype.kind == "c" else price
