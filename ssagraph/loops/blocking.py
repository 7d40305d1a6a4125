"""Cache blocking, for a nest that walks along the rows of one array and down the columns of another.

for i < n:                         for rows < n / 64:
    for j < m:               ->        for columns < m / 16:
        b[i, j] = a[j, i]                  for i < 64:
                                               for j < 16: b[64*rows + i, 16*columns + j] = ...

No order of the two loops suits both arrays. Within a tile, a line of either is used up while it is in cache.
"""

from __future__ import annotations

from ssagraph.ir.nests import Block, Loop, Statement, summarise

from .cloning import Cloner
from .costs import is_short, stride, trips, weighted_accesses
from .distribution import can_restructure
from .interchange import is_free, only_loop
from .machine import Machine
from .tiling import clone_range, strips


def block_for_cache(block: Block, machine: Machine) -> Block:
    result: list[Statement] = []
    for statement in block:
        if isinstance(statement, Loop) and (inner := _inner_loop(statement, machine)):
            if machine.accepts(_pays(statement, inner, machine)) and is_free(statement):
                result += _in_tiles(statement, inner, machine)
                continue
        result.append(statement.map_blocks(lambda nested: block_for_cache(nested, machine)))
    return tuple(result)


def _inner_loop(outer: Loop, machine: Machine) -> Loop | None:
    """If the two make a rectangle, and the values between them can be loaded again for each tile."""
    inner = only_loop(outer)
    if inner is None or inner.proceed or is_short(inner, machine) or not can_restructure(outer):
        return None
    is_rectangle = inner.count.variables.isdisjoint(outer.summary.defines)
    return (
        inner if is_rectangle and summarise(outer.body[:-1]).reads.isdisjoint(inner.summary.writes) else None
    )


def _pays(outer: Loop, inner: Loop, machine: Machine) -> bool:
    """A total along either loop is better left whole, and kept in a register."""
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
        and all(down and across for down, across, x in steps if x.summary.writes)
    )


def _in_tiles(outer: Loop, inner: Loop, machine: Machine) -> Block:
    cloner = Cloner()
    with (
        strips(cloner, outer.count, 4 * machine.tile) as (top, height),
        strips(cloner, inner.count, machine.tile) as columns,
        cloner.loop(height, outer.counter.name) as row,
    ):
        cloner.values[outer.counter] = top + row
        cloner.clone(outer.body[:-1])
        clone_range(cloner, inner, *columns)
    return cloner.finish()
