"""Sums, products and extremes."""

from __future__ import annotations

import math

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Operand, Span, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import reductions as ops
from ssagraph.ops import sizes
from ssagraph.ops.broadcasting import fit_into
from ssagraph.ops.checks import ensure
from ssagraph.ops.markers import stop_gradient
from ssagraph.ops.pointwise import astype
from ssagraph.ops.scans import positions_along, scan
from ssagraph.ops.shapes import broadcast, reshape
from ssagraph.ops.slicing import set_slice, slice_, span_along
from ssagraph.ops.softmax import logsumexp
from ssagraph.trace.arrays import layout
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.objects.typing import ArrayLike, Axes, BoolLike, DType, DTypeLike, IntLike, Numeric, Out
from ssagraph.trace.rules import implements, require_default
from ssagraph.trace.values.operands import as_array, as_axes, as_axis, as_dtype, converted, operand

from .rearranging import flatten
from .scalar_conversions import item
from .ufuncs import common_layout, deliver, example, like, output_array

_PRIMITIVES: dict[np.ufunc, ops.Reduction] = {
    np.add: ops.sum_,
    np.multiply: ops.prod,
    np.maximum: ops.max_,
    np.minimum: ops.min_,
    np.logical_or: ops.max_,
    np.logical_and: ops.min_,
}
# The sums of numbers that are given by their logarithms, each with the natural logarithm of its base.
_LOGARITHMS: dict[np.ufunc, float] = {np.logaddexp: 1.0, np.logaddexp2: math.log(2)}


def reduced_axes(x: Array, axis: Axes | None) -> tuple[int, ...]:
    # A reduction of a scalar over axis 0 or -1 is allowed, for old code's sake.
    return () if not x.sizes and axis in (0, -1) else tuple(sorted(as_axes(axis, len(x.sizes))))


def finish(
    result: Operand, x: Array, axes: tuple[int, ...], out: Out, keepdims: BoolLike, *sources: object
) -> Numeric:
    """Apply `keepdims` and `out` to a reduction, whose axes keep their memory order in `sources`."""
    if keepdims:
        result = reshape(result, ops.kept_shape(x.sizes, axes))
    kept = [axis for axis in range(len(x.sizes)) if keepdims or axis not in axes]
    strides = layout.reduced(type_of(result).shape, common_layout(x.sizes, sources), kept)
    return deliver(wrap(result, strides), out, "unsafe")


def combine(op: ops.Reduction, x: Operand, axes: tuple[int, ...], dtype: DTypeLike | None) -> Operand:
    """Reduce `x` in NumPy's accumulator dtype: 64 bits for small integers, and float32 for float16."""
    source = type_of(x).dtype
    dtype = np.sum(np.zeros(0, source)).dtype if dtype is None else as_dtype(dtype)
    working = np.float32 if dtype == np.float16 else dtype
    return astype(op(astype(astype(x, dtype), working), axes=axes), dtype)


def count_along(x: Array, axes: tuple[int, ...]) -> Operand:
    return sizes.product(x.sizes[axis] for axis in axes)


def as_mask(where: ArrayLike, x: Array) -> Operand:
    mask = operand(where)
    if type_of(mask).dtype != bool:
        raise TypeError("`where` must be an array of bools")
    return mask if mask is True else broadcast(fit_into(mask, x.sizes), x.sizes)


def reduction_dtype(ufunc: np.ufunc, x: Array, dtype: DTypeLike | None, out: Out) -> DType:
    """The dtype in which `ufunc` combines the elements of `x` with one another."""
    source = x.type.dtype
    target = None if out is None else np.zeros((), output_array(out).type.dtype)
    found = ufunc.reduce(np.ones(1, source), dtype=dtype, out=target if dtype is None else None).dtype
    if dtype is None and target is not None:
        found = ufunc.resolve_dtypes((found, source, None))[-1]
    require_closed(ufunc, as_dtype(found))
    return as_dtype(found)


def require_closed(ufunc: np.ufunc, dtype: DType) -> None:
    """Refuse a ufunc that cannot be fed its own results, or that may raise half-way."""
    if ufunc.resolve_dtypes((dtype, dtype, None)) != (dtype,) * 3 or (
        ufunc is np.power and dtype.kind == "i"
    ):
        raise CompileError(
            f"this method of np.{ufunc.__name__} is not supported for {dtype}", "Write a loop."
        )


def reduce(
    ufunc: np.ufunc,
    array: ArrayLike,
    axis: Axes | None = 0,
    dtype: DTypeLike | None = None,
    out: Out = None,
    keepdims: BoolLike = False,
    initial: ArrayLike | None = None,
    where: ArrayLike = True,
) -> Numeric:
    x, name = as_array(array), ufunc.__name__
    axes, dtype = reduced_axes(x, axis), reduction_dtype(ufunc, x, dtype, out)
    values = astype(x.read(), dtype)
    start = None if initial is None else converted(initial, dtype)
    identity = None if ufunc.identity is None else np.array(ufunc.identity).astype(dtype)[()]
    if start is None and identity is None:
        ensure(where is True, ValueError, f"reduction operation '{name}' needs 'initial' to use a where mask")
        _require_elements(x, axes, name)
    if where is not True:
        if identity is None and ufunc not in (np.maximum, np.minimum, np.fmax, np.fmin):
            require_default("where", where, True)
        values = ew.where(as_mask(where, x), values, start if identity is None else identity)
    if ufunc in _PRIMITIVES:
        result = combine(_PRIMITIVES[ufunc], values, axes, dtype)
        result = result if start is None else ew.UFUNCS[ufunc](start, result)
    elif ufunc in _LOGARITHMS and dtype in (np.float32, np.float64):
        result = _logarithm_of_sum(values, axes, _LOGARITHMS[ufunc])
        result = result if start is None else ew.UFUNCS[ufunc](start, result)
    else:
        ufunc.reduce(example(x), axes, dtype)  # Raises if the order of several axes would matter.
        first = identity if start is None else start
        result = values if axes or first is None else ew.UFUNCS[ufunc](first, values)
        for along in reversed(axes):
            result = _fold(name, result, along, first if along == axes[0] else identity)
    return finish(result, x, axes, out, keepdims, x, where)


def _logarithm_of_sum(values: Operand, axes: tuple[int, ...], scale: float) -> Operand:
    """Unlike a running total, this does not absorb its terms, so each gets its share of the derivative."""
    if scale == 1:
        return logsumexp(values, axes=axes)
    # Only differences are scaled, since scaling rounds.
    peak = stop_gradient(ops.max_(values, axes=axes))
    peak = ew.where(ew.UFUNCS[np.isfinite](peak), peak, 0)
    shifted = ew.subtract(values, ops.spread(peak, type_of(values).shape, axes))
    return ew.add(ew.divide(logsumexp(ew.multiply(shifted, scale), axes=axes), scale), peak)


def _fold(name: str, values: Operand, axis: int, start: Operand | None) -> Operand:
    """The last of the running totals."""
    if start is not None:
        values = prepended(values, axis, start)
    shape = type_of(values).shape
    return slice_(scan(values, of=name, axis=axis), span_along(shape, axis, sizes.minus(shape[axis], 1)))


def prepended(values: Operand, axis: int, first: Operand) -> Operand:
    shape = type_of(values).shape
    longer = (*shape[:axis], sizes.plus(shape[axis], 1), *shape[axis + 1 :])
    return set_slice(broadcast(first, longer), span_along(shape, axis, Span(1, shape[axis])), values)


@implements(np.sum, method="sum")
def sum_(
    a: ArrayLike,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    out: Out = None,
    keepdims: BoolLike = False,
    initial: ArrayLike | None = None,
    where: ArrayLike = True,
) -> Numeric:
    return reduce(np.add, a, axis, dtype, out, keepdims, initial, where)


@implements(np.prod, method="prod")
def prod(
    a: ArrayLike,
    axis: Axes | None = None,
    dtype: DTypeLike | None = None,
    out: Out = None,
    keepdims: BoolLike = False,
    initial: ArrayLike | None = None,
    where: ArrayLike = True,
) -> Numeric:
    return reduce(np.multiply, a, axis, dtype, out, keepdims, initial, where)


@implements(np.max, np.amax, method="max")
def max_(
    a: ArrayLike,
    axis: Axes | None = None,
    out: Out = None,
    keepdims: BoolLike = False,
    initial: ArrayLike | None = None,
    where: ArrayLike = True,
) -> Numeric:
    return reduce(np.maximum, a, axis, None, out, keepdims, initial, where)


@implements(np.min, np.amin, method="min")
def min_(
    a: ArrayLike,
    axis: Axes | None = None,
    out: Out = None,
    keepdims: BoolLike = False,
    initial: ArrayLike | None = None,
    where: ArrayLike = True,
) -> Numeric:
    return reduce(np.minimum, a, axis, None, out, keepdims, initial, where)


@implements(np.any, method="any")
def any_(
    a: ArrayLike,
    axis: Axes | None = None,
    out: Out = None,
    keepdims: BoolLike = False,
    *,
    where: ArrayLike = True,
) -> Numeric:
    return reduce(np.logical_or, a, axis, bool, out, keepdims, None, where)


@implements(np.all, method="all")
def all_(
    a: ArrayLike,
    axis: Axes | None = None,
    out: Out = None,
    keepdims: BoolLike = False,
    *,
    where: ArrayLike = True,
) -> Numeric:
    return reduce(np.logical_and, a, axis, bool, out, keepdims, None, where)


@implements(np.count_nonzero)
def count_nonzero(a: ArrayLike, axis: Axes | None = None, *, keepdims: BoolLike = False) -> Numeric:
    count = sum_(like(astype(as_array(a).read(), bool), [a]), axis, keepdims=keepdims)
    # Older versions of NumPy count a whole array into a Python int.
    gives_int = not isinstance(np.count_nonzero(0), np.integer)
    return item(count) if gives_int and axis is None and not keepdims else count


def _require_elements(x: Array, axes: tuple[int, ...], name: str) -> None:
    message = f"zero-size array to reduction operation {name} which has no identity"
    ensure(sizes.is_at_most(1, count_along(x, axes)), ValueError, message)


def _first_extreme(
    op: ops.Extreme, a: ArrayLike, axis: IntLike | None, out: Out, keepdims: BoolLike
) -> Numeric:
    whole = as_array(a)
    x = flatten(whole) if axis is None or not whole.sizes else whole
    along = 0 if axis is None else as_axis(axis, len(x.sizes))
    _require_elements(x, (along,), f"arg{op.name}")
    values = x.read()
    is_extreme = ops.is_extreme(values, ops.spread(op(values, axes=(along,)), x.sizes, (along,)))
    first = ops.min_(ew.where(is_extreme, positions_along(x.sizes, along), x.sizes[along]), axes=(along,))
    return finish(first, whole, reduced_axes(whole, axis), out, keepdims)


@implements(np.argmax, method="argmax")
def argmax(
    a: ArrayLike, axis: IntLike | None = None, out: Out = None, *, keepdims: BoolLike = False
) -> Numeric:
    return _first_extreme(ops.max_, a, axis, out, keepdims)


@implements(np.argmin, method="argmin")
def argmin(
    a: ArrayLike, axis: IntLike | None = None, out: Out = None, *, keepdims: BoolLike = False
) -> Numeric:
    return _first_extreme(ops.min_, a, axis, out, keepdims)
