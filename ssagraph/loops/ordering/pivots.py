"""Cuts a loop at the one iteration in which it meets an element that all its iterations use.

for j < n:                         for part < 2:
    v = d[k]                 ->        v = d[k]
    d[j] = min(d[j], v)                for j in (0 to k, or k + 1 to n - 1): d[j] = min(d[j], v)

Within a part the element stays the same, so it is loaded once. What is added to it waits for the part's end.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ssagraph.analysis.nests.bounds import cannot_wrap, is_in_bounds
from ssagraph.analysis.nests.dependence import Access, Freedom, Instances, accesses, freedom
from ssagraph.analysis.nests.structure import can_restructure
from ssagraph.ir.nests import ZERO, Block, Check, Index, Load, Loop, Statement, Store, cell, summarise, walk
from ssagraph.loops.building.arithmetic import identity
from ssagraph.loops.building.cloning import Cloner
from ssagraph.loops.building.walks import outermost_first
from ssagraph.loops.costs import trips
from ssagraph.loops.machine import Machine


def cut_at_pivots(block: Block, machine: Machine) -> Block:
    return outermost_first(
        block, lambda loop: None if Loop in summarise(loop.body).kinds else _cut(loop, machine)
    )


def _cut(loop: Loop, machine: Machine) -> Block:
    if not can_restructure(loop) or Check in loop.summary.kinds:
        return (loop,)
    meetings = list(_meetings(loop))
    pivots = {pivot for _, pivot in meetings}
    if len(pivots) != 1 or (pivot := pivots.pop()) is None:
        return (loop,)
    parts = _Parts(list(dict.fromkeys(x for x, _ in meetings))).of(loop, pivot)
    inner = [x for x in walk(parts) if isinstance(x, Loop)][1:]
    pays = trips(loop) >= machine.long_loop and all(freedom(x) >= Freedom.LOCKSTEP for x in inner)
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
    """Emits a loop in parts, with the `fixed` loads before each part and the accumulations after it."""

    def __init__(self, fixed: list[Load | Store]) -> None:
        super().__init__()
        self._loads = [x for x in fixed if isinstance(x, Load)]
        self._totals = {x: cell(x.buffer.dtype) for x in fixed if isinstance(x, Store)}

    def of(self, loop: Loop, pivot: Index) -> Block:
        # For a load the pivot ends a part, and for an accumulation it starts one.
        count, parts = self.integer("maximum", loop.count, 0), 1 + bool(self._loads) + bool(self._totals)

        def boundary(part: Index) -> Index:
            cut = self.integer(
                "minimum", self.integer("maximum", pivot + part - bool(self._totals), 0), count
            )
            return self.choose(
                self.less_equal(part, 0), ZERO, self.choose(self.less_equal(parts, part), count, cut)
            )

        with self.loop(Index.of(parts), "part") as part:
            start, stop = boundary(part), boundary(part + 1)
            with self.when(self.less_equal(start + 1, stop)):
                for load in self._loads:
                    super().statement(load)
                for store, total in self._totals.items():
                    self.store(self.allocate(total), (), identity(store))
                with self.loop(stop - start, loop.counter.name) as counter:
                    self.values[loop.counter] = start + counter
                    self.clone(loop.body)
                for store, total in self._totals.items():
                    self.emit(replace(store, value=self.load(total)))
        return self.finish()

    def statement(self, old: Statement) -> None:
        if isinstance(old, Store) and old in self._totals:
            super().statement(replace(old, buffer=self._totals[old], subscripts=()))
        elif old not in self._loads:
            super().statement(old)
