"""Runs kernels at once, and in place on a buffer that nothing else can see."""

from __future__ import annotations

from typing import Any

import numpy as np

from ssagraph.ir import Operand, building
from ssagraph.ops.definition import Op, Update
from ssagraph.ops.shapes import reshape
from ssagraph.trace.arrays.cells import Immediate


def buffer_of(data: object) -> object:
    """The object that owns the memory of an array."""
    return data if (base := getattr(data, "base", None)) is None else base


class Kernels(Immediate):
    def __init__(self) -> None:
        # Updates overwrite this buffer, so what is read from it is copied.
        self.private: object = None
        # The buffer that the latest update gave.
        self.updated: object = None

    def apply(self, kind: Any, args: tuple[Operand, ...], attrs: dict[str, Any]) -> Operand:
        return self.run(kind, args, attrs)

    def run(self, op: Op, args: tuple[Operand, ...], attrs: dict[str, Any]) -> Operand:
        is_private = self.private is not None and bool(args) and buffer_of(args[0]) is self.private
        with building(None):
            if isinstance(op, Update):
                result = (op.run_in_place if is_private else op.run)(*args, **attrs)
                self.updated = buffer_of(result[0] if isinstance(result, list) else result)
                return result
            result = op.run(*args, **attrs)
        # A reshape keeps the buffer, so that a write can pass through it.
        if (
            is_private
            and op is not reshape
            and isinstance(result, np.ndarray)
            and buffer_of(result) is self.private
        ):
            return result.copy()
        return result
