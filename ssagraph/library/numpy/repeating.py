"""Arrays that grow or shrink along an axis."""

from __future__ import annotations

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import Size, Type
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.gathering import POSITION, index_put, nonzero
from ssagraph.ops.limits import LONGEST, require_size
from ssagraph.ops.shapes import broadcast, iota, reshape, zeros
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.objects.typing import ArrayLike, IntLike, Numeric, ShapeLike
from ssagraph.trace.rules import implements
from ssagraph.trace.state.known import known
from ssagraph.trace.values.indexing import normalise_slice, set_item
from ssagraph.trace.values.operands import (
    as_array,
    as_axes,
    as_axis,
    as_index,
    as_shape,
    is_integer,
    operand,
    wrap_shape,
)

from .creation import array, array_shape, full
from .cumulative import cumsum
from .rearranging import broadcast_to, flatten, moveaxis
from .reductions import all_, any_, max_, min_, sum_
from .selection import flatnonzero, where
from .sorting import argsort
from .taking import as_positions, cycled, pick
from .ufuncs import in_unknown_order, made_from, require_shape


def _with_axis(a: ArrayLike, axis: IntLike | None) -> tuple[Array, int]:
    x = as_array(a)
    return (flatten(x), 0) if axis is None or not x.sizes else (x, as_axis(axis, len(x.sizes)))


@implements(np.tile)
def tile(A: ArrayLike, reps: ShapeLike) -> Array:
    counts = as_shape(reps)
    x = array(A, copy=None, ndmin=len(counts))
    counts = (1,) * (len(x.sizes) - len(counts)) + counts
    interleaved = tuple(size for pair in zip(counts, x.sizes, strict=True) for size in pair)
    require_size(interleaved, x.type.dtype.itemsize)
    copies = broadcast(operand(x[(None, slice(None)) * len(counts)]), interleaved)
    return as_array(made_from(reshape(copies, tuple(map(sizes.times, counts, x.sizes))), x))


@implements(np.repeat, method="repeat")
def repeat(a: ArrayLike, repeats: ArrayLike, axis: IntLike | None = None) -> Array:
    x, axis = _with_axis(a, axis)
    before, size, after = x.sizes[:axis], x.sizes[axis], x.sizes[axis + 1 :]
    if is_integer(repeats):
        (count,) = as_shape(repeats)
        require_size((*x.sizes, count), x.type.dtype.itemsize)
        copies = broadcast(reshape(x.read(), (*before, size, 1, *after)), (*before, size, count, *after))
        return Array.new(reshape(copies, (*before, sizes.times(size, count), *after)))
    counts: Array = broadcast_to(as_positions(repeats), wrap(size))
    ensure(operand(all_(counts >= 0)), ValueError, "repeats may not contain negative values.")
    # Added as floats, which do not wrap.
    ensure(operand(sum_(counts, dtype=float) < LONGEST), ValueError, "array is too big")
    (total,) = as_shape(sum_(counts))
    require_size((*before, total, *after), x.type.dtype.itemsize)
    # The source moves on by one wherever a run ends.
    ends = index_put(
        zeros(Type(POSITION, (sizes.plus(total, 1),))), (cumsum(counts).read(),), 1, accumulate=True
    )
    return as_array(pick(x, cumsum(wrap(ends)[: wrap(total)]), axis))


@implements(np.resize)
def resize(a: ArrayLike, new_shape: ShapeLike) -> Array:
    shape = array_shape(new_shape, as_array(a).type.dtype)
    return Array.new(reshape(cycled(a, sizes.product(shape)).read(), shape))


def _positions_of_unmarked(size: Size, marked: object, count: Size | None) -> Numeric:
    """The positions below `size` that the key `marked` does not select: `count` of them, if that is known."""
    is_kept = full(wrap(size), True)
    set_item(is_kept, marked, False)
    return flatnonzero(is_kept) if count is None else wrap(nonzero(is_kept.read(), count))


@implements(np.delete)
def delete(arr: ArrayLike, obj: ArrayLike | slice, axis: IntLike | None = None) -> Numeric:
    x, axis = _with_axis(arr, axis)
    size, count, obj = x.sizes[axis], None, as_index(obj)
    if isinstance(obj, slice):
        count = sizes.minus(size, normalise_slice(obj, size).size)
    elif as_array(obj).type.dtype == bool:
        require_shape(
            as_array(obj).sizes, (size,), "boolean array argument obj to delete must match the axis"
        )
    elif is_integer(obj):
        count = sizes.larger(sizes.minus(size, 1), 0)
    key = list(obj) if isinstance(obj, tuple) else obj
    kept = pick(x, _positions_of_unmarked(size, key, count), axis)
    return made_from(kept, x) if count is not None else in_unknown_order(operand(kept))


@implements(np.insert)
def insert(arr: ArrayLike, obj: ArrayLike | slice, values: ArrayLike, axis: IntLike | None = None) -> Numeric:
    x, axis = _with_axis(arr, axis)
    size, leading = x.sizes[axis], [slice(None)] * axis
    obj = as_index(obj)
    if isinstance(obj, slice):
        obj = wrap(iota(size))[obj]
    places: Array = flatnonzero(obj) if as_array(obj).type.dtype == bool else as_positions(obj)
    ensure(
        len(places.sizes) <= 1,
        ValueError,
        "index array argument obj to insert must be one dimensional or scalar",
    )
    is_inside = all_((places >= -wrap(size)) & (places <= wrap(size)))
    ensure(operand(is_inside), IndexError, f"index is out of bounds for axis {axis} with size {{}}", size)
    places = where(places < 0, places + wrap(size), places)
    # One place takes all the values, which for one value is what several places do too.
    is_one_place = sizes.is_equal(sizes.product(places.sizes), 1)
    if is_one_place is True or (
        as_array(values).sizes and known(wrap(is_one_place), "the number of places to insert at")
    ):
        values = array(values, x.type.dtype, ndmin=len(x.sizes))
        values = values if places.sizes else moveaxis(values, 0, axis)
        targets = as_array(flatten(places) + wrap(iota(values.sizes[axis])))
    else:
        targets = as_array(places + argsort(argsort(places, stable=True)))
    total = sizes.plus(size, targets.sizes[0])
    result = full(wrap_shape((*x.sizes[:axis], total, *x.sizes[axis + 1 :])), 0, x.type.dtype)
    set_item(result, (*leading, targets), values)
    set_item(result, (*leading, _positions_of_unmarked(total, targets, size)), x)
    return made_from(result, x)


@implements(np.trim_zeros)
def trim_zeros(filt: ArrayLike, trim: str = "fb", axis: IntLike | None = None) -> Numeric:
    if trim.lower() not in ("fb", "bf", "f", "b"):
        raise CompileError("np.trim_zeros needs 'f', 'b' or 'fb'", "Pass one of those.")
    if not isinstance(filt, Array):
        kept: Numeric = np.trim_zeros(known(filt, "np.trim_zeros of a list"), trim)  # type: ignore[arg-type]
        return kept
    rank = len(filt.sizes)
    if (rank != 1 or axis is not None) and np.lib.NumpyVersion(np.__version__) < "2.2.0":
        raise CompileError("before NumPy 2.2, np.trim_zeros takes a vector and no axis", "Upgrade NumPy.")
    key = [slice(None)] * rank
    for along in as_axes(axis, rank):
        is_used = any_(filt, tuple(other for other in range(rank) if other != along))
        positions, size = wrap(iota(filt.sizes[along])), wrap(filt.sizes[along])
        start, stop = (
            min_(positions, initial=size, where=is_used),
            max_(positions + 1, initial=0, where=is_used),
        )
        key[along] = slice(start if "f" in trim.lower() else None, stop if "b" in trim.lower() else None)
    return filt[tuple(key)] if rank else filt
