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

from ssagraph.analysis.calls import (
    dependencies_through_calls,
    is_plain,
    params_behind,
    positions_in,
)
from ssagraph.analysis.dataflow import reachable
from ssagraph.errors import blame, duplicate
from ssagraph.ir import Function, Operation, Region, Value, once_per_function, values_in
from ssagraph.ops.calls import CallOperation, calls_in, redirect
from ssagraph.ops.checks import undefined
from ssagraph.ops.control import LoopOperation

from .hoisting import hoist_invariants
from .induction import ClosedForms
from .inlining import inline_by_cost
from .masks import select_by_masks
from .pair_tables import pair_tables
from .rerolling import reroll
from .rewrite import Rewriter
from .specialising import specialise
from .stacks import keep_stacked


def simplify(region: Region, *, widens_masks: bool = True) -> Region:
    """A simpler region with the same results and effects.

    Without `widens_masks` it computes no element that was not computed before, so it makes no new NaN.
    """
    if (inlined := inline_by_cost(region)) is region:
        return _simplify(region, widens_masks)
    region = _simplify(inlined, widens_masks)
    # A function may be left with fewer calls: they have become a loop, or differ in their literals.
    return _simplify(inline_by_cost(region), widens_masks) if any(calls_in(region)) else region


def _simplify(region: Region, widens_masks: bool) -> Region:
    if calls := list(calls_in(region)):
        specialise(calls)
        for operation in calls:
            redirect(operation, _simplified(operation.callee, widens_masks))
    region = _widened(region) if widens_masks else region
    while True:
        before = _weight(region)
        region = ClosedForms().rebuild(region)
        remove_dead_code(region)
        hoist_invariants(region)
        if not keep_stacked(region) and _weight(region) >= before:
            # A search for the first NaN has to name its line.
            return reroll(region) if calls and widens_masks else region


@once_per_function
def _simplified(function: Function, widens_masks: bool) -> Function:
    return Function(function.name, _simplify(Rewriter().rebuild(function.body), widens_masks))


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
    """Drop what no result and no effect needs, carried values included. Changes `region` in place.

    A call whose results are not all needed goes to a function that has only the others.
    """
    roots = values_in(region.results)
    effectful: set[Operation] = set()
    _find_effects(region, roots, effectful)
    _sweep(region, reachable(roots, dependencies_through_calls(region)), effectful)


@once_per_function
def needed_params(function: Function, results: tuple[int, ...]) -> tuple[int, ...]:
    """The positions of those that its effects need, and its results at these positions."""
    body = function.body
    if not is_plain(function):
        return tuple(range(len(body.params)))
    roots = values_in([body.results[k] for k in results])
    _find_effects(body, roots, set())
    return params_behind(body, roots, dependencies_through_calls(body))


@once_per_function
def _pruned(function: Function, results: tuple[int, ...]) -> Function:
    body = Rewriter().rebuild(function.body)
    body.params = [body.params[k] for k in needed_params(function, results)]
    body.results = [body.results[k] for k in results]
    remove_dead_code(body)
    return Function(function.name, body)


def _prune(operation: CallOperation, live: set[Value]) -> None:
    callee, results = operation.callee, positions_in(live, operation.results)
    params = needed_params(callee, results)
    if is_plain(callee) and len(params) + len(results) < len(operation.args) + len(operation.results):
        operation.args = tuple(operation.args[k] for k in params)
        operation.results = [operation.results[k] for k in results]
        redirect(operation, _pruned(callee, results))


def _weight(region: Region) -> int:
    return sum(1 + len(operation.results) for operation in region.walk())


def _find_effects(region: Region, roots: list[Value], effectful: set[Operation]) -> bool:
    found = False
    for operation in region.operations:
        inside = [_find_effects(nested, roots, effectful) for nested in operation.regions]
        if operation.kind.has_effect or any(inside):
            found = True
            effectful.add(operation)
            if isinstance(operation, CallOperation):
                roots += values_in([operation.args[k] for k in needed_params(operation.callee, ())])
            else:
                roots += [operation.counter] if isinstance(operation, LoopOperation) else operation.operands
    return found


def _sweep(region: Region, live: set[Value], effectful: set[Operation]) -> None:
    region.operations = [op for op in region.operations if op in effectful or not live.isdisjoint(op.results)]
    for operation in region.operations:
        if isinstance(operation, CallOperation):
            _prune(operation, live)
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
