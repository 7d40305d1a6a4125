"""Puts the loops of a nest in the order in which its arrays lie in memory.

for j < m:                         for i < n:
    for i < n: a[i, j] = 0.0  ->       for j < m: a[i, j] = 0.0

A loop that walks through nothing, as a time loop around independent points does, goes innermost.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from ssagraph.analysis.dependence import Freedom, Instances, accesses, can_interchange, freedom
from ssagraph.ir.nests import Block, Compute, Load, Loop

from .cloning import Cloner, cloned
from .costs import cache_misses, is_short, stride, trips, weighted_accesses
from .distribution import can_restructure, distribute
from .machine import Machine
from .triangles import is_triangular, skew_of, swap_triangle

_EXPANDED_PER_MISS = 4


def is_free(loop: Loop) -> bool:
    """Whether its iterations may run in any order."""
    return not loop.summary.has_effect and freedom(loop) >= Freedom.REDUCTION


def walk_forward(block: Block, machine: Machine) -> Block:
    """Turn round the loops that walk down their arrays for no reason, as most in a gradient do."""
    cloner = _Reversal(machine)
    cloner.clone(block)
    return cloner.finish()


class _Reversal(Cloner):
    def __init__(self, machine: Machine) -> None:
        super().__init__()
        self._machine = machine

    def clone_loop(self, old: Loop) -> None:
        strides = [stride(access, old.counter) for access, _ in weighted_accesses(old.body)]
        if not (
            self._machine.accepts(sum(x < 0 for x in strides) > sum(x > 0 for x in strides)) and is_free(old)
        ):
            return super().clone_loop(old)
        count = self.index(old.count)
        with self.loop(count, old.counter.name) as counter:
            self.values[old.counter] = count - 1 - counter
            return self.clone(old.body)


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
    # An expanded buffer goes out to memory and comes back, which may not cost more than is gained. Around a
    # recurrence little is, since the outer loop can run in lanes where it stands.
    largest = 1 + _EXPANDED_PER_MISS * sum(gains[x] for x in movable if is_free(x))
    parts = distribute(loop, machine, only=set(movable), largest=largest)
    result = tuple(x for part in parts for x in (_sunk(part, machine) if isinstance(part, Loop) else (part,)))
    return (loop,) if result == parts else result


def _children(loop: Loop) -> list[Loop]:
    """The loops in its body with whose bounds it could be swapped."""
    loops = (x for x in loop.body if isinstance(x, Loop))
    return [x for x in loops if _is_rectangular(loop, x) or is_triangular(loop, x)]


def _sunk(outer: Loop, machine: Machine) -> Block:
    match _children(outer):
        case [inner] if machine.accepts(_gain(outer, inner, machine) > 0):
            if _is_rectangular(outer, inner):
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
    pays = after < 0.9 * before or (after < 0.97 * before and is_free(inner) and is_free(outer))
    return (before - after) * trips(inner) if pays else 0


def only_loop(loop: Loop) -> Loop | None:
    """The loop that ends its body, if all the rest only computes values for that."""
    *values, last = loop.body
    return last if isinstance(last, Loop) and all(isinstance(x, (Compute, Load)) for x in values) else None


def interchange(outer: Loop, then: Callable[[Loop], Block] = lambda loop: (loop,)) -> Block:
    """Swap a loop with its only one, if that is legal. `then` works on the loop that is now inside."""
    inner, values = only_loop(outer), outer.body[:-1]
    if not (
        inner and _is_rectangular(outer, inner) and can_restructure(outer) and can_interchange(outer, inner)
    ):
        return (outer,)
    # The values are loaded again for each iteration of the inner loop, which therefore may not change them.
    loads, stores = accesses(values, inner.summary.writes), accesses(inner.body, inner.summary.writes)
    if any(Instances(outer.summary.defines).conflicts(loads, stores)):
        return (outer,)
    swapped = Loop(inner.counter, inner.count, (Loop(outer.counter, outer.count, values + inner.body),))

    def inward(body: Block) -> Block:
        return (*body[:-1], *then(body[-1])) if isinstance(body[-1], Loop) else body

    return tuple(x.map_blocks(inward) for x in cloned([swapped]))


def _is_rectangular(outer: Loop, inner: Loop) -> bool:
    return not inner.proceed and inner.count.variables.isdisjoint(outer.summary.defines)
