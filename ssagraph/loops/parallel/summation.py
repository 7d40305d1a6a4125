"""Gives long sums the accuracy of pairwise ones, in whatever order the loops have come to be.

for i < n:                         for strip < n / 32:
    s[] += x[i] pairwise     ->        for i < 32: partial[] += x[32*strip + i]
                                       total[], partial[] = their sum, and what that lost in rounding
                                   s[] += total[] + partial[]
"""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace
from functools import partial

from ssagraph.analysis.nests.bounds import highest
from ssagraph.analysis.nests.dependence import accesses
from ssagraph.ir.nests import BOOL, ZERO, Block, Buffer, Index, Loop, Order, Statement, Storage, Store, walk
from ssagraph.loops.building.arithmetic import TRUE, constant
from ssagraph.loops.building.builder import Builder, Place
from ssagraph.loops.building.cloning import moved
from ssagraph.loops.building.strips import strip_mine
from ssagraph.loops.machine import Machine

from .vectorising import vectorise


def block_sums(block: Block, machine: Machine, *, in_lanes: bool = False) -> Block:
    if not any(isinstance(x, Store) and x.order is Order.PAIRWISE for x in walk(block)):
        return block
    result: list[Statement] = []
    for statement in block:
        is_vector = in_lanes or (isinstance(statement, Loop) and statement.lanes > 1)
        statement = statement.map_blocks(partial(block_sums, machine=machine, in_lanes=is_vector))
        result += (
            _blocked(statement, machine, in_lanes=in_lanes) if isinstance(statement, Loop) else [statement]
        )
    return tuple(result)


def _terms(block: Block) -> Counter[Place]:
    """For each pairwise sum that goes on after the block, the most terms that it gives one running total."""
    found: Counter[Place] = Counter()
    for statement in block:
        if isinstance(statement, Store) and statement.order is Order.PAIRWISE:
            found[statement.buffer, statement.subscripts] += 1
        elif isinstance(statement, Loop):
            for place, count in _open_sums(statement).items():
                found[place] += count * (_steps(statement) if _adds_along(statement, place) else 1)
        else:
            for nested in statement.blocks:
                found += _terms(nested)
    return found


def _open_sums(loop: Loop) -> dict[Place, int]:
    """The terms in one iteration. A sum ends in a loop that also reads or clears its total."""
    terms = _terms(loop.body)
    found = (
        accesses(loop.body, loop.summary.writes & {buffer.storage for buffer, _ in terms}) if terms else []
    )
    storages = {x.buffer.storage for x in found} - {x.buffer.storage for x in found if x.reduction != "add"}
    return {place: count for place, count in terms.items() if place[0].storage in storages}


def _adds_along(loop: Loop, place: Place) -> bool:
    return not (loop.is_parallel or loop.proceed or any(loop.counter in x.variables for x in place[1]))


def _steps(loop: Loop) -> int:
    return math.ceil(min(highest(loop.count), 2**62) / loop.granule)


def _blocked(loop: Loop, machine: Machine, *, in_lanes: bool) -> Block:
    terms = {place: count for place, count in _open_sums(loop).items() if _adds_along(loop, place)}
    long = [place for place, count in terms.items() if count * _steps(loop) > 2 * machine.plain_terms]
    if not long:
        return (loop,)
    sums = [_Sum(loop, place, machine, in_lanes=in_lanes) for place in long]
    inner = replace(loop, body=moved(loop.body, {x.place: (x.partial, x.subscripts) for x in sums}))

    def carry(builder: Builder) -> None:
        for statement in (part for x in sums for part in x.carrying()):
            builder.emit(statement)

    strips = strip_mine(
        inner, max(machine.plain_terms // max(terms[x] for x in long), 1) * loop.granule, carry
    )
    return *(y for x in sums for y in x.starting()), *strips, *(y for x in sums for y in x.ending())


class _Sum:
    """A total and a partial sum for each element that a loop adds to."""

    def __init__(self, loop: Loop, place: Place, machine: Machine, *, in_lanes: bool) -> None:
        self.place, self._machine, self._in_lanes = place, machine, in_lanes
        (buffer, subscripts), inside = place, loop.summary.defines
        # For each axis along which it moves: the first element, and how many there are.
        self._windows: dict[int, tuple[Index, Index]] = {}
        for axis, subscript in enumerate(subscripts):
            if moving := subscript.variables & inside:
                self._windows[axis] = ZERO, buffer.shape[axis]
                counter = moving.pop()
                count = counter.upper[0] + 1 if counter.is_counter and not moving else None
                if count and count.variables.isdisjoint(inside) and subscript.slope(counter).constant == 1:
                    self._windows[axis] = subscript - counter.index, count
        self.subscripts = tuple(subscripts[axis] - start for axis, (start, _) in self._windows.items())
        self._sizes = Builder()
        shape = tuple(self._sizes.integer("maximum", count, 0) for _, count in self._windows.values())
        self._total, self.partial = (
            Buffer(Storage(name), buffer.dtype, shape) for name in ("total", "partial")
        )

    def starting(self) -> Block:
        builder = self._sizes
        buffers = builder.allocate(self._total), builder.allocate(self.partial)
        with builder.nest(self.partial.shape) as position:
            for buffer in buffers:
                builder.store(buffer, position, constant(0, buffer.dtype))
        return self._finished(builder)

    def carrying(self) -> Block:
        """Move the partial sum into the total. What does not fit there stays behind."""
        builder = Builder()
        with builder.nest(self.partial.shape) as position:
            total, part = builder.load(self._total, position), builder.load(self.partial, position)
            rounded = builder.compute("add", total, part)
            taken = builder.compute("subtract", rounded, total)
            from_total = builder.compute("subtract", total, builder.compute("subtract", rounded, taken))
            lost = builder.compute("add", from_total, builder.compute("subtract", part, taken))
            # Beside an infinite sum the error is NaN.
            is_number = builder.compute("equal", lost, lost, dtype=BOOL)
            builder.emit(Store(self._total, position, rounded))
            builder.store(
                self.partial,
                position,
                builder.compute("where", is_number, lost, constant(0, self.partial.dtype)),
            )
        return self._finished(builder)

    def ending(self) -> Block:
        builder, (buffer, subscripts) = Builder(), self.place
        with builder.nest(self.partial.shape) as position:
            moving = {
                axis: start + step
                for (axis, (start, _)), step in zip(self._windows.items(), position, strict=True)
            }
            value = builder.compute(
                "add", builder.load(self._total, position), builder.load(self.partial, position)
            )
            target = tuple(moving.get(axis, subscript) for axis, subscript in enumerate(subscripts))
            # The loop may have added under a condition, and so left alone some of the window.
            tests = [builder.less_equal(0, x) for x in target]
            tests += [builder.less_equal(x + 1, n) for x, n in zip(target, buffer.shape, strict=True)]
            if subscripts or buffer.storage.is_visible:  # Such an element may be another thread's.
                tests.append(builder.compute("not_equal", value, constant(0, buffer.dtype), dtype=BOOL))
            with builder.when(builder.reduce("logical_and", TRUE, tests)):
                builder.accumulate(buffer, target, "add", value, Order.PAIRWISE)
        return self._finished(builder)

    def _finished(self, builder: Builder) -> Block:
        return builder.finish() if self._in_lanes else vectorise(builder.finish(), self._machine)
