"""Whether the iterations of a loop can run in any order.

Unlike `chains.py`, this follows scalars too, and minds every reader of a version and not only its successor.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from ssagraph.ir import Operand, Operation, Value, same, values_in
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.control import LoopOp, LoopParts, if_
from ssagraph.ops.definition import Write, made_by
from ssagraph.ops.gathering import index_get, index_put
from ssagraph.ops.planning import compensated_add
from ssagraph.ops.reductions import Reduction, max_, min_, sum_
from ssagraph.ops.slicing import Index, add_slice, are_disjoint, as_span, slice_

_REDUCTIONS = {ew.add: sum_, ew.subtract: sum_, ew.maximum: max_, ew.minimum: min_}


class Carried:
    """Follows what a loop carries through its body."""

    def __init__(self, parts: LoopParts) -> None:
        self._parts = parts
        self._inside = {x for region in parts.body.tree() for x in region.defined()}
        # For each value, the operations that take it, and where the regions that yield it hand it on.
        self._users: defaultdict[Value, list[Operation]] = defaultdict(list)
        self._heirs: defaultdict[Value, list[Value]] = defaultdict(list)
        self._sources: defaultdict[Value, list[Operand]] = defaultdict(list)
        self._hand_on(parts.updates, parts.params)
        for operation in parts.body.walk():
            if isinstance(operation.kind, LoopOp):
                inner = LoopParts(operation)
                for operands, heirs in (
                    (inner.inits, inner.params),
                    (inner.updates, inner.params),
                    (inner.params, inner.finals),
                ):
                    self._hand_on(operands, heirs)
                used = [inner.head, inner.proceed]
            elif operation.kind is if_:
                for arm in operation.regions:
                    self._hand_on(arm.results, operation.results)
                used = [operation.args[0]]
            else:
                used = [operation.args]
            for x in values_in([used, [result.type.shape for result in operation.results]]):
                self._users[x].append(operation)

    def total(self, param: Value) -> tuple[Reduction, list[Operation]] | None:
        """If terms are only ever combined into `param`: the reduction that this makes, and its steps."""
        versions = self._versions(param, lambda user, x: _reduction(user, x) is not None)
        if versions is None:
            return None
        steps = [(user, x) for x in versions for user in self._users[x]]
        kinds = {_reduction(user, x) for user, x in steps}
        is_single = len({user for user, _ in steps}) == len(steps) and all(
            x.type == param.type for x in versions
        )
        if len(kinds) != 1 or (kind := kinds.pop()) is None or not is_single:
            return None
        return kind, [user for user, _ in steps]

    def is_divided(self, param: Value) -> bool:
        """Whether each iteration writes a part of an array that no other one touches."""
        versions = self._versions(param, lambda user, x: isinstance(user.kind, Write) and user.args[0] is x)
        if versions is None or not param.type.shape:
            return False
        accesses = {user for x in versions for user in self._users[x]}
        for user in accesses:
            is_indexed = user.kind in (slice_, index_get) or isinstance(user.kind, Write)
            if not is_indexed or not versions.isdisjoint(values_in(user.args[1:])):
                return False
        writes = {user.args[1] for user in accesses if isinstance(user.kind, Write)}
        return all(self._are_apart(write, user.args[1]) for write in writes for user in accesses)

    def _hand_on(self, operands: list[Operand], heirs: list[Value]) -> None:
        for operand, heir in zip(operands, heirs, strict=True):
            self._sources[heir].append(operand)
            if isinstance(operand, Value):
                self._heirs[operand].append(heir)

    def _versions(self, param: Value, continues: Callable[[Operation, Value], bool]) -> set[Value] | None:
        """All that `param` becomes, unless that mixes with other values on the way round the loop."""
        versions, pending = {param}, [param]
        while pending:
            x = pending.pop()
            changed = [user.results[0] for user in self._users[x] if continues(user, x)]
            pending += [new for new in (*changed, *self._heirs[x]) if new not in versions]
            versions.update(pending)
        if any(other is not param and other in versions for other in self._parts.params):
            return None
        sources = [source for x in versions for source in self._sources[x]]
        return versions if all(isinstance(x, Value) and x in versions for x in sources) else None

    def _are_apart(self, write: Index, other: Index) -> bool:
        for a, b in zip(write, other, strict=True):
            if any(x.type.shape for x in values_in([a, b])):
                continue
            if (stride := self._stride(a)) is not None and same(as_span(a).start, as_span(b).start):
                if all(same(e.step, 1) and sizes.at_most(e.size, stride) for e in map(as_span, (a, b))):
                    return True
            if self._is_invariant(b) and are_disjoint((a,), (b,)):
                return True
        return False

    def _stride(self, entry: Any) -> Operand | None:
        """How far an entry of an index moves in each iteration, if that is fixed."""
        counter = self._parts.counter
        terms = [
            term
            for term in sizes.Linear.of(as_span(entry).start).terms.items()
            if not self._is_invariant(term[0])
        ]
        if len(terms) != 1:
            return None
        ((atom, factor),) = terms
        if atom is counter:
            return abs(factor)
        scaled = made_by(atom, ew.multiply)
        others = [x for x in scaled.args if x is not counter] if scaled else []
        return others[0] if len(others) == 1 and self._is_invariant(others[0]) else None

    def _is_invariant(self, arg: Any) -> bool:
        for x in values_in(arg):
            if x in self._inside:
                operation = x.operation
                if (
                    operation is None
                    or not operation.kind.is_by_element
                    or not self._is_invariant(operation.args)
                ):
                    return False
        return True


def summing_steps(parts: LoopParts) -> list[Operation]:
    """The additions of the scalar sums in a loop. In single precision their order would show."""
    sums = [param for param in parts.params if not param.type.shape and param.type.dtype == np.float64]
    totals = list(map(Carried(parts).total, sums)) if sums else []
    return [step for total in totals if total and total[0] is sum_ for step in total[1]]


def _reduction(user: Operation, x: Value) -> Reduction | None:
    """The reduction of which `user` is a step, if `x` is the total so far."""
    if user.kind in (add_slice, compensated_add) or (user.kind is index_put and user.attrs["accumulate"]):
        return sum_ if user.args[0] is x else None
    return _REDUCTIONS.get(user.kind) if user.kind is not ew.subtract or user.args[0] is x else None
