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
    axes = [axis for axis, size in enumerate(shape) if size != 1 and strides[axis]]
    return sorted(axes, key=lambda axis: -abs(strides[axis]))


def like(shape: Shape, sources: Sequence[tuple[Shape, Strides]]) -> Strides:
    """The strides of a result that keeps the order of its sources, as a ufunc's does."""
    orders = set()
    for source_shape, strides in sources:
        if sum(size != 1 for size in source_shape) > 1:
            if strides is None:
                return None
            orders.add(
                tuple(axis + len(shape) - len(source_shape) for axis in memory_order(source_shape, strides))
            )
    if all(list(order) == sorted(order) for order in orders):
        return dense(shape)
    order = max(orders, key=len)
    ones = [axis for axis, size in enumerate(shape) if size == 1]
    return (
        dense(shape, [*ones, *order]) if len(orders) == 1 and len(ones) + len(order) == len(shape) else None
    )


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
