"""How the axes of an operation's loop nest run through its operands."""

from __future__ import annotations

from ssagraph.ir import Operand, Operation, Span, Value, type_of
from ssagraph.ops.gathering import index_get, index_put
from ssagraph.ops.planning import inset, overlay
from ssagraph.ops.reductions import Reduction
from ssagraph.ops.shapes import reshape, transpose
from ssagraph.ops.slicing import Index, SliceWrite, append, slice_

from .costs import space
from .ownership import arrays_in


def moving_with(operation: Operation, axis: int) -> dict[Value, int]:
    """The array operands whose position changes along `axis` of the nest, each with its axis that does.

    For views, elementwise ops, gathers, reductions and writes to windows. A reshape must keep the axis whole.
    """
    kind, args = operation.kind, operation.args
    rank = len(space(operation))
    if kind is inset:
        return _aligned((args[0], args[2]), axis, rank)
    if kind is transpose:
        return {args[0]: operation.attrs["axes"][axis]}
    if kind is reshape:
        source = reshaped_axis(operation.result.type.shape, axis, type_of(args[0]).shape)
        return {} if source is None else {args[0]: source}
    if kind in (slice_, index_get):
        leading = rank - len(span_axes(args[1]))
        if axis < leading:
            return _aligned(args[1], axis, leading)
        return {args[0]: span_axes(args[1])[axis - leading]}
    if kind is index_put:
        return _aligned(args[1], axis, rank - len(span_axes(args[1]))) | _aligned(args[2], axis, rank)
    if isinstance(kind, SliceWrite) or kind is overlay:
        return {args[0]: span_axes(args[1])[axis], **_aligned(args[2], axis, rank)}
    return _aligned(args[1] if kind is append else args, axis, rank)


def result_axis(operation: Operation, axis: int) -> int | None:
    """The axis of the result that goes with `axis` of the nest. None if it is reduced."""
    if operation.kind is index_put:
        return None
    if isinstance(operation.kind, Reduction):
        reduced = operation.attrs["axes"]
        return None if axis in reduced else axis - sum(other < axis for other in reduced)
    if isinstance(operation.kind, SliceWrite) or operation.kind is overlay:
        return span_axes(operation.args[1])[axis]
    return axis


def nest_axis(operation: Operation, axis: int) -> int | None:
    """The inverse of `result_axis`."""
    return next((k for k in range(len(space(operation))) if result_axis(operation, k) == axis), None)


def span_axes(index: Index) -> list[int]:
    return [axis for axis, entry in enumerate(index) if isinstance(entry, Span)]


def reshaped_axis(shape: tuple[Operand, ...], axis: int, other: tuple[Operand, ...]) -> int | None:
    """The axis of `other` that is this axis of `shape`, if the same sizes lead up to both but for 1s."""
    leading = [size for size in shape[: axis + 1] if size != 1]
    axes = [k for k, size in enumerate(other) if size != 1][: len(leading)]
    return axes[-1] if shape[axis] != 1 and [other[k] for k in axes] == leading else None


def _aligned(arg: object, axis: int, rank: int) -> dict[Value, int]:
    places = {x: axis - rank + x.type.rank for x in arrays_in(arg)}
    return {x: place for x, place in places.items() if 0 <= place < x.type.rank and x.type.shape[place] != 1}
