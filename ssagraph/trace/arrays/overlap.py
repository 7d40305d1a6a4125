"""Inputs that share memory: how to notice them, and how to make them views of one cell."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ssagraph.ir import Operand, Span
from ssagraph.trace.objects.typing import NDArray

from .cells import Cell
from .views import View

# Past this effort, two arrays are taken to overlap.
_MOST_WORK: Any = 100_000


class Group(NamedTuple):
    """Positions among the values that a call has."""

    changed: set[int]
    others: Sequence[int]


def clashes(group: Group, values: Sequence[Any]) -> Iterator[tuple[int, int]]:
    """Each changed value with each other that a change to it can reach, in about linear time."""
    reads = dict.fromkeys((*group.changed, *group.others))
    for read in group.changed.intersection(group.others):
        if overlap(values[read], values[read], is_one_read=True):
            yield read, read
    keys = [_memory_of(values[read]) for read in reads]
    sharers: dict[int | None, list[int]] = {}
    for read, key in zip(reads, keys, strict=True):
        sharers.setdefault(key, []).append(read)
    for near in [list(reads)] if None in sharers else sharers.values():
        for a, b in _neighbours(near, values) if near[1:] and not group.changed.isdisjoint(near) else ():
            for changed, other in ((a, b), (b, a)):
                if changed in group.changed and overlap(values[changed], values[other], is_one_read=False):
                    yield changed, other


def _memory_of(x: object) -> int | None:
    """The id of what owns it, or None for an array over memory that is not NumPy's."""
    if isinstance(x, np.ndarray):
        whole = owner(x)
        return id(whole) if whole.flags.owndata else None
    return id(getattr(x, "storage", x) if isinstance(x, Cell) else x)


def _neighbours(reads: list[int], values: Sequence[Any]) -> Iterator[tuple[int, int]]:
    """The pairs whose ranges of addresses meet. Anything but an array meets everything."""
    ranges = sorted(
        (*np.lib.array_utils.byte_bounds(x), read)
        if isinstance(x := values[read], np.ndarray)
        else (0, 2**64, read)
        for read in reads
    )
    reaching: list[tuple[int, int]] = []
    for start, end, read in ranges:
        reaching = [(other_end, other) for other_end, other in reaching if other_end > start]
        yield from ((other, read) for _, other in reaching)
        reaching.append((end, read))


def overlap(a: object, b: object, *, is_one_read: bool) -> bool:
    """Whether a change to `a` can reach `b`; or, for one read, reach `a` itself in another place."""
    if not isinstance(a, np.ndarray) or not isinstance(b, np.ndarray):
        a, b = (getattr(x, "storage", x) if isinstance(x, Cell) else x for x in (a, b))
        return not is_one_read and a is b
    if is_one_read:
        return _repeats_elements(a)
    try:
        return bool(np.may_share_memory(a, b) and np.shares_memory(a, b, max_work=_MOST_WORK))
    except np.exceptions.TooHardError:
        return True


def owner(x: NDArray, _: object = None) -> NDArray:
    """The array that `x` is a view of, or `x` itself."""
    while isinstance(x.base, np.ndarray):
        x = x.base
    return x


def offset_in_owner(x: NDArray) -> int:
    return int(x.ctypes.data - owner(x).ctypes.data)


def view_in_owner(x: NDArray) -> View | None:
    """`x` as a view of its owner, if slices, transposes and a reshape can make it."""
    whole, offset = owner(x), offset_in_owner(x)
    if type(whole) is not np.ndarray or whole.dtype != x.dtype or not whole.flags.forc or offset % x.itemsize:
        return None
    view = _sliced(View.onto(whole.shape), whole.strides, offset, x)
    if view is not None or not whole.flags.c_contiguous:
        return view
    flat = View.onto(whole.shape).reshaped((whole.size,))
    if x.flags.c_contiguous:
        return flat.narrowed({0: Span(offset // x.itemsize, x.size)}).reshaped(x.shape)
    # Rows as long as the largest stride, which is what a reshape before slicing will have made.
    row = max(map(abs, x.strides)) // x.itemsize
    if not row or whole.size % row:
        return _sliced(flat, (x.itemsize,), offset, x)
    return _sliced(flat.reshaped((whole.size // row, row)), (row * x.itemsize, x.itemsize), offset, x)


def _sliced(view: View, strides: tuple[int, ...], offset: int, x: NDArray) -> View | None:
    shape: Any = view.shape
    slowest_first = sorted(
        (axis for axis, size in enumerate(shape) if size > 1), key=lambda axis: -strides[axis]
    )
    entries: dict[int, Operand] = dict.fromkeys(range(len(shape)), 0)
    for axis in slowest_first:
        entries[axis], offset = divmod(offset, strides[axis])
    sources: list[int | None] = []
    for size, stride in zip(x.shape, x.strides, strict=True):
        if size == 1 or not stride:
            sources.append(None)
            continue
        along = next((axis for axis in slowest_first if stride % strides[axis] == 0), None)
        if along is None or along in sources:
            return None
        start, step = entries[along], stride // strides[along]
        if not 0 <= start + (size - 1) * step < shape[along]:
            return None
        entries[along] = Span(start, size, step)
        sources.append(along)
    kept = sorted(axis for axis in sources if axis is not None)
    new_sizes = [size for size, axis in zip(x.shape, sources, strict=True) if axis is None]
    return view.narrowed(entries).rearranged(
        [None if a is None else kept.index(a) for a in sources], new_sizes
    )


def _repeats_elements(x: NDArray) -> bool:
    """Whether two positions may be one element, as `as_strided` can arrange."""
    if x.flags.forc or not x.flags.writeable:
        return False
    reach = x.itemsize
    for stride, size in sorted(zip(map(abs, x.strides), x.shape, strict=True)):
        if size > 1 and stride < reach:
            return True
        reach += stride * (size - 1)
    return False
