"""The routines of linear algebra that run without Python.

Small matrices are written out, a triangular system is three loops, and the others go to NumPy's own loops.
As in `numpy.linalg`, single precision is computed in double.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from ssagraph.analysis.costs import bound, volume
from ssagraph.ir import Operation, Shape, Size, Value
from ssagraph.ir.nests import BOOL, ONE, ZERO, Address, Buffer, Call, DType, Scalar, Storage, Var, cell
from ssagraph.loops.building.arithmetic import constant
from ssagraph.loops.building.builder import Builder
from ssagraph.ops.factorisations import cholesky
from ssagraph.ops.matrix_functions import cofactors, det, slogdet
from ssagraph.ops.routines import RoutineOperation
from ssagraph.ops.solvers import Solver, SolveTriangular, scaled_solve, solve

from .elements import Elements, Position
from .small_matrices import LARGEST, SmallMatrix

# Outside any loop, fewer small matrices do not repay the time to compile them.
_MANY_MATRICES = 256
# BLAS is quicker at a triangular system that has more columns, and more multiplications, than these.
_FEW_COLUMNS, _FEW_PRODUCTS = 2, 1 << 15
_WRITTEN_OUT: dict[object, Callable[..., None]] = {
    solve: SmallMatrix.solve,
    scaled_solve: SmallMatrix.solve,
    cholesky: SmallMatrix.cholesky,
    det: SmallMatrix.det,
    slogdet: SmallMatrix.slogdet,
}


def is_native(root: Operation) -> bool:
    if not isinstance(root, RoutineOperation):
        return False
    if root.kind is cofactors:
        return cofactors.has_short_minors(*root.arrays)
    if isinstance(root.kind, SolveTriangular):
        *_, size, width = root.result_shapes[0]
        return bound(width) <= _FEW_COLUMNS or volume((size, size, width)) <= _FEW_PRODUCTS
    is_mixed = root.result.type.dtype.kind == "c" and bool(root.kind.real_results)
    return root.kind.gufunc(**root.attrs) is not None and not is_mixed


def lower_routine(
    elements: Elements, root: Operation, operands: tuple[Value, ...], shapes: tuple[Shape, ...], length: Size
) -> None:
    """The results are packed in a vector, whose last element says whether the routine failed."""
    builder, result, rank = elements.builder, elements.buffer(root.result), operands[0].type.rank - 2
    double = np.result_type(result.dtype, np.float64)

    def stacked(shape: Shape) -> Position:
        sizes = elements.indices(shape)
        return math.prod(sizes[:rank], start=ONE), *sizes[rank:]

    inputs = [elements.buffer(x)._replace(shape=stacked(x.type.shape)) for x in operands]
    inputs = [x if x.dtype == double else _copy(builder, x, _scratch(builder, x, double)) for x in inputs]
    packed = result if result.dtype == double else _scratch(builder, result, double)
    first = packed._replace(shape=stacked(shapes[0]))
    flag = (elements.index(length) - 1,)
    builder.store(packed, flag, constant(0, double))
    if root.kind is cofactors:
        with builder.nest(first.shape[:1]) as (place,):
            SmallMatrix(builder, inputs[0], place).cofactors(first)
    else:
        is_done = _write_out(builder, root, inputs, first)
        with builder.when(builder.compute("logical_not", is_done)):
            if isinstance(root.kind, SolveTriangular):
                failed = _substitute(builder, inputs[0], inputs[1], first, **root.attrs)
            else:
                failed = _call(builder, root, inputs, packed, list(map(stacked, shapes)))
            builder.store(packed, flag, builder.cast(failed, double))
            if isinstance(root.kind, Solver) and root.kind.is_scaled:
                _keep_zeros(builder, inputs[1], first)
    if packed is not result:
        _copy(builder, packed, result)


def _scratch(builder: Builder, like: Buffer, dtype: DType) -> Buffer:
    return builder.allocate(Buffer(Storage(), dtype, like.shape))


def _copy(builder: Builder, source: Buffer, target: Buffer) -> Buffer:
    with builder.nest(source.shape) as position:
        builder.store(target, position, builder.cast(builder.load(source, position), target.dtype))
    return target


def _write_out(builder: Builder, root: Operation, inputs: list[Buffer], result: Buffer) -> Scalar:
    """Do without LAPACK, if the matrices are small. Gives whether that succeeded."""
    stack, *others = inputs
    is_small = stack.dtype.kind == "f" and 0 < (stack.shape[-1].constant or 0) <= LARGEST
    is_repeated = builder.scope.parent is not None or stack.shape[0].typical >= _MANY_MATRICES
    if not (root.kind in _WRITTEN_OUT and is_small and is_repeated):
        return np.False_
    is_sound = _flag(builder)
    with builder.nest(stack.shape[:1]) as (place,):
        matrix = SmallMatrix(builder, stack, place)
        _WRITTEN_OUT[root.kind](matrix, *others, result)
        builder.accumulate(is_sound, (), "logical_and", matrix.is_sound)
    return builder.load(is_sound)


def _call(
    builder: Builder, root: Operation, inputs: list[Buffer], packed: Buffer, shapes: Sequence[Position]
) -> Scalar:
    """Gives whether it failed. The results of such a matrix are all NaN."""
    pointers, start = [Address(x, (ZERO,) * len(x.shape)) for x in inputs], ZERO
    for shape in shapes:
        pointers.append(Address(packed, (start,), is_written=True))
        start += math.prod(shape, start=ONE)
    count, size, width = inputs[-1].shape
    shapes = [*(x.shape for x in inputs), *shapes]
    # From one matrix to the next for each array, and then along the other axes of each.
    blocks = [x[1:] for x in shapes] + [x[axis + 1 :] for x in shapes for axis in range(1, len(x))]
    steps = (math.prod(block, start=ONE) * packed.dtype.itemsize for block in blocks)
    arguments, failed = (count, size, width, *steps), Var(BOOL)
    builder.emit(Call("lapack", tuple(pointers), arguments, root, (failed,), count * size * size * size))
    # A determinant cannot fail, though a NaN raises the same flag.
    return np.False_ if root.kind in (det, slogdet) else failed


def _substitute(builder: Builder, a: Buffer, b: Buffer, x: Buffer, *, lower: bool, unit: bool) -> Scalar:
    """Solve triangular systems. Gives whether that divided by zero."""
    count, size, width = b.shape
    is_regular = _flag(builder)
    with builder.nest((count, size)) as (matrix, step):
        row = step if lower else size - 1 - step
        with builder.nest((width,)) as (column,):
            builder.store(x, (matrix, row, column), builder.load(b, (matrix, row, column)))
        with builder.nest((step, width)) as (term, column):
            known = term if lower else row + 1 + term
            factors = builder.load(a, (matrix, row, known)), builder.load(x, (matrix, known, column))
            product = builder.compute("multiply", *factors)
            builder.accumulate(x, (matrix, row, column), "add", builder.compute("negative", product))
        if not unit:
            pivot = builder.load(a, (matrix, row, row))
            builder.accumulate(is_regular, (), "logical_and", builder.cast(pivot, BOOL))
            with builder.nest((width,)) as (column,):
                rest = builder.load(x, (matrix, row, column))
                builder.store(x, (matrix, row, column), builder.compute("divide", rest, pivot))
    is_singular = builder.compute("logical_not", builder.load(is_regular))
    return builder.compute("logical_and", is_singular, builder.less_equal(1, width))


def _keep_zeros(builder: Builder, right_side: Buffer, solution: Buffer) -> None:
    """A column of zeros has zeros for its solution, whatever the matrix is."""
    count, size, width = right_side.shape
    with builder.nest((count, width)) as (matrix, column):
        is_zero = _flag(builder)
        with builder.nest((size,)) as (row,):
            is_set = builder.cast(builder.load(right_side, (matrix, row, column)), BOOL)
            builder.accumulate(is_zero, (), "logical_and", builder.compute("logical_not", is_set))
        with builder.when(builder.load(is_zero)), builder.nest((size,)) as (row,):
            builder.store(solution, (matrix, row, column), constant(0, solution.dtype))


def _flag(builder: Builder) -> Buffer:
    """A cell that starts out true."""
    flag = builder.allocate(cell(BOOL))
    builder.store(flag, (), np.True_)
    return flag
