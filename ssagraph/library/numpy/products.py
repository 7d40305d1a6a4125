"""Products of vectors and matrices."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ssagraph.ir import Operand, Shape, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import products, sizes
from ssagraph.ops.broadcasting import common_shape, stretch
from ssagraph.ops.checks import ensure
from ssagraph.ops.pointwise import astype
from ssagraph.ops.reductions import sum_
from ssagraph.ops.shapes import broadcast, reshape
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.objects.typing import ArrayLike, Axes, BoolLike, DTypeLike, IntLike, Numeric, Out
from ssagraph.trace.rules import implements
from ssagraph.trace.state.known import known
from ssagraph.trace.values.operands import as_array, as_axes, operand

from .creation import array, is_fortran
from .joining import stack
from .rearranging import expand_dims, flatten, matrix_transpose, moveaxis, swapaxes
from .reductions import reduce
from .ufuncs import apply, deliver, example, made_from, output_array, require_shape


@implements(np.matmul)
def matmul(x1: ArrayLike, x2: ArrayLike, out: Out = None, *, dtype: DTypeLike | None = None) -> Numeric:
    a, b = operand(x1), operand(x2)
    left, right = type_of(a).shape, type_of(b).shape
    if not left or not right:
        raise ValueError("matmul: an input operand does not have enough dimensions")
    inner, other_inner = left[-1], right[-2:][0]
    message = "matmul: the operands have a mismatch in their core dimension (size {} is different from {})"
    ensure(sizes.is_equal(inner, other_inner), ValueError, message, other_inner, inner)
    dtype = np.matmul(example(x1), example(x2), dtype=dtype).dtype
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
    return deliver(wrap(result, "C" if max(len(left), len(right)) <= 3 else None), out)


def _inner_product(a: Operand, b: Operand) -> Operand:
    """As a sum, which fuses with what makes its operands."""
    dtype = type_of(a).dtype
    working = np.float32 if dtype == np.float16 else dtype
    return astype(sum_(ew.multiply(astype(a, working), astype(b, working)), axes=(0,)), dtype)


def _stacked(matrices: Operand, stack: Shape) -> Operand:
    shape = (*stack, *type_of(matrices).shape[-2:])
    return broadcast(stretch(matrices, shape), shape)


@implements(np.dot, method="dot")
def dot(a: ArrayLike, b: ArrayLike, out: Out = None) -> Numeric:
    a, b = as_array(a), as_array(b)
    if not a.sizes or not b.sizes:
        result = made_from(apply(np.multiply, a, b), a, b)
    elif len(a.sizes) > 2 or len(b.sizes) > 2:
        result = tensordot(a, b, (-1, -min(len(b.sizes), 2)))
    else:
        result = matmul(a, b)
    if out is not None:
        target = output_array(out)
        # A product with a scalar is left to `multiply`, unless BLAS has the dtype.
        dtype = type_of(operand(result)).dtype
        is_elementwise = not (a.sizes and b.sizes) and (
            dtype.char not in "fdFD" or len(a.sizes + b.sizes) > 2
        )
        is_acceptable = is_elementwise or (target.type.dtype == dtype and not is_fortran(target))
        message = "output array is not acceptable (must have the right datatype, and be a C-Array)"
        ensure(is_acceptable, ValueError, message)
    return deliver(result, out)


@implements(np.tensordot)
def tensordot(a: ArrayLike, b: ArrayLike, axes: IntLike | Sequence[Axes] = 2) -> Array:
    a, b, axes = as_array(a), as_array(b), known(axes, "an axis")
    axes = axes if np.iterable(axes) else (tuple(range(-axes, 0)), tuple(range(axes)))
    summed = [as_axes(chosen, len(x.sizes)) for x, chosen in zip((a, b), axes, strict=True)]
    left = moveaxis(a, summed[0], tuple(range(-len(summed[0]), 0)))
    right = moveaxis(b, summed[1], tuple(range(len(summed[1]))))
    split = len(left.sizes) - len(summed[0])
    rows, inner, columns = left.sizes[:split], left.sizes[split:], right.sizes[len(summed[1]) :]
    require_shape(inner, right.sizes[: len(summed[1])], "shape-mismatch for sum")
    height, depth, width = map(sizes.product, (rows, inner, columns))
    product = matmul(wrap(reshape(left.read(), (height, depth))), wrap(reshape(right.read(), (depth, width))))
    return Array.new(reshape(operand(product), (*rows, *columns)))


@implements(np.inner)
def inner(a: ArrayLike, b: ArrayLike) -> Numeric:
    x = as_array(b)
    return dot(a, swapaxes(x, -1, -2) if len(x.sizes) > 1 and as_array(a).sizes else x)


def _conjugated(a: ArrayLike) -> Numeric:
    x = as_array(a)
    return apply(np.conjugate, x) if x.type.dtype.kind == "c" else x


@implements(np.vecdot)
def vecdot(
    x1: ArrayLike,
    x2: ArrayLike,
    out: Out = None,
    *,
    axis: IntLike = -1,
    dtype: DTypeLike | None = None,
    keepdims: BoolLike = False,
) -> Numeric:
    a, b = moveaxis(_conjugated(x1), axis, -1), moveaxis(x2, axis, -1)
    require_shape(a.sizes[-1:], b.sizes[-1:], "vecdot: the operands have a mismatch in their core dimension")
    terms = as_array(apply(np.multiply, a, b, dtype=dtype))
    result = reduce(np.add, terms, -1, terms.type.dtype)
    return deliver(made_from(expand_dims(result, axis) if keepdims else result, a, b), out)


def matvec(x1: ArrayLike, x2: ArrayLike, out: Out = None, *, dtype: DTypeLike | None = None) -> Numeric:
    np.matvec(example(x1), example(x2))  # Checks the ranks.
    return deliver(made_from(matmul(x1, expand_dims(x2, -1), dtype=dtype)[..., 0], x1, x2), out)


def vecmat(x1: ArrayLike, x2: ArrayLike, out: Out = None, *, dtype: DTypeLike | None = None) -> Numeric:
    return matvec(matrix_transpose(x2), _conjugated(x1), out, dtype=dtype)


if hasattr(np, "matvec"):  # New in NumPy 2.2.
    implements(np.matvec)(matvec)
    implements(np.vecmat)(vecmat)


@implements(np.kron)
def kron(a: ArrayLike, b: ArrayLike) -> Numeric:
    rank = max(len(as_array(x).sizes) for x in (a, b))
    left, right = (array(x, copy=None, ndmin=rank) for x in (a, b))
    blocks = left[(slice(None), None) * rank] * right[(None, slice(None)) * rank]
    return made_from(reshape(operand(blocks), tuple(map(sizes.times, left.sizes, right.sizes))), a, b)


@implements(np.cross)
def cross(
    a: ArrayLike,
    b: ArrayLike,
    axisa: IntLike = -1,
    axisb: IntLike = -1,
    axisc: IntLike = -1,
    axis: IntLike | None = None,
) -> Numeric:
    if axis is not None:
        axisa = axisb = axisc = axis
    u, v = (list(moveaxis(x, along, 0)) for x, along in ((a, axisa), (b, axisb)))
    lengths = [2, 3] if np.lib.NumpyVersion(np.__version__) < "2.5.0" else [3]
    if len(u) not in lengths or len(v) not in lengths:
        allowed = " or ".join(map(str, lengths))
        raise ValueError(f"incompatible dimensions for cross product (dimension must be {allowed})")

    def term(i: int, j: int) -> IntLike:
        return u[i] * v[j] if i < len(u) and j < len(v) else 0

    if len(u) == len(v) == 2:
        return array(term(0, 1) - term(1, 0), order="C")
    return moveaxis(
        array(stack([term(i, j) - term(j, i) for i, j in ((1, 2), (2, 0), (0, 1))], -1), order="C"), -1, axisc
    )


@implements(np.vdot)
def vdot(a: ArrayLike, b: ArrayLike) -> Numeric:
    return matmul(_conjugated(flatten(a)), flatten(b))


@implements(np.outer)
def outer(a: ArrayLike, b: ArrayLike, out: Out = None) -> Numeric:
    return apply(np.multiply, flatten(a)[:, None], flatten(b), out=out)
