"""Ops that only the last passes make. They say how a program runs, and change no value."""

from __future__ import annotations

from typing import Any

import numpy as np

from ssagraph.ir import Operand, Region, Shape, Span, Type, type_of

from .control import Body, For
from .definition import Op, require, require_ints
from .pointwise import Pointwise
from .slicing import Index, SetSlice, set_slice, whole


class Copy(Op):
    """An array in a buffer of its own."""

    merges = False

    def infer(self, x: Operand) -> Type:
        return type_of(x)

    def run(self, x: Any) -> Any:
        return np.array(x, order="C")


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


class Inset(Overlay):
    """An overlay of constant sizes, with each element taken from the value or from the frame on demand."""

    is_by_element = True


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


class CompensatedAdd(Pointwise):
    """Adds a float64 to a complex128 whose parts are a sum and that sum's rounding errors."""

    def __init__(self, name: str) -> None:
        super().__init__(name, self._add, lambda *_: (np.dtype(complex), np.dtype(float), np.dtype(complex)))

    @staticmethod
    def _add(total: Any, term: Any) -> Any:
        rounded = total.real + term
        from_term = rounded - total.real
        result = np.array(rounded, complex)
        result.imag = total.imag + ((total.real - (rounded - from_term)) + (term - from_term))
        return result[()]


compensated_add = CompensatedAdd("compensated_add")
copy = Copy("copy")
inset = Inset("inset")
empty = Empty("empty")
overlay = Overlay("overlay")
overwrite = Overwrite("overwrite")
fused = Fused("fused")
# A loop of few iterations, none of which touches an element that another writes.
parallel = For("parallel")
