"""Lets an array that is assembled from a large part and thin edges be computed element by element.

`np.roll`, `np.pad` and `lap = zeros; lap[1:-1] = ...` then fuse with what uses them.
"""

from __future__ import annotations

from ssagraph.analysis.dataflow import use_counts
from ssagraph.analysis.windows import covers, edge_of
from ssagraph.ir import Operation, Region, values_in
from ssagraph.ops.definition import made_by
from ssagraph.ops.planning import inset
from ssagraph.ops.shapes import filler
from ssagraph.ops.slicing import set_slice


def make_insets(region: Region) -> None:
    """In place."""
    for home in region.tree():
        uses = use_counts(home)
        runs: dict[Operation, list[Operation]] = {}
        for operation in home.operations:
            if operation.kind is set_slice and _is_fixed(operation):
                x = operation.args[0]
                before = made_by(x, set_slice)
                if filler(x) is not None:
                    runs[operation] = [operation]
                elif before in runs and uses[x] == 1:
                    runs[operation] = [*runs.pop(before), operation]
        for run in runs.values():
            if sum(covers(*operation.args[:2]) for operation in run) == 1:
                for operation in run:
                    operation.mutate(inset)


def _is_fixed(write: Operation) -> bool:
    x, index, _ = write.args
    return (
        x.type.is_static
        and not values_in(index)
        and (covers(x, index) or edge_of(x.type.shape, index) is not None)
    )
