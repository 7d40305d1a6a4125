"""`InputSpec`: describes an argument whose sizes may be left open."""

from __future__ import annotations

import operator
from collections.abc import Sequence

import numpy as np

from ssagraph.trace.arrays.handles import Boxed
from ssagraph.trace.objects.typing import DTypeLike
from ssagraph.trace.values.operands import as_dtype


class InputSpec:
    """The shape and dtype of an argument. A size of None or -1 is known only at run time."""

    def __init__(
        self, shape: Sequence[int | None], dtype: DTypeLike = "float32", name: str | None = None
    ) -> None:
        self.shape = tuple(None if size is None or size == -1 else operator.index(size) for size in shape)
        if any(size is not None and size < 0 for size in self.shape):
            raise ValueError(f"a size must be None, -1 or at least 0, but the shape is {list(shape)}")
        self.dtype = as_dtype(dtype)
        self.name = name

    def admits(self, shape: Sequence[object]) -> bool:
        pairs = zip(self.shape, shape, strict=False)
        return len(shape) == len(self.shape) and all(wanted in (None, size) for wanted, size in pairs)

    def __repr__(self) -> str:
        return f"InputSpec(shape={list(self.shape)}, dtype={self.dtype})"


def require_match(spec: InputSpec, x: object, label: str) -> None:
    """Raise unless `x` is an array or a tensor that `spec` describes."""
    array = x.handle.type if isinstance(x, Boxed) else x if isinstance(x, (np.ndarray, np.generic)) else None
    if array is None or array.dtype != spec.dtype:
        raise TypeError(f"{label} is {getattr(x, 'dtype', type(x).__name__)}, but must match {spec}")
    if not spec.admits(array.shape):
        raise ValueError(f"{label} has shape {list(array.shape)}, but must match {spec}")
