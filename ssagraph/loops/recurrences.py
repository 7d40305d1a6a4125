"""Takes costly functions out of a recurrence that they are not part of, so that they can run in lanes.

for t < n:                         for strip < n / 256:
    h[] = a * h[] + x[t]     ->        for t < 256: h[] = kept[t] = a * h[] + x[256*strip + t]
    s[] += log(h[])                    for t < 256: s[] += log(kept[t])
"""

from __future__ import annotations

from ssagraph.analysis.dependence import Freedom, freedom
from ssagraph.ir.nests import Block, Loop, Statement, walk

from .cloning import cloned
from .contraction import contract
from .costs import DIVISION, is_short, price, trips
from .distribution import STRIP, can_restructure, distribute
from .fusion import fuse
from .interchange import is_free
from .machine import Machine
from .tiling import strip_mine


def isolate_recurrences(block: Block, machine: Machine) -> Block:
    result: list[Statement] = []
    for statement in block:
        if not any(price(x) > DIVISION for x in walk([statement])):
            result.append(statement)
        elif isinstance(statement, Loop) and all(is_short(x, machine) for x in statement.body):
            result += _isolated(statement, machine)
        elif isinstance(statement, Loop) and machine.accepts(_may_take_lanes(statement, machine)):
            result.append(statement)
        else:
            result.append(statement.map_blocks(lambda nested: isolate_recurrences(nested, machine)))
    return tuple(result)


def _may_take_lanes(loop: Loop, machine: Machine) -> bool:
    return trips(loop) >= machine.streams / 2 and can_restructure(loop) and is_free(loop)


def _isolated(loop: Loop, machine: Machine) -> Block:
    if not (machine.accepts(trips(loop) >= 2 * machine.streams) and can_restructure(loop)):
        return (loop,)
    if freedom(loop) > Freedom.SEQUENTIAL:
        return (loop,)
    freed: list[Statement] = []

    def cut(block: Block) -> Block:
        *values, strip = block
        if not isinstance(strip, Loop):
            return block
        parts = distribute(strip, machine, isolates_recurrences=True)
        freed.extend(x for x in parts if isinstance(x, Loop) and is_free(x))
        return *values, *cloned(contract(fuse(parts, machine)))

    strips = tuple(x.map_blocks(cut) for x in strip_mine(loop, STRIP))
    return strips if machine.accepts(any(price(x) > DIVISION for x in walk(freed))) else (loop,)
