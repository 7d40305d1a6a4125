"""Joining and shifting arrays."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import Any, TypeVar

import numpy as np

from ssagraph.ir import Operand, Span, Type, Value, current_builder, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes, slicing
from ssagraph.ops.checks import ensure
from ssagraph.ops.definition import made_by
from ssagraph.ops.limits import checked_sum, require_size
from ssagraph.ops.pointwise import astype
from ssagraph.ops.reductions import kept_shape
from ssagraph.ops.shapes import reshape, zeros
from ssagraph.ops.slicing import extend_tape, set_slice, span_along
from ssagraph.trace.arrays import layout
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.objects.typing import ArrayLike, Axes, Casting, DTypeLike, IntLike, Out
from ssagraph.trace.rules import implements
from ssagraph.trace.state.known import known
from ssagraph.trace.values.operands import as_array, as_axis, integers, wrap_shape

from .creation import array, copy_
from .rearranging import (
    atleast_1d,
    atleast_2d,
    atleast_3d,
    broadcast_to,
    expand_dims,
    flatten,
    transpose,
)
from .rearranging import reshape as reshape_array
from .ufuncs import apply, deliver, example, made_from, output_array

Given = TypeVar("Given", bound=ArrayLike)


def along(axis: int, start: IntLike | None, stop: IntLike | None) -> tuple[slice, ...]:
    return (*[slice(None)] * axis, slice(start, stop))


def concatenate(
    arrays: Iterable[ArrayLike],
    axis: IntLike | None = 0,
    out: Out = None,
    *,
    dtype: DTypeLike | None = None,
    casting: Casting = "same_kind",
) -> Array:
    arrays = list(arrays)
    parts = [flatten(x) if axis is None else as_array(x) for x in arrays]
    if not parts:
        raise ValueError("need at least one array to concatenate")
    first = parts[0].sizes
    if not first or any(len(part.sizes) != len(first) for part in parts):
        raise ValueError("all the input arrays must have the same number of dimensions, and at least one")
    axis = 0 if axis is None else as_axis(axis, len(first))
    ends: list[Operand] = [0]
    for part in parts:
        for other_axis, (size, wanted) in enumerate(zip(part.sizes, first, strict=True)):
            message = "all the input array dimensions except for the concatenation axis must match exactly"
            ensure(other_axis == axis or sizes.is_equal(size, wanted), ValueError, message)
        ends.append(checked_sum(ends[-1], part.sizes[axis]))
    if out is not None:
        ensure(dtype is None, TypeError, "concatenate() only takes `out` or `dtype` as an argument")
        dtype = output_array(out).type.dtype
    dtype = np.concatenate([*map(example, arrays)], None, dtype=dtype, casting=casting).dtype
    before, after = first[:axis], first[axis + 1 :]
    require_size((*before, ends[-1], *after), dtype.itemsize)
    shape = (*before, ends[-1], *after)
    values = [reshape(astype(part.read(), dtype), (*before, part.sizes[axis], *after)) for part in parts]
    if axis == 0 and _grows_in_loop(values[0]):
        vector = reshape(values[0], (sizes.product(first),))
        result = reshape(reduce(extend_tape, values[1:], vector), shape)
    else:
        result = zeros(Type(dtype, shape))
        for value, start in zip(values, ends, strict=False):
            span = Span(start, type_of(value).shape[axis])
            result = set_slice(result, span_along(shape, axis, span), value)
    return deliver(as_array(made_from(result, *parts)), out)


def _grows_in_loop(x: Operand) -> bool:
    """Whether a loop carries an array along with its length. Appending to that leaves room for more."""
    if view := made_by(x, reshape):
        return _grows_in_loop(view.array)
    if not isinstance(x, Value) or not x.type.shape or not isinstance(length := x.type.shape[0], Value):
        return False
    if x.operation is None:
        return any(x in scope.inits and length in scope.inits for scope in current_builder().scope.outward())
    is_in_loop = any(scope.is_loop for scope in current_builder().scope.outward())
    return is_in_loop and (x.operation is length.operation or x.operation.kind is slicing.append)


def stack(
    arrays: Iterable[ArrayLike],
    axis: IntLike = 0,
    out: Out = None,
    *,
    dtype: DTypeLike | None = None,
    casting: Casting = "same_kind",
) -> Array:
    return concatenate([expand_dims(x, axis) for x in arrays], axis, out, dtype=dtype, casting=casting)


def vstack(
    tup: Iterable[ArrayLike], *, dtype: DTypeLike | None = None, casting: Casting = "same_kind"
) -> Array:
    return concatenate([atleast_2d(x) for x in tup], dtype=dtype, casting=casting)


def hstack(
    tup: Iterable[ArrayLike], *, dtype: DTypeLike | None = None, casting: Casting = "same_kind"
) -> Array:
    parts = [atleast_1d(x) for x in tup]
    return concatenate(parts, 0 if parts and len(parts[0].sizes) == 1 else 1, dtype=dtype, casting=casting)


@implements(np.dstack)
def dstack(tup: Iterable[ArrayLike]) -> Array:
    return concatenate([atleast_3d(x) for x in tup], 2)


@implements(np.block)
def block(arrays: ArrayLike) -> Array:
    def leaves(nested: ArrayLike, depth: int) -> list[tuple[int, int]]:
        """The depth and the rank of each array."""
        if isinstance(nested, tuple):
            raise TypeError("only lists can be used to arrange blocks")
        if not isinstance(nested, list):
            return [(depth, len(as_array(nested).sizes))]
        ensure(len(nested) > 0, ValueError, "a list of blocks cannot be empty")
        return [leaf for item in nested for leaf in leaves(item, depth + 1)]

    def join(nested: Any, depth: int) -> Array:
        if depth:
            return concatenate([join(item, depth - 1) for item in nested], -depth)
        return array(nested, copy=None, ndmin=max(*depths, *ranks))

    depths, ranks = zip(*leaves(arrays, 0), strict=True)
    ensure(len(set(depths)) == 1, ValueError, "List depths are mismatched")
    return join(arrays, depths[0]) if depths[0] else copy_(arrays)


def column_stack(tup: Iterable[ArrayLike]) -> Array:
    parts = [as_array(x) for x in tup]
    return concatenate([x if len(x.sizes) > 1 else transpose(atleast_2d(x)) for x in parts], 1)


@implements(np.append)
def append(arr: ArrayLike, values: ArrayLike, axis: IntLike | None = None) -> Array:
    return concatenate([as_array(arr), as_array(values)], axis)


@implements(np.roll)
def roll(a: ArrayLike, shift: Axes, axis: Axes | None = None) -> Array:
    x = as_array(a)
    if axis is None:
        return reshape_array(roll(flatten(x), shift, 0), [wrap(size) for size in x.sizes])
    shifts, axes = integers(shift), [as_axis(wrap(one), len(x.sizes)) for one in integers(axis)]
    count = max(len(shifts), len(axes))
    for steps, one_axis in zip(shifts * (count // len(shifts)), axes * (count // len(axes)), strict=True):
        size = x.sizes[one_axis]
        cut = wrap(sizes.minus(size, ew.remainder(steps, sizes.larger(size, 1))))
        joined = concatenate([x[along(one_axis, cut, None)], x[along(one_axis, None, cut)]], one_axis)
        x = Array.new(reshape(joined.read(), x.sizes), layout.copied(x.sizes, x.sizes, x.layout))
    return x if count else copy_(x)


@implements(np.diff)
def diff(
    a: Given,
    n: IntLike = 1,
    axis: IntLike = -1,
    prepend: ArrayLike | None = None,
    append: ArrayLike | None = None,
) -> Given | Array:
    x, order = as_array(a), known(n, "the order of a difference")
    if order == 0:
        return a
    if order < 0 or not x.sizes:
        raise ValueError("diff needs an order of at least 0, and an input that is at least one dimensional")
    axis = as_axis(axis, len(x.sizes))
    if prepend is not None or append is not None:
        parts = [as_array(part) for part in (prepend, x, append) if part is not None]
        slab = wrap_shape(kept_shape(x.sizes, (axis,)))
        x = concatenate([part if part.sizes else broadcast_to(part, slab) for part in parts], axis)
    for _ in range(order):
        subtract = np.not_equal if x.type.dtype == bool else np.subtract
        x = as_array(apply(subtract, x[along(axis, 1, None)], x[along(axis, None, -1)]))
    return x


@implements(np.ediff1d)
def ediff1d(ary: ArrayLike, to_end: ArrayLike | None = None, to_begin: ArrayLike | None = None) -> Array:
    x = flatten(ary)
    parts = [as_array(part) for part in (to_begin, x[1:] - x[:-1], to_end) if part is not None]
    return concatenate(parts, None, dtype=x.type.dtype)


if hasattr(np, "row_stack"):  # Deprecated since NumPy 2.0.
    implements(np.row_stack)(vstack)
