"""Differences, integrals, interpolation and convolution of sampled functions."""

from __future__ import annotations

from typing import Any

import numpy as np

from ssagraph.ir import Operand, Size, Span, Value
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.markers import straight_through
from ssagraph.ops.shapes import broadcast, iota
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.objects.typing import ArrayLike, Axes, IntLike, Numeric, RealLike
from ssagraph.trace.rules import implements
from ssagraph.trace.state.known import known
from ssagraph.trace.values.indexing import set_item
from ssagraph.trace.values.operands import as_array, as_axes, as_axis, operand

from .creation import array, as_real, full_like
from .cumulative import cumsum
from .joining import along, concatenate, diff
from .rearranging import moveaxis
from .reductions import all_, sum_
from .selection import conjugate, where
from .sorting import argsort, searchsorted
from .taking import pick
from .ufuncs import apply, example, require_shape

# A kernel up to this long is applied as shifted slices, which vectorise along the signal.
_SHORT_KERNEL = 8


@implements(np.gradient)
def gradient(
    f: ArrayLike, *varargs: RealLike, axis: Axes | None = None, edge_order: IntLike = 1
) -> Array | tuple[Array, ...]:
    x, order = as_array(f), known(edge_order, "the order at the edges")
    axes = as_axes(axis, len(x.sizes))
    is_shared = len(varargs) == 1 and not as_array(varargs[0]).sizes
    spacings = (varargs or (1.0,)) * len(axes) if is_shared or not varargs else varargs
    ensure(len(spacings) == len(axes), TypeError, "invalid number of arguments")
    ensure(order <= 2, ValueError, "'edge_order' greater than 2 not supported")
    x = array(x, float) if x.type.dtype.kind in "iu" else x
    results = tuple(_derivative(x, *pair, order) for pair in zip(axes, spacings, strict=True))
    return results[0] if len(results) == 1 else results


def _derivative(x: Array, axis: int, spacing: RealLike, order: int) -> Array:
    result = full_like(x, 0)
    y, slope = moveaxis(x, axis, -1), moveaxis(result, axis, -1)
    message = "Shape of array too small to calculate a numerical gradient"
    ensure(sizes.is_at_most(order + 1, y.sizes[-1]), ValueError, message)
    if (places := as_array(spacing)).sizes:
        require_shape(
            places.sizes, y.sizes[-1:], "distances must be scalars or match the length of the dimension"
        )
        steps = diff(places if places.type.dtype.kind in "fc" else array(places, float))
        is_even = all_(steps == steps[0])
        # Even coordinates count as one spacing, but each of them still has a derivative of its own.
        parts = [
            wrap(straight_through(operand(where(is_even, even, uneven)), operand(uneven)))
            for even, uneven in zip(
                _evenly(y, steps[0], order), _unevenly(y, steps, is_even, order), strict=True
            )
        ]
    else:
        parts = _evenly(y, spacing, order)
    for place, part in zip((slice(1, -1), slice(1), slice(-1, None)), parts, strict=True):
        set_item(slope, (..., place), part)
    return result


def _from_ends(y: Numeric, count: int) -> list[list[Numeric]]:
    """The first few items along the last axis, and the last few from the end. Each keeps the axis."""
    return [[y[..., k, None] for k in ranks] for ranks in (range(count), range(-1, -count - 1, -1))]


def _evenly(y: Array, step: RealLike, order: int) -> list[Numeric]:
    """The slopes inside, at the start and at the end."""
    if order == 1:
        first, last = ((y1 - y0) / step for y0, y1 in _from_ends(y, 2))
    else:
        first, last = (
            -1.5 / step * y0 + 2.0 / step * y1 - 0.5 / step * y2 for y0, y1, y2 in _from_ends(y, 3)
        )
    return [(y[..., 2:] - y[..., :-2]) / (2.0 * step), first, 0 - last]


def _unevenly(y: Array, steps: Numeric, is_even: Numeric, order: int) -> list[Numeric]:
    """The slopes for uneven spacing, from parabolas. No two steps are multiplied, which might overflow."""

    def outward(values: list[Numeric], near: Numeric, far: Numeric | None = None) -> Numeric:
        if far is None:
            return (values[1] - values[0]) / near
        span = near + far
        return (
            -(near + span) / span / near * values[0]
            + span / far / near * values[1]
            - near / span / far * values[2]
        )

    count = 1 if order == 1 else 2
    first, last = (
        outward(values, *ends)
        for values, ends in zip(_from_ends(y, count + 1), _from_ends(steps, count), strict=True)
    )
    a, b, middle = steps[:-1], steps[1:], y[..., 1:-1]
    middle = where(is_even & ~apply(np.isfinite, middle), 0, middle)
    inside = -b / (a + b) / a * y[..., :-2] + (b - a) / a / b * middle + a / (a + b) / b * y[..., 2:]
    return [inside, first, 0 - last]


@implements(np.trapezoid)
def trapezoid(y: ArrayLike, x: ArrayLike | None = None, dx: ArrayLike = 1.0, axis: IntLike = -1) -> Numeric:
    heights = as_array(y)
    rank = len(heights.sizes)
    own = as_axis(axis, rank)
    if x is not None:
        places = as_array(x)
        dx = diff(places, axis=axis) if places.sizes[1:] else diff(places)[(..., *[None] * (rank - own - 1))]
    return sum_(dx * (heights[along(own, 1, None)] + heights[along(own, None, -1)]) / 2.0, axis)


@implements(np.interp)
def interp(
    x: ArrayLike,
    xp: ArrayLike,
    fp: ArrayLike,
    left: ArrayLike | None = None,
    right: ArrayLike | None = None,
    period: Numeric | None = None,
) -> Numeric:
    at, knots = as_real(x), as_real(xp)
    values = array(fp, complex if as_array(fp).type.dtype.kind == "c" else float)
    require_shape(values.sizes, knots.sizes[:1], "fp and xp must be vectors of the same length")
    ensure(
        len(knots.sizes) == 1 and sizes.is_at_most(1, knots.sizes[0]),
        ValueError,
        "xp must be a vector with elements",
    )
    if period is not None:
        ensure(operand(period != 0), ValueError, "period must be a non-zero value")
        period, left, right = abs(period), None, None
        at, order = as_array(at % period), argsort(knots % period)
        knots, values = (as_array(pick(table, order)) for table in (knots % period, values))
        knots = concatenate([knots[-1:] - period, knots, knots[:1] + period])
        values = concatenate([values[-1:], values, values[:1]])
    last = wrap(knots.sizes[0]) - 1
    low = apply(np.maximum, apply(np.minimum, searchsorted(knots, at, "right"), last) - 1, 0)
    high = apply(np.minimum, low + 1, last)
    x0, x1, y0, y1 = (pick(table, end) for table in (knots, values) for end in (low, high))
    slope = (y1 - y0) / (x1 - x0)
    result = slope * (at - x0) + y0
    if values.type.dtype.kind == "f":
        # Beside an infinite value the line is NaN from one end, and may not be from the other.
        rescue = where((at == x0) | (y0 == y1) & ((at == at) | (last == 0)), y0, slope * (at - x1) + y1)
        result = where(result == result, result, rescue)
    result = where(at == knots[-1], values[-1], result)
    result = where(at > knots[-1], values[-1] if right is None else right, result)
    return wrap(operand(where(at < knots[0], values[0] if left is None else left, result)))


def _convolution(a: ArrayLike, v: ArrayLike, mode: Any, *, correlates: bool) -> Numeric:
    dtype = np.convolve(example(a), example(v), mode).dtype
    signal, kernel = array(a, dtype, ndmin=1), array(v, dtype, ndmin=1)
    (size,), (width,) = signal.sizes, kernel.sizes
    shorter, longer = sizes.smaller(size, width), sizes.larger(size, width)
    ensure(sizes.is_at_most(1, shorter), ValueError, "the arguments cannot be empty")
    overhang = sizes.minus(shorter, 1)
    start, count = 0, sizes.plus(longer, overhang)
    if mode in ("valid", 0):
        start, count = overhang, sizes.minus(longer, overhang)
    elif mode in ("same", 1):
        # NumPy correlates by swapping a longer kernel and reversing the result, which moves the middle.
        is_reversed = correlates and sizes.is_at_most(sizes.plus(size, 1), width)
        start, count = ew.floor_divide(ew.where(is_reversed, shorter, overhang), 2), longer
    kernel = as_array(conjugate(kernel[::-1])) if correlates else kernel
    if sizes.at_most(size, width) or (
        isinstance(size, int) and size <= _SHORT_KERNEL and not isinstance(width, int)
    ):
        signal, kernel = kernel, signal
    return _slide(signal, kernel[::-1], start, count)


def _slide(signal: Array, weights: Array, start: Operand, count: Size) -> Numeric:
    """`count` results of the full correlation, from `start` on."""
    (size,), (width,) = signal.sizes, weights.sizes
    margin, zero = sizes.minus(width, 1), signal.type.scalar(0)
    fringe = wrap(broadcast(zero, (margin,)))
    padded = concatenate([fringe, signal, fringe])

    def terms(positions: Numeric, samples: Numeric, weight: Numeric) -> Numeric:
        # Padding times an infinite weight must count for nothing.
        return where(
            (positions >= wrap(margin)) & (positions < wrap(sizes.plus(margin, size))), samples * weight, zero
        )

    first = wrap(iota(count)) + wrap(start)
    if isinstance(width, Value) or width > _SHORT_KERNEL:
        positions = first[:, None] + wrap(iota(width))
        return sum_(terms(positions, pick(padded, positions), weights), 1, signal.type.dtype)
    shifts = [
        padded.viewed(padded.view.narrowed({0: Span(sizes.plus(start, k), count)})) for k in range(width)
    ]
    return sum((terms(first + k, shifts[k], weights[k]) for k in range(width)), zero)


@implements(np.convolve)
def convolve(a: ArrayLike, v: ArrayLike, mode: str | int = "full") -> Numeric:
    return _convolution(a, v, mode, correlates=False)


@implements(np.correlate)
def correlate(a: ArrayLike, v: ArrayLike, mode: str | int = "valid") -> Numeric:
    return _convolution(a, v, mode, correlates=True)


@implements(np.unwrap)
def unwrap(
    p: ArrayLike, discont: RealLike | None = None, axis: IntLike = -1, *, period: RealLike = 2 * np.pi
) -> Array:
    dtype = np.result_type(example(p), example(period))
    result = array(p, dtype)
    axis, steps = as_axis(axis, len(result.sizes)), diff(as_array(p), axis=axis)
    half = period // 2 if dtype.kind in "iu" else period / 2
    wrapped = (steps + half) % period - half
    wrapped = where((wrapped == -half) & (steps > 0) & (2 * half == period), half, wrapped)
    corrections = where(abs(steps) < (period / 2 if discont is None else discont), 0, wrapped - steps)
    set_item(result, along(axis, 1, None), result[along(axis, 1, None)] + cumsum(corrections, axis))
    return result
