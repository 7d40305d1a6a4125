"""Series of coefficients that NumPy trims of their highest zeros.

Trimming makes a size depend on data, and loses the derivative by a coefficient that happens to be zero. So
arithmetic works on series that keep their zeros, and only what the user's code sees is trimmed.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

from ssagraph.ops.shapes import iota
from ssagraph.trace.arrays.handles import Array, wrap

from .reductions import argmax

# Whether the trace is inside arithmetic on series.
PADDING = ContextVar("padding", default=False)


class Trimmed(Array):
    """A view of `series` without its highest zeros, but with at least one coefficient."""

    def __init__(self, series: Array, *, is_rising: bool) -> None:
        falling, count = series[::-1] if is_rising else series, wrap(series.sizes[0])
        zeros = argmax((falling != 0) | (wrap(iota(series.sizes[0])) == count - 1))
        kept = series[: count - zeros] if is_rising else series[zeros:]
        super().__init__(kept.cell, kept.view, writable=kept.writable)
        self.series = series


def padded(x: object) -> Any:
    return x.series if isinstance(x, Trimmed) else x


@contextlib.contextmanager
def padding() -> Iterator[None]:
    token = PADDING.set(True)
    try:
        yield
    finally:
        PADDING.reset(token)
