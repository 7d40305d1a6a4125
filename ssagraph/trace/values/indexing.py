"""`x[key]` and `x[key] = value`: NumPy's indexing, normalised once and checked."""

from __future__ import annotations

from types import EllipsisType
from typing import NamedTuple

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import INT, Operand, Size, Span, Value, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.broadcasting import common_shape, fit_into, stretch
from ssagraph.ops.checks import ensure
from ssagraph.ops.definition import made_by
from ssagraph.ops.gathering import POSITION, nonzero, unravel
from ssagraph.ops.limits import clamped
from ssagraph.ops.pointwise import astype, cast
from ssagraph.ops.reductions import all_axes, max_, min_, sum_
from ssagraph.ops.shapes import broadcast, constant, reshape
from ssagraph.trace.arrays import layout
from ssagraph.trace.arrays.handles import Array, Boxed, Choice, Scalar, base_array, wrap
from ssagraph.trace.arrays.views import Gather, View
from ssagraph.trace.objects.typing import Numeric
from ssagraph.trace.state.known import assumed, can_assume

from .assignment import assign
from .operands import as_index, assemble, converted, integer, is_integer, operand, warn_of_discarding
from .parts import kind_of

_INVALID = (
    "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) "
    "and integer or boolean arrays are valid indices"
)


class Selection(NamedTuple):
    view: View
    is_element: bool
    # Whether reading gives a new array instead of a view.
    copies: bool


def get_item(array: Array, key: object) -> Numeric:
    view, is_element, copies = select(array, key)
    part = array.viewed(view)
    if is_element:
        return wrap(part.read())
    if not copies:
        return part
    return Array.new(part.read(), _layout_of_copy(array, key, view))


def _layout_of_copy(array: Array, key: object, view: View) -> layout.Strides:
    if not isinstance(view.stages[-1], Gather):
        return layout.copied(view.shape, view.shape, array.viewed(view).layout)
    items = key if isinstance(key, tuple) else (key,)
    tables = [x for x in items if isinstance(x, Array) and len(x.sizes) > 1 and x.type.dtype != bool]
    if not all(layout.is_contiguous(x.sizes, x.layout) for x in tables):
        return None
    return layout.gathered(view, array.cell.type.shape, array.cell.strides)


def set_item(array: Array, key: object, value: object) -> None:
    array.require_writable()
    value = base_array(value)
    view, is_element, _ = select(array, key)
    target = array.viewed(view)
    # `x[a:b] += v` has written through the view already, and now assigns that view to itself.
    if isinstance(value, Array) and value.cell is target.cell and value.view == view:
        return
    is_scatter = isinstance(view.stages[-1], Gather)
    if is_scatter and isinstance(value, Array) and not view.part:
        stored = value.read()  # `index_put` casts, so that its gradient has the value's dtype.
        warn_of_discarding(value.type.dtype, target.type.dtype)
    else:
        stored = converted(value, target.type.dtype, checks_numpy_scalars=not is_scatter)
    is_masked = isinstance(key, Array) and key.type.dtype == bool and len(key.sizes) == len(array.sizes)
    if is_masked and type_of(stored).rank > 1:
        raise TypeError("NumPy boolean array indexing assignment requires a 0 or 1-dimensional input")
    extra_axes = type_of(stored).rank > len(view.shape)
    if extra_axes and (is_element or not (is_scatter or isinstance(value, Array))):
        raise ValueError("setting an array element with a sequence.")
    assign(target, value, fit_into(stored, view.shape))


def select(array: Array, key: object, *, accumulate: bool = False) -> Selection:
    items = [_classify(item) for item in (key if isinstance(key, tuple) else (key,))]
    shape = array.sizes
    remaining = len(shape) - sum(map(_axes_taken, items))
    if remaining < 0:
        raise IndexError(
            f"too many indices for array: array is {len(shape)}-dimensional, "
            f"but {len(shape) - remaining} were indexed"
        )
    if sum(item is ... for item in items) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")

    basic: dict[int, Operand | Span] = {}
    # The axes that basic indexing leaves, in order; and by place among them, the arrays for some.
    result_axes: list[int | None] = []
    arrays: dict[int, Operand] = {}
    unchecked: dict[int, int] = {}
    advanced: list[tuple[int, int]] = []
    axis = kept = 0
    for number, item in enumerate([*items, ...]):
        taken = remaining if item is ... else _axes_taken(item)
        if item is None:
            result_axes.append(None)
        elif item is ...:
            remaining = 0
        elif isinstance(item, slice):
            basic[axis] = normalise_slice(item, shape[axis])
        else:
            advanced.append((number, len(result_axes)))
            if type_of(item).dtype == bool and not taken:
                # A single bool is a mask for a new axis of size 1.
                (arrays[len(result_axes)],) = true_positions(reshape(item, (1,)))
                result_axes.append(None)
            elif type_of(item).dtype == bool:
                arrays.update(enumerate(_masked(item, shape[axis : axis + taken], axis), len(result_axes)))
            elif type_of(item).shape:
                arrays[len(result_axes)], unchecked[len(result_axes)] = astype(item, POSITION), axis
            else:
                basic[axis] = _in_bounds(item, shape[axis], axis)
                axis, taken = axis + 1, 0
        result_axes += range(kept, kept + taken)
        axis, kept = axis + taken, kept + taken

    view = array.view.narrowed(basic).rearranged(result_axes)
    if not arrays:
        has_zero_dim = any(isinstance(item, Array) for item in (key if isinstance(key, tuple) else (key,)))
        return Selection(view, not view.shape and not any(item is ... for item in items), has_zero_dim)
    # Arrays and integers that stand together keep their place; otherwise their axes go first.
    together = advanced[-1][0] - advanced[0][0] == len(advanced) - 1
    message = "shape mismatch: indexing arrays could not be broadcast together with shapes"
    common = common_shape([type_of(positions).shape for positions in arrays.values()], IndexError, message)
    selects_nothing = sizes.is_equal(sizes.product(common), 0)
    for place, axis in unchecked.items():
        arrays[place] = _all_in_bounds(arrays[place], shape[axis], axis, selects_nothing)
    gathered = {place: broadcast(stretch(positions, common), common) for place, positions in arrays.items()}
    return Selection(
        view.gathered(gathered, advanced[0][1] if together else 0, accumulate=accumulate), False, True
    )


def _classify(item: object) -> Operand | slice | EllipsisType | None:
    """An entry of a key as None, an ellipsis, a slice, an int operand, or an integer or boolean array."""
    item = item.unless_none(CompileError) if isinstance(item, Choice) else item
    if item is None or item is ... or isinstance(item, slice):
        return item
    item = _as_numpy_reads(item) if isinstance(item, Boxed) else as_index(item)
    if issubclass(kind_of(item), (list, tuple, range, Choice)):
        value = assemble(item)
        value = astype(value, POSITION) if 0 in type_of(value).shape else value
    elif isinstance(item, (Array, Scalar, int, np.generic)):
        if isinstance(item, Scalar) and item.is_mixed and all(t.dtype.kind in "iu" for t in item.types):
            return integer(item)
        value = operand(item)
    else:
        raise IndexError(_INVALID)
    type_ = type_of(value)
    if type_.dtype.kind not in "biu":
        raise IndexError(
            "arrays used as indices must be of integer (or boolean) type" if type_.shape else _INVALID
        )
    return value if type_.shape or type_.dtype == bool else integer(item)


def _as_numpy_reads(tensor: Boxed) -> Numeric:
    """NumPy first tries a Tensor as an integer, which one with a single element is at any rank."""
    array = tensor.handle
    if array.type.dtype.kind not in "iu":
        return array
    is_single = sizes.is_equal(sizes.product(array.sizes), 1)
    if isinstance(is_single, Value) and can_assume(is_single):
        is_single = assumed(is_single)
    if is_single is True:
        return wrap(reshape(array.read(), ()))
    cause = "this Tensor has one element, so NumPy would index with it as with an int. Call .numpy() on it."
    ensure(ew.logical_not(is_single), CompileError, cause)
    return array


def _axes_taken(item: Operand | slice | EllipsisType | None) -> int:
    if item is None or item is ...:
        return 0
    return type_of(item).rank if not isinstance(item, slice) and type_of(item).dtype == bool else 1


def _in_bounds(position: Operand, size: Size, axis: int) -> Operand:
    is_forward = sizes.is_at_most(0, position)
    not_below = is_forward is True or sizes.is_at_most(sizes.times(size, -1), position)
    not_above = sizes.is_at_most(position, sizes.minus(size, 1))
    ensure(ew.logical_and(not_below, not_above), IndexError, _out_of_bounds(axis), position, size)
    return position if is_forward is True else ew.where(is_forward, position, sizes.plus(position, size))


def _all_in_bounds(positions: Operand, size: Size, axis: int, selects_nothing: Operand) -> Operand:
    table = made_by(positions, constant)
    if table and isinstance(size, int) and ((table.value >= 0) & (table.value < size)).all():
        return positions
    lowest, highest = (cast(extreme(positions, axes=all_axes(positions)), to=INT) for extreme in (min_, max_))
    not_above = ew.less(highest, size)
    fits = ew.logical_and(ew.less_equal(sizes.times(size, -1), lowest), not_above)
    culprit = ew.where(not_above, lowest, highest)
    ensure(ew.logical_or(fits, selects_nothing), IndexError, _out_of_bounds(axis), culprit, size)
    return ew.where(ew.less(positions, 0), ew.add(positions, size), positions)


def _out_of_bounds(axis: int) -> str:
    return f"index {{}} is out of bounds for axis {axis} with size {{}}"


def _masked(item: Operand, shape: tuple[Size, ...], first_axis: int) -> list[Operand]:
    for axis, (size, given) in enumerate(zip(shape, type_of(item).shape, strict=True), first_axis):
        message = (
            f"boolean index did not match indexed array along axis {axis}; "
            "size of axis is {} but size of corresponding boolean axis is {}"
        )
        # NumPy lets an empty mask stand for any axis.
        ensure(
            ew.logical_or(sizes.is_equal(size, given), sizes.is_equal(given, 0)),
            IndexError,
            message,
            size,
            given,
        )
    return true_positions(item)


def true_positions(mask: Operand) -> list[Operand]:
    """`np.nonzero` of a boolean array."""
    shape = type_of(mask).shape
    total = sizes.product(shape)
    count = cast(sum_(astype(mask, POSITION), axes=all_axes(mask)), to=INT)
    if isinstance(count, Value):
        count.limit = sizes.plus(total, 1)
    return unravel(nonzero(reshape(mask, (total,)), count), shape)


def normalise_slice(key: slice, size: Size) -> Span:
    start, stop, step = (
        None if bound is None else _slice_bound(bound) for bound in (key.start, key.stop, key.step)
    )
    step = 1 if step is None else step
    ensure(ew.not_equal(step, 0), ValueError, "slice step cannot be zero")
    is_forward = sizes.is_at_most(1, step)
    if not isinstance(is_forward, Value):
        first, distance = _extent(start, stop, size, is_forward=is_forward)
    else:
        extents = [_extent(start, stop, size, is_forward=direction) for direction in (True, False)]
        first, distance = (ew.where(is_forward, *pair) for pair in zip(*extents, strict=True))
    return Span(first, sizes.larger(sizes.steps_in(distance, step), 0), step)


def _slice_bound(bound: object) -> Operand:
    if not is_integer(bound) and not (isinstance(bound, Scalar) and bound.is_mixed):
        raise TypeError("slice indices must be integers or None or have an __index__ method")
    return clamped(integer(bound))


def _extent(start: Operand, stop: Operand, size: Size, *, is_forward: bool) -> tuple[Operand, Operand]:
    """The first position of a slice, and the distance to its end.

    Each end is clamped on one side only: past the other, the slice is empty anyway. That keeps the sizes of
    `u[2:]`, `u[1:-1]` and `u[:-2]` one expression.
    """
    low, high = (start, stop) if is_forward else (stop, start)
    floor, ceiling = (0, size) if is_forward else (-1, sizes.minus(size, 1))
    low = floor if low is None else _by_sign(low, low, sizes.larger(sizes.plus(low, size), floor))
    high = ceiling if high is None else _by_sign(high, sizes.smaller(high, ceiling), sizes.plus(high, size))
    return (low, sizes.minus(high, low)) if is_forward else (high, sizes.minus(low, high))


def _by_sign(bound: Operand, from_start: Operand, from_end: Operand) -> Operand:
    return ew.where(sizes.is_at_most(0, bound), from_start, from_end)
