"""Norms of vectors and matrices, and condition numbers."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ssagraph.ops import sizes, solvers
from ssagraph.ops.checks import ensure
from ssagraph.ops.matrices import adjoint
from ssagraph.ops.pointwise import astype
from ssagraph.ops.reductions import kept_shape
from ssagraph.ops.shapes import reshape
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.objects.typing import ArrayLike, Axes, BoolLike, Numeric
from ssagraph.trace.rules import implements
from ssagraph.trace.state.known import known
from ssagraph.trace.values.operands import as_array, as_axes, operand

from ...matrix_operands import inexact, result, square
from ...traced_numpy import xp
from .solvers import svdvals

Order: TypeAlias = float | str | None


def _floating(x: ArrayLike) -> Array:
    array = as_array(x)
    return array if array.type.dtype.kind in "fc" else Array.new(astype(array.read(), float))


def _euclidean(x: Array, axes: tuple[int, ...]) -> Numeric:
    squares = xp.real(x) ** 2 + xp.imag(x) ** 2 if x.type.dtype.kind == "c" else x * x
    total = xp.sum(squares, axes)
    # Keeps the infinite slope of the root at 0 out of the gradient.
    return xp.where(total == 0, 0, xp.sqrt(total))


def _of_vectors(x: Array, order: Order, axes: tuple[int, ...]) -> Numeric:
    if isinstance(order, str):
        raise ValueError(f"Invalid norm order '{order}' for vectors")
    if order in (None, 2):
        return _euclidean(x, axes)
    magnitudes = xp.abs(x)
    dtype = np.finfo(x.type.dtype).dtype
    if order in (0, 1):
        return xp.sum(magnitudes if order else magnitudes != 0, axes, dtype)
    if abs(order) == np.inf:
        return _extreme(magnitudes, order, axes)
    total = xp.sum(magnitudes ** float(order), axes)
    root = total ** (1 / float(order))
    return xp.where(total == 0, 0, root) if order > 0 else root


def _extreme(x: Numeric, order: float, axes: Axes) -> Numeric:
    return xp.max(x, axes, initial=0) if order > 0 else xp.min(x, axes)


def _of_matrices(x: Array, order: Order, axes: tuple[int, ...]) -> Numeric:
    if order in (None, "fro", "f"):
        return _euclidean(x, axes)
    x = xp.moveaxis(x, axes, (-2, -1))
    if order == "nuc":
        return xp.sum(svdvals(x), -1)
    if order in (2, -2):
        return _extreme(svdvals(x), order, -1)
    if order in (1, -1, np.inf, -np.inf):
        return _extreme(xp.sum(xp.abs(x), -2 if abs(order) == 1 else -1), order, -1)
    raise ValueError("Invalid norm order for matrices.")


def _norm(
    measure: Callable[..., Numeric], x: Array, order: Order, axes: tuple[int, ...], keepdims: BoolLike
) -> Numeric:
    value = operand(measure(x, known(order, "the order of a norm"), axes))
    return result(reshape(value, kept_shape(x.sizes, axes)) if keepdims else value)


@implements(np.linalg.norm)
def norm(
    x: ArrayLike, ord: Order | None = None, axis: Axes | None = None, keepdims: BoolLike = False
) -> Numeric:
    x = _floating(x)
    axes = as_axes(axis, len(x.sizes))
    if len(axes) not in (1, 2) and not (axis is None and ord is None):
        raise ValueError("Improper number of dimensions to norm.")
    return _norm(_of_matrices if len(axes) == 2 else _of_vectors, x, ord, axes, keepdims)


@implements(np.linalg.vector_norm)
def vector_norm(
    x: ArrayLike, /, *, axis: Axes | None = None, keepdims: BoolLike = False, ord: Order = 2
) -> Numeric:
    x = _floating(x)
    return _norm(_of_vectors, x, ord, as_axes(axis, len(x.sizes)), keepdims)


@implements(np.linalg.matrix_norm)
def matrix_norm(x: ArrayLike, /, *, keepdims: BoolLike = False, ord: Order = "fro") -> Numeric:
    return norm(x, ord, (-2, -1), keepdims)


@implements(np.linalg.cond)
def cond(x: ArrayLike, p: Order | None = None) -> Numeric:
    order = known(p, "the order of a norm")
    has_elements = sizes.is_at_most(1, sizes.product(as_array(x).sizes[-2:]))
    ensure(has_elements, np.linalg.LinAlgError, "cond is not defined on empty arrays")
    if order in (None, 2, -2):
        s = svdvals(x)
        ratio = s[..., -1] / s[..., 0] if order == -2 else s[..., 0] / s[..., -1]
    else:
        inverse = adjoint(solvers.inverse_adjoint(square(*inexact(x))))
        ratio = matrix_norm(x, ord=order) * matrix_norm(wrap(inverse), ord=order)
    is_singular = xp.isnan(ratio) & ~xp.any(xp.isnan(x), (-2, -1))
    ratio = operand(xp.where(is_singular, np.inf, ratio))
    # For some orders, older versions of NumPy give the dtype of a complex matrix.
    return result(astype(ratio, np.linalg.cond(np.ones((1, 1), as_array(x).type.dtype), order).dtype))
