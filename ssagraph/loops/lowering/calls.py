"""The operations that native code hands to NumPy's own routines, which need neither Python nor the GIL."""

from __future__ import annotations

import numpy as np

from ssagraph.analysis.nests.bounds import at_most
from ssagraph.ir import Operation, Value, type_of
from ssagraph.ir.nests import BOOL, ONE, ZERO, Address, Call, Check, Index, Scalar, Var, cell
from ssagraph.ops.pointwise import Pointwise
from ssagraph.ops.sorting import argsort

from .elements import Elements, Position

# How many elements a ufunc's loop gets at a time, and the work for each of those.
_STRIP, _LIBRARY_WORK = 4096, 25


def ufunc(elements: Elements, root: Operation) -> None:
    """For an elementwise operation that is not inlined. Its array operands are in memory."""
    builder, result = elements.builder, elements.buffer(root.result)
    assert isinstance(root.kind, Pointwise)
    flat = result._replace(shape=(result.size,))
    with builder.loop(builder.integer("floor_divide", flat.size + (_STRIP - 1), _STRIP)) as strip:
        start = strip * _STRIP
        count, pointers = builder.integer("minimum", flat.size - start, _STRIP), []
        for x, dtype in zip(root.args, root.kind.dtypes(*root.args), strict=False):
            if type_of(x).shape:
                pointers.append(Address(flat._replace(storage=elements.storages[x], dtype=dtype), (start,)))
            else:
                pointers.append(Address(builder.allocate(cell(dtype)), ()))
                builder.store(pointers[-1].buffer, (), elements.at(x, (), dtype))
        pointers.append(Address(flat, (start,), True, (count,)))
        builder.emit(Call("ufunc", tuple(pointers), (count,), root, work=count * _LIBRARY_WORK))


def matmul(
    elements: Elements, root: Operation, a: Value, b: Value, *, left: bool = False, right: bool = False
) -> None:
    """The operands may be views, which BLAS reads where they lie."""
    result = elements.buffer(root.result)
    rows, terms, columns = elements.indices((*a.type.shape[-2:], b.type.shape[-1]))
    with elements.builder.nest(result.shape[:-2]) as stack:
        (first, *first_strides), (second, *second_strides) = (
            _matrix(elements, a, stack),
            _matrix(elements, b, stack),
        )
        product = Address(result, (*stack, ZERO, ZERO), True, (*[ONE] * len(stack), rows, columns))
        arguments: tuple[Scalar, ...] = (
            rows,
            terms,
            columns,
            *first_strides,
            *second_strides,
            np.bool_(left),
            np.bool_(right),
        )
        elements.builder.emit(
            Call("matmul", (first, second, product), arguments, root, work=rows * terms * columns)
        )


def _matrix(elements: Elements, x: Value, stack: Position) -> tuple[Address, Index, Index]:
    """Its corner, and its strides down and across."""
    buffer, corner = elements.locate(x, (*stack, ZERO, ZERO))
    down, across = (
        buffer.offset(elements.locate(x, (*stack, *unit))[1]) - buffer.offset(corner)
        for unit in ((ONE, ZERO), (ZERO, ONE))
    )
    with elements.builder.nest(elements.indices(x.type.shape[-2:])) as position:
        anywhere = elements.locate(x, (*stack, *position))[1]
    # It lies in a window from its corner, unless it runs backward along some axis.
    if not all(map(at_most, corner, anywhere)):
        return Address(buffer, corner), down, across
    axes = zip(corner, anywhere, buffer.shape, strict=True)
    extents = tuple(ONE if start == step else size - start for start, step, size in axes)
    return Address(buffer, corner, extents=extents), down, across


def sort(elements: Elements, root: Operation, x: Value, *, stable: bool) -> None:
    """Each row of the result is filled, with elements or with positions, and then put in order."""
    builder, result = elements.builder, elements.buffer(root.result)
    *stack, width = result.shape
    with builder.when(builder.less_equal(1, width)), builder.nest(stack) as row:
        with builder.nest((width,)) as (column,):
            entry = column if root.kind is argsort else elements.at(x, (*row, column))
            builder.store(result, (*row, column), entry)
        keys = [Address(elements.buffer(x), (*row, ZERO))] if root.kind is argsort else []
        order, succeeded = Address(result, (*row, ZERO), True, (*[ONE] * len(stack), width)), Var(BOOL)
        builder.emit(
            Call("sort", (*keys, order), (width, np.bool_(stable)), root, (succeeded,), width * _LIBRARY_WORK)
        )
        builder.emit(Check(succeeded, (result.size * result.dtype.itemsize,), root, is_ordered=False))
