"""Brings a program's writes into the caller's arrays, at its end and on each path of failure.

    y = sort(x)                    ->    y = sort(x)
    return y as the new x                write_back(x, y)

Another thread may be using the elements that the function leaves alone, so they must not be stored to, not
even with the values that they had. An argument stays in place if every store into it is one of the function's
writes. Otherwise the program works on a copy, and `write_back` stores the elements that have changed.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from ssagraph.analysis.dataflow import reachable
from ssagraph.analysis.lineage import Lineage
from ssagraph.analysis.ownership import arrays_in, in_place_operands
from ssagraph.ir import Operand, Operation, Region, Value, map_values, values_in
from ssagraph.ops import elementwise as ew
from ssagraph.ops.calls import CallOperation
from ssagraph.ops.control import IfOperation, LoopOperation, if_
from ssagraph.ops.definition import WriteOperation, applies, made_by
from ssagraph.ops.gathering import index_get
from ssagraph.ops.planning import copy, fused, overwrite
from ssagraph.ops.unwinding import attempt, attempted, report, reraise
from ssagraph.ops.write_back import write_back

from .buffers import Plan
from .donations import reports_of
from .masked_writes import masking

_WHY = "it is an argument that cannot be written in place"


def store_writes(plan: Plan, *, has_masked_stores: bool) -> None:
    """In place, once buffers are assigned. Afterwards every array that the program writes is donated."""
    body, source = plan.program.body, plan.source
    written = {param: result for param, result in plan.written.items() if body.params[param].type.shape}
    if not written:
        return
    before, after, lineage = _Moves(source), _Moves(body), Lineage(body)
    inner = {x for op in body.walk() if has_masked_stores and applies(op, fused) for x in op.body.defined()}
    # All is decided before anything changes.
    in_place, keeping = set(), set()
    for position, result in written.items():
        original, outcomes = source.params[position], _outcomes(source, position, result)
        if not before.holders([original]).isdisjoint(outcomes):
            keeping.add(position)
        versions, writes = _in_memory_of(body.params[position], body, lineage)
        if position in plan.donated and versions.issuperset(_outcomes(body, position, result)):
            is_partial = not before.mixtures({original}, before.partial).isdisjoint(outcomes)
            if not (is_partial and _may_store_unwritten(writes, versions, after, inner)):
                in_place.add(position)
    for position, result in written.items():
        if position in in_place:
            _remove(plan, reports_of(body, position))
        else:
            _work_on_copy(plan, position, result, keeps_elements=position in keeping)
    _drop_idle_attempts(plan)
    plan.donated = written


def _may_store_unwritten(
    writes: list[Operation], versions: set[Value], moves: _Moves, inner: set[Value]
) -> bool:
    """Whether a write may put an element back where it was. `inner` are the values inside kernels."""
    holders, mixtures = moves.holders(versions), moves.mixtures(versions, moves.partial | moves.joined)
    return any(
        not holders.isdisjoint(values_in(masked.stored))
        if (masked := masking(write, inner.__contains__))
        else write.kind is overwrite or write.args[-1] in mixtures
        for write in writes
    )


def _outcomes(body: Region, position: int, result: int) -> list[Value]:
    """What an argument may hold when the run ends, well or not."""
    return values_in([body.results[result], [operation.args for operation in reports_of(body, position)]])


class _Moves:
    """Where the elements of a value may go unchanged."""

    def __init__(self, body: Region) -> None:
        self._targets: defaultdict[Value, list[Value]] = defaultdict(list)
        # Pairs of a value and one that may keep its elements: beside new ones, or else on some paths.
        self.partial: set[tuple[Value, Value]] = set()
        self.joined: set[tuple[Value, Value]] = set()
        for operation in body.walk():
            self._note(operation)

    def holders(self, sources: Iterable[Value]) -> set[Value]:
        return reachable(sources, self._targets)

    def mixtures(self, sources: set[Value], pairs: set[tuple[Value, Value]]) -> set[Value]:
        """The values that get elements of `sources` by way of one of `pairs`, short of other sources."""
        holders = self.holders(sources)
        edges = {value: targets for value, targets in self._targets.items() if value not in sources}
        return reachable([new for old, new in pairs if old in holders], edges) - sources

    def _note(self, operation: Operation) -> None:
        kind, args = operation.kind, operation.args
        if isinstance(operation, IfOperation):
            arms = operation.then.results, operation.otherwise.results
            for result, *yielded in zip(operation.results, *arms, strict=True):
                self._add(yielded, result, self.joined)
        elif isinstance(operation, LoopOperation):
            has_run = not isinstance(operation.head, Value)
            for param, init, update, final in zip(
                operation.params, operation.inits, operation.updates, operation.finals, strict=True
            ):
                self._add([init, update], param)
                self._add([update] if has_run else [init, update], final, self.joined)
        elif applies(operation, fused):
            for inner, result in zip(operation.body.results, operation.results, strict=True):
                self._add([inner], result)
        elif isinstance(operation, CallOperation):
            for result in arrays_in(operation.results):
                self._add(args, result, self.partial)
        elif isinstance(operation, WriteOperation):
            self._add(operation.array, operation.result, self.partial)
            self._add(operation.value, operation.result)
        elif applies(operation, ew.where):
            self._add([operation.if_true, operation.if_false], operation.result, self.partial)
        elif kind is ew.make_complex:
            self._add(args, operation.result)
            self.partial.update((x, operation.result) for x in values_in(args))
        elif kind.is_view or kind in (copy, index_get, ew.real, ew.imag):
            self._add(args[:1], operation.result)

    def _add(self, sources: Any, target: Value, pairs: set[tuple[Value, Value]] | None = None) -> None:
        for source in values_in(sources):
            self._targets[source].append(target)
            if pairs is not None and target.type.shape:
                pairs.add((source, target))


def _in_memory_of(param: Value, body: Region, lineage: Lineage) -> tuple[set[Value], list[Operation]]:
    """The values that lie in the memory of a parameter, and the writes among their operations."""
    found, writes = {param}, []
    for operation in body.walk():
        if operation.kind is if_:
            found.update(x for x in operation.results if lineage.inherited.get(x) in found)
        elif isinstance(operation, LoopOperation):
            for carried, init, final in zip(operation.params, operation.inits, operation.finals, strict=True):
                if carried in lineage.steady and init in found:
                    found.update([carried, final])
        elif isinstance(operation, CallOperation):
            pass  # What a function stores is not known here.
        elif not found.isdisjoint(values_in(in_place_operands(operation))):
            found.add(operation.results[0])
            writes += [operation] * isinstance(operation, WriteOperation)
    return found, writes


def _work_on_copy(plan: Plan, position: int, result: int, *, keeps_elements: bool) -> None:
    body = plan.program.body
    param, reports = body.params[position], reports_of(body, position)
    # A path of failure stores one argument after another, and a later one may need what an earlier held.
    is_reported = any(param in op.operands for op in body.walk() if op.kind is report)
    handed_over = [*map(in_place_operands, body.walk()), *(region.results for region in body.tree())]
    is_used_up = param in values_in(handed_over)
    plan.releases = {point: [x for x in dead if x is not param] for point, dead in plan.releases.items()}
    copies, source = [], param
    # First a record of what it held, which stays as it is; then a buffer for the program to use up.
    for _ in range((keeps_elements or (is_reported and not is_used_up)) + is_used_up):
        copies.append(Operation(copy, (source,), {}))
        source = copies[-1].result
        source.name = param.name
        plan.copies[copies[-1]] = _WHY
    _replace(body, param, source)
    record = [copies[0].result] if keeps_elements else []
    for operation in reports:
        operation.mutate(write_back, (param, *operation.args[0], *record), {})
    last = Operation(write_back, (param, body.results[result], *record), {})
    body.operations = [*copies, *body.operations, last]
    body.results[result] = param
    plan.releases.update({operation: [] for operation in (*copies, last)})


def _replace(body: Region, old: Value, new: Operand) -> None:
    def replaced(arg: Any) -> Any:
        return map_values(lambda x: new if x is old else x, arg)

    for region in body.tree():
        region.results = replaced(region.results)
        for operation in region.operations:
            operation.args = replaced(operation.args)


def _remove(plan: Plan, operations: Iterable[Operation]) -> None:
    """What they released is released by what comes before them."""
    doomed = set(operations)
    for region in plan.program.body.tree() if doomed else ():
        kept: list[Operation] = []
        for operation in region.operations:
            if operation in doomed:
                plan.releases[kept[-1] if kept else region] += plan.releases.pop(operation)
            else:
                kept.append(operation)
        region.operations = kept


def _drop_idle_attempts(plan: Plan) -> None:
    """With nothing left to clean up, an operation can just raise."""
    idle = []
    for operation in plan.program.body.walk():
        if applies(operation, if_) and [op.kind for op in operation.then.operations] == [reraise]:
            if trial := made_by(operation.condition, attempt):
                plain = attempted(trial)
                trial.mutate(plain.kind, attrs=plain.attrs)
                trial.results = trial.results[:-1]
                plan.releases[operation] += plan.releases[operation.otherwise]
                idle.append(operation)
    _remove(plan, idle)
