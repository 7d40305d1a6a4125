"""Ops that make arrays, and ops that rearrange them whole."""

from __future__ import annotations

import math
from operator import methodcaller

import numpy as np

from ssagraph.ir import (
    Arg,
    Array,
    Attr,
    Data,
    Operand,
    Operation,
    Shape,
    Size,
    Type,
    is_literal,
    type_of,
    values_in,
)

from .definition import ArrayOperation, Kernel, Op, Pullback, made_by, require, require_ints


class ConstantOperation(Operation):
    value = Attr[Array]()


class IotaOperation(Operation):
    size = Arg[Size](0)


class ShapeOperation(ArrayOperation):
    """A `broadcast` or a `reshape`."""

    shape = Arg[Shape](1)


class AxesOperation(ArrayOperation):
    """A `transpose`, or an op that works along some axes, such as a reduction."""

    axes = Attr[tuple[int, ...]]()


class Constant(Op):
    """An array known at compile time."""

    operation_class = ConstantOperation
    only_copies = True

    def infer(self, *, value: Array) -> Type:
        return type_of(value)

    def run(self, *, value: Array) -> Data:
        return value

    def is_speculatable(self, *, value: Array) -> bool:
        return True

    def simplify(self, *, value: Array) -> Operand | None:
        return None if value.shape else value[()]


class Iota(Op):
    """0, 1, ..., size - 1."""

    operation_class = IotaOperation
    is_by_element = True

    def infer(self, size: Size) -> Type:
        require_ints(size)
        return Type(np.dtype(np.int64), (size,))

    def is_speculatable(self, size: Size) -> bool:
        return isinstance(size, int)

    def run(self, size: int) -> Data:
        return np.arange(size, dtype=np.int64)


class Broadcast(Op):
    """NumPy's broadcasting, of the axes that are missing or have the constant size 1."""

    operation_class = ShapeOperation
    is_view = only_copies = True
    linear_in = (0,)

    def infer(self, x: Operand, shape: Shape) -> Type:
        require_ints(*shape)
        require(broadcasts_to(type_of(x).shape, shape), "the shapes do not broadcast")
        return type_of(x).with_shape(shape) if shape else type_of(x)

    def run(self, x: Data, shape: tuple[int, ...]) -> Data:
        if shape and isinstance(x, (np.number, np.bool_)):
            # The same read-only view as `broadcast_to` makes, in a tenth of the time.
            return np.ndarray(shape, x.dtype, x.data, 0, (0,) * len(shape))
        return np.broadcast_to(x, shape) if shape else x

    def is_speculatable(self, x: Operand, shape: Shape) -> bool:
        return type_of(x).is_static and not values_in(shape)

    def simplify(self, x: Operand, shape: Shape) -> Operand | None:
        if type_of(x).shape == shape:
            return x
        inner = made_by(x, self)
        return self(inner.array, shape) if inner else None

    def vjp(self, back: Pullback, g: Operand, x: Operand, shape: Shape) -> None:
        back.add(x, g)


class Reshape(Op):
    """The same elements, in C order, under another shape. Run-time sizes are taken on trust."""

    operation_class = ShapeOperation
    is_view = only_copies = True
    linear_in = (0,)

    def infer(self, x: Operand, shape: Shape) -> Type:
        require_ints(*shape)
        old, new = type_of(x), type_of(x).with_shape(shape)
        if old.is_static and new.is_static:
            require(static_size(old) == static_size(new), "the number of elements differs")
        return new

    def run(self, x: Data, shape: tuple[int, ...]) -> Data:
        return np.reshape(x, shape)[()]

    def kernel(self, operation: Operation) -> Kernel:
        x, shape = operation.args
        if type_of(x).shape and shape:
            return np.ndarray.reshape
        return self.run

    def is_speculatable(self, x: Operand, shape: Shape) -> bool:
        return type_of(x).is_static and not values_in(shape)

    def simplify(self, x: Operand, shape: Shape) -> Operand | None:
        if type_of(x) == type_of(x).with_shape(shape):
            return x
        if inner := made_by(x, self):
            return self(inner.array, shape)
        return refill(x, shape)

    def vjp(self, back: Pullback, g: Operand, x: Operand, shape: Shape) -> None:
        back.add(x, self(g, back.shape(x)))


class Transpose(Op):
    operation_class = AxesOperation
    is_view = only_copies = True
    linear_in = (0,)

    def infer(self, x: Operand, *, axes: tuple[int, ...]) -> Type:
        type_ = type_of(x)
        require(sorted(axes) == list(range(type_.rank)), "the axes are not a permutation")
        return type_.with_shape(type_.shape[axis] for axis in axes)

    def run(self, x: Data, *, axes: tuple[int, ...]) -> Data:
        return np.transpose(x, axes)

    def kernel(self, operation: Operation) -> Kernel:
        axes = operation.attrs["axes"]
        return methodcaller("transpose", axes) if axes else super().kernel(operation)

    def is_speculatable(self, x: Operand, *, axes: tuple[int, ...]) -> bool:
        return True

    def simplify(self, x: Operand, *, axes: tuple[int, ...]) -> Operand | None:
        if list(axes) == sorted(axes):
            return x
        if inner := made_by(x, self):
            return self(inner.array, axes=tuple(inner.axes[axis] for axis in axes))
        return refill(x, self.infer(x, axes=axes).shape)

    def vjp(self, back: Pullback, g: Operand, x: Operand, *, axes: tuple[int, ...]) -> None:
        back.add(x, self(g, axes=inverse(axes)))


constant = Constant("constant")
iota = Iota("iota")
broadcast = Broadcast("broadcast")
reshape = Reshape("reshape")
transpose = Transpose("transpose")


def zeros(type_: Type) -> Operand:
    return broadcast(type_.scalar(0), type_.shape)


def broadcasts_to(shape: Shape, target: Shape) -> bool:
    """Whether `shape` broadcasts to `target` whatever the run-time sizes are."""
    aligned = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(size in (1, wanted) for size, wanted in aligned)


def only_moves_ones(old: Shape, new: Shape) -> bool:
    """Whether a reshape only adds and drops axes of size 1."""
    return [size for size in old if size != 1] == [size for size in new if size != 1]


def inverse(permutation: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(sorted(range(len(permutation)), key=permutation.__getitem__))


def static_size(type_: Type, unknown: int = 0) -> int:
    """The number of elements, with `unknown` in place of each run-time size."""
    return math.prod(size if isinstance(size, int) else unknown for size in type_.shape)


def filler(x: Operand) -> Operand | None:
    """The scalar that `x` repeats, if it is known to."""
    filled = made_by(x, broadcast)
    return filled.array if filled and not type_of(filled.array).shape else None


def is_zero(x: Operand) -> bool:
    """Whether `x` is known to hold only zeros."""
    scalar = x if is_literal(x) else filler(x)
    return is_literal(scalar) and bool(scalar == 0)


def refill(x: Operand, shape: Shape) -> Operand | None:
    """If `x` repeats one scalar: any rearrangement of it that has this shape."""
    scalar = filler(x)
    return None if scalar is None or type_of(scalar).weak else broadcast(scalar, shape)
