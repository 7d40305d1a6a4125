"""Loop nests for reductions. The innermost axes are reduced in registers, and the others in the result."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir

from ssagraph.ir import Operation, Shape, Size, Type
from ssagraph.ops.reductions import Extreme, sum_
from ssagraph.ops.shapes import static_size
from ssagraph.passes.costs import bound, volume

from . import scalar
from .elements import Elements, Position
from .instructions import INT64, ZERO, counted_loop, declare, loop_nest, smaller, stack_slot
from .schedule import SHORT

# The vectoriser spreads a block over 16 or more partial sums, so each adds up about as few terms as a
# leaf of NumPy's pairwise sum.
BLOCK = 512
_JAMMED = 4
# Independent totals hide the latency of each addition.
_CHAINS = 4

Counters = dict[int, ir.Value]
Term = Callable[[Position], ir.Value]


def emit_reduction(elements: Elements, root: Operation) -> None:
    builder, x, result, axes = elements.builder, root.args[0], root.result, root.attrs["axes"]
    shape, dtype, order = x.type.shape, x.type.dtype, elements.schedule.order
    kept = [axis for axis in order if axis not in axes]
    depth = order.index(kept[-1]) + 1 if kept else 0
    outer, inner = order[:depth], order[depth:]
    identity = scalar.constant(root.kind.identity(dtype), dtype)

    def address(counters: Counters) -> ir.Value:
        return elements.address(result, [counters[axis] for axis in sorted(kept)])

    def reduced(counters: Counters) -> ir.Value:
        def term(steps: Position) -> ir.Value:
            position = counters | dict(zip(inner, steps, strict=True))
            return elements.at(x, [position[axis] for axis in range(len(shape))])

        terms = Type(dtype, tuple(shape[axis] for axis in inner))
        if not inner:
            return term(())
        if root.kind is sum_ and dtype.kind in "fc" and dtype != np.float16:
            return _float_sum(elements, terms, term)
        return _fold(elements, root, terms.shape, identity, term)

    def accumulate(*rows: Counters) -> None:
        term = functools.reduce(functools.partial(_combine, builder, root), map(reduced, rows))
        target = address(rows[0])
        builder.store(_combine(builder, root, builder.load(target, typ=term.type), term), target)

    if all(shape[axis] == 1 for axis in outer if axis in axes):
        with elements.loops(shape, outer) as counters:
            builder.store(reduced(counters), address(counters))
        return
    with elements.loops(shape, kept) as counters:
        builder.store(identity, address(counters))
    *around, down, across = outer
    if (
        inner
        or down in kept
        or min(bound(shape[across]), 2 * bound(shape[down])) < 32
        or not elements.is_light(root)
    ):
        with elements.loops(shape, outer) as counters:
            return accumulate(counters)
    # Several rows at once spare most of the loads and stores of the result.
    count = elements.scalar(shape[down])
    jammed = builder.and_(count, INT64(-_JAMMED))
    with elements.loops(shape, around) as counters:
        for stop, start, step in ((jammed, ZERO, _JAMMED), (count, jammed, 1))[
            : 1 if _divides(shape[down]) else 2
        ]:
            with counted_loop(builder, stop, start, step) as row, elements.loops(shape, [across]) as column:
                rows = [builder.add(row, INT64(k), flags=["nsw"]) for k in range(step)]
                accumulate(*(counters | column | {down: one} for one in rows))


def _divides(size: Size) -> bool:
    return isinstance(size, int) and size % _JAMMED == 0


def _combine(builder: ir.IRBuilder, root: Operation, a: ir.Value, b: ir.Value) -> ir.Value:
    name, dtype = root.kind.ufunc.__name__, root.result.type.dtype
    if isinstance(root.kind, Extreme) and dtype in (np.float32, np.float64):
        # LLVM knows this intrinsic as a reduction, and it passes on NaNs as NumPy does.
        intrinsic = declare(builder.module, f"llvm.{name}.f{8 * dtype.itemsize}", a.type, a.type, a.type)
        return builder.call(intrinsic, [a, b])
    if root.kind is sum_ and dtype in (np.float32, np.float64):
        return builder.fadd(a, b, flags=["reassoc"])
    return scalar.apply(builder, name, [a, b], (dtype,) * 3)


def _fold(elements: Elements, root: Operation, shape: Shape, identity: ir.Value, term: Term) -> ir.Value:
    builder = elements.builder
    total = stack_slot(builder, identity.type, identity)
    with loop_nest(
        builder, elements.sizes(shape), hints=elements.hints._replace(vectors=_CHAINS)
    ) as position:
        builder.store(_combine(builder, root, builder.load(total, typ=identity.type), term(position)), total)
    return builder.load(total, typ=identity.type)


def _float_sum(elements: Elements, terms: Type, term: Term) -> ir.Value:
    """Sums blocks in any order, and adds up the blocks without losing their rounding errors."""
    builder, sizes = elements.builder, elements.sizes(terms.shape)
    if static_size(terms, unknown=BLOCK + 1) <= BLOCK:
        total = _Sums(builder, terms.dtype)
        with loop_nest(builder, sizes, hints=elements.hints._replace(vectors=_CHAINS)) as position:
            total.add(term(position))
        return total.value()
    # Short rows make millions of blocks, whose errors would themselves round in single precision.
    total, error = _Sums(builder, terms.dtype), _Sums(builder, np.result_type(terms.dtype, np.float64))
    # Blocks are cut from the axis that fills the vectors. Short ones inside it are unrolled.
    axis = next(axis for axis in range(terms.rank) if volume(terms.shape[axis + 1 :]) <= SHORT)
    with loop_nest(builder, sizes[:axis]) as row, counted_loop(builder, sizes[axis], step=BLOCK) as start:
        block = _Sums(builder, terms.dtype)
        stop = smaller(builder, builder.add(start, INT64(BLOCK)), sizes[axis])
        with (
            counted_loop(builder, stop, start, hints=elements.hints._replace(vectors=_CHAINS)) as column,
            loop_nest(builder, sizes[axis + 1 :]) as rest,
        ):
            block.add(term([*row, column, *rest]))
        sums = [_two_sum(builder, a, b) for a, b in zip(total.parts(), block.parts(), strict=True)]
        total.store([rounded for rounded, _ in sums])
        error.store(
            [
                builder.fadd(e, builder.fpext(lost, e.type))
                for e, (_, lost) in zip(error.parts(), sums, strict=True)
            ]
        )
    # Beside an infinite sum the error is NaN.
    total.store(
        [
            builder.select(builder.fcmp_ordered("==", e, e), builder.fadd(t, builder.fptrunc(e, t.type)), t)
            for t, e in zip(total.parts(), error.parts(), strict=True)
        ]
    )
    return total.value()


def _two_sum(builder: ir.IRBuilder, a: ir.Value, b: ir.Value) -> tuple[ir.Value, ir.Value]:
    """`a + b` rounded, and exactly what the rounding lost (Knuth)."""
    total = builder.fadd(a, b)
    from_b = builder.fsub(total, a)
    return total, builder.fadd(builder.fsub(a, builder.fsub(total, from_b)), builder.fsub(b, from_b))


class _Sums:
    """A running sum from zero: one real number, or the two parts of a complex one."""

    def __init__(self, builder: ir.IRBuilder, dtype: np.dtype[Any]) -> None:
        self._builder = builder
        self._dtype = dtype
        self._part = np.finfo(dtype).dtype
        zero = scalar.constant(0, self._part)
        self._slots = [
            stack_slot(builder, zero.type, zero) for _ in range(dtype.itemsize // self._part.itemsize)
        ]

    def parts(self) -> list[ir.Value]:
        return [self._builder.load(slot, typ=scalar.llvm_type(self._part)) for slot in self._slots]

    def store(self, parts: Sequence[ir.Value]) -> None:
        for part, slot in zip(parts, self._slots, strict=True):
            self._builder.store(part, slot)

    def add(self, term: ir.Value) -> None:
        builder = self._builder
        terms = [builder.extract_value(term, k) for k in (0, 1)] if self._dtype.kind == "c" else [term]
        self.store([builder.fadd(a, b, flags=["reassoc"]) for a, b in zip(self.parts(), terms, strict=True)])

    def value(self) -> ir.Value:
        if self._dtype.kind != "c":
            return self.parts()[0]
        return scalar.apply(self._builder, "complex", self.parts(), (self._part, self._part, self._dtype))
