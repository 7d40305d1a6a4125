"""Tells the windows that cover most of an array from those that lie along one of its edges."""

from __future__ import annotations

from typing import Any

from ssagraph.ir import Span, Value
from ssagraph.ops import sizes
from ssagraph.ops.slicing import Index, span_shape

from .costs import volume

# Smaller arrays cost next to nothing to copy.
SMALLEST = 65
# How much of an array a window must cover; with run-time sizes, how wide the margins may be.
_COVER, _MARGINS = 0.6, 8
_THIN = 4


def is_solid(index: Index) -> bool:
    return all(isinstance(entry, Span) and entry.step == 1 for entry in index)


def covers(x: Value, index: Index) -> bool:
    if volume(x.type.shape) < SMALLEST or not is_solid(index):
        return False
    window = span_shape(index)
    if x.type.is_static and x.type.with_shape(window).is_static:
        return volume(window) >= _COVER * volume(x.type.shape)
    pairs = zip(x.type.shape, window, strict=True)
    return all(sizes.at_most(sizes.Linear.of(size) - _MARGINS, part) for size, part in pairs)


def edge_of(shape: Any, index: Index) -> int | None:
    """The axis along which a window of constants is a thin slab at one end of the array, if there is one."""
    for axis, (size, span) in enumerate(zip(shape, index, strict=True) if is_solid(index) else ()):
        if 0 < span.size <= min(_THIN, size // 4) and span.start in (0, size - span.size):
            return axis
    return None
