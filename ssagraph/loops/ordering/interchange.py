"""Puts the loops of a nest in the order in which its arrays lie in memory.

for j < m:                         for i < n:
    for i < n: a[i, j] = 0.0  ->       for j < m: a[i, j] = 0.0

A loop that walks through nothing, as a time loop around independent points does, goes innermost.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from ssagraph.analysis.nests.dependence import can_interchange
from ssagraph.analysis.nests.structure import (
    can_reload,
    can_restructure,
    is_rectangular,
    is_reorderable,
    only_loop,
)
from ssagraph.ir.nests import Allocate, Block, Loop
from ssagraph.loops.building.cloning import cloned
from ssagraph.loops.building.walks import in_last_loop
from ssagraph.loops.costs import cache_misses, is_short, stride, trips, weighted_accesses
from ssagraph.loops.machine import Machine

from .distribution import distribute
from .reversal import walk_forward
from .triangles import is_triangular, skew_of, swap_triangle

_EXPANDED_PER_MISS = 4
# The axes of a tape are permuted later to suit the loops, so its present order only breaks ties.
_TAPE = 1 / 8


def sink(loop: Loop, machine: Machine) -> Block:
    """Move a loop inward, past those that walk through memory in longer strides."""
    if not can_restructure(loop):
        return (loop,)
    gains = {x: _gain(loop, x, machine) for x in _children(loop)}
    movable = [
        x
        for x, gain in gains.items()
        if machine.accepts(gain > 0) and (is_triangular(loop, x) or can_interchange(loop, x))
    ]
    if not movable:
        return (loop,)
    parts = distribute(loop, machine, only=set(movable), largest=_expansion({x: gains[x] for x in movable}))
    sunk = {part: _sunk(part, machine) if isinstance(part, Loop) else (part,) for part in parts}
    moved = [part for part in parts if isinstance(part, Loop) and sunk[part] != (part,)]
    # Some of the loops may have stayed bound to others, and then gain nothing.
    sizes = [x.buffer.without_axis(0).size.typical for x in parts if isinstance(x, Allocate)]
    if any(size > 1 for size in sizes):
        largest = _expansion({x: _gain(part, x, machine) for part in moved for x in _children(part)})
        if not machine.accepts(max(sizes) <= largest):
            return (loop,)
    return tuple(x for part in parts for x in sunk[part]) if moved else (loop,)


def _expansion(gains: Mapping[Loop, float]) -> float:
    """The largest private buffer that is worth expanding, so that it goes out to memory and comes back.

    Around a recurrence little is gained, since the outer loop can run in lanes where it stands.
    """
    return 1 + _EXPANDED_PER_MISS * sum(gain for x, gain in gains.items() if is_reorderable(x))


def _children(loop: Loop) -> list[Loop]:
    """The loops in its body with whose bounds it could be swapped."""
    loops = (x for x in loop.body if isinstance(x, Loop))
    return [x for x in loops if is_rectangular(loop, x) or is_triangular(loop, x)]


def _sunk(outer: Loop, machine: Machine) -> Block:
    match _children(outer):
        case [inner] if machine.accepts(_gain(outer, inner, machine) > 0):
            if is_rectangular(outer, inner):
                return interchange(outer, lambda moved: sink(moved, machine))
            if (swapped := swap_triangle(outer, inner)) != (outer,):
                return walk_forward(swapped, machine)
    return (outer,)


def _gain(outer: Loop, inner: Loop, machine: Machine) -> float:
    """The cache misses that swapping them would spare in each outer iteration, if those are worth having."""
    if is_short(inner, machine) or 1 in (inner.count.constant, outer.count.constant):
        return 0
    # A private buffer does not stay the same from one iteration to the next, whatever its subscripts say.
    shared = [x for x in weighted_accesses(inner.body) if x[0].buffer.storage in outer.summary.touches]
    shared = [(x, n * _TAPE if x.buffer.storage.is_tape else n) for x, n in shared]
    if is_triangular(outer, inner):
        values = {inner.counter: inner.counter.index - outer.counter.index * skew_of(outer, inner)}
        shared = [
            (replace(x, subscripts=tuple(y.substitute(values) for y in x.subscripts)), n) for x, n in shared
        ]
        # Unless this puts all of it along the rows, a transposed copy does better.
        strided = (any(abs(stride(x, y.counter)) > 1 for x, _ in shared) for y in (inner, outer))
        if tuple(strided) != (True, False):
            return 0
    after, before = (cache_misses(shared, x.counter, machine) for x in (outer, inner))
    # Outer loops all miss every time, and differ only in the length of their strides.
    pays = after < 0.9 * before or (after < 0.97 * before and is_reorderable(inner) and is_reorderable(outer))
    return (before - after) * trips(inner) if pays else 0


def interchange(outer: Loop, then: Callable[[Loop], Block] = lambda loop: (loop,)) -> Block:
    """Swap a loop with its only one, if that is legal. `then` works on the loop that is now inside."""
    inner, values = only_loop(outer), outer.body[:-1]
    if not (
        inner and is_rectangular(outer, inner) and can_restructure(outer) and can_interchange(outer, inner)
    ):
        return (outer,)
    if not can_reload(values, inner, outer.summary.defines):
        return (outer,)
    swapped = Loop(inner.counter, inner.count, (Loop(outer.counter, outer.count, values + inner.body),))
    return in_last_loop(cloned([swapped]), then)
