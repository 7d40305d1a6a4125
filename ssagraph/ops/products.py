"""The matrix product."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ssagraph.ir import Operand, Operation, Type, type_of

from .definition import Op, Pullback, require
from .elementwise import conjugate, multiply
from .shapes import broadcast, transpose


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
        if type_of(a).shape[-1] != 1:
            return None
        # An outer product is elementwise, and so fuses with what uses it.
        shape = self.infer(a, b).shape
        return multiply(broadcast(a, shape), broadcast(b, shape))

    def vjp(self, back: Pullback, g: Operand, a: Operand, b: Operand) -> None:
        if back.wants(a):
            back.add(a, self(g, _adjoint(back.value(b))))
        if back.wants(b):
            back.add(b, self(_adjoint(back.value(a)), g))


def _adjoint(matrices: Operand) -> Operand:
    *stack, rows, columns = range(type_of(matrices).rank)
    return transpose(conjugate(matrices), axes=(*stack, columns, rows))


matmul = Matmul("matmul")
