"""Functions that give views: reshapes, transposes, broadcasts, and the parts of complex arrays."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable

import numpy as np

from ssagraph.errors import CompileError
from ssagraph.ir import BOOL, INT, Shape, Span, Value, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import shapes, sizes
from ssagraph.ops.broadcasting import common_shape, fit_into
from ssagraph.ops.checks import ensure, shape_pattern
from ssagraph.ops.limits import require_size
from ssagraph.ops.pointwise import cast
from ssagraph.trace.arrays import layout
from ssagraph.trace.arrays.handles import Array, wrap
from ssagraph.trace.flow.traps import is_foreseen, trap_unless
from ssagraph.trace.objects.typing import ArrayLike, Axes, BoolLike, IntLike, Numeric, ShapeLike
from ssagraph.trace.rules import PROPERTIES, implements
from ssagraph.trace.state.known import known
from ssagraph.trace.values.operands import as_array, as_axes, as_axis, integers, operand, wrap_shape

from .creation import array_shape, c_or_fortran, known_layout, unless_same_memory


def rearranged(x: Array, axes: list[int | None] | tuple[int, ...]) -> Array:
    return x.viewed(x.view.rearranged(axes))


def _resolved(old: Shape, new: ShapeLike) -> Shape:
    """The shape asked for, with its -1 worked out."""
    shape, total = integers(new), sizes.product(old)
    unknown = [axis for axis, size in enumerate(shape) if not isinstance(size, Value) and size < 0]
    if len(unknown) > 1:
        raise ValueError("can only specify one unknown dimension")
    for axis, size in enumerate(shape):
        if axis not in unknown and (is_given := sizes.is_at_most(0, size)) is not True:
            if is_foreseen("-1"):
                others = sizes.product([*shape[:axis], *shape[axis + 1 :]])
                can_be_found = not unknown and ew.less(0, others)
                ensure(
                    ew.logical_or(is_given, can_be_found), ValueError, "cannot work out the unknown dimension"
                )
                shape[axis] = ew.where(is_given, size, ew.floor_divide(total, ew.maximum(others, 1)))
            else:
                cause = "a size of -1 that is computed at run time is not supported. Write -1 itself."
                trap_unless(is_given, CompileError(cause), "-1")
    given = [size for axis, size in enumerate(shape) if axis not in unknown]
    message = f"cannot reshape array of size {{}} into shape {shape_pattern(tuple(shape))}"
    wanted = Counter(size for size in given if size != 1)
    if not wanted <= Counter(old):
        require_size(given)
    rest = sizes.product(given)
    if unknown:
        ensure(sizes.is_at_most(1, rest), ValueError, message, total, *shape)
        # Sizes that cancel leave a product, which other sizes can be proved equal to.
        if wanted <= Counter(old):
            shape[unknown[0]] = sizes.product((Counter(old) - wanted).elements())
        else:
            ensure(sizes.is_equal(ew.remainder(total, rest), 0), ValueError, message, total, *shape)
            shape[unknown[0]] = ew.floor_divide(total, rest)
    else:
        ensure(sizes.is_equal(total, rest), ValueError, message, total, *shape)
    return tuple(shape)


@implements(np.reshape)
def reshape(a: ArrayLike, shape: ShapeLike, order: str = "C") -> Array:
    x = as_array(a)
    if c_or_fortran(order, x) == "F":
        return transpose(reshape(transpose(x), [wrap(size) for size in integers(shape)[::-1]]))
    new = _resolved(x.sizes, shape)
    if shapes.only_moves_ones(x.sizes, new):
        ones = {axis: 0 for axis, size in enumerate(x.sizes) if size == 1}
        kept = iter(range(len(new)))
        return x.viewed(x.view.narrowed(ones).rearranged([None if size == 1 else next(kept) for size in new]))
    if len(x.sizes) == 1 or layout.reshaped(x.sizes, x.layout, new) is not None:
        return x.viewed(x.view.reshaped(new))
    return unless_same_memory(Array.new(shapes.reshape(x.read(), new)), x)


@implements(method="reshape")
def reshape_method(a: ArrayLike, *shape: IntLike, order: str = "C") -> Array:
    return reshape(a, shape[0] if len(shape) == 1 else shape, order)


def _in_reading_order(a: ArrayLike, order: str) -> Array:
    """A transpose of `a` whose C order is this order of `a`."""
    x = as_array(a)
    if order not in ("K", "k"):
        return transpose(x) if c_or_fortran(order, x) == "F" else x
    axes = layout.memory_order(x.sizes, known_layout(x))
    others = [axis for axis in range(len(x.sizes)) if axis not in axes]
    if any(x.sizes[axis] != 1 for axis in others):
        raise CompileError("order='K' of a broadcast array is not supported", "Use order='C'.")
    return rearranged(x, (*others, *axes))


@implements(np.ravel, method="ravel")
def ravel(a: ArrayLike, order: str = "C") -> Array:
    x = _in_reading_order(a, order)
    return reshape(x, -1) if layout.is_contiguous(x.sizes, x.layout) else unless_same_memory(flatten(x), x)


@implements(method="flatten")
def flatten(a: ArrayLike, order: str = "C") -> Array:
    x = _in_reading_order(a, order)
    return Array.new(shapes.reshape(x.read(), (sizes.product(x.sizes),)))


@implements(np.transpose)
def transpose(a: ArrayLike, axes: Axes | None = None) -> Array:
    x = as_array(a)
    order = as_axes(axes, len(x.sizes))
    if len(order) != len(x.sizes):
        raise ValueError("axes don't match array")
    return rearranged(x, order[::-1] if axes is None else order)


@implements(method="transpose")
def transpose_method(a: Numeric, *axes: IntLike) -> Numeric:
    return transpose(a, axes[0] if len(axes) == 1 else axes or None) if isinstance(a, Array) else a


@implements(np.swapaxes, method="swapaxes")
def swapaxes(a: ArrayLike, axis1: IntLike, axis2: IntLike) -> Array:
    x = as_array(a)
    order = list(range(len(x.sizes)))
    first, second = as_axis(axis1, len(order)), as_axis(axis2, len(order))
    order[first], order[second] = second, first
    return rearranged(x, tuple(order))


@implements(np.moveaxis)
def moveaxis(a: ArrayLike, source: Axes, destination: Axes) -> Array:
    x = as_array(a)
    rank = len(x.sizes)
    ensure(source is not None and destination is not None, TypeError, "an axis must be an integer, not None")
    moves = dict(zip(as_axes(destination, rank), as_axes(source, rank), strict=True))
    others = (axis for axis in range(rank) if axis not in moves.values())
    return rearranged(x, [moves[axis] if axis in moves else next(others) for axis in range(rank)])


@implements(np.expand_dims)
def expand_dims(a: ArrayLike, axis: Axes) -> Array:
    x = as_array(a)
    ensure(axis is not None, TypeError, "an axis must be an integer, not None")
    rank = len(x.sizes) + (len(axis) if isinstance(axis, (tuple, list)) else 1)
    new, old = as_axes(axis, rank), iter(range(rank))
    return rearranged(x, [None if axis in new else next(old) for axis in range(rank)])


@implements(np.squeeze, method="squeeze")
def squeeze(a: ArrayLike, axis: Axes | None = None) -> Array:
    x = as_array(a)
    if axis is None:
        shape = known([wrap(size) for size in x.sizes], "squeeze without an axis")
        axis = [axis for axis, size in enumerate(shape) if size == 1]
    axes = as_axes(axis, len(x.sizes))
    for dropped in axes:
        message = "cannot select an axis to squeeze out which has size not equal to one"
        ensure(sizes.is_equal(x.sizes[dropped], 1), ValueError, message)
    return x.viewed(x.view.narrowed(dict.fromkeys(axes, 0)))


def _one_or_each(
    function: Callable[[ArrayLike], Array], arrays: tuple[ArrayLike, ...]
) -> Array | tuple[Array, ...]:
    return function(arrays[0]) if len(arrays) == 1 else tuple(map(function, arrays))


def atleast_1d(a: ArrayLike) -> Array:
    x = as_array(a)
    return x if x.sizes else expand_dims(x, 0)


def atleast_2d(a: ArrayLike) -> Array:
    x = atleast_1d(a)
    return x if len(x.sizes) > 1 else expand_dims(x, 0)


def atleast_3d(a: ArrayLike) -> Array:
    x = atleast_2d(a)
    return x if len(x.sizes) > 2 else expand_dims(x, 2)


implements(np.atleast_1d)(lambda *arrays: _one_or_each(atleast_1d, arrays))
implements(np.atleast_2d)(lambda *arrays: _one_or_each(atleast_2d, arrays))
implements(np.atleast_3d)(lambda *arrays: _one_or_each(atleast_3d, arrays))


@implements(np.matrix_transpose)
def matrix_transpose(x: ArrayLike) -> Array:
    return swapaxes(x, -1, -2)


@implements(np.rollaxis)
def rollaxis(a: ArrayLike, axis: IntLike, start: IntLike = 0) -> Array:
    rank = len(as_array(a).sizes)
    axis, start = as_axis(axis, rank), known(start, "an axis")
    start = start if start == rank else as_axis(start, rank)
    return moveaxis(a, axis, start - (axis < start))


@implements(np.rot90)
def rot90(m: ArrayLike, k: IntLike = 1, axes: Axes = (0, 1)) -> Array:
    x = as_array(m)
    first, second = as_axes(axes, len(x.sizes))
    for _ in range(known(k, "a number of turns") % 4):
        x = swapaxes(flip(x, second), first, second)
    return x.viewed(x.view)


@implements(np.flip)
def flip(m: ArrayLike, axis: Axes | None = None) -> Numeric:
    x = as_array(m)
    axes = as_axes(axis, len(x.sizes))
    return x[tuple(slice(None, None, -1 if axis in axes else 1) for axis in range(len(x.sizes)))]


implements(np.flipud)(lambda m: flip(m, 0))
implements(np.fliplr)(lambda m: flip(m, 1))


@implements(np.broadcast_to)
def broadcast_to(array: ArrayLike, shape: ShapeLike, subok: BoolLike = False) -> Array:
    x = as_array(array)
    target = array_shape(shape, x.type.dtype)
    extra = len(target) - len(x.sizes)
    if extra < 0:
        raise ValueError("input operand has more dimensions than allowed by the axis remapping")
    fit_into(x.read(), target)  # For its check.
    # An axis of size 1 gives way to a new one. One that may turn out to be 1 gets a step that is then 0.
    entries = {
        axis: 0 if size == 1 else Span(0, wanted, cast(ew.not_equal(size, 1), to=INT))
        for axis, (size, wanted) in enumerate(zip(x.sizes, target[extra:], strict=True))
        if size != wanted
    }
    kept = iter(range(len(x.sizes)))
    axes = [
        None if axis < 0 or entries.get(axis) == 0 else next(kept) for axis in range(-extra, len(x.sizes))
    ]
    new_sizes = [size for axis, size in zip(axes, target, strict=True) if axis is None]
    view = x.view.narrowed(entries).rearranged(axes, new_sizes)
    return Array(x.cell, view, writable=False)


@implements(np.broadcast_shapes)
def broadcast_shapes(*args: ShapeLike) -> tuple[Numeric, ...]:
    return wrap_shape(common_shape([(), *map(array_shape, args)]))


@implements(np.broadcast_arrays)
def broadcast_arrays(*args: ArrayLike, subok: BoolLike = False) -> tuple[Array, ...]:
    arrays = [as_array(x) for x in args]
    shape = common_shape([(), *(x.sizes for x in arrays)])
    # NumPy allows writes to these, with a warning. A write is refused here.
    views = [x if x.sizes == shape else broadcast_to(x, wrap_shape(shape)) for x in arrays]
    return tuple(
        x if view is x else Array(x.cell, view.view, writable=None)
        for x, view in zip(arrays, views, strict=True)
    )


def _is_array(x: ArrayLike) -> bool:
    """Whether NumPy takes it as an array rather than as a scalar."""
    return isinstance(x, Array) or type_of(operand(x)).rank > 0


@implements(np.real)
def real(val: ArrayLike) -> Numeric:
    if _is_array(val):
        x = as_array(val)
        return x.viewed(x.view._replace(part="real")) if x.type.dtype.kind == "c" else x
    value = operand(val)
    if type_of(value) == BOOL:
        return wrap(cast(value, to=INT))
    return wrap(ew.real(value) if type_of(value).dtype.kind == "c" else value)


@implements(np.imag)
def imag(val: ArrayLike) -> Numeric:
    type_ = type_of(operand(val))
    if not _is_array(val):
        return wrap(
            ew.imag(operand(val)) if type_.dtype.kind == "c" else 0 if type_ == BOOL else type_.scalar(0)
        )
    x = as_array(val)
    if type_.dtype.kind == "c":
        return x.viewed(x.view._replace(part="imag"))
    return Array(Array.new(shapes.zeros(type_)).cell, writable=False)


PROPERTIES.update(T=transpose_method, mT=matrix_transpose, real=real, imag=imag)
