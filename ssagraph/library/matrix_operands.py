"""From the arguments of a function of linear algebra to the operands of a routine, and back."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.linalg import LinAlgError

from ssagraph.ir import Operand, Shape, Size, type_of
from ssagraph.ops import sizes
from ssagraph.ops.broadcasting import common_shape, stretch
from ssagraph.ops.checks import ensure
from ssagraph.ops.matrices import as_column, shape_of
from ssagraph.ops.pointwise import astype
from ssagraph.ops.shapes import broadcast, reshape
from ssagraph.trace.arrays.handles import wrap
from ssagraph.trace.objects.typing import ArrayLike, Numeric
from ssagraph.trace.values.operands import as_array


def inexact(*arguments: ArrayLike) -> list[Operand]:
    """The arguments in the one dtype that NumPy gives LAPACK's results."""
    arrays = [as_array(x) for x in arguments]
    dtypes = [x.type.dtype if x.type.dtype.kind in "fc" else np.dtype(float) for x in arrays]
    if np.float16 in dtypes:
        raise TypeError("array type float16 is unsupported in linalg")
    return [astype(x.read(), np.result_type(*dtypes)) for x in arrays]


def matrices(a: Operand, error: type[Exception] = LinAlgError) -> Operand:
    rank = type_of(a).rank
    ensure(rank >= 2, error, f"{rank}-dimensional array given. Array must be at least two-dimensional")
    return a


def square(a: Operand, error: type[Exception] = LinAlgError) -> Operand:
    *stack, rows, columns = shape_of(matrices(a, error))
    ensure(sizes.is_equal(rows, columns), error, "Last 2 dimensions of the array must be square")
    size = rows if isinstance(rows, int) else columns
    return reshape(a, (*stack, size, size))


def for_columns(
    solver: Callable[[Operand], Operand], b: Operand, rows: Size, error: type[Exception] = ValueError
) -> Operand:
    """Apply `solver` to the right-hand sides of a system, of which a vector is one column."""
    ensure(type_of(b).rank > 0, error, "the right-hand side must have at least one dimension")
    is_vector = type_of(b).rank == 1
    *stack, given, width = shape_of(as_column(b) if is_vector else b)
    message = "Incompatible dimensions: the right-hand side has {} rows, and the matrix has {}"
    ensure(sizes.is_equal(given, rows), error, message, given, rows)
    x = solver(reshape(b, (*stack, rows, width)))
    return reshape(x, shape_of(x)[:-1]) if is_vector else x


def on_one_stack(*operands: Operand) -> list[Operand]:
    stack = common_shape([shape_of(x)[:-2] for x in operands])
    shapes: list[Shape] = [(*stack, *shape_of(x)[-2:]) for x in operands]
    return [broadcast(stretch(x, shape), shape) for x, shape in zip(operands, shapes, strict=True)]


def gufunc_result(x: Operand) -> Numeric:
    """Wrap what a generalised ufunc allocates, which is in C order unless it is a stack."""
    return wrap(x, "C" if type_of(x).rank <= 2 else None)


def result(x: Operand) -> Numeric:
    """Wrap a routine's result. The libraries promise no order in memory for a matrix."""
    return wrap(x, "C" if type_of(x).rank < 2 else None)
