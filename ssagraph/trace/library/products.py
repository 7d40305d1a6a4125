"""Products of vectors and matrices."""

from __future__ import annotations

from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import products, sizes
from ssagraph.ops.broadcasting import common_shape, stretch
from ssagraph.ops.checks import ensure
from ssagraph.ops.pointwise import astype
from ssagraph.ops.reductions import sum_
from ssagraph.ops.shapes import broadcast, reshape

from ..handles import wrap
from ..operands import as_array, operand
from ..rules import implements
from .rearranging import flatten
from .ufuncs import apply, output_array, store


@implements(np.matmul)
def matmul(x1: Any, x2: Any, out: Any = None) -> Any:
    a, b = operand(x1), operand(x2)
    left, right = type_of(a).shape, type_of(b).shape
    if not left or not right:
        raise ValueError("matmul: an input operand does not have enough dimensions")
    inner, other_inner = left[-1], right[-2:][0]
    message = "matmul: the operands have a mismatch in their core dimension (size {} is different from {})"
    ensure(sizes.is_equal(inner, other_inner), ValueError, message, other_inner, inner)
    dtype = np.result_type(type_of(a).dtype, type_of(b).dtype)
    a, b = astype(a, dtype), astype(b, dtype)
    if len(left) == len(right) == 1:
        result = _inner_product(a, reshape(b, left))
    else:
        # A vector takes part as a matrix of one row or one column.
        rows, columns = left[-2:-1], right[1:][-1:]
        stack = common_shape([left[:-2], right[:-2]])
        a = _stacked(reshape(a, (*left[:-2], *(rows or [1]), inner)), stack)
        b = _stacked(reshape(b, (*right[:-2], inner, *(columns or [1]))), stack)
        result = reshape(products.matmul(a, b), (*stack, *rows, *columns))
    if out is None:
        return wrap(result, "C" if max(len(left), len(right)) <= 3 else None)
    target = output_array(out)
    shape = type_of(result).shape
    ensure(len(shape) == len(target.sizes), ValueError, "matmul: the output has the wrong shape")
    for size, wanted in zip(shape, target.sizes, strict=True):
        ensure(sizes.is_equal(size, wanted), ValueError, "matmul: the output has the wrong shape")
    return store(reshape(result, target.sizes), target, name="matmul")


def _inner_product(a: Operand, b: Operand) -> Operand:
    """As a sum, which fuses with what makes its operands."""
    dtype = type_of(a).dtype
    working = np.float32 if dtype == np.float16 else dtype
    return astype(sum_(ew.multiply(astype(a, working), astype(b, working)), axes=(0,)), dtype)


def _stacked(matrices: Operand, stack: tuple[Any, ...]) -> Operand:
    shape = (*stack, *type_of(matrices).shape[-2:])
    return broadcast(stretch(matrices, shape), shape)


@implements(np.dot, method="dot")
def dot(a: Any, b: Any) -> Any:
    a, b = as_array(a), as_array(b)
    if not a.sizes or not b.sizes:
        return apply(np.multiply, a, b)
    if len(a.sizes) > 1 and len(b.sizes) > 2:
        raise CompileError(
            "np.dot with a stack of matrices on the right is not supported yet", "Use the @ operator."
        )
    return matmul(a, b)


@implements(np.vdot)
def vdot(a: Any, b: Any) -> Any:
    left = flatten(a)
    return matmul(apply(np.conjugate, left) if left.type.dtype.kind == "c" else left, flatten(b))


@implements(np.outer)
def outer(a: Any, b: Any, out: Any = None) -> Any:
    return apply(np.multiply, flatten(a)[:, None], flatten(b), out=out)
