"""Loop-invariant code motion: moves out of a loop what is the same in every iteration.

    for(n, [x]) (i, y) {            s = sin(w)
      s = sin(w)              ->    for(n, [x]) (i, y) {
      yield add(y, s)                 yield add(y, s)
    }                               }

The loop may not run at all, so only speculatable operations move.
"""

from __future__ import annotations

from ssagraph.analysis.ownership import arrays_in
from ssagraph.ir import Operation, Region
from ssagraph.ops.control import LoopOperation
from ssagraph.ops.definition import made_by
from ssagraph.ops.shapes import broadcast


def hoist_invariants(region: Region) -> None:
    """In place. Nothing leaves a branch, where it might never have run."""
    operations: list[Operation] = []
    for operation in region.operations:
        for nested in operation.regions:
            hoist_invariants(nested)
        if isinstance(operation, LoopOperation):
            operations += _take_invariants(operation.body)
        operations.append(operation)
    region.operations = operations


def _take_invariants(body: Region) -> list[Operation]:
    varying, taken, kept = set(body.params), [], []
    for operation in body.operations:
        is_speculatable = operation.kind.is_speculatable(*operation.args, **operation.attrs)
        if is_speculatable and _pays(operation) and varying.isdisjoint(operation.inputs):
            taken.append(operation)
        else:
            kept.append(operation)
            varying.update(operation.results)
    body.operations = kept
    return taken


def _pays(operation: Operation) -> bool:
    """A cheap function of broadcasts is quicker to compute again than to read from memory."""
    if not operation.kind.is_elementwise or operation.kind.is_costly:
        return True
    arrays = arrays_in(operation.args)
    return not arrays or not all(made_by(x, broadcast) for x in arrays)
