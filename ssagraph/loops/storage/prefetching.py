"""Prefetching: a loop in lanes asks early for the memory of an array that is too large for the cache.

for t < steps:                         for t < steps:
    for i < 64 in 8 lanes:       ->        for i < 64 in 8 lanes:
        g[i] *= tape[-t + 9999, i]             g[i] *= tape[-t + 9999, i], fetching -512 ahead

The processor's own prefetcher does not run far enough ahead of a loop that also has other work to do, and
cannot tell which rows of a table the loop will look up.
"""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import replace
from functools import partial

from ssagraph.analysis.nests.bounds import is_in_bounds
from ssagraph.analysis.nests.lanes import LONGEST_GAP, Varying
from ssagraph.ir.nests import ZERO, Block, Buffer, Check, Compute, Index, Load, Loop, Statement, Store, Var
from ssagraph.loops.building.cloning import Cloner
from ssagraph.loops.costs import price, trips
from ssagraph.loops.machine import Machine

# A loop must be so many times longer than the lead, since it fetches in vain at its end.
_LONGER = 4
# Subscripts are worked out twice only if the whole body takes so many times as long.
_REPAID = 12
# While other arrays stream by, a table keeps only one part in so many of the cache.
_SHARE = 8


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
            inside = varying
            if isinstance(x, Loop) and x.lanes > 1:
                x = _with_rows_fetched(x, machine)
                inside = Varying(x)
            result.append(x.map_blocks(partial(prefetch, machine=machine, around=loops, varying=inside)))
    return tuple(result)


def _leaders(block: Block, varying: Varying, machine: Machine) -> set[Statement]:
    """Of the accesses that follow one another through a large array, as a stencil's do, the foremost."""
    found = [x for x in block if isinstance(x, (Load, Store))]
    direct = list(filter(varying.is_affine, found))
    if direct == found:
        large = [x for x in direct if _comes_from_afar(x.buffer, machine)]
    else:
        # Gathers and scatters take so many instructions that the processor does not see the next iteration.
        large = [x for x in direct if x.buffer.size.variables or _bytes(x.buffer) >= machine.cache_bytes]
    large.sort(key=lambda x: [subscript.offset for subscript in x.subscripts])
    streams = {(x.buffer, *map(_track, x.subscripts)): x for x in large}
    return set(streams.values()) if machine.accepts(len(streams) <= 2 * machine.streams) else set()


def _comes_from_afar(buffer: Buffer, machine: Machine) -> bool:
    """Tiles and threads may keep their parts of a smaller array in the cache, but never those of a tape."""
    return _bytes(buffer) >= (
        2 * machine.cache_bytes if buffer.storage.is_tape else machine.shared_cache_bytes
    )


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


def _with_rows_fetched(loop: Loop, machine: Machine) -> Loop:
    """A long body also works out the subscripts that its next vector will look up."""
    _, stop, body = loop.interior or (ZERO, loop.count, loop.body)
    varying = Varying(loop)
    rows: dict[tuple[Buffer, Index], Load | Store] = {}
    for x in body:
        if isinstance(x, (Load, Store)) and not (varying.is_affine(x) or x.buffer.storage in varying.own):
            if x.buffer.size.variables or _bytes(x.buffer) >= machine.cache_bytes // _SHARE:
                offset = x.buffer.offset(x.subscripts)
                rows.setdefault((x.buffer, offset - offset.offset), x)
    early = _early_slice(loop, body, {var for _, offset in rows for var in offset.variables}, varying)
    if not (early and machine.accepts(_REPAID * sum(map(price, early)) <= sum(map(price, body)))):
        return loop
    cloner = Cloner()
    cloner.values[loop.counter] = cloner.integer("minimum", loop.counter.index + loop.granule, stop - 1)
    cloner.clone(early)
    fetching: dict[Statement, Statement] = {
        x: replace(x, ahead=cloner.index(offset) - offset) for (_, offset), x in rows.items()
    }
    body = (*cloner.finish(), *(fetching.get(x, x) for x in body))
    return (
        replace(loop, interior=loop.interior._replace(body=body))
        if loop.interior
        else replace(loop, body=body)
    )


def _early_slice(loop: Loop, body: Block, needed: set[Var], varying: Varying) -> Block:
    """The statements that work out some variables, if they are safe to run ahead of their iteration."""
    found: list[Statement] = []
    for x in reversed(body):
        if needed.isdisjoint(x.summary.defines):
            continue
        is_safe = isinstance(x, Compute) or (
            isinstance(x, Load)
            and varying.is_affine(x)
            and x.buffer.storage not in loop.summary.writes | varying.own
            and (Check not in loop.summary.kinds or is_in_bounds(x.buffer, x.subscripts))
        )
        if not is_safe:
            return ()
        needed = needed | x.summary.uses
        found.append(x)
    return tuple(found[::-1])
