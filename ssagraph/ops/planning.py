"""Ops that only the last passes make. They say how a program runs, and change no value."""

from __future__ import annotations

from typing import Any

import numpy as np

from ssagraph.ir import Arg, Operand, Operation, Region, Shape, Type, type_of

from .control import Body
from .definition import Op, require, require_ints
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


class Overwrite(SetSlice):
    """A `set_slice` that stays one even if its window is the whole array, whose buffer it then reuses."""

    def simplify(self, x: Operand, index: Index, value: Operand) -> Operand | None:
        return None if index == whole(type_of(x).shape) else set_slice(x, index, value)


class FusedOperation(Operation):
    body = Arg[Region](0)


class Fused(Op):
    """Array operations that run as one loop nest. Only the results of the last one reach memory."""

    operation_class = FusedOperation
    merges = False

    def infer(self, body: Region) -> list[Type]:
        require(body.operations and body.results == body.operations[-1].results, "must yield its last op")
        return [type_of(result) for result in body.results]

    def run(self, body: Body) -> list[Any]:
        return body()


copy = Copy("copy")
empty = Empty("empty")
overwrite = Overwrite("overwrite")
fused = Fused("fused")
