"""Reading and writing elements by their positions, or under a mask."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import INT, Operand, Shape, Size, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.checks import ensure
from ssagraph.ops.gathering import POSITION
from ssagraph.ops.limits import checked_product
from ssagraph.ops.pointwise import astype, cast
from ssagraph.ops.shapes import iota, zeros
from ssagraph.trace.arrays.handles import Array, TracedSequence, wrap
from ssagraph.trace.flow.iteration import Once, indexed
from ssagraph.trace.objects.typing import ArrayLike, IntLike, Numeric, Out, ShapeLike
from ssagraph.trace.rules import PROPERTIES, implements
from ssagraph.trace.values.indexing import select, set_item
from ssagraph.trace.values.operands import (
    as_array,
    as_axis,
    as_index,
    as_shape,
    converted,
    operand,
    wrap_shape,
)

from .creation import array, c_or_fortran
from .rearranging import flatten
from .reductions import all_
from .selection import flatnonzero, where
from .ufuncs import apply, deliver, example, made_from, output_array, require_shape


def as_positions(indices: ArrayLike) -> Array:
    x = as_array(as_index(indices))
    if isinstance(indices, Array) and x.type.dtype.kind not in "biu":
        raise TypeError(f"Cannot cast array data from {x.type.dtype!r} to an index")
    return Array.new(astype(x.read(), POSITION))


def pick(a: ArrayLike, positions: ArrayLike, axis: int = 0) -> Numeric:
    """`np.take`, for positions that are known to lie between 0 and the size."""
    x, at = as_array(a), operand(positions)
    view = (
        x.view.gathered({axis: at}, axis) if type_of(at).shape else x.view.narrowed({axis: cast(at, to=INT)})
    )
    return wrap(x.viewed(view).read())


def flat_view(x: Array) -> Array:
    """A vector through which the elements of `x` are read and written in C order, whatever its layout."""
    return x.viewed(x.view.reshaped((sizes.product(x.sizes),)))


def cycled(values: ArrayLike, count: Size) -> Array:
    """`count` elements of `values`, which start again when they run out. No values give zeros."""
    x = flatten(values)
    (size,) = x.sizes
    if sizes.at_most(count, size):
        return x[: wrap(count)]
    if not sizes.at_most(1, size):
        padded = Array.new(zeros(x.type.with_shape((sizes.larger(size, 1),))))
        set_item(padded, slice(wrap(size)), x)
        x = padded
    return as_array(pick(x, wrap(ew.remainder(iota(count), x.sizes[0]))))


def _by_mode(indices: ArrayLike, size: Size, mode: str) -> Numeric:
    positions = as_positions(indices)
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"clipmode must be one of 'clip', 'raise', or 'wrap' (got {mode!r})")
    if mode == "clip":
        return apply(np.maximum, apply(np.minimum, positions, wrap(sizes.minus(size, 1))), 0)
    return positions % wrap(size) if mode == "wrap" else positions


def _checked_by_mode(indices: ArrayLike, size: Size, mode: str, message: str) -> Numeric:
    """Like `_by_mode`, but no position counts from the end."""
    positions = _by_mode(indices, size, mode)
    ensure(operand(all_((positions >= 0) & (positions < wrap(size)))), ValueError, message)
    return positions


@implements(np.take, method="take")
def take(
    a: ArrayLike, indices: ArrayLike, axis: IntLike | None = None, out: Out = None, mode: str = "raise"
) -> Numeric:
    x, axis = (flatten(a), 0) if axis is None else (as_array(a), as_axis(axis, len(as_array(a).sizes)))
    taken = x[(*[slice(None)] * axis, _by_mode(indices, x.sizes[axis], mode))]
    return deliver(wrap(operand(taken)), out, "unsafe")


def _index_along(x: Array, indices: ArrayLike, axis: IntLike) -> tuple[Numeric, ...]:
    rank, positions = len(x.sizes), as_array(indices)
    axis = as_axis(axis, rank)
    ensure(positions.type.dtype.kind in "iu", IndexError, "`indices` must be an integer array")
    ensure(
        len(positions.sizes) == rank,
        ValueError,
        "`indices` and `arr` must have the same number of dimensions",
    )
    rows = [wrap(iota(size))[(..., *[None] * (rank - k - 1))] for k, size in enumerate(x.sizes)]
    return (*rows[:axis], positions, *rows[axis + 1 :])


@implements(np.take_along_axis)
def take_along_axis(arr: ArrayLike, indices: ArrayLike, axis: IntLike | None = -1) -> Numeric:
    x, axis = (flatten(arr), 0) if axis is None else (as_array(arr), axis)
    return made_from(x[_index_along(x, indices, axis)], arr, indices)


@implements(np.put_along_axis)
def put_along_axis(arr: Numeric, indices: ArrayLike, values: ArrayLike, axis: IntLike | None) -> None:
    if axis is None:
        raise CompileError("np.put_along_axis without an axis is not supported", "Use np.put.")
    target = output_array(arr)
    set_item(target, _index_along(target, indices, axis), values)


def _write_cycled(target: Array, key: object, values: ArrayLike, count: Size) -> None:
    """Write to the `count` elements that `key` selects from a vector. No values write nothing."""
    source = as_array(wrap(converted(values, target.type.dtype)))
    has_values = sizes.is_at_most(1, sizes.product(source.sizes))
    stream = cycled(source, count) if source.sizes else source
    set_item(target, key, stream if has_values is True else where(wrap(has_values), stream, target[key]))


@implements(np.put, method="put")
def put(a: Numeric, ind: ArrayLike, v: ArrayLike, mode: str = "raise") -> None:
    target = flat_view(output_array(a))
    positions = flatten(_by_mode(ind, target.sizes[0], mode))
    _write_cycled(target, positions, v, positions.sizes[0])


def _flat_mask(mask: ArrayLike, target: Array) -> Array:
    flat = array(flatten(mask), bool)
    require_shape(flat.sizes, target.sizes, "mask and data must be the same size")
    return flat


@implements(np.place)
def place(arr: Numeric, mask: ArrayLike, vals: ArrayLike) -> None:
    target = flat_view(output_array(arr))
    positions = flatnonzero(_flat_mask(mask, target))
    is_enough = sizes.is_at_most(sizes.smaller(positions.sizes[0], 1), flatten(vals).sizes[0])
    ensure(is_enough, ValueError, "Cannot insert from an empty array!")
    _require_safe(vals, target)
    _write_cycled(target, positions, vals, positions.sizes[0])


@implements(np.putmask)
def putmask(a: Numeric, mask: ArrayLike, values: ArrayLike) -> None:
    target = flat_view(output_array(a))
    _require_safe(values, target)
    chosen, changed = _flat_mask(mask, target), array(target)
    _write_cycled(changed, ..., values, target.sizes[0])
    set_item(target, ..., where(chosen, changed, target))


def _require_safe(values: ArrayLike, target: Array) -> None:
    if isinstance(values, Array) and not np.can_cast(values.type.dtype, target.type.dtype):
        raise TypeError(f"Cannot cast array data from {values.type.dtype!r} to {target.type.dtype!r} safely")


def set_flat(x: Array, key: Any, value: ArrayLike) -> None:
    """`x.flat[key] = value`, which repeats the values instead of broadcasting them."""
    vector = flat_view(x)
    if shape := select(vector, key).view.shape:
        _write_cycled(vector, flatten(key) if shape[1:] else key, value, sizes.product(shape))
    else:
        set_item(vector, key, value)


class Flat(Once, TracedSequence):
    """`x.flat`."""

    def __init__(self, x: ArrayLike) -> None:
        self._vector = flat_view(as_array(x))
        items = indexed(self._vector)
        super().__init__(np.flatiter, items.length, items.item)

    def as_array(self, *, has_dtype: bool = False) -> Array:
        return Array.new(self._vector.read())

    as_index = as_array

    def __getitem__(self, key: object) -> Numeric:
        if key is None:
            raise IndexError("a flat iterator has no axis to add")
        return wrap(operand(self._vector[key]))

    def __setitem__(self, key: object, value: ArrayLike) -> None:
        set_flat(self._vector, key, value._vector if isinstance(value, Flat) else value)

    def __eq__(self, other: object) -> bool:
        raise CompileError("comparing `.flat` is not supported", "Compare `.ravel()`.")


PROPERTIES["flat"] = Flat


def place_of(count: Operand, shape: Shape) -> tuple[Numeric, ...]:
    """The index of the element that comes after `count` others."""
    place = []
    for size in reversed(shape):
        place.append(wrap(ew.remainder(count, size)))
        count = ew.floor_divide(count, size)
    return tuple(reversed(place))


@implements(np.ndindex)
def ndindex(*shape: ShapeLike) -> Once:
    lengths = as_shape(shape[0] if len(shape) == 1 else shape)
    return Once(np.ndindex, checked_product(lengths), lambda count: place_of(count, lengths))


@implements(np.ndenumerate)
def ndenumerate(arr: ArrayLike) -> Once:
    x = as_array(arr)
    items = indexed(flat_view(x))
    return Once(np.ndenumerate, items.length, lambda count: (place_of(count, x.sizes), items.item(count)))


@implements(np.compress)
def compress(condition: ArrayLike, a: ArrayLike, axis: IntLike | None = None, out: Out = None) -> Numeric:
    ensure(len(as_array(condition).sizes) == 1, ValueError, "condition must be a 1-d array")
    return take(a, flatnonzero(condition), axis, out)


implements(method="compress")(lambda a, condition, axis=None, out=None: compress(condition, a, axis, out))
implements(np.extract)(lambda condition, arr: compress(flatten(condition), arr))


@implements(np.choose)
def choose(a: ArrayLike, choices: Iterable[ArrayLike], out: Out = None, mode: str = "raise") -> Numeric:
    options = list(choices)
    dtype = np.result_type(*map(example, options))
    positions = _checked_by_mode(a, len(options), mode, "invalid entry in choice array")
    result = wrap(dtype.type(0))
    for position, option in enumerate(options):
        result = where(positions == position, option, result)
    return deliver(made_from(result, a, *options), out, "unsafe")


@implements(method="choose")
def choose_method(a: ArrayLike, *choices: Any, out: Out = None, mode: str = "raise") -> Numeric:
    return choose(a, choices[0] if len(choices) == 1 else choices, out, mode)


@implements(np.ravel_multi_index)
def ravel_multi_index(
    multi_index: Iterable[ArrayLike], dims: ShapeLike, mode: str | Sequence[str] = "raise", order: str = "C"
) -> Numeric:
    shape = as_shape(dims)
    checked_product(shape)
    modes = [mode] * len(shape) if isinstance(mode, str) else mode
    axes = list(zip(multi_index, shape, modes, strict=True))
    flat: Numeric = wrap(np.intp(0))
    for positions, size, one_mode in axes[:: -1 if c_or_fortran(order) == "F" else 1]:
        flat = flat * wrap(size) + _checked_by_mode(
            positions, size, one_mode, "invalid entry in coordinates array"
        )
    return flat


@implements(np.unravel_index)
def unravel_index(indices: ArrayLike, shape: ShapeLike, order: str = "C") -> tuple[Numeric, ...]:
    direction, lengths = 1 if c_or_fortran(order) == "F" else -1, as_shape(shape)
    ensure(as_array(indices).type.dtype.kind in "iu", TypeError, "only int indices permitted")
    flat, positions = (
        _checked_by_mode(indices, checked_product(lengths), "raise", "index is out of bounds"),
        [],
    )
    for size in wrap_shape(lengths)[::direction]:
        positions.append(made_from(flat % size, indices))
        flat = flat // size
    return tuple(positions[::direction])
