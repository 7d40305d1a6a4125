"""The matrix product."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ssagraph.ir import Operand, Operation, Shape, Type, type_of

from . import sizes
from .definition import Op, Pullback, made_by, require
from .elementwise import conjugate, multiply
from .shapes import broadcast, reshape, transpose


class Matmul(Op):
    """Multiplies two stacks of matrices that have one dtype and the same leading sizes."""

    def infer(self, a: Operand, b: Operand) -> Type:
        left, right = type_of(a), type_of(b)
        require(left.dtype == right.dtype, "the dtypes differ")
        require(
            left.rank >= 2 and right.shape[:-1] == (*left.shape[:-2], left.shape[-1]), "the shapes differ"
        )
        return left.with_shape((*left.shape[:-1], right.shape[-1]))

    def run(self, a: Any, b: Any) -> Any:
        return np.matmul(a, b)

    def kernel(self, operation: Operation) -> Callable[..., Any]:
        a, b = map(type_of, operation.args)
        # `dot` is quicker to call. It treats an axis of size 1 specially, and then may lose a NaN.
        are_matrices = a.rank == 2 and all(isinstance(n, int) and n > 1 for n in (*a.shape, *b.shape))
        return np.ndarray.dot if are_matrices and a.dtype.kind in "fc" else np.matmul

    def simplify(self, a: Operand, b: Operand) -> Operand | None:
        shape, matrix = self.infer(a, b).shape, type_of(b).shape[-2:]
        if matrix[0] == 1:
            # An outer product is elementwise, and so fuses with what uses it.
            return multiply(broadcast(a, shape), broadcast(b, shape))
        stacked = made_by(b, broadcast)
        if len(shape) > 2 and stacked and _is_one_matrix(type_of(stacked.args[0]).shape, matrix):
            # A stack that is multiplied by one matrix is a taller matrix.
            tall = reshape(a, (sizes.product(shape[:-1]), matrix[0]))
            return reshape(self(tall, reshape(stacked.args[0], matrix)), shape)
        return None

    def vjp(self, back: Pullback, g: Operand, a: Operand, b: Operand) -> None:
        if back.wants(a):
            back.add(a, self(g, _adjoint(back.value(b))))
        if back.wants(b):
            back.add(b, self(_adjoint(back.value(a)), g))


def _is_one_matrix(shape: Shape, matrix: Shape) -> bool:
    return shape[-2:] == matrix and all(size == 1 for size in shape[:-2])


def _adjoint(matrices: Operand) -> Operand:
    *stack, rows, columns = range(type_of(matrices).rank)
    return transpose(conjugate(matrices), axes=(*stack, columns, rows))


matmul = Matmul("matmul")
