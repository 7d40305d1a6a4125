"""Sorting by NumPy's own vectorised routines, which need neither Python nor the GIL, and binary search."""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir

from ssagraph.ir import Operation
from ssagraph.ir.values import DTYPE_NAMES
from ssagraph.ops.sorting import argsort

from . import scalar
from .elements import Elements
from .instructions import INT32, INT64, ONE, POINTER, ZERO, declare, is_true, stack_slot
from .loops import Range


def emit_sort(elements: Elements, root: Operation) -> ir.Value:
    """Each row of the result is filled, with elements or with positions, and then put in order.

    Returns whether a routine failed to get scratch memory.
    """
    builder, (x,), result = elements.builder, root.args, root.result
    stack, width = x.type.shape[:-1], elements.scalar(x.type.shape[-1])
    status = stack_slot(builder, INT32, INT32(0))
    with builder.if_then(builder.icmp_signed(">", width, ZERO)), elements.positions(stack) as row:
        with elements.positions(x.type.shape[-1:]) as (column,):
            entry = column if root.kind is argsort else elements.at(x, [*row, column])
            builder.store(entry, elements.address(result, [*row, column]))
        arrays = [x, result] if root.kind is argsort else [result]
        args = [*(elements.address(array, [*row, ZERO]) for array in arrays), width, POINTER(None)]
        symbol = sort_symbol(root.kind.name, x.type.dtype, root.attrs["stable"])
        routine = declare(builder.module, symbol, INT32, *[POINTER] * len(arrays), INT64, POINTER)
        builder.store(builder.or_(builder.load(status, typ=INT32), builder.call(routine, args)), status)
    return is_true(builder, builder.load(status, typ=INT32))


def emit_search(elements: Elements, root: Operation) -> None:
    builder, (vector, values) = elements.builder, root.args
    (size,), dtype = elements.sizes(vector.type.shape), vector.type.dtype
    count_zeros = declare(builder.module, "llvm.ctlz.i64", INT64, INT64, ir.IntType(1))
    halvings = builder.sub(INT64(64), builder.call(count_zeros, [size, ir.IntType(1)(0)]))
    with elements.positions(root.result.type.shape) as position:
        value, answer = elements.at(values, position), elements.address(root.result, position)
        builder.store(ZERO, answer)
        # The answer is found bit by bit, from the highest, with no branch to mispredict.
        with elements.loops.loop(Range(ZERO, halvings, 64)) as count:
            found = builder.load(answer, typ=INT64)
            guess = builder.add(found, builder.shl(ONE, builder.sub(builder.sub(halvings, ONE), count)))
            guess = builder.select(builder.icmp_signed("<", guess, size), guess, size)
            last = elements.at(vector, [builder.sub(guess, ONE)])
            if root.attrs["right"]:
                passes = builder.not_(_sorts_before(builder, value, last, dtype))
            else:
                passes = _sorts_before(builder, last, value, dtype)
            builder.store(builder.select(passes, guess, found), answer)


def _sorts_before(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, dtype: np.dtype[Any]) -> ir.Value:
    def holds(comparison: str, *operands: ir.Value) -> ir.Value:
        return is_true(builder, scalar.apply(builder, comparison, operands, (dtype, dtype, np.dtype(bool))))

    return builder.and_(builder.not_(holds("greater_equal", a, b)), holds("equal", a, a))


def sort_symbol(name: str, dtype: np.dtype[Any], stable: bool) -> str:
    return f"numpy.{'stable_' if stable else ''}{name}.{DTYPE_NAMES[dtype]}"
