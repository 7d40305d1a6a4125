"""Takes costly functions out of a recurrence that they are not part of, so that they can run in lanes.

for t < n:                         for strip < n / 256:
    h[] = a * h[] + x[t]     ->        for t < 256: h[] = kept[t] = a * h[] + x[256*strip + t]
    s[] += log(h[])                    for t < 256: s[] += log(kept[t])
"""

from __future__ import annotations

from ssagraph.analysis.nests.dependence import Freedom, freedom
from ssagraph.analysis.nests.structure import can_restructure, is_reorderable
from ssagraph.ir.nests import Block, Loop, Statement, walk
from ssagraph.loops.building.cloning import cloned
from ssagraph.loops.building.strips import strip_mine
from ssagraph.loops.building.walks import in_last_loop, outermost_first
from ssagraph.loops.costs import is_short, price, trips
from ssagraph.loops.machine import Machine
from ssagraph.ops.definition import DIVISION

from .contraction import contract
from .distribution import isolate
from .fusion import fuse
from .unrolling import unroll


def isolate_recurrences(block: Block, machine: Machine) -> Block:
    return outermost_first(block, lambda loop: _visit(loop, machine))


def _visit(loop: Loop, machine: Machine) -> Block | None:
    if not any(price(x) > DIVISION for x in walk(loop.body)):
        return (loop,)
    if all(is_short(x, machine) for x in loop.body):
        return _isolated(loop, machine)
    return (loop,) if machine.accepts(_may_take_lanes(loop, machine)) else None


def _may_take_lanes(loop: Loop, machine: Machine) -> bool:
    return trips(loop) >= machine.short_loop and can_restructure(loop) and is_reorderable(loop)


def _isolated(loop: Loop, machine: Machine) -> Block:
    if not (machine.accepts(trips(loop) >= machine.long_loop) and can_restructure(loop)):
        return (loop,)
    if freedom(loop) > Freedom.SEQUENTIAL:
        return (loop,)
    freed: list[Statement] = []

    def cut(strip: Loop) -> Block:
        parts = isolate(strip, machine)
        freed.extend(x for x in parts if isinstance(x, Loop) and is_reorderable(x))
        # What is freed may now run in lanes.
        return unroll(cloned(contract(fuse(parts, machine))), machine)

    strips = in_last_loop(strip_mine(loop, machine.strip), cut)
    return strips if machine.accepts(any(price(x) > DIVISION for x in walk(freed))) else (loop,)
