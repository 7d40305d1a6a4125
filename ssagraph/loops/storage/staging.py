"""Staging: where each lane goes through its own row many times, it works on a private copy.

for i < n in 8 lanes:                      for i < n in 8 lanes:
    for j < m: s[] += a[i, j]       ->         row: f64[m]
    for j < m: t[] += a[i, j]                  for j < m: row[j] = a[i, j]
                                               for j < m: s[] += row[j]
                                               for j < m: t[] += row[j]

An element of a private buffer is a whole vector, so only the copying goes lane by lane.
"""

from __future__ import annotations

from dataclasses import replace

from ssagraph.analysis.nests.bounds import at_most, highest, is_in_bounds
from ssagraph.analysis.nests.footprints import grows_no_faster, sole_buffers
from ssagraph.analysis.nests.lanes import LONGEST_GAP, Varying
from ssagraph.ir.nests import Allocate, Block, Buffer, Index, Load, Loop, Storage, Store, variables_in
from ssagraph.loops.building.builder import Builder
from ssagraph.loops.building.cloning import moved
from ssagraph.loops.building.walks import outermost_first
from ssagraph.loops.costs import weighted_accesses, work
from ssagraph.loops.machine import Machine

# So many accesses must be spared for each that the copying makes.
_REUSE = 1.75


def stage_rows(block: Block, machine: Machine) -> Block:
    return outermost_first(block, lambda loop: (_staged(loop, machine),) if loop.lanes > 1 else None)


def _staged(loop: Loop, machine: Machine) -> Loop:
    if not any(isinstance(x, Loop) for x in loop.body):
        return loop
    before, after, body = Builder(), Builder(), loop.body
    varying, everything = Varying(loop), list(weighted_accesses(loop.body))
    for storage, buffer in sole_buffers(loop.body, loop.summary.touches).items():
        found = {x: weight for x, weight in everything if x.buffer.storage is storage}
        if (row := _row(loop, buffer, list(found))) is None:
            continue
        is_read, is_written = not _starts_anew(loop.body, buffer), storage in loop.summary.writes
        if not machine.accepts(_pays(loop, varying, found, is_read + is_written, machine)):
            continue
        copy = before.allocate(Buffer(Storage("row"), buffer.dtype, buffer.shape[-1:]))
        if is_read:
            with before.nest(copy.shape) as column:
                before.store(copy, column, before.load(buffer, row + column))
        if is_written:
            with after.nest(copy.shape) as column:
                after.store(buffer, row + column, after.load(copy, column))
        body = moved(body, {(buffer, x.subscripts): (copy, x.subscripts[-1:]) for x in found})
    return loop if body is loop.body else replace(loop, body=(*before.finish(), *body, *after.finish()))


def _row(loop: Loop, buffer: Buffer, found: list[Load | Store]) -> tuple[Index, ...] | None:
    """The subscripts of the one row that an iteration touches, if no other iteration does."""
    rows = {x.subscripts[:-1] for x in found}
    if len(rows) != 1 or (buffer.storage.is_visible and buffer.storage in loop.summary.writes):
        return None
    (row,) = rows
    is_own = (
        variables_in((*row, *buffer.shape)) & loop.summary.defines == {loop.counter}
        and loop.counter not in buffer.size.variables
        and any(x.slope(loop.counter).constant for x in row)
    )
    return row if is_own and is_in_bounds(buffer.without_axis(len(row)), row) else None


def _starts_anew(block: Block, buffer: Buffer) -> bool:
    """Whether the first thing that the block does to the row is to set all of it."""
    first = next(x for x in block if buffer.storage in x.summary.touches)
    if not isinstance(first, Loop) or first.proceed or first.count != buffer.shape[-1]:
        return False
    own = [x for x in first.body if buffer.storage in x.summary.touches]
    is_set = isinstance(own[0], Store) and not own[0].combine
    return is_set and all(
        isinstance(x, (Load, Store)) and x.subscripts[-1] == first.counter.index for x in own
    )


def _pays(
    loop: Loop, varying: Varying, found: dict[Load | Store, float], passes: int, machine: Machine
) -> bool:
    first = next(iter(found))
    length, step = first.buffer.shape[-1], varying.stride(first)
    spared = sum(weight * (2 if isinstance(x, Store) and x.combine else 1) for x, weight in found.items())
    # A few long rows must not take as much memory as a row for every lane, unless they do already.
    is_bounded = highest(length) * loop.granule <= machine.largest_private or any(
        isinstance(x, Allocate) and at_most(length, x.buffer.size) for x in loop.body
    )
    return (
        (step is None or abs(step) > LONGEST_GAP)
        and not any(varying.holds(x.subscripts[-1]) for x in found)
        and spared >= _REUSE * passes * length.typical
        and is_bounded
        and grows_no_faster(length, work(loop.body))
    )
