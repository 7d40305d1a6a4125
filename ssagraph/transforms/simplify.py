"""Constant folding, common subexpression elimination, hoisting and dead code elimination, to a fixed point.

    a = multiply(x, subtract(3, 2))
    b = sin(a)                           b = sin(x)
    c = sin(x)                     ->    return add(b, b)
    d = exp(x)
    return add(b, c)

Each op folds itself, in its `simplify`, and the builder merges equal operations.
"""

from __future__ import annotations

from itertools import compress

from ssagraph.analysis.dataflow import dependencies, reachable
from ssagraph.errors import blame, duplicate
from ssagraph.ir import Operation, Region, Value, values_in
from ssagraph.ops.checks import undefined
from ssagraph.ops.control import LoopOperation

from .hoisting import hoist_invariants
from .induction import ClosedForms
from .inlining import inline_calls
from .masks import select_by_masks
from .pair_tables import pair_tables


def simplify(region: Region, *, widens_masks: bool = True) -> Region:
    """A simpler region with the same results and effects.

    Without `widens_masks` it computes no element that was not computed before, so it makes no new NaN.
    """
    region = inline_calls(region)
    region = _widened(region) if widens_masks else region
    while True:
        before = _weight(region)
        region = ClosedForms().rebuild(region)
        remove_dead_code(region)
        hoist_invariants(region)
        if _weight(region) >= before:
            return region


def _widened(region: Region) -> Region:
    """Tables of pairs give way to masks only if all their uses do, or the work would be done twice."""
    if tables := pair_tables(region):
        remove_dead_code(widened := select_by_masks(region, tables))
        if not pair_tables(widened):
            return widened
    return select_by_masks(region)


def refuse_undefined(region: Region) -> None:
    """Raise the error of any undefined value that simplification has left, since something reads it."""
    for operation in region.walk():
        if operation.kind is undefined:
            error = duplicate(operation.attrs["error"])
            blame(error, operation.location)
            raise error


def remove_dead_code(region: Region) -> None:
    """Drop what no result and no effect needs, carried values included. Changes `region` in place."""
    roots = values_in(region.results)
    effectful: set[Operation] = set()
    _find_effects(region, roots, effectful)
    _sweep(region, reachable(roots, dependencies(region)), effectful)


def _weight(region: Region) -> int:
    return sum(1 + len(operation.results) for operation in region.walk())


def _find_effects(region: Region, roots: list[Value], effectful: set[Operation]) -> bool:
    found = False
    for operation in region.operations:
        inside = [_find_effects(nested, roots, effectful) for nested in operation.regions]
        if operation.kind.has_effect or any(inside):
            found = True
            effectful.add(operation)
            roots += [operation.counter] if isinstance(operation, LoopOperation) else operation.operands
    return found


def _sweep(region: Region, live: set[Value], effectful: set[Operation]) -> None:
    region.operations = [op for op in region.operations if op in effectful or not live.isdisjoint(op.results)]
    for operation in region.operations:
        if not operation.regions:
            continue
        if isinstance(operation, LoopOperation):
            carried = [param in live for param in operation.params]
            kept = [True] * operation.kind.leading + carried
            operation.inits = tuple(compress(operation.inits, carried))
            operation.body.params = [operation.counter, *compress(operation.params, carried)]
        else:
            kept = [result in live for result in operation.results]
        operation.results = list(compress(operation.results, kept))
        for nested in operation.regions:
            nested.results = list(compress(nested.results, kept))
            _sweep(nested, live, effectful)
