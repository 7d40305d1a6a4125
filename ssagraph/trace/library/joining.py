"""Joining, splitting and shifting arrays."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np

from ssagraph.ir import Span, Type
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.pointwise import astype
from ssagraph.ops.shapes import reshape, zeros
from ssagraph.ops.slicing import set_slice, whole

from .. import layout
from ..constants import known
from ..handles import Array, wrap
from ..operands import as_array, as_axis, integers
from ..rules import implements
from .creation import copy_
from .rearranging import atleast_1d, atleast_2d, expand_dims, flatten, transpose
from .rearranging import reshape as reshape_array
from .ufuncs import apply


def along(axis: int, start: Any, stop: Any) -> tuple[slice, ...]:
    return (*[slice(None)] * axis, slice(start, stop))


@implements(np.concatenate)
def concatenate(arrays: Any, axis: Any = 0) -> Array:
    parts = [flatten(x) if axis is None else as_array(x) for x in arrays]
    if not parts:
        raise ValueError("need at least one array to concatenate")
    first = parts[0].sizes
    if not first or any(len(part.sizes) != len(first) for part in parts):
        raise ValueError("all the input arrays must have the same number of dimensions, and at least one")
    axis = 0 if axis is None else as_axis(axis, len(first))
    ends: list[Any] = [0]
    for part in parts:
        for other_axis, (size, wanted) in enumerate(zip(part.sizes, first, strict=True)):
            message = "all the input array dimensions except for the concatenation axis must match exactly"
            ensure(other_axis == axis or sizes.is_equal(size, wanted), ValueError, message)
        ends.append(sizes.plus(ends[-1], part.sizes[axis]))
    dtype = np.result_type(*[part.type.dtype for part in parts])
    before, after = first[:axis], first[axis + 1 :]
    result = zeros(Type(dtype, (*before, ends[-1], *after)))
    for part, start in zip(parts, ends, strict=False):
        size = part.sizes[axis]
        value = reshape(astype(part.read(), dtype), (*before, size, *after))
        result = set_slice(result, (*whole(before), Span(start, size), *whole(after)), value)
    is_plain = len(first) == 1 or all(layout.is_contiguous(part.sizes, part.layout) for part in parts)
    return Array.new(result, "C" if is_plain else None)


@implements(np.stack)
def stack(arrays: Any, axis: Any = 0) -> Array:
    return concatenate([expand_dims(x, axis) for x in arrays], axis)


@implements(np.vstack)
def vstack(tup: Any) -> Array:
    return concatenate([atleast_2d(x) for x in tup])


@implements(np.hstack)
def hstack(tup: Any) -> Array:
    parts = [atleast_1d(x) for x in tup]
    return concatenate(parts, 0 if parts and len(parts[0].sizes) == 1 else 1)


@implements(np.column_stack)
def column_stack(tup: Any) -> Array:
    parts = [as_array(x) for x in tup]
    return concatenate([x if len(x.sizes) > 1 else transpose(atleast_2d(x)) for x in parts], 1)


@implements(np.append)
def append(arr: Any, values: Any, axis: Any = None) -> Array:
    return concatenate([arr, values], axis)


@implements(np.split)
def split(ary: Any, indices_or_sections: Any, axis: Any = 0) -> list[Any]:
    x = as_array(ary)
    axis = as_axis(axis, len(x.sizes))
    if as_array(indices_or_sections).sizes:
        cuts = list(indices_or_sections)
    else:
        count, size = int(known(indices_or_sections, "a number of sections")), wrap(x.sizes[axis])
        is_even = sizes.is_equal(ew.remainder(x.sizes[axis], count), 0)
        ensure(count > 0 and is_even, ValueError, "array split does not result in an equal division")
        cuts = [size // count * section for section in range(1, count)]
    return [x[along(axis, start, stop)] for start, stop in pairwise([None, *cuts, None])]


@implements(np.roll)
def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    x = as_array(a)
    if axis is None:
        return reshape_array(roll(flatten(x), shift, 0), [wrap(size) for size in x.sizes])
    shifts, axes = integers(shift), [as_axis(wrap(one), len(x.sizes)) for one in integers(axis)]
    count = max(len(shifts), len(axes))
    for steps, one_axis in zip(shifts * (count // len(shifts)), axes * (count // len(axes)), strict=True):
        size = x.sizes[one_axis]
        cut = wrap(sizes.minus(size, ew.remainder(steps, sizes.larger(size, 1))))
        joined = concatenate([x[along(one_axis, cut, None)], x[along(one_axis, None, cut)]], one_axis)
        x = Array.new(reshape(joined.read(), x.sizes), layout.like(x.sizes, [(x.sizes, x.layout)]))
    return x if count else copy_(x)


@implements(np.diff)
def diff(a: Any, n: Any = 1, axis: Any = -1) -> Any:
    x, order = as_array(a), known(n, "the order of a difference")
    if order < 0 or not x.sizes:
        raise ValueError("diff needs an order of at least 0, and an input that is at least one dimensional")
    axis = as_axis(axis, len(x.sizes))
    for _ in range(order):
        x = apply(
            np.not_equal if x.type.dtype == bool else np.subtract,
            x[along(axis, 1, None)],
            x[along(axis, None, -1)],
        )
    return x
