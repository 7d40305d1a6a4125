"""Cuts a loop at the one iteration in which it meets an element that all its iterations use.

for j < n:                         for part < 2:
    v = d[k]                 ->        v = d[k]
    d[j] = min(d[j], v)                for j in (0 to k, or k + 1 to n - 1): d[j] = min(d[j], v)

Within a part the element stays the same, so it is loaded once. What is added to it waits for the part's end.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator

from ssagraph.analysis.bounds import cannot_wrap, is_in_bounds
from ssagraph.analysis.dependence import Access, Freedom, Instances, accesses, freedom
from ssagraph.ir.nests import ZERO, Block, Check, Index, Load, Loop, Statement, Store, cell, walk

from .arithmetic import identity
from .cloning import Cloner
from .costs import trips
from .distribution import can_restructure
from .machine import Machine


def cut_at_pivots(block: Block, machine: Machine) -> Block:
    result: list[Statement] = []
    for statement in block:
        if isinstance(statement, Loop) and not any(Loop in x.summary.kinds for x in statement.body):
            result += _cut(statement, machine)
        else:
            result.append(statement.map_blocks(functools.partial(cut_at_pivots, machine=machine)))
    return tuple(result)


def _cut(loop: Loop, machine: Machine) -> Block:
    if not can_restructure(loop) or Check in loop.summary.kinds:
        return (loop,)
    meetings = list(_meetings(loop))
    pivots = {pivot for _, pivot in meetings}
    if len(pivots) != 1 or (pivot := pivots.pop()) is None:
        return (loop,)
    parts = _Parts(loop, pivot, list(dict.fromkeys(x for x, _ in meetings))).finish()
    inner = [x for x in walk(parts) if isinstance(x, Loop)][1:]
    pays = trips(loop) >= 2 * machine.streams and all(freedom(x) >= Freedom.LOCKSTEP for x in inner)
    return parts if machine.accepts(pays) else (loop,)


def _meetings(loop: Loop) -> Iterator[tuple[Load | Store, Index | None]]:
    """The fixed elements that other accesses meet, each time with the iteration, if it can be cut there."""
    written, inside = loop.summary.writes, loop.summary.defines
    own = [x for x in walk(loop.body) if isinstance(x, (Load, Store)) and x.buffer.storage in written]
    found, anywhere = accesses(own), Instances(inside)
    for statement, fixed in zip(own, found, strict=True):
        if not statement.subscripts or any(not x.variables.isdisjoint(inside) for x in statement.subscripts):
            continue
        is_movable = statement.buffer.size.variables.isdisjoint(inside) and (
            (statement in loop.body and (fixed.reduction or not fixed.is_write))
            or (isinstance(statement, Load) and is_in_bounds(statement.buffer, statement.subscripts))
        )
        for _, other in anywhere.conflicts([fixed], found):
            if not fixed.commutes_with(other):
                is_in_order = fixed.is_write == (other.position < fixed.position)
                yield statement, _pivot(loop, fixed, other) if is_movable and is_in_order else None


def _pivot(loop: Loop, fixed: Access, other: Access) -> Index | None:
    pairs = (
        zip(fixed.subscripts or (), other.subscripts or (), strict=True)
        if fixed.buffer == other.buffer
        else ()
    )
    for x, y in pairs:
        slope, rest = y.split(loop.counter)
        if (
            slope.constant in (1, -1)
            and rest.variables.isdisjoint(loop.summary.defines)
            and cannot_wrap(x - rest)
        ):
            return (x - rest) * slope
    return None


class _Parts(Cloner):
    """For a load the pivot ends a part, and for an accumulation it starts one."""

    def __init__(self, loop: Loop, pivot: Index, fixed: list[Load | Store]) -> None:
        super().__init__()
        loads = [x for x in fixed if isinstance(x, Load)]
        self._loads, self._totals = loads, {x: cell(x.buffer.dtype) for x in fixed if isinstance(x, Store)}
        count, parts = self.integer("maximum", loop.count, 0), 1 + bool(loads) + bool(self._totals)

        def boundary(part: Index) -> Index:
            cut = self.integer(
                "minimum", self.integer("maximum", pivot + part - bool(self._totals), 0), count
            )
            return self.choose(
                self.at_most(part, 0), ZERO, self.choose(self.at_most(parts, part), count, cut)
            )

        with self.loop(Index.of(parts), "part") as part:
            start, stop = boundary(part), boundary(part + 1)
            with self.when(self.at_most(start + 1, stop)):
                for load in loads:
                    super().statement(load)
                for store, total in self._totals.items():
                    self.store(self.allocate(total), (), identity(store.combine or "", total.dtype))
                with self.loop(stop - start, loop.counter.name) as counter:
                    self.values[loop.counter] = start + counter
                    self.clone(loop.body)
                for store, total in self._totals.items():
                    self.accumulate(
                        store.buffer, store.subscripts, store.combine or "", self.load(total), store.order
                    )

    def statement(self, old: Statement) -> None:
        if isinstance(old, Store) and old in self._totals:
            self.accumulate(self._totals[old], (), old.combine or "", self.scalar(old.value), old.order)
        elif old not in self._loads:
            super().statement(old)
