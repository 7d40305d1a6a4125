"""Functions that call a function of the user's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.shapes import zeros
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.flow.branches import choose
from ssagraph.trace.flow.iteration import range_
from ssagraph.trace.flow.loops import run_for
from ssagraph.trace.language.calls import call
from ssagraph.trace.language.dry_runs import call_after_dry_run
from ssagraph.trace.objects.typing import ArrayLike, DTypeLike, IntLike, Numeric, ShapeLike
from ssagraph.trace.rules import FUNCTIONS, implements, require_default
from ssagraph.trace.state.context import is_tracing
from ssagraph.trace.state.known import known
from ssagraph.trace.values.indexing import set_item
from ssagraph.trace.values.operands import as_array, as_axis, integer

from .creation import array, full_like
from .rearranging import expand_dims, moveaxis
from .reductions import any_
from .taking import place_of


@implements(np.fromfunction)
def fromfunction(
    function: Callable[..., object],
    shape: ShapeLike,
    *,
    dtype: DTypeLike = float,
    like: object = None,
    **kwargs: object,
) -> object:
    require_default("like", like, None)
    return call(function, *call_after_dry_run(FUNCTIONS[np.indices], (shape, dtype), {}), **kwargs)


@implements(np.apply_along_axis)
def apply_along_axis(
    func1d: Callable[..., object], axis: IntLike, arr: ArrayLike, *args: object, **kwargs: object
) -> Numeric:
    x = moveaxis(arr, axis, -1)
    axis, outer = as_axis(axis, len(x.sizes)), x.sizes[:-1]
    count = sizes.product(outer)
    ensure(
        sizes.is_at_most(1, count), ValueError, "Cannot apply_along_axis when any iteration dimensions are 0"
    )

    def part_at(position: IntLike) -> Array:
        return as_array(call(func1d, x[(*place_of(integer(position), outer), ...)], *args, **kwargs))

    def step(position: IntLike) -> None:
        set_item(result, place_of(integer(position), outer), part_at(position))

    first = part_at(0)
    result = Array.new(zeros(first.type.with_shape((*outer, *first.sizes))))
    set_item(result, (0,) * len(outer), first)
    rest = range_(1, wrap(count))
    if is_tracing():
        run_for(rest, step)
    else:  # Tensors compute at once.
        for position in rest:
            step(position)  # type: ignore[arg-type]
    inner = range(len(result.sizes) - len(outer))
    return moveaxis(result, [len(outer) + k for k in inner], [axis + k for k in inner])


@implements(np.apply_over_axes)
def apply_over_axes(func: Callable[..., object], a: ArrayLike, axes: Any) -> Numeric:
    x = as_array(a)
    rank = len(x.sizes)
    for given in known(list(axes) if as_array(axes).sizes else [axes], "an axis"):
        axis = given + rank if given < 0 else given
        x = call(func, x, axis)
        x = x if len(as_array(x).sizes) == rank else expand_dims(x, axis)
        ensure(
            len(as_array(x).sizes) == rank,
            ValueError,
            "function is not returning an array of the correct shape",
        )
    return x


@implements(np.piecewise)
def piecewise(
    x: ArrayLike, condlist: ArrayLike, funclist: Sequence[object], *args: object, **kwargs: object
) -> Numeric:
    points, masks = as_array(x), array(condlist, bool)
    ensure(masks.sizes[:1] != (0,), IndexError, "list index out of range")
    holds_arrays = isinstance(condlist, (list, tuple)) and isinstance(condlist[0], Array)
    conditions: list[Numeric] = (
        list(masks) if holds_arrays or len(masks.sizes) > min(len(points.sizes), 1) else [masks]
    )
    if len(funclist) == len(conditions) + 1:
        conditions.append(~any_(conditions, 0))
    result = full_like(points, 0)

    def fill(mask: Numeric, piece: object) -> None:
        chosen = as_array(points[mask])
        # A function is not called on an empty piece, where it might fail.
        is_used = wrap(sizes.is_at_most(1, sizes.product(chosen.sizes)))
        choose(is_used, lambda: set_item(result, mask, call(piece, chosen, *args, **kwargs)), lambda: None)

    for mask, piece in zip(conditions, funclist, strict=True):
        if callable(piece):
            fill(mask, piece)
        else:
            set_item(result, mask, piece)
    return result
