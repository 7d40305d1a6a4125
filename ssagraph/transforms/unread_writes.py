"""Drops a write whose result is only read beside the window that it wrote.

    y = set_slice(x, [0:+2], 0.0)    ->    z = slice(x, [2:+3])
    z = slice(y, [2:+3])

The gradient of a concatenation is a run of such writes, each of which clears the part just taken.
"""

from __future__ import annotations

from collections import defaultdict

from ssagraph.analysis.ownership import arrays_in
from ssagraph.ir import Operation, Region, Value, values_in
from ssagraph.ops.definition import applies
from ssagraph.ops.slicing import are_disjoint, set_slice, slice_


def skip_unread_writes(region: Region) -> None:
    """In place."""
    for home in region.tree():
        if not any(operation.kind is set_slice for operation in home.operations):
            continue
        users: defaultdict[Value, list[Operation]] = defaultdict(list)
        yielded, kept = set(values_in(home.results)), []
        for operation in reversed(home.operations):
            if applies(operation, set_slice) and operation.result not in yielded:
                reads = [x for x in users[operation.result] if applies(x, slice_)]
                beside = [x for x in reads if are_disjoint(x.index, operation.index)]
                if beside == users[operation.result]:
                    for read in beside:
                        read.array = operation.array
                    users[operation.array] += beside
                    continue
            for x in arrays_in(operation.inputs):
                users[x].append(operation)
            kept.append(operation)
        home.operations = kept[::-1]
