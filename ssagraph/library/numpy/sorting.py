"""Sorting, searching, and arrays as sets."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from ssagraph.ir import Operand, Type, type_of
from ssagraph.ops import sizes
from ssagraph.ops import sorting as ops
from ssagraph.ops.checks import ensure
from ssagraph.ops.foreign import call_foreign
from ssagraph.ops.gathering import POSITION
from ssagraph.ops.pointwise import astype
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.objects.typing import ArrayLike, BoolLike, IntLike, Numeric
from ssagraph.trace.rules import implements
from ssagraph.trace.state.known import known
from ssagraph.trace.values.indexing import set_item
from ssagraph.trace.values.operands import as_array, as_axis, integers, mixes_signs, operand, wrap_shape

from .creation import array, full
from .cumulative import cumsum
from .joining import concatenate, diff
from .rearranging import atleast_1d, flatten, moveaxis, reshape, swapaxes
from .reductions import any_
from .selection import flatnonzero
from .taking import pick, take, take_along_axis
from .ufuncs import example, like_copy, require_shape


def _along_last(rearrange: Callable[[Operand], Operand], a: ArrayLike, axis: IntLike | None) -> Operand:
    x, axis = (flatten(a), -1) if axis is None else (as_array(a), axis)
    return swapaxes(wrap(rearrange(swapaxes(x, axis, -1).read())), axis, -1).read()


def _is_stable(kind: Any, stable: Any) -> bool:
    np.sort([0], kind=kind, stable=stable)  # Checks the options.
    return bool(stable) or str(kind)[0] in "smSM"


@implements(np.sort)
def sort(
    a: ArrayLike, axis: IntLike | None = -1, kind: str | None = None, *, stable: BoolLike | None = None
) -> Array:
    result = _along_last(partial(ops.sort, stable=_is_stable(kind, stable)), a, axis)
    return as_array(wrap(result) if axis is None else like_copy(result, a))


@implements(np.argsort, method="argsort")
def argsort(
    a: ArrayLike, axis: IntLike | None = -1, kind: str | None = None, *, stable: BoolLike | None = None
) -> Array:
    return Array.new(_along_last(partial(ops.argsort, stable=_is_stable(kind, stable)), atleast_1d(a), axis))


@implements(np.partition)
def partition(a: ArrayLike, kth: ArrayLike, axis: IntLike | None = -1) -> Numeric:
    places = tuple(known(wrap(place), "the place of a partition") for place in integers(kth))
    x = flatten(a) if axis is None else swapaxes(a, axis, -1)
    for place in places:
        ensure(
            sizes.is_at_most(max(place + 1, -place), x.sizes[-1]), ValueError, f"kth(={place}) out of bounds"
        )
    result = _along_last(partial(ops.partition, kth=places), a, axis)
    return wrap(result) if axis is None else like_copy(result, a)


@implements(np.argpartition, method="argpartition")
def argpartition(a: ArrayLike, kth: ArrayLike, axis: IntLike | None = -1) -> Numeric:
    x, axis = (flatten(a), -1) if axis is None else (as_array(a), known(axis, "an axis"))
    return wrap(*call_foreign(np.argpartition, [x.read(), operand(kth), axis], [Type(POSITION, x.sizes)]))


@implements(method="sort")
def sort_in_place(
    a: Array, axis: IntLike = -1, kind: str | None = None, *, stable: BoolLike | None = None
) -> None:
    set_item(a, ..., sort(a, as_axis(axis, len(a.sizes)), kind, stable=stable))


@implements(method="partition")
def partition_in_place(a: Array, kth: ArrayLike, axis: IntLike = -1) -> None:
    set_item(a, ..., partition(a, kth, as_axis(axis, len(a.sizes))))


@implements(np.sort_complex)
def sort_complex(a: ArrayLike) -> Array:
    return array(sort(a), np.sort_complex(example(a)).dtype)


@implements(np.lexsort)
def lexsort(keys: Iterable[ArrayLike], axis: IntLike = -1) -> Numeric:
    columns = [as_array(key) for key in keys]
    ensure(len(columns) > 0, TypeError, "need sequence of keys with len > 0 in lexsort")
    order = argsort(columns[0], axis, stable=True)
    for key in columns[1:]:
        require_shape(key.sizes, order.sizes, "all keys need to be the same shape")
        by_key = argsort(take_along_axis(key, order, axis), axis, stable=True)
        order = as_array(take_along_axis(order, by_key, axis))
    return order if columns[0].sizes else order[0]


@implements(np.searchsorted, method="searchsorted")
def searchsorted(a: ArrayLike, v: ArrayLike, side: str = "left", sorter: ArrayLike | None = None) -> Numeric:
    x = as_array(a)
    ensure(len(x.sizes) == 1, ValueError, "only a vector can be searched")
    ensure(side in ("left", "right"), ValueError, "search side must be 'left' or 'right'")
    x = x if sorter is None else as_array(take(x, sorter))
    dtype = np.result_type(x.type.dtype, as_array(v).type.dtype)
    vector, values = astype(x.read(), dtype), astype(operand(v), dtype)
    if dtype.kind == "c":
        return wrap(
            *call_foreign(np.searchsorted, [vector, values, side], [Type(POSITION, type_of(values).shape)])
        )
    return wrap(ops.search(vector, values, right=side == "right"))


@implements(np.unique)
def unique(
    ar: ArrayLike,
    return_index: BoolLike = False,
    return_inverse: BoolLike = False,
    return_counts: BoolLike = False,
    axis: IntLike | None = None,
    *,
    equal_nan: BoolLike = True,
) -> Any:
    x = flatten(ar) if axis is None else moveaxis(ar, axis, 0)
    order: Array | None = None
    if len(x.sizes) > 1:
        table = reshape(x, wrap_shape((x.sizes[0], sizes.product(x.sizes[1:]))))
        order = as_array(lexsort(list(swapaxes(table, 0, 1)[::-1]) or [full(wrap(x.sizes[0]), 0)]))
    elif return_index or return_inverse:
        order = argsort(x, stable=True)
    ordered = sort(x) if order is None else pick(x, order)
    differs = ordered[1:] != ordered[:-1]
    if equal_nan and len(x.sizes) == 1:
        differs &= ordered[:-1] == ordered[:-1]
    is_first = full(wrap(x.sizes[0]), True)
    set_item(is_first, slice(1, None), any_(differs, tuple(range(1, len(x.sizes)))))
    starts = flatnonzero(is_first)
    results: list[Numeric] = [moveaxis(pick(ordered, starts), 0, axis or 0)]
    if order is not None and return_index:
        results.append(pick(order, starts))
    if return_inverse:
        inverse = full(wrap(x.sizes[0]), 0)
        set_item(inverse, order, cumsum(is_first) - 1)
        results.append(reshape(inverse, wrap_shape(as_array(ar).sizes)) if axis is None else inverse)
    if return_counts:
        results.append(diff(starts, append=wrap(x.sizes[0])))
    return tuple(results) if results[1:] else results[0]


def _register_unique(function: Callable[[list[int]], tuple[object, ...]], *wanted: bool) -> None:
    record = type(function([0]))
    implements(function)(lambda x: record(*unique(x, *wanted, equal_nan=False)))


_register_unique(np.unique_all, True, True, True)
_register_unique(np.unique_inverse, False, True)
_register_unique(np.unique_counts, False, False, True)


@implements(np.isin)
def isin(
    element: ArrayLike,
    test_elements: ArrayLike,
    assume_unique: BoolLike = False,
    invert: BoolLike = False,
    *,
    kind: str | None = None,
) -> Numeric:
    x, others = as_array(element), as_array(test_elements)
    if mixes_signs(frozenset([x.type.element, others.type.element])):
        # Whether NumPy compares these exactly or as floats depends on how many there are, and on their range.
        options = known([assume_unique, invert], "an option of np.isin")
        found = Type(np.dtype(bool), (sizes.product(x.sizes),))
        vectors = flatten(x).read(), flatten(others).read()
        (flat,) = call_foreign(np.isin, [*vectors, *options], [found], kwargs={"kind": kind})
        return reshape(wrap(flat), wrap_shape(x.sizes))
    known_values = sort(others, None)
    is_found = searchsorted(known_values, x, "right") > searchsorted(known_values, x)
    return Array.new(operand((is_found & (x == x)) != invert))


def _as_set(ar: ArrayLike, assume_unique: BoolLike) -> Array:
    return flatten(ar) if assume_unique else unique(ar)


implements(np.union1d)(lambda ar1, ar2: unique(concatenate([ar1, ar2], None)))


@implements(np.setdiff1d)
def setdiff1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: BoolLike = False) -> Numeric:
    x = _as_set(ar1, assume_unique)
    return x[isin(x, ar2, invert=True)]


@implements(np.setxor1d)
def setxor1d(ar1: ArrayLike, ar2: ArrayLike, assume_unique: BoolLike = False) -> Numeric:
    merged = sort(concatenate([_as_set(ar1, assume_unique), _as_set(ar2, assume_unique)]))
    is_twin, is_alone = merged[1:] == merged[:-1], full(wrap(merged.sizes[0]), True)
    set_item(is_alone, slice(1, None), ~is_twin)
    set_item(is_alone, slice(-1), is_alone[:-1] & ~is_twin)
    return merged[is_alone]


@implements(np.intersect1d)
def intersect1d(
    ar1: ArrayLike, ar2: ArrayLike, assume_unique: BoolLike = False, return_indices: BoolLike = False
) -> Numeric | tuple[Numeric, ...]:
    sets: list[Any] = [(flatten(ar), None) if assume_unique else unique(ar, True) for ar in (ar1, ar2)]
    (a, in_a), (b, in_b) = sets
    both = concatenate([a, b])
    order = argsort(both, stable=True)
    merged = pick(both, order)
    twins: Array = flatnonzero(merged[1:] == merged[:-1])
    if not return_indices:
        return pick(merged, twins)
    first, second = pick(order, twins), pick(order, twins + 1) - wrap(a.sizes[0])
    return pick(merged, twins), *((first, second) if assume_unique else (in_a[first], in_b[second]))
