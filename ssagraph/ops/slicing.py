"""Basic indexing. An index has one entry per axis: a position, or a `Span`. All are in bounds."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np

from ssagraph.errors import out_of_memory
from ssagraph.ir import (
    Arg,
    Array,
    Data,
    DType,
    Operand,
    Shape,
    Size,
    Span,
    Type,
    is_literal,
    same,
    type_of,
    values_in,
)

from . import sizes
from .definition import Index as Index
from .definition import (
    IndexedOperation,
    Op,
    Pullback,
    Update,
    UpdateOperation,
    Write,
    bind,
    made_by,
    require,
    require_ints,
)
from .elementwise import add, negative, subtract
from .pointwise import astype
from .shapes import broadcast, constant, refill, reshape, zeros


def span_shape(index: Index) -> Shape:
    return tuple(entry.size for entry in index if isinstance(entry, Span))


def whole(shape: Shape) -> Index:
    return tuple(Span(0, size) for size in shape)


def span_along(shape: Shape, axis: int, entry: Span | Operand) -> Index:
    """The index that applies `entry` to one axis, and takes the others whole."""
    return (*whole(shape[:axis]), entry, *whole(shape[axis + 1 :]))


def as_span(entry: Span | Operand) -> Span:
    """An entry of an index, with a position as a span of one."""
    return entry if isinstance(entry, Span) else Span(entry, 1)


def are_disjoint(a: Index, b: Index) -> bool:
    """Whether two windows of one array are proved to share no element."""
    for pair in zip(a, b, strict=True):
        spans = list(map(as_span, pair))
        if all(same(span.step, 1) for span in spans):
            for first, second in (spans, spans[::-1]):
                if sizes.at_most(sizes.Linear.of(first.start) + first.size, second.start):
                    return True
    return False


def numpy_slice(span: tuple[Operand, Operand, Operand]) -> slice:
    """A span whose step is not 0, as NumPy's slice."""
    start, size, step = span
    if size <= 0:
        return slice(0, 0)
    stop = start + size * step
    return slice(start, stop if stop >= 0 else None, step)


def numpy_index(index: Index) -> tuple[Any, ...]:
    """A span with step 0 repeats one position. It is selected once."""
    return tuple(
        [
            entry
            if not isinstance(entry, Span)
            else numpy_slice(entry if entry.step else (entry.start, int(entry.size != 0), 1))
            for entry in index
        ]
    )


def _repeated_axes(index: Index) -> tuple[int, ...]:
    spans = [entry for entry in index if isinstance(entry, Span)]
    return tuple([axis for axis, span in enumerate(spans) if span.step == 0])


def _is_inside(entry: Operand, length: Operand) -> bool:
    """Whether a constant entry selects something, and only what an axis of this length has."""
    start, size, step = as_span(entry)
    return bool(
        isinstance(size, int) and size > 0 and 0 <= start < length and 0 <= start + (size - 1) * step < length
    )


def _window(x: Operand, index: Index) -> Type:
    require(len(index) == type_of(x).rank, "the index needs one entry per axis")
    for entry in index:
        require_ints(*(entry if isinstance(entry, Span) else [entry]))
    return type_of(x).with_shape(span_shape(index))


class Slice(Op):
    operation_class = IndexedOperation
    is_view = only_copies = True
    linear_in = (0,)

    def infer(self, x: Operand, index: Index) -> Type:
        return _window(x, index)

    def run(self, x: Array, index: Index) -> Array:
        part, shape = np.asarray(x)[numpy_index(index)], span_shape(index)
        return part if part.shape == shape else np.broadcast_to(part, shape)  # type: ignore[arg-type]

    def is_speculatable(self, x: Operand, index: Index) -> bool:
        type_ = type_of(x)
        return type_.is_static and not values_in(index) and all(map(_is_inside, index, type_.shape))

    def simplify(self, x: Operand, index: Index) -> Operand | None:
        if index == whole(type_of(x).shape):
            return x
        if (write := made_by(x, set_slice)) and write.index == index:
            return broadcast(write.value, span_shape(index))
        if (known := made_by(x, constant)) and all(map(is_literal, index)):
            # Out of bounds only behind a check that fails, or in a loop that never runs.
            if all(0 <= i < n for i, n in zip(index, known.attrs["value"].shape, strict=True)):
                return known.attrs["value"][index]
        return refill(x, span_shape(index))

    def vjp(self, back: Pullback, g: Operand, x: Operand, index: Index) -> None:
        back.update(x, lambda adjoint: add_slice(adjoint, back.value(index), g))


class SliceWrite(Write):
    """Writes a value, which has the window's shape or is a scalar, into a window of an array."""

    linear_in = (0, 2)

    def infer(self, x: Operand, index: Index, value: Operand) -> Type:
        window = _window(x, index)
        require(type_of(value) in (window, window.element), "the value does not fit the window")
        return type_of(x)

    def window(self, index: Index) -> Shape:
        return span_shape(index)

    def overwritten(self, x: Operand, index: Index) -> Operand:
        return slice_(x, index)

    def undo(self, result: Operand, index: Index, overwritten: Operand) -> Operand:
        return set_slice(result, index, overwritten)


class SetSlice(SliceWrite):
    only_copies = True

    def run_in_place(self, x: Array, index: Index, value: Data) -> Array:
        if isinstance(value, np.ndarray) and value.ndim and (repeated := _repeated_axes(index)):
            value = value[tuple(slice(-1 if axis in repeated else 0, None) for axis in range(value.ndim))]
        x[numpy_index(index)] = value
        return x

    def simplify(self, x: Operand, index: Index, value: Operand) -> Operand | None:
        shape = type_of(x).shape
        if index == whole(shape):
            return broadcast(value, shape)

        def is_window(operand: Operand) -> bool:
            read = made_by(operand, slice_)
            return read is not None and same(read.args, (x, index))

        if is_window(value):
            return x
        # `x[i] += v` as one op has an adjoint that needs no clearing and refilling.
        if (change := made_by(value, add, subtract)) and is_window(change.lhs):
            term = astype(change.rhs, type_of(x).dtype)
            return add_slice(x, index, term if change.kind is add else negative(term))
        return None

    def vjp(self, back: Pullback, g: Operand, x: Operand, index: Index, value: Operand) -> None:
        index = back.value(index)
        back.add(value, slice_(g, index))
        back.add(x, self(g, index, type_of(g).scalar(0)))


class AddSlice(SliceWrite):
    """The transpose of `slice`: where a step is 0, all the values for one position add up."""

    def run_in_place(self, x: Array, index: Index, value: Data) -> Array:
        if repeated := _repeated_axes(index):
            shape: Any = span_shape(index)
            value = np.broadcast_to(value, shape).sum(repeated, x.dtype, keepdims=True)
        x[numpy_index(index)] += value
        return x

    def simplify(self, x: Operand, index: Index, value: Operand) -> Operand | None:
        return bind(add, x, value) if index == whole(type_of(x).shape) else None

    def vjp(self, back: Pullback, g: Operand, x: Operand, index: Index, value: Operand) -> None:
        back.add(value, slice_(g, back.value(index)))
        back.add(x, g)


class AppendOperation(UpdateOperation):
    value = Arg[Operand](1)
    size = Arg[Size](2)


class Append(Update):
    """A vector followed by the elements of a value, `size` in all. Tapes grow by this."""

    only_copies = True
    operation_class = AppendOperation
    linear_in = (0, 1)

    def infer(self, x: Operand, value: Operand, size: Size) -> Type:
        require_ints(size)
        require(type_of(x).rank == 1, "only a vector can grow")
        require(type_of(x).dtype == type_of(value).dtype, "the dtypes differ")
        return type_of(x).with_shape((size,))

    def run_in_place(self, x: Array, value: Data, size: int) -> Array:
        # Room to spare hides behind the vector, in its base.
        storage = x.base
        if storage is None or storage.shape < (size,) or storage.ndim != 1 or not _starts(x, storage):
            storage = _with_room(size, x.dtype)
            storage[: len(x)] = x
        storage[len(x) : size] = np.ravel(value)
        return storage[:size]

    def vjp(self, back: Pullback, g: Operand, x: Operand, value: Operand, size: Size) -> None:
        (before,), shape = back.shape(x), back.shape(value)
        back.add(value, read_tape(g, before, shape))
        back.add(x, truncate(g, before))


class TruncateOperation(UpdateOperation):
    size = Arg[Size](1)


class Truncate(Update):
    """The first `size` elements of a vector. Unlike a slice it keeps the buffer, so nothing moves."""

    only_copies = True
    operation_class = TruncateOperation
    linear_in = (0,)

    def infer(self, x: Operand, size: Size) -> Type:
        require_ints(size)
        require(type_of(x).rank == 1, "only a vector can shrink")
        return type_of(x).with_shape((size,))

    def run_in_place(self, x: Array, size: int) -> Array:
        return x[:size]

    def simplify(self, x: Operand, size: Size) -> Operand | None:
        return x if type_of(x).shape == (size,) else refill(x, (size,))

    def vjp(self, back: Pullback, g: Operand, x: Operand, size: Size) -> None:
        (before,) = back.shape(x)
        dropped = zeros(type_of(g).with_shape((sizes.minus(before, back.value(size)),)))
        back.add(x, append(g, dropped, before))


def _with_room(size: int, dtype: DType) -> Array:
    """A vector of `size` elements, and as many more as can be had, up to as many again."""
    for halvings in range(size.bit_length() + 1):
        with contextlib.suppress(MemoryError):
            return np.empty(size + (size >> halvings), dtype)
    raise out_of_memory(size * dtype.itemsize, "a tape or a growing list")


def _starts(x: Array, storage: Array) -> bool:
    return bool(x.dtype == storage.dtype and x.ctypes.data == storage.ctypes.data)


slice_ = Slice("slice")
set_slice = SetSlice("set_slice")
add_slice = AddSlice("add_slice")
append = Append("append")
truncate = Truncate("truncate")


def extend_tape(tape: Operand, value: Operand) -> Operand:
    return append(tape, value, sizes.plus(type_of(tape).shape[0], sizes.product(type_of(value).shape)))


def read_tape(tape: Operand, position: Operand, shape: Shape) -> Operand:
    """The value of this shape that was appended at `position`."""
    if not shape:
        return slice_(tape, (position,))
    return reshape(slice_(tape, (Span(position, sizes.product(shape)),)), shape)
