"""A model of where NumPy would put an array's elements, which decides whether a reshape is a view.

Strides are in elements, and None when unknown. A size known only at run time gets a stand-in that matches
no other, so what the model calls a view is a view for every size.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeAlias

from ssagraph.ir import Operand, Shape, Span, Value

from .views import View

Strides: TypeAlias = tuple[int, ...] | None

# From 256 KiB on, an operator may put its result in an operand that is a temporary, whatever its order.
_REUSABLE = 2**18 // 16


def dense(shape: Shape, order: Sequence[int] | None = None) -> tuple[int, ...]:
    """The strides of a new array whose axes, from slowest to fastest, are `order`. C order by default."""
    strides, step = [0] * len(shape), 1
    for axis in reversed(range(len(shape)) if order is None else order):
        strides[axis] = step
        step *= max(_stand_in(shape[axis]), 1)
    return tuple(strides)


def through(view: View, shape: Shape, strides: Strides) -> Strides:
    """The strides of a view of an array that has this shape and these strides."""
    for window in view.stages:
        strides = reshaped(shape, strides, window.source)
        if strides is None:
            return None
        steps = [_stand_in(entry.step) if isinstance(entry, Span) else 0 for entry in window.entries]
        if any(isinstance(entry, Span) and isinstance(entry.step, Value) for entry in window.entries):
            # No real step takes an axis past a slower one, as a stand-in may.
            stepped = tuple(stride * step for stride, step in zip(strides, steps, strict=True))
            order = [axis for axis in memory_order(window.source, strides) if steps[axis]]
            if memory_order(window.source, stepped) != order:
                return None
        strides = tuple(0 if axis is None else strides[axis] * steps[axis] for axis in window.axes)
        shape = window.shape
    return strides and tuple(stride * (2 if view.part else 1) for stride in strides)


def reshaped(shape: Shape, strides: Strides, new_shape: Shape) -> Strides:
    """The strides after a reshape, or None if it cannot be shown to need no copy."""
    if strides is None or shape == new_shape:
        return strides
    if 0 in shape:
        return dense(new_shape)
    runs = _runs(shape, strides)
    if len(runs) <= 1:
        return tuple(stride * (runs[0][1] if runs else 1) for stride in dense(new_shape))
    result: list[int] = []
    size, stride = runs.pop()
    for new_size in map(_stand_in, reversed(new_shape)):
        if size == 1 and runs:
            size, stride = runs.pop()
        if not new_size or size % new_size:
            return None
        result.append(stride)
        size, stride = size // new_size, stride * new_size
    return tuple(reversed(result))


def is_contiguous(shape: Shape, strides: Strides) -> bool:
    if strides is None:
        return False
    return 0 in shape or [stride for _, stride in _runs(shape, strides)] in ([], [1])


def memory_order(shape: Shape, strides: tuple[int, ...]) -> list[int]:
    """The axes along which elements differ, from slowest to fastest."""
    return [axis for axis in _by_stride(strides) if shape[axis] != 1 and strides[axis]]


def like(shape: Shape, sources: Sequence[tuple[Shape, Strides]]) -> Strides:
    """The strides of a result that keeps the order of its sources, as a ufunc's does."""
    orders: list[list[int]] = []
    for source_shape, strides in sources:
        if not _is_line(source_shape):
            if strides is None:
                return None
            orders.append(
                [axis + len(shape) - len(source_shape) for axis in memory_order(source_shape, strides)]
            )
    if all(order == sorted(order) for order in orders):
        return dense(shape)
    longest, ones = max(orders, key=len), [axis for axis, size in enumerate(shape) if size == 1]
    if len(ones) + len(longest) == len(shape) and all(order == longest for order in orders):
        return dense(shape, [*ones, *longest])
    # A source loses its say about an axis whose size turns out to be 1.
    every_size = [*shape, *(size for source_shape, _ in sources for size in source_shape)]
    if any(isinstance(size, Value) for size in every_size) or math.prod(map(_stand_in, shape)) >= _REUSABLE:
        return None
    return dense(shape, _agreed_order(len(shape), orders))


def _agreed_order(rank: int, orders: list[list[int]]) -> list[int]:
    """NumPy's rule: from C order, an axis passes a faster one if all sources that have both agree."""
    agreed: list[int] = []
    for axis in reversed(range(rank)):
        place = 0
        for passed, other in enumerate(agreed, 1):
            votes = {
                order.index(other) < order.index(axis) for order in orders if {axis, other} <= set(order)
            }
            if False in votes:
                break
            place = passed if votes else place
        agreed.insert(place, axis)
    return agreed


def copied(shape: Shape, source_shape: Shape, strides: Strides) -> Strides:
    """The strides that `np.empty_like` gives. To it, unlike a ufunc, a broadcast axis is the fastest."""
    if _is_line(shape) or len(shape) != len(source_shape) or is_contiguous(source_shape, strides):
        return dense(shape)
    if strides is None or any(old == 1 != new for old, new in zip(source_shape, shape, strict=True)):
        return None
    return dense(shape, _by_stride(strides))


def reduced(shape: Shape, strides: Strides, kept: Sequence[int]) -> Strides:
    """The strides of a new array of this shape, whose axes are in the order that `kept` have in `strides`."""
    if _is_line(shape):
        return dense(shape)
    return strides and dense(shape, _by_stride([strides[axis] for axis in kept]))


def gathered(view: View, shape: Shape, strides: Strides) -> Strides:
    """The strides of what index arrays in C order select: their axes come first, and the rest keep theirs."""
    gather = view.stages[-1]
    if _is_line(gather.shape):
        return dense(gather.shape)
    rest = through(View((*view.stages[:-1], gather.window)), shape, strides)
    if _is_line(gather.window.shape):
        rest = dense(gather.window.shape)
    if rest is None:
        return None
    first, count = gather.place, len(gather.positions)
    others = [axis if axis < first else axis + count for axis in _by_stride(rest)]
    return dense(gather.shape, [*range(first, first + count), *others])


def _is_line(shape: Shape) -> bool:
    """Whether all orders of the axes come to the same."""
    return sum(size != 1 for size in shape) <= 1


def _by_stride(strides: Sequence[int]) -> list[int]:
    return sorted(range(len(strides)), key=lambda axis: -abs(strides[axis]))


def _runs(shape: Shape, strides: tuple[int, ...]) -> list[tuple[int, int]]:
    """Neighbouring axes merged wherever one stride serves for both, as (size, stride)."""
    runs: list[tuple[int, int]] = []
    for size, stride in zip(map(_stand_in, shape), strides, strict=True):
        if size != 1:
            joins = bool(runs) and runs[-1][1] == size * stride
            runs.append((size * runs.pop()[0] if joins else size, stride))
    return runs


def _stand_in(size: Operand) -> int:
    # One more than a multiple of every small number, so that no constant size divides it by luck.
    return (size.serial + 1) * math.factorial(20) + 1 if isinstance(size, Value) else int(size)
