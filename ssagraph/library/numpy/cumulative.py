"""Running totals."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ssagraph.ops.pointwise import astype
from ssagraph.ops.scans import scan
from ssagraph.trace.rules import implements
from ssagraph.trace.values.operands import as_array, as_axis

from .rearranging import atleast_1d, flatten
from .reductions import prepended, reduction_dtype
from .ufuncs import deliver, like, made_from


def accumulate(ufunc: np.ufunc, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None) -> Any:
    x = as_array(array)
    if not x.sizes:
        raise TypeError("cannot accumulate on a scalar")
    values = astype(x.read(), reduction_dtype(ufunc, x, dtype, out))
    totals = scan(values, of=ufunc.__name__, axis=as_axis(axis, len(x.sizes)))
    return deliver(like(totals, [x]), out, "unsafe")


def _running(ufunc: np.ufunc, a: Any, axis: Any, dtype: Any, out: Any) -> Any:
    x, axis = (flatten(a), 0) if axis is None else (atleast_1d(a), axis)
    return accumulate(ufunc, x, axis, dtype, out)


@implements(np.cumsum, method="cumsum")
def cumsum(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    return _running(np.add, a, axis, dtype, out)


@implements(np.cumprod, method="cumprod")
def cumprod(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    return _running(np.multiply, a, axis, dtype, out)


def _cumulative(
    ufunc: np.ufunc,
    x: Any,
    *,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    include_initial: Any = False,
) -> Any:
    rank = len(atleast_1d(x).sizes)
    if axis is None and rank > 1:
        raise ValueError("For arrays which have more than one dimension ``axis`` argument is required.")
    if not include_initial:
        return _running(ufunc, x, axis, dtype, out)
    totals = _running(ufunc, x, axis, dtype, None)
    longer = prepended(totals.read(), as_axis(axis or 0, rank), totals.type.scalar(ufunc.identity))
    return deliver(made_from(longer, x), out, "unsafe")


implements(np.cumulative_sum)(partial(_cumulative, np.add))
implements(np.cumulative_prod)(partial(_cumulative, np.multiply))
