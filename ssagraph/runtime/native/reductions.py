"""Loop nests for reductions. Axes at the end are reduced in registers, and the others in the result."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir

from ssagraph.ir import Operation, Shape, Type
from ssagraph.ops.reductions import Extreme, sum_
from ssagraph.ops.shapes import static_size

from . import scalar
from .elements import Elements, Position
from .instructions import INT64, counted_loop, declare, loop_nest, stack_slot

# The vectoriser spreads a block over 16 or more partial sums, so each adds up about as few terms as a
# leaf of NumPy's pairwise sum.
BLOCK = 512

Term = Callable[[Position], ir.Value]


def emit_reduction(elements: Elements, root: Operation) -> None:
    builder, x, result, axes = elements.builder, root.args[0], root.result, root.attrs["axes"]
    shape, dtype = x.type.shape, x.type.dtype
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    split = kept[-1] + 1 if kept else 0
    in_memory = len(kept) < split
    identity = scalar.constant(root.kind.identity(dtype), dtype)
    if in_memory:
        with loop_nest(builder, elements.sizes(result.type.shape)) as position:
            builder.store(identity, elements.address(result, position))
    with loop_nest(builder, elements.sizes(shape[:split])) as outer:

        def term(inner: Position) -> ir.Value:
            return elements.at(x, [*outer, *inner])

        if split == len(shape):
            reduced = term(())
        elif root.kind is sum_ and dtype.kind in "fc" and dtype != np.float16:
            reduced = _float_sum(elements, Type(dtype, shape[split:]), term)
        else:
            reduced = _fold(elements, root, shape[split:], identity, term)
        address = elements.address(result, [outer[axis] for axis in kept])
        if in_memory:
            reduced = _combine(builder, root, builder.load(address, typ=reduced.type), reduced)
        builder.store(reduced, address)


def _combine(builder: ir.IRBuilder, root: Operation, a: ir.Value, b: ir.Value) -> ir.Value:
    name, dtype = root.kind.ufunc.__name__, root.result.type.dtype
    if isinstance(root.kind, Extreme) and dtype in (np.float32, np.float64):
        # LLVM knows this intrinsic as a reduction, and it passes on NaNs as NumPy does.
        intrinsic = declare(builder.module, f"llvm.{name}.f{8 * dtype.itemsize}", a.type, a.type, a.type)
        return builder.call(intrinsic, [a, b])
    return scalar.apply(builder, name, [a, b], (dtype,) * 3)


def _fold(elements: Elements, root: Operation, shape: Shape, identity: ir.Value, term: Term) -> ir.Value:
    builder = elements.builder
    total = stack_slot(builder, identity.type, identity)
    with loop_nest(builder, elements.sizes(shape)) as position:
        builder.store(_combine(builder, root, builder.load(total, typ=identity.type), term(position)), total)
    return builder.load(total, typ=identity.type)


def _float_sum(elements: Elements, terms: Type, term: Term) -> ir.Value:
    """Sums blocks in any order, and adds up the blocks without losing their rounding errors."""
    builder, sizes = elements.builder, elements.sizes(terms.shape)
    if static_size(terms, unknown=BLOCK + 1) <= BLOCK:
        total = _Sums(builder, terms.dtype)
        with loop_nest(builder, sizes) as position:
            total.add(term(position))
        return total.value()
    # Short rows make millions of blocks, whose errors would themselves round in single precision.
    total, error = _Sums(builder, terms.dtype), _Sums(builder, np.result_type(terms.dtype, np.float64))
    with loop_nest(builder, sizes[:-1]) as row, counted_loop(builder, sizes[-1], step=BLOCK) as start:
        block = _Sums(builder, terms.dtype)
        end = builder.add(start, INT64(BLOCK))
        stop = builder.select(builder.icmp_signed("<", end, sizes[-1]), end, sizes[-1])
        with counted_loop(builder, stop, start) as column:
            block.add(term([*row, column]))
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
