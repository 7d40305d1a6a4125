"""Chooses between writing an array in place and writing a new one, whichever takes a single pass.

    for(n, [u]) (i, u) { yield add(u, v) }

becomes

    for(n, [u]) (i, u) { yield overwrite(u, [0:+m], add(u, v)) }

`u = u + f(v)` in a loop may overwrite `u`. A stencil `u[1:-1] = u[2:] - u[:-2]` may not, and would go
through a temporary and back; it writes a second buffer instead, and the loop swaps the two.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping

from ssagraph.analysis.chains import Chains
from ssagraph.analysis.costs import bound, volume
from ssagraph.analysis.ownership import arrays_in
from ssagraph.analysis.windows import SMALLEST, covers
from ssagraph.ir import Operand, Operation, Program, Region, Value
from ssagraph.ops.control import LoopOperation
from ssagraph.ops.definition import Op, applies, made_by
from ssagraph.ops.planning import copy, empty, overwrite
from ssagraph.ops.pointwise import Cast, Pointwise
from ssagraph.ops.shapes import broadcast
from ssagraph.ops.slicing import Index, add_slice, are_disjoint, set_slice, slice_, whole

# A second buffer costs an argument one copy on the way in and one on the way out.
_FEWEST_STEPS = 4


def place_writes(program: Program, written: Mapping[int, int]) -> None:
    """In place. `written` maps each parameter that the program may overwrite to its final value."""
    body = program.body
    loops = [op for op in body.walk() if isinstance(op, LoopOperation)]
    for loop in loops:
        if loop.proceed is not None or bound(loop.head) >= _FEWEST_STEPS:
            _Body(loop.body).copy_for_stencils()
    chains = Chains(body)
    for loop in loops:
        _Body(loop.body).overwrite(zip(loop.params, loop.updates, strict=True), chains)
    if written:
        pairs = [(body.params[param], body.results[result]) for param, result in written.items()]
        _Body(body).overwrite(pairs, Chains(body))


class _Body:
    def __init__(self, region: Region) -> None:
        self._region = region
        self._times = {operation: time for time, operation in enumerate(region.operations)}
        # When each array is last read, itself or through a view.
        self._last_read: defaultdict[Value, float] = defaultdict(int)
        self._last_read.update(dict.fromkeys(arrays_in(region.results), len(self._times)))
        for operation, time in reversed(self._times.items()):
            until = max(time, self._last_read[operation.result]) if operation.kind.is_view else time
            for x in arrays_in(operation.inputs):
                self._last_read[x] = max(self._last_read[x], until)

    def copy_for_stencils(self) -> None:
        for operation, time in self._times.items():
            if applies(operation, set_slice, add_slice) and covers(x := operation.array, operation.index):
                if self._last_read[x] > time or self._reads_elsewhere(operation.value, x, operation.index):
                    operation.array = self._insert(operation, copy, x)

    def overwrite(self, pairs: Iterable[tuple[Value, Operand]], chains: Chains) -> None:
        """For each pair, let the second array be computed into the memory of the first."""
        for old, new in pairs:
            if volume(old.type.shape) < SMALLEST or not isinstance(new, Value) or new.type != old.type:
                continue
            while (before := chains.previous(new)) is not None:
                new = before
            operation = new.operation
            if operation not in self._times or not isinstance(operation.kind, (Pointwise, Cast)):
                continue
            versions = [
                x for x in self._region.defined() if old in chains.of and chains.of.get(x) is chains.of[old]
            ]
            target, index = [old, *versions][-1], whole(old.type.shape)
            time = self._times[operation]
            is_ready = target.operation is None or self._times[target.operation] < time
            if is_ready and self._last_read[target] <= time and not self._reads_elsewhere(new, target, index):
                value = self._insert(operation, operation.kind, *operation.args, **operation.attrs)
                operation.mutate(overwrite, (target, index, value), {})

    def _insert(self, before: Operation, kind: Op, *args: Operand, **attrs: object) -> Value:
        operation = Operation(kind, args, attrs, before.location)
        self._region.operations.insert(self._region.operations.index(before), operation)
        self._times = {**self._times, operation: self._times[before]}
        return operation.result

    def _reads_elsewhere(self, value: Operand, x: Value, index: Index) -> bool:
        """Whether an element of `value` is computed from another of `x` than the one that it replaces."""
        seen: set[tuple[Value, bool]] = set()
        pending = [(source, True) for source in arrays_in(value)]
        while pending:
            source, is_in_step = entry = pending.pop()
            if source is x and not (is_in_step and index == whole(x.type.shape)):
                return True
            operation = source.operation
            if entry in seen or source is x or operation not in self._times:
                continue
            seen.add(entry)
            if (read := made_by(source, slice_)) and read.array is x:
                if (is_in_step and read.index == index) or are_disjoint(read.index, index):
                    continue
            if operation.kind.is_view or operation.kind.is_by_element or _assembles(operation):
                stays = is_in_step and isinstance(operation.kind, (Pointwise, Cast))
                pending += [(operand, stays) for operand in arrays_in(operation.args)]
        return False


def _assembles(operation: Operation) -> bool:
    """Whether it writes a part of a new array, as in `np.roll`, which fusion may never store."""
    while applies(operation, set_slice, add_slice, overwrite) and operation.array.operation:
        operation = operation.array.operation
    return operation.kind in (broadcast, empty)
