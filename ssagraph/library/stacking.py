"""The rules for joining a list of arrays. The items of one that grew on data are one array already."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.containers.columns import common_size
from ssagraph.trace.containers.lists import GrowingList
from ssagraph.trace.containers.templates import Arrays
from ssagraph.trace.objects.typing import IntLike, Numeric
from ssagraph.trace.rules import Rule, implements
from ssagraph.trace.values.operands import as_axis

from .numpy import joining
from .numpy.creation import array
from .numpy.rearranging import moveaxis, reshape
from .traced_numpy import xp


def _stack(items: Array, axis: IntLike = 0) -> Array:
    return array(moveaxis(items, 0, axis), order="C")


def _concatenate(items: Array, axis: IntLike | None = 0) -> Numeric:
    if axis is None:
        return reshape(items, -1)
    if len(items.sizes) == 1:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    axis = as_axis(axis, len(items.sizes) - 1)
    stacked = _stack(items, axis)
    shape = [wrap(size) for size in stacked.sizes]
    return reshape(stacked, [*shape[:axis], shape[axis] * shape[axis + 1], *shape[axis + 2 :]])


def _vstack(items: Array) -> Numeric:
    return (
        items[:, None] if len(items.sizes) == 1 else items if len(items.sizes) == 2 else _concatenate(items)
    )


def _hstack(items: Array) -> Numeric:
    return items if len(items.sizes) == 1 else _concatenate(items, min(len(items.sizes) - 2, 1))


def _column_stack(items: Array) -> Numeric:
    return (
        items[None]
        if len(items.sizes) == 1
        else _stack(items, 1)
        if len(items.sizes) == 2
        else _concatenate(items, 1)
    )


def _is_along_first(function: object, items: GrowingList, axis: IntLike | None = 0) -> bool:
    """Whether joining ragged arrays puts their elements one after another."""
    if not isinstance(items.template, Arrays):
        return False
    rank = len(items.template.shape)
    if function is np.concatenate and axis is not None and as_axis(axis, rank) == 0:
        return True
    if function is np.stack or function is (np.hstack if rank == 1 else np.vstack):
        return function is not np.stack
    if rank > 1 or axis is None:
        items.give_up("joining arrays of different shapes, other than along their first axis,")
    return False


def _end_to_end(items: GrowingList) -> Numeric:
    leaf = items.template
    assert isinstance(leaf, Arrays)
    heap, _, starts, *varying = items.store.contents().vectors[0]
    rows = varying.pop(0) if leaf.shape[0] is None else xp.full(wrap(starts.sizes[0]), leaf.shape[0])
    message = "all the input array dimensions except for the concatenation axis must match exactly"
    others = iter([common_size(size.read(), message) for size in varying])
    shape = [wrap(next(others)) if size is None else size for size in leaf.shape[1:]]
    counts = functools.reduce(operator.mul, shape, rows)
    shifts = xp.repeat(starts - (xp.cumsum(counts) - counts), counts)
    return reshape(heap[shifts + xp.arange(xp.sum(counts))], [xp.sum(rows), *shape])


def _register(
    function: Callable[..., object], on_any: Callable[..., Numeric], on_items: Callable[..., Numeric]
) -> None:
    general = Rule(function.__name__, on_any)

    @implements(function, takes_mixed=True)
    def join(*args: Any, **kwargs: Any) -> object:
        if not args or not isinstance(args[0], GrowingList) or set(kwargs) - {"axis"} or args[2:]:
            return general(*args, **kwargs)
        ensure(sizes.is_at_most(1, args[0].length), ValueError, "need at least one array to join")
        items: GrowingList = args[0]
        if items.store.arena.is_ragged and _is_along_first(function, items, *args[1:], **kwargs):
            return _end_to_end(items)
        return on_items(items.as_array(), *args[1:], **kwargs)


_register(np.stack, joining.stack, _stack)
_register(np.concatenate, joining.concatenate, _concatenate)
_register(np.vstack, joining.vstack, _vstack)
_register(np.hstack, joining.hstack, _hstack)
_register(np.column_stack, joining.column_stack, _column_stack)
