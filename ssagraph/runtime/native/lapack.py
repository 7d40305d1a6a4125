"""Calls LAPACK through the inner loops of `numpy.linalg`, with no Python in between."""

from __future__ import annotations

import numpy as np

from ssagraph.ir import Operation
from ssagraph.ops.factorisations import cholesky
from ssagraph.ops.solvers import det, solve

from . import scalar
from .elements import Elements
from .instructions import INT32, INT64, ZERO, counted_loop, declare, is_true, product

# Each routine's loop, and whether that reports a failure.
ROUTINES = {solve: ("solve", True), cholesky: ("cholesky_lo", True), det: ("det", False)}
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
    last = builder.sub(elements.scalar(length), INT64(1))
    with counted_loop(builder, builder.select(failed, last, ZERO)) as position:
        builder.store(scalar.constant(np.nan, dtype), elements.address(packed, [position]))
    flag = builder.select(failed, scalar.constant(1, dtype), scalar.constant(0, dtype))
    builder.store(flag, elements.address(packed, [last]))
