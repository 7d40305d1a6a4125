"""Stops loops from carrying the ints that are constant after the first iteration, or that `induction` knows.

    for(n, [0, x]) (i, tag, y) {              y0 = f(x)
      z = if(equal(tag, 0)) {f(y)} {g(y)}  -> for(n - 1, [y0]) (i, y) {
      yield 1, z                                yield g(y)
    }                                         }

Such a tag says whether `total = 0.0` is still a Python float.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence

from ssagraph.analysis.int_sources import int_sources, size_values
from ssagraph.ir import (
    INT,
    Operand,
    Operation,
    Region,
    Value,
    current_builder,
    is_literal,
    map_values,
    same,
    values_in,
)
from ssagraph.ir.values import identity
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.control import Branch, IfOperation, LoopOperation, for_

from .hoisting import hoist_invariants
from .induction import ClosedForms
from .simplify import remove_dead_code

# The operations of the largest loop that is worth having twice.
_MOST_PEELED = 150


def resolve_carried_ints(region: Region) -> Region:
    """An outer loop's step may be known only once an inner loop is resolved."""
    count, before = _count_carried_ints(region), math.inf
    while 0 < count < before:
        region = _Resolver(region).rebuild(region)
        remove_dead_code(region)
        hoist_invariants(region)
        count, before = _count_carried_ints(region), count
    return region


def _count_carried_ints(region: Region) -> int:
    loops = [operation for operation in region.walk() if isinstance(operation, LoopOperation)]
    return sum(param.type == INT for loop in loops for param in loop.params)


def _are_alike(branch: IfOperation) -> bool:
    """Whether both arms do the same, as they often do for two tags."""
    then, otherwise = branch.then, branch.otherwise
    twins: dict[Value, Value] = {}

    def match(a: object, b: object) -> bool:
        return same(map_values(lambda x: twins.get(x, x), a), b)

    for a, b in zip(then.operations, otherwise.operations, strict=False):
        attrs = [identity(tuple(operation.attrs.items())) for operation in (a, b)]
        if (
            a.kind is not b.kind
            or a.location != b.location
            or attrs[0] != attrs[1]
            or not match(a.args, b.args)
        ):
            return False
        twins.update(zip(a.results, b.results, strict=True))
    is_as_long = len(then.operations) == len(otherwise.operations)
    return is_as_long and match(tuple(then.results), tuple(otherwise.results))


def _branches_on_a_constant(loop: LoopOperation) -> bool:
    """Whether it is a short, innermost loop with a branch that is decided after the first iteration."""
    constants = [p for p, new in zip(loop.params, loop.updates, strict=True) if type(new) is int]
    inside = list(loop.body.walk()) if constants else []
    if not 0 < len(inside) <= _MOST_PEELED or any(isinstance(op, LoopOperation) for op in inside):
        return False
    conditions = [op.condition for op in inside if isinstance(op, IfOperation) and not _are_alike(op)]
    return not int_sources(loop.body, values_in(conditions)).isdisjoint(constants)


class _Resolver(ClosedForms):
    def __init__(self, region: Region) -> None:
        super().__init__()
        self._sizes = size_values(region)

    def emit(self, operation: Operation) -> list[Operand]:
        if isinstance(operation, IfOperation) and _are_alike(operation):
            return self.inline(operation.then)
        return super().emit(operation)

    def loop(self, operation: LoopOperation, inits: Sequence[Operand]) -> list[Operand]:
        head = self.get(operation.head)
        if not _branches_on_a_constant(operation):
            return self._resolved(operation, head, inits, 0)
        runs = ew.less(0, head) if operation.kind is for_ else head
        skipped = [0] * operation.kind.leading + list(inits)
        if not isinstance(runs, Value):
            return self._peeled(operation, inits) if runs else skipped
        branch = Branch(runs)
        with current_builder().inside(branch.arms[0]):
            results = self._peeled(operation, inits)
        return branch.finish(list(zip(results, skipped, strict=True)))

    def _peeled(self, loop: LoopOperation, inits: Sequence[Operand]) -> list[Operand]:
        self.replacements.update(zip(loop.body.params, [0, *inits], strict=True))
        yielded, leading = self.inline(loop.body), loop.kind.leading
        head = yielded[0] if leading else sizes.minus(self.get(loop.head), 1)
        results = self._resolved(loop, head, yielded[leading:], 1)
        return [*(sizes.plus(count, 1) for count in results[:leading]), *results[leading:]]

    def _resolved(
        self, loop: LoopOperation, head: Operand, inits: Sequence[Operand], peeled: int
    ) -> list[Operand]:
        tags = {
            position: update
            for position, (param, update) in enumerate(zip(loop.params, loop.updates, strict=True))
            if param.type == INT and is_literal(update) and param not in self._sizes
        }
        # What starts as the constant that it is set to is not carried.
        rest, leading = copy.copy(loop), loop.kind.leading
        rest.head, rest.inits = head, tuple(inits[k] if k in tags else x for k, x in enumerate(loop.inits))
        results = self.closed(rest, inits, peeled)
        for position, update in tags.items():
            has_run = sizes.is_at_most(1, results[0] if leading else head)
            results[leading + position] = ew.where(has_run, update, inits[position])
        return results
