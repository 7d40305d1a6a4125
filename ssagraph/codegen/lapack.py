"""Calls LAPACK through the inner loops of `numpy.linalg`, with no Python in between."""

from __future__ import annotations

import numpy as np
from llvmlite import ir

from ssagraph.ir import Operation
from ssagraph.ops.factorisations import cholesky
from ssagraph.ops.matrix_functions import det
from ssagraph.ops.solvers import scaled_solve, solve

from . import scalar
from .elements import Elements
from .instructions import BIT, INT32, INT64, counted_loop, declare, is_true, item, product, stack_slot

# Each routine's loop, and whether that reports a failure. It fills the result of such a matrix with NaN.
ROUTINES = {
    solve: ("solve", True),
    scaled_solve: ("solve", True),
    cholesky: ("cholesky_lo", True),
    det: ("det", False),
}
_INVALID = 8


def has_loop(root: Operation) -> bool:
    """NumPy computes in double precision whatever the operands are."""
    return root.kind in ROUTINES and root.result.type.dtype in (np.float64, np.complex128)


def emit_routine(elements: Elements, root: Operation) -> None:
    builder, packed, (name, may_fail) = elements.builder, root.result, ROUTINES[root.kind]
    operands, (result_shape,), length = root.args
    dtype, stack = packed.type.dtype, operands[0].type.shape[:-2]
    cores = [
        elements.sizes(shape[len(stack) :]) for shape in (*(x.type.shape for x in operands), result_shape)
    ]
    item_size = INT64(dtype.itemsize)
    steps = [product(builder, [item_size, *core]) for core in cores]
    steps += [product(builder, [item_size, *core[axis + 1 :]]) for core in cores for axis in range(len(core))]
    dimensions = [product(builder, elements.sizes(stack)), *cores[len(operands) - 1][: len(operands)]]
    # A loop reports failure by the processor's flag for an invalid operation. Reading the flags clears them.
    take_flags = declare(builder.module, "PyUFunc_getfperr", INT32)
    builder.call(take_flags, [])
    pointers = [elements.known[x] for x in (*operands, packed)]
    scalar.call_loop(builder, name, (dtype,) * len(pointers), pointers, dimensions, steps)
    failed = is_true(builder, builder.and_(builder.call(take_flags, []), INT32(_INVALID * may_fail)))
    flag = builder.select(failed, scalar.constant(1, dtype), scalar.constant(0, dtype))
    builder.store(flag, elements.address(packed, [builder.sub(elements.scalar(length), INT64(1))]))
    if root.kind is scaled_solve:
        _keep_zero_columns(builder, pointers[1], pointers[2], dimensions, dtype.itemsize // 8)


def _keep_zero_columns(
    builder: ir.IRBuilder, b: ir.Value, x: ir.Value, dimensions: list[ir.Value], parts: int
) -> None:
    """Clear each column of `x` where that of `b` is zero. An element is made of `parts` doubles."""
    (count, rows, columns), double = dimensions, ir.DoubleType()
    is_zero = stack_slot(builder, BIT)

    with counted_loop(builder, count) as matrix, counted_loop(builder, columns) as column:

        def addresses(array: ir.Value, row: ir.Value) -> list[ir.Value]:
            element = builder.add(builder.mul(builder.add(builder.mul(matrix, rows), row), columns), column)
            first = item(builder, array, builder.mul(element, INT64(parts)), double)
            return [item(builder, first, part, double) for part in range(parts)]

        builder.store(BIT(1), is_zero)
        with counted_loop(builder, rows) as row:
            for address in addresses(b, row):
                vanishes = builder.fcmp_ordered("==", builder.load(address, typ=double), double(0))
                builder.store(builder.and_(builder.load(is_zero, typ=BIT), vanishes), is_zero)
        with builder.if_then(builder.load(is_zero, typ=BIT)), counted_loop(builder, rows) as row:
            for address in addresses(x, row):
                builder.store(double(0), address)
