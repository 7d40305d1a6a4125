"""Computes single elements of the arrays in a kernel, on demand. This is what makes fusion free."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from llvmlite import ir

from ssagraph.ir import Operand, Operation, Shape, Span, Value, type_of
from ssagraph.ops.gathering import index_get
from ssagraph.ops.planning import pad
from ssagraph.ops.pointwise import Cast, Pointwise
from ssagraph.ops.reductions import Reduction
from ssagraph.ops.shapes import broadcast, iota, only_moves_ones, reshape, transpose
from ssagraph.ops.slicing import Index, slice_
from ssagraph.passes.costs import weight

from . import scalar
from .instructions import BIT, INT64, ZERO, Hints, counted_loop, item, larger, product, smaller
from .schedule import Schedule

Position = Sequence[Any]
_LIGHT = 16


class Elements:
    """`known` gives the LLVM value of each scalar, and the address of each array that is in memory.

    Any other array is computed from the operation that defines it.
    """

    def __init__(
        self,
        builder: ir.IRBuilder,
        known: Mapping[Value, ir.Value],
        schedule: Schedule | None = None,
        part: Sequence[ir.Value] = (),
    ) -> None:
        """`part` is the range of the split axis that this run of the kernel covers, if not all of it."""
        self.builder = builder
        self.known = known
        self.schedule = schedule or Schedule([])
        self.part = part
        self.hints = self.schedule.hints
        # The position in an innermost loop that stays clear of all padding.
        self._clear: Position = ()

    def scalar(self, x: Operand) -> ir.Value:
        return self.known[x] if isinstance(x, Value) else scalar.constant(x, type_of(x).dtype)

    def sizes(self, shape: Shape) -> list[ir.Value]:
        return [self.scalar(size) for size in shape]

    def extent(self, axis: int, size: ir.Value) -> tuple[ir.Value, ir.Value]:
        """Where the loop along an axis of the nest stops, and where it starts."""
        return (self.part[1], self.part[0]) if self.part and axis == self.schedule.split else (size, ZERO)

    @contextmanager
    def loops(self, shape: Shape, axes: Iterable[int]) -> Iterator[dict[int, ir.Value]]:
        """Nested loops along some axes of the nest, which has this shape. Gives each one's counter."""
        with ExitStack() as stack:
            yield {
                axis: ZERO
                if shape[axis] == 1
                else stack.enter_context(
                    counted_loop(self.builder, *self.extent(axis, self.scalar(shape[axis])), hints=self.hints)
                )
                for axis in axes
            }

    def for_each(self, shape: Shape, source: Operation, visit: Callable[[Position], None]) -> None:
        """Emit `visit` for each position, as scheduled. `source` is the operation whose operands it reads."""
        if self.schedule.is_flat:
            with counted_loop(
                self.builder, *self.extent(0, product(self.builder, self.sizes(shape))), hints=self.hints
            ) as step:
                last = max((axis for axis, size in enumerate(shape) if size != 1), default=0)
                return visit([step if axis == last else ZERO for axis in range(len(shape))])
        pads = [op for op in self._feeding(source) if op.kind is pad]
        if pads and all(op.args[1] == shape for op in pads):
            return self._for_each_padded(shape, pads, visit)
        with self.loops(shape, self.schedule.order) as counters:
            visit([counters[axis] for axis in range(len(shape))])

    def _for_each_padded(self, shape: Any, pads: list[Operation], visit: Callable[[Position], None]) -> None:
        """The positions that touch padding get a loop of their own, so that the others need no tests."""
        builder, last = self.builder, len(shape) - 1
        lows = [INT64(max(op.attrs["before"][axis] for op in pads)) for axis in range(len(shape))]
        highs = [
            INT64(min(op.attrs["before"][axis] + op.args[0].type.shape[axis] for op in pads))
            for axis in range(len(shape))
        ]
        with self.loops(shape, range(last)) as counters:
            row, is_clear = list(counters.values()), BIT(1)
            for step, low, high in zip(row, lows, highs, strict=False):
                is_inside = builder.and_(
                    builder.icmp_signed(">=", step, low), builder.icmp_signed("<", step, high)
                )
                is_clear = builder.and_(is_clear, is_inside)
            stop, start = self.extent(last, INT64(shape[last]))
            first = smaller(builder, larger(builder, start, lows[last]), stop)
            end = builder.select(is_clear, larger(builder, smaller(builder, stop, highs[last]), first), first)
            with counted_loop(builder, end, first) as column:
                self._clear = [*row, column]
                visit(self._clear)
            self._clear, skipped = (), builder.sub(end, first)
            with counted_loop(builder, builder.sub(stop, skipped), start, hints=Hints(vectors=0)) as edge:
                is_left = builder.icmp_signed("<", edge, first)
                visit([*row, builder.select(is_left, edge, builder.add(edge, skipped))])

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
        if kind is pad:
            return self._padded(operation, position, memo)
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

    def _padded(self, operation: Operation, position: Position, memo: dict[Any, Any]) -> ir.Value:
        """In the padding, the first element along that axis is read and then thrown away."""
        builder, x = self.builder, operation.args[0]
        is_inside, inner = BIT(1), []
        for axis, (step, start, size) in enumerate(
            zip(position, operation.attrs["before"], x.type.shape, strict=True)
        ):
            shifted = builder.sub(step, INT64(start), flags=["nsw"])
            if size != operation.args[1][axis] and not (self._clear and step is self._clear[axis]):
                fits = builder.icmp_unsigned("<", shifted, INT64(size))
                is_inside, shifted = builder.and_(is_inside, fits), builder.select(fits, shifted, ZERO)
            inner.append(shifted)
        filling = scalar.constant(pad.filling(x.type.dtype), x.type.dtype)
        return builder.select(is_inside, self._element(x, inner, x.type.dtype, memo), filling)

    def is_light(self, operation: Operation) -> bool:
        """Whether an element takes so little computing that memory sets the pace."""
        return sum(map(weight, self._feeding(operation))) <= _LIGHT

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


def align(shape: Shape, position: Position) -> Position:
    """The position in an array of this shape that broadcasts to `position`."""
    trailing = position[len(position) - len(shape) :] if shape else ()
    return [ZERO if size == 1 else step for size, step in zip(shape, trailing, strict=True)]
