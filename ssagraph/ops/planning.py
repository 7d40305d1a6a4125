"""Ops that only the last passes make. They say how a program runs, and change no value."""

from __future__ import annotations

from typing import Any

import numpy as np

from ssagraph.ir import Operand, Region, Type, type_of

from .control import Body
from .definition import Op, require


class Copy(Op):
    """An array in a buffer of its own."""

    merges = False

    def infer(self, x: Operand) -> Type:
        return type_of(x)

    def run(self, x: Any) -> Any:
        return np.array(x, order="C")


class Pad(Op):
    """An array of fixed size that is not empty, set in a larger one of what leaves any sum as it is."""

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
fused = Fused("fused")
