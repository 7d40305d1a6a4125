"""Loop nests for reductions. The innermost axes are reduced in registers, and the others in the result.

A long sum of floats along those others adds blocks of rows into a scratch array like the result, and carries
each block from there into the result.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np
from llvmlite import ir

from ssagraph.analysis.costs import bound, volume
from ssagraph.ir import Operation, Shape
from ssagraph.ops.reductions import Extreme, sum_
from ssagraph.ops.summation import LEAF

from . import scalar, sums
from .elements import Elements, Position
from .instructions import BIT, INT64, Hints, declare, item, product, stack_slot
from .loops import Range
from .schedule import SHORT, Schedule

_JAMMED = 4
# Fewer steps than this do not fill the vectors.
_WIDE = 32

Counters = dict[int, ir.Value]


def emit_reduction(elements: Elements, root: Operation) -> None:
    _Reduction(elements, root).emit()


def needs_scratch(root: Operation, schedule: Schedule) -> bool:
    return root.kind is sum_ and _Layout(root, schedule).block is not None


class _Layout:
    """The roles of the axes in the nest of a reduction. Each list is in the order of the loops."""

    def __init__(self, root: Operation, schedule: Schedule) -> None:
        shape, order, axes = root.args[0].type.shape, schedule.order, root.attrs["axes"]
        self.kept = [axis for axis in order if axis not in axes]
        depth = order.index(self.kept[-1]) + 1 if self.kept else 0
        self.outer, self.inner = order[:depth], order[depth:]
        # Each step along these reads and writes the result.
        self.rows = [axis for axis in self.outer if axis in axes and shape[axis] != 1]
        self.is_float_sum = root.kind is sum_ and root.result.type.dtype.kind in "fc"
        # Several rows at once spare most of the loads and stores of the result.
        self.is_jammed = (
            not self.inner
            and schedule.is_light
            and self.rows[-1:] == self.outer[-2:-1] != []
            and min(bound(shape[self.outer[-1]]), 2 * bound(shape[self.rows[-1]])) >= _WIDE
        )
        # The axis that is cut into blocks, and their length.
        self.block = self._block(shape) if self.is_float_sum and self.rows else None

    def _block(self, shape: Shape) -> tuple[int, int] | None:
        sizes = tuple(shape[axis] for axis in self.rows)
        place = sums.blocked_axis(sizes)
        axis = self.rows[place]
        inside = [shape[other] for other in (*self.outer[self.outer.index(axis) + 1 :], *self.inner)]
        if volume(inside, math.inf) <= SHORT and bound(shape[axis]) >= _WIDE:
            terms = sums.SHORT_BLOCK
        else:
            terms = _JAMMED * LEAF if self.is_jammed else LEAF
        length = max(terms // max(int(volume(sizes[place + 1 :])), 1), 1)
        return (axis, length) if volume(sizes, math.inf) > max(terms, 2 * LEAF) else None


class _Reduction:
    def __init__(self, elements: Elements, root: Operation) -> None:
        self._elements, self._builder, self._root = elements, elements.builder, root
        self._layout = _Layout(root, elements.schedule)
        self._shape, self._dtype = root.args[0].type.shape, root.result.type.dtype
        self._identity = scalar.constant(root.kind.identity(self._dtype), self._dtype)
        self._result = elements.known[root.result]

    def emit(self) -> None:
        elements, layout = self._elements, self._layout
        if not layout.rows:
            with elements.nest(self._shape, layout.outer) as counters:
                self._builder.store(self._inner_total(counters), self._address(self._result, counters))
            return
        across = layout.outer[-1]
        with elements.loops.strips(elements.extent(across, self._shape[across])) as strip:
            with elements.restricted(across, strip):
                self._clear(self._result)
                if layout.block is None:
                    self._accumulate(self._result, {}, layout.outer)
                else:
                    self._accumulate_in_blocks(*layout.block)

    def _accumulate_in_blocks(self, axis: int, length: int) -> None:
        elements, builder, shape, layout = self._elements, self._builder, self._shape, self._layout
        depth, rows = layout.outer.index(axis), [shape[axis] for axis in layout.rows]
        around, within = layout.outer[:depth], layout.outer[depth:]
        # Open sizes may turn out to make a single block, which goes straight into the result.
        is_long = BIT(1)
        if not all(isinstance(size, int) for size in rows):
            is_long = builder.icmp_signed(">", product(builder, elements.sizes(tuple(rows))), INT64(length))
        partials = builder.select(is_long, elements.scratch, self._result)
        with builder.if_then(is_long):
            self._clear(partials)
        with (
            elements.nest(shape, around) as counters,
            elements.loops.blocks(elements.extent(axis, shape[axis]), length, Hints(unrolled=0)) as block,
        ):
            with elements.restricted(axis, block):
                self._accumulate(partials, counters, within)
            across = [other for other in within if other in layout.kept]
            with builder.if_then(is_long), elements.nest(shape, across, vectors=1) as rest:
                addresses = (
                    self._address(base, counters | rest) for base in (self._result, elements.scratch)
                )
                sums.carry(elements, self._dtype, *addresses)

    def _clear(self, totals: ir.Value) -> None:
        with self._elements.nest(self._shape, self._layout.kept) as counters:
            self._builder.store(self._identity, self._address(totals, counters))

    def _accumulate(self, totals: ir.Value, given: Counters, axes: Sequence[int]) -> None:
        """Combine into `totals` the terms along the last of the outer axes."""
        elements, builder, shape = self._elements, self._builder, self._shape

        def combine(*rows: Counters) -> None:
            term = functools.reduce(self._combined, map(self._inner_total, rows))
            target = self._address(totals, rows[0])
            builder.store(self._combined(builder.load(target, typ=term.type), term), target)

        if not self._layout.is_jammed:
            with elements.nest(shape, axes) as counters:
                return combine(given | counters)
        *around, down, across = axes
        start, stop, most = whole = elements.extent(down, shape[down])
        parts = [(whole, _JAMMED)]
        if not isinstance(shape[down], int) or shape[down] % _JAMMED:
            jammed = builder.sub(stop, builder.and_(builder.sub(stop, start), INT64(_JAMMED - 1)))
            parts = [(Range(start, jammed, most), _JAMMED), (Range(jammed, stop, _JAMMED), 1)]
        with elements.nest(shape, around) as counters:
            for part, step in parts:
                with (
                    elements.loops.loop(part, step, Hints(unrolled=0)) as row,
                    elements.nest(shape, [across]) as column,
                ):
                    rows = [builder.add(row, INT64(k), flags=["nsw"]) for k in range(step)]
                    combine(*(given | counters | column | {down: one} for one in rows))

    def _inner_total(self, counters: Counters) -> ir.Value:
        """The reduction over the inner axes, at one position along the outer."""
        elements, builder, inner = self._elements, self._builder, self._layout.inner
        shape = tuple(self._shape[axis] for axis in inner)

        def term(steps: Position) -> ir.Value:
            position = counters | dict(zip(inner, steps, strict=True))
            return elements.at(self._root.args[0], [position[axis] for axis in sorted(position)])

        if not inner:
            return term(())
        if self._layout.is_float_sum:
            return sums.sum_in_registers(elements, self._dtype, shape, term)
        type_, hints = self._identity.type, elements.hints._replace(vectors=sums.VECTORS)
        total = stack_slot(builder, type_, self._identity)
        with elements.loops.nest(elements.ranges(shape), hints) as position:
            builder.store(self._combined(builder.load(total, typ=type_), term(position)), total)
        return builder.load(total, typ=type_)

    def _address(self, totals: ir.Value, counters: Counters) -> ir.Value:
        position = [counters[axis] for axis in sorted(self._layout.kept)]
        offset = self._elements.flatten(self._root.result.type.shape, position)
        return item(self._builder, totals, offset, self._identity.type)

    def _combined(self, a: ir.Value, b: ir.Value) -> ir.Value:
        builder, kind, dtype = self._builder, self._root.kind, self._dtype
        name = kind.ufunc.__name__
        if isinstance(kind, Extreme) and dtype in (np.float32, np.float64):
            # LLVM knows this intrinsic as a reduction, and it passes on NaNs as NumPy does.
            intrinsic = declare(builder.module, f"llvm.{name}.f{8 * dtype.itemsize}", a.type, a.type, a.type)
            return builder.call(intrinsic, [a, b])
        if self._layout.is_float_sum:
            return sums.add(builder, dtype, a, b)
        return scalar.apply(builder, name, [a, b], (dtype,) * 3)
