"""Matrix products. NumPy's own inner loop picks the BLAS routine, and reads views where they lie."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from ssagraph.ir import Operation, Value
from ssagraph.ops.products import scaled_matmul

from . import scalar
from .elements import Elements, Position
from .instructions import (
    BIT,
    INT64,
    ONE,
    ZERO,
    Hints,
    counted_loop,
    define,
    is_true,
    item,
    product,
    smaller,
    stack_slot,
)

_BOOL = np.dtype(bool)
# So many elements of a row are computed again together.
_BLOCK = 64


class _Matrix(NamedTuple):
    corner: ir.Value
    # In elements.
    down: ir.Value
    across: ir.Value

    def address(self, builder: ir.IRBuilder, row: ir.Value, column: ir.Value, dtype: Any) -> ir.Value:
        offset = builder.add(builder.mul(row, self.down), builder.mul(column, self.across))
        return item(builder, self.corner, offset, scalar.llvm_type(dtype))


def emit_matmul(elements: Elements, root: Operation) -> None:
    builder, (a, b), dtype = elements.builder, root.args, root.result.type.dtype
    with elements.nest(a.type.shape, range(a.type.rank - 2)) as counters:
        matrices = [_matrix(elements, x, list(counters.values())) for x in (a, b, root.result)]
        sizes = elements.sizes((*a.type.shape[-2:], b.type.shape[-1]))
        corners = [matrix.corner for matrix in matrices]
        steps = [builder.mul(step, INT64(dtype.itemsize)) for matrix in matrices for step in matrix[1:]]
        scalar.call_loop(builder, "matmul", (dtype,) * 3, corners, [ONE, *sizes], [ZERO] * 3 + steps)
        if root.kind is scaled_matmul:
            strong = [BIT(root.attrs[side]) for side in ("left", "right")]
            args = [*matrices[0], *matrices[1], corners[2], *sizes, *strong]
            builder.call(_repair(builder.module, dtype, [arg.type for arg in args]), args)
        elements.loops.count(product(builder, sizes))


def _matrix(elements: Elements, x: Value, stack: Position) -> _Matrix:
    builder, (base, corner) = elements.builder, elements.locate(x, [*stack, ZERO, ZERO])
    steps = [
        builder.sub(elements.locate(x, [*stack, *unit])[1], corner) for unit in ([ONE, ZERO], [ZERO, ONE])
    ]
    return _Matrix(builder.gep(base, [corner], source_etype=scalar.llvm_type(x.type.dtype)), *steps)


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
    plain_loop = partial(counted_loop, builder, hints=Hints(vectors=0))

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

    with builder.if_then(_has_nan(builder, result, product(builder, [rows, columns]), dtype, Hints())):
        with plain_loop(rows) as i, plain_loop(columns, step=_BLOCK) as start:
            block = item(builder, result, builder.add(builder.mul(i, columns), start), element)
            width = smaller(builder, builder.sub(columns, start), INT64(_BLOCK))
            with builder.if_then(_has_nan(builder, block, width, dtype, Hints(vectors=0))):
                with plain_loop(width) as j:
                    builder.store(zero, item(builder, totals, j, total))
                with plain_loop(terms) as k, counted_loop(builder, width, hints=Hints(vectors=1)) as j:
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


def _has_nan(builder: ir.IRBuilder, start: ir.Value, count: ir.Value, dtype: Any, hints: Hints) -> ir.Value:
    element, found = scalar.llvm_type(dtype), stack_slot(builder, BIT, BIT(0))
    with counted_loop(builder, count, hints=hints) as position:
        x = builder.load(item(builder, start, position, element), typ=element)
        is_nan = is_true(builder, scalar.apply(builder, "isnan", [x], (dtype, _BOOL)))
        builder.store(builder.or_(builder.load(found, typ=BIT), is_nan), found)
    return builder.load(found, typ=BIT)
