"""Reading and writing parts of tensors."""

from __future__ import annotations

import builtins
from collections.abc import Iterable

import numpy as np

from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.objects.typing import ArrayLike
from ssagraph.trace.values.indexing import get_item, set_item
from ssagraph.trace.values.operands import as_axes, as_axis, integer, is_integer

from .core import Tensor, as_ints, numpy_call, numpy_rule, run_one
from .shapes import reshape
from .typing import Sizes, TensorLike
from .writes import run_write

__all__ = ["gather", "index_put", "index_put_", "index_select", "slice", "strided_slice"]

_ALL = builtins.slice(None)


def _key(key: object) -> tuple[object, ...]:
    """Paddle's index as NumPy's. An integer of rank 0 is a position, and even one element is a view."""
    items = [
        wrap(integer(item)) if isinstance(item, Array) and is_integer(item) else item
        for item in (key if isinstance(key, tuple) else (key,))
    ]
    return tuple(items) if any(item is ... for item in items) else (*items, ...)


def getitem(x: Tensor, key: object) -> Tensor:
    return run_one(lambda array, index: get_item(array, _key(index)), x, key)


def assign_item(array: Array, key: object, value: ArrayLike, accumulate: bool = False) -> Array:
    if accumulate:
        numpy_rule(np.add.at)(array, key, value)
    else:
        set_item(array, _key(key), value)
    return array


def with_item(x: Tensor, key: object, value: TensorLike, accumulate: bool = False) -> Tensor:
    """A copy of `x` after `x[key] = value`."""
    return run_one(
        lambda array, *rest: assign_item(Array.new(array.read()), *rest), x, key, value, accumulate
    )


def gather(x: Tensor, index: Tensor, axis: int | None = None, name: str | None = None) -> Tensor:
    """The slices of `x` at the positions `index` along `axis`, which is by default the first."""
    positions = reshape(index, [-1]) if index.ndim > 1 else index
    leading = [_ALL] * as_axis(0 if axis is None else as_ints(axis), x.ndim)
    chosen = getitem(x, (*leading, positions))
    return chosen if index.ndim else numpy_call(np.array, chosen)


def index_select(x: Tensor, index: Tensor, axis: int = 0, name: str | None = None) -> Tensor:
    """The slices of `x` at the positions `index` along `axis`."""
    return gather(x, index, axis)


def index_put(
    x: Tensor, indices: Iterable[object], value: TensorLike, accumulate: bool = False, name: str | None = None
) -> Tensor:
    """A copy of `x` after `x[indices] = value`. Of repeated positions the last wins, or all add up."""
    return with_item(x, tuple(indices), value, accumulate)


def index_put_(
    x: Tensor, indices: Iterable[object], value: TensorLike, accumulate: bool = False, name: str | None = None
) -> Tensor:
    """`index_put`, in place."""
    run_write(x, assign_item, x, tuple(indices), value, accumulate)
    return x


def strided_slice(
    x: Tensor, axes: Sizes, starts: Sizes, ends: Sizes, strides: Sizes, name: str | None = None
) -> Tensor:
    """A view with `start:end:stride` along each of `axes`. The bounds may be tensors."""
    bounds = [list(given) for given in (starts, ends, strides)]
    if any(len(given) != len(axes) for given in bounds):
        raise ValueError(f"there are {len(axes)} axes, so there must be as many starts, ends and strides")
    slices = dict(zip(as_axes(as_ints(axes), x.ndim), map(builtins.slice, *bounds), strict=True))
    return getitem(x, tuple(slices.get(axis, _ALL) for axis in range(x.ndim)))


def slice(input: Tensor, axes: Sizes, starts: Sizes, ends: Sizes) -> Tensor:
    """A view with `start:end` along each of `axes`. The bounds may be tensors."""
    return strided_slice(input, axes, starts, ends, [1] * len(axes))
