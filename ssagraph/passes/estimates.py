"""How large run-time sizes and trip counts may be, for choices that are made at compile time."""

from __future__ import annotations

import math

from ssagraph.ir import Operand, Operation, Shape
from ssagraph.ops.control import for_
from ssagraph.ops.sizes import Linear

# Stands in for a size or a trip count that has no useful bound.
TYPICAL_SIZE = 1000


def element_count(shape: Shape, unbounded: float = TYPICAL_SIZE) -> float:
    return math.prod(_highest(size, unbounded) for size in shape)


def trip_count(loop: Operation, unbounded: float = TYPICAL_SIZE) -> float:
    return _highest(loop.args[0], unbounded) if loop.kind is for_ else unbounded


def _highest(size: Operand, unbounded: float) -> float:
    highest = -(Linear.of(size) * -1).lowest()
    return max(int(highest), 1) if highest < 2**40 else unbounded
