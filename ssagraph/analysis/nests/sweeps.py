"""Sees the body of a time loop as sweeps over rows, and finds how far each reaches into those before it."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from ssagraph.ir.nests import (
    ONE,
    ZERO,
    Allocate,
    Block,
    Buffer,
    Compute,
    If,
    Index,
    Load,
    Loop,
    Statement,
    Storage,
    Store,
    Swap,
    Var,
    summarise,
    walk,
)

from .bounds import is_nonzero
from .dependence import LATER, Access, Freedom, Instances, accesses, carried, freedom

_PLAIN = {Allocate, Compute, If, Load, Loop, Store, Swap}


@dataclass
class Sweep:
    """A loop whose rows are independent; or statements that only touch a row or a few, as at a boundary."""

    body: Block
    first_row: Index
    # None for a boundary. A loop over flat arrays takes `width` iterations for each row.
    rows: Index | None = None
    width: Index = ONE
    # For each group of arrays, the rows that it touches, counted from its own, and whether it writes them.
    touches: set[tuple[Storage, int, bool]] = field(default_factory=set)

    def distance(self, other: Sweep) -> int:
        """The most rows between one of its own and one of the other's that conflict."""
        pairs = itertools.product(self.touches, other.touches)
        gaps = {p - q for (a, p, x), (b, q, y) in pairs if a is b and (x or y)}
        if self.rows is None and other.rows is None:
            gaps = {gap for gap in gaps if not is_nonzero(self.first_row - other.first_row + gap)}
        return max(map(abs, gaps), default=0)


class Tally(NamedTuple):
    """What a step does with scalars that no sweep waits for, such as a loss or an adjoint."""

    # For each cell that the sweeps accumulate into, one of those accumulations.
    totals: list[Store]
    # The statements on scalars. Among them each of `totals` stands for all the terms of its cell.
    body: Block


class Step(NamedTuple):
    allocations: Block
    # What is computed from arrays that the loop leaves alone.
    values: Block
    sweeps: list[Sweep]
    tally: Tally
    swaps: Block
    # For each array that is swapped, the one whose memory it has in the next step.
    sources: dict[Storage, Storage]
    buffers: dict[Storage, Buffer]

    def lags(self) -> list[int]:
        """By how many rows each sweep must trail the one before, for all that it needs to be done."""
        lags = [0] * len(self.sweeps)
        for later, sweep in enumerate(self.sweeps):
            gap = 0
            for earlier in range(later - 1, later - 1 - len(lags), -1):
                lags[later] = max(lags[later], sweep.distance(self.sweeps[earlier]) - gap)
                gap += lags[earlier]
        return lags


def as_step(loop: Loop) -> Step | None:
    """None unless all conflicts between its statements and steps are between rows a fixed distance apart."""
    if loop.proceed or not loop.summary.kinds <= _PLAIN:
        return None
    swaps = tuple(itertools.takewhile(lambda x: isinstance(x, Swap), loop.body[::-1]))[::-1]
    allocations = tuple(x for x in loop.body if isinstance(x, Allocate))
    rest = tuple(x for x in loop.body[: len(loop.body) - len(swaps)] if x not in allocations)
    written, varying = {x for statement in loop.body for x in statement.summary.writes}, loop.summary.defines
    if Swap in summarise(rest).kinds or summarise(allocations).uses & varying:
        return None
    sources = _sources(swaps)
    if (tally := _tally(rest, written)) is None:
        return None
    scalars = [x for x in tally.body if x not in tally.totals]
    values, parts = _parts(tuple(x for x in rest if x not in scalars), written)
    totals, tallied, swept = {x.buffer.storage for x in tally.totals}, summarise(scalars), summarise(*parts)
    if tallied.uses & swept.defines or tallied.touches & written & (swept.touches - totals | sources.keys()):
        return None
    found = [accesses(part, written - totals) for part in parts]
    for storage in loop.summary.writes - sources.keys():
        # As with a tape, only one part touches it, and each step somewhere else.
        users = [own for part in found if (own := [x for x in part if x.buffer.storage is storage])]
        if len(users) == 1 and not any(Instances(varying, {loop.counter: LATER}).conflicts(*users, *users)):
            found = [[x for x in part if x.buffer.storage is not storage] for part in found]
    groups = {x: min(cycle(x, sources), key=lambda y: y.serial) for x in written}
    seen = [x.buffer for x in itertools.chain(*found)]
    grids = {groups[x.storage]: x for x in sorted(seen, key=lambda x: len(x.shape))}
    if not sources.keys() <= {x.storage for x in seen} or any(
        x.dtype != (grid := grids.get(groups[x.storage], x)).dtype
        or x.shape not in (grid.shape, (grid.size,))
        for x in (*seen, *(allocation.buffer for allocation in allocations))
    ):
        return None
    axes: dict[Storage, int] = {}
    for access in itertools.chain(*found):
        for axis, subscript in enumerate(access.subscripts or ()):
            if not subscript.variables.isdisjoint(access.counters[:1]):
                group = groups[access.buffer.storage]
                axes[group] = min(axis, axes.get(group, axis))
    layout = _Layout(loop, groups, grids, axes)
    sweeps = [sweep for part, own in zip(parts, found, strict=True) if (sweep := layout.sweep(part, own))]
    if len(sweeps) < len(parts) or not any(sweep.rows for sweep in sweeps):
        return None
    buffers = {x: grids[groups[x]]._replace(storage=x) for x in sources}
    return Step(allocations, values, sweeps, tally, swaps, sources, buffers)


def cycle(storage: Storage, sources: Mapping[Storage, Storage]) -> list[Storage]:
    """Whose memory it has in the first step, in the second, and so on until that repeats."""
    found = [storage]
    while (source := sources.get(found[-1], storage)) is not storage:
        found.append(source)
    return found


def _sources(swaps: Block) -> dict[Storage, Storage]:
    sources: dict[Storage, Storage] = {}
    for swap in swaps:
        a, b = dict.fromkeys(x.buffer.storage for x in swap.addresses)
        sources[a], sources[b] = sources.get(b, b), sources.get(a, a)
    return sources


def _tally(block: Block, written: Set[Storage]) -> Tally | None:
    """None if a loop needs a scalar of the step, or a total is used between its terms."""
    found = {statement: accesses([statement], written) for statement in block}
    cells = written - {x.buffer.storage for own in found.values() for x in own if x.buffer.shape}
    totals: dict[Storage, Store] = {}
    body: list[Statement] = []
    known, closed = set[Var](), set[Storage]()
    for statement, own in found.items():
        if statement.summary.uses & known or any(x.buffer.storage in cells and not x.reduction for x in own):
            if Loop in statement.summary.kinds:
                return None
            body.append(statement)
            known.update(statement.results)
            closed |= statement.summary.touches & totals.keys()
            continue
        for term in walk([statement]):
            if isinstance(term, Store) and (storage := term.buffer.storage) in cells:
                if storage not in totals:
                    totals[storage] = term
                    body.append(term)
                if storage in closed or (term.combine, term.order) != (
                    totals[storage].combine,
                    totals[storage].order,
                ):
                    return None
    return Tally(list(totals.values()), tuple(body))


def _parts(block: Block, written: Set[Storage]) -> tuple[Block, list[Block]]:
    """The values that need nothing of the step, and the shortest runs of the rest that share no variables."""
    values: list[Statement] = []
    parts: list[Block] = []
    homes: dict[Var, int] = {}
    for statement in block:
        first = min((homes[x] for x in statement.summary.uses if x in homes), default=len(parts))
        if isinstance(statement, (Compute, Load)) and first == len(parts):
            if written.isdisjoint(statement.summary.reads):
                values.append(statement)
                continue
        parts[first:] = [(*itertools.chain(*parts[first:]), statement)]
        homes |= {x: first for member in parts[first] for x in member.results}
    return tuple(values), parts


@dataclass
class _Layout:
    """The arrays that are swapped with one another make a group, which has one shape and one axis of rows."""

    loop: Loop
    groups: dict[Storage, Storage]
    grids: dict[Storage, Buffer]
    axes: dict[Storage, int]
    # For the groups that are only seen flat, how many elements count as a row.
    widths: dict[Storage, Index] = field(default_factory=dict)

    def sweep(self, part: Block, found: list[Access]) -> Sweep | None:
        loop, varying = (
            part[0] if isinstance(part[0], Loop) and len(part) == 1 else None,
            self.loop.summary.defines,
        )
        grids = [self.grids[self.groups[x.buffer.storage]] for x in found]
        flat = next((y for x, y in zip(found, grids, strict=True) if x.buffer.shape != y.shape), None)
        rows = [self._row(access, flat, loop) for access in found]
        own = next((row for row, x in zip(rows, found, strict=True) if x.is_write), rows[0] if rows else None)
        touches = set()
        for row, access in zip(rows, found, strict=True):
            if own is None or row is None or (row - own).variables:
                return None
            touches.add((self.groups[access.buffer.storage], (row - own).offset, access.is_write))
        if own and own.variables.isdisjoint(varying):
            return Sweep(part, own, touches=touches)
        if own is None or loop is None or not _has_free_rows(loop):
            return None
        first, count = own - loop.counter.index, _in_rows(loop.count, flat) if flat else loop.count
        is_fixed = count and varying.isdisjoint(first.variables | count.variables)
        return Sweep(part, first, count, _width(flat), touches) if is_fixed else None

    def _row(self, access: Access, flat: Buffer | None, loop: Loop | None) -> Index | None:
        """In a loop that takes arrays like `flat` for vectors, the counter stands for rows."""
        group, width = self.groups[access.buffer.storage], _width(flat)
        grid, axis = self.grids[group], self.axes.get(group, 0)
        if not access.subscripts or not grid.size.variables.isdisjoint(self.loop.summary.defines):
            return None
        if not grid.shape[1:] and self.widths.setdefault(group, width) != width:
            return None
        if flat is None:
            return access.subscripts[axis]
        if loop is None or axis or access.subscripts[1:] or (grid.shape[1:] and _width(grid) != width):
            return None
        start = _in_rows(access.subscripts[0] - loop.counter.index, flat)
        return start and start + loop.counter.index


def _has_free_rows(loop: Loop) -> bool:
    """Whether its iterations meet at most in the totals."""
    if freedom(loop) is Freedom.REDUCTION:
        return not any(first.buffer.shape for first, _ in carried(loop))
    return freedom(loop) is Freedom.INDEPENDENT


def _width(grid: Buffer | None) -> Index:
    return math.prod(grid.shape[1:] if grid else (), start=ONE)


def _in_rows(elements: Index, grid: Buffer) -> Index | None:
    """The number of rows that they make, if that is a constant or a constant away from all the rows."""
    width = _width(grid)
    for factors, coefficient in itertools.islice(width.terms.items(), 1):
        for base in (ZERO, grid.shape[0]):
            rows = base + (elements - base * width).terms.get(factors, 0) // coefficient
            if rows * width == elements:
                return rows
    return None
