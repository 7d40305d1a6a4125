"""Computes from a loop's counter the ints that it steps evenly, and allocates at once what it appends to.

    for(n, [5, 0, nothing]) (i, k, size, v) {          for(n, [tape(n)]) (i, v) {
      y = f(k)                                   ->      y = f(5 + 2 * i)
      yield k + 2, size + 1, append(v, y)                yield set_slice(v, [i], y)
    }                                                  }

A carried cursor or an `append` puts the iterations in order, and hides how long a list gets.
"""

from __future__ import annotations

import copy
from collections.abc import Sequence
from itertools import compress

from ssagraph.analysis.uses import users
from ssagraph.ir import INT, Operand, Operation, Region, Span, Value, map_values, same, type_of
from ssagraph.ops import elementwise as ew
from ssagraph.ops import sizes
from ssagraph.ops.control import LoopOperation, for_
from ssagraph.ops.definition import applies, made_by
from ssagraph.ops.pointwise import astype
from ssagraph.ops.shapes import reshape, zeros
from ssagraph.ops.sizes import Linear
from ssagraph.ops.slicing import append, extend_tape, set_slice, slice_
from ssagraph.ops.tapes import tape

from .rewrite import Rewriter

# No machine has room for more elements.
_LONGEST = 2**50


class ClosedForms(Rewriter):
    def __init__(self) -> None:
        super().__init__()
        # By the body of its loop: each induction variable, with its start and its step.
        self._variables: dict[Region, dict[Value, tuple[Operand, Operand]]] = {}
        # The appends whose vectors have their final length already.
        self._stores: set[Operation] = set()

    def loop(self, operation: LoopOperation, inits: Sequence[Operand]) -> list[Operand]:
        """A `while` is left as it was written, until a derivative or native code needs its counter."""
        return self.closed(operation, inits) if operation.kind is for_ else super().loop(operation, inits)

    def closed(self, loop: LoopOperation, inits: Sequence[Operand], first: int = 0) -> list[Operand]:
        """Emit the loop without its induction variables. Its body sees a counter that starts at `first`."""
        steps = _steps(loop)
        appends = _appends(loop, steps) if steps and loop.kind is for_ else {}
        # The size of an array that really changes its shape stays with it.
        bound = {size for param in loop.params if param not in appends for size in param.type.shape}
        steps = {param: step for param, step in steps.items() if param not in bound}
        if not steps and not first:
            return super().loop(loop, inits)
        counts = [sizes.larger(self.get(loop.head), 0)] if loop.kind is for_ else []
        starts = dict(zip(loop.params, inits, strict=True))
        variables = {param: (starts[param], self._emitted(step)) for param, step in steps.items()}
        for vector, chain in appends.items():
            for size in variables.keys() & vector.type.shape:
                starts[vector] = _with_room(starts[vector], counts[0], variables[size][1])
                self._stores.update(chain)
        rest, leading = _without(loop, [param not in steps for param in loop.params]), loop.kind.leading
        self._variables[rest.body] = {**variables, loop.counter: (first, 1)}
        results = super().loop(rest, [starts[param] for param in rest.params])
        counts += results[:leading]
        finals = dict(zip(rest.params, results[leading:], strict=True))
        finals |= {param: _after(counts[0], *variable) for param, variable in variables.items()}
        for vector in appends:
            finals[vector] = reshape(finals[vector], map_values(finals.__getitem__, vector.type.shape))
        return results[:leading] + [finals[param] for param in loop.params]

    def inline(self, region: Region) -> list[Operand]:
        variables = self._variables.pop(region, {}).items()
        self.replacements |= {x: _after(self.get(region.params[0]), *variable) for x, variable in variables}
        return super().inline(region)

    def emit(self, operation: Operation) -> list[Operand]:
        if not applies(operation, append) or operation not in self._stores:
            return super().emit(operation)
        vector, value, (start,) = self.get((operation.array, operation.value, operation.array.type.shape))
        if not type_of(value).shape:
            return [set_slice(vector, (start,), astype(value, vector.type.dtype))]
        size = sizes.product(type_of(value).shape)
        return [set_slice(vector, (Span(start, size),), reshape(value, (size,)))]

    def _emitted(self, form: Linear) -> Operand:
        return form.substitute({atom: self.get(atom) for atom in form.atoms}).emit()


def _steps(loop: LoopOperation) -> dict[Value, Linear]:
    """What an iteration adds to each carried int, if that is the same every time."""
    pairs = zip(loop.params, loop.updates, strict=True)
    steps = {param: Linear.of(update) - param for param, update in pairs if param.type == INT}
    inside = set(loop.body.defined()) if steps else set()
    return {param: step for param, step in steps.items() if inside.isdisjoint(step.variables)}


def _appends(loop: LoopOperation, steps: dict[Value, Linear]) -> dict[Value, list[Operation]]:
    """The appends to each carried vector that grows evenly, and whose end nothing else sees."""
    chains: dict[Value, list[Operation]] = {}
    for param, version in zip(loop.params, loop.updates, strict=True):
        chain: list[Operation] = []
        while version is not param and (last := made_by(version, append)):
            chain.append(last)
            version = last.array
        if chain and version is param and param.type.shape[0] in steps:
            chains[param] = chain
    uses = users(loop.body) if chains else {}

    def is_only_read(version: Value) -> bool:
        """But for the one use that passes it on."""
        return sum(isinstance(user, Region) or user.kind is not slice_ for user in uses[version]) == 1

    return {
        p: chain for p, chain in chains.items() if all(map(is_only_read, [p, *(a.result for a in chain)]))
    }


def _after(count: Operand, start: Operand, step: Operand) -> Operand:
    return sizes.plus(start, sizes.times(step, count))


def _with_room(vector: Operand, count: Operand, step: Operand) -> Operand:
    # A length that would overflow becomes one that just cannot be allocated.
    count = sizes.smaller(count, sizes.larger(ew.floor_divide(_LONGEST, sizes.larger(step, 1)), 1))
    room = zeros(type_of(vector).with_shape((sizes.times(step, count),)))
    return tape(room) if same(type_of(vector).shape[0], 0) else extend_tape(vector, room)


def _without(loop: LoopOperation, kept: Sequence[bool]) -> LoopOperation:
    """A loop over the same operations that carries only some of the values."""
    rest, body = copy.copy(loop), loop.body
    is_kept = [True] * loop.kind.leading + list(kept)
    params, results = [loop.counter, *compress(loop.params, kept)], list(compress(body.results, is_kept))
    rest.inits, rest.body = tuple(compress(loop.inits, kept)), Region(params, body.operations, results)
    rest.results = list(compress(loop.results, is_kept))
    return rest
