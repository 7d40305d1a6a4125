"""Which axes of a value an array runs along, and where an operation moves them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from ssagraph.analysis.axes import reshaped_axis, span_axes
from ssagraph.ir import Operand, Shape, Size, Span, Value, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops.definition import ArrayOperation, IndexedOperation, applies, bind, made_by
from ssagraph.ops.gathering import index_get
from ssagraph.ops.pointwise import cast
from ssagraph.ops.reductions import sum_
from ssagraph.ops.shapes import broadcast, inverse, reshape, transpose
from ssagraph.ops.slicing import slice_, span_along

# For each axis of an array, the axis of a value that it runs along. None for an axis of size 1.
Places: TypeAlias = tuple[int | None, ...]
# From the axes of an operand to those of the result. An axis that does not survive is left out.
Moves: TypeAlias = Mapping[int, int]


class Untracked(Exception):
    """An operation treats the axis of a decomposition in a way that this pass cannot follow."""


def moved_places(places: Places, moves: Moves) -> Places:
    if any(axis is not None and axis not in moves for axis in places):
        raise Untracked
    return tuple(None if axis is None else moves[axis] for axis in places)


def own_places(shape: Shape) -> Places:
    return tuple(None if size == 1 else axis for axis, size in enumerate(shape))


def one_moved(rank: int, source: int, target: int) -> Moves:
    return {axis: axis for axis in range(rank)} | {source: target}


@dataclass(frozen=True, eq=False)
class Table:
    """An array that stands for a larger value, which repeats it along the other axes."""

    array: Operand
    places: Places

    @staticmethod
    def of(x: Operand) -> Table:
        """The smallest array that `x` is known to repeat."""
        if view := made_by(x, broadcast, transpose, reshape):
            source, moves = Table.of(view.array), moves_of(view)
            if all(axis is None or axis in moves for axis in source.places):
                return source.moved(moves)
        elif unary := made_by(x, cast, ew.conjugate, ew.negative):
            source = Table.of(*unary.args)
            return Table(bind(unary.kind, source.array, **unary.attrs), source.places)
        return Table(x, own_places(type_of(x).shape))

    def moved(self, moves: Moves) -> Table:
        return Table(self.array, moved_places(self.places, moves))

    def taken(self, axis: int, entry: Span | Operand) -> Table:
        """For the value after `take`."""
        if axis not in self.places:
            return self
        array = take(self.array, self.places.index(axis), entry)
        sizes = type_of(array).shape
        return Table(array, tuple(None if n == 1 else at for at, n in zip(self.places, sizes, strict=True)))

    def laid_out(self, rank: int) -> Operand:
        """With each axis in its place among so many, ready to broadcast."""
        if not self.places:
            return self.array
        sizes: dict[int | None, Size] = dict(zip(self.places, type_of(self.array).shape, strict=True))
        order = sorted(range(len(self.places)), key=lambda k: self.places[k] or 0)
        shape = tuple(sizes.get(axis, 1) for axis in range(rank))
        return reshape(transpose(self.array, axes=tuple(order)), shape)


def take(x: Operand, axis: int, entry: Span | Operand) -> Operand:
    """Index one axis by a span, a position or a vector of positions, and keep it where it is."""
    shape = type_of(x).shape
    if isinstance(entry, Span) or not type_of(entry).shape:
        return slice_(x, span_along(shape, axis, entry if isinstance(entry, Span) else Span(entry, 1)))
    order = (axis, *(other for other in range(len(shape)) if other != axis))
    return transpose(index_get(x, span_along(shape, axis, entry)), axes=inverse(order))


def moves_of(operation: ArrayOperation) -> Moves:
    """For a view, a selection or a sum."""
    kind, source, target = operation.kind, type_of(operation.array).shape, operation.result.type.shape
    if applies(operation, transpose):
        return dict(enumerate(inverse(operation.axes)))
    if kind is broadcast:
        return {axis: axis + len(target) - len(source) for axis in range(len(source))}
    if kind is reshape:
        return reshaping(source, target)
    if applies(operation, sum_):
        kept = [axis for axis in range(len(source)) if axis not in operation.axes]
        return {axis: position for position, axis in enumerate(kept)}
    assert isinstance(operation, IndexedOperation)
    spans = span_axes(operation.index)
    leading = len(target) - len(spans)
    arrays = [axis for axis, entry in enumerate(operation.index) if _is_array(entry)]
    if len(arrays) > 1 or leading > 1:
        raise Untracked
    return {axis: position for position, axis in enumerate(arrays + spans)}


def reshaping(source: Shape, target: Shape) -> Moves:
    """An axis survives if the same sizes lead up to it, from either end."""
    moves = {}
    for axis in range(len(source)):
        if (found := reshaped_axis(source, axis, target)) is not None:
            moves[axis] = found
        elif (found := reshaped_axis(source[::-1], len(source) - 1 - axis, target[::-1])) is not None:
            moves[axis] = len(target) - 1 - found
    return moves


def _is_array(entry: Span | Operand) -> bool:
    return isinstance(entry, Value) and bool(entry.type.shape)
