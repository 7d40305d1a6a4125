"""The matrix product, and the one that its derivatives are made of."""

from __future__ import annotations

import cmath
from typing import Any

import numpy as np

from ssagraph.ir import Arg, Array, Operand, Operation, Shape, Type, type_of

from . import elementwise as ew
from . import sizes
from .definition import Kernel, Op, Pullback, made_by, require
from .shapes import broadcast, reshape, transpose
from .summation import blocked_matmul


class MatmulOperation(Operation):
    lhs = Arg[Operand](0)
    rhs = Arg[Operand](1)


class Matmul(Op):
    """Multiplies two stacks of matrices that have one dtype and the same leading sizes."""

    operation_class = MatmulOperation
    passes_nan_in = (0, 1)

    def infer(self, a: Operand, b: Operand, **_: bool) -> Type:
        left, right = type_of(a), type_of(b)
        require(left.dtype == right.dtype, "the dtypes differ")
        require(
            left.rank >= 2 and right.shape[:-1] == (*left.shape[:-2], left.shape[-1]), "the shapes differ"
        )
        return left.with_shape((*left.shape[:-1], right.shape[-1]))

    def run(self, a: Array, b: Array, **_: bool) -> Any:
        return blocked_matmul(a, b)

    def kernel(self, operation: Operation) -> Kernel:
        a, b = map(type_of, operation.args)
        # `dot` is quicker to call. It treats an axis of size 1 specially, and then may lose a NaN.
        are_matrices = a.rank == 2 and all(isinstance(n, int) and n > 1 for n in (*a.shape, *b.shape))
        return np.ndarray.dot if are_matrices and a.dtype.kind in "fc" else blocked_matmul

    def is_speculatable(self, a: Operand, b: Operand, **_: bool) -> bool:
        return True

    def simplify(self, a: Operand, b: Operand, **strong: bool) -> Operand | None:
        shape, matrix = self.infer(a, b).shape, type_of(b).shape[-2:]
        if matrix[0] == 1 and sum(strong.values()) < 2:
            # An outer product is elementwise, and so fuses with what uses it.
            return strong_product(broadcast(a, shape), broadcast(b, shape), **strong)
        stacked = made_by(b, broadcast)
        if len(shape) > 2 and stacked and _is_one_matrix(type_of(stacked.array).shape, matrix):
            # A stack that is multiplied by one matrix is a taller matrix.
            tall = reshape(a, (sizes.product(shape[:-1]), matrix[0]))
            return reshape(self(tall, reshape(stacked.array, matrix), **strong), shape)
        return None

    def vjp(
        self, back: Pullback, g: Operand, a: Operand, b: Operand, *, left: bool = False, right: bool = False
    ) -> None:
        if back.wants(a):
            back.add(a, scaled_matmul(g, _adjoint(back.value(b)), left=True, right=right))
        if back.wants(b):
            back.add(b, scaled_matmul(_adjoint(back.value(a)), g, left=left, right=True))


class ScaledMatmul(Matmul):
    """A sum of `strong_product`s: a zero on the `left`, or on the `right`, beats an infinity or a NaN.

    It differs from the plain product only where that is NaN, so it costs little more unless there is one.
    """

    def infer(self, a: Operand, b: Operand, **strong: bool) -> Type:
        require(type_of(a).dtype.kind in "fc", "it takes floats or complex numbers")
        return super().infer(a, b)

    def run(self, a: Array, b: Array, **strong: bool) -> Array:
        return _repaired(blocked_matmul(a, b), a, b, **strong)

    def kernel(self, operation: Operation) -> Kernel:
        plain, strong = super().kernel(operation), operation.attrs
        return lambda a, b: _repaired(plain(a, b), a, b, **strong)


def _repaired(plain: Array, a: Array, b: Array, *, left: bool, right: bool) -> Array:
    if not cmath.isnan(np.vdot(plain, plain)):
        return plain
    # Each step along the inner axis adds an outer product. BLAS does the steps that are all finite.
    columns, rows = np.moveaxis(a, -1, 0), np.moveaxis(b, -2, 0)
    others = tuple(range(1, a.ndim))
    is_finite = np.isfinite(columns).all(others) & np.isfinite(rows).all(others)
    is_zero = (left & ~columns.any(others)) | (right & ~rows.any(others))
    result: Array = blocked_matmul(a[..., is_finite], b[..., is_finite, :])
    for k in np.flatnonzero(~is_finite & ~is_zero):
        result += strong_product(
            *np.broadcast_arrays(a[..., k, None], b[..., k, None, :]), left=left, right=right
        )
    return result


def strong_product(a: Operand, b: Operand, *, left: bool = False, right: bool = False) -> Operand:
    """`a * b`, in which a zero on each side that is named beats an infinity or a NaN on the other.

    With both, a zero of `a` also beats a cotangent on its way to `b`; the converse does not hold.
    """
    if left and right:
        a = ew.beaten(a, by=b)
    return ew.scale(a, b) if left else ew.scale(b, a) if right else ew.multiply(a, b)


def _is_one_matrix(shape: Shape, matrix: Shape) -> bool:
    return shape[-2:] == matrix and all(size == 1 for size in shape[:-2])


def _adjoint(matrices: Operand) -> Operand:
    *stack, rows, columns = range(type_of(matrices).rank)
    return transpose(ew.conjugate(matrices), axes=(*stack, columns, rows))


matmul = Matmul("matmul")
scaled_matmul = ScaledMatmul("scaled_matmul")
