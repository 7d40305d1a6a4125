"""The order of a kernel's loops, and the one among them that threads may share."""

from __future__ import annotations

import math
from typing import NamedTuple

from ssagraph.analysis.axes import moving_with, nest_axis, result_axis
from ssagraph.analysis.costs import LONE_PRODUCT, bound, space, volume, weight
from ssagraph.analysis.ownership import root_of
from ssagraph.ir import Operation, Span, Value
from ssagraph.ops.gathering import index_get
from ssagraph.ops.planning import copy, fused, inset, overlay, overwrite
from ssagraph.ops.pointwise import Cast, Pointwise
from ssagraph.ops.products import Matmul
from ssagraph.ops.reductions import Reduction
from ssagraph.ops.scans import recurrence, scan
from ssagraph.ops.shapes import only_moves_ones, reshape
from ssagraph.ops.slicing import Index, SliceWrite, append, slice_

from .instructions import Hints

# An axis this short is unrolled, so the one outside it fills the vectors.
SHORT = 4
# Fewer rows than this are hard to share evenly.
_PLENTY = 8
_LIGHT = 16
_PLAIN = (append, overlay)


class Schedule(NamedTuple):
    # The axes of the nest, outermost first.
    order: list[int]
    # Steps along this axis write different elements.
    split: int | None = None
    # Whether all the arrays have one shape and layout, so that a single loop can run over them.
    is_flat: bool = False
    # Whether an element takes so little computing that memory sets the pace.
    is_light: bool = False
    # Whether it reads an array without reading the neighbours of its elements.
    has_gaps: bool = False
    hints: Hints = Hints()


def schedule(operation: Operation) -> Schedule:
    root, shape = root_of(operation), space(operation)
    kind, order = root.kind, list(range(len(shape)))
    members = operation.args[0].operations if operation.kind is fused else [root]
    is_light = weight(operation) <= _LIGHT
    if all(
        isinstance(member.kind, (Pointwise, Cast)) or member.kind in (copy, overwrite) for member in members
    ):
        return Schedule([0], 0, is_flat=True, is_light=is_light) if shape else Schedule([])
    if isinstance(kind, Matmul):
        free = order[:-3] if volume(shape[-3:]) <= LONE_PRODUCT else []
    elif kind in (scan, recurrence):
        free = order[: root.attrs["axis"]]
    elif isinstance(kind, (Reduction, SliceWrite)) or kind.is_view or kind.is_by_element or kind in _PLAIN:
        if all(member.kind is not inset for member in members):
            order = _by_stride(root, set(members))
        free = [axis for axis in order if _is_independent(root, axis)]
    else:
        free = []
    free = [axis for axis in free if shape[axis] != 1]
    if isinstance(kind, Reduction):
        # The axes that are unrolled must keep their constant sizes.
        free = [
            axis for axis in free if volume((shape[k] for k in order[order.index(axis) :]), math.inf) > SHORT
        ]
    plenty = [axis for axis in free if bound(shape[axis]) >= _PLENTY]
    split = next(iter(plenty + free), None)
    return Schedule(order, split, is_light=is_light, has_gaps=any(map(_leaves_gaps, members)))


def _leaves_gaps(operation: Operation) -> bool:
    index: Index = operation.args[1] if operation.kind is slice_ else ()
    return bool(index) and not (isinstance(index[-1], Span) and index[-1].step in (1, -1))


def _is_independent(root: Operation, axis: int) -> bool:
    if isinstance(root.kind, SliceWrite):
        step = [entry.step for entry in root.args[1] if isinstance(entry, Span)][axis]
        return not isinstance(step, Value) and step != 0
    return result_axis(root, axis) is not None


def _by_stride(root: Operation, members: set[Operation]) -> list[int]:
    """The axis along which the fewest accesses jump goes innermost."""
    shape = space(root)
    counted: dict[tuple[Value, int], int] = {}

    def jumps_in(x: Value, axis: int) -> int:
        source = x.operation
        if source is None or source not in members or _reads_flat(source):
            return int(volume(x.type.shape[axis + 1 :]) > SHORT)
        if (x, axis) not in counted:
            inner = nest_axis(source, axis)
            counted[x, axis] = 0 if inner is None else jumps(source, inner)
        return counted[x, axis]

    def jumps(operation: Operation, axis: int) -> int:
        moving = moving_with(operation, axis)
        gathers = operation.kind is index_get and bool(moving) and operation.args[0] not in moving
        return gathers + sum(jumps_in(x, place) for x, place in moving.items())

    def priority(axis: int) -> tuple[int, int]:
        stored = result_axis(root, axis)
        if shape[axis] == 1:
            return 0, 0
        if stored is None and bound(shape[axis]) <= SHORT:
            return 2, 0
        visited = shape[axis + 1 :] if root.kind is append else root.result.type.shape[(stored or 0) + 1 :]
        return 1, -jumps(root, axis) - (stored is not None and volume(visited) > SHORT)

    return sorted(range(len(shape)), key=priority) if len(shape) > 1 else list(range(len(shape)))


def _reads_flat(operation: Operation) -> bool:
    return operation.kind is reshape and not (
        isinstance(x := operation.args[0], Value) and only_moves_ones(x.type.shape, operation.args[1])
    )
