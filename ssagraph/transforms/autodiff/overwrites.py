"""Proves that the writes to an array miss some of its elements, which spares tapes and clearing.

    for i in range(1, n):
        x[i] *= x[i - 1]

No later write reaches `x[i - 1]`, so the array still has that element after the loop. No earlier write has
reached `x[i]`, so the array had that one before the loop. Neither read needs a tape.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from ssagraph.analysis.chains import Chain, Chains
from ssagraph.ir import INT, Operand, Operation, Scope, Value, current_builder, map_values
from ssagraph.ops import sizes
from ssagraph.ops.control import LoopOperation
from ssagraph.ops.definition import Index, IndexedOperation, WriteOperation, applies, bind
from ssagraph.ops.pointwise import PointwiseOperation
from ssagraph.ops.slicing import SliceWrite, are_disjoint, set_slice, slice_

from .nesting import Nesting

# Each read is compared with each write.
_MOST_WRITES = 16


class Overwrites:
    def __init__(self, nesting: Nesting, chains: Chains) -> None:
        self._nesting, self._chains = nesting, chains
        self._order = {operation: position for position, operation in enumerate(nesting.top.walk())}
        # A gradient may be taken at a value that the region goes on to define.
        self._inner_params = [param for param in nesting.top.params if param.operation]
        self._indices: dict[tuple[WriteOperation, LoopOperation, bool], Index] = {}

    def version_for(self, read: Operation) -> Value | None:
        """A version from outside as many loops as can be, which gives the same result as the read's own."""
        if not applies(read, slice_) or (chain := self._chains.of.get(read.array)) is None:
            return None
        if not _is_simple(chain):
            return None
        found = [version for later in (True, False) for version in self._versions(read, chain, later)]
        return min(found, key=lambda x: len(self._loops_around(x)), default=None)

    def origin_under(self, write: WriteOperation) -> Operand:
        """The earliest array that had the elements which it overwrites."""
        chain = self._chains.of.get(write.array)
        if chain is None or not _is_simple(chain) or chain in map(self._chains.of.get, self._inner_params):
            return write.array
        first = chain.last
        while before := self._chains.previous(first):
            first = before
        # A chain starts afresh in a region that takes its array from outside.
        writes, origin, start = list(chain.writes), first, first.operation
        if start in self._order and applies(start, set_slice):
            writes, origin = [start, *writes], start.array
        elif (
            isinstance(start, LoopOperation)
            and self._chains.of.get(start.params[start.finals.index(first)]) is chain
        ):
            origin = start.inits[start.finals.index(first)]
        loops = set(self._loops_around(write.result)) - set(self._loops_around(first))
        for other in writes:
            shared = loops.intersection(self._loops_around(other.result))
            indices = [self._index_in_other_iteration(other, loop, False) for loop in shared]
            indices += [other.index] if self._order[other] < self._order[write] else []
            if not all(are_disjoint(write.index, index) for index in indices):
                return write.array
        return origin

    def _versions(self, read: IndexedOperation, chain: Chain, later: bool) -> Iterator[Value]:
        """Those after, or before, each loop around the read's own version, up to a write in between."""
        loops = self._loops_around(read.array)
        # Loops that read one version throughout, whatever they write.
        deeper = set(self._loops_around(read.result)) - set(loops)
        compared = set()
        for loop in loops:
            writes = [write for write in chain.writes if loop in self._loops_around(write.result)]
            for write in writes:
                if deeper & {*self._loops_around(write.result)}:
                    return
                is_between = write not in compared and self._follows(write, read.array) == later
                if is_between and not are_disjoint(read.index, write.index):
                    return
                if not are_disjoint(read.index, self._index_in_other_iteration(write, loop, later)):
                    return
            compared.update(writes)
            for init, param, final in zip(loop.inits, loop.params, loop.finals, strict=True):
                if self._chains.of.get(param) is self._chains.of.get(final) is chain:
                    yield final if later else init

    def _loops_around(self, value: Value) -> list[LoopOperation]:
        return self._nesting.loops_around(self._nesting.home(value))

    def _follows(self, write: WriteOperation, version: Value) -> bool:
        """Whether it stands after the definition of `version`."""
        source = version.operation
        if source is None:
            return self._order[write] > self._order[self._loops_around(version)[0]]
        around = [level.operation for level in self._nesting.outward(self._nesting.home(write.result))]
        return self._order[write] > self._order[source] and source not in around

    def _index_in_other_iteration(self, write: WriteOperation, loop: LoopOperation, later: bool) -> Index:
        """The index of a write in any later, or earlier, iteration of `loop` than the present one."""
        counts = {inner.counter: inner.counter.limit for inner in self._loops_around(write.result)}

        @cache
        def renamed(x: Value) -> Operand:
            if loop not in self._loops_around(x):
                return x
            if x is loop.counter:
                return sizes.plus(sizes.plus(x, 1), _counter(sizes.INT_MAX)) if later else _counter(x)
            if x in counts:
                return _counter(map_values(renamed, counts[x]))
            if isinstance(x.operation, PointwiseOperation) and x.type == INT:
                return bind(x.operation.kind, *map_values(renamed, x.operation.args))
            return Value(x.type)

        key = write, loop, later
        if key not in self._indices:
            with current_builder().inside(Scope(None)):
                self._indices[key] = map_values(renamed, write.index)
        return self._indices[key]


def _is_simple(chain: Chain) -> bool:
    is_sliced = all(isinstance(write.kind, SliceWrite) for write in chain.writes)
    return is_sliced and len(chain.writes) <= _MOST_WRITES and not chain.group[1:] and not chain.replaced


def _counter(count: Operand) -> Value:
    counter = Value(INT)
    counter.limit = count
    return counter
