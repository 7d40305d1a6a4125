"""Ops that only the last passes make. They say how a program runs, and change no value."""

from __future__ import annotations

from typing import Any

import numpy as np

from ssagraph.ir import Operand, Region, Shape, Span, Type, type_of

from .control import Body, For
from .definition import Op, require, require_ints
from .slicing import Index, SetSlice, set_slice, whole


class Copy(Op):
    """An array in a buffer of its own."""

    merges = False

    def infer(self, x: Operand) -> Type:
        return type_of(x)

    def run(self, x: Any) -> Any:
        return np.array(x, order="C")


class Pad(Op):
    """An array of fixed size that is not empty, set in a larger one of what leaves any sum as it is."""

    is_by_element = True

    def infer(self, x: Operand, shape: tuple[int, ...], *, before: tuple[int, ...]) -> Type:
        inner: Any = type_of(x).shape
        require(type_of(x).is_static, "the sizes must be constants")
        fit = zip(before, inner, shape, strict=True)
        require(
            all(0 <= start < start + size <= total for start, size, total in fit), "the array does not fit"
        )
        return type_of(x).with_shape(shape)

    def filling(self, dtype: np.dtype[Any]) -> Any:
        # Adding 0.0 would turn -0.0 into 0.0.
        return -dtype.type(0) if dtype.kind in "fc" else dtype.type(0)

    def run(self, x: Any, shape: tuple[int, ...], *, before: tuple[int, ...]) -> Any:
        padded = np.full(shape, self.filling(x.dtype))
        padded[tuple(slice(start, start + size) for start, size in zip(before, x.shape, strict=True))] = x
        return padded

    def simplify(self, x: Operand, shape: tuple[int, ...], *, before: tuple[int, ...]) -> Operand | None:
        return x if type_of(x).shape == shape else None


class Empty(Op):
    """An array whose elements are all written before any is read."""

    merges = False

    def infer(self, shape: Shape, *, like: Type) -> Type:
        require_ints(*shape)
        return like.with_shape(shape)

    def run(self, shape: tuple[int, ...], *, like: Type) -> Any:
        return np.empty(shape, like.dtype)


class Overlay(Op):
    """`set_slice` into a new buffer, for a window without gaps. Only the frame around it is copied."""

    def infer(self, x: Operand, index: Index, value: Operand) -> Type:
        require(all(isinstance(entry, Span) and entry.step == 1 for entry in index), "the window has gaps")
        return set_slice.infer(x, index, value)

    def run(self, x: Any, index: Index, value: Any) -> Any:
        return set_slice.run(x, index, value)


class Overwrite(SetSlice):
    """A `set_slice` that stays one even if its window is the whole array, whose buffer it then reuses."""

    def simplify(self, x: Operand, index: Index, value: Operand) -> Operand | None:
        return None if index == whole(type_of(x).shape) else set_slice(x, index, value)


class Fused(Op):
    """Array operations that run as one loop nest. Only the results of the last one reach memory."""

    merges = False

    def infer(self, body: Region) -> list[Type]:
        require(body.operations and body.results == body.operations[-1].results, "must yield its last op")
        return [type_of(result) for result in body.results]

    def run(self, body: Body) -> list[Any]:
        return body()


copy = Copy("copy")
pad = Pad("pad")
empty = Empty("empty")
overlay = Overlay("overlay")
overwrite = Overwrite("overwrite")
fused = Fused("fused")
# A loop of few iterations, none of which touches an element that another writes.
parallel = For("parallel")
