"""Contraction: a temporary of which each iteration uses only its own part becomes private, and that small.

t: f64[n]                    for i < n:
for i < n:             ->        t: f64[]
    t[i] = x[i]                  t[] = x[i]
    y[i] = t[i]                  y[i] = t[]
"""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import replace

from ssagraph.analysis.nests.footprints import sole_buffers
from ssagraph.ir.nests import Allocate, Block, Buffer, Load, Loop, Statement, Storage, Store, walk
from ssagraph.loops.building.builder import Place
from ssagraph.loops.building.cloning import moved


def contract(block: Block) -> Block:
    allocations = {x.buffer.storage: x for x in block if isinstance(x, Allocate) and x.buffer.shape}
    users = Counter(storage for x in block if not isinstance(x, Allocate) for storage in x.summary.touches)
    result: list[Statement] = []
    gone: set[Statement] = set()
    for statement in block:
        if isinstance(statement, Loop):
            own = {x: allocations[x] for x in statement.summary.writes if x in allocations and users[x] == 1}
            statement, contracted = _contracted(statement, own) if own else (statement, [])
            gone.update(contracted)
        result.append(statement)
    return tuple(statement for statement in result if statement not in gone)


def _contracted(loop: Loop, allocations: dict[Storage, Allocate]) -> tuple[Loop, list[Allocate]]:
    """The loop with those of the allocations that it can take in, and which those are."""
    buffers, places = sole_buffers(loop.body, allocations.keys()), defaultdict[Buffer, list[Place]](list)
    for x in walk(loop.body):
        if isinstance(x, (Load, Store)) and x.buffer.storage in buffers:
            places[x.buffer].append((x.buffer, x.subscripts))
    moves: dict[Place, Place] = {}
    private: dict[Allocate, Allocate] = {}
    for buffer, found in places.items():
        old = allocations[buffer.storage]
        if buffer == old.buffer and (axis := _own_axis(loop, found)) is not None:
            private[old] = new = replace(old, buffer=buffer.without_axis(axis))
            moves |= {(buffer, index): (new.buffer, index[:axis] + index[axis + 1 :]) for _, index in found}
    if not private:
        return loop, []
    return replace(loop, body=contract((*private.values(), *moved(loop.body, moves)))), list(private)


def _own_axis(loop: Loop, places: list[Place]) -> int | None:
    """An axis along which all accesses have one subscript, which differs in each iteration."""
    for axis, subscript in enumerate(places[0][1]):
        slope, rest = subscript.split(loop.counter)
        if slope.constant and rest.variables.isdisjoint(loop.summary.defines):
            if all(subscripts[axis] == subscript for _, subscripts in places):
                return axis
    return None
