"""Descriptions of inputs whose sizes may be left open."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from ssagraph.trace.values.operands import as_dtype

from ..tensor.creation import dtype_or_default
from .program import default_main_program, require_static
from .variable import Variable


class InputSpec:
    """The shape and dtype of an argument. A size of None or -1 is known only at run time."""

    def __init__(self, shape: Sequence[int | None], dtype: Any = "float32", name: str | None = None) -> None:
        self.shape = tuple(None if size is None or size == -1 else operator.index(size) for size in shape)
        if any(size is not None and size < 0 for size in self.shape):
            raise ValueError(f"a size must be None, -1 or at least 0, but the shape is {list(shape)}")
        self.dtype = as_dtype(dtype)
        self.name = name

    def admits(self, shape: Sequence[Any]) -> bool:
        pairs = zip(self.shape, shape, strict=False)
        return len(shape) == len(self.shape) and all(wanted in (None, size) for wanted, size in pairs)

    def __repr__(self) -> str:
        return f"InputSpec(shape={list(self.shape)}, dtype={self.dtype})"


def data(name: str, shape: Sequence[int | None], dtype: Any = None, lod_level: int = 0) -> Variable:
    """An input of the default main program, which `Executor.run` is fed under this name."""
    require_static("static.data")
    spec = InputSpec(shape, dtype_or_default(dtype))
    return default_main_program()._graph.feed(name, spec.dtype, spec.shape)
