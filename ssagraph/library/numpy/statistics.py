"""Averages, quantiles and correlations."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import type_of
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.gathering import POSITION
from ssagraph.ops.markers import straight_through
from ssagraph.ops.pointwise import astype
from ssagraph.ops.reductions import kept_shape
from ssagraph.ops.shapes import broadcast
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.objects.typing import (
    ArrayLike,
    Axes,
    BoolLike,
    DTypeLike,
    NDArray,
    Numeric,
    Out,
    RealLike,
)
from ssagraph.trace.rules import implements, require_default
from ssagraph.trace.state.known import known
from ssagraph.trace.values.indexing import set_item
from ssagraph.trace.values.operands import as_array, as_axes, operand, wrap_shape

from .creation import array, as_real, full
from .joining import concatenate
from .matrices import diagonal
from .moments import mean, warn_if_any
from .products import matmul
from .rearranging import atleast_2d, expand_dims, imag, moveaxis, real, reshape, squeeze, transpose
from .reductions import all_, any_, max_, min_, sum_
from .selection import clip, conjugate, where
from .sorting import sort
from .taking import take_along_axis
from .ufuncs import apply, deliver, example, in_unknown_order, require_shape

# The methods that interpolate at `n * q + alpha + q * (1 - alpha - beta) - 1`, with their alpha and beta.
_PLOTTING_POSITIONS = {
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (0.5, 0.5),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}
_ROUNDINGS = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}
_NO_MEAN = "Mean of empty slice"


@implements(np.ptp)
def ptp(a: ArrayLike, axis: Axes | None = None, out: Out = None, keepdims: BoolLike = False) -> Numeric:
    return apply(np.subtract, max_(a, axis, keepdims=keepdims), min_(a, axis, keepdims=keepdims), out=out)


@implements(np.average)
def average(
    a: ArrayLike,
    axis: Axes | None = None,
    weights: ArrayLike | None = None,
    returned: BoolLike = False,
    *,
    keepdims: BoolLike = False,
) -> Numeric | tuple[Numeric, Numeric]:
    x = as_array(a)
    axes = as_axes(axis, len(x.sizes))
    if weights is None:
        result, total = mean(x, axes, keepdims=keepdims), wrap(sizes.product(x.sizes[k] for k in axes))
    else:
        w = as_array(weights)
        is_full = len(w.sizes) == len(x.sizes)
        error = TypeError if axis is None else ValueError
        require_shape(
            w.sizes, x.sizes if is_full else tuple(x.sizes[k] for k in axes), "the weights do not fit", error
        )
        if not is_full:
            w = w.viewed(
                w.view.rearranged([axes.index(k) if k in axes else None for k in range(len(x.sizes))])
            )
        dtype = np.result_type(x.type.dtype, w.type.dtype, *[float] * (x.type.dtype.kind in "biu"))
        total = sum_(w, axes, dtype, keepdims=keepdims)
        ensure(operand(all_(total)), ZeroDivisionError, "Weights sum to zero, can't be normalized")
        result = sum_(apply(np.multiply, x, w, dtype=dtype), axes, keepdims=keepdims) / total
    type_ = type_of(operand(result))
    return (result, wrap(broadcast(astype(operand(total), type_.dtype), type_.shape))) if returned else result


class _Ranked:
    """The elements that each result of a reduction comes from, in order. NaNs are skipped, or else spread."""

    def __init__(self, a: ArrayLike, axis: Axes | None, *, skips_nan: bool) -> None:
        self._source = x = as_array(a)
        self._axes = axes = as_axes(axis, len(x.sizes))
        x = moveaxis(x, axes, tuple(range(-len(axes), 0)))
        self.rest, size = (
            x.sizes[: len(x.sizes) - len(axes)],
            sizes.product(x.sizes[len(x.sizes) - len(axes) :]),
        )
        rows = sort(reshape(x, wrap_shape((*self.rest, size))))
        self.count = sum_(rows == rows, -1) if skips_nan else wrap(size)
        self.is_empty = sizes.is_equal(size, 0)
        if skips_nan:
            warn_if_any(operand(wrap(self.is_empty) & (wrap(sizes.product(self.rest)) > 0)), _NO_MEAN)
            warn_if_any(operand((self.count == 0) & (wrap(size) > 0)), "All-NaN slice encountered")
        if not sizes.at_most(1, size):
            # Something to read in an empty row.
            filler = full(wrap_shape((*self.rest, sizes.larger(sizes.minus(1, size), 0))), 0, x.type.dtype)
            rows = concatenate([rows, filler], -1)
        self._rows = rows
        self._is_nan = (self.count == 0) | (not skips_nan and apply(np.isnan, rows[..., -1]))

    def at(self, rank: ArrayLike) -> Numeric:
        """For each row the element of this rank, which may have leading axes of its own."""
        inside = apply(np.maximum, apply(np.minimum, array(rank, POSITION), self.count - 1), 0)
        extra = max(len(as_array(inside).sizes) - len(self.rest), 0)
        positions = array(expand_dims(inside, -1), ndmin=len(self.rest) + 1)
        return take_along_axis(self._rows[(None,) * extra], positions)[..., 0]

    def finish(self, result: Numeric, out: Out, keepdims: BoolLike) -> Numeric:
        if as_array(result).type.dtype.kind in "fc":
            result = where(self._is_nan, np.nan, result)
        if keepdims:
            shape = as_array(result).sizes
            leading = shape[: len(shape) - len(self.rest)]
            result = reshape(result, wrap_shape((*leading, *kept_shape(self._source.sizes, self._axes))))
        return deliver(in_unknown_order(operand(result)), out)


def median(
    a: ArrayLike,
    axis: Axes | None = None,
    out: Out = None,
    overwrite_input: BoolLike = False,
    keepdims: BoolLike = False,
    *,
    skips_nan: bool = False,
) -> Numeric:
    require_default("overwrite_input", overwrite_input, False)
    ranked, dtype = _Ranked(a, axis, skips_nan=skips_nan), np.mean(example(a)).dtype
    warn_if_any(not skips_nan and ranked.is_empty, _NO_MEAN)
    working = np.result_type(dtype, np.float32)
    low, high = (array(ranked.at(rank), working) for rank in ((ranked.count - 1) // 2, ranked.count // 2))
    return ranked.finish(array(where(ranked.count % 2, low, (low + high) / 2), dtype), out, keepdims)


def _quantile(
    function: Callable[..., NDArray],
    a: ArrayLike,
    q: ArrayLike,
    axis: Axes | None = None,
    out: Out = None,
    overwrite_input: BoolLike = False,
    method: str = "linear",
    keepdims: BoolLike = False,
) -> Numeric:
    require_default("overwrite_input", overwrite_input, False)
    dtype = function(example(a), example(q), method=method).dtype
    require_default("method", method, "linear", "midpoint", *_ROUNDINGS, *_PLOTTING_POSITIONS)
    whole = 100 if function in (np.percentile, np.nanpercentile) else 1
    ranked = _Ranked(a, axis, skips_nan=function in (np.nanquantile, np.nanpercentile))
    if function in (np.quantile, np.percentile):
        ensure(operand(ranked.count > 0), IndexError, "there is no quantile of an empty array")
    elif as_array(q).sizes:
        cause = "several quantiles of an empty array, for which NumPy gives one NaN, are not supported"
        ensure(sizes.is_at_most(1, sizes.product(as_array(a).sizes)), CompileError, cause)
    share = (array(q, float) / whole)[(..., *[None] * len(ranked.rest))]
    ensure(operand(all_((share >= 0) & (share <= 1))), ValueError, f"q must be in the range [0, {whole}]")
    rank = share * (ranked.count - 1)
    if method in _ROUNDINGS:
        return ranked.finish(ranked.at(apply(_ROUNDINGS[method], rank)), out, keepdims)
    if method in _PLOTTING_POSITIONS:
        alpha, beta = _PLOTTING_POSITIONS[method]
        rank = ranked.count * share + (alpha + share * (1 - alpha - beta)) - 1
    below = apply(np.floor, rank)
    low, high = array(ranked.at(below), dtype), array(ranked.at(below + 1), dtype)
    weight = where(rank == below, 0, 0.5) if method == "midpoint" else rank - below
    # From the nearer end, so that each end is met exactly.
    result: Numeric = where(weight < 0.5, low + (high - low) * weight, high - (high - low) * (1 - weight))
    if method == "linear":
        # At the end of its range, `q` has the slope of the last interval.
        ending = where(rank == ranked.count - 1, low + (low - ranked.at(below - 1)) * weight, result)
        result = wrap(straight_through(operand(result), operand(ending)))
    return ranked.finish(array(result, dtype), out, keepdims)


implements(np.median)(median)
implements(np.nanmedian)(partial(median, skips_nan=True))
for _function in (np.quantile, np.percentile, np.nanquantile, np.nanpercentile):
    implements(_function)(partial(_quantile, _function))


@implements(np.cov)
def cov(
    m: ArrayLike,
    y: ArrayLike | None = None,
    rowvar: BoolLike = True,
    bias: BoolLike = False,
    ddof: RealLike | None = None,
    fweights: ArrayLike | None = None,
    aweights: ArrayLike | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Array:
    given = [as_array(x) for x in (m, y) if x is not None]
    ensure(all(len(x.sizes) <= 2 for x in given), ValueError, "the data has more than 2 dimensions")
    dtype = np.result_type(*[x.type.dtype for x in given], float) if dtype is None else dtype
    parts = [atleast_2d(x) if rowvar or len(x.sizes) < 2 else transpose(x) for x in given]
    if y is not None and not rowvar and known(wrap(atleast_2d(y).sizes[0]), "the shape of y") == 1:
        parts[1] = atleast_2d(y)
    data = concatenate(parts, dtype=dtype, casting="unsafe")
    ddof = int(not bias) if ddof is None else ddof
    weights: Numeric | None = None
    freedom = wrap(data.sizes[1]) - ddof
    for factor in (as_real(w) for w in (fweights, aweights) if w is not None):
        require_shape(
            factor.sizes, data.sizes[1:], "incompatible numbers of samples and weights", RuntimeError
        )
        ensure(operand(~any_(factor < 0)), ValueError, "weights cannot be negative")
        weights = factor if weights is None else weights * factor
    if weights is not None:
        total = sum_(weights)
        freedom = total - (ddof if aweights is None else ddof * sum_(weights * array(aweights)) / total)
    warn_if_any(operand((freedom <= 0) & (wrap(data.sizes[0]) > 0)), "Degrees of freedom <= 0 for slice")
    centred = array(data - average(data, 1, weights, keepdims=True), dtype)
    result = matmul(centred, conjugate(transpose(centred if weights is None else centred * weights)))
    result *= 1 / apply(np.maximum, freedom, 0.0)
    return squeeze(result)


@implements(np.corrcoef)
def corrcoef(
    x: ArrayLike, y: ArrayLike | None = None, rowvar: BoolLike = True, *, dtype: DTypeLike | None = None
) -> Numeric:
    c = cov(x, y, rowvar, dtype=dtype)
    if not c.sizes:
        return c / c
    deviations = apply(np.sqrt, real(diagonal(c)))
    result = as_array(c / deviations[:, None] / deviations)
    for part in map(as_array, (real(result), imag(result))) if c.type.dtype.kind == "c" else (result,):
        # What is clipped is a rounding error, and no reason to lose the curvature at a perfect correlation.
        set_item(part, ..., wrap(straight_through(operand(clip(part, -1, 1)), operand(part))))
    return result
