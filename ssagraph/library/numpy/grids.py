"""Evenly spaced values, and meshes of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import INT, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.gathering import POSITION
from ssagraph.ops.limits import require_size
from ssagraph.ops.pointwise import astype, cast
from ssagraph.ops.shapes import iota
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.boundary.outside import CURRENT_OUTSIDE
from ssagraph.trace.flow.iteration import Range
from ssagraph.trace.objects.standins import Instance
from ssagraph.trace.objects.typing import ArrayLike, BoolLike, DTypeLike, IntLike, Numeric, ShapeLike
from ssagraph.trace.rules import OBJECTS, Rule, implements, require_default
from ssagraph.trace.state.known import holds_handles, known
from ssagraph.trace.values.operands import (
    as_array,
    as_dtype,
    as_index,
    as_shape,
    integer,
    is_integer,
    operand,
    require_fits,
    wrap_shape,
)

from .creation import adopt, array, array_shape
from .joining import concatenate, stack
from .rearranging import broadcast_arrays, expand_dims, moveaxis, reshape, swapaxes
from .reductions import all_
from .selection import flatnonzero, where
from .ufuncs import apply, example, made_from


@implements(np.arange)
def arange(start: Any = None, stop: Any = None, step: Any = None, dtype: DTypeLike | None = None) -> Array:
    if start is None and stop is None:
        raise TypeError("arange() requires stop to be specified.")
    start, stop = (0, start) if stop is None else (0 if start is None else start, stop)
    bounds = start, stop, step = start, stop, 1 if step is None else step
    if not holds_handles(bounds) and not all(type(bound) is int for bound in bounds):
        return as_array(adopt(np.arange(start, stop, step, dtype=dtype)))
    ensure(ew.not_equal(operand(step), 0), ZeroDivisionError, "division by zero")
    if all(map(is_integer, bounds)) and not any(type_of(operand(b)).dtype == np.uint64 for b in bounds):
        start, step = integer(start), integer(step)
        count = Range(start, integer(stop), step).length
    else:
        require_default("dtype", dtype, None, float, np.float64)
        if any(as_array(bound).type.dtype.kind == "c" for bound in bounds):
            raise CompileError("np.arange of complex numbers is not supported", "Scale a real range.")
        require_default("dtype", dtype, None, float, np.float64)
        steps = ew.UFUNCS[np.ceil](astype(operand((stop - start) / step), float))
        require_fits(steps, INT.dtype)
        # NumPy steps by the distance between the first two values, as they were rounded.
        start, second = (astype(operand(value), float) for value in (start, start + step))
        count, step = cast(steps, to=INT), ew.subtract(second, start)
    count = sizes.larger(count, 0)
    require_size((count,), np.dtype(dtype).itemsize)
    values = ew.add(ew.multiply(iota(count), step), start)
    return Array.new(values if dtype is None else astype(values, as_dtype(dtype)))


@implements(np.linspace)
def linspace(
    start: Any,
    stop: Any,
    num: IntLike = 50,
    endpoint: BoolLike = True,
    retstep: BoolLike = False,
    dtype: DTypeLike | None = None,
    axis: IntLike = 0,
) -> Any:
    if not holds_handles([start, stop, num]):
        options = known([endpoint, retstep, dtype, axis], "an option of np.linspace")
        return adopt(np.linspace(start, stop, num, *options))
    (count,) = array_shape(num, float)
    working = np.result_type(example(start), example(stop), 1.0)
    first, last = array(start, working), array(stop, working)
    intervals = sizes.minus(count, int(bool(endpoint)))
    divisor = wrap(sizes.larger(intervals, 1))
    step = (last - first) / divisor
    counts = wrap(iota(count))[(..., *[None] * len(as_array(step).sizes))]
    values = where(counts == divisor, last, array(counts, working) * step + first)
    if dtype is not None:
        values = array(apply(np.floor, values) if np.dtype(dtype).kind in "iu" else values, dtype)
    values = moveaxis(values, 0, axis)
    if not retstep:
        return values
    has_step: BoolLike = wrap(intervals) > 0
    if has_step is False:
        return values, np.nan
    return values, made_from(where(has_step, step, np.nan))


@implements(np.logspace)
def logspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: IntLike = 50,
    endpoint: BoolLike = True,
    base: ArrayLike = 10.0,
    dtype: DTypeLike | None = None,
    axis: IntLike = 0,
) -> Array:
    if as_array(base).sizes:
        start, stop, base = broadcast_arrays(start, stop, base)
        base = expand_dims(base, axis)
    return array(apply(np.power, base, linspace(start, stop, num, endpoint, axis=axis)), dtype)


@implements(np.geomspace)
def geomspace(
    start: ArrayLike,
    stop: ArrayLike,
    num: IntLike = 50,
    endpoint: BoolLike = True,
    dtype: DTypeLike | None = None,
    axis: IntLike = 0,
) -> Array:
    working = np.result_type(as_array(start).type.dtype, as_array(stop).type.dtype, 1.0, np.dtype(dtype))
    first, last = array(start, working), array(stop, working)
    ensure(operand(all_(first != 0) & all_(last != 0)), ValueError, "Geometric sequence cannot include zero")
    sign = apply(np.sign, first)
    exponents = apply(np.log10, first / sign), apply(np.log10, last / sign)
    values = as_array(logspace(*exponents, num, endpoint) * sign)
    # The ends are met exactly.
    counts = wrap(iota(values.sizes[0]))[(..., *[None] * (len(values.sizes) - 1))]
    values = where(counts == 0, first, where((counts == num - 1) & endpoint, last, values))
    return moveaxis(array(values, dtype), 0, axis)


def _open_mesh(vectors: Sequence[Numeric]) -> list[Numeric]:
    """Each vector along an axis of its own."""
    axes = range(len(vectors))
    return [x[tuple(slice(None) if axis == own else None for axis in axes)] for own, x in enumerate(vectors)]


@implements(np.meshgrid)
def meshgrid(
    *xi: ArrayLike, copy: BoolLike = True, sparse: BoolLike = False, indexing: str = "xy"
) -> Sequence[Numeric]:
    ensure(indexing in ("xy", "ij"), ValueError, "Valid values for `indexing` are 'xy' and 'ij'.")
    grids: Sequence[Numeric] = _open_mesh([reshape(x, -1) for x in xi])
    if indexing == "xy" and len(xi) > 1:
        grids = [swapaxes(grid, 0, 1) for grid in grids]
    grids = grids if sparse else broadcast_arrays(*grids)
    return tuple(array(grid, order="C") for grid in grids) if copy else grids


@implements(np.ix_)
def ix_(*args: ArrayLike) -> tuple[Numeric, ...]:
    vectors = [
        array(as_index(x), POSITION if isinstance(x, list) and not x else None, copy=None) for x in args
    ]
    ensure(all(len(x.sizes) == 1 for x in vectors), ValueError, "Cross index must be 1 dimensional")
    return tuple(_open_mesh([flatnonzero(x) if x.type.dtype == bool else x for x in vectors]))


@implements(np.indices)
def indices(
    dimensions: ShapeLike, dtype: DTypeLike = int, sparse: BoolLike = False
) -> Numeric | tuple[Numeric, ...]:
    dtype = dtype if sparse else np.dtype(dtype)
    grids = _open_mesh(
        [array(wrap(iota(*array_shape(size, int))), dtype) for size in wrap_shape(as_shape(dimensions))]
    )
    return tuple(grids) if sparse else _dense(grids)


def _dense(grids: Sequence[Numeric]) -> Array:
    return array(stack(broadcast_arrays(*grids)), order="C")


def _is_count(step: ArrayLike | None) -> bool:
    """An imaginary step says how many points there are."""
    return step is not None and as_array(step).type.dtype.kind == "c"


def _points(key: slice) -> Array:
    start = 0 if key.start is None else key.start
    if _is_count(key.step):
        return as_array(linspace(start, key.stop, array(abs(key.step), POSITION)[()]))
    return arange(start, key.stop, key.step)


def _grid(key: slice | tuple[slice, ...], *, sparse: bool) -> Numeric | tuple[Numeric, ...]:
    if isinstance(key, slice):
        return _points(key)
    vectors = []
    for axis in key:
        start, step = 0 if axis.start is None else axis.start, 1 if axis.step is None else axis.step
        # Unlike `arange`, this multiplies by the step as it was given.
        points = _points(axis)
        vectors.append(points if _is_count(step) else as_array(wrap(iota(points.sizes[0])) * step + start))
    dtype = np.result_type(*[x.type.dtype for x in vectors])
    grids = _open_mesh([array(x, dtype) for x in vectors])
    return tuple(grids) if sparse else _dense(grids)


def _joined(key: Any, axis: int, ndmin: int, place: int) -> Array:
    """`np.r_[key]`. Entries get at least `ndmin` axes, with their own starting at `place`."""
    items = list(key) if isinstance(key, tuple) else [key]
    if isinstance(items[0], str):
        if items[0] in ("r", "c"):
            raise CompileError("np.matrix is not supported", "Leave the directive out.")
        given = [int(number) for number in items.pop(0).split(",")]
        axis, ndmin, place = (*given, *(axis, ndmin, place)[len(given) :])
    items = [_points(item) if isinstance(item, slice) else item for item in items]
    dtype, parts = np.result_type(*map(example, items)), []
    for item in items:
        rank, part = len(as_array(item).sizes), array(item, dtype, ndmin=ndmin)
        if 0 < rank < ndmin:
            first = place if place >= 0 else place + ndmin - rank + 1
            part = moveaxis(part, tuple(range(-rank, 0)), tuple(range(first, first + rank)))
        parts.append(part)
    return concatenate(parts, axis)


def _register_subscript(thing: object, get_item: Callable[..., object]) -> None:
    def attribute(instance: Instance, name: str) -> Rule:
        if name != "__getitem__":
            raise CompileError(f"`{name}` of this object is not supported", "Only subscript it.")
        return Rule(type(thing).__name__, partial(get_item, instance))

    OBJECTS[type(thing)] = attribute


_register_subscript(np.r_, lambda _, key: _joined(key, 0, 1, -1))
_register_subscript(np.c_, lambda _, key: _joined(key, -1, 2, 0))
_register_subscript(np.mgrid, lambda _, key: _grid(key, sparse=False))
_register_subscript(np.ogrid, lambda _, key: _grid(key, sparse=True))
_register_subscript(
    np.s_,
    lambda instance, key: (key,) if not isinstance(key, tuple) and _makes_tuple(instance) else key,
)


def _makes_tuple(instance: Instance) -> bool:
    """`np.s_` and `np.index_exp` are of one class, and differ in this."""
    assert instance.read is not None
    return bool(CURRENT_OUTSIDE.get().fetch(instance.read, getattr, "maketuple"))
