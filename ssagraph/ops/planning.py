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


class Fused(Op):
    """Array operations that run as one loop nest. Only the results of the last one reach memory."""

    merges = False

    def infer(self, body: Region) -> list[Type]:
        require(body.operations and body.results == body.operations[-1].results, "must yield its last op")
        return [type_of(result) for result in body.results]

    def run(self, body: Body) -> list[Any]:
        return body()


copy = Copy("copy")
fused = Fused("fused")
