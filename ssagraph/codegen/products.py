"""Matrix products. NumPy's own inner loop picks the BLAS routine, and reads views where they lie."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from ssagraph.ir.nests import Call, DType

from . import scalar
from .frames import Frame
from .instructions import (
    BIT,
    INT64,
    ONE,
    ZERO,
    counted_loop,
    define,
    is_true,
    item,
    product,
    smaller,
    stack_slot,
)
from .scalar.vectors import vector_type

_BOOL = np.dtype(bool)
# So many elements of a row are computed again together.
_BLOCK = 64
_LANES = 16


class _Matrix(NamedTuple):
    corner: ir.Value
    # In elements.
    down: ir.Value
    across: ir.Value

    def address(self, builder: ir.IRBuilder, row: ir.Value, column: ir.Value, dtype: Any) -> ir.Value:
        offset = builder.add(builder.mul(row, self.down), builder.mul(column, self.across))
        return item(builder, self.corner, offset, scalar.llvm_type(dtype))


def emit_matmul(frame: Frame, call: Call) -> None:
    """Takes the three sizes, the strides of the operands, and on which sides a zero beats a NaN."""
    builder, dtype = frame.builder, call.pointers[0].buffer.dtype
    a, b, result = map(frame.pointer, call.pointers)
    *numbers, left, right = map(frame.scalar, call.arguments)
    sizes, strides = numbers[:3], [*numbers[3:], numbers[2], ONE]
    steps = [builder.mul(stride, INT64(dtype.itemsize)) for stride in strides]
    scalar.call_loop(builder, "matmul", (dtype,) * 3, [a, b, result], [ONE, *sizes], [ZERO] * 3 + steps)
    if any(call.arguments[-2:]):
        args = [
            a,
            *strides[:2],
            b,
            *strides[2:4],
            result,
            *sizes,
            is_true(builder, left),
            is_true(builder, right),
        ]
        builder.call(_repair(builder.module, dtype, [arg.type for arg in args]), args)


def _repair(module: ir.Module, dtype: np.dtype[Any], params: list[ir.Type]) -> ir.Function:
    """The function that computes again, term by term, the parts of a plain product that hold a NaN."""
    name = f"repair.{dtype}"
    if name in module.globals:
        return module.globals[name]
    builder = define(module, name, ir.VoidType(), params)
    builder.function.attributes.add("noinline")
    args, element = builder.function.args, scalar.llvm_type(dtype)
    a, b, (result, rows, terms, columns, *strong) = _Matrix(*args[:3]), _Matrix(*args[3:6]), args[6:]
    # The terms are added one by one, so in double precision.
    double = np.result_type(dtype, float)
    total, zero = scalar.llvm_type(double), scalar.constant(0, double)
    totals = stack_slot(builder, ir.ArrayType(total, _BLOCK))
    plain_loop = partial(counted_loop, builder)

    def load(address: ir.Value) -> ir.Value:
        return scalar.cast(builder, builder.load(address, typ=element), dtype, double)

    def term(*factors: ir.Value) -> ir.Value:
        found = scalar.apply(builder, "multiply", factors, (double,) * 3)
        for factor, is_strong in zip(factors, strong, strict=True):
            is_zero = is_true(
                builder, scalar.apply(builder, "equal", [factor, zero], (double, double, _BOOL))
            )
            found = builder.select(builder.and_(is_strong, is_zero), zero, found)
        return found

    with builder.if_then(_has_nan(builder, result, product(builder, [rows, columns]), dtype)):
        with plain_loop(rows) as i, plain_loop(columns, step=_BLOCK) as start:
            block = item(builder, result, builder.add(builder.mul(i, columns), start), element)
            width = smaller(builder, builder.sub(columns, start), INT64(_BLOCK))
            with builder.if_then(_has_nan(builder, block, width, dtype)):
                with plain_loop(width) as j:
                    builder.store(zero, item(builder, totals, j, total))
                with plain_loop(terms) as k, plain_loop(width) as j:
                    places = (
                        a.address(builder, i, k, dtype),
                        b.address(builder, k, builder.add(start, j), dtype),
                    )
                    slot = item(builder, totals, j, total)
                    pair = [builder.load(slot, typ=total), term(*map(load, places))]
                    builder.store(scalar.apply(builder, "add", pair, (double,) * 3), slot)
                with plain_loop(width) as j:
                    found = builder.load(item(builder, totals, j, total), typ=total)
                    builder.store(
                        scalar.cast(builder, found, double, dtype), item(builder, block, j, element)
                    )
    builder.ret_void()
    return builder.function


def _has_nan(builder: ir.IRBuilder, start: ir.Value, count: ir.Value, dtype: DType) -> ir.Value:
    """Of the real numbers that the elements consist of: as many as fill vectors, and then the others."""
    real = np.finfo(dtype.str).dtype
    count = builder.mul(count, INT64(dtype.itemsize // real.itemsize))
    whole, found = builder.and_(count, INT64(-_LANES)), stack_slot(builder, BIT, BIT(0))
    for first, stop, lanes in ((ZERO, whole, _LANES), (whole, count, 1)):
        with counted_loop(builder, stop, first, lanes) as position:
            address = item(builder, start, position, scalar.llvm_type(real))
            x = builder.load(address, typ=scalar.llvm_type(real, lanes), align=real.itemsize)
            is_nan = scalar.apply(builder, "isnan", [x], (real, _BOOL))
            is_any = scalar.any_lane(builder, builder.trunc(is_nan, vector_type(BIT, lanes)))
            builder.store(builder.or_(builder.load(found, typ=BIT), is_any), found)
    return builder.load(found, typ=BIT)
