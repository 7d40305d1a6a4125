"""Which axis of an operand an axis of a view runs along."""

from __future__ import annotations

from ssagraph.ir import Operand, Span
from ssagraph.ops.slicing import Index


def span_axes(index: Index) -> list[int]:
    return [axis for axis, entry in enumerate(index) if isinstance(entry, Span)]


def reshaped_axis(shape: tuple[Operand, ...], axis: int, other: tuple[Operand, ...]) -> int | None:
    """The axis of `other` that is this axis of `shape`, if the same sizes lead up to both but for 1s."""
    leading = [size for size in shape[: axis + 1] if size != 1]
    axes = [k for k, size in enumerate(other) if size != 1][: len(leading)]
    return axes[-1] if shape[axis] != 1 and [other[k] for k in axes] == leading else None
