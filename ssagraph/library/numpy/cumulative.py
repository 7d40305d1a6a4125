"""Running totals."""

from __future__ import annotations

from functools import partial

import numpy as np

from ssagraph.ops.pointwise import astype
from ssagraph.ops.scans import scan
from ssagraph.trace.arrays.handles import Array
from ssagraph.trace.objects.typing import ArrayLike, BoolLike, DTypeLike, IntLike, Out
from ssagraph.trace.rules import implements
from ssagraph.trace.values.operands import as_array, as_axis

from .rearranging import atleast_1d, flatten
from .reductions import prepended, reduction_dtype
from .ufuncs import deliver, like, made_from


def accumulate(
    ufunc: np.ufunc,
    array: ArrayLike,
    axis: IntLike | None = 0,
    dtype: DTypeLike | None = None,
    out: Out = None,
) -> Array:
    x = as_array(array)
    if not x.sizes:
        raise TypeError("cannot accumulate on a scalar")
    values = astype(x.read(), reduction_dtype(ufunc, x, dtype, out))
    totals = scan(values, of=ufunc.__name__, axis=as_axis(axis, len(x.sizes)))
    return deliver(as_array(like(totals, [x])), out, "unsafe")


def _running(ufunc: np.ufunc, a: ArrayLike, axis: IntLike | None, dtype: DTypeLike | None, out: Out) -> Array:
    x, axis = (flatten(a), 0) if axis is None else (atleast_1d(a), axis)
    return accumulate(ufunc, x, axis, dtype, out)


@implements(np.cumsum, method="cumsum")
def cumsum(
    a: ArrayLike, axis: IntLike | None = None, dtype: DTypeLike | None = None, out: Out = None
) -> Array:
    return _running(np.add, a, axis, dtype, out)


@implements(np.cumprod, method="cumprod")
def cumprod(
    a: ArrayLike, axis: IntLike | None = None, dtype: DTypeLike | None = None, out: Out = None
) -> Array:
    return _running(np.multiply, a, axis, dtype, out)


def _cumulative(
    ufunc: np.ufunc,
    x: ArrayLike,
    *,
    axis: IntLike | None = None,
    dtype: DTypeLike | None = None,
    out: Out = None,
    include_initial: BoolLike = False,
) -> Array:
    rank = len(atleast_1d(x).sizes)
    if axis is None and rank > 1:
        raise ValueError("For arrays which have more than one dimension ``axis`` argument is required.")
    if not include_initial:
        return _running(ufunc, x, axis, dtype, out)
    totals = _running(ufunc, x, axis, dtype, None)
    longer = prepended(totals.read(), as_axis(axis or 0, rank), totals.type.scalar(ufunc.identity))
    return deliver(as_array(made_from(longer, x)), out, "unsafe")


implements(np.cumulative_sum)(partial(_cumulative, np.add))
implements(np.cumulative_prod)(partial(_cumulative, np.multiply))
