"""Sums of floats whose error does not grow with their length.

Terms are added in any order within a block, which is short. The blocks are added without losing their
rounding errors.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir

from ssagraph.analysis.costs import volume
from ssagraph.ir import Shape
from ssagraph.ops.summation import LEAF

from .elements import Elements, Position
from .instructions import stack_slot
from .loops import Range
from .scalar.storage import pack, unpack
from .scalar.summation import two_sum
from .scalar.values import REAL_TYPES, Complex, Real, select
from .schedule import SHORT

Term = Callable[[Position], ir.Value]
# Independent totals hide the latency of each addition.
VECTORS = 4
# The vectoriser spreads a block over partial sums, so each adds up about as few terms as a leaf of NumPy's
# pairwise sum. Costly doubles, and the terms of an outer axis, get fewer partial sums.
_BLOCK, SHORT_BLOCK = 512, 256


def blocked_axis(shape: Shape) -> int:
    """The axis of the terms that blocks are cut from. Short ones inside it are unrolled."""
    return next(axis for axis in range(len(shape)) if volume(shape[axis + 1 :], math.inf) <= SHORT)


def sum_in_registers(elements: Elements, dtype: np.dtype[Any], shape: Shape, term: Term) -> ir.Value:
    """The sum of `term` over all the positions in a shape."""
    builder, loops, ranges = elements.builder, elements.loops, elements.ranges(shape)
    axis = blocked_axis(shape)
    terms = _BLOCK if elements.schedule.is_light or np.finfo(dtype).bits < 64 else SHORT_BLOCK
    length = max(terms // max(int(volume(shape[axis + 1 :])), 1), 1)
    # With gaps, LLVM needs a scalar remainder. Of a multiple of the vectors it would take a whole round.
    length += elements.schedule.has_gaps

    def block_sum(row: Position, block: Sequence[Range]) -> ir.Value:
        partials = _variables(builder, dtype)
        with loops.nest(block, elements.hints._replace(vectors=VECTORS)) as rest:
            for partial, part in zip(partials, _parts(builder, term([*row, *rest]), dtype), strict=True):
                partial.store(_add(partial.load(), part))
        return _whole([partial.load() for partial in partials], dtype)

    if volume(shape, math.inf) <= 2 * LEAF or (axis == 0 and ranges[0].most <= length):
        return block_sum((), ranges)
    total = CompensatedSum(builder, dtype)
    with loops.nest(ranges[:axis]) as row, loops.blocks(ranges[axis], length) as block:
        total.add(block_sum(row, [block, *ranges[axis + 1 :]]))
    return total.value()


class CompensatedSum:
    """A running sum from zero, beside which its rounding errors are added up."""

    def __init__(self, builder: ir.IRBuilder, dtype: np.dtype[Any]) -> None:
        self._builder, self._dtype = builder, dtype
        # Millions of errors would themselves round in single precision.
        errors = _variables(builder, np.result_type(dtype, float))
        self._parts = list(zip(_variables(builder, dtype), errors, strict=True))

    def add(self, term: ir.Value) -> None:
        for (total, error), part in zip(self._parts, _parts(self._builder, term, self._dtype), strict=True):
            rounded, lost = two_sum(total.load(), part)
            total.store(rounded)
            error.store(error.load() + lost.resize(64))

    def value(self) -> ir.Value:
        parts = [total.load().resize(64) + _or_zero(error.load()) for total, error in self._parts]
        return _whole(parts, self._dtype)


def add(builder: ir.IRBuilder, dtype: np.dtype[Any], a: ir.Value, b: ir.Value) -> ir.Value:
    """An addition that may be reordered with others."""
    return _whole(list(map(_add, _parts(builder, a, dtype), _parts(builder, b, dtype))), dtype)


def carry(elements: Elements, dtype: np.dtype[Any], total: ir.Value, partial: ir.Value) -> None:
    """Move the sum at one address into the total at another. What does not fit there stays behind."""
    builder = elements.builder
    operands = (_parts(builder, elements.load(address, dtype), dtype) for address in (total, partial))
    sums = list(map(two_sum, *operands))
    builder.store(_whole([rounded for rounded, _ in sums], dtype), total)
    builder.store(_whole([_or_zero(lost) for _, lost in sums], dtype), partial)


def _add(a: Real, b: Real) -> Real:
    return a.holding(a.builder.fadd(a.llvm, b.llvm, flags=["reassoc"]))


def _or_zero(error: Real) -> Real:
    """Beside an infinite sum the error is NaN."""
    return select(~error.isnan(), error, 0)


def _parts(builder: ir.IRBuilder, element: ir.Value, dtype: np.dtype[Any]) -> list[Real]:
    x: Any = unpack(builder, element, dtype)
    return [x.real, x.imag] if isinstance(x, Complex) else [x]


def _whole(parts: Sequence[Real], dtype: np.dtype[Any]) -> ir.Value:
    return pack(Complex(*parts) if dtype.kind == "c" else parts[0], dtype)


def _variables(builder: ir.IRBuilder, dtype: np.dtype[Any]) -> list[_Variable]:
    """One for each part of an element."""
    return [_Variable(builder, max(np.finfo(dtype).bits, 32)) for _ in range(1 + (dtype.kind == "c"))]


class _Variable:
    """A real number of so many bits, at first zero."""

    def __init__(self, builder: ir.IRBuilder, width: int) -> None:
        self._builder, self._type = builder, REAL_TYPES[width]
        self._slot = stack_slot(builder, self._type, self._type(0))

    def load(self) -> Real:
        return Real(self._builder, self._builder.load(self._slot, typ=self._type))

    def store(self, x: Real) -> None:
        self._builder.store(x.llvm, self._slot)
