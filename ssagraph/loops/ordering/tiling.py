"""Tiling: runs a nest a few rows at a time, so that what the rows share stays close at hand.

For registers, where several rows are added to one:

for k < m:                        for b < m / 8:
    for j < n:              ->        for j < n:
        y[j] += a[k, j]                   for k < 8: y[j] += a[8*b + k, j]

For the cache, where no order of the two loops suits both arrays:

for i < n:                        for rows < n / 64:
    for j < m:              ->        for columns < m / 16:
        b[i, j] = a[j, i]                 for i < 64:
                                              for j < 16: b[64*rows + i, 16*columns + j] = ...
"""

from __future__ import annotations

from ssagraph.analysis.nests.bounds import highest
from ssagraph.analysis.nests.dependence import Freedom, freedom
from ssagraph.analysis.nests.structure import (
    can_reload,
    can_restructure,
    is_rectangular,
    is_reorderable,
    only_loop,
)
from ssagraph.ir.nests import Block, Loop, Store
from ssagraph.loops.building.cloning import Cloner
from ssagraph.loops.building.strips import strip_mine, strips
from ssagraph.loops.building.walks import in_last_loop, innermost_first, outermost_first
from ssagraph.loops.costs import is_short, stride, trips, weighted_accesses
from ssagraph.loops.machine import Machine

from .interchange import interchange


def tile_for_registers(block: Block, machine: Machine) -> Block:
    return innermost_first(block, lambda loop: _register_tiles(loop, machine))


def _register_tiles(outer: Loop, machine: Machine) -> Block | None:
    inner = only_loop(outer)
    if inner is None or is_short(inner, machine) or outer.proceed:
        return None
    strides = [
        (x, stride(x, outer.counter), stride(x, inner.counter)) for x, _ in weighted_accesses(inner.body)
    ]
    is_reused = any(isinstance(x, Store) and not down and abs(across) == 1 for x, down, across in strides)
    if not (machine.accepts(is_reused) and freedom(inner) is Freedom.INDEPENDENT):
        return None
    swapped = interchange(outer)
    is_streaming = any(down and across for _, down, across in strides)
    if swapped != (outer,) and machine.accepts(is_streaming and highest(outer.count) > 2 * machine.streams):
        return in_last_loop(strip_mine(outer, machine.streams), interchange)
    return swapped


def tile_for_cache(block: Block, machine: Machine) -> Block:
    return outermost_first(block, lambda loop: _cache_tiles(loop, machine))


def _cache_tiles(outer: Loop, machine: Machine) -> Block | None:
    inner, values = only_loop(outer), outer.body[:-1]
    if not (
        inner
        and is_rectangular(outer, inner)
        and machine.accepts(not is_short(inner, machine) and _crosses_grain(outer, inner, machine))
        and can_restructure(outer)
        and is_reorderable(outer)
        and can_reload(values, inner, outer.summary.defines)
    ):
        return None
    cloner = Cloner()
    with (
        strips(cloner, outer.count, 4 * machine.tile) as (top, height),
        strips(cloner, inner.count, machine.tile) as columns,
        cloner.loop(height, outer.counter.name) as row,
    ):
        cloner.values[outer.counter] = top + row
        cloner.clone(values)
        cloner.clone_range(inner, *columns)
    return cloner.finish()


def _crosses_grain(outer: Loop, inner: Loop, machine: Machine) -> bool:
    """Whether a large nest walks along one array and down another."""
    steps = [
        (abs(stride(x, outer.counter)), abs(stride(x, inner.counter)), x)
        for x, _ in weighted_accesses(inner.body)
    ]
    size = max(
        (x.buffer.dtype.itemsize for down, across, x in steps if down == 1 and across >= machine.tile),
        default=0,
    )
    return (
        trips(outer) * trips(inner) * size > 2 * machine.cache_bytes
        and min(trips(outer), trips(inner)) >= 8 * machine.tile
        and all(is_short(x, machine) for x in inner.body)
        # A total along either loop is better left whole, and kept in a register.
        and all(down and across for down, across, x in steps if x.summary.writes)
    )
