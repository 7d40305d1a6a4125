"""Computes single elements of arrays. A view is a map of subscripts, and a fused operand is an expression."""

from __future__ import annotations

import itertools
from collections.abc import Iterable

from ssagraph.analysis.nests.bounds import at_most
from ssagraph.ir import INT, Operand, Operation, Span, Value, type_of
from ssagraph.ir.nests import BOOL, INT64, ZERO, Buffer, DType, Index, Scalar, Storage
from ssagraph.loops.building.arithmetic import constant
from ssagraph.loops.building.builder import Builder, Place
from ssagraph.ops import slicing
from ssagraph.ops.definition import ArrayOperation, IndexedOperation, applies
from ssagraph.ops.elementwise import where
from ssagraph.ops.pointwise import CastOperation, Pointwise
from ssagraph.ops.reductions import Reduction, ReductionOperation
from ssagraph.ops.shapes import broadcast, iota, only_moves_ones, reshape, transpose

Position = tuple[Index, ...]


class Elements:
    """An array with no storage is computed from the operation that defines it."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.scalars: dict[Value, Scalar] = {}
        self.storages: dict[Value, Storage] = {}
        # How many of the program's own loops are around what is being lowered.
        self.depth = 0

    def scalar(self, x: Operand) -> Scalar:
        return self.scalars[x] if isinstance(x, Value) else constant(x, type_of(x).dtype)

    def index(self, x: Operand) -> Index:
        found = self.scalar(x)
        assert isinstance(found, Index)
        return found

    def indices(self, xs: Iterable[Operand]) -> Position:
        return tuple(map(self.index, xs))

    def buffer(self, x: Value) -> Buffer:
        return Buffer(self.storages[x], x.type.dtype, self.indices(x.type.shape))

    def at(self, x: Operand, position: Position, dtype: DType | None = None) -> Scalar:
        """One element of `x`, broadcast to the rank of `position` and cast to `dtype`."""
        return _Expression(self).element(x, position, dtype or type_of(x).dtype)

    def compute(self, operation: Operation, position: Position) -> Scalar:
        """One element of the result of `operation`."""
        return _Expression(self).compute(operation, position)

    def locate(self, x: Value, position: Position) -> Place:
        """Where an element of a buffer, or of a view of one, lies."""
        if x in self.storages:
            return self.buffer(x), position
        assert isinstance(x.operation, ArrayOperation)
        return self.reshaped_place(x.operation, position) or self.locate(
            x.operation.array, self.source(x.operation, position)
        )

    def reshaped_place(self, view: ArrayOperation, position: Position) -> Place | None:
        """A buffer under another shape, if that is what the view is."""
        if not applies(view, reshape) or view.array not in self.storages:
            return None
        if only_moves_ones(view.array.type.shape, view.shape):
            return None
        return self.reshaped(view), position

    def reshaped(self, view: ArrayOperation) -> Buffer:
        """The buffer that a reshape sees."""
        old = self.buffer(view.array)
        new = old._replace(shape=self.indices(view.result.type.shape))
        old.storage.may_be_smaller |= self.depth > 0 and not at_most(new.size, old.size)
        return new

    def select(self, index: slicing.Index, position: Position) -> Position:
        """The position in an array of the element at `position` in what `index` selects from it."""
        leading = len(position) - sum(isinstance(entry, Span) for entry in index)
        steps, selected = iter(position[leading:]), []
        for entry in index:
            if isinstance(entry, Span):
                selected.append(next(steps) * self.index(entry.step) + self.index(entry.start))
            else:
                step = self.at(entry, position[:leading], INT64)
                assert isinstance(step, Index)
                selected.append(step)
        return tuple(selected)

    def source(self, view: ArrayOperation, position: Position) -> Position:
        """Where an element of a view or a gather comes from."""
        shape = type_of(view.array).shape
        if isinstance(view, IndexedOperation):
            return self.select(view.index, position)
        if applies(view, broadcast):
            return align(shape, position)
        if applies(view, transpose):
            return tuple(position[view.axes.index(axis)] for axis in range(len(shape)))
        new_shape = view.result.type.shape
        if only_moves_ones(shape, new_shape):
            steps = (step for size, step in zip(new_shape, position, strict=True) if size != 1)
            return tuple(ZERO if size == 1 else next(steps) for size in shape)
        offset, backward = Buffer(Storage(), INT64, self.indices(new_shape)).offset(position), []
        for size in self.indices(shape[:0:-1]):
            backward.append(self.builder.integer("remainder", offset, size))
            offset = self.builder.integer("floor_divide", offset, size)
        return offset, *reversed(backward)


class _Expression:
    """One element, in which each operand is visited once for each position."""

    def __init__(self, elements: Elements) -> None:
        self._elements, self._builder = elements, elements.builder
        self._known: dict[tuple[Value, Position], Scalar] = {}

    def element(self, x: Operand, position: Position, dtype: DType) -> Scalar:
        if not isinstance(x, Value):
            return constant(x, dtype)
        elements, position = self._elements, align(x.type.shape, position)
        if x in elements.scalars:
            return self._builder.cast(elements.scalars[x], dtype)
        if (x, position) not in self._known:
            if x in elements.storages:
                self._known[x, position] = self._builder.load(elements.buffer(x), position)
            else:
                assert x.operation is not None
                self._known[x, position] = self.compute(x.operation, position)
        return self._builder.cast(self._known[x, position], dtype)

    def compute(self, operation: Operation, position: Position) -> Scalar:
        kind, type_ = operation.kind, operation.result.type
        if isinstance(kind, Pointwise):
            *dtypes, _ = kind.dtypes(*operation.args)
            dtypes[0] = BOOL if kind is where else dtypes[0]
            operands = [self.element(x, position, d) for x, d in zip(operation.args, dtypes, strict=True)]
            return self._builder.compute(kind.name, *operands, dtype=type_.dtype, may_wrap=type_ != INT)
        if isinstance(operation, CastOperation):
            return self.element(operation.x, position, type_.dtype)
        if isinstance(operation, ReductionOperation):
            return self._written_out(operation, position)
        if kind is iota:
            return position[0]
        assert isinstance(operation, ArrayOperation)
        if place := self._elements.reshaped_place(operation, position):
            return self._builder.load(*place)
        return self.element(operation.array, self._elements.source(operation, position), type_.dtype)

    def _written_out(self, reduction: ReductionOperation, position: Position) -> Scalar:
        """An element of a reduction over a few."""
        kind, x, dtype = reduction.kind, reduction.array, reduction.result.type.dtype
        assert isinstance(kind, Reduction)
        total = constant(kind.identity(dtype), dtype)
        for steps in itertools.product(*(range(x.type.shape[axis]) for axis in reduction.axes)):
            kept, reduced = iter(position), map(Index.of, steps)
            inner = tuple(next(reduced if axis in reduction.axes else kept) for axis in range(x.type.rank))
            total = self._builder.compute(
                kind.ufunc.__name__, total, self.element(x, inner, dtype), may_wrap=True
            )
        return total


def align(shape: tuple[Operand, ...], position: Position) -> Position:
    """The position in an array of this shape that broadcasts to `position`."""
    trailing = position[len(position) - len(shape) :] if shape else ()
    return tuple([ZERO if size == 1 else step for size, step in zip(shape, trailing, strict=True)])
