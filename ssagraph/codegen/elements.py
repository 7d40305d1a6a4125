"""Computes single elements of the arrays in a kernel, on demand. This is what makes fusion free."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir

from ssagraph.analysis.costs import bound, volume
from ssagraph.analysis.windows import edge_of
from ssagraph.ir import Operand, Operation, Shape, Size, Span, Value, type_of
from ssagraph.ops.gathering import index_get
from ssagraph.ops.planning import inset
from ssagraph.ops.pointwise import Cast, Pointwise
from ssagraph.ops.reductions import Reduction
from ssagraph.ops.shapes import broadcast, iota, only_moves_ones, reshape, transpose
from ssagraph.ops.slicing import Index, slice_

from . import scalar
from .instructions import BIT, INT64, ZERO, Hints, item, larger, product, smaller, stack_slot
from .loops import Loops, Range
from .schedule import Schedule

Position = Sequence[Any]


class Elements:
    """`known` gives the LLVM value of each scalar, and the address of each array that is in memory.

    Any other array is computed from the operation that defines it.
    """

    def __init__(
        self,
        builder: ir.IRBuilder,
        known: Mapping[Value, ir.Value],
        schedule: Schedule | None = None,
        loops: Loops | None = None,
        parts: Mapping[int, Range] | None = None,
        scratch: ir.Value | None = None,
    ) -> None:
        """`parts` has the axes of the nest of which this run covers only a part.

        `scratch` is the address of an array like the result, for a kernel that needs one.
        """
        self.builder = builder
        self.known = known
        self.schedule = schedule or Schedule([])
        self.loops = loops or Loops(builder)
        self.scratch = scratch
        self.parts = dict(parts or {})
        self.hints = self.schedule.hints
        # The leading steps of the position, as far as they are known to be clear of the edges of every inset.
        self._clear: Position = ()

    def scalar(self, x: Operand) -> ir.Value:
        return self.known[x] if isinstance(x, Value) else scalar.constant(x, type_of(x).dtype)

    def sizes(self, shape: Shape) -> list[ir.Value]:
        return [self.scalar(size) for size in shape]

    def ranges(self, shape: Shape) -> list[Range]:
        return [Range(ZERO, self.scalar(size), bound(size, math.inf)) for size in shape]

    def extent(self, axis: int, size: Size) -> Range:
        """What the loop along an axis of the nest covers."""
        return self.parts.get(axis) or self.ranges((size,))[0]

    def flat_extent(self, shape: Shape) -> Range:
        """What the single loop of a flat nest covers."""
        whole = Range(ZERO, product(self.builder, self.sizes(shape)), volume(shape, math.inf))
        return self.parts.get(0, whole)

    @contextmanager
    def restricted(self, axis: int, part: Range) -> Iterator[None]:
        """Meanwhile, loops along this axis of the nest cover only a part of it."""
        before, self.parts = self.parts, self.parts | {axis: part}
        yield
        self.parts = before

    @contextmanager
    def nest(self, shape: Shape, axes: Sequence[int], **hints: int) -> Iterator[dict[int, ir.Value]]:
        """Nested loops along some axes of the nest, which has this shape. Gives each one's counter.

        Along each single axis the steps are taken in order.
        """
        ranges = [self.extent(axis, shape[axis]) for axis in axes]
        with self.loops.nest(ranges, self.hints._replace(**hints), in_order=False) as counters:
            yield dict(zip(axes, counters, strict=True))

    @contextmanager
    def positions(self, shape: Shape) -> Iterator[list[ir.Value]]:
        """Visit every position in a shape, in C order."""
        with self.loops.nest(self.ranges(shape), self.hints) as position:
            yield position

    def for_each(self, shape: Shape, source: Operation, visit: Callable[[Position], None]) -> None:
        """Emit `visit` for each position, as scheduled. `source` is the operation whose operands it reads."""
        if self.schedule.is_flat:
            with self.loops.nest([self.flat_extent(shape)], self.hints) as (step,):
                last = max((axis for axis, size in enumerate(shape) if size != 1), default=0)
                return visit([step if axis == last else ZERO for axis in range(len(shape))])
        if insets := self._insets(source):
            return self._for_each_framed(shape, insets, visit)
        with self.nest(shape, self.schedule.order) as counters:
            visit([counters[axis] for axis in range(len(shape))])

    def _for_each_framed(
        self, shape: Any, insets: list[Operation], visit: Callable[[Position], None]
    ) -> None:
        """The positions near the edges get loops of their own, so that the others need no tests."""
        builder, last = self.builder, len(shape) - 1
        lows, highs = [0] * len(shape), list(shape)
        for _, index, _ in (operation.args for operation in insets):
            edge = edge_of(shape, index)
            for axis, (start, size, _) in enumerate(index):
                if edge is None:
                    lows[axis], highs[axis] = max(lows[axis], start), min(highs[axis], start + size)
                elif axis == edge:
                    lows[axis], highs[axis] = (
                        (lows[axis], min(highs[axis], start))
                        if start
                        else (max(lows[axis], size), highs[axis])
                    )
        highs = list(map(max, lows, highs))
        with self.nest(shape, range(last)) as counters:
            row, is_clear = list(counters.values()), BIT(1)
            for step, low, high in zip(row, lows, highs, strict=False):
                is_clear = builder.and_(is_clear, _is_within(builder, step, low, high - low))
            start, stop, most = whole = self.extent(last, shape[last])
            with builder.if_else(is_clear) as (clear, near_edge):
                with clear:
                    self._clear = row
                    first, end = (
                        larger(builder, start, INT64(lows[last])),
                        smaller(builder, stop, INT64(highs[last])),
                    )
                    with self.loops.nest([Range(first, end, most)]) as (column,):
                        self._clear = [*row, column]
                        visit(self._clear)
                    self._clear, skipped = row, highs[last] - lows[last]
                    with self.loops.nest(self.ranges((shape[last] - skipped,)), Hints(vectors=0)) as (
                        edge_step,
                    ):
                        is_left = builder.icmp_signed("<", edge_step, INT64(lows[last]))
                        column = builder.select(is_left, edge_step, builder.add(edge_step, INT64(skipped)))
                        is_mine = builder.icmp_unsigned(
                            "<", builder.sub(column, start), builder.sub(stop, start)
                        )
                        with builder.if_then(is_mine):
                            visit([*row, column])
                    self._clear = ()
                with near_edge:
                    if (lows[:last], highs[:last]) != ([0] * last, list(shape[:last])):
                        with self.loops.nest([whole], Hints(vectors=1)) as (column,):
                            visit([*row, column])

    def at(self, x: Operand, position: Position, dtype: np.dtype[Any] | None = None) -> ir.Value:
        """One element of `x`, broadcast to the rank of `position` and cast to `dtype`."""
        return self._element(x, position, type_of(x).dtype if dtype is None else dtype, {})

    def compute(self, operation: Operation, position: Position) -> ir.Value:
        """One element of the result of `operation`."""
        return self._compute(operation, position, {})

    def address(self, x: Value, position: Position) -> ir.Value:
        """Where an element of a buffer, or of a view of one, lies."""
        base, offset = self.locate(x, position)
        return item(self.builder, base, offset, scalar.llvm_type(x.type.dtype))

    def locate(self, x: Value, position: Position) -> tuple[ir.Value, ir.Value]:
        """The buffer behind `x`, and the offset in it of one element."""
        if x in self.known:
            return self.known[x], self.flatten(x.type.shape, position)
        assert x.operation is not None
        base = x.operation.args[0]
        if x.operation.kind is reshape and base in self.known:
            return self.known[base], self.flatten(x.type.shape, position)
        return self.locate(base, self._through(x.operation, position))

    def select(self, index: Index, position: Position) -> list[ir.Value]:
        """The position in an array of the element at `position` in what `index` selects from it."""
        leading = len(position) - sum(isinstance(entry, Span) for entry in index)
        along_spans = iter(position[leading:])
        return [
            self._multiply_add(next(along_spans), self.scalar(entry.step), self.scalar(entry.start))
            if isinstance(entry, Span)
            else self.at(entry, position[:leading])
            for entry in index
        ]

    def flatten(self, shape: Shape, position: Position) -> ir.Value:
        offset = position[0] if position else ZERO
        for size, step in zip(shape[1:], position[1:], strict=True):
            offset = self._multiply_add(offset, self.scalar(size), step)
        return offset

    def _element(
        self, x: Operand, position: Position, dtype: np.dtype[Any], memo: dict[Any, Any]
    ) -> ir.Value:
        if not isinstance(x, Value):
            with np.errstate(all="ignore"):
                return scalar.constant(np.asarray(x).astype(dtype)[()], dtype)
        position = align(x.type.shape, position)
        key = (x, *map(id, position))
        if key not in memo:
            if x not in self.known:
                assert x.operation is not None
                element = self._compute(x.operation, position, memo)
            else:
                element = self.load(self.address(x, position), x.type.dtype) if position else self.known[x]
            memo[key] = element, position  # The position is kept so that its ids stay its own.
        return scalar.cast(self.builder, memo[key][0], x.type.dtype, dtype)

    def _compute(self, operation: Operation, position: Position, memo: dict[Any, Any]) -> ir.Value:
        kind, args, dtype = operation.kind, operation.args, operation.result.type.dtype
        if isinstance(kind, Pointwise):
            dtypes = kind.dtypes(*args)
            operands = [self._element(x, position, d, memo) for x, d in zip(args, dtypes, strict=False)]
            return scalar.apply(self.builder, kind.name, operands, dtypes)
        if isinstance(kind, Cast):
            return self._element(args[0], position, dtype, memo)
        if kind is inset:
            return self._inset(operation, position, memo)
        if isinstance(kind, Reduction):
            return self._unrolled(operation, position, memo)
        if kind is iota:
            return position[0]
        if kind is reshape and type_of(args[0]).shape and args[0] in self.known:
            offset = self.flatten(args[1], position)
            return self.load(item(self.builder, self.known[args[0]], offset, scalar.llvm_type(dtype)), dtype)
        return self._element(args[0], self._through(operation, position), dtype, memo)

    def _unrolled(self, reduction: Operation, position: Position, memo: dict[Any, Any]) -> ir.Value:
        """An element of a reduction over a few."""
        (x,), axes, dtype = reduction.args, reduction.attrs["axes"], reduction.result.type.dtype
        total = scalar.constant(reduction.kind.identity(dtype), dtype)
        for steps in itertools.product(*(map(INT64, range(x.type.shape[axis])) for axis in axes)):
            kept, reduced = iter(position), iter(steps)
            inner = [next(reduced if axis in axes else kept) for axis in range(x.type.rank)]
            operands = [total, self._element(x, inner, dtype, memo)]
            total = scalar.apply(self.builder, reduction.kind.ufunc.__name__, operands, (dtype,) * 3)
        return total

    def _inset(self, operation: Operation, position: Position, memo: dict[Any, Any]) -> ir.Value:
        builder, (x, index, value), dtype = self.builder, operation.args, operation.result.type.dtype
        clear = [axis for axis, step in enumerate(self._clear) if step is position[axis]]
        if (edge := edge_of(x.type.shape, index)) in clear:
            return self._element(x, position, dtype, memo)
        inner = [
            builder.sub(step, INT64(span.start), flags=["nsw"]) if span.start else step
            for step, span in zip(position, index, strict=True)
        ]
        tests = [
            _is_within(builder, position[axis], span.start, span.size)
            for axis, span in enumerate(index)
            if span.size != x.type.shape[axis] and (axis not in clear or edge is not None)
        ]
        if not tests:
            return self._element(value, inner, dtype, memo)
        chosen = stack_slot(builder, scalar.llvm_type(dtype))
        with builder.if_else(functools.reduce(builder.and_, tests)) as arms:
            for arm, source, place in zip(arms, (value, x), (inner, position), strict=True):
                with arm:
                    builder.store(self._element(source, place, dtype, dict(memo)), chosen)
        return builder.load(chosen, typ=scalar.llvm_type(dtype))

    def _insets(self, operation: Operation) -> list[Operation]:
        return [member for member in self._feeding(operation) if member.kind is inset]

    def _feeding(self, operation: Operation) -> list[Operation]:
        """`operation`, and all that are computed on demand for it."""
        found = [operation]
        for member in found:
            sources = [
                x.operation for x in dict.fromkeys(member.operands) if x not in self.known and x.operation
            ]
            found += [source for source in sources if source not in found]
        return found

    def load(self, address: ir.Value, dtype: np.dtype[Any]) -> ir.Value:
        element = self.builder.load(address, typ=scalar.llvm_type(dtype))
        # In the caller's memory any byte but 0 is true, and the count of a mask relies on its being 1.
        return scalar.cast(self.builder, element, np.dtype(np.uint8), dtype) if dtype.kind == "b" else element

    def _through(self, operation: Operation, position: Position) -> Position:
        """Where an element of a view or a gather comes from."""
        kind, shape = operation.kind, type_of(operation.args[0]).shape
        if kind in (slice_, index_get):
            return self.select(operation.args[1], position)
        if kind is broadcast:
            return align(shape, position)
        if kind is transpose:
            return [position[operation.attrs["axes"].index(axis)] for axis in range(len(shape))]
        assert kind is reshape
        return self._reshaped(operation.args[1], position, shape)

    def _reshaped(self, shape: Shape, position: Position, old_shape: Shape) -> Position:
        if only_moves_ones(old_shape, shape):
            steps = (step for size, step in zip(shape, position, strict=True) if size != 1)
            return [ZERO if size == 1 else next(steps) for size in old_shape]
        offset, backward = self.flatten(shape, position), []
        for size in self.sizes(old_shape[:0:-1]):
            backward.append(self.builder.urem(offset, size))
            offset = self.builder.udiv(offset, size)
        return [offset, *reversed(backward)]

    def _multiply_add(self, a: ir.Value, b: ir.Value, c: ir.Value) -> ir.Value:
        if getattr(b, "constant", None) != 1:
            a = self.builder.mul(a, b, flags=["nsw"])
        return a if getattr(c, "constant", None) == 0 else self.builder.add(a, c, flags=["nsw"])


def _is_within(builder: ir.IRBuilder, step: ir.Value, start: int, size: int) -> ir.Value:
    return builder.icmp_unsigned("<", builder.sub(step, INT64(start)), INT64(size))


def align(shape: Shape, position: Position) -> Position:
    """The position in an array of this shape that broadcasts to `position`."""
    trailing = position[len(position) - len(shape) :] if shape else ()
    return [ZERO if size == 1 else step for size, step in zip(shape, trailing, strict=True)]
