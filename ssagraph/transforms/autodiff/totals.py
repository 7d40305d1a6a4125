"""Adds up in the backward sweep the totals of a loop that tapes nothing, so that the loop runs only once.

    for i in range(n):
        total += f(x[i])                    for i in reversed(range(n)):
    for i in reversed(range(n)):    ->          total += f(x[i])
        g[i] += df(x[i])                        g[i] += df(x[i])

The backward loop computes most of each term again anyway.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ssagraph.analysis.dataflow import dependencies, dependents
from ssagraph.ir import Operand, Operation, Region, Value, Variable, map_values, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops.control import IfOperation, LoopOperation, for_
from ssagraph.ops.definition import applies, made_by
from ssagraph.ops.shapes import zeros

from .activity import is_inexact
from .nesting import Nesting
from .primals import Primals
from .replay import Replay

# Each addition to a total, or subtraction from it, with its term.
Terms: TypeAlias = dict[Operation, Operand]


class Summation(NamedTuple):
    """An outermost loop that only adds up terms, on which no other loop and no effect depends."""

    loop: LoopOperation
    terms: dict[Value, Terms]
    # Its results, and all that is made from them.
    outcomes: set[Value]


def find_summations(nesting: Nesting) -> Iterator[Summation]:
    region = nesting.top
    loops = [op for op in region.operations if applies(op, for_) and all(map(_may_be_reordered, op.finals))]
    needs = dependencies(region) if loops else {}
    for loop in loops:
        # Counts and tags stay in the forward loop, which is little work once the terms are gone.
        carried = [x for x in zip(loop.params, loop.updates, loop.finals, strict=True) if is_inexact(x[0])]
        terms: dict[Value, Terms] = {total: {} for _, _, total in carried}
        running, outcomes = dependents([x[0] for x in carried], needs), dependents(terms, needs)
        users = Region([], [op for op in region.operations if not outcomes.isdisjoint(op.inputs)])
        if terms and all(_can_wait(op, outcomes) for op in users.walk()):
            if all(
                _before(x, loop.body, running, terms[total], nesting) is param for param, x, total in carried
            ):
                yield Summation(loop, terms, outcomes)


def _can_wait(operation: Operation, outcomes: set[Value]) -> bool:
    """Whether its results can be computed after the backward sweep."""
    if operation.kind.has_effect:
        return not operation.results and outcomes.isdisjoint(operation.operands)
    return not isinstance(operation, LoopOperation)


def _may_be_reordered(total: Value) -> bool:
    return not total.type.shape and (not is_inexact(total) or total.type.dtype in (np.float64, np.complex128))


def _before(total: Operand, region: Region, running: set[Value], terms: Terms, nesting: Nesting) -> Operand:
    """What a total was when `region` began, or None if more than additions make it. Collects its `terms`."""
    while isinstance(total, Value) and nesting.home(total) is region and (source := total.operation):
        k = source.results.index(total)
        if isinstance(source, IfOperation):
            first, second = (_before(arm.results[k], arm, running, terms, nesting) for arm in source.regions)
            total = first if first is second else None
        elif isinstance(source, LoopOperation) and source.kind is for_:
            is_total = _before(source.updates[k], source.body, running, terms, nesting) is source.params[k]
            total = source.inits[k] if is_total else None
        elif change := made_by(total, ew.add, ew.subtract):
            is_swapped = change.kind is ew.add and change.rhs in running
            rest, terms[change] = (change.rhs, change.lhs) if is_swapped else (change.lhs, change.rhs)
            total = rest if terms[change] not in running and type_of(rest) == total.type else None
        else:
            return None
    return total


class Sums:
    """The terms of these loops, added up as the backward sweep comes by them."""

    def __init__(self, summations: Sequence[Summation], primals: Primals) -> None:
        totals = {total: terms for summation in summations for total, terms in summation.terms.items()}
        self._primals = primals
        self._sums = {total: Variable(zeros(total.type)) for total in totals}
        self._pending = {op: (total, x) for total, terms in totals.items() for op, x in terms.items()}

    def visit(self, operation: Operation) -> None:
        if operation in self._pending:
            total, term = self._pending.pop(operation)
            self._sums[total].set(
                operation.kind(self._sums[total].get(), map_values(self._primals.get, term))
            )

    def finish(self) -> dict[Value, Operand]:
        """Nothing, if the sweep has skipped a term."""
        return {} if self._pending else {total: variable.get() for total, variable in self._sums.items()}


def results_given(
    region: Region, sums: Mapping[Value, Operand], known: Mapping[Value, Operand]
) -> list[Operand]:
    """The results of a region that has become `known`, with those that follow from totals computed anew."""
    rewriter, changed = Replay(known, {}), set(sums)
    for operation in region.operations:
        if isinstance(operation, LoopOperation) and not changed.isdisjoint(operation.results):
            for init, total in zip(operation.inits, operation.finals, strict=True):
                if total in sums:
                    rewriter.define(total, ew.add(rewriter.get(init), sums[total]))
        elif changed and not changed.isdisjoint(operation.inputs):
            rewriter.inline(Region([], [operation], []))
            changed.update(operation.results)
    return list(rewriter.get(region.results))
