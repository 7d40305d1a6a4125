"""Tells whether a window covers most of an array."""

from __future__ import annotations

from ssagraph.ir import Span, Value
from ssagraph.ops import sizes
from ssagraph.ops.slicing import Index, span_shape

from .costs import volume

# Smaller arrays cost next to nothing to copy.
SMALLEST = 65
# How much of an array a window must cover; with run-time sizes, how wide the margins may be.
_COVER, _MARGINS = 0.6, 8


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
