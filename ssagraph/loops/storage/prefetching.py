"""Prefetching: a loop in lanes asks early for the memory of an array that is too large for the cache.

for t < steps:                         for t < steps:
    for i < 64 in 8 lanes:       ->        for i < 64 in 8 lanes:
        g[i] *= tape[-t + 9999, i]             g[i] *= tape[-t + 9999, i], fetching -512 ahead

The processor's own prefetcher does not run far enough ahead of a loop that also has other work to do.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import replace
from functools import partial

from ssagraph.analysis.nests.lanes import LONGEST_GAP, Varying
from ssagraph.ir.nests import ZERO, Block, Buffer, Index, Load, Loop, Statement, Store
from ssagraph.loops.costs import trips
from ssagraph.loops.machine import Machine

# A loop must be so many times longer than the lead, since it fetches in vain at its end.
_LONGER = 4


def prefetch(
    block: Block, machine: Machine, around: tuple[Loop, ...] = (), varying: Varying | None = None
) -> Block:
    """The loops `around` the block come innermost first. `varying` is that of the one in lanes."""
    leaders = _leaders(block, varying, machine) if varying else set()
    result: list[Statement] = []
    for x in block:
        if isinstance(x, (Load, Store)) and x in leaders:
            result.append(replace(x, ahead=_lead(x, around, machine)))
        else:
            loops = (x, *around) if isinstance(x, Loop) else around
            inside = Varying(x) if isinstance(x, Loop) and x.lanes > 1 else varying
            result.append(x.map_blocks(partial(prefetch, machine=machine, around=loops, varying=inside)))
    return tuple(result)


def _leaders(block: Block, varying: Varying, machine: Machine) -> set[Statement]:
    """Of the accesses that follow one another through a large array, as a stencil's do, the foremost."""
    found = [x for x in block if isinstance(x, (Load, Store))]
    direct = list(filter(varying.is_affine, found))
    if direct == found:
        large = [x for x in direct if _bytes(x.buffer) >= machine.shared_cache_bytes]
    else:
        # Gathers and scatters take so many instructions that the processor does not see the next iteration.
        large = [x for x in direct if x.buffer.size.variables or _bytes(x.buffer) >= machine.cache_bytes]
    large.sort(key=lambda x: [subscript.offset for subscript in x.subscripts])
    streams = {(x.buffer, *map(_track, x.subscripts)): x for x in large}
    return set(streams.values()) if machine.accepts(len(streams) <= 2 * machine.streams) else set()


def _bytes(buffer: Buffer) -> float:
    return buffer.size.typical * buffer.dtype.itemsize


def _track(subscript: Index) -> Hashable:
    """Equal for two subscripts that take the same values, one after the other."""
    newest = max(subscript.variables, key=lambda var: var.serial, default=None)
    step = newest and subscript.slope(newest).constant
    return (subscript - subscript.offset, subscript.offset % step) if step else subscript


def _lead(access: Load | Store, around: tuple[Loop, ...], machine: Machine) -> Index:
    """How many elements further on it will be, some iterations later in the innermost loop that is long."""
    offset, lanes = access.buffer.offset(access.subscripts), next(x for x in around if x.lanes > 1)
    if not 0 < (stride := abs(offset.slope(lanes.counter).constant or 0)) <= LONGEST_GAP:
        return ZERO
    lead, touched = ZERO, float(lanes.granule * stride * access.buffer.dtype.itemsize)
    for loop in around:
        if loop.counter in offset.variables:
            lead = offset.slope(loop.counter) * (math.ceil(machine.lead_bytes / touched) * loop.granule)
            touched *= max(trips(loop) / loop.granule, 1)
            if touched >= _LONGER * machine.lead_bytes:
                break
    return lead
