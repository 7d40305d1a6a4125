"""Matrix products. For all but small ones NumPy's inner loop picks a BLAS routine, which reads any view."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ssagraph.codegen import llvm_ir as ir
from ssagraph.ir.nests import Call, DType, Index

from . import scalar
from .frames import Frame
from .instructions import (
    BIT,
    INT64,
    ONE,
    ZERO,
    counted_loop,
    export,
    is_true,
    item,
    product,
    smaller,
    stack_slot,
)
from .scalar.vectors import vector_type
from .small_products import Matrix, Tile, small_product

_BOOL = np.dtype(bool)
# So many elements of a row are computed again together.
_BLOCK = 64
_LANES = 16


def emit_matmul(frame: Frame, call: Call) -> None:
    """Takes the three sizes, the strides of the operands, and on which sides a zero beats a NaN."""
    builder, dtype, machine = frame.builder, call.pointers[0].buffer.dtype, frame.unit.machine
    a, b, result = map(frame.pointer, call.pointers)
    *numbers, left, right = map(frame.scalar, call.arguments)
    sizes, strides = numbers[:3], [*numbers[3:], numbers[2], ONE]
    args = [a, *strides[:2], b, *strides[2:4], result, *sizes]

    def by_blas() -> None:
        steps = [builder.mul(stride, INT64(dtype.itemsize)) for stride in strides]
        scalar.call_loop(builder, "matmul", (dtype,) * 3, [a, b, result], [ONE, *sizes], [ZERO] * 3 + steps)

    if call.routine == "small_matmul":
        rows, _, columns = (x.typical for x in call.arguments[:3] if isinstance(x, Index))
        function = small_product(builder.module, dtype, Tile.suiting(rows, columns, dtype, machine))
        # Open sizes may turn out larger than was expected.
        is_small = builder.icmp_signed("<=", frame.scalar(call.work), INT64(machine.small_product))
        with builder.if_else(is_small) as (small, large):
            with small:
                builder.call(function, args)
            with large:
                by_blas()
    else:
        by_blas()
    if any(call.arguments[-2:]):
        args += [is_true(builder, left), is_true(builder, right)]
        builder.call(_repair(builder.module, dtype, [arg.type for arg in args]), args)


def _repair(module: ir.Module, dtype: np.dtype[Any], params: list[ir.Type]) -> ir.Function:
    """The function that computes again, term by term, the parts of a plain product that hold a NaN."""
    name = f"repair.{dtype}"
    if function := module.function(name):
        return function
    builder = export(module, name, ir.VoidType(), params)
    builder.function.attributes.add("noinline")
    args, element = builder.function.args, scalar.llvm_type(dtype)
    a, b, (result, rows, terms, columns, *strong) = Matrix(*args[:3]), Matrix(*args[3:6]), args[6:]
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
