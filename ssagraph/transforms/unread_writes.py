"""Drops a write whose result is only read beside the window that it wrote.

The gradient of a concatenation is a run of such writes, each of which clears the part just taken.
"""

from __future__ import annotations

from collections import defaultdict

from ssagraph.analysis.ownership import arrays_in
from ssagraph.ir import Operation, Region, Value, values_in
from ssagraph.ops.slicing import are_disjoint, set_slice, slice_


def skip_unread_writes(region: Region) -> None:
    """In place."""
    for home in region.tree():
        if not any(operation.kind is set_slice for operation in home.operations):
            continue
        users: defaultdict[Value, list[Operation]] = defaultdict(list)
        yielded, kept = set(values_in(home.results)), []
        for operation in reversed(home.operations):
            if operation.kind is set_slice and operation.result not in yielded:
                (x, index, _), reads = operation.args, users[operation.result]
                if all(read.kind is slice_ and are_disjoint(read.args[1], index) for read in reads):
                    for read in reads:
                        read.args = (x, read.args[1])
                    users[x] += reads
                    continue
            for x in arrays_in(operation.inputs):
                users[x].append(operation)
            kept.append(operation)
        home.operations = kept[::-1]
