"""A product of real matrices that fit in the cache, for processors that load and store under masks.

For one so small, BLAS takes about as long to pack both operands and clear the result as to multiply. Here a
tile of the result stays in registers, the left operand is read where it lies, and only a panel of the right
one is copied, to the stack.
"""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

from ssagraph.codegen import llvm_ir as ir
from ssagraph.ir.nests import DType
from ssagraph.loops.machine import Machine

from . import scalar
from .instructions import (
    INT32,
    INT64,
    ONE,
    POINTER,
    ZERO,
    counted_loop,
    declare,
    export,
    item,
    larger,
    smaller,
    stack_slot,
)
from .scalar.vectors import filled, insert_lane, masked

# A panel stays in the nearest cache.
_PANEL_BYTES = 16 << 10
# Of a tile. Each row takes a register for its address.
_MOST_ROWS, _MOST_VECTORS = 8, 4


class Matrix(NamedTuple):
    corner: ir.Value
    # In elements.
    down: ir.Value
    across: ir.Value

    def address(self, builder: ir.IRBuilder, row: ir.Value, column: ir.Value, dtype: DType) -> ir.Value:
        offset = builder.add(builder.mul(row, self.down), builder.mul(column, self.across))
        return builder.gep(self.corner, [offset], source_etype=scalar.llvm_type(dtype))


class Tile(NamedTuple):
    rows: int
    vectors: int
    lanes: int

    @staticmethod
    def suiting(rows: float, columns: float, dtype: DType, machine: Machine) -> Tile:
        """For a result of about this shape. It fills at most half of the registers."""
        lanes = machine.vector_bytes // dtype.itemsize
        vectors = max(math.ceil(min(columns / lanes, _MOST_VECTORS)), 1)
        return Tile(max(int(min(rows, machine.registers // (2 * vectors), _MOST_ROWS)), 1), vectors, lanes)


def small_product(module: ir.Module, dtype: DType, tile: Tile) -> ir.Function:
    """The function of two matrices, the address of the result, and the rows, terms and columns."""
    name = f"product.{dtype}.{tile.rows}x{tile.vectors}"
    if function := module.function(name):
        return function
    builder = export(
        module, name, ir.VoidType(), [*[POINTER, INT64, INT64] * 2, POINTER, INT64, INT64, INT64]
    )
    _Emitter(builder, dtype, tile).emit()
    return builder.function


class _Emitter:
    """Where a tile or a panel overhangs its matrix, it repeats the last row or column."""

    def __init__(self, builder: ir.IRBuilder, dtype: DType, tile: Tile) -> None:
        self._builder, self._dtype, self._tile = builder, dtype, tile
        args = builder.function.args
        self._a, self._b, self._result = Matrix(*args[:3]), Matrix(*args[3:6]), Matrix(args[6], args[9], ONE)
        self._rows, self._terms, self._columns = args[7:]
        self._element, self._vector = scalar.llvm_type(dtype), scalar.llvm_type(dtype, tile.lanes)
        self._depth = _PANEL_BYTES // (tile.vectors * tile.lanes * dtype.itemsize)
        self._panel = stack_slot(builder, ir.ArrayType(self._vector, self._depth * tile.vectors))

    def emit(self) -> None:
        builder, (rows, vectors, lanes) = self._builder, self._tile
        builder.function.attributes.add("noinline")
        with (
            # With no terms there is still one panel, which clears the result.
            counted_loop(builder, larger(builder, self._terms, ONE), step=self._depth) as first,
            counted_loop(builder, self._columns, step=vectors * lanes) as left,
        ):
            depth = smaller(builder, builder.sub(self._terms, first), INT64(self._depth))
            self._pack(first, depth, left)
            with counted_loop(builder, self._rows, step=rows) as top:
                self._add_tile(first, depth, top, left)
        builder.ret_void()

    def _pack(self, first: ir.Value, depth: ir.Value, left: ir.Value) -> None:
        builder, dtype, lanes = self._builder, self._dtype, self._tile.lanes
        vectors = INT64(self._tile.vectors)
        with builder.if_else(builder.icmp_signed("==", self._b.across, ONE)) as (contiguous, strided):
            with contiguous, counted_loop(builder, depth) as k:
                for number, (column, mask) in enumerate(self._vectors_from(left)):
                    address = self._b.address(builder, builder.add(first, k), column, dtype)
                    row = masked(builder, "load", self._vector, [address], mask)
                    builder.store(row, self._in_panel(k, INT64(number)))
            with strided, counted_loop(builder, vectors) as place, counted_loop(builder, depth) as k:
                row, start = self._vector(ir.Undefined), builder.add(left, builder.mul(place, INT64(lanes)))
                for lane, column in enumerate(self._clamped(start, lanes, self._columns)):
                    address = self._b.address(builder, builder.add(first, k), column, dtype)
                    row = insert_lane(builder, row, builder.load(address, typ=self._element), INT32(lane))
                builder.store(row, self._in_panel(k, place))

    def _add_tile(self, first: ir.Value, depth: ir.Value, top: ir.Value, left: ir.Value) -> None:
        builder, dtype, vector, tile = self._builder, self._dtype, self._vector, self._tile
        rows = self._clamped(top, tile.rows, self._rows)
        fma = declare(builder.module, f"llvm.fmuladd.{vector.intrinsic_name}", *[vector] * 4)
        sums = [stack_slot(builder, vector, filled(vector, 0)) for _ in range(tile.rows * tile.vectors)]
        with counted_loop(builder, depth) as k:
            addresses = [self._a.address(builder, row, builder.add(first, k), dtype) for row in rows]
            down = [scalar.splat(builder, builder.load(x, typ=self._element), tile.lanes) for x in addresses]
            across = [builder.load(self._in_panel(k, INT64(x)), typ=vector) for x in range(tile.vectors)]
            for total, factors in zip(sums, itertools.product(down, across), strict=True):
                builder.store(builder.call(fma, [*factors, builder.load(total, typ=vector)]), total)
        places = [
            (self._result.address(builder, row, column, dtype), mask)
            for row, (column, mask) in itertools.product(rows, self._vectors_from(left))
        ]
        # All loads come before the stores, since a row may be repeated.
        with builder.if_then(builder.icmp_signed(">", first, ZERO)):
            for total, (address, mask) in zip(sums, places, strict=True):
                earlier = masked(builder, "load", vector, [address], mask)
                builder.store(builder.fadd(builder.load(total, typ=vector), earlier), total)
        for total, (address, mask) in zip(sums, places, strict=True):
            masked(builder, "store", vector, [builder.load(total, typ=vector), address], mask)

    def _vectors_from(self, left: ir.Value) -> list[tuple[ir.Value, ir.Value]]:
        """The first column of each vector of a tile, and which of its lanes are in the matrix."""
        builder, (_, vectors, lanes) = self._builder, self._tile
        width = smaller(builder, builder.sub(self._columns, left), INT64(vectors * lanes))
        limit = scalar.splat(builder, builder.trunc(width, INT32), lanes)
        return [
            (
                builder.add(left, INT64(start)),
                builder.icmp_signed("<", limit.type([start + x for x in range(lanes)]), limit),
            )
            for start in range(0, vectors * lanes, lanes)
        ]

    def _clamped(self, start: ir.Value, count: int, size: ir.Value) -> list[ir.Value]:
        builder, last = self._builder, self._builder.sub(size, ONE)
        return [smaller(builder, builder.add(start, INT64(step)), last) for step in range(count)]

    def _in_panel(self, k: ir.Value, place: ir.Value) -> ir.Value:
        offset = self._builder.add(self._builder.mul(k, INT64(self._tile.vectors)), place)
        return item(self._builder, self._panel, offset, self._vector)
