"""Stops loops from carrying the ints whose values follow from the counter.

    k = for(n, [k0]) (i, k1) {                for(n) (i) {
      y = slice(x, [k1])                ->      y = slice(x, [k0 + 2 * i])
      yield k1 + 2                            }
    }                                         k = k0 + 2 * max(n, 0)

An int may also be set to a constant, as is the tag that says whether `total = 0.0` is still a Python float.
If a branch in the loop depends on one, the first iteration is peeled.
"""

from __future__ import annotations

from collections.abc import Sequence

from ssagraph.analysis.int_sources import int_sources, size_values
from ssagraph.analysis.polynomials import Form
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
from ssagraph.ops.definition import made_by

from .hoisting import hoist_invariants
from .rewrite import Rewriter
from .simplify import remove_dead_code

# The operations of the largest loop that is worth having twice.
_MOST_PEELED = 150


def resolve_carried_ints(region: Region) -> Region:
    loops = [operation for operation in region.walk() if isinstance(operation, LoopOperation)]
    if not any(param.type == INT for loop in loops for param in loop.params):
        return region
    resolved = _Resolver(region).rebuild(region)
    remove_dead_code(resolved)
    hoist_invariants(resolved)
    return resolved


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


class _Resolver(Rewriter):
    def __init__(self, region: Region) -> None:
        super().__init__()
        self._sizes = size_values(region)
        # By the body of a loop: the iterations peeled, and the start and step of each resolved parameter.
        self._pending: dict[Region, tuple[int, dict[Value, tuple[Operand, Operand]]]] = {}

    def emit(self, operation: Operation) -> list[Operand]:
        if isinstance(operation, IfOperation) and _are_alike(operation):
            return self.inline(operation.then)
        return super().emit(operation)

    def loop(self, operation: LoopOperation, inits: Sequence[Operand]) -> list[Operand]:
        if not _branches_on_a_constant(operation):
            return self._resolved(operation, inits, 0)
        head = self.get(operation.head)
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
        rest = Operation(loop.kind, (head, loop.inits, loop.body), {}, loop.location)
        assert isinstance(rest, LoopOperation)
        results = self._resolved(rest, yielded[leading:], 1)
        return [*(sizes.plus(count, 1) for count in results[:leading]), *results[leading:]]

    def _resolved(self, loop: LoopOperation, inits: Sequence[Operand], peeled: int) -> list[Operand]:
        steps, varying = {}, {x for home in loop.body.tree() for x in home.defined()}
        for param, init, update in zip(loop.params, inits, loop.updates, strict=True):
            if (step := self._step(loop, param, varying)) is not None:
                steps[param] = init, step
            elif type(update) is int and same(init, update) and param not in self._sizes:
                steps[param] = init, 0
        self._pending[loop.body] = peeled, steps
        results, leading = super().loop(loop, inits), loop.kind.leading
        self._pending.pop(loop.body, None)
        count = results[0] if leading else sizes.larger(self.get(loop.head), 0)
        for position, (param, update) in enumerate(zip(loop.params, loop.updates, strict=True)):
            if param in steps:
                results[leading + position] = _after(count, *steps[param])
            elif param.type == INT and is_literal(update) and param not in self._sizes:
                results[leading + position] = ew.where(sizes.is_at_most(1, count), update, inits[position])
        return results

    def inline(self, region: Region) -> list[Operand]:
        if region not in self._pending:
            return super().inline(region)
        peeled, steps = self._pending[region]
        carried = {param: self.get(param) for param in region.params}
        counter = carried[region.params[0]]
        self.replacements[region.params[0]] = sizes.plus(counter, peeled)
        for param, progression in steps.items():
            self.define(param, _after(counter, *progression))
        results = super().inline(region)
        self.replacements.update(carried)
        return results

    def _step(self, loop: LoopOperation, param: Value, varying: set[Value]) -> Operand | None:
        """What each iteration adds to an int, if that depends on no `varying` value."""
        if param.type != INT or param in self._sizes:
            return None
        step = Form.of(loop.updates[loop.params.index(param)]) - param
        added = Form.of(0)
        while inner := next(filter(None, (made_by(x, for_) for x in step.atoms if x in varying)), None):
            final = next(x for x in step.atoms if x.operation is inner)
            position = inner.finals.index(final)
            each = self._step(inner, inner.params[position], varying)
            if each is None or inner.head in varying or step.slope(final).terms != {(): 1}:
                return None
            added += sizes.times(sizes.larger(self.get(inner.head), 0), each)
            step = step.substitute({final: inner.inits[position]})
        return (step.renamed(self.get) + added).emit() if varying.isdisjoint(step.atoms) else None


def _after(count: Operand, start: Operand, step: Operand) -> Operand:
    return sizes.plus(start, sizes.times(count, step))
