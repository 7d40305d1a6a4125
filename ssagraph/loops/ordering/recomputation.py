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
from ssagraph.loops.costs import price, weighted_accesses
from ssagraph.loops.machine import Machine

# The simple operations that it takes to send an element to memory and fetch it back.
_ROUND_TRIP = 80


def recompute(block: Block, machine: Machine) -> Block:
    temporaries = {x.buffer.storage: x.buffer for x in block if isinstance(x, Allocate) and x.buffer.shape}
    result = list(block)
    for position in range(len(result)):
        producer, later = result[position], result[position + 1 :]
        writes = producer.summary.writes
        if not (isinstance(producer, Loop) and len(writes) == 1 and writes <= temporaries.keys()):
            continue
        buffer = temporaries[next(iter(writes))]
        is_large = buffer.size.typical * buffer.dtype.itemsize >= machine.shared_cache_bytes
        if not (machine.accepts(is_large) and (nest := _definition(producer, buffer))):
            continue
        readers = tuple(x for x in later if buffer.storage in x.summary.touches)
        until = later.index(readers[-1]) + 1 if readers else 0
        if (
            sole_buffers(readers, writes) == {buffer.storage: buffer}
            and summarise(later[:until]).writes.isdisjoint(producer.summary.touches)
            and all(isinstance(x, Loop) for x in readers)
            and machine.accepts(_pays(nest, buffer, readers, machine))
        ):
            # The producer is left for the removal of dead code.
            result[position + 1 :] = [
                y for x in later for y in (_Recomputation(nest, buffer).of(x) if x in readers else (x,))
            ]
    return tuple(result)


def _definition(producer: Loop, buffer: Buffer) -> PerfectNest | None:
    """The nest, if it has one iteration for each element, which sets that element and touches no other."""
    nest = PerfectNest.of(producer, len(buffer.shape))
    place = buffer, tuple(loop.counter.index for loop in nest.loops)
    first = next((x for x in nest.body if buffer.storage in x.summary.touches), None)
    is_definition = (
        tuple(loop.count for loop in nest.loops) == buffer.shape
        and not producer.proceed
        and summarise(nest.body).kinds <= {Allocate, Compute, If, Load, Store}
        and isinstance(first, Store)
        and not first.combine
        and all((x.buffer, x.subscripts) == place for x in accesses(nest.body, {buffer.storage}))
    )
    return nest if is_definition else None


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
