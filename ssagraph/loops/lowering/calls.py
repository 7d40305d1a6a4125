"""The operations that native code hands to NumPy's own routines, which need neither Python nor the GIL."""

from __future__ import annotations

import math

import numpy as np

from ssagraph.analysis.nests.bounds import at_most
from ssagraph.ir import Operation, Shape, Size, Value, type_of
from ssagraph.ir.nests import BOOL, ONE, ZERO, Address, Buffer, Call, Check, Index, Scalar, Var, cell
from ssagraph.loops.building.arithmetic import constant
from ssagraph.loops.building.builder import Builder
from ssagraph.ops.factorisations import cholesky
from ssagraph.ops.matrix_functions import det
from ssagraph.ops.pointwise import Pointwise
from ssagraph.ops.solvers import scaled_solve, solve
from ssagraph.ops.sorting import argsort

from .elements import Elements, Position
from .small_matrices import LARGEST, SmallMatrix

# How many elements a ufunc's loop gets at a time, and the work for each of those.
_STRIP, _LIBRARY_WORK = 4096, 25
# Outside any loop, fewer small matrices do not repay the time to compile them.
_MANY_MATRICES = 256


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


def is_lapack(root: Operation) -> bool:
    """NumPy computes in double precision whatever the operands are."""
    return root.kind in (solve, scaled_solve, cholesky, det) and root.result.type.dtype in (
        np.float64,
        np.complex128,
    )


def lapack(
    elements: Elements, root: Operation, operands: tuple[Value, ...], shapes: tuple[Shape, ...], length: Size
) -> None:
    """The result is packed in a vector, whose last element says whether the routine failed."""
    builder, packed = elements.builder, elements.buffer(root.result)
    arrays = [*map(elements.buffer, operands), packed._replace(shape=elements.indices(shapes[0]))]
    *stack, size, _ = arrays[0].shape
    count = math.prod(stack, start=ONE)
    arrays = [array._replace(shape=(count, *array.shape[len(stack) :])) for array in arrays]
    last, is_done = (elements.index(length) - 1,), _write_out(builder, root, arrays)
    builder.store(packed, last, constant(0, packed.dtype))
    with builder.when(builder.compute("logical_not", is_done)):
        pointers = tuple(Address(x, (ZERO,) * len(x.shape), is_written=x is arrays[-1]) for x in arrays)
        builder.emit(Call("lapack", pointers, (), root, (failed := Var(BOOL),), count * size * size * size))
        builder.store(packed, last, builder.cast(failed, packed.dtype))
        if root.kind is scaled_solve:
            _keep_zeros(builder, *arrays[1:])


def _write_out(builder: Builder, root: Operation, arrays: list[Buffer]) -> Scalar:
    """Do without LAPACK, if the matrices are small. Gives whether that succeeded."""
    stack, *others = arrays
    if stack.dtype.kind != "f" or not 0 < (stack.shape[-1].constant or 0) <= LARGEST:
        return np.False_
    if builder.scope.parent is None and stack.shape[0].typical < _MANY_MATRICES:
        return np.False_
    is_sound = builder.allocate(cell(BOOL))
    builder.store(is_sound, (), np.True_)
    with builder.nest(stack.shape[:1]) as (place,):
        matrix = SmallMatrix(builder, stack, place, is_sound)
        if root.kind is det:
            matrix.det(*others)
        elif root.kind is cholesky:
            matrix.cholesky(*others)
        else:
            matrix.solve(*others)
    return builder.load(is_sound)


def _keep_zeros(builder: Builder, right_side: Buffer, solution: Buffer) -> None:
    """A column of zeros has zeros for its solution, whatever the matrix is."""
    count, size, width = right_side.shape
    with builder.nest((count, width)) as (matrix, column):
        is_zero = builder.allocate(cell(BOOL))
        builder.store(is_zero, (), np.True_)
        with builder.nest((size,)) as (row,):
            is_set = builder.cast(builder.load(right_side, (matrix, row, column)), BOOL)
            builder.accumulate(is_zero, (), "logical_and", builder.compute("logical_not", is_set))
        with builder.when(builder.load(is_zero)), builder.nest((size,)) as (row,):
            builder.store(solution, (matrix, row, column), constant(0, solution.dtype))
