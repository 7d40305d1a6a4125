"""Reading and writing parts of tensors."""

from __future__ import annotations

import builtins
from typing import Any

import numpy as np

from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.values.indexing import get_item, set_item
from ssagraph.trace.values.operands import as_axes, as_axis, integer, is_integer

from .core import Tensor, as_ints, numpy_call, numpy_rule, run
from .shapes import reshape
from .writes import run_write

__all__ = ["gather", "index_put", "index_put_", "index_select", "slice", "strided_slice"]

_ALL = builtins.slice(None)


def _key(key: Any) -> tuple[Any, ...]:
    """Paddle's index as NumPy's. An integer of rank 0 is a position, and even one element is a view."""
    items = [
        wrap(integer(item)) if isinstance(item, Array) and is_integer(item) else item
        for item in (key if isinstance(key, tuple) else (key,))
    ]
    return tuple(items) if any(item is ... for item in items) else (*items, ...)


def getitem(x: Tensor, key: Any) -> Tensor:
    part: Tensor = run(lambda array, index: get_item(array, _key(index)), x, key)
    return part


def assign_item(array: Array, key: Any, value: Any, accumulate: bool = False) -> Array:
    if accumulate:
        numpy_rule(np.add.at)(array, key, value)
    else:
        set_item(array, _key(key), value)
    return array


def with_item(x: Tensor, key: Any, value: Any, accumulate: bool = False) -> Tensor:
    """A copy of `x` after `x[key] = value`."""
    copy: Tensor = run(
        lambda array, *rest: assign_item(Array.new(array.read()), *rest), x, key, value, accumulate
    )
    return copy


def gather(x: Tensor, index: Tensor, axis: int | None = None, name: Any = None) -> Tensor:
    """The slices of `x` at the positions `index` along `axis`, which is by default the first."""
    positions = reshape(index, [-1]) if index.ndim > 1 else index
    leading = [_ALL] * as_axis(0 if axis is None else as_ints(axis), x.ndim)
    chosen = getitem(x, (*leading, positions))
    return chosen if index.ndim else numpy_call(np.array, chosen)


def index_select(x: Tensor, index: Tensor, axis: int = 0, name: Any = None) -> Tensor:
    """The slices of `x` at the positions `index` along `axis`."""
    return gather(x, index, axis)


def index_put(x: Tensor, indices: Any, value: Any, accumulate: bool = False, name: Any = None) -> Tensor:
    """A copy of `x` after `x[indices] = value`. Of repeated positions the last wins, or all add up."""
    return with_item(x, tuple(indices), value, accumulate)


def index_put_(x: Tensor, indices: Any, value: Any, accumulate: bool = False, name: Any = None) -> Tensor:
    """`index_put`, in place."""
    run_write(x, assign_item, x, tuple(indices), value, accumulate)
    return x


def strided_slice(x: Tensor, axes: Any, starts: Any, ends: Any, strides: Any, name: Any = None) -> Tensor:
    """A view with `start:end:stride` along each of `axes`. The bounds may be tensors."""
    bounds = [list(given) for given in (starts, ends, strides)]
    if any(len(given) != len(axes) for given in bounds):
        raise ValueError(f"there are {len(axes)} axes, so there must be as many starts, ends and strides")
    slices = dict(zip(as_axes(as_ints(axes), x.ndim), map(builtins.slice, *bounds), strict=True))
    return getitem(x, tuple(slices.get(axis, _ALL) for axis in range(x.ndim)))


def slice(input: Tensor, axes: Any, starts: Any, ends: Any) -> Tensor:
    """A view with `start:end` along each of `axes`. The bounds may be tensors."""
    return strided_slice(input, axes, starts, ends, [1] * len(axes))
