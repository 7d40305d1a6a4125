"""Tiling in time: takes a few rows through several steps of a stencil while they are in the cache.

for t < steps:                       for band < steps / 8:
    for i < n: b[i] = f(a[i ± 1])        for phase < 2:
    swap a, b                  ->            for chunk on threads:
                                                 for strip, for t < 8, for i in its rows: b[i] = f(a[i ± 1])

 t   0 0 1 1 1 1 1 1 0 0 0 0 1 1 1 1 1 1 0 0
 ^   0 0 0 1 1 1 1 0 0 0 0 0 0 1 1 1 1 0 0 0
 |   0 0 0 0 1 1 0 0 0 0 0 0 0 0 1 1 0 0 0 0   -> rows

This is split tiling. In phase 0 each chunk is a trapezoid that needs nothing from the others, and phase 1
fills the gaps. A chunk is walked in strips that lean back. Nothing is computed twice or in another way, and
threads meet twice in a band rather than after every sweep. Each chunk keeps its share of a sum step by step,
and what the steps do with their sums is done after the band.
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

from ssagraph.analysis.nests.bounds import highest
from ssagraph.analysis.nests.structure import is_reorderable
from ssagraph.analysis.nests.sweeps import Step, Sweep, as_step, cycle
from ssagraph.ir.nests import (
    BOOL,
    ONE,
    ZERO,
    Address,
    Allocate,
    Block,
    Buffer,
    Choose,
    Compute,
    Index,
    Loop,
    Scalar,
    Statement,
    Storage,
    Store,
    Var,
    variables_in,
)
from ssagraph.loops.building.arithmetic import identity
from ssagraph.loops.building.cloning import Cloner
from ssagraph.loops.building.walks import outermost_first
from ssagraph.loops.costs import is_short, trips, weighted_accesses, work
from ssagraph.loops.machine import MOST_CHUNKS, Machine
from ssagraph.loops.ordering.distribution import distribute

from .vectorising import vectorise

# The steps in a band, and the chunks that are worth having even though they make it lower.
_FEWEST_STEPS, _MOST_STEPS, _CHUNKS = 2, 32, 8
# Beyond any row; and the steps in a band of a grid so small that it needs no tiles.
_FAR, _ALL = 2**56, 2**32


class _Shape(NamedTuple):
    rows: Index
    chunks: Index
    # The rows in a chunk, the steps in a band, and the rows in a strip.
    length: Index
    steps: Index
    strip: Index


def tile_in_time(block: Block, machine: Machine) -> Block:
    return outermost_first(block, lambda loop: _tiled(loop, machine))


def _tiled(loop: Loop, machine: Machine) -> Block | None:
    if loop.lanes > 1 or not any(x.blocks for x in loop.body) or is_reorderable(loop):
        return (loop,)
    is_long = trips(loop) >= 2 * _FEWEST_STEPS and not is_short(loop, machine)
    if not machine.accepts(is_long and highest(work(loop.body)) >= 2 * machine.chunk_work):
        return None
    loop = replace(loop, body=tuple(part for x in loop.body for part in _row_by_row(x, machine)))
    step = as_step(loop)
    return _Tiles(loop, step).block(machine) if step and _pays(loop, step, machine) else None


def _row_by_row(statement: Statement, machine: Machine) -> Block:
    """A loop that sets several edges of a grid at once is cut into one for each."""
    # A loop inside may have lanes already.
    if not isinstance(statement, Loop) or any(Loop in x.summary.kinds for x in statement.body):
        return (statement,)
    rows = {x.subscripts[0] for x in statement.body if isinstance(x, Store) and x.subscripts[1:]}
    if len(rows) < 2 or all(statement.counter in row.variables for row in rows):
        return (statement,)
    parts = distribute(statement, machine)
    return parts if len(parts) == 1 else vectorise(parts, machine)


def _pays(loop: Loop, step: Step, machine: Machine) -> bool:
    """Whether there are many rows, and a few of them fit in the cache. A size that is open may be large."""
    least = 2 * _FEWEST_STEPS * max(sum(step.lags()), 1)
    has_rows = all(highest(sweep.rows) >= 4 * least for sweep in step.sweeps if sweep.rows)
    size = _row_bytes(loop, step)
    # Sums in tiles take long to compile, which only a grid that comes from memory repays.
    is_repaid = not step.tally.totals or any(
        (sweep.rows * size).typical >= machine.shared_cache_bytes for sweep in step.sweeps if sweep.rows
    )
    return machine.accepts(has_rows and is_repaid and least * size.offset <= 2 * machine.cache_bytes)


def _row_bytes(loop: Loop, step: Step) -> Index:
    """What a row comes to in all the arrays together."""
    sizes: dict[Storage, Index] = {}
    for sweep in step.sweeps:
        for access, _ in weighted_accesses(sweep.body) if sweep.rows else ():
            (storage, dtype, shape), counter = access.buffer, sweep.body[0].results[0]
            axis = next((k for k, x in enumerate(access.subscripts) if counter in x.variables), None)
            if axis is not None and loop.summary.defines.isdisjoint(access.buffer.size.variables):
                sizes[storage] = math.prod(shape[axis + 1 :], start=sweep.width * dtype.itemsize)
    return sum(sizes.values(), ZERO)


class _Tiles(Cloner):
    def __init__(self, loop: Loop, step: Step) -> None:
        super().__init__()
        self._loop, self._step, self._lags = loop, step, step.lags()
        # By so many rows each step trails the one before.
        self._slope = max(sum(self._lags), 1)
        # For each total, what each chunk has added to it in each step of the band.
        self._shares = {
            x: Buffer(Storage("partial"), x.buffer.dtype, (Index.of(MOST_CHUNKS), Index.of(_MOST_STEPS)))
            for x in step.tally.totals
        }

    def block(self, machine: Machine) -> Block:
        # With no steps, the sizes of a step's temporaries may make no sense.
        with self.when(self.less_equal(1, self._loop.count)):
            self._emit_bands(machine)
        return self.finish()

    def _emit_bands(self, machine: Machine) -> None:
        loop, step = self._loop, self._step
        self.clone(step.allocations)
        shape = self._shape(machine)
        bands = self._plain("floor_divide", loop.count - 1, shape.steps) + 1
        with self.loop(bands, "band") as band:
            steps = self._plain("minimum", loop.count - band * shape.steps, shape.steps)
            self._clear_shares(shape)
            with self.loop(self._at_most(shape.chunks, 2), "phase") as phase:
                threads = Loop(loop.counter, shape.chunks, (), is_parallel=True)
                with self.loop(shape.chunks - phase, "chunk", like=threads) as chunk:
                    self._emit_chunk(shape, chunk, phase, band * shape.steps, steps)
            if step.tally.body:
                self._emit_tally(shape, band * shape.steps, steps)
            period = math.lcm(*(len(cycle(x, step.sources)) for x in step.sources))
            with self.loop(self.integer("remainder", steps, period)):
                self.clone(step.swaps)

    def _shape(self, machine: Machine) -> _Shape:
        loop, narrowest = self._loop, 2 * _FEWEST_STEPS * self._slope
        least, most, over = (partial(self._plain, op) for op in ("minimum", "maximum", "floor_divide"))
        rows = reduce(most, [x.first_row + x.rows for x in self._step.sweeps if x.rows], ZERO)
        cached = most(over(machine.cache_bytes, most(_row_bytes(loop, self._step), 1)), narrowest)
        busy = over(work([replace(loop, count=ONE)]) * _FEWEST_STEPS, machine.chunk_work)
        wanted = reduce(least, [most(over(rows, cached * 4), _CHUNKS), over(rows, narrowest), busy])
        chunks = most(over(least(wanted, MOST_CHUNKS), 2) * 2, 1)
        length = over(rows, chunks)
        # No gap between two trapezoids may be wider than a chunk.
        steps = most(least(over(least(length, cached), 2 * self._slope), _MOST_STEPS), 1)
        is_small = self.compute("logical_and", self.less_equal(chunks, 1), self.less_equal(rows, cached))
        pairs = (_MOST_STEPS if self._step.tally.body else _ALL, steps), (_FAR, most(over(cached, 2), 1))
        return _Shape(rows, chunks, length, *(self._plain("where", is_small, *pair) for pair in pairs))

    def _emit_chunk(self, shape: _Shape, chunk: Index, phase: Index, first: Index, steps: Index) -> None:
        """The edges of a trapezoid move inward. A gap starts with no rows, and its edges move outward."""
        where, start, is_last = (
            partial(self._plain, "where"),
            (chunk + phase) * shape.length,
            self.less_equal(shape.chunks, chunk + 1),
        )
        low = where(self.less_equal(1, chunk + phase), start, -_FAR)
        high = where(is_last, _FAR, (chunk + 1) * shape.length)
        lean = steps * self._slope
        span = where(
            self.less_equal(1, phase), lean * 2, where(is_last, shape.rows - start + lean, shape.length)
        )
        strips = self._plain("floor_divide", self._plain("maximum", span - 1, 0), shape.strip) + 1
        with self.loop(strips, "strip") as strip, self.loop(steps, self._loop.counter.name) as time:
            left = where(self.less_equal(1, strip), start + strip * shape.strip, -_FAR)
            right = where(self.less_equal(strips, strip + 1), _FAR, start + (strip + 1) * shape.strip)
            outside, lag = dict(self.storages), time * self._slope
            self.storages |= {x: self._at_step(x, time) for x in self._step.sources}
            self._enter_step(first, time)
            for total in self._shares:
                self.statement(Allocate(total.buffer))
                self.store(self.buffer(total.buffer), (), identity(total))
            for sweep, more in zip(self._step.sweeps, self._lags, strict=True):
                lag += more
                inward = lag - lag * phase * 2
                bounds = ("maximum", low + inward, left - lag), ("minimum", high - inward, right - lag)
                self._emit_rows(sweep, *(self._plain(*bound) for bound in bounds))
            for total, shares in self._shares.items():
                own = self.load(self.buffer(total.buffer))
                self.emit(replace(total, buffer=shares, subscripts=(chunk, time), value=own))
            self.storages = outside

    def _enter_step(self, first: Index, time: Index) -> None:
        self.values[self._loop.counter] = self._plain("add", first, time, within=self._loop.count - 1)
        self.clone(self._step.values)

    def _clear_shares(self, shape: _Shape) -> None:
        for total, shares in self._shares.items():
            self.allocate(shares)
            with self.nest((self._at_most(shape.chunks, MOST_CHUNKS), shares.shape[1])) as position:
                self.store(shares, position, identity(total))

    def _emit_tally(self, shape: _Shape, first: Index, steps: Index) -> None:
        chunks = self._at_most(shape.chunks, MOST_CHUNKS)
        with self.loop(self._at_most(steps, _MOST_STEPS), self._loop.counter.name) as time:
            self._enter_step(first, time)
            for x in self._step.tally.body:
                if isinstance(x, Store) and x in self._shares:
                    with self.loop(chunks, "chunk") as chunk:
                        share = self.load(self._shares[x], (chunk, time))
                        self.emit(replace(x, buffer=self.buffer(x.buffer), value=share))
                else:
                    self.statement(x)

    def _at_step(self, storage: Storage, time: Index) -> Storage:
        """Chunks are at different steps, so each finds for itself where the swaps have taken an array."""
        turns = [self.buffer(self._step.buffers[x]) for x in cycle(storage, self._step.sources)]
        chosen, origin = turns[0], (ZERO,) * len(turns[0].shape)
        for turn, other in enumerate(turns[1:], 1):
            is_its_turn = self.compute(
                "equal", self.integer("remainder", time, len(turns)), Index.of(turn), dtype=BOOL
            )
            options = [Address(x, origin, is_written=True) for x in (other, chosen)]
            chosen = chosen._replace(storage=Storage(storage.name))
            self.emit(Choose(chosen, is_its_turn, *options))
        return chosen.storage

    def _emit_rows(self, sweep: Sweep, low: Index, high: Index) -> None:
        first, loop = sweep.first_row, sweep.body[0]
        if sweep.rows and isinstance(loop, Loop):
            rows = self.integer("maximum", sweep.rows, 0)
            start = self._plain("minimum", self._plain("maximum", low - first, 0), rows, within=rows)
            stop = self._plain("minimum", high - first, rows)
            count = self._plain("maximum", stop - start, 0, within=rows - start)
            self.clone_range(loop, start * sweep.width, count * sweep.width)
        else:
            with self.when(
                self.compute("logical_and", self.less_equal(low, first), self.less_equal(first + 1, high))
            ):
                self.clone(sweep.body)

    def _at_most(self, count: Index, most: int) -> Index:
        return self._plain("minimum", count, most, within=Index.of(most))

    def _plain(self, op: str, *operands: Scalar | int, within: Index | None = None) -> Index:
        """An int known at most to be from 0 to `within`, which keeps the proofs about the rows short."""
        arguments = tuple(Index.of(x) if isinstance(x, int) else x for x in operands)
        if not variables_in(arguments) and isinstance(folded := self.compute(op, *arguments), Index):
            return folded
        result = Var(lower=(ZERO,), upper=(within,), typical=within.typical / 2) if within else Var()
        self.emit(Compute(result, op, arguments))
        return result.index
