"""Reductions over some axes. They keep the dtype; widening is the caller's business."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ssagraph.ir import Data, DType, Operand, Operation, Shape, Type, type_of

from . import elementwise as ew
from .definition import Kernel, Op, Pullback, require
from .pointwise import astype, cast
from .shapes import AxesOperation, broadcast, reshape, static_size
from .summation import LEAF, pairwise_sum


class ReductionOperation(AxesOperation):
    kind: Reduction


class Reduction(Op):
    operation_class = ReductionOperation
    is_costly = True

    def __init__(self, name: str, ufunc: np.ufunc) -> None:
        super().__init__(name)
        self.ufunc = ufunc

    def identity(self, dtype: DType) -> Any:
        """The result over no elements."""
        return dtype.type(self.ufunc.identity)

    def infer(self, x: Operand, *, axes: tuple[int, ...]) -> Type:
        type_ = type_of(x)
        require(list(axes) == sorted(set(axes) & set(range(type_.rank))), "bad axes")
        return type_.with_shape(size for axis, size in enumerate(type_.shape) if axis not in axes)

    def run(self, x: Data, *, axes: tuple[int, ...]) -> Any:
        x = np.asarray(x)
        return self.ufunc.reduce(x, axes, x.dtype, initial=self.identity(x.dtype))

    def kernel(self, operation: Operation) -> Kernel:
        dtype, axes = operation.result.type.dtype, operation.attrs["axes"]
        return partial(self.ufunc.reduce, axis=axes, dtype=dtype, initial=self.identity(dtype))

    def is_speculatable(self, x: Operand, *, axes: tuple[int, ...]) -> bool:
        return True

    def simplify(self, x: Operand, *, axes: tuple[int, ...]) -> Operand | None:
        return None if axes else astype(x, type_of(x).dtype)


class Sum(Reduction):
    """The error of a sum of floats is that of a pairwise sum, on every back end and along any axes."""

    linear_in = (0,)

    def run(self, x: Data, *, axes: tuple[int, ...]) -> Any:
        x = np.asarray(x)
        return pairwise_sum(x, axes) if axes and x.dtype.kind in "fc" else super().run(x, axes=axes)

    def kernel(self, operation: Operation) -> Kernel:
        (x,), axes = map(type_of, operation.args), operation.attrs["axes"]
        count = static_size(x.with_shape(x.shape[axis] for axis in axes), unknown=LEAF + 1)
        is_long = x.dtype.kind in "fc" and x.rank > 1 and count > LEAF
        return partial(pairwise_sum, axes=axes) if is_long else super().kernel(operation)

    def simplify(self, x: Operand, *, axes: tuple[int, ...]) -> Operand | None:
        if axes and type_of(x).dtype == np.float16:
            return astype(self(astype(x, np.float32), axes=axes), np.float16)
        return super().simplify(x, axes=axes)

    def vjp(self, back: Pullback, g: Operand, x: Operand, *, axes: tuple[int, ...]) -> None:
        back.add(x, spread(g, back.shape(x), axes))


class Product(Reduction):
    # From `(cotangent, x, axes)` to the cotangent of `x`. It is in `running_products.py`.
    pullback: Callable[[Operand, Operand, tuple[int, ...]], Operand]

    def vjp(self, back: Pullback, g: Operand, x: Operand, *, axes: tuple[int, ...]) -> None:
        back.add(x, self.pullback(g, back.value(x), axes))


class Extreme(Reduction):
    """The largest or the smallest element. Equal ones share the gradient."""

    def identity(self, dtype: DType) -> Any:
        low: complex
        high: complex
        if dtype.kind in "iu":
            low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        elif dtype.kind == "b":
            low, high = False, True
        else:
            high = complex(np.inf, np.inf) if dtype.kind == "c" else np.inf
            low = -high
        return dtype.type(low if self.ufunc is np.maximum else high)

    def vjp(self, back: Pullback, g: Operand, x: Operand, *, axes: tuple[int, ...]) -> None:
        shape = back.shape(x)
        chosen = is_extreme(back.value(x), spread(back.result, shape, axes))
        count = astype(sum_(astype(chosen, np.int64), axes=axes), type_of(g).dtype)
        back.add(x, ew.where(chosen, spread(ew.divide(g, count), shape, axes), 0))


sum_ = Sum("sum", np.add)
prod = Product("prod", np.multiply)
max_ = Extreme("max", np.maximum)
min_ = Extreme("min", np.minimum)


def is_extreme(x: Operand, extreme: Operand) -> Operand:
    """Where `x` is its own maximum or minimum, which any NaN in it is."""
    return ew.logical_or(ew.equal(x, extreme), ew.not_equal(x, x))


def all_axes(x: Operand) -> tuple[int, ...]:
    return tuple(range(type_of(x).rank))


def kept_shape(shape: Shape, axes: tuple[int, ...]) -> Shape:
    """The shape after a reduction with `keepdims`."""
    return tuple(1 if axis in axes else size for axis, size in enumerate(shape))


def spread(reduced: Operand, shape: Shape, axes: tuple[int, ...]) -> Operand:
    """The result of a reduction, repeated along the axes that it lost."""
    return broadcast(reshape(reduced, kept_shape(shape, axes)) if type_of(reduced).shape else reduced, shape)


def fit(g: Operand, type_: Type) -> Operand:
    """The transpose of a broadcast and a cast: `g` summed and converted down to `type_`."""
    if type_of(g) == type_:
        return g
    shape = type_of(g).shape
    extra = len(shape) - type_.rank
    axes = tuple(a for a, size in enumerate(shape) if a < extra or (type_.shape[a - extra] == 1 != size))
    g = sum_(g, axes=axes) if axes else g
    return cast(reshape(g, type_.shape) if type_.shape else g, to=type_.element)
