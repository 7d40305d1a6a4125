"""Rearranging and joining tensors."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ssagraph.ir import Value
from ssagraph.ops.sizes import product
from ssagraph.trace.arrays.handles import Array, TracedSequence, wrap
from ssagraph.trace.objects.typing import Numeric
from ssagraph.trace.state.context import is_tracing
from ssagraph.trace.state.known import known
from ssagraph.trace.values.operands import as_axes, as_axis

from ..dynamic.cells import EagerCell
from .core import Tensor, as_ints, as_numbers, numpy_call, numpy_rule, run, run_one
from .typing import Ints, Number, Sizes

__all__ = [
    "broadcast_to",
    "chunk",
    "concat",
    "diag",
    "expand",
    "flatten",
    "flip",
    "numel",
    "reshape",
    "roll",
    "split",
    "squeeze",
    "stack",
    "t",
    "tile",
    "transpose",
    "tril",
    "triu",
    "unsqueeze",
]


def _is(size: object, number: int) -> bool:
    return isinstance(size, (int, np.integer)) and bool(size == number)


def reshape(x: Tensor, shape: Sizes, name: str | None = None) -> Tensor:
    """A size of -1 is worked out, and a size of 0 keeps that of the same axis."""

    def rule(array: Array, sizes: Sequence[Numeric]) -> object:
        kept = [
            wrap(array.sizes[axis]) if _is(n, 0) and axis < len(array.sizes) else n
            for axis, n in enumerate(sizes)
        ]
        return numpy_rule(np.reshape)(array, kept)

    return run_one(rule, x, _sizes(shape))


def _sizes(shape: Sizes) -> Any:
    """A shape that may be a tensor, as a sequence."""
    if not isinstance(shape, Tensor):
        return as_numbers(shape)
    return shape.tolist() if isinstance(shape.handle.cell, EagerCell) else list(shape)


def numel(x: Tensor, name: str | None = None) -> Tensor:
    """The number of elements, as a tensor."""
    return run_one(lambda array: numpy_rule(np.array)(wrap(product(array.sizes)), np.int64), x)


def flatten(x: Tensor, start_axis: int = 0, stop_axis: int = -1, name: str | None = None) -> Tensor:
    """`x` with the axes from `start_axis` to `stop_axis` inclusive merged into one."""

    def rule(array: Array) -> object:
        sizes = [wrap(size) for size in array.sizes or [1]]
        start, stop = as_axis(as_ints(start_axis), len(sizes)), as_axis(as_ints(stop_axis), len(sizes)) + 1
        if start >= stop:
            raise ValueError("start_axis must not come after stop_axis")
        merged = sizes[start]
        for size in sizes[start + 1 : stop]:
            merged = merged * size
        return numpy_rule(np.reshape)(array, [*sizes[:start], merged, *sizes[stop:]])

    return run_one(rule, x)


def transpose(x: Tensor, perm: Ints, name: str | None = None) -> Tensor:
    """A view with the axes in the order `perm`."""
    return numpy_call(np.transpose, x, as_ints(perm))


def t(input: Tensor, name: str | None = None) -> Tensor:
    """The transpose of a matrix. A vector or a scalar stays as it is."""
    if input.ndim > 2:
        raise ValueError(f"t takes a tensor of at most 2 dimensions, not {input.ndim}; use transpose")
    return numpy_call(np.transpose, input)


def squeeze(x: Tensor, axis: Ints | None = None, name: str | None = None) -> Tensor:
    """An axis whose size is not 1 stays. In static mode, a named axis of open size goes and must be 1."""

    def goes(size: object) -> bool:
        if is_tracing():
            size = known(wrap(size), "squeeze")
        return axis is not None if isinstance(size, Value) else _is(size, 1)

    return numpy_call(
        np.squeeze, x, tuple(a for a in as_axes(as_ints(axis), x.ndim) if goes(x.handle.sizes[a]))
    )


def unsqueeze(x: Tensor, axis: Ints, name: str | None = None) -> Tensor:
    """A view with a new axis of size 1 at `axis`, or at each of several in turn."""
    axes = as_ints(axis)
    for one in axes if isinstance(axes, tuple) else [axes]:
        x = numpy_call(np.expand_dims, x, one)
    return x


def expand(x: Tensor, shape: Sizes, name: str | None = None) -> Tensor:
    """A copy, broadcast to `shape`. A size of -1 keeps that of the same axis."""

    def rule(array: Array, sizes: Sequence[Numeric]) -> object:
        kept = [wrap(array.sizes[axis - len(sizes)]) if _is(n, -1) else n for axis, n in enumerate(sizes)]
        return numpy_rule(np.array)(numpy_rule(np.broadcast_to)(array, kept), order="C")

    return run_one(rule, x, _sizes(shape))


broadcast_to = expand


def tile(x: Tensor, repeat_times: Ints, name: str | None = None) -> Tensor:
    """`x` repeated that many times along each axis."""
    return numpy_call(np.tile, x, as_numbers(repeat_times))


def flip(x: Tensor, axis: Ints, name: str | None = None) -> Tensor:
    """A copy, reversed along `axis`."""
    return numpy_call(np.array, numpy_call(np.flip, x, as_ints(axis)), order="C")


def roll(x: Tensor, shifts: Ints, axis: Ints | None = None, name: str | None = None) -> Tensor:
    """A copy with the elements moved on along `axis`. Those that leave at one end enter at the other."""
    return numpy_call(np.roll, x, as_numbers(shifts), as_ints(axis))


def listed(tensors: Iterable[Tensor]) -> Sequence[Tensor] | TracedSequence:
    """A sequence that a rule can take. A list that grew on data is one already."""
    return tensors if isinstance(tensors, TracedSequence) else list(tensors)


def concat(x: Iterable[Tensor], axis: Ints = 0, name: str | None = None) -> Tensor:
    """The tensors in `x`, joined along an axis that they have."""
    return numpy_call(np.concatenate, listed(x), as_ints(axis))


def stack(x: Iterable[Tensor], axis: int = 0, name: str | None = None) -> Tensor:
    """The tensors in `x`, joined along a new axis."""
    return numpy_call(np.stack, listed(x), as_ints(axis))


def split(x: Tensor, num_or_sections: Ints, axis: int = 0, name: str | None = None) -> list[Tensor]:
    """Copies of that many equal parts, or of parts of these sizes, of which one may be -1."""
    cuts, axis = as_numbers(num_or_sections), as_ints(axis)
    if isinstance(cuts, (list, tuple)):
        total, given = x.shape[axis], sum(size for size in cuts if size != -1)
        if list(cuts).count(-1) > 1 or (total != -1 and (given > total if -1 in cuts else given != total)):
            raise ValueError(f"sections {list(cuts)} do not add up to the size {total} of axis {axis}")
        # Sections after the open one are counted from the end.
        cuts = [sum(cuts[:k]) if -1 not in cuts[:k] else -sum(cuts[k:]) for k in range(1, len(cuts))]
    return [numpy_call(np.array, part, order="C") for part in run(numpy_rule(np.split), x, cuts, axis)]


def chunk(x: Tensor, chunks: int, axis: int = 0, name: str | None = None) -> list[Tensor]:
    """Copies of that many equal parts."""
    return split(x, chunks, axis)


def diag(x: Tensor, offset: int = 0, padding_value: Number = 0, name: str | None = None) -> Tensor:
    """A copy of the diagonal of a matrix, or a matrix with this vector on its diagonal."""
    result = numpy_call(np.array, numpy_call(np.diag, x, offset))
    if x.ndim == 2 or padding_value == 0:
        return result
    is_diagonal = numpy_call(np.diag, numpy_call(np.ones_like, x, bool), offset)
    return numpy_call(np.where, is_diagonal, result, x.dtype.type(padding_value))


def tril(x: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    """A copy with zeros above the given diagonal."""
    return numpy_call(np.tril, x, diagonal)


def triu(x: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    """A copy with zeros below the given diagonal."""
    return numpy_call(np.triu, x, diagonal)
