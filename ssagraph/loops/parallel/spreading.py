"""Gives each lane its own partial sums of a small array to which all the lanes add.

for i < n in 8 lanes:                    partial: f64[m, 8], all zero
    for k < m: g[k] += a[k, i]    ->     for i < n in 8 lanes:
                                             for k < m: partial[k, i % 8] += a[k, i]
                                         for k < m: g[k] += the sum of partial[k, :]

The lanes of a vector are then added up once for each element, and no longer for each term.
"""

from __future__ import annotations

from ssagraph.analysis.nests.bounds import highest
from ssagraph.analysis.nests.footprints import sole_buffers
from ssagraph.analysis.nests.lanes import Varying
from ssagraph.ir.nests import BOOL, Block, Buffer, Index, Loop, Order, Storage, Store, cell, walk
from ssagraph.loops.building.arithmetic import identity
from ssagraph.loops.building.builder import Builder
from ssagraph.loops.building.cloning import moved
from ssagraph.loops.building.walks import outermost_first
from ssagraph.loops.costs import trips, weighted_accesses
from ssagraph.loops.machine import Machine

# So many vectors of terms for each element repay clearing its partial sums and adding them up.
_REUSE = 8


def spread_sums(block: Block, machine: Machine) -> Block:
    return outermost_first(block, lambda loop: _spread(loop, machine) if loop.lanes > 1 else None)


def _spread(loop: Loop, machine: Machine) -> Block:
    before, after = Builder(), Builder()
    for total in _totals(loop, machine):
        buffer = total.buffer
        width = Index.of(min(loop.lanes, max(machine.vector_bytes // buffer.dtype.itemsize, 2)))
        partial = before.allocate(Buffer(Storage("partial"), buffer.dtype, (buffer.size, width)))
        like = Loop(loop.counter, width, (), lanes=width.offset)
        with before.loop(buffer.size) as element, before.loop(width, like=like) as lane:
            before.store(partial, (element, lane), identity(total))
        with after.loop(buffer.size) as element:
            after.store(own := after.allocate(cell(buffer.dtype)), (), identity(total))
            with after.loop(width, like=like) as lane:
                after.accumulate(own, (), "add", after.load(partial, (element, lane)), Order.ANY)
            term, flat = after.load(own), buffer._replace(shape=(buffer.size,))
            # An element that the loop left alone may be another thread's.
            with after.when(after.compute("not_equal", term, identity(total), dtype=BOOL)):
                after.accumulate(flat, (element,), "add", term, total.order)
        loop = _redirected(loop, buffer, partial)
    return *before.finish(), loop, *after.finish()


def _redirected(loop: Loop, buffer: Buffer, partial: Buffer) -> Loop:
    def change(body: Block) -> Block:
        builder = Builder()
        lane = builder.integer("remainder", loop.counter.index, partial.shape[1])
        found = (x.subscripts for x in walk(body) if isinstance(x, Store) and x.buffer == buffer)
        return *builder.finish(), *moved(
            body, {(buffer, x): (partial, (buffer.offset(x), lane)) for x in found}
        )

    return loop.map_blocks(change)


def _totals(loop: Loop, machine: Machine) -> list[Store]:
    """An addition to each array that gains. The loop does nothing else to those."""
    if not any(isinstance(x, Loop) for x in loop.body):
        return []
    varying, everything, totals = Varying(loop), list(weighted_accesses(loop.body)), []
    for storage, buffer in sole_buffers((loop,), loop.summary.writes).items():
        found = {x: weight for x, weight in everything if x.buffer.storage is storage}
        sums = [x for x in found if isinstance(x, Store) and x.reduction == "add" and varying.stride(x) == 0]
        if not sums or len(sums) < len(found) or storage.is_visible or buffer.dtype.kind != "f":
            continue
        vectors = sum(found.values()) * trips(loop) / loop.granule
        is_cached = highest(buffer.size) * machine.vector_bytes <= machine.cache_bytes
        pays = is_cached and vectors >= _REUSE * buffer.size.typical
        if buffer.size.variables.isdisjoint(loop.summary.defines) and machine.accepts(pays):
            totals.append(sums[0])
    return totals
