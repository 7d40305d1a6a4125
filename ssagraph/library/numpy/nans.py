"""Reductions that skip NaNs."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from ssagraph.ops.checks import ensure
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.objects.typing import ArrayLike, Axes, BoolLike, DTypeLike, Numeric, Out, RealLike
from ssagraph.trace.rules import Rule, implements
from ssagraph.trace.values.operands import as_array, converted, operand

from .cumulative import cumprod, cumsum
from .moments import mean, root, var, variance, warn_if_any
from .reductions import all_, any_, argmax, argmin, max_, min_, prod, sum_
from .selection import where as choose_where
from .ufuncs import deliver, made_from


def _replaced(a: ArrayLike, number: float) -> Numeric:
    x = as_array(a)
    return choose_where(x != x, number, x) if x.type.dtype.kind in "fc" else x


def _chosen(x: Array, where: ArrayLike) -> ArrayLike:
    return (x == x) & where if x.type.dtype.kind in "fc" else where


def _register_neutral(function: Callable[..., object], rule: Callable[..., Numeric], neutral: int) -> None:
    checked = Rule(function.__name__, rule)
    implements(function)(lambda a, *args, **kwargs: checked(_replaced(a, neutral), *args, **kwargs))


_register_neutral(np.nansum, sum_, 0)
_register_neutral(np.nanprod, prod, 1)
_register_neutral(np.nancumsum, cumsum, 0)
_register_neutral(np.nancumprod, cumprod, 1)


def _extreme(
    rule: Callable[..., Numeric],
    loser: float,
    a: ArrayLike,
    axis: Axes | None = None,
    out: Out = None,
    keepdims: BoolLike = False,
    initial: ArrayLike | None = None,
    where: ArrayLike = True,
) -> Numeric:
    x = as_array(a)
    if x.type.dtype.kind not in "fc":
        return rule(x, axis, out, keepdims, initial, where)
    is_void = all_(x != x, axis, keepdims=keepdims, where=where)
    # NumPy has another way for lists, in which `initial` does not fill a slice of NaNs.
    if initial is not None and isinstance(a, Array):
        start = wrap(converted(initial, x.type.dtype))
        is_void, initial = is_void & (start != start), _replaced(start, loser)[()]
    result = rule(_replaced(x, loser), axis, None, keepdims, initial, where)
    warn_if_any(operand(is_void), f"All-NaN {'slice' if isinstance(a, Array) else 'axis'} encountered")
    return deliver(made_from(choose_where(is_void, np.nan, result), x), out, "unsafe")


def _first_extreme(
    rule: Callable[..., Numeric],
    loser: float,
    a: ArrayLike,
    axis: Axes | None = None,
    out: Out = None,
    *,
    keepdims: BoolLike = False,
) -> Numeric:
    x = as_array(a)
    ensure(operand(all_(any_(x == x, axis))), ValueError, "All-NaN slice encountered")
    return rule(_replaced(x, loser), axis, out, keepdims=keepdims)


implements(np.nanmax)(partial(_extreme, max_, -np.inf))
implements(np.nanmin)(partial(_extreme, min_, np.inf))
implements(np.nanargmax)(partial(_first_extreme, argmax, -np.inf))
implements(np.nanargmin)(partial(_first_extreme, argmin, np.inf))


@implements(np.nanmean)
def nanmean(
    a: ArrayLike,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    out: Out = None,
    keepdims: BoolLike = False,
    *,
    where: ArrayLike = True,
) -> Numeric:
    x = as_array(a)
    return mean(x, axis, dtype, out, keepdims, where=_chosen(x, where))


@implements(np.nanvar)
def nanvar(
    a: ArrayLike,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    out: Out = None,
    ddof: RealLike = 0,
    keepdims: BoolLike = False,
    *,
    where: ArrayLike = True,
    mean: ArrayLike | None = None,
) -> Numeric:
    x = as_array(a)
    if x.type.dtype.kind not in "fc":
        return var(x, axis, dtype, out, ddof, keepdims, where=where, mean=mean)
    chosen, warning = _chosen(x, where), "Degrees of freedom <= 0 for slice."
    result = variance(_replaced(x, 0), axis, dtype, None, ddof, keepdims, chosen, mean, warning)
    result = made_from(choose_where(sum_(chosen, axis, keepdims=keepdims) > ddof, result, np.nan), x)
    return deliver(result, out, "unsafe")


@implements(np.nanstd)
def nanstd(
    a: ArrayLike,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    out: Out = None,
    ddof: RealLike = 0,
    keepdims: BoolLike = False,
    *,
    where: ArrayLike = True,
    mean: ArrayLike | None = None,
) -> Numeric:
    return deliver(root(nanvar(a, axis, dtype, None, ddof, keepdims, where=where, mean=mean)), out)
