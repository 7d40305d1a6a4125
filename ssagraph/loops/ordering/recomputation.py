"""Fusion by recomputation: a cheap temporary that would leave the cache is computed where it is read.

t: f64[n]
for i < n: t[i] = 2 * x[i]                  ->    for i < n - 1: y[i] = 2 * x[i] + 2 * x[i + 1]
for i < n - 1: y[i] = t[i] + t[i + 1]

In a time loop, tiles keep the temporary in the cache at less cost.
"""

from __future__ import annotations

from ssagraph.analysis.nests.dependence import accesses
from ssagraph.analysis.nests.footprints import sole_buffers
from ssagraph.analysis.nests.structure import PerfectNest
from ssagraph.ir.nests import (
    Allocate,
    Block,
    Buffer,
    Compute,
    If,
    Index,
    Load,
    Loop,
    Statement,
    Store,
    cell,
    summarise,
    walk,
)
from ssagraph.loops.building.builder import Place
from ssagraph.loops.building.cloning import Cloner
from ssagraph.loops.building.dead_code import remove_dead_code
from ssagraph.loops.costs import price, weighted_accesses
from ssagraph.loops.machine import Machine

# The simple operations that it takes to send an element to memory and fetch it back.
_ROUND_TRIP = 80


def recompute(block: Block, machine: Machine) -> Block:
    for buffer in [x.buffer for x in block if isinstance(x, Allocate) and x.buffer.shape]:
        if machine.accepts(buffer.size.typical * buffer.dtype.itemsize >= machine.shared_cache_bytes):
            block = _without_loads(buffer, block, machine) or block
    return block


def _without_loads(buffer: Buffer, block: Block, machine: Machine) -> Block | None:
    """The block with the elements computed where they are read. Their stores are left as dead code."""
    storage = buffer.storage
    users = [x for x in block if storage in x.summary.touches and not isinstance(x, Allocate)]
    loops = [x for x in users if isinstance(x, Loop)]
    if loops != users or len(loops) < 2 or (nest := _definition(loops[0], buffer)) is None:
        return None
    readers, start, stop = tuple(loops[1:]), block.index(loops[0]) + 1, block.index(loops[-1]) + 1
    if not (
        sole_buffers(readers, {storage}) == {storage: buffer}
        and summarise(block[start:stop]).writes.isdisjoint(summarise(nest.body).touches)
        and machine.accepts(_pays(nest, buffer, readers, machine))
    ):
        return None
    return tuple(y for x in block for y in (_Recomputation(nest, buffer).of(x) if x in readers else (x,)))


def _definition(producer: Loop, buffer: Buffer) -> PerfectNest | None:
    """The part of a nest that sets the buffer, if each iteration sets one element and touches no other."""
    loops, whole = PerfectNest.of(producer, len(buffer.shape))
    if producer.proceed or tuple(loop.count for loop in loops) != buffer.shape:
        return None
    own, place = {buffer.storage}, (buffer, tuple(loop.counter.index for loop in loops))
    rest = [x for x in whole if x.summary.writes & (producer.summary.writes - own)]
    body = remove_dead_code(tuple(x for x in whole if x not in rest), own)
    first, others = next((x for x in body if buffer.storage in x.summary.touches), None), summarise(rest)
    is_definition = (
        summarise(body).kinds <= {Allocate, Compute, If, Load, Store}
        and not any(x.summary.touches & others.writes or x.summary.uses & others.defines for x in body)
        and isinstance(first, Store)
        and not first.combine
        and all((x.buffer, x.subscripts) == place for x in accesses(body, own))
    )
    return PerfectNest(loops, body) if is_definition else None


def _pays(nest: PerfectNest, buffer: Buffer, readers: Block, machine: Machine) -> bool:
    loads = [weight for x, weight in weighted_accesses(readers) if x.buffer == buffer]
    values = [x for x in walk(nest.body) if not (isinstance(x, Compute) and x.result.dtype.kind == "b")]
    each, sources = sum(map(price, values)), summarise(nest.body).reads - {buffer.storage}
    return (
        sum(loads) * each <= _ROUND_TRIP * buffer.size.typical
        and len(loads) * each + summarise(readers).size <= machine.largest_body
        # No reader may bring in more arrays than it did.
        and (len(readers) == 1 or all(len(sources - x.summary.reads) <= 1 for x in readers))
    )


class _Recomputation(Cloner):
    def __init__(self, nest: PerfectNest, buffer: Buffer) -> None:
        super().__init__()
        self._nest, self._buffer, self._element = nest, buffer, cell(buffer.dtype)

    def of(self, reader: Statement) -> Block:
        super().statement(reader)
        return self.finish()

    def statement(self, old: Statement) -> None:
        if (
            not (isinstance(old, Load) and old.buffer == self._buffer)
            or old.result in self._nest.loops[0].summary.defines
        ):
            return super().statement(old)
        counters = (loop.counter for loop in self._nest.loops)
        self.values.update(zip(counters, self.indices(old.subscripts), strict=True))
        self._element = self.allocate(cell(self._buffer.dtype))
        self.clone(self._nest.body)
        self.values[old.result] = self.load(self._element)
        return None

    def place(self, buffer: Buffer, subscripts: tuple[Index, ...]) -> Place:
        return (self._element, ()) if buffer == self._buffer else super().place(buffer, subscripts)
