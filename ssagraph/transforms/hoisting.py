"""Moves out of a loop the array operations that give the same result in every iteration."""

from __future__ import annotations

from ssagraph.analysis.ownership import arrays_in
from ssagraph.ir import Operand, Operation, Region, values_in
from ssagraph.ops.control import LoopOp
from ssagraph.ops.definition import made_by
from ssagraph.ops.pointwise import Cast, Pointwise, takes_any_elements
from ssagraph.ops.products import Matmul
from ssagraph.ops.reductions import Reduction
from ssagraph.ops.shapes import broadcast, constant, iota, reshape, transpose
from ssagraph.ops.slicing import as_span, slice_


def hoist_invariants(region: Region) -> None:
    """In place. Nothing leaves a branch, where it might never have run."""
    operations: list[Operation] = []
    for operation in region.operations:
        for nested in operation.regions:
            hoist_invariants(nested)
        if isinstance(operation.kind, LoopOp):
            operations += _take_invariants(operation.args[2])
        operations.append(operation)
    region.operations = operations


def _take_invariants(body: Region) -> list[Operation]:
    varying, taken, kept = set(body.params), [], []
    for operation in body.operations:
        if _is_safe(operation) and _pays(operation) and varying.isdisjoint(operation.inputs):
            taken.append(operation)
        else:
            kept.append(operation)
            varying.update(operation.results)
    body.operations = kept
    return taken


def _is_safe(operation: Operation) -> bool:
    """Whether it relies on no check, and on no loop's running at least once."""
    kind = operation.kind
    if kind is slice_:
        x, index = operation.args
        return x.type.is_static and not values_in(index) and all(map(_is_inside, index, x.type.shape))
    if kind in (broadcast, reshape, iota):
        return all(x.type.is_static for x in (operation.result, *operation.operands))
    if kind.may_fail or not takes_any_elements(operation):
        return False
    return isinstance(kind, (Pointwise, Cast, Reduction, Matmul)) or kind in (transpose, constant)


def _is_inside(entry: Operand, size: int) -> bool:
    span: Operand = as_span(entry)
    start, count, step = span
    return bool(count > 0 and 0 <= start < size and 0 <= start + (count - 1) * step < size)


def _pays(operation: Operation) -> bool:
    """A cheap function of broadcasts is quicker to compute again than to read from memory."""
    if not isinstance(operation.kind, (Pointwise, Cast)) or operation.kind.is_costly:
        return True
    arrays = arrays_in(operation.args)
    return not arrays or not all(made_by(x, broadcast) for x in arrays)
