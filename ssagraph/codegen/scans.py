"""Loop nests for running totals. Each slab across the axis is computed from the one before it."""

from __future__ import annotations

from collections.abc import Callable

from llvmlite import ir

from ssagraph.ir import Operation

from . import scalar
from .elements import Elements, Position
from .instructions import ONE, ZERO


def emit_scan(elements: Elements, root: Operation) -> None:
    (x,), dtypes = root.args, (root.result.type.dtype,) * 3

    def step(position: Position, before: Position) -> ir.Value:
        operands = [elements.at(root.result, before), elements.at(x, position)]
        return scalar.apply(elements.builder, root.attrs["of"], operands, dtypes)

    _sweep(elements, root, step, backward=False)


def emit_recurrence(elements: Elements, root: Operation) -> None:
    builder, (factors, terms), dtypes = elements.builder, root.args, (root.result.type.dtype,) * 3
    transposed = root.attrs["transposed"]

    def step(position: Position, before: Position) -> ir.Value:
        factor = elements.at(factors, before if transposed else position)
        carried = scalar.apply(builder, "scale", [elements.at(root.result, before), factor], dtypes)
        carried = scalar.apply(
            builder, "where", [factor, carried, scalar.constant(0, dtypes[0])], (*dtypes, dtypes[0])
        )
        return scalar.apply(builder, "add", [elements.at(terms, position), carried], dtypes)

    _sweep(elements, root, step, backward=transposed)


def _sweep(
    elements: Elements, root: Operation, step: Callable[[Position, Position], ir.Value], *, backward: bool
) -> None:
    """Copy the first slab from the last operand, and fill each other by `step(position, before)`."""
    builder, axis, shape = elements.builder, root.attrs["axis"], root.result.type.shape
    along, *across = elements.ranges(shape[axis:])

    def place(count: ir.Value) -> ir.Value:
        return builder.sub(builder.sub(along.stop, ONE), count) if backward else count

    with builder.if_then(builder.icmp_signed(">", along.stop, ZERO)):
        with elements.nest(shape, range(axis)) as counters:
            outer = list(counters.values())
            with elements.loops.nest(across) as inner:
                first = [*outer, place(ZERO), *inner]
                builder.store(elements.at(root.args[-1], first), elements.address(root.result, first))
            with elements.loops.nest([along._replace(start=ONE), *across]) as (count, *inner):
                here, before = ([*outer, place(n), *inner] for n in (count, builder.sub(count, ONE)))
                builder.store(step(here, before), elements.address(root.result, here))
