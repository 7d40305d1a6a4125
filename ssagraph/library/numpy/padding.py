"""`np.pad`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ssagraph.ir import Size, Span
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.limits import require_size
from ssagraph.ops.shapes import iota, zeros
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.language.calls import call
from ssagraph.trace.objects.typing import ArrayLike, Numeric
from ssagraph.trace.rules import Rule, implements, require_default
from ssagraph.trace.state.known import holds_handles
from ssagraph.trace.values.indexing import set_item
from ssagraph.trace.values.operands import as_array, as_axis, as_shape

from .joining import along
from .mapping import apply_along_axis
from .moments import mean
from .rearranging import broadcast_to, expand_dims
from .reductions import max_, min_
from .selection import where
from .statistics import median
from .taking import pick
from .ufuncs import apply, made_from


def _reflected(positions: Numeric, period: Numeric, turn: Numeric) -> Numeric:
    phase = positions % apply(np.maximum, period, 1)
    return apply(np.minimum, phase, turn - phase)


# For each position outside an axis of this size, the one inside that it copies.
_SOURCES: dict[str, Callable[[Numeric, Numeric], Numeric]] = {
    "edge": lambda positions, size: where(positions < 0, 0, size - 1),
    "wrap": lambda positions, size: positions % size,
    "reflect": lambda positions, size: _reflected(positions, 2 * size - 2, 2 * size - 2),
    "symmetric": lambda positions, size: _reflected(positions, 2 * size, 2 * size - 1),
}
_STATISTICS: dict[str, Callable[..., Numeric]] = {
    "maximum": max_,
    "minimum": min_,
    "mean": mean,
    "median": median,
}


def _pairs(given: Any, rank: int) -> list[list[Any]]:
    """For each axis, a value for before and one for after."""
    if not holds_handles(given):
        return list(np.broadcast_to(given, (rank, 2)).tolist())
    if not isinstance(given, (tuple, list)):
        return [list(pair) for pair in broadcast_to(given, (rank, 2))]
    # Not through an array, so that sizes stay the very values that they were.
    rows = given if as_array(given[0]).sizes else [given]
    ensure(
        len(rows) in (1, rank) and len(as_array(given).sizes) <= 2,
        ValueError,
        "bad shape for pairs of values",
    )
    pairs = [list(row) * (2 if len(list(row)) == 1 else 1) for row in rows]
    return pairs * (rank // len(pairs))


@implements(np.pad)
def pad(
    array: ArrayLike,
    pad_width: ArrayLike,
    mode: str = "constant",
    *,
    constant_values: ArrayLike = 0,
    end_values: ArrayLike = 0,
    stat_length: ArrayLike | None = None,
    reflect_type: str = "even",
    **options: object,
) -> Array:
    if isinstance(pad_width, dict):
        count = len(as_array(array).sizes)
        by_axis = {as_axis(axis, count): _pairs(width, 1)[0] for axis, width in pad_width.items()}
        pad_width = [by_axis.get(axis, [0, 0]) for axis in range(count)]
    if callable(mode):
        require_default("constant_values", (constant_values, end_values, stat_length) == (0, 0, None), True)
        return _padded_by(mode, pad(array, pad_width), pad_width, options)
    ensure(not options, ValueError, "unsupported keyword arguments for this mode")
    ensure(
        mode in ("constant", "empty", "linear_ramp", *_SOURCES, *_STATISTICS),
        ValueError,
        "mode is not supported",
    )
    require_default("reflect_type", reflect_type, "even")
    x = as_array(array)
    rank = len(x.sizes)
    widths = [as_shape(pair) for pair in _pairs(pad_width, rank)]
    settings = _pairs({"constant": constant_values, "linear_ramp": end_values}.get(mode, stat_length), rank)
    for width in (width for pair in widths for width in pair):
        require_size((width,))
    ends = [sizes.plus(before, size) for (before, _), size in zip(widths, x.sizes, strict=True)]
    shape = [sizes.plus(end, after) for end, (_, after) in zip(ends, widths, strict=True)]
    require_size(shape, x.type.dtype.itemsize)
    centre = [Span(before, size) for (before, _), size in zip(widths, x.sizes, strict=True)]
    result = Array.new(zeros(x.type.with_shape(shape)))
    set_item(result.viewed(result.view.narrowed(dict(enumerate(centre)))), ..., x)
    for axis, (before, after) in enumerate(widths):
        # Corners come from the borders of earlier axes.
        region = result.view.narrowed({later: centre[later] for later in range(axis + 1, rank)})
        inner = result.viewed(region.narrowed({axis: centre[axis]}))
        for side, border in enumerate([Span(0, before), Span(ends[axis], after)]):
            if border.size != 0 and mode != "empty":
                option = settings[axis][side]
                fill = option if mode == "constant" else _border(inner, axis, side, border.size, mode, option)
                set_item(result.viewed(region.narrowed({axis: border})), ..., fill)
    return as_array(made_from(result, x))


def _padded_by(function: Callable[..., object], x: Array, pad_width: ArrayLike, options: object) -> Array:
    """Let a function of the user's fill the borders of each line of `x`, along each axis in turn."""

    def fill(line: Array, widths: object, axis: int) -> int:
        call(function, line, widths, axis, options)
        return 0

    for axis, pair in enumerate(_pairs(pad_width, len(x.sizes))):
        apply_along_axis(Rule("np.pad", fill), axis, x, pair, axis)
    return x


def _border(inner: Array, axis: int, side: int, width: Size, mode: str, option: Any) -> Numeric:
    """What goes before `inner`, or if `side` is 1 after it."""
    size, is_whole = wrap(inner.sizes[axis]), inner.type.dtype.kind in "iu"
    can_extend = sizes.is_at_most(sizes.smaller(width, 1), inner.sizes[axis])
    ensure(
        can_extend, ValueError, f"can't extend empty axis {axis} using modes other than 'constant' or 'empty'"
    )
    if mode in _SOURCES and isinstance(width, int) and (width == 1 or mode == "edge"):
        # The scheduler can tell what a slice touches, but not a gather.
        return expand_dims(pick(inner, _SOURCES[mode](size if side else wrap(-1), size), axis), axis)
    steps = wrap(iota(width))
    if mode in _SOURCES:
        return pick(inner, _SOURCES[mode](steps + size if side else steps - wrap(width), size), axis)
    if mode == "linear_ramp":
        edge = inner[along(axis, -1, None) if side else along(axis, 0, 1)]
        counts = (steps[::-1] if side else steps)[(..., *[None] * (len(inner.sizes) - axis - 1))]
        ramp = counts * ((edge * 1.0 - option) / wrap(width)) + option
        return apply(np.floor, ramp) if is_whole else ramp
    if option is not None:
        inner = as_array(inner[along(axis, -option, None) if side else along(axis, 0, option)])
    statistic = _STATISTICS[mode](inner, axis, keepdims=True)
    return apply(np.rint, statistic) if is_whole and mode in ("mean", "median") else statistic
