"""Drops a write whose result is only read beside the window that it wrote.

    y = set_slice(x, [0:+2], 0.0)    ->    z = slice(x, [2:+3])
    z = slice(y, [2:+3])

The gradient of a concatenation is a run of such writes, each of which clears the part just taken.
"""

from __future__ import annotations

from dataclasses import dataclass

from ssagraph.analysis.ownership import arrays_in
from ssagraph.ir import Operation, Region, Size, Span, Value, values_in
from ssagraph.ops.definition import Index, IndexedOperation, applies
from ssagraph.ops.slicing import are_disjoint, as_span, set_slice, slice_


@dataclass
class _Reads:
    """Slices of one array. A window that holds them all spares a long run of writes a look at each."""

    operations: list[IndexedOperation]
    hull: Index

    def miss(self, index: Index) -> bool:
        return are_disjoint(self.hull, index) or all(are_disjoint(x.index, index) for x in self.operations)


def skip_unread_writes(region: Region) -> None:
    """In place."""
    for home in region.tree():
        if any(operation.kind is set_slice for operation in home.operations):
            _skip_in(home)


def _skip_in(region: Region) -> None:
    reads: dict[Value, _Reads] = {}
    used_whole = set(values_in(region.results))
    kept: list[Operation] = []

    def read_from(array: Value, new: _Reads) -> None:
        if old := reads.get(array):
            shorter, new.operations = sorted((old.operations, new.operations), key=len)
            new.operations += shorter
            new.hull = tuple(map(_hull, map(as_span, new.hull), map(as_span, old.hull), array.type.shape))
        reads[array] = new

    for operation in reversed(region.operations):
        if applies(operation, set_slice) and (written := operation.result) not in used_whole:
            if written not in reads:
                continue
            if reads[written].miss(operation.index):
                read_from(operation.array, reads.pop(written))
                continue
        if applies(operation, slice_):
            read_from(operation.array, _Reads([operation], operation.index))
        else:
            used_whole.update(arrays_in(operation.inputs))
        kept.append(operation)
    region.operations = kept[::-1]
    for array, slices in reads.items():
        for read in slices.operations:
            read.array = array


def _hull(a: Span, b: Span, size: Size) -> Span:
    if values_in([a, b]) or (a.step, b.step) != (1, 1):
        return Span(0, size)
    start = min(a.start, b.start)
    return Span(start, max(a.start + a.size, b.start + b.size) - start)
