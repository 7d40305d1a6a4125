"""Means and variances."""

from __future__ import annotations

from typing import Any

import numpy as np

from ssagraph.ir import Operand, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import reductions as ops
from ssagraph.ops import sizes
from ssagraph.ops.pointwise import astype
from ssagraph.ops.shapes import reshape
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.objects.typing import ArrayLike, Axes, BoolLike, DTypeLike, Numeric, Out, RealLike
from ssagraph.trace.rules import implements
from ssagraph.trace.state.warning import warn_if
from ssagraph.trace.values.operands import as_array, as_dtype, operand, warn_of_discarding

from .reductions import as_mask, combine, count_along, finish, reduced_axes, sum_
from .ufuncs import apply, deliver, like


def _mean(
    values: Operand, axes: tuple[int, ...], dtype: DTypeLike | None, count: Operand, mask: Operand = True
) -> Operand:
    source = type_of(values).dtype
    dtype = as_dtype(dtype) if dtype is not None else source if source.kind in "fc" else np.dtype(float)
    warn_of_discarding(source, dtype)
    terms = values if mask is True else ew.where(mask, values, source.type(0))
    total = combine(ops.sum_, terms, axes, np.float32 if dtype == np.float16 else dtype)
    return astype(ew.divide(total, count), dtype)


def _count_chosen(x: Array, axes: tuple[int, ...], mask: Operand) -> Operand:
    return count_along(x, axes) if mask is True else ops.sum_(astype(mask, np.int64), axes=axes)


def warn_if_any(is_bad: Operand, message: str) -> None:
    """Give the warning of a reduction that has nothing to go on for some of its results."""
    if type_of(is_bad).shape:
        is_bad = ops.max_(is_bad, axes=ops.all_axes(is_bad))
    warn_if(is_bad, RuntimeWarning, message)


def _mean_into(
    out: Out,
    x: Array,
    count: Operand,
    axis: Axes | None,
    dtype: DTypeLike | None,
    keepdims: BoolLike,
    where: ArrayLike,
) -> Numeric:
    """As in NumPy, the sum passes through `out`, and so through its dtype."""
    total = as_array(sum_(x, axis, dtype, out, keepdims, where=where))
    divisor = reshape(count, total.sizes) if type_of(count).shape else astype(count, type_of(count).dtype)
    return apply(np.divide, total, wrap(divisor), out=total, casting="unsafe")


@implements(np.mean, method="mean")
def mean(
    a: ArrayLike,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    out: Out = None,
    keepdims: BoolLike = False,
    *,
    where: ArrayLike = True,
) -> Numeric:
    x = as_array(a)
    axes, mask = reduced_axes(x, axis), as_mask(where, x)
    count = _count_chosen(x, axes, mask)
    warn_if_any(sizes.is_equal(count, 0) if mask is True else ew.equal(count, 0), "Mean of empty slice")
    if out is not None:
        working = float if x.type.dtype.kind in "biu" else np.float32 if x.type.dtype == np.float16 else None
        return _mean_into(out, x, count, axis, working if dtype is None else dtype, keepdims, where)
    return finish(_mean(x.read(), axes, dtype, count, mask), x, axes, None, keepdims, x, where)


def _squared_magnitude(x: Operand) -> Operand:
    parts = (ew.real(x), ew.imag(x)) if type_of(x).dtype.kind == "c" else (x,)
    squares = [ew.multiply(part, part) for part in parts]
    return ew.add(*squares) if squares[1:] else squares[0]


@implements(np.var, method="var")
def var(
    a: ArrayLike,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    out: Out = None,
    ddof: RealLike = 0,
    keepdims: BoolLike = False,
    *,
    where: ArrayLike = True,
    mean: ArrayLike | None = None,
    correction: RealLike | None = None,
) -> Numeric:
    ddof = ddof if correction is None else correction
    return variance(a, axis, dtype, out, ddof, keepdims, where, mean, "Degrees of freedom <= 0 for slice")


def variance(
    a: ArrayLike,
    axis: Axes | None,
    dtype: DTypeLike | None,
    out: Out,
    ddof: RealLike,
    keepdims: BoolLike,
    where: ArrayLike,
    mean: ArrayLike | None,
    warning: str,
) -> Numeric:
    x = as_array(a)
    axes, mask = reduced_axes(x, axis), as_mask(where, x)
    count = _count_chosen(x, axes, mask)
    sources = x, where, mean
    if mean is None:
        mean = wrap(ops.spread(_mean(x.read(), axes, dtype, count, mask), x.sizes, axes))
    squares = _squared_magnitude(operand(apply(np.subtract, x, mean)))
    ddof = operand(ddof)
    # The count is 64 bits wide in NumPy, whatever the dtype of `ddof`.
    ddof = ddof if type_of(ddof).weak else astype(ddof, np.result_type(np.intp, type_of(ddof).dtype))
    warn_if_any(ew.less_equal(count, ddof), warning)
    freedom = ew.maximum(ew.subtract(count, ddof), 0)
    if out is not None:
        working = float if dtype is None and x.type.dtype.kind in "biu" else dtype
        return _mean_into(out, Array.new(squares), freedom, axis, working, keepdims, where)
    return finish(_mean(squares, axes, dtype, freedom, mask), x, axes, None, keepdims, *sources)


@implements(np.std, method="std")
def std(
    a: ArrayLike,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    out: Out = None,
    ddof: RealLike = 0,
    keepdims: BoolLike = False,
    **options: Any,
) -> Numeric:
    return deliver(root(var(a, axis, dtype, out, ddof, keepdims, **options)), out)


def root(squares: Numeric) -> Numeric:
    """The square root of a sum of squares, whose infinite slope at 0 is kept out of the gradient."""
    value = operand(squares)
    return like(astype(ew.where(ew.equal(value, 0), 0, ew.sqrt(value)), type_of(value).dtype), [squares])
